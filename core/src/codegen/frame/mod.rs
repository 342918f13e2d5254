//! Stack frames. This is the policy, for all targets; each target's assembler maps the [`FrameStep`]s to instructions.
//!
//! From high addresses to low, a frame holds: the return address if calls push it, the saved registers, the slots,
//! and the outgoing arguments; in a small frame with paired saves the slots come first. A frame is a value beside the
//! function, which it never changes, and the emitter writes its steps;
//! so no function can be framed twice, and the unwind rows always follow from the steps.

mod check;
mod loan;
mod plan;
mod pointers;
mod pushed_first;
mod slots;
mod steps;
mod wrap;

pub use check::{CheckKind, GO_GUARD_OFFSET, StackCheck};
pub use loan::Loan;
pub use plan::Plan;

pub use steps::{State, probe_interval};
pub use wrap::{Coverage, Wrapper};

use crate::codegen::context::{Capabilities, Context, SaveLayout};
use crate::codegen::machine::{
    Anchor, Class, FrameNeeds, MachineFunction, Operation, Register, RegisterSet, SpecialCall,
};
use crate::error::{Error, Result};
use crate::id::IdVec;
use crate::image::{ConventionSummary, FrameStep, FrameSummary};
use crate::ir::{Function, FunctionFlags, Slot};

pub const MOST_FRAME_BYTES: u64 = crate::ir::MAX_FRAME_SIZE;

#[derive(Default)]
pub struct Frame {
    pub plan: Plan,
    pub prologue: Vec<FrameStep>,
    pub epilogue: Vec<FrameStep>,
    pub saved: RegisterSet,
    /// The registers that the function must give back unchanged.
    pub preserved: RegisterSet,
    /// Where each saved register lies, as an offset from the CFA.
    pub saves: Vec<(Register, i32)>,
    /// From the CFA down to the stack pointer, before any realignment.
    pub depth: u32,
    /// The bytes of slots that lie below the stack pointer.
    pub red_zone: u32,
    /// The room for outgoing arguments, which stays at the stack pointer when that moves.
    pub outgoing: u32,
    /// What comes before the prologue, on a stack that can grow.
    pub check: Option<StackCheck>,
    /// The distances from the stack pointer up to the references in locals; in a Go function, to the pointers in
    /// locals and stack arguments.
    pub pointers: Vec<u32>,
    /// What the references' distances count from instead, where an unwinder cannot tell the stack pointer.
    pub pointer_base: Option<Register>,
    /// In a Go function: whether anything may disturb the register that Go keeps zero.
    pub disturbs_zero: bool,
    pub loan: Option<Loan>,
    /// From the CFA down to where the frame pointer points.
    frame_pointer_depth: u32,
    /// From the bottom of the frame, red zone included; `None` for a slot that nothing uses.
    offsets: IdVec<Slot, Option<u32>>,
    packer: slots::Packer,
}

impl Frame {
    /// Builds the frame of an allocated function.
    pub fn build(
        &mut self,
        context: &Context,
        ir: &Function,
        function: &mut MachineFunction,
        plan: Plan,
    ) -> Result<()> {
        self.loan = if context.can(Capabilities::VECTOR_REGISTERS) { None } else { Loan::plan(context, function) };
        self.lay_out(context, ir, function, plan)?;
        if context.has(FunctionFlags::NAKED) && !self.prologue.is_empty() {
            return Err(Error::new("this `naked` function needs a frame"));
        }
        (self.check, self.pointer_base) = (None, None);
        if !ir.roots.safepoints.is_empty() {
            self.find_references(context, ir, function)?;
        }
        if !context.convention.is_ordinary || context.has(FunctionFlags::SPLIT_STACK) {
            self.check = self.plan_check(context, function)?;
        }
        if let Some(go) = context.convention.go {
            let leaves_zero = |call: &SpecialCall| call.go.is_some_and(|callee| callee.zero.is_some());
            self.disturbs_zero =
                go.zero.is_none() || !function.runtime.calls.iter().all(leaves_zero) || uses_scratch(context, function);
            self.find_pointers(context, ir, function)?;
        }
        Ok(())
    }

    fn lay_out(&mut self, context: &Context, ir: &Function, function: &MachineFunction, plan: Plan) -> Result<()> {
        let machine = context.machine();
        let (convention, needs) = (context.convention, &function.needs);
        self.plan = plan;
        self.preserved = (convention.preserved | convention.preserved_low_half) - needs.results;
        self.choose_saved(context, function, convention.preserved);

        let stack_alignment = machine.stack_pointer_alignment;
        let call_alignment =
            needs.outgoing_alignment.max(if needs.makes_calls { convention.stack_alignment } else { 0 });
        self.outgoing =
            needs.outgoing_size.next_multiple_of(if needs.dynamic_stack { call_alignment.max(16) } else { 8 });
        if let Some(link) = machine.link_register.filter(|_| convention.go.is_some()) {
            return self.lay_out_for_go(context, ir, function, link);
        }
        let from_top = machine.prefers_frame_pointer && plan.frame_pointer && plan.realign.is_none();
        let (size, alignment) = self.pack(context, ir, function, from_top)?;
        let dynamic_alignment = if needs.dynamic_stack { 16 } else { 0 };
        let depth_alignment = (alignment as u32)
            .max(call_alignment)
            .max(stack_alignment)
            .max(dynamic_alignment)
            .min(convention.stack_alignment);
        if machine.saves == SaveLayout::PushedFirst {
            return self.lay_out_pushed_first(context, needs, size as u32, depth_alignment);
        }
        if convention.go.is_some() && (size != 0 || needs.makes_calls) {
            self.plan.frame_pointer = true;
            self.saved.insert(machine.frame_pointer);
        }
        // Where the first save moves the stack pointer, it can make room for a few slots too, above the saves. An
        // overflow there would pass no guard on its way to the caller's return address.
        let may_rise = context.optimize && self.outgoing == 0 && plan.realign.is_none() && ir.guard_slot.is_none();
        let risen = self.lay_out_saves(context, needs.headroom, may_rise.then_some((size, alignment)));
        self.offsets.iter_mut().flatten().for_each(|offset| *offset += risen.unwrap_or(0));
        let size = if risen.is_some() { 0 } else { size };
        let mut locals = (self.depth + size as u32).next_multiple_of(depth_alignment) - self.depth;
        let is_still = !needs.makes_calls && !needs.dynamic_stack && plan.realign.is_none();
        let has_red_zone = is_still
            && convention.has_red_zone
            && !context.options.no_red_zone
            && !context.can(Capabilities::THUNKED_JUMPS)
            && !context.has(FunctionFlags::NO_RED_ZONE);
        self.red_zone = if has_red_zone { locals.min(machine.red_zone) } else { 0 };
        locals -= self.red_zone;
        self.finish_steps(context, locals, needs);

        Ok(())
    }

    /// Places the slots above the outgoing arguments. Returns their end and their largest alignment.
    #[inline]
    fn pack(
        &mut self,
        context: &Context,
        ir: &Function,
        function: &MachineFunction,
        from_top: bool,
    ) -> Result<(u64, u64)> {
        match self.packer.pack(context, ir, function, self.outgoing.into(), from_top, &mut self.offsets) {
            packed @ (..=MOST_FRAME_BYTES, _) => Ok(packed),
            _ => Err(Error::limit(format!("this function's frame passes the limit of {MOST_FRAME_BYTES} bytes"))),
        }
    }

    /// Go's frame on a machine with a link register. That is saved at the stack pointer, and the frame pointer in the
    /// word below; so the top word of every frame belongs to its caller.
    fn lay_out_for_go(
        &mut self,
        context: &Context,
        ir: &Function,
        function: &MachineFunction,
        link: Register,
    ) -> Result<()> {
        const WORD: u32 = 8;
        self.outgoing = self.outgoing.max(WORD);
        let end = self.pack(context, ir, function, false)?.0 as u32;
        self.plan.frame_pointer |= end > WORD || self.saved.contains(link);
        let size = if self.plan.frame_pointer { (end + WORD).next_multiple_of(16) } else { 0 };
        (self.red_zone, self.outgoing) = (0, self.outgoing.min(size));
        self.save_for_go(context.machine(), link, size);
        Ok(())
    }

    pub fn summary(&self, context: &Context, needs: &FrameNeeds) -> FrameSummary {
        let (convention, preserved) = (context.convention, self.preserved);
        let is_like_c = convention.is_ordinary && (convention.preserved & needs.results).is_empty();
        let own = ConventionSummary { preserved, stack_alignment: convention.stack_alignment, popped: needs.popped };
        FrameSummary {
            convention: (!is_like_c).then_some(own),
            size: self.depth,
            is_variable: self.plan.dynamic || self.plan.realign.is_some(),
            is_nosplit: convention.go.is_some() && self.check.is_none(),
        }
    }

    fn choose_saved(&mut self, context: &Context, function: &MachineFunction, preserved_whole: RegisterSet) {
        let machine = context.machine();
        let mut written = RegisterSet::EMPTY;
        for clobbers in &function.clobbers {
            written |= clobbers.whole | clobbers.upper_half & preserved_whole;
        }
        self.packer.begin(function);
        for block in function.blocks.iter() {
            for instruction in &function.instructions[block.instructions.range()] {
                self.packer.count(instruction);
                for operand in function.operands(instruction) {
                    if operand.is_definition() || instruction.operation == Operation::Swap {
                        written.insert(operand.location);
                    }
                }
            }
        }
        if !(machine.scratch & self.preserved).is_empty() && uses_scratch(context, function) {
            written |= machine.scratch;
        }
        if !context.can(Capabilities::VECTOR_REGISTERS) {
            written &= Class::Integer.registers();
        }
        self.loan.iter().for_each(|loan| self.packer.count(&loan.save));
        self.saved = (written & self.preserved) - context.reserved;
        if self.plan.frame_pointer {
            self.saved.insert(machine.frame_pointer);
        }
        if self.plan.base_pointer && self.preserved.contains(machine.base_pointer) {
            self.saved.insert(machine.base_pointer);
        }
        if let Some(link) = machine.link_register
            && (function.needs.makes_calls || self.plan.frame_pointer || written.contains(link))
        {
            self.saved.insert(link);
        }
    }

    /// The register and offset of a place in the frame, between the prologue and the epilogue.
    #[inline]
    pub fn locate(&self, context: &Context, anchor: Anchor) -> (Register, i32) {
        let machine = context.machine();
        let from_cfa = |offset: i32| match self.plan.is_addressed_by_frame_pointer(machine) {
            true => (machine.frame_pointer, offset + self.frame_pointer_depth as i32),
            false => (machine.stack_pointer, offset + self.depth as i32),
        };
        match anchor {
            Anchor::Slot(slot) => {
                let offset = self.offsets[slot].expect("a slot in use has a place") as i32 - self.red_zone as i32;
                match self.plan.realign {
                    Some(_) if self.plan.base_pointer => (machine.base_pointer, offset),
                    Some(_) => (machine.stack_pointer, offset),
                    None => from_cfa(offset - self.depth as i32),
                }
            }
            Anchor::Incoming => from_cfa(0),
            _ => (machine.stack_pointer, 0),
        }
    }

    /// Where a slot or the incoming arguments lie from the CFA, unless realignment makes that vary.
    pub fn offset_from_cfa(&self, anchor: Anchor) -> Option<i32> {
        match anchor {
            Anchor::Slot(slot) if self.plan.realign.is_none() => self.offset_before_realignment(slot),
            _ => (anchor == Anchor::Incoming).then_some(0),
        }
    }

    /// Where a slot in use would lie from the CFA if realignment moved nothing.
    pub fn offset_before_realignment(&self, slot: Slot) -> Option<i32> {
        Some(self.offsets[slot]? as i32 - (self.red_zone + self.depth) as i32)
    }

    pub fn has_place(&self, slot: Slot) -> bool {
        self.offsets[slot].is_some()
    }
}

fn uses_scratch(context: &Context, function: &MachineFunction) -> bool {
    let uses = context.machine().may_use_float_scratch;
    function.instructions.iter().any(|instruction| uses(instruction, function.operands(instruction)))
}
