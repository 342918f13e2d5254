//! Prints instructions in a way that GNU as and clang both read back to the same word.

use super::encode::is_unpredictable;
use super::number::Number;
use super::operand::{EXTENSIONS, Kind, SHIFTS};
use super::register::Named;
use super::specifiers;
use super::table::{Form, TABLE};
use crate::codegen::assemble::Printing;
use crate::image::FixupKind;
use std::fmt::Write;
use std::sync::LazyLock;

/// Turns on every extension that has a printed form, in words that both assemblers know.
pub const ENABLE_EXTENSIONS: &str = ".arch armv9.3-a+crypto+sha3+sm4+fp16+fp16fml+memtag+profile+cssc+sme+tme";

/// The bits that say which group of the manual an instruction belongs to, and the two beside them.
const GROUP: u32 = 0x3f << 24;

static BY_GROUP: LazyLock<Vec<Vec<&Form>>> = LazyLock::new(|| {
    let printed = || TABLE.forms().filter(|form| form.is_printed);
    let group = |bits: u32| printed().filter(|form| (form.word ^ bits << 24) & form.mask & GROUP == 0).collect();
    (0..=GROUP >> 24).map(group).collect()
});

/// What to print for the operand that is an address.
pub enum Address<'a> {
    /// The text of a symbol that the linker fills in.
    Relocated(&'a str),
    /// Gives the name of the place at a distance.
    Labelled(&'a mut dyn FnMut(i64) -> Option<String>),
}

pub fn print_instruction(printing: &mut Printing) -> Option<usize> {
    let (word, out) = (u32::from_le_bytes(*printing.code.first_chunk()?), &mut *printing.out);
    let mut symbol: Option<String> = None;
    for reference in printing.references.iter().take_while(|reference| reference.offset < 4) {
        let addend = if reference.addend == 0 { String::new() } else { format!("{:+}", reference.addend) };
        if reference.kind == FixupKind::A64DescriptorCall {
            write!(out, ".tlsdesccall\t{}{addend}\n\t", reference.symbol).ok()?;
            continue;
        }
        let specifier =
            specifiers::name_for(word, reference.kind).filter(|_| reference.offset == 0 && symbol.is_none())?;
        let colon = if specifier.is_empty() { "" } else { ":" };
        let quote = if is_reserved(&reference.symbol) { "\"" } else { "" };
        symbol = Some(format!("{colon}{specifier}{colon}{quote}{}{quote}{addend}", reference.symbol));
    }
    match symbol {
        Some(symbol) => print_word(word, &mut Address::Relocated(&symbol), out)?,
        None => print_word(word, &mut Address::Labelled(printing.label), out)
            .or_else(|| write!(out, ".inst\t{word:#010x}").ok())?,
    }
    Some(4)
}

/// Whether clang would take a symbol of this name for a register or a keyword.
fn is_reserved(symbol: &str) -> bool {
    const WORDS: [&str; 10] = ["ffr", "fpcr", "fpmr", "fpsr", "msl", "mul", "nzcv", "vg", "za", "zt0"];
    let name = symbol.split('.').next().unwrap_or(symbol).to_ascii_lowercase();
    let bank = name.trim_end_matches(|it: char| it.is_ascii_digit());
    Named::parse(&name).is_some()
        || bank != name && ["p", "pn", "z", "za"].contains(&bank)
        || WORDS.iter().chain(&SHIFTS).chain(&EXTENSIONS).any(|&word| word == name)
}

/// The text of a word in the first of all forms that fits, for a listing that no assembler reads.
pub fn describe(word: u32) -> Option<String> {
    TABLE.forms().filter(|form| word & form.mask == form.word).find_map(|form| {
        let mut text = String::new();
        print_form(form, word, &mut Address::Labelled(&mut |_| None), &mut text).map(|()| text.replace('\t', " "))
    })
}

fn print_word(word: u32, address: &mut Address, out: &mut String) -> Option<()> {
    let start = out.len();
    let forms = BY_GROUP[((word & GROUP) >> 24) as usize].iter().filter(|form| word & form.mask == form.word);
    forms.filter(|_| !is_unpredictable(word)).find_map(|form| {
        print_form(form, word, address, out).or_else(|| {
            out.truncate(start);
            None
        })
    })
}

/// Leaves part of the text behind if the word's fields do not suit the form.
pub fn print_form(form: &Form, word: u32, address: &mut Address, out: &mut String) -> Option<()> {
    let mut is_pending = matches!(address, Address::Relocated(_));
    let (is_relocated, mut previous, mut separator) = (is_pending, 0i64, "\t");
    out.push_str(&form.mnemonic);
    for piece in form.pieces.iter() {
        let field = piece.field(word)?;
        let takes_symbol = is_relocated && piece.is_relocatable;
        // A specifier implies the shift of a move.
        if piece.is_optional && (field == 0 || is_relocated) && !takes_symbol {
            continue;
        }
        if !matches!(piece.kind, Kind::Mark(b']' | b'!') | Kind::Index(_)) {
            out.push_str(separator);
        }
        separator = if piece.kind == Kind::Mark(b'[') { "" } else { ", " };
        let Kind::Number(number) = piece.kind else {
            piece.kind.print(field, out)?;
            continue;
        };
        previous = number.decode(piece.width(), field, previous)?;
        let written = match (number, &mut *address) {
            (Number::Wide(_), Address::Relocated(_)) | (Number::Page, Address::Labelled(_)) => return None,
            (_, Address::Relocated(symbol)) if takes_symbol => {
                is_pending = false;
                write!(out, "{}{symbol}", if number.is_label() { "" } else { "#" })
            }
            (Number::Relative(_), Address::Labelled(label)) => out.write_str(&label(previous)?),
            (Number::Mask(_) | Number::InvertedMask(_) | Number::MovedMask(_) | Number::Bytes, _) => {
                write!(out, "#{previous:#x}")
            }
            _ => write!(out, "#{previous}"),
        };
        written.ok()?;
    }
    (!is_pending).then_some(())
}
