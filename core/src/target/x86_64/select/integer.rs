//! Integer arithmetic. Anything narrower than 32 bits is computed in 32, since its upper bits do not matter.

use iced_x86::Code;

use super::super::forms::{Condition, Form, X86Fields, instruction, plain};
use super::super::opcodes::*;
use super::super::registers::{RAX, RCX, RDX};
use super::X86;
use super::address::Address;
use super::operands::{Source, implicit};
use crate::codegen::machine::{Class, InstructionFlags, Operand, VReg};
use crate::codegen::select::width_of;
use crate::ir::{Flags, Opcode, Predicate, Type, Value};
use crate::target::Features;

pub fn family_of(opcode: Opcode) -> Option<&'static Arithmetic> {
    match opcode {
        Opcode::Add => Some(&ADD),
        Opcode::Subtract => Some(&SUBTRACT),
        Opcode::And => Some(&AND),
        Opcode::Or => Some(&OR),
        Opcode::Xor => Some(&XOR),
        _ => None,
    }
}

impl X86<'_, '_> {
    /// The width and destination of an operation.
    #[inline]
    pub fn result(&mut self, value: Value) -> (u8, VReg) {
        (width_of(self.at(value).ty), self.destination(value))
    }

    /// The operands of a binary operation, with whatever can be folded on the right.
    pub fn sources(&mut self, (mut left, mut right): (Value, Value), commutes: bool, width: u8) -> (VReg, Source) {
        if commutes && self.can_fold_load(left, width) && self.immediate(right).is_none() {
            (left, right) = (right, left);
        }
        (self.register(left), self.any_source(right, width))
    }

    /// A value that is a shift left by at most three, which an address can do.
    fn scaled(&self, value: Value) -> Option<(Value, u32)> {
        let [operand, amount] = self.fold(value, Opcode::ShiftLeft)?.pair();
        self.function.constant(amount).filter(|amount| (1..=3).contains(amount)).map(|amount| (operand, amount as u32))
    }

    /// `left + right` as an address, if one of them is scaled or `always`.
    fn sum_as_address(&mut self, left: Value, right: Value, always: bool) -> Option<Address> {
        let (base, (index, shift)) = match (self.scaled(left), self.scaled(right)) {
            (_, Some(scaled)) => (left, scaled),
            (Some(scaled), None) => (right, scaled),
            (None, None) if always => (left, (right, 0)),
            (None, None) => return None,
        };
        Some(Address::at(self.register(base), 0).indexed(self.register(index), shift))
    }

    pub fn add(&mut self, value: Value) {
        let ((width, destination), (left, right)) = (self.result(value), self.binary_operands(value));
        let with_constant = |x86: &Self, sum: Value| {
            let [operand, addend] = x86.fold(sum, Opcode::Add)?.pair();
            Some((operand, x86.immediate(addend)?))
        };
        let address = match (self.immediate(right), with_constant(self, left), with_constant(self, right)) {
            (Some(displacement), None, _) => match self.fold(left, Opcode::Add).map(|inner| inner.triple()) {
                Some([first, second, _]) if !self.can_fold_load(first, width) && !self.can_fold_load(second, width) => {
                    self.sum_as_address(first, second, true).map(|address| Address { displacement, ..address })
                }
                _ => self.scaled(left).filter(|&(_, shift)| shift == 1).map(|(operand, _)| {
                    let operand = self.register(operand);
                    Address::at(operand, displacement).indexed(operand, 0)
                }),
            },
            (Some(_), ..) => None,
            (None, Some((first, displacement)), _) if !self.can_fold_load(right, width) => {
                self.sum_as_address(first, right, true).map(|address| Address { displacement, ..address })
            }
            (None, _, Some((second, displacement))) if !self.can_fold_load(left, width) => {
                self.sum_as_address(left, second, true).map(|address| Address { displacement, ..address })
            }
            _ => self.sum_as_address(left, right, false),
        };
        match address {
            Some(address) => self.compute_address(width, destination, address),
            None => {
                let (left, right) = self.sources((left, right), true, width);
                self.arithmetic(&ADD, width, destination, left, right);
            }
        }
    }

    pub fn subtract(&mut self, value: Value) {
        let ((width, destination), (left, right)) = (self.result(value), self.binary_operands(value));
        if self.function.constant(left) == Some(0) {
            let right = self.register(right);
            return self.in_place(instruction(Form::TwoAddress, NEGATE.of(width)), width, destination, right);
        }
        match self.sources((left, right), false, width) {
            (left, Source::Immediate(immediate)) if immediate != i32::MIN => {
                self.arithmetic(&ADD, width, destination, left, Source::Immediate(-immediate));
            }
            (left, right) => self.arithmetic(&SUBTRACT, width, destination, left, right),
        }
    }

    pub fn multiply(&mut self, value: Value) {
        let ((width, destination), (left, right)) = (self.result(value), self.binary_operands(value));
        match self.function.constant(right) {
            Some(factor @ 2..) if factor.is_power_of_two() => {
                let left = self.register(left);
                self.shift_by(&SHIFT_LEFT, width, destination, left, factor.trailing_zeros() as u8);
            }
            Some(factor @ (3 | 5 | 9)) => {
                let left = self.register(left);
                self.load_address(
                    width,
                    destination,
                    Address::at(left, 0).indexed(left, (factor - 1).trailing_zeros()),
                );
            }
            _ => self.signed_multiply(width, destination, left, right),
        }
    }

    fn signed_multiply(&mut self, width: u8, destination: VReg, left: Value, right: Value) {
        if let Some(factor) = self.immediate(right) {
            let short = i8::try_from(factor).is_ok();
            let code = match short {
                true => by_width(width, Code::Imul_r32_rm32_imm8, Code::Imul_r64_rm64_imm8),
                false => by_width(width, Code::Imul_r32_rm32_imm32, Code::Imul_r64_rm64_imm32),
            };
            let source = self.register_or_memory(left, width);
            return self.emit_with_source(
                plain(code).with_sized(factor, width, short),
                &[Operand::write(destination, width)],
                source,
                width,
            );
        }
        let (left, right) = self.sources((left, right), true, width);
        let multiply = instruction(Form::Commutative, by_width(width, Code::Imul_r32_rm32, Code::Imul_r64_rm64));
        self.two_address(multiply, width, destination, left, right);
    }

    pub fn logic(&mut self, value: Value) {
        let ((width, destination), (left, right)) = (self.result(value), self.binary_operands(value));
        let operation = self.at(value);
        match (operation.opcode, self.function.constant(right)) {
            (Opcode::And, Some(mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                let bytes = (mask.count_ones() / 8) as u8;
                let source = self.register_or_memory(left, self.at(left).ty.bytes() as u8);
                self.convert(LOAD.of(bytes), destination, 4, source, bytes);
            }
            (Opcode::And, Some(mask @ ..=0xffff_ffff)) => {
                let left = self.register(left);
                self.arithmetic(&AND, 4, destination, left, Source::Immediate(mask as i32));
            }
            (Opcode::Xor, Some(ones)) if ones == operation.ty.mask() && operation.ty != Type::I1 => {
                let left = self.register(left);
                self.in_place(instruction(Form::TwoAddress, NOT.of(width)), width, destination, left);
            }
            (Opcode::Or, _) if operation.flags.contains(Flags::DISJOINT) && operation.ty != Type::I1 => self.add(value),
            (opcode, _) => {
                let (left, right) = self.sources((left, right), true, width);
                self.arithmetic(family_of(opcode).unwrap_or(&XOR), width, destination, left, right);
            }
        }
    }

    pub fn shift(&mut self, value: Value) {
        let ((width, destination), operation) = (self.result(value), self.at(value));
        let [operand, amount] = operation.pair();
        let (shift, source) = match operation.opcode {
            Opcode::ShiftLeft => (&SHIFT_LEFT, self.register(operand)),
            Opcode::ShiftRightLogical => (&SHIFT_RIGHT, self.extended(operand, false)),
            _ => (&SHIFT_RIGHT_SIGNED, self.extended(operand, true)),
        };
        if operation.opcode == Opcode::ShiftLeft && self.function.constant(amount) == Some(1) {
            return self.arithmetic(&ADD, width, destination, source, Source::Register(source));
        }
        self.shift_by_value(shift, value, source, amount);
    }

    fn shift_by_value(&mut self, shift: &Shift, value: Value, source: VReg, amount: Value) {
        let (width, destination) = self.result(value);
        if let Some(amount) = self.function.constant(amount) {
            return self.shift_by(shift, width, destination, source, amount as u8 & (8 * width - 1));
        }
        let amount = self.shift_amount(amount, self.at(value).ty.bits());
        let by_any_register = match self.at(value).opcode {
            _ if !self.has_vex() || !self.context.features.contains(Features::BMI2) => None,
            Opcode::ShiftLeft => Some(by_width(width, Code::VEX_Shlx_r32_rm32_r32, Code::VEX_Shlx_r64_rm64_r64)),
            Opcode::ShiftRightLogical => {
                Some(by_width(width, Code::VEX_Shrx_r32_rm32_r32, Code::VEX_Shrx_r64_rm64_r64))
            }
            Opcode::ShiftRightArithmetic => {
                Some(by_width(width, Code::VEX_Sarx_r32_rm32_r32, Code::VEX_Sarx_r64_rm64_r64))
            }
            _ => None,
        };
        if let Some(code) = by_any_register {
            let (source, count) =
                (Operand::read(source, width).or_memory(), Operand::read(self.register(amount), width));
            return self.emit(plain(code), &[Operand::write(destination, width), source, count]);
        }
        let count = Operand::read(self.register(amount), 1).in_register(RCX).overlapping();
        let operands = [Operand::write(destination, width), Operand::read(source, width).tied().or_memory(), count];
        self.emit(instruction(Form::TwoAddress, shift.by_cl.of(width)), &operands);
    }

    pub fn funnel_shift(&mut self, value: Value) {
        let ([high, low, amount], leftwards) =
            (self.at(value).triple(), self.at(value).opcode == Opcode::FunnelShiftLeft);
        if high == low {
            let source = self.register(high);
            return self.shift_by_value(if leftwards { &ROTATE_LEFT } else { &ROTATE_RIGHT }, value, source, amount);
        }
        let (width, destination) = self.result(value);
        let amount =
            self.function.constant(amount).expect("a legal funnel shift is by a constant") as u8 & (8 * width - 1);
        let (code, kept, other) = match leftwards {
            true => (by_width(width, Code::Shld_rm32_r32_imm8, Code::Shld_rm64_r64_imm8), high, low),
            false => (by_width(width, Code::Shrd_rm32_r32_imm8, Code::Shrd_rm64_r64_imm8), low, high),
        };
        let (kept, other) = (Operand::read(self.register(kept), width), Operand::read(self.register(other), width));
        let operands = [Operand::write(destination, width), kept.tied(), other.overlapping()];
        self.emit(instruction(Form::TwoAddress, code).with_byte(amount), &operands);
    }

    pub fn divide(&mut self, value: Value) {
        use Opcode::*;
        let ((width, destination), operation) = (self.result(value), self.at(value));
        let [left, right] = operation.pair();
        let signed = matches!(operation.opcode, SignedDivide | SignedRemainder);
        let (own, other, partner) = match operation.opcode {
            UnsignedDivide => (RAX, RDX, UnsignedRemainder),
            SignedDivide => (RAX, RDX, SignedRemainder),
            UnsignedRemainder => (RDX, RAX, UnsignedDivide),
            _ => (RDX, RAX, SignedDivide),
        };
        let dividend = implicit(Operand::read(self.extended(left, signed), 0), RAX);
        let divisor = match operation.ty.bits() {
            32.. => self.register_or_memory(right, width),
            _ => Source::Register(self.extended(right, signed)),
        };
        let mut operands: smallvec::SmallVec<[Operand; 3]> =
            smallvec::smallvec![implicit(Operand::write(destination, 0), own), dividend];
        // One instruction gives both the quotient and the remainder.
        if let Some(before) =
            self.preceding().filter(|&it| self.at(it).opcode == partner && self.at(it).pair() == [left, right])
            && self.take_preceding(before)
        {
            operands.push(implicit(Operand::write(self.destination(before), 0), other));
        }
        let code = if signed { &DIVIDE_SIGNED } else { &DIVIDE }.of(width);
        let divide = self.clobbering(instruction(Form::Divide, code), &[RAX, RDX]);
        self.emit_with_source(divide, &operands, divisor, width);
    }

    /// A register in which `value` is extended to at least 32 bits.
    pub fn extended(&mut self, value: Value, signed: bool) -> VReg {
        let ty = self.at(value).ty;
        if ty.bits() >= 32 || self.known_width(value) + u32::from(signed) <= ty.bits() {
            return self.register(value);
        }
        if let Some(bits) = self.function.constant(value) {
            return self.integer_constant(4, if signed { ty.sign_extend(bits) as u64 } else { bits });
        }
        let destination = self.temporary(Class::Integer, 4);
        self.extend_into(destination, 4, value, signed);
        destination
    }

    pub fn extension(&mut self, value: Value) {
        let ((width, destination), operation) = (self.result(value), self.at(value));
        self.extend_into(destination, width, operation.operand(), operation.opcode == Opcode::SignExtend);
    }

    fn extend_into(&mut self, destination: VReg, width: u8, value: Value, signed: bool) {
        let ty = self.at(value).ty;
        if ty == Type::I1 && signed {
            let bit = self.extended(value, false);
            return self.emit(
                instruction(Form::TwoAddress, NEGATE.of(width)),
                &[Operand::write(destination, width), Operand::read(bit, 4).tied()],
            );
        }
        if ty == Type::I1 {
            let source = self.register(value);
            return self.arithmetic(&AND, 4, destination, source, Source::Immediate(1));
        }
        let bytes = ty.bytes() as u8;
        let source = self.register_or_memory(value, bytes);
        match (signed, width) {
            (false, _) => self.convert(LOAD.of(bytes), destination, 4, source, bytes),
            (true, 4) => self.convert(EXTEND_SIGN_TO_32.of(bytes), destination, 4, source, bytes),
            (true, _) => self.convert(EXTEND_SIGN_TO_64.of(bytes), destination, 8, source, bytes),
        }
    }

    pub fn extreme(&mut self, value: Value) {
        let ((width, destination), (left, right)) = (self.result(value), self.binary_operands(value));
        let keeps_left = match self.at(value).opcode {
            Opcode::UnsignedMin => Predicate::UnsignedLess,
            Opcode::UnsignedMax => Predicate::UnsignedGreater,
            Opcode::SignedMin => Predicate::SignedLess,
            _ => Predicate::SignedGreater,
        };
        let (if_true, if_false) = (self.register(left), self.register(right));
        let right = self.immediate(right).map_or(Source::Register(if_false), Source::Immediate);
        self.compare_register(width, if_true, right);
        self.choose_between(Condition::of(keeps_left), width, destination, if_true, if_false);
    }

    pub fn absolute(&mut self, value: Value) {
        let ((width, destination), operand) = (self.result(value), self.at(value).operand());
        let (source, negated) = (self.register(operand), self.temporary(Class::Integer, width));
        self.in_place(instruction(Form::TwoAddress, NEGATE.of(width)), width, negated, source);
        self.choose_between(Condition::Sign, width, destination, source, negated);
    }

    pub fn bit_operation(&mut self, value: Value) {
        let ((width, destination), operation) = (self.result(value), self.at(value));
        let (features, never_zero) = (self.context.features, operation.zero_is_poison());
        if operation.opcode == Opcode::SwapBytes {
            let (swap, source) =
                (by_width(width, Code::Bswap_r32, Code::Bswap_r64), self.register(operation.operand()));
            return self.in_place(instruction(Form::TwoAddress, swap), width, destination, source);
        }
        let source = self.register_or_memory(operation.operand(), width);
        let direct = match operation.opcode {
            Opcode::CountOnes => by_width(width, Code::Popcnt_r32_rm32, Code::Popcnt_r64_rm64),
            // Without BMI this runs as `bsf`, which differs only for zero.
            Opcode::CountTrailingZeros if never_zero || features.contains(Features::BMI) => {
                by_width(width, Code::Tzcnt_r32_rm32, Code::Tzcnt_r64_rm64)
            }
            Opcode::CountLeadingZeros if features.contains(Features::LZCNT) => {
                by_width(width, Code::Lzcnt_r32_rm32, Code::Lzcnt_r64_rm64)
            }
            _ => return self.scan_bits(value, source, never_zero),
        };
        self.convert(direct, destination, width, source, width);
    }

    fn scan_bits(&mut self, value: Value, source: Source, never_zero: bool) {
        let ((width, destination), leading) = (self.result(value), self.at(value).opcode == Opcode::CountLeadingZeros);
        let (bits, mut found) = (8 * u64::from(width), self.temporary(Class::Integer, width));
        let for_zero = (!never_zero).then(|| self.integer_constant(width, if leading { 2 * bits - 1 } else { bits }));
        let scan = match leading {
            true => by_width(width, Code::Bsr_r32_rm32, Code::Bsr_r64_rm64),
            false => by_width(width, Code::Bsf_r32_rm32, Code::Bsf_r64_rm64),
        };
        self.convert(scan, found, width, source, width);
        if let Some(for_zero) = for_zero {
            let chosen = if leading { self.temporary(Class::Integer, width) } else { destination };
            self.choose_between(Condition::Equal, width, chosen, for_zero, found);
            found = chosen;
        }
        if leading {
            self.arithmetic(&XOR, 4, destination, found, Source::Immediate(bits as i32 - 1));
        }
    }

    /// Computes the first result of an operation that reports overflow, and returns the condition for the second.
    pub fn overflow(&mut self, operation: Value) -> Condition {
        let (opcode, [left, right]) = (self.at(operation).opcode, self.at(operation).pair());
        let (width, destination) = self.result(self.function.result(operation, 0));
        let (family, condition) = match opcode {
            Opcode::UnsignedAddOverflow => (&ADD, Condition::Below),
            Opcode::SignedAddOverflow => (&ADD, Condition::Overflow),
            Opcode::UnsignedSubtractOverflow => (&SUBTRACT, Condition::Below),
            Opcode::SignedSubtractOverflow => (&SUBTRACT, Condition::Overflow),
            Opcode::SignedMultiplyOverflow => {
                self.signed_multiply(width, destination, left, right);
                return Condition::Overflow;
            }
            _ => {
                self.widening_multiply(
                    &MULTIPLY_FULL,
                    width,
                    &[implicit(Operand::write(destination, 0), RAX)],
                    left,
                    right,
                );
                return Condition::Overflow;
            }
        };
        let (left, right) = self.sources((left, right), family.commutes, width);
        self.arithmetic_as(None, family, width, [destination, left], right);
        condition
    }

    pub fn overflow_value(&mut self, operation: Value) {
        let (condition, flag) = (self.overflow(operation), self.function.result(operation, 1));
        self.set_if_demanded(flag, condition);
    }

    fn widening_multiply(&mut self, codes: &BySize, width: u8, results: &[Operand], left: Value, right: Value) {
        let (left, right) = if self.at(right).is_constant() { (right, left) } else { (left, right) };
        let mut operands: smallvec::SmallVec<[Operand; 3]> = results.into();
        operands.push(implicit(Operand::read(self.floating_register(left), 0), RAX));
        let (source, multiply) =
            (self.register_or_memory(right, width), self.clobbering(plain(codes.of(width)), &[RAX, RDX]));
        self.emit_with_source(multiply, &operands, source, width);
    }

    pub fn multiply_full(&mut self, operation: Value) {
        let [left, right] = self.at(operation).pair();
        let codes = if self.at(operation).opcode == Opcode::SignedMultiplyFull {
            &MULTIPLY_FULL_SIGNED
        } else {
            &MULTIPLY_FULL
        };
        let results = [(0, RAX), (1, RDX)].map(|(index, register)| {
            implicit(Operand::write(self.0.destination(self.0.function.result(operation, index)), 0), register)
        });
        self.widening_multiply(codes, 8, &results, left, right);
    }

    pub fn pair(&mut self, operation: Value) {
        let (operands, adds) = (self.function.operands(operation), self.at(operation).opcode == Opcode::AddPair);
        let families = if adds { [&ADD, &ADD_CARRY] } else { [&SUBTRACT, &SUBTRACT_BORROW] };
        let halves = [0, 1].map(|half| self.sources((operands[half], operands[half + 2]), adds, 8));
        for (half, (left, right)) in halves.into_iter().enumerate() {
            let destination = self.0.destination(self.0.function.result(operation, half));
            self.arithmetic_as(None, families[half], 8, [destination, left], right);
        }
        if let Some(carrying) = self.out.instructions.last_mut() {
            carrying.flags |= InstructionFlags::READS_FLAGS;
        }
    }
}
