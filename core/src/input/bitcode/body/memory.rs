//! Allocations, loads, stores and atomic operations.

use super::operand::Reference;
use super::{Body, Fields, codes};
use crate::error::Result;
use crate::input::bitcode::globals::alignment;
use crate::input::construct::{Access, address_space, refusal};
use crate::ir::{Ordering, Type, Value};

/// The scope of an atomic operation that only orders its own thread.
const SINGLE_THREAD: u64 = 0;

#[inline(always)]
fn access(fields: &mut Fields, is_atomic: bool) -> Result<Access> {
    let [log, volatile] = fields.take()?;
    let ordering = if is_atomic { codes::ordering(fields.next()?)? } else { Ordering::NotAtomic };
    Ok(Access { is_volatile: volatile != 0, ordering, alignment: alignment(log)? })
}

impl Body<'_> {
    pub(super) fn allocation(&mut self, fields: &mut Fields) -> Result<Value> {
        const IN_ARGUMENT_AREA: u64 = 1 << 5;
        let [ty, count_type, count, packed] = fields.take()?;
        if packed & IN_ARGUMENT_AREA != 0 {
            return Err(refusal(b"inalloca"));
        }
        address_space(fields.optional())?;
        let count = match self.constant_index(count) {
            Some(1) => None,
            _ => Some(self.value(Reference { number: count, ty: self.source.types.sized(count_type)? })?),
        };
        // The alignment's low five bits and its high three lie on either side of the flags.
        self.ir.allocate(self.source.types.sized(ty)?, count, alignment(packed & 31 | (packed >> 8 & 7) << 5)?)
    }

    #[inline(always)]
    pub(super) fn load(&mut self, fields: &mut Fields, is_atomic: bool) -> Result<Value> {
        let (address, ty) = (self.typed_operand(fields)?, self.source.types.sized(fields.next()?)?);
        let access = access(fields, is_atomic)?;
        match self.reached[0] {
            None => Ok(self.ir.load(ty, address, access)),
            Some(segment) => self.ir.load_from_segment(segment, ty, address, access),
        }
    }

    #[inline(always)]
    pub(super) fn store(&mut self, fields: &mut Fields, is_atomic: bool) -> Result<Value> {
        let (address, value) = (self.reference(fields)?, self.typed_operand(fields)?);
        let address = self.value(address)?;
        let access = access(fields, is_atomic)?;
        match self.reached[0] {
            None => Ok(self.ir.store(address, value, access)),
            Some(segment) => self.ir.store_to_segment(segment, address, value, access),
        }
    }

    pub(super) fn fence(&mut self, fields: &mut Fields) -> Result<Value> {
        let [ordering, scope] = fields.take()?;
        Ok(self.ir.fence(codes::ordering(ordering)?, scope == SINGLE_THREAD))
    }

    pub(super) fn atomic_update(&mut self, fields: &mut Fields, is_typed: bool) -> Result<Value> {
        let address = self.typed_operand(fields)?;
        let value = if is_typed { self.typed_operand(fields)? } else { self.operand(fields.next()?, Type::VOID)? };
        let [operation, volatile, ordering, _scope] = fields.take()?;
        let access = Access {
            is_volatile: volatile != 0,
            ordering: codes::ordering(ordering)?,
            alignment: alignment(fields.optional())?,
        };
        let operation = codes::atomic_operation(operation)?;
        match self.reached[0] {
            None => Ok(self.ir.atomic_update(operation, address, value, access)),
            Some(segment) => self.ir.update_in_segment(segment, operation, address, value),
        }
    }

    pub(super) fn compare_exchange(&mut self, fields: &mut Fields) -> Result<Value> {
        let (address, expected) = (self.typed_operand(fields)?, self.typed_operand(fields)?);
        let new = self.operand(fields.next()?, self.ir.type_of(expected))?;
        let [volatile, success, _scope, failure, _weak] = fields.take()?;
        let access = Access {
            is_volatile: volatile != 0,
            ordering: codes::ordering(success)?,
            alignment: alignment(fields.optional())?,
        };
        match self.reached[0] {
            None => self.ir.compare_exchange([address, expected, new], access, codes::ordering(failure)?),
            Some(segment) => self.ir.compare_exchange_in_segment(segment, [address, expected, new]),
        }
    }
}
