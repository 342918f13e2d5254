//! Turns allocated instructions into words.

mod atomic;
mod branch;
mod frame;
mod macros;
mod runtime;
#[cfg(test)]
pub(super) mod tests;
mod writer;

pub use branch::branch_word;

use super::instruction::{Field, Form, Kind, Op, word_of};
use super::opcodes::*;
use super::{FLOAT_SCRATCH, SCRATCH, immediates};
use crate::codegen::emit::{Assembler, Conditional, Emitter, Landing};
use crate::codegen::frame::StackCheck;
use crate::codegen::machine::{
    Anchor, Class, Instruction, Operand, Operation, PatchTarget, RecipeId, Register, RegisterSet,
};
use crate::error::{Error, Result};
use crate::image::{FixupKind, FrameStep};
use crate::ir::{FunctionFlags, Slot, SymbolId};
use crate::target::Features;
use writer::Writer;

pub struct Encoder;

impl Assembler for Encoder {
    const UNIT: u32 = 4;
    const LANGUAGE: &'static crate::codegen::assemble::Language = &super::assembly::LANGUAGE;
    const BRANCH_ON_FLAGS: &'static Instruction =
        &Instruction { immediate: B_IF.word as i32, ..Instruction::new(Operation::Branch, 0) };

    #[inline]
    fn instruction(&mut self, emitter: &mut Emitter, instruction: &Instruction, _: &[Instruction]) -> Result<()> {
        let operands = emitter.function.operands(instruction);
        Writer(emitter).instruction(instruction, operands)
    }

    fn step(&mut self, emitter: &mut Emitter, step: FrameStep) -> Result<()> {
        Writer(emitter).step(step);
        Ok(())
    }

    fn landing(&mut self, emitter: &mut Emitter, landing: Landing) {
        if emitter.context.has(FunctionFlags::BRANCH_TARGETS) {
            Writer(emitter).put(if landing == Landing::Entry { BTI_C } else { BTI_J }, &[]);
        }
    }

    fn trap(&mut self, emitter: &mut Emitter) {
        Writer(emitter).put(BRK.with(1 << 5), &[]);
    }

    fn call_bare(&mut self, _: &mut Emitter, _: SymbolId) {
        unreachable!("a call would lose the link register")
    }

    fn clear(&mut self, emitter: &mut Emitter, registers: RegisterSet) {
        for register in registers.iter() {
            Writer(emitter).put(if register.class() == Class::Integer { MOVZ } else { VECTOR_IMMEDIATE }, &[register]);
        }
    }

    fn check_stack(&mut self, emitter: &mut Emitter, check: &StackCheck) {
        Writer(emitter).check_stack(check);
    }

    fn grow_stack(&mut self, emitter: &mut Emitter, check: &StackCheck) {
        Writer(emitter).grow_stack(check);
    }

    fn leave_shifted(&mut self, emitter: &mut Emitter, exit: &Instruction) -> Result<()> {
        Writer(emitter).leave_shifted(exit)
    }

    fn call_patch_target(&mut self, emitter: &mut Emitter, target: PatchTarget) -> Result<()> {
        Writer(emitter).call_patch_target(target)
    }

    #[inline]
    fn branch_size(branch: Option<Conditional>, distance: i64) -> Option<u32> {
        branch::size(branch, distance)
    }

    fn write_branch(code: &mut Vec<u8>, branch: Option<Conditional>, distance: i64, size: u32) {
        branch::write(code, branch, distance, size);
    }

    fn pad(code: &mut Vec<u8>, size: u32) {
        (0..size / 4).for_each(|_| code.extend_from_slice(&HINT.word.to_le_bytes()));
    }
}

fn scratch_of(class: Class) -> Register {
    if class == Class::Integer { SCRATCH } else { FLOAT_SCRATCH }
}

impl Writer<'_, '_> {
    fn instruction(&mut self, instruction: &Instruction, operands: &[Operand]) -> Result<()> {
        let (register, width) = (|index: usize| operands[index].location, instruction.width);
        match instruction.operation {
            Operation::Target => self.target_instruction(instruction, operands),
            Operation::Move if register(0) == register(1) => {}
            Operation::Move => self.copy(register(0), register(1), width),
            Operation::Swap => {
                let scratch = scratch_of(register(0).class());
                for (to, from) in [(scratch, register(0)), (register(0), register(1)), (register(1), scratch)] {
                    self.copy(to, from, 16);
                }
            }
            Operation::Constant => self.any_constant(register(0), instruction.wide_immediate(), width),
            Operation::Address => self.address(register(0), instruction.anchor, instruction.displacement),
            Operation::Load | Operation::Store => {
                let op = if instruction.operation == Operation::Load { LDR } else { STR };
                let op = access(op, register(0).class(), width).with(Field::D.place(register(0)));
                let base = operands.get(1).map(|base| base.location);
                self.anchored_access(op, width, base, instruction.anchor, instruction.displacement);
            }
            Operation::CopySlot => {
                self.frame_access(LDR, FLOAT_SCRATCH, width, Anchor::Slot(Slot(instruction.immediate as u32)));
                self.frame_access(STR, FLOAT_SCRATCH, width, instruction.anchor);
            }
            Operation::StoreRecipe => self.store_recipe(instruction)?,
            Operation::Call => self.call(instruction, operands, (BL, FixupKind::A64Call), BLR),
            Operation::TailCall => self.call(instruction, operands, (B, FixupKind::A64Jump), BR),
            Operation::Return => self.put(RET, &[]),
            Operation::IndirectJump => self.put(BR, &[register(0)]),
            Operation::JumpTable => self.jump_through_table(instruction, register(0)),
            other => return Err(Error::internal("while encoding", format!("no instruction for {other:?}"))),
        }
        if self.0.context.features.contains(Features::FENCED_RETURNS)
            && matches!(
                instruction.operation,
                Operation::Return | Operation::TailCall | Operation::IndirectJump | Operation::JumpTable
            )
        {
            const FULL_SYSTEM: u32 = 15 << 8;
            [DSB, ISB].into_iter().for_each(|barrier| self.put(barrier.with(FULL_SYSTEM), &[]));
        }
        Ok(())
    }

    #[inline]
    fn target_instruction(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let register = |index: usize| operands[index].location;
        match Kind::from_byte(instruction.form) {
            Kind::Plain if self.0.context.features.contains(Features::FIX_CORTEX_A53) => {
                self.word_for_cortex_a53(word_of(instruction, operands))
            }
            Kind::AtomicVectorLoad => self.atomic_vector_load(instruction, register(0), register(1)),
            Kind::Plain | Kind::AccessIndexed => self.word(word_of(instruction, operands)),
            Kind::InPlace | Kind::AccessInPlace => {
                if register(0) != register(1) {
                    self.copy(register(0), register(1), operands[0].width);
                }
                self.word(word_of(instruction, operands));
            }
            kind @ (Kind::Access | Kind::AccessPair) => {
                let has_base = instruction.scale != 0;
                let (data, base) = operands.split_at(operands.len() - usize::from(has_base));
                let op = Op { word: word_of(instruction, data), ..LDR };
                let base = base.first().map(|base| base.location);
                if kind == Kind::AccessPair {
                    return self.pair_access(op, instruction.width, base, instruction.anchor, instruction.displacement);
                }
                self.anchored_access(op, instruction.width, base, instruction.anchor, instruction.displacement);
            }
            Kind::Page => self.page(register(0), instruction.anchor, instruction.displacement),
            Kind::ThreadLocal => self.thread_local_address(instruction, register(0)),
            Kind::UpdateLoop => self.update_loop(instruction, [0, 1, 2].map(register)),
            Kind::CompareExchange => self.compare_exchange(instruction, [0, 1, 2, 3].map(register)),
            Kind::CompareExchangePair => self.compare_exchange_pair(instruction),
            Kind::Allocate => self.allocate(register(0), register(1), 1 << instruction.scale),
            Kind::CopyLoop => self.copy_loop(instruction, register(0), operands.get(1).map(|it| it.location)),
            Kind::ReturnAddress => self.return_address(register(0), register(1)),
        }
    }

    /// Erratum 835769: a 64-bit multiply-accumulate may go wrong right after a load, store or prefetch.
    fn word_for_cortex_a53(&mut self, word: u32) {
        let accumulates = word >> 24 == 0x9b && matches!(word >> 21 & 7, 0 | 1 | 5) && word >> 10 & 31 != 31;
        if accumulates && self.0.code().last().is_some_and(|top| top & 0x0a == 0x08) {
            self.put(HINT, &[]);
        }
        self.word(word);
    }

    fn any_constant(&mut self, destination: Register, bits: u64, width: u8) {
        if destination.class() == Class::Integer {
            self.constant(destination, bits, width == 8);
        } else if let Some(op) = immediates::float(width, bits) {
            self.put(op, &[destination]);
        } else {
            self.constant(SCRATCH, bits, width == 8);
            self.put(FMOV_FROM_INTEGER.doubly_wide(width == 8), &[destination, SCRATCH]);
        }
    }

    fn frame_access(&mut self, op: Op, data: Register, width: u8, anchor: Anchor) {
        self.frame_access_at(op, data, width, (anchor, 0));
    }

    fn frame_access_at(&mut self, op: Op, data: Register, width: u8, (anchor, offset): (Anchor, i32)) {
        self.anchored_access(access(op, data.class(), width).with(Field::D.place(data)), width, None, anchor, offset);
    }

    /// The recipe does not say its class, but the bits are the same in either, and only a vector is too wide for `x16`.
    fn store_recipe(&mut self, store: &Instruction) -> Result<()> {
        let (recipe, width) = (self.0.function.recipes[RecipeId(store.immediate as u32)], store.width);
        let mut data = if recipe.width == 16 { FLOAT_SCRATCH } else { SCRATCH };
        if recipe.operation == Operation::Constant && recipe.wide_immediate() == 0 && width < 16 {
            data = super::ZERO;
        } else {
            self.instruction(&recipe, &[Operand::write(crate::codegen::machine::VReg::NONE, recipe.width).at(data)])?;
        }
        let offset = i64::from(self.0.locate(store.anchor).1);
        if data == SCRATCH && !immediates::is_in_reach(offset, width) {
            self.put(FMOV_FROM_INTEGER.doubly_wide(true), &[FLOAT_SCRATCH, SCRATCH]);
            data = FLOAT_SCRATCH;
        }
        self.frame_access(STR, data, width, store.anchor);
        Ok(())
    }

    fn call(&mut self, call: &Instruction, operands: &[Operand], direct: (Op, FixupKind), indirect: Op) {
        debug_assert_eq!(indirect.form, Form::Consumes);
        match call.anchor {
            Anchor::None => self.put(indirect, &[operands[0].location]),
            Anchor::Got(_) => {
                self.address(SCRATCH, call.anchor, 0);
                self.put(indirect, &[SCRATCH]);
            }
            anchor => self.relocated(direct.0.word, direct.1, anchor, 0),
        }
    }
}
