//! x86-64 assembly in AT&T and Intel syntax: whatever iced-x86 can encode in 64-bit mode.
//!
//! `att` and `intel` read operands into a `Request`. `mnemonics` says which forms a spelling may mean, `matching`
//! tries each against iced-x86's opcode information, and `fields` says where the linker's values go.

mod att;
mod fields;
mod intel;
mod matching;
mod mnemonics;
mod print;
mod registers;
mod request;
mod templates;

use iced_x86::{Encoder, EncodingKind};

use super::encode::pad;
use crate::codegen::assemble::{
    Dialect, Encoded, Fault, Language, Parsed, Specifier, Statement, Syntax, Token, Tokens,
};
use crate::image::{Class, FixupKind};
use request::Request;

pub static LANGUAGE: Language = Language {
    dialect: Dialect {
        hash_starts_comment: true,
        word_size: 2,
        align_takes_power: false,
        instruction_alignment: 1,
        has_mapping_symbols: false,
        has_rich_addresses: true,
    },
    syntax: || Box::new(X86Syntax::new()),
    register: registers::allocated,
    constraint: templates::constraint,
    print_operand: templates::print_operand,
    read_flag: templates::read_flag,
    set_register: templates::set_register,
    copy: templates::copy,
    jump: "jmp",
    side_registers: Some(&templates::SIDE_REGISTERS),
    print_instruction: print::print_instruction,
    preamble: "",
};

struct X86Syntax {
    encoder: Encoder,
    is_intel: bool,
}

impl X86Syntax {
    fn new() -> X86Syntax {
        X86Syntax { encoder: Encoder::new(64), is_intel: false }
    }
}

impl Syntax for X86Syntax {
    fn instruction(&mut self, mnemonic: &str, statement: &mut Statement, out: &mut Encoded) -> Parsed<()> {
        let mut request = Request { is_intel: self.is_intel, ..Request::default() };
        let Some(mnemonic) = read_prefixes(mnemonic, &mut statement.tokens, &mut request, out)? else {
            out.bytes.extend(request.rex);
            return Ok(());
        };
        while !statement.tokens.at_end() {
            if !statement.tokens.is_at(b'{') {
                let column = statement.tokens.column();
                let argument = if self.is_intel { intel::argument(statement)? } else { att::argument(statement)? };
                request.push(argument, column)?;
            }
            request.read_decorations(&mut statement.tokens)?;
            if !statement.tokens.eat(b',') {
                break;
            }
        }
        statement.tokens.expect_end()?;
        // These two take their immediates in the same order in both syntaxes.
        if !self.is_intel && !mnemonic.starts_with("enter") {
            request.arguments.reverse();
        }
        let chosen = matching::choose(&mut self.encoder, &mnemonic, &request)?;
        fields::write(&chosen, &request, statement.names, out)
    }

    fn directive(&mut self, name: &str, statement: &mut Statement, _: &mut Encoded) -> Parsed<bool> {
        let tokens = &mut statement.tokens;
        match name {
            ".intel_syntax" => {
                self.is_intel = true;
                let _ = tokens.eat_word("noprefix") || tokens.eat_word("prefix");
            }
            ".att_syntax" if tokens.eat_word("noprefix") => {
                return Err(Fault::new(0, "AT&T syntax without `%` before registers is not supported"));
            }
            ".att_syntax" => {
                self.is_intel = false;
                tokens.eat_word("prefix");
            }
            // Every instruction is allowed, whatever the processor.
            ".code64" | ".arch" => tokens.skip_rest(),
            ".code16" | ".code16gcc" | ".code32" => return Err(Fault::new(0, "only 64-bit code is supported")),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn set_intel_syntax(&mut self, is_intel: bool) {
        self.is_intel = is_intel;
    }

    fn dwarf_register(&self, tokens: &mut Tokens) -> Parsed<u16> {
        tokens.eat(b'%');
        let unknown = tokens.fault("expected a register that DWARF numbers");
        if tokens.eat_word("rflags") || tokens.eat_word("eflags") {
            return Ok(registers::DWARF_FLAGS);
        }
        registers::read(tokens).and_then(registers::dwarf_number).ok_or(unknown)
    }

    fn register_number(&self, tokens: &mut Tokens, class: Class) -> Option<u8> {
        tokens.eat(b'%');
        let first = if class == Class::Integer { iced_x86::Register::RAX } else { iced_x86::Register::XMM0 };
        (registers::read(tokens)? as u8).checked_sub(first as u8)
    }

    fn fill_with_nops(&self, bytes: &mut [u8]) {
        let mut nops = Vec::with_capacity(bytes.len());
        pad(&mut nops, bytes.len() as u32);
        bytes.copy_from_slice(&nops);
    }

    fn data_relocation(&self, specifier: Specifier, size: u8, is_relative: bool) -> Option<FixupKind> {
        fields::specified(specifier, size, is_relative)
    }
}

/// Reads on from `first` to the mnemonic. `None` if the statement is nothing but prefixes.
fn read_prefixes(first: &str, tokens: &mut Tokens, request: &mut Request, out: &mut Encoded) -> Parsed<Option<String>> {
    let mut word = first.to_owned();
    loop {
        if word.is_empty() {
            read_pseudo_prefix(tokens, request)?;
        } else if let Some(byte) = mnemonics::prefix(&word) {
            match byte {
                0x40..=0x4f => request.rex = Some(request.rex.unwrap_or(0) | byte),
                _ => out.bytes.push(byte),
            }
            // Old assemblers wanted `rep/movsb`.
            tokens.eat(b'/');
            if tokens.at_end() {
                return Ok(None);
            }
        } else {
            if let Some(plain) = word.strip_suffix(".d32") {
                (word, request.has_long_displacement) = (plain.to_owned(), true);
            }
            return Ok(Some(word));
        }
        word.clear();
        if let Token::Name(next) = tokens.peek() {
            word = next.to_ascii_lowercase();
            tokens.advance();
        }
    }
}

/// Such as `{vex}`, which chooses among encodings.
fn read_pseudo_prefix(tokens: &mut Tokens, request: &mut Request) -> Parsed<()> {
    if !tokens.eat(b'{') {
        return Err(tokens.fault("expected an instruction, a directive or a label"));
    }
    let column = tokens.column();
    match tokens.name()?.to_ascii_lowercase().as_str() {
        "vex" | "vex2" => request.encoding = Some(EncodingKind::VEX),
        "vex3" => (request.encoding, request.has_long_vex) = (Some(EncodingKind::VEX), true),
        "evex" => request.encoding = Some(EncodingKind::EVEX),
        "disp32" => request.has_long_displacement = true,
        "disp8" => request.has_short_displacement = true,
        "load" => request.stores = Some(false),
        "store" => request.stores = Some(true),
        "rex" => request.rex = request.rex.or(Some(0x40)),
        "nooptimize" => {}
        other => return Err(Fault::new(column, format!("unknown prefix `{{{other}}}`"))),
    }
    tokens.expect(b'}')
}
