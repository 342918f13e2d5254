//! Constants and arithmetic. The validator checks the operands' types when the function is finished.

use smallvec::SmallVec;

use super::{FunctionBuilder, Type, Value, subset};
use crate::error::{Error, Result};
use crate::input::construct::Reinterpretation;
use crate::ir::{self, ANY_LANE, Flags, FloatPredicate, Kind, MAX_VECTOR_LANES, MathFunction, Opcode, Predicate};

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
        /// The same bits as another type of that size; also between a pointer, a reference and a 64-bit integer.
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

    pub(super) fn zero(&mut self, ty: ir::Type) -> ir::Value {
        self.bits(ty, 0)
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
        let mut code = self.code();
        if ty.is_vector() {
            return code.numbers(
                ty,
                ty.lane(),
                (0..ty.lanes()).map(|lane| bits.unbounded_shr(lane * ty.bits()) as u64),
            );
        }
        let bits = bits & u128::MAX >> (128 - ty.bits());
        code.number(ty, &[bits as u64, (bits >> 64) as u64])
    }

    /// The operands and the result have one type.
    pub fn binary(&mut self, operation: Binary, left: Value, right: Value) -> Value {
        self.compute("binary", |builder| builder.combine(operation.widen(), 0, left, right))
    }

    fn combine(&mut self, opcode: Opcode, detail: u8, left: Value, right: Value) -> Result<ir::Value> {
        let (left, right) = (self.operand(left)?, self.operand(right)?);
        Ok(self.code().binary(opcode, Flags::empty(), detail, left, right))
    }

    /// The result has the operand's type.
    pub fn unary(&mut self, operation: Unary, operand: Value) -> Value {
        self.compute("unary", |builder| {
            builder.operand(operand).map(|it| builder.code().cursor.unary(operation.widen(), it))
        })
    }

    /// C's `fmod`, which needs `-lm`.
    pub fn float_remainder(&mut self, left: Value, right: Value) -> Value {
        self.compute("float_remainder", |builder| builder.combine(Opcode::Math, MathFunction::Fmod as u8, left, right))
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
            let pair = builder.module.struct_type(&[ty.ir, ty.ir.with_lane(ir::Type::I1)])?;
            let pair = builder.emit(choices[usize::from(ty.is_signed)], pair, &operands);
            builder.members(pair)
        });
        self.pair(results)
    }

    /// Takes apart a struct that an operation has given.
    pub(super) fn members(&mut self, whole: ir::Value) -> Result<SmallVec<[ir::Value; 2]>> {
        let count = self.module.ir.types.aggregate(self.function()[whole].ty).members() as u32;
        (0..count).map(|index| self.code().extract_member(whole, &[index])).collect()
    }

    pub(super) fn pair(&self, members: Option<SmallVec<[ir::Value; 2]>>) -> (Value, Value) {
        let [first, second] = [0, 1].map(|index| self.handle(members.as_ref().map(|members| members[index])));
        (first, second)
    }

    /// Gives a `BOOL`; for vectors, a mask that `select` takes.
    pub fn compare(&mut self, comparison: Comparison, left: Value, right: Value) -> Value {
        let (opcode, predicate) = comparison.operation();
        self.compute("compare", |builder| builder.combine(opcode, predicate, left, right))
    }

    /// One of two values of one type, as a `BOOL` says; for vectors, lane by lane as a mask says.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.compute("select", |builder| {
            let operands = [builder.operand(condition)?, builder.operand(if_true)?, builder.operand(if_false)?];
            let chosen = builder.emit(Opcode::Select, builder.function()[operands[1]].ty, &operands);
            if !builder.interior.is_empty() && operands.iter().any(|operand| builder.interior.contains(operand)) {
                builder.interior.insert(chosen);
            }
            Ok(chosen)
        })
    }

    /// Converting a value to its own type gives it back.
    pub fn convert(&mut self, conversion: Conversion, value: Value, ty: Type) -> Value {
        self.compute("convert", |builder| {
            let (value, to) = (builder.operand(value)?, held(ty)?);
            let from = builder.function()[value].ty;
            let cast = match (from.kind(), to.kind()) {
                _ if from == to => return Ok(value),
                (Kind::Pointer, Kind::Pointer) => Reinterpretation::AddressSpace,
                (Kind::Pointer, _) if to == ir::Type::I64 => Reinterpretation::PointerToInteger,
                (_, Kind::Pointer) if from == ir::Type::I64 => Reinterpretation::IntegerToPointer,
                (Kind::Pointer, _) | (_, Kind::Pointer) => {
                    return Err(Error::new("a pointer converts only to and from a 64-bit integer"));
                }
                _ => return Ok(builder.code().convert(conversion.widen(), Flags::empty(), value, to)),
            };
            match conversion {
                Conversion::Bitcast => builder.code().reinterpret(cast, value, to),
                _ => Err(Error::new("a pointer converts only by `Bitcast`")),
            }
        })
    }

    /// A vector's lane, counted from 0.
    pub fn lane(&mut self, vector: Value, index: u32) -> Value {
        self.compute("lane", |builder| {
            let (vector, index) = builder.vector_and_index(vector, index)?;
            builder.code().extract_lane(vector, index)
        })
    }

    /// The vector with one lane changed.
    pub fn with_lane(&mut self, vector: Value, index: u32, value: Value) -> Value {
        self.compute("with_lane", |builder| {
            let ((vector, index), value) = (builder.vector_and_index(vector, index)?, builder.operand(value)?);
            builder.code().insert_lane(vector, value, index)
        })
    }

    /// A vector of type `ty` with `value` in every lane.
    pub fn splat(&mut self, ty: Type, value: Value) -> Value {
        self.compute("splat", |builder| {
            let operands = [builder.operand(value)?];
            Ok(builder.emit(Opcode::Splat, held(ty)?, &operands))
        })
    }

    /// A vector with a lane for each of `lanes`, which count through those of `first` and then those of `second`.
    pub fn shuffle(&mut self, first: Value, second: Value, lanes: &[u32]) -> Value {
        self.compute("shuffle", |builder| {
            let (first, second) = (builder.operand(first)?, builder.operand(second)?);
            let is_sized = (1..=MAX_VECTOR_LANES as usize).contains(&lanes.len());
            if !builder.function()[first].ty.is_vector() || !is_sized || lanes.contains(&ANY_LANE) {
                return Err(Error::new(format!(
                    "a shuffle takes two vectors, and 1 to {MAX_VECTOR_LANES} of their lanes"
                )));
            }
            Ok(builder.code().shuffle_lanes(first, second, lanes))
        })
    }

    fn vector_and_index(&mut self, vector: Value, index: u32) -> Result<(ir::Value, ir::Value)> {
        let vector = self.operand(vector)?;
        if index >= self.function()[vector].ty.lanes() {
            return Err(Error::new(format!("this value has no lane {index}")));
        }
        Ok((vector, self.bits(ir::Type::I64, index.into())))
    }
}
