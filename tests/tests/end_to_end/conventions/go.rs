//! Go's own compiler calls our functions and is called by them, over seeded signatures.
//!
//! Each side passes constants and compares what it gets with the same constants. Go has no tables for our frames, so
//! the collector is off and the stack has grown beforehand; pre-emption is harmless.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use objwright_tests::{Run, Target, with_time_limit, workspace_root};

use super::{CONFIGURATIONS, compile, joined, seeds};

const SIGNATURES: usize = 60;

/// A constant of some type, in both languages.
struct Constant {
    go_type: String,
    go: String,
    ty: String,
    /// Each scalar's indices, type and value in the IR.
    scalars: Vec<(String, &'static str, String)>,
}

impl Constant {
    fn scalar(go_type: &str, go: String, ty: &'static str, value: String) -> Constant {
        let (go, scalars) = (format!("{go_type}({go})"), vec![(String::new(), ty, value)]);
        Constant { go_type: go_type.into(), go, ty: ty.into(), scalars }
    }

    fn aggregate(go_type: String, ty: String, members: &[Constant]) -> Constant {
        let go = format!("({go_type}{{{}}})", joined(members.iter().map(|member| member.go.clone())));
        let nested = members.iter().enumerate().flat_map(|(index, member)| {
            member.scalars.iter().map(move |(path, ty, value)| (format!(", {index}{path}"), *ty, value.clone()))
        });
        Constant { go_type, go, ty, scalars: nested.collect() }
    }

    fn structure(fields: &[Constant]) -> Constant {
        let named: String = fields.iter().enumerate().map(|(index, it)| format!("f{index} {}; ", it.go_type)).collect();
        let types = joined(fields.iter().map(|field| field.ty.clone()));
        Constant::aggregate(format!("struct{{{named}}}"), format!("{{ {types} }}"), fields)
    }

    /// The type comes from `shape` and the value from `random`, so that an array's elements can share the one.
    fn generate(shape: &mut Rng, random: &mut Rng, depth: u32) -> Constant {
        let number = random.i64(..);
        match shape.u8(..if depth == 0 { 8 } else { 12 }) {
            kind @ 0..4 => {
                let (bits, ty) = (8 << kind, ["i8", "i16", "i32", "i64"][usize::from(kind)]);
                let value = (number >> (64 - bits)).to_string();
                Constant::scalar(&format!("int{bits}"), value.clone(), ty, value)
            }
            4 => Constant::scalar("bool", (number < 0).to_string(), "i1", (number < 0).to_string()),
            kind @ (5 | 6) => {
                let (go_type, ty) = if kind == 5 { ("float32", "float") } else { ("float64", "double") };
                Constant::scalar(go_type, format!("{}.5", number as i16), ty, format!("{}.5", number as i16))
            }
            7 => {
                let address = format!("getelementptr (i8, ptr @main.cells, i64 {})", number as u8);
                Constant::scalar("pointer", format!("&cells[{}]", number as u8), "ptr", address)
            }
            8 | 9 => {
                let fields: Vec<Constant> =
                    (0..shape.usize(..5)).map(|_| Self::generate(shape, random, depth - 1)).collect();
                Constant::structure(&fields)
            }
            _ => {
                let (length, seed) = (shape.usize(..4), shape.u64(..));
                let mut element = || Self::generate(&mut Rng::with_seed(seed), random, depth - 1);
                let (first, elements) = (element(), (0..length).map(|_| element()).collect::<Vec<Constant>>());
                Constant::aggregate(
                    format!("[{length}]{}", first.go_type),
                    format!("[{length} x {}]", first.ty),
                    &elements,
                )
            }
        }
    }

    /// Appends the instructions that build it, and returns it with its type.
    fn build(&self, code: &mut String) -> String {
        let whole =
            self.scalars.iter().fold("zeroinitializer".to_owned(), |whole, (path, ty, value)| match &path[..] {
                "" => value.clone(),
                _ => emit(code, format!("insertvalue {} {whole}, {ty} {value}{path}", self.ty)),
            });
        format!("{} {whole}", self.ty)
    }

    /// Appends the instructions that count each scalar in which `name` differs.
    fn compare(&self, code: &mut String, name: &str) {
        for (path, ty, value) in &self.scalars {
            let part = if path.is_empty() {
                name.into()
            } else {
                emit(code, format!("extractvalue {} {name}{path}", self.ty))
            };
            let comparison = if matches!(*ty, "float" | "double") { "fcmp une" } else { "icmp ne" };
            let differs = emit(code, format!("{comparison} {ty} {part}, {value}"));
            let (count, old) =
                (emit(code, format!("zext i1 {differs} to i64")), emit(code, "load i64, ptr @main.wrong".into()));
            let new = emit(code, format!("add i64 {old}, {count}"));
            *code += &format!("store i64 {new}, ptr @main.wrong\n");
        }
    }
}

fn emit(code: &mut String, instruction: String) -> String {
    let name = format!("%v{}", code.len());
    *code += &format!("{name} = {instruction}\n");
    name
}

const MAIN: &str = r#"package main

import ("runtime/debug"; "unsafe")

type pointer *byte

var cells [256]byte
var wrong, calls int
var poisoner uintptr

func grow(n int) byte { var b [1024]byte; b[n&1023] = 1; if n > 0 { return grow(n-1) + b[7] }; return b[3] }

// The next stack check, in either language, spills its function's arguments and lets the scheduler run.
func poison() { entry := &poisoner; (*(*func())(unsafe.Pointer(&entry)))() }

func main() {
	debug.SetGCPercent(-1)
	grow(1024)
	for number, test := range tests {
		wrong = 0
		test()
		if wrong != 0 { println("signature", number, "has", wrong, "wrong") }
	}
	println(calls, "calls")
}
"#;

struct Program {
    ir: String,
    go: String,
    assembly: String,
}

impl Program {
    fn new(target: Target, seed: u64) -> Program {
        let goroutine = if target == Target::X86_64 { "r14" } else { "x28" };
        let ir = format!(
            "@main.cells = external global i8\n@main.wrong = external global i64
            define cc 900 void @poison() {{
              %goroutine = call ptr asm \"\", \"={{{goroutine}}}\"()
              %guard = getelementptr i8, ptr %goroutine, i64 16
              store volatile i64 u0xfffffffffffffade, ptr %guard
              ret void
            }}\n"
        );
        let mut program = Program { ir, go: MAIN.into(), assembly: "#include \"textflag.h\"\n".into() };
        program.address("poisoner", "poison");
        let mut random = Rng::with_seed(seed);
        (0..SIGNATURES).for_each(|number| program.add(number, &mut random));
        program.go += &format!("var tests = []func(){{{}}}\n", joined((0..SIGNATURES).map(|it| format!("test{it}"))));
        program
    }

    /// Gives a Go variable a function's address, which makes it a closure.
    fn address(&mut self, variable: &str, function: &str) {
        self.assembly += &format!("DATA ·{variable}(SB)/8, ${function}(SB)\nGLOBL ·{variable}(SB), NOPTR, $8\n");
    }

    /// Go's `test` calls our `relay`, which calls Go's `back`. One in three has ABI0 on both calls.
    fn add(&mut self, number: usize, random: &mut Rng) {
        let mut list = |most: usize| -> Vec<Constant> {
            (0..random.usize(..=most)).map(|_| Constant::generate(&mut random.fork(), random, 2)).collect()
        };
        let (parameters, results) = (list([4, 12, 40, 40][number % 4]), list([1, 4, 4, 24][number % 4]));
        let is_internal = number % 3 != 2;
        self.add_go(number, is_internal, &parameters, &results);

        let (convention, result) = (if is_internal { "cc 900" } else { "cc 901" }, Constant::structure(&results));
        let named = joined(parameters.iter().enumerate().map(|(index, it)| format!("{} %p{index}", it.ty)));
        let code = &mut self.ir;
        *code += &format!("@main.target{number} = external global ptr\n");
        *code += &format!("define {convention} {} @relay{number}({named}) {{\n", result.ty);
        *code +=
            &format!("%room = alloca [{} x i8]\nstore volatile i8 0, ptr %room\n", [1, 1, 1, 300, 5000][number % 5]);
        *code += &format!("%target = load ptr, ptr @main.target{number}\n");
        let mut arguments: Vec<String> = parameters.iter().map(|parameter| parameter.build(code)).collect();
        let callee = if is_internal { emit(code, "load ptr, ptr %target".into()) } else { "%target".into() };
        arguments.extend(is_internal.then(|| "ptr nest %target".into()));
        *code += &format!(
            "call cc 900 void @poison()\n%result = call {convention} {} {callee}({})\n",
            result.ty,
            joined(arguments)
        );
        result.compare(code, "%result");
        parameters.iter().enumerate().for_each(|(index, parameter)| parameter.compare(code, &format!("%p{index}")));
        let returned = result.build(code);
        *code += &format!("ret {returned}\n}}\n");
    }

    fn add_go(&mut self, number: usize, is_internal: bool, parameters: &[Constant], results: &[Constant]) {
        let each = |list: &[Constant], text: &dyn Fn(usize, &Constant) -> String| -> Vec<String> {
            list.iter().enumerate().map(|(index, constant)| text(index, constant)).collect()
        };
        let declared = |list, prefix: &str| joined(each(list, &|index, it| format!("{prefix}{index} {}", it.go_type)));
        let values = |list| joined(each(list, &|_, it| it.go.clone()));
        let checks = |list, prefix: &str| {
            each(list, &|index, it| format!("if {prefix}{index} != {} {{ wrong++ }}\n", it.go)).concat()
        };
        let signature = format!("({}) ({})", declared(parameters, "p"), declared(results, "r"));
        // Its call gives the callee a stack check, and the closure shows that its register arrives.
        let body = format!("{{\npoison()\n*count++\n{}return {}\n}}", checks(parameters, "p"), values(results));
        let opening = if is_internal {
            self.address(&format!("entry{number}"), &format!("relay{number}"));
            self.go += &format!("var entry{number} uintptr\nvar target{number} func{signature}\n");
            self.go += &format!(
                "//go:noinline\nfunc close{number}(count *int) func{signature} {{ return func{signature} {body} }}\n"
            );
            format!(
                "target{number} = close{number}(&calls)\nentry := &entry{number}\nrelay := *(*func{signature})(unsafe.Pointer(&entry))\npoison()\n"
            )
        } else {
            self.address(&format!("target{number}"), &format!("·back{number}"));
            self.assembly += &format!("TEXT ·stub{number}(SB), NOSPLIT|NOFRAME, $0\nJMP relay{number}(SB)\n");
            let body = body.replace("*count", "calls");
            self.go += &format!(
                "var target{number} uintptr\nfunc stub{number}{signature}\nfunc back{number}{signature} {body}\n"
            );
            "poison()\n".into()
        };
        let names =
            joined(each(results, &|index, _| format!("r{index}"))) + if results.is_empty() { "" } else { " := " };
        let callee = if is_internal { "relay".into() } else { format!("stub{number}") };
        self.go += &format!(
            "func test{number}() {{\n{opening}{names}{callee}({})\n{}}}\n",
            values(parameters),
            checks(results, "r")
        );
    }
}

fn go_calls_and_is_called(target: Target) {
    let architecture = if target == Target::X86_64 { "amd64" } else { "arm64" };
    for seed in seeds() {
        let (folder, program) = (tempfile::tempdir().unwrap(), Program::new(target, seed));
        for (name, text) in
            [("go.mod", "module test\ngo 1.19\n"), ("main.go", &program.go), ("entries.s", &program.assembly)]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        for flags in &CONFIGURATIONS[..3] {
            compile(target, flags, &program.ir, &folder.path().join("ours.syso"));
            let mut go = Command::new("go");
            go.env("GOCACHE", workspace_root().join("target/test-cache/go")).env("GOPATH", folder.path().join("path"));
            go.envs([("CGO_ENABLED", "0"), ("GOARCH", architecture), ("GOFLAGS", "-trimpath")]);
            // Go's linker applies a foreign object's relocations only in this mode.
            go.current_dir(&folder).args(["build", "-buildmode=pie", "-o", "program"]).succeeds();
            let printed = with_time_limit(&target.program(&folder.path().join("program")), 120).fails_with(0);
            assert_eq!(printed, format!("{SIGNATURES} calls\n"), "seed {seed}, {flags}");
        }
    }
}

#[test]
fn x86_64() {
    go_calls_and_is_called(Target::X86_64);
}

#[test]
fn aarch64() {
    go_calls_and_is_called(Target::AArch64);
}
