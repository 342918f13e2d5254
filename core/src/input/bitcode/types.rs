//! The table of types. One that we do not support is refused only where something uses it.

use super::stream::{Block, Record, malformed, too_short, unknown};
use crate::error::{Error, Position, Result};
use crate::id::Span;
use crate::input::construct::{FunctionType, Segment, integer_type, pointer_type, segment, vector_type};
use crate::ir::{Shape, Type, Types};
use rustc_hash::FxHashMap;

const COUNT: u64 = 1;
const VOID: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const LABEL: u64 = 5;
const OPAQUE_STRUCT: u64 = 6;
const INTEGER: u64 = 7;
const TYPED_POINTER: u64 = 8;
const HALF: u64 = 10;
const ARRAY: u64 = 11;
const VECTOR: u64 = 12;
const X87: u64 = 13;
const QUAD: u64 = 14;
const DOUBLE_DOUBLE: u64 = 15;
const METADATA: u64 = 16;
const MMX: u64 = 17;
const STRUCT: u64 = 18;
const STRUCT_NAME: u64 = 19;
const NAMED_STRUCT: u64 = 20;
const FUNCTION: u64 = 21;
const TOKEN: u64 = 22;
const BFLOAT: u64 = 23;
const AMX: u64 = 24;
const POINTER: u64 = 25;
const TARGET: u64 = 26;

/// Stands for `metadata` among a function's parameters, where no other type is void.
pub const METADATA_PARAMETER: Type = Type::VOID;

enum Entry {
    Unresolved,
    Waiting,
    /// One that has no size is `Type::OPAQUE`.
    Plain(Type),
    Metadata,
    Function(Box<FunctionType>),
    Refused(Error),
}

#[derive(Default)]
pub struct TypeTable {
    entries: Vec<Entry>,
    /// The segment that a pointer type points into; for a function's type, those of its result and its parameters.
    segments: FxHashMap<u64, Box<[Option<Segment>]>>,
    /// Some struct, array or vector has such a pointer as a member.
    pub holds_segments: bool,
}

struct Definition {
    code: u64,
    position: Position,
    fields: Span,
}

/// The types that one holds by value.
fn members(code: u64, fields: &[u64]) -> &[u64] {
    match code {
        ARRAY | VECTOR => fields.get(1..2),
        STRUCT | NAMED_STRUCT | FUNCTION => fields.get(1..),
        _ => None,
    }
    .unwrap_or_default()
}

impl TypeTable {
    pub fn read(mut block: Block, types: &Types) -> Result<TypeTable> {
        let (mut record, mut pool, mut definitions) = (Record::default(), Vec::new(), Vec::new());
        while block.next_record(&mut record)? {
            if !matches!(record.code, COUNT | STRUCT_NAME) {
                let fields = Span::append(&mut pool, record.fields.iter().copied());
                definitions.push(Definition { code: record.code, position: record.position, fields });
            }
        }
        // With typed pointers, a struct may come before one that it holds.
        let mut table =
            TypeTable { entries: definitions.iter().map(|_| Entry::Unresolved).collect(), ..TypeTable::default() };
        let mut stack: Vec<usize> = (0..definitions.len()).rev().collect();
        while let Some(&index) = stack.last() {
            let Definition { code, position, fields } = definitions[index];
            let fields = &pool[fields.range()];
            match table.entries[index] {
                Entry::Unresolved => {
                    table.entries[index] = Entry::Waiting;
                    for &member in members(code, fields) {
                        match table.entries.get(member as usize) {
                            Some(Entry::Unresolved) => stack.push(member as usize),
                            Some(Entry::Waiting) => return Err(malformed(position, "a type contains itself")),
                            _ => {}
                        }
                    }
                }
                Entry::Waiting => {
                    table.entries[index] = table.resolve(code, fields, position, types).unwrap_or_else(Entry::Refused);
                    table.note_segments(index as u64, code, fields);
                }
                _ => _ = stack.pop(),
            }
        }
        Ok(table)
    }

    fn note_segments(&mut self, number: u64, code: u64, fields: &[u64]) {
        let of_member = |&member: &u64| self.segments_of(member).first().copied().flatten();
        let segments: Box<[Option<Segment>]> = match (code, fields) {
            (TYPED_POINTER, &[_, space, ..]) | (POINTER, &[space, ..]) => [segment(space).ok().flatten()].into(),
            _ if self.has_segments() => members(code, fields).iter().map(of_member).collect(),
            _ => return,
        };
        match code {
            _ if segments.iter().all(Option::is_none) => {}
            TYPED_POINTER | POINTER | FUNCTION => _ = self.segments.insert(number, segments),
            _ => self.holds_segments = true,
        }
    }

    #[inline]
    pub fn has_segments(&self) -> bool {
        !self.segments.is_empty()
    }

    pub fn segments_of(&self, number: u64) -> &[Option<Segment>] {
        self.segments.get(&number).map_or(&[], |segments| segments)
    }

    fn resolve(&self, code: u64, fields: &[u64], position: Position, types: &Types) -> Result<Entry> {
        let refused = |name: &str| Err(Error::unsupported(format!("the type `{name}` is not supported")));
        Ok(Entry::Plain(match (code, fields) {
            (VOID, _) => Type::VOID,
            (FLOAT, _) => Type::FLOAT,
            (DOUBLE, _) => Type::DOUBLE,
            (HALF, _) => Type::HALF,
            (BFLOAT, _) => Type::BFLOAT,
            (X87, _) => Type::X87,
            (QUAD, _) => Type::QUAD,
            (LABEL | OPAQUE_STRUCT | TOKEN, _) => Type::OPAQUE,
            (METADATA, _) => return Ok(Entry::Metadata),
            (INTEGER, &[bits, ..]) => integer_type(bits)?,
            (TYPED_POINTER, &[_]) => Type::POINTER,
            (TYPED_POINTER, &[_, space, ..]) | (POINTER, &[space, ..]) => pointer_type(types, space)?,
            (ARRAY, &[length, element, ..]) => match self.member(element)? {
                Type::OPAQUE => Type::OPAQUE,
                element => types.intern(Shape::Array { element, length })?,
            },
            (VECTOR, &[_, _, 1, ..]) => {
                return Err(Error::unsupported("scalable vectors (`vscale`) are not supported"));
            }
            (VECTOR, &[lanes, lane, ..]) => vector_type(self.member(lane)?, lanes)?,
            (STRUCT | NAMED_STRUCT, &[packed, ref fields @ ..]) => {
                let fields: Box<[Type]> = fields.iter().map(|&field| self.member(field)).collect::<Result<_>>()?;
                if fields.contains(&Type::OPAQUE) {
                    Type::OPAQUE
                } else {
                    types.intern(Shape::Struct { fields, packed: packed != 0 })?
                }
            }
            (FUNCTION, &[variadic, result, ref parameters @ ..]) => {
                let parameter = |&number: &u64| match self.entries.get(number as usize) {
                    Some(Entry::Metadata) => Ok(METADATA_PARAMETER),
                    _ => self.member(number),
                };
                let parameters = parameters.iter().map(parameter).collect::<Result<_>>()?;
                let function = FunctionType { result: self.any(result)?, parameters, variadic: variadic != 0 };
                return Ok(Entry::Function(Box::new(function)));
            }
            (DOUBLE_DOUBLE, _) => return refused("ppc_fp128"),
            (MMX, _) => return refused("x86_mmx"),
            (AMX, _) => return refused("x86_amx"),
            (TARGET, _) => return refused("target"),
            (INTEGER | TYPED_POINTER | POINTER | ARRAY | VECTOR | STRUCT | NAMED_STRUCT | FUNCTION, _) => {
                return Err(too_short(position));
            }
            _ => return Err(unknown(position, "the type record", code)),
        }))
    }

    fn member(&self, number: u64) -> Result<Type> {
        match self.any(number)? {
            Type::VOID => Err(Error::new("`void` can only be a function's result")),
            ty => Ok(ty),
        }
    }

    #[inline]
    pub fn any(&self, number: u64) -> Result<Type> {
        match self.entries.get(number as usize) {
            Some(&Entry::Plain(ty)) => Ok(ty),
            Some(Entry::Metadata | Entry::Function(_)) => Ok(Type::OPAQUE),
            _ => Err(self.misused(number, "")),
        }
    }

    /// A type that a value or an object in memory can have.
    #[inline(always)]
    pub fn sized(&self, number: u64) -> Result<Type> {
        match self.entries.get(number as usize) {
            Some(&Entry::Plain(ty)) if ty != Type::VOID && ty != Type::OPAQUE => Ok(ty),
            _ => Err(self.misused(number, "this needs a type that has a size")),
        }
    }

    #[inline]
    pub fn function(&self, number: u64) -> Result<&FunctionType> {
        match self.entries.get(number as usize) {
            Some(Entry::Function(function)) => Ok(function),
            _ => Err(self.misused(number, "this needs a function's type")),
        }
    }

    #[cold]
    fn misused(&self, number: u64, problem: &str) -> Error {
        match self.entries.get(number as usize) {
            Some(Entry::Refused(error)) => error.clone(),
            Some(_) => Error::new(problem),
            None => Error::new(format!("the bitcode is damaged: type {number} is not defined")),
        }
    }
}
