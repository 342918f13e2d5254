//! The short sequences from which everything else is written: constants, addresses and accesses at any distance.

use super::super::immediates::{self, is_scaled_offset, is_unscaled_offset};
use super::super::instruction::{Condition, Field, Op, Writeback};
use super::super::opcodes::*;
use super::super::{SCRATCH, STACK_POINTER, ZERO};
use crate::codegen::context::Reach;
use crate::codegen::emit::Emitter;
use crate::codegen::machine::{Anchor, Class, Register};
use crate::image::FixupKind;
use crate::options::CodeModel;

pub struct Writer<'e, 'a>(pub &'e mut Emitter<'a>);

pub const ADD_64: Op = ADD.wide(true);
pub const SUB_64: Op = SUB.wide(true);
pub const LDR_64: Op = LDR.sized(8);
/// The move that can name the stack pointer.
pub const MOVE_POINTER: Op = ADD_64.arithmetic_immediate(0);

impl Writer<'_, '_> {
    #[inline]
    pub fn word(&mut self, word: u32) {
        self.0.code().extend_from_slice(&word.to_le_bytes());
    }

    #[inline]
    pub fn put(&mut self, op: Op, registers: &[Register]) {
        self.word(op.on(registers));
    }

    pub fn relocated(&mut self, word: u32, kind: FixupKind, anchor: Anchor, addend: i32) {
        let target = Emitter::relocation_target(anchor).expect("a relocation names something outside the frame");
        self.0.relocate(self.0.offset(), kind, target, addend);
        self.word(word);
    }

    #[inline]
    pub fn copy(&mut self, to: Register, from: Register, width: u8) {
        match to.class() {
            Class::Integer => self.put(ORR.wide(width > 4), &[to, ZERO, from]),
            Class::Float if width > 8 => self.put(VECTOR_ORR, &[to, from, from]),
            Class::Float => self.put(FMOV.double(width > 4), &[to, from]),
        }
    }

    #[inline]
    pub fn constant(&mut self, destination: Register, bits: u64, wide: bool) {
        if bits <= 0xffff {
            return self.put(MOVZ.with((bits as u32) << 5), &[destination]);
        }
        for op in immediates::integer(bits, wide) {
            self.put(op, &[destination]);
        }
    }

    /// Either register may be the stack pointer, which then changes only in the last instruction. May use `x16`,
    /// which `source` is not.
    pub fn add(&mut self, destination: Register, source: Register, offset: i64) {
        let op = if offset < 0 { SUB_64 } else { ADD_64 };
        let distance = offset.unsigned_abs();
        if let Some(bits) = immediates::arithmetic(distance) {
            self.put(op.arithmetic_immediate(bits), &[destination, source]);
        } else if let Some(high) = immediates::arithmetic(distance & !0xfff) {
            let partial = if destination == STACK_POINTER { SCRATCH } else { destination };
            self.put(op.arithmetic_immediate(high), &[partial, source]);
            self.put(op.arithmetic_immediate((distance as u32 & 0xfff) << 10), &[destination, partial]);
        } else {
            self.constant(SCRATCH, distance, true);
            self.put(op.extended(64, false, 0), &[destination, source, SCRATCH]);
        }
    }

    /// Under this model nothing may depend on where a page starts.
    pub fn is_tiny(&self) -> bool {
        self.0.context.code_model == CodeModel::Tiny
    }

    pub fn page(&mut self, destination: Register, anchor: Anchor, displacement: i32) {
        self.relocated(ADRP.on(&[destination]), FixupKind::A64Page, anchor, displacement);
    }

    pub fn address(&mut self, destination: Register, anchor: Anchor, displacement: i32) {
        let both = [destination, destination];
        if anchor.is_in_frame() {
            let (base, offset) = self.0.locate(anchor);
            self.add(destination, base, i64::from(offset) + i64::from(displacement));
        } else if self.is_tiny() {
            let (op, kind) = match anchor {
                Anchor::Got(_) => (LDR_LITERAL, FixupKind::A64GotLiteral),
                _ => (ADR, FixupKind::A64Near),
            };
            self.relocated(op.on(&[destination]), kind, anchor, displacement);
        } else if matches!(anchor, Anchor::Symbol(symbol) if self.0.context.reach(symbol) == Reach::ByAddress) {
            for place in 0..4u8 {
                let op = if place == 0 { MOVZ } else { MOVK }.wide(true).with(u32::from(place) << 21);
                let kind = if place == 3 { FixupKind::A64Move(place) } else { FixupKind::A64MovePiece(place) };
                self.relocated(op.on(&[destination]), kind, anchor, displacement);
            }
        } else if let Anchor::Got(_) = anchor {
            self.relocated(ADRP.on(&[destination]), FixupKind::A64GotPage, anchor, 0);
            self.relocated(LDR_64.on(&both), FixupKind::A64GotLow, anchor, 0);
        } else {
            self.page(destination, anchor, displacement);
            self.relocated(MOVE_POINTER.on(&both), FixupKind::A64AddLow, anchor, displacement);
        }
    }

    /// `op` is a load or store that already names the register that it transfers.
    #[inline]
    pub fn anchored_access(&mut self, op: Op, width: u8, base: Option<Register>, anchor: Anchor, displacement: i32) {
        match (anchor, base) {
            (Anchor::None, Some(base)) => self.access(op, width, base, displacement.into()),
            _ if anchor.is_in_frame() => {
                let (base, offset) = self.0.locate(anchor);
                self.access(op, width, base, i64::from(offset) + i64::from(displacement));
            }
            (_, None) if self.is_tiny() => {
                self.address(SCRATCH, anchor, displacement);
                self.access(op, width, SCRATCH, 0);
            }
            _ => {
                if base.is_none() {
                    self.page(SCRATCH, anchor, displacement);
                }
                let word = op.word | Field::N.place(base.unwrap_or(SCRATCH));
                self.relocated(word, FixupKind::A64AccessLow(width), anchor, displacement);
            }
        }
    }

    #[inline]
    pub fn access(&mut self, op: Op, width: u8, base: Register, offset: i64) {
        let scaled = |offset: i64| op.word | (offset as u32 >> width.trailing_zeros()) << 10;
        if is_scaled_offset(offset, width) {
            self.word(scaled(offset) | Field::N.place(base));
        } else if is_unscaled_offset(offset) {
            self.word(op.unscaled(offset as i32, Writeback::None).word | Field::N.place(base));
        } else if let Some(high) = immediates::signed_arithmetic(ADD_64, offset & !0xfff)
            && is_scaled_offset(offset & 0xfff, width)
        {
            self.put(high, &[SCRATCH, base]);
            self.word(scaled(offset & 0xfff) | Field::N.place(SCRATCH));
        } else {
            self.constant(SCRATCH, offset as u64, true);
            self.word(op.indexed(64, false, false).word | Field::N.place(base) | Field::M.place(SCRATCH));
        }
    }

    pub fn pair_access(&mut self, op: Op, width: u8, base: Option<Register>, anchor: Anchor, displacement: i32) {
        let (mut base, start) = base.map_or_else(|| self.0.locate(anchor), |base| (base, 0));
        let mut offset = start + displacement;
        if !immediates::is_pair_offset(offset.into(), width) {
            self.add(SCRATCH, base, offset.into());
            (base, offset) = (SCRATCH, 0);
        }
        self.word(op.pair_at(offset / i32::from(width), Writeback::None).word | Field::N.place(base));
    }

    /// A conditional branch, `words` instructions on from itself.
    pub fn skip_if(&mut self, condition: Condition, words: u32) {
        self.word(B_IF.word | words << 5 | condition as u32);
    }

    /// Finishes `word`, a conditional branch with a 19-bit distance, so that it goes back to `target`.
    pub fn branch_back(&mut self, word: u32, target: u32) {
        let words = target.wrapping_sub(self.0.offset()) >> 2;
        self.word(word | (words & 0x7_ffff) << 5);
    }
}
