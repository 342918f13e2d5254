//! Instructions of machine IR that are fixed sequences: jump tables, thread-local addresses and long copies.

use super::super::instruction::Condition;
use super::super::opcodes::*;
use super::super::{FLOAT_SCRATCH, LINK, MACRO_SCRATCH, SCRATCH, thread_pointer};
use super::writer::{ADD_64, LDR_64, MOVE_POINTER, Writer};
use crate::codegen::machine::{Instruction, Register};
use crate::image::FixupKind;
use crate::ir::ThreadLocalModel;

impl Writer<'_, '_> {
    /// The index has `width` bytes and no sign.
    pub(super) fn jump_through_table(&mut self, jump: &Instruction, index: Register) {
        self.address(SCRATCH, jump.anchor, 0);
        self.put(LDRS_64.sized(4).indexed(8 * u32::from(jump.width), false, true), &[MACRO_SCRATCH, SCRATCH, index]);
        self.put(ADD_64, &[SCRATCH, SCRATCH, MACRO_SCRATCH]);
        self.put(BR, &[SCRATCH]);
    }

    pub(super) fn thread_local_address(&mut self, instruction: &Instruction, destination: Register) {
        use FixupKind::*;
        let (anchor, both) = (instruction.anchor, [destination, destination]);
        if instruction.scale == ThreadLocalModel::LocalExec as u8 {
            self.put(thread_pointer(self.0.context), &[destination]);
            self.relocated(ADD_64.arithmetic_immediate(1 << 22).on(&both), A64LocalExecHigh, anchor, 0);
            return self.relocated(MOVE_POINTER.on(&both), A64LocalExecLow, anchor, 0);
        }
        if instruction.scale == ThreadLocalModel::InitialExec as u8 {
            self.relocated(ADRP.on(&[destination]), A64InitialExecPage, anchor, 0);
            self.relocated(LDR_64.on(&both), A64InitialExecLow, anchor, 0);
        } else {
            // Linkers rewrite exactly this sequence, in which the destination is `x0`.
            let resolver = Register::integer(1);
            self.relocated(ADRP.on(&[destination]), A64DescriptorPage, anchor, 0);
            self.relocated(LDR_64.on(&[resolver, destination]), A64DescriptorLoad, anchor, 0);
            self.relocated(MOVE_POINTER.on(&both), A64DescriptorAdd, anchor, 0);
            self.relocated(BLR.on(&[resolver]), A64DescriptorCall, anchor, 0);
        }
        self.put(thread_pointer(self.0.context), &[SCRATCH]);
        self.put(ADD_64, &[destination, SCRATCH, destination]);
    }

    /// Copies from the end down, and then the first piece, which may overlap those before.
    pub(super) fn copy_loop(&mut self, copy: &Instruction, source: Register, carrier: Option<Register>) {
        let (carrier, width) = (carrier.unwrap_or(FLOAT_SCRATCH), copy.width);
        let accesses =
            [(access(LDR, carrier.class(), width), source), (access(STR, carrier.class(), width), MACRO_SCRATCH)];
        self.address(MACRO_SCRATCH, copy.anchor, copy.displacement);
        self.constant(SCRATCH, copy.immediate as u64 - u64::from(width), true);
        let start = self.0.offset();
        for (op, base) in accesses {
            self.put(op.indexed(64, false, false), &[carrier, base, SCRATCH]);
        }
        self.put(SUBS.wide(true).arithmetic_immediate(u32::from(width) << 10), &[SCRATCH, SCRATCH]);
        self.branch_back(B_IF.word | Condition::Higher as u32, start);
        for (op, base) in accesses {
            self.put(op, &[carrier, base]);
        }
    }

    /// A signature can only be stripped in the link register, which a function with a frame record has saved.
    pub(super) fn return_address(&mut self, destination: Register, record: Register) {
        self.put(LDR_64.with(1 << 10), &[LINK, record]);
        self.put(XPACLRI, &[]);
        self.copy(destination, LINK, 8);
    }
}
