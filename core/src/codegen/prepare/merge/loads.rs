//! Finds four or eight bytes that are loaded one by one and joined by shifts and ors.

use smallvec::SmallVec;

use super::split;
use crate::ir::edit::rewrite;
use crate::ir::{Block, Function, Instruction, Opcode, Type, Value};

/// How many instructions before the last `Or` the first load may be.
const WINDOW: usize = 64;

/// Each loaded byte, and how far it is shifted.
type Bytes = SmallVec<[(u64, Value); 8]>;

#[derive(Clone, Copy)]
struct Merged {
    root: Value,
    address: Value,
    ty: Type,
    is_swapped: bool,
    shift: u64,
}

#[derive(Default)]
pub struct Merger {
    found: Vec<Merged>,
}

impl Merger {
    pub fn run(&mut self, function: &mut Function, block: Block) {
        self.found.clear();
        let instructions = function.instructions(block);
        for (place, &value) in instructions.iter().enumerate().filter(|&(_, &it)| function[it].opcode == Opcode::Or) {
            self.found.extend(recognize(function, value, &instructions[..place]));
        }
        if self.found.is_empty() {
            return;
        }
        let mut found = self.found.iter().peekable();
        rewrite(
            function,
            block,
            |function, value| function[value].opcode == Opcode::Or,
            |cursor, value| {
                if let Some(merged) = found.next_if(|merged| merged.root == value) {
                    let mut word = cursor.load(merged.ty, merged.address, 0);
                    if merged.is_swapped {
                        word = cursor.unary(Opcode::SwapBytes, word);
                    }
                    word = cursor.resize(Opcode::ZeroExtend, word, cursor.type_of(value));
                    if merged.shift != 0 {
                        word = cursor.binary_with(Opcode::ShiftLeft, word, merged.shift);
                    }
                    cursor.function.set(value, Instruction::new(Opcode::Copy, cursor.type_of(value), &[word]));
                }
                cursor.place(value);
            },
        );
    }
}

fn recognize(function: &Function, root: Value, before: &[Value]) -> Option<Merged> {
    let (mut bytes, bits) = (Bytes::new(), function[root].ty.bits());
    if !matches!(function[root].ty, Type::I32 | Type::I64) {
        return None;
    }
    gather(function, root, (0, bits.into()), 24, &mut bytes).filter(|()| matches!(bytes.len(), 4 | 8))?;
    bytes.sort_unstable();
    let address = |index: usize| function[bytes[index].1].operand();
    let (base, lowest) = split(function, address(0));
    let step = split(function, address(1)).1 - lowest;
    let is_in_line = |index: usize| {
        bytes[index].0 == bytes[0].0 + 8 * index as u64
            && split(function, address(index)) == (base, lowest + step * index as i128)
    };
    let unchanged = before.iter().rev().take(WINDOW).take_while(|&&value| !function[value].has_effect());
    if step.abs() != 1
        || !(1..bytes.len()).all(is_in_line)
        || unchanged.filter(|&&value| bytes.iter().any(|&(_, load)| load == value)).count() != bytes.len()
    {
        return None;
    }
    let (is_swapped, ty) = (step < 0, Type::integer(8 * bytes.len() as u32));
    Some(Merged {
        root,
        address: address(if is_swapped { bytes.len() - 1 } else { 0 }),
        ty,
        is_swapped,
        shift: bytes[0].0,
    })
}

/// Lists the bytes of `value`, which lies `shift` bits up in the root, where bits from `limit` on are lost.
fn gather(function: &Function, value: Value, (shift, limit): (u64, u64), depth: u32, bytes: &mut Bytes) -> Option<()> {
    let instruction = &function[value];
    let ([left, right], depth) = (instruction.pair(), depth.checked_sub(1)?);
    let limit = limit.min(shift + u64::from(instruction.ty.bits()));
    match instruction.opcode {
        Opcode::Or => {
            [left, right].into_iter().try_for_each(|side| gather(function, side, (shift, limit), depth, bytes))
        }
        Opcode::ShiftLeft => gather(function, left, (shift + function.constant(right)?.min(64), limit), depth, bytes),
        Opcode::ZeroExtend => gather(function, left, (shift, limit), depth, bytes),
        Opcode::Load if instruction.ty == Type::I8 && shift + 8 <= limit && bytes.len() < 8 => {
            bytes.push((shift, value));
            Some(())
        }
        _ => None,
    }
}
