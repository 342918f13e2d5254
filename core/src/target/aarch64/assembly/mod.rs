//! The assembly language of AArch64. One table (`table.rs`) says how each instruction is written and encoded.

mod encode;
mod number;
mod operand;
mod print;
mod read;
mod register;
mod specifiers;
mod system;
mod table;
mod template;
#[cfg(test)]
mod tests;

use super::opcodes::HINT;
use crate::codegen::assemble::{
    Dialect, Encoded, Fault, Field, Fixup, Language, Names, Parsed, Specifier, Statement, Syntax, Tokens,
};
use crate::image::FixupKind;
use number::Number;
pub use print::{ENABLE_EXTENSIONS, describe};
use read::{Aliases, Item, Items};

pub static LANGUAGE: Language = Language {
    dialect: Dialect {
        hash_starts_comment: false,
        word_size: 4,
        align_takes_power: true,
        instruction_alignment: 4,
        has_mapping_symbols: true,
        has_rich_addresses: false,
    },
    syntax: || Box::new(A64::default()),
    register: template::register,
    constraint: template::constraint,
    print_operand: template::print_operand,
    read_flag: template::read_flag,
    set_register: template::set_register,
    copy: template::copy,
    jump: "b",
    side_registers: None,
    print_instruction: print::print_instruction,
    preamble: print::ENABLE_EXTENSIONS,
};

/// The word of one instruction that names no symbol, if it has one.
pub fn word_of(mnemonic: &str, operands: &str) -> Option<u32> {
    let (mut names, mut out) = (Names::default(), Encoded::default());
    let mut statement = Statement { tokens: Tokens::new(operands.as_bytes()), names: &mut names };
    A64::default().instruction(mnemonic, &mut statement, &mut out).ok()?;
    out.bytes.first_chunk().map(|&word| u32::from_le_bytes(word)).filter(|_| out.fixups.is_empty())
}

/// The registers that an instruction's text names, each with whether it is a vector. The zero register is none.
pub fn registers_in(text: &str) -> impl Iterator<Item = (bool, u8)> {
    let named = text.split([' ', '\t', ',', '[', ']', '{', '}', '!']).skip(1).filter_map(register::Named::parse);
    let real = named.filter(|it| !it.is_general() || it.number != register::ZERO);
    real.map(|it| (!it.is_general(), it.number.min(31)))
}

#[derive(Default)]
struct A64 {
    aliases: Aliases,
}

impl Syntax for A64 {
    fn instruction(&mut self, mnemonic: &str, statement: &mut Statement, out: &mut Encoded) -> Parsed<()> {
        if statement.tokens.eat_word(".req") {
            let register = read::register(&mut statement.tokens, &self.aliases)?;
            self.aliases.insert(mnemonic.to_owned(), register);
            return Ok(());
        }
        let start = statement.tokens.column();
        let mut items = read::operands(statement, &self.aliases)?;
        let mnemonic = place_literal(mnemonic, &mut items, statement.names, out);
        encode::instruction(mnemonic, &items, statement.names, (start, statement.tokens.column()), out)
    }

    fn directive(&mut self, name: &str, statement: &mut Statement, out: &mut Encoded) -> Parsed<bool> {
        let column = statement.tokens.column();
        let absolute = Field { is_relative: false, patch: None, detail: 0, relocation: None, difference: None };
        match name {
            // Every instruction is allowed anyway: the code around it decides whether the processor has it.
            ".arch" | ".arch_extension" | ".cpu" => statement.tokens.skip_rest(),
            ".unreq" => drop(self.aliases.remove(&*read::lower_case(statement.tokens.name()?))),
            ".inst" => loop {
                let (column, value) = (statement.tokens.column(), statement.expression()?);
                let field = Field { patch: Some(patch_word), ..absolute };
                out.fixups.push(Fixup { offset: out.bytes.len() as u32, value, field, column });
                out.bytes.extend([0; 4]);
                if !statement.tokens.eat(b',') {
                    break;
                }
            },
            ".tlsdesccall" => {
                let field = Field { relocation: Some(FixupKind::A64DescriptorCall), ..absolute };
                out.fixups.push(Fixup { offset: 0, value: statement.expression()?, field, column });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn dwarf_register(&self, tokens: &mut Tokens) -> Parsed<u16> {
        let column = tokens.column();
        match read::register(tokens, &self.aliases)? {
            named if !named.is_general() => Ok(64 + u16::from(named.number)),
            named if named.number == register::ZERO => Err(Fault::new(column, "the zero register has no DWARF number")),
            named => Ok(named.number.min(31).into()),
        }
    }

    fn fill_with_nops(&self, bytes: &mut [u8]) {
        let (unaligned, words) = bytes.split_at_mut(bytes.len() % 4);
        unaligned.fill(0);
        words.chunks_mut(4).for_each(|word| word.copy_from_slice(&HINT.word.to_le_bytes()));
    }

    fn data_relocation(&self, specifier: Specifier, size: u8, is_relative: bool) -> Option<FixupKind> {
        const GOT_DISTANCE: u16 = 315;
        match (specifier, size, is_relative) {
            (Specifier::Plt, 4, true) => Some(FixupKind::FunctionDistance),
            (Specifier::GotPcRel, 4, false) => Some(FixupKind::A64Other(GOT_DISTANCE)),
            _ => None,
        }
    }
}

/// Turns `ldr x0, =value` into a move, or else into a load from the next pool. Gives the mnemonic to use.
fn place_literal<'m>(mnemonic: &'m str, items: &mut Items, names: &mut Names, out: &mut Encoded) -> &'m str {
    let [(Item::Register(register, _), _), (item, _)] = &mut items[..] else { return mnemonic };
    let Item::Pooled(value) = *item else { return mnemonic };
    let size: u8 = match (mnemonic, register.bank) {
        ("ldr", b'x' | b'd') => 8,
        ("ldr", b'w' | b's') | ("ldrsw", b'x') => 4,
        _ => return mnemonic,
    };
    let is_moved = |&constant: &i64| Number::Wide(8 * u32::from(size)).encode(0, constant, 0).is_some();
    if let Some(constant) = value.constant().filter(is_moved).filter(|_| register.is_general() && mnemonic == "ldr") {
        *item = Item::Constant(constant);
        return "mov";
    }
    *item = out.literal(names, value, size).into();
    mnemonic
}

fn patch_word(bytes: &mut [u8], value: i64, _: u32) -> Result<(), &'static str> {
    let word = matches!(value >> 32, 0 | -1).then_some(value as u32).ok_or("an instruction has only 32 bits")?;
    bytes[..4].copy_from_slice(&word.to_le_bytes());
    Ok(())
}
