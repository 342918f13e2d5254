//! The directives that differ for COFF.

use super::assembly::{Home, NamedSection};
use super::expression::{Expression, Specifier};
use super::fault::{Fault, Parsed};
use super::reader::Reader;
use super::sections::plain_section;
use super::tokens::Tokens;
use crate::image::{Binding, Contents, EntryKind, SectionKind};

const EXTERNAL_CLASS: i64 = 2;
const FUNCTION_TYPE: i64 = 32;

impl Reader {
    pub fn coff_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        match (name, self.described) {
            (".def", _) => self.described = Some(self.symbol(tokens)?),
            (".endef", _) => self.described = None,
            // Each object has its own, whatever LLVM's assembly says.
            (".globl", _) if matches!(tokens.rest().trim_ascii(), b"@feat.00" | b"\"@feat.00\"") => tokens.skip_rest(),
            (".scl", Some(symbol)) => {
                if self.constant(tokens)? == EXTERNAL_CLASS {
                    self.attributes(symbol).binding.get_or_insert(Binding::Global);
                }
            }
            (".type", Some(symbol)) => {
                let is_function = self.constant(tokens)? == FUNCTION_TYPE;
                self.attributes(symbol).kind = is_function.then_some(EntryKind::Function);
            }
            (".rva" | ".secrel32", _) => self.each(tokens, |reader, tokens| {
                let specifier = Some(if name == ".rva" { Specifier::ImageRel } else { Specifier::SecRel });
                let (column, term) = (tokens.column(), reader.plain_expression(tokens)?);
                reader.put(Expression { term, specifier }, 4, column)
            })?,
            (".linkonce", _) => {
                let part = self.run().part;
                let Home::Section(section) = &mut self.out.parts[part].home else {
                    return Err(Fault::new(0, "`.linkonce` is not supported within a compiled function"));
                };
                // Copies that must have one size are taken to have it.
                if !tokens.at_end() && !tokens.eat_word("discard") && !tokens.eat_word("same_size") {
                    return Err(tokens.fault("only `discard` and `same_size` are supported here"));
                }
                section.is_link_once = true;
            }
            (".symver", _) => return Err(Fault::new(0, "`.symver` is not supported on Windows")),
            _ => return self.seh_directive(name, tokens),
        }
        Ok(true)
    }

    /// `name, "flags", selection, symbol`.
    pub fn read_coff_section(&mut self, tokens: &mut Tokens) -> Parsed<NamedSection> {
        let mut section = plain_section(&self.word(tokens)?);
        section.kind = match section.key.name.split(|&byte| byte == b'$').next().unwrap_or_default() {
            name if name.starts_with(b".rdata") => Contents::ReadOnly.kind(),
            name if name.starts_with(b".text") => Contents::Code.kind(),
            name if name == b".drectve" || name.starts_with(b".debug") => SectionKind::UNLOADED,
            b".bss" => Contents::Zeros.kind(),
            _ => Contents::Data.kind(),
        };
        if tokens.eat(b',') {
            let (start, letters) = (*tokens, tokens.string()?);
            if let Some(letter) = letters.iter().find(|letter| !b"abdirwxyDn".contains(letter)) {
                return Err(start.fault(format!("the section flag `{}` is not supported", letter.escape_ascii())));
            }
            let has = |letter: u8| letters.contains(&letter);
            section.kind = match () {
                () if has(b'x') => Contents::Code.kind(),
                () if has(b'y') || has(b'D') || has(b'n') || has(b'i') => SectionKind::UNLOADED,
                () if has(b'b') => Contents::Zeros.kind(),
                () if has(b'r') && !has(b'w') => Contents::ReadOnly.kind(),
                () => Contents::Data.kind(),
            };
            section.is_kind_stated = true;
        }
        if tokens.eat(b',') {
            section.deduplicate = tokens.eat_word("discard");
            if !section.deduplicate && !tokens.eat_word("one_only") && !tokens.eat_word("associative") {
                return Err(tokens.fault("only `discard`, `one_only` and `associative` are supported here"));
            }
            tokens.expect(b',')?;
            section.key.group = Some(self.word(tokens)?);
        }
        Ok(section)
    }
}
