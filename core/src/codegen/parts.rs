//! Which legal values stand for a value of any type: within a function, and where it crosses a call.
//!
//! An aggregate is its leaves in order. An odd integer is the next legal one, and a wide one is `i64` words, lowest
//! first; the bits above its width are undefined. For vectors see [`VectorLayout`].

use crate::image::Class;
use crate::ir::{Kind, Shape, Type, Types};

/// The width of a legal vector. A wider register holds several; see `legalize/vector/pairs.rs`.
pub const VECTOR_BITS: u32 = 128;

#[inline]
pub fn class_of(ty: Type) -> Class {
    if ty.is_integer_like() { Class::Integer } else { Class::Float }
}

#[inline]
pub fn is_legal_type(ty: Type) -> bool {
    if ty.is_vector() {
        return ty.total_bits() == VECTOR_BITS && register_of(ty.lane()) == Some(ty);
    }
    match ty.kind() {
        Kind::Integer => matches!(ty.bits(), 1 | 8 | 16 | 32 | 64),
        kind => kind != Kind::Aggregate,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VectorLayout {
    /// Lanes side by side in as many registers as they need; the last one's spare lanes are undefined.
    Packed,
    /// `i1` lanes, packed as integers that are all ones or all zeros.
    Mask,
    /// Lanes that no register has, each held as a scalar.
    Scalars,
}

impl VectorLayout {
    pub fn of(vector: Type) -> VectorLayout {
        match register_of(vector.lane()) {
            Some(_) => VectorLayout::Packed,
            None if vector.bits() == 1 => VectorLayout::Mask,
            None => VectorLayout::Scalars,
        }
    }
}

pub fn is_packed(ty: Type) -> bool {
    ty.is_vector() && VectorLayout::of(ty) == VectorLayout::Packed
}

pub fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.bits() == 1
}

/// The legal vector that holds such lanes.
#[inline]
pub fn register_of(lane: Type) -> Option<Type> {
    match lane {
        Type::HALF | Type::BFLOAT => Some(Type::I16.vector(8)),
        _ => matches!(lane.bits(), 8 | 16 | 32 | 64).then(|| lane.vector(VECTOR_BITS / lane.bits())),
    }
}

/// The legal vector of integers `bits` wide.
pub const fn integers(bits: u32) -> Type {
    Type::integer(bits).vector(VECTOR_BITS / bits)
}

#[inline]
pub fn parts_of_scalar(scalar: Type) -> (Type, u32) {
    match scalar.bits() {
        _ if is_legal_type(scalar) => (scalar, 1),
        bits @ ..=64 => (Type::integer(bits.next_power_of_two().max(8)), 1),
        bits => (Type::I64, bits.div_ceil(64)),
    }
}

pub fn parts_of_vector(vector: Type) -> (Type, u32) {
    let register = match register_of(vector.lane()) {
        Some(register) => register,
        None if vector.bits() == 1 => integers((VECTOR_BITS / vector.lanes().next_power_of_two()).clamp(8, 64)),
        None => {
            let (part, count) = parts_of_scalar(vector.lane());
            return (part, count * vector.lanes());
        }
    };
    (register, vector.lanes().div_ceil(register.lanes()))
}

pub fn held_parts(leaf: Type) -> (Type, u32) {
    if leaf.is_vector() { parts_of_vector(leaf) } else { parts_of_scalar(leaf) }
}

/// Visits the legal parts of `ty` in the order in which legalized calls, returns and entry blocks list them:
/// `visit(part, leaf, index)`, where `leaf` is the scalar or vector that the part comes from and `index` counts
/// that leaf's parts from 0.
#[inline]
pub fn for_each_part(types: &Types, ty: Type, vector_bits: u32, visit: &mut impl FnMut(Type, Type, u32)) {
    types.for_each_leaf(ty, 0, &mut |leaf: Type, _| {
        let (part, count) = passed_parts(leaf, vector_bits);
        (0..count).for_each(|index| visit(part, leaf, index));
    });
}

/// The type of a register that holds several legal vectors.
pub const fn whole_type(bits: u32) -> Type {
    Type::I64.vector(bits / 64)
}

/// As [`parts_of_leaf`], where the registers that carry vectors are `vector_bits` wide.
#[inline]
pub fn passed_parts(leaf: Type, vector_bits: u32) -> (Type, u32) {
    let (part, count) = parts_of_leaf(leaf);
    if vector_bits <= VECTOR_BITS || !part.is_vector() || !count.is_multiple_of(2) {
        return (part, count);
    }
    let held = (vector_bits / VECTOR_BITS).min(1 << count.trailing_zeros());
    (whole_type(held * VECTOR_BITS), count / held)
}

/// The type and number of the parts of a scalar or vector.
#[inline]
pub fn parts_of_leaf(leaf: Type) -> (Type, u32) {
    if !leaf.is_vector() {
        return parts_of_scalar(leaf);
    }
    match Passing::of(leaf) {
        Passing::Short => (Type::DOUBLE, 1),
        Passing::Whole => parts_of_vector(leaf),
        Passing::Lanes => {
            let (part, count) = parts_of_scalar(leaf.lane());
            (part, count * leaf.lanes())
        }
    }
}

/// The type in which a leaf of a result is returned through memory, where other compilers expect its bytes as a store
/// leaves them. If its own parts lie otherwise, or have undefined bits, that is an integer of whole bytes.
pub fn image_of_leaf(leaf: Type) -> Type {
    let parts_are_image = match leaf.is_vector().then(|| VectorLayout::of(leaf)) {
        None => leaf.bits().is_multiple_of(8),
        Some(VectorLayout::Packed) => leaf.bits() * leaf.lanes().next_power_of_two() >= 64,
        Some(VectorLayout::Mask | VectorLayout::Scalars) => leaf.bits().is_multiple_of(64),
    };
    if parts_are_image { leaf } else { Type::integer(8 * leaf.bytes()) }
}

/// How a vector travels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    /// In half a vector register, or eight bytes of stack, like a `double`.
    Short,
    /// As it is held within a function.
    Whole,
    /// As so many scalars: llc's way when rounding the lane count up does not give a register's size.
    Lanes,
}

impl Passing {
    pub fn of(vector: Type) -> Passing {
        let rounded = vector.bits() * vector.lanes().next_power_of_two();
        match VectorLayout::of(vector) {
            VectorLayout::Mask | VectorLayout::Scalars => Passing::Whole,
            VectorLayout::Packed if !vector.lanes().is_power_of_two() && !matches!(rounded, 64 | 128) => Passing::Lanes,
            VectorLayout::Packed if rounded <= 64 => Passing::Short,
            VectorLayout::Packed => Passing::Whole,
        }
    }
}

pub fn holds_pointers(types: &Types, ty: Type) -> bool {
    match ty.is_aggregate().then(|| &types.aggregate(ty).shape) {
        None => ty.lane() == Type::POINTER,
        Some(&Shape::Array { element, length }) => length != 0 && holds_pointers(types, element),
        Some(Shape::Struct { fields, .. }) => fields.iter().any(|&field| holds_pointers(types, field)),
    }
}
