//! Gives operands to VEX instructions, which overwrite none of their sources and read memory of any alignment.

use iced_x86::Code::{self, *};
use iced_x86::OpCodeOperandKind as Kind;
use smallvec::SmallVec;

use super::super::forms::{self, Form, X86Fields};
use super::super::opcodes::by_width;
use super::super::sse_word::SseWord;
use super::super::vex;
use super::X86;
use super::address::Address;
use super::operands::Source;
use crate::codegen::context::Capabilities;
use crate::codegen::machine::{NativeForm, Operand};
use crate::codegen::select::width_of;
use crate::ir::{Opcode, Value};
use crate::target::x86_64::catalogue::CodeInfo;

impl X86<'_, '_> {
    #[inline]
    pub fn has_vex(&self) -> bool {
        self.context.can(Capabilities::WIDE_VECTORS)
    }

    /// Selects a native instruction in its VEX form, and says whether it has one.
    pub fn vex_native(&mut self, value: Value, shape: NativeForm, word: SseWord) -> bool {
        let is_legacy = word.code().encoding() == iced_x86::EncodingKind::Legacy;
        let Some(code) = (if is_legacy { vex::of(word.code(), false) } else { Some(word.code()) }) else {
            return false;
        };
        let mut sources: SmallVec<[Value; 3]> = self.function.operands(value).into();
        if let (false, true, &[left, right, addend]) = (is_legacy, shape.contains(NativeForm::TIED), &sources[..]) {
            self.fused(value, code, [left, right, addend]);
            return true;
        }
        let (kinds, size) = (CodeInfo::of(code).operands(), CodeInfo::of(code).memory.size() as u32);
        if kinds.len() != 1 + sources.len() + usize::from(word.immediate().is_some()) {
            return false;
        }
        if shape.contains(NativeForm::COMMUTES) && self.is_memory(sources[0], size) && !self.is_memory(sources[1], size)
        {
            sources.swap(0, 1);
        }
        let bare = forms::plain(code);
        let instruction = word.immediate().map_or(bare, |immediate| bare.with_byte(immediate));
        let function = self.function;
        let width =
            |place: usize, value: Value| vex::vector_width(kinds[place]).unwrap_or(width_of(function[value].ty));
        let mut operands: SmallVec<[Operand; 4]> = SmallVec::new();
        operands.push(Operand::write(self.destination(value), width(0, value)));
        for (place, &source) in (1..).zip(&sources) {
            let may_be_memory = place == sources.len() && (Kind::r8_or_mem..=Kind::zmm_or_mem).contains(&kinds[place]);
            if may_be_memory && let Some(address) = self.memory_of(source, size) {
                self.emit_with_address(instruction, &operands, address);
                return true;
            }
            let operand = Operand::read(self.register(source), width(place, source));
            let fills_slot = size == u32::from(operand.width) && operand.width == width_of(function[source].ty);
            operands.push(if may_be_memory && fills_slot { operand.or_memory() } else { operand });
        }
        self.emit(instruction, &operands);
        true
    }

    /// The address of a load of `size` bytes that can be folded, behind the casts that need no instruction.
    fn load_behind(&self, mut value: Value, size: u32) -> Option<Value> {
        loop {
            let instruction = self.foldable(value)?;
            value = match instruction.opcode {
                Opcode::Bitcast if instruction.ty.is_vector() => instruction.operand(),
                Opcode::Native if instruction.detail == NativeForm::MOVE.bits() => self.function.operands(value)[0],
                _ => return self.foldable_load(value).filter(|_| instruction.ty.bytes() == size),
            };
        }
    }

    fn is_pooled(&self, value: Value, size: u32) -> bool {
        let constant = self.at(self.source(value));
        let is_cheap =
            self.function.constant_bits(self.source(value)).is_some_and(|bits| bits == 0 || bits == u128::MAX);
        let is_number =
            constant.opcode == Opcode::Composite || constant.opcode == Opcode::Constant && constant.ty.is_float();
        is_number && constant.ty.bytes() == size && !is_cheap
    }

    fn is_memory(&self, value: Value, size: u32) -> bool {
        self.is_pooled(value, size) || self.load_behind(value, size).is_some()
    }

    fn memory_of(&mut self, value: Value, size: u32) -> Option<Address> {
        if !self.is_pooled(value, size) {
            return self.load_behind(value, size).map(|pointer| self.address(pointer));
        }
        let constant = self.source(value);
        let anchor = match self.function.constant_bits(constant) {
            Some(bits) => self.pool(bits, size as u8),
            None => self.pool_whole(constant),
        };
        Some(Address::anchored(anchor, 0))
    }

    /// `a * b + c` of scalars, rounded once.
    pub fn multiply_add(&mut self, value: Value) {
        let (mut operands, mut negated) = (self.at(value).triple(), [false; 3]);
        for (operand, is_negated) in operands.iter_mut().zip(&mut negated) {
            if self.at(*operand).opcode == Opcode::FloatNegate
                && self.is_in_this_block(*operand)
                && self.uses(*operand) == 1
            {
                (*operand, *is_negated) = (self.at(*operand).operand(), true);
            }
        }
        let width = width_of(self.at(value).ty);
        let plain = by_width(width, VEX_Vfmadd132ss_xmm_xmm_xmmm32, VEX_Vfmadd132sd_xmm_xmm_xmmm64);
        self.fused(value, vex::with_signs(plain, negated[0] != negated[1], negated[2]), operands);
    }

    fn fused(&mut self, value: Value, code: Code, [mut left, mut right, addend]: [Value; 3]) {
        let (width, destination) = self.result(value);
        if self.is_memory(left, width.into()) && !self.is_memory(right, width.into()) {
            (left, right) = (right, left);
        }
        let [addend, left] = [addend, left].map(|source| Operand::read(self.register(source), width).tied());
        let right =
            self.memory_of(right, width.into()).map_or_else(|| Source::Register(self.register(right)), Source::Memory);
        let leading = [Operand::write(destination, width), addend, left];
        self.emit_with_source(forms::instruction(Form::Fused, code), &leading, right, width);
    }
}
