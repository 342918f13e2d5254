//! `objwright check` and `objwright disasm`.

mod command;
mod compilers;
mod damage;
mod faults;
mod frames;
mod links;
mod notes;
mod producers;
mod structure;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use objwright_tests::{Run, Target, cached_compile, objwright, with_time_limit};
use serde_json::Value;

/// The report of `check --json`, whose exit status must agree with it.
#[track_caller]
fn check(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Value {
    let output = with_time_limit(objwright().args(["check", "--json"]).args(arguments), 120).finish();
    let complaint = String::from_utf8_lossy(&output.stderr);
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}: {complaint}", output.status));
    assert_eq!(output.status.code(), Some(i32::from(report["errors"] != 0)), "{report:#}");
    report
}

fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

fn text<'a>(finding: &'a Value, field: &str) -> &'a str {
    finding[field].as_str().unwrap_or("")
}

/// Asserts exactly which findings there are, each as its kind and a piece of its cause.
#[track_caller]
fn assert_findings(report: &Value, expected: &[(&str, &str)]) {
    let matches = |(finding, (kind, cause)): (&Value, &(&str, &str))| {
        finding["kind"] == *kind && text(finding, "cause").contains(cause)
    };
    let found = findings(report);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(matches),
        "expected {expected:?}: {report:#}"
    );
}

fn assemble_for(triple: &str, source: &str) -> PathBuf {
    let mut assembler = Command::new("llvm-mc-19");
    assembler.args(["-filetype=obj", "-triple", triple]);
    cached_compile("check.o", assembler, "check.s", source)
}

fn assemble(target: Target, source: &str) -> PathBuf {
    assemble_for(&target.triple(), &format!("{source}\n.section .note.GNU-stack,\"\",@progbits\n"))
}

/// A global function with an unwind entry.
fn function(name: &str, body: &str) -> String {
    format!(
        ".text; .globl {name}; .type {name},@function; {name}: .cfi_startproc\n{body}\n.cfi_endproc; .size {name},.-{name}\n"
    )
}
