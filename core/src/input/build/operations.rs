//! Constants, arithmetic and memory. The validator checks the operands' types when the function is finished.

use super::{FunctionBuilder, Symbol, Type, Value};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::ir::{self, FloatPredicate, Instruction, Kind, MathFunction, Opcode, Predicate, SlotData};

/// Declares a public enum whose variants are named after, and convert to, those of an enum of the IR.
macro_rules! subset {
    ($(#[$comment:meta])* $name:ident of $whole:ident { $($(#[$note:meta])* $variant:ident,)* }) => {
        $(#[$comment])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            fn widen(self) -> $whole {
                match self { $($name::$variant => $whole::$variant,)* }
            }
        }
    };
}

subset! {
    /// An operation on two values of one type; on vectors, lane by lane. Integers wrap.
    /// Dividing by zero, or the least signed integer by -1, is undefined, as is shifting by the width or more.
    Binary of Opcode {
        Add, Subtract, Multiply, SignedDivide, UnsignedDivide, SignedRemainder, UnsignedRemainder,
        And, Or, Xor, ShiftLeft, ShiftRightLogical, ShiftRightArithmetic,
        SignedMin, SignedMax, UnsignedMin, UnsignedMax,
        FloatAdd, FloatSubtract, FloatMultiply, FloatDivide, CopySign,
    }
}

subset! {
    /// An operation whose result has its operand's type.
    Unary of Opcode {
        Absolute, CountLeadingZeros, CountTrailingZeros, CountOnes, SwapBytes, ReverseBits,
        FloatNegate, FloatAbsolute, SquareRoot,
    }
}

subset! {
    /// A change of type.
    Conversion of Opcode {
        Truncate, ZeroExtend, SignExtend, FloatTruncate, FloatExtend, SignedToFloat, UnsignedToFloat,
        /// Undefined when the result does not fit, as is the next.
        FloatToSigned,
        FloatToUnsigned,
        FloatToSignedSaturating,
        FloatToUnsignedSaturating,
        /// The same bits as another type of that size; also between a pointer and a 64-bit integer.
        Bitcast,
    }
}

/// A test of two values of one type. Of the tests on floats, only `FloatNotEqual` and `FloatUnordered` hold for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Comparison {
    Equal,
    NotEqual,
    SignedLess,
    SignedLessEqual,
    SignedGreater,
    SignedGreaterEqual,
    UnsignedLess,
    UnsignedLessEqual,
    UnsignedGreater,
    UnsignedGreaterEqual,
    FloatEqual,
    FloatNotEqual,
    FloatLess,
    FloatLessEqual,
    FloatGreater,
    FloatGreaterEqual,
    FloatUnordered,
}

impl Comparison {
    fn operation(self) -> (Opcode, u8) {
        let integer = |predicate: Predicate| (Opcode::Compare, predicate as u8);
        let float = |predicate: FloatPredicate| (Opcode::FloatCompare, predicate as u8);
        match self {
            Comparison::Equal => integer(Predicate::Equal),
            Comparison::NotEqual => integer(Predicate::NotEqual),
            Comparison::SignedLess => integer(Predicate::SignedLess),
            Comparison::SignedLessEqual => integer(Predicate::SignedLessEqual),
            Comparison::SignedGreater => integer(Predicate::SignedGreater),
            Comparison::SignedGreaterEqual => integer(Predicate::SignedGreaterEqual),
            Comparison::UnsignedLess => integer(Predicate::UnsignedLess),
            Comparison::UnsignedLessEqual => integer(Predicate::UnsignedLessEqual),
            Comparison::UnsignedGreater => integer(Predicate::UnsignedGreater),
            Comparison::UnsignedGreaterEqual => integer(Predicate::UnsignedGreaterEqual),
            Comparison::FloatEqual => float(FloatPredicate::OrderedEqual),
            Comparison::FloatNotEqual => float(FloatPredicate::UnorderedNotEqual),
            Comparison::FloatLess => float(FloatPredicate::OrderedLess),
            Comparison::FloatLessEqual => float(FloatPredicate::OrderedLessEqual),
            Comparison::FloatGreater => float(FloatPredicate::OrderedGreater),
            Comparison::FloatGreaterEqual => float(FloatPredicate::OrderedGreaterEqual),
            Comparison::FloatUnordered => float(FloatPredicate::Unordered),
        }
    }
}

pub(super) fn held(ty: Type) -> Result<ir::Type> {
    match ty.ir {
        ir::Type::VOID | ir::Type::OPAQUE => Err(Error::new("only a scalar or a vector can be held in a value")),
        ty => Ok(ty),
    }
}

impl FunctionBuilder<'_> {
    /// An integer constant, wrapped to its type's width. Constants can be used in any block.
    pub fn integer(&mut self, ty: Type, value: i128) -> Value {
        let id = self.attempt("integer", |builder| builder.integer_constant(ty.ir, value));
        self.handle(id)
    }

    pub(super) fn integer_constant(&mut self, ty: ir::Type, value: i128) -> Result<ir::Value> {
        if ty.kind() != Kind::Integer || ty.is_vector() {
            return Err(Error::new("this needs an integer type"));
        }
        Ok(self.bits(ty, value as u128))
    }

    /// A constant of any scalar or vector type, from its bits; a vector's first lane is lowest. Zero bits give a null
    /// pointer.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        let id = self.attempt("constant", |builder| held(ty).map(|ty| builder.bits(ty, bits)));
        self.handle(id)
    }

    /// An `F32` constant.
    pub fn f32(&mut self, value: f32) -> Value {
        self.constant(Type::F32, value.to_bits().into())
    }

    /// An `F64` constant.
    pub fn f64(&mut self, value: f64) -> Value {
        self.constant(Type::F64, value.to_bits().into())
    }

    pub(super) fn bits(&mut self, ty: ir::Type, bits: u128) -> ir::Value {
        let constant = if ty.is_vector() {
            let lanes: Vec<ir::Value> =
                (0..ty.lanes()).map(|lane| self.bits(ty.lane(), bits >> (lane * ty.bits()))).collect();
            self.function.pooled(Opcode::Composite, ty, &lanes)
        } else if ty.bits() > 64 {
            let high = (bits >> 64) as u64 & u64::MAX >> (128 - ty.bits());
            Instruction::new(Opcode::WideConstant, ty, &[])
                .with_span(Span::append(&mut self.function.words, [bits as u64, high]))
        } else {
            Instruction::constant(ty, bits as u64)
        };
        self.create(constant)
    }

    /// The address of a function or variable; of a thread-local one, this thread's copy.
    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.compute("address", |builder| {
            let id = builder.module.symbol_id(symbol)?;
            if builder.module.ir.symbols[id].thread_local.is_none() {
                return Ok(builder.create(Instruction::symbol_address(id, 0)));
            }
            Ok(builder
                .add(Instruction::new(Opcode::ThreadLocalAddress, ir::Type::POINTER, &[]).with_immediate(0, id.0)))
        })
    }

    /// The operands and the result have one type.
    pub fn binary(&mut self, operation: Binary, left: Value, right: Value) -> Value {
        self.compute("binary", |builder| {
            let operands = [builder.operand(left)?, builder.operand(right)?];
            Ok(builder.emit(operation.widen(), builder.function[operands[0]].ty, &operands))
        })
    }

    /// The result has the operand's type.
    pub fn unary(&mut self, operation: Unary, operand: Value) -> Value {
        self.compute("unary", |builder| {
            let operand = builder.operand(operand)?;
            Ok(builder.emit(operation.widen(), builder.function[operand].ty, &[operand]))
        })
    }

    /// C's `fmod`, which needs `-lm`.
    pub fn float_remainder(&mut self, left: Value, right: Value) -> Value {
        self.compute("float_remainder", |builder| {
            let operands = [builder.operand(left)?, builder.operand(right)?];
            let remainder = Instruction::new(Opcode::Math, builder.function[operands[0]].ty, &operands);
            Ok(builder.add(remainder.with_detail(MathFunction::Fmod as u8)))
        })
    }

    /// `Add`, `Subtract` or `Multiply`, and whether it overflowed as an operation on `ty`, signed or not.
    pub fn overflowing(&mut self, operation: Binary, ty: Type, left: Value, right: Value) -> (Value, Value) {
        let results = self.effect("overflowing", |builder| {
            let choices = match operation {
                Binary::Add => [Opcode::UnsignedAddOverflow, Opcode::SignedAddOverflow],
                Binary::Subtract => [Opcode::UnsignedSubtractOverflow, Opcode::SignedSubtractOverflow],
                Binary::Multiply => [Opcode::UnsignedMultiplyOverflow, Opcode::SignedMultiplyOverflow],
                _ => return Err(Error::new(format!("`{operation:?}` has no overflowing form"))),
            };
            let operands = [builder.typed_operand(left, ty.ir)?, builder.typed_operand(right, ty.ir)?];
            let fields = [ty.ir, ty.ir.with_lane(ir::Type::I1)];
            let pair = builder.module.ir.types.intern(ir::Shape::Struct { fields: fields.into(), packed: false })?;
            let pair = builder.emit(choices[usize::from(ty.is_signed)], pair, &operands);
            let member = |index: usize| {
                Instruction::new(Opcode::ExtractMember, fields[index], &[pair]).with_immediate(1, index as u32)
            };
            Ok([builder.add(member(0)), builder.add(member(1))])
        });
        (self.handle(results.map(|pair| pair[0])), self.handle(results.map(|pair| pair[1])))
    }

    /// Gives a `BOOL`; for vectors, a mask that `select` takes.
    pub fn compare(&mut self, comparison: Comparison, left: Value, right: Value) -> Value {
        self.compute("compare", |builder| {
            let ((opcode, predicate), operands) =
                (comparison.operation(), [builder.operand(left)?, builder.operand(right)?]);
            let ty = builder.function[operands[0]].ty.with_lane(ir::Type::I1);
            Ok(builder.add(Instruction::new(opcode, ty, &operands).with_detail(predicate)))
        })
    }

    /// One of two values of one type, as a `BOOL` says; for vectors, lane by lane as a mask says.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.compute("select", |builder| {
            let operands = [builder.operand(condition)?, builder.operand(if_true)?, builder.operand(if_false)?];
            Ok(builder.emit(Opcode::Select, builder.function[operands[1]].ty, &operands))
        })
    }

    /// Converting a value to its own type gives it back.
    pub fn convert(&mut self, conversion: Conversion, value: Value, ty: Type) -> Value {
        self.compute("convert", |builder| {
            let (value, to) = (builder.operand(value)?, held(ty)?);
            match [builder.function[value].ty, to] {
                [from, _] if from == to => Ok(value),
                types if types.contains(&ir::Type::POINTER) && !types.contains(&ir::Type::I64) => {
                    Err(Error::new("a pointer converts only to and from a 64-bit integer"))
                }
                _ => Ok(builder.emit(conversion.widen(), to, &[value])),
            }
        })
    }

    /// A vector's lane, counted from 0.
    pub fn lane(&mut self, vector: Value, index: u32) -> Value {
        self.compute("lane", |builder| {
            let (vector, index) = builder.vector_and_index(vector, index)?;
            Ok(builder.emit(Opcode::ExtractLane, builder.function[vector].ty.lane(), &[vector, index]))
        })
    }

    /// The vector with one lane changed.
    pub fn with_lane(&mut self, vector: Value, index: u32, value: Value) -> Value {
        self.compute("with_lane", |builder| {
            let ((vector, index), value) = (builder.vector_and_index(vector, index)?, builder.operand(value)?);
            Ok(builder.emit(Opcode::InsertLane, builder.function[vector].ty, &[vector, value, index]))
        })
    }

    fn vector_and_index(&mut self, vector: Value, index: u32) -> Result<(ir::Value, ir::Value)> {
        let vector = self.operand(vector)?;
        if index >= self.function[vector].ty.lanes() {
            return Err(Error::new(format!("this value has no lane {index}")));
        }
        Ok((vector, self.bits(ir::Type::I64, index.into())))
    }

    /// The address of uninitialized room on the stack, which lasts until the function returns. In a loop, each pass
    /// gets the same room.
    pub fn allocate(&mut self, ty: Type) -> Value {
        let id = self.attempt("allocate", |builder| builder.room_for(ty, 0));
        self.handle(id)
    }

    pub(super) fn room_for(&mut self, ty: Type, least_size: u64) -> Result<ir::Value> {
        let (size, alignment) = self.module.measure(ty)?;
        let size = size.max(least_size).max(1);
        let ty =
            if self.convention.is_go() { self.module.mapped_type(ty, size) } else { self.module.bytes_type(size) }?;
        let slot = self.function.slots.push(SlotData::new(size, alignment, ty));
        Ok(self.create(Instruction::slot_address(slot, 0)))
    }

    /// Reads a scalar or vector. The address need not be aligned.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.compute("load", |builder| {
            let address = builder.operand(address)?;
            Ok(builder.emit(Opcode::Load, held(ty)?, &[address]))
        })
    }

    /// Writes a scalar or vector. The address need not be aligned.
    pub fn store(&mut self, value: Value, address: Value) {
        self.effect("store", |builder| {
            let (mut value, address) = (builder.operand(value)?, builder.operand(address)?);
            if builder.function[value].ty == ir::Type::I1 {
                // C reads the whole byte.
                value = builder.emit(Opcode::ZeroExtend, ir::Type::I8, &[value]);
            }
            Ok(builder.emit(Opcode::Store, ir::Type::VOID, &[address, value]))
        });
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
        self.compute("offset", |builder| builder.displaced(address, bytes))
    }

    /// The address of a field, counted from 0, of the object of type `ty` at `address`.
    pub fn field(&mut self, ty: Type, address: Value, index: u64) -> Value {
        self.compute("field", |builder| match builder.module.bit_offset_of(ty, index)? {
            bits if bits.is_multiple_of(8) => builder.displaced(address, bits as i64 / 8),
            _ => Err(Error::new("a bit-field has no address: use `bit_offset_of`")),
        })
    }

    fn displaced(&mut self, address: Value, bytes: i64) -> Result<ir::Value> {
        let address = self.typed_operand(address, ir::Type::POINTER)?;
        Ok(self.add(Instruction::new(Opcode::Offset, ir::Type::POINTER, &[address]).with_offset(bytes)))
    }

    /// The address of an element of an array of `element`s. `index` is a 64-bit integer.
    pub fn element(&mut self, element: Type, address: Value, index: Value) -> Value {
        self.compute("element", |builder| {
            let (address, mut index) = (builder.operand(address)?, builder.typed_operand(index, ir::Type::I64)?);
            let size = builder.module.size_of(element)?;
            let shift = if size.is_power_of_two() { size.trailing_zeros() } else { size.trailing_zeros().min(3) };
            if size >> shift != 1 {
                let factor = builder.bits(ir::Type::I64, (size >> shift).into());
                index = builder.emit(Opcode::Multiply, ir::Type::I64, &[index, factor]);
            }
            Ok(builder
                .add(Instruction::new(Opcode::Index, ir::Type::POINTER, &[address, index]).with_detail(shift as u8)))
        })
    }
}
