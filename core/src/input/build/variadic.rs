//! The arguments after a function's `...`.
//!
//! The back end fetches scalars. Where a struct lies depends on its C type, which only a front end knows: see section
//! 3.5.7 of the System V AMD64 supplement, and the appendix on `va_arg` in AAPCS64. The code has no branches.

use super::classify::{Mode, Passing, Rules};
use super::operations::held;
use super::{Convention, FunctionBuilder, Type, Value};
use crate::error::{Error, Result};
use crate::ir::{self, Cursor, Instruction, Opcode, Predicate};

/// AAPCS64's; System V's is smaller.
const LIST_SIZE: u64 = 32;

/// A part of a struct that travels in one register.
struct Piece {
    /// 0 for the integer registers, 1 for the others.
    class: usize,
    offset: u64,
    size: u64,
}

/// Where a `va_list` keeps what it knows.
struct ListLayout {
    stack: i64,
    /// For each class: the count of bytes used, the address that it is added to, and its value when none are left.
    counts: [i64; 2],
    areas: [i64; 2],
    ends: [i64; 2],
    /// A struct that does not fit the registers still uses them up.
    exhausts: bool,
}

const SYSTEM_V: ListLayout = ListLayout { stack: 8, counts: [0, 4], areas: [16, 16], ends: [48, 176], exhausts: false };
const AAPCS: ListLayout = ListLayout { stack: 0, counts: [24, 28], areas: [8, 16], ends: [0, 0], exhausts: true };
const REGISTER_SIZES: [u64; 2] = [8, 16];

impl FunctionBuilder<'_> {
    /// C's `va_start`: the address of a new `va_list`.
    pub fn variadic_start(&mut self) -> Value {
        self.compute("variadic_start", |builder| {
            let list = builder.room_for(Type::POINTER, LIST_SIZE)?;
            builder.emit(Opcode::VariadicStart, ir::Type::VOID, &[list]);
            Ok(list)
        })
    }

    /// C's `va_arg`. For a struct, union or array, the address of a copy, as from [`allocate`](Self::allocate).
    pub fn variadic_argument(&mut self, list: Value, ty: Type) -> Value {
        self.compute("variadic_argument", |builder| {
            let list = builder.typed_operand(list, ir::Type::POINTER)?;
            if ty.is_in_memory() {
                builder.variadic_object(list, ty)
            } else {
                Ok(builder.emit(Opcode::VariadicArgument, held(ty)?, &[list]))
            }
        })
    }

    fn variadic_object(&mut self, list: ir::Value, ty: Type) -> Result<ir::Value> {
        let convention = Convention(self.header.signature.convention);
        if convention.takes_fields() {
            return Err(Error::unsupported(format!("`{}` has no structs after `...`", convention.0)));
        }
        let (passing, rules) = (self.module.first_argument(convention, ty)?, self.module.rules(convention));
        let (travelling, (size, alignment)) = (passing.parameter.ty, self.module.measure(ty)?);
        let pieces = self.pieces(&passing);
        let room = self.room_for(ty, size.next_multiple_of(8))?;
        match (passing.mode, rules) {
            (Mode::Absent, _) => {}
            (Mode::Indirect, Rules::Aapcs) => {
                // llc has no `va_arg` for AAPCS64, and should take the printed module.
                let (holder, pieces) = (self.room_for(Type::POINTER, 0)?, vec![Piece { class: 0, offset: 0, size: 8 }]);
                let mut cursor = self.code().cursor;
                fetch(&mut cursor, &AAPCS, list, Object { room: holder, size: 8, alignment: 8, pieces });
                let address = cursor.load(ir::Type::POINTER, holder, 0);
                copy(&mut cursor, room, address, size);
            }
            (Mode::Indirect, _) => {
                let address = self.emit(Opcode::VariadicArgument, ir::Type::POINTER, &[list]);
                self.copy_object(ty, room, address)?;
            }
            (_, Rules::Microsoft) => {
                let bits = self.emit(Opcode::VariadicArgument, ir::Type::I64, &[list]);
                self.code().cursor.store(bits, room, 0);
            }
            (_, Rules::SystemV) => {
                fetch(&mut self.code().cursor, &SYSTEM_V, list, Object { room, size, alignment, pieces })
            }
            (_, Rules::Aapcs) => {
                let is_over_aligned = travelling == ir::Type::I128 || passing.parameter.stack_alignment == Some(4);
                let alignment = if is_over_aligned { 16 } else { 8 };
                fetch(&mut self.code().cursor, &AAPCS, list, Object { room, size, alignment, pieces });
            }
        }
        Ok(room)
    }

    /// Empty if it never travels in registers.
    fn pieces(&self, passing: &Passing) -> Vec<Piece> {
        let mut pieces: Vec<Piece> = Vec::new();
        if passing.mode == Mode::Loaded {
            self.module.ir.types.for_each_leaf(
                passing.parameter.ty,
                0,
                &mut |leaf, offset| match leaf.is_integer_like() {
                    true => pieces.extend((0..u64::from(leaf.bytes())).step_by(8).map(|inner| Piece {
                        class: 0,
                        offset: offset + inner,
                        size: 8,
                    })),
                    false => pieces.push(Piece { class: 1, offset, size: leaf.bytes().into() }),
                },
            );
        }
        pieces
    }
}

struct Object {
    room: ir::Value,
    size: u64,
    alignment: u64,
    pieces: Vec<Piece>,
}

fn fetch(cursor: &mut Cursor, layout: &ListLayout, list: ir::Value, object: Object) {
    let old_stack = cursor.load(ir::Type::I64, list, layout.stack);
    let stack = round_up(cursor, old_stack, object.alignment.max(8));
    let next_stack = cursor.binary_with(Opcode::Add, stack, object.size.next_multiple_of(8));
    let stack = cursor.cast(Opcode::Bitcast, stack, ir::Type::POINTER);
    if object.pieces.is_empty() {
        cursor.store(next_stack, list, layout.stack);
        return copy(cursor, object.room, stack, object.size);
    }

    let mut fits = cursor.constant(ir::Type::I1, 1);
    let mut counts: Vec<(usize, ir::Value, ir::Value)> = Vec::new();
    let mut sources: Vec<(&Piece, ir::Value)> = Vec::new();
    for class in (0..2).filter(|&class| object.pieces.iter().any(|piece| piece.class == class)) {
        let old = cursor.load(ir::Type::I32, list, layout.counts[class]);
        // An aligned pair starts at an even register.
        let mut count = if layout.exhausts && class == 0 { round_up(cursor, old, object.alignment) } else { old };
        let area = cursor.load(ir::Type::POINTER, list, layout.areas[class]);
        for piece in object.pieces.iter().filter(|piece| piece.class == class) {
            let distance = cursor.cast(Opcode::SignExtend, count, ir::Type::I64);
            sources.push((piece, cursor.add(Instruction::indexed_address(area, distance, 0, 0))));
            count = cursor.binary_with(Opcode::Add, count, REGISTER_SIZES[class]);
        }
        let has_room = cursor.compare_with(Predicate::SignedLessEqual, count, layout.ends[class] as u64);
        fits = cursor.binary(Opcode::And, fits, has_room);
        counts.push((class, old, count));
    }
    for (class, old, new) in counts {
        let otherwise = if layout.exhausts { cursor.constant(ir::Type::I32, layout.ends[class] as u64) } else { old };
        let count = cursor.select(fits, new, otherwise);
        cursor.store(count, list, layout.counts[class]);
    }
    let next_stack = cursor.select(fits, old_stack, next_stack);
    cursor.store(next_stack, list, layout.stack);
    for (piece, saved) in sources {
        let (passed, destination) =
            (cursor.offset(stack, piece.offset as i64), cursor.offset(object.room, piece.offset as i64));
        let source = cursor.select(fits, saved, passed);
        copy(cursor, destination, source, piece.size);
    }
}

fn round_up(cursor: &mut Cursor, value: ir::Value, alignment: u64) -> ir::Value {
    let raised = cursor.binary_with(Opcode::Add, value, alignment - 1);
    cursor.binary_with(Opcode::And, raised, alignment.wrapping_neg())
}

fn copy(cursor: &mut Cursor, destination: ir::Value, source: ir::Value, size: u64) {
    let size = cursor.constant(ir::Type::I64, size);
    cursor.add(Instruction::new(Opcode::MemoryCopy, ir::Type::VOID, &[destination, source, size]));
}
