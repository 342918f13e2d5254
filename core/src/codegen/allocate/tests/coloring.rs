//! What the colouring allocator does with small functions whose best allocation is known.

use std::collections::BTreeSet;

use super::generate::{allocatable, call_clobbers, push, skeleton};
use crate::codegen::allocate::{Decision, Round, Scratch, allocate};
use crate::codegen::machine::{Class, Instruction, MachineFunction, Operand, Operation, Register, RegisterSet, VReg};
use crate::id::Span;
use crate::ir::Block;
use crate::options::Allocator;
use crate::statistics::Statistics;

struct Builder {
    function: MachineFunction,
    block: Block,
}

impl Builder {
    /// Each block's frequency and successors. The blocks must be in loop order.
    fn new(blocks: &[(f32, &[usize])]) -> Builder {
        let mut function = skeleton(&blocks.iter().map(|(_, successors)| successors.to_vec()).collect::<Vec<_>>());
        for (index, &(frequency, successors)) in blocks.iter().enumerate() {
            let data = &mut function.blocks[Block::new(index)];
            data.frequency = frequency;
            let edges = &mut function.edges[data.edges.range()];
            assert!(edges.iter().map(|edge| edge.target.index()).eq(successors.iter().copied()));
            if let [first, second] = edges {
                first.probability = (blocks[successors[0]].0 / frequency).min(0.9);
                second.probability = 1.0 - first.probability;
            }
        }
        Builder { function, block: Block::ENTRY }
    }

    fn value(&mut self) -> VReg {
        self.function.new_register(Class::Integer, 8)
    }

    fn compute(&mut self, inputs: &[VReg]) -> VReg {
        let result = self.value();
        let operands = [Operand::write(result, 8)].into_iter().chain(inputs.iter().map(|&it| Operand::read(it, 8)));
        push(&mut self.function, Instruction::new(Operation::Target, 8), &operands.collect::<Vec<_>>());
        result
    }

    fn receive(&mut self, register: Register) -> VReg {
        let value = self.value();
        push(
            &mut self.function,
            Instruction::new(Operation::Receive, 0),
            &[Operand::write(value, 8).in_register(register)],
        );
        value
    }

    fn call(&mut self) {
        let clobbers = self.function.intern_clobbers(call_clobbers());
        push(&mut self.function, Instruction { clobbers, ..Instruction::new(Operation::Call, 0) }, &[]);
    }

    fn end(&mut self, uses: &[VReg]) {
        let operation = [Operation::Return, Operation::Jump, Operation::Branch][self.function.edges(self.block).len()];
        let fixed = if operation == Operation::Return { Register(0) } else { Register::NONE };
        let operands: Vec<Operand> = uses.iter().map(|&it| Operand::read(it, 8).in_register(fixed)).collect();
        push(&mut self.function, Instruction::new(operation, 8), &operands);
        let start = self.block.0.checked_sub(1).map_or(0, |last| self.function.blocks[Block(last)].instructions.end);
        self.function.blocks[self.block].instructions = Span::new(start as usize, self.function.instructions.len());
        self.block.0 += 1;
    }

    fn color(mut self, limit: u8) -> (MachineFunction, Vec<Round>) {
        let mut scratch = Scratch { trace: Some(Default::default()), ..Scratch::default() };
        let (registers, mut statistics) = (allocatable(limit), Statistics::default());
        allocate(&mut self.function, &registers, Allocator::Coloring, true, &mut scratch, &mut statistics).unwrap();
        (self.function, scratch.trace.unwrap().rounds)
    }
}

fn operations(function: &MachineFunction, block: u32) -> Vec<Operation> {
    function.instructions(Block(block)).iter().map(|instruction| instruction.operation).collect()
}

fn preserved_in_use(function: &MachineFunction) -> RegisterSet {
    function.operands.iter().filter_map(|it| it.location.get()).collect::<RegisterSet>() & allocatable(12).preserved
}

#[test]
fn the_worked_example_has_three_edges_and_takes_two_colours() {
    let mut builder = Builder::new(&[(1.0, &[])]);
    let (t1, t2) = (builder.compute(&[]), builder.compute(&[]));
    let t3 = builder.compute(&[t1, t2]);
    let t4 = builder.compute(&[t1]);
    let sum = builder.compute(&[t3, t4]);
    builder.end(&[sum]);
    let (function, rounds) = builder.color(12);

    let [round] = &rounds[..] else { panic!("{} rounds", rounds.len()) };
    let value = |node: u32| round.nodes[node as usize].value;
    let edges: Vec<(VReg, VReg)> = round.edges.iter().map(|&(first, second)| (value(first), value(second))).collect();
    assert_eq!(edges, [(t1, t2), (t1, t3), (t3, t4)]);
    assert_eq!(function.operands.iter().map(|operand| operand.location).collect::<BTreeSet<_>>().len(), 2);
    assert_eq!(function.instructions.len(), 6);
    assert!(round.decisions[..5].iter().all(|step| matches!(step, Decision::Simplify(_))));
    assert!(round.decisions[5..].iter().all(|step| matches!(step, Decision::Select { .. })));
}

#[test]
fn a_value_that_crosses_only_a_cold_call_is_saved_around_it() {
    let mut builder = Builder::new(&[(1.0, &[1]), (10.0, &[2, 3]), (0.01, &[3]), (10.0, &[1, 4]), (1.0, &[])]);
    let value = builder.receive(Register(0));
    builder.end(&[]);
    builder.end(&[value]);
    builder.call();
    builder.end(&[]);
    builder.end(&[value]);
    builder.end(&[value]);
    let (function, _) = builder.color(12);

    use Operation::{Branch, Call, Jump, Load, Receive, Store};
    assert_eq!(preserved_in_use(&function), RegisterSet::EMPTY);
    assert_eq!([0, 1, 3].map(|block| operations(&function, block)), [vec![Receive, Jump], vec![Branch], vec![Branch]]);
    assert_eq!(operations(&function, 2), [Store, Call, Load, Jump]);
}

#[test]
fn an_argument_stays_put_on_the_way_to_an_early_exit() {
    let mut builder = Builder::new(&[(1.0, &[1, 2]), (0.5, &[]), (0.5, &[])]);
    let argument = builder.receive(Register(0));
    builder.end(&[argument]);
    builder.end(&[argument]);
    builder.call();
    builder.end(&[argument]);
    let (function, _) = builder.color(12);

    use Operation::{Branch, Call, Move, Receive, Return};
    assert_eq!([0, 1].map(|block| operations(&function, block)), [vec![Receive, Branch], vec![Return]]);
    assert_eq!(operations(&function, 2), [Move, Call, Move, Return]);
}

#[test]
fn values_that_a_loop_does_not_use_are_spilled_outside_it() {
    let mut builder = Builder::new(&[(1.0, &[1]), (10.0, &[1, 2]), (1.0, &[])]);
    let inside = [builder.compute(&[]), builder.compute(&[])];
    let outside = [(); 4].map(|()| builder.compute(&[]));
    builder.end(&[]);
    let (first, second) = (builder.compute(&inside), builder.compute(&inside));
    let condition = builder.compute(&[first, second]);
    builder.end(&[condition]);
    let result = builder.compute(&outside);
    builder.end(&[result]);
    let (function, _) = builder.color(4);

    assert_eq!(function.blocks.len(), 3);
    assert_eq!(operations(&function, 1), [Operation::Target, Operation::Target, Operation::Target, Operation::Branch]);
}
