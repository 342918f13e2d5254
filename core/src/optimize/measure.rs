//! What instructions cost, and which of them may be dropped, copied or run early.

use super::evaluate::{mask, number};
use crate::ir::{Block, CallFlags, Function, Opcode, OpcodeClass, Type, Value};

/// What a call costs beyond its arguments: the registers that it clobbers, and the frame that it needs.
pub const CALL_COST: u32 = 5;

/// The block's instructions before its terminator. Notes are left out, so that they never sway a decision.
pub fn body(function: &Function, block: Block) -> impl DoubleEndedIterator<Item = Value> + Clone {
    let instructions = function.instructions(block);
    instructions[..instructions.len() - 1].iter().copied().filter(|&value| function[value].opcode != Opcode::Note)
}

/// About how many machine instructions it takes.
pub fn cost(function: &Function, value: Value) -> u32 {
    use Opcode::*;
    let instruction = &function[value];
    match instruction.opcode {
        Note | LifetimeStart | LifetimeEnd | Alias | Copy | Offset | Truncate | Jump | Unreachable | Return => 0,
        ExtractMember | InsertMember | InvokeResult | Caught | IsConstant | ObjectSize | TypeSelector => 0,
        Bitcast if instruction.ty.is_integer_like() => 0,
        ZeroExtend | SignExtend if function[instruction.operand()].opcode == Load => 0,
        Call | Invoke => CALL_COST + function.operands(value).len() as u32,
        Switch => 2 + (function.cases(value).len() as u32).min(4 + function.cases(value).len() as u32 / 2),
        MemoryCopy | MemoryMove | MemorySet => match function.constant(instruction.length()) {
            Some(length @ ..=64) => 1 + length as u32 / 16,
            _ => CALL_COST,
        },
        _ => 1,
    }
}

/// Whether it must run even when its value is unused.
#[inline]
pub fn is_needed(function: &Function, value: Value) -> bool {
    const HARMLESS: CallFlags = CallFlags::NO_WRITE.union(CallFlags::NO_UNWIND).union(CallFlags::WILL_RETURN);
    let instruction = &function[value];
    match instruction.opcode {
        Opcode::Call => function.calls[instruction.call()].flags & (HARMLESS | CallFlags::MUST_TAIL) != HARMLESS,
        Opcode::StackSave | Opcode::DynamicAllocate => false,
        _ => instruction.has_effect(),
    }
}

/// Whether control may fail to get past it.
pub fn may_stop(function: &Function, value: Value) -> bool {
    use Opcode::*;
    let instruction = &function[value];
    match instruction.opcode {
        Call => !function.calls[instruction.call()].flags.contains(CallFlags::NO_UNWIND | CallFlags::WILL_RETURN),
        Invoke | Trap | TargetIntrinsic | Builtin => true,
        _ => instruction.is_ordered(),
    }
}

/// Whether it may run where the program would not have run it.
pub fn is_speculable(function: &Function, value: Value) -> bool {
    use Opcode::*;
    let instruction = &function[value];
    match instruction.opcode {
        UnsignedDivide | UnsignedRemainder | SignedDivide | SignedRemainder => {
            number(function, instruction.right()).is_some_and(|divisor| divisor != 0 && divisor != mask(instruction.ty))
        }
        // These may become calls, or move in step with the thread.
        Math | ThreadLocalAddress => false,
        opcode => opcode.class() == OpcodeClass::Pure && !instruction.has_effect(),
    }
}

/// Whether running it for nothing costs about a cycle.
pub fn is_cheap(function: &Function, value: Value) -> bool {
    use Opcode::*;
    let instruction = &function[value];
    let fits_register = |ty: Type| ty.is_integer_like() && ty.bits() <= 64 || matches!(ty, Type::FLOAT | Type::DOUBLE);
    let is_slow = matches!(instruction.opcode, UnsignedDivide | UnsignedRemainder | SignedDivide | SignedRemainder)
        || matches!(instruction.opcode, FloatDivide | SquareRoot | CountOnes | ReverseBits | Reduce);
    is_speculable(function, value)
        && !is_slow
        && (matches!(instruction.opcode, ExtractMember | InsertMember | Truncate)
            || fits_register(instruction.ty)
                && function.operands(value).iter().all(|&it| fits_register(function[it].ty)))
}

/// Whether a second copy of it may stand elsewhere in the function.
pub fn is_duplicable(function: &Function, value: Value) -> bool {
    const UNIQUE: CallFlags = CallFlags::NO_DUPLICATE
        .union(CallFlags::RETURNS_TWICE)
        .union(CallFlags::MUST_TAIL)
        .union(CallFlags::STACK_MAP)
        .union(CallFlags::PATCH_POINT);
    let instruction = &function[value];
    match instruction.opcode {
        Opcode::Call => {
            !function.calls[instruction.call()].flags.intersects(UNIQUE)
                && function[function.operands(value)[0]].opcode != Opcode::Assembly
        }
        Opcode::InvokeResult | Opcode::Caught => false,
        opcode if opcode.class() == OpcodeClass::Terminator => has_plain_edges(opcode),
        _ => true,
    }
}

/// Whether the edges of such a terminator may be led elsewhere.
#[inline]
pub fn has_plain_edges(terminator: Opcode) -> bool {
    matches!(terminator, Opcode::Jump | Opcode::Branch | Opcode::Switch)
}

/// Whether the block's address is taken, so that it must stay one block and keep its name.
pub fn mark_labelled(function: &Function, marks: &mut crate::id::IdVec<Block, bool>) {
    marks.reset(function.blocks.len(), false);
    function.labels.iter().for_each(|&(_, block)| marks[block] = true);
}

/// Whether the function calls `setjmp` or its kin. After a `longjmp`, a variable in memory has its latest value, and
/// one in a register an earlier one.
pub fn returns_twice(function: &Function) -> bool {
    function.calls.iter().any(|call| call.flags.contains(CallFlags::RETURNS_TWICE))
}
