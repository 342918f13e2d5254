//! In optimised code a variable is right or shown as optimised out, never wrong.
//!
//! The programs are generated. The low four bits of every value say which variable it belongs to, which can be
//! checked at any instruction. At each call of `stop`, all values can be compared with those of an unoptimised build.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;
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
    loops: u32,
}

impl Generator {
    fn program(seed: u64) -> String {
        let mut generator = Generator { random: fastrand::Rng::with_seed(seed), text: String::new(), loops: 0 };
        let declaration = |index: usize| format!("{} v{index}", TYPES[(index + seed as usize) % TYPES.len()]);
        let parameters: Vec<String> = (0..PARAMETERS).map(declaration).collect();
        let locals: String =
            (PARAMETERS..VARIABLES).map(|index| format!("{} = {index};\n", declaration(index))).collect();
        let arguments: Vec<String> = (0..PARAMETERS).map(|index| (index * 17).to_string()).collect();
        (0..20).for_each(|_| generator.statement(2));
        let result: Vec<String> = (0..VARIABLES).step_by(2).map(|index| format!("(long)v{index}")).collect();
        format!(
            "void stop(void); volatile long sink = 5;
            __attribute__((noinline)) long subject({}) {{\n{locals}{}stop(); return {};\n}}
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
        let connective = ["&&", "||"][self.random.usize(..2)];
        let _ = match self.random.u32(..if depth == 0 { 11 } else { 17 }) {
            0 | 1 => writeln!(self.text, "stop();"),
            2 | 3 => writeln!(self.text, "v{target} = {};", 16 * left + target),
            4 => writeln!(self.text, "v{target} += {};", 16 * left),
            5 => writeln!(self.text, "sink = {mixed};"),
            6 => writeln!(self.text, "v{target} = (sink & 1023) * 16 + {target};"),
            7 | 8 => writeln!(self.text, "v{target} = {mixed} * 16 + {target};"),
            9 => writeln!(self.text, "if ({mixed} & 1) v{target} = {};", 16 * right + target),
            10 if self.loops > 0 => {
                writeln!(self.text, "if ({mixed} & 4) {};", ["break", "continue"][self.random.usize(..2)])
            }
            10 => writeln!(self.text, "v{target} = {mixed} & 4 ? v{target} : {};", 16 * left + target),
            11 | 12 => self.repeat("for (int i = (sink & 1) + 2; i > 0; i--)", "", depth),
            13 => self.repeat("do", "while (0);", depth),
            14 => self.block(&format!("if ({mixed} & 2 {connective} (int)v{target} & 16)"), depth),
            _ => self.block(&format!("if ({mixed} & 2)"), depth).and_then(|()| self.block("else", depth)),
        };
    }

    fn repeat(&mut self, head: &str, tail: &str, depth: u32) -> std::fmt::Result {
        self.loops += 1;
        self.block(head, depth)?;
        self.loops -= 1;
        writeln!(self.text, "{tail}")
    }

    fn block(&mut self, head: &str, depth: u32) -> std::fmt::Result {
        writeln!(self.text, "{head} {{")?;
        (0..self.random.usize(1..5)).for_each(|_| self.statement(depth - 1));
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

fn check(target: Target, seed: u64, flags: &[&str], passes: &str) {
    let source = Generator::program(seed);
    let naive = |target: Target| with_debug_info(target, IrLevel::Naive).clang();
    let plain = Debuggee::build(Target::host(), naive(Target::host()), &["-O0"], "generated.c", &source);
    let ir = std::fs::read_to_string(cached_compile("naive.ll", naive(target), "generated.c", &source)).unwrap();
    // LLVM's other passes write wrong records of their own.
    let mut opt = Command::new("opt-19");
    opt.args(["-S", "-passes", passes]);
    let optimized = Debuggee::build(target, opt, flags, "naive.ll", &ir);
    let context = format!("{target:?} {flags:?} after {passes}, seed {seed}:\n{source}");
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

fn check_seeds(passes: &str, usual: Range<u64>) {
    let configurations: [&[&str]; 3] =
        [&["--frame-pointer", "none"], &["--registers", "5"], &["--regalloc", "linear-scan", "--registers", "6"]];
    let seeds = std::env::var("DEBUG_SEEDS").map_or(usual, |count| 100..100 + count.parse::<u64>().unwrap());
    for seed in seeds {
        check(Target::ALL[seed as usize % 2], seed, configurations[seed as usize % 3], passes);
    }
}

#[test]
fn values_are_right_or_optimized_out() {
    check_seeds("sroa,early-cse,dce", 1..5);
}

#[test]
fn so_are_those_that_we_take_out_of_memory() {
    check_seeds("verify", 5..9);
}

#[test]
fn a_struct_that_we_split_is_shown_in_pieces() {
    let source = "void stop(void);
        struct point { int x; char tag[3]; double y; };
        int total(int count) {
            struct point point = {count, \"ab\", 0.5};
            point.x *= 2;
            stop();
            return point.x + point.y + point.tag[1];
        }";
    for target in Target::ALL {
        let clang = with_debug_info(target, IrLevel::Naive).clang();
        Debuggee::build(target, clang, &["-O2"], "split.c", source).expect(&[
            ("break stop", ""),
            ("continue", ""),
            ("up", "total (count="),
            ("print point", "{x = 6, tag = \"ab\", y = 0.5}"),
        ]);
    }
}

#[test]
fn calls_that_we_inline_are_frames() {
    let source = "void stop(void);
        static int inner(int depth) {
            stop(); // @inner
            return depth * 3;
        }
        static int outer(int width) {
            return inner(width + 1) + width; // @outer
        }
        int total(int count) { return outer(count + 10) + 1; }";
    for target in Target::ALL {
        let clang = with_debug_info(target, IrLevel::Raw).clang();
        Debuggee::build(target, clang, &["-O2"], "inlined.c", source).expect(&[
            ("break stop", ""),
            ("continue", ""),
            ("up", "inner (depth=14)"),
            ("frame", "@inner"),
            ("info frame", "inlined into frame"),
            ("up", "outer (width=13)"),
            ("frame", "@outer"),
            ("up", "total (count="),
        ]);
    }
}
