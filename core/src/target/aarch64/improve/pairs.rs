//! Merges loads, and stores, of neighbouring memory into `ldp` and `stp`.
//!
//! A load moves up to its partner and a store moves down, so no value is needed earlier than it was.

use smallvec::SmallVec;

use super::super::immediates::is_pair_offset;
use super::super::instruction::{Field, Fields, Kind, Writeback};
use super::super::opcodes::STR;
use super::NOTHING;
use super::access::{Access, Effect, effect, share_register};
use crate::codegen::context::Context;
use crate::codegen::frame::Frame;
use crate::codegen::machine::{Anchor, Instruction, MachineFunction, Operand};

/// How many instructions on a partner may be.
const WINDOW: usize = 12;

/// The frame, once there is one. Only then can different slots be neighbours.
type Framed<'a> = Option<(&'a Context<'a>, &'a Frame)>;

pub fn form_pairs(function: &mut MachineFunction, framed: Framed) {
    for block in function.blocks.ids() {
        let range = function.blocks[block].instructions.range();
        for index in range.clone() {
            if let Some(first) = Access::of(function, &function.instructions[index])
                && (first.width >= 4 || first.data.is_none())
                && (framed.is_none() || first.base.is_none())
                && (first.data.is_none() || is_in_reach(framed, &first))
            {
                find_partner(function, framed, first, index, range.end.min(index + WINDOW));
            }
        }
    }
}

/// How far it lies from its base register. Until there is a frame, slots count from zero.
fn offset_of(framed: Framed, access: &Access) -> i64 {
    let framed = framed.filter(|_| access.anchor != Anchor::Incoming);
    let anchor = framed.map_or(0, |(context, frame)| frame.locate(context, access.anchor).1);
    i64::from(anchor) + i64::from(access.displacement)
}

/// Whether a pair could have it as either half. In a large frame most slots lie too far away.
fn is_in_reach(framed: Framed, access: &Access) -> bool {
    let offset = offset_of(framed, access);
    is_pair_offset(offset, access.width) || is_pair_offset(offset - i64::from(access.width), access.width)
}

/// How far `second` lies above `first`, if that is known.
fn distance(framed: Framed, first: &Access, second: &Access) -> Option<i64> {
    let between_anchors = match (first.base, second.base, first.anchor, second.anchor) {
        (Some(first), Some(second), ..) => share_register(&first, &second).then_some(0)?,
        _ if first.anchor == second.anchor => 0,
        (.., Anchor::Slot(_), Anchor::Slot(_)) => {
            let (context, frame) = framed?;
            frame.locate(context, second.anchor).1 - frame.locate(context, first.anchor).1
        }
        _ => return None,
    };
    Some(i64::from(between_anchors) + i64::from(second.displacement) - i64::from(first.displacement))
}

fn may_overlap(framed: Framed, first: &Access, second: &Access) -> bool {
    match distance(framed, first, second) {
        Some(distance) => -i64::from(second.width) < distance && distance < i64::from(first.width),
        None => first.base.is_some() || second.base.is_some(),
    }
}

fn find_partner(function: &mut MachineFunction, framed: Framed, first: Access, index: usize, end: usize) {
    for later in index + 1..end {
        let instruction = &function.instructions[later];
        if let Some(second) = Access::of(function, instruction)
            && second.op.word == first.op.word
            && let Some(distance) = distance(framed, &first, &second).filter(|it| it.abs() == first.width.into())
        {
            let (moved, kept, dropped) = if first.loads() { (second, index, later) } else { (first, later, index) };
            let (low, high) = if distance > 0 { (first, second) } else { (second, first) };
            if function.instructions[index + 1..later].iter().all(|it| may_pass(function, framed, &moved, it))
                && let Some(merged) = merge(function, framed, low, high)
            {
                function.instructions[kept] = Instruction { origin: function.instructions[kept].origin, ..merged };
                function.instructions[dropped] = NOTHING;
                return;
            }
        } else if effect(function, instruction) == Effect::Unknown {
            return;
        }
    }
}

fn may_pass(function: &MachineFunction, framed: Framed, moved: &Access, other: &Instruction) -> bool {
    let conflicts = |operand: &Operand| {
        let shares = |own: Option<Operand>| own.is_some_and(|own| share_register(&own, operand));
        shares(moved.data) && (moved.loads() || operand.is_definition())
    };
    let keeps_memory = match effect(function, other) {
        Effect::Registers => true,
        Effect::Loads if moved.loads() => true,
        _ => Access::of(function, other).is_some_and(|other| !may_overlap(framed, moved, &other)),
    };
    keeps_memory && !function.operands(other).iter().any(conflicts)
}

fn merge(function: &mut MachineFunction, framed: Framed, low: Access, high: Access) -> Option<Instruction> {
    let offset = offset_of(framed, &low);
    let (kind, width, word) = match (low.data, high.data) {
        (None, None) if low.width < 8 && (offset < 256 || offset % (2 * i64::from(low.width)) == 0) => {
            (Kind::Access, 2 * low.width, STR.sized(2 * low.width).word)
        }
        (Some(first), Some(second)) if low.loads() && share_register(&first, &second) => return None,
        _ if low.width < 4 || !is_pair_offset(offset, low.width) => return None,
        _ => (Kind::AccessPair, low.width, low.op.paired(0, Writeback::None).word),
    };
    let (mut fields, mut operands) = (Fields::new(word), SmallVec::<[Operand; 3]>::new());
    for (data, field) in [(low.data, Field::D), (high.data, Field::A)] {
        match data {
            // What has a recipe may never be loaded here at all.
            Some(data)
                if framed.is_none() && low.loads() && function.registers[data.register].recipe.get().is_some() =>
            {
                return None;
            }
            Some(data) => {
                fields.operand(field);
                operands.push(data);
            }
            None if kind == Kind::AccessPair || field == Field::D => fields.zero(field),
            None => {}
        }
    }
    operands.extend(low.base);
    let merged = Instruction { scale: low.base.is_some().into(), ..kind.instruction(width) };
    Some(function.with_operands(fields.apply(merged).anchored(low.anchor, low.displacement), &operands))
}
