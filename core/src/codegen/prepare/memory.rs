//! Turns `memcpy`, `memmove` and `memset` into loads and stores when they are small, and into calls otherwise.
//!
//! The limits are llc's. An odd tail is covered by one access that overlaps the one before it.

use smallvec::SmallVec;

use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{constant_at, rewrite};
use crate::ir::{Cursor, Edge, Flags, Function, FunctionFlags, Instruction, Opcode, Parameter, Predicate, Type, Value};

const OPCODES: [Opcode; 3] = [Opcode::MemoryCopy, Opcode::MemoryMove, Opcode::MemorySet];
const EVERY_BYTE: u64 = 0x0101_0101_0101_0101;
/// An operation that must not become a call is a loop when it takes more accesses than this.
const MOST_FORCED_ACCESSES: u64 = 256;

/// One access of an expanded operation.
#[derive(Clone, Copy)]
pub struct Piece {
    pub ty: Type,
    pub offset: i64,
}

pub type Pieces = SmallVec<[Piece; 32]>;

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    if !function.opcodes.contains_any(&OPCODES) {
        return Ok(());
    }
    flow.require_dominators(function);
    let block_count = function.blocks.len();
    for &block in &flow.graph.order {
        let is_wanted = |function: &Function, value: Value| OPCODES.contains(&function[value].opcode);
        rewrite(function, block, is_wanted, |cursor, value| lower(context, cursor, cursor.function[value]));
    }
    if function.blocks.len() != block_count {
        flow.invalidate();
    }
    Ok(())
}

/// Covers `size` bytes with at most `limit` accesses of at most `widest` bytes.
pub fn cover(size: u64, widest: u64, may_overlap: bool, limit: u64) -> Option<Pieces> {
    let mut pieces = Pieces::new();
    let mut done: u64 = 0;
    while done < size {
        if pieces.len() as u64 == limit {
            return None;
        }
        let left = (size - done).min(widest);
        let rounded_up = left.next_power_of_two();
        let width = if may_overlap && rounded_up <= size { rounded_up } else { 1 << left.ilog2() };
        done = size.min(done + width);
        let ty = if width == 16 { Type::BYTES16 } else { Type::integer(8 * width as u32) };
        pieces.push(Piece { ty, offset: (done - width) as i64 });
    }
    Some(pieces)
}

fn most_accesses(context: &Context, operation: &Instruction) -> u64 {
    let for_size = context.has(FunctionFlags::OPTIMIZE_SIZE);
    match operation.opcode {
        _ if operation.flags.contains(Flags::ALWAYS_INLINE) => MOST_FORCED_ACCESSES,
        Opcode::MemorySet if for_size => 8,
        _ if for_size => 4,
        Opcode::MemorySet => 16,
        Opcode::MemoryCopy => context.machine().costs.most_copy_accesses,
        _ => 8,
    }
}

fn lower(context: &Context, cursor: &mut Cursor, operation: Instruction) {
    let [_, source, length] = operation.triple();
    let is_variable_fill = operation.opcode == Opcode::MemorySet && !cursor.function[source].is_constant();
    let integers_only = is_variable_fill || context.has(FunctionFlags::NO_IMPLICIT_FLOAT);
    let (widest, may_overlap) = (if integers_only { 8 } else { 16 }, !operation.flags.contains(Flags::VOLATILE));
    let limit = most_accesses(context, &operation);
    match cursor.function.constant(length).and_then(|size| cover(size, widest, may_overlap, limit)) {
        Some(pieces) if operation.opcode == Opcode::MemorySet => fill(cursor, &operation, &pieces),
        Some(pieces) => copy(context, cursor, &operation, &pieces),
        None if operation.flags.contains(Flags::ALWAYS_INLINE) => loop_over_bytes(cursor, &operation),
        None => call_library(context, cursor, &operation),
    }
}

/// A load or store at `offset` from `pointer`, as aligned and as volatile as `operation`.
fn access(cursor: &mut Cursor, operation: &Instruction, pointer: Value, piece: Piece, stored: Option<Value>) -> Value {
    let address = cursor.offset(pointer, piece.offset);
    let instruction = match stored {
        Some(value) => Instruction::new(Opcode::Store, Type::VOID, &[address, value]),
        None => Instruction::new(Opcode::Load, piece.ty, &[address]),
    };
    let alignment = operation.alignment() | piece.offset as u64;
    cursor.add(instruction.with_alignment(alignment).with_flags(operation.flags & Flags::VOLATILE))
}

fn copy(context: &Context, cursor: &mut Cursor, operation: &Instruction, pieces: &[Piece]) {
    let [destination, source] = operation.pair();
    let is_volatile = operation.flags.contains(Flags::VOLATILE);
    // A move reads everything first. A copy goes two at a time, which a target may pair.
    let at_once = if operation.opcode == Opcode::MemoryMove { usize::MAX } else { 2 };
    for group in pieces.chunks(at_once) {
        let read = |&piece: &Piece| {
            let known = constant_at(context.module, cursor.function, piece.ty, source, piece.offset);
            known.filter(|_| !is_volatile).unwrap_or_else(|| access(cursor, operation, source, piece, None))
        };
        let loaded: SmallVec<[Value; 8]> = group.iter().map(read).collect();
        for (&piece, value) in group.iter().zip(loaded) {
            access(cursor, operation, destination, piece, Some(value));
        }
    }
}

fn fill(cursor: &mut Cursor, operation: &Instruction, pieces: &[Piece]) {
    let [destination, byte] = operation.pair();
    let Some(widest) = pieces.first() else { return };
    let pattern = repeat_byte(cursor, byte, widest.ty, pieces.len() > 1);
    for &piece in pieces {
        let value = match piece.ty {
            ty if ty == widest.ty => pattern,
            ty if cursor.function[byte].is_constant() => repeat_byte(cursor, byte, ty, false),
            ty => cursor.cast(Opcode::Truncate, pattern, ty),
        };
        access(cursor, operation, destination, piece, Some(value));
    }
}

/// A value of type `ty` with `byte` in every byte; for a vector, `byte` is a constant.
pub fn repeat_byte(cursor: &mut Cursor, byte: Value, ty: Type, is_shared: bool) -> Value {
    match cursor.function.constant_bits(byte) {
        Some(bits) if ty == Type::BYTES16 => {
            let vector = match bits {
                0 => Instruction::new(Opcode::Zero, ty, &[]),
                _ => cursor.function.pooled(Opcode::Composite, ty, &[byte; 16]),
            };
            let vector = cursor.function.create(vector);
            if is_shared { cursor.unary(Opcode::Copy, vector) } else { vector }
        }
        Some(bits) => cursor.constant(ty, bits as u64 * EVERY_BYTE),
        None if ty == Type::I8 => byte,
        None => {
            let wide = cursor.cast(Opcode::ZeroExtend, byte, ty);
            cursor.binary_with(Opcode::Multiply, wide, EVERY_BYTE)
        }
    }
}

fn loop_over_bytes(cursor: &mut Cursor, operation: &Instruction) {
    let [destination, source, length] = operation.triple();
    let edges = cursor.function.blocks[cursor.block].edges;
    let [body, after] = [(); 2].map(|()| cursor.function.new_block());
    let index = cursor.function.add_parameter(body, Type::I64);
    let repeat_unless_done = |cursor: &mut Cursor, done: Value| {
        let is_short = cursor.compare(Predicate::UnsignedLess, done, length);
        let arguments = cursor.function.list(&[done]);
        cursor.branch(is_short, Edge { arguments, ..Edge::to(body) }, Edge::to(after));
    };
    let zero = cursor.constant(Type::I64, 0);
    repeat_unless_done(cursor, zero);

    cursor.restart(body);
    let access_byte = |cursor: &mut Cursor, base: Value, stored: Option<Value>| {
        let address = cursor.add(Instruction::new(Opcode::Index, Type::POINTER, &[base, index]));
        access(cursor, &operation.with_alignment(1), address, Piece { ty: Type::I8, offset: 0 }, stored)
    };
    let byte = if operation.opcode == Opcode::MemorySet { source } else { access_byte(cursor, source, None) };
    access_byte(cursor, destination, Some(byte));
    let next = cursor.binary_with(Opcode::Add, index, 1);
    repeat_unless_done(cursor, next);

    cursor.restart(after);
    cursor.function.blocks[after].edges = edges;
}

fn call_library(context: &Context, cursor: &mut Cursor, operation: &Instruction) {
    let [destination, source, length] = operation.triple();
    let (name, second) = match operation.opcode {
        Opcode::MemoryCopy => ("memcpy", source),
        Opcode::MemoryMove => ("memmove", source),
        _ => match cursor.function.constant_bits(source) {
            Some(byte) => ("memset", cursor.constant(Type::I32, byte as u64)),
            None => ("memset", cursor.cast(Opcode::ZeroExtend, source, Type::I32)),
        },
    };
    let parameters = [Type::POINTER, cursor.type_of(second), Type::I64].map(Parameter::new);
    let callee = context.runtime_function(name);
    let call = cursor.runtime_call(callee, Parameter::default(), parameters, &[destination, second, length]);
    cursor.add(call);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_exactly_the_bytes() {
        for (size, may_overlap) in (0..100).flat_map(|size| [(size, false), (size, true)]) {
            let mut writes = vec![0; size];
            for piece in cover(size as u64, 16, may_overlap, 16).unwrap() {
                writes[piece.offset as usize..][..piece.ty.bytes() as usize].iter_mut().for_each(|count| *count += 1);
            }
            assert!(writes.iter().all(|&count| count == 1 || may_overlap && count == 2), "{size}: {writes:?}");
        }
        assert_eq!(cover(15, 16, true, 8).unwrap().len(), 2);
        assert!(cover(u64::MAX, 16, true, 8).is_none());
    }
}
