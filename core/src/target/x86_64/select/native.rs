//! Gives operands to the vector instructions and builtins that legalization chose.

use iced_x86::Code::*;

use super::super::forms::{self, Form, X86Fields};
use super::super::registers::{RDI, XMM};
use super::X86;
use super::address::Address;
use super::operands::{Source, implicit};
use crate::codegen::machine::{Instruction, InstructionFlags, NativeForm, Operand};
use crate::codegen::select::width_of;
use crate::ir::{Opcode, Value};
use crate::target::x86_64::sse_word::SseWord;

impl X86<'_, '_> {
    pub fn native(&mut self, value: Value) {
        let native = self.at(value);
        let (shape, word) = (NativeForm::from_bits_retain(native.detail), SseWord(native.native_word()));
        let instruction = |form: Form| {
            let bare = forms::instruction(form, word.code());
            word.immediate().map_or(bare, |immediate| bare.with_byte(immediate))
        };
        let sources = self.function.operands(value);
        if native.has_effect() {
            return self.native_effect(instruction(Form::Plain).with_flags(InstructionFlags::VOLATILE), sources);
        }
        if self.has_vex() && self.vex_native(value, shape, word) {
            return;
        }
        let (width, destination) = (width_of(native.ty), self.destination(value));
        let written = Operand::write(destination, width);
        match *sources {
            [source] if shape.contains(NativeForm::TIED) => {
                let source = self.register(source);
                self.in_place(instruction(Form::TwoAddress), width, destination, source);
            }
            [source] if matches!(word.code(), Movd_xmm_rm32 | Movq_xmm_rm64) => {
                let source_width = width_of(self.at(source).ty);
                let source = self.register_or_memory(source, source_width);
                self.emit_with_source(instruction(Form::Plain), &[written], source, source_width);
            }
            [source] => {
                let source = self.read(source);
                self.emit(instruction(Form::Plain), &[written, source]);
            }
            [mut left, mut right] if shape.contains(NativeForm::READS_MEMORY) => {
                let commutes = shape.contains(NativeForm::COMMUTES) || self.source(left) == self.source(right);
                if commutes && self.is_in_memory(left) && !self.is_in_memory(right) {
                    (left, right) = (right, left);
                }
                let (left, right) = (self.register(left), self.vector_source(right));
                let form = if commutes { Form::Commutative } else { Form::TwoAddress };
                self.two_address(instruction(form), width, destination, left, right);
            }
            [left, right] if !shape.contains(NativeForm::TIED) => {
                let operands = [written, self.read(left), self.read(right)];
                self.emit(instruction(Form::Plain), &operands);
            }
            [left, right, third] => {
                let third = implicit(self.read(third), XMM[0]).overlapping();
                let operands = [written, self.read(left).tied(), self.read(right).overlapping(), third];
                self.emit(instruction(Form::TwoAddress), &operands);
            }
            [left, right] => {
                let left = self.read(left).tied();
                if word.code() == Pinsrw_xmm_r32m16_imm8 && self.can_fold_load(right, 2) {
                    let address = self.address(self.at(right).operand());
                    return self.emit_with_address(instruction(Form::TwoAddress), &[written, left], address);
                }
                // Only `crc32` names a narrow register.
                let narrow = matches!(word.code(), Crc32_r32_rm8 | Crc32_r32_rm16).then(|| self.at(right).ty.bytes());
                let mut right = self.read(right).overlapping();
                right.width = narrow.map_or(right.width, |bytes| bytes as u8);
                self.emit(instruction(Form::TwoAddress), &[written, left, right]);
            }
            _ => unreachable!("an SSE instruction has one to three sources"),
        }
    }

    fn native_effect(&mut self, instruction: Instruction, sources: &[Value]) {
        match *sources {
            [pointer] => {
                let address = self.address(pointer);
                self.emit_on_memory(instruction, address, &[]);
            }
            // `maskmovdqu`, which has no addressing mode.
            [data, mask, pointer] => {
                let operands = [self.read(pointer).in_register(RDI), self.read(data), self.read(mask)];
                self.emit(Instruction { form: Form::MaskedStore as u8, ..instruction }, &operands);
            }
            _ => self.emit(instruction, &[]),
        }
    }

    fn read(&mut self, value: Value) -> Operand {
        Operand::read(self.register(value), width_of(self.at(value).ty))
    }

    /// The bits of a constant that would have to be loaded.
    fn pooled_bits(&self, value: Value) -> Option<u128> {
        self.function.constant_bits(self.source(value)).filter(|&bits| bits != 0 && bits != u128::MAX)
    }

    /// The address of a load that an SSE instruction can do itself, which must be aligned.
    fn aligned_load(&self, value: Value) -> Option<Value> {
        let load = self.fold(value, Opcode::Bitcast).map_or(value, |cast| cast.operand());
        self.foldable_load(load).filter(|_| self.at(load).alignment() >= 16)
    }

    fn is_in_memory(&self, value: Value) -> bool {
        self.pooled_bits(value).is_some() || self.aligned_load(value).is_some()
    }

    fn vector_source(&mut self, value: Value) -> Source {
        match (self.pooled_bits(value), self.aligned_load(value)) {
            (Some(bits), _) => Source::Memory(Address::anchored(self.pool(bits, 16), 0)),
            (_, Some(pointer)) => Source::Memory(self.address(pointer)),
            _ => Source::Register(self.register(value)),
        }
    }
}
