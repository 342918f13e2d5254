//! objwright's builder and JIT beside Cranelift's. `docs/performance.md` has the method.

mod measure;
mod ours;
mod programs;
mod syntax;
mod theirs;

use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use objwright::OptLevel::{O0, O2};
use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target};

use measure::{least_times, resident_bytes};
use programs::{generated, ten_instructions, with_driver};
use theirs::Setting::{Backtracking, SinglePass, Speed, SpeedWithInlining};

/// A program's last function.
type Entry = extern "C" fn(array: *mut i64, argument: i64) -> i64;

/// Memory comes first, while the process is small.
const PARTS: [(&str, fn()); 5] =
    [("memory", memory), ("compile", compile), ("first-call", first_call), ("run-time", run_time), ("start", start)];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = chosen.iter().find(|word| PARTS.iter().all(|(name, _)| name != word)) {
        eprintln!("`{unknown}` is none of {}", PARTS.map(|(name, _)| name).join(", "));
        std::process::exit(2);
    }
    println!("| | objwright | The peer | Ratio |\n|---|---|---|---|");
    for (_, part) in PARTS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name)) {
        part();
    }
}

fn print_speed(name: &str, ours: f64, theirs: f64) {
    println!("| {name} | {:.0} ms | {:.0} ms | {:.2}× |", ours * 1e3, theirs * 1e3, theirs / ours);
}

fn memory() {
    let jit = ours::jit(O0);
    let after = |modules: std::ops::Range<usize>| {
        for index in modules {
            let (entry, module) = ours::load(&jit, &ten_instructions(index));
            entry(std::ptr::null_mut(), 1);
            // SAFETY: it has returned.
            unsafe { jit.free(module) }.unwrap();
        }
        resident_bytes() as f64 / f64::from(1 << 20)
    };
    let (few, many) = (after(0..1000), after(1000..100_000));
    println!("| Memory after 100,000 modules, and after 1,000 | {many:.1} MiB, {few:.1} MiB | | {:.2} |", many / few);
}

fn compile() {
    for (name, program) in [("5,000 small functions", generated(5000, 10)), ("4 large functions", generated(4, 5000))] {
        let [plain, with_lines, optimized, single_pass, backtracking, speed] = least_times([
            &mut || drop(black_box(ours::object(&program, O0, false))),
            &mut || drop(black_box(ours::object(&program, O0, true))),
            &mut || drop(black_box(ours::object(&program, O2, false))),
            &mut || drop(black_box(theirs::object(&program, SinglePass))),
            &mut || drop(black_box(theirs::object(&program, Backtracking))),
            &mut || drop(black_box(theirs::object(&program, Speed))),
        ]);
        let fastest = single_pass.min(backtracking).min(speed);
        print_speed(&format!("Compile {name}, `O0`"), plain, fastest);
        print_speed(&format!("Compile {name}, `O0` with lines"), with_lines, fastest);
        print_speed(&format!("Compile {name}, `O2`"), optimized, speed);
    }
}

fn first_call() {
    const FUNCTIONS: usize = 2000;
    let programs: Vec<syntax::Program> = (0..FUNCTIONS).map(ten_instructions).collect();
    let call_each = |load: &mut dyn FnMut(&syntax::Program) -> Entry| {
        for (index, program) in (0..).zip(&programs) {
            assert_eq!(load(program)(std::ptr::null_mut(), 64), (((64 + index) * 7) ^ 8) - 5);
        }
    };
    // Each JIT is leaked, since freeing it is no part of the time to a first call.
    let with_objwright = &mut || {
        let jit = Box::leak(Box::new(ours::jit(O0)));
        call_each(&mut |program| ours::load(jit, program).0);
    };
    let with_cranelift = |setting| {
        let jit = Box::leak(Box::new(theirs::jit(setting)));
        call_each(&mut |program| theirs::load(jit, program));
    };
    let times = least_times([with_objwright, &mut || with_cranelift(SinglePass), &mut || with_cranelift(Backtracking)]);
    let [ours, theirs] = [times[0], times[1].min(times[2])].map(|time| time * 1e6 / FUNCTIONS as f64);
    println!("| From ten instructions to their first call | {ours:.1} µs | {theirs:.1} µs | {:.2} |", ours / theirs);
}

fn run_time() {
    let workloads = [
        ("small functions", with_driver(generated(500, 10)), 3000),
        ("large functions", with_driver(generated(4, 5000)), 500),
        ("recursive `fib`", programs::fibonacci(), 35),
        ("a sieve", programs::sieve(), 100),
        ("a matrix product", programs::matrix_product(), 400),
        ("a loop of accessor calls", programs::accessors(), 50_000_000),
    ];
    let first_values: Vec<i64> = (0..programs::WORDS as i64).map(|index| index * index % 1009).collect();
    let ratios = workloads.map(|(name, program, argument)| {
        let (our_jit, mut their_jit) = (ours::jit(O2), theirs::jit(SpeedWithInlining));
        let entries = [ours::load(&our_jit, &program).0, theirs::load(&mut their_jit, &program)];
        let [mut with_objwright, mut with_cranelift] = entries.map(|entry| (entry, first_values.clone(), Vec::new()));
        let run = |(entry, array, results): &mut (Entry, Vec<i64>, Vec<i64>)| {
            results.push(entry(array.as_mut_ptr(), argument));
        };
        let [ours, theirs] = least_times([&mut || run(&mut with_objwright), &mut || run(&mut with_cranelift)]);
        assert!(with_objwright.1 == with_cranelift.1 && with_objwright.2 == with_cranelift.2, "{name}: they disagree");
        println!("| Run {name} | {:.1} ms | {:.1} ms | {:.2} |", ours * 1e3, theirs * 1e3, ours / theirs);
        ours / theirs
    });
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("| Run time, mean and worst | | | {mean:.2}, {:.2} |", ratios.into_iter().fold(0.0, f64::max));
}

fn start() {
    let main = Path::new(env!("CARGO_MANIFEST_DIR")).join("query.ll");
    let sqlite = Program::Sqlite.ir_of(FrontEnd::new(Target::host(), IrLevel::O0), "sqlite3.c");
    let mut ours = Command::new(std::env::current_exe().unwrap().with_file_name("objwright"));
    ours.args(["run", "-O0", "--jobs", "1"]).arg(&main).arg(&sqlite);
    let mut lli = Command::new("lli-19");
    lli.args(["-O0", "--extra-module"]).arg(&sqlite).arg(&main);
    let [ours, theirs] = least_times([&mut || drop(ours.succeeds()), &mut || drop(lli.succeeds())]);
    print_speed("`run -O0` beside `lli-19 -O0`, on SQLite", ours, theirs);
}
