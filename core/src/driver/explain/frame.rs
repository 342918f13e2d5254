//! What each byte of a frame is for.

use std::cmp::Reverse;

use super::values::Values;
use crate::codegen::context::Context;
use crate::codegen::frame::Coverage;
use crate::codegen::machine::Anchor;
use crate::driver::Memory;
use crate::image::FrameStep;
use crate::ir::Block;

#[derive(Default)]
pub struct FrameTable {
    /// From the CFA down to the stack pointer, before any realignment.
    pub size: u32,
    pub has_frame_pointer: bool,
    /// Why it has one, or none.
    pub frame_pointer_reason: &'static str,
    pub realignment: Option<u32>,
    pub red_zone: u32,
    /// Some paths run without the frame.
    pub is_shrink_wrapped: bool,
    /// From high addresses to low, with no gaps.
    pub regions: Vec<Region>,
}

#[derive(Default)]
pub struct Region {
    pub kind: &'static str,
    /// From the CFA.
    pub offset: i32,
    pub size: u32,
    /// The saved register, or the slot and how the code addresses it.
    pub name: String,
    pub values: Vec<usize>,
}

impl Region {
    fn new(kind: &'static str, offset: i32, size: u32) -> Region {
        Region { kind, offset, size, ..Region::default() }
    }
}

impl FrameTable {
    pub(super) fn new(context: &Context, memory: &Memory, values: &Values, first_spill_slot: usize) -> FrameTable {
        let (frame, function) = (&memory.frame, &memory.machine);
        let return_address = context.machine().return_address_size();
        let mut regions = vec![
            Region::new("return address", -(return_address as i32), return_address),
            Region::new("outgoing arguments", -(frame.depth as i32), frame.outgoing),
        ];
        for &(register, offset) in &frame.saves {
            let width = frame.prologue.iter().find_map(|step| match step {
                FrameStep::Save(it) if it.first == register || it.second == Some(register) => Some(it.width.into()),
                _ => None,
            });
            let name = context.name_of(register);
            regions.push(Region { name, ..Region::new("saved register", offset, width.unwrap_or(8)) });
        }
        for (slot, data) in function.slots.entries() {
            let Some(offset) = frame.offset_before_realignment(slot) else { continue };
            let kind = match slot.index() {
                index if index >= first_spill_slot => "spill slot",
                _ if memory.function.guard_slot == Some(slot) => "stack guard",
                _ => "local",
            };
            let (base, displacement) = frame.locate(context, Anchor::Slot(slot));
            let name = format!("{slot:?} at {}{displacement:+}", context.name_of(base));
            let values = values.of_slot.get(&slot).cloned().unwrap_or_default();
            regions.push(Region { name, values, ..Region::new(kind, offset, data.size.max(1) as u32) });
        }
        FrameTable {
            size: frame.depth,
            has_frame_pointer: frame.plan.frame_pointer,
            frame_pointer_reason: frame_pointer_reason(context, memory),
            realignment: frame.plan.realign,
            red_zone: frame.red_zone,
            is_shrink_wrapped: !frame.prologue.is_empty() && memory.wrapper.coverage[Block::ENTRY] == Coverage::Outside,
            regions: with_padding(regions, -((frame.depth + frame.red_zone) as i32)),
        }
    }
}

fn frame_pointer_reason(context: &Context, memory: &Memory) -> &'static str {
    let (plan, needs) = (&memory.frame.plan, &memory.machine.needs);
    match context.options.frame_pointer {
        _ if !plan.frame_pointer && needs.lends_frame_pointer => "a convention takes its register",
        _ if !plan.frame_pointer => "nothing needs one",
        _ if context.convention.go.is_some() => "every Go frame has one",
        _ if needs.dynamic_stack => "the stack pointer moves at run time",
        _ if plan.realign.is_some() => "the stack is realigned",
        _ if needs.frame_address => "the code reads the frame's address",
        _ if needs.calls_popping => "a callee pops its arguments",
        Some(_) => "--frame-pointer asks for one",
        None => "the function's attributes or convention ask for one",
    }
}

fn with_padding(mut regions: Vec<Region>, bottom: i32) -> Vec<Region> {
    regions.retain(|region| region.size > 0);
    regions.sort_by_key(|region| Reverse(region.offset));
    let (mut all, mut top): (Vec<Region>, i32) = (Vec::new(), 0);
    for region in regions.into_iter().chain([Region::new("", bottom, 0)]) {
        let end = region.offset + region.size as i32;
        all.extend((end < top).then(|| Region::new("padding", end, (top - end) as u32)));
        top = region.offset;
        all.extend((region.size > 0).then_some(region));
    }
    all
}
