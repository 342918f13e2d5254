//! Types as C lays them out.

use super::pointers::Pointers;
use super::{Module, Owner};
use crate::error::{Error, Result};
use crate::ir::{self, Kind, MAX_ALIGNMENT, MAX_TYPE_DEPTH, MAX_TYPE_SIZE};
use crate::triple::{Architecture, Platform};

/// A scalar, a vector, or a struct, union, array or complex number that a [`Module`] made.
///
/// Only scalars and vectors are held in a [`Value`](super::Value). The others live in memory, and wherever one is
/// passed or returned, the value that stands for it is its address.
///
/// Signedness decides how a narrow argument is extended and how a debugger shows it. Operations ignore it: each says
/// for itself whether it is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// `OPAQUE` for a type that lives in memory.
    pub(super) ir: ir::Type,
    pub(super) is_signed: bool,
    owner: Owner,
    layout: u32,
}

impl Type {
    /// No result.
    pub const VOID: Type = Type::of(ir::Type::VOID);
    /// One bit in a register, and a byte in memory.
    pub const BOOL: Type = Type::of(ir::Type::I1);
    pub const I8: Type = Type::U8.signed();
    pub const I16: Type = Type::U16.signed();
    pub const I32: Type = Type::U32.signed();
    pub const I64: Type = Type::U64.signed();
    pub const I128: Type = Type::U128.signed();
    pub const U8: Type = Type::of(ir::Type::I8);
    pub const U16: Type = Type::of(ir::Type::I16);
    pub const U32: Type = Type::of(ir::Type::I32);
    pub const U64: Type = Type::of(ir::Type::I64);
    pub const U128: Type = Type::of(ir::Type::I128);
    pub const F16: Type = Type::of(ir::Type::HALF);
    pub const F32: Type = Type::of(ir::Type::FLOAT);
    pub const F64: Type = Type::of(ir::Type::DOUBLE);
    pub const F128: Type = Type::of(ir::Type::QUAD);
    pub const POINTER: Type = Type::of(ir::Type::POINTER);

    pub(super) const fn of(ir: ir::Type) -> Type {
        Type { ir, is_signed: false, owner: Owner::EVERYONE, layout: 0 }
    }

    const fn signed(self) -> Type {
        Type { is_signed: true, ..self }
    }

    pub(super) fn lane(self) -> Type {
        Type { ir: self.ir.lane(), ..self }
    }

    pub(super) fn is_in_memory(self) -> bool {
        self.ir == ir::Type::OPAQUE
    }
}

/// Describes a C struct or union, for [`Module::record_type`]. Its names serve only the debugger.
#[derive(Clone, Debug)]
pub struct Record {
    name: String,
    fields: Vec<Field>,
    is_union: bool,
    is_packed: bool,
    alignment: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: String,
    pub ty: Type,
    pub bit_offset: u64,
    /// For a bit-field.
    pub bits: Option<u32>,
}

impl Record {
    /// A struct with no fields yet.
    pub fn structure(name: &str) -> Record {
        Record { name: name.into(), fields: Vec::new(), is_union: false, is_packed: false, alignment: 1 }
    }

    /// A union with no fields yet.
    pub fn union(name: &str) -> Record {
        Record { is_union: true, ..Record::structure(name) }
    }

    /// Adds a field. Fields are numbered from 0.
    pub fn field(mut self, name: &str, ty: Type) -> Record {
        self.fields.push(Field { name: name.into(), ty, bit_offset: 0, bits: None });
        self
    }

    /// Adds a bit-field of an integer type, at least one bit wide.
    pub fn bit_field(mut self, name: &str, ty: Type, bits: u32) -> Record {
        self.fields.push(Field { name: name.into(), ty, bit_offset: 0, bits: Some(bits) });
        self
    }

    /// As `__attribute__((packed))`.
    pub fn packed(self) -> Record {
        Record { is_packed: true, ..self }
    }

    /// As `__attribute__((aligned(bytes)))`.
    pub fn aligned(self, bytes: u64) -> Record {
        Record { alignment: bytes, ..self }
    }
}

pub(super) struct Layout {
    pub shape: Shape,
    pub size: u64,
    pub alignment: u64,
    /// What the members alone ask for, which is all that AAPCS64 heeds.
    pub natural_alignment: u64,
    pub pointers: Pointers,
    depth: u32,
}

pub(super) enum Shape {
    Record { name: String, fields: Vec<Field>, is_union: bool },
    Array { element: Type, length: u64 },
    Complex { part: Type },
}

impl Module {
    /// C's `long double` on this module's target.
    pub fn long_double_type(&self) -> Type {
        match (self.ir.target.architecture, self.ir.target.platform) {
            (_, Platform::WindowsMsvc) => Type::F64,
            (Architecture::X86_64, _) => Type::of(ir::Type::X87),
            (Architecture::AArch64, _) => Type::F128,
        }
    }

    /// A vector of 8 or 16 bytes, whose lanes are integers or floats of up to 64 bits.
    pub fn vector_type(&self, lane: Type, lanes: u32) -> Result<Type> {
        let is_number = (lane.ir.kind() == Kind::Integer || lane.ir.is_float()) && !lane.ir.is_vector();
        if !is_number
            || !(8..=64).contains(&lane.ir.bits())
            || !matches!(lanes.checked_mul(lane.ir.bits()), Some(64 | 128))
        {
            return Err(Error::new("a vector must hold 8 or 16 bytes of integers or floats"));
        }
        Ok(Type { ir: lane.ir.vector(lanes), ..lane })
    }

    /// An array. Unlike C's, it is passed by value, as a struct that held it would be.
    pub fn array_type(&mut self, element: Type, length: u64) -> Result<Type> {
        let (size, alignment) = (self.size_of(element)?.saturating_mul(length), self.alignment_of(element)?);
        self.add_layout(Shape::Array { element, length }, size, alignment, 1)
    }

    /// C's `_Complex` of a float type: the real part, then the imaginary one.
    pub fn complex_type(&mut self, part: Type) -> Result<Type> {
        if !part.ir.is_float() || part.ir.is_vector() {
            return Err(Error::new("the parts of a complex number must be floats"));
        }
        self.add_layout(Shape::Complex { part }, 2 * self.size_of(part)?, self.alignment_of(part)?, 1)
    }

    /// Lays a struct or union out as C does.
    pub fn record_type(&mut self, record: Record) -> Result<Type> {
        let Record { name, mut fields, is_union, is_packed, alignment: least_alignment } = record;
        let (mut end, mut alignment): (u64, u64) = (0, 1);
        // By Microsoft's rules a run of bit-fields fills whole units of one size: this is the last one's end and size.
        let (has_units, mut unit): (bool, Option<(u64, u64)>) = (self.ir.target.platform.is_windows(), None);
        let mut filled: u64 = 0;
        for field in &mut fields {
            let (width, next) = (8 * self.size_of(field.ty)?, if is_union { 0 } else { end });
            let field_alignment = if is_packed { 1 } else { self.alignment_of(field.ty)? };
            let is_integer = field.ty.ir.kind() == Kind::Integer && !field.ty.ir.is_vector();
            field.bit_offset = match field.bits {
                Some(bits) if !is_integer || !(1..=field.ty.ir.bits()).contains(&bits) => {
                    return Err(Error::new(format!("the bit-field `{}` does not fit an integer type", field.name)));
                }
                Some(bits) if has_units && unit == Some((next, width)) && filled + u64::from(bits) <= next => filled,
                Some(_) if has_units => next.next_multiple_of(8 * field_alignment),
                Some(bits) if is_packed || next % width + u64::from(bits) <= width => next,
                _ => next.next_multiple_of(8 * field_alignment),
            };
            filled = field.bit_offset + field.bits.map_or(width, u64::from);
            unit = field
                .bits
                .filter(|_| has_units)
                .map(|_| (if field.bit_offset < next { next } else { field.bit_offset + width }, width));
            end = end.max(unit.map_or(filled, |(unit_end, _)| unit_end)).min(16 * MAX_TYPE_SIZE);
            alignment = alignment.max(field_alignment);
        }
        self.add_layout(Shape::Record { name, fields, is_union }, end.div_ceil(8), alignment, least_alignment)
    }

    fn add_layout(&mut self, shape: Shape, size: u64, natural_alignment: u64, least_alignment: u64) -> Result<Type> {
        let depth_of = |ty: Type| self.layout(ty).map_or(0, |layout| layout.depth);
        let depth = 1 + match &shape {
            Shape::Record { fields, .. } => fields.iter().map(|field| depth_of(field.ty)).max().unwrap_or(0),
            Shape::Array { element: member, .. } | Shape::Complex { part: member } => depth_of(*member),
        };
        if !least_alignment.is_power_of_two() || least_alignment > MAX_ALIGNMENT {
            return Err(Error::new(format!("an alignment must be a power of two, and at most {MAX_ALIGNMENT}")));
        } else if size > MAX_TYPE_SIZE || depth > MAX_TYPE_DEPTH {
            let limit = format!("{MAX_TYPE_SIZE} bytes and {MAX_TYPE_DEPTH} levels");
            return Err(Error::new(format!("this type is past the limit of {limit}")));
        }
        let alignment = natural_alignment.max(least_alignment);
        let size = size.next_multiple_of(alignment);
        let pointers = self.find_pointers(&shape, size).unwrap_or(Pointers::Unclear);
        self.layouts.push(Layout { shape, size, alignment, natural_alignment, pointers, depth });
        Ok(Type { owner: self.owner, layout: self.layouts.len() as u32 - 1, ..Type::of(ir::Type::OPAQUE) })
    }

    /// `None` for a scalar or vector, or for another module's type.
    pub(super) fn layout(&self, ty: Type) -> Option<&Layout> {
        (ty.owner == self.owner).then(|| &self.layouts[ty.layout as usize])
    }

    /// The size and alignment.
    pub(super) fn measure(&self, ty: Type) -> Result<(u64, u64)> {
        match self.layout(ty) {
            Some(layout) => Ok((layout.size, layout.alignment)),
            None if ty.is_in_memory() => Err(Error::new("this type belongs to another module")),
            None if ty == Type::VOID => Err(Error::new("`VOID` has no size")),
            None => Ok((self.ir.types.size(ty.ir), self.ir.types.alignment(ty.ir))),
        }
    }

    /// C's `sizeof`.
    pub fn size_of(&self, ty: Type) -> Result<u64> {
        self.measure(ty).map(|(size, _)| size)
    }

    /// C's `_Alignof`.
    pub fn alignment_of(&self, ty: Type) -> Result<u64> {
        self.measure(ty).map(|(_, alignment)| alignment)
    }

    /// Where a field, an array's element or a complex number's part starts, in bits.
    pub fn bit_offset_of(&self, ty: Type, member: u64) -> Result<u64> {
        let offset = match self.layout(ty).map(|layout| &layout.shape) {
            Some(Shape::Record { fields, .. }) => fields.get(member as usize).map(|field| field.bit_offset),
            Some(&Shape::Array { element, length }) if member < length => Some(8 * member * self.size_of(element)?),
            Some(&Shape::Complex { part }) if member < 2 => Some(8 * member * self.size_of(part)?),
            _ => None,
        };
        offset.ok_or_else(|| Error::new(format!("this type has no member {member}")))
    }
}
