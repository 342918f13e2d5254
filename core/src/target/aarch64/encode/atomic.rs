//! Atomic operations that take several instructions. No spill may come between an exclusive load and its store.

use super::super::instruction::{Condition, Op, Writeback};
use super::super::opcodes::*;
use super::super::{MACRO_SCRATCH, SCRATCH, ZERO};
use super::writer::Writer;
use crate::codegen::machine::{Instruction, Register};
use crate::ir::{AtomicOperation, Ordering};

/// An exclusive load and store with the instruction's ordering.
fn ordered(instruction: &Instruction, load: Op, store: Op) -> (Op, Op) {
    let ordering = Ordering::from_byte(instruction.condition);
    (load.with(u32::from(ordering.acquires()) << 15), store.with(u32::from(ordering.releases()) << 15))
}

fn ordered_swap(instruction: &Instruction, op: Op) -> Op {
    let ordering = Ordering::from_byte(instruction.condition);
    op.with(u32::from(ordering.acquires()) << 22 | u32::from(ordering.releases()) << 15)
}

impl Writer<'_, '_> {
    fn retry_unless_stored(&mut self, status: Register, start: u32) {
        self.branch_back(CBZ.with(1 << 24).on(&[status]), start);
    }

    /// For a minimum or maximum, the operand has been extended.
    pub(super) fn update_loop(&mut self, update: &Instruction, [old, address, operand]: [Register; 3]) {
        use AtomicOperation::*;
        let (operation, width, wide) = (AtomicOperation::from_byte(update.scale), update.width, update.width == 8);
        let (load, store) = ordered(update, LDXR.sized(width), STXR.sized(width));
        let start = self.0.offset();
        self.put(load, &[old, address]);
        let (op, keeps_old) = match operation {
            Add => (ADD, None),
            Subtract => (SUB, None),
            And | Nand => (AND, None),
            Or => (ORR, None),
            Xor => (EOR, None),
            SignedMax => (CSEL, Some(Condition::Less)),
            SignedMin => (CSEL, Some(Condition::Greater)),
            UnsignedMax => (CSEL, Some(Condition::Lower)),
            _ => (CSEL, Some(Condition::Higher)),
        };
        if operation != Exchange {
            if keeps_old.is_some() {
                let signed = matches!(operation, SignedMax | SignedMin);
                self.put(SUBS.wide(wide).extended(8 * u32::from(width), signed, 0), &[ZERO, operand, old]);
            }
            self.put(keeps_old.map_or(op, |condition| op.when(condition)).wide(wide), &[SCRATCH, old, operand]);
        }
        if operation == Nand {
            self.put(ORR.inverting().wide(wide), &[SCRATCH, ZERO, SCRATCH]);
        }
        self.put(store, &[if operation == Exchange { operand } else { SCRATCH }, address, MACRO_SCRATCH]);
        self.retry_unless_stored(MACRO_SCRATCH, start);
    }

    pub(super) fn compare_exchange(&mut self, exchange: &Instruction, [old, address, expected, new]: [Register; 4]) {
        let width = exchange.width;
        let compare = SUBS.wide(width == 8).extended(8 * u32::from(width), false, 0).on(&[ZERO, old, expected]);
        if exchange.scale != 0 {
            self.copy(old, expected, width);
            self.put(ordered_swap(exchange, CAS.sized(width)), &[new, address, old]);
            return self.word(compare);
        }
        let (load, store) = ordered(exchange, LDXR.sized(width), STXR.sized(width));
        let start = self.0.offset();
        self.put(load, &[old, address]);
        self.word(compare);
        self.skip_if(Condition::NotEqual, 3);
        self.put(store, &[new, address, MACRO_SCRATCH]);
        self.retry_unless_stored(MACRO_SCRATCH, start);
    }

    /// Only a pair of integer registers is loaded at once.
    pub(super) fn atomic_vector_load(&mut self, load: &Instruction, destination: Register, address: Register) {
        const AFTER_LOADS: u32 = 9 << 8;
        let ordering = Ordering::from_byte(load.condition);
        if ordering == Ordering::Sequential {
            // This waits for earlier releasing stores.
            self.put(LDAR.sized(8), &[SCRATCH, address]);
        }
        self.put(LDR.sized(8).paired(0, Writeback::None), &[SCRATCH, MACRO_SCRATCH, address]);
        if ordering.acquires() {
            self.put(DMB.with(AFTER_LOADS), &[]);
        }
        self.put(FMOV_FROM_INTEGER.doubly_wide(true), &[destination, SCRATCH]);
        self.put(FMOV_TO_UPPER_HALF, &[destination, MACRO_SCRATCH]);
    }

    pub(super) fn compare_exchange_pair(&mut self, exchange: &Instruction) {
        let [old_low, old_high, low, high, new_low, new_high, address, status] =
            [0, 1, 2, 3, 4, 5, 6, 7].map(Register::integer);
        let (load, store) = ordered(exchange, LDXP, STXP);
        let start = self.0.offset();
        if exchange.scale != 0 {
            self.copy(old_low, low, 8);
            self.copy(old_high, high, 8);
            self.put(ordered_swap(exchange, CASP_X0_X4), &[address]);
        } else {
            self.put(load, &[old_low, old_high, address]);
        }
        self.put(SUBS.wide(true), &[ZERO, old_low, low]);
        self.put(CCMP.wide(true).when(Condition::Equal), &[old_high, high]);
        if exchange.scale == 0 {
            // The two halves were read at once only if a store succeeds, so a mismatch writes them back.
            let choose = CSEL.wide(true).when(Condition::Equal);
            self.put(choose, &[SCRATCH, new_low, old_low]);
            self.put(choose, &[MACRO_SCRATCH, new_high, old_high]);
            self.put(store, &[SCRATCH, address, status, MACRO_SCRATCH]);
            self.retry_unless_stored(status, start);
        }
    }
}
