//! A real gdb steps through our code and prints its variables, and LLVM's verifier accepts our DWARF.

mod optimized;
mod programs;
mod split;

use std::path::{Path, PathBuf};
use std::process::Command;

use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target, cached_compile, debug, objwright};
use tempfile::TempDir;

const GCC_SIDE: &str = "void stop(void) {}
__attribute__((weak)) int total(int);
int gcc_apply(int (*function)(int), int argument) { return function ? function(argument) : argument; }
__attribute__((weak)) int main(void) { return total(3) == 0; }";

struct Debuggee {
    target: Target,
    source: String,
    folder: TempDir,
}

fn with_debug_info(target: Target, level: IrLevel) -> FrontEnd {
    FrontEnd { debug_info: true, ..FrontEnd::new(target, level) }
}

fn verify(object: &Path) {
    Command::new("llvm-dwarfdump-19").arg("--verify").arg(object).succeeds();
}

impl Debuggee {
    /// Links what objwright makes of the source with functions built by gcc.
    fn build(target: Target, front_end: Command, flags: &[&str], name: &str, source: &str) -> Debuggee {
        let debuggee = Debuggee { target, source: source.into(), folder: tempfile::tempdir().unwrap() };
        let (ir, object) = (cached_compile("debuggee.ll", front_end, name, source), debuggee.path("ours.o"));
        objwright().arg("compile").args(flags).arg(ir).arg("-o").arg(&object).succeeds_quietly();
        verify(&object);
        let mut gcc = target.tool("gcc");
        gcc.args(["-g", "-c"]);
        let (linker, inputs) = match name.rsplit('.').next() {
            Some("rs") => (Program::Std, vec![object]),
            extension => {
                let theirs = cached_compile("theirs.o", gcc, "theirs.c", GCC_SIDE);
                (if extension == Some("cpp") { Program::Stl } else { Program::Zlib }, vec![object, theirs])
            }
        };
        linker.linker(target, &inputs, &debuggee.path("program")).succeeds_quietly();
        debuggee
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs each command, whose answer must contain the text beside it. `@mark` is the line that the source marks so.
    #[track_caller]
    fn expect(&self, steps: &[(&str, &str)]) {
        let number =
            |mark: &str| self.source.lines().position(|line| line.ends_with(&format!("// @{mark}"))).unwrap() + 1;
        let expand = |text: &str| match text.rsplit_once(":@") {
            Some((before, mark)) => format!("{before}:{}", number(mark)),
            None => text.strip_prefix('@').map_or(text.into(), |mark| format!("\n{}\t", number(mark))),
        };
        let commands: Vec<String> = steps.iter().map(|step| expand(step.0)).collect();
        let answers = debug(self.target, &self.path("program"), &commands);
        let failures: Vec<String> = (steps.iter().zip(&answers))
            .filter(|(step, answer)| !format!("\n{answer}").contains(&expand(step.1)))
            .map(|(step, answer)| format!("`{}` should give `{}`, but gave\n{answer}", step.0, expand(step.1)))
            .collect();
        assert!(failures.is_empty(), "on {:?}:\n{}", self.target, failures.join("\n"));
    }
}

#[test]
fn breakpoints_steps_and_backtraces_follow_the_source() {
    for target in Target::ALL {
        for (level, flag) in [(IrLevel::O0, "-O0"), (IrLevel::O2, "-O2"), (IrLevel::Naive, "-O2")] {
            let clang = with_debug_info(target, level).clang();
            Debuggee::build(target, clang, &[flag], "stepping.c", include_str!("stepping.c")).expect(&[
                ("break total", "stepping.c"),
                ("continue", "stepping.c:@first"),
                ("next", "@second"),
                ("next", "@loop"),
                ("tbreak stepping.c:@callback", "stepping.c"),
                ("continue", "stepping.c:@callback"),
                ("tbreak gcc_apply", "theirs.c"),
                ("continue", "argument=1) at theirs.c:3"),
                ("frame 1", "stepping.c:@inlined-call"),
                ("backtrace", " doubled (half="),
                ("frame 2", "stepping.c:@callback-returns"),
                ("frame 3", "<callback>, argument=0) at theirs.c:3"),
                ("frame 4", "stepping.c:@body"),
                ("frame 5", "main () at theirs.c:4"),
                ("frame 2", " callback (given="),
                ("finish", "Value returned is $1 = 3"),
                ("finish", " total (count="),
            ]);
        }
    }
}

#[test]
fn a_location_over_64_kib_is_written_in_dwarf_5_and_refused_in_4() {
    let steps = "DW_OP_constu, 1000003, DW_OP_xor, ".repeat(14_000);
    let folder = tempfile::tempdir().unwrap();
    let (source, object) = (folder.path().join("long.ll"), folder.path().join("long.o"));
    let compile = |version: u32| {
        let text = format!(
            r#"declare void @stop()
            define void @f(i64 %n) !dbg !3 {{
                #dbg_value(i64 %n, !4, !DIExpression({steps}DW_OP_stack_value), !5)
              call void @stop(), !dbg !5
              ret void, !dbg !5
            }}
            !llvm.dbg.cu = !{{!0}}
            !llvm.module.flags = !{{!2, !7}}
            !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
            !1 = !DIFile(filename: "long.c", directory: "/")
            !2 = !{{i32 7, !"Dwarf Version", i32 {version}}}
            !3 = distinct !DISubprogram(name: "f", file: !1, line: 1, spFlags: DISPFlagDefinition, unit: !0)
            !4 = !DILocalVariable(name: "n", arg: 1, scope: !3, type: !6)
            !5 = !DILocation(line: 2, scope: !3)
            !6 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
            !7 = !{{i32 2, !"Debug Info Version", i32 3}}"#
        );
        std::fs::write(&source, text).unwrap();
        let mut command = objwright();
        command.args(["compile", "-O1"]).arg(&source).arg("-o").arg(&object);
        command
    };
    assert!(compile(4).fails_with(1).contains("takes over 64 KiB, which needs DWARF 5"));
    compile(5).succeeds_quietly();
    let lists = Command::new("llvm-dwarfdump-19").arg("--debug-loclists").arg(&object).succeeds();
    assert!(lists.matches("DW_OP_xor").count() >= 14_000);
}

/// lld refuses a reference to a merged section that lies past its end.
#[test]
fn a_variable_may_point_past_a_merged_constant() {
    let source = r#"void stop(void);
        int main(void) { const char *start = "abc", *past = start + 64; stop(); return ((const volatile char *)start)[0] != 'a'; }"#;
    for target in Target::ALL {
        let clang = with_debug_info(target, IrLevel::O2).clang();
        let debuggee = Debuggee::build(target, clang, &["-O2"], "merged.c", source);
        let flags = ["-shared", "-o", "/dev/null"];
        Command::new("ld.lld-19").args(flags).arg(debuggee.path("ours.o")).succeeds_quietly();
        debuggee.expect(&[
            ("break stop", "theirs.c"),
            ("continue", "stop"),
            ("up", "main"),
            ("print past - start", "= 64"),
        ]);
    }
}

#[test]
fn unoptimized_code_stops_at_every_line() {
    for target in Target::ALL {
        let clang = with_debug_info(target, IrLevel::O0).clang();
        Debuggee::build(target, clang, &["-O0"], "stepping.c", include_str!("stepping.c")).expect(&[
            ("tbreak stepping.c:@if", "stepping.c"),
            ("continue", "total (count=3)"),
            ("next", "@body"),
            ("next", "@after-call"),
            ("info locals", "i = 0\nsum = 6\n"),
            ("until stepping.c:@if", "stepping.c:@if"),
            ("next", "@continue"),
            ("next", "@loop"),
            ("advance stepping.c:@return", "stepping.c:@return"),
            ("print sum", "= 13\n"),
        ]);
    }
}

#[test]
fn c_variables_print() {
    let forms = [("clang-19", "-gdwarf-5", "-O0"), ("clang-14", "-gdwarf-4", "--function-sections")];
    for (target, (clang, version, flag)) in Target::ALL.into_iter().flat_map(|target| forms.map(|form| (target, form)))
    {
        let mut clang = FrontEnd { clang, ..FrontEnd::new(target, IrLevel::O0) }.clang();
        clang.arg(version);
        let debuggee = Debuggee::build(target, clang, &[flag], "types.c", include_str!("types.c"));
        let thread_local = match target.is_host() {
            true => ("print per_thread + 100 * other_per_thread", "= 1313\n"),
            // qemu's stub cannot tell gdb where a thread's storage is.
            false => ("info address per_thread", "thread-local variable at offset"),
        };
        debuggee.expect(&[
            ("break stop", ""),
            ("continue", ""),
            ("up", "(by_value={cells = {1, 2, 3, 4, 5}}, in_registers={real = 0.5, pair = {6, 7}}, length=4, precise=2.25)"),
            ("info source", &format!("DWARF {}", &version["-gdwarf-".len()..])),
            ("print result", "{cells = {-77, 2, 3, 4, 5}}"),
            ("print packed", "{low = 5, middle = -300, flag = true}"),
            ("print bits", "{real = 1, whole = 1065353216}"),
            ("print level", "= LOW"),
            ("print/x wide", "= 0x10000000000000000000000000\n"),
            ("print lanes", "{1, 2, 3, 4}"),
            ("print aligned", "\"abc\""),
            ("print varying", "= {0, 1, 4, 9}\n"),
            ("print calls", "= 42\n"),
            ("print *first.next", "\"last\"}"),
            ("print grid", "{{1, 2, 3}, {4, 5, 6}}"),
            ("print hidden", "= -77\n"),
            ("whatis pointer", "int (*)(const char *, ...)"),
            ("whatis inspect", "struct large (struct large, struct mixed, int, long double, ...)"),
            thread_local,
            ("delete", ""),
            ("break inspect:again", "types.c, line 34"),
            ("continue", "length=4"),
            ("print length", "= 99\n"),
        ]);
    }
}

#[test]
fn cpp_variables_print() {
    for target in Target::ALL {
        let clang = with_debug_info(target, IrLevel::O0).clang();
        Debuggee::build(target, clang, &["-O0"], "types.cpp", include_str!("types.cpp")).expect(&[
            ("break stop", ""),
            ("continue", ""),
            ("up", "shapes::Box<short, 2>::area (this="),
            ("print product", "= 42\n"),
            ("print sides", "{6, 7}"),
            ("print *this", "id = 1, static"),
            ("print limit + count", "= 4\n"),
            ("print this->left", "= 2\n"),
            ("ptype *this", "[with T = short] : public shapes::Left {"),
            ("ptype *this", "virtual int area(void) const;"),
            ("frame function main", "main ()"),
            ("print kind", "shapes::Kind::Round"),
            ("print member", "&shapes::Left::left"),
            ("print add", "{captured = 10}"),
            ("print version::made", "= 3\n"),
            ("set print object on", ""),
            ("print base", "(shapes::Box<short, 2> *)"),
            ("continue", ""),
            ("continue", ""),
            ("up", "pass (indirect={value = 21}, referred=@"),
            ("print returned", "{value = 63}"),
            ("print referred", ": 42\n"),
        ]);
    }
}

#[test]
fn rust_variables_print() {
    let mut rustc = Command::new("rustc");
    rustc.args(["-g", "--emit=llvm-ir", "--edition=2021", "-Ccodegen-units=1"]);
    Debuggee::build(Target::host(), rustc, &["-O0"], "types.rs", include_str!("types.rust")).expect(&[
        ("break stop", ""),
        ("continue", ""),
        ("up", "types::inspect (shape=types::Shape::Box{width: 3, height: -4}, whole=[1, 2, 3, 4, 5], text=\"text\""),
        ("print numbers[1]", "= 8\n"),
        ("print dot", "types::Shape::Dot"),
        ("print circle", "types::Shape::Circle(1.5)"),
        ("print plain", "types::Plain::Second"),
        ("print *some.0", "= 2\n"),
        ("print none", "Option<char>::None"),
        ("print pair", "{left: (1, true), right: (2, false)}"),
        ("print shadowed", "= 11\n"),
        ("print types::LIMIT", "= -300\n"),
    ]);
}
