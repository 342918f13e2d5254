//! Writes a framed and ordered function as bytes, with its relocations, unwind rows and call sites.
//!
//! Each branch first gets the room of its shortest form. Relaxation then grows those that do not reach, and everything
//! recorded on the way is shifted to match. Unwind rows come from the frame state of each block, in layout order.

mod hardening;
mod holes;
mod relax;
mod runtime;

use crate::codegen::assemble::Language;
use crate::codegen::context::Context;
use crate::codegen::debug::Mark;
use crate::codegen::frame::{Coverage, Frame, StackCheck, State};
use crate::codegen::layout::Layout;
use crate::codegen::machine::{
    Anchor, Instruction, InstructionFlags, MachineFunction, Operation, PatchTarget, Register, RegisterSet,
};
use crate::error::Result;
use crate::id::IdVec;
use crate::image::{CallSite, CompiledFunction, FixupKind, FrameStep, Relocation, RelocationTarget};
use crate::ir::{Block, FunctionFlags, HandlerId, SymbolId};
use crate::options::CodeModel;
use relax::{Gap, GapKind, Test};

/// A conditional branch, as the assembler needs it.
#[derive(Clone, Copy)]
pub struct Conditional<'a> {
    pub instruction: &'a Instruction,
    /// The instruction's own condition, or its inverse.
    pub condition: u8,
    /// The location of its operand, if it has one.
    pub register: Register,
}

/// A place to which control can come indirectly, and which branch protection may want marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landing {
    Entry,
    /// The target of a computed goto, a landing pad, or the return from `setjmp`.
    Indirect,
    JumpTable,
}

/// What a target adds to the emitter. A branch of `None` is an unconditional jump, and a distance runs from the
/// start of the branch to its target.
pub trait Assembler {
    /// The size of the shortest instruction.
    const UNIT: u32;
    const LANGUAGE: &'static Language;
    /// A `Branch` on the flags, but for its condition.
    const BRANCH_ON_FLAGS: &'static Instruction;

    /// Encodes anything but `Nothing`, `Receive`, `Jump`, `Branch` and `Unreachable`. `following` is the rest of the block.
    fn instruction(
        &mut self,
        emitter: &mut Emitter,
        instruction: &Instruction,
        following: &[Instruction],
    ) -> Result<()>;
    /// Comes before the call, return or tail call with this index, and before its epilogue.
    fn prepare_transfer(&mut self, _: &mut Emitter, _index: u32) {}
    fn step(&mut self, emitter: &mut Emitter, step: FrameStep) -> Result<()>;
    fn landing(&mut self, emitter: &mut Emitter, landing: Landing);
    fn trap(&mut self, emitter: &mut Emitter);

    /// Calls a routine that keeps every register, from outside the frame.
    fn call_bare(&mut self, emitter: &mut Emitter, callee: SymbolId);

    fn clear(&mut self, emitter: &mut Emitter, registers: RegisterSet);
    /// Compares the stack with its limit, and leaves through [`Emitter::branch_to_slow_path`] if it is too low.
    fn check_stack(&mut self, emitter: &mut Emitter, check: &StackCheck);
    /// The slow path, but for its last jump.
    fn grow_stack(&mut self, emitter: &mut Emitter, check: &StackCheck);
    /// A return or tail call that moves the bottom of the argument area, once the registers are restored.
    fn leave_shifted(&mut self, emitter: &mut Emitter, exit: &Instruction) -> Result<()>;
    fn call_patch_target(&mut self, emitter: &mut Emitter, target: PatchTarget) -> Result<()>;
    /// The size of the shortest form that reaches, if any does.
    fn branch_size(branch: Option<Conditional>, distance: i64) -> Option<u32>;
    /// Appends exactly `size` bytes, a size that `branch_size` gave for this distance or a longer one.
    fn write_branch(code: &mut Vec<u8>, branch: Option<Conditional>, distance: i64, size: u32);
    fn pad(code: &mut Vec<u8>, size: u32);
}

#[derive(Default)]
pub struct Scratch {
    code: Vec<u8>,
    relocations: Vec<Relocation>,
    gaps: Vec<Gap>,
    /// Each block's offset before relaxation, and how many gaps come before it.
    starts: IdVec<Block, (u32, u32)>,
    landings: IdVec<Block, Option<Landing>>,
    /// Each invoke's range, landing pad and handler.
    invokes: Vec<(u32, u32, Block, HandlerId)>,
    /// The landing pads at which the stack pointer must be recovered, sorted.
    pads: Vec<Block>,
    /// Where each block and instruction starts, in a function that has debug information.
    pub marks: Vec<(u32, Mark)>,
    /// The function has debug information.
    pub is_described: bool,
    /// Fills `marks` for a function without debug information too.
    pub always_marks: bool,
}

pub struct Emitter<'a> {
    pub context: &'a Context<'a>,
    pub function: &'a MachineFunction,
    pub frame: &'a Frame,
    layout: &'a Layout,
    coverage: &'a IdVec<Block, Coverage>,
    scratch: &'a mut Scratch,
    out: &'a mut CompiledFunction,
    state: State,
    /// Cleared at each exit, but for those that it needs.
    to_clear: RegisterSet,
}

pub fn emit(
    context: &Context,
    run: fn(&mut Emitter) -> Result<()>,
    function: &MachineFunction,
    (frame, coverage): (&Frame, &IdVec<Block, Coverage>),
    layout: &Layout,
    scratch: &mut Scratch,
    out: &mut CompiledFunction,
) -> Result<()> {
    scratch.code.clear();
    scratch.relocations.clear();
    scratch.gaps.clear();
    scratch.invokes.clear();
    scratch.marks.clear();
    scratch.starts.reset(function.blocks.len() + runtime::LABELS, (0, 0));
    let state = State::at_entry(context.machine());
    run(&mut Emitter { context, function, frame, layout, coverage, scratch, out, state, to_clear: RegisterSet::EMPTY })
}

impl<'a> Emitter<'a> {
    #[inline]
    pub fn code(&mut self) -> &mut Vec<u8> {
        &mut self.scratch.code
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.scratch.code.len() as u32
    }

    #[inline]
    pub fn relocate(&mut self, offset: u32, kind: FixupKind, target: RelocationTarget, addend: i32) {
        self.scratch.relocations.push(Relocation { offset, kind, target, addend });
    }

    /// What a relocation names for an anchor that lies outside the frame.
    #[inline]
    pub fn relocation_target(anchor: Anchor) -> Option<RelocationTarget> {
        match anchor {
            Anchor::Symbol(symbol) | Anchor::Got(symbol) => Some(RelocationTarget::Symbol(symbol)),
            Anchor::Label(label) => Some(RelocationTarget::Label(label)),
            Anchor::Constant(index) => Some(RelocationTarget::Constant(index)),
            Anchor::JumpTable(index) => Some(RelocationTarget::JumpTable(index)),
            Anchor::None | Anchor::Slot(_) | Anchor::Incoming | Anchor::Outgoing => None,
        }
    }

    /// The register and offset of an anchor in the frame.
    #[inline]
    pub fn locate(&self, anchor: Anchor) -> (Register, i32) {
        match anchor {
            // Outside the frame, arguments are the only part of the stack in use.
            Anchor::Incoming if self.state.row.cfa_register == self.context.machine().stack_pointer => {
                (self.state.row.cfa_register, self.state.row.cfa_offset)
            }
            _ => self.frame.locate(self.context, anchor),
        }
    }

    pub fn run<A: Assembler>(&mut self, assembler: &mut A) -> Result<()> {
        let machine = self.context.machine();
        let outside = State::at_entry(machine);
        let inside = self.frame.prologue.iter().fold(outside, |state, &step| state.after(step, machine));
        self.find_landings();
        if self.context.has(FunctionFlags::CLEAR_REGISTERS) {
            self.to_clear = self.registers_to_clear();
        }
        let has_openings = self.find_openings();
        let order: &[Block] = &self.layout.order;
        for (place, &block) in order.iter().enumerate() {
            if self.layout.blocks[block].is_aligned {
                self.leave_gap(GapKind::Padding, A::UNIT);
            }
            self.scratch.starts[block] = (self.offset(), self.scratch.gaps.len() as u32);
            self.enter(if self.coverage[block] == Coverage::Inside { inside } else { outside });
            self.mark(Mark::Block(block));
            if let Some(landing) = self.scratch.landings[block] {
                assembler.landing(self, landing);
            }
            if block == Block::ENTRY {
                self.open_for_tracing(assembler);
            }
            if has_openings {
                self.open(assembler, block)?;
            }
            if self.coverage[block] == Coverage::Opens {
                self.open_frame(assembler)?;
            }
            let next = order.get(place + 1).copied().unwrap_or(Block::NONE);
            let mut copied = Some(block);
            while let Some(block) = copied {
                copied = self.block(assembler, block, next)?.inspect(|&copy| self.mark(Mark::Block(copy)));
            }
        }
        self.mark(Mark::End);
        if let Some(check) = &self.frame.check {
            self.slow_path(assembler, check);
        }
        if self.out.holes.is_empty() {
            self.relax::<A>()?;
            self.write_code::<A>();
        } else {
            self.leave_holes::<A>();
        }
        self.finish::<A>();
        Ok(())
    }

    #[inline]
    fn mark(&mut self, mark: Mark) {
        if self.scratch.is_described || self.scratch.always_marks {
            self.scratch.marks.push((self.offset(), mark));
        }
    }

    fn find_landings(&mut self) {
        let (function, landings) = (self.function, &mut self.scratch.landings);
        landings.reset(function.blocks.len(), None);
        if !self.context.module.flags.protect_branches && !self.context.has(FunctionFlags::BRANCH_TARGETS) {
            return;
        }
        for &(block, _) in &function.jump_tables {
            function.edges(block).iter().for_each(|edge| landings[edge.target] = Some(Landing::JumpTable));
        }
        for &block in &self.layout.order {
            let indirect = match function.terminator(block).operation {
                Operation::IndirectJump => function.edges(block),
                Operation::Call => &function.edges(block)[1..],
                _ => &[],
            };
            indirect.iter().for_each(|edge| landings[edge.target] = Some(Landing::Indirect));
        }
        landings[Block::ENTRY] = Some(Landing::Entry);
    }

    /// Writes a block's instructions. Returns a block whose copy must follow.
    fn block<A: Assembler>(&mut self, assembler: &mut A, block: Block, next: Block) -> Result<Option<Block>> {
        let (function, start) = (self.function, self.offset());
        let (mut rest, edges) = (function.instructions(block), function.edges(block));
        while let [instruction, following @ ..] = rest {
            let index = function.blocks[block].instructions.end - rest.len() as u32;
            self.mark(Mark::Instruction(index));
            rest = following;
            if matches!(instruction.operation, Operation::Call | Operation::Return | Operation::TailCall) {
                assembler.prepare_transfer(self, index);
            }
            match instruction.operation {
                Operation::Nothing | Operation::Receive => {}
                Operation::Assembly if instruction.immediate == 0 => {}
                Operation::Assembly => {
                    self.inline_assembly::<A>(&function.assemblies[instruction.immediate as usize - 1])?
                }
                Operation::Jump => return Ok(self.jump::<A>(edges[0].target, next)),
                Operation::Branch => return Ok(self.branch::<A>(block, next)),
                // Without this, the block's address would be that of whatever follows.
                Operation::Unreachable if self.offset() == start || self.context.options.trap_unreachable => {
                    assembler.trap(self)
                }
                // The return address of a call that does not return must still lie in its block.
                Operation::Unreachable if self.context.platform().unwinder_reads_code => assembler.trap(self),
                Operation::Unreachable => {}
                Operation::Return | Operation::TailCall if instruction.immediate != 0 => {
                    self.leave_shifted(assembler, block, instruction)?;
                }
                Operation::Return | Operation::TailCall => {
                    if let Some(go) = self.context.convention.go {
                        self.restore_zero(assembler, go)?;
                    }
                    // An unwinder would take the function to have left already, and pass its landing pad by.
                    if self.context.platform().unwinder_reads_code
                        && self.scratch.invokes.last().is_some_and(|invoke| invoke.1 == self.offset())
                    {
                        A::pad(self.code(), A::UNIT);
                    }
                    if self.coverage[block] != Coverage::Outside {
                        self.take_steps(assembler, &self.frame.epilogue)?;
                    }
                    if self.context.has(FunctionFlags::CLEAR_REGISTERS) {
                        self.clear_before(assembler, instruction);
                    }
                    assembler.instruction(self, instruction, following)?;
                }
                Operation::Call => {
                    let before = self.offset();
                    match instruction.displacement {
                        0 => assembler.instruction(self, instruction, following)?,
                        _ => self.special_call(assembler, instruction)?,
                    }
                    let after = self.offset();
                    if instruction.flags.contains(InstructionFlags::RETURNS_TWICE) {
                        self.out.second_returns.push(after);
                        assembler.landing(self, Landing::Indirect);
                    }
                    if following.is_empty() {
                        self.scratch.invokes.push((
                            before,
                            after,
                            edges[1].target,
                            HandlerId(instruction.immediate as u32),
                        ));
                        return Ok(self.jump::<A>(edges[0].target, next));
                    }
                }
                Operation::CopySlot | Operation::StoreRecipe if self.frame.loan.is_some() => {
                    for step in self.frame.loan.into_iter().flat_map(|loan| loan.expand(function, instruction)) {
                        assembler.instruction(self, &step, following)?;
                    }
                }
                _ => assembler.instruction(self, instruction, following)?,
            }
        }
        Ok(None)
    }

    fn jump<A: Assembler>(&mut self, target: Block, next: Block) -> Option<Block> {
        if target != next {
            if self.layout.blocks[target].is_copied {
                return Some(target);
            }
            self.leave_branch::<A>(target, Test::Always);
        }
        None
    }

    fn branch<A: Assembler>(&mut self, block: Block, next: Block) -> Option<Block> {
        let edges = self.function.edges(block);
        let (first, second) = (edges[0], edges[1]);
        let inverted = first.target == next || second.target != next && second.probability > first.probability;
        let (taken, other) = if inverted { (second.target, first.target) } else { (first.target, second.target) };
        if taken != other {
            self.leave_branch::<A>(taken, Test::Ending { block, inverted });
        }
        self.jump::<A>(other, next)
    }

    fn open_frame<A: Assembler>(&mut self, assembler: &mut A) -> Result<()> {
        self.out.unwind.prologue.reserve_exact(self.frame.prologue.len());
        for &step in &self.frame.prologue {
            self.take_steps(assembler, &[step])?;
            self.out.unwind.prologue.push((self.offset(), step));
        }
        Ok(())
    }

    fn take_steps<A: Assembler>(&mut self, assembler: &mut A, steps: &[FrameStep]) -> Result<()> {
        for &step in steps {
            assembler.step(self, step)?;
            self.enter(self.state.after(step, self.context.machine()));
        }
        Ok(())
    }

    /// Makes `state` the unwind state from here on.
    #[inline]
    pub fn enter(&mut self, state: State) {
        if state.row != self.state.row {
            let (offset, rows) = (self.offset(), &mut self.out.unwind.rows);
            rows.pop_if(|(last, _)| *last == offset);
            rows.push((offset, state.row));
        }
        self.state = state;
    }

    pub fn state(&self) -> State {
        self.state
    }

    fn finish<A: Assembler>(&mut self) {
        self.scratch.shift_marks();
        if !self.function.runtime.calls.is_empty() || self.frame.check.is_some() {
            self.shift_records();
        }
        let (function, scratch, out) = (self.function, &*self.scratch, &mut *self.out);
        let mut shifter = scratch.shifter();
        out.relocations =
            scratch.relocations.iter().map(|&it| Relocation { offset: shifter.shift(it.offset), ..it }).collect();
        let mut shifter = scratch.shifter();
        out.unwind.rows.iter_mut().for_each(|(offset, _)| *offset = shifter.shift(*offset));
        let mut shifter = scratch.shifter();
        out.unwind.prologue.iter_mut().for_each(|(offset, _)| *offset = shifter.shift(*offset));
        let mut shifter = scratch.shifter();
        out.second_returns.iter_mut().for_each(|offset| *offset = shifter.shift(*offset));
        out.unwind.saves.clone_from(&self.frame.saves);
        out.unwind.traits.is_far = self.context.code_model == CodeModel::Large;
        out.unwind.traits.signs_with_b_key = self.context.has(FunctionFlags::SIGN_WITH_B_KEY);
        let mut shifter = scratch.shifter();
        out.call_sites.extend(scratch.invokes.iter().map(|&(start, end, pad, handler)| CallSite {
            start: shifter.shift(start),
            end: shifter.shift(end),
            landing_pad: scratch.address(pad),
            handler,
        }));
        out.jump_tables.extend(function.jump_tables.iter().map(|&(block, entries)| {
            let address = |&entry: &u32| scratch.address(function.edges(block)[entry as usize].target);
            function.table_entries[entries.range()].iter().map(address).collect()
        }));
        out.labels.extend(function.labels.iter().map(|&(label, block)| (label, scratch.address(block))));
        out.constants.clone_from(&function.constants);
        let is_small = self.context.has(FunctionFlags::OPTIMIZE_SIZE);
        out.alignment = if is_small { A::UNIT } else { self.context.machine().function_alignment };
    }
}
