//! Bytes of code, and bytes of stack frames.

use std::path::{Path, PathBuf};

use objwright_tests::listing::disassemble;
use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target};

use crate::Bench;
use crate::builds::{BackEnd, Job};
use crate::report::{Figures, Goal};

pub fn figures(bench: &mut Bench, job: Job, bytes_in: fn(Target, &Path) -> u64) -> Figures {
    let total =
        |objects: Vec<PathBuf>| objects.iter().map(|object| bytes_in(job.front_end.target, object)).sum::<u64>();
    let [ours, peer] = BackEnd::BOTH.map(|back_end| total(bench.builds.objects(job, back_end)) as f64);
    Figures { subject: job.program.name(), ours, peer }
}

pub fn text(bench: &mut Bench) {
    for target in bench.targets.clone() {
        let jobs = bench.clang_jobs(FrontEnd::new(target, IrLevel::O2), "-O2");
        let rows: Vec<Figures> = jobs.into_iter().map(|job| figures(bench, job, text_bytes)).collect();
        let title = format!("-O2 .text size, {}", target.architecture());
        bench.report.table(&title, "llc -O2", "bytes", Goal::AtMost(1.05), &rows);
    }
}

pub fn frames(bench: &mut Bench) {
    for target in bench.targets.clone() {
        let job = Job { program: Program::Sqlite, front_end: FrontEnd::new(target, IrLevel::O2), level: "-O2" };
        let row = figures(bench, job, if target == Target::X86_64 { x86_64_frame_bytes } else { aarch64_frame_bytes });
        let title = format!("-O2 frames of SQLite, {}", target.architecture());
        bench.report.table(&title, "llc -O2", "bytes in all", Goal::AtMost(1.1), &[row]);
    }
}

pub fn text_bytes(target: Target, object: &Path) -> u64 {
    let sections = target.tool("size").arg("-A").arg(object).succeeds();
    let code = sections.lines().filter(|line| line.starts_with(".text"));
    code.map(|line| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()).sum()
}

/// The sum of each function's deepest unwind row: return address and pushed arguments included, red zone not.
fn x86_64_frame_bytes(target: Target, object: &Path) -> u64 {
    let tables = target.tool("readelf").arg("-wF").arg(object).succeeds();
    let deepest = |rows: &str| rows.split_whitespace().filter_map(|word| word.strip_prefix("rsp+")?.parse().ok()).max();
    tables.split(" FDE ").skip(1).map(|rows| deepest(rows).unwrap_or(8)).sum()
}

/// Unwind rows follow the frame pointer here, so this adds up the instructions that lower the stack pointer.
fn aarch64_frame_bytes(target: Target, object: &Path) -> u64 {
    let lowers = |line: &String| -> Option<u64> {
        if let Some((_, offset)) = line.strip_suffix("]!").and_then(|line| line.split_once("[sp, #-")) {
            return offset.parse().ok();
        }
        let amount = line.strip_prefix("sub ")?.split_once(", sp, #0x")?.1;
        let (digits, shift) = amount.strip_suffix(", lsl #12").map_or((amount, 0), |digits| (digits, 12));
        Some(u64::from_str_radix(digits, 16).ok()? << shift)
    };
    disassemble(target, object).values().flatten().filter_map(lowers).sum()
}
