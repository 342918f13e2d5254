//! Gives operands to the vector instructions and builtins that legalization chose.

use super::super::instruction::{Form, Op};
use super::Lowering;
use crate::codegen::machine::{InstructionFlags, NativeForm};
use crate::ir::Value;

impl Lowering<'_, '_> {
    pub fn native(&mut self, value: Value) {
        let native = self.at(value);
        let op = |form: Form| Op { word: native.immediate(2), form, flags: InstructionFlags::empty() };
        let is_tied = NativeForm::from_bits_retain(native.detail).contains(NativeForm::TIED);
        match *self.function.operands(value) {
            [source] => self.define(value, op(Form::Unary), [source]),
            [old, source] if is_tied => self.define(value, op(Form::UnaryInPlace), [old, source]),
            [left, right] => self.define(value, op(Form::Binary), [left, right]),
            [old, left, right] => self.define(value, op(Form::BinaryInPlace), [old, left, right]),
            _ => unreachable!("a NEON instruction has one to three sources"),
        }
    }
}
