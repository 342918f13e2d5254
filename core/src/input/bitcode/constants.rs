//! The tables of constants: the module's, and each function's. They may refer to each other in any order, so they are
//! only stored here, and written out where they are used.

use super::attributes::after_range;
use super::stream::{Block, Record, malformed, signed, too_short, unknown};
use super::types::TypeTable;
use crate::error::{Error, Result};
use crate::id::Span;
use crate::input::construct::{Segment, refusal};
use crate::ir::{Kind, MAX_TYPE_DEPTH, Shape, SymbolId, Type, Types};
use rustc_hash::FxHashMap;

const SET_TYPE: u64 = 1;
const ZERO: u64 = 2;
const UNDEFINED: u64 = 3;
const INTEGER: u64 = 4;
const WIDE_INTEGER: u64 = 5;
const FLOAT: u64 = 6;
const AGGREGATE: u64 = 7;
const STRING: u64 = 8;
const C_STRING: u64 = 9;
const BINARY: u64 = 10;
const CAST: u64 = 11;
const PLAIN_ADDRESS: u64 = 12;
const SELECT: u64 = 13;
const EXTRACT_LANE: u64 = 14;
const INSERT_LANE: u64 = 15;
const SHUFFLE: u64 = 16;
const COMPARE: u64 = 17;
const RESIZING_SHUFFLE: u64 = 19;
const ADDRESS_IN_BOUNDS: u64 = 20;
pub const BLOCK_ADDRESS: u64 = 21;
const DATA: u64 = 22;
const ASSEMBLY_WITH_DIALECT: u64 = 23;
const ADDRESS_WITH_RANGE_INDEX: u64 = 24;
const UNARY: u64 = 25;
const POISON: u64 = 26;
const LOCAL_EQUIVALENT: u64 = 27;
const ASSEMBLY_WITH_UNWIND: u64 = 28;
const NO_CFI: u64 = 29;
const ASSEMBLY: u64 = 30;
const ADDRESS_WITH_RANGE: u64 = 31;
const ADDRESS: u64 = 32;
const SIGNED_POINTER: u64 = 33;
const SIGNED_POINTER_WITH_SYMBOL: u64 = 34;

/// A constant expression takes several times the stack of a nested aggregate.
pub const EXPRESSION_LEVELS: u32 = 4;

/// What a constant expression computes. The numbers are bitcode's, as in instructions.
#[derive(Clone, Copy)]
pub enum Operation {
    Cast(u8),
    Binary(u8),
    Compare(u8),
    Negate,
    Select,
    ExtractLane,
    InsertLane,
    Shuffle,
    /// With the type that the first index counts.
    Address(Type),
    /// Gives its operand.
    Identity,
}

/// Spans are of the table's words, unless they say otherwise.
#[derive(Clone, Copy)]
pub enum Form {
    Symbol(SymbolId),
    /// An index in `Source::intrinsics`.
    Intrinsic(u32),
    /// A variable such as `llvm.used`, which has no address.
    Directive,
    Zero,
    Undefined,
    /// A scalar of at most 64 bits, zero-extended, or a vector with it in every lane.
    Number(u64),
    Wide(Span),
    /// The numbers of the members' values.
    Members(Span),
    /// The members themselves.
    Data(Span),
    /// Of the table's bytes.
    String(Span),
    /// With the numbers of the operands' values, as many as the operation needs.
    Expression(Operation, Span),
    Label {
        function: u32,
        block: u32,
    },
    /// Of the table's bytes: the template, then the constraints.
    Assembly {
        text: Span,
        template_length: u32,
        flags: u8,
    },
    /// An index in the table's refusals.
    Refused(u32),
}

#[derive(Clone, Copy)]
pub struct Constant {
    pub ty: Type,
    pub form: Form,
}

#[derive(Default)]
pub struct Constants {
    /// The number of the first one's value.
    pub first: u32,
    pub list: Vec<Constant>,
    words: Vec<u64>,
    bytes: Vec<u8>,
    refusals: Vec<Error>,
    /// Those that point into a segment, by their numbers.
    pub segments: FxHashMap<u64, Segment>,
}

/// The constants that the module, or one function, can name.
#[derive(Clone, Copy)]
pub struct Pool<'a> {
    pub module: &'a Constants,
    pub local: &'a Constants,
}

impl<'a> Pool<'a> {
    pub fn of_module(module: &'a Constants) -> Pool<'a> {
        Pool { module, local: module }
    }

    #[inline(always)]
    pub fn find(self, number: u64) -> Option<(&'a Constant, &'a Constants)> {
        let table = if number < self.module.list.len() as u64 { self.module } else { self.local };
        table.get(number).map(|constant| (constant, table))
    }

    #[inline]
    pub fn get(self, number: u64) -> Result<(&'a Constant, &'a Constants)> {
        self.find(number).ok_or_else(|| Error::new(format!("the bitcode is damaged: value {number} is not a constant")))
    }
}

/// The depth within `levels` more aggregates and expressions.
pub fn descend(depth: u32, levels: u32) -> Result<u32> {
    if depth + levels > MAX_TYPE_DEPTH {
        let limit = format!("{MAX_TYPE_DEPTH} levels, of which an expression takes {EXPRESSION_LEVELS}");
        return Err(Error::limit(format!("this nests deeper than the limit of {limit}")));
    }
    Ok(depth + levels)
}

/// How many members a vector or aggregate has, and their type unless it is a struct.
pub fn members_of(types: &Types, ty: Type) -> Option<(u64, Option<Type>)> {
    if !ty.is_aggregate() {
        return ty.is_vector().then(|| (ty.lanes().into(), Some(ty.lane())));
    }
    Some(match &types.aggregate(ty).shape {
        &Shape::Array { element, length } => (length, Some(element)),
        Shape::Struct { fields, .. } => (fields.len() as u64, None),
    })
}

impl Constants {
    pub fn clear(&mut self, first: u32) {
        self.first = first;
        self.list.clear();
        self.words.clear();
        self.bytes.clear();
        self.refusals.clear();
        self.segments.clear();
    }

    /// The number of the value after the last.
    pub fn end(&self) -> u32 {
        self.first + self.list.len() as u32
    }

    #[inline(always)]
    pub fn get(&self, number: u64) -> Option<&Constant> {
        self.list.get(number.wrapping_sub(self.first.into()) as usize)
    }

    pub fn words(&self, span: Span) -> &[u64] {
        &self.words[span.range()]
    }

    pub fn bytes(&self, span: Span) -> &[u8] {
        &self.bytes[span.range()]
    }

    /// The error for a constant that is no value.
    #[cold]
    pub fn unusable(&self, form: Form) -> Error {
        match form {
            Form::Refused(index) => self.refusals[index as usize].clone(),
            Form::Assembly { .. } => Error::new("inline assembly can only be called"),
            _ => Error::new("a name that begins with `llvm.` has no address"),
        }
    }

    pub fn read(&mut self, mut block: Block, table: &TypeTable, types: &Types, record: &mut Record) -> Result<()> {
        block.string_codes = &[STRING, C_STRING];
        let (mut current, mut segment): (Result<Type>, Option<Segment>) = (Ok(Type::I32), None);
        while block.next_record(record)? {
            if record.code == SET_TYPE {
                let [ty] = record.first()?;
                (current, segment) = (table.sized(ty), table.segments_of(ty).first().copied().flatten());
                continue;
            }
            let constant =
                current.clone().and_then(|ty| Ok(Constant { ty, form: self.form(record, ty, table, types)? }));
            // What we do not support is refused only where it is used.
            let constant = constant.unwrap_or_else(|error| {
                self.refusals.push(Error::new(error.message()).of_kind(error.kind()));
                Constant { ty: Type::OPAQUE, form: Form::Refused(self.refusals.len() as u32 - 1) }
            });
            if let Some(segment) = segment {
                self.segments.insert(self.end().into(), segment);
            }
            self.list.push(constant);
        }
        Ok(())
    }

    fn add_words(&mut self, words: impl IntoIterator<Item = u64>) -> Span {
        Span::append(&mut self.words, words)
    }

    #[inline]
    fn form(&mut self, record: &Record, ty: Type, table: &TypeTable, types: &Types) -> Result<Form> {
        let is_plain = |ty: Type| !ty.is_aggregate() && !ty.is_vector() && ty.bits() <= 64;
        let (fields, members) = (&record.fields[..], members_of(types, ty));
        Ok(match (record.code, fields) {
            (ZERO, _) => Form::Zero,
            (UNDEFINED | POISON, _) => Form::Undefined,
            (INTEGER, &[value, ..]) if ty.kind() == Kind::Integer && ty.bits() <= 64 => {
                Form::Number(signed(value) as u64 & ty.mask())
            }
            (INTEGER | WIDE_INTEGER, [_, ..]) if ty.kind() == Kind::Integer && members.is_none() => {
                self.wide_integer(record, ty)
            }
            (FLOAT, &[bits, ..]) if ty.is_float() && ty.bits() <= 64 => Form::Number(bits & ty.mask()),
            (FLOAT, &[high, low, ..]) if ty == Type::X87 => {
                Form::Wide(self.add_words([high << 16 | low & 0xffff, high >> 48]))
            }
            (FLOAT, &[low, high, ..]) if ty == Type::QUAD => Form::Wide(self.add_words([low, high])),
            (AGGREGATE, _) if members.is_some_and(|(count, _)| count == fields.len() as u64) => {
                Form::Members(self.add_words(fields.iter().copied()))
            }
            (DATA, _)
                if members
                    .is_some_and(|(count, member)| count == fields.len() as u64 && member.is_some_and(is_plain)) =>
            {
                Form::Data(self.add_words(fields.iter().copied()))
            }
            (STRING | C_STRING, _)
                if members == Some((record.string.len() as u64 + record.code - STRING, Some(Type::I8))) =>
            {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(&record.string);
                self.bytes.extend((record.code == C_STRING).then_some(0));
                Form::String(Span::new(start, self.bytes.len()))
            }
            (INTEGER..=C_STRING | DATA, _) => {
                return Err(malformed(record.position, "a constant does not fit its type"));
            }
            (BLOCK_ADDRESS, &[_, function, block, ..]) => {
                Form::Label { function: function as u32, block: block as u32 }
            }
            (ASSEMBLY, [_, rest @ ..]) | (ASSEMBLY_WITH_DIALECT | ASSEMBLY_WITH_UNWIND, rest) => {
                self.assembly(rest).ok_or_else(|| too_short(record.position))?
            }
            (SIGNED_POINTER | SIGNED_POINTER_WITH_SYMBOL, _) => return Err(refusal(b"ptrauth")),
            _ => self.expression(record, table)?,
        })
    }

    fn wide_integer(&mut self, record: &Record, ty: Type) -> Form {
        // High words of zero are left out, but a lone word stands for a signed number.
        let filler = if record.code == INTEGER { (signed(record.get(0)) >> 63) as u64 } else { 0 };
        let words = record.fields.iter().map(|&word| signed(word) as u64).chain(std::iter::repeat(filler));
        let words = self.add_words(words.take(ty.bits().div_ceil(64) as usize));
        let last = &mut self.words[words.end as usize - 1];
        *last &= u64::MAX >> (ty.bits().wrapping_neg() % 64);
        if words.len() == 1 { Form::Number(*last) } else { Form::Wide(words) }
    }

    fn assembly(&mut self, fields: &[u64]) -> Option<Form> {
        let (&[flags, length], rest) = fields.split_first_chunk()?;
        let (template, rest) = rest.split_at_checked(length as usize)?;
        let constraints = rest.get(1..)?.get(..rest[0] as usize)?;
        let text = Span::append(&mut self.bytes, template.iter().chain(constraints).map(|&byte| byte as u8));
        Some(Form::Assembly { text, template_length: length as u32, flags: flags as u8 })
    }

    fn expression(&mut self, record: &Record, table: &TypeTable) -> Result<Form> {
        let small = |number: u64| number.min(u8::MAX.into()) as u8;
        let (operation, operands): (Operation, &[u64]) = match (record.code, &record.fields[..]) {
            (CAST, &[code, _, operand, ..]) => (Operation::Cast(small(code)), &[operand]),
            (BINARY, &[code, left, right, ..]) => (Operation::Binary(small(code)), &[left, right]),
            (COMPARE, &[_, left, right, predicate, ..]) => (Operation::Compare(small(predicate)), &[left, right]),
            (UNARY, &[0, operand, ..]) => (Operation::Negate, &[operand]),
            (SELECT, &[condition, first, second, ..]) => (Operation::Select, &[condition, first, second]),
            (EXTRACT_LANE, &[_, vector, _, index]) => (Operation::ExtractLane, &[vector, index]),
            (INSERT_LANE, &[vector, lane, _, index]) => (Operation::InsertLane, &[vector, lane, index]),
            (SHUFFLE, &[first, second, mask]) | (RESIZING_SHUFFLE, &[_, first, second, mask]) => {
                (Operation::Shuffle, &[first, second, mask])
            }
            (LOCAL_EQUIVALENT | NO_CFI, &[_, operand, ..]) => (Operation::Identity, &[operand]),
            (PLAIN_ADDRESS | ADDRESS_IN_BOUNDS, &[ty, ref pairs @ ..])
            | (ADDRESS | ADDRESS_WITH_RANGE_INDEX, &[ty, _, ref pairs @ ..]) => {
                return self.address(record, table.sized(ty)?, pairs);
            }
            (ADDRESS_WITH_RANGE, &[ty, _, bits, ref rest @ ..]) => {
                return self.address(record, table.sized(ty)?, after_range(rest, bits).unwrap_or_default());
            }
            (..=COMPARE | RESIZING_SHUFFLE..=ADDRESS, _) => return Err(too_short(record.position)),
            (code, _) => return Err(unknown(record.position, "the constant record", code)),
        };
        Ok(Form::Expression(operation, self.add_words(operands.iter().copied())))
    }

    /// Each pair is a type and a value.
    fn address(&mut self, record: &Record, ty: Type, pairs: &[u64]) -> Result<Form> {
        if pairs.is_empty() || pairs.len() % 2 == 1 {
            return Err(too_short(record.position));
        }
        Ok(Form::Expression(Operation::Address(ty), self.add_words(pairs.iter().skip(1).step_by(2).copied())))
    }
}
