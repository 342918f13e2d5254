//! Types. Scalars and vectors are encoded in the id itself; only structs and arrays need the table.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};

pub const MAX_INTEGER_BITS: u32 = 8192;
pub const MAX_VECTOR_LANES: u32 = 1024;
pub const MAX_VECTOR_BITS: u32 = 1 << 16;
/// How many scalars and vectors a struct or array may hold when it is a value, as opposed to an object in memory.
pub const MAX_AGGREGATE_LEAVES: u64 = 4096;
pub const MAX_ALIGNMENT: u64 = 1 << 28;
/// Any offset within a frame, and on to its arguments, fits 32 bits.
pub const MAX_FRAME_SIZE: u64 = 1 << 30;
/// No type is larger than this many bytes, so offsets within one never overflow.
pub const MAX_TYPE_SIZE: u64 = 1 << 47;
/// How deep structs and arrays may nest, so that walking a type cannot overflow the stack.
pub const MAX_TYPE_DEPTH: u32 = 256;

/// What a scalar, or each lane of a vector, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Void,
    Integer,
    Pointer,
    Half,
    BFloat,
    Float,
    Double,
    X87,
    Quad,
    /// A struct or an array: see [`Types::aggregate`].
    Aggregate,
    /// Several results, each reached through [`Function::result`](super::Function::result).
    Tuple,
    /// `metadata`, `token` and `label`, which only intrinsics take.
    Opaque,
}

const KINDS: [Kind; 16] = {
    use Kind::*;
    [Void, Integer, Pointer, Half, BFloat, Float, Double, X87, Quad, Aggregate, Tuple, Opaque, Void, Void, Void, Void]
};

/// Four bits of kind; then 16 of width, one that marks a reference and 11 of lane count (0 for a scalar), or 28 of
/// index for an aggregate.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Type(u32);

const WIDTH_SHIFT: u32 = 4;
const REFERENCE_BIT: u32 = 1 << 20;
const LANES_SHIFT: u32 = 21;

impl Type {
    pub const VOID: Type = Type::scalar(Kind::Void, 0);
    pub const I1: Type = Type::integer(1);
    pub const I8: Type = Type::integer(8);
    pub const I16: Type = Type::integer(16);
    pub const I32: Type = Type::integer(32);
    pub const I64: Type = Type::integer(64);
    pub const I128: Type = Type::integer(128);
    /// After validation, `ptr` and `i64` may stand for each other as operands.
    pub const POINTER: Type = Type::scalar(Kind::Pointer, 64);
    /// A pointer to an object that a collector may move at any call: `ptr addrspace(1)`. It never stands for another
    /// type, nor another for it.
    pub const REFERENCE: Type = Type(Type::POINTER.0 | REFERENCE_BIT);
    pub const HALF: Type = Type::scalar(Kind::Half, 16);
    pub const BFLOAT: Type = Type::scalar(Kind::BFloat, 16);
    pub const FLOAT: Type = Type::scalar(Kind::Float, 32);
    pub const DOUBLE: Type = Type::scalar(Kind::Double, 64);
    pub const X87: Type = Type::scalar(Kind::X87, 80);
    pub const QUAD: Type = Type::scalar(Kind::Quad, 128);
    pub const TUPLE: Type = Type::scalar(Kind::Tuple, 0);
    pub const OPAQUE: Type = Type::scalar(Kind::Opaque, 0);
    /// Sixteen bytes in a vector register, which every target can load, store and zero.
    pub const BYTES16: Type = Type::I8.vector(16);

    const fn scalar(kind: Kind, bits: u32) -> Type {
        Type(kind as u32 | bits << WIDTH_SHIFT)
    }

    /// `bits` is between 1 and [`MAX_INTEGER_BITS`].
    pub const fn integer(bits: u32) -> Type {
        Type::scalar(Kind::Integer, bits)
    }

    /// A vector of this scalar; `lanes` is at most [`MAX_VECTOR_LANES`], and 0 gives the scalar back.
    pub const fn vector(self, lanes: u32) -> Type {
        Type(self.0 | lanes << LANES_SHIFT)
    }

    #[inline]
    pub const fn kind(self) -> Kind {
        KINDS[self.0 as usize & 15]
    }

    #[inline]
    pub const fn is_aggregate(self) -> bool {
        self.0 & 15 == Kind::Aggregate as u32
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >> LANES_SHIFT != 0 && !self.is_aggregate()
    }

    /// The lane count of a vector; 0 for a scalar.
    #[inline]
    pub const fn lanes(self) -> u32 {
        self.0 >> LANES_SHIFT
    }

    /// The type of a vector's lanes; a scalar itself.
    #[inline]
    pub const fn lane(self) -> Type {
        Type(self.0 & ((1 << LANES_SHIFT) - 1))
    }

    /// The same shape with other lanes.
    #[inline]
    pub const fn with_lane(self, lane: Type) -> Type {
        lane.vector(self.lanes())
    }

    /// The width of a scalar, or of one lane.
    #[inline]
    pub const fn bits(self) -> u32 {
        (self.0 & (REFERENCE_BIT - 1)) >> WIDTH_SHIFT
    }

    /// Whether this is a plain pointer or a reference.
    #[inline]
    pub const fn is_address(self) -> bool {
        self.0 & !REFERENCE_BIT == Type::POINTER.0
    }

    /// The width of a whole scalar or vector.
    #[inline]
    pub const fn total_bits(self) -> u32 {
        self.bits() * if self.lanes() == 0 { 1 } else { self.lanes() }
    }

    /// The bytes that a store of this scalar or vector writes.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.total_bits().div_ceil(8)
    }

    /// Whether this is a scalar integer or pointer.
    #[inline]
    pub const fn is_integer_like(self) -> bool {
        (self.0 & (15 | u32::MAX << LANES_SHIFT)).wrapping_sub(Kind::Integer as u32) <= 1
    }

    /// Whether the scalar, or each lane, is floating-point.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Half | Kind::BFloat | Kind::Float | Kind::Double | Kind::X87 | Kind::Quad)
    }

    /// Ones in the low `bits()` bits; all ones from 64 bits up.
    #[inline]
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// Sign-extends the low `bits()` bits of `value`.
    #[inline]
    pub const fn sign_extend(self, value: u64) -> i64 {
        let unused = 64u32.saturating_sub(self.bits()) & 63;
        (value << unused) as i64 >> unused
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            return write!(formatter, "<{} x {:?}>", self.lanes(), self.lane());
        }
        formatter.write_str(match self.kind() {
            Kind::Integer => return write!(formatter, "i{}", self.bits()),
            Kind::Void => "void",
            Kind::Pointer if *self == Type::REFERENCE => "ptr addrspace(1)",
            Kind::Pointer => "ptr",
            Kind::Half => "half",
            Kind::BFloat => "bfloat",
            Kind::Float => "float",
            Kind::Double => "double",
            Kind::X87 => "x86_fp80",
            Kind::Quad => "fp128",
            Kind::Aggregate => "aggregate",
            Kind::Tuple => "tuple",
            Kind::Opaque => "metadata",
        })
    }
}

/// What a struct or an array is made of. Structs of the same shape are one type, named or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Struct { fields: Box<[Type]>, packed: bool },
    Array { element: Type, length: u64 },
}

#[derive(Debug)]
pub struct Aggregate {
    pub shape: Shape,
    /// Each field's offset; empty for an array.
    pub offsets: Box<[u64]>,
    pub size: u64,
    pub alignment: u64,
    /// How many scalars and vectors it holds, saturating.
    pub leaves: u64,
    holds_references: bool,
    depth: u32,
}

impl Aggregate {
    /// How many fields or elements it has.
    pub fn members(&self) -> u64 {
        match &self.shape {
            Shape::Struct { fields, .. } => fields.len() as u64,
            Shape::Array { length, .. } => *length,
        }
    }
}

/// The module's structs and arrays, and its data layout. Any thread may add to it, so an aggregate's id depends on
/// timing and must never reach the output.
#[derive(Debug)]
pub struct Types {
    /// The alignment of integers wider than 64 bits: 16, or 8 under an older x86-64 data layout.
    pub wide_integer_alignment: u64,
    aggregates: boxcar::Vec<Aggregate>,
    by_shape: Mutex<FxHashMap<Shape, Type>>,
    has_references: AtomicBool,
}

impl Default for Types {
    fn default() -> Types {
        Types {
            wide_integer_alignment: 16,
            aggregates: boxcar::Vec::new(),
            by_shape: Mutex::default(),
            has_references: AtomicBool::new(false),
        }
    }
}

impl Types {
    pub fn intern(&self, shape: Shape) -> Result<Type> {
        let mut by_shape = self.by_shape.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(&known) = by_shape.get(&shape) {
            return Ok(known);
        }
        let index = self.aggregates.push(self.lay_out(shape.clone())?);
        let new = Type(Kind::Aggregate as u32 | (index as u32) << WIDTH_SHIFT);
        by_shape.insert(shape, new);
        Ok(new)
    }

    fn lay_out(&self, shape: Shape) -> Result<Aggregate> {
        let depth_of = |ty: Type| if ty.is_aggregate() { self.aggregate(ty).depth } else { 0 };
        let (mut size, mut alignment, mut leaves, mut depth): (u64, u64, u64, u32) = (0, 1, 0, 0);
        let mut offsets: Vec<u64> = Vec::new();
        match shape {
            Shape::Array { element, length } => {
                size = self.size(element).saturating_mul(length).min(MAX_TYPE_SIZE + 1);
                alignment = self.alignment(element);
                leaves = self.leaves(element).saturating_mul(length);
                depth = depth_of(element);
            }
            Shape::Struct { ref fields, packed } => {
                for &field in fields {
                    let field_alignment = if packed { 1 } else { self.alignment(field) };
                    let offset = size.next_multiple_of(field_alignment);
                    offsets.push(offset);
                    size = (offset + self.size(field)).min(MAX_TYPE_SIZE + 1);
                    alignment = alignment.max(field_alignment);
                    leaves = leaves.saturating_add(self.leaves(field));
                    depth = depth.max(depth_of(field));
                }
            }
        }
        if size > MAX_TYPE_SIZE {
            return Err(Error::limit(format!("this type is larger than the limit of {MAX_TYPE_SIZE} bytes")));
        }
        if depth >= MAX_TYPE_DEPTH {
            return Err(Error::limit(format!("this type nests deeper than the limit of {MAX_TYPE_DEPTH} levels")));
        }
        let size = size.next_multiple_of(alignment);
        let holds_references = match &shape {
            Shape::Array { element, length } => *length != 0 && self.holds_references(*element),
            Shape::Struct { fields, .. } => fields.iter().any(|&field| self.holds_references(field)),
        };
        if holds_references {
            self.note_references();
        }
        Ok(Aggregate { holds_references, shape, offsets: offsets.into(), size, alignment, leaves, depth: depth + 1 })
    }

    #[inline]
    pub fn aggregate(&self, ty: Type) -> &Aggregate {
        debug_assert!(ty.is_aggregate());
        &self.aggregates[(ty.0 >> WIDTH_SHIFT) as usize]
    }

    /// The type and offset of an aggregate's field or element, if it has that one.
    #[inline]
    pub fn member(&self, ty: Type, index: u64) -> Option<(Type, u64)> {
        let aggregate = ty.is_aggregate().then(|| self.aggregate(ty))?;
        match aggregate.shape {
            Shape::Struct { ref fields, .. } => Some((*fields.get(index as usize)?, aggregate.offsets[index as usize])),
            Shape::Array { element, length } => (index < length).then(|| (element, index * self.size(element))),
        }
    }

    /// The distance between elements of an array of this type.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        if ty.is_aggregate() {
            self.aggregate(ty).size
        } else {
            u64::from(ty.bytes()).next_multiple_of(self.alignment(ty))
        }
    }

    #[inline]
    pub fn alignment(&self, ty: Type) -> u64 {
        match ty.kind() {
            Kind::Aggregate => self.aggregate(ty).alignment,
            Kind::Integer if !ty.is_vector() && ty.bits() > 64 => self.wide_integer_alignment,
            _ => u64::from(ty.bytes()).next_power_of_two(),
        }
    }

    /// Whoever gives a value the type of a reference says so first, so that other modules pay nothing for them.
    pub fn note_references(&self) {
        self.has_references.store(true, Ordering::Relaxed);
    }

    /// Whether any function that has been read may hold a reference.
    #[inline]
    pub fn has_references(&self) -> bool {
        self.has_references.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn holds_references(&self, ty: Type) -> bool {
        if ty.is_aggregate() { self.aggregate(ty).holds_references } else { ty == Type::REFERENCE }
    }

    pub fn leaves(&self, ty: Type) -> u64 {
        if ty.is_aggregate() { self.aggregate(ty).leaves } else { u64::from(ty != Type::VOID) }
    }

    /// Visits the scalars and vectors of `ty` in order, each with its offset added to `offset`.
    pub fn for_each_leaf(&self, ty: Type, offset: u64, visit: &mut impl FnMut(Type, u64)) {
        if self.leaves(ty) == 0 {
            return;
        }
        if !ty.is_aggregate() {
            return visit(ty, offset);
        }
        for (member, member_offset) in (0..).map_while(|index| self.member(ty, index)) {
            self.for_each_leaf(member, offset + member_offset, visit);
        }
    }

    /// The type as LLVM spells it, cut short if it is long: a few lines of named types can spell terabytes.
    pub fn name(&self, ty: Type) -> String {
        self.name_within(ty, 200)
    }

    /// The same, with members left out once it is `length` bytes long.
    pub fn name_within(&self, ty: Type, length: usize) -> String {
        if !ty.is_aggregate() {
            return format!("{ty:?}");
        }
        match &self.aggregate(ty).shape {
            _ if length == 0 => "...".to_owned(),
            Shape::Array { element, length: count } => {
                format!("[{count} x {}]", self.name_within(*element, length - 1))
            }
            Shape::Struct { fields, packed } => {
                let mut list = String::new();
                for (index, &field) in fields.iter().enumerate() {
                    list += if index == 0 { "" } else { ", " };
                    if list.len() >= length {
                        list += "...";
                        break;
                    }
                    list += &self.name_within(field, (length - list.len()).saturating_sub(4));
                }
                if *packed { format!("<{{ {list} }}>") } else { format!("{{ {list} }}") }
            }
        }
    }
}
