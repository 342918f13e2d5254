//! The builtins that become inline assembly: those with mask registers, flags, fixed registers or 512 bits.
//!
//! `spelled.txt` lists them, and explains its notation. The assembler finds each instruction's form from the registers
//! that the operands' types give.

use std::fmt::Write;
use std::sync::LazyLock;

use super::super::avx::has_avx;
use super::super::has;
use crate::codegen::legalize::{Extension, Legalizer, Values};
use crate::codegen::parts::{is_legal_type, is_mask, is_packed};
use crate::ir::{Assembly, Opcode, Type, Value};
use crate::target::Features;

/// The registers that templates use for themselves, each with the names that they give it.
const TEMPORARIES: [(&str, &[&str]); 4] =
    [("rax", &["al", "eax", "rax"]), ("rcx", &["ecx"]), ("rdx", &["edx", "rdx"]), ("xmm0", &["xmm0"])];

/// Each name after `llvm.x86.` with its template, sorted. Built when a name is in no other table.
static BUILTINS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let mut builtins = Vec::new();
    for line in include_str!("spelled.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (pattern, template) = line.split_once(' ').expect("each line has a name and a template");
        spell_out(pattern.to_owned(), template.trim_start().to_owned(), 1, &mut builtins);
    }
    builtins.sort();
    builtins
});

/// Adds a builtin for each choice among the alternatives of `pattern`, whose first group has this number.
fn spell_out(pattern: String, template: String, group: u32, builtins: &mut Vec<(String, String)>) {
    let Some((before, (choices, after))) =
        pattern.split_once('{').and_then(|(it, rest)| Some((it, rest.split_once('}')?)))
    else {
        return builtins.push((pattern, template));
    };
    for choice in choices.split(',') {
        let (name, text) = choice.split_once(':').unwrap_or((choice, choice));
        spell_out(format!("{before}{name}{after}"), template.replace(&format!("<{group}>"), text), group + 1, builtins);
    }
}

pub fn find(name: &str) -> Option<usize> {
    BUILTINS.binary_search_by(|builtin| builtin.0.as_str().cmp(name)).ok()
}

pub fn name(index: usize) -> &'static str {
    &BUILTINS[index].0
}

/// The integer in which a mask goes to and from a mask register.
fn carrier(ty: Type) -> Type {
    if is_mask(ty) { Type::integer(ty.lanes().next_power_of_two().max(8)) } else { ty }
}

fn constraint(ty: Type, is_mask_register: bool) -> Option<&'static str> {
    match ty {
        _ if is_mask_register || is_mask(ty) => {
            matches!(carrier(ty), Type::I8 | Type::I16 | Type::I32 | Type::I64).then_some("^Yk")
        }
        _ if is_packed(ty) => matches!(ty.bytes(), 16 | 32 | 64).then_some("x"),
        Type::HALF | Type::FLOAT | Type::DOUBLE => Some("x"),
        _ => (ty.is_integer_like() && is_legal_type(ty)).then_some("r"),
    }
}

/// A template on its way to LLVM's notation.
struct Filling<'a> {
    operands: &'a [Value],
    results: &'a [Type],
    text: String,
    outputs: Vec<Option<&'static str>>,
    /// The place of each operand that goes in a register, with its constraint.
    inputs: Vec<(usize, &'static str)>,
    /// One past the last operand that the template names.
    named: usize,
}

impl Filling<'_> {
    fn pin_vectors(&mut self, code: &Legalizer) -> Option<()> {
        const IN_ORDER: [&str; 8] = ["{xmm0}", "{xmm1}", "{xmm2}", "{xmm3}", "{xmm4}", "{xmm5}", "{xmm6}", "{xmm7}"];
        let is_register = |ty: Type| ty.is_vector() && is_legal_type(ty);
        let operands = (0..self.operands.len()).filter(|&place| is_register(code.type_of(self.operands[place])));
        self.inputs.extend(operands.zip(IN_ORDER));
        self.named = self.inputs.last()?.0 + 1;
        for (place, register) in (0..self.results.len()).filter(|&place| is_register(self.results[place])).zip(IN_ORDER)
        {
            self.outputs[place] = Some(register);
        }
        Some(())
    }

    /// Appends what the placeholder `%` `letter` `place` stands for.
    fn fill(&mut self, code: &Legalizer, letter: Option<char>, place: usize) -> Option<()> {
        match letter {
            Some('r' | 'm') => {
                let own = constraint(*self.results.get(place)?, letter == Some('m'))?;
                self.outputs[place].get_or_insert(own);
                return write!(self.text, "${{{place}}}").ok();
            }
            Some('p') => return self.pin_vectors(code),
            Some('a') => return self.text.write_str(if has_avx(code) { ", ${0}" } else { "" }).ok(),
            Some('v') => return self.text.write_str(if has_avx(code) { "v" } else { "" }).ok(),
            Some('x') => return self.text.write_str(if has(code, Features::AVX512F) { "" } else { "{vex} " }).ok(),
            // The shorter vectors have no such operand.
            Some('e' | 's') if place == self.operands.len() => return Some(()),
            _ => self.named = self.named.max(place + 1),
        }
        let operand = *self.operands.get(place)?;
        let (ty, constant) = (code.type_of(operand), code.function().constant(operand));
        match letter {
            Some('i') => write!(self.text, "{}", constant? as u32).ok(),
            Some('b') => write!(self.text, "{}", constant? as u8).ok(),
            Some('e' | 's') => {
                const ROUNDINGS: [&str; 4] = ["{rn-sae}", "{rd-sae}", "{ru-sae}", "{rz-sae}"];
                let decoration = match (letter, constant?) {
                    (_, 4) => "",
                    (Some('s'), 8 | 12) => "{sae}",
                    (Some('e'), mode @ 8..12) => ROUNDINGS[mode as usize - 8],
                    _ => return None,
                };
                self.text.write_str(decoration).ok()
            }
            Some('w') => self.text.write_str(if ty.bytes() == 32 { "ymm15" } else { "xmm15" }).ok(),
            Some('t') => {
                (self.results.first() == Some(&ty)).then(|| self.inputs.push((place, "0")))?;
                self.fill(code, Some('r'), 0)
            }
            _ => {
                let input = (place, constraint(ty, letter == Some('k'))?);
                let known = self.inputs.iter().position(|&known| known == input).unwrap_or_else(|| {
                    self.inputs.push(input);
                    self.inputs.len() - 1
                });
                write!(self.text, "${{{}}}", self.results.len() + known).ok()
            }
        }
    }
}

pub fn lower(code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Option<Value> {
    let template = &BUILTINS[index].1;
    let results: Vec<Type> = code.leaves(ty).iter().map(|leaf| leaf.0).collect();
    let outputs = vec![None; results.len()];
    let mut filling =
        Filling { operands, results: &results, text: String::new(), outputs, inputs: Vec::new(), named: 0 };
    let mut pieces = template.split('%');
    filling.text.extend(pieces.next());
    for piece in pieces {
        let letter = piece.chars().next().filter(char::is_ascii_alphabetic);
        let rest = &piece[usize::from(letter.is_some())..];
        let place = rest.chars().next().and_then(|digit| digit.to_digit(10));
        filling.fill(code, letter, place.unwrap_or(0) as usize)?;
        filling.text += &rest[usize::from(place.is_some())..];
    }
    let Filling { text, outputs, inputs, named, .. } = filling;
    (named == operands.len()).then_some(())?;

    let mut constraints: Vec<String> = outputs.iter().map(|&it| Some(format!("={}", it?))).collect::<Option<_>>()?;
    constraints.extend(inputs.iter().map(|input| input.1.to_owned()));
    let mentions =
        |names: &[&str]| text.split(|it: char| !it.is_ascii_alphanumeric()).any(|word| names.contains(&word));
    constraints.extend(TEMPORARIES.iter().filter(|it| mentions(it.1)).map(|it| format!("~{{{}}}", it.0)));
    let constraints = constraints.join(",");
    let assembly = Assembly { template: text, constraints, intel_syntax: true, aligns_stack: false };

    let inputs: Values = inputs.iter().map(|&(place, _)| to_carrier(code, operands[place])).collect();
    let carriers: Vec<Type> = results.iter().map(|&result| carrier(result)).collect();
    let carried = code.run_assembly(assembly, &carriers, &inputs)?;
    let values: Values = carried.into_iter().zip(results).map(|(value, ty)| from_carrier(code, value, ty)).collect();
    Some(match values[..] {
        [] => Value::NONE,
        [only] if !ty.is_aggregate() => only,
        _ => code.join(ty, &values),
    })
}

fn to_carrier(code: &mut Legalizer, value: Value) -> Value {
    let ty = code.type_of(value);
    if !is_mask(ty) {
        return value;
    }
    let bits = code.bitcast(value, Type::integer(ty.lanes()));
    code.resize(Extension::Zero, bits, carrier(ty))
}

fn from_carrier(code: &mut Legalizer, value: Value, ty: Type) -> Value {
    if !is_mask(ty) {
        return value;
    }
    let bits = code.resize(Extension::Any, value, Type::integer(ty.lanes()));
    code.cast(Opcode::Bitcast, bits, ty)
}
