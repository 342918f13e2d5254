//! Vector operations: split into registers, then done with the target's vector instructions.
//!
//! What neither a [`VectorUnit`] nor a general expansion covers is done lane by lane.

mod idioms;
mod lanes;
mod masks;
mod pairs;

mod reduce;
mod registers;
mod resize;
mod shuffle;

pub(super) use pairs::Pairs;
pub use pairs::{WHOLE, WideUnit};
pub(super) use registers::Facts;
pub use registers::register;
pub use shuffle::{fits, follows};

use super::casts::Extension;
use super::{Legalizer, Values};
use crate::codegen::context::Capabilities;
use crate::codegen::parts::{held_parts, is_mask, is_packed};
use crate::ir::{FloatPredicate, Instruction, MathFunction, Opcode, Predicate, Reduction, Type, Value};

/// For each lane of a register, a lane of two registers laid end to end; `None` where any will do.
pub type Picks = smallvec::SmallVec<[Option<u8>; 16]>;

/// What a target can do to whole registers. Every vector here is legal, and a mask is a vector of integers.
pub trait VectorUnit: Sync {
    /// An operation whose operands and result have lanes of one width.
    fn operation(&self, code: &mut Legalizer, instruction: &Instruction) -> Option<Value>;
    /// For any predicate, at least one of it, its inverse and their swapped forms gives a mask.
    fn compare(&self, code: &mut Legalizer, predicate: Predicate, left: Value, right: Value) -> Option<Value>;
    fn float_compare(
        &self,
        code: &mut Legalizer,
        predicate: FloatPredicate,
        left: Value,
        right: Value,
    ) -> Option<Value>;
    fn and_not(&self, code: &mut Legalizer, kept: Value, cleared: Value) -> Value;
    fn blend(&self, code: &mut Legalizer, mask: Value, if_set: Value, if_clear: Value) -> Value;
    /// The low or the high half of the lanes, integers or floats, at twice the width.
    fn extend(&self, code: &mut Legalizer, extension: Extension, register: Value, is_high: bool) -> Value;
    /// The lanes of both registers, integers or floats, at half the width. `high` may be undefined.
    fn truncate(&self, code: &mut Legalizer, low: Value, high: Value, is_mask: bool) -> Value;
    /// As `truncate`, for signed lanes of 16 or 32 bits that saturate.
    fn saturate(&self, code: &mut Legalizer, low: Value, high: Option<Value>, to_unsigned: bool) -> Option<Value>;
    /// Of unsigned lanes of 8 or 16 bits, rounded up.
    fn average(&self, code: &mut Legalizer, left: Value, right: Value) -> Value;
    /// The high halves of the products of unsigned lanes of at most 32 bits.
    fn multiply_high(&self, code: &mut Legalizer, left: Value, right: Value) -> Value;
    /// `picks` is no identity, names `first`, and has no pairs that move as one lane.
    fn shuffle(&self, code: &mut Legalizer, first: Value, second: Value, picks: &[Option<u8>]) -> Value;
    fn extract(&self, code: &mut Legalizer, register: Value, lane: Type, index: u8) -> Value;
    fn insert(&self, code: &mut Legalizer, register: Value, scalar: Value, index: u8) -> Value;
    /// The lanes are not all constant, nor all the same.
    fn build(&self, code: &mut Legalizer, ty: Type, lanes: &[Value]) -> Value;
    fn splat(&self, code: &mut Legalizer, ty: Type, scalar: Value) -> Value;
    /// An `i32` with one bit for each lane of a mask; only the low `lanes` matter, unless that is all of them.
    fn mask_bits(&self, code: &mut Legalizer, mask: Value, lanes: u32) -> Value;

    /// The place in the unit's table of the intrinsic whose name, after `llvm.`, is `name`.
    fn find_builtin(&self, name: &str) -> Option<usize>;
    /// Its name after `llvm.`, without type suffixes.
    fn builtin_name(&self, index: usize) -> String;
    /// A call to such an intrinsic; its name if the types do not suit it.
    fn builtin(&self, code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Result<Value, String>;

    /// For a function with `Capabilities::WIDE_VECTORS`.
    fn wide(&self) -> Option<&'static dyn WideUnit> {
        None
    }
    /// Reduces the first `lanes` lanes in one step.
    fn reduce(&self, _: &mut Legalizer, _: Reduction, _register: Value, _lanes: u32) -> Option<Value> {
        None
    }

    /// `minnum` or `maxnum` of a `float` or `double`, without a branch.
    fn scalar_extremum(&self, _: &mut Legalizer, _: MathFunction, _left: Value, _right: Value) -> Option<Value> {
        None
    }

    /// An operation that reads or gives `half`s, scalar or packed, if the unit need not go through scalar `float`s.
    fn half_operation(&self, _: &mut Legalizer, _: &Instruction) -> Option<Value> {
        None
    }

    /// An operation on packed vectors of any length, if there is a better way than the general one.
    fn shortcut(&self, _: &mut Legalizer, _: &Instruction) -> Option<Value> {
        None
    }
}

/// Packed, and of lanes that the vector units compute with.
pub fn is_computable(ty: Type) -> bool {
    is_packed(ty) && !(ty.is_float() && ty.bits() == 16)
}

impl Legalizer<'_> {
    pub(super) fn lower_builtin(&mut self, call: Instruction) -> Value {
        let operands = self.operands(&call);
        self.unit.builtin(self, call.intrinsic(), call.ty, &operands).unwrap_or_else(|name| {
            let signature = self.signature_of(&call);
            self.refuse(
                call.ty,
                format!("`llvm.{name}` is not supported as `{signature}`, or needs a constant operand"),
            )
        })
    }

    pub(super) fn lower_vector(&mut self, instruction: Instruction) -> Value {
        let ty = instruction.ty;
        let [first, second, third] = instruction.triple();
        match instruction.opcode {
            Opcode::ExtractLane => self.extract_lane(first, second),
            Opcode::InsertLane => self.insert_lane(first, second, third),
            Opcode::Splat => self.build_vector(ty, &Values::from_elem(first, ty.lanes() as usize)),
            Opcode::Shuffle => {
                let mask = self.function().indices[instruction.mask_start()..][..ty.lanes() as usize].to_vec();
                self.shuffle(first, second, &mask)
            }
            Opcode::Reduce => self.reduce(instruction),
            _ if ty.is_aggregate() => self.pairs_by_lane(instruction),
            // A register's spare lanes could raise float exceptions, which a constrained operation must not.
            _ if !self.strict.is_empty() => self.lane_by_lane(instruction),
            _ => {
                let first_new = self.function().values.next_id();
                let result = self.in_registers(instruction).unwrap_or_else(|| self.lane_by_lane(instruction));
                // An older value may be used where these operands are not yet defined.
                if result >= first_new {
                    self.scratch.vectors.origins.entry(result).or_insert(instruction);
                }
                result
            }
        }
    }

    pub fn half_operation(&mut self, instruction: &Instruction) -> Option<Value> {
        let is_allowed = self.strict.is_empty() && self.context.can(Capabilities::VECTOR_REGISTERS);
        is_allowed.then(|| self.unit.half_operation(self, instruction))?
    }

    fn in_registers(&mut self, instruction: Instruction) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty) = (instruction.opcode, instruction.ty);
        let operands = self.operands(&instruction);
        let from = self.type_of(operands[0]);
        match opcode {
            Select => return self.select_lanes(operands[0], operands[1], operands[2]),
            And | Or | Xor if is_mask(ty) => return Some(self.mask_logic(opcode, operands[0], operands[1])),
            ZeroExtend | SignExtend if is_mask(from) && is_packed(ty) => {
                return Some(self.extend_mask(opcode == SignExtend, operands[0], ty));
            }
            FloatNegate | FloatAbsolute | CopySign if is_packed(ty) => return Some(self.change_sign(instruction)),
            _ if from.lane() == Type::HALF || ty.lane() == Type::HALF => return self.half_operation(&instruction),
            _ if !operands.iter().all(|&operand| is_computable(self.type_of(operand))) => return None,
            Compare | FloatCompare => return Some(self.compare_lanes(instruction)),
            FloatClass => return Some(self.float_class(operands[0], instruction.float_classes())),
            Truncate if is_mask(ty) => {
                let raised = self.binary_with(ShiftLeft, operands[0], from.bits() - 1);
                return Some(self.compare_with(Predicate::SignedLess, raised, 0));
            }
            _ if !is_computable(ty) => return None,
            _ => {}
        }
        if let Some(shorter) = self.unit.shortcut(self, &instruction).or_else(|| self.idiom(instruction)) {
            return Some(shorter);
        }
        match opcode {
            UnsignedThreeWay | SignedThreeWay => return self.expand_integer(instruction),
            _ if operands.iter().any(|&operand| self.type_of(operand).bits() != ty.bits()) => {
                return self.change_width(instruction);
            }
            SwapBytes => return Some(self.swap_lane_bytes(operands[0])),
            _ => {}
        }
        self.register_by_register(instruction, &operands).or_else(|| match opcode {
            MultiplyAdd => Some(self.lower_float(instruction)),
            Math if (MathFunction::Minnum..=MathFunction::Maximumnum).contains(&instruction.math()) => {
                Some(self.extremum(instruction.math(), operands[0], operands[1]))
            }
            _ => self.expand_integer(instruction),
        })
    }

    fn register_by_register(&mut self, instruction: Instruction, operands: &[Value]) -> Option<Value> {
        let (register, count) = held_parts(instruction.ty);
        let registers = self.all_parts(operands);
        let mut results = Values::new();
        for index in 0..count as usize {
            let mut part = instruction.with_type(register);
            for (field, &operand) in
                part.inline_operands_mut().iter_mut().zip(registers[index..].iter().step_by(count as usize))
            {
                *field = operand;
            }
            results.push(match part.opcode {
                Opcode::And | Opcode::Or | Opcode::Xor => self.register_logic(part),
                _ => self.unit.operation(self, &part)?,
            });
        }
        Some(self.assemble(instruction.ty, &results))
    }

    /// `frexp`, `modf` or `sincos` of a vector.
    fn pairs_by_lane(&mut self, instruction: Instruction) -> Value {
        if instruction.opcode != Opcode::Math {
            return self.unsupported(&instruction);
        }
        let lanes = self.lanes(instruction.operand());
        let pairs: Vec<[Value; 2]> = lanes.into_iter().map(|lane| self.math_pair(instruction.math(), lane)).collect();
        let mut members = Values::new();
        for (index, (ty, _)) in self.leaves(instruction.ty).into_iter().enumerate() {
            let lanes: Values = pairs.iter().map(|pair| self.resize(Extension::Sign, pair[index], ty.lane())).collect();
            members.push(self.build_vector(ty, &lanes));
        }
        self.join(instruction.ty, &members)
    }
}
