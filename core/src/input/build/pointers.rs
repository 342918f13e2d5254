//! Says where a type holds pointers that a runtime must find: any pointer in Go's frames, and references in others.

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
    /// `wanted` is `POINTER` or `REFERENCE`.
    fn pointers_in(&self, ty: Type, wanted: ir::Type) -> Pointers {
        match self.layout(ty) {
            Some(layout) if wanted == ir::Type::REFERENCE => layout.references,
            Some(layout) => layout.pointers,
            None if ty.ir == wanted => Pointers::Like(wanted),
            None => Pointers::None,
        }
    }

    pub(super) fn holds_references(&self, ty: Type) -> bool {
        self.pointers_in(ty, ir::Type::REFERENCE) != Pointers::None
    }

    pub(super) fn find_pointers(&self, shape: &Shape, size: u64, wanted: ir::Type) -> Result<Pointers> {
        let (fields, overlap) = match shape {
            Shape::Record { fields, kind, .. } => (fields, kind.overlaps()),
            &Shape::Array { element, length } => {
                return match self.pointers_in(element, wanted) {
                    Pointers::Like(element) => {
                        self.ir.types.intern(ir::Shape::Array { element, length }).map(Pointers::Like)
                    }
                    other => Ok(other),
                };
            }
            Shape::Complex { .. } | Shape::Pointer { .. } | Shape::Enumeration { .. } => return Ok(Pointers::None),
        };
        let (mut members, mut end): (Vec<ir::Type>, u64) = (Vec::new(), 0);
        for field in fields {
            match self.pointers_in(field.ty, wanted) {
                Pointers::None => {}
                Pointers::Like(member) if !overlap && field.bit_offset.is_multiple_of(64) && size.is_multiple_of(8) => {
                    if field.bit_offset / 8 > end {
                        members.push(self.bytes_type(field.bit_offset / 8 - end)?);
                    }
                    members.push(member);
                    end = field.bit_offset / 8 + self.size_of(field.ty)?;
                }
                _ => return Ok(Pointers::Unclear),
            }
        }
        if members.is_empty() {
            return Ok(Pointers::None);
        } else if size > end {
            members.push(self.bytes_type(size - end)?);
        }
        self.ir.types.intern(ir::Shape::Struct { fields: members.into(), packed: true }).map(Pointers::Like)
    }

    /// The type of a local of `size` bytes, from which its part of the maps is made.
    pub(super) fn slot_type(&self, ty: Type, size: u64, is_go: bool) -> Result<ir::Type> {
        match self.pointers_in(ty, if is_go { ir::Type::POINTER } else { ir::Type::REFERENCE }) {
            Pointers::Like(mapped) if self.ir.types.size(mapped) == size => Ok(mapped),
            Pointers::Like(_) | Pointers::None => self.bytes_type(size),
            Pointers::Unclear if is_go => {
                Err(Error::new("a Go function's local cannot hold a pointer in a union, or a misaligned one"))
            }
            Pointers::Unclear => Err(Error::new("a local cannot hold a reference in a union, or a misaligned one")),
        }
    }

    /// The type of the eight bytes at `offset` in an object that travels in integer registers. A reference must stay
    /// one on its way.
    pub(super) fn word_type(&self, ty: Type, offset: u64) -> ir::Type {
        let mut word = ir::Type::I64;
        if let Pointers::Like(mapped) = self.pointers_in(ty, ir::Type::REFERENCE) {
            self.ir.types.for_each_leaf(mapped, 0, &mut |leaf, start| {
                if leaf == ir::Type::REFERENCE && start == offset {
                    word = leaf;
                }
            });
        }
        word
    }
}
