//! Random loops in C, over arrays that may overlap, leave what gcc's build leaves. `LOOP_SEEDS=N` makes a long run.

use std::fs;

use fastrand::Rng;
use objwright_tests::programs::{FrontEnd, IrLevel};
use objwright_tests::{Run, Target, objwright, with_time_limit};

const FUNCTIONS: usize = 80;
const INTEGERS: [&str; 8] = ["int8_t", "uint8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "uint64_t"];

/// Calls each function with arrays that lie apart or overlap, and prints a checksum of its results and of memory.
const DRIVER: &str = r#"
#include <stdint.h>
#include <stdio.h>
extern uint64_t (*const functions[])(void *, void *, void *, int, int);
int main(void) {
    static const int counts[] = {0, 1, 3, 16, 17, 33, 64, 90}, gaps[] = {0, 8, 16, 24, 72, 2048, 2048, 2048};
    static _Alignas(16) unsigned char memory[12288];
    for (int f = 0; functions[f]; f++) {
        uint64_t sum = 0, state = f;
        for (int round = 0; round < 32; round++) {
            for (int i = 0; i < sizeof memory; i++) memory[i] = (state = state * 6364136223846793005u + 1) >> 56;
            unsigned char *a = memory + 5120;
            int one = gaps[(state >> 20) % 8], other = gaps[(state >> 30) % 8];
            sum += functions[f](a, a + one, a - other, counts[round % 8], (state >> 40) % 7);
            for (int i = 0; i < sizeof memory; i++) sum = sum * 31 + memory[i];
        }
        printf("%llx\n", (unsigned long long)sum);
    }
}
"#;

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn element(random: &mut Rng) -> String {
    format!(
        "{}[{}]",
        pick(random, &["a", "b", "c"]),
        pick(random, &["i", "i", "i", "i", "i", "i", "i + 1", "i + k", "i + 2", "k"])
    )
}

/// It has no undefined behaviour: whatever could overflow is unsigned.
fn expression(random: &mut Rng, depth: u32) -> String {
    let Some(depth) = depth.checked_sub(1) else {
        return match random.u8(..8) {
            0 => pick(random, &["1", "3", "100", "255", "-7", "4096"]).into(),
            1 => pick(random, &["i", "k"]).into(),
            _ => element(random),
        };
    };
    let shallower = random.u32(..=depth);
    let (left, right) = (expression(random, depth), expression(random, shallower));
    match random.u8(..10) {
        0..=3 => format!("((uint32_t){left} {} (uint32_t){right})", pick(random, &["+", "+", "-", "*"])),
        4 => format!("({left} {} {right})", pick(random, &["&", "|", "^", "<", "=="])),
        5 => format!("({left} >> {})", pick(random, &["1", "4", "8", "15", "k"])),
        6 => format!("((uint32_t){left} << {})", pick(random, &["1", "7", "9", "k"])),
        7 => format!("{}({left}, {right})", pick(random, &["least", "greatest"])),
        8 => format!("choose({left} > 9, {right}, {})", expression(random, 0)),
        _ => format!("(({}){left})", pick(random, &INTEGERS)),
    }
}

fn statement(random: &mut Rng) -> String {
    let depth = random.u32(..4);
    let value = expression(random, depth);
    match random.u8(..14) {
        0 | 1 => format!("total {} {value};", pick(random, &["+=", "+=", "-=", "^=", "|="])),
        2 => format!("total = greatest(total, {value});"),
        3 => format!("if ({value} & 4) total += {};", expression(random, 0)),
        4 => {
            format!("if (i {}) {};", pick(random, &[">= 40 + k", "== 20", "< k"]), pick(random, &["break", "return 1"]))
        }
        5 => format!("if ({value} & 1) {} = 5;", element(random)),
        6 => format!("{0}[i + 1] = (uint32_t){0}[i] + (uint32_t){value};", pick(random, &["a", "b"])),
        7 => format!("for (int j = 0; j < 3; j++) total += (uint32_t)b[i + j] * (uint32_t){value};"),
        _ => format!("{} = {value};", element(random)),
    }
}

fn function(random: &mut Rng, number: usize) -> String {
    let common = pick(random, &INTEGERS);
    let [a, b, c] = [(); 3].map(|()| if random.u8(..4) == 0 { pick(random, &INTEGERS) } else { common });
    let counter = pick(random, &["int", "int", "unsigned", "long", "unsigned long"]);
    let course = pick(
        random,
        &[
            "i = 0; i < n; i++",
            "i = k; i <= n; i++",
            "i = 0; i != n; i++",
            "i = 0; i + 1 < n; i++",
            "i = n; i > k; i--",
            "i = n; i-- > 0;",
            "i = 0; i < n; i += 1 + k",
            "i = 0; i < 4; i++",
        ],
    );
    let body: String = (0..random.usize(1..4).min(random.usize(1..4))).map(|_| statement(random)).collect();
    let total = pick(random, &["uint8_t", "uint32_t", "uint32_t", "uint64_t"]);
    format!(
        "static uint64_t f{number}(void *x, void *y, void *z, int n, int k) {{ {a} *a = x; {b} *b = y; {c} *c = z; {total} total = k; {counter} i; for ({course}) {{ {body} }} return total * 3ull + i; }}\n"
    )
}

#[test]
fn loops_give_what_gccs_do() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("driver.c"), DRIVER).unwrap();
    for seed in 0..std::env::var("LOOP_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        let functions: Vec<String> = (0..FUNCTIONS).map(|number| function(&mut random, number)).collect();
        let names: String = (0..FUNCTIONS).map(|number| format!("f{number}, ")).collect();
        let source = format!(
            "#include <stdint.h>\nstatic int least(int a, int b) {{ return a < b ? a : b; }}\n\
             static int greatest(int a, int b) {{ return a < b ? b : a; }}\nstatic int choose(int c, int a, int b) {{ return c ? a : b; }}\n\
             {}uint64_t (*const functions[])(void *, void *, void *, int, int) = {{{names}0}};\n",
            functions.concat()
        );
        fs::write(path("loops.c"), source).unwrap();
        let run = |target: Target, input: &str| {
            target
                .tool("gcc")
                .current_dir(&folder)
                .args(["-w", "-O1", "-fno-strict-aliasing", "driver.c", input, "-o", "loops"])
                .succeeds();
            with_time_limit(&target.program(&path("loops")), 120).succeeds()
        };
        let target = Target::ALL[seed as usize % 2];
        let features = if target == Target::X86_64 && seed % 4 == 2 { &["-msse4.2"][..] } else { &[] };
        FrontEnd::new(target, IrLevel::Raw)
            .clang()
            .current_dir(&folder)
            .args(["-fno-strict-aliasing", "loops.c"])
            .args(features)
            .succeeds();
        objwright().current_dir(&folder).args(["compile", "--verify", "loops.ll"]).succeeds_quietly();
        let optimized = objwright().current_dir(&folder).args(["compile", "--emit=ir", "loops.ll"]).succeeds();
        assert!(
            optimized.split("\ndefine ").filter(|body| body.contains(" x i")).count() > FUNCTIONS / 8,
            "few loops are vectorised"
        );
        let (ours, expected) = (run(target, "loops.o"), run(Target::host(), "loops.c"));
        for ((ours, expected), function) in ours.lines().zip(expected.lines()).zip(&functions) {
            assert_eq!(ours, expected, "seed {seed}, {target:?}:\n{function}");
        }
        assert_eq!(ours.lines().count(), FUNCTIONS);
    }
}
