//! Branch relaxation: every branch starts short and grows until it reaches.

use super::{Assembler, Conditional, Emitter, Scratch};
use crate::codegen::machine::Register;
use crate::error::{Error, Result};
use crate::ir::Block;

/// After this many rounds, branches grow as if their targets were further away, which ends any cascade quickly.
const EXACT_ROUNDS: u32 = 8;

#[derive(Clone, Copy)]
pub(super) enum GapKind {
    Branch { target: Block, test: Test },
    Padding,
}

/// When a branch is taken.
#[derive(Clone, Copy)]
pub(super) enum Test {
    Always,
    /// As the `Branch` that ends this block says, or else its inverse.
    Ending {
        block: Block,
        inverted: bool,
    },
    /// If this condition of the target's holds for the flags.
    Flags(u8),
}

/// Room in the code whose final size is not yet known.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub offset: u32,
    /// The room that it was given, which is never zero, so that every offset is clearly before or after it.
    pub room: u8,
    size: u8,
    /// How far what follows it has moved.
    shift: i32,
    pub kind: GapKind,
}

/// Maps offsets before relaxation, which must come in rising order, to final ones.
pub struct Shifter<'a> {
    gaps: &'a [Gap],
    shift: i32,
}

impl Shifter<'_> {
    #[inline]
    pub fn shift(&mut self, offset: u32) -> u32 {
        while let [gap, rest @ ..] = self.gaps
            && gap.offset < offset
        {
            (self.gaps, self.shift) = (rest, gap.shift);
        }
        offset.wrapping_add_signed(self.shift)
    }
}

impl Scratch {
    pub(super) fn shifter(&self) -> Shifter<'_> {
        Shifter { gaps: &self.gaps, shift: 0 }
    }

    pub(super) fn shift_marks(&mut self) {
        let mut shifter = Shifter { gaps: &self.gaps, shift: 0 };
        self.marks.iter_mut().for_each(|(offset, _)| *offset = shifter.shift(*offset));
    }

    #[inline]
    pub(super) fn address(&self, block: Block) -> u32 {
        let (offset, gaps_before) = self.starts[block];
        offset.wrapping_add_signed(gaps_before.checked_sub(1).map_or(0, |last| self.gaps[last as usize].shift))
    }
}

impl<'a> Emitter<'a> {
    #[inline]
    pub(super) fn leave_gap(&mut self, kind: GapKind, room: u32) {
        let offset = self.offset();
        self.scratch.gaps.push(Gap { offset, room: room as u8, size: room as u8, shift: 0, kind });
        self.scratch.code.resize((offset + room) as usize, 0);
    }

    #[inline]
    pub(super) fn leave_branch<A: Assembler>(&mut self, target: Block, test: Test) {
        let room = A::branch_size(self.conditional::<A>(test), 0).unwrap_or(A::UNIT);
        self.leave_gap(GapKind::Branch { target, test }, room);
    }

    #[inline]
    pub(super) fn conditional<A: Assembler>(&self, test: Test) -> Option<Conditional<'a>> {
        match test {
            Test::Always => None,
            Test::Ending { block, inverted } => {
                let instruction = self.function.terminator(block);
                let register =
                    self.function.operands(instruction).first().map_or(Register::NONE, |operand| operand.location);
                Some(Conditional { instruction, condition: instruction.condition ^ u8::from(inverted), register })
            }
            Test::Flags(condition) => {
                Some(Conditional { instruction: A::BRANCH_ON_FLAGS, condition, register: Register::NONE })
            }
        }
    }

    pub(super) fn relax<A: Assembler>(&mut self) -> Result<()> {
        let alignment = self.context.machine().loop_alignment;
        for round in 0u32.. {
            let mut shift: i32 = 0;
            for gap in &mut self.scratch.gaps {
                if let GapKind::Padding = gap.kind {
                    gap.size = (gap.offset.wrapping_add_signed(shift).wrapping_neg() % alignment) as u8;
                }
                shift += i32::from(gap.size) - i32::from(gap.room);
                gap.shift = shift;
            }
            let margin: i64 = if round < EXACT_ROUNDS { 1 } else { 4 };
            let (mut grew, mut shift): (bool, i32) = (false, 0);
            for index in 0..self.scratch.gaps.len() {
                let gap = self.scratch.gaps[index];
                if let GapKind::Branch { target, test } = gap.kind {
                    let distance = i64::from(self.scratch.address(target)) - i64::from(gap.offset) - i64::from(shift);
                    let branch = self.conditional::<A>(test);
                    let size = A::branch_size(branch, distance * margin).or_else(|| A::branch_size(branch, distance));
                    let size =
                        size.ok_or_else(|| Error::limit("this function is too large for its branches to cross it"))?;
                    if size > gap.size.into() {
                        (self.scratch.gaps[index].size, grew) = (size as u8, true);
                    }
                }
                shift = gap.shift;
            }
            if !grew {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn write_code<A: Assembler>(&mut self) {
        let scratch = &*self.scratch;
        let growth = scratch.gaps.last().map_or(0, |gap| gap.shift);
        let mut code: Vec<u8> = Vec::with_capacity(scratch.code.len().wrapping_add_signed(growth as isize));
        let mut copied: usize = 0;
        for gap in &scratch.gaps {
            code.extend_from_slice(&scratch.code[copied..gap.offset as usize]);
            copied = gap.offset as usize + usize::from(gap.room);
            match gap.kind {
                GapKind::Branch { target, test } => {
                    let distance = i64::from(scratch.address(target)) - code.len() as i64;
                    A::write_branch(&mut code, self.conditional::<A>(test), distance, gap.size.into());
                }
                GapKind::Padding => A::pad(&mut code, gap.size.into()),
            }
        }
        code.extend_from_slice(&scratch.code[copied..]);
        self.out.code = code;
    }
}
