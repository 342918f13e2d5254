//! Drops the instructions that nothing reads.
//!
//! Selection would skip them too, but it counts their operands as used, and then folds no load or address. That matters
//! once parts have been fused, which leaves two dead instructions beside each live one. Linear.

use crate::id::IdVec;
use crate::ir::edit::retain;
use crate::ir::{Function, OpcodeClass, Type, Value};

pub fn sweep(function: &mut Function) {
    let mut uses: IdVec<Value, u32> = IdVec::default();
    uses.reset(function.values.len(), 0);
    for block in function.blocks.ids() {
        let operands = function.instructions(block).iter().flat_map(|&value| function.operands(value));
        let arguments = function.edges(block).iter().flat_map(|edge| function.edge_arguments(edge));
        operands.chain(arguments).for_each(|&value| uses[value] += 1);
    }
    let placed = function.blocks.ids().flat_map(|block| function.instructions(block)).copied();
    let mut dead: Vec<Value> = placed.filter(|&value| uses[value] == 0 && is_removable(function, value)).collect();
    while let Some(value) = dead.pop() {
        for &operand in function.operands(value) {
            uses[operand] -= 1;
            if uses[operand] == 0 && is_removable(function, operand) {
                dead.push(operand);
            }
        }
    }
    for block in function.blocks.ids() {
        retain(function, block, |function, value| uses[value] != 0 || !is_removable(function, value));
    }
}

/// The uses of a tuple are those of its results, which are not counted.
fn is_removable(function: &Function, value: Value) -> bool {
    let instruction = &function[value];
    matches!(instruction.opcode.class(), OpcodeClass::Pure | OpcodeClass::Read)
        && !instruction.has_effect()
        && instruction.ty != Type::TUPLE
}
