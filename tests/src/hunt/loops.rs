//! Counted loops over arrays, of the kinds that are rotated, unrolled, widened, hoisted from and vectorised.
//!
//! Every array has 3,072 bytes after its start, which is more than any index reaches.

use super::routine::Routine;
use crate::operations::case::{Case, Type, Value};

/// How a counter moves, and when the loop ends.
struct Course {
    start: Value,
    /// The addition, with the promises that hold for it.
    advance: &'static str,
    step: i64,
    predicate: &'static str,
    bound: Value,
    /// The counter may pass the end of its type, so only its zero extension is an index.
    wraps: bool,
}

struct Array {
    start: String,
    element: Type,
}

impl Routine<'_> {
    fn course(&mut self) -> Course {
        let ty = Type::integer(self.case.pick(&[8, 16, 32, 32, 32, 64, 64]));
        let constant = |number: i64| Case::constant(ty, number);
        let low = if self.case.one_in(3) { self.small(ty, 7) } else { constant(self.case.pick(&[0, 0, 0, 1, 5])) };
        let trips = match self.case.one_in(4) {
            true => constant(self.case.pick(&[1, 2, 3, 4, 8, 16, 31, 32, 64, 100])),
            false => self.small(ty, if ty.bits == 8 { 63 } else { 255 }),
        };
        let high = self.case.binary("add", &low, &trips);
        let wraps = ty.bits == 8 && self.case.random.bool();
        let (is_up, step) = (!self.case.one_in(4), self.case.pick(&[1, 1, 1, 1, 1, 1, 2, 3]));
        let (advances, predicates): (&[&str], &[&str]) = match (is_up, step) {
            _ if wraps => (&["add"], &["ne"]),
            (true, 1) => (&["add", "add nsw", "add nuw", "add nuw nsw"], &["ne", "ult", "slt", "ule", "sle"]),
            (true, _) => (&["add", "add nsw", "add nuw"], &["ult", "slt", "ule", "sle"]),
            (false, 1) => (&["add", "add nsw"], &["ne", "ugt", "sgt", "sge"]),
            (false, _) => (&["add", "add nsw"], &["sgt", "sge"]),
        };
        let (advance, predicate) = (self.case.pick(advances), self.case.pick(predicates));
        let (start, bound) = if is_up != wraps { (low, high) } else { (high, low) };
        let step = if wraps { 1 } else { step };
        Course { start, advance, step: if is_up { step } else { -step }, predicate, bound, wraps }
    }

    /// Arrays are often so near that one trip reads what another writes.
    fn array(&mut self, usual: Type) -> Array {
        let word = Type::integer(64);
        let offset = match self.case.random.u32(..4) {
            0 => self.small(word, 0x38),
            1 => self.small(word, 0xc03),
            _ => Case::constant(word, self.case.pick(&[0, 0, 1, 4, 8, 16, 32, 64, 2048, 4096, 5120])),
        };
        let start = self.untyped(format!("getelementptr inbounds i8, ptr @arrays, {offset}"));
        Array { start, element: if self.case.one_in(4) { self.lane_type() } else { usual } }
    }

    fn lane_type(&mut self) -> Type {
        let integers = [8, 8, 16, 32, 32, 64].map(Type::integer);
        if self.case.one_in(6) { self.case.pick(&[Type::FLOAT, Type::DOUBLE]) } else { self.case.pick(&integers) }
    }

    /// The address of an element at or near the counter, or of one that is the same on every trip.
    fn element(&mut self, array: &Array, counter: &Value, course: &Course) -> String {
        let mut index = if self.case.one_in(12) { Case::constant(counter.ty, 9) } else { counter.clone() };
        if self.case.one_in(4) {
            let (addition, distance) = (self.case.pick(&["add", course.advance]), self.case.pick(&[1, 1, 2, 4, 16]));
            index = self.case.binary(addition, &index, &Case::constant(index.ty, distance));
        }
        let extension = if course.wraps { "zext" } else { self.case.pick(&["zext", "sext"]) };
        let index = self.case.cast(extension, &index, Type::integer(64));
        self.untyped(format!("getelementptr inbounds {}, ptr {}, {index}", array.element, array.start))
    }

    pub fn array_loop(&mut self) {
        let (course, usual) = (self.course(), self.lane_type());
        let arrays: Vec<Array> = (0..self.case.random.u32(1..4)).map(|_| self.array(usual)).collect();
        let (label, ty) = (self.new_label(), course.start.ty);
        let total_type = if usual.is_float() || self.case.one_in(3) { Type::integer(32) } else { usual };
        let first_total = self.expression(total_type, 0);
        let limit = self.small(ty, 127);
        let (counter_slot, total_slot) = (self.slot(ty), self.slot(total_type));
        self.case.line(format!("store {}, ptr {counter_slot}\n  store {first_total}, ptr {total_slot}", course.start));
        let dominating = self.recent.clone();

        self.case.line(format!("br label %{label}test\n{label}test:"));
        let counter = self.case.emit(ty, format!("load {ty}, ptr {counter_slot}"));
        let goes_on = self.case.binary(&format!("icmp {}", course.predicate), &counter, &course.bound);
        self.case.line(format!("br {goes_on}, label %{label}, label %{label}after\n{label}:"));
        if self.case.one_in(5) {
            let (predicate, rest) = (self.case.pick(&["ult", "slt", "ne", "ugt", "sle"]), self.new_label());
            let stays = self.case.binary(&format!("icmp {predicate}"), &counter, &limit);
            self.case.line(format!("br {stays}, label %{rest}, label %{label}after\n{rest}:"));
        }
        for _ in 0..self.case.pick(&[1, 1, 1, 2, 2, 3]) {
            self.loop_step(&arrays, &counter, &course, (&total_slot, total_type));
        }
        let next = self.case.binary(course.advance, &counter, &Case::constant(ty, course.step));
        self.case.line(format!("store {next}, ptr {counter_slot}\n  br label %{label}test\n{label}after:"));

        self.keep_recent(&dominating);
        for (slot, ty) in [(counter_slot, ty), (total_slot, total_type)] {
            if !self.case.one_in(4) {
                let last = self.case.emit(ty, format!("load {ty}, ptr {slot}"));
                self.add_to_sum(&last);
            }
        }
    }

    /// C widens lanes to compute with them, and narrows the result.
    fn as_in_c(&mut self, to: Type) -> Value {
        let wide = Type::integer(self.case.pick(&[32, 32, 64]));
        let mut value = self.expression(wide, 0);
        for _ in 0..self.case.random.u32(1..4) {
            let operation = self.case.pick(&["add", "sub", "mul", "xor", "and", "shl", "lshr", "ashr"]);
            let amount = Case::constant(wide, self.case.random.i64(1..17));
            let right = if operation.contains("sh") { amount } else { self.second(wide, 0) };
            value = self.case.binary(operation, &value, &right);
        }
        self.resize(&value, to)
    }

    fn loop_step(&mut self, arrays: &[Array], counter: &Value, course: &Course, (slot, total_type): (&str, Type)) {
        let kind = self.case.random.u32(..12);
        if kind == 0 {
            return self.statement();
        }
        for _ in 0..self.case.pick(&[0, 1, 1, 2, 2]) {
            let array = self.case.random.choice(arrays).unwrap();
            let address = self.element(array, counter, course);
            let loaded = self.case.emit(array.element, format!("load {}, ptr {address}, align 1", array.element));
            self.lanes.push(loaded);
        }
        if self.lanes.is_empty() || self.case.one_in(4) {
            let lane = if self.case.random.bool() { counter.clone() } else { self.constant(counter.ty) };
            self.lanes.push(lane);
        }
        let (array, depth) = (self.case.random.choice(arrays).unwrap(), self.case.pick(&[0, 0, 1, 1, 2]));
        let ty = if kind < 5 { total_type } else { array.element };
        let value = if !ty.is_float() && self.case.one_in(3) { self.as_in_c(ty) } else { self.expression(ty, depth) };
        self.lanes.clear();
        if kind < 5 {
            let mut sides = [self.case.emit(total_type, format!("load {total_type}, ptr {slot}")), value];
            self.case.random.shuffle(&mut sides);
            let total = match self.case.pick(&["add", "add", "sub", "and", "or", "xor", "smin", "smax", "umin", "umax"])
            {
                name if name.len() == 4 => self.case.call(name, &[&sides[0], &sides[1]]),
                operation => self.case.binary(operation, &sides[0], &sides[1]),
            };
            return self.case.line(format!("store {total}, ptr {slot}"));
        }
        let (value, address) = (self.without_nan(&value), self.element(array, counter, course));
        self.case.line(format!("store {value}, ptr {address}, align 1"));
    }
}
