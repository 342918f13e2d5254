//! Inline assembly whose operands have been given their places.

use super::Register;
use crate::ir::{LabelId, Slot, Source, SymbolId};

#[derive(Clone, Debug)]
pub struct InlineAssembly {
    pub template: String,
    pub intel_syntax: bool,
    /// What each `$N` stands for, with the size of its type.
    pub arguments: Vec<(Argument, u32)>,
    /// Statements that move operands into the registers that the template names, and out of them.
    pub before: String,
    pub after: String,
    /// For `asm goto`: how many labels it has, and the register that is to say which one it jumped to, from 1.
    pub exits: Option<(u32, Register)>,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Register(Register),
    /// A register that compiled code does not use, by the target's number for it.
    Side(u8),
    FloatStack(u8),
    /// The memory that a register points to.
    AtRegister(Register),
    AtSlot(Slot, i32),
    AtSymbol(SymbolId, i64),
    Constant(i64),
    Symbol(SymbolId, i64),
    Label(LabelId),
    /// A label of `asm goto`, counted from 1.
    Exit(u32),
    /// The template cannot name it.
    Unusable,
}
