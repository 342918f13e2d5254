//! Atomic accesses and fences, with the meanings that C11 gives them. Addresses must be aligned to the value's size.

use super::{FunctionBuilder, Type, Value, subset};
use crate::input::construct::Access;
use crate::ir::{AtomicOperation, Ordering};

subset! {
    /// C11's `memory_order`.
    MemoryOrder of Ordering { Relaxed, Acquire, Release, AcquireRelease, Sequential, }
}

subset! {
    /// What [`FunctionBuilder::atomic_update`] does with the value in memory and its operand.
    Atomic of AtomicOperation {
        Exchange, Add, Subtract, And, Nand, Or, Xor, SignedMax, SignedMin, UnsignedMax, UnsignedMin,
        FloatAdd, FloatSubtract, FloatMax, FloatMin,
    }
}

impl MemoryOrder {
    fn access(self) -> Access {
        Access { is_volatile: false, ordering: self.widen(), alignment: None }
    }
}

impl FunctionBuilder<'_> {
    /// Reads a scalar of up to 16 bytes in one piece.
    pub fn atomic_load(&mut self, ty: Type, address: Value, order: MemoryOrder) -> Value {
        self.compute("atomic_load", |builder| builder.read(ty, address, order.access()))
    }

    /// Writes a scalar of up to 16 bytes in one piece.
    pub fn atomic_store(&mut self, value: Value, address: Value, order: MemoryOrder) {
        self.effect("atomic_store", |builder| builder.write(value, address, order.access()));
    }

    /// Changes the value at `address` in one step, and gives the old one.
    pub fn atomic_update(&mut self, operation: Atomic, address: Value, operand: Value, order: MemoryOrder) -> Value {
        self.compute("atomic_update", |builder| {
            let (address, operand) = (builder.operand(address)?, builder.escaping(operand)?);
            Ok(builder.code().atomic_update(operation.widen(), address, operand, order.access()))
        })
    }

    /// Writes `new` if the integer or pointer at `address` is `expected`. Gives what was there, and a `BOOL` that says
    /// whether it wrote. When it does not, `order` holds without its release.
    pub fn compare_exchange(
        &mut self,
        address: Value,
        expected: Value,
        new: Value,
        order: MemoryOrder,
    ) -> (Value, Value) {
        let results = self.effect("compare_exchange", |builder| {
            let operands = [builder.operand(address)?, builder.operand(expected)?, builder.escaping(new)?];
            let pair = builder.code().compare_exchange(operands, order.access(), Ordering::Relaxed)?;
            builder.members(pair)
        });
        self.pair(results)
    }

    /// Orders the accesses before it with those after it.
    pub fn fence(&mut self, order: MemoryOrder) {
        self.effect("fence", |builder| Ok(builder.code().fence(order.widen(), false)));
    }

    /// The same as seen by a signal handler on this thread, which takes no instruction.
    pub fn signal_fence(&mut self, order: MemoryOrder) {
        self.effect("signal_fence", |builder| Ok(builder.code().fence(order.widen(), true)));
    }
}
