//! Hunts for wrong code with seeded programs of valid IR that go where C does not.
//!
//! A program keeps its variables in `alloca`s, so any statement can be dropped and the rest stays valid and defined.
//! `opt` then turns the variables into phis. Each program is built by llc and by objwright, and both builds must
//! leave the same checksum and the same memory.

mod bytes;
mod call;
mod expression;
mod lending;
mod loops;
mod objects;
mod program;
mod promises;
mod route;
mod routine;
mod shape;
mod statement;
mod trial;

use std::collections::BTreeMap;

use fastrand::Rng;
use program::Program;
use route::{Configuration, Route};
use trial::Trial;

use crate::Target;

/// What `opt` does to a module before both back ends get it.
const PASSES: &[&str] = &[
    "verify",
    "mem2reg",
    "mem2reg,early-cse,simplifycfg",
    "verify",
    "sroa,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),gvn,simplifycfg",
];

/// The most candidates that one build tries while shrinking.
const CANDIDATES: usize = 8;

/// What was tried and found right.
#[derive(Debug, Default)]
pub struct Tally {
    pub programs: usize,
    pub functions: usize,
    /// Programs that llc cannot compile, or whose build by llc crashes or runs too long.
    pub left_out: usize,
    /// Builds of a program, by their route.
    pub builds: BTreeMap<Route, usize>,
    pub builds_with_avx: usize,
    pub optimized_builds: usize,
}

/// The IR of one program.
pub fn module(target: Target, seed: u64) -> String {
    program::written(&[Program::generate(target, Rng::with_seed(seed))])
}

/// Tries a module of `count` programs. The error is the report of a shrunk failure.
pub fn hunt(target: Target, seed: u64, count: usize, tally: &mut Tally) -> Result<(), String> {
    let mut random = Rng::with_seed(seed);
    let (configurations, passes) = (route::configurations(target, &mut random), PASSES[seed as usize % PASSES.len()]);
    let mut programs: Vec<Program> = (0..count).map(|_| Program::generate(target, random.fork())).collect();
    loop {
        let trial = Trial::new(target, passes, &programs);
        if let Err(number) = trial.reference() {
            programs.remove(number);
            tally.left_out += 1;
            assert!(programs.len() * 4 > count * 3, "llc fails on too many programs of seed {seed}");
            continue;
        }
        for configuration in &configurations {
            if let Some((number, symptom)) = trial.first_failure(configuration) {
                let place = format!("seed {seed}, program {number}, {}, {configuration}", target.triple());
                let smallest = smallest_failure(target, passes, configuration, &programs[number]);
                return Err(format!("{place}: {symptom}\n{smallest}"));
            }
            let (flags, built) = (&configuration.flags, programs.len());
            *tally.builds.entry(configuration.route).or_default() += built;
            tally.builds_with_avx += if flags.contains("+avx") { built } else { 0 };
            tally.optimized_builds += if flags.contains("-O2") || flags.contains("-Os") { built } else { 0 };
        }
        tally.programs += programs.len();
        tally.functions += trial.module.matches("\ndefine ").count() - 1;
        return Ok(());
    }
}

fn smallest_failure(target: Target, passes: &str, configuration: &Configuration, program: &Program) -> String {
    let first_failure =
        |programs: &[Program]| Some(Trial::new(target, passes, programs).first_failure(configuration)?.0);
    Trial::new(target, passes, &[shrink(program.clone(), first_failure)]).module
}

/// Drops ever shorter runs of statements for as long as the program still fails.
fn shrink(mut program: Program, first_failure: impl Fn(&[Program]) -> Option<usize>) -> Program {
    let mut length = program.optional_count();
    while length > 1 {
        length = length.div_ceil(3);
        let mut start = 0;
        while start < program.optional_count() {
            let starts: Vec<usize> = (start..program.optional_count()).step_by(length).take(CANDIDATES).collect();
            let mut candidates: Vec<Program> = starts.iter().map(|&at| program.without(at..at + length)).collect();
            match first_failure(&candidates) {
                Some(index) => (program, start) = (candidates.swap_remove(index), starts[index]),
                None => start += length * CANDIDATES,
            }
        }
    }
    program
}
