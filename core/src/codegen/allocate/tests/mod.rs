mod coloring;
mod generate;

use super::*;
use crate::codegen::machine::{Instruction, Operand, Operation, Place, Register, RegisterSet};
use crate::ir::Block;

const ALLOCATORS: [Allocator; 2] = [Allocator::LinearScan, Allocator::Coloring];

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("OBJWRIGHT_ALLOCATION_SEEDS").map_or(2000, |count| count.parse().unwrap())
}

#[test]
fn random_functions_pass_the_checker() {
    let (mut scratch, mut statistics) = (Scratch::default(), Statistics::default());
    for seed in seeds() {
        let original = generate::function(seed);
        for (allocator, limit) in ALLOCATORS.into_iter().flat_map(|it| [(it, 4), (it, 9), (it, 12)]) {
            let (mut function, registers) = (original.clone(), generate::allocatable(limit));
            let result = allocate(&mut function, &registers, allocator, true, &mut scratch, &mut statistics);
            assert_eq!(result, Ok(()), "seed {seed}, {allocator:?} with {limit} registers");
        }
    }
    assert!(statistics.spills > 0 && statistics.recomputed > 0 && statistics.moves_coalesced > 0);
}

/// Allocates straight-line functions, spoils each with `spoil`, and expects every proof to fail.
fn assert_rejected(spoil: impl Fn(&mut MachineFunction) -> Option<()>) {
    let (mut scratch, mut statistics) = (Scratch::default(), Statistics::default());
    let registers = generate::allocatable(4);
    let mut spoiled = 0;
    for original in (0..3000).map(generate::function).filter(|function| function.blocks.len() == 1) {
        let mut function = original.clone();
        allocate(&mut function, &registers, Allocator::LinearScan, true, &mut scratch, &mut statistics).unwrap();
        if spoil(&mut function).is_some() {
            spoiled += 1;
            assert!(check::check(&original, &function, &registers).is_err());
        }
    }
    assert!(spoiled > 20, "only {spoiled} functions were spoiled");
}

fn first(function: &MachineFunction, operation: Operation) -> Option<usize> {
    function.instructions.iter().position(|instruction| instruction.operation == operation)
}

#[test]
fn the_checker_rejects_a_lost_spill() {
    assert_rejected(|function| {
        function.instructions.remove(first(function, Operation::Store)?);
        function.blocks[Block::ENTRY].instructions.end -= 1;
        Some(())
    });
}

#[test]
fn the_checker_rejects_a_narrow_spill() {
    assert_rejected(|function| {
        let store = first(function, Operation::Store)?;
        function.instructions[store].width /= 2;
        Some(())
    });
}

#[test]
fn the_checker_rejects_a_lost_instruction() {
    assert_rejected(|function| {
        function.instructions.remove(first(function, Operation::Target)?);
        function.blocks[Block::ENTRY].instructions.end -= 1;
        Some(())
    });
}

#[test]
fn the_checker_rejects_a_wrong_fixed_register() {
    assert_rejected(|function| {
        function.operands.iter_mut().find(|operand| operand.fixed != Register::NONE)?.location.0 ^= 1;
        Some(())
    });
}

#[test]
fn the_checker_rejects_a_clobbered_value() {
    assert_rejected(|function| {
        // Every instruction now destroys all registers, and one reads a result that is older than its predecessor.
        function.clobbers[0].whole = RegisterSet::ALL;
        let is_plain = |it: &Instruction| it.operation == Operation::Target && it.clobbers == 0;
        let mut pairs = function.instructions.windows(2).filter(|pair| is_plain(&pair[0]));
        let reads_older = |pair: &[Instruction]| {
            let is_older = |it: &Operand| function.operands(&pair[0]).iter().all(|other| other.location != it.location);
            is_plain(&pair[1]) && function.operands(&pair[1]).iter().any(|it| it.role.is_empty() && is_older(it))
        };
        pairs.any(reads_older).then_some(())
    });
}

#[test]
fn the_checker_rejects_misplaced_parameters() {
    let (mut scratch, mut statistics) = (Scratch::default(), Statistics::default());
    let registers = generate::allocatable(9);
    let mut spoiled = 0;
    for original in (0..300).map(generate::function) {
        let mut function = original.clone();
        allocate(&mut function, &registers, Allocator::LinearScan, true, &mut scratch, &mut statistics).unwrap();
        let is_read = |value| original.operands.iter().any(|operand| operand.register == value);
        let mut parameters = original.blocks.iter().flat_map(|block| block.parameters.range());
        if let Some(number) = parameters.find(|&number| is_read(original.lists[number])) {
            function.parameter_places[number] = Place::Register(Register(20));
            assert!(check::check(&original, &function, &registers).is_err());
            spoiled += 1;
        }
    }
    assert!(spoiled > 100);
}
