//! Scalar floating point. An `x86_fp80` rests in a vector register, and visits the x87 stack for each operation.

use iced_x86::Code::{self, *};

use super::super::forms::{Condition, Form, X86Fields, instruction, plain};
use super::super::opcodes::by_width;
use super::X86;
use super::address::Address;
use super::operands::Source;
use crate::codegen::machine::{Anchor, Instruction, InstructionFlags, Operand, Operation};
use crate::codegen::select::width_of;
use crate::error::Result;
use crate::ir::{FloatPredicate, MathFunction, Opcode, Type, Value};

impl X86<'_, '_> {
    /// As `register_or_memory`, and a constant is read from the pool.
    fn float_source(&mut self, value: Value, width: u8) -> Source {
        match self.function.constant(value) {
            Some(bits @ 1..) => Source::Memory(Address::anchored(self.pool(bits.into(), width), 0)),
            _ => self.register_or_memory(value, width),
        }
    }

    pub fn float_arithmetic(&mut self, value: Value) {
        let ((width, destination), (mut left, mut right)) = (self.result(value), self.binary_operands(value));
        let opcode = self.at(value).opcode;
        let two: u64 = 1 << (8 * width - 2);
        if opcode == Opcode::FloatMultiply && self.function.constant(right) == Some(two) {
            let operand = self.register(left);
            let add = instruction(Form::Commutative, by_width(width, Addss_xmm_xmmm32, Addsd_xmm_xmmm64));
            return self.two_address(add, width, destination, operand, Source::Register(operand));
        }
        let (form, code) = match opcode {
            Opcode::FloatAdd => (Form::Commutative, by_width(width, Addss_xmm_xmmm32, Addsd_xmm_xmmm64)),
            Opcode::FloatMultiply => (Form::Commutative, by_width(width, Mulss_xmm_xmmm32, Mulsd_xmm_xmmm64)),
            Opcode::FloatSubtract => (Form::TwoAddress, by_width(width, Subss_xmm_xmmm32, Subsd_xmm_xmmm64)),
            _ => (Form::TwoAddress, by_width(width, Divss_xmm_xmmm32, Divsd_xmm_xmmm64)),
        };
        if form == Form::Commutative && self.can_fold_load(left, width) && !self.at(right).is_constant() {
            (left, right) = (right, left);
        }
        let (left, right) = (self.register(left), self.float_source(right, width));
        self.two_address(instruction(form, code), width, destination, left, right);
    }

    pub fn float_sign(&mut self, value: Value) {
        let ((width, destination), operation) = (self.result(value), self.at(value));
        let sign: u128 = 1 << (8 * width - 1);
        let (code, mask) = if operation.opcode == Opcode::FloatNegate {
            (Xorps_xmm_xmmm128, sign)
        } else {
            (Andps_xmm_xmmm128, sign - 1)
        };
        let (source, mask) = (self.register(operation.operand()), Address::anchored(self.pool(mask, 16), 0));
        self.two_address(instruction(Form::TwoAddress, code), width, destination, source, Source::Memory(mask));
    }

    /// These write only the low lane. Copying the source first keeps them from waiting for the register's old value.
    pub fn float_unary(&mut self, value: Value) -> Result<()> {
        let ((width, destination), operation) = (self.result(value), self.at(value));
        let unary = |code: Code| instruction(Form::TwoAddress, code);
        let unary = match operation.opcode {
            Opcode::SquareRoot => unary(by_width(width, Sqrtss_xmm_xmmm32, Sqrtsd_xmm_xmmm64)),
            Opcode::FloatExtend => unary(Cvtss2sd_xmm_xmmm32),
            Opcode::FloatTruncate => unary(Cvtsd2ss_xmm_xmmm64),
            _ => {
                let mode = rounding_mode(operation.math()).ok_or_else(|| self.unsupported(value))?;
                unary(by_width(width, Roundss_xmm_xmmm32_imm8, Roundsd_xmm_xmmm64_imm8)).with_byte(mode)
            }
        };
        let source = Operand::read(self.register(operation.operand()), width_of(self.at(operation.operand()).ty));
        self.emit(unary, &[Operand::write(destination, width), source.tied(), source]);
        Ok(())
    }

    pub fn float_conversion(&mut self, value: Value) {
        let ((width, destination), operation) = (self.result(value), self.at(value));
        let from = width_of(self.at(operation.operand()).ty);
        let convert = match (operation.opcode, width) {
            (Opcode::SignedToFloat, 4) => {
                instruction(Form::ClearFirst, by_width(from, Cvtsi2ss_xmm_rm32, Cvtsi2ss_xmm_rm64))
            }
            (Opcode::SignedToFloat, _) => {
                instruction(Form::ClearFirst, by_width(from, Cvtsi2sd_xmm_rm32, Cvtsi2sd_xmm_rm64))
            }
            (_, 4) => plain(by_width(from, Cvttss2si_r32_xmmm32, Cvttsd2si_r32_xmmm64)),
            _ => plain(by_width(from, Cvttss2si_r64_xmmm32, Cvttsd2si_r64_xmmm64)),
        };
        let source = self.register_or_memory(operation.operand(), from);
        self.emit_with_source(convert, &[Operand::write(destination, width)], source, from);
    }

    /// Between an integer register and a float one; other bitcasts need no instruction.
    pub fn bitcast(&mut self, value: Value) {
        let ((width, destination), operand) = (self.result(value), self.at(value).operand());
        if self.at(value).ty.is_float() {
            let source = self.register_or_memory(operand, width);
            return self.convert(by_width(width, Movd_xmm_rm32, Movq_xmm_rm64), destination, width, source, width);
        }
        let operands = [Operand::write(destination, width), Operand::read(self.register(operand), width)];
        self.emit(plain(by_width(width, Movd_rm32_xmm, Movq_rm64_xmm)), &operands);
    }

    pub fn compare_floats(
        &mut self,
        predicate: FloatPredicate,
        left: Value,
        right: Value,
        comparison: Value,
    ) -> Condition {
        use FloatPredicate::*;
        let condition = match predicate {
            OrderedGreater => Condition::Above,
            OrderedGreaterEqual => Condition::AboveEqual,
            UnorderedLess => Condition::Below,
            UnorderedLessEqual => Condition::BelowEqual,
            OrderedNotEqual => Condition::NotEqual,
            UnorderedEqual => Condition::Equal,
            Ordered => Condition::NoParity,
            Unordered => Condition::Parity,
            OrderedEqual => Condition::EqualAndOrdered,
            UnorderedNotEqual => Condition::NotEqualOrUnordered,
            OrderedLess | OrderedLessEqual | UnorderedGreater | UnorderedGreaterEqual => {
                return self.compare_floats(predicate.swapped(), right, left, comparison);
            }
            True | False => unreachable!("legalization folds constant comparisons"),
        };
        let (ty, signals) = (self.at(left).ty, self.at(comparison).is_signaling());
        if ty == Type::X87 {
            self.push_float(right);
            self.push_float(left);
            self.emit(instruction(Form::FloatStack, if signals { Fcomip_st0_sti } else { Fucomip_st0_sti }), &[]);
            // The flags must live through the pop.
            self.emit(instruction(Form::FloatStack, Fstp_sti).with_flags(InstructionFlags::READS_FLAGS), &[]);
            return condition;
        }
        let width = width_of(ty);
        let code = match signals {
            true => by_width(width, Comiss_xmm_xmmm32, Comisd_xmm_xmmm64),
            false => by_width(width, Ucomiss_xmm_xmmm32, Ucomisd_xmm_xmmm64),
        };
        let (left, right) = (Operand::read(self.register(left), width), self.float_source(right, width));
        self.emit_with_source(plain(code), &[left], right, width);
        condition
    }

    /// `a < b ? a : b` is exactly `minsd`, and `a > b ? a : b` is `maxsd`.
    pub fn float_extreme(&mut self, value: Value) -> bool {
        let ([condition, if_true, if_false], ty) = (self.at(value).triple(), self.at(value).ty);
        let comparison = self.at(condition);
        if comparison.opcode != Opcode::FloatCompare
            || comparison.has_effect()
            || ty != Type::FLOAT && ty != Type::DOUBLE
        {
            return false;
        }
        let is_same = |a: Value, b: Value| {
            a == b
                || self.at(a).ty == self.at(b).ty
                    && self.function.constant(a).is_some_and(|bits| Some(bits) == self.function.constant(b))
        };
        let predicate = match comparison.triple() {
            [left, right, _] if is_same(left, if_true) && is_same(right, if_false) => comparison.float_predicate(),
            [left, right, _] if is_same(right, if_true) && is_same(left, if_false) => {
                comparison.float_predicate().swapped()
            }
            _ => return false,
        };
        let width = width_of(ty);
        let code = match predicate {
            FloatPredicate::OrderedLess => by_width(width, Minss_xmm_xmmm32, Minsd_xmm_xmmm64),
            FloatPredicate::OrderedGreater => by_width(width, Maxss_xmm_xmmm32, Maxsd_xmm_xmmm64),
            _ => return false,
        };
        let (destination, left, right) =
            (self.destination(value), self.register(if_true), self.float_source(if_false, width));
        self.two_address(instruction(Form::TwoAddress, code), width, destination, left, right);
        true
    }

    fn push_float(&mut self, value: Value) {
        let (ty, source) = (self.at(value).ty, self.register(value));
        self.through_scratch_slot(Operation::PushFloatStack, ty, Operand::read(source, width_of(ty)));
    }

    fn through_scratch_slot(&mut self, operation: Operation, ty: Type, operand: Operand) {
        let slot = Anchor::Slot(self.scratch_slot());
        self.emit(Instruction::new(operation, ty.bytes() as u8).anchored(slot, 0), &[operand]);
    }

    pub fn float_stack_operation(&mut self, value: Value) {
        for &operand in self.function.operands(value) {
            self.push_float(operand);
        }
        let code = match self.at(value).opcode {
            Opcode::FloatAdd => Some(Faddp_sti_st0),
            Opcode::FloatSubtract => Some(Fsubp_sti_st0),
            Opcode::FloatMultiply => Some(Fmulp_sti_st0),
            Opcode::FloatDivide => Some(Fdivp_sti_st0),
            Opcode::FloatNegate => Some(Fchs),
            Opcode::FloatAbsolute => Some(Fabs),
            Opcode::SquareRoot => Some(Fsqrt),
            // Pushing and popping convert.
            _ => None,
        };
        if let Some(code) = code {
            self.emit(instruction(Form::FloatStack, code), &[]);
        }
        let (width, destination) = self.result(value);
        self.through_scratch_slot(Operation::PopFloatStack, self.at(value).ty, Operand::write(destination, width));
    }
}

/// The immediate of `roundsd`; 8 keeps it from reporting an inexact result.
pub fn rounding_mode(function: MathFunction) -> Option<u8> {
    match function {
        MathFunction::Roundeven => Some(8),
        MathFunction::Floor => Some(9),
        MathFunction::Ceil => Some(10),
        MathFunction::Trunc => Some(11),
        MathFunction::Rint => Some(4),
        MathFunction::Nearbyint => Some(12),
        _ => None,
    }
}
