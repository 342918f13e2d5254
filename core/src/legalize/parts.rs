//! Which legal values stand for a value of any type, where it crosses a call.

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
pub fn parts_of_leaf(leaf: Type) -> (Type, u32) {
    match leaf.bits() {
        bits if leaf.is_vector() => (leaf.lane().vector(128 / bits), leaf.total_bits().div_ceil(128)),
        bits if leaf.is_float() || matches!(bits, 1 | 8 | 16 | 32 | 64) => (leaf, 1),
        bits @ ..=64 => (Type::integer(bits.next_power_of_two().max(8)), 1),
        bits => (Type::I64, bits.div_ceil(64)),
    }
}
