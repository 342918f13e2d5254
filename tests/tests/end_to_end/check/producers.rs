//! The compilers whose objects the checker is tried on.

use std::path::PathBuf;
use std::process::Command;

use objwright_tests::programs::CLANG;
use objwright_tests::{Target, cached_compile, objwright};

pub const FRAMES: &str = include_str!("frames.cpp");

pub struct Producer {
    pub name: &'static str,
    /// Compiles `frames.cpp` with gcc's flags.
    pub compile: fn(Target, &[&str]) -> PathBuf,
    /// The kinds of warning that its code deserves.
    pub warnings: &'static [&'static str],
}

pub const GCC: Producer = Producer {
    name: "gcc",
    compile: |target, flags| with_driver(target.tool("g++"), flags),
    // On AArch64 it reloads x29 before it says that the frame is no longer based on it.
    warnings: &["late-unwind-row"],
};

pub const PRODUCERS: &[Producer] = &[
    GCC,
    Producer { name: "clang", compile: |target, flags| with_driver(clang(CLANG, target), flags), warnings: &[] },
    Producer { name: "objwright", compile: with_objwright, warnings: &[] },
];

fn with_objwright(target: Target, flags: &[&str]) -> PathBuf {
    let mut driver = objwright();
    let built = std::fs::metadata(driver.get_program()).and_then(|binary| binary.modified()).unwrap();
    // The definition makes each build of objwright miss the cache.
    driver.arg("c++").arg(format!("--target={}", target.triple())).arg(format!("-DBUILT={built:?}"));
    with_driver(driver, flags)
}

pub fn clang(name: &str, target: Target) -> Command {
    let mut clang = Command::new(name);
    clang.arg(format!("--target={}", target.triple()));
    clang
}

pub fn with_driver(mut driver: Command, flags: &[&str]) -> PathBuf {
    driver.args(["-c", "-w"]).args(flags);
    cached_compile("frames.o", driver, "frames.cpp", FRAMES)
}
