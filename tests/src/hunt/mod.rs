//! Hunts for wrong code with seeded programs of valid IR that go where C does not.
//!
//! A program keeps its variables in `alloca`s, so any statement can be dropped and the rest stays valid and defined.
//! `opt` then turns the variables into phis. Each program is built by llc and by objwright, and both builds must
//! leave the same checksum and the same memory.

mod bytes;
mod call;
mod expression;
mod program;
mod routine;
mod shape;
mod statement;
mod trial;

use fastrand::Rng;
use program::Program;
use trial::Trial;

use crate::Target;

/// What `opt` does to a module before both back ends get it.
const PASSES: &[&str] = &[
    "verify",
    "mem2reg",
    "mem2reg,early-cse,simplifycfg",
    "mem2reg",
    "sroa,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),gvn,simplifycfg",
];

/// The most candidates that one build tries while shrinking.
const CANDIDATES: usize = 8;

/// The IR of one program.
pub fn module(target: Target, seed: u64) -> String {
    trial::written(&[Program::generate(target, Rng::with_seed(seed))])
}

/// Tries a module of `count` programs. Gives the number of functions in it, or the report of a shrunk failure.
pub fn hunt(target: Target, seed: u64, count: usize) -> Result<usize, String> {
    let mut random = Rng::with_seed(seed);
    let configurations = configurations(target, &mut random);
    let programs: Vec<Program> = (0..count).map(|_| Program::generate(target, random.fork())).collect();
    compare(target, seed, &configurations, programs)
}

fn compare(target: Target, seed: u64, configurations: &[String], programs: Vec<Program>) -> Result<usize, String> {
    let passes = PASSES[seed as usize % PASSES.len()];
    let trial = Trial::new(target, passes, &programs);
    if let Some(number) = trial.beyond_llc() {
        println!("seed {seed}: llc crashes on program {number}, which is left out");
        return compare(target, seed, configurations, [&programs[..number], &programs[number + 1..]].concat());
    }
    for flags in configurations {
        let Some((number, _)) = trial.first_failure(flags) else { continue };
        let first_failure = |programs: &[Program]| Trial::new(target, passes, programs).first_failure(flags);
        let smallest = [shrink(programs[number].clone(), |programs| Some(first_failure(programs)?.0))];
        let shrunk = Trial::new(target, passes, &smallest);
        let (_, symptom) = shrunk.first_failure(flags).or_else(|| trial.first_failure(flags)).unwrap();
        let place = format!("seed {seed}, program {number}, --target {} {flags}", target.triple());
        return Err(format!("{place}: {symptom}\n{}", shrunk.module));
    }
    Ok(trial.module.matches("\ndefine ").count())
}

/// Both levels as they come, and each allocator short of registers.
fn configurations(target: Target, random: &mut Rng) -> [String; 4] {
    let features = match target {
        Target::X86_64 | Target::Windows => ["+sse2", "+sse4.2,+popcnt,+lzcnt,+bmi,+bmi2"],
        Target::AArch64 => ["+neon", "+neon,+lse"],
    };
    let mut varied = |level: &str, allocator: &str| {
        let registers = random.choice([4, 4, 5, 6, 8, 11]).unwrap();
        let frame = random.choice(["all", "non-leaf", "none"]).unwrap();
        let features = random.choice(features).unwrap();
        format!("{level} --regalloc {allocator} --registers {registers} --frame-pointer {frame} --features={features}")
    };
    let (coloring, scanning) = (varied("-O1", "coloring"), varied("-O2", "linear-scan"));
    let unoptimized = [varied("-O0", "coloring"), varied("-O0", "linear-scan"), "-O0".to_owned(), "-O0".to_owned()];
    ["-O2".to_owned(), random.choice(unoptimized).unwrap(), coloring, scanning]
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
