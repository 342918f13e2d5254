//! What the instruction selectors accept: the contract between legalization and everything after it.

use crate::codegen::context::{Capabilities, Context};
use crate::codegen::parts::is_legal_type;
use crate::ir::{AtomicOperation, FloatPredicate, Function, Instruction, MathFunction, Opcode, Ordering, Type, Value};

pub(super) const WORD_PAIR: Type = Type::I64.vector(2);

/// Whether the target has registers for `ty`.
#[inline]
pub(super) fn has_type(context: &Context, ty: Type) -> bool {
    is_legal_type(ty) && (ty != Type::X87 || context.can(Capabilities::EXTENDED_FLOATS))
}

/// `i8` to `i64`, and `ptr`.
fn is_integer(ty: Type) -> bool {
    ty.is_integer_like() && ty != Type::I1
}

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64 | Type::POINTER)
}

fn is_single_or_double(ty: Type) -> bool {
    matches!(ty, Type::FLOAT | Type::DOUBLE)
}

fn has_arithmetic(ty: Type) -> bool {
    matches!(ty, Type::FLOAT | Type::DOUBLE | Type::X87)
}

/// The commonest of the opcodes that are selectable whenever they give nothing or an integer, and are not atomic.
static COMMON: [bool; 256] = {
    use Opcode::*;
    let mut opcodes: &[Opcode] = &[
        Constant,
        Symbol,
        SlotAddress,
        Parameter,
        Alias,
        Load,
        Store,
        Offset,
        Index,
        Call,
        Jump,
        Branch,
        Return,
        Add,
        Subtract,
        And,
        Or,
        ShiftLeft,
        ShiftRightLogical,
        Truncate,
        ZeroExtend,
        SignExtend,
        LifetimeStart,
        LifetimeEnd,
    ];
    let mut table = [false; 256];
    while let [opcode, rest @ ..] = opcodes {
        table[*opcode as usize] = true;
        opcodes = rest;
    }
    table
};

/// Whether a selector takes `instruction`, given operands of legal types.
#[inline(always)]
pub fn is_selectable(context: &Context, function: &Function, instruction: &Instruction) -> bool {
    // No branches, since neither types nor opcodes can be predicted.
    let common_types = [Type::VOID, Type::POINTER, Type::I64, Type::I32, Type::I16, Type::I8];
    let has_common_type = common_types.iter().fold(false, |found, &ty| found | (ty == instruction.ty));
    let is_common = has_common_type & COMMON[instruction.opcode as usize] & !instruction.is_atomic();
    is_common || is_other_selectable(context, function, instruction)
}

fn is_other_selectable(context: &Context, function: &Function, instruction: &Instruction) -> bool {
    use Opcode::*;
    let ty = instruction.ty;
    if !has_type(context, ty) {
        return false;
    }
    let operand = |index: usize| function[instruction.triple()[index]].ty;
    match instruction.opcode {
        Constant | WideConstant | Zero | Undefined | Symbol | SlotAddress | LabelAddress | Assembly => true,
        Parameter | Result | Alias | Copy | Call | InvokeResult | Caught | TargetIntrinsic | Native => true,
        Jump | Branch | JumpTable | IndirectBranch | Invoke | Return | Unreachable => true,
        Fence | MemoryCopy | MemoryMove | MemorySet | Prefetch | DynamicAllocate | StackSave | StackRestore => true,
        LifetimeStart | LifetimeEnd | VariadicStart | ReturnAddress | FrameAddress | ReadState | Trap => true,
        Load | Store if instruction.ordering() == Ordering::NotAtomic => true,
        ThreadLocalAddress => !context.options.emulated_tls,
        Offset | Index | And | Or | Xor | Truncate | ZeroExtend | SignExtend => !ty.is_vector(),
        Add | Subtract | Multiply | UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder => {
            is_integer(ty)
        }
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => is_integer(ty),
        Compare | Switch => is_integer(operand(0)),
        Select => operand(0) == Type::I1,
        _ => is_rarer_selectable(context, function, instruction),
    }
}

fn is_rarer_selectable(context: &Context, function: &Function, instruction: &Instruction) -> bool {
    use Opcode::*;
    let ty = instruction.ty;
    let operand = |index: usize| function[instruction.triple()[index]].ty;

    let is_atomic = |ty: Type| is_integer(ty) && instruction.alignment() >= u64::from(ty.bytes());
    let converts = |integer: Type, float: Type| is_word(integer) && is_single_or_double(float);
    match instruction.opcode {
        Composite => {
            let is_number = |&lane: &Value| matches!(function[lane].opcode, Constant | Undefined | Zero);
            function.operands_of(instruction).iter().all(is_number)
        }
        Bitcast => match (operand(0).is_vector(), ty.is_vector()) {
            (false, false) => ty.bits() <= 64,
            _ => ty.total_bits() == 128,
        },

        UnsignedMin | UnsignedMax | SignedMin | SignedMax | Absolute => is_word(ty),
        CountLeadingZeros | CountTrailingZeros | SwapBytes => is_word(ty),
        CountOnes => is_word(ty) && context.can(Capabilities::COUNT_ONES),
        ReverseBits => is_word(ty) && context.can(Capabilities::REVERSE_BITS),
        FunnelShiftLeft | FunnelShiftRight => {
            let [high, low, amount] = instruction.triple();
            is_word(ty) && (high == low || function.constant(amount).is_some())
        }
        UnsignedAddOverflow | SignedAddOverflow | UnsignedSubtractOverflow | SignedSubtractOverflow => {
            is_word(operand(0))
        }
        UnsignedMultiplyOverflow | SignedMultiplyOverflow => is_word(operand(0)),
        UnsignedMultiplyFull | SignedMultiplyFull | AddPair | SubtractPair => true,

        FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | FloatAbsolute | SquareRoot => {
            has_arithmetic(ty)
        }
        FloatCompare => {
            has_arithmetic(operand(0))
                && !matches!(instruction.float_predicate(), FloatPredicate::False | FloatPredicate::True)
        }
        FloatTruncate | FloatExtend => [ty, operand(0)]
            .iter()
            .all(|&float| has_arithmetic(float) || float == Type::HALF && context.can(Capabilities::HALF_CONVERSIONS)),
        FloatToSigned => converts(ty, operand(0)) || (ty, operand(0)) == (Type::I64, Type::X87),
        SignedToFloat => converts(operand(0), ty) || (operand(0), ty) == (Type::I64, Type::X87),
        FloatToUnsigned | FloatToUnsignedSaturating | FloatToSignedSaturating => {
            context.can(Capabilities::UNSIGNED_CONVERSIONS) && converts(ty, operand(0))
        }
        UnsignedToFloat => context.can(Capabilities::UNSIGNED_CONVERSIONS) && converts(operand(0), ty),
        MultiplyAdd => is_single_or_double(ty) && context.can(Capabilities::MULTIPLY_ADD),
        CopySign => is_single_or_double(ty) && context.can(Capabilities::COPY_SIGN),
        Math => is_single_or_double(ty) && has_math(context, instruction.math()),

        Load if ty == WORD_PAIR => instruction.alignment() >= 16 && context.can(Capabilities::ATOMIC_VECTOR_LOADS),
        Load => is_atomic(ty),
        Store => is_atomic(operand(1)),
        CompareExchange => is_atomic(operand(1)) && !context.can(Capabilities::OUTLINED_ATOMICS),
        CompareExchangePair => context.can(Capabilities::ATOMIC_PAIRS) && !context.can(Capabilities::OUTLINED_ATOMICS),
        AtomicUpdate => is_atomic(ty) && has_atomic_update(context, instruction.atomic_operation()),
        _ => false,
    }
}

pub(super) fn has_math(context: &Context, function: MathFunction) -> bool {
    use MathFunction::*;

    match function {
        Floor | Ceil | Trunc | Rint | Nearbyint | Roundeven => context.can(Capabilities::ROUNDING),
        Round => context.can(Capabilities::ROUNDING_AWAY),
        Fma => context.can(Capabilities::MULTIPLY_ADD),
        Minnum | Maxnum | Minimum | Maximum => context.can(Capabilities::FLOAT_EXTREMA),
        _ => false,
    }
}

fn has_atomic_update(context: &Context, operation: AtomicOperation) -> bool {
    use AtomicOperation::*;
    match operation {
        Exchange | Add | Subtract | And | Or | Xor => !context.can(Capabilities::OUTLINED_ATOMICS),
        Nand | SignedMax | SignedMin | UnsignedMax | UnsignedMin => context.can(Capabilities::ATOMIC_EXTREMA),
        _ => false,
    }
}
