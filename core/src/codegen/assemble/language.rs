//! A target's assembly language: how it is read, how templates name operands in it, and how it is printed.

use super::syntax::{Dialect, Syntax};
use crate::codegen::machine::{Register, RegisterSet};
use crate::image::FixupKind;

pub struct Language {
    pub dialect: Dialect,
    pub syntax: fn() -> Box<dyn Syntax>,
    /// A register by any of its names, as in the constraint `{name}`. The name is in lower case.
    pub register: fn(&str) -> Option<Register>,
    /// What one code of a constraint allows: a letter, or what follows `^` or `@3`. The codes that all targets share
    /// (`i`, `n`, `s`, `m`, `o`, `V`, `<`, `>`, `p`, `g`, `X`) are asked about first, and need no answer.
    pub constraint: fn(&str) -> Option<Allows>,
    /// Appends what `${N:modifier}` stands for, or says why it cannot.
    pub print_operand: fn(&mut String, &Operand) -> Result<(), &'static str>,
    /// Appends statements that set a register to whether the condition of a flag output `{@cc…}` holds.
    pub read_flag: fn(&mut String, &str, Register) -> Option<()>,
    /// Appends a statement that puts a small number in an integer register, and leaves the flags alone.
    pub set_register: fn(&mut String, Register, u32),
    /// Appends a statement that copies this many bytes to the first register from the second, of the same class.
    pub copy: fn(&mut String, Register, Register, u32),
    /// The mnemonic of a jump.
    pub jump: &'static str,
    /// Registers that operands can be in, but in which compiled code keeps nothing.
    pub side_registers: Option<&'static SideRegisters>,
    pub print_instruction: PrintInstruction,
    /// Opens printed assembly.
    pub preamble: &'static str,
}

#[derive(Clone, Copy)]
pub enum Allows {
    /// Any of these that the allocator may use.
    Registers(RegisterSet),
    /// The two halves of a wide integer, the low one first.
    Pair(Register, Register),
    /// Any of these side registers.
    Side(&'static [SideRegister]),
    /// Any register of the x87 stack, or the one at this depth.
    FloatStack(Option<u8>),
    Memory,
    /// An integer that passes the test, which sees it sign-extended, and then zero-extended if that fails.
    Constant(fn(i64) -> bool),
    /// A symbol's address, or an integer that passes the test.
    Symbol(fn(i64) -> bool),
    /// A float whose bits are all zero.
    FloatZero,
}

/// Numbered by the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SideRegister(pub u8);

pub struct SideRegisters {
    pub named: fn(&str) -> Option<Allows>,
    /// Appends statements that gather the `parts` of a value of this many bytes in a register.
    pub gather: fn(&mut String, Bound, &[Register], u32) -> Option<()>,
    /// The reverse of `gather`.
    pub scatter: fn(&mut String, Bound, &[Register], u32) -> Option<()>,
}

/// What `$N` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound<'a> {
    Register(Register),
    Side(SideRegister),
    /// A register of the x87 stack, by its depth.
    FloatStack(u8),
    /// At this distance from the address in the register. The distance is 0 unless `Dialect::has_rich_addresses`.
    Memory(Register, i32),
    /// At a symbol, whose name is quoted if it must be, plus a distance. Only if `Dialect::has_rich_addresses`.
    MemoryAt(&'a str, i64),
    /// Sign-extended from its type.
    Constant(i64),
    /// The address of a symbol or label, plus a distance.
    Symbol(&'a str, i64),
}

pub struct Operand<'a> {
    pub bound: Bound<'a>,
    /// The size of its type; for memory, of what lies there, or 0 if that is not known.
    pub bytes: u32,
    pub modifier: Option<char>,
    pub intel_syntax: bool,
}

/// Prints the instruction that starts `Printing::code`, with a tab after its mnemonic, and gives its length.
/// Any assembler must make as many bytes of the text, with the same meaning. With `None` it is printed as data.
pub type PrintInstruction = fn(&mut Printing) -> Option<usize>;

pub struct Printing<'a> {
    pub code: &'a [u8],
    /// The relocations of `code`, in rising order. Those that lie past the instruction are for later ones.
    pub references: &'a [Reference],
    /// Makes a label at this distance from the start of the instruction, if that is within the section.
    pub label: &'a mut dyn FnMut(i64) -> Option<String>,
    pub out: &'a mut String,
}

pub struct Reference {
    /// In `Printing::code`.
    pub offset: u32,
    pub kind: FixupKind,
    /// Quoted if it must be.
    pub symbol: String,
    pub addend: i64,
    /// An assembler may find the symbol near enough for a shorter instruction.
    pub is_in_this_section: bool,
}
