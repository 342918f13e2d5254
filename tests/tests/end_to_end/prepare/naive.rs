//! Random programs over stack slots must give the same results as their `optnone` twins.

use std::fmt::Write;

use super::{Suite, resize, signed};

const SLOT_SIZES: [u64; 7] = [8, 8, 4, 1, 12, 16, 24];

#[test]
fn optimising_slots_changes_no_result() {
    let mut suite = Suite::default();
    suite.text += "@memory = global [24 x i8] zeroinitializer\n\
        declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)\ndeclare void @llvm.memset.p0.i64(ptr, i8, i64, i1)\n";
    for seed in 0..300 {
        for (name, attributes) in [(format!("@tuned{seed}"), ""), (format!("@plain{seed}"), "noinline optnone")] {
            let mut program = Program { random: fastrand::Rng::with_seed(seed), text: String::new(), values: 0 };
            program.write_body(&name);
            writeln!(suite.text, "define i64 {name}(i64 %x) {attributes} {{\n{}}}", program.text).unwrap();
        }
        let calls = format!("%a = call i64 @tuned{seed}(i64 %x)\n%b = call i64 @plain{seed}(i64 %x)");
        suite.add(
            format!("{calls}\n%r = xor i64 %a, %b\nret i64 %r"),
            [(0, 0), (u64::MAX, 0), (0x9e37_79b9_7f4a_7c15, 0)],
        );
    }
    suite.run();
}

struct Program {
    random: fastrand::Rng,
    text: String,
    values: usize,
}

impl Program {
    fn line(&mut self, text: String) {
        writeln!(self.text, "{text}").unwrap();
    }

    fn value(&mut self, instruction: String) -> String {
        self.values += 1;
        self.line(format!("%v{} = {instruction}", self.values));
        format!("%v{}", self.values)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn write_body(&mut self, name: &str) {
        self.line(
            "%fuel = alloca i32\n%pointer = alloca ptr\nstore i32 20, ptr %fuel\n%seed = trunc i64 %x to i8".into(),
        );
        for (slot, size) in SLOT_SIZES.iter().enumerate() {
            self.line(format!("%s{slot} = alloca [{size} x i8]"));
            self.line(format!("call void @llvm.memset.p0.i64(ptr %s{slot}, i8 %seed, i64 {size}, i1 false)"));
        }
        self.line("call void @llvm.memset.p0.i64(ptr @memory, i8 7, i64 24, i1 false)".into());
        self.line("store i64 %x, ptr %s0\nstore ptr %s6, ptr %pointer\nbr label %b0".into());
        let blocks = self.random.usize(1..8);
        for block in 0..blocks {
            self.line(format!("b{block}:"));
            let fuel = self.value("load i32, ptr %fuel".into());
            let left = self.value(format!("sub i32 {fuel}, 1"));
            let is_out = self.value(format!("icmp eq i32 {left}, 0"));
            self.line(format!(
                "store i32 {left}, ptr %fuel\nbr i1 {is_out}, label %end, label %work{block}\nwork{block}:"
            ));
            (0..self.random.usize(..5)).for_each(|_| self.statement());
            self.leave(name, block, blocks);
        }
        self.line("end:".into());
        let mut hash = self.value("load i64, ptr @memory".into());
        for _ in 0..6 {
            let (part, scaled) = (self.expression(64, 1), self.value(format!("mul i64 {hash}, 31")));
            hash = self.value(format!("add i64 {scaled}, {part}"));
        }
        self.line(format!("ret i64 {hash}"));
    }

    fn leave(&mut self, name: &str, block: usize, blocks: usize) {
        let [first, second, third] = [(); 3].map(|()| format!("%b{}", self.random.usize(..blocks)));
        let condition = self.condition();
        match self.random.u8(..6) {
            0 => self.line(format!("br label {first}")),
            1 => self.line(format!("br i1 {condition}, label {first}, label {second}")),
            2 => {
                let key = self.expression(8, 1);
                self.line(format!("switch i8 {key}, label {first} [i8 0, label {second} i8 -1, label {third}]"));
            }
            3 => {
                // A value that only the taken edge of a computed goto makes available.
                let (carried, landing) = (self.expression(64, 1), format!("%land{block}"));
                let [near, far] = [&landing, &second].map(|label| format!("ptr blockaddress({name}, {label})"));
                let address = self.value(format!("select i1 {condition}, {near}, {far}"));
                self.line(format!("indirectbr ptr {address}, [label {landing}, label {second}]\nland{block}:"));
                self.line(format!("store i64 {carried}, ptr %s1\nbr label {first}"));
            }
            4 => {
                let (opcode, other) = (self.pick(&["and", "or"]), self.condition());
                let both = self.value(format!("{opcode} i1 {condition}, {other}"));
                self.line(format!("br i1 {both}, label {first}, label {second}"));
            }
            _ => {
                self.line(format!("br i1 {condition}, label %right{block}, label %join{block}\nright{block}:"));
                let (other, known) = (self.condition(), self.random.bool());
                self.line(format!("br label %join{block}\njoin{block}:"));
                let both = self.value(format!("phi i1 [{known}, %work{block}], [{other}, %right{block}]"));
                self.line(format!("br i1 {both}, label {first}, label {second}"));
            }
        }
    }

    /// Of `size` bytes in a slot or in the global, at most 24.
    fn address(&mut self, size: u64) -> String {
        let (base, room) = match self.random.usize(..9) {
            slot @ ..7 if SLOT_SIZES[slot] >= size => (format!("%s{slot}"), SLOT_SIZES[slot]),
            7 => (self.value("load ptr, ptr %pointer".into()), 24),
            _ => ("@memory".into(), 24),
        };
        let offset = self.random.u64(..=room - size);
        let offset = if self.random.u8(..8) == 0 { offset } else { offset & !(size.next_power_of_two() - 1) };
        self.value(format!("getelementptr i8, ptr {base}, i64 {offset}"))
    }

    fn statement(&mut self) {
        let size = self.random.u64(1..17);
        match self.random.u8(..9) {
            0 => {
                let (to, from) = (self.address(size), self.address(size));
                self.line(format!("call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {from}, i64 {size}, i1 false)"));
            }
            1 => {
                let (to, byte) = (self.address(size), self.expression(8, 0));
                self.line(format!("call void @llvm.memset.p0.i64(ptr {to}, i8 {byte}, i64 {size}, i1 false)"));
            }
            2 => {
                let (ty, size) =
                    self.pick(&[("float", 4), ("double", 8), ("{i32, float}", 8), ("<2 x i32>", 8), ("ptr", 8)]);
                let (to, from) = (self.address(size), self.address(size));
                let value = self.value(format!("load {ty}, ptr {from}, align 1"));
                self.line(format!("store {ty} {value}, ptr {to}, align 1"));
            }
            _ => {
                let bits = self.pick(&[8, 16, 32, 64]);
                let (value, to) = (self.expression(bits, 3), self.address((bits / 8).into()));
                self.line(format!("store i{bits} {value}, ptr {to}, align 1"));
            }
        }
    }

    fn condition(&mut self) -> String {
        self.comparison(2)
    }

    fn comparison(&mut self, depth: u32) -> String {
        let (bits, predicate) = (self.pick(&[8, 32, 64]), self.pick(&["eq", "ne", "slt", "sge", "ugt", "ule"]));
        let (left, right) = (self.expression(bits, depth), self.expression(bits, depth.min(1)));
        self.value(format!("icmp {predicate} i{bits} {left}, {right}"))
    }

    fn expression(&mut self, bits: u32, depth: u32) -> String {
        let extension = self.pick(&["zext", "sext"]);
        let instruction = match self.random.u8(..if depth == 0 { 3 } else { 10 }) {
            0 => return signed(self.pick(&[0, 1, 2, 127, 128, 255, 0xffff_ff80, u64::MAX]), bits).to_string(),
            1 | 2 => format!("load i{bits}, ptr {}, align 1", self.address((bits / 8).into())),
            3..=5 => {
                let from = self.pick(&[8, 16, 32, 64]);
                resize(extension, &self.expression(from, depth - 1), from, bits)
            }
            6 => resize(extension, &self.comparison(depth - 1), 1, bits),
            7 => {
                let opcode = self.pick(&["shl", "lshr", "ashr", "udiv", "srem"]);
                format!("{opcode} i{bits} {}, {}", self.expression(bits, depth - 1), self.random.u32(1..bits))
            }
            _ => {
                let opcode = self.pick(&["add", "sub", "mul", "and", "or", "xor"]);
                format!("{opcode} i{bits} {}, {}", self.expression(bits, depth - 1), self.expression(bits, depth - 1))
            }
        };
        self.value(instruction)
    }
}
