//! Directives that define symbols and describe them.

use super::assembly::{Filler, Version};
use super::data::checked_alignment;
use super::expression::{Meaning, Name, Term};
use super::fault::{Fault, Parsed};
use super::reader::Reader;
use super::source::Spot;
use super::tokens::{Token, Tokens};
use crate::image::{Binding, EntryKind};
use crate::ir::Visibility;

/// What directives have said of a symbol.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub binding: Option<Binding>,
    pub visibility: Option<Visibility>,
    pub kind: Option<EntryKind>,
    pub size: Option<(Term, Spot)>,
    pub has_variant_convention: bool,
    /// Where it was defined, or else last described.
    pub spot: Spot,
}

impl Reader {
    pub fn symbol(&mut self, tokens: &mut Tokens) -> Parsed<Name> {
        let text = self.parse(tokens, |it| it.symbol_name())?;
        Ok(self.out.names.named(&text))
    }

    pub fn define(&mut self, name: Name, meaning: Meaning, column: u32) -> Parsed<()> {
        let spot = self.spot(column);
        let entry = &mut self.out.names.entries[name];
        if entry.meaning != Meaning::Undefined {
            return Err(Fault::new(column, format!("`{}` is already defined", entry.text)));
        }
        (entry.meaning, entry.attributes.spot) = (meaning, spot);
        Ok(())
    }

    pub fn attributes(&mut self, name: Name) -> &mut Attributes {
        let spot = self.spot(0);
        let entry = &mut self.out.names.entries[name];
        if entry.meaning == Meaning::Undefined {
            entry.attributes.spot = spot;
        }
        &mut entry.attributes
    }

    pub fn symbol_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        let describe: fn(&mut Attributes) = match name {
            // A weak symbol stays weak.
            ".globl" | ".global" => {
                |it| it.binding = it.binding.filter(|&it| it == Binding::Weak).or(Some(Binding::Global))
            }
            ".weak" => |it| it.binding = Some(Binding::Weak),
            ".local" => |it| it.binding = Some(Binding::Local),
            ".hidden" | ".internal" => |it| it.visibility = Some(Visibility::Hidden),
            ".protected" => |it| it.visibility = Some(Visibility::Protected),
            ".variant_pcs" => |it| it.has_variant_convention = true,
            // Undefined symbols are external anyway, and without a table every address counts as significant.
            ".extern" | ".addrsig" | ".addrsig_sym" | ".cg_profile" => {
                tokens.skip_rest();
                return Ok(true);
            }
            _ => return self.definition_directive(name, tokens),
        };
        loop {
            let symbol = self.symbol(tokens)?;
            describe(self.attributes(symbol));
            if !tokens.eat(b',') {
                return Ok(true);
            }
        }
    }

    fn definition_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        const NAMES: &[&str] =
            &[".set", ".equ", ".equiv", ".eqv", ".type", ".size", ".comm", ".common", ".lcomm", ".symver", ".weakref"];
        if !NAMES.contains(&name) {
            return Ok(false);
        }
        let column = tokens.column();
        let symbol = self.symbol(tokens)?;
        if !tokens.eat(b',') && name != ".type" {
            return Err(tokens.fault("expected `,`"));
        }
        match name {
            ".set" | ".equ" => self.set(symbol, tokens, column)?,
            ".equiv" | ".eqv" => {
                let value = self.plain_expression(tokens)?;
                self.define(symbol, Meaning::Equated(value), column)?;
            }
            ".type" => self.attributes(symbol).kind = Some(symbol_kind(tokens)?),
            ".size" => self.attributes(symbol).size = Some((self.plain_expression(tokens)?, self.spot(column))),
            ".symver" => self.version(symbol, tokens)?,
            ".weakref" => {
                let target = self.symbol(tokens)?;
                self.out.names.entries[target].is_weakly_referenced = true;
                self.define(symbol, Meaning::Equated(Term::Symbol(target, 0)), column)?;
            }
            _ => self.common(symbol, tokens, name == ".lcomm")?,
        }
        Ok(true)
    }

    /// `name = value`.
    pub fn assignment(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        let column = tokens.column();
        if tokens.eat_word(".") {
            tokens.advance();
            return self.data_directive(".org", tokens).map(drop);
        }
        let symbol = self.symbol(tokens)?;
        tokens.advance();
        tokens.eat(b'=');
        self.set(symbol, tokens, column)
    }

    /// What has used the symbol so far keeps the value that it had.
    fn set(&mut self, mut symbol: Name, tokens: &mut Tokens, column: u32) -> Parsed<()> {
        let value = self.plain_expression(tokens)?;
        let entry = &mut self.out.names.entries[symbol];
        match entry.meaning {
            // Its uses were folded.
            Meaning::Equated(Term::Constant(_)) => entry.meaning = Meaning::Undefined,
            Meaning::Equated(_) => {
                let (text, attributes) = (std::mem::take(&mut entry.text), std::mem::take(&mut entry.attributes));
                symbol = self.out.names.rebind(&text);
                self.out.names.entries[symbol].attributes = attributes;
            }
            _ => {}
        }
        self.define(symbol, Meaning::Equated(value), column)
    }

    fn common(&mut self, symbol: Name, tokens: &mut Tokens, is_local: bool) -> Parsed<()> {
        let size: u64 = self.number(tokens)?;
        let (start, natural) = (*tokens, size.clamp(1, 16).next_power_of_two());
        let alignment = checked_alignment(self.optional(tokens)?.map_or(natural, |it| it.max(1) as u64), &start)?;
        let stated_size = (Term::Constant(size as i64), self.spot(0));
        let attributes = self.attributes(symbol);
        (attributes.size, attributes.kind) = (Some(stated_size), attributes.kind.or(Some(EntryKind::Variable)));
        if !is_local && attributes.binding != Some(Binding::Local) {
            return self.define(symbol, Meaning::Common { alignment }, 0);
        }
        self.aside(b".bss", |reader| {
            reader.align(alignment, u64::MAX, Filler::ZEROS);
            reader.define(symbol, Meaning::Label(reader.here()), 0)?;
            reader.fill(stated_size.0, Filler::ZEROS)
        })
    }

    fn version(&mut self, symbol: Name, tokens: &mut Tokens) -> Parsed<()> {
        let start = *tokens;
        let versioned_name = self.word(tokens)?;
        if !versioned_name.contains(&b'@') {
            return Err(start.fault("expected a name with `@` and a version"));
        }
        let removes_original = tokens.eat(b',');
        if removes_original && !tokens.eat_word("remove") {
            return Err(tokens.fault("only `remove` is supported here"));
        }
        self.out.versions.push(Version { symbol, versioned_name, removes_original, spot: self.spot(0) });
        Ok(())
    }

    /// A string, or else whatever stands before the next comma or space.
    pub fn word(&mut self, tokens: &mut Tokens) -> Parsed<Vec<u8>> {
        let start = *tokens;
        let word = if let Token::String(_) = tokens.peek() {
            tokens.string()?
        } else {
            let word = tokens.rest().split(|&byte| byte == b',' || byte.is_ascii_whitespace()).next().unwrap_or(&[]);
            tokens.skip_bytes(word.len());
            word.to_vec()
        };
        if word.is_empty() || word.contains(&0) { Err(start.fault("expected a name")) } else { Ok(word) }
    }
}

/// A word after `@`, `%` or `#`, or in quotes, or bare.
pub fn type_word(tokens: &mut Tokens) -> Parsed<String> {
    if let Token::String(_) = tokens.peek() {
        return Ok(String::from_utf8_lossy(&tokens.string()?).into_owned());
    }
    let _ = tokens.eat(b'@') || tokens.eat(b'%') || tokens.eat(b'#');
    match tokens.peek() {
        Token::Integer(number) => Ok(format!("{number:#x}")).inspect(|_| _ = tokens.advance()),
        _ => tokens.name().map(str::to_owned),
    }
}

fn symbol_kind(tokens: &mut Tokens) -> Parsed<EntryKind> {
    let start = *tokens;
    Ok(match type_word(tokens)?.as_str() {
        "function" | "STT_FUNC" => EntryKind::Function,
        "gnu_indirect_function" | "STT_GNU_IFUNC" => EntryKind::IndirectFunction,
        "object" | "STT_OBJECT" | "common" | "STT_COMMON" => EntryKind::Variable,
        "tls_object" | "STT_TLS" => EntryKind::ThreadLocal,
        "notype" | "STT_NOTYPE" => EntryKind::Unknown,
        other => return Err(start.fault(format!("the symbol type `{other}` is not supported"))),
    })
}
