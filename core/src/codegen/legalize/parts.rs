//! Which legal values stand for a value of any type, where it crosses a call.

use super::layout::{VectorLayout, parts_of_scalar};
use crate::ir::{Type, Types};

/// Visits the legal parts of `ty` in the order in which legalized calls, returns and entry blocks list them:
/// `visit(part, leaf, index)`, where `leaf` is the scalar or vector that the part comes from and `index` counts
/// that leaf's parts from 0.
#[inline]
pub fn for_each_part(types: &Types, ty: Type, visit: &mut impl FnMut(Type, Type, u32)) {
    types.for_each_leaf(ty, 0, &mut |leaf: Type, _| {
        let (part, count) = parts_of_leaf(leaf);
        (0..count).for_each(|index| visit(part, leaf, index));
    });
}

/// The type and number of the parts of a scalar or vector.
#[inline]
pub fn parts_of_leaf(leaf: Type) -> (Type, u32) {
    if !leaf.is_vector() {
        return parts_of_scalar(leaf);
    }
    match Passing::of(leaf) {
        Passing::Short => (Type::DOUBLE, 1),
        Passing::Whole => super::layout::parts_of_vector(leaf),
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
pub(super) enum Passing {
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
