//! How a function's own arguments arrive.

use smallvec::SmallVec;

use super::call::Base;
use super::{Selector, width_of};
use crate::convention::{Assignment, Place};
use crate::error::{Error, Result};
use crate::ir::{Block, CallFlags, ConventionNumber, Opcode, Parameter, ParameterFlags, Slot, Type, Value};
use crate::machine::{Anchor, Class, Instruction, Operand, Operation, Register, VReg};
use crate::target::Features;

#[derive(Default)]
pub(super) struct Entry {
    pub arguments: Assignment,
    pub results: Assignment,
    /// The result does not fit the registers, and the first argument part is the hidden pointer to its memory.
    has_hidden_result: bool,
    /// The hidden pointer, or an `sret` pointer that must be given back; else `VReg::NONE`.
    pub result_pointer: VReg,
    /// The registers that may hold unnamed arguments, if the function needs those.
    pub unnamed: Vec<(VReg, Register)>,
    /// Where `va_arg` finds them.
    pub save_area: Slot,
    scratch_slot: Slot,
}

/// With AVX, other compilers pass these in registers that we do not use.
pub(super) fn refuse_wide_vectors(
    convention: ConventionNumber,
    parameters: &[Parameter],
    result: Parameter,
) -> Result<()> {
    match parameters.iter().chain([&result]).find(|it| it.ty.is_vector() && it.ty.total_bits() > 128) {
        Some(wide) if convention == ConventionNumber::C => {
            Err(Error::new(format!("passing {:?} in an AVX register is not supported", wide.ty)))
        }
        _ => Ok(()),
    }
}

impl super::Scratch {
    /// After selection, where each parameter of the entry block arrives.
    pub fn argument_places(&self) -> impl Iterator<Item = Place> {
        self.entry.arguments.parts.iter().skip(self.entry.has_hidden_result.into()).map(|part| part.place)
    }
}

impl Selector<'_> {
    pub(super) fn plan_entry(&mut self) -> Result<()> {
        let (signature, types) = (&self.context.header.signature, &self.context.module.types);
        if self.context.features.contains(Features::AVX) {
            refuse_wide_vectors(signature.convention, &signature.parameters, signature.result)?;
        }
        let entry = &mut self.scratch.entry;
        entry.has_hidden_result = entry.results.assign_result(self.convention, types, signature.result);
        entry.arguments.assign_arguments(self.convention, types, &signature.parameters, entry.has_hidden_result)?;
        (entry.result_pointer, entry.save_area, entry.scratch_slot) = (VReg::NONE, Slot::NONE, Slot::NONE);
        self.out.needs.results = entry.results.registers();

        let gives_back = self.convention.struct_return_result.filter(|_| signature.result.ty == Type::VOID);
        let struct_return =
            entry.arguments.parts.iter().position(|part| part.flags.contains(ParameterFlags::STRUCT_RETURN));
        if entry.has_hidden_result {
            entry.result_pointer = self.out.new_register(Class::Integer, 8);
        } else if let Some(index) = struct_return.filter(|_| gives_back.is_some()) {
            self.scratch.entry.result_pointer = self.destination(self.function.parameters(Block::ENTRY)[index]);
        }
        if self.scratch.entry.result_pointer != VReg::NONE {
            self.out.needs.results |= self.convention.struct_return_result.into_iter().collect();
        }
        self.plan_unnamed_arguments();
        Ok(())
    }

    fn plan_unnamed_arguments(&mut self) {
        let forwards = self.makes_guaranteed_tail_call();
        let entry = &mut self.scratch.entry;
        entry.unnamed.clear();
        if !self.context.header.signature.variadic
            || !(forwards || self.function.opcodes.contains(Opcode::VariadicStart))
        {
            return;
        }
        for (class, width) in [(Class::Integer, 8), (Class::Float, 16)] {
            for &register in &self.convention.arguments[class as usize][entry.arguments.taken[class as usize]..] {
                entry.unnamed.push((self.out.new_register(class, width), register));
            }
        }
        let passed_on = [self.convention.float_count, self.convention.struct_return];
        for register in
            passed_on.into_iter().flatten().filter(|&it| forwards && !entry.arguments.registers().contains(it))
        {
            entry.unnamed.push((self.out.new_register(Class::Integer, 8), register));
        }
    }

    fn makes_guaranteed_tail_call(&self) -> bool {
        self.function.calls.iter().any(|call| call.flags.contains(CallFlags::MUST_TAIL))
    }

    /// Where `value` arrived, if it is one of the function's parameters.
    pub(super) fn incoming_place(&self, value: Value) -> Option<Place> {
        let index = self.function.parameters(Block::ENTRY).iter().position(|&parameter| parameter == value)?;
        Some(self.scratch.entry.arguments.parts[index + usize::from(self.scratch.entry.has_hidden_result)].place)
    }

    /// Thirty-two bytes of frame that any one instruction may use.
    pub fn scratch_slot(&mut self) -> Slot {
        if self.scratch.entry.scratch_slot == Slot::NONE {
            self.scratch.entry.scratch_slot = self.out.new_slot(32, 16);
        }
        self.scratch.entry.scratch_slot
    }

    pub(super) fn receive_arguments(&mut self) {
        self.root = self.function.instructions(Block::ENTRY)[0];
        let entry = &self.scratch.entry;
        let mut registers: SmallVec<[VReg; 16]> =
            entry.has_hidden_result.then_some(entry.result_pointer).into_iter().collect();
        for &parameter in self.function.parameters(Block::ENTRY) {
            registers.push(if self.is_demanded(parameter) { self.destination(parameter) } else { VReg::NONE });
        }
        let entry = &self.scratch.entry;
        debug_assert_eq!(registers.len(), entry.arguments.parts.len());
        let mut operands: SmallVec<[Operand; 16]> = SmallVec::new();
        for (part, &register) in entry.arguments.parts.iter().zip(&registers) {
            if let (Place::Register(fixed), Some(register)) = (part.place, register.get()) {
                operands.push(Operand::write(register, width_of(part.ty)).in_register(fixed));
            }
        }
        for &(register, fixed) in &entry.unnamed {
            operands.push(Operand::write(register, self.out.registers[register].width).in_register(fixed));
        }
        self.emit(Instruction::new(Operation::Receive, 0), &operands);
        self.save_unnamed_arguments();

        // A tail call overwrites the argument area, so then it cannot serve as the arguments' spill slots.
        let area_is_constant = self.scratch.entry.arguments.stack_size == 0 || !self.makes_guaranteed_tail_call();
        for (index, register) in registers.into_iter().enumerate().filter(|&(_, register)| register != VReg::NONE) {
            let part = self.scratch.entry.arguments.parts[index];
            let incoming = |operation: Operation, offset: u32| {
                Instruction::new(operation, part.width).anchored(Anchor::Incoming, offset as i32)
            };
            match part.place {
                Place::Memory(offset) if area_is_constant => {
                    self.define_by_recipe(register, incoming(Operation::Load, offset))
                }
                Place::Memory(offset) => self.load(register, part.width, Base::Anchor(Anchor::Incoming), offset),
                Place::ByValue { offset, .. } => self.define_by_recipe(register, incoming(Operation::Address, offset)),
                Place::Register(_) | Place::FloatStack => {}
            }
        }
    }
}
