//! CPU time and peak memory of the whole process, reading the text included.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target, cached, identity};

use crate::Bench;
use crate::builds::BackEnd;
use crate::measure::{best_of, measure};
use crate::report::{Figures, Goal};

pub fn optimised(bench: &mut Bench) {
    speed(bench, IrLevel::O2, false, [24.0, 18.0]);
}

pub fn unoptimised(bench: &mut Bench) {
    speed(bench, IrLevel::O0, false, [12.0, 5.0]);
}

pub fn with_debug_info(bench: &mut Bench) {
    speed(bench, IrLevel::O2, true, [18.0, 10.0]);
}

/// SQLite has a goal of its own, because llc's slow start flatters us on programs of many small files.
fn speed(bench: &mut Bench, ir_level: IrLevel, debug_info: bool, [goal, sqlite_goal]: [f64; 2]) {
    let level = if ir_level == IrLevel::O2 { "-O2" } else { "-O0" };
    for target in bench.targets.clone() {
        let mut rows: Vec<Figures> = Vec::new();
        for job in bench.clang_jobs(FrontEnd { debug_info, ..FrontEnd::new(target, ir_level) }, level) {
            let [ours, peer] = bench.builds.compile_costs(job).map(|cost| cost.cpu);
            rows.push(Figures { subject: job.program.name(), ours, peer });
        }
        let title = format!("{level}{} compile speed, {}", if debug_info { " -g" } else { "" }, target.architecture());
        let peer = format!("llc {level}");
        bench.report.table(&title, &peer, "CPU seconds", Goal::TimesAsFast(goal), &rows);
        if ir_level == IrLevel::O2 && !debug_info {
            let slowest = rows.iter().max_by(|a, b| (a.ours / a.peer).total_cmp(&(b.ours / b.peer)));
            bench.report.summarise(&format!("{title}, slowest program"), &peer, Goal::TimesAsFast(18.0), slowest);
        }
        let sqlite = rows.iter().filter(|row| row.subject == Program::Sqlite.name());
        bench.report.summarise(&format!("{title}, SQLite alone"), &peer, Goal::TimesAsFast(sqlite_goal), sqlite);
    }
}

/// SQLite from bitcode beside SQLite from text, which must give the same object.
pub fn from_bitcode(bench: &mut Bench) {
    for debug_info in [false, true] {
        let front_end = FrontEnd { debug_info, ..FrontEnd::new(Target::host(), IrLevel::O0) };
        let text = Program::Sqlite.ir(front_end).pop().unwrap();
        let bitcode = cached("sqlite.bc", identity(&text), |path| {
            Command::new("llvm-as-19").arg(&text).arg("-o").arg(path).succeeds();
        });
        let jobs = [bitcode, text].map(|source| (source, bench.builds.scratch().join("sqlite.o")));
        let compile = |(source, object): &(PathBuf, PathBuf)| {
            measure(&mut BackEnd::Ours.command("-O0", front_end.target, source, object)).0
        };
        let [ours, peer] = best_of(bench.runs * 3, jobs.clone(), compile).map(|cost| cost.cpu);
        let [first, second] = jobs.map(|(_, object)| fs::read(object).unwrap());
        assert!(first == second, "bitcode and text gave different objects");
        let title = format!("-O0{} compile time from bitcode, SQLite", if debug_info { " -g" } else { "" });
        let row = Figures { subject: Program::Sqlite.name(), ours, peer };
        bench.report.table(&title, "from text", "CPU seconds", Goal::AtMost(0.85), &[row]);
    }
}

pub fn memory(bench: &mut Bench) {
    for target in bench.targets.clone() {
        for (ir_level, level) in [(IrLevel::O2, "-O2"), (IrLevel::O0, "-O0")] {
            let mut rows: Vec<Figures> = Vec::new();
            for job in bench.clang_jobs(FrontEnd::new(target, ir_level), level) {
                let [ours, peer] = bench.builds.compile_costs(job).map(|cost| cost.memory);
                rows.push(Figures { subject: job.program.name(), ours, peer });
            }
            let title = format!("{level} peak memory, {}", target.architecture());
            bench.report.table(&title, &format!("llc {level}"), "MiB", Goal::AtMost(0.25), &rows);
        }
    }
}
