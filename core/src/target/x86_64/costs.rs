//! What x86-64 can do in one instruction, and what the rest costs.

use crate::codegen::context::{Capabilities, Costs};
use crate::ir::{Opcode, Type};
use crate::target::Features;

pub const COSTS: Costs = Costs {
    least_table_ranges: 4,
    most_hoisted: 6,
    most_hoisted_over_calls: 0,
    most_copy_accesses: 8,
    addresses_symbols: true,
    is_immediate,
    is_cheap_constant: |bits| bits >> 32 == 0 || i32::try_from(bits as i64).is_ok(),
};

pub fn capabilities(features: Features) -> Capabilities {
    let mut capabilities = Capabilities::empty();
    capabilities.set(Capabilities::EXTENDED_FLOATS, !features.contains(Features::NO_FLOAT_STACK));
    let lacks_vectors = features.intersects(Features::NO_VECTOR_REGISTERS | Features::SOFT_FLOAT);
    capabilities.set(Capabilities::VECTOR_REGISTERS, !lacks_vectors);
    capabilities.set(Capabilities::SOFT_FLOAT, features.contains(Features::SOFT_FLOAT));
    capabilities.set(Capabilities::WORD_VECTORS, features.contains(Features::SSE4_1));
    capabilities.set(Capabilities::WIDE_LANE_COMPARISONS, features.contains(Features::SSE4_2));
    capabilities.set(Capabilities::COUNT_ONES, features.contains(Features::POPCNT));
    capabilities.set(Capabilities::ROUNDING, features.contains(Features::SSE4_1) && !lacks_vectors);
    capabilities.set(Capabilities::ATOMIC_PAIRS, features.contains(Features::CX16));
    // Without the exchange, libatomic takes a lock for the stores that such a load must agree with.
    capabilities.set(Capabilities::ATOMIC_VECTOR_LOADS, features.contains(Features::AVX | Features::CX16));
    capabilities.set(Capabilities::THUNKED_JUMPS, features.contains(Features::THUNKED_JUMPS));
    if lacks_vectors {
        return capabilities;
    }
    capabilities
        .set(Capabilities::WIDE_VECTOR_ARGUMENTS | Capabilities::WIDE_VECTORS, features.contains(Features::AVX));
    capabilities.set(Capabilities::WIDE_INTEGER_VECTORS | Capabilities::LANE_SHIFTS, features.contains(Features::AVX2));
    capabilities.set(Capabilities::WIDEST_VECTORS, features.contains(Features::AVX512F));
    capabilities.set(Capabilities::MULTIPLY_ADD, features.contains(Features::FMA));
    capabilities
}

fn is_immediate(user: Opcode, _operand: usize, ty: Type, bits: u64) -> bool {
    let number = ty.sign_extend(bits);
    i32::try_from(number).is_ok() || user == Opcode::And && u32::try_from(number).is_ok()
}
