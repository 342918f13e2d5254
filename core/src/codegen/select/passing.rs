//! Puts the parts of arguments and results in their places.

use super::{Selector, width_of};
use crate::codegen::convention::{Part, Place, Via};
use crate::codegen::machine::{Anchor, Class, Instruction, Operand, Operation, VReg};
use crate::ir::{FunctionFlags, Opcode, ParameterFlags, Type, Value};

/// A larger `byval` argument is copied by a loop.
const MOST_UNROLLED_BYTES: u32 = 192;

/// Memory at a known distance from an anchor or a register.
#[derive(Clone, Copy)]
pub(super) enum Base {
    Anchor(Anchor),
    Register(VReg),
}

impl Selector<'_> {
    /// Sends one part of an argument or result on its way.
    pub(super) fn send(&mut self, value: Value, part: &Part, memory: Base, operands: &mut Vec<Operand>) {
        if part.via != Via::Value {
            return self.send_indirectly(value, part, memory, operands);
        }
        if self.at(value).opcode == Opcode::Undefined && part.place != Place::FloatStack {
            return;
        }
        let signed = part.flags.contains(ParameterFlags::SIGN_EXTEND);
        let asks = part.flags.intersects(ParameterFlags::SIGN_EXTEND | ParameterFlags::ZERO_EXTEND);
        let extends = part.ty == Type::I1 || asks && part.ty.is_integer_like() && part.ty.bits() < 32;
        let register = match (part.place, self.function.constant(value)) {
            (Place::Register(_), Some(bits)) if extends => {
                let bits = if signed { part.ty.sign_extend(bits) as u32 } else { bits as u32 };
                self.floating(Class::Integer, Instruction::constant(4, bits.into()))
            }
            _ if extends => (self.hooks.extend)(self, value, signed),
            (Place::Register(_), _) => self.floating_register(value),
            (Place::ByValue { offset, size }, _) => {
                // A tail call has copied it already, or found it in the right place.
                let Base::Anchor(area @ Anchor::Outgoing) = memory else { return };
                return self.copy_pointee(value, (area, offset), size);
            }
            _ => self.register(value),
        };
        match part.place {
            Place::Register(fixed) => operands.push(Operand::read(register, width_of(part.ty)).in_register(fixed)),
            Place::Memory(offset) => self.store(register, if extends && asks { 4 } else { part.width }, memory, offset),
            _ => self.float_stack(Operation::PushFloatStack, part.ty, Operand::read(register, width_of(part.ty))),
        }
    }

    #[cold]
    fn send_indirectly(&mut self, value: Value, part: &Part, memory: Base, operands: &mut Vec<Operand>) {
        let (source, width) = (self.register(value), width_of(part.ty));
        let word = match part.via {
            Via::Value | Via::Integer | Via::Both(_) => {
                let bits = self.temporary(Class::Integer, width);
                self.change_class(bits, source, width);
                bits
            }
            Via::Reference => {
                let copy = Anchor::Slot(self.out.new_slot(width.max(16).into(), width.max(16).into()));
                self.store(source, width, Base::Anchor(copy), 0);
                self.address_of(copy, 0)
            }
            Via::Copy { size, alignment } => {
                let copy = Anchor::Slot(self.out.new_slot(size.into(), alignment.max(16).into()));
                self.copy_memory((Base::Register(source), 0), (copy, 0), size);
                self.address_of(copy, 0)
            }
            Via::Error => {
                let error = self.temporary(Class::Integer, 8);
                self.load(error, 8, Base::Register(source), 0);
                error
            }
        };
        if let (Via::Both(integer), Place::Register(float)) = (part.via, part.place) {
            operands.push(Operand::read(source, width).in_register(float));
            return self.send_word(word, Place::Register(integer), memory, operands);
        }
        self.send_word(word, part.place, memory, operands);
    }

    pub(super) fn send_word(&mut self, word: VReg, place: Place, memory: Base, operands: &mut Vec<Operand>) {
        let width = self.out.registers[word].width;
        match place {
            Place::Register(register) => operands.push(Operand::read(word, width).in_register(register)),
            Place::Memory(offset) => self.store(word, width, memory, offset),
            Place::ByValue { .. } | Place::FloatStack => unreachable!("a word travels in a register or on the stack"),
        }
    }

    /// Copies bits between an integer and a float register.
    pub(super) fn change_class(&mut self, destination: VReg, source: VReg, width: u8) {
        let slot = Base::Anchor(Anchor::Slot(self.scratch_slot()));
        self.store(source, width, slot, 0);
        self.load(destination, width, slot, 0);
    }

    pub(super) fn copy_pointee(&mut self, pointer: Value, place: (Anchor, u32), size: u32) {
        let source = match self.anchor(pointer, 0) {
            Some((anchor @ Anchor::Slot(_), start @ 0..)) => (Base::Anchor(anchor), start as u32),
            _ => (Base::Register(self.register(pointer)), 0),
        };
        self.copy_memory(source, place, size);
    }

    pub(super) fn copy_memory(&mut self, (source, start): (Base, u32), (area, offset): (Anchor, u32), size: u32) {
        if size > MOST_UNROLLED_BYTES {
            let source = match source {
                Base::Anchor(anchor) => self.address_of(anchor, start as i32),
                Base::Register(register) => register,
            };
            return (self.hooks.copy_to_frame)(self, source, (area, offset as i32), size);
        }
        let widest = if self.context.has(FunctionFlags::NO_IMPLICIT_FLOAT) { 8 } else { 16 };
        let mut done: u32 = 0;
        while done < size {
            let width = (1u32 << (size - done).ilog2()).min(widest) as u8;
            let piece = self.temporary(if width == 16 { Class::Float } else { Class::Integer }, width.max(4));
            self.load(piece, width, source, start + done);
            self.store(piece, width, Base::Anchor(area), offset.wrapping_add(done));
            done += u32::from(width);
        }
    }

    pub(super) fn load(&mut self, destination: VReg, width: u8, base: Base, offset: u32) {
        self.access(Operation::Load, Operand::write(destination, width), base, offset);
    }

    pub(super) fn store(&mut self, source: VReg, width: u8, base: Base, offset: u32) {
        self.access(Operation::Store, Operand::read(source, width), base, offset);
    }

    fn access(&mut self, operation: Operation, data: Operand, base: Base, offset: u32) {
        let instruction = Instruction::new(operation, data.width).anchored(Anchor::None, offset as i32);
        match base {
            Base::Anchor(anchor) => self.emit(Instruction { anchor, ..instruction }, &[data]),
            Base::Register(base) => self.emit(instruction, &[data, Operand::read(base, 8)]),
        }
    }

    pub(super) fn float_stack(&mut self, operation: Operation, ty: Type, operand: Operand) {
        let slot = self.scratch_slot();
        self.emit(Instruction::new(operation, ty.bytes() as u8).anchored(Anchor::Slot(slot), 0), &[operand]);
    }
}
