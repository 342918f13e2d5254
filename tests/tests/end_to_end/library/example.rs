//! The example language: its program runs on both targets, and gdb steps it by its own lines.

use std::fs;
use std::process::Command;

use objwright_tests::{Run, Target, with_time_limit, workspace_root};

use super::{new_module, options, run};

#[path = "../../../../cli/examples/pebble/generate.rs"]
mod generate;
#[path = "../../../../cli/examples/pebble/syntax.rs"]
mod syntax;

fn collatz(target: Target) -> objwright::build::Module {
    let folder = workspace_root().join("cli/examples/pebble");
    let text = fs::read_to_string(folder.join("collatz.pebble")).unwrap();
    let mut module = new_module(target);
    module.set_source(folder.to_str().unwrap(), "collatz.pebble");
    generate::program(&mut module, &syntax::parse(&text).unwrap()).unwrap();
    module
}

#[test]
fn runs_on_both_targets() {
    for target in Target::ALL {
        let module = collatz(target);
        for object in super::our_objects(&module).into_iter().chain([super::llc_object(&module)]) {
            assert_eq!(run(target, &object, &[]), "start 871, steps 178\n");
        }
    }
}

#[test]
fn gdb_steps_by_source_lines() {
    let (target, folder) = (Target::host(), tempfile::tempdir().unwrap());
    let compiled = objwright::compile_module(&collatz(target), &options(objwright::OptLevel::O0)).unwrap();
    fs::write(folder.path().join("collatz.o"), compiled.object).unwrap();
    target.tool("gcc").current_dir(&folder).args(["collatz.o", "-o", "collatz"]).succeeds_quietly();
    let commands = ["break 10", "run", "backtrace", "next", "print count", "next", "print n"];
    let mut gdb = Command::new("gdb");
    gdb.current_dir(&folder).args(["-nx", "-batch", "collatz"]);
    gdb.args(commands.iter().flat_map(|command| ["-ex".into(), command.replace("break ", "break collatz.pebble:")]));
    let session = with_time_limit(&gdb, 60).succeeds();
    let mut rest = &session[..];
    for expected in [
        "steps (n=3)",
        "n = 3 * n + 1;",
        "main () at collatz.pebble:21",
        "count = count + 1;",
        "$1 = 0",
        "while n != 1",
        "$2 = 10",
    ] {
        rest = &rest[rest.find(expected).unwrap_or_else(|| panic!("no `{expected}` in:\n{session}"))..];
    }
}
