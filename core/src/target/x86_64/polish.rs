//! Drops comparisons whose answer the flags already hold.

use iced_x86::Mnemonic;

use super::forms::{Condition, Form, MEMORY, X86Fields};
use crate::codegen::machine::{Anchor, Instruction, InstructionFlags, MachineFunction, Operand, Operation};

/// How far back the instruction that set the flags may lie.
const WINDOW: usize = 8;

pub fn polish(function: &mut MachineFunction) {
    for block in function.blocks.iter() {
        let instructions = &mut function.instructions[block.instructions.range()];
        debug_assert!(readers_follow_setters(instructions), "an unmarked instruction comes before a reader of flags");
        for index in 1..instructions.len() - 1 {
            if instructions[index + 1].flags.contains(InstructionFlags::READS_FLAGS) {
                drop_if_redundant(&function.operands, instructions, index);
            }
        }
    }
}

/// Whatever moves or rewrites instructions takes the flags to be dead before one that is not marked as reading them.
fn readers_follow_setters(instructions: &[Instruction]) -> bool {
    let mut has_flags = false;
    instructions.iter().filter(|it| matches!(it.operation, Operation::Target | Operation::Branch)).all(|it| {
        if it.flags.contains(InstructionFlags::READS_FLAGS) {
            return has_flags;
        }
        let mut described = iced_x86::Instruction::default();
        described.set_code(it.x86_code());
        has_flags = described.rflags_modified() != 0;
        true
    })
}

fn drop_if_redundant(pool: &[Operand], instructions: &mut [Instruction], index: usize) {
    let (compare, operands_of) = (instructions[index], |instruction: &Instruction| &pool[instruction.operand_range()]);
    if compare.operation != Operation::Target
        || compare.anchor != Anchor::None
        || compare.flags.intersects(MEMORY | InstructionFlags::READS_FLAGS)
        || !matches!(compare.x86_code().mnemonic(), Mnemonic::Cmp | Mnemonic::Test)
    {
        return;
    }
    let compared = operands_of(&compare);
    let leaves_alone = |earlier: &Instruction| {
        let keeps_flags = match earlier.operation {
            Operation::Target => matches!(earlier.x86_form(), Form::Choose | Form::SetCondition),
            operation => matches!(
                operation,
                Operation::Nothing
                    | Operation::Move
                    | Operation::Constant
                    | Operation::Address
                    | Operation::Load
                    | Operation::Store
            ),
        };
        let overwrites =
            |operand: &Operand| operand.is_definition() && compared.iter().any(|it| it.location == operand.location);
        keeps_flags && !operands_of(earlier).iter().any(overwrites)
    };
    let Some(setter) = instructions[..index].iter().rev().take(WINDOW).find(|earlier| !leaves_alone(earlier)).copied()
    else {
        return;
    };
    let is_repeated = setter.is_like(&compare)
        && operands_of(&setter).iter().map(|it| it.location).eq(compared.iter().map(|it| it.location));
    if !is_repeated {
        if setter.operation != Operation::Target
            || compare.x86_form() != Form::CompareZero
            || !sets_flags_by(&setter, operands_of(&setter), &compared[0])
        {
            return;
        }
        // After logic the flags are exactly those of a test. After arithmetic only zero and sign are.
        if !matches!(setter.x86_code().mnemonic(), Mnemonic::And | Mnemonic::Or | Mnemonic::Xor) {
            let reader = &mut instructions[index + 1];
            reader.condition = match Condition::from_byte(reader.condition) {
                Condition::Less => Condition::Sign,
                Condition::GreaterEqual => Condition::NoSign,
                same @ (Condition::Equal | Condition::NotEqual) => same,
                _ => return,
            } as u8;
        }
    }
    instructions[index] = Instruction { origin: compare.origin, ..Instruction::new(Operation::Nothing, 0) };
}

/// Whether `setter` leaves its result in `tested`, and the zero and sign flags to match.
fn sets_flags_by(setter: &Instruction, operands: &[Operand], tested: &Operand) -> bool {
    let Some((result, sources)) = operands.split_first() else { return false };
    let stays_addition =
        setter.x86_form() != Form::Add || sources.iter().any(|source| source.location == result.location);
    result.is_definition()
        && (result.location, result.width) == (tested.location, tested.width)
        && stays_addition
        && matches!(setter.x86_form(), Form::TwoAddress | Form::Commutative | Form::Add)
        && matches!(
            setter.x86_code().mnemonic(),
            Mnemonic::Add | Mnemonic::Sub | Mnemonic::And | Mnemonic::Or | Mnemonic::Xor | Mnemonic::Neg
        )
}
