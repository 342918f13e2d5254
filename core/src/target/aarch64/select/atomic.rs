//! Atomic updates and fences, with LSE's instructions where the processor has them.

use smallvec::SmallVec;

use super::super::instruction::{Condition, Kind, SETS_FLAGS};
use super::super::opcodes::*;
use super::{Lowering, ZERO};
use crate::codegen::machine::{Clobbers, Instruction, InstructionFlags, Operand, Register, RegisterSet, VReg};
use crate::ir::{AtomicOperation, Ordering, Value};
use crate::target::Features;

/// The options of `dmb` for the inner shareable domain.
const AFTER_LOADS: u32 = 9;
const AFTER_ALL: u32 = 11;

impl Lowering<'_, '_> {
    fn has_lse(&self) -> bool {
        self.context.features.contains(Features::LSE)
    }

    fn atomic_macro(&self, kind: Kind, bytes: u8, scale: u8) -> Instruction {
        let instruction =
            Instruction { scale, condition: self.at(self.root).ordering() as u8, ..kind.instruction(bytes) };
        instruction.with_flags(InstructionFlags::VOLATILE | SETS_FLAGS)
    }

    /// Emits a loop that writes the first register before it has finished reading the others.
    fn put_loop(&mut self, instruction: Instruction, old: VReg, sources: &[VReg]) {
        let width = |register: VReg| self.out.registers[register].width;
        let mut operands: SmallVec<[Operand; 4]> =
            SmallVec::from_slice(&[Operand::write(old, width(old)).overlapping()]);
        operands.extend(sources.iter().map(|&source| Operand::read(source, width(source))));
        self.emit(instruction, &operands);
    }

    pub(super) fn atomic_update(&mut self, value: Value) {
        use AtomicOperation::*;
        let (update, wide) = (self.at(value), self.is_wide(value));
        let ([address, operand], operation, bytes) =
            (update.pair(), update.atomic_operation(), update.ty.bytes() as u8);
        let (old, address) = (self.destination(value), self.register(address));
        if !self.has_lse() || operation == Nand {
            let operand = match operation {
                SignedMax | SignedMin => self.extended(operand, true),
                UnsignedMax | UnsignedMin => self.extended(operand, false),
                _ => self.register(operand),
            };
            return self.put_loop(
                self.atomic_macro(Kind::UpdateLoop, bytes, operation as u8),
                old,
                &[address, operand],
            );
        }
        let (op, preparation) = match operation {
            Add => (LDADD, None),
            Subtract => (LDADD, Some(SUB)),
            And => (LDCLR, Some(ORR.inverting())),
            Or => (LDSET, None),
            Xor => (LDEOR, None),
            SignedMax => (LDSMAX, None),
            SignedMin => (LDSMIN, None),
            UnsignedMax => (LDUMAX, None),
            UnsignedMin => (LDUMIN, None),
            _ => (SWP, None),
        };
        let mut operand = self.register_or_zero(operand);
        if let Some(preparation) = preparation {
            let prepared = self.integer(wide);
            self.put(preparation.wide(wide), &[prepared, ZERO, operand]);
            operand = prepared;
        }
        let ordering = u32::from(update.ordering().acquires()) << 23 | u32::from(update.ordering().releases()) << 22;
        self.put(op.sized(bytes).with(ordering), &[old, address, operand]);
    }

    pub(super) fn compare_exchange(&mut self, tuple: Value) {
        let (operands, result) = (self.at(tuple).triple(), self.function.result(tuple, 0));
        let exchange =
            self.atomic_macro(Kind::CompareExchange, self.at(result).ty.bytes() as u8, self.has_lse().into());
        let (old, sources) = (self.destination(result), operands.map(|operand| self.register(operand)));
        self.put_loop(exchange, old, &sources);
        self.flag_result(tuple, 1, Condition::Equal);
    }

    pub(super) fn compare_exchange_pair(&mut self, tuple: Value) {
        let mut operands: SmallVec<[Operand; 8]> = SmallVec::new();
        for (&operand, number) in self.function.operands(tuple).iter().zip([6, 2, 3, 4, 5]) {
            operands.push(Operand::read(self.floating_register(operand), 8).in_register(Register::integer(number)));
        }
        for number in [0, 1] {
            let result = self.function.result(tuple, number.into());
            operands.push(Operand::write(self.destination(result), 8).in_register(Register::integer(number)));
        }
        let whole = RegisterSet::of(&[Register::integer(7)]);
        let clobbers = self.out.intern_clobbers(Clobbers { whole, ..Clobbers::default() });
        let exchange = self.atomic_macro(Kind::CompareExchangePair, 16, self.has_lse().into());
        self.emit(Instruction { clobbers, ..exchange }, &operands);
        self.flag_result(tuple, 2, Condition::Equal);
    }

    pub(super) fn atomic_vector_load(&mut self, destination: VReg, address: Value) {
        let operands = [Operand::write(destination, 16), Operand::read(self.register(address), 8)];
        let load = self.atomic_macro(Kind::AtomicVectorLoad, 16, 0);
        self.emit(load, &operands);
    }

    pub(super) fn fence(&mut self, fence: Value) {
        let option = if self.at(fence).ordering() == Ordering::Acquire { AFTER_LOADS } else { AFTER_ALL };
        if self.at(fence).detail == 0 {
            self.put(DMB.with(option << 8), &[]);
        }
    }
}
