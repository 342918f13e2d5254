//! The records of a function's block, and the numbers within them.

use crate::error::{Error, Result};
use crate::input::construct::Reinterpretation;
use crate::ir::{AtomicOperation, FloatPredicate, Opcode, Ordering, Predicate, Type};

macro_rules! instructions {
    ($($name:ident = $code:literal $text:literal,)*) => {
        $(#[allow(dead_code)] pub const $name: u64 = $code;)*

        /// What a message calls the instruction, if the record is one.
        pub fn instruction_name(code: u64) -> Option<&'static str> {
            match code {
                $($code => Some($text),)*
                _ => None,
            }
        }
    };
}

instructions! {
    BINARY = 2 "arithmetic",
    CAST = 3 "a cast",
    SCALAR_SELECT = 5 "`select`",
    EXTRACT_LANE = 6 "`extractelement`",
    INSERT_LANE = 7 "`insertelement`",
    SHUFFLE = 8 "`shufflevector`",
    SCALAR_COMPARE = 9 "a comparison",
    RETURN = 10 "`ret`",
    BRANCH = 11 "`br`",
    SWITCH = 12 "`switch`",
    INVOKE = 13 "`invoke`",
    UNREACHABLE = 15 "`unreachable`",
    PHI = 16 "`phi`",
    ALLOCATE = 19 "`alloca`",
    LOAD = 20 "`load`",
    VARIADIC_ARGUMENT = 23 "`va_arg`",
    EXTRACT_MEMBER = 26 "`extractvalue`",
    INSERT_MEMBER = 27 "`insertvalue`",
    COMPARE = 28 "a comparison",
    SELECT = 29 "`select`",
    INDIRECT_BRANCH = 31 "`indirectbr`",
    CALL = 34 "`call`",
    FENCE = 36 "`fence`",
    UNTYPED_ATOMIC_UPDATE = 38 "`atomicrmw`",
    RESUME = 39 "`resume`",
    LANDING_PAD = 47 "`landingpad`",
    ATOMIC_LOAD = 41 "`load`",
    ELEMENT_ADDRESS = 43 "`getelementptr`",
    STORE = 44 "`store`",
    ATOMIC_STORE = 45 "`store`",
    COMPARE_EXCHANGE = 46 "`cmpxchg`",
    CLEANUP_RETURN = 48 "`cleanupret`",
    CATCH_RETURN = 49 "`catchret`",
    CATCH_PAD = 50 "`catchpad`",
    CLEANUP_PAD = 51 "`cleanuppad`",
    CATCH_SWITCH = 52 "`catchswitch`",
    UNARY = 56 "`fneg`",
    CALL_AND_BRANCH = 57 "`callbr`",
    FREEZE = 58 "`freeze`",
    ATOMIC_UPDATE = 59 "`atomicrmw`",
}

pub const BLOCK_COUNT: u64 = 1;
pub const SAME_LOCATION: u64 = 33;
pub const LOCATION: u64 = 35;
pub const BUNDLE: u64 = 55;
pub const LABEL_USERS: u64 = 60;
pub const VALUE_RECORD: u64 = 61;
pub const DECLARE_RECORD: u64 = 62;
pub const ASSIGN_RECORD: u64 = 63;
pub const SIMPLE_VALUE_RECORD: u64 = 64;
pub const LABEL_RECORD: u64 = 65;
pub const DECLARE_VALUE_RECORD: u64 = 66;

#[cold]
fn unknown(what: &str, code: u64) -> Error {
    let error = super::unknown(0, what, code);
    Error::new(error.message()).of_kind(error.kind())
}

#[inline]
pub fn binary_opcode(code: u64, ty: Type) -> Result<Opcode> {
    use Opcode::*;
    const INTEGER: [Opcode; 13] = [
        Add,
        Subtract,
        Multiply,
        UnsignedDivide,
        SignedDivide,
        UnsignedRemainder,
        SignedRemainder,
        ShiftLeft,
        ShiftRightLogical,
        ShiftRightArithmetic,
        And,
        Or,
        Xor,
    ];
    Ok(match INTEGER.get(code as usize).ok_or_else(|| unknown("the binary operator", code))? {
        &opcode if !ty.is_float() => opcode,
        Add => FloatAdd,
        Subtract => FloatSubtract,
        Multiply => FloatMultiply,
        SignedDivide => FloatDivide,
        SignedRemainder => Math,
        &opcode => opcode,
    })
}

#[inline]
pub fn conversion(code: u64) -> Result<(Opcode, Option<Reinterpretation>)> {
    use Opcode::*;
    const CONVERSIONS: [Opcode; 9] = [
        Truncate,
        ZeroExtend,
        SignExtend,
        FloatToUnsigned,
        FloatToSigned,
        UnsignedToFloat,
        SignedToFloat,
        FloatTruncate,
        FloatExtend,
    ];
    Ok(match code {
        0..9 => (CONVERSIONS[code as usize], None),
        9 | 13 => (Bitcast, Some(Reinterpretation::PointerToInteger)),
        10 => (Bitcast, Some(Reinterpretation::IntegerToPointer)),
        11 => (Bitcast, Some(Reinterpretation::Bitcast)),
        12 => (Bitcast, Some(Reinterpretation::AddressSpace)),
        _ => return Err(unknown("the cast", code)),
    })
}

/// The opcode and its detail.
#[inline]
pub fn comparison(code: u64) -> Result<(Opcode, u8)> {
    use Predicate::*;
    const INTEGER: [Predicate; 10] = [
        Equal,
        NotEqual,
        UnsignedGreater,
        UnsignedGreaterEqual,
        UnsignedLess,
        UnsignedLessEqual,
        SignedGreater,
        SignedGreaterEqual,
        SignedLess,
        SignedLessEqual,
    ];
    match code {
        0..16 => Ok((Opcode::FloatCompare, FloatPredicate::from_byte(code as u8) as u8)),
        32..42 => Ok((Opcode::Compare, INTEGER[code as usize - 32] as u8)),
        _ => Err(unknown("the predicate", code)),
    }
}

pub fn ordering(code: u64) -> Result<Ordering> {
    use Ordering::*;
    let orderings = [Relaxed, Relaxed, Acquire, Release, AcquireRelease, Sequential];
    orderings.get((code as usize).wrapping_sub(1)).copied().ok_or_else(|| unknown("the atomic ordering", code))
}

pub fn atomic_operation(code: u64) -> Result<AtomicOperation> {
    use AtomicOperation::*;
    let operations = [
        Exchange,
        Add,
        Subtract,
        And,
        Nand,
        Or,
        Xor,
        SignedMax,
        SignedMin,
        UnsignedMax,
        UnsignedMin,
        FloatAdd,
        FloatSubtract,
        FloatMax,
        FloatMin,
        IncrementWrap,
        DecrementWrap,
        SubtractConditional,
        SubtractSaturating,
        FloatMaximum,
        FloatMinimum,
    ];
    operations.get(code as usize).copied().ok_or_else(|| unknown("the atomic operation", code))
}
