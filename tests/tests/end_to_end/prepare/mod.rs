//! Seeded random functions for the passes that rewrite IR, each run on many inputs.

mod division;
mod memory;
mod naive;
mod switches;

use std::fmt::Write;
use std::fs;

use objwright_tests::{Run, Target, objwright, with_time_limit};

/// Prints each row whose function does not give what it should.
const MAIN: &str = r#"
@format = private constant [30 x i8] c"f%ld(%#lx) is %#lx, not %#lx\0A\00"
declare i32 @printf(ptr, ...)
define i32 @main() {
entry:
  br label %check
check:
  %place = phi ptr [@rows, %entry], [%next, %continue]
  %row = load {i64, ptr, i64, i64}, ptr %place
  %function = extractvalue {i64, ptr, i64, i64} %row, 1
  %input = extractvalue {i64, ptr, i64, i64} %row, 2
  %expected = extractvalue {i64, ptr, i64, i64} %row, 3
  %found = call i64 %function(i64 %input)
  %right = icmp eq i64 %found, %expected
  br i1 %right, label %continue, label %report
report:
  %number = extractvalue {i64, ptr, i64, i64} %row, 0
  call i32 (ptr, ...) @printf(ptr @format, i64 %number, i64 %input, i64 %found, i64 %expected)
  br label %continue
continue:
  %next = getelementptr i8, ptr %place, i64 32
  %done = icmp eq ptr %next, getelementptr (i8, ptr @rows, i64 SIZE)
  br i1 %done, label %end, label %check
end:
  ret i32 0
}
"#;

/// Functions from `i64 %x` to `i64`, and what each must give.
#[derive(Default)]
struct Suite {
    text: String,
    bodies: Vec<String>,
    rows: Vec<String>,
}

impl Suite {
    fn add(&mut self, body: String, expected: impl IntoIterator<Item = (u64, u64)>) {
        let number = self.bodies.len();
        writeln!(self.text, "define i64 @f{number}(i64 %x) {{\nentry:\n{body}\n}}").unwrap();
        self.bodies.push(body);
        self.rows.extend(expected.into_iter().map(|(input, result)| {
            format!(
                "{{i64, ptr, i64, i64}} {{i64 {number}, ptr @f{number}, i64 {}, i64 {}}}",
                input as i64, result as i64
            )
        }));
    }

    fn run(&self) {
        let folder = tempfile::tempdir().unwrap();
        let rows =
            format!("@rows = constant [{} x {{i64, ptr, i64, i64}}] [{}]", self.rows.len(), self.rows.join(",\n"));
        let main = MAIN.replace("SIZE", &(32 * self.rows.len()).to_string());
        fs::write(folder.path().join("suite.ll"), [self.text.as_str(), &rows, &main].concat()).unwrap();
        for (target, level) in
            Target::ALL.into_iter().flat_map(|target| ["-O2", "-O1", "-O0"].map(|level| (target, level)))
        {
            let options = ["compile", "--verify", level, "--target", &target.triple(), "suite.ll", "-o", "suite.o"];
            objwright().current_dir(&folder).args(options).succeeds_quietly();
            target.tool("gcc").current_dir(&folder).args(["suite.o", "-o", "suite"]).succeeds_quietly();
            let faults = with_time_limit(&target.program(&folder.path().join("suite")), 60).succeeds();
            if let Some(first) = faults.lines().next() {
                let number: usize = first[1..first.find('(').unwrap()].parse().unwrap();
                panic!("{target:?} {level}: {first}\n{}", self.bodies[number]);
            }
        }
    }
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The instruction that makes `value` of `from` bits `to` bits wide.
fn resize(extension: &str, value: &str, from: u32, to: u32) -> String {
    let opcode = ["trunc", "bitcast", extension][(1 + to.cmp(&from) as i8) as usize];
    format!("{opcode} i{from} {value} to i{to}")
}
