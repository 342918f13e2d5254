//! What an allocator records for `explain`: why each live range was split, and the spill code that came of it.
//!
//! Nothing here is made unless `Scratch::trace` is present, and no decision reads it. Points count the instructions
//! that selection made. Costs are frequencies: runs per call of the function.

use rustc_hash::FxHashMap;

use super::color::Round;
use super::parallel::Move;
use super::plan::{Phase, Point};
use crate::codegen::machine::{MachineFunction, VReg};
use crate::ir::Slot;

#[derive(Debug, Default)]
pub struct Trace {
    /// Empty unless colouring was tried.
    pub rounds: Vec<Round>,
    /// Whether the colouring was used.
    pub is_colored: bool,
    pub spilling: Spilling,
    /// In the order of the code. The jumps of the blocks that split edges count on from the last instruction.
    pub moves: Vec<(Point, Move)>,
    /// The operands that an instruction reads straight from a slot.
    pub folded: Vec<(Point, VReg, Slot)>,
    /// The slot that breaks cycles of moves.
    pub spare: Slot,
}

/// The decisions of the round of colouring that succeeded, or of the linear scan.
#[derive(Debug, Default)]
pub struct Spilling {
    pub splits: Vec<Split>,
    pub stores: FxHashMap<VReg, StoreCosts>,
}

/// A place where a value that is still needed leaves its register, or does not get one.
#[derive(Clone, Debug)]
pub struct Split {
    pub value: VReg,
    pub point: Point,
    pub cause: Cause,
    /// It goes to another register, not to its slot.
    pub is_move: bool,
    /// The values that were preferred to it, each with the figure that `cause` gives for it.
    pub rivals: Vec<(VReg, f32)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// Too few registers: the value whose next use is farthest goes. The distance is in instructions.
    FarthestUse { registers: usize, distance: u32 },
    /// As `FarthestUse`, at a loop's header, which leaves some registers for the loop's temporaries.
    CrowdedLoop { registers: usize, distance: u32 },
    /// Too few registers: the value whose interval ends last goes, after any that can be recomputed.
    LongestInterval { registers: usize, distance: u32 },
    /// It arrives in a fixed register or as a parameter when no register is free.
    NoneFree { registers: usize },
    /// It crosses a call, and no preserved register was reserved for it.
    NotCalleeSaved(CallCosts),
    /// It crosses a call in a register that the call destroys.
    CallClobbers,
    /// An instruction demands or destroys its register.
    Constraint,
    /// It was in a register outside the allocatable ones, which is lent for one instruction.
    Borrowed,
    /// Where paths join, loading it on the edges that lack it costs more than is expected to be saved.
    Join { loads: f32, need: f32 },
    /// As `Join`, at a loop's header. `lost` is the share of the trips that make a call.
    LoopHeader { loads: f32, need: f32, lost: f32 },
    /// The loop does not use it.
    UnusedInLoop,
    /// Some predecessor does not have it in a register.
    MissingOnEdge,
    /// It is the argument of a block parameter that lives in the same slot.
    Argument { parameter: VReg },
    /// The frame begins here, and with it the use of preserved registers.
    FrameStart,
    /// An earlier round found no colour for it or for a neighbour.
    Uncolored,
    /// More values are live than liveness tracks.
    Untracked { limit: u32 },
}

/// What decided that a value gets no preserved register.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CallCosts {
    /// How many allocatable registers would keep it through a call.
    pub preserved: usize,
    /// The stores and reloads that one of them would save.
    pub benefit: f32,
    /// The benefit, discounted by the calls that it crosses. The highest chooses first.
    pub priority: f32,
    /// Of saving and restoring one more register.
    pub save_cost: f32,
}

/// The two ways to store a spilled value, of which the cheaper is taken.
#[derive(Clone, Copy, Debug)]
pub struct StoreCosts {
    pub once: f32,
    pub at_each_split: f32,
}

impl Split {
    pub(super) fn new(value: VReg, point: Point, cause: Cause) -> Split {
        Split { value, point, cause, is_move: false, rivals: Vec::new() }
    }

    /// A split at the instruction `index`: after it if it has the value as an operand, and else before it.
    pub(super) fn at(function: &MachineFunction, value: VReg, index: usize, cause: Cause) -> Split {
        let is_operand = function.operands(&function.instructions[index]).iter().any(|it| it.register == value);
        Split::new(value, Point::new(index, if is_operand { Phase::After } else { Phase::Entry }), cause)
    }
}
