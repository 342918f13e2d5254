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
    /// In its owner's table. Among the types that are everyone's, it sets `CHAR` apart.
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
    /// Null, or the address of an object that a collector may move at any call.
    pub const REFERENCE: Type = Type::of(ir::Type::REFERENCE);
    /// A `U8` that the debugger shows as a character, and a pointer to which it shows as a string.
    pub const CHAR: Type = Type { layout: 1, ..Type::U8 };

    pub(super) const fn of(ir: ir::Type) -> Type {
        Type { ir, is_signed: false, owner: Owner::EVERYONE, layout: 0 }
    }

    pub(super) fn of_value(ir: ir::Type) -> Type {
        Type { is_signed: ir.kind() == Kind::Integer && ir.bits() > 1, ..Type::of(ir) }
    }

    /// Whether they differ at most in what the debugger is told.
    pub(super) fn is_like(self, other: Type) -> bool {
        self == other || !self.is_in_memory() && (self.ir, self.is_signed) == (other.ir, other.is_signed)
    }

    const fn signed(self) -> Type {
        Type { is_signed: true, ..self }
    }

    pub(super) fn lane(self) -> Type {
        Type { is_signed: self.is_signed, ..Type::of(self.ir.lane()) }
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
    kind: RecordKind,
    is_packed: bool,
    alignment: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RecordKind {
    Struct,
    Union,
    /// The first field is the tag, and the others share what follows it.
    TaggedUnion,
}

impl RecordKind {
    pub fn overlaps(self) -> bool {
        self != RecordKind::Struct
    }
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
        Record { name: name.into(), fields: Vec::new(), kind: RecordKind::Struct, is_packed: false, alignment: 1 }
    }

    /// A union with no fields yet.
    pub fn union(name: &str) -> Record {
        Record { kind: RecordKind::Union, ..Record::structure(name) }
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
    pub references: Pointers,
    depth: u32,
}

pub(super) enum Shape {
    Record {
        name: String,
        fields: Vec<Field>,
        kind: RecordKind,
    },
    Array {
        element: Type,
        length: u64,
    },
    Complex {
        part: Type,
    },
    /// This and the next are scalars, which only the debugger tells from plain ones.
    Pointer {
        pointee: Type,
    },
    Enumeration {
        name: String,
        base: Type,
        values: Vec<(String, i128)>,
    },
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
        Ok(Type { is_signed: lane.is_signed, ..Type::of(lane.ir.vector(lanes)) })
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
        let Record { name, mut fields, kind, is_packed, alignment: least_alignment } = record;
        let (mut end, mut alignment): (u64, u64) = (0, 1);
        // By Microsoft's rules a run of bit-fields fills whole units of one size: this is the last one's end and size.
        let (has_units, mut unit): (bool, Option<(u64, u64)>) = (self.ir.target.platform.is_windows(), None);
        let mut filled: u64 = 0;
        for field in &mut fields {
            let (width, next) = (8 * self.size_of(field.ty)?, if kind == RecordKind::Union { 0 } else { end });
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
        self.add_layout(Shape::Record { name, fields, kind }, end.div_ceil(8), alignment, least_alignment)
    }

    /// A tag of an integer type, and after it room for any one of the variants, as C lays out a struct of the tag and a
    /// union. Field 0 is the tag. Field `1 + n` is variant `n`, which is the one that the debugger shows while the tag
    /// is `n`. A variant may be `VOID`.
    pub fn tagged_union_type(&mut self, name: &str, tag: Type, variants: &[(&str, Type)]) -> Result<Type> {
        let values: Vec<(&str, i128)> = variants.iter().map(|&(name, _)| name).zip(0..).collect();
        let tag = self.enum_type(&format!("{name}_tag"), tag, &values)?;
        let mut fields = vec![Field { name: "tag".into(), ty: tag, bit_offset: 0, bits: None }];
        let (mut largest, mut alignment): (u64, u64) = (0, 1);
        for &(name, ty) in variants {
            let ty = if ty == Type::VOID { self.record_type(Record::structure(name))? } else { ty };
            (largest, alignment) = (largest.max(self.size_of(ty)?), alignment.max(self.alignment_of(ty)?));
            fields.push(Field { name: name.into(), ty, bit_offset: 0, bits: None });
        }
        let start = self.size_of(tag)?.next_multiple_of(alignment);
        fields[1..].iter_mut().for_each(|field| field.bit_offset = 8 * start);
        let shape = Shape::Record { name: name.into(), fields, kind: RecordKind::TaggedUnion };
        self.add_layout(shape, start + largest, alignment.max(self.alignment_of(tag)?), 1)
    }

    /// The integer type `base`, whose values the debugger shows by these names.
    pub fn enum_type(&mut self, name: &str, base: Type, values: &[(&str, i128)]) -> Result<Type> {
        if base.ir.kind() != Kind::Integer || base.ir.is_vector() || !(8..=64).contains(&base.ir.bits()) {
            return Err(Error::new("an enum or a tag must be an integer of 8 to 64 bits"));
        }
        let (bits, base) = (base.ir.bits(), base.lane());
        let range = if base.is_signed { -(1 << (bits - 1))..1 << (bits - 1) } else { 0..1 << bits };
        if let Some((name, _)) = values.iter().find(|(_, value)| !range.contains(value)) {
            return Err(Error::new(format!("the value of `{name}` does not fit {bits} bits")));
        }
        let values = values.iter().map(|&(name, value)| (name.into(), value)).collect();
        self.add_scalar(base, Shape::Enumeration { name: name.into(), base, values })
    }

    /// A `POINTER` that the debugger follows to a `pointee`. For a type that points to itself, start with `VOID` and
    /// call [`set_pointee`](Self::set_pointee).
    pub fn pointer_type(&mut self, pointee: Type) -> Result<Type> {
        self.add_scalar(Type::POINTER, Shape::Pointer { pointee: self.pointee(pointee)? })
    }

    /// The same for a `REFERENCE`.
    pub fn reference_type(&mut self, pointee: Type) -> Result<Type> {
        self.add_scalar(Type::REFERENCE, Shape::Pointer { pointee: self.pointee(pointee)? })
    }

    /// Changes what a type from [`pointer_type`](Self::pointer_type) or `reference_type` points to.
    pub fn set_pointee(&mut self, pointer: Type, pointee: Type) -> Result<()> {
        if !matches!(self.shape(pointer), Some(Shape::Pointer { .. })) {
            return Err(Error::new("this is not a pointer type that this module has made"));
        }
        self.layouts[pointer.layout as usize].shape = Shape::Pointer { pointee: self.pointee(pointee)? };
        Ok(())
    }

    fn pointee(&self, ty: Type) -> Result<Type> {
        if ty == Type::VOID { Ok(ty) } else { self.measure(ty).map(|_| ty) }
    }

    fn add_scalar(&mut self, plain: Type, shape: Shape) -> Result<Type> {
        let (size, alignment) = self.measure(plain)?;
        Ok(Type { ir: plain.ir, is_signed: plain.is_signed, ..self.add_layout(shape, size, alignment, 1)? })
    }

    fn add_layout(&mut self, shape: Shape, size: u64, natural_alignment: u64, least_alignment: u64) -> Result<Type> {
        let depth_of = |ty: Type| self.layout(ty).map_or(0, |layout| layout.depth);
        let depth = 1 + match &shape {
            Shape::Record { fields, .. } => fields.iter().map(|field| depth_of(field.ty)).max().unwrap_or(0),
            Shape::Array { element: member, .. } | Shape::Complex { part: member } => depth_of(*member),
            Shape::Pointer { .. } | Shape::Enumeration { .. } => 0,
        };
        if !least_alignment.is_power_of_two() || least_alignment > MAX_ALIGNMENT {
            return Err(Error::new(format!("an alignment must be a power of two, and at most {MAX_ALIGNMENT}")));
        } else if size > MAX_TYPE_SIZE || depth > MAX_TYPE_DEPTH {
            let limit = format!("{MAX_TYPE_SIZE} bytes and {MAX_TYPE_DEPTH} levels");
            return Err(Error::new(format!("this type is past the limit of {limit}")));
        }
        let alignment = natural_alignment.max(least_alignment);
        let size = size.next_multiple_of(alignment);
        let find = |wanted: ir::Type| self.find_pointers(&shape, size, wanted).unwrap_or(Pointers::Unclear);
        let (pointers, references) = (find(ir::Type::POINTER), find(ir::Type::REFERENCE));
        self.layouts.push(Layout { shape, size, alignment, natural_alignment, pointers, references, depth });
        Ok(Type { owner: self.owner, layout: self.layouts.len() as u32 - 1, ..Type::of(ir::Type::OPAQUE) })
    }

    /// `None` for a scalar or vector, or for another module's type.
    pub(super) fn layout(&self, ty: Type) -> Option<&Layout> {
        (ty.owner == self.owner && ty.is_in_memory()).then(|| &self.layouts[ty.layout as usize])
    }

    /// `None` for a plain scalar or vector, or for another module's type.
    pub(super) fn shape(&self, ty: Type) -> Option<&Shape> {
        (ty.owner == self.owner).then(|| &self.layouts[ty.layout as usize].shape)
    }

    pub(super) fn bytes_type(&self, length: u64) -> Result<ir::Type> {
        self.ir.types.intern(ir::Shape::Array { element: ir::Type::I8, length })
    }

    pub(super) fn struct_type(&self, fields: &[ir::Type]) -> Result<ir::Type> {
        self.ir.types.intern(ir::Shape::Struct { fields: fields.into(), packed: false })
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
