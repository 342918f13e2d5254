//! How a function's own arguments arrive.

use smallvec::SmallVec;

use super::passing::Base;
use super::{Selector, width_of};
use crate::codegen::context::Capabilities;
use crate::codegen::convention::{Assignment, Part, Place, Via};
use crate::codegen::machine::{Anchor, Class, Instruction, Operand, Operation, Register, VReg};
use crate::error::Result;
use crate::ir::{Block, Opcode, ParameterFlags, Slot, Type};

#[derive(Default)]
pub(super) struct Entry {
    pub arguments: Assignment,
    pub results: Assignment,
    /// The result does not fit the registers, and the first argument part is the hidden pointer to its memory.
    pub has_hidden_result: bool,
    /// The hidden pointer, or an `sret` pointer that must be given back; else `VReg::NONE`.
    pub result_pointer: VReg,
    /// The registers that may hold unnamed arguments, if the function needs those.
    pub unnamed: Vec<(VReg, Register)>,
    /// Where `va_arg` finds them.
    pub save_area: Option<Anchor>,
    /// What the `swifterror` parameter points to.
    pub error_slot: Slot,
    scratch_slot: Slot,
}

impl super::Scratch {
    /// After selection, where each parameter of the entry block arrives, if it arrives as itself.
    pub fn argument_places(&self) -> impl Iterator<Item = Option<Place>> {
        let parts = self.entry.arguments.parts.iter().skip(self.entry.has_hidden_result.into());
        parts.map(|part| (!part.via.is_converted()).then_some(part.place))
    }
}

impl Selector<'_> {
    pub(super) fn plan_entry(&mut self) -> Result<()> {
        let (signature, convention) = (&self.context.header.signature, self.convention);
        self.check_signature(convention, &signature.parameters, signature.result)?;
        let entry = &mut self.scratch.entry;
        (entry.arguments.vector_bits, entry.results.vector_bits) =
            (self.context.vector_bits(), self.context.vector_bits());
        let (written, dealt) =
            ((&signature.parameters[..], signature.result), (&mut entry.arguments, &mut entry.results));
        entry.has_hidden_result = convention.assign(&self.context.module.types, written, signature.variadic, dealt)?;
        (entry.result_pointer, entry.save_area, entry.scratch_slot) = (VReg::NONE, None, Slot::NONE);
        let needs = &mut self.out.needs;
        (needs.arguments, needs.results) = (entry.arguments.registers, entry.results.registers);
        needs.incoming_size = entry.arguments.stack_size;
        needs.popped = convention.popped_bytes(&entry.arguments, self.machine.return_address_size());
        if let Some((_, register)) = entry.arguments.error {
            needs.results.insert(register);
            entry.error_slot = self.out.new_slot(8, 8);
        }

        let gives_back = convention.struct_return_result.filter(|_| signature.result.ty == Type::VOID);
        let struct_return =
            entry.arguments.parts.iter().position(|part| part.flags.contains(ParameterFlags::STRUCT_RETURN));
        if entry.has_hidden_result {
            entry.result_pointer = self.out.new_register(Class::Integer, 8);
        } else if let Some(index) = struct_return.filter(|_| gives_back.is_some()) {
            self.scratch.entry.result_pointer = self.destination(self.function.parameters(Block::ENTRY)[index]);
        }
        if self.scratch.entry.result_pointer != VReg::NONE {
            self.out.needs.results |= convention.struct_return_result.into_iter().collect();
        }
        if !convention.is_ordinary {
            let frame_pointer = convention.arguments[0].iter().copied().filter(|&it| it == self.machine.frame_pointer);
            self.lend(self.out.needs.arguments | self.out.needs.results | frame_pointer.collect());
        }
        self.plan_unnamed_arguments();
        Ok(())
    }

    fn plan_unnamed_arguments(&mut self) {
        self.scratch.entry.unnamed.clear();
        if !self.context.header.signature.variadic {
            return;
        }
        let (forwards, entry) = (self.makes_guaranteed_tail_call(), &mut self.scratch.entry);
        if !(forwards || self.function.opcodes.contains(Opcode::VariadicStart)) {
            return;
        }
        let classes = if self.context.can(Capabilities::VECTOR_REGISTERS) { 2 } else { 1 };
        for (class, width) in [(Class::Integer, 8), (Class::Float, 16)].into_iter().take(classes) {
            for &register in &self.convention.arguments[class as usize][entry.arguments.taken[class as usize]..] {
                entry.unnamed.push((self.out.new_register(class, width), register));
            }
        }
        let struct_return = self.convention.special.iter().find(|(flag, _)| *flag == ParameterFlags::STRUCT_RETURN);
        let passed_on = self.convention.float_count.or(struct_return.map(|&(_, register)| register));
        if let Some(register) = passed_on.filter(|&it| forwards && !entry.arguments.registers.contains(it)) {
            entry.unnamed.push((self.out.new_register(Class::Integer, 8), register));
        }
    }

    fn makes_guaranteed_tail_call(&self) -> bool {
        self.function.calls.iter().any(|call| self.is_guaranteed(call))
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
        // Each parameter that arrives as something else, with its part and the word that arrives.
        let mut converted: Vec<(VReg, Part, VReg)> = Vec::new();
        for (part, register) in entry.arguments.parts.iter().zip(&mut registers) {
            if part.via.is_converted() && (*register != VReg::NONE || part.via == Via::Error) {
                let width = if part.via == Via::Integer { width_of(part.ty) } else { 8 };
                let word = self.out.new_register(Class::Integer, width);
                converted.push((std::mem::replace(register, word), *part, word));
            }
            if let (Place::Register(fixed), Some(register)) = (part.place, register.get()) {
                let width = if part.via == Via::Reference { 8 } else { width_of(part.ty) };
                operands.push(Operand::write(register, width).in_register(fixed));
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
            let width = if part.via == Via::Reference { 8 } else { part.width };
            let incoming = |operation: Operation, offset: u32| {
                Instruction::new(operation, width).anchored(Anchor::Incoming, offset as i32)
            };
            match part.place {
                Place::Memory(offset) if area_is_constant => {
                    self.define_by_recipe(register, incoming(Operation::Load, offset))
                }
                Place::Memory(offset) => self.load(register, width, Base::Anchor(Anchor::Incoming), offset),
                Place::ByValue { offset, .. } => self.define_by_recipe(register, incoming(Operation::Address, offset)),
                Place::Register(_) | Place::FloatStack => {}
            }
        }
        converted.into_iter().for_each(|(parameter, part, word)| self.convert_argument(parameter, &part, word));
    }

    fn convert_argument(&mut self, parameter: VReg, part: &Part, word: VReg) {
        match part.via {
            Via::Integer => self.change_class(parameter, word, width_of(part.ty)),
            Via::Reference => self.load(parameter, width_of(part.ty), Base::Register(word), 0),
            _ => {
                let error = Anchor::Slot(self.scratch.entry.error_slot);
                self.store(word, 8, Base::Anchor(error), 0);
                if parameter != VReg::NONE {
                    self.define_by_recipe(parameter, Instruction::new(Operation::Address, 8).anchored(error, 0));
                }
            }
        }
    }
}
