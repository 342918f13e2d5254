//! Builds instructions from registers, immediates and folded loads.

use iced_x86::Code;

use super::super::forms::{self, BASE, Form, INDEX, MEMORY, MEMORY_FIRST, X86Fields, plain, with_immediate};
use super::super::opcodes::{ADD, Arithmetic, Shift};
use super::X86;
use super::address::Address;
use crate::codegen::machine::{Clobbers, Instruction, Operand, Register, RegisterSet, VReg};
use crate::ir::Value;

#[derive(Clone, Copy)]
pub enum Source {
    Register(VReg),
    Memory(Address),
    Immediate(i32),
}

/// An operand that the instruction has without naming it.
pub fn implicit(operand: Operand, register: Register) -> Operand {
    Operand { width: 0, ..operand.in_register(register) }
}

impl X86<'_, '_> {
    /// An integer constant, if an instruction can hold it.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        i32::try_from(self.function.signed_constant(value)?).ok()
    }

    #[inline]
    pub fn can_fold_load(&self, value: Value, width: u8) -> bool {
        self.at(value).ty.bytes() == u32::from(width) && self.foldable_load(value).is_some()
    }

    /// A register, or the memory of a load of exactly `width` bytes that can be folded.
    #[inline]
    pub fn register_or_memory(&mut self, value: Value, width: u8) -> Source {
        if self.can_fold_load(value, width) {
            Source::Memory(self.address(self.at(value).operand()))
        } else {
            Source::Register(self.register(value))
        }
    }

    #[inline]
    pub fn any_source(&mut self, value: Value, width: u8) -> Source {
        match self.immediate(value) {
            Some(immediate) => Source::Immediate(immediate),
            None => self.register_or_memory(value, width),
        }
    }

    /// Emits `instruction` with the address after `leading`. Where the instruction writes a register before it reads
    /// memory, the address's registers stay clear of that one.
    pub fn emit_with_address(&mut self, mut instruction: Instruction, leading: &[Operand], address: Address) {
        let writes_first = matches!(instruction.x86_form(), Form::TwoAddress | Form::Divide | Form::AtomicLoop);
        let mut operands = [Operand::read(VReg::NONE, 0); 8];
        operands[..leading.len()].copy_from_slice(leading);
        let mut count = leading.len();
        for (register, flag) in [(address.base, BASE), (address.index, INDEX)] {
            if register != VReg::NONE {
                let operand = Operand::read(register, 8);
                operands[count] = if writes_first { operand.overlapping() } else { operand };
                instruction.flags |= flag;
                count += 1;
            }
        }
        let instruction = instruction.with_flags(MEMORY).with_prefix(address.shift);
        self.emit(instruction.anchored(address.anchor, address.displacement), &operands[..count]);
    }

    /// Emits an instruction whose first operand is memory.
    pub fn emit_on_memory(&mut self, instruction: Instruction, address: Address, others: &[Operand]) {
        self.emit_with_address(instruction.with_flags(MEMORY_FIRST), others, address);
    }

    /// Emits `instruction` with a last operand of `width` bytes that may be a register or memory.
    #[inline]
    pub fn emit_with_source(&mut self, instruction: Instruction, leading: &[Operand], source: Source, width: u8) {
        let last = match source {
            Source::Memory(address) => return self.emit_with_address(instruction, leading, address),
            Source::Register(register) => Operand::read(register, width).or_memory(),
            Source::Immediate(immediate) => Operand::read(self.integer_constant(width.max(4), immediate as u64), width),
        };
        let mut operands = [last; 5];
        operands[..leading.len()].copy_from_slice(leading);
        if matches!(instruction.x86_form(), Form::TwoAddress | Form::Divide) {
            operands[leading.len()] = last.overlapping();
        }
        self.emit(instruction, &operands[..=leading.len()]);
    }

    /// `destination = code(source)`.
    pub fn convert(&mut self, code: Code, destination: VReg, width: u8, source: Source, source_width: u8) {
        self.emit_with_source(plain(code), &[Operand::write(destination, width)], source, source_width);
    }

    /// `destination = left code right`, for an instruction that overwrites its first operand.
    pub fn two_address(&mut self, instruction: Instruction, width: u8, destination: VReg, left: VReg, right: Source) {
        let (destination, left) = (Operand::write(destination, width), Operand::read(left, width).tied());
        match right {
            Source::Register(right) if instruction.x86_form() != Form::TwoAddress => {
                self.emit(
                    instruction,
                    &[destination, left.or_memory(), Operand::read(right, width).tied().or_memory()],
                );
            }
            Source::Register(_) => self.emit_with_source(instruction, &[destination, left.or_memory()], right, width),
            _ => self.emit_with_source(
                Instruction { form: Form::TwoAddress as u8, ..instruction },
                &[destination, left],
                right,
                width,
            ),
        }
    }

    /// `destination = code(source)`, in place.
    pub fn in_place(&mut self, instruction: Instruction, width: u8, destination: VReg, source: VReg) {
        self.emit(instruction, &[Operand::write(destination, width), Operand::read(source, width).tied().or_memory()]);
    }

    /// Arithmetic whose flags nothing reads.
    pub fn arithmetic(&mut self, family: &Arithmetic, width: u8, destination: VReg, left: VReg, right: Source) {
        let form = std::ptr::eq(family, &ADD).then_some(Form::Add);
        self.arithmetic_as(form, family, width, [destination, left], right);
    }

    /// Arithmetic in the given form, or else in one that sets the flags.
    pub fn arithmetic_as(
        &mut self,
        form: Option<Form>,
        family: &Arithmetic,
        width: u8,
        [destination, left]: [VReg; 2],
        right: Source,
    ) {
        if let Source::Immediate(immediate) = right {
            let instruction = with_immediate(form.unwrap_or(Form::TwoAddress), family, width, immediate);
            return self.in_place(instruction, width, destination, left);
        }
        let form = form.unwrap_or(if family.commutes { Form::Commutative } else { Form::TwoAddress });
        self.two_address(forms::instruction(form, family.from_memory.of(width)), width, destination, left, right);
    }

    pub fn shift_by(&mut self, shift: &Shift, width: u8, destination: VReg, source: VReg, amount: u8) {
        let codes = if amount == 1 { &shift.by_one } else { &shift.by_immediate };
        self.in_place(
            forms::instruction(Form::TwoAddress, codes.of(width)).with_byte(amount),
            width,
            destination,
            source,
        );
    }

    pub fn clobbering(&mut self, instruction: Instruction, registers: &[Register]) -> Instruction {
        let clobbers = Clobbers { whole: RegisterSet::of(registers), upper_half: RegisterSet::EMPTY };
        Instruction { clobbers: self.out.intern_clobbers(clobbers), ..instruction }
    }
}
