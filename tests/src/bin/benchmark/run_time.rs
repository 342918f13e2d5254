//! CPU time of the generated code on the host.

use std::path::PathBuf;
use std::process::Command;

use objwright_tests::Target;
use objwright_tests::programs::{FrontEnd, IrLevel, Program};

use crate::Bench;
use crate::builds::{BackEnd, Job};
use crate::measure::{best_of, measure};
use crate::report::{Figures, Goal};

const WORKLOAD: u32 = 10;

/// CPU seconds of our code and of llc's, each of which must print the right thing.
pub fn seconds(bench: &mut Bench, job: Job) -> [f64; 2] {
    let expected = job.program.expected_output(WORKLOAD);
    let executables = BackEnd::BOTH.map(|back_end| bench.builds.executable(job, back_end));
    let run = |executable: &PathBuf| {
        let (cost, printed) = measure(Command::new(executable).arg(WORKLOAD.to_string()));
        assert_eq!(printed, expected, "{} printed something else", executable.display());
        cost
    };
    best_of(bench.runs, executables, run).map(|cost| cost.cpu)
}

fn table(bench: &mut Bench, title: &str, ir_level: IrLevel, level: &'static str, goal: f64) -> Vec<Figures> {
    let front_end = FrontEnd::new(Target::host(), ir_level);
    let mut jobs = bench.clang_jobs(front_end, level);
    if ir_level == IrLevel::O2 && bench.programs.contains(&Program::Std) {
        jobs.push(Job { program: Program::Std, front_end, level });
    }
    let mut rows: Vec<Figures> = Vec::new();
    for job in jobs {
        let [ours, peer] = seconds(bench, job);
        rows.push(Figures { subject: job.program.name(), ours, peer });
    }
    bench.report.table(title, &format!("llc {level}"), "CPU seconds", Goal::AtMost(goal), &rows);
    rows
}

pub fn optimised(bench: &mut Bench) {
    let rows = table(bench, "-O2 run time", IrLevel::O2, "-O2", 1.02);
    let slowest = rows.iter().max_by(|a, b| (a.ours / a.peer).total_cmp(&(b.ours / b.peer)));
    bench.report.summarise("-O2 run time, worst program", "llc -O2", Goal::AtMost(1.2), slowest);
}

pub fn unoptimised(bench: &mut Bench) {
    table(bench, "-O0 run time", IrLevel::O0, "-O0", 1.0);
}

pub fn naive(bench: &mut Bench) {
    table(bench, "-O2 run time, from unoptimised IR", IrLevel::Naive, "-O2", 0.8);
}
