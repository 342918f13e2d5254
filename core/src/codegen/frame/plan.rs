//! What must be decided before allocation: which registers the frame keeps for itself.

use crate::codegen::context::{Context, Machine};
use crate::codegen::machine::{Allocatable, MachineFunction, Register, RegisterSet};
use crate::error::{Error, Result};
use crate::ir::FunctionFlags;
use crate::options::FramePointer;

#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    pub frame_pointer: bool,
    pub base_pointer: bool,
    /// The alignment that the prologue forces on the stack pointer.
    pub realign: Option<u32>,
    /// The stack pointer moves at run time.
    pub dynamic: bool,
    /// A leaf that makes no frame record still leaves its caller's chain intact.
    reserves_frame_pointer: bool,
    /// The register in which Go keeps the goroutine.
    goroutine: Option<Register>,
}

impl Plan {
    pub fn new(context: &Context, function: &MachineFunction) -> Result<Plan> {
        let (attributes, needs, convention) = (&context.header.attributes, &function.needs, context.convention);
        if let Some(go) = convention.go {
            // The frame decides on its pointer once it knows whether it is empty.
            let goroutine = Some(go.goroutine);
            return Ok(Plan {
                frame_pointer: needs.frame_address,
                reserves_frame_pointer: true,
                goroutine,
                ..Plan::default()
            });
        }
        let slots = function.slots.iter().map(|slot| slot.alignment.min(1 << 30) as u32).max().unwrap_or(0);
        let wanted = slots.max(needs.outgoing_alignment).max(attributes.stack_alignment);
        // Instructions may read a spilled vector straight from its slot, which must then be aligned.
        let may_spill_vectors = convention.stack_alignment < 16 && function.registers.iter().any(|it| it.width >= 16);
        let wanted =
            wanted.max(if may_spill_vectors && context.module.flags.stack_alignment.is_some() { 16 } else { 0 });
        let distrusts_caller = attributes.stack_alignment != 0 || context.has(FunctionFlags::REALIGN_STACK);
        let realign = (wanted > convention.stack_alignment || distrusts_caller).then_some(wanted.max(16));
        let stated = context.options.frame_pointer.unwrap_or(attributes.frame_pointer);
        let policy = match () {
            () if context.has(FunctionFlags::NAKED) || needs.lends_frame_pointer => FramePointer::None,
            // After a tail call that changed the number of arguments, an unwinder finds the wrong stack pointer here.
            () if needs.calls_popping => FramePointer::All,
            () => stated,
        };
        let asked = policy == FramePointer::All || policy == FramePointer::NonLeaf && needs.makes_calls;
        let frame_pointer = asked || needs.dynamic_stack || needs.frame_address || realign.is_some();
        let plan = Plan {
            frame_pointer,
            base_pointer: needs.dynamic_stack && realign.is_some(),
            realign,
            dynamic: needs.dynamic_stack,
            reserves_frame_pointer: frame_pointer || policy != FramePointer::None,
            goroutine: None,
        };
        let in_use = Plan { reserves_frame_pointer: frame_pointer, ..plan }.reserved(context.machine());
        match (in_use & needs.pinned).first().map(|register| context.name_of(register)) {
            Some(name) => Err(Error::new(format!("this function's frame needs {name}, which its code uses otherwise"))),
            None => Ok(plan),
        }
    }

    pub(super) fn is_addressed_by_frame_pointer(&self, machine: &Machine) -> bool {
        self.frame_pointer && (self.dynamic || self.realign.is_some() || machine.prefers_frame_pointer)
    }

    /// The registers that the frame keeps from the allocator.
    pub fn reserved(&self, machine: &Machine) -> RegisterSet {
        let kept = [(self.reserves_frame_pointer, machine.frame_pointer), (self.base_pointer, machine.base_pointer)];
        kept.into_iter().filter_map(|(is_kept, register)| is_kept.then_some(register)).chain(self.goroutine).collect()
    }

    pub fn list_allocatable(&self, context: &Context, allocatable: &mut Allocatable) {
        let (machine, convention) = (context.machine(), context.convention);
        let (preserved, reserved) =
            (convention.preserved | convention.preserved_low_half, self.reserved(machine) | context.reserved);
        allocatable.set = RegisterSet::EMPTY;
        allocatable.reserve = machine.registers.iter().copied().flatten().copied().collect::<RegisterSet>() - reserved;
        for (order, registers) in allocatable.order.iter_mut().zip(machine.registers) {
            let usable = || registers.iter().copied().filter(|&register| !reserved.contains(register));
            order.clear();
            order.extend(usable().filter(|&register| !preserved.contains(register)));
            let free = order.len();
            order.extend(usable().filter(|&register| preserved.contains(register)));
            if let Some(limit) = context.options.registers.map(usize::from).filter(|&limit| limit < order.len()) {
                // A limit keeps some of each kind, so that values can still cross calls in registers.
                let kept_preserved = (limit / 2).min(order.len() - free).max(limit.saturating_sub(free));
                order.drain(limit - kept_preserved..free);
                order.truncate(limit);
            }
            allocatable.set |= order.iter().copied().collect();
        }
        allocatable.preserved = allocatable.set & preserved;
    }
}
