//! Objects that the file tests cannot describe: huge ones, shared libraries, and groups that span two objects.

use std::fs;
use std::path::Path;

use objwright_tests::{Run, Target, objwright};

fn compile(folder: &Path, target: Target, name: &str, text: &str, flags: &[&str]) -> Vec<u8> {
    let [source, object] = ["ll", "o"].map(|extension| folder.join(name).with_extension(extension));
    fs::write(&source, text).unwrap();
    objwright()
        .args(["compile", "--target", &target.triple()])
        .args(flags)
        .arg(source)
        .arg("-o")
        .arg(&object)
        .succeeds_quietly();
    fs::read(object).unwrap()
}

fn link(folder: &Path, target: Target, arguments: &str) {
    target.tool("gcc").current_dir(folder).arg("-Wl,--fatal-warnings").args(arguments.split(' ')).succeeds_quietly();
}

#[test]
fn more_sections_than_a_symbol_can_number() {
    let (folder, target) = (tempfile::tempdir().unwrap(), Target::host());
    let mut text: String = (0..66_000).map(|number| format!("@v{number} = global i32 {}\n", number + 1)).collect();
    text += "define i32 @main() {\n%last = load i32, ptr @v65999\n%status = sub i32 %last, 66000\nret i32 %status\n}";
    compile(folder.path(), target, "many", &text, &["--data-sections"]);
    let headers = target.tool("readelf").arg("-WS").arg(folder.path().join("many.o")).succeeds_quietly();
    assert!(headers.contains(".symtab_shndx") && headers.contains(".data.v65999"));
    link(folder.path(), target, "many.o -Wl,--gc-sections -o many");
    target.program(&folder.path().join("many")).succeeds();
}

#[test]
fn runtime_symbols_do_not_depend_on_the_threads() {
    let folder = tempfile::tempdir().unwrap();
    let function = |number: usize| {
        let name = ["sin", "cos", "exp", "log", "exp2", "log2", "log10"][number * 7 / 16000];
        format!(
            "define double @f{number}(double %x) {{\n%r = call double @llvm.{name}.f64(double %x)\nret double %r\n}}\n"
        )
    };
    let mut text: String = (0..16000).map(function).collect();
    text.extend(
        ["sin", "cos", "exp", "log", "exp2", "log2", "log10"]
            .map(|name| format!("declare double @llvm.{name}.f64(double)\n")),
    );
    let [serial, parallel] = ["-j1", "-j4"].map(|jobs| compile(folder.path(), Target::host(), "math", &text, &[jobs]));
    assert!(serial == parallel);
}

/// A function with a jump table, an exception table and an initializer, all of which must go when its group does.
const GROUP: &str = r#"
$shared = comdat any
@count = weak global i32 0
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @start, ptr @shared}]
declare i32 @__gcc_personality_v0(...)
declare i32 @getpid()
define internal void @start() comdat($shared) {
  %old = load i32, ptr @count
  %new = add i32 %old, 1
  store i32 %new, ptr @count
  ret void
}
define linkonce_odr i32 @shared() comdat personality ptr @__gcc_personality_v0 {
  %key = load i32, ptr @count
  invoke i32 @getpid() to label %choose unwind label %clean
choose:
  switch i32 %key, label %a [i32 1, label %b i32 2, label %c i32 3, label %d i32 4, label %c i32 5, label %e
                             i32 6, label %d i32 7, label %e]
a: ret i32 1
b: ret i32 0
c: ret i32 2
d: ret i32 3
e: ret i32 4
clean:
  %caught = landingpad {ptr, i32} cleanup
  resume {ptr, i32} %caught
}
"#;

#[test]
fn a_group_is_kept_or_dropped_whole() {
    for target in Target::ALL {
        let folder = tempfile::tempdir().unwrap();
        let main = format!("{GROUP}define i32 @main() {{\n%status = call i32 @shared()\nret i32 %status\n}}");
        compile(folder.path(), target, "first", GROUP, &[]);
        compile(folder.path(), target, "second", &main, &[]);
        link(folder.path(), target, "first.o second.o -o program");
        target.program(&folder.path().join("program")).succeeds();
    }
}

#[test]
fn a_library_reaches_its_own_dso_local_exports() {
    let text = "@value = dso_local global i32 5\n@text = dso_local unnamed_addr constant [3 x i8] c\"ab\\00\"\n\
        define dso_local i32 @main() {\n%five = load i32, ptr @value\n%letter = load volatile i8, ptr @text\n\
        %code = zext i8 %letter to i32\n%sum = add i32 %five, %code\n%status = sub i32 %sum, 102\nret i32 %status\n}";
    for target in Target::ALL {
        let folder = tempfile::tempdir().unwrap();
        compile(folder.path(), target, "library", text, &[]);
        link(folder.path(), target, "-shared library.o -o library.so");
        link(folder.path(), target, "library.so -Wl,-rpath,$ORIGIN -o program");
        target.program(&folder.path().join("program")).succeeds();
    }
}
