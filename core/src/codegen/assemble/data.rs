//! Directives that lay down data, leave room or align.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::assembly::{Filler, GapKind, Pending};
use super::expression::{Expression, Meaning, Node, Operator, Term};
use super::fault::{Fault, Parsed};
use super::reader::Reader;
use super::syntax::Field;
use super::tokens::{Token, Tokens, wide_integer};
use crate::image::{EntryKind, MAX_CONTENTS};

/// Longer fills are written only once the size of everything is known to be within the limit.
const MOST_FILLED_AT_ONCE: i64 = 4096;
const MOST_ALIGNMENT_POWER: i64 = 32;

impl Reader {
    pub fn data_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        let dialect = &self.out.language.dialect;
        match name {
            ".byte" | ".dc.b" => self.each(tokens, |it, tokens| it.integer(tokens, 1))?,
            ".short" | ".hword" | ".value" | ".2byte" | ".dc.w" => {
                self.each(tokens, |it, tokens| it.integer(tokens, 2))?
            }
            ".word" => self.each(tokens, |it, tokens| it.integer(tokens, dialect.word_size))?,
            ".long" | ".int" | ".4byte" | ".dc.l" => self.each(tokens, |it, tokens| it.integer(tokens, 4))?,
            ".quad" | ".xword" | ".dword" | ".8byte" | ".dc.a" => {
                self.each(tokens, |it, tokens| it.integer(tokens, 8))?
            }
            ".octa" => self.each(tokens, Reader::wide_integer)?,
            ".float" | ".single" => self.each(tokens, |it, tokens| {
                tokens.float_text().map(|text| it.run().bytes.extend(text.parse().unwrap_or(0f32).to_le_bytes()))
            })?,
            ".double" => self.each(tokens, |it, tokens| {
                tokens.float_text().map(|text| it.run().bytes.extend(text.parse().unwrap_or(0f64).to_le_bytes()))
            })?,
            ".ascii" | ".asciz" | ".string" => self.each(tokens, |it, tokens| it.string(tokens, name != ".ascii"))?,
            ".uleb128" | ".sleb128" => self.each(tokens, |it, tokens| it.leb(tokens, name == ".sleb128"))?,
            ".zero" | ".skip" | ".space" | ".nops" | ".fill" => self.fill_directive(name, tokens)?,
            ".org" => {
                let target = self.plain_expression(tokens)?;
                let bits = self.optional(tokens)?.unwrap_or(0) as u64;
                self.add_gap(GapKind::Until { target, filler: Filler::Pattern { bits, size: 1 } }, 0);
            }
            ".align" => self.align_directive(tokens, dialect.align_takes_power, 1)?,
            ".p2align" | ".balign" => self.align_directive(tokens, name == ".p2align", 1)?,
            ".p2alignw" | ".balignw" => self.align_directive(tokens, name == ".p2alignw", 2)?,
            ".p2alignl" | ".balignl" => self.align_directive(tokens, name == ".p2alignl", 4)?,
            ".incbin" => self.include_bytes(tokens)?,
            ".ltorg" | ".pool" => self.write_literals()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn each(&mut self, tokens: &mut Tokens, read: impl Fn(&mut Reader, &mut Tokens) -> Parsed<()>) -> Parsed<()> {
        self.mark(EntryKind::DataStart);
        while !tokens.at_end() {
            self.out.names.here = self.here();
            read(self, tokens)?;
            if !tokens.eat(b',') {
                break;
            }
        }
        Ok(())
    }

    /// A constant after a comma, if there is one.
    pub fn optional(&mut self, tokens: &mut Tokens) -> Parsed<Option<i64>> {
        if tokens.eat(b',') && !tokens.is_at(b',') && !tokens.at_end() {
            self.constant(tokens).map(Some)
        } else {
            Ok(None)
        }
    }

    /// An expression with no relocation specifier.
    pub fn plain_expression(&mut self, tokens: &mut Tokens) -> Parsed<Term> {
        let start = *tokens;
        let value = self.parse(tokens, |it| it.expression())?;
        value.specifier.map_or(Ok(value.term), |_| Err(start.fault("no relocation specifier can stand here")))
    }

    fn integer(&mut self, tokens: &mut Tokens, size: u8) -> Parsed<()> {
        let column = tokens.column();
        let value = self.parse(tokens, |it| it.expression())?;
        self.put(value, size, column)
    }

    pub fn put(&mut self, value: Expression, size: u8, column: u32) -> Parsed<()> {
        let (place, spot, mut bytes) = (self.here(), self.spot(column), [0u8; 8]);
        let field = match value.specifier {
            None => Field::data(size),
            Some(specifier) => {
                let is_difference = |term: Term| match term {
                    Term::Node(node) => Some(self.out.names.nodes[node]),
                    _ => None,
                };
                let kind = |is_relative| self.syntax.data_relocation(specifier, size, is_relative);
                let subtracts = matches!(is_difference(value.term), Some(Node { operator: Operator::Subtract, .. }));
                kind(subtracts).ok_or_else(|| Fault::new(column, "data of this size cannot have that specifier"))?;
                Field { difference: kind(true), relocation: kind(false), patch: None, ..Field::data(size) }
            }
        };
        match (value.constant(), field.patch) {
            (Some(number), Some(patch)) => {
                patch(&mut bytes, number, field.detail).map_err(|it| Fault::new(column, it))?
            }
            _ => self.run().fixups.push(Pending { place, further: 0, value: value.term, field, spot }),
        }
        self.run().bytes.extend(&bytes[..size.into()]);
        Ok(())
    }

    fn wide_integer(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        let value = match tokens.peek() {
            Token::Numeral(word) => {
                wide_integer(word).ok_or_else(|| tokens.fault("this is not an integer of 128 bits"))?
            }
            Token::Integer(value) if matches!(tokens.peek_second(), Token::End | Token::Mark(b',')) => value.into(),
            _ => return self.constant(tokens).map(|value| self.run().bytes.extend(i128::from(value).to_le_bytes())),
        };
        tokens.advance();
        self.run().bytes.extend(value.to_le_bytes());
        Ok(())
    }

    /// Strings that follow one another are joined.
    fn string(&mut self, tokens: &mut Tokens, is_terminated: bool) -> Parsed<()> {
        loop {
            let bytes = tokens.string()?;
            self.run().bytes.extend(bytes);
            if !matches!(tokens.peek(), Token::String(_)) {
                self.run().bytes.extend(is_terminated.then_some(0));
                return Ok(());
            }
        }
    }

    fn leb(&mut self, tokens: &mut Tokens, is_signed: bool) -> Parsed<()> {
        let column = tokens.column();
        match self.plain_expression(tokens)? {
            Term::Constant(value) => write_leb(&mut self.run().bytes, value, is_signed, 0),
            value => self.add_gap(GapKind::Leb { value, is_signed }, column),
        }
        Ok(())
    }

    fn fill_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<()> {
        let count = self.plain_expression(tokens)?;
        let second = self.optional(tokens)?;
        let filler = match name {
            ".nops" => Filler::Nops,
            ".fill" => {
                let size = u8::try_from(second.unwrap_or(1)).ok().filter(|&size| size <= 8);
                let size = size.ok_or_else(|| Fault::new(0, "`.fill` takes a size of at most 8"))?;
                // Only four bytes of the value count.
                Filler::Pattern { bits: u64::from(self.optional(tokens)?.unwrap_or(0) as u32), size }
            }
            _ => Filler::Pattern { bits: second.unwrap_or(0) as u64, size: 1 },
        };
        self.mark(if name == ".nops" { EntryKind::CodeStart } else { EntryKind::DataStart });
        self.fill(count, filler)
    }

    pub fn fill(&mut self, count: Term, filler: Filler) -> Parsed<()> {
        match (count, filler) {
            (Term::Constant(count @ ..=MOST_FILLED_AT_ONCE), Filler::Pattern { bits, size }) => {
                let count = count.max(0) as usize;
                self.charge(if bits == 0 { count / 8 } else { count })?;
                self.run().bytes.extend(bits.to_le_bytes()[..size.into()].repeat(count));
            }
            _ => self.add_gap(GapKind::Fill { count, filler }, 0),
        }
        Ok(())
    }

    fn align_directive(&mut self, tokens: &mut Tokens, takes_power: bool, size: u8) -> Parsed<()> {
        let start = *tokens;
        let amount = self.constant(tokens)?;
        let boundary =
            if takes_power { 1u64.checked_shl(amount.clamp(-1, 64) as u32).unwrap_or(0) } else { amount.max(1) as u64 };
        let boundary = checked_alignment(boundary, &start)?;
        let (pattern, most) = (self.optional(tokens)?, self.optional(tokens)?);
        let filler = match pattern {
            None if self.is_in_code() => Filler::Nops,
            // Compilers name the one-byte no-operation, and mean the fewest instructions.
            Some(bits) if self.is_in_code() && size == 1 && self.one_byte_nop() == Some(bits) => Filler::Nops,
            pattern => Filler::Pattern { bits: pattern.unwrap_or(0) as u64, size },
        };
        self.align(boundary, most.filter(|&most| most > 0).map_or(u64::MAX, |most| most as u64), filler);
        Ok(())
    }

    fn one_byte_nop(&self) -> Option<i64> {
        let mut byte = [0];
        (self.out.language.dialect.instruction_alignment == 1).then(|| self.syntax.fill_with_nops(&mut byte))?;
        Some(byte[0].into())
    }

    pub fn align(&mut self, boundary: u64, most: u64, filler: Filler) {
        if boundary > 1 {
            self.require_alignment(boundary);
            self.add_gap(GapKind::Align { boundary, most, filler }, 0);
        }
    }

    /// The contents of the file that the next string names.
    pub fn read_file(&mut self, tokens: &mut Tokens) -> Parsed<Vec<u8>> {
        self.read_part(tokens, |_, _| Ok((None, None)))
    }

    /// `range` reads what follows the name: how many bytes to skip, and how many to take.
    fn read_part(
        &mut self,
        tokens: &mut Tokens,
        range: impl FnOnce(&mut Self, &mut Tokens) -> Parsed<(Option<i64>, Option<i64>)>,
    ) -> Parsed<Vec<u8>> {
        let start = *tokens;
        let name = String::from_utf8_lossy(&tokens.string()?).into_owned();
        let unreadable = |cause: &dyn std::fmt::Display| start.fault(format!("cannot read {name:?}: {cause}"));
        let folders = [Path::new("")].into_iter().chain(self.include_folders.iter().map(AsRef::as_ref));
        let path = folders.map(|folder| folder.join(&name)).find(|it| it.exists()).unwrap_or(name.as_str().into());
        let facts = path.metadata().map_err(|error| unreadable(&error))?;
        if !facts.is_file() {
            return Err(unreadable(&"it is not a regular file"));
        }
        let (skipped, count) = range(self, tokens)?;
        let skipped = skipped.unwrap_or(0) as u64;
        let rest = facts.len().checked_sub(skipped);
        let count = rest.and_then(|rest| Some(count.map_or(rest, |it| it as u64)).filter(|&count| count <= rest));
        let count = count.ok_or_else(|| Fault::new(0, format!("the file has only {} bytes", facts.len())))?;
        self.included += count;
        if self.included > MAX_CONTENTS {
            return Err(self.past_limit(format!("{name:?} takes the object past the limit of {MAX_CONTENTS} bytes")));
        }
        let mut bytes = vec![0; count as usize];
        let read = |mut file: File| file.seek(SeekFrom::Start(skipped)).and_then(|_| file.read_exact(&mut bytes));
        File::open(path).and_then(read).map_err(|error| unreadable(&error))?;
        Ok(bytes)
    }

    fn include_bytes(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        let bytes = self.read_part(tokens, |it, tokens| Ok((it.optional(tokens)?, it.optional(tokens)?)))?;
        self.mark(EntryKind::DataStart);
        self.run().bytes.extend(bytes);
        Ok(())
    }

    /// Writes the constants that instructions of this run have asked for.
    pub fn write_literals(&mut self) -> Parsed<()> {
        let mut literals = std::mem::take(&mut self.run().literals);
        literals.sort_by_key(|literal| std::cmp::Reverse(literal.size));
        if let Some(largest) = literals.first() {
            self.mark(EntryKind::DataStart);
            self.align(largest.size.into(), u64::MAX, Filler::ZEROS);
        }
        for literal in literals {
            self.out.names.entries[literal.label].meaning = Meaning::Label(self.here());
            self.put(literal.value, literal.size, 0)?;
        }
        Ok(())
    }
}

pub fn checked_alignment(boundary: u64, at: &Tokens) -> Parsed<u64> {
    let is_valid = boundary.is_power_of_two() && boundary <= 1 << MOST_ALIGNMENT_POWER;
    let invalid = || at.fault(format!("an alignment must be a power of two, up to 2 to the {MOST_ALIGNMENT_POWER}"));
    is_valid.then_some(boundary).ok_or_else(invalid)
}

/// Appends a number in LEB128, padded to at least `least` bytes.
pub fn write_leb(bytes: &mut Vec<u8>, value: i64, is_signed: bool, least: usize) {
    let mut rest: i128 = if is_signed { value.into() } else { (value as u64).into() };
    for count in 1.. {
        let byte = rest as u8 & 0x7f;
        rest >>= 7;
        let is_last = count >= least && rest == if is_signed && byte & 0x40 != 0 { -1 } else { 0 };
        bytes.push(if is_last { byte } else { byte | 0x80 });
        if is_last {
            break;
        }
    }
}
