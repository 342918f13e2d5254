//! What only assembly can say: named registers, `__builtin_setjmp`, and memory in a segment. The target gives a
//! template, and it becomes a call to inline assembly, which nothing moves, merges or takes for ordinary memory.
//!
//! A pointer into a segment is a `ptr` like any other. Only the accesses through it differ.

use super::{Access, Constructor};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::ir::{
    Assembly, AtomicOperation, Call, CallFlags, Instruction, Opcode, Ordering, Parameter, Shape, Type, Value,
};
use std::num::NonZeroU16;

/// A copy to or from a segment is unrolled.
const MOST_COPIED_BYTES: u64 = 4096;

/// An address space other than 0.
pub type Segment = NonZeroU16;

/// What a target is asked to write. Each comment gives the operands and the result.
#[derive(Clone, Copy)]
pub enum Expansion<'a> {
    /// Nothing, and the value; or the reverse if it `writes`. `features` are the lists that may reserve it.
    Register { name: &'a str, writes: bool, ty: Type, features: [Option<&'a str>; 2] },
    /// The buffer; 0, or 1 on coming back.
    SetJump { has_shadow_stack: bool },
    /// The buffer.
    LongJump { has_shadow_stack: bool },
    /// The address; the integer there.
    Load(Segment),
    /// The address and the value.
    Store(Segment),
    /// The address and the operand; the old value.
    Update(Segment, AtomicOperation),
    /// The address, the expected value and the new one; the old value.
    CompareExchange(Segment),
}

/// The text and the constraints of inline assembly.
pub type Template = (String, String);

impl Constructor<'_> {
    pub(super) fn assemble(
        &mut self,
        (template, constraints): Template,
        result: Type,
        operands: &[Value],
        flags: CallFlags,
    ) -> Option<Value> {
        let callee = self.assembly(Assembly { template, constraints, ..Assembly::default() }, false).ok()?;
        let parameters: Vec<Parameter> =
            operands.iter().map(|&operand| Parameter::new(self.type_of(operand))).collect();
        let function = &mut *self.cursor.function;
        let (arguments, flags) = (Span::append(&mut function.arguments, parameters), flags | CallFlags::NO_UNWIND);
        let call =
            Call { flags, result: Parameter::new(result), arguments, named: operands.len() as u32, ..Call::default() };
        let id = function.calls.push(call);
        let instruction = function.pooled(Opcode::Call, result, &[&[callee], operands].concat());
        Some(self.emit_result(instruction.with_call(id)))
    }

    pub(super) fn request(&mut self, request: Expansion, result: Type, operands: &[Value]) -> Option<Value> {
        let flags =
            if matches!(request, Expansion::SetJump { .. }) { CallFlags::RETURNS_TWICE } else { CallFlags::empty() };
        self.assemble((self.context.target.template)(request)?, result, operands, flags)
    }

    /// `llvm.read_register`, or with a value, `llvm.write_register`.
    pub(super) fn named_register(&mut self, name: &[u8], result: Type, written: Option<Value>) -> Option<Value> {
        let ty = Some(written.map_or(result, |value| self.type_of(value)))
            .filter(|&ty| ty == Type::I32 || ty == Type::I64)?;
        Some(match (name, written) {
            (b"sp" | b"rsp", None) => {
                let pointer = self.emit(Opcode::StackSave, Type::POINTER, &[]);
                self.emit(Opcode::Bitcast, Type::I64, &[pointer])
            }
            (b"sp" | b"rsp", Some(value)) if ty == Type::I64 => {
                let pointer = self.emit(Opcode::Bitcast, Type::POINTER, &[value]);
                self.emit_result(Instruction::new(Opcode::StackRestore, Type::VOID, &[pointer]))
            }
            _ => {
                let features = [self.header.attributes.features.as_deref(), self.context.features.as_deref()];
                let request =
                    Expansion::Register { name: str::from_utf8(name).ok()?, writes: written.is_some(), ty, features };
                self.request(request, result, written.as_slice())?
            }
        })
    }

    fn in_segment(&mut self, request: Expansion, segment: Segment, result: Type, operands: &[Value]) -> Result<Value> {
        let are_words = operands[1..].iter().all(|&operand| is_word(self.type_of(operand)));
        are_words.then(|| self.request(request, result, operands)).flatten().ok_or_else(|| unsupported(segment))
    }

    pub fn load_from_segment(&mut self, segment: Segment, ty: Type, address: Value, access: Access) -> Result<Value> {
        if is_word(ty) {
            return self.in_segment(Expansion::Load(segment), segment, ty, &[address]);
        }
        let (copy, size) = self.staging_for(segment, ty, access)?;
        self.copy_with_segments([None, Some(segment)], [copy, address], size)?;
        Ok(self.load(ty, copy, Access { alignment: Some(1), ..access }))
    }

    pub fn store_to_segment(
        &mut self,
        segment: Segment,
        address: Value,
        value: Value,
        access: Access,
    ) -> Result<Value> {
        let ty = self.type_of(value);
        if access.ordering == Ordering::Sequential {
            return self.update_in_segment(segment, AtomicOperation::Exchange, address, value).map(|_| Value::NONE);
        } else if is_word(ty) {
            return self.in_segment(Expansion::Store(segment), segment, Type::VOID, &[address, value]);
        }
        let (copy, size) = self.staging_for(segment, ty, access)?;
        self.store(copy, value, Access { alignment: Some(1), ..access });
        self.copy_with_segments([Some(segment), None], [address, copy], size)
    }

    fn staging_for(&mut self, segment: Segment, ty: Type, access: Access) -> Result<(Value, u64)> {
        let size = if ty.is_aggregate() { self.module.types.size(ty) } else { ty.bytes().into() };
        if access.ordering != Ordering::NotAtomic || size > MOST_COPIED_BYTES {
            return Err(unsupported(segment));
        }
        Ok((self.cursor.temporary(size.max(1), 8), size))
    }

    pub fn update_in_segment(
        &mut self,
        segment: Segment,
        operation: AtomicOperation,
        address: Value,
        value: Value,
    ) -> Result<Value> {
        self.in_segment(Expansion::Update(segment, operation), segment, self.type_of(value), &[address, value])
    }

    pub fn compare_exchange_in_segment(&mut self, segment: Segment, operands: [Value; 3]) -> Result<Value> {
        let ty = self.type_of(operands[1]);
        let old = self.in_segment(Expansion::CompareExchange(segment), segment, ty, &operands)?;
        let is_exchanged = self.cursor.compare(crate::ir::Predicate::Equal, old, operands[1]);
        let pair = self.module.types.intern(Shape::Struct { fields: [ty, Type::I1].into(), packed: false })?;
        let empty = self.cursor.undefined(pair);
        let half = self.insert_member(empty, old, &[0])?;
        self.insert_member(half, is_exchanged, &[1])
    }

    /// The destination comes first. All is read before anything is written, so the two may overlap.
    pub(super) fn copy_with_segments(
        &mut self,
        segments: [Option<Segment>; 2],
        [to, from]: [Value; 2],
        size: u64,
    ) -> Result<Value> {
        let read = |(ty, offset): (Type, i64)| match segments[1] {
            None => Ok(self.cursor.load(ty, from, offset)),
            Some(segment) => {
                let address = self.cursor.offset(from, offset);
                self.in_segment(Expansion::Load(segment), segment, ty, &[address])
            }
        };
        let values = pieces(size).map(read).collect::<Result<Vec<Value>>>()?;
        pieces(size)
            .zip(values)
            .try_for_each(|((_, offset), value)| self.store_piece(segments[0], to, offset, value))?;
        Ok(Value::NONE)
    }

    fn store_piece(&mut self, segment: Option<Segment>, base: Value, offset: i64, value: Value) -> Result<()> {
        let Some(segment) = segment else {
            self.cursor.store(value, base, offset);
            return Ok(());
        };
        let address = self.cursor.offset(base, offset);
        self.in_segment(Expansion::Store(segment), segment, Type::VOID, &[address, value]).map(drop)
    }

    /// `memcpy`, `memmove` or `memset` of a small constant size.
    pub(super) fn memory_in_segments(
        &mut self,
        opcode: Opcode,
        segments: [Option<Segment>; 2],
        operands: &[Value],
    ) -> Option<Value> {
        let &[destination, source, length, _] = operands else { return None };
        let size = self.cursor.function.constant(length).filter(|&size| size <= MOST_COPIED_BYTES)?;
        if opcode != Opcode::MemorySet {
            return self.copy_with_segments(segments, [destination, source], size).ok();
        }
        let byte = self.cursor.cast(Opcode::ZeroExtend, source, Type::I64);
        let word = self.cursor.binary_with(Opcode::Multiply, byte, 0x0101_0101_0101_0101);
        for (ty, offset) in pieces(size) {
            let value = self.cursor.resize(Opcode::ZeroExtend, word, ty);
            self.store_piece(segments[0], destination, offset, value).ok()?;
        }
        Some(Value::NONE)
    }
}

fn is_word(ty: Type) -> bool {
    ty.is_integer_like() && matches!(ty.bits(), 8 | 16 | 32 | 64)
}

/// The integers that make up `size` bytes, each with its offset.
fn pieces(size: u64) -> impl Iterator<Item = (Type, i64)> {
    let tail =
        [4, 2, 1].into_iter().filter(move |bytes| size & bytes != 0).map(move |bytes| (bytes, size & !(2 * bytes - 1)));
    (0..size / 8)
        .map(|word| (8, 8 * word))
        .chain(tail)
        .map(|(bytes, offset)| (Type::integer(8 * bytes as u32), offset as i64))
}

#[cold]
pub fn unsupported(segment: Segment) -> Error {
    Error::unsupported(format!("this access to `addrspace({segment})` is not supported"))
}
