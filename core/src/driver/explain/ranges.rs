//! Live ranges and pressure as selection leaves them, whichever allocator follows.
//!
//! Each use is followed backwards to its definition, so the time is that of the blocks where values are live.

use super::values::Values;
use crate::codegen::machine::{MachineFunction, VReg};
use crate::id::IdVec;
use crate::ir::Block;

#[derive(Clone, Default)]
struct Occurrences {
    /// Each is a block and the index of an instruction.
    definition: Option<(Block, u32)>,
    uses: Vec<(Block, u32)>,
}

/// Gives each value its ranges, and each instruction its pressure. Returns the highest pressure in each class.
pub fn measure(function: &MachineFunction, values: &mut Values) -> [usize; 2] {
    let mut occurrences: IdVec<VReg, Occurrences> = IdVec::default();
    occurrences.reset(function.registers.len(), Occurrences::default());
    let mut predecessors: Vec<Vec<Block>> = vec![Vec::new(); function.blocks.len()];
    for (block, data) in function.blocks.entries() {
        for &parameter in function.parameters(block) {
            occurrences[parameter].definition = Some((block, data.instructions.start));
        }
        for (instruction, index) in function.instructions(block).iter().zip(data.instructions.start..) {
            for operand in function.operands(instruction) {
                match operand.is_definition() {
                    true => occurrences[operand.register].definition = Some((block, index)),
                    false => occurrences[operand.register].uses.push((block, index)),
                }
            }
        }
        for edge in function.edges(block) {
            predecessors[edge.target.index()].push(block);
            for argument in function.edge_arguments(edge).iter().filter_map(|argument| argument.get()) {
                occurrences[argument].uses.push((block, data.instructions.end));
            }
        }
    }

    let mut entered_by: Vec<VReg> = vec![VReg::NONE; function.blocks.len()];
    let mut changes: Vec<[isize; 2]> = vec![[0; 2]; function.instructions.len() + 1];
    for register in function.registers.ids() {
        let Occurrences { definition: Some((home, defined_at)), mut uses } = std::mem::take(&mut occurrences[register])
        else {
            continue;
        };
        let mut ranges = vec![(defined_at, defined_at + 1)];
        while let Some((block, end)) = uses.pop() {
            ranges.push((if block == home { defined_at } else { function.blocks[block].instructions.start }, end));
            if block != home && std::mem::replace(&mut entered_by[block.index()], register) != register {
                uses.extend(predecessors[block.index()].iter().map(|&it| (it, function.blocks[it].instructions.end)));
            }
        }
        ranges.retain(|(start, end)| start < end);
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        ranges.shrink_to_fit();
        let info = function.registers[register];
        for &(start, end) in ranges.iter().filter(|_| info.recipe.get().is_none()) {
            changes[start as usize][info.class as usize] += 1;
            changes[end as usize][info.class as usize] -= 1;
        }
        values.list[values.of_register[register]].ranges = ranges;
    }
    let mut live = [0isize; 2];
    for change in changes {
        live = [live[0] + change[0], live[1] + change[1]];
        values.pressures.push(live.map(|count| count as usize));
    }
    [0, 1].map(|class| values.pressures.iter().map(|pressure| pressure[class]).max().unwrap_or(0))
}
