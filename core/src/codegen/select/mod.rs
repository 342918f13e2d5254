//! Selects machine instructions, on demand and backwards.
//!
//! Blocks and instructions are visited last first, so every use of a value is seen before its definition. A pure
//! instruction is selected only if some user asked for its register; one that all its users folded costs nothing.
//! A user may fold a pure value from any block, which sinks addresses and comparisons without a pass of their own.
//!
//! This folder takes what is alike on every target: blocks, constants, calls and casts that need no instruction.
//! Requires legal types and no switches. Linear.

mod assembly;
mod call;
mod constants;
mod entry;
mod go;
mod passing;
mod patch;
mod patterns;
mod tail_call;
mod values;
mod variadic;

pub use patterns::Test;
pub use values::width_of;

use crate::codegen::context::{Capabilities, Context, Machine};
use crate::codegen::convention::Convention;
use crate::codegen::machine::{
    Anchor, Instruction, MachineBlock, MachineEdge, MachineFunction, NativeForm, Operand, Operation, VReg,
};
use crate::error::{Error, Result};
use crate::id::{IdVec, Span};
use crate::ir::analysis::{ControlFlow, Frequencies, Graph, Loop, Loops};
use crate::ir::{self, Block, CallFlags, Function, Opcode, SymbolId, Value};

/// Each frame that `llvm.frameaddress` or `llvm.returnaddress` passes takes an instruction.
const MOST_FRAMES_UP: u32 = 1024;

/// A target's part of selection.
pub struct Hooks {
    /// Selects every instruction that [`Selector`] does not take itself.
    pub select: fn(&mut Selector, Value) -> Result<()>,
    /// Extends a narrow integer to 32 bits, with its sign if asked.
    pub extend: fn(&mut Selector, Value, bool) -> VReg,
    /// Adds any constant to a 64-bit register, leaving the flags alone.
    pub add_offset: fn(&mut Selector, VReg, i64) -> VReg,
    /// Copies `size` bytes, too many to unroll, from an address to a place in the frame, without a call.
    pub copy_to_frame: fn(&mut Selector, VReg, (Anchor, i32), u32),
    /// The address of a symbol whose reach is `BySequence`. It leaves the flags alone.
    pub far_address: fn(&mut Selector, SymbolId) -> VReg,
    /// Improves selected code at `-O2`, and keeps it in SSA form.
    pub combine: fn(&mut MachineFunction),
    pub language: &'static crate::codegen::assemble::Language,
}

#[derive(Default)]
pub struct Scratch {
    facts: IdVec<Value, values::Facts>,
    frequencies: Frequencies,
    recent: constants::Recent,
    call: call::Scratch,
    entry: entry::Entry,
}

pub struct Selector<'a> {
    pub context: &'a Context<'a>,
    pub function: &'a Function,
    pub machine: &'static Machine,
    pub out: &'a mut MachineFunction,
    /// The instruction being selected. What it folds is computed here.
    pub root: Value,
    pub block: Block,
    hooks: &'static Hooks,
    convention: &'static Convention,
    graph: &'a Graph,
    loops: &'a Loops,
    scratch: &'a mut Scratch,
    /// The instructions of the block that are still to be visited.
    pending: &'a [Value],
    /// Where the root's instructions start in `out`.
    root_start: usize,
    /// Some value may take a register that is wider than a legal vector.
    has_wholes: bool,
}

pub fn select(
    context: &Context,
    hooks: &'static Hooks,
    function: &Function,
    flow: &mut ControlFlow,
    scratch: &mut Scratch,
    out: &mut MachineFunction,
) -> Result<()> {
    flow.require_loops(function);
    let loops = &flow.loops;
    scratch.frequencies.compute(function, loops);
    out.clear();
    out.slots.extend_from_slice(&function.slots);
    out.blocks.resize(loops.order.len(), MachineBlock::default());
    out.selected_blocks = loops.order.len();
    out.needs.returns_twice = function.calls.iter().any(|call| call.flags.contains(CallFlags::RETURNS_TWICE));
    let (machine, convention) = (context.machine(), context.convention);
    let (root, block) = (Value::NONE, Block::NONE);
    let mut selector = Selector {
        context,
        function,
        machine,
        hooks,
        out,
        root,
        block,
        convention,
        graph: &flow.graph,
        loops,
        scratch,
        pending: &[],
        root_start: 0,
        has_wholes: context.can(Capabilities::WIDE_VECTORS) && function.values.iter().any(|it| width_of(it.ty) > 16),
    };
    selector.count_uses();
    selector.plan_entry()?;
    for &block in loops.order.iter().rev() {
        selector.select_block(block, flow.dominators.parent(block))?;
    }
    selector.finish();
    context.check_registers(selector.out)?;
    if let Some(rules) = convention.go {
        selector.finish_go_function(rules)?;
    }
    if context.optimize {
        (hooks.combine)(out);
    }
    Ok(())
}

impl<'a> Selector<'a> {
    fn select_block(&mut self, block: Block, dominator: Block) -> Result<()> {
        let (function, start) = (self.function, self.out.instructions.len());
        (self.block, self.pending) = (block, function.instructions(block));
        self.scratch.recent.clear();
        self.root = function.terminator(block);
        let edges = self.translate_edges();
        while let Some((&value, rest)) = self.pending.split_last() {
            self.pending = rest;
            if function[value].has_effect() || self.is_demanded(value) {
                self.root = value;
                self.select_root(value).map_err(|error| error.or_at(function[value].origin))?;
                self.end_root();
            }
        }
        let mut parameters = Span::default();
        if block == Block::ENTRY {
            self.receive_arguments();
            self.end_root();
        } else {
            parameters.start = self.out.lists.len() as u32;
            for &parameter in function.parameters(block) {
                if self.uses(parameter) != 0 {
                    let register = self.destination(parameter);
                    self.out.lists.push(register);
                }
            }
            parameters.end = self.out.lists.len() as u32;
        }
        let number = self.machine_block(block);
        self.out.blocks[number] = MachineBlock {
            instructions: Span::new(start, self.out.instructions.len()),
            parameters,
            edges,
            frequency: self.scratch.frequencies.blocks[block],
            innermost_loop: self.loops.innermost[block],
            dominator: dominator.get().map_or(Block::NONE, |dominator| self.machine_block(dominator)),
            assignments: Span::default(),
        };
        Ok(())
    }

    /// A root's instructions are made in order and then turned round, as the whole function is at the end.
    #[inline]
    fn end_root(&mut self) {
        let (start, end) = (self.root_start, self.out.instructions.len());
        if end - start > 1 {
            self.out.instructions[start..].reverse();
            self.scratch.recent.reverse(start, end);
        }
        self.root_start = end;
    }

    #[inline]
    fn select_root(&mut self, value: Value) -> Result<()> {
        let instruction = &self.function[value];
        match instruction.opcode {
            Opcode::Jump => self.emit(Instruction::new(Operation::Jump, 0), &[]),
            Opcode::Unreachable => self.emit(Instruction::new(Operation::Unreachable, 0), &[]),
            Opcode::LifetimeStart | Opcode::LifetimeEnd => {}
            Opcode::ReturnAddress | Opcode::FrameAddress if instruction.frames_up() > MOST_FRAMES_UP => {
                return Err(Error::limit(format!(
                    "this looks further up the stack than the limit of {MOST_FRAMES_UP} frames"
                )));
            }
            Opcode::Copy => self.hoisted_constant(value),
            Opcode::Call | Opcode::Invoke if self.at(self.function.operands(value)[0]).opcode != Opcode::Assembly => {
                self.call(value)?;
            }
            Opcode::Native if instruction.detail == NativeForm::MOVE.bits() => self.native_move(value),
            Opcode::Call => self.assembly(value)?,
            Opcode::Invoke => return Err(Error::unsupported("inline assembly that unwinds is not supported")),
            Opcode::InvokeResult => self.invoke_result(value)?,
            Opcode::Caught => self.caught(value)?,
            Opcode::Return => self.return_from_function(value)?,
            Opcode::VariadicStart => self.start_variadic(instruction.operand())?,
            _ => (self.hooks.select)(self, value)?,
        }
        Ok(())
    }

    fn translate_edges(&mut self) -> Span {
        let (function, start) = (self.function, self.out.edges.len());
        for index in function.blocks[self.block].edges.range() {
            let edge = &function.edges[index];
            let first = self.out.lists.len();
            for (&argument, &parameter) in function.edge_arguments(edge).iter().zip(function.parameters(edge.target)) {
                if self.uses(parameter) != 0 {
                    let is_undefined = function[argument].opcode == Opcode::Undefined;
                    let register = if is_undefined { VReg::NONE } else { self.floating_register(argument) };
                    self.out.lists.push(register);
                }
            }
            let (target, arguments) = (self.machine_block(edge.target), Span::new(first, self.out.lists.len()));
            self.out.edges.push(MachineEdge {
                target,
                arguments,
                probability: self.scratch.frequencies.probabilities[index],
            });
        }
        Span::new(start, self.out.edges.len())
    }

    fn finish(&mut self) {
        let count = self.out.instructions.len() as u32;
        self.out.instructions.reverse();
        for block in self.out.blocks.iter_mut() {
            block.instructions = Span { start: count - block.instructions.end, end: count - block.instructions.start };
        }
        self.out.loops.extend(self.loops.loops.iter().map(|it| Loop { header: Block(it.blocks.start), ..*it }));
        for &(label, block) in &self.function.labels {
            let block = self.machine_block(block);
            self.out.labels.extend(block.get().map(|block| (label, block)));
        }
    }

    fn machine_block(&self, block: Block) -> Block {
        Block(self.loops.place[block])
    }

    #[inline]
    pub fn at(&self, value: Value) -> &'a ir::Instruction {
        &self.function[value]
    }

    /// Appends one of the root's instructions.
    #[inline]
    pub fn emit(&mut self, instruction: Instruction, operands: &[Operand]) {
        let origin = self.function[self.root].origin;
        let instruction = self.out.with_operands(Instruction { origin, ..instruction }, operands);
        self.out.instructions.push(instruction);
    }

    /// Records the root's jump table and returns its address.
    pub fn jump_table(&mut self) -> Anchor {
        let entries = Span::append(&mut self.out.table_entries, self.function.table_entries(self.root).iter().copied());
        self.out.jump_tables.push((self.machine_block(self.block), entries));
        Anchor::JumpTable(self.out.jump_tables.len() as u32 - 1)
    }

    /// The instruction right before the root.
    pub fn preceding(&self) -> Option<Value> {
        self.pending.last().copied()
    }

    /// If `value` comes right before the root, leaves it to the root to select, results and all.
    pub fn take_preceding(&mut self, value: Value) -> bool {
        let Some((_, rest)) = self.pending.split_last().filter(|&(&last, _)| last == value) else { return false };
        self.pending = rest;
        true
    }

    pub fn unsupported(&self, value: Value) -> Error {
        let instruction = self.at(value);
        let ty = self.context.module.types.name(instruction.ty);
        Error::at(instruction.origin, format!("unsupported on this target: {:?} giving {ty}", instruction.opcode))
    }
}
