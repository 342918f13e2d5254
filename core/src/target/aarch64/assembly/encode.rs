//! Finds the form that an instruction's operands fit, and encodes it.

use super::number::Number;
use super::operand::{Kind, Piece};
use super::read::Item;
use super::specifiers::{self, SpecifierId};
use super::table::{Form, FormId, TABLE};
use crate::codegen::assemble::{Encoded, Expression, Fault, Field, Fixup, Names, Parsed, Statement, Tokens};

/// How far a form fitted.
#[derive(Clone, Copy)]
struct Misfit {
    item: usize,
    /// The item is a number, as it should be, but the form cannot hold it.
    is_out_of_range: bool,
    range: Option<(i64, i64, i64)>,
}

/// An operand whose value comes later.
struct Open {
    piece: usize,
    value: Expression,
    specifier: Option<SpecifierId>,
    column: u32,
}

/// `column` is where the operands start, and `end` where they end.
pub fn instruction(
    mnemonic: &str,
    items: &[(Item, u32)],
    names: &mut Names,
    (column, end): (u32, u32),
    out: &mut Encoded,
) -> Parsed<()> {
    let mut best: Option<Misfit> = None;
    for form in TABLE.forms_of(mnemonic) {
        match fit(form, items, names) {
            Ok((word, _)) if is_unpredictable(word) => {
                return Err(Fault::new(
                    column,
                    format!("`{mnemonic}` is unpredictable with one register in two roles"),
                ));
            }
            Ok((word, open)) => return finish(form, word, open, out),
            Err(misfit)
                if best.is_none_or(|it| (it.item, it.is_out_of_range) < (misfit.item, misfit.is_out_of_range)) =>
            {
                best = Some(misfit);
            }
            Err(_) => {}
        }
    }
    let Some(best) = best else {
        return Err(Fault::new(
            column.saturating_sub(mnemonic.len() as u32 + 1),
            format!("unknown instruction `{mnemonic}`"),
        ));
    };
    let Some(&(_, column)) = items.get(best.item) else {
        return Err(Fault::new(end, format!("`{mnemonic}` needs more operands")));
    };
    let message = match best.range {
        Some((lowest, highest, 1)) => {
            format!("`{mnemonic}` cannot hold this value: its field takes {lowest} to {highest}")
        }
        Some((lowest, highest, step)) => {
            format!(
                "`{mnemonic}` cannot hold this value: its field takes multiples of {step} from {lowest} to {highest}"
            )
        }
        None if best.is_out_of_range => format!("`{mnemonic}` cannot hold this value"),
        None => format!("`{mnemonic}` has no form with this operand"),
    };
    Err(Fault::new(column, message))
}

fn fit(form: &Form, items: &[(Item, u32)], names: &mut Names) -> Result<(u32, Option<Open>), Misfit> {
    let (mut word, mut set, mut previous) = (form.word, 0u32, 0i64);
    let (mut next, mut open): (usize, Option<Open>) = (0, None);
    for (index, piece) in form.pieces.iter().enumerate() {
        let misfit = Misfit { item: next, is_out_of_range: false, range: None };
        let (item, column) = match items.get(next) {
            None | Some((Item::Mark(b']'), _)) if piece.is_optional => continue,
            None => return Err(misfit),
            Some((item, column)) => (item, *column),
        };
        next += 1;
        let symbol = as_symbol(piece, item, names);
        let item = symbol.as_ref().unwrap_or(item);
        if let (&Kind::Number(number), &Item::Symbolic(value, specifier)) = (&piece.kind, item) {
            let is_alone = !form.pieces.iter().any(|it| matches!(it.kind, Kind::Number(other) if other.is_dependent()));
            if open.is_some() || !is_alone || number.is_label() && !piece.is_relocatable {
                return Err(misfit);
            }
            open = Some(Open { piece: index, value, specifier, column });
            continue;
        }
        let bits = piece.kind.encode(piece.width(), item, previous).and_then(|field| piece.place(field));
        let Some(bits) = bits.filter(|bits| (word ^ bits) & set & piece.bits() == 0) else {
            return Err(match (&piece.kind, item) {
                (Kind::Number(number), Item::Constant(_)) => {
                    Misfit { is_out_of_range: true, range: number.range(piece.width(), previous), ..misfit }
                }
                (Kind::Float, Item::Float(_)) | (Kind::Index(_), Item::Index(_)) => {
                    Misfit { is_out_of_range: true, ..misfit }
                }
                _ => misfit,
            });
        };
        (word, set) = (word | bits, set | piece.bits());
        if let &Item::Constant(value) = item {
            previous = value;
        }
    }
    if next < items.len() { Err(Misfit { item: next, is_out_of_range: false, range: None }) } else { Ok((word, open)) }
}

/// A lone name as the symbol that it may be, if the piece takes a number. Only a label may be named like a register.
fn as_symbol(piece: &Piece, item: &Item, names: &mut Names) -> Option<Item<'static>> {
    let tokens: Tokens = match (item, &piece.kind) {
        (&(Item::Register(_, tokens) | Item::Name(_, tokens)), Kind::Number(number)) if number.is_label() => tokens,
        (&Item::Name(ref name, tokens), kind) if kind.takes_number() => {
            let is_known = names.find({ tokens }.name().ok()?).is_some();
            let numbered = name.trim_start_matches(['w', 'x', 'v', 'r', 'z', 'p']);
            let is_misspelt_register =
                name.len() == numbered.len() + 1 && numbered.starts_with(|it: char| it.is_ascii_digit());
            // Any other kind has keywords, which must not turn into symbols.
            (is_known || !is_misspelt_register && matches!(kind, Kind::Number(_))).then_some(tokens)?
        }
        _ => return None,
    };
    let mut statement = Statement { tokens, names };
    statement.factor().ok().map(Item::from)
}

fn finish(form: &Form, mut word: u32, open: Option<Open>, out: &mut Encoded) -> Parsed<()> {
    if let Some(Open { piece: index, value, specifier, column }) = open {
        let piece = &form.pieces[index];
        let unfit = || Fault::new(column, "this relocation specifier does not suit this instruction");
        let field = match specifier {
            _ if value.specifier.is_some() => {
                return Err(Fault::new(column, "write a specifier here as `:name:symbol`"));
            }
            Some(specifier) if piece.is_relocatable => specifier.field(&mut word).ok_or_else(unfit)?,
            Some(_) => return Err(unfit()),
            None => Field {
                is_relative: matches!(piece.kind, Kind::Number(Number::Relative(_))),
                // Where a page starts is not known before the link.
                patch: (piece.kind != Kind::Number(Number::Page)).then_some(patch),
                detail: u32::from(form.id.0) << 20 | u32::from(form.id.1) << 4 | index as u32,
                relocation: specifiers::plain_relocation(word).filter(|_| piece.is_relocatable),
                difference: None,
            },
        };
        out.fixups.push(Fixup { offset: out.bytes.len() as u32, value, field, column });
    }
    out.bytes.extend(word.to_le_bytes());
    Ok(())
}

/// `detail` names a form and one of its pieces.
fn patch(bytes: &mut [u8], value: i64, detail: u32) -> Result<(), &'static str> {
    let piece = &TABLE.form(FormId((detail >> 20) as u16, (detail >> 4) as u16)).pieces[detail as usize & 15];
    let bits = piece.kind.encode(piece.width(), &Item::Constant(value), 0).and_then(|field| piece.place(field));
    let bits = bits.ok_or(match piece.kind {
        Kind::Number(Number::Relative(_)) => "the label is out of this instruction's reach, or is not aligned",
        _ => "the instruction cannot hold this value",
    })?;
    bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
    Ok(())
}

/// Whether an access gives one register two roles that the architecture does not let it have.
pub fn is_unpredictable(word: u32) -> bool {
    let [data, base, second, status] = [0, 5, 10, 16].map(|place| word >> place & 31);
    let is_base = |register: u32| register == base && base != 31;
    let is = |mask: u32, bits: u32| word & mask == bits;
    let is_tag_pair = is(0xfe40_0000, 0x6800_0000);
    is(0x3a40_0000, 0x2840_0000) && data == second
        || is(0x3e80_0000, 0x2880_0000) && !is_tag_pair && (is_base(data) || is_base(second))
        || (is(0x3f20_0400, 0x3800_0400) || is(0xff20_0c00, 0xf820_0c00)) && is_base(data)
        || is(0x3fe0_0000, 0x0800_0000) && (status == data || is_base(status))
        || is(0xbfe0_0000, 0x8820_0000) && (status == data || status == second || is_base(status))
}
