//! The operations of the IR. Each comment gives the operands in order, then after a semicolon the other fields.
//!
//! Arithmetic applies to scalars and, lane by lane, to vectors. The bits of a register above a narrow integer
//! are undefined, those of an `i1` included.

macro_rules! opcodes {
    ($($class:ident { $($(#[$comment:meta])* $name:ident,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Opcode { $($($(#[$comment])* $name,)*)* }

        impl Opcode {
            #[inline]
            pub const fn class(self) -> OpcodeClass {
                match self { $($(Opcode::$name)|* => OpcodeClass::$class,)* }
            }
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpcodeClass {
    /// In no block, and usable anywhere.
    Constant,
    /// In no block; defined by a block or by another instruction.
    Unplaced,
    /// Depends on its operands alone and may be dropped when unused. Division may trap, so it must not be hoisted.
    Pure,
    /// Reads memory, and may be dropped when unused unless it is volatile or atomic.
    Read,
    Effect,
    Terminator,
}

opcodes! {
    Constant {
        /// A scalar of at most 64 bits, integer, pointer or float; `bits()`, zero-extended.
        Constant,
        /// A scalar of more than 64 bits; `span()` of `Function::words`, least significant first.
        WideConstant,
        /// All zeros, of a vector or aggregate type.
        Zero,
        /// `undef` or `poison`, of any type.
        Undefined,
        /// A vector or aggregate: one constant per lane or member.
        Composite,
        /// An address; `symbol()` plus `offset()`. Never a thread-local symbol.
        Symbol,
        /// An address; `slot()` plus `offset()`.
        SlotAddress,
        /// `blockaddress`; `label()`.
        LabelAddress,
        /// The callee of a call to inline assembly; `entry()` indexes `Function::assemblies`.
        Assembly,
    }
    Unplaced {
        /// A block's parameter. Those of the entry block are the function's.
        Parameter,
        /// tuple; `immediate(1)` is the index. The results of a tuple are the values that follow it.
        Result,
        /// value. Replaced by its operand everywhere by `Function::resolve_aliases`.
        Alias,
        /// The legal values into which legalization split this one, lowest first. Only debug records still name it.
        Parts,
    }
    Pure {
        /// value. Selection does not look through it: `freeze`, or a constant that was hoisted.
        Copy,

        Add,
        Subtract,
        Multiply,
        UnsignedDivide,
        SignedDivide,
        UnsignedRemainder,
        SignedRemainder,
        And,
        Or,
        Xor,
        /// value, amount of the same type. Like all shifts, poison when the amount is the width or more.
        ShiftLeft,
        ShiftRightLogical,
        ShiftRightArithmetic,
        /// high, low, amount modulo the width. A rotation when high and low are one value.
        FunnelShiftLeft,
        FunnelShiftRight,
        UnsignedMin,
        UnsignedMax,
        SignedMin,
        SignedMax,
        Absolute,
        /// value; `zero_is_poison()`.
        CountLeadingZeros,
        CountTrailingZeros,
        CountOnes,
        SwapBytes,
        ReverseBits,
        UnsignedAddSaturating,
        SignedAddSaturating,
        UnsignedSubtractSaturating,
        SignedSubtractSaturating,
        UnsignedShiftSaturating,
        SignedShiftSaturating,
        /// left, right. Gives `{ T, i1 }`, which is a tuple once legal; likewise the next five.
        UnsignedAddOverflow,
        SignedAddOverflow,
        UnsignedSubtractOverflow,
        SignedSubtractOverflow,
        UnsignedMultiplyOverflow,
        SignedMultiplyOverflow,
        /// left, right. Gives -1, 0 or 1.
        UnsignedThreeWay,
        SignedThreeWay,
        /// left, right, both `i64`. Gives the tuple (low, high).
        UnsignedMultiplyFull,
        SignedMultiplyFull,
        /// left low, left high, right low, right high, all `i64`. Gives the tuple (low, high).
        AddPair,
        SubtractPair,

        FloatAdd,
        FloatSubtract,
        FloatMultiply,
        FloatDivide,
        FloatNegate,
        FloatAbsolute,
        /// magnitude, sign.
        CopySign,
        SquareRoot,
        /// a, b, c: `a * b + c`, fused or not as the target likes.
        MultiplyAdd,
        /// One to three operands; `math()` says which function.
        Math,
        /// value; `float_classes()` is the mask of `llvm.is.fpclass`.
        FloatClass,

        /// left, right; `predicate()`. Integers or pointers.
        Compare,
        /// left, right; `float_predicate()`.
        FloatCompare,
        /// condition, value if true, value if false.
        Select,

        Truncate,
        ZeroExtend,
        SignExtend,
        FloatTruncate,
        FloatExtend,
        FloatToUnsigned,
        FloatToSigned,
        FloatToUnsignedSaturating,
        FloatToSignedSaturating,
        UnsignedToFloat,
        SignedToFloat,
        /// value of another type with as many bits. Also `ptrtoint` and `inttoptr` at 64 bits.
        Bitcast,

        /// pointer; `offset()`.
        Offset,
        /// pointer, `i64` index; gives `pointer + (index << shift()) + displacement()`.
        Index,
        /// No operands; `symbol()`.
        ThreadLocalAddress,

        /// aggregate; `member()`. A path of several indices is a chain of these.
        ExtractMember,
        /// aggregate, value; `member()`.
        InsertMember,
        /// vector, index.
        ExtractLane,
        /// vector, value, index.
        InsertLane,
        /// scalar, for every lane.
        Splat,
        /// first, second; `Function::shuffle_mask`.
        Shuffle,
        /// vector, after a start value for `FloatAdd` and `FloatMultiply`; `reduction()`.
        Reduce,
        /// value, the value that it likely is. This and the next three wait for the optimiser, which leaves none.
        Expect,
        /// value. Whether it turns out to be a constant.
        IsConstant,
        /// pointer. The bytes from there to its object's end; if unknown, 0 if it `wants_least()`, and else all ones.
        ObjectSize,
        /// No operands; `symbol()`, which is none for a `catch` of everything. `llvm.eh.typeid.for`.
        TypeSelector,
        /// One machine instruction that legalization chose; `detail` is a `NativeForm`, and `native_word()` is the
        /// target's word for it. The operands are always pooled.
        Native,
    }
    Read {
        /// address; `alignment()`, `ordering()`, `Flags::VOLATILE`.
        Load,
    }
    Effect {
        /// address, value; `alignment()`, `ordering()`, `Flags::VOLATILE`.
        Store,
        /// address, value; `alignment()`, `ordering()`, `atomic_operation()`. Gives the old value.
        AtomicUpdate,
        /// address, expected, new; `alignment()`, and the stronger `ordering()`. Gives `{ old, i1 }`, a tuple once legal.
        CompareExchange,
        /// address, expected low and high, new low and high; `ordering()`. Gives the tuple (low, high, `i1`).
        CompareExchangePair,
        /// No operands; `ordering()`. `detail` is 1 for a fence within one thread, which needs no instruction.
        Fence,
        /// destination, source, `i64` length; `alignment()` of both, `Flags::VOLATILE`, `Flags::ALWAYS_INLINE`.
        MemoryCopy,
        MemoryMove,
        /// destination, `i8` value, `i64` length; as `MemoryCopy`.
        MemorySet,
        /// address; `detail` is the locality from 0 to 3, plus 4 for a write and 8 for instructions.
        Prefetch,

        /// callee, arguments; `call()`. Once legal, the arguments are their parts, and a result of several parts is a tuple.
        Call,
        /// No operands; `call()`. Opens the normal successor of an `Invoke`, and gives its result as `Call` would.
        InvokeResult,
        /// No operands. Opens the unwind successor of an `Invoke`. Gives `{ ptr, i32 }`, a tuple once legal.
        Caught,
        /// The intrinsic's operands; `intrinsic()` indexes the target's table. The operands are always pooled.
        TargetIntrinsic,
        /// The same for an intrinsic that legalization checks and expands; see `legalize::find_builtin`.
        Builtin,

        /// value. Between a reference and a plain pointer or `i64`. What it gives depends on when it runs.
        ReferenceCast,
        /// `i64` size in bytes; `alignment()`.
        DynamicAllocate,
        StackSave,
        /// pointer.
        StackRestore,
        /// No operands; `slot()`.
        LifetimeStart,
        LifetimeEnd,
        /// address of the `va_list`.
        VariadicStart,
        /// address of the `va_list`.
        VariadicArgument,
        /// destination, source.
        VariadicCopy,
        /// No operands; `frames_up()`.
        ReturnAddress,
        FrameAddress,
        /// No operands; `detail` is a [`MachineState`].
        ReadState,
        /// No operands; `detail` is a [`TrapKind`], with `sanitizer_code()`.
        Trap,
        /// No operands; `entry()` of the debug records. Holds a record's place while the optimiser moves code.
        Note,
    }
    Terminator {
        /// One edge.
        Jump,
        /// `i1` condition. Two edges: true, then false.
        Branch,
        /// value; `Function::cases`. Edge 0 is the default, and no two edges have one target.
        Switch,
        /// `i64` index, in range; `Function::table_entries`. No two edges have one target.
        JumpTable,
        /// address. One edge per possible target.
        IndirectBranch,
        /// As `Call`, but void. Two edges, normal then unwind, each to a block with no parameters and no other
        /// predecessor, which opens with `InvokeResult` or `Caught`.
        Invoke,
        /// The result if there is one; once legal, its parts.
        Return,
        /// The `{ ptr, i32 }` that was caught. Waits for the optimiser, which leaves none.
        Resume,
        Unreachable,
    }
}

impl Opcode {
    /// Whether it gives its one operand's value in another type.
    pub const fn is_conversion(self) -> bool {
        self as u8 >= Opcode::Truncate as u8 && self as u8 <= Opcode::Bitcast as u8
    }

    pub const fn is_commutative(self) -> bool {
        use Opcode::*;
        matches!(self, Add | Multiply | And | Or | Xor | UnsignedMin | UnsignedMax | SignedMin | SignedMax)
            || matches!(self, FloatAdd | FloatMultiply)
    }
}

/// The opcodes that a function may hold, so that a pass with nothing to do is skipped without a scan.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpcodeSet([u64; 4]);

impl OpcodeSet {
    #[inline]
    pub fn insert(&mut self, opcode: Opcode) {
        self.0[opcode as usize / 64] |= 1 << (opcode as usize % 64);
    }

    #[inline]
    pub fn contains(&self, opcode: Opcode) -> bool {
        self.0[opcode as usize / 64] >> (opcode as usize % 64) & 1 != 0
    }

    #[inline]
    pub fn contains_any(&self, opcodes: &[Opcode]) -> bool {
        opcodes.iter().any(|&opcode| self.contains(opcode))
    }
}

/// Declares an enum that is kept in a byte of an instruction.
#[macro_export]
macro_rules! byte_enum {
    ($(#[$attribute:meta])* $visibility:vis enum $name:ident { $($(#[$comment:meta])* $variant:ident,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        $visibility enum $name { $($(#[$comment])* $variant,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant,)*];

            #[inline]
            pub const fn from_byte(byte: u8) -> $name {
                Self::ALL[byte as usize]
            }
        }
    };
}

byte_enum! {
    /// An integer comparison. Each stands beside its inverse.
    pub enum Predicate {
        Equal,
        NotEqual,
        SignedLess,
        SignedGreaterEqual,
        SignedGreater,
        SignedLessEqual,
        UnsignedLess,
        UnsignedGreaterEqual,
        UnsignedGreater,
        UnsignedLessEqual,
    }
}

impl Predicate {
    pub const fn inverse(self) -> Predicate {
        Predicate::from_byte(self as u8 ^ 1)
    }

    /// The predicate that gives the same answer with the operands exchanged.
    pub const fn swapped(self) -> Predicate {
        Predicate::from_byte([0, 1, 4, 5, 2, 3, 8, 9, 6, 7][self as usize])
    }

    pub const fn is_equality(self) -> bool {
        matches!(self, Predicate::Equal | Predicate::NotEqual)
    }

    pub const fn is_signed(self) -> bool {
        matches!(self as u8, 2..=5)
    }
}

byte_enum! {
    /// A float comparison, numbered so that bits 0 to 3 accept equal, greater, less and unordered.
    pub enum FloatPredicate {
        False,
        OrderedEqual,
        OrderedGreater,
        OrderedGreaterEqual,
        OrderedLess,
        OrderedLessEqual,
        OrderedNotEqual,
        Ordered,
        Unordered,
        UnorderedEqual,
        UnorderedGreater,
        UnorderedGreaterEqual,
        UnorderedLess,
        UnorderedLessEqual,
        UnorderedNotEqual,
        True,
    }
}

impl FloatPredicate {
    pub const fn inverse(self) -> FloatPredicate {
        FloatPredicate::from_byte(self as u8 ^ 15)
    }

    pub const fn swapped(self) -> FloatPredicate {
        let bits = self as u8;
        FloatPredicate::from_byte(bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1)
    }
}

byte_enum! {
    pub enum Ordering {
        NotAtomic,
        /// `unordered` and `monotonic`.
        Relaxed,
        Acquire,
        Release,
        AcquireRelease,
        Sequential,
    }
}

impl Ordering {
    pub const fn acquires(self) -> bool {
        matches!(self, Ordering::Acquire | Ordering::AcquireRelease | Ordering::Sequential)
    }

    pub const fn releases(self) -> bool {
        matches!(self, Ordering::Release | Ordering::AcquireRelease | Ordering::Sequential)
    }
}

byte_enum! {
    pub enum AtomicOperation {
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
        FloatMaximum,
        FloatMinimum,
        IncrementWrap,
        DecrementWrap,
        SubtractConditional,
        SubtractSaturating,
    }
}

byte_enum! {
    pub enum Reduction {
        Add,
        Multiply,
        And,
        Or,
        Xor,
        SignedMax,
        SignedMin,
        UnsignedMax,
        UnsignedMin,
        FloatAdd,
        FloatMultiply,
        FloatMax,
        FloatMin,
        FloatMaximum,
        FloatMinimum,
    }
}

byte_enum! {
    /// Functions that are one instruction on some processors and a library call on others, named as in LLVM.
    pub enum MathFunction {
        /// `frem`.
        Fmod,
        Fma,
        Floor,
        Ceil,
        Trunc,
        Rint,
        Nearbyint,
        Round,
        Roundeven,
        /// Gives an integer, as do the next three.
        Lround,
        Llround,
        Lrint,
        Llrint,
        Minnum,
        Maxnum,
        Minimum,
        Maximum,
        Minimumnum,
        Maximumnum,
        Canonicalize,
        Sin,
        Cos,
        Tan,
        Asin,
        Acos,
        Atan,
        Atan2,
        Sinh,
        Cosh,
        Tanh,
        Exp,
        Exp2,
        Exp10,
        Log,
        Log2,
        Log10,
        Pow,
        /// The second operand is an integer, as it is for `Ldexp`.
        Powi,
        Ldexp,
        /// Gives a struct of two, as do the next two.
        Frexp,
        Modf,
        Sincos,
    }
}

byte_enum! {
    pub enum TrapKind {
        Abort,
        Debug,
        Sanitizer,
    }
}

byte_enum! {
    pub enum MachineState {
        ThreadPointer,
        CycleCounter,
        /// `llvm.get.rounding`.
        RoundingMode,
        AddressOfReturnAddress,
        /// The stack pointer as the caller had it: `llvm.sponentry` and `llvm.eh.dwarf.cfa`.
        CallerStackPointer,
        /// The stack protector's secret.
        StackGuard,
    }
}
