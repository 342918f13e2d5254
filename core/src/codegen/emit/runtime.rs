//! What language runtimes add to a function: stack checks, calls that need more than one instruction, and the maps
//! that describe its frame.

use super::relax::Test;
use super::{Assembler, Emitter};
use crate::codegen::frame::{CheckKind, Coverage, StackCheck, State};
use crate::codegen::machine::{
    Anchor, GoRules, Instruction, Operand, Operation, Patch, Recorded, RegisterSet, SpecialCall,
};
use crate::error::{Error, Result};
use crate::image::{CallRecord, ConventionSummary, FrameStep, PointerMap, PointerSite, StackMap, StackMapLocation};
use crate::ir::Block;

/// Places that are numbered after the function's blocks.
#[derive(Clone, Copy)]
enum Label {
    Check,
    Checked,
    SlowPath,
}

pub(super) const LABELS: usize = 3;

impl Emitter<'_> {
    fn block_of(&self, label: Label) -> Block {
        Block::new(self.function.blocks.len() + label as usize)
    }

    fn set_label(&mut self, label: Label) {
        let block = self.block_of(label);
        self.scratch.starts[block] = (self.offset(), self.scratch.gaps.len() as u32);
    }

    /// Whether any block starts with more than its prologue.
    #[inline]
    pub(super) fn find_openings(&mut self) -> bool {
        let (function, pads) = (self.function, &mut self.scratch.pads);
        pads.clear();
        if function.needs.catches_from_popping {
            let invokes =
                self.layout.order.iter().filter(|&&block| function.terminator(block).operation == Operation::Call);
            pads.extend(invokes.map(|&block| function.edges(block)[1].target));
            pads.sort_unstable();
        }
        !pads.is_empty() || self.frame.check.is_some() || self.context.convention.go.is_some()
    }

    pub(super) fn open<A: Assembler>(&mut self, assembler: &mut A, block: Block) -> Result<()> {
        match block {
            Block::ENTRY => self.check_stack(assembler),
            _ if self.scratch.pads.binary_search(&block).is_ok() => self.recover_at_landing_pad(assembler),
            _ => Ok(()),
        }
    }

    /// Before control passes to code of Go's that has these rules.
    pub(super) fn restore_zero<A: Assembler>(&mut self, assembler: &mut A, rules: &GoRules) -> Result<()> {
        rules
            .zero
            .filter(|_| self.frame.disturbs_zero)
            .map_or(Ok(()), |zero| assembler.step(self, FrameStep::Zero(zero)))
    }

    fn check_stack<A: Assembler>(&mut self, assembler: &mut A) -> Result<()> {
        self.set_label(Label::Check);
        let reloads = self.context.convention.go.filter(|go| go.reloads_goroutine);
        let needs = &self.function.needs;
        if let Some(go) =
            reloads.filter(|go| self.frame.check.is_some() || needs.makes_calls || needs.pinned.contains(go.goroutine))
        {
            assembler.step(self, FrameStep::LoadGoroutine(go.goroutine))?;
        }
        if let Some(check) = &self.frame.check {
            assembler.check_stack(self, check);
        }
        self.set_label(Label::Checked);
        Ok(())
    }

    /// Branches to the slow path if the target's condition holds for the flags.
    pub fn branch_to_slow_path<A: Assembler>(&mut self, condition: u8) {
        self.leave_branch::<A>(self.block_of(Label::SlowPath), Test::Flags(condition));
    }

    pub(super) fn slow_path<A: Assembler>(&mut self, assembler: &mut A, check: &StackCheck) {
        self.set_label(Label::SlowPath);
        self.enter(State::at_entry(self.context.machine()));
        assembler.grow_stack(self, check);
        let is_checked = matches!(check.kind, CheckKind::Segmented { .. });
        self.leave_branch::<A>(self.block_of(if is_checked { Label::Checked } else { Label::Check }), Test::Always);
    }

    /// Records the pointer map of the call that Go's slow path has just made: the arguments, spilled or not.
    pub fn map_arguments(&mut self) {
        let (runtime, start) = (&self.function.runtime, self.context.machine().return_address_size());
        let spilled = runtime.homes.iter().filter(|home| home.is_pointer).map(|home| home.offset);
        let pointers = runtime.pointer_arguments.iter().copied().chain(spilled).map(|it| start + it).collect();
        self.add_pointer_site(true, pointers);
    }

    fn add_pointer_site(&mut self, is_stack_check: bool, mut pointers: Vec<u32>) {
        pointers.sort_unstable();
        let site = PointerSite { return_offset: self.offset(), is_stack_check, pointers };
        let map = || {
            Box::new(PointerMap {
                base: self.frame.pointer_base,
                pointers: self.frame.pointers.clone(),
                sites: Vec::new(),
            })
        };
        self.out.pointer_map.get_or_insert_with(map).sites.push(site);
    }

    pub(super) fn special_call<A: Assembler>(&mut self, assembler: &mut A, call: &Instruction) -> Result<()> {
        let special: &SpecialCall = &self.function.runtime.calls[call.displacement as usize - 1];
        if let Some(patch) = &special.patch {
            return self.patch(assembler, call, special, patch).map_err(|error| error.or_at(call.origin));
        }
        if let Some(go) = special.go {
            self.restore_zero(assembler, go)?;
        }
        assembler.instruction(self, call, &[])?;
        let return_offset = self.offset();
        self.out.foreign_calls.extend(special.callee.map(|callee| CallRecord { return_offset, callee }));
        if let Some(record) = &special.statepoint {
            let locations = self.locations(record, &[]);
            self.out.stack_maps.push(StackMap {
                id: record.id,
                offset: return_offset,
                locations,
                live_out: RegisterSet::EMPTY,
            });
        }
        if special.is_safepoint {
            self.add_pointer_site(false, self.frame.references_in(self.context, self.function, &special.pointer_slots));
        } else if self.context.convention.go.is_some() {
            self.add_pointer_site(
                false,
                special.pointer_slots.iter().map(|&slot| self.frame.height_of(slot)).collect(),
            );
        }
        if let Some(go) = special.go.filter(|go| go.reloads_goroutine) {
            assembler.step(self, FrameStep::LoadGoroutine(go.goroutine))?;
        }
        if let Some(popped @ 1..) = special.callee.and_then(|callee| callee.popped) {
            self.enter(self.state.after(FrameStep::Release(popped), self.context.machine()));
            self.take_steps(assembler, &[FrameStep::Allocate(popped)])?;
        }
        Ok(())
    }

    /// An exception leaves the stack pointer where the last of a chain of tail calls had it.
    fn recover_at_landing_pad<A: Assembler>(&mut self, assembler: &mut A) -> Result<()> {
        let plan = self.frame.plan;
        if !plan.frame_pointer || plan.dynamic {
            return Err(Error::new(
                "an `invoke` of a callee that pops its arguments needs a frame of fixed size with a frame pointer",
            ));
        }
        assembler.step(self, FrameStep::RecoverStackPointer(self.state.depth - self.state.row.cfa_offset as u32))?;
        plan.realign.map_or(Ok(()), |alignment| assembler.step(self, FrameStep::Realign(alignment)))
    }

    /// A return or tail call whose `immediate` says how far the argument area's bottom moves.
    pub(super) fn leave_shifted<A: Assembler>(
        &mut self,
        assembler: &mut A,
        block: Block,
        exit: &Instruction,
    ) -> Result<()> {
        if self.coverage[block] != Coverage::Outside {
            // The last step would release the room into which the arguments have grown.
            let steps = &self.frame.epilogue;
            self.take_steps(assembler, &steps[..steps.len() - usize::from(exit.immediate < 0)])?;
        }
        debug_assert!(exit.immediate > 0 || exit.operation == Operation::TailCall);
        if self.context.has(crate::ir::FunctionFlags::CLEAR_REGISTERS) {
            self.clear_before(assembler, exit);
        }
        assembler.leave_shifted(self, exit)
    }

    fn patch<A: Assembler>(
        &mut self,
        assembler: &mut A,
        call: &Instruction,
        special: &SpecialCall,
        patch: &Patch,
    ) -> Result<()> {
        let (start, operands) = (self.offset(), self.function.operands(call));
        let callee = special.callee.expect("a patch point describes its callee");
        assembler.call_patch_target(self, patch.target)?;
        let used = self.offset() - start;
        if patch.bytes < used || !patch.bytes.is_multiple_of(A::UNIT) {
            let unit = A::UNIT;
            return Err(Error::new(format!("this patch area needs at least {used} bytes, and a multiple of {unit}")));
        }
        if used != 0 {
            let preserved =
                callee.preserved - operands.iter().filter(|it| it.is_definition()).map(|it| it.location).collect();
            let callee = ConventionSummary { preserved, ..callee };
            self.out.foreign_calls.push(CallRecord { return_offset: self.offset(), callee });
        }
        A::pad(self.code(), patch.bytes - used);
        let (locations, surviving) =
            (self.locations(patch, operands), callee.preserved.with(self.context.machine().stack_pointer));
        let live_out = if patch.is_call { surviving } else { RegisterSet::EMPTY };
        self.out.stack_maps.push(StackMap { id: patch.id, offset: start, locations, live_out });
        Ok(())
    }

    fn locations(&self, patch: &Patch, operands: &[Operand]) -> Vec<StackMapLocation> {
        let locate = |value: &Recorded| match *value {
            Recorded::Operand { index, size } => {
                StackMapLocation::Register { register: operands[index].location, size }
            }
            Recorded::Stored { slot, size } => {
                let (base, offset) = self.locate(Anchor::Slot(slot));
                StackMapLocation::Indirect { base, offset, size }
            }
            Recorded::Address { slot, offset: further } => {
                let (base, offset) = self.locate(Anchor::Slot(slot));
                StackMapLocation::Direct { base, offset: offset + further }
            }
            Recorded::Constant(constant) => StackMapLocation::Constant(constant),
        };
        patch.values.iter().map(locate).collect()
    }

    /// Follows the records to where relaxation has moved their instructions.
    pub(super) fn shift_records(&mut self) {
        let (scratch, out) = (&*self.scratch, &mut *self.out);
        let shift_all = |offsets: &mut dyn Iterator<Item = &mut u32>| {
            let mut shifter = scratch.shifter();
            offsets.for_each(|offset| *offset = shifter.shift(*offset));
        };
        shift_all(&mut out.foreign_calls.iter_mut().map(|call| &mut call.return_offset));
        shift_all(&mut out.stack_maps.iter_mut().map(|map| &mut map.offset));
        shift_all(&mut out.pointer_map.iter_mut().flat_map(|map| &mut map.sites).map(|site| &mut site.return_offset));
    }
}
