//! One interval per value, from its definition to its last use, extended over the loops that it is used in.
//!
//! Times are those of `life`.

use crate::codegen::allocate::plan::HOME;
use crate::codegen::machine::{Class, MachineFunction, Operation, Register, Role, VReg};
use crate::id::{IdVec, Span};
use crate::ir::Block;

#[derive(Clone, Copy)]
pub struct Value {
    /// Even for a block parameter, odd for a result.
    pub start: u32,
    /// The time of its last use, or 0 if it has none.
    pub end: u32,
    /// A block parameter that it is passed to.
    pub partner: VReg,
    /// Where it is now: a register, or `HOME`.
    pub location: Register,
    /// Where it was defined.
    pub origin: Register,
    /// A register that some use demands.
    pub hint: Register,
    pub class: Class,
}

#[derive(Default)]
pub struct Intervals {
    pub values: IdVec<VReg, Value>,
    /// The times of the calls in order, then `u32::MAX`.
    pub calls: Vec<u32>,
    pub predecessors: IdVec<Block, u32>,
    /// For the target of a retreating edge, the last time in the cycle; otherwise 0.
    cycle_ends: IdVec<Block, u32>,
    /// The cycles around the current block, outermost first.
    open: Vec<Span>,
}

impl Intervals {
    pub fn compute(&mut self, function: &MachineFunction) {
        self.find_cycles(function);
        self.values.clear();
        self.values.extend(function.registers.iter().map(|info| Value {
            start: 0,
            end: 0,
            partner: VReg::NONE,
            location: HOME,
            origin: Register::NONE,
            hint: Register::NONE,
            class: info.class,
        }));
        self.calls.clear();
        self.open.clear();
        for (block, data) in function.blocks.entries() {
            let start = 2 * data.instructions.start;
            while self.open.last().is_some_and(|cycle| cycle.end < start) {
                self.open.pop();
            }
            if self.cycle_ends[block] != 0 {
                self.open.push(Span { start, end: self.cycle_ends[block] });
            }
            function.parameters(block).iter().for_each(|&parameter| self.values[parameter].start = start);
            self.scan_block(function, block);
        }
        self.calls.push(u32::MAX);
    }

    fn scan_block(&mut self, function: &MachineFunction, block: Block) {
        let cycle_start = self.open.last().map_or(0, |cycle| cycle.start);
        let open = &self.open[..];
        let extend = |value: &mut Value, time: u32| {
            let around = (value.start < cycle_start).then(|| open.partition_point(|cycle| cycle.start <= value.start));
            value.end = value.end.max(around.map_or(time, |outermost| open[outermost].end));
        };
        let mut time = 2 * function.blocks[block].instructions.start;
        for instruction in function.instructions(block) {
            if instruction.operation == Operation::Call {
                self.calls.push(time);
            }
            for operand in function.operands(instruction) {
                let value = &mut self.values[operand.register];
                if operand.is_definition() {
                    value.start = time + 1;
                } else {
                    extend(value, time + u32::from(operand.role.contains(Role::OVERLAPS)));
                    value.hint = value.hint.min(operand.fixed);
                }
            }
            time += 2;
        }
        for edge in function.edges(block).iter().filter(|edge| !edge.arguments.is_empty()) {
            for (&argument, &parameter) in function.edge_arguments(edge).iter().zip(function.parameters(edge.target)) {
                if argument != VReg::NONE {
                    extend(&mut self.values[argument], time - 1);
                    self.values[argument].partner = parameter;
                }
            }
        }
    }

    /// Cycles that overlap, as irreducible ones may, are stretched until they nest.
    fn find_cycles(&mut self, function: &MachineFunction) {
        self.cycle_ends.reset(function.blocks.len(), 0);
        self.predecessors.reset(function.blocks.len(), 0);
        self.open.clear();
        for (block, data) in function.blocks.entries().rev() {
            for edge in function.edges(block) {
                self.predecessors[edge.target] += 1;
                if edge.target <= block && self.cycle_ends[edge.target] == 0 {
                    self.cycle_ends[edge.target] = 2 * data.instructions.end - 1;
                }
            }
            let mut end = self.cycle_ends[block];
            if end != 0 {
                while let Some(inner) = self.open.pop_if(|inner| inner.start <= end) {
                    end = end.max(inner.end);
                }
                self.cycle_ends[block] = end;
                self.open.push(Span { start: 2 * data.instructions.start, end });
            }
        }
    }
}
