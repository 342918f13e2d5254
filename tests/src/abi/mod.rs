//! C signatures for the ABI matrix, and the C that calls and checks them.

mod cases;
mod source;

pub use cases::{fixed_signatures, random_signature};
pub use source::{library_source, main_source, side_source};

#[derive(Clone, Debug, PartialEq)]
pub enum CType {
    /// An integer type's name, and how many bits a non-negative value of it may use.
    Integer(&'static str, u32),
    Float(&'static str),
    Pointer,
    /// A complex number whose parts have the named type.
    Complex(&'static str),
    Vector {
        lane: Box<CType>,
        lanes: usize,
    },
    /// Only as a member.
    Array {
        element: Box<CType>,
        length: usize,
    },
    /// Only as a member of a struct.
    BitField {
        base: &'static str,
        bits: u32,
    },
    Struct {
        members: Vec<CType>,
        layout: Layout,
    },
    /// The first member holds the value.
    Union(Vec<CType>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Natural,
    Packed,
    Aligned(usize),
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub result: Option<CType>,
    pub parameters: Vec<CType>,
    /// The arguments that follow `...`; there is no `...` if this is empty.
    pub variadic: Vec<CType>,
}
