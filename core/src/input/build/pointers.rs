//! Says where a type holds pointers, for the pointer maps of Go's frames.

use super::types::Shape;
use super::{Module, Type};
use crate::error::{Error, Result};
use crate::ir;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pointers {
    None,
    /// Where this type of the same size has them. The rest of it is bytes.
    Like(ir::Type),
    /// A word is a pointer only at times, or a pointer is not aligned.
    Unclear,
}

impl Module {
    fn pointers_in(&self, ty: Type) -> Pointers {
        let scalar = if ty == Type::POINTER { Pointers::Like(ir::Type::POINTER) } else { Pointers::None };
        self.layout(ty).map_or(scalar, |layout| layout.pointers)
    }

    pub(super) fn find_pointers(&self, shape: &Shape, size: u64) -> Result<Pointers> {
        let (fields, is_union) = match shape {
            Shape::Complex { .. } => return Ok(Pointers::None),
            &Shape::Array { element, length } => {
                return match self.pointers_in(element) {
                    Pointers::Like(element) => {
                        self.ir.types.intern(ir::Shape::Array { element, length }).map(Pointers::Like)
                    }
                    other => Ok(other),
                };
            }
            Shape::Record { fields, is_union, .. } => (fields, *is_union),
        };
        let (mut members, mut end): (Vec<ir::Type>, u64) = (Vec::new(), 0);
        for field in fields {
            match self.pointers_in(field.ty) {
                Pointers::None => {}
                Pointers::Like(member)
                    if !is_union && field.bit_offset.is_multiple_of(64) && size.is_multiple_of(8) =>
                {
                    members.extend([self.bytes_type(field.bit_offset / 8 - end)?, member]);
                    end = field.bit_offset / 8 + self.size_of(field.ty)?;
                }
                _ => return Ok(Pointers::Unclear),
            }
        }
        if members.is_empty() {
            return Ok(Pointers::None);
        }
        members.push(self.bytes_type(size - end)?);
        self.ir.types.intern(ir::Shape::Struct { fields: members.into(), packed: true }).map(Pointers::Like)
    }

    /// The type of a Go function's local of `size` bytes.
    pub(super) fn mapped_type(&self, ty: Type, size: u64) -> Result<ir::Type> {
        match self.pointers_in(ty) {
            Pointers::Like(mapped) if self.ir.types.size(mapped) == size => Ok(mapped),
            Pointers::Like(_) | Pointers::None => self.bytes_type(size),
            Pointers::Unclear => {
                Err(Error::new("a Go function's local cannot hold a pointer in a union, or a misaligned one"))
            }
        }
    }
}
