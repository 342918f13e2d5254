//! `llvm.experimental.stackmap` and `llvm.experimental.patchpoint`.
//!
//! The operands are an id and a number of bytes; for a patch point also a target, a count, and that many arguments;
//! then the values to record. Those that do not get a register are stored in slots of their own just before.

use super::call::Scratch;
use super::passing::Base;
use super::{Selector, width_of};
use crate::codegen::machine::{
    Anchor, Class, Clobbers, Instruction, InstructionFlags, Operand, Operation, Patch, PatchTarget, Recorded,
    RegisterSet, SpecialCall,
};
use crate::codegen::parts::{class_of, is_legal_type};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::image::ConventionSummary;
use crate::ir::{Call, CallFlags, ConventionNumber, Opcode, Type, Value};

const MOST_BYTES: u64 = 1 << 20;
/// A record counts its locations in 16 bits.
const MOST_VALUES: usize = 60_000;
/// How many recorded values of each class stay in registers.
const MOST_IN_REGISTERS: usize = 8;
/// The frame pointer, the base pointer and the register for the target.
const UNAVAILABLE_REGISTERS: usize = 3;

impl Selector<'_> {
    pub(super) fn patch_point(&mut self, value: Value, call: &Call, scratch: &mut Scratch) -> Result<()> {
        let (operands, is_call) = (&self.function.operands(value)[1..], call.flags.contains(CallFlags::PATCH_POINT));
        let mut types = self.function.arguments[call.arguments.range()].iter().map(|it| it.ty).chain([call.result.ty]);
        if let Some(ty) = types.find(|&ty| ty != Type::VOID && (!is_legal_type(ty) || ty == Type::X87)) {
            let name = self.context.module.types.name(ty);
            return Err(Error::new(format!("a stack map cannot record a value of type `{name}`")));
        } else if self.convention.go.is_some() {
            return Err(Error::new("a Go function has pointer maps, and cannot have stack maps or patch points"));
        } else if operands.len() > MOST_VALUES {
            return Err(Error::limit(format!("this stack map passes the limit of {MOST_VALUES} values")));
        }
        let number = |index: usize| operands.get(index).and_then(|&it| self.function.constant(self.unhoisted(it)));
        let (start, count) =
            if is_call { (4, number(3)) } else { (2, Some(0).filter(|_| call.result.ty == Type::VOID)) };
        let (Some(id), Some(bytes @ ..=MOST_BYTES), Some((arguments, recorded))) =
            (number(0), number(1), count.and_then(|count| operands.get(start..)?.split_at_checked(count as usize)))
        else {
            return Err(Error::new(format!(
                "a stack map needs a constant id, a constant size of at most {MOST_BYTES} bytes, and as many arguments \
                 as it says"
            )));
        };
        if call.flags.contains(CallFlags::STATEPOINT) {
            return self.record_statepoint(id, recorded, scratch);
        }
        let target = if is_call { self.patch_target(operands[2])? } else { PatchTarget::Nothing };
        let mut patch = Patch { id, bytes: bytes as u32, target, values: Vec::new(), is_call };

        let scratch_registers: RegisterSet =
            [self.machine.probe_register].into_iter().chain(self.machine.link_register).collect();
        let mut clobbers = Clobbers {
            whole: scratch_registers | self.machine.scratch & Class::Integer.registers(),
            ..Clobbers::default()
        };
        let mut instruction = Instruction::new(Operation::Call, 8).with_flags(InstructionFlags::VOLATILE);
        if is_call && call.convention != ConventionNumber::ANY_REGISTER {
            let first = call.arguments.start as usize + start;
            let passed = Call { arguments: Span::new(first, first + arguments.len()), ..*call };
            let (convention, in_memory) = self.assign(&passed, scratch)?;
            let is_taken = target != PatchTarget::Nothing && !(scratch.arguments.registers & clobbers.whole).is_empty();
            if in_memory
                || is_taken
                || convention.callee_pops
                || convention.go.is_some()
                || scratch.arguments.error.is_some()
            {
                return Err(Error::new(format!("a patch point cannot make this `{}` call", call.convention)));
            }
            patch.values.extend(recorded.iter().map(|&it| self.record(it, &mut [0, 0], &mut scratch.operands)));
            self.make_room(convention, &scratch.arguments);
            self.pass_arguments(&passed, arguments, (convention, None), Anchor::Outgoing, scratch);
            let lost = self.clobbers_of(convention, scratch);
            clobbers = Clobbers { whole: clobbers.whole | lost.whole, ..lost };
            let special =
                SpecialCall { patch: Some(patch), ..self.describe_call(convention, clobbers, &scratch.arguments) };
            (instruction.displacement, instruction.clobbers) =
                (self.add_special_call(special), self.out.intern_clobbers(clobbers));
            self.take_results(instruction, (value, value), None, scratch);
            return Ok(());
        }

        self.record_in_any_registers(value, (arguments, recorded), &mut patch, &mut scratch.operands)?;
        let any = self.machine.convention(ConventionNumber::ANY_REGISTER, self.context.abi)?;
        self.make_room(any, &Default::default());
        let callee = ConventionSummary { preserved: any.preserved - clobbers.whole, stack_alignment: 16, popped: None };
        let special = SpecialCall { callee: Some(callee), patch: Some(patch), ..SpecialCall::default() };
        (instruction.displacement, instruction.clobbers) =
            (self.add_special_call(special), self.out.intern_clobbers(clobbers));
        self.emit(instruction, &scratch.operands);
        Ok(())
    }

    /// Gives the call that follows its record. Nothing in that is in a register, since the call comes between.
    fn record_statepoint(&mut self, id: u64, recorded: &[Value], scratch: &mut Scratch) -> Result<()> {
        /// The convention, the flags and the count of further values.
        const HEADER: usize = 3;
        // The optimiser removes a call that does nothing.
        let Some((_, call)) = scratch.statepoint.take().filter(|&(block, _)| block == self.block) else {
            return Ok(());
        };
        let mut values: Vec<Recorded> =
            recorded.iter().map(|&it| self.record(it, &mut [0, 0], &mut scratch.operands)).collect();
        let Some(&Recorded::Constant(count)) = values.get(HEADER - 1) else {
            return Err(Error::internal("in a statepoint", "it has no count"));
        };
        for root in &mut values[HEADER + count as usize..] {
            let Recorded::Address { slot, offset: 0 } = *root else {
                return Err(Error::internal("in a statepoint", "a root has no slot"));
            };
            *root = Recorded::Stored { slot, size: 8 };
        }
        let record = Patch { id, bytes: 0, target: PatchTarget::Nothing, values, is_call: false };
        self.out.runtime.calls[call as usize - 1].statepoint = Some(record);
        Ok(())
    }

    /// Records the result and the arguments, each in a register, and then the other values.
    fn record_in_any_registers(
        &mut self,
        call: Value,
        (arguments, recorded): (&[Value], &[Value]),
        patch: &mut Patch,
        operands: &mut Vec<Operand>,
    ) -> Result<()> {
        let mut room = self.machine.registers.map(|registers| registers.len() - UNAVAILABLE_REGISTERS);
        for value in self.function.results(call).chain(arguments.iter().copied()) {
            let ty = self.at(value).ty;
            let left = &mut room[class_of(ty) as usize];
            *left = left
                .checked_sub(1)
                .ok_or_else(|| Error::new("this `anyregcc` call has more arguments than registers"))?;
            patch.values.push(Recorded::Operand { index: operands.len(), size: ty.bytes() as u16 });
            // Overlapping keeps them out of the register through which the target is called.
            operands.push(match value == call {
                true => Operand::write(self.destination(value), width_of(ty)).overlapping(),
                false => self.read_whole(value).overlapping(),
            });
        }
        room = room.map(|left| left.min(MOST_IN_REGISTERS));
        patch.values.extend(recorded.iter().map(|&value| self.record(value, &mut room, operands)));
        Ok(())
    }

    fn read_whole(&mut self, value: Value) -> Operand {
        let ty = self.at(value).ty;
        let register = if ty == Type::I1 { (self.hooks.extend)(self, value, false) } else { self.register(value) };
        Operand::read(register, width_of(ty))
    }

    fn record(&mut self, value: Value, room: &mut [usize; 2], operands: &mut Vec<Operand>) -> Recorded {
        let (ty, constant) = (self.at(value).ty, self.unhoisted(value));
        if let Some(number) = self.function.signed_constant(constant).filter(|_| ty.is_integer_like()) {
            return Recorded::Constant(if ty == Type::I1 { number & 1 } else { number });
        }
        if let Some((anchor @ Anchor::Slot(slot), offset)) = self.anchor(constant, 0) {
            // The recipe gives the slot a place, though no instruction may name it.
            self.out.recipes.push(Instruction::new(Operation::Address, 8).anchored(anchor, 0));
            return Recorded::Address { slot, offset };
        }
        let (operand, size) = (self.read_whole(value), ty.bytes() as u16);
        if let Some(left) = room[class_of(ty) as usize].checked_sub(1) {
            room[class_of(ty) as usize] = left;
            operands.push(operand.overlapping());
            return Recorded::Operand { index: operands.len() - 1, size };
        }
        let slot = self.out.new_slot(operand.width.into(), operand.width.into());
        self.store(operand.register, operand.width, Base::Anchor(Anchor::Slot(slot)), 0);
        Recorded::Stored { slot, size }
    }

    fn patch_target(&self, target: Value) -> Result<PatchTarget> {
        let target = self.at(self.unhoisted(target));
        match target.opcode {
            Opcode::Constant if target.bits() == 0 => Ok(PatchTarget::Nothing),
            Opcode::Constant => Ok(PatchTarget::Address(target.bits())),
            Opcode::Symbol if target.offset() == 0 => Ok(PatchTarget::Symbol(self.symbol_anchor(target.symbol()))),
            _ => Err(Error::new("the target of a patch point must be null, a constant address or a function")),
        }
    }

    /// The constant behind the copy through which a loop may share it.
    fn unhoisted(&self, mut value: Value) -> Value {
        while matches!(self.at(value).opcode, Opcode::Copy | Opcode::Bitcast)
            && self.at(self.at(value).operand()).ty.is_integer_like()
        {
            value = self.at(value).operand();
        }
        value
    }
}
