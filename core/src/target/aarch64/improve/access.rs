//! One view of the loads and stores that may be merged or moved.

use super::super::ZERO;
use super::super::instruction::{Field, Form, Kind, Op};
use super::super::opcodes::{LDR, STR, access};
use crate::codegen::machine::{Anchor, Instruction, InstructionFlags, MachineFunction, Operand, Operation};

/// A plain load or store of one register, at a constant distance from a register or from a place in the frame.
#[derive(Clone, Copy)]
pub struct Access {
    /// Without any register.
    pub op: Op,
    /// `None` stores zero.
    pub data: Option<Operand>,
    pub base: Option<Operand>,
    pub anchor: Anchor,
    pub displacement: i32,
    pub width: u8,
}

impl Access {
    #[inline]
    pub fn of(function: &MachineFunction, instruction: &Instruction) -> Option<Access> {
        let is_generic = matches!(instruction.operation, Operation::Load | Operation::Store);
        if !is_generic && Kind::of(instruction) != Some(Kind::Access) {
            return None;
        }
        let Instruction { anchor, displacement, width, .. } = *instruction;
        if instruction.flags.contains(InstructionFlags::VOLATILE) || anchor != Anchor::None && !anchor.is_in_frame() {
            return None;
        }
        let operands = function.operands(instruction);
        let (data, base) = operands.split_at(operands.len() - usize::from(anchor == Anchor::None));
        let (data, base) = (data.first().copied(), base.first().copied());
        let plain = if data.is_some_and(|data| data.is_definition()) { LDR } else { STR };
        let op = match data {
            Some(data) if is_generic => {
                let class =
                    data.location.get().map_or_else(|| function.registers[data.register].class, |it| it.class());
                access(plain, class, width)
            }
            _ => Op { word: instruction.immediate as u32 & !Field::D.place(ZERO), ..plain },
        };
        Some(Access { op, data, base, anchor, displacement, width })
    }

    #[inline]
    pub fn loads(&self) -> bool {
        self.op.form == Form::Unary
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Only on the registers that its operands name, and on the flags.
    Registers,
    Loads,
    Stores,
    Unknown,
}

#[inline]
pub fn effect(function: &MachineFunction, instruction: &Instruction) -> Effect {
    let is_load = || function.operands(instruction).last_chunk().is_some_and(|[data]| data.is_definition());
    match instruction.operation {
        _ if instruction.flags.intersects(InstructionFlags::VOLATILE | InstructionFlags::NEEDS_FRAME) => {
            Effect::Unknown
        }
        Operation::Nothing | Operation::Move | Operation::Constant | Operation::Address => Effect::Registers,
        Operation::Load => Effect::Loads,
        Operation::Store => Effect::Stores,
        Operation::Target => match Kind::from_byte(instruction.form) {
            Kind::Plain | Kind::InPlace | Kind::Page => Effect::Registers,
            Kind::AccessInPlace if is_load() => Effect::Loads,
            Kind::AccessInPlace => Effect::Stores,
            Kind::Access | Kind::AccessPair | Kind::AccessIndexed => {
                let defines = function.operands(instruction).first().is_some_and(Operand::is_definition);
                if defines { Effect::Loads } else { Effect::Stores }
            }
            _ => Effect::Unknown,
        },
        _ => Effect::Unknown,
    }
}

/// Whether two operands are in one register: the same virtual one, or after allocation the same real one.
#[inline]
pub fn share_register(first: &Operand, second: &Operand) -> bool {
    first.location == second.location && (first.location.get().is_some() || first.register == second.register)
}
