//! How LLVM spells the operations, for the reader, the printer and messages.

use super::{AtomicOperation, FloatPredicate, Instruction, MathFunction, Opcode, Predicate, Reduction};

/// Defines a function from spelling to variant, and one back that gives "" for a variant with no spelling.
macro_rules! spellings {
    ($ty:ident::$parse:ident / $print:ident { $($text:literal $variant:ident,)* }) => {
        impl $ty {
            #[inline]
            pub fn $parse(word: &[u8]) -> Option<$ty> {
                match word {
                    $($text => Some($ty::$variant),)*
                    _ => None,
                }
            }

            #[allow(unreachable_patterns)]
            pub fn $print(self) -> &'static str {
                let text: &[u8] = match self {
                    $($ty::$variant => $text,)*
                    _ => b"",
                };
                std::str::from_utf8(text).unwrap_or_default()
            }
        }
    };
}

spellings!(Opcode::from_keyword / keyword {
    b"add" Add, b"sub" Subtract, b"mul" Multiply, b"udiv" UnsignedDivide, b"sdiv" SignedDivide,
    b"urem" UnsignedRemainder, b"srem" SignedRemainder, b"and" And, b"or" Or, b"xor" Xor, b"shl" ShiftLeft,
    b"lshr" ShiftRightLogical, b"ashr" ShiftRightArithmetic,
    b"fadd" FloatAdd, b"fsub" FloatSubtract, b"fmul" FloatMultiply, b"fdiv" FloatDivide, b"frem" Math,
    b"fneg" FloatNegate, b"icmp" Compare, b"fcmp" FloatCompare, b"select" Select, b"freeze" Copy,
    b"trunc" Truncate, b"zext" ZeroExtend, b"sext" SignExtend, b"fptrunc" FloatTruncate, b"fpext" FloatExtend,
    b"fptoui" FloatToUnsigned, b"fptosi" FloatToSigned, b"uitofp" UnsignedToFloat, b"sitofp" SignedToFloat,
    b"bitcast" Bitcast, b"extractvalue" ExtractMember, b"insertvalue" InsertMember, b"extractelement" ExtractLane,
    b"insertelement" InsertLane, b"shufflevector" Shuffle, b"getelementptr" Index,
    b"load" Load, b"store" Store, b"atomicrmw" AtomicUpdate, b"cmpxchg" CompareExchange, b"fence" Fence,
    b"alloca" DynamicAllocate, b"va_arg" VariadicArgument, b"call" Call, b"phi" Parameter, b"landingpad" Caught,
    b"br" Branch, b"switch" Switch, b"indirectbr" IndirectBranch, b"invoke" Invoke, b"ret" Return,
    b"unreachable" Unreachable,
});

spellings!(Opcode::from_intrinsic / intrinsic {
    b"fshl" FunnelShiftLeft, b"fshr" FunnelShiftRight, b"umin" UnsignedMin, b"umax" UnsignedMax, b"smin" SignedMin,
    b"smax" SignedMax, b"abs" Absolute, b"ctlz" CountLeadingZeros, b"cttz" CountTrailingZeros, b"ctpop" CountOnes,
    b"bswap" SwapBytes, b"bitreverse" ReverseBits,
    b"uadd.sat" UnsignedAddSaturating, b"sadd.sat" SignedAddSaturating, b"usub.sat" UnsignedSubtractSaturating,
    b"ssub.sat" SignedSubtractSaturating, b"ushl.sat" UnsignedShiftSaturating, b"sshl.sat" SignedShiftSaturating,
    b"uadd.with.overflow" UnsignedAddOverflow, b"sadd.with.overflow" SignedAddOverflow,
    b"usub.with.overflow" UnsignedSubtractOverflow, b"ssub.with.overflow" SignedSubtractOverflow,
    b"umul.with.overflow" UnsignedMultiplyOverflow, b"smul.with.overflow" SignedMultiplyOverflow,
    b"ucmp" UnsignedThreeWay, b"scmp" SignedThreeWay,
    b"fabs" FloatAbsolute, b"copysign" CopySign, b"sqrt" SquareRoot, b"fmuladd" MultiplyAdd, b"is.fpclass" FloatClass,
    b"fptoui.sat" FloatToUnsignedSaturating, b"fptosi.sat" FloatToSignedSaturating,
    b"memcpy" MemoryCopy, b"memmove" MemoryMove, b"memset" MemorySet, b"prefetch" Prefetch,
    b"stacksave" StackSave, b"stackrestore" StackRestore, b"va_start" VariadicStart, b"va_copy" VariadicCopy,
    b"returnaddress" ReturnAddress, b"frameaddress" FrameAddress, b"trap" Trap,
});

spellings!(Predicate::from_keyword / keyword {
    b"eq" Equal, b"ne" NotEqual, b"slt" SignedLess, b"sge" SignedGreaterEqual, b"sgt" SignedGreater,
    b"sle" SignedLessEqual, b"ult" UnsignedLess, b"uge" UnsignedGreaterEqual, b"ugt" UnsignedGreater,
    b"ule" UnsignedLessEqual,
});

spellings!(FloatPredicate::from_keyword / keyword {
    b"false" False, b"oeq" OrderedEqual, b"ogt" OrderedGreater, b"oge" OrderedGreaterEqual, b"olt" OrderedLess,
    b"ole" OrderedLessEqual, b"one" OrderedNotEqual, b"ord" Ordered, b"uno" Unordered, b"ueq" UnorderedEqual,
    b"ugt" UnorderedGreater, b"uge" UnorderedGreaterEqual, b"ult" UnorderedLess, b"ule" UnorderedLessEqual,
    b"une" UnorderedNotEqual, b"true" True,
});

spellings!(AtomicOperation::from_keyword / keyword {
    b"xchg" Exchange, b"add" Add, b"sub" Subtract, b"and" And, b"nand" Nand, b"or" Or, b"xor" Xor, b"max" SignedMax,
    b"min" SignedMin, b"umax" UnsignedMax, b"umin" UnsignedMin, b"fadd" FloatAdd, b"fsub" FloatSubtract,
    b"fmax" FloatMax, b"fmin" FloatMin, b"fmaximum" FloatMaximum, b"fminimum" FloatMinimum,
    b"uinc_wrap" IncrementWrap, b"udec_wrap" DecrementWrap, b"usub_cond" SubtractConditional,
    b"usub_sat" SubtractSaturating,
});

spellings!(Reduction::from_keyword / keyword {
    b"add" Add, b"mul" Multiply, b"and" And, b"or" Or, b"xor" Xor, b"smax" SignedMax, b"smin" SignedMin,
    b"umax" UnsignedMax, b"umin" UnsignedMin, b"fadd" FloatAdd, b"fmul" FloatMultiply, b"fmax" FloatMax,
    b"fmin" FloatMin, b"fmaximum" FloatMaximum, b"fminimum" FloatMinimum,
});

impl MathFunction {
    pub fn intrinsic(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }
}

impl Instruction {
    /// The instruction or intrinsic that a user would know this by.
    pub fn spelling(&self) -> String {
        match self.opcode {
            Opcode::Math if self.math() != MathFunction::Fmod => format!("llvm.{}", self.math().intrinsic()),
            Opcode::Reduce => format!("llvm.vector.reduce.{}", self.reduction().keyword()),
            Opcode::Offset => Opcode::Index.keyword().into(),
            Opcode::Jump => Opcode::Branch.keyword().into(),
            opcode if !opcode.keyword().is_empty() => opcode.keyword().into(),
            opcode if !opcode.intrinsic().is_empty() => format!("llvm.{}", opcode.intrinsic()),
            opcode => format!("{opcode:?}"),
        }
    }
}
