//! `objwright explain` in each of its formats.

mod browser;
mod page;
mod reasons;

use std::path::{Path, PathBuf};
use std::process::Command;

use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target, objwright};
use serde_json::Value;

/// The level at which the sample's loop reaches the whole back end as it was written.
const BACK_END: &str = "-O1";

const ODD_NAME: &str = r#"</script><img src=x onerror=document.title=1>"\&lt;"#;

fn sample() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/end_to_end/explain/sample.ll")
}

/// Lua's `lvm.c`, as clang optimises it.
fn lua_interpreter() -> PathBuf {
    Program::Lua.ir_of(FrontEnd::new(Target::X86_64, IrLevel::O2), "lvm.c")
}

fn explain(input: &Path, target: Target, flags: &[&str]) -> Command {
    let mut command = objwright();
    command.args(["explain", "--registers=4", "--target", &target.triple()]).args(flags).arg(input);
    command
}

fn functions(target: Target, flags: &[&str]) -> Vec<Value> {
    let all: Value = serde_json::from_str(&explain(&sample(), target, flags).arg("--json").succeeds_quietly()).unwrap();
    assert_eq!(all["version"], 1);
    list(&all["functions"]).to_vec()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

#[test]
fn the_table_says_where_things_are() {
    let table = explain(&sample(), Target::X86_64, &[]).succeeds_quietly();
    let lines: Vec<String> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let mut rest = lines.iter();
    for expected in [
        "walk: ccc",
        "argument 4 double: xmm0",
        "frame pointer no",
        "cfa-8 8 return address",
        "8 saved register rbx",
        "20 local slot0",
        "8 spill slot",
        "24 outgoing arguments",
        "colouring, 1 round",
        "argument 1 i128: rsi, rdx",
        "argument 2 ptr: 24 bytes copied to cfa+0",
        "result [9 x i64]: the memory that rdi points to",
        "in the red zone",
        "frame pointer yes: the stack pointer moves at run time",
        ODD_NAME,
    ] {
        assert!(rest.any(|line| line.contains(expected)), "`{expected}` is missing from\n{table}");
    }
}

#[test]
fn regions_fill_the_frame_that_the_object_has() {
    let folder = tempfile::tempdir().unwrap();
    for (target, level) in Target::ALL.into_iter().flat_map(|target| [(target, "-O0"), (target, "-O2")]) {
        let functions = functions(target, &[level]);
        for frame in functions.iter().map(|function| &function["frame"]) {
            let bottom = list(&frame["regions"]).iter().fold(0, |top, region| {
                assert_eq!(number(&region["offset"]) + number(&region["size"]), top, "{frame}");
                number(&region["offset"])
            });
            assert_eq!(-bottom, number(&frame["size"]) + number(&frame["red_zone"]));
        }
        let object = folder.path().join("sample.o");
        let flags = ["compile", level, "--registers=4", "--target", &target.triple(), "-o"];
        objwright().args(flags).args([&object, &sample()]).succeeds_quietly();
        let rows = target.tool("readelf").arg("--debug-dump=frames-interp").arg(&object).succeeds();
        assert!(rows.contains(&format!("sp+{} ", functions[0]["frame"]["size"])), "{rows}");
    }
}

#[test]
fn the_graph_is_properly_coloured_with_the_registers_of_the_code() {
    for target in Target::ALL {
        let walk = &functions(target, &["--function=walk"])[0];
        assert!(number(&walk["allocation"]["pressure"]["integer"]) > 4 && number(&walk["allocation"]["spills"]) > 0);
        let round = list(&walk["rounds"]).last().unwrap();
        let node = |index: &Value| &round["nodes"][number(index) as usize];
        assert!(!list(&round["edges"]).is_empty());
        for edge in list(&round["edges"]) {
            assert_ne!(node(&edge[0])["register"], node(&edge[1])["register"]);
        }
        for node in list(&round["nodes"]) {
            let value = &walk["values"][number(&node["value"]) as usize];
            assert!(list(&value["registers"]).contains(&node["register"]), "{node} {value}");
        }
        for action in ["simplify", "coalesce", "select"] {
            assert!(list(&round["steps"]).iter().any(|step| step["action"] == action));
        }
    }
}

#[test]
fn graphviz_draws_the_graph() {
    let file = tempfile::NamedTempFile::new().unwrap();
    explain(&sample(), Target::AArch64, &["--dot", "-o", file.path().to_str().unwrap()]).succeeds_quietly();
    let drawing = Command::new("dot").arg("-Tsvg").arg(file.path()).succeeds();
    for expected in [
        ", spilled<",
        "stroke-dasharray",
        r#">&lt;/script&gt;&lt;img src=x onerror=document.title=1&gt;&quot;\&amp;lt;<"#,
    ] {
        assert!(drawing.contains(expected), "`{expected}` is missing from\n{drawing}");
    }
}

#[test]
fn what_cannot_be_shown_is_refused() {
    let refusal = |flags: &[&str], status: i32| explain(&sample(), Target::X86_64, flags).fails_with(status);
    assert!(refusal(&["--function=consume"], 1).contains("defines no function named consume"));
    assert!(refusal(&["--dot", "-O0"], 1).contains("--regalloc coloring"));
    assert!(refusal(&["--dot", "--json"], 2).contains("cannot be used with"));
}
