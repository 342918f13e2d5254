//! What a processor can do in one instruction, and what the rest costs.

use crate::ir::{Opcode, Type};

bitflags::bitflags! {
    /// The optional instructions that a function may use. The targets name the bits, and only they read them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Features: u64 {
        const _ = !0;
    }


    /// Operations that only some processors have. Legalization expands the others.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Capabilities: u32 {
        /// Registers and arithmetic for 80-bit floats.
        const EXTENDED_FLOATS = 1;
        const COUNT_ONES = 1 << 1;
        /// One instruction multiplies lanes of 32 bits, and one takes their least or greatest.
        const WORD_VECTORS = 1 << 29;
        const WIDE_LANE_COMPARISONS = 1 << 30;
        /// Each lane can be shifted by an amount of its own.
        const LANE_SHIFTS = 1 << 31;
        const REVERSE_BITS = 1 << 2;
        const HALF_CONVERSIONS = 1 << 3;
        /// Between floats and unsigned integers, and saturating.
        const UNSIGNED_CONVERSIONS = 1 << 4;
        const MULTIPLY_ADD = 1 << 5;
        const COPY_SIGN = 1 << 6;
        /// To a whole number, in each of IEEE 754's four modes.
        const ROUNDING = 1 << 7;
        /// The same, with ties away from zero.
        const ROUNDING_AWAY = 1 << 8;
        const FLOAT_EXTREMA = 1 << 9;
        /// Compare-and-exchange of 16 bytes.
        const ATOMIC_PAIRS = 1 << 10;
        /// Atomic minima, maxima and `nand`.
        const ATOMIC_EXTREMA = 1 << 11;
        /// Atomic updates are calls to libgcc, which picks the instructions at run time.
        const OUTLINED_ATOMICS = 1 << 12;
        /// Other compilers pass a vector wider than `VECTOR_BITS` in one register.
        const WIDE_VECTOR_ARGUMENTS = 1 << 13;
        /// Registers of twice `VECTOR_BITS`, with arithmetic on floats. No call preserves their upper halves.
        const WIDE_VECTORS = 1 << 22;
        const WIDE_INTEGER_VECTORS = 1 << 23;
        /// Registers of four times `VECTOR_BITS`, which only carry arguments and the operands of assembly.
        const WIDEST_VECTORS = 1 << 24;
        /// An atomic load of 16 aligned bytes, into a vector register, that writes nothing.
        const ATOMIC_VECTOR_LOADS = 1 << 20;
        /// Indirect jumps go through a thunk, which pushes on the stack.
        const THUNKED_JUMPS = 1 << 21;
        /// The code may use float and vector registers.
        const VECTOR_REGISTERS = 1 << 14;
        /// Floats travel in integer registers, and the compiler's runtime computes with them.
        const SOFT_FLOAT = 1 << 15;
        /// The features reserve registers or preserve more of them.
        const NAMED_REGISTERS = 1 << 16;
    }
}

pub struct Costs {
    /// A switch with fewer ranges of cases is faster without a jump table.
    pub least_table_ranges: usize,
    /// How many constants are worth a register throughout a loop.
    pub most_hoisted: usize,
    /// The same, for a loop that makes calls.
    pub most_hoisted_over_calls: usize,
    /// A `memcpy` that takes more loads is left to the library.
    pub most_copy_accesses: u64,
    /// A load or store can name a near symbol at no cost.
    pub addresses_symbols: bool,
    /// Whether an operation can hold this constant as its operand with this index.
    pub is_immediate: fn(Opcode, usize, Type, u64) -> bool,
    /// Whether storing this word costs less than storing its two halves.
    pub is_cheap_constant: fn(u64) -> bool,
}
