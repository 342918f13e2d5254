//! Folds the step of a pointer into an access through it, as pre- or post-indexing. Requires SSA.

use std::ops::Range;

use smallvec::SmallVec;

use super::super::immediates::{is_pair_offset, is_unscaled_offset};
use super::super::instruction::{Field, Kind, Op, Writeback};
use super::super::opcodes::{ADD, LDR};
use super::NOTHING;
use super::access::{Effect, effect};
use crate::codegen::machine::{Anchor, Instruction, MachineFunction, Operand, VReg};
use crate::id::IdVec;

/// How many instructions may lie between the step and the access.
const WINDOW: usize = 16;

/// `new = old + amount`.
#[derive(Clone, Copy)]
struct Increment {
    new: Operand,
    old: Operand,
    amount: i32,
}

impl Increment {
    #[inline]
    fn of(function: &MachineFunction, instruction: &Instruction) -> Option<Increment> {
        const SUBTRACTS: u32 = 1 << 30;
        let word = instruction.immediate as u32;
        if word & !(SUBTRACTS | 0x3ff << 10) != ADD.wide(true).arithmetic_immediate(0).word {
            return None;
        }
        let (Some(Kind::Plain), &[new, old]) = (Kind::of(instruction), function.operands(instruction)) else {
            return None;
        };
        let size = (word >> 10 & 0x3ff) as i32;
        Some(Increment { new, old, amount: if word & SUBTRACTS == 0 { size } else { -size } })
    }
}

pub fn fold_increments(function: &mut MachineFunction) {
    let mut last_uses: IdVec<VReg, u32> = IdVec::default();
    for block in function.blocks.ids() {
        let range = function.blocks[block].instructions.range();
        for index in range.clone() {
            let Some(step) = Increment::of(function, &function.instructions[index]) else { continue };
            let window = range.start.max(index.saturating_sub(WINDOW))..range.end.min(index + WINDOW);
            let Some((place, writeback)) = find_access(function, step, index, window) else { continue };
            if last_uses.is_empty() {
                find_last_uses(function, &mut last_uses);
            }
            // While the old pointer lives on, a move would only take the addition's place.
            if last_uses[step.old.register] as usize <= place.max(index) {
                function.instructions[place] = with_writeback(function, function.instructions[place], step, writeback);
                function.instructions[index] = NOTHING;
                last_uses[step.old.register] = place as u32;
            }
        }
    }
}

fn find_last_uses(function: &MachineFunction, last_uses: &mut IdVec<VReg, u32>) {
    last_uses.reset(function.registers.len(), 0);
    for (block, data) in function.blocks.entries() {
        for index in data.instructions.range() {
            for operand in function.operands(&function.instructions[index]) {
                last_uses[operand.register] = index as u32;
            }
        }
        for argument in function.edges(block).iter().flat_map(|edge| function.edge_arguments(edge)) {
            if let Some(argument) = argument.get() {
                last_uses[argument] = data.instructions.end - 1;
            }
        }
    }
}

/// The access that can take the step: the first use of the new pointer, or else the last use of the old before that.
fn find_access(
    function: &MachineFunction,
    step: Increment,
    index: usize,
    window: Range<usize>,
) -> Option<(usize, Writeback)> {
    let names = |place: usize, pointer: Operand| {
        function.operands(&function.instructions[place]).iter().any(|operand| operand.register == pointer.register)
    };
    let is_open = |&place: &usize| effect(function, &function.instructions[place]) != Effect::Unknown;
    let end = (index + 1..window.end).find(|place| names(*place, step.new) || !is_open(place)).unwrap_or(window.end);
    if end < window.end && displacement_from(function, &function.instructions[end], step.new, step.amount) == Some(0) {
        return Some((end, Writeback::Before));
    }
    let mut earlier = (window.start..end).rev().filter(|&place| place != index).take_while(is_open);
    let place = earlier.find(|&place| names(place, step.old))?;
    match displacement_from(function, &function.instructions[place], step.old, step.amount)? {
        0 => Some((place, Writeback::After)),
        displacement => (displacement == step.amount).then_some((place, Writeback::Before)),
    }
}

/// The displacement of an access that has `pointer` as its base alone and could step it by `amount`.
fn displacement_from(function: &MachineFunction, access: &Instruction, pointer: Operand, amount: i32) -> Option<i32> {
    let reaches = match Kind::of(access)? {
        Kind::Access => is_unscaled_offset(amount.into()),
        Kind::AccessPair => is_pair_offset(amount.into(), access.width),
        _ => false,
    };
    let (base, data) = function.operands(access).split_last()?;
    let is_base = base.register == pointer.register && data.iter().all(|data| data.register != pointer.register);
    (reaches && is_base && access.anchor == Anchor::None).then_some(access.displacement)
}

fn with_writeback(
    function: &mut MachineFunction,
    access: Instruction,
    step: Increment,
    writeback: Writeback,
) -> Instruction {
    let op = Op { word: access.immediate as u32, ..LDR };
    let op = match Kind::of(&access) {
        Some(Kind::AccessPair) => op.pair_at(step.amount / i32::from(access.width), writeback),
        _ => op.unscaled(step.amount, writeback),
    };
    let mut operands: SmallVec<[Operand; 4]> = SmallVec::from_slice(&[step.new, step.old.tied()]);
    let data = &function.operands(&access)[..usize::from(access.operand_count) - 1];
    operands.extend(data.iter().map(|&data| if data.is_definition() { data } else { data.overlapping() }));
    let code = access.code << 4 | Field::N as u16;
    let form = Kind::AccessInPlace as u8;
    function.with_operands(Instruction { form, code, immediate: op.word as i32, displacement: 0, ..access }, &operands)
}
