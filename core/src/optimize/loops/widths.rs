//! Finds the operations of a vector loop that can have narrower lanes, since only their low bits are used. C widens
//! every byte to an `int`, which would take four times the registers.

use rustc_hash::FxHashMap;

use crate::ir::{Function, Kind, Opcode, Type, Value};

#[derive(Default)]
pub struct Widths(FxHashMap<Value, Type>);

impl Widths {
    /// `operations` are in order, and one that none of them uses is wanted whole.
    pub fn new(function: &Function, operations: &[Value]) -> Widths {
        use Opcode::*;
        let (mut widths, mut wanted): (Widths, FxHashMap<Value, u32>) = Default::default();
        for &value in operations.iter().rev() {
            let (instruction, full) = (&function[value], function[value].ty.bits());
            let used = wanted.get(&value).map_or(full, |&bits| bits.min(full));
            let amount =
                || function.constant(instruction.right()).and_then(|amount| u8::try_from(amount).ok()).map(u32::from);
            // Few processors multiply or shift bytes.
            let needed = match instruction.opcode {
                _ if instruction.ty.kind() != Kind::Integer || full < 8 => None,
                Add | Subtract | And | Or | Xor | Select | Truncate | ZeroExtend | SignExtend => Some(used),
                Multiply => Some(used.max(16)),
                ShiftLeft => amount().map(|amount| used.max(amount + 1).max(16)),
                ShiftRightLogical | ShiftRightArithmetic => amount().map(|amount| (used + amount).max(16)),
                _ => None,
            };
            let width =
                needed.map(u32::next_power_of_two).filter(|&width| width < full || instruction.opcode == Truncate);
            widths.0.extend(width.filter(|&width| width < full).map(|width| (value, Type::integer(width))));
            for &operand in function.operands(value) {
                let bits = wanted.entry(operand).or_default();
                *bits = width.unwrap_or(u32::MAX).max(*bits);
            }
        }
        widths
    }

    /// The type of the lanes that hold `value`.
    pub fn lane(&self, function: &Function, value: Value) -> Type {
        self.0.get(&value).copied().unwrap_or(function[value].ty)
    }

    /// The type of the lanes in which `user` takes its operand number `place`.
    pub fn operand_lane(&self, function: &Function, user: Value, place: usize) -> Type {
        let (opcode, operand) = (function[user].opcode, function.operands(user)[place]);
        let is_as_it_comes = opcode.is_conversion() || opcode == Opcode::Select && place == 0;
        self.0.get(&user).copied().filter(|_| !is_as_it_comes).unwrap_or_else(|| self.lane(function, operand))
    }
}
