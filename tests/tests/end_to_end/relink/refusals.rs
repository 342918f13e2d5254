//! Each refusal names the file and the cause, and leaves the earlier output alone.

use objwright_tests::Target;

use super::Compiler::{Clang, Gcc};
use super::Job;

fn job() -> Job {
    let job = Job::new(Target::X86_64);
    job.compile_with(Gcc, "-g -gz", "good.cc", "namespace app { int start(int) { return 0; } } int counter;");
    job
}

/// Where the header of the section with all of `flags` and of type `kind` lies.
fn section_header(object: &[u8], kind: u32, flags: u64) -> usize {
    let headers = word(object, 0x28) as usize;
    let matches = |&at: &usize| word(object, at) >> 32 == u64::from(kind) && word(object, at + 8) & flags == flags;
    (headers..object.len()).step_by(64).find(matches).unwrap()
}

fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap())
}

fn with(bytes: &[u8], at: usize, value: &[u8]) -> Vec<u8> {
    [&bytes[..at], value, &bytes[at + value.len()..]].concat()
}

#[test]
fn conflicting_symbols() {
    let job = job();
    job.write("copy.o", job.read("good.o"));
    job.tool("ar", "rc copy.a copy.o");
    job.refuses("--whole-archive good.o copy.a", &["app::start(int)", "good.o", "copy.a(copy.o)", "`counter`"]);
    job.compile("local.c", "extern __thread int counter; int get(void) { return counter; }");
    job.refuses("good.o local.o", &["`counter` is thread-local in local.o but not in good.o"]);
}

#[test]
fn other_machines_and_formats() {
    let job = job();
    let source = "int other(void) { return 1; }";
    for (compiler, flags, cause) in [
        (Clang, "--target=aarch64-linux-gnu", "AArch64"),
        (Clang, "--target=riscv64-linux-gnu", "machine 243"),
        (Clang, "--target=aarch64_be-linux-gnu", "big-endian"),
        (Clang, "--target=x86_64-apple-darwin", "Mach-O"),
        (Clang, "-mx32", "32-bit"),
        (Clang, "-flto", "bitcode"),
        (Gcc, "-flto", "bitcode"),
        (Clang, "-S", "not an ELF object"),
    ] {
        job.compile_with(compiler, flags, "other.c", source);
        job.refuses("good.o other.o", &["other.o", cause]);
    }
    job.write("float.o", with(&job.read("good.o"), 0x30, &[4]));
    job.refuses("good.o float.o", &["float.o", "ABI"]);
    job.tool("gcc", "-shared good.o -o shared.so");
    job.refuses("shared.so", &["shared.so", "not a relocatable object"]);
}

#[test]
fn truncated_and_missing_files() {
    let job = job();
    job.tool("ar", "rc good.a good.o");
    for name in ["good.o", "good.a"] {
        let bytes = job.read(name);
        for length in [20, 200, bytes.len() - 2] {
            job.write("cut", &bytes[..length]);
            job.refuses("--whole-archive cut", &["cut", "truncated"]);
        }
    }
    job.write("empty.o", "");
    job.refuses("empty.o", &["empty.o", "is empty"]);
    job.refuses("@absent", &["absent"]);
    job.tool("ar", "rcT thin.a good.o");
    std::fs::remove_file(job.path("good.o")).unwrap();
    job.refuses("--whole-archive thin.a", &["thin.a(good.o)", "cannot read"]);
}

#[test]
fn options_that_match_nothing() {
    let job = job();
    job.tool("ar", "rc good.a good.o");
    job.refuses("--keep counter --keep typo* good.o", &["--keep typo*"]);
    job.refuses("--keep typo good.a", &["--keep typo"]);
    job.refuses("--keep [ good.o", &["--keep ["]);
    job.refuses("--rename typo=other good.o", &["--rename typo=other"]);
    job.refuses("--rename counter=a --rename counter=b good.o", &["two new names"]);
    job.refuses("good.a", &["--whole-archive"]);
}

#[test]
fn limits() {
    const PROGBITS: u32 = 1;
    const NOBITS: u32 = 8;
    const COMPRESSED: u64 = 0x800;
    let job = job();
    let good = job.read("good.o");
    let expanded_size = word(&good, section_header(&good, PROGBITS, COMPRESSED) + 24) as usize + 8;
    job.write("bomb.o", with(&good, expanded_size, &(1u64 << 31).to_le_bytes()));
    job.refuses("bomb.o", &["bomb.o", "limit is 1 GiB"]);
    job.write("short.o", with(&good, expanded_size, &(1u64 << 29).to_le_bytes()));
    job.refuses("short.o", &["short.o", "cannot be decompressed"]);
    job.write("vast.o", with(&good, section_header(&good, NOBITS, 0) + 32, &u64::MAX.to_le_bytes()));
    job.refuses("vast.o", &["vast.o", ".bss", "limit"]);
}
