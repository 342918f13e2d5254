//! The example language: its program runs on both targets, and gdb steps it by its own lines.

use std::fs;

use objwright_tests::{Run, Target, debug, workspace_root};

use super::{new_module, options, run};

#[path = "../../../../cli/examples/pebble/generate.rs"]
mod generate;
#[path = "../../../../cli/examples/pebble/heap.rs"]
mod heap;
#[allow(dead_code, reason = "the loop over standard input")]
#[path = "../../../../cli/examples/pebble/repl.rs"]
mod repl;
#[path = "../../../../cli/examples/pebble/runtime.rs"]
mod runtime;
#[path = "../../../../cli/examples/pebble/syntax.rs"]
mod syntax;

pub fn without_source(target: Target, name: &str) -> objwright::build::Module {
    let text = fs::read_to_string(workspace_root().join(format!("cli/examples/pebble/{name}.pebble"))).unwrap();
    let mut module = new_module(target);
    generate::program(&mut module, &syntax::parse(&text).unwrap()).unwrap();
    module
}

fn collatz(target: Target) -> objwright::build::Module {
    let mut module = without_source(target, "collatz");
    module.set_source(workspace_root().join("cli/examples/pebble").to_str().unwrap(), "collatz.pebble");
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
fn lists_are_collected_and_exceptions_caught() {
    for target in Target::ALL {
        for object in super::our_objects(&without_source(target, "lists")) {
            assert_eq!(
                run(target, &object, &[&super::collection::collector(target)]),
                "127 follows 113, and 2 is still first\n"
            );
        }
    }
}

#[test]
fn gdb_steps_by_source_lines() {
    for target in Target::ALL {
        let folder = tempfile::tempdir().unwrap();
        let compiled = objwright::compile_module(&collatz(target), &options(objwright::OptLevel::O0)).unwrap();
        fs::write(folder.path().join("collatz.o"), compiled.object).unwrap();
        target.tool("gcc").current_dir(&folder).args(["collatz.o", "-o", "collatz"]).succeeds_quietly();
        let steps = [
            ("tbreak steps", "line 5."),
            ("continue", "steps (n=2)"),
            ("tbreak collatz.pebble:10", "line 10."),
            ("continue", "n = 3 * n + 1;"),
            ("backtrace", "main () at collatz.pebble:21"),
            ("next", "count = count + 1;"),
            ("next", "while n != 1"),
            ("print n", "= 10\n"),
            ("advance 14", "return count;"),
            // Nothing uses `n` from here on.
            ("print 100 * n + count", "= 107\n"),
            ("finish", "Value returned is $3 = 7"),
            ("print start", "= 3\n"),
        ];
        let answers = debug(target, &folder.path().join("collatz"), &steps.map(|step| step.0));
        for ((command, expected), answer) in steps.iter().zip(&answers) {
            assert!(
                answer.contains(expected),
                "on {target:?}, `{command}` gave no `{expected}`:\n{}",
                answers.concat()
            );
        }
    }
}

#[test]
fn unoptimized_functions_keep_a_frame_pointer() {
    for (level, has_one) in [(objwright::OptLevel::O0, true), (objwright::OptLevel::O2, false)] {
        let object = objwright::compile_module(&collatz(Target::X86_64), &options(level)).unwrap().object;
        let mut listing: Vec<u8> = Vec::new();
        objwright::check::disassemble("collatz.o", &object, Some("steps"), &mut listing).unwrap();
        assert_eq!(String::from_utf8(listing).unwrap().contains("cfa=rbp+16"), has_one);
    }
}

#[test]
fn the_repl_collects_throws_and_survives_mistakes() {
    let mut session = repl::Session::new().unwrap();
    let mut enter = |text: &str| session.enter(text).map_err(|error| error.to_string());
    let lists = fs::read_to_string(workspace_root().join("cli/examples/pebble/lists.pebble")).unwrap();
    assert_eq!(enter(&lists[lists.find("extern").unwrap()..]), Ok(None));
    assert_eq!(
        enter("fn sum(numbers: list) { if numbers == [] { return 0; } return first(numbers) + sum(rest(numbers)); }"),
        Ok(None)
    );
    assert_eq!(enter("sum(sieve(range(2, 1000)))"), Ok(Some(76127)));
    assert_eq!(enter("throw_first_above(sieve(range(2, 200)), 113);"), Err("uncaught exception 127".into()));
    assert!(enter("1 + [2]").unwrap_err().contains("`add` cannot take"));
    assert_eq!(enter("sum([1, 2 | range(3, 500)])"), Ok(Some(125250)));
}
