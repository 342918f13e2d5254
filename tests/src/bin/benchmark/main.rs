//! The benchmark: objwright beside its peers, as ratios from one run. Each table is a module.

mod builds;
mod cargo;
mod code_size;
mod compile_cost;
mod instructions;
mod latency;
mod measure;
mod optimizer;
mod plot;
mod relink;
mod report;
mod run_time;

use std::path::PathBuf;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use objwright_tests::Target;
use objwright_tests::programs::Program;

use crate::builds::Builds;
use crate::report::Report;

/// What every table is given.
pub struct Bench {
    /// How often to repeat a measurement; the least counts.
    pub runs: usize,
    pub programs: Vec<Program>,
    pub targets: Vec<Target>,
    pub builds: Builds,
    pub report: Report,
}

type Table = fn(&mut Bench);

/// Those that measure memory come first, since no child's peak is counted below what this process holds.
const TABLES: &[(&str, Table)] = &[
    ("relink", relink::cost),
    ("optimizer-compile", optimizer::compile_cost),
    ("compile-O2", compile_cost::optimised),
    ("compile-O0", compile_cost::unoptimised),
    ("compile-g", compile_cost::with_debug_info),
    ("bitcode", compile_cost::from_bitcode),
    ("memory", compile_cost::memory),
    ("threads", latency::threads),
    ("start-up", latency::start_up),
    ("run-O2", run_time::optimised),
    ("run-O0", run_time::unoptimised),
    ("run-naive", run_time::naive),
    ("instructions", instructions::executed),
    ("text", code_size::text),
    ("frames", code_size::frames),
    ("optimizer-run", optimizer::run_time),
    ("optimizer-text", optimizer::text),
    ("optimizer-threads", optimizer::threads),
    ("cargo-release", cargo::release),
    ("cargo-dev", cargo::dev),
];

/// Measures a release build of objwright, or the binary that OBJWRIGHT names, beside its peers.
#[derive(Parser)]
struct Arguments {
    /// The tables to measure [default: all, or none with --plot]
    #[arg(value_parser = PossibleValuesParser::new(TABLES.iter().map(|(name, _)| name)))]
    tables: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "sqlite,lua,zlib,stl,loops,std", value_parser = program_named)]
    programs: Vec<Program>,
    /// For the tables that cover both
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64", value_parser = target_named)]
    targets: Vec<Target>,
    /// Repeat each measurement this often and take the least
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Write a plot of compile time against run time, for both our tiers and llc's
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

fn program_named(name: &str) -> Result<Program, &'static str> {
    Program::ALL.into_iter().find(|program| program.name() == name).ok_or("no such program")
}

fn target_named(name: &str) -> Result<Target, &'static str> {
    Target::ALL.into_iter().find(|target| target.architecture() == name).ok_or("no such target")
}

fn main() {
    let Arguments { tables, programs, targets, runs, plot } = Arguments::parse();
    let runs = usize::from(runs);
    let mut bench = Bench { runs, programs, targets, builds: Builds::new(runs), report: Report::default() };
    let everything = tables.is_empty() && plot.is_none();
    for (_, table) in TABLES.iter().filter(|(name, _)| everything || tables.iter().any(|chosen| chosen == name)) {
        table(&mut bench);
    }
    if let Some(path) = plot {
        std::fs::write(path, plot::draw(&mut bench)).expect("the plot's file can be written");
    }
    bench.report.print_summary();
}
