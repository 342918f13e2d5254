//! Most files compile in less time than a process takes to start, so the command is linked to start quickly.

use std::env::var;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    let is = |key: &str, value: &str| var(key).is_ok_and(|it| it == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        // At a fixed address, as gcc's own compilers are, the loader need not patch 17,000 pointers in 70 pages.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, it has one library fewer to open.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
        if is("PROFILE", "release") {
            gather_hot_functions(&PathBuf::from(var("OUT_DIR").unwrap()));
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}

/// A sixth of the code does the common work. Scattered, it would have the kernel map two thirds.
fn gather_hot_functions(folder: &Path) {
    let patterns = include_str!("hot-functions.txt").lines();
    let inputs: String = patterns.map(|it| format!("    *(.text.{it} .text.unlikely.{it})\n")).collect();
    let script = folder.join("hot-functions.ld");
    fs::write(&script, format!("SECTIONS {{\n  .text.hot : {{\n{inputs}  }}\n}} INSERT BEFORE .text;\n")).unwrap();
    let argument = format!("-T{}", script.display());
    // lld and GNU ld take such a script. mold and gold do not.
    if links_with(&argument, folder) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}

fn links_with(argument: &str, folder: &Path) -> bool {
    let source = folder.join("empty.rs");
    fs::write(&source, "fn main() {}").unwrap();
    let mut rustc = Command::new(var("RUSTC").unwrap());
    rustc.arg(source).arg("--out-dir").arg(folder).args(["--target", &var("TARGET").unwrap()]);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS").unwrap().split_terminator('\x1f'));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).output().is_ok_and(|output| output.status.success())
}
