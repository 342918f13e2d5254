//! Enumerations. A member's number is its place in its list, so new ones go at the end.

use std::marker::PhantomData;

use objwright::build::{
    Atomic, Attribute, Binary, Comparison, Conversion, Fact, Linkage, MemoryOrder, Role, Type, Unary,
};
use objwright::{Emit, FramePointer, OptLevel, RelocationModel};

use crate::declare::Spelled;
use crate::errors::{Failure, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Input,
    Unsupported,
    Limit,
    Internal,
    Io,
    Misuse,
}

pub trait Enumeration: Copy + PartialEq + 'static {
    const NAME: &str;
    const MEMBERS: &[Self];
}

/// C may pass any number.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Choice<T>(u32, PhantomData<T>);

impl<T: Enumeration> Choice<T> {
    pub fn of(member: T) -> Self {
        Choice(T::MEMBERS.iter().take_while(|&&other| other != member).count() as u32, PhantomData)
    }

    pub fn member(self) -> Result<T> {
        T::MEMBERS.get(self.0 as usize).copied().ok_or_else(|| Failure::misuse(format!("{} is no {}", self.0, T::NAME)))
    }
}

impl<T: Enumeration> Spelled for Choice<T> {
    fn spelling() -> String {
        T::NAME.into()
    }
}

macro_rules! enumerations {
    ($($ty:ident as $name:literal $prefix:literal [$($member:ident)*])*) => {
        $(impl Enumeration for $ty {
            const NAME: &str = $name;
            const MEMBERS: &[Self] = &[$($ty::$member),*];
        })*

        /// Each one's name, and its members' prefix and names.
        pub const ENUMERATIONS: &[(&str, &str, &[&str])] = &[$(($name, $prefix, &[$(stringify!($member)),*])),*];
    };
}

enumerations! {
    Kind as "ow_kind" "OW_ERROR_" [Input Unsupported Limit Internal Io Misuse]
    OptLevel as "ow_level" "OW_" [O0 O1 O2]
    Emit as "ow_emit" "OW_EMIT_" [Object Ir]
    RelocationModel as "ow_relocation_model" "OW_RELOCATION_" [Static Pic Pie]
    FramePointer as "ow_frame_pointer" "OW_FRAME_POINTER_" [All NonLeaf None]
    Type as "ow_scalar" "OW_" [VOID BOOL I8 I16 I32 I64 I128 U8 U16 U32 U64 U128 F16 F32 F64 F128 POINTER REFERENCE CHAR]
    Linkage as "ow_linkage" "OW_LINKAGE_" [External Hidden Internal Weak Exported Imported Protected Shared]
    Role as "ow_role" "OW_ROLE_" [Closure SwiftSelf SwiftAsync]
    Fact as "ow_fact" "OW_FACT_" [NoAlias NonNull NoCapture ReadOnly]
    Attribute as "ow_attribute" "OW_ATTRIBUTE_" [
        NoUnwind NoReturn WillReturn ReturnsTwice ReadOnly NoMemory ArgumentMemory Cold Inline AlwaysInline NoInline
        OptimizeSize ProtectStack NoStackProbes
    ]
    Binary as "ow_binary_operation" "OW_" [
        Add Subtract Multiply SignedDivide UnsignedDivide SignedRemainder UnsignedRemainder And Or Xor ShiftLeft
        ShiftRightLogical ShiftRightArithmetic SignedMin SignedMax UnsignedMin UnsignedMax FloatAdd FloatSubtract
        FloatMultiply FloatDivide CopySign
    ]
    Unary as "ow_unary_operation" "OW_" [
        Absolute CountLeadingZeros CountTrailingZeros CountOnes SwapBytes ReverseBits FloatNegate FloatAbsolute SquareRoot
    ]
    Conversion as "ow_conversion" "OW_" [
        Truncate ZeroExtend SignExtend FloatTruncate FloatExtend SignedToFloat UnsignedToFloat FloatToSigned
        FloatToUnsigned FloatToSignedSaturating FloatToUnsignedSaturating Bitcast
    ]
    Comparison as "ow_comparison" "OW_" [
        Equal NotEqual SignedLess SignedLessEqual SignedGreater SignedGreaterEqual UnsignedLess UnsignedLessEqual
        UnsignedGreater UnsignedGreaterEqual FloatEqual FloatNotEqual FloatLess FloatLessEqual FloatGreater
        FloatGreaterEqual FloatUnordered
    ]
    MemoryOrder as "ow_memory_order" "OW_ORDER_" [Relaxed Acquire Release AcquireRelease Sequential]
    Atomic as "ow_atomic_operation" "OW_ATOMIC_" [
        Exchange Add Subtract And Nand Or Xor SignedMax SignedMin UnsignedMax UnsignedMin FloatAdd FloatSubtract
        FloatMax FloatMin
    ]
}
