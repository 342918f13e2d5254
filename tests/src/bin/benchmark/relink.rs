//! Relinking whole libraries, beside the `-r` of GNU ld, lld and mold, each on one thread.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use objwright_tests::programs::CLANG;
use objwright_tests::{Run, Target, cached_compile, objwright};

use crate::Bench;
use crate::measure::{Cost, best_of, measure};
use crate::report::{Figures, Goal};

const TOOLS: [&str; 4] = ["objwright", "ld", "lld", "mold"];

/// Stands for a peer that cannot do the job.
const FAILED: Cost = Cost { cpu: f64::INFINITY, wall: f64::INFINITY, memory: f64::INFINITY };

pub fn cost(bench: &mut Bench) {
    let mut subjects: Vec<(String, Target, PathBuf)> = Vec::new();
    for &target in &bench.targets {
        let library = target.tool("g++").arg("-print-file-name=libstdc++.a").succeeds();
        subjects.push((format!("libstdc++ {}", target.architecture()), target, library.trim().into()));
    }
    subjects.push(("Rust static library".into(), Target::host(), rust_library()));
    subjects.push(("72,000 sections".into(), Target::host(), many_sections()));

    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.o");
    let (mut times, mut memories): (Vec<Figures>, Vec<Figures>) = Default::default();
    println!("Relinking (CPU ms / peak MiB)\n  {:<24}{}", "", TOOLS.map(|tool| format!("{tool:>16}")).concat());
    for (subject, target, input) in subjects {
        let job = |tool: &str| {
            // No run pays for freeing the one before's output.
            _ = std::fs::remove_file(&output);
            let mut command = relinker(tool, target);
            command.arg("-o").arg(&output).arg("--whole-archive").arg(&input).stderr(Stdio::null());
            command
        };
        let tools = TOOLS.map(|tool| (tool, tool == TOOLS[0] || job(tool).finish().status.success()));
        let costs = best_of(bench.runs, tools, |&(tool, works)| if works { measure(&mut job(tool)).0 } else { FAILED });
        let cell = |cost: Cost| match cost.cpu.is_finite() {
            true => format!("{:>9.1} /{:>5.1}", 1000.0 * cost.cpu, cost.memory),
            false => format!("{:>16}", "fails"),
        };
        println!("  {subject:<24}{}", costs.map(cell).concat());
        let beside_best = |figure: fn(&Cost) -> f64| Figures {
            subject: subject.clone(),
            ours: figure(&costs[0]),
            peer: costs[1..].iter().map(figure).fold(f64::INFINITY, f64::min),
        };
        times.push(beside_best(|cost| 1000.0 * cost.cpu));
        memories.push(beside_best(|cost| cost.memory));
    }
    println!();
    bench.report.table("Relinking time", "fastest -r", "CPU ms", Goal::AtMost(0.7), &times);
    bench.report.table("Relinking memory", "leanest -r", "MiB", Goal::AtMost(0.5), &memories);
}

fn relinker(tool: &str, target: Target) -> Command {
    let (mut command, flags): (Command, &[&str]) = match tool {
        "objwright" => (objwright(), &["relink"]),
        "ld" => (target.tool("ld"), &["-r"]),
        "lld" => (Command::new("ld.lld-19"), &["-r", "--threads=1"]),
        // mold works in a child process, whose cost would otherwise go uncounted.
        _ => (Command::new("mold"), &["-r", "--no-fork", "--no-threads"]),
    };
    command.args(flags);
    command
}

/// Nearly all of it is the standard library, with debug information.
fn rust_library() -> PathBuf {
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=staticlib", "-O", "-g"]);
    let source = r#"#[unsafe(no_mangle)] pub extern "C" fn greet() { println!("hello") }"#;
    cached_compile("libgreet.a", rustc, "greet.rs", source)
}

/// 36,000 functions, each in a COMDAT group, and a table of their addresses.
fn many_sections() -> PathBuf {
    let function = |n: u32| {
        format!(
            ".section .text.g{n},\"axG\",@progbits,g{n},comdat\n.balign 4\n.weak g{n}\n.type g{n},@function\n\
             g{n}: ret\n.data\n.quad g{n}\n"
        )
    };
    let mut clang = Command::new(CLANG);
    clang.args(["-c", "-Wa,--noexecstack"]);
    cached_compile("sections.o", clang, "sections.s", &(0..36_000).map(function).collect::<String>())
}
