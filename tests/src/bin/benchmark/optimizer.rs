//! From a front end's raw IR: our optimiser and back end beside all of LLVM's `-O2`.

use objwright_tests::Target;
use objwright_tests::programs::{FrontEnd, IrLevel, Program};

use crate::builds::{Job, OPTIMIZE};
use crate::report::{Figures, Goal};
use crate::{Bench, code_size, latency, run_time};

const PEER: &str = "LLVM -O2";

fn jobs(bench: &Bench, target: Target) -> Vec<Job> {
    bench.clang_jobs(FrontEnd::new(target, IrLevel::Raw), OPTIMIZE)
}

pub fn compile_cost(bench: &mut Bench) {
    for target in bench.targets.clone() {
        let (mut times, mut peaks): (Vec<Figures>, Vec<Figures>) = Default::default();
        for job in jobs(bench, target) {
            let [ours, peer] = bench.builds.compile_costs(job);
            times.push(Figures { subject: job.program.name(), ours: ours.cpu, peer: peer.cpu });
            peaks.push(Figures { subject: job.program.name(), ours: ours.memory, peer: peer.memory });
        }
        let title = |measure: &str| format!("Optimiser {measure}, {}", target.architecture());
        bench.report.table(&title("compile speed"), PEER, "CPU seconds", Goal::TimesAsFast(15.0), &times);
        bench.report.table(&title("peak memory"), PEER, "MiB", Goal::AtMost(0.6), &peaks);
    }
}

pub fn run_time(bench: &mut Bench) {
    let front_end = FrontEnd::new(Target::host(), IrLevel::Raw);
    let mut rows: Vec<Figures> = Vec::new();
    for program in bench.programs.clone() {
        let [ours, peer] = run_time::seconds(bench, Job { program, front_end, level: OPTIMIZE });
        rows.push(Figures { subject: Program::name(program), ours, peer });
    }
    bench.report.table("Optimiser run time", PEER, "CPU seconds", Goal::AtMost(1.07), &rows);
    let slowest = rows.iter().max_by(|a, b| (a.ours / a.peer).total_cmp(&(b.ours / b.peer)));
    bench.report.summarise("Optimiser run time, worst program", PEER, Goal::AtMost(1.35), slowest);
}

pub fn text(bench: &mut Bench) {
    for target in bench.targets.clone() {
        let rows: Vec<Figures> =
            jobs(bench, target).into_iter().map(|job| code_size::figures(bench, job, code_size::text_bytes)).collect();
        let title = format!("Optimiser .text size, {}", target.architecture());
        bench.report.table(&title, PEER, "bytes", Goal::AtMost(1.1), &rows);
    }
}

pub fn threads(bench: &mut Bench) {
    latency::second_thread(bench, "Optimiser, two threads", IrLevel::Raw, OPTIMIZE, 1.5);
}
