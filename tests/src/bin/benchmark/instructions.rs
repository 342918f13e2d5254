//! Instructions executed by AArch64 code, counted under qemu, where time means little.

use std::fs;
use std::process::Command;

use objwright_tests::programs::{FrontEnd, IrLevel};
use objwright_tests::{Run, Target, cached_compile};

use crate::Bench;
use crate::builds::BackEnd;
use crate::report::{Figures, Goal};

pub fn executed(bench: &mut Bench) {
    let mut rustc = Command::new("rustc");
    rustc.args(["-O", "--edition=2024", "--crate-type=cdylib"]);
    let plugin = cached_compile("libcount.so", rustc, "count.rs", include_str!("qemu_plugin.rs"));
    let count_file = bench.builds.scratch().join("count");
    let mut rows: Vec<Figures> = Vec::new();
    for job in bench.clang_jobs(FrontEnd::new(Target::AArch64, IrLevel::O2), "-O2") {
        let [ours, peer] = BackEnd::BOTH.map(|back_end| -> f64 {
            let mut qemu = Target::AArch64.emulated(&bench.builds.executable(job, back_end));
            let printed = qemu.arg("1").env("QEMU_PLUGIN", &plugin).env("COUNT_FILE", &count_file).succeeds();
            assert_eq!(printed, job.program.expected_output(1));
            fs::read_to_string(&count_file).unwrap().parse().unwrap()
        });
        rows.push(Figures { subject: job.program.name(), ours, peer });
    }
    bench.report.table("-O2 instructions executed, aarch64", "llc -O2", "with libc's", Goal::AtMost(1.15), &rows);
}
