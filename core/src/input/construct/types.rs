//! Which types there may be.

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::ir::{MAX_INTEGER_BITS, MAX_VECTOR_BITS, MAX_VECTOR_LANES, Type, Types};

pub struct FunctionType {
    pub result: Type,
    pub parameters: SmallVec<[Type; 8]>,
    pub variadic: bool,
}

pub fn integer_type(bits: u64) -> Result<Type> {
    if !(1..=MAX_INTEGER_BITS.into()).contains(&bits) {
        return Err(Error::limit(format!("`i{bits}` is outside the limit of 1 to {MAX_INTEGER_BITS} bits")));
    }
    Ok(Type::integer(bits as u32))
}

pub fn vector_type(lane: Type, lanes: u64) -> Result<Type> {
    if lane.is_aggregate() || lane.is_vector() || lane == Type::OPAQUE {
        return Err(Error::new("the lanes of a vector must be integers, pointers or floats"));
    } else if lane == Type::REFERENCE {
        return Err(vector_of_references());
    }
    if !(1..=MAX_VECTOR_LANES.into()).contains(&lanes) || lanes as u32 * lane.bits() > MAX_VECTOR_BITS {
        let limit = format!("1 to {MAX_VECTOR_LANES} lanes and {MAX_VECTOR_BITS} bits");
        return Err(Error::limit(format!("this vector is outside the limit of {limit}")));
    }
    Ok(lane.vector(lanes as u32))
}

/// The type of a pointer into an address space.
pub fn pointer_type(types: &Types, space: u64) -> Result<Type> {
    if space != 1 {
        return segment(space).map(|_| Type::POINTER);
    }
    types.note_references();
    Ok(Type::REFERENCE)
}

#[cold]
pub(super) fn vector_of_references() -> Error {
    Error::unsupported("a vector of `ptr addrspace(1)` is not supported")
}

/// Of a symbol or an `alloca`.
pub fn address_space(space: u64) -> Result<()> {
    if space == 0 { Ok(()) } else { Err(Error::unsupported(format!("`addrspace({space})` is not supported"))) }
}

/// As `address_space`, for a pointer or a variable, which may also lie in one of x86's segments: `gs`, `fs` or `ss`.
pub fn segment(space: u64) -> Result<Option<super::Segment>> {
    if (256..=258).contains(&space) {
        Ok(super::Segment::new(space as u16))
    } else {
        address_space(space).map(|()| None)
    }
}

#[cold]
pub fn mismatch(types: &Types, found: Type, wanted: Type) -> Error {
    Error::new(format!("this has type {}, where {} is needed", types.name(found), types.name(wanted)))
}
