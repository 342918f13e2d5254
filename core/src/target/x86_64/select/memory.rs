//! Loads and stores, and operations done in memory.

use iced_x86::Code;

use super::super::forms::{Form, REPEAT, X86Fields, instruction, plain, with_immediate};
use super::super::opcodes::*;
use super::super::registers::{RCX, RDI, RSI};
use super::X86;
use super::address::Address;
use super::integer::family_of;
use super::operands::{Source, implicit};
use crate::codegen::machine::{Anchor, Class, Instruction, InstructionFlags, Operand, VReg};
use crate::ir::{Kind, Opcode, Ordering, Type, Value};

impl X86<'_, '_> {
    /// Marks what the root has emitted last, if the root is volatile or atomic.
    fn mark_if_volatile(&mut self) {
        if self.at(self.root).is_ordered()
            && let Some(access) = self.out.instructions.last_mut()
        {
            access.flags |= InstructionFlags::VOLATILE;
        }
    }

    pub fn load(&mut self, value: Value) {
        let ((width, destination), load) = (self.result(value), self.at(value));
        let (address, bytes) = (self.address(load.address()), load.ty.bytes() as u8);
        let memory = Source::Memory(address);
        match bytes {
            _ if load.ty.is_integer_like() => self.convert(LOAD.of(bytes), destination, width, memory, bytes),
            2 => {
                let bits = self.temporary(Class::Integer, 4);
                self.convert(LOAD.of(2), bits, 4, memory, 2);
                self.convert(Code::Movd_xmm_rm32, destination, 4, Source::Register(bits), 4);
            }
            4 | 8 => self.convert(
                by_width(bytes, Code::Movss_xmm_xmmm32, Code::Movsd_xmm_xmmm64),
                destination,
                bytes,
                memory,
                bytes,
            ),
            // A wider load would stall on the two stores that wrote these ten bytes, or read past them.
            10 => {
                let low = self.temporary(Class::Float, 16);
                self.convert(Code::Movq_xmm_xmmm64, low, 16, memory, 8);
                let insert = instruction(Form::TwoAddress, Code::Pinsrw_xmm_r32m16_imm8).with_byte(4);
                self.two_address(insert, 16, destination, low, Source::Memory(address.plus(8)));
            }
            32 => self.convert(Code::VEX_Vmovups_ymm_ymmm256, destination, 32, memory, 32),
            // Intel promises atomicity only of the aligned forms.
            _ if load.is_atomic() => self.convert(Code::Movaps_xmm_xmmm128, destination, 16, memory, 16),
            _ => self.convert(Code::Movups_xmm_xmmm128, destination, 16, memory, 16),
        }
        self.mark_if_volatile();
    }

    pub fn store(&mut self, pointer: Value, value: Value) {
        let (store, bytes) = (self.at(self.root), self.at(value).ty.bytes() as u8);
        if store.ordering() == Ordering::Sequential {
            let (old, address) = (self.temporary(Class::Integer, bytes.max(4)), self.address(pointer));
            let source = self.register(value);
            return self.exchange(instruction(Form::TwoAddress, EXCHANGE.of(bytes)), bytes, old, source, address);
        }
        if store.is_ordered() || !self.update_in_memory(pointer, value) {
            let address = self.address(pointer);
            self.store_at(address, value);
            self.mark_if_volatile();
        }
    }

    fn store_at(&mut self, address: Address, value: Value) {
        let ty = self.at(value).ty;
        let bytes = ty.bytes() as u8;
        if let Some(bits) = self.function.constant(value) {
            return match i32::try_from(if ty == Type::I1 { bits as i64 } else { ty.sign_extend(bits) }) {
                Ok(immediate) => self.emit_on_memory(
                    plain(STORE_IMMEDIATE.of(bytes)).with_sized(immediate, bytes, false),
                    address,
                    &[],
                ),
                Err(_) => {
                    let constant = self.integer_constant(8, bits);
                    self.store_register(STORE.of(8), address, constant, 8);
                }
            };
        }
        let source = if ty == Type::I1 { self.extended(value, false) } else { self.register(value) };
        match ty.kind() {
            _ if bytes == 32 => self.store_register(Code::VEX_Vmovups_ymmm256_ymm, address, source, 32),
            _ if ty.is_vector() => self.store_register(Code::Movups_xmmm128_xmm, address, source, 16),
            Kind::Float => self.store_register(Code::Movss_xmmm32_xmm, address, source, 4),
            Kind::Double => self.store_register(Code::Movsd_xmmm64_xmm, address, source, 8),
            Kind::Quad => self.store_register(Code::Movups_xmmm128_xmm, address, source, 16),
            Kind::Half | Kind::BFloat => self.store_word_of(source, 0, address),
            Kind::X87 => {
                self.store_register(Code::Movsd_xmmm64_xmm, address, source, 8);
                self.store_word_of(source, 4, address.plus(8));
            }
            _ => self.store_register(STORE.of(bytes), address, source, bytes),
        }
    }

    pub fn store_register(&mut self, code: Code, address: Address, source: VReg, width: u8) {
        self.emit_on_memory(plain(code), address, &[Operand::read(source, width)]);
    }

    fn store_word_of(&mut self, vector: VReg, lane: u8, address: Address) {
        let word = self.temporary(Class::Integer, 4);
        self.emit(
            plain(Code::Pextrw_r32_xmm_imm8).with_byte(lane),
            &[Operand::write(word, 4), Operand::read(vector, 4)],
        );
        self.store_register(STORE.of(2), address, word, 2);
    }

    /// Turns a load, an operation and a store back to the same place into one instruction.
    fn update_in_memory(&mut self, pointer: Value, value: Value) -> bool {
        let operation = self.at(value);
        if !operation.ty.is_integer_like() || operation.ty == Type::I1 {
            return false;
        }
        let family = if operation.opcode == Opcode::Offset { Some(&ADD) } else { family_of(operation.opcode) };
        let Some(family) = family.filter(|_| self.foldable(value).is_some()) else { return false };
        let reads_back =
            |operand: Value| self.foldable_load(operand).is_some_and(|from| self.is_same_address(from, pointer));
        let ([left, right], width) = (operation.pair(), operation.ty.bytes() as u8);
        let source = match operation.opcode {
            Opcode::Offset => match i32::try_from(operation.offset()) {
                Ok(offset) if reads_back(left) => Source::Immediate(offset),
                _ => return false,
            },
            _ if reads_back(left) => self.register_or_immediate(right),
            _ if family.commutes && reads_back(right) => self.register_or_immediate(left),
            _ => return false,
        };
        let address = self.address(pointer);
        self.apply_to_memory(family, width, address, source, 0);
        true
    }

    fn is_same_address(&self, first: Value, second: Value) -> bool {
        let (one, other) = (self.at(first), self.at(second));
        first == second
            || one.opcode == other.opcode
                && one.triple() == other.triple()
                && matches!(one.opcode, Opcode::Symbol | Opcode::SlotAddress | Opcode::Offset)
    }

    pub fn register_or_immediate(&mut self, value: Value) -> Source {
        self.immediate(value).map_or_else(|| Source::Register(self.register(value)), Source::Immediate)
    }

    pub fn apply_to_memory(&mut self, family: &Arithmetic, width: u8, address: Address, source: Source, prefix: u8) {
        let adds = std::ptr::eq(family, &ADD);
        let (operation, register) = match source {
            Source::Immediate(1) if adds => (plain(INCREMENT.of(width)), None),
            Source::Immediate(-1) if adds => (plain(DECREMENT.of(width)), None),
            Source::Immediate(immediate) => (with_immediate(Form::Plain, family, width, immediate), None),
            Source::Register(register) => (plain(family.to_memory.of(width)), Some(Operand::read(register, width))),
            Source::Memory(_) => unreachable!("an instruction has one memory operand"),
        };
        self.emit_on_memory(operation.with_prefix(prefix), address, register.as_slice());
    }

    /// An instruction that trades `source` for what was in memory.
    pub fn exchange(&mut self, exchange: Instruction, width: u8, old: VReg, source: VReg, address: Address) {
        let operands = [Operand::write(old, width), Operand::read(source, width).tied()];
        self.emit_on_memory(exchange.with_flags(InstructionFlags::VOLATILE), address, &operands);
    }

    pub fn copy_to_frame(&mut self, source: VReg, (anchor, offset): (Anchor, i32), size: u32) {
        let destination = self.address_of(anchor, offset);
        let count = self.floating(Class::Integer, Instruction::constant(8, size.into()));
        let copy = self.clobbering(plain(Code::Movsb_m8_m8).with_prefix(REPEAT), &[RSI, RDI, RCX]);
        self.emit(
            copy,
            &[(source, RSI), (destination, RDI), (count, RCX)]
                .map(|(value, fixed)| implicit(Operand::read(value, 0), fixed)),
        );
    }
}
