//! Has an addition, subtraction or mask set the flags that a comparison beside it would. Requires SSA.

use super::super::ZERO;
use super::super::instruction::{Condition, Field, Kind, SETS_FLAGS};
use super::super::opcodes::{ADC, B_IF, SUBS};
use super::NOTHING;
use super::access::{Effect, effect};
use crate::codegen::machine::{Instruction, InstructionFlags, MachineFunction, Operation};

/// How many instructions may lie between the two.
const WINDOW: usize = 6;
const WIDE: u32 = 1 << 31;
const USES_FLAGS: InstructionFlags = SETS_FLAGS.union(InstructionFlags::READS_FLAGS);

pub fn is_comparison(function: &MachineFunction, instruction: &Instruction) -> bool {
    instruction.flags == SETS_FLAGS
        && Kind::of(instruction) == Some(Kind::Plain)
        && function.operands(instruction).first().is_some_and(|first| !first.is_definition())
}

/// The word of an instruction's twin that sets the flags.
fn setting_flags(instruction: &Instruction) -> Option<u32> {
    let word = instruction.immediate as u32;
    match (word >> 23 & 0x3f, word >> 29 & 3) {
        _ if Kind::of(instruction) != Some(Kind::Plain) || !instruction.flags.is_empty() => None,
        (0x16 | 0x17 | 0x22, _) => Some(word | 1 << 29),
        (0x14 | 0x15 | 0x24, 0) => Some(word | 3 << 29),
        _ => None,
    }
}

pub fn fuse_comparisons(function: &mut MachineFunction) {
    for block in function.blocks.ids() {
        let range = function.blocks[block].instructions.range();
        for index in range.clone() {
            if !is_comparison(function, &function.instructions[index]) {
                continue;
            }
            let is_neutral = |&place: &usize| {
                let instruction = &function.instructions[place];
                !instruction.flags.intersects(USES_FLAGS) && effect(function, instruction) != Effect::Unknown
            };
            let earlier = (range.start..index).rev().take(WINDOW).take_while(is_neutral);
            let mut candidates = earlier.chain((index + 1..range.end).take(WINDOW));
            if let Some((place, word)) = candidates.find_map(|place| Some((place, fused(function, index, place)?))) {
                let setter = function.instructions[place].with_immediate(word as i32).with_flags(SETS_FLAGS);
                function.instructions[place.max(index)] = NOTHING;
                function.instructions[place.min(index)] = setter;
            }
        }
    }
}

/// The word with which the instruction at `place` also does the work of the comparison at `index`.
fn fused(function: &MachineFunction, index: usize, place: usize) -> Option<u32> {
    let (comparison, candidate) = (&function.instructions[index], &function.instructions[place]);
    let (word, compared) = (setting_flags(candidate)?, function.operands(comparison));
    let (result, sources) = function.operands(candidate).split_first()?;
    let compares = |word: u32| comparison.immediate as u32 == word | Field::D.place(ZERO);
    if compares(word) && sources.iter().map(|it| it.register).eq(compared.iter().map(|it| it.register)) {
        return Some(word);
    }
    if !compares(SUBS.arithmetic_immediate(0).word | word & WIDE) || compared[0].register != result.register {
        return None;
    }
    // A comparison with zero agrees with the operation on the zero and sign flags alone.
    let reader = function.instructions[index + 1..].iter().find(|it| it.flags.intersects(USES_FLAGS))?;
    let condition = match reader.operation {
        Operation::Branch if reader.immediate as u32 == B_IF.word => reader.condition,
        _ if reader.immediate as u32 & 0x1fe0_0000 == ADC.word => return None,
        _ => (reader.immediate >> 12 & 15) as u8,
    };
    [Condition::Equal, Condition::Minus].iter().any(|&it| it as u8 == condition & !1).then_some(word)
}
