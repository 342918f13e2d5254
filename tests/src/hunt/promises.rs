//! Operations that promise not to overflow or lose bits, and conditions that bound a value.

use super::routine::Routine;
use crate::operations::case::{Case, Type, Value};

impl Routine<'_> {
    /// The promise may be false, but then the result is not chosen. The same operation without it is left among the
    /// recent values, for the optimiser to confuse the two.
    pub fn promised(&mut self, ty: Type, depth: u32) -> Value {
        let (left, wide) = (self.expression(ty, depth), Type::integer(2 * ty.bits).vector(ty.lanes));
        let (operation, promise) = self.case.pick(&[
            ("add", "nsw"),
            ("add", "nuw"),
            ("sub", "nsw"),
            ("sub", "nuw"),
            ("mul", "nsw"),
            ("mul", "nuw"),
            ("shl", "nsw"),
            ("shl", "nuw"),
            ("lshr", "exact"),
            ("ashr", "exact"),
            ("or", "disjoint"),
        ]);
        let right = if operation.contains("sh") { self.shift_amount(ty) } else { self.second(ty, 0) };
        let promising = self.case.binary(&format!("{operation} {promise}"), &left, &right);
        let plain = self.case.binary(operation, &left, &right);
        if ty.lanes == 0 && self.lanes.is_empty() && self.case.one_in(3) {
            self.check_frozen(&promising, &left);
        }
        let (actual, expected) = match promise {
            "exact" => (self.case.binary("shl", &plain, &right), left),
            "disjoint" => (self.case.binary("and", &left, &right), Case::zero(ty)),
            _ => {
                let extension = if promise == "nsw" { "sext" } else { "zext" };
                let [left, right, result] = [&left, &right, &plain].map(|it| self.case.cast(extension, it, wide));
                (result, self.case.binary(operation, &left, &right))
            }
        };
        let holds = self.case.binary("icmp eq", &actual, &expected);
        self.recent.push(plain);
        let other = self.second(ty, 0);
        self.case.select(&holds, &promising, &other)
    }

    /// A frozen value may be anything, but it compares as a copy of it does that the optimiser cannot trace.
    fn check_frozen(&mut self, value: &Value, other: &Value) {
        let (ty, slot) = (value.ty, self.slot(value.ty));
        let frozen = self.case.emit(ty, format!("freeze {value}"));
        self.case.line(format!("store volatile {frozen}, ptr {slot}"));
        let copy = self.case.emit(ty, format!("load volatile {ty}, ptr {slot}"));
        let other = if self.case.random.bool() { other.clone() } else { Case::zero(ty) };
        let test = self.case.pick(&["icmp eq", "icmp slt", "icmp sgt", "icmp ult", "icmp ugt"]);
        let [one, another] = [frozen, copy].map(|side| self.case.binary(test, &side, &other));
        let differ = self.case.binary("xor", &one, &another);
        self.add_to_sum(&differ);
    }

    /// Tests one value against nearby numbers, each test under the branch on the one before.
    pub fn ladder(&mut self) {
        let ty = Type::integer(self.case.pick(&[8, 8, 16, 32, 64]));
        let (mut value, label) = (self.expression(ty, 0), self.new_label());
        let mut middle = self.number(ty.bits);
        if self.case.random.bool() {
            // Most runs then come near the numbers.
            let offset = self.case.binary("and", &value, &Case::constant(ty, 7));
            value = self.case.binary("add", &offset, &Case::constant(ty, middle.wrapping_sub(4)));
        }
        let dominating = self.recent.clone();
        for _ in 0..self.case.random.u32(2..5) {
            if self.case.one_in(3) {
                let (operation, number) =
                    (self.case.pick(&["add", "add", "and", "lshr", "urem"]), self.case.random.i64(1..8));
                value = self.case.binary(operation, &value, &Case::constant(ty, number));
                middle = if operation == "add" { middle.wrapping_add(number) } else { number };
            }
            let bound = Case::constant(ty, middle.wrapping_add(self.case.random.i64(-2..3)));
            let holds = self.compare(&value, &bound);
            self.add_to_sum(&holds);
            let next = self.new_label();
            let mut sides = [&next, &label];
            self.case.random.shuffle(&mut sides);
            let is_true_next = sides[0] == &next;
            self.case.line(format!("br {holds}, label %{}end, label %{}end\n{next}end:", sides[0], sides[1]));
            if is_true_next && self.case.one_in(4) {
                let call = self.case.intrinsic("void", "assume", &[&holds]);
                self.case.line(call);
            }
        }
        self.add_to_sum(&value);
        self.keep_recent(&dominating);
        self.case.line(format!("br label %{label}end\n{label}end:"));
    }
}
