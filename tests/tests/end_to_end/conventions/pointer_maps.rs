//! Seeded functions that keep pointers into their stack everywhere, while the example runtime moves that stack at
//! nearly every call. They must compute what the same text computes in C's convention, compiled by llc.

use std::process::Command;

use fastrand::Rng;
use objwright_tests::{Target, cached_compile};

use super::runtime::run_with_runtime;
use super::{CONFIGURATIONS, compile, joined, seeds};

const FUNCTIONS: usize = 24;
const VARIABLES: usize = 14;
const HOLDER: &str = "{ i32, ptr, [2 x { ptr, i8 }] }";
const HOLDER_PATHS: [&str; 3] = ["i32 1", "i32 2, i32 0, i32 0", "i32 2, i32 1, i32 0"];

/// A type, and the indices of its pointers.
type Shape = (&'static str, &'static [&'static str]);

const SHAPES: [Shape; 6] = [
    ("ptr", &[""]),
    ("ptr", &[""]),
    ("i64", &[]),
    ("{ i8, ptr, ptr }", &[", 1", ", 2"]),
    ("[2 x ptr]", &[", 0", ", 1"]),
    ("{ double, [1 x ptr] }", &[", 1, 0"]),
];

struct Signature {
    convention: &'static str,
    has_closure: bool,
    parameters: Vec<Shape>,
    result: Shape,
}

impl Signature {
    fn text(&self, callee: usize, values: &[String]) -> String {
        let attribute = |index: usize| if index == 0 && self.has_closure { " nest" } else { "" };
        let list = (0..values.len())
            .map(|index| format!("{}{} {}", self.parameters[index].0, attribute(index), values[index]));
        format!("{} {} @ours_{callee}({})", self.convention, self.result.0, joined(list))
    }
}

/// Every pointer in a variable, a holder or an argument leads to the start of eight words.
struct Writer<'a> {
    random: Rng,
    text: String,
    signatures: &'a [Signature],
    number: usize,
    /// Bounds the time that a function takes.
    calls_left: u32,
}

impl Writer<'_> {
    fn line(&mut self, text: String) {
        self.text.extend([&text, "\n"]);
    }

    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.text.len());
        self.line(format!("{name} = {instruction}"));
        name
    }

    /// Somewhere that holds a pointer.
    fn place(&mut self) -> String {
        if self.random.u8(..3) != 0 {
            return format!("%p{}", self.random.usize(..VARIABLES));
        }
        let (holder, path) = (self.random.usize(..2), self.random.choice(HOLDER_PATHS).unwrap());
        self.emit(format!("getelementptr {HOLDER}, ptr %h{holder}, i32 0, {path}"))
    }

    fn pointer(&mut self) -> String {
        let place = self.place();
        self.emit(format!("load ptr, ptr {place}"))
    }

    /// A pointer that has come through an operation which the back end may do on integers.
    fn disguised_pointer(&mut self) -> String {
        let (place, pointer) = (self.place(), self.pointer());
        match self.random.u8(..10) {
            0 => self.emit(format!("freeze ptr {pointer}")),
            1 => self.emit(format!("call ptr @llvm.ptrmask.p0.i64(ptr {pointer}, i64 -8)")),
            2 => self.emit(format!("load atomic ptr, ptr {place} acquire, align 8")),
            3 => self.emit(format!("atomicrmw xchg ptr {place}, ptr {pointer} seq_cst")),
            4 => {
                let outcome = self.emit(format!("cmpxchg ptr {place}, ptr {pointer}, ptr {pointer} seq_cst seq_cst"));
                self.emit(format!("extractvalue {{ ptr, i1 }} {outcome}, 0"))
            }
            5 => {
                let bits = self.emit(format!("ptrtoint ptr {pointer} to i64"));
                let rounded = self.emit(format!("and i64 {bits}, -8"));
                self.emit(format!("inttoptr i64 {rounded} to ptr"))
            }
            6 => {
                let (condition, [one, other]) =
                    (self.condition(), [0, 1].map(|it| self.emit(format!("load {HOLDER}, ptr %h{it}"))));
                let chosen = self.emit(format!("select i1 {condition}, {HOLDER} {one}, {HOLDER} {other}"));
                self.emit(format!("extractvalue {HOLDER} {chosen}, 1"))
            }
            _ => pointer,
        }
    }

    fn keep(&mut self, pointer: &str) {
        let place = self.place();
        self.line(format!("store ptr {pointer}, ptr {place}"));
    }

    fn bits(&mut self, mask: u8) -> String {
        let sum = self.emit("load i64, ptr @ours_sum".into());
        let shifted = self.emit(format!("lshr i64 {sum}, 40"));
        self.emit(format!("and i64 {shifted}, {mask}"))
    }

    fn condition(&mut self) -> String {
        let bit = self.bits(1);
        self.emit(format!("icmp eq i64 {bit}, 0"))
    }

    fn mix(&mut self, cell: &str) {
        let (old, sum) = (self.emit(format!("load i64, ptr {cell}")), self.emit("load i64, ptr @ours_sum".into()));
        let added = self.emit(format!("add i64 {old}, {sum}"));
        let mixed = self.emit(format!("mul i64 {added}, 6364136223846793005"));
        self.line(format!("store i64 {mixed}, ptr @ours_sum\nstore i64 {added}, ptr {cell}"));
    }

    fn pack(&mut self, (ty, paths): Shape, mut pointer: impl FnMut(&mut Self) -> String) -> String {
        paths.iter().fold("zeroinitializer".into(), |whole, path| match (pointer(self), *path) {
            (pointer, "") => pointer,
            (pointer, _) => self.emit(format!("insertvalue {ty} {whole}, ptr {pointer}{path}")),
        })
    }

    fn unpack(&mut self, (ty, paths): Shape, whole: &str) -> Vec<String> {
        let part = |path: &&str| {
            if path.is_empty() { whole.into() } else { self.emit(format!("extractvalue {ty} {whole}{path}")) }
        };
        paths.iter().map(part).collect()
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.usize(1..=3) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        let label = format!("l{}", self.text.len());
        match self.random.u8(..if depth == 0 { 3 } else { 9 }) {
            0 => self.line("call cc 900 void @ours_move()".into()),
            1 => self.call(),
            2 => {
                let (condition, one, other) = (self.condition(), self.pointer(), self.pointer());
                let chosen = self.emit(format!("select i1 {condition}, ptr {one}, ptr {other}"));
                self.mix(&chosen);
                self.keep(&chosen);
            }
            3 | 4 => {
                let (base, index) =
                    (self.disguised_pointer(), if self.random.bool() { self.bits(7) } else { "5".into() });
                let derived = self.emit(format!("getelementptr i64, ptr {base}, i64 {index}"));
                self.statements(depth - 1);
                self.mix(&derived);
            }
            5 => {
                let from = self.random.usize(..2);
                let whole = self.emit(format!("load {HOLDER}, ptr %h{from}"));
                self.statements(depth - 1);
                self.line(format!("store {HOLDER} {whole}, ptr %h{}", 1 - from));
            }
            6 => {
                self.line("call void @llvm.memcpy.p0.p0.i64(ptr %h2, ptr %h0, i64 48, i1 false)".into());
                self.line("call cc 900 void @ours_move()".into());
                self.line("call void @llvm.memcpy.p0.p0.i64(ptr %h1, ptr %h2, i64 48, i1 false)".into());
            }
            7 => {
                let condition = self.condition();
                self.line(format!("br i1 {condition}, label %{label}a, label %{label}b"));
                for side in ["a", "b"] {
                    self.line(format!("{label}{side}:"));
                    self.statements(depth - 1);
                    self.line(format!("br label %{label}"));
                }
                self.line(format!("{label}:"));
            }
            _ => {
                // A pointer steps through three words, and two others change places.
                let (start, one, other) = (self.pointer(), self.pointer(), self.pointer());
                let end = self.emit(format!("getelementptr i64, ptr {start}, i64 3"));
                self.line(format!("br label %{label}in\n{label}in:\nbr label %{label}\n{label}:"));
                for (name, first, next) in [("at", start, "next"), ("one", one, "other"), ("other", other, "one")] {
                    self.line(format!(
                        "%{label}{name} = phi ptr [ {first}, %{label}in ], [ %{label}{next}, %{label}end ]"
                    ));
                }
                self.statements(depth - 1);
                ["at", "one"].iter().for_each(|name| self.mix(&format!("%{label}{name}")));
                self.line(format!(
                    "br label %{label}end\n{label}end:\n%{label}next = getelementptr i64, ptr %{label}at, i64 1"
                ));
                let is_done = self.emit(format!("icmp eq ptr %{label}next, {end}"));
                self.line(format!("br i1 {is_done}, label %{label}out, label %{label}\n{label}out:"));
            }
        }
    }

    /// The stack moves in the callee's own check, while the arguments are spilled.
    fn call(&mut self) {
        let Some(callee) =
            self.random.choice(self.number + 1..(self.number / 3 + 1) * 3).filter(|_| self.calls_left > 0)
        else {
            return self.line("call cc 900 void @ours_move()".into());
        };
        self.calls_left -= 1;
        let signature = &self.signatures[callee];
        let arguments: Vec<String> = signature.parameters.iter().map(|&it| self.pack(it, Self::pointer)).collect();
        self.line("call cc 900 void @ours_poison()".into());
        let result = self.emit(format!("call {}", signature.text(callee, &arguments)));
        self.line("call cc 900 void @ours_move()".into());
        self.unpack(signature.result, &result).iter().for_each(|pointer| self.keep(pointer));
    }

    fn function(&mut self) {
        let signature = &self.signatures[self.number];
        let names: Vec<String> = (0..signature.parameters.len()).map(|index| format!("%a{index}")).collect();
        self.line(format!("define {} {{", signature.text(self.number, &names)));
        self.text.extend((0..VARIABLES).map(|index| format!("%p{index} = alloca ptr\n")));
        self.text.extend((0..3).map(|index| format!("%h{index} = alloca {HOLDER}\n")));
        let given: Vec<String> =
            signature.parameters.iter().zip(&names).flat_map(|(&it, name)| self.unpack(it, name)).collect();
        let mut known = given.clone();
        // The sizes reach all three forms of the stack check.
        for (words, alignment) in
            [(8, 8), (self.random.choice([8, 8, 40, 700]).unwrap(), self.random.choice([8, 64]).unwrap())]
        {
            let cells = self.emit(format!("alloca [{words} x i64], align {alignment}"));
            self.line(format!("store [8 x i64] [{}], ptr {cells}", joined((1..=8).map(|word| format!("i64 {word}")))));
            known.push(cells);
        }
        let fields = (0..6).map(|index| (index / 3, HOLDER_PATHS[index % 3]));
        let mut places: Vec<String> =
            fields.map(|(it, path)| self.emit(format!("getelementptr {HOLDER}, ptr %h{it}, i32 0, {path}"))).collect();
        places.extend((0..VARIABLES).map(|index| format!("%p{index}")));
        for place in &places {
            let pointer = self.random.choice(&known).unwrap();
            self.line(format!("store ptr {pointer}, ptr {place}"));
        }
        (0..6).for_each(|_| self.statement(2));
        self.call();
        for place in places {
            let pointer = self.emit(format!("load ptr, ptr {place}"));
            self.mix(&pointer);
        }
        let result = self.pack(signature.result, |writer| writer.random.choice(&given).unwrap().clone());
        self.line(format!("ret {} {result}\n}}", signature.result.0));
    }
}

/// Chains of three functions, and `@ours_all`, which calls the first of each.
fn program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let signature = |_| Signature {
        convention: random.choice(["cc 900", "cc 900", "cc 901"]).unwrap(),
        has_closure: random.bool(),
        parameters: [SHAPES[0]]
            .into_iter()
            .chain((0..random.usize(..14)).map(|_| random.choice(SHAPES).unwrap()))
            .collect(),
        result: random.choice(SHAPES).unwrap(),
    };
    let signatures: Vec<Signature> = (0..FUNCTIONS).map(signature).collect();
    let text = "@ours_sum = global i64 1\n@ours_cells = global [8 x i64] zeroinitializer\n".into();
    let mut writer = Writer { random, text, signatures: &signatures, number: 0, calls_left: 0 };
    for number in 0..FUNCTIONS {
        (writer.number, writer.calls_left) = (number, 3);
        writer.function();
    }
    writer.line("define cc 900 void @ours_all() {".into());
    for (number, signature) in signatures.iter().enumerate().step_by(3) {
        let arguments: Vec<String> =
            signature.parameters.iter().map(|&it| writer.pack(it, |_| "@ours_cells".into())).collect();
        writer.emit(format!("call {}", signature.text(number, &arguments)));
    }
    writer.text + "ret void\n}\n"
}

const HARNESS: &str = r#"
@current = external global ptr
@stack_moves = external global i64
@theirs_sum = external global i64
@task = constant ptr @ours_all
@format = constant [13 x i8] c"%lx %lx %ld\0A\00"
declare void @spawn(ptr)
declare void @run_tasks()
declare void @theirs_all()
declare i32 @printf(ptr, ...)

define cc 900 void @ours_poison() {
  %task = load ptr, ptr @current
  %guard = getelementptr i8, ptr %task, i64 16
  store volatile i64 u0xfffffffffffffeed, ptr %guard
  ret void
}
define cc 900 void @ours_move() "nosplit" {
  call cc 900 void @ours_poison()
  call cc 900 void @checked()
  ret void
}
define cc 900 void @checked() {
  call cc 900 void @leaf()
  ret void
}
define cc 900 void @leaf() {
  ret void
}
define i32 @main() {
  call void @theirs_all()
  call void @spawn(ptr @task)
  call void @run_tasks()
  %ours = load i64, ptr @ours_sum
  %theirs = load i64, ptr @theirs_sum
  %moves = load i64, ptr @stack_moves
  call i32 (ptr, ...) @printf(ptr @format, i64 %ours, i64 %theirs, i64 %moves)
  ret i32 0
}
"#;

fn pointers_follow_the_stack(target: Target) {
    let folder = tempfile::tempdir().unwrap();
    for seed in seeds() {
        let written = program(seed);
        let idle = "define void @theirs_move() { ret void }\ndefine void @theirs_poison() { ret void }";
        let in_c = written.replace("@ours", "@theirs").replace("cc 900", "").replace("cc 901", "").replace(" nest", "");
        let mut llc = Command::new("llc-19");
        llc.args(["-O0", "-filetype=obj", "-relocation-model=pic", "-mtriple", &target.triple()]);
        let objects = [folder.path().join("ours.o"), cached_compile("theirs.o", llc, "theirs.ll", &(in_c + idle))];
        let mut opt = Command::new("opt-19");
        opt.args(["-S", "-passes=mem2reg,early-cse"]);
        let written = written + HARNESS;
        let promoted = std::fs::read_to_string(cached_compile("promoted.ll", opt, "written.ll", &written)).unwrap();
        for (text, flags) in
            [&written, &promoted].into_iter().flat_map(|text| CONFIGURATIONS.map(|flags| (text, flags)))
        {
            compile(target, flags, text, &objects[0]);
            let output = run_with_runtime(target, folder.path(), &objects);
            let [ours, theirs, moves] = output.split_whitespace().collect::<Vec<&str>>()[..] else {
                panic!("{output}")
            };
            assert_eq!(ours, theirs, "seed {seed}, {flags}");

            assert!(moves.parse::<u32>().unwrap() > 200, "seed {seed}: only {moves} moves");
        }
    }
}

#[test]
fn x86_64() {
    pointers_follow_the_stack(Target::X86_64);
}

#[test]
fn aarch64() {
    pointers_follow_the_stack(Target::AArch64);
}
