//! One function in machine IR.
//!
//! Selection numbers the blocks in a reverse postorder that keeps each loop contiguous, all reachable, and stores
//! their instructions in that order. Allocation gives each operand a location, makes edge arguments explicit moves,
//! and may append blocks that split edges.

use super::{Class, Clobbers, Instruction, Operand, RecipeId, RegisterSet, RuntimeFacts, VReg, VRegInfo};
use crate::id::{IdVec, Span};
use crate::image::PoolConstant;
use crate::ir::analysis::{Loop, LoopId};
use crate::ir::{Block, LabelId, Slot, SlotData, Type};

#[derive(Clone, Copy, Debug, Default)]
pub struct MachineBlock {
    /// In `instructions`. The last one is the terminator.
    pub instructions: Span,
    /// In `lists`.
    pub parameters: Span,
    /// In `edges`. Both edges of a `Branch` may have one target; a `JumpTable`'s are distinct.
    pub edges: Span,
    /// Runs per call of the function.
    pub frequency: f32,
    /// `LoopId::NONE` outside all loops.
    pub innermost_loop: LoopId,
    /// The immediate dominator, as selection left the graph.
    pub dominator: Block,
    /// The assignments to source variables that happen in it, for the debugger. A copy of the block keeps them, and
    /// any other new block has none.
    pub assignments: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct MachineEdge {
    pub target: Block,
    /// In `lists`, one per parameter of the target and at least as wide; `VReg::NONE` for an undefined value.
    pub arguments: Span,
    pub probability: f32,
}

/// The registers that an allocator may choose freely.
#[derive(Clone, Debug, Default)]
pub struct Allocatable {
    pub set: RegisterSet,
    /// The same registers by class, cheapest first: those that need no saving lead.
    pub order: [Vec<super::Register>; 2],
    /// Those that cost a save and a restore the first time that they are used.
    pub preserved: RegisterSet,
    /// Those that may be borrowed for one instruction whose fixed operands and clobbers leave too few of `set`.
    pub reserve: RegisterSet,
}

/// Where a value lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Nowhere,
    Register(super::Register),
    Slot(Slot),
}

/// What selection learns that shapes the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    /// Calls other than tail calls.
    pub makes_calls: bool,
    /// The stack pointer moves at run time.
    pub dynamic_stack: bool,
    /// Something reads the frame pointer.
    pub frame_address: bool,
    /// A call may return twice, so no spill slot is shared and the frame is not shrink-wrapped.
    pub returns_twice: bool,
    pub outgoing_size: u32,
    pub outgoing_alignment: u32,
    /// The registers that carry this function's results, which it does not preserve.
    pub results: RegisterSet,
    /// Registers that the code names, and that the frame therefore cannot keep for itself.
    pub pinned: RegisterSet,
    /// A convention takes the frame pointer's register, so a frame pointer that is only asked for is left out.
    pub lends_frame_pointer: bool,
    /// The registers that hold arguments on entry.
    pub arguments: RegisterSet,
    pub incoming_size: u32,
    /// The bytes of arguments that the function removes, if its convention has it remove them.
    pub popped: Option<u32>,
    /// Room at the top of the frame, into which the argument area may grow.
    pub headroom: u32,
    /// A callee removes its arguments, and by tail calls may change how many there are.
    pub calls_popping: bool,
    /// Such a callee may throw to a landing pad.
    pub catches_from_popping: bool,
}

#[derive(Clone, Debug, Default)]
pub struct MachineFunction {
    pub blocks: IdVec<Block, MachineBlock>,
    /// Each loop's `blocks` are block numbers.
    pub loops: IdVec<LoopId, Loop>,
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    pub edges: Vec<MachineEdge>,
    pub lists: Vec<VReg>,
    /// After allocation, and parallel to `lists`: where each block parameter is when its block is entered.
    pub parameter_places: Vec<Place>,
    pub registers: IdVec<VReg, VRegInfo>,
    /// Each takes one operand, its destination, which is not stored.
    pub recipes: IdVec<RecipeId, Instruction>,
    pub clobbers: Vec<Clobbers>,
    /// The IR's slots under the same numbers, then those that selection and allocation add.
    pub slots: IdVec<Slot, SlotData>,
    pub constants: Vec<PoolConstant>,
    /// For each table, the block that jumps through it and its part of `table_entries`.
    pub jump_tables: Vec<(Block, Span)>,
    /// Each counts within the edges of its table's block.
    pub table_entries: Vec<u32>,
    pub labels: Vec<(LabelId, Block)>,
    pub assemblies: Vec<super::InlineAssembly>,
    pub needs: FrameNeeds,
    pub runtime: RuntimeFacts,
    /// How many blocks selection made.
    pub selected_blocks: usize,
}

impl MachineFunction {
    /// Empties the function and keeps its memory.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.loops.clear();
        self.instructions.clear();
        self.operands.clear();
        self.edges.clear();
        self.lists.clear();
        self.parameter_places.clear();
        self.registers.clear();
        self.recipes.clear();
        self.clobbers.clear();
        self.clobbers.push(Clobbers::default());
        self.slots.clear();
        self.constants.clear();
        self.jump_tables.clear();
        self.table_entries.clear();
        self.labels.clear();
        self.assemblies.clear();
        self.needs = FrameNeeds::default();
        self.runtime.clear();
    }

    #[inline]
    pub fn new_register(&mut self, class: Class, width: u8) -> VReg {
        self.registers.push(VRegInfo { class, width, is_floating: false, recipe: RecipeId::NONE })
    }

    pub fn new_slot(&mut self, size: u64, alignment: u64) -> Slot {
        self.slots.push(SlotData::new(size, alignment, Type::VOID))
    }

    /// Pools `operands` and gives them to `instruction`, which is not placed.
    #[inline]
    pub fn with_operands(&mut self, instruction: Instruction, operands: &[Operand]) -> Instruction {
        let first_operand = self.operands.len() as u32;
        self.operands.extend_from_slice(operands);
        Instruction { first_operand, operand_count: operands.len() as u16, ..instruction }
    }

    /// Appends a copy of an allocated block, with the same successors.
    pub fn copy_block(&mut self, block: Block) -> Block {
        let data = self.blocks[block];
        let (instructions, edges, parameters) = (self.instructions.len(), self.edges.len(), self.lists.len());
        for index in data.instructions.range() {
            let (instruction, first_operand) = (self.instructions[index], self.operands.len() as u32);
            self.operands.extend_from_within(instruction.operand_range());
            self.instructions.push(Instruction { first_operand, ..instruction });
        }
        self.edges.extend_from_within(data.edges.range());
        self.lists.extend_from_within(data.parameters.range());
        self.parameter_places.resize(parameters, Place::Nowhere);
        self.parameter_places.extend_from_within(data.parameters.range());
        self.blocks.push(MachineBlock {
            instructions: Span::new(instructions, self.instructions.len()),
            parameters: Span::new(parameters, self.lists.len()),
            edges: Span::new(edges, self.edges.len()),
            ..data
        })
    }

    /// The index for `Instruction::clobbers`.
    pub fn intern_clobbers(&mut self, clobbers: Clobbers) -> u16 {
        let known = self.clobbers.iter().position(|&known| known == clobbers);
        known.unwrap_or_else(|| {
            self.clobbers.push(clobbers);
            self.clobbers.len() - 1
        }) as u16
    }

    #[inline]
    pub fn operands(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.operand_range()]
    }

    #[inline]
    pub fn clobbers(&self, instruction: &Instruction) -> Clobbers {
        self.clobbers[usize::from(instruction.clobbers)]
    }

    #[inline]
    pub fn instructions(&self, block: Block) -> &[Instruction] {
        &self.instructions[self.blocks[block].instructions.range()]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> &Instruction {
        &self.instructions[self.blocks[block].instructions.end as usize - 1]
    }

    #[inline]
    pub fn parameters(&self, block: Block) -> &[VReg] {
        &self.lists[self.blocks[block].parameters.range()]
    }

    #[inline]
    pub fn edges(&self, block: Block) -> &[MachineEdge] {
        &self.edges[self.blocks[block].edges.range()]
    }

    #[inline]
    pub fn edge_arguments(&self, edge: &MachineEdge) -> &[VReg] {
        &self.lists[edge.arguments.range()]
    }
}
