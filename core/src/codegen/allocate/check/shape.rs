//! The parts of the proof that need no dataflow: the program is still the same, and each operand is where it may be.

use super::Proof;
use crate::codegen::machine::{Allocatable, Anchor, Instruction, MachineFunction, Operand, Operation, Register, Role};
use crate::ir::Block;

/// Inserted instructions have their operands at the end of the pool.
pub fn is_inserted(original: &MachineFunction, instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::CopySlot | Operation::StoreRecipe)
        || instruction.operand_count > 0 && instruction.first_operand as usize >= original.operands.len()
}

fn ensure(holds: bool, otherwise: &str) -> Proof {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

pub fn check_block(original: &MachineFunction, function: &MachineFunction, block: Block) -> Proof {
    let instructions = function.instructions(block);
    ensure(!is_inserted(original, function.terminator(block)), "code follows the terminator")?;
    ensure(instructions[1..].iter().all(|it| it.operation != Operation::Receive), "code precedes a Receive")?;
    let mut kept = instructions.iter().filter(|it| !is_inserted(original, it)).peekable();
    if block.index() >= original.blocks.len() {
        return ensure(kept.map(|it| it.operation).eq([Operation::Jump]), "a split edge holds more than moves");
    }
    for before in original.instructions(block) {
        let is_same = |after: &&Instruction| {
            let key = |operand: &Operand| (operand.register, operand.role, operand.fixed);
            let is_folded = function.operands(after).iter().any(|operand| operand.location == Register::MEMORY);
            before.is_like(&if is_folded { after.anchored(Anchor::None, 0) } else { **after })
                && original.operands(before).iter().map(key).eq(function.operands(after).iter().map(key))
        };
        let may_go = match original.operands(before) {
            [only] => only.is_definition() && original.registers[only.register].recipe.get().is_some(),
            _ => before.operation == Operation::Move,
        };
        ensure(kept.next_if(is_same).is_some() || may_go, "an instruction was lost or changed")?;
    }
    ensure(kept.next().is_none(), "an instruction was added")?;
    let (before, after) = (original.edges(block), function.edges(block));
    let same_edges = before.iter().zip(after).all(|(before, after)| {
        let is_split = after.target.index() >= original.blocks.len();
        let last = if is_split { &function.edges(after.target)[0] } else { after };
        last.target == before.target && function.edge_arguments(last) == original.edge_arguments(before)
    });
    ensure(same_edges && before.len() == after.len(), "an edge was changed")
}

pub fn check_operands(
    function: &MachineFunction,
    registers: &Allocatable,
    instruction: &Instruction,
    is_inserted: bool,
) -> Proof {
    let operands = function.operands(instruction);
    let in_memory = operands.iter().filter(|operand| operand.location == Register::MEMORY);
    ensure(in_memory.clone().count() <= 1, "two operands are in memory")?;
    ensure(in_memory.clone().all(|it| it.role.contains(Role::MAY_BE_MEMORY)), "an operand may not be in memory")?;
    let clobbers = function.clobbers(instruction);
    let is_constrained = instruction.clobbers != 0 || operands.iter().any(|it| it.fixed != Register::NONE);
    let free = if is_constrained { registers.set | registers.reserve } else { registers.set };
    for (number, operand) in operands.iter().enumerate().filter(|(_, it)| it.location != Register::MEMORY) {
        let (info, location) = (function.registers[operand.register], operand.location);
        ensure(location.get().is_some_and(|it| it.class() == info.class), "an operand has no register of its class")?;
        if is_inserted {
            continue;
        }
        match operand.fixed.get() {
            Some(fixed) => ensure(location == fixed, "an operand is not in its fixed register")?,
            None => {
                ensure(free.contains(location), "an operand's register is not allocatable")?;
                let is_lost =
                    operand.role.contains(Role::OVERLAPS) && clobbers.for_width(info.width).contains(location);
                ensure(!is_lost, "an overlapping operand is clobbered")?;
            }
        }
        let mut sharers = operands[..number].iter().filter(|other| other.location == location);
        ensure(sharers.all(|other| may_share(operand, other)), "two operands may not share their register")?;
    }
    Ok(())
}

fn may_share(first: &Operand, second: &Operand) -> bool {
    match (first.is_definition(), second.is_definition()) {
        (true, true) => false,
        (false, false) => true,
        _ => match (first.fixed.get(), second.fixed.get()) {
            (Some(_), Some(_)) => true,
            (None, None) => !(first.role | second.role).contains(Role::OVERLAPS),
            _ => false,
        },
    }
}
