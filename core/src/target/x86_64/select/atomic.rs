//! Atomic updates and fences. Plain loads and stores already acquire and release.

use iced_x86::Code;

use super::super::forms::{Condition, Form, LOCK, X86Fields, instruction, plain};
use super::super::opcodes::*;
use super::super::registers::{RAX, RBX, RCX, RDX};
use super::X86;
use super::operands::implicit;
use crate::codegen::machine::{Class, Instruction, InstructionFlags, Operand};
use crate::error::Result;
use crate::ir::{AtomicOperation, Ordering, Value};

impl X86<'_, '_> {
    pub fn atomic_update(&mut self, value: Value) -> Result<()> {
        let (update, is_demanded) = (self.at(value), self.is_demanded(value));
        let ([pointer, operand], bytes) = (update.pair(), update.ty.bytes() as u8);
        let (operation, address) = (update.atomic_operation(), self.address(pointer));
        let family = match operation {
            AtomicOperation::Exchange => None,
            AtomicOperation::Add => Some(&ADD),
            AtomicOperation::Subtract => Some(&SUBTRACT),
            AtomicOperation::And => Some(&AND),
            AtomicOperation::Or => Some(&OR),
            AtomicOperation::Xor => Some(&XOR),
            _ => return Err(self.unsupported(value)),
        };
        if let Some(family) = family.filter(|_| !is_demanded) {
            let source = self.register_or_immediate(operand);
            self.apply_to_memory(family, bytes, address, source, LOCK);
            return Ok(());
        }
        let ((width, old), source) = (self.result(value), self.register(operand));
        let exchange_add = instruction(Form::TwoAddress, EXCHANGE_ADD.of(bytes)).with_prefix(LOCK);
        match (operation, family) {
            (_, None) => self.exchange(instruction(Form::TwoAddress, EXCHANGE.of(bytes)), bytes, old, source, address),
            (AtomicOperation::Add, _) => self.exchange(exchange_add, bytes, old, source, address),
            (AtomicOperation::Subtract, _) => {
                let negated = self.temporary(Class::Integer, width);
                self.in_place(instruction(Form::TwoAddress, NEGATE.of(width)), width, negated, source);
                self.exchange(exchange_add, bytes, old, negated, address);
            }
            (_, Some(family)) => {
                let new = Operand::write(self.temporary(Class::Integer, width), width).overlapping();
                let operands =
                    [Operand::write(old, width).in_register(RAX), new, Operand::read(source, width).overlapping()];
                let update =
                    Instruction { width: bytes, ..instruction(Form::AtomicLoop, family.from_memory.of(width)) };
                self.emit_with_address(update.with_flags(InstructionFlags::VOLATILE), &operands, address);
            }
        }
        Ok(())
    }

    pub fn compare_exchange(&mut self, value: Value) {
        let [pointer, expected, new] = self.at(value).triple();
        let (bytes, address) = (self.at(new).ty.bytes() as u8, self.address(pointer));
        let old = self.0.destination(self.0.function.result(value, 0));
        let operands = [
            implicit(Operand::write(old, 0), RAX),
            implicit(Operand::read(self.floating_register(expected), 0), RAX),
            Operand::read(self.register(new), bytes),
        ];
        self.emit_on_memory(locked(COMPARE_EXCHANGE.of(bytes)), address, &operands);
        self.set_if_demanded(self.function.result(value, 1), Condition::Equal);
    }

    pub fn compare_exchange_pair(&mut self, value: Value) {
        let inputs = self.function.operands(value);
        let address = self.address(inputs[0]);
        let [low, high] = [0, 1].map(|half| self.0.destination(self.0.function.result(value, half)));
        let mut operands = vec![implicit(Operand::write(low, 0), RAX), implicit(Operand::write(high, 0), RDX)];
        for (&input, register) in inputs[1..].iter().zip([RAX, RDX, RBX, RCX]) {
            operands.push(implicit(Operand::read(self.floating_register(input), 0), register));
        }
        self.emit_on_memory(locked(Code::Cmpxchg16b_m128), address, &operands);
        self.set_if_demanded(self.function.result(value, 2), Condition::Equal);
    }

    pub fn fence(&mut self, value: Value) {
        if self.at(value).ordering() == Ordering::Sequential && self.at(value).detail == 0 {
            self.emit(plain(Code::Mfence).with_flags(InstructionFlags::VOLATILE), &[]);
        }
    }
}

fn locked(code: Code) -> Instruction {
    plain(code).with_prefix(LOCK).with_flags(InstructionFlags::VOLATILE)
}
