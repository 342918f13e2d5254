//! Bitcode gives the object that its text gives, in whatever it comes, and its errors say where they are.

mod crafted;

use std::fs;
use std::path::Path;
use std::process::Command;

use objwright::{Architecture, Compiled, Error, ErrorKind, OptLevel, Options};
use objwright_tests::fuzz::bitcode::{Sample, assemble, file_tests, front_end_samples};
use objwright_tests::{Run, Target, cached_compile, objwright};

fn compile(path: &Path, options: &Options) -> Result<Compiled, Error> {
    objwright::compile(&fs::read(path).unwrap(), options)
}

/// The object and how many warnings came with it, or the kind of error.
fn outcome(path: &Path, options: &Options) -> Result<(Vec<u8>, usize), ErrorKind> {
    compile(path, options).map(|compiled| (compiled.object, compiled.warnings.len())).map_err(|error| error.kind())
}

fn assert_forms_agree(samples: &[Sample], target: Option<Architecture>) {
    let mut faults: Vec<String> = Vec::new();
    for (sample, level) in samples.iter().flat_map(|sample| [(sample, OptLevel::O0), (sample, OptLevel::O2)]) {
        let mut options = Options::default();
        (options.level, options.target) = (level, target);
        if outcome(&sample.bitcode, &options) != outcome(&sample.text, &options) {
            let [from_bitcode, from_text] = [&sample.bitcode, &sample.text].map(|path| compile(path, &options).err());
            faults.push(format!("{} at {level:?}: {from_bitcode:?}, but {from_text:?}", sample.bitcode.display()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_file_tests_give_the_same_objects() {
    let samples = file_tests();
    assert_forms_agree(&samples, Some(Architecture::X86_64));
    assert_forms_agree(&samples, Some(Architecture::AArch64));
}

#[test]
fn what_front_ends_write_gives_the_same_objects() {
    let mut samples = front_end_samples();
    let mut rustc = Command::new("rustc");
    rustc.args(["--emit=llvm-bc", "-g", "--edition=2021"]);
    let source = "fn main() { let words: Vec<String> = std::env::args().collect(); println!(\"{:?}\", words.first()) }";
    samples.push(Sample::of(cached_compile("module.bc", rustc, "main.rs", source), 22));
    for sample in &samples {
        compile(&sample.bitcode, &Options::default()).unwrap_or_else(|error| panic!("{:?}: {error}", sample.bitcode));
    }
    assert_forms_agree(&samples, None);
}

#[test]
fn it_is_found_bare_wrapped_and_in_objects_whatever_the_name() {
    let source = "int printf(const char *, ...); int main(void) { printf(\"%d\\n\", 6 * 7); }";
    let clang = |flags: &[&str]| {
        let mut clang = Command::new("clang-19");
        clang.args(["-c", "-O1"]).args(flags);
        fs::read(cached_compile("output", clang, "answer.c", source)).unwrap()
    };
    let bare = clang(&["-emit-llvm"]);
    let header = [0x0b17_c0de, 0, 20, bare.len() as u32, 7].map(u32::to_le_bytes).concat();
    let wrapped = [&header[..], &bare, b"padding"].concat();
    for bytes in [bare, wrapped, clang(&["-fembed-bitcode"]), clang(&["-flto", "-ffat-lto-objects"])] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("in.ll"), bytes).unwrap();
        objwright().current_dir(&folder).args(["llc", "in.ll", "-o", "in.o"]).succeeds_quietly();
        Target::host().tool("gcc").current_dir(&folder).args(["in.o", "-o", "program"]).succeeds_quietly();
        assert_eq!(Command::new(folder.path().join("program")).succeeds_quietly(), "42\n");
        assert!(objwright().current_dir(&folder).args(["explain", "in.ll"]).succeeds_quietly().contains("main"));
    }
}

#[test]
fn messages_name_the_function_and_the_instruction() {
    let error = |text: &str| compile(&assemble(text), &Options::default()).unwrap_err();
    let unknown = error(
        "define void @f(ptr %p) { store i8 0, ptr %p call void @llvm.no.such() ret void } declare void @llvm.no.such()",
    );
    assert_eq!(unknown.message(), "in `@f`, at instruction 2 (`call`): `@llvm.no.such` is not a supported intrinsic");
    assert_eq!((unknown.kind(), unknown.offset()), (ErrorKind::Unsupported, None));
    assert_eq!(error("define void @f() safestack { ret void }").message(), "in `@f`: `safestack` is not supported");
    assert!(error("@g = global ppc_fp128 zeroinitializer").message().starts_with("in `@g`: the type `ppc_fp128`"));

    let mismatch = assemble("declare fastcc void @g() define void @f() { call void @g() ret void }");
    let warnings = compile(&mismatch, &Options::default()).unwrap().warnings;
    assert!(warnings[0].message().starts_with("in `@f`, at instruction 1 (`call`): this call uses `ccc`"));
}

#[test]
fn a_file_cut_anywhere_or_joined_to_another_is_refused() {
    let bytes = fs::read(assemble("@g = global i8 1 define ptr @f() { ret ptr @g }")).unwrap();
    let whole = objwright::compile(&bytes, &Options::default()).unwrap().object;
    for length in 1..bytes.len() {
        match objwright::compile(&bytes[..length], &Options::default()) {
            Ok(compiled) => assert_eq!(compiled.object, whole, "at {length}"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Input, "at {length}: {error}"),
        }
    }
    let error = objwright::compile(&bytes.repeat(2), &Options::default()).unwrap_err();
    assert!(error.message().contains("several modules"), "{error}");
}
