//! Makes one access of narrow ones that lie side by side, with a byte swap if their order is big-endian.
//!
//! Both targets allow any alignment. Volatile and atomic accesses are left alone, and nothing moves past them.

mod loads;
mod stores;

use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::{Function, Opcode, Value};

/// How many offsets are followed to a base.
const MOST_OFFSETS: usize = 4;

#[derive(Default)]
pub struct Scratch {
    loads: loads::Merger,
    stores: stores::Merger,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    if !context.optimize {
        return Ok(());
    }
    let joins_bytes = [Opcode::Or, Opcode::ShiftLeft].iter().all(|&opcode| function.opcodes.contains(opcode));
    for block in function.blocks.ids() {
        if crate::ir::edit::may_run(function, flow, block) {
            all.merge.stores.run(context, function, block);
            if joins_bytes {
                all.merge.loads.run(function, block);
            }
        }
    }
    Ok(())
}

/// An address but for its constant offset.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Pointer(Value),
    /// A symbol or a slot, by its number.
    Named(Opcode, u32),
    Indexed(Value, Value, u32),
}

fn split(function: &Function, mut address: Value) -> (Base, i128) {
    let mut offset: i128 = 0;
    for _ in 0..MOST_OFFSETS {
        let instruction = &function[address];
        let [pointer, index] = instruction.pair();
        match instruction.opcode {
            Opcode::Offset => (address, offset) = (pointer, offset + i128::from(instruction.offset())),
            Opcode::Symbol | Opcode::SlotAddress => {
                let id =
                    if instruction.opcode == Opcode::Symbol { instruction.symbol().0 } else { instruction.slot().0 };
                return (Base::Named(instruction.opcode, id), offset + i128::from(instruction.offset()));
            }
            Opcode::Index => {
                return (
                    Base::Indexed(pointer, index, instruction.shift()),
                    offset + i128::from(instruction.displacement()),
                );
            }
            _ => break,
        }
    }
    (Base::Pointer(address), offset)
}
