//! Gives operands to the vector instructions and builtins that legalization chose.

use super::super::instruction::{Form, Op, SETS_FLAGS};
use super::Lowering;
use crate::codegen::machine::{InstructionFlags, NativeForm};
use crate::ir::Value;

/// `fjcvtzs`, the one builtin that sets the flags.
const CONVERT_AS_JAVASCRIPT: u32 = 0x1e7e_0000;

impl Lowering<'_, '_> {
    pub fn native(&mut self, value: Value) {
        let native = self.at(value);
        let word = native.native_word();
        let flags = if word == CONVERT_AS_JAVASCRIPT { SETS_FLAGS } else { InstructionFlags::empty() };
        let op = |form: Form| Op { word, form, flags };
        let is_tied = NativeForm::from_bits_retain(native.detail).contains(NativeForm::TIED);
        match *self.function.operands(value) {
            [source] => self.define(value, op(Form::Unary), [source]),
            [old, source] if is_tied => self.define(value, op(Form::UnaryInPlace), [old, source]),
            [left, right] => self.define(value, op(Form::Binary), [left, right]),
            [old, left, right] if is_tied => self.define(value, op(Form::BinaryInPlace), [old, left, right]),
            [first, second, third] => self.define(value, op(Form::Ternary), [first, second, third]),
            _ => unreachable!("a NEON instruction has one to three sources"),
        }
    }
}
