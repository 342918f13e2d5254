//! Addresses, room on the stack, loads and stores.

use super::operations::held;
use super::{Convention, FunctionBuilder, Symbol, Type, Value};
use crate::error::{Error, Result};
use crate::input::construct::{Access, Index};
use crate::ir::{self, Instruction, Opcode, Ordering, Slot, SlotData};

pub(super) const UNALIGNED: Access = Access { is_volatile: false, ordering: Ordering::NotAtomic, alignment: Some(1) };
/// As in C, the address of a volatile object is aligned, so that it can be reached by one instruction.
const VOLATILE: Access = Access { is_volatile: true, alignment: None, ..UNALIGNED };

impl FunctionBuilder<'_> {
    /// The address of a function or variable; of a thread-local one, this thread's copy.
    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.compute("address", |builder| builder.module.symbol_id(symbol).map(|id| builder.code().symbol_address(id)))
    }

    /// The address of uninitialized room on the stack, which lasts until the function returns. In a loop, each pass
    /// gets the same room.
    pub fn allocate(&mut self, ty: Type) -> Value {
        let id = self.attempt("allocate", |builder| builder.room_for(ty, 0));
        self.handle(id)
    }

    /// Room on the stack for `count` objects, where `count` is any integer. Each pass through a loop takes more, until
    /// the function returns or calls [`restore_stack`](Self::restore_stack).
    pub fn allocate_dynamic(&mut self, element: Type, count: Value) -> Value {
        self.compute("allocate_dynamic", |builder| {
            let ((size, alignment), count) = (builder.module.measure(element)?, builder.operand(count)?);
            if builder.module.holds_references(element) {
                return Err(Error::unsupported("room of variable size cannot hold references"));
            }
            let ty = builder.module.bytes_type(size)?;
            builder.code().allocate(ty, Some(count), Some(alignment))
        })
    }

    /// Marks how far [`allocate_dynamic`](Self::allocate_dynamic) has moved the stack.
    pub fn save_stack(&mut self) -> Value {
        self.compute("save_stack", |builder| Ok(builder.emit(Opcode::StackSave, ir::Type::POINTER, &[])))
    }

    /// Frees what was allocated dynamically since [`save_stack`](Self::save_stack) gave `mark`.
    pub fn restore_stack(&mut self, mark: Value) {
        self.effect("restore_stack", |builder| {
            builder.operand(mark).map(|mark| builder.emit(Opcode::StackRestore, ir::Type::VOID, &[mark]))
        });
    }

    /// Says that room from [`allocate`](Self::allocate) is in use only from here to
    /// [`end_lifetime`](Self::end_lifetime), and holds nothing yet. Above `O0`, objects whose lifetimes never meet
    /// share their room.
    pub fn start_lifetime(&mut self, address: Value) {
        self.effect("start_lifetime", |builder| {
            builder.operand(address).and_then(|it| builder.lifetime(Opcode::LifetimeStart, it))
        });
    }

    /// Ends the lifetime of room from [`allocate`](Self::allocate), or of the struct that a call has returned.
    pub fn end_lifetime(&mut self, address: Value) {
        self.effect("end_lifetime", |builder| {
            builder.operand(address).and_then(|it| builder.lifetime(Opcode::LifetimeEnd, it))
        });
    }

    pub(super) fn lifetime(&mut self, opcode: Opcode, address: ir::Value) -> Result<ir::Value> {
        match self.function()[address] {
            room if room.opcode == Opcode::SlotAddress && room.offset() == 0 => {
                Ok(self.code().cursor.add(Instruction::lifetime(opcode, room.slot())))
            }
            _ => Err(Error::new("only what `allocate` or a call has made room for has a lifetime")),
        }
    }

    /// A call's result lasts until the function returns, unless the user says otherwise.
    pub(super) fn drop_endless_lifetimes(&mut self) {
        let function = &mut self.scratch.function;
        if self.tentative_starts.is_empty() {
            return;
        }
        let mut ended: Vec<Slot> =
            function.values.iter().filter(|it| it.opcode == Opcode::LifetimeEnd).map(Instruction::slot).collect();
        ended.sort_unstable();
        self.tentative_starts.retain(|&start| ended.binary_search(&function[start].slot()).is_err());
        let mut cursor = ir::Cursor::new(function);
        for block in cursor.function.blocks.ids() {
            for index in cursor.restart(block).range() {
                let value = cursor.function.order[index];
                if self.tentative_starts.binary_search(&value).is_err() {
                    cursor.place(value);
                }
            }
        }
    }

    pub(super) fn room_for(&mut self, ty: Type, least_size: u64) -> Result<ir::Value> {
        let (size, alignment) = self.module.measure(ty)?;
        let size = size.max(least_size).max(1);
        let ty = self.module.slot_type(ty, size, Convention(self.header.signature.convention).is_go())?;
        let slot = self.scratch.function.slots.push(SlotData::new(size, alignment, ty));
        Ok(self.create(Instruction::slot_address(slot, 0)))
    }

    /// Reads a scalar or vector. The address need not be aligned.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.compute("load", |builder| builder.read(ty, address, UNALIGNED))
    }

    /// Writes a scalar or vector. The address need not be aligned.
    pub fn store(&mut self, value: Value, address: Value) {
        self.effect("store", |builder| builder.write(value, address, UNALIGNED));
    }

    /// A load from an aligned address that is never removed, merged or moved past another of its kind.
    pub fn volatile_load(&mut self, ty: Type, address: Value) -> Value {
        self.compute("volatile_load", |builder| builder.read(ty, address, VOLATILE))
    }

    /// The same for a store.
    pub fn volatile_store(&mut self, value: Value, address: Value) {
        self.effect("volatile_store", |builder| builder.write(value, address, VOLATILE));
    }

    pub(super) fn read(&mut self, ty: Type, address: Value, access: Access) -> Result<ir::Value> {
        let (ty, address) = (held(ty)?, self.operand(address)?);
        if ty == ir::Type::I1 && access.ordering != Ordering::NotAtomic {
            let byte = self.code().load(ir::Type::I8, address, access);
            return Ok(self.emit(Opcode::Truncate, ty, &[byte]));
        }
        Ok(self.code().load(ty, address, access))
    }

    pub(super) fn write(&mut self, value: Value, address: Value, access: Access) -> Result<ir::Value> {
        let (mut value, address) = (self.escaping(value)?, self.operand(address)?);
        if self.function()[value].ty == ir::Type::I1 {
            // C reads the whole byte.
            value = self.emit(Opcode::ZeroExtend, ir::Type::I8, &[value]);
        }
        Ok(self.code().store(address, value, access))
    }

    /// Copies an object of any type, as C's assignment does.
    pub fn copy(&mut self, ty: Type, destination: Value, source: Value) {
        self.effect("copy", |builder| builder.copy_object(ty, builder.operand(destination)?, builder.operand(source)?));
    }

    pub(super) fn copy_object(&mut self, ty: Type, destination: ir::Value, source: ir::Value) -> Result<()> {
        let size = self.bits(ir::Type::I64, self.module.size_of(ty)?.into());
        self.emit(Opcode::MemoryCopy, ir::Type::VOID, &[destination, source, size]);
        Ok(())
    }

    /// `address` plus a number of bytes.
    pub fn offset(&mut self, address: Value, bytes: i64) -> Value {
        self.compute("offset", |builder| builder.indexed(1, address, Index::Number(bytes)))
    }

    /// The address of a field, counted from 0, of the object of type `ty` at `address`.
    pub fn field(&mut self, ty: Type, address: Value, index: u64) -> Value {
        self.compute("field", |builder| match builder.module.bit_offset_of(ty, index)? {
            bits if bits.is_multiple_of(8) => builder.indexed(1, address, Index::Number(bits as i64 / 8)),
            _ => Err(Error::new("a bit-field has no address: use `bit_offset_of`")),
        })
    }

    /// The address of an element of an array of `element`s. `index` is a 64-bit integer.
    pub fn element(&mut self, element: Type, address: Value, index: Value) -> Value {
        self.compute("element", |builder| {
            let index = builder.typed_operand(index, ir::Type::I64)?;
            builder.indexed(builder.module.size_of(element)?, address, Index::Value(index))
        })
    }

    fn indexed(&mut self, stride: u64, base: Value, index: Index) -> Result<ir::Value> {
        let base = self.address_operand(base)?;
        // Scalars need no entry in the table of types.
        let element = if matches!(stride, 1 | 2 | 4 | 8) {
            ir::Type::integer(8 * stride as u32)
        } else {
            self.module.bytes_type(stride)?
        };
        let mut code = self.code();
        let mut address = code.open_address(element, base)?;
        code.add_index(&mut address, index)?;
        let address = code.close_address(&address, false);
        if address != base && self.function()[base].ty == ir::Type::REFERENCE {
            self.interior.insert(address);
        }
        Ok(address)
    }
}
