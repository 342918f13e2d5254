//! An instruction's operands, as either syntax gives them.

use iced_x86::{EncodingKind, Register as Named, RoundingControl};
use smallvec::SmallVec;

use super::registers;
use crate::codegen::assemble::{Expression, Fault, Parsed, Token, Tokens};

pub type Arguments = SmallVec<[Argument; MOST_ARGUMENTS]>;
const MOST_ARGUMENTS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Register(Named),
    Immediate(Expression),
    Memory(Memory),
}

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub segment: Named,
    pub base: Named,
    pub index: Named,
    pub scale: u32,
    pub displacement: Expression,
    /// In bytes; 0 if the operand does not say.
    pub size: usize,
    /// An expression alone, which for a branch is its target.
    pub is_bare: bool,
    pub is_far: bool,
    pub is_broadcast: bool,
}

impl Memory {
    pub fn at(base: Named) -> Memory {
        Memory {
            segment: Named::None,
            base,
            index: Named::None,
            scale: 1,
            displacement: 0.into(),
            size: 0,
            is_bare: false,
            is_far: false,
            is_broadcast: false,
        }
    }

    pub fn is_absolute(&self) -> bool {
        self.base == Named::None && self.index == Named::None
    }

    /// Whether the base and the index can make an address together. `(%dx)` is a port.
    fn has_fitting_registers(&self) -> bool {
        let is_address = |register: Named| register.is_gpr32() || register.is_gpr64();
        match (self.base, self.index) {
            (Named::None | Named::DX | Named::EIP | Named::RIP, Named::None) => true,
            (Named::None, index) => is_address(index) || index.is_vector_register(),
            (base, index) if index == Named::None || index.is_vector_register() => is_address(base),
            (base, index) => base.is_gpr32() && index.is_gpr32() || base.is_gpr64() && index.is_gpr64(),
        }
    }

    pub fn set_scale(&mut self, scale: i64, column: u32) -> Parsed<()> {
        if !matches!(scale, 1 | 2 | 4 | 8) {
            return Err(Fault::new(column, "a scale must be 1, 2, 4 or 8"));
        }
        self.scale = scale as u32;
        Ok(())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// In Intel's order, once they are all read.
    pub arguments: Arguments,
    /// Where the operands start.
    pub column: u32,
    pub is_intel: bool,
    pub mask: Named,
    pub zeroes: bool,
    /// The `N` of `{1toN}`.
    pub copies: Option<usize>,
    pub rounding: RoundingControl,
    pub suppresses_exceptions: bool,
    pub encoding: Option<EncodingKind>,
    pub has_long_vex: bool,
    pub has_long_displacement: bool,
    pub has_short_displacement: bool,
    /// Of two forms between registers, the one whose first operand could be memory, or the other.
    pub stores: Option<bool>,
    pub rex: Option<u8>,
}

impl Request {
    pub fn push(&mut self, argument: Argument, column: u32) -> Parsed<()> {
        match self.arguments.len() {
            0 => self.column = column,
            MOST_ARGUMENTS => return Err(Fault::new(column, "no instruction has so many operands")),
            _ => {}
        }
        if matches!(&argument, Argument::Memory(memory) if !memory.has_fitting_registers()) {
            return Err(Fault::new(column, "an address takes general registers, all of 64 bits or all of 32"));
        }
        self.arguments.push(argument);
        Ok(())
    }

    /// AVX-512's additions in braces.
    pub fn read_decorations(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        const ROUNDINGS: [(&str, RoundingControl); 4] = [
            ("rn", RoundingControl::RoundToNearest),
            ("rd", RoundingControl::RoundDown),
            ("ru", RoundingControl::RoundUp),
            ("rz", RoundingControl::RoundTowardZero),
        ];
        while tokens.eat(b'{') {
            tokens.eat(b'%');
            let column = tokens.column();
            let unknown = || Fault::new(column, "expected a mask from k1 to k7, `z`, `1toN`, `sae` or a rounding");
            if let Some(register) = registers::read(tokens) {
                self.mask = Some(register).filter(|it| it.is_k() && *it != Named::K0).ok_or_else(unknown)?;
            } else if tokens.eat_word("z") {
                self.zeroes = true;
            } else if tokens.eat_word("sae") {
                self.suppresses_exceptions = true;
            } else if let Some(&(_, rounding)) = ROUNDINGS.iter().find(|it| tokens.eat_word(it.0)) {
                self.rounding = (tokens.eat(b'-') && tokens.eat_word("sae")).then_some(rounding).ok_or_else(unknown)?;
            } else if let (Token::Numeral(word), Some(Argument::Memory(memory))) =
                (tokens.advance(), self.arguments.last_mut())
            {
                self.copies = Some(word.strip_prefix("1to").and_then(|it| it.parse().ok()).ok_or_else(unknown)?);
                memory.is_broadcast = true;
            } else {
                return Err(unknown());
            }
            tokens.expect(b'}')?;
        }
        Ok(())
    }
}
