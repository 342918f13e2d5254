//! In optimised code a variable is right or shown as optimised out, never wrong.
//!
//! The programs are generated. The low four bits of every value say which variable it belongs to, which can be
//! checked at any instruction. At each call of `stop`, all values can be compared with those of an unoptimised build.

use std::collections::HashMap;
use std::fmt::Write;
use std::process::Command;

use objwright_tests::programs::IrLevel;
use objwright_tests::{Target, cached_compile, debug};

use super::{Debuggee, with_debug_info};

const TYPES: [&str; 6] = ["unsigned long", "unsigned", "unsigned short", "long", "int", "double"];
const PARAMETERS: usize = 10;
const VARIABLES: usize = 16;
const STOPS: usize = 25;
const STEPS: usize = 250;

struct Generator {
    random: fastrand::Rng,
    text: String,
}

impl Generator {
    fn program(seed: u64) -> String {
        let mut generator = Generator { random: fastrand::Rng::with_seed(seed), text: String::new() };
        let declaration = |index: usize| format!("{} v{index}", TYPES[(index + seed as usize) % TYPES.len()]);
        let parameters: Vec<String> = (0..PARAMETERS).map(declaration).collect();
        let locals: String =
            (PARAMETERS..VARIABLES).map(|index| format!("{} = {index};\n", declaration(index))).collect();
        let arguments: Vec<String> = (0..PARAMETERS).map(|index| (index * 17).to_string()).collect();
        (0..16).for_each(|_| generator.statement(2));
        let result: Vec<String> = (0..VARIABLES).step_by(2).map(|index| format!("(long)v{index}")).collect();
        format!(
            "void stop(void); volatile long sink = 5;
            __attribute__((noinline)) long subject({}) {{\n{locals}{}return {};\n}}
            int main(void) {{ for (;;) subject({}); }}",
            parameters.join(", "),
            generator.text,
            result.join(" ^ "),
            arguments.join(", ")
        )
    }

    fn statement(&mut self, depth: u32) {
        let [target, left, right] = [(); 3].map(|()| self.random.usize(..VARIABLES));
        let operator = ["+", "-", "^", "*", "|"][self.random.usize(..5)];
        let (ty, scale) = (["int", "long", "short"][self.random.usize(..3)], [">> 3", "/ 3"][self.random.usize(..2)]);
        let mixed = format!("(((({ty})v{left} {operator} ({ty})v{right}) - 99) {scale} & 1023)");
        let _ = match self.random.u32(..if depth == 0 { 8 } else { 11 }) {
            0 | 1 => writeln!(self.text, "stop();"),
            2 => writeln!(self.text, "v{target} = {};", 16 * left + target),
            3 => writeln!(self.text, "v{target} += {};", 16 * left),
            4 => writeln!(self.text, "sink = {mixed};"),
            5 => writeln!(self.text, "v{target} = (sink & 1023) * 16 + {target};"),
            6 | 7 => writeln!(self.text, "v{target} = {mixed} * 16 + {target};"),
            8 => self.block("for (int i = (sink & 1) + 2; i > 0; i--)", depth),
            _ => self.block(&format!("if ({mixed} & 2)"), depth).and_then(|()| self.block("else", depth)),
        };
    }

    fn block(&mut self, head: &str, depth: u32) -> std::fmt::Result {
        writeln!(self.text, "{head} {{")?;
        (0..3).for_each(|_| self.statement(depth - 1));
        writeln!(self.text, "}}")
    }
}

/// The variables that have values in the answers to `info args` and `info locals`, by number.
fn values(answers: &[String]) -> HashMap<usize, i64> {
    let lines = answers.iter().flat_map(|answer| answer.lines());
    let shown =
        lines.filter_map(|line| line.strip_prefix('v')?.split_once(" = ")).filter(|it| it.1 != "<optimized out>");
    let number = |text: &str| text.parse().unwrap_or_else(|_| panic!("`{text}` is no value of the program"));
    shown.map(|(name, value)| (name.parse().unwrap(), number(value))).collect()
}

fn values_at_stops(debuggee: &Debuggee) -> Vec<HashMap<usize, i64>> {
    let commands = [&["break stop"][..], &["continue", "up", "info args", "info locals"].repeat(STOPS)].concat();
    debug(debuggee.target, &debuggee.path("program"), &commands)[1..].chunks(4).map(values).collect()
}

fn check(target: Target, seed: u64, flags: &[&str]) {
    let source = Generator::program(seed);
    let naive = |target: Target| with_debug_info(target, IrLevel::Naive).clang();
    let plain = Debuggee::build(Target::host(), naive(Target::host()), &["-O0"], "generated.c", &source);
    let ir = std::fs::read_to_string(cached_compile("naive.ll", naive(target), "generated.c", &source)).unwrap();
    // LLVM's other passes write wrong records of their own.
    let mut opt = Command::new("opt-19");
    opt.args(["-S", "-passes=sroa,early-cse,dce"]);
    let optimized = Debuggee::build(target, opt, flags, "naive.ll", &ir);
    let context = format!("{target:?} {flags:?}, seed {seed}:\n{source}");
    let mut shown: usize = 0;
    for (stop, (right, found)) in values_at_stops(&plain).iter().zip(values_at_stops(&optimized)).enumerate() {
        assert_eq!(right.len(), VARIABLES);
        found.iter().for_each(|(name, value)| assert_eq!(*value, right[name], "v{name} at stop {stop} on {context}"));
        shown += found.len();
    }
    assert!(shown * 3 > STOPS * VARIABLES, "only {shown} values were shown on {context}");

    let commands =
        [&["break *subject", "continue"][..], &["info args", "info locals", "print $pc", "nexti"].repeat(STEPS)]
            .concat();
    let answers = debug(target, &optimized.path("program"), &commands);
    assert!(values(&answers[..3]).len() > PARAMETERS / 2, "few parameters are shown on entry on {context}");
    for step in answers[2..].chunks(4) {
        for (name, value) in values(step) {
            assert_eq!(value & 15, name as i64, "v{name} = {value} at {} on {context}", step[2]);
        }
    }
}

#[test]
fn values_are_right_or_optimized_out() {
    let configurations: [&[&str]; 3] =
        [&["--frame-pointer", "none"], &["--registers", "5"], &["--regalloc", "linear-scan", "--registers", "6"]];
    for (flags, seed) in
        configurations.into_iter().cycle().zip(std::env::var("SEEDS").map_or(1..4, |it| 4..it.parse().unwrap()))
    {
        Target::ALL.into_iter().for_each(|target| check(target, seed, flags));
    }
}
