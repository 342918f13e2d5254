//! Allocations, loads, stores and atomic operations.

use super::Constructor;
use crate::error::{Error, Result};
use crate::ir::{AtomicOperation, Block, Flags, Instruction, Opcode, Ordering, Shape, SlotData, Type, Value};

/// How memory is reached.
#[derive(Clone, Copy)]
pub struct Access {
    pub is_volatile: bool,
    pub ordering: Ordering,
    /// `None` stands for the type's own.
    pub alignment: Option<u64>,
}

impl Constructor<'_> {
    /// An `alloca` of `count` objects, or of one.
    pub fn allocate(&mut self, mut ty: Type, count: Option<Value>, alignment: Option<u64>) -> Result<Value> {
        let types = &self.module.types;
        if count.map(|count| self.type_of(count)).is_some_and(|ty| ty == Type::POINTER || !ty.is_integer_like()) {
            return Err(Error::new("`alloca` takes one count, which is an integer"));
        }
        let alignment = alignment.unwrap_or_else(|| types.alignment(ty));
        let known = count.map_or(Some(1), |count| self.cursor.function.constant(count));
        if let Some(length) = known.filter(|&length| length != 1) {
            ty = types.intern(Shape::Array { element: ty, length })?;
        }
        let size = types.size(ty);
        let bytes = match count.filter(|_| known.is_none()) {
            None if self.block == Block::ENTRY => {
                // Even an empty object has an address of its own.
                let slot = self.cursor.function.slots.push(SlotData::new(size.max(1), alignment, ty));
                return Ok(self.create(Instruction::slot_address(slot, 0)));
            }
            None => self.cursor.constant(Type::I64, size),
            Some(count) => {
                let count = self.cursor.resize(Opcode::ZeroExtend, count, Type::I64);
                if size == 1 { count } else { self.cursor.binary_with(Opcode::Multiply, count, size) }
            }
        };
        Ok(self
            .cursor
            .add(Instruction::new(Opcode::DynamicAllocate, Type::POINTER, &[bytes]).with_alignment(alignment)))
    }

    /// `ty` is what lies in memory.
    #[inline(always)]
    fn access(&mut self, instruction: Instruction, ty: Type, access: Access) -> Value {
        let alignment = access.alignment.unwrap_or_else(|| match access.ordering {
            Ordering::NotAtomic => self.module.types.alignment(ty),
            _ => ty.bytes().next_power_of_two().into(),
        });
        let flags = if access.is_volatile { Flags::VOLATILE } else { Flags::empty() };
        self.emit_result(instruction.with_flags(flags).with_ordering(access.ordering).with_alignment(alignment))
    }

    #[inline(always)]
    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.access(Instruction::load(ty, address), ty, access)
    }

    #[inline(always)]
    pub fn store(&mut self, address: Value, value: Value, access: Access) -> Value {
        self.access(Instruction::store(address, value), self.type_of(value), access)
    }

    pub fn atomic_update(&mut self, operation: AtomicOperation, address: Value, value: Value, access: Access) -> Value {
        let ty = self.type_of(value);
        self.access(Instruction::atomic_update(operation, ty, address, value), ty, access)
    }

    /// The operands are the address, the expected value and the new one. `access` has the ordering on success.
    pub fn compare_exchange(&mut self, operands: [Value; 3], access: Access, failure: Ordering) -> Result<Value> {
        let ordering = match (access.ordering, failure) {
            (_, Ordering::Release | Ordering::AcquireRelease) => {
                return Err(Error::new("a `cmpxchg` that fails cannot release"));
            }
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (success, failure) => success.max(failure),
        };
        let ty = self.type_of(operands[2]);
        let result = self.module.types.intern(Shape::Struct { fields: [ty, Type::I1].into(), packed: false })?;
        Ok(self.access(Instruction::new(Opcode::CompareExchange, result, &operands), ty, Access { ordering, ..access }))
    }

    pub fn fence(&mut self, ordering: Ordering, is_single_thread: bool) -> Value {
        self.emit_result(Instruction::bare(Opcode::Fence).with_detail(is_single_thread.into()).with_ordering(ordering))
    }
}
