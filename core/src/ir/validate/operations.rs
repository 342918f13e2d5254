//! The types that each operation takes and gives.

use super::Validator;
use crate::error::{Error, Result};
use crate::ir::{
    ANY_LANE, AtomicOperation, Instruction, Kind, MAX_ALIGNMENT, MachineState, MathFunction, Opcode, Ordering,
    Reduction, Type, Value,
};

const VOID: Type = Type::VOID;
const POINTER: Type = Type::POINTER;

/// Whether it is an integer or a vector of them.
#[inline(always)]
fn is_integer(ty: Type) -> bool {
    ty.kind() == Kind::Integer
}

fn is_scalar_integer(ty: Type) -> bool {
    is_integer(ty) && !ty.is_vector()
}

impl Validator<'_> {
    /// `operands` has void in place of those that are absent.
    #[inline(always)]
    pub(super) fn is_well_typed(&self, value: Value, instruction: &Instruction, operands: [Type; 3]) -> bool {
        let (ty, [a, b, _]) = (instruction.ty, operands);
        match instruction.opcode {
            Opcode::Load | Opcode::Store | Opcode::Offset => a.is_address(),
            Opcode::Jump => true,
            Opcode::Branch => a == Type::I1,
            Opcode::Index => a.is_address() && b == Type::I64,
            Opcode::Compare => {
                a == b && matches!(a.kind(), Kind::Integer | Kind::Pointer) && ty == a.with_lane(Type::I1)
            }
            _ => self.is_well_typed_uncommon(value, instruction, operands),
        }
    }

    fn is_well_typed_uncommon(&self, value: Value, instruction: &Instruction, operands: [Type; 3]) -> bool {
        use Opcode::*;
        let (ty, [a, b, c]) = (instruction.ty, operands);
        let (unary, binary, ternary) =
            (a == ty && b == VOID, a == ty && b == ty && c == VOID, a == ty && b == ty && c == ty);
        let converts = |from: bool, to: bool| from && to && a.lanes() == ty.lanes() && b == VOID;
        let has_signature = |wanted: [Type; 3], result: Type| operands == wanted && ty == result;
        match instruction.opcode {
            Add
            | Subtract
            | Multiply
            | UnsignedDivide
            | SignedDivide
            | UnsignedRemainder
            | SignedRemainder
            | And
            | Or
            | Xor
            | ShiftLeft
            | ShiftRightLogical
            | ShiftRightArithmetic
            | UnsignedMin
            | UnsignedMax
            | SignedMin
            | SignedMax
            | UnsignedAddSaturating
            | SignedAddSaturating
            | UnsignedSubtractSaturating
            | SignedSubtractSaturating
            | UnsignedShiftSaturating
            | SignedShiftSaturating => binary && is_integer(ty),
            FunnelShiftLeft | FunnelShiftRight => ternary && is_integer(ty),
            Absolute | CountLeadingZeros | CountTrailingZeros | CountOnes | ReverseBits => unary && is_integer(ty),
            SwapBytes => unary && is_integer(ty) && ty.bits().is_multiple_of(16),
            UnsignedAddOverflow
            | SignedAddOverflow
            | UnsignedSubtractOverflow
            | SignedSubtractOverflow
            | UnsignedMultiplyOverflow
            | SignedMultiplyOverflow => {
                is_integer(a) && operands == [a, a, VOID] && self.pair(ty) == Some((a, a.with_lane(Type::I1)))
            }
            UnsignedThreeWay | SignedThreeWay => {
                is_integer(a) && operands == [a, a, VOID] && is_integer(ty) && ty.bits() > 1 && ty.lanes() == a.lanes()
            }

            FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | CopySign => binary && ty.is_float(),
            FloatNegate | FloatAbsolute | SquareRoot => unary && ty.is_float(),
            MultiplyAdd => ternary && ty.is_float(),
            Math => a.is_float() && self.is_well_typed_math(instruction.math(), ty, operands),
            FloatClass => a.is_float() && ty == a.with_lane(Type::I1),
            FloatCompare => a == b && a.is_float() && ty == a.with_lane(Type::I1),
            Select => [b, c] == [ty; 2] && (a == Type::I1 || ty.is_vector() && a == ty.with_lane(Type::I1)),
            Copy => unary,

            Truncate => converts(is_integer(a), is_integer(ty)) && ty.bits() < a.bits(),
            ZeroExtend | SignExtend => converts(is_integer(a), is_integer(ty)) && ty.bits() > a.bits(),
            FloatTruncate => converts(a.is_float(), ty.is_float()) && ty.bits() < a.bits(),
            FloatExtend => converts(a.is_float(), ty.is_float()) && ty.bits() > a.bits(),
            FloatToUnsigned | FloatToSigned | FloatToUnsignedSaturating | FloatToSignedSaturating => {
                converts(a.is_float(), is_integer(ty))
            }
            UnsignedToFloat | SignedToFloat => converts(is_integer(a), ty.is_float()),
            ReferenceCast => a != ty && [a, ty].iter().all(|it| it.is_address() || *it == Type::I64),
            Bitcast if a == Type::REFERENCE || ty == Type::REFERENCE => a == ty,
            Bitcast => !a.is_aggregate() && !ty.is_aggregate() && a.total_bits() == ty.total_bits(),

            ExtractMember => self.member(a, instruction.member()) == Some(ty),
            InsertMember => a == ty && self.member(a, instruction.member()) == Some(b),
            ExtractLane => a.is_vector() && ty == a.lane() && is_scalar_integer(b),
            InsertLane => a.is_vector() && ty == a && b == a.lane() && is_scalar_integer(c),
            Splat => ty.is_vector() && a == ty.lane(),
            Shuffle => {
                let is_lane = |&lane: &u32| lane < 2 * a.lanes() || lane == ANY_LANE;
                a.is_vector()
                    && a == b
                    && ty.lane() == a.lane()
                    && self.function.shuffle_mask(value).iter().all(is_lane)
            }
            Reduce => {
                let has_start = matches!(instruction.reduction(), Reduction::FloatAdd | Reduction::FloatMultiply);
                let (vector, wanted) = if has_start { (b, [ty, b, VOID]) } else { (a, [a, VOID, VOID]) };
                let suits = if instruction.reduction() >= Reduction::FloatAdd { ty.is_float() } else { is_integer(ty) };
                suits && vector.is_vector() && vector.lane() == ty && operands == wanted
            }

            AtomicUpdate => {
                use AtomicOperation as Atomic;
                a.is_address()
                    && [b, c] == [ty, VOID]
                    && match instruction.atomic_operation() {
                        Atomic::Exchange => true,
                        operation if (Atomic::FloatAdd..=Atomic::FloatMinimum).contains(&operation) => ty.is_float(),
                        _ => is_integer(ty),
                    }
            }
            CompareExchange => a.is_address() && b == c && b.is_integer_like() && self.pair(ty) == Some((b, Type::I1)),
            MemoryCopy | MemoryMove => a.is_address() && b.is_address() && has_signature([a, b, Type::I64], VOID),
            MemorySet => a.is_address() && has_signature([a, Type::I8, Type::I64], VOID),
            DynamicAllocate => a == Type::I64 && instruction.alignment() <= MAX_ALIGNMENT,
            StackSave | ReturnAddress | FrameAddress | ThreadLocalAddress => has_signature([VOID; 3], POINTER),
            Prefetch => a.is_address() && has_signature([a, VOID, VOID], VOID),
            StackRestore => has_signature([POINTER, VOID, VOID], VOID),
            VariadicStart => has_signature([POINTER, VOID, VOID], VOID) && self.header.signature.variadic,
            VariadicCopy => has_signature([POINTER, POINTER, VOID], VOID),
            VariadicArgument | IndirectBranch => a == POINTER,
            ReadState => match MachineState::from_byte(instruction.detail) {
                MachineState::CycleCounter => has_signature([VOID; 3], Type::I64),
                MachineState::RoundingMode => has_signature([VOID; 3], Type::I32),
                _ => has_signature([VOID; 3], POINTER),
            },
            Trap | Fence | LifetimeStart | LifetimeEnd | Unreachable => has_signature([VOID; 3], VOID),
            Switch => is_scalar_integer(a),
            Return => a == self.header.signature.result.ty,
            Expect => binary,
            IsConstant => ty == Type::I1,
            ObjectSize => a == POINTER && is_scalar_integer(ty),
            Resume => self.pair(a) == Some((POINTER, Type::I32)),
            TypeSelector | Note | InvokeResult | Caught | TargetIntrinsic | Builtin => true,
            // The others lie in no block, or come only from passes.
            _ => false,
        }
    }

    fn is_well_typed_math(&self, function: MathFunction, ty: Type, operands: [Type; 3]) -> bool {
        use MathFunction::*;
        let [a, b, c] = operands;
        let matches_lanes = |other: Type| is_integer(other) && other.lanes() == a.lanes();
        match function {
            Fma => operands == [ty; 3],
            Fmod | Minnum | Maxnum | Minimum | Maximum | Minimumnum | Maximumnum | Atan2 | Pow => {
                operands == [ty, ty, VOID]
            }
            Lround | Llround | Lrint | Llrint => b == VOID && matches_lanes(ty),
            Powi => a == ty && is_scalar_integer(b) && c == VOID,
            Ldexp => a == ty && matches_lanes(b) && c == VOID,
            Frexp => b == VOID && self.pair(ty).is_some_and(|(first, second)| first == a && matches_lanes(second)),
            Modf | Sincos => b == VOID && self.pair(ty) == Some((a, a)),
            _ => operands == [ty, VOID, VOID],
        }
    }

    fn member(&self, ty: Type, index: u32) -> Option<Type> {
        self.module.types.member(ty, index.into()).map(|(member, _)| member)
    }

    fn pair(&self, ty: Type) -> Option<(Type, Type)> {
        self.member(ty, 0).zip(self.member(ty, 1)).filter(|_| self.member(ty, 2).is_none())
    }

    pub(super) fn check_atomic(&self, instruction: &Instruction, operands: [Type; 3]) -> Result<()> {
        let ty = if instruction.opcode == Opcode::Load { instruction.ty } else { operands[1] };
        let problem = match (instruction.opcode, instruction.ordering()) {
            (Opcode::Fence, Ordering::Relaxed)
            | (Opcode::Load, Ordering::Release | Ordering::AcquireRelease)
            | (Opcode::Store, Ordering::Acquire | Ordering::AcquireRelease) => "cannot have this ordering",
            (Opcode::Fence, _) => return Ok(()),
            _ if ty.is_aggregate() || !matches!(ty.total_bits(), 8 | 16 | 32 | 64 | 128) => {
                "is supported only on scalars and vectors of 1, 2, 4, 8 or 16 bytes"
            }
            _ => return Ok(()),
        };
        Err(Error::at(instruction.origin, format!("an atomic `{}` {problem}", instruction.spelling())))
    }
}
