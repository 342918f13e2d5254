//! `compile`, `llc` and the commands about the command line, as a user meets them.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use objwright_tests::{Run, Target, objwright, workspace_root};
use tempfile::TempDir;

const PRIMES: &str = "primes: 2 3 5 7 11 13 17 19 23 29 31 37 41 43 47\n";

/// A folder that holds the example as `in.ll`.
pub fn folder_with_example() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(workspace_root().join("corpus/primes.ll"), folder.path().join("in.ll")).unwrap();
    folder
}

/// `objwright` with these space-separated arguments, run in `folder`.
pub fn objwright_in(folder: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = objwright();
    command.current_dir(folder).args(arguments.split(' '));
    command
}

fn object_from(folder: &TempDir, arguments: &str) -> Vec<u8> {
    objwright_in(folder, &format!("{arguments} in.ll -o out.o")).succeeds_quietly();
    fs::read(folder.path().join("out.o")).unwrap()
}

#[test]
fn the_example_script_prints_primes() {
    let mut script = Command::new(workspace_root().join("scripts/example"));
    assert_eq!(script.env("OBJWRIGHT", objwright().get_program()).succeeds(), PRIMES);
}

#[test]
fn the_object_is_named_after_the_input() {
    for target in Target::ALL {
        let folder = folder_with_example();
        objwright_in(&folder, &format!("compile --target {} in.ll", target.triple())).succeeds_quietly();
        target.tool("gcc").current_dir(&folder).arg("in.o").succeeds_quietly();
        assert_eq!(target.program(&folder.path().join("a.out")).succeeds(), PRIMES);
    }
}

#[test]
fn a_dash_is_standard_input_or_output() {
    let folder = folder_with_example();
    for arguments in ["compile -", "compile - -o -", "llc", "llc -filetype=obj -o - -"] {
        let output = objwright_in(&folder, arguments).stdin(File::open(folder.path().join("in.ll")).unwrap()).finish();
        assert!(output.status.success() && output.stdout.starts_with(b"\x7fELF"), "{arguments}: {output:?}");
    }
}

#[test]
fn llc_spellings_mean_compiles_options() {
    let folder = folder_with_example();
    for (llc, compile) in [
        ("-O3 -filetype=obj -mtriple=aarch64-linux-gnu", "--target aarch64-unknown-linux-gnu"),
        ("-O=0 --filetype obj --mtriple x86_64-pc-linux-gnu", "-O0 --target x86_64-linux-gnu"),
        ("-march=x86-64 -relocation-model static -x ir", "--target x86_64 --relocation-model=static"),
        ("-march x86-64 -mcpu=x86-64-v2 -mattr -popcnt", "--target x86_64 --cpu x86-64-v2 --features=-popcnt"),
        ("-function-sections -data-sections=false -addrsig", "--function-sections --addrsig"),
        ("-O2 --optimize", "-O2"),
        ("-frame-pointer=all -code-model=small --registers 4 -j1", "--frame-pointer all --registers 4"),
    ] {
        let [ours, theirs] =
            [format!("compile -O1 {compile}"), format!("llc {llc}")].map(|line| object_from(&folder, &line));
        assert!(ours == theirs, "llc {llc}");
    }
    assert!(object_from(&folder, "llc -function-sections") != object_from(&folder, "llc"));
}

#[test]
fn bad_usage_exits_with_2_and_says_what_to_do() {
    let folder = folder_with_example();
    for (arguments, advice) in [
        ("compile", "IN.ll"),
        ("compile --registers 3 in.ll", "--registers"),
        ("compile --target riscv64-linux-gnu in.ll", "aarch64-linux-gnu"),
        ("llc -filetype=asm -x86-asm-syntax=intel in.ll", "AT&T"),
        ("llc -code-model=huge in.ll", "small"),
        ("llc -float-abi=soft in.ll", "float-abi"),
        ("cc -c a.c b.c -o a.o", "several"),
        ("cc -c a.c -Wobjwright,--nonsense", "--nonsense"),
    ] {
        let message = objwright_in(&folder, arguments).fails_with(2);
        assert!(message.contains(advice), "{arguments}: {message}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn an_error_shows_its_place_and_leaves_the_output_alone() {
    let folder = tempfile::tempdir().unwrap();
    let padding = " ".repeat(100_000);
    let line = [format!("{padding}ret i32 %missing ; \x1b[2J").as_bytes(), b"\xff", padding.as_bytes()].concat();
    fs::write(folder.path().join("in.ll"), [b"define i32 @f() {\r\n", &line[..], b"\r\n}"].concat()).unwrap();
    fs::write(folder.path().join("in.o"), "earlier").unwrap();
    let message = objwright_in(&folder, "compile in.ll").env_remove("CLICOLOR_FORCE").fails_with(1);
    assert!(message.starts_with("in.ll:2:10000") && message.contains("ret i32 %missing"), "{message}");
    assert!(message.len() < 1000 && !message.contains('\x1b'), "{message}");
    assert_eq!(fs::read_to_string(folder.path().join("in.o")).unwrap(), "earlier");
}

#[test]
fn files_that_are_not_ir_get_advice() {
    let folder = folder_with_example();
    objwright_in(&folder, "compile in.ll").succeeds();
    fs::write(folder.path().join("a.c"), "#include <stdio.h>\n").unwrap();
    fs::write(folder.path().join("b.c"), "\nint main(void) { return 0; }\n").unwrap();
    for (file, advice) in [("in.o", "relink"), ("a.c", "objwright cc"), ("b.c", "objwright cc")] {
        let message = objwright_in(&folder, &format!("llc {file} -o out.o")).fails_with(1);
        assert!(message.contains(advice), "{message}");
    }
}

#[test]
fn statistics_go_to_standard_error() {
    let folder = folder_with_example();
    let output = objwright_in(&folder, "compile --stats in.ll").finish();
    let table = String::from_utf8(output.stderr).unwrap();
    assert!(output.stdout.is_empty() && ["total", "spills", "rounds"].iter().all(|row| table.contains(row)), "{table}");
}

#[test]
fn every_command_has_an_example_a_completion_and_a_manual_section() {
    let [help, completions, manual] =
        ["--help", "completions bash", "man"].map(|line| objwright_in(".", line).succeeds());
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let names: Vec<&str> = listed.filter(|name| *name != "help").collect();
    assert!(names.contains(&"compile"), "{help}");
    for name in names {
        assert!(objwright().args([name, "--help"]).succeeds_quietly().contains("Example"), "{name}");
        assert!(completions.contains(name) && manual.contains(&format!("OBJWRIGHT {}", name.to_uppercase())), "{name}");
    }
}

#[test]
fn a_closed_pipe_ends_the_command_in_silence() {
    let folder = folder_with_example();
    for arguments in ["man", "compile in.ll -o -"] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = objwright_in(&folder, arguments).stdout(writer).stderr(Stdio::piped()).finish();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    }
}

/// make complains at its exit if a job slot is missing.
#[test]
fn job_slots_go_back_to_make() {
    let folder = folder_with_example();
    let rules = "all: a.o b.o\na.o:\n\t+$(OURS) compile in.ll -o $@\nb.o:\n\t$(OURS) compile in.ll -o $@\n";
    fs::write(folder.path().join("Makefile"), rules).unwrap();
    let mut make = Command::new("make");
    make.current_dir(&folder)
        .env("OURS", objwright().get_program())
        .env_remove("CARGO_MAKEFLAGS")
        .env_remove("MAKEFLAGS");
    make.arg("-j4").succeeds_quietly();
    assert!(fs::read(folder.path().join("a.o")).unwrap() == object_from(&folder, "compile -j1"));
}
