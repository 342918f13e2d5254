//! Whose optimiser a file gets. Ours does, unless the level, a flag or the source needs one of LLVM's passes.

use std::ffi::OsString;
use std::process::Stdio;

use super::clang::{Clang, Ending};
use super::command_line::{CommandLine, Input};
use crate::files;

/// Beginnings of the options that one of LLVM's passes carries out, or reports on.
const NEED_PASSES: &str = "--coverage -coverage -fauto-profile -fcoverage -fcs-profile -fembed-bitcode -fenable-matrix \
    -ffat-lto-objects -fmemory-profile -fobjc -foptimization-record -fpass-plugin -fplugin -fprofile -fpseudo-probe \
    -fsanitize -fsave-optimization-record -fstrict-vtable-pointers -ftest-coverage -fveclib \
    -fvirtual-function-elimination -fwhole-program-vtables -fxray -mllvm -Rpass";

/// Intrinsics that only LLVM's passes can lower.
const NEED_LOWERING: [&[u8]; 4] = [b"@llvm.coro.", b"@llvm.matrix.", b"@llvm.type.", b"@llvm.public.type."];

/// Makes clang hand over its IR as it is.
pub const NO_PASSES: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

/// The level of `compile` that optimises raw IR as the command line asks, if that is for us to do.
pub fn own_level(line: &CommandLine) -> Option<&'static str> {
    let begins = |word: &OsString, start: &str| word.as_encoded_bytes().starts_with(start.as_bytes());
    if line.options().any(|word| NEED_PASSES.split(' ').any(|start| begins(word, start))) {
        return None;
    }
    match line.options().filter(|word| begins(word, "-O")).last()?.to_str()? {
        "-O" | "-O1" | "-O2" | "-Og" => Some("-O2"),
        "-Os" | "-Oz" => Some("-Os"),
        _ => None,
    }
}

pub fn needs_lowering(ir: &[u8]) -> bool {
    NEED_LOWERING.iter().any(|name| memchr::memmem::find(ir, name).is_some())
}

/// Gives raw IR to LLVM's optimiser after all. The source may be a pipe, and has already had its warnings.
pub fn run_passes(
    clang: &Clang,
    line: &CommandLine,
    ir: &[u8],
    more: &[&str],
) -> Result<Ending, Box<dyn std::error::Error>> {
    let (copy, _watch) = files::temporaries::make(tempfile::NamedTempFile::new)?;
    std::fs::write(&copy, ir)?;
    let mut arguments: Vec<OsString> = line.options().cloned().collect();
    arguments.extend(
        [super::QUIET_ABOUT_UNUSED, "-w", "-S", "-emit-llvm", "-o", "-"].iter().chain(more).map(OsString::from),
    );
    arguments.extend(Input { path: copy.path().into(), language: Some("ir".into()) }.arguments());
    Ok(clang.run(&arguments, Stdio::piped())?)
}
