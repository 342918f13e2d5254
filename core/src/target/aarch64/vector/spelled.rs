//! Instructions that are looked up in the assembler's table, by the text that their operands' types give.
//!
//! A spelling lists an instruction's operands, and ` | ` joins several, of which the first that exists is taken:
//!
//! | Item | Meaning |
//! |---|---|
//! | `r` | The result. Without it, the first register is both read and written. |
//! | `1` | That operand, in the vector or float register that its type names |
//! | `1:g` | An integer that stays in a general register |
//! | `r:G` | An `i32` that the instruction writes as 64 bits |
//! | `1:q0` | The same register under another name |
//! | `#1`, `[1]` | That operand's constant, as an immediate or a lane |
//! | `=90` | This immediate |

use super::super::assembly;
use crate::codegen::legalize::{Legalizer, Values};
use crate::codegen::machine::NativeForm;
use crate::codegen::parts::{integers, parts_of_vector};
use crate::ir::{Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;

/// The result's type, then each operand's with its value if the instruction may hold that.
type Signature = SmallVec<[(Type, Option<u64>); 5]>;
/// A word, and the spelling that gave it.
type Found = Option<(u32, &'static str)>;

thread_local! {
    /// Reading an instruction costs more than compiling one.
    static KNOWN: RefCell<FxHashMap<(&'static str, &'static str, Signature), Found>> = RefCell::default();
}

pub fn emit(
    code: &mut Legalizer,
    mnemonic: &'static str,
    spellings: &'static str,
    ty: Type,
    operands: &[Value],
) -> Option<Value> {
    let holds_constant = spellings.contains(['#', '[']);
    let described = operands.iter().enumerate().map(|(index, &operand)| {
        let may_be_held = holds_constant && index + 1 == operands.len();
        (code.type_of(operand), may_be_held.then(|| code.uniform_constant(operand)).flatten())
    });
    let signature: Signature = [(ty, None)].into_iter().chain(described).collect();
    let (word, spelling) = KNOWN.with_borrow_mut(|known| {
        *known.entry((mnemonic, spellings, signature)).or_insert_with_key(|(.., signature)| {
            let find = |spelling| Some((assembly::word_of(mnemonic, &text(spelling, signature)?)?, spelling));
            spellings.split(" | ").find_map(find)
        })
    })?;

    let mut registers = Values::new();
    for item in spelling.split(", ") {
        let Some(index) = item.chars().next().and_then(|digit| digit.to_digit(10)) else { continue };
        let operand = operands[index as usize];
        registers.push(match code.type_of(operand) {
            own if own.is_vector() => code.parts(operand)[0],
            own if own.is_float() || item.ends_with(":g") => operand,
            _ => code.register_from(operand),
        });
    }
    let form = if spelling.starts_with('r') { NativeForm::empty() } else { NativeForm::TIED };
    Some(if ty.is_vector() {
        let result = code.native(parts_of_vector(ty).0, form, word, &registers);
        code.assemble(ty, &[result])
    } else if ty.is_float() || spelling.starts_with("r:g") || spelling.starts_with("r:G") {
        code.native(ty, form, word, &registers)
    } else {
        let result = code.native(integers(ty.bits()), form, word, &registers);
        code.register_lane(result, ty, 0)
    })
}

/// The operands with every register numbered 0, if the spelling suits the types and names them all.
fn text(spelling: &str, signature: &Signature) -> Option<String> {
    let (mut text, mut highest) = (String::new(), 0);
    let mut operand = |index: &str| {
        let place = if index == "r" { 0 } else { index.parse::<usize>().ok()? + 1 };
        highest = highest.max(place);
        signature.get(place).copied()
    };
    for item in spelling.split(", ") {
        if !text.is_empty() && !item.starts_with('[') {
            text.push_str(", ");
        }
        text += &match item.split_at(1) {
            ("=", number) => number.to_owned(),
            ("#", index) => operand(index)?.1?.to_string(),
            ("[", index) => format!("[{}]", operand(index.trim_end_matches(']'))?.1?),
            (index, name) => register_name(operand(index)?.0, name.trim_start_matches(':'))?,
        };
    }
    let fits_result =
        spelling.starts_with('r') || signature[0].0 == signature[spelling[..1].parse::<usize>().ok()? + 1].0;
    (fits_result && highest + 1 == signature.len()).then_some(text)
}

fn register_name(ty: Type, given: &str) -> Option<String> {
    if ty == Type::VOID || ty.is_aggregate() || !matches!(ty.bits(), 8 | 16 | 32 | 64) || ty.total_bits() > 128 {
        return None;
    }
    let letter = ['b', 'h', 's', 'd'][ty.bits().trailing_zeros() as usize - 3];
    Some(match (given, ty) {
        ("g", Type::I32) => "w0".to_owned(),
        ("g", Type::I64) => "x0".to_owned(),
        ("G", Type::I32) => "x0".to_owned(),
        ("g" | "G", _) => return None,
        ("", _) if ty.is_vector() && ty.lanes() > 1 => format!("v0.{}{letter}", ty.lanes()),
        ("", _) => format!("{letter}0"),
        _ => given.to_owned(),
    })
}
