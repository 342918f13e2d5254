//! Statements that invite the passes on memory: narrow accesses that could be merged and a slot that could be split,
//! each with the flaws and interruptions that must stop them.

use super::routine::Routine;
use crate::operations::case::{Case, Type, Value};

const UNION_BYTES: u32 = 24;

impl Routine<'_> {
    fn beyond(&mut self, base: &str, offset: u32) -> String {
        self.untyped(format!("getelementptr i8, ptr {base}, i64 {offset}"))
    }

    /// Now and then, an access that may overlap those around it.
    fn interrupt(&mut self, base: &str) {
        if !self.case.one_in(6) {
            return;
        }
        let base = if self.case.one_in(3) { self.pointer() } else { base.to_owned() };
        let (ty, offset) = (Type::integer(self.case.pick(&[8, 8, 16, 24, 64])), self.case.random.u32(..14));
        let address = self.beyond(&base, offset);
        if self.case.random.bool() {
            let value = self.case.emit(ty, format!("load {ty}, ptr {address}, align 1"));
            self.add_to_sum(&value);
        } else {
            let value = self.expression(ty, 0);
            self.case.line(format!("store {value}, ptr {address}, align 1"));
        }
    }

    /// Neighbouring pieces of `size` bytes in some order, each as its address's offset and its place in a value.
    fn pieces(&mut self, size: u32) -> Vec<(u32, u32)> {
        let (count, is_swapped) = (self.case.pick(&[2, 3, 4, 4, 8, 8]).min(8 / size), self.case.one_in(3));
        let place = |index: u32| if is_swapped { count - 1 - index } else { index };
        let mut pieces: Vec<(u32, u32)> = (0..count).map(|index| (4 + index * size, 8 * size * place(index))).collect();
        if self.case.random.bool() {
            self.case.random.shuffle(&mut pieces);
        }
        match self.case.random.u32(..10) {
            0 => pieces[0].0 += 1,
            1 => pieces[0].1 = pieces[1].1,
            _ => {}
        }
        pieces
    }

    pub fn store_pieces(&mut self) {
        let (base, size) = (self.pointer(), self.case.pick(&[1, 1, 1, 2, 4]));
        let (ty, wide) = (Type::integer(8 * size), Type::integer(self.case.pick(&[40, 64, 64, 128])));
        let (whole, are_constants) = (self.expression(wide, 0), self.case.one_in(3));
        let start = self.case.pick(&[0, 0, 3, 8]);
        for (offset, place) in self.pieces(size) {
            let piece = if are_constants {
                self.constant(ty)
            } else {
                let amount = Case::constant(wide, ((start + place) % wide.bits).into());
                let shift = if self.case.one_in(12) { "ashr" } else { "lshr" };
                let shifted = self.case.binary(shift, &whole, &amount);
                self.case.cast("trunc", &shifted, ty)
            };
            let address = self.beyond(&base, offset);
            self.case.line(format!("store {piece}, ptr {address}, align 1"));
            self.interrupt(&base);
        }
    }

    pub fn join_bytes(&mut self) {
        let (base, ty) = (self.pointer(), Type::integer(self.case.pick(&[32, 64])));
        let (start, mut joined) = (self.case.pick(&[0, 0, 0, 4, 16]), None::<Value>);
        for (offset, place) in self.pieces(1) {
            let address = self.beyond(&base, offset);
            let byte = self.case.emit(Type::integer(8), format!("load i8, ptr {address}"));
            let extension = if self.case.one_in(20) { "sext" } else { "zext" };
            let wide = self.case.cast(extension, &byte, ty);
            let shifted = self.case.binary("shl", &wide, &Case::constant(ty, ((start + place) % ty.bits).into()));
            joined = Some(joined.map_or(shifted.clone(), |joined| self.case.binary("or", &joined, &shifted)));
            if self.case.random.bool() {
                self.interrupt(&base);
            }
        }
        self.add_to_sum(&joined.unwrap());
    }

    /// Writes and reads a slot whose address never escapes, as several types.
    pub fn pun(&mut self) {
        for _ in 0..self.case.random.u32(1..5) {
            let ty = Some(self.memory_type()).filter(|ty| ty.total_bits() <= 64 && self.case.random.bool());
            let ty = ty.unwrap_or_else(|| Type::integer(self.case.pick(&[8, 16, 24, 32, 64])));
            let size = ty.total_bits() / 8;
            let offset = self.case.random.u32(..=UNION_BYTES - size);
            let offset = if self.case.one_in(6) { offset } else { offset / size * size };
            let address = self.beyond("%union", offset);
            let length = Case::constant(Type::integer(64), self.case.random.u32(..=UNION_BYTES - offset).into());
            match self.case.random.u32(..8) {
                0 => {
                    let mut sides = [address, if self.case.one_in(3) { "%union".to_owned() } else { self.pointer() }];
                    self.case.random.shuffle(&mut sides);
                    self.copy("memmove", &sides[0], &sides[1], &length);
                }
                1..=3 => {
                    let value = self.expression(ty, 0);
                    let value = self.without_nan(&value);
                    self.case.line(format!("store {value}, ptr {address}, align 1"));
                }
                _ => {
                    let value = self.case.emit(ty, format!("load {ty}, ptr {address}, align 1"));
                    self.add_to_sum(&value);
                }
            }
        }
    }
}
