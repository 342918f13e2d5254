//! Comparisons, and the branches, selects and flag values that read them.

use iced_x86::Code;

use super::super::forms::{Condition, Form, X86Fields, instruction, plain, with_immediate};
use super::super::opcodes::*;
use super::X86;
use super::address::Address;
use super::operands::Source;
use crate::codegen::machine::{Class, Instruction, Operand, Operation, VReg};
use crate::codegen::select::{Test, width_of};
use crate::ir::{Opcode, Predicate, Type, Value};

impl X86<'_, '_> {
    /// Sets the flags. The caller has fetched all that it needs, and reads them with its next instruction.
    pub fn emit_test(&mut self, test: Test) -> Condition {
        match test {
            Test::Integers { predicate, left, right, owned } => self.compare(predicate, left, right, owned),
            Test::Floats { predicate, left, right, comparison } => {
                self.compare_floats(predicate, left, right, comparison)
            }
            Test::Mask { value, mask, any, owned } => self.test_mask(value, mask, owned).when(any),
            Test::Common { left, right, any } => self.test_common(left, right).when(any),
            Test::Overflow { operation, overflows } => self.overflow(operation).when(overflows),
        }
    }

    fn compare(&mut self, mut predicate: Predicate, mut left: Value, mut right: Value, owned: bool) -> Condition {
        let mut width = self.at(left).ty.bytes() as u8;
        let mut immediate = self.immediate(right);
        if owned && self.can_fold_load(left, width) {
            if let Some(immediate) = immediate {
                let address = self.address(self.at(left).operand());
                self.emit_on_memory(with_immediate(Form::Plain, &COMPARE, width, immediate), address, &[]);
                return Condition::of(predicate);
            }
            (left, right, predicate) = (right, left, predicate.swapped());
        }
        (predicate, immediate) = match (predicate, immediate) {
            (Predicate::SignedLess, Some(1)) => (Predicate::SignedLessEqual, Some(0)),
            (Predicate::SignedGreater, Some(-1)) => (Predicate::SignedGreaterEqual, Some(0)),
            unchanged => unchanged,
        };
        // A 16-bit operation needs a prefix, and its immediate stalls some decoders.
        if width == 2 && immediate.is_some() && !predicate.is_signed() && self.is_zero_extended(left) {
            (width, immediate) = (4, immediate.map(|immediate| immediate & 0xffff));
        }
        let right = match immediate {
            Some(immediate) => Source::Immediate(immediate),
            None if owned => self.register_or_memory(right, width),
            None => Source::Register(self.register(right)),
        };
        let left = self.register(left);
        self.compare_register(width, left, right);
        Condition::of(predicate)
    }

    pub fn compare_register(&mut self, width: u8, left: VReg, right: Source) {
        let left = Operand::read(left, width);
        match right {
            Source::Immediate(0) => self.emit(instruction(Form::CompareZero, TEST.of(width)), &[left.or_memory()]),
            Source::Immediate(immediate) => {
                self.emit(with_immediate(Form::Plain, &COMPARE, width, immediate), &[left.or_memory()])
            }
            _ => self.emit_with_source(plain(COMPARE.from_memory.of(width)), &[left], right, width),
        }
    }

    /// Returns the condition under which a bit is set.
    fn test_mask(&mut self, value: Value, mask: u64, owned: bool) -> Condition {
        let ty = self.at(value).ty;
        let byte = mask.trailing_zeros() % 64 / 8;
        if owned
            && mask >> (8 * byte) <= 0xff
            && let Some(pointer) = self.foldable_load(value)
        {
            let address = self.address(pointer).plus(byte as i32);
            self.emit_on_memory(plain(Code::Test_rm8_imm8).with_byte((mask >> (8 * byte)) as u8), address, &[]);
            return Condition::NotEqual;
        }
        if mask == 1
            && let Some(shift) = self.fold(value, Opcode::ShiftRightLogical)
            && ty.bits() >= 32
            && !self.at(shift.right()).is_constant()
        {
            return self.test_bit(shift.operand(), shift.right());
        }
        let register = self.register(value);
        let (test, width) = match mask {
            ..=0xff => (plain(Code::Test_rm8_imm8).with_byte(mask as u8), 1),
            0x100..=0xffff_ffff => (plain(Code::Test_rm32_imm32).with_sized(mask as i32, 4, false), 4),
            _ if mask.is_power_of_two() => {
                self.emit(
                    plain(Code::Bt_rm64_imm8).with_byte(mask.trailing_zeros() as u8),
                    &[Operand::read(register, 8)],
                );
                return Condition::Below;
            }
            _ if i32::try_from(mask as i64).is_ok() => {
                (plain(TEST_IMMEDIATE.of(8)).with_sized(mask as i32, 8, false), 8)
            }
            _ => {
                let mask = Operand::read(self.integer_constant(8, mask), 8);
                self.emit(plain(TEST.of(8)), &[Operand::read(register, 8).or_memory(), mask]);
                return Condition::NotEqual;
            }
        };
        self.emit(test, &[Operand::read(register, width).or_memory()]);
        Condition::NotEqual
    }

    fn test_common(&mut self, left: Value, right: Value) -> Condition {
        let width = self.at(left).ty.bytes() as u8;
        for (bit, other) in [(left, right), (right, left)] {
            if let Some(shift) = self.fold(bit, Opcode::ShiftLeft)
                && width >= 4
                && self.function.constant(shift.operand()) == Some(1)
            {
                return self.test_bit(other, shift.right());
            }
        }
        let operands =
            [Operand::read(self.register(left), width).or_memory(), Operand::read(self.register(right), width)];
        self.emit(plain(TEST.of(width)), &operands);
        Condition::NotEqual
    }

    fn test_bit(&mut self, value: Value, index: Value) -> Condition {
        let (width, index) = (width_of(self.at(value).ty), self.shift_amount(index, self.at(value).ty.bits()));
        let operands = [Operand::read(self.register(value), width), Operand::read(self.register(index), width)];
        self.emit(plain(by_width(width, Code::Bt_rm32_r32, Code::Bt_rm64_r64)), &operands);
        Condition::Below
    }

    pub fn branch(&mut self, condition: Value) {
        let test = self.test(condition);
        let condition = self.emit_test(test);
        self.emit(Instruction::new(Operation::Branch, 0).reading(condition), &[]);
    }

    pub fn comparison_value(&mut self, value: Value) {
        let test = self.comparison(value);
        let condition = self.emit_test(test);
        self.set_if_demanded(value, condition);
    }

    pub fn set_if_demanded(&mut self, flag: Value, condition: Condition) {
        if self.is_demanded(flag) {
            let destination = Operand::write(self.destination(flag), 4);
            self.emit(instruction(Form::SetCondition, Code::INVALID).reading(condition), &[destination]);
        }
    }

    pub fn choose(&mut self, value: Value) {
        let ((width, destination), [condition, if_true, if_false]) = (self.result(value), self.at(value).triple());
        if self.at(value).ty == Type::I1 {
            let logic = match (self.function.constant(if_true), self.function.constant(if_false)) {
                (_, Some(0)) => Some((&AND, if_true)),
                (Some(1), _) => Some((&OR, if_false)),
                _ => None,
            };
            if let Some((family, other)) = logic {
                let (left, right) = (self.register(condition), Source::Register(self.register(other)));
                return self.arithmetic(family, 4, destination, left, right);
            }
        }
        if self.at(value).ty.is_float() && self.float_extreme(value) {
            return;
        }
        let (if_true, if_false) = (self.register(if_true), self.register(if_false));
        let test = self.test(condition);
        let condition = self.emit_test(test);
        self.choose_between(condition, width, destination, if_true, if_false);
    }

    pub fn choose_between(
        &mut self,
        condition: Condition,
        width: u8,
        destination: VReg,
        if_true: VReg,
        if_false: VReg,
    ) {
        if condition == Condition::EqualAndOrdered {
            return self.choose_between(condition.inverse(), width, destination, if_false, if_true);
        }
        let [if_true, if_false] = [if_true, if_false].map(|register| Operand::read(register, width));
        let sources = match self.out.registers[destination].class {
            // Two conditional moves cannot trade places with the copy before them.
            _ if condition == Condition::NotEqualOrUnordered => [if_false.tied(), if_true.overlapping()],
            Class::Integer => [if_false.tied().or_memory(), if_true.tied().or_memory()],
            Class::Float => [if_false.tied(), if_true.tied()],
        };
        let choose = instruction(Form::Choose, Code::INVALID).reading(condition);
        self.emit(choose, &[Operand::write(destination, width), sources[0], sources[1]]);
    }

    pub fn table_jump(&mut self, index: Value) {
        let (table, index) = (self.jump_table(), self.register(index));
        let base = self.address_of(table, 0);
        let [entry, target] = [(); 2].map(|()| self.temporary(Class::Integer, 8));
        self.convert(Code::Movsxd_r64_rm32, entry, 8, Source::Memory(Address::at(base, 0).indexed(index, 2)), 4);
        self.arithmetic_as(None, &ADD, 8, [target, entry], Source::Register(base));
        self.emit(Instruction::new(Operation::JumpTable, 8).anchored(table, 0), &[Operand::read(target, 8)]);
    }

    pub fn indirect_jump(&mut self, target: Value) {
        if self.context.features.contains(crate::target::Features::THUNKED_JUMPS) {
            let target = Operand::read(self.floating_register(target), 8).in_register(super::super::registers::R11);
            return self.emit(Instruction::new(Operation::IndirectJump, 8), &[target]);
        }
        let (jump, source) = (
            Instruction { operation: Operation::IndirectJump, ..plain(Code::Jmp_rm64) },
            self.register_or_memory(target, 8),
        );
        self.emit_with_source(jump, &[], source, 8);
    }
}
