//! The two figures that are wall time: what a second thread gains, and how soon a tiny file is done.

use std::fs;

use objwright_tests::Target;
use objwright_tests::programs::{FrontEnd, IrLevel, Program};

use crate::Bench;
use crate::builds::BackEnd;
use crate::measure::{best_of, measure};
use crate::report::{Figures, Goal};

pub fn threads(bench: &mut Bench) {
    second_thread(bench, "Two threads", IrLevel::O2, "-O2", 1.7);
}

pub fn second_thread(bench: &mut Bench, title: &str, ir_level: IrLevel, level: &str, goal: f64) {
    let source = Program::Sqlite.ir(FrontEnd::new(Target::host(), ir_level)).pop().unwrap();
    let object = bench.builds.scratch().join("sqlite.o");
    let compile =
        |threads: &&str| measure(BackEnd::Ours.command(level, Target::host(), &source, &object).arg(threads)).0;
    let [ours, peer] = best_of(bench.runs * 2, ["-j2", "-j1"], compile).map(|cost| cost.wall);
    let row = Figures { subject: Program::Sqlite.name(), ours, peer };
    bench.report.table(title, "one thread", "wall seconds", Goal::TimesAsFast(goal), &[row]);
}

const TEN_LINES: &str = "\
declare i32 @report(i32)
define i32 @larger(i32 %a, i32 %b) {
  %greater = icmp sgt i32 %a, %b
  br i1 %greater, label %first, label %second
first:
  ret i32 %a
second:
  %reported = call i32 @report(i32 %b)
  ret i32 %reported
}
";

pub fn start_up(bench: &mut Bench) {
    let source = bench.builds.scratch().join("ten-lines.ll");
    fs::write(&source, TEN_LINES).unwrap();
    let object = source.with_extension("o");
    let compile = |back_end: &BackEnd| back_end.cost("-O2", Target::host(), &source, &object);
    let [ours, peer] = best_of(bench.runs * 10, BackEnd::BOTH, compile).map(|cost| cost.wall * 1e3);
    let row = Figures { subject: "ten lines".into(), ours, peer };
    bench.report.table(
        "A ten-line file, start to exit",
        "llc -O2",
        "wall milliseconds",
        Goal::TimesAsFast(14.0),
        &[row],
    );
}
