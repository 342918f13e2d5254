//! The sequences that language runtimes expect: Go's stack check, exits that move the arguments, and patch points.

use super::super::instruction::Condition;
use super::super::opcodes::*;
use super::super::{LINK, MACRO_SCRATCH, SCRATCH, STACK_POINTER, ZERO, immediates};
use super::Encoder;
use super::frame::COMPARE_STACK_POINTER;
use super::writer::{LDR_64, Writer};
use crate::codegen::frame::{CheckKind, GO_GUARD_OFFSET, StackCheck, State};
use crate::codegen::machine::{Anchor, Instruction, PatchTarget, Register};
use crate::error::{Error, Result};
use crate::image::{FixupKind, UnwindRow};

/// Gives `morestack` the function's own return address.
const CALLER: Register = Register::integer(3);

impl Writer<'_, '_> {
    pub(super) fn check_stack(&mut self, check: &StackCheck) {
        let CheckKind::Go { rules, may_wrap } = check.kind else { unreachable!("only Go's stacks grow on AArch64") };
        if may_wrap {
            let subtract = SUBS.wide(true);
            if let Some(bits) = immediates::arithmetic(check.distance.into()) {
                self.put(subtract.arithmetic_immediate(bits), &[MACRO_SCRATCH, STACK_POINTER]);
            } else {
                self.constant(MACRO_SCRATCH, check.distance.into(), true);
                self.put(subtract.extended(64, false, 0), &[MACRO_SCRATCH, STACK_POINTER, MACRO_SCRATCH]);
            }
            self.0.branch_to_slow_path::<Encoder>(Condition::Lower as u8);
        } else if check.distance != 0 {
            self.add(MACRO_SCRATCH, STACK_POINTER, -i64::from(check.distance));
        }
        self.put(LDR_64.with((GO_GUARD_OFFSET as u32 / 8) << 10), &[SCRATCH, rules.goroutine]);
        let end = if check.distance == 0 { STACK_POINTER } else { MACRO_SCRATCH };
        self.put(COMPARE_STACK_POINTER, &[ZERO, end, SCRATCH]);
        self.0.branch_to_slow_path::<Encoder>(Condition::LowerOrSame as u8);
    }

    pub(super) fn grow_stack(&mut self, check: &StackCheck) {
        let homes = &self.0.function.runtime.homes;
        homes
            .iter()
            .for_each(|it| self.frame_access_at(STR, it.register, it.width, (Anchor::Incoming, it.offset as i32)));
        self.copy(CALLER, LINK, 8);
        self.relocated(BL.word, FixupKind::A64Call, Anchor::Symbol(check.grow), 0);
        self.0.map_arguments();
        homes
            .iter()
            .for_each(|it| self.frame_access_at(LDR, it.register, it.width, (Anchor::Incoming, it.offset as i32)));
    }

    pub(super) fn leave_shifted(&mut self, exit: &Instruction) -> Result<()> {
        let state = self.0.state();
        let distance = i64::from(state.depth) + i64::from(exit.immediate);
        if distance != 0 {
            self.add(STACK_POINTER, STACK_POINTER, distance);
            self.0.enter(State { row: UnwindRow { cfa_offset: -exit.immediate, ..state.row }, ..state });
        }
        self.instruction(exit, self.0.function.operands(exit))
    }

    pub(super) fn call_patch_target(&mut self, target: PatchTarget) -> Result<()> {
        match target {
            PatchTarget::Nothing => return Ok(()),
            PatchTarget::Address(address) => {
                if address >> 48 != 0 {
                    return Err(Error::new("the target of a patch point must fit in 48 bits"));
                }
                // Always three instructions, which a runtime may overwrite with another address.
                for (op, piece) in [(MOVZ, 2u32), (MOVK, 1), (MOVK, 0)] {
                    let bits = (address >> (16 * piece)) as u32 & 0xffff;
                    self.put(op.wide(true).with(piece << 21 | bits << 5), &[SCRATCH]);
                }
            }
            PatchTarget::Symbol(anchor) => self.address(SCRATCH, anchor, 0),
        }
        self.put(BLR, &[SCRATCH]);
        Ok(())
    }
}
