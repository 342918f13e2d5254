//! A slot of one statement's own, which is written, lent out in some way and read again.
//!
//! What is right here depends on what the optimiser infers of small functions, and on where it thinks an address escapes.

use super::routine::Routine;
use crate::operations::case::{Case, Type, Value};

/// Each takes `%p` to eight bytes, `%stash` and `%n`, and gives `%r`.
const HELPERS: [&str; 9] = [
    "%r = load i32, ptr %p",
    "store i32 %n, ptr %p\n  %r = add i32 %n, 1",
    "%q = getelementptr i8, ptr %p, i64 4\n  %r = load i32, ptr %p\n  store i32 %r, ptr %q",
    "store ptr %p, ptr %stash\n  %r = add i32 %n, 2",
    "%q = load ptr, ptr %stash\n  %r = load i32, ptr %q",
    "%q = load ptr, ptr %stash\n  store i32 %n, ptr %q\n  %r = load i32, ptr %p",
    "%c = trunc i32 %n to i1\n  %q = select i1 %c, ptr %p, ptr @memory\n  store i32 %n, ptr %q\n  %r = add i32 %n, 3",
    "%r = call i32 @oursNUMBER_helper1(ptr %p, ptr %stash, i32 %n)",
    "%own = alloca i32\n  store i32 %n, ptr %own\n  %r = call i32 @oursNUMBER_helper0(ptr %own, ptr %stash, i32 %n)",
];

pub fn helpers(case: &mut Case) -> String {
    let define = |(number, body): (usize, &&str)| {
        let inlining = case.pick(&["", "noinline", "noinline"]);
        let head = format!("internal i32 @oursNUMBER_helper{number}(ptr %p, ptr %stash, i32 %n) {inlining}");
        format!("define {head} {{\n  {body}\n  ret i32 %r\n}}\n")
    };
    HELPERS.iter().enumerate().map(define).collect()
}

impl Routine<'_> {
    pub fn lend(&mut self) {
        let (word, label) = (Type::integer(32), self.new_label());
        let (slot, stash, left) = (self.slot("[2 x i32]"), self.slot("ptr"), self.slot(word));
        let trips = if self.case.random.bool() { self.small(word, 3) } else { Case::zero(word) };
        self.case
            .line(format!("store i64 0, ptr {slot}\n  store ptr @memory, ptr {stash}\n  store {trips}, ptr {left}"));
        self.case.line(format!("br label %{label}\n{label}:"));
        let count = self.case.emit(word, format!("load i32, ptr {left}"));
        for _ in 0..self.case.random.u32(3..8) {
            self.use_slot(&slot, &stash, &count);
        }
        let next = self.case.binary("add", &count, &Case::constant(word, -1));
        let goes_on = self.case.binary("icmp ne", &count, &Case::zero(word));
        self.case.line(format!(
            "store {next}, ptr {left}\n  br {goes_on}, label %{label}, label %{label}after\n{label}after:"
        ));
    }

    fn use_slot(&mut self, slot: &str, stash: &str, count: &Value) {
        let number = self.number(32);
        let value = self.case.binary("add", count, &Case::constant(count.ty, number));
        let offset = self.case.pick(&[0, 0, 0, 4]);
        let address = self.untyped(format!("getelementptr i8, ptr {slot}, i64 {offset}"));
        let result = match self.case.random.u32(..9) {
            0 | 1 => return self.case.line(format!("store {value}, ptr {address}")),
            2 | 3 => self.case.emit(count.ty, format!("load i32, ptr {address}")),
            4 => {
                let (is_odd, label) = (self.case.cast("trunc", &value, Type::integer(1)), self.new_label());
                self.case.line(format!("br {is_odd}, label %{label}, label %{label}after\n{label}:"));
                self.use_slot(slot, stash, count);
                return self.case.line(format!("br label %{label}after\n{label}after:"));
            }
            _ => {
                let helper = self.case.random.usize(..HELPERS.len());
                // This one only follows the stash.
                let lent = if helper == 4 || helper == 5 && self.case.random.bool() { "@memory" } else { slot };
                self.case
                    .emit(count.ty, format!("call i32 @oursNUMBER_helper{helper}(ptr {lent}, ptr {stash}, {value})"))
            }
        };
        self.add_to_sum(&result);
    }
}
