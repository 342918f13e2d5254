//! Objects that alias analysis can tell apart, and the ways in which their addresses get out.

use super::routine::Routine;
use crate::operations::case::{Case, Type};

/// Each program has these, with its number filled in. Nothing writes the last two.
pub const OWN_VARIABLES: &str = "@oursNUMBER_written = internal global [256 x i8] zeroinitializer, align 16
@oursNUMBER_unwritten = internal global [4 x i64] [i64 7, i64 -2, i64 72623859790382856, i64 0]
@oursNUMBER_table = private constant { i16, [3 x i16], double, [16 x i8] }
  { i16 -3, [3 x i16] [i16 1, i16 256, i16 32767], double -1.5, [16 x i8] c\"fifteen letters\\00\" }
";

/// `!12` and `!13` are for two unrelated types, and `!14` for a field of the first.
pub const TYPE_TAGS: &str = "!0 = !{!\"root\"}\n!1 = !{!\"char\", !0, i64 0}\n!2 = !{!\"first\", !1, i64 0}
!3 = !{!\"second\", !1, i64 0}\n!4 = !{!\"record\", !2, i64 0}\n!11 = !{!1, !1, i64 0}\n!12 = !{!2, !2, i64 0}
!13 = !{!3, !3, i64 0}\n!14 = !{!4, !2, i64 0}\n";

impl Routine<'_> {
    /// Makes up to two more objects of 256 bytes for pointers to lead into.
    pub fn own_objects(&mut self) {
        for _ in 0..self.case.pick(&[0, 0, 1, 1, 2]) {
            let object = match self.case.random.u32(..4) {
                0 => "@oursNUMBER_written".to_owned(),
                1 => self.untyped("call noalias ptr @malloc(i64 256)".into()),
                _ => self.untyped("alloca [256 x i8], align 16".into()),
            };
            self.copy("memcpy", &object, "@arrays", &Case::constant(Type::integer(64), 256));
            self.objects.push(object);
        }
        self.case.line(format!("store ptr @memory, ptr {}", self.stash()));
    }

    /// A variable of the driver's that only this routine sets, so that the pointer in it is never stale.
    pub fn stash(&self) -> String {
        format!("getelementptr (ptr, ptr @stash, i64 {})", self.case.number)
    }

    pub fn object(&mut self) -> String {
        self.case.random.choice(&self.objects).unwrap().clone()
    }

    /// A pointer whose object is not plain to see.
    pub fn obscure_pointer(&mut self) -> String {
        let pointer = self.pointer();
        match self.case.random.u32(..4) {
            0 => {
                let number = self.untyped(format!("ptrtoint ptr {pointer} to i64"));
                self.untyped(format!("inttoptr i64 {number} to ptr"))
            }
            1 if !self.is_small => self.untyped(format!("load ptr, ptr {}", self.stash())),
            _ => {
                let (other, condition) = (self.pointer(), self.small(Type::integer(1), 1));
                self.untyped(format!("select {condition}, ptr {pointer}, ptr {other}"))
            }
        }
    }

    pub fn digest(&mut self, pointer: &str) {
        let sum = self.case.emit(Type::integer(64), format!("call i64 @digest(ptr {pointer}, i64 128)"));
        self.add_to_sum(&sum);
    }

    /// Has code that the optimiser cannot see keep, read or write through a pointer.
    pub fn expose(&mut self) {
        let pointer = self.pointer();
        match self.case.random.u32(..6) {
            0 | 1 if !self.is_small => self.case.line(format!("store ptr {pointer}, ptr {}", self.stash())),
            2 if !self.is_small => self.case.line(format!("call void @touch_stashed(i32 {})", self.case.number)),
            3 => {
                let (from, temporary) = (self.pointer(), self.slot("[64 x i8]"));
                self.case.line(format!("call void @derive(ptr {temporary}, ptr {from})"));
                if self.case.one_in(3) {
                    self.store();
                }
                let length = Case::constant(Type::integer(64), self.case.pick(&[64, 64, 64, 24]));
                self.copy("memcpy", &pointer, &temporary, &length);
            }
            4 => {
                let (other, length) = (self.pointer(), self.case.pick(&[0, 1, 2, 3, 4, 8, 16, 20]));
                let order = self
                    .case
                    .emit(Type::integer(32), format!("call i32 @memcmp(ptr {pointer}, ptr {other}, i64 {length})"));
                let predicate = self.case.pick(&["icmp eq", "icmp ne", "icmp slt"]);
                let holds = self.case.binary(predicate, &order, &Case::zero(order.ty));
                self.add_to_sum(&holds);
            }
            _ => self.digest(&pointer),
        }
    }

    /// Reads and writes two rows of memory, each under the tags of its own type.
    pub fn typed_accesses(&mut self) {
        let ty = Type::integer(32);
        for _ in 0..self.case.random.u32(2..6) {
            let (row, tag) = self.case.pick(&[(0, 11), (0, 12), (0, 12), (0, 14), (1, 11), (1, 13), (1, 13)]);
            let index = if self.case.random.bool() { self.small(ty, 1) } else { Case::zero(ty) };
            let address = self.untyped(format!("getelementptr [16 x i32], ptr @typed, i32 {row}, {index}"));
            if self.case.random.bool() {
                let value = self.expression(ty, 0);
                self.case.line(format!("store {value}, ptr {address}, !tbaa !{tag}"));
            } else {
                let value = self.case.emit(ty, format!("load {ty}, ptr {address}, !tbaa !{tag}"));
                self.add_to_sum(&value);
            }
        }
    }

    pub fn atomic_access(&mut self) {
        let (ty, object) = (Type::integer(self.case.pick(&[8, 16, 32, 64])), self.object());
        let offset = 8 * self.case.random.u32(..6);
        let address = self.untyped(format!("getelementptr i8, ptr {object}, i64 {offset}"));
        let (value, order) = (self.expression(ty, 0), self.case.pick(&["monotonic", "seq_cst"]));
        let old = match self.case.pick(&["load", "store", "cmpxchg", "xchg", "add", "sub", "nand", "or", "max", "umin"])
        {
            "load" => self.case.emit(ty, format!("load atomic {ty}, ptr {address} {order}, align 8")),
            "store" => return self.case.line(format!("store atomic {value}, ptr {address} {order}, align 8")),
            "cmpxchg" => {
                let present = self.case.emit(ty, format!("load {ty}, ptr {address}"));
                let expected = if self.case.one_in(3) { self.expression(ty, 0) } else { present };
                let pair = self.untyped(format!("cmpxchg ptr {address}, {expected}, {value} {order} monotonic"));
                self.case.emit(ty, format!("extractvalue {{ {ty}, i1 }} {pair}, 0"))
            }
            operation => self.case.emit(ty, format!("atomicrmw {operation} ptr {address}, {value} {order}")),
        };
        self.keep(&old);
    }

    pub fn read_constant(&mut self) {
        let (name, bits) = (self.case.pick(&["unwritten", "table"]), self.case.pick(&[8, 16, 32, 64]));
        let (ty, offset) = (Type::integer(bits), self.case.random.u32(..=32 - bits / 8));
        let address = format!("getelementptr (i8, ptr @oursNUMBER_{name}, i64 {offset})");
        let value = self.case.emit(ty, format!("load {ty}, ptr {address}, align 1"));
        self.keep(&value);
    }
}
