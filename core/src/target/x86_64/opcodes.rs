//! Families of instructions, each listed for operands of 1, 2, 4 and 8 bytes.

use iced_x86::Code::{self, *};

pub struct BySize([Code; 4]);

impl BySize {
    #[inline]
    pub fn of(&self, width: u8) -> Code {
        self.0[width.trailing_zeros() as usize & 3]
    }
}

/// One of the classic two-operand instructions.
pub struct Arithmetic {
    /// The second operand may be memory.
    pub from_memory: BySize,
    /// The first operand may be memory, as it may with an immediate.
    pub to_memory: BySize,
    pub immediate: BySize,
    pub short_immediate: BySize,
    pub commutes: bool,
}

pub struct Shift {
    pub by_one: BySize,
    pub by_immediate: BySize,
    pub by_cl: BySize,
}

pub static ADD: Arithmetic = Arithmetic {
    from_memory: BySize([Add_r8_rm8, Add_r16_rm16, Add_r32_rm32, Add_r64_rm64]),
    to_memory: BySize([Add_rm8_r8, Add_rm16_r16, Add_rm32_r32, Add_rm64_r64]),
    immediate: BySize([Add_rm8_imm8, Add_rm16_imm16, Add_rm32_imm32, Add_rm64_imm32]),
    short_immediate: BySize([Add_rm8_imm8, Add_rm16_imm8, Add_rm32_imm8, Add_rm64_imm8]),
    commutes: true,
};
pub static ADD_CARRY: Arithmetic = Arithmetic {
    from_memory: BySize([Adc_r8_rm8, Adc_r16_rm16, Adc_r32_rm32, Adc_r64_rm64]),
    to_memory: BySize([Adc_rm8_r8, Adc_rm16_r16, Adc_rm32_r32, Adc_rm64_r64]),
    immediate: BySize([Adc_rm8_imm8, Adc_rm16_imm16, Adc_rm32_imm32, Adc_rm64_imm32]),
    short_immediate: BySize([Adc_rm8_imm8, Adc_rm16_imm8, Adc_rm32_imm8, Adc_rm64_imm8]),
    commutes: true,
};
pub static SUBTRACT: Arithmetic = Arithmetic {
    from_memory: BySize([Sub_r8_rm8, Sub_r16_rm16, Sub_r32_rm32, Sub_r64_rm64]),
    to_memory: BySize([Sub_rm8_r8, Sub_rm16_r16, Sub_rm32_r32, Sub_rm64_r64]),
    immediate: BySize([Sub_rm8_imm8, Sub_rm16_imm16, Sub_rm32_imm32, Sub_rm64_imm32]),
    short_immediate: BySize([Sub_rm8_imm8, Sub_rm16_imm8, Sub_rm32_imm8, Sub_rm64_imm8]),
    commutes: false,
};
pub static SUBTRACT_BORROW: Arithmetic = Arithmetic {
    from_memory: BySize([Sbb_r8_rm8, Sbb_r16_rm16, Sbb_r32_rm32, Sbb_r64_rm64]),
    to_memory: BySize([Sbb_rm8_r8, Sbb_rm16_r16, Sbb_rm32_r32, Sbb_rm64_r64]),
    immediate: BySize([Sbb_rm8_imm8, Sbb_rm16_imm16, Sbb_rm32_imm32, Sbb_rm64_imm32]),
    short_immediate: BySize([Sbb_rm8_imm8, Sbb_rm16_imm8, Sbb_rm32_imm8, Sbb_rm64_imm8]),
    commutes: false,
};
pub static AND: Arithmetic = Arithmetic {
    from_memory: BySize([And_r8_rm8, And_r16_rm16, And_r32_rm32, And_r64_rm64]),
    to_memory: BySize([And_rm8_r8, And_rm16_r16, And_rm32_r32, And_rm64_r64]),
    immediate: BySize([And_rm8_imm8, And_rm16_imm16, And_rm32_imm32, And_rm64_imm32]),
    short_immediate: BySize([And_rm8_imm8, And_rm16_imm8, And_rm32_imm8, And_rm64_imm8]),
    commutes: true,
};
pub static OR: Arithmetic = Arithmetic {
    from_memory: BySize([Or_r8_rm8, Or_r16_rm16, Or_r32_rm32, Or_r64_rm64]),
    to_memory: BySize([Or_rm8_r8, Or_rm16_r16, Or_rm32_r32, Or_rm64_r64]),
    immediate: BySize([Or_rm8_imm8, Or_rm16_imm16, Or_rm32_imm32, Or_rm64_imm32]),
    short_immediate: BySize([Or_rm8_imm8, Or_rm16_imm8, Or_rm32_imm8, Or_rm64_imm8]),
    commutes: true,
};
pub static XOR: Arithmetic = Arithmetic {
    from_memory: BySize([Xor_r8_rm8, Xor_r16_rm16, Xor_r32_rm32, Xor_r64_rm64]),
    to_memory: BySize([Xor_rm8_r8, Xor_rm16_r16, Xor_rm32_r32, Xor_rm64_r64]),
    immediate: BySize([Xor_rm8_imm8, Xor_rm16_imm16, Xor_rm32_imm32, Xor_rm64_imm32]),
    short_immediate: BySize([Xor_rm8_imm8, Xor_rm16_imm8, Xor_rm32_imm8, Xor_rm64_imm8]),
    commutes: true,
};
pub static COMPARE: Arithmetic = Arithmetic {
    from_memory: BySize([Cmp_r8_rm8, Cmp_r16_rm16, Cmp_r32_rm32, Cmp_r64_rm64]),
    to_memory: BySize([Cmp_rm8_r8, Cmp_rm16_r16, Cmp_rm32_r32, Cmp_rm64_r64]),
    immediate: BySize([Cmp_rm8_imm8, Cmp_rm16_imm16, Cmp_rm32_imm32, Cmp_rm64_imm32]),
    short_immediate: BySize([Cmp_rm8_imm8, Cmp_rm16_imm8, Cmp_rm32_imm8, Cmp_rm64_imm8]),
    commutes: false,
};

pub static SHIFT_LEFT: Shift = Shift {
    by_one: BySize([Shl_rm8_1, Shl_rm16_1, Shl_rm32_1, Shl_rm64_1]),
    by_immediate: BySize([Shl_rm8_imm8, Shl_rm16_imm8, Shl_rm32_imm8, Shl_rm64_imm8]),
    by_cl: BySize([Shl_rm8_CL, Shl_rm16_CL, Shl_rm32_CL, Shl_rm64_CL]),
};
pub static SHIFT_RIGHT: Shift = Shift {
    by_one: BySize([Shr_rm8_1, Shr_rm16_1, Shr_rm32_1, Shr_rm64_1]),
    by_immediate: BySize([Shr_rm8_imm8, Shr_rm16_imm8, Shr_rm32_imm8, Shr_rm64_imm8]),
    by_cl: BySize([Shr_rm8_CL, Shr_rm16_CL, Shr_rm32_CL, Shr_rm64_CL]),
};
pub static SHIFT_RIGHT_SIGNED: Shift = Shift {
    by_one: BySize([Sar_rm8_1, Sar_rm16_1, Sar_rm32_1, Sar_rm64_1]),
    by_immediate: BySize([Sar_rm8_imm8, Sar_rm16_imm8, Sar_rm32_imm8, Sar_rm64_imm8]),
    by_cl: BySize([Sar_rm8_CL, Sar_rm16_CL, Sar_rm32_CL, Sar_rm64_CL]),
};
pub static ROTATE_LEFT: Shift = Shift {
    by_one: BySize([Rol_rm8_1, Rol_rm16_1, Rol_rm32_1, Rol_rm64_1]),
    by_immediate: BySize([Rol_rm8_imm8, Rol_rm16_imm8, Rol_rm32_imm8, Rol_rm64_imm8]),
    by_cl: BySize([Rol_rm8_CL, Rol_rm16_CL, Rol_rm32_CL, Rol_rm64_CL]),
};
pub static ROTATE_RIGHT: Shift = Shift {
    by_one: BySize([Ror_rm8_1, Ror_rm16_1, Ror_rm32_1, Ror_rm64_1]),
    by_immediate: BySize([Ror_rm8_imm8, Ror_rm16_imm8, Ror_rm32_imm8, Ror_rm64_imm8]),
    by_cl: BySize([Ror_rm8_CL, Ror_rm16_CL, Ror_rm32_CL, Ror_rm64_CL]),
};

/// Each zero-extends.
pub static LOAD: BySize = BySize([Movzx_r32_rm8, Movzx_r32_rm16, Mov_r32_rm32, Mov_r64_rm64]);
pub static STORE: BySize = BySize([Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64]);
pub static STORE_IMMEDIATE: BySize = BySize([Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32]);
pub static EXTEND_SIGN_TO_32: BySize = BySize([Movsx_r32_rm8, Movsx_r32_rm16, INVALID, INVALID]);
pub static EXTEND_SIGN_TO_64: BySize = BySize([Movsx_r64_rm8, Movsx_r64_rm16, Movsxd_r64_rm32, INVALID]);
pub static TEST: BySize = BySize([Test_rm8_r8, Test_rm16_r16, Test_rm32_r32, Test_rm64_r64]);
pub static TEST_IMMEDIATE: BySize = BySize([Test_rm8_imm8, Test_rm16_imm16, Test_rm32_imm32, Test_rm64_imm32]);
pub static INCREMENT: BySize = BySize([Inc_rm8, Inc_rm16, Inc_rm32, Inc_rm64]);
pub static DECREMENT: BySize = BySize([Dec_rm8, Dec_rm16, Dec_rm32, Dec_rm64]);
pub static NEGATE: BySize = BySize([Neg_rm8, Neg_rm16, Neg_rm32, Neg_rm64]);
pub static NOT: BySize = BySize([Not_rm8, Not_rm16, Not_rm32, Not_rm64]);
pub static MULTIPLY_FULL: BySize = BySize([Mul_rm8, Mul_rm16, Mul_rm32, Mul_rm64]);
pub static MULTIPLY_FULL_SIGNED: BySize = BySize([Imul_rm8, Imul_rm16, Imul_rm32, Imul_rm64]);
pub static DIVIDE: BySize = BySize([Div_rm8, Div_rm16, Div_rm32, Div_rm64]);
pub static DIVIDE_SIGNED: BySize = BySize([Idiv_rm8, Idiv_rm16, Idiv_rm32, Idiv_rm64]);
pub static EXCHANGE: BySize = BySize([Xchg_rm8_r8, Xchg_rm16_r16, Xchg_rm32_r32, Xchg_rm64_r64]);
pub static EXCHANGE_ADD: BySize = BySize([Xadd_rm8_r8, Xadd_rm16_r16, Xadd_rm32_r32, Xadd_rm64_r64]);
pub static COMPARE_EXCHANGE: BySize = BySize([Cmpxchg_rm8_r8, Cmpxchg_rm16_r16, Cmpxchg_rm32_r32, Cmpxchg_rm64_r64]);

/// Picks between the 32-bit and 64-bit forms of an instruction, or between the float and double ones.
#[inline]
pub fn by_width(width: u8, narrow: Code, wide: Code) -> Code {
    if width == 8 { wide } else { narrow }
}

/// The form that is a byte shorter when the first operand is the accumulator.
#[inline]
pub fn for_accumulator(code: Code) -> Code {
    match code {
        Add_rm32_imm32 => Add_EAX_imm32,
        Add_rm64_imm32 => Add_RAX_imm32,
        And_rm32_imm32 => And_EAX_imm32,
        And_rm64_imm32 => And_RAX_imm32,
        Or_rm32_imm32 => Or_EAX_imm32,
        Or_rm64_imm32 => Or_RAX_imm32,
        Xor_rm32_imm32 => Xor_EAX_imm32,
        Xor_rm64_imm32 => Xor_RAX_imm32,
        Cmp_rm32_imm32 => Cmp_EAX_imm32,
        Cmp_rm64_imm32 => Cmp_RAX_imm32,
        Cmp_rm8_imm8 => Cmp_AL_imm8,
        Test_rm8_imm8 => Test_AL_imm8,
        Test_rm32_imm32 => Test_EAX_imm32,
        other => other,
    }
}

/// In the order of the processor's conditions.
pub static SET: [Code; 16] = [
    Seto_rm8, Setno_rm8, Setb_rm8, Setae_rm8, Sete_rm8, Setne_rm8, Setbe_rm8, Seta_rm8, Sets_rm8, Setns_rm8, Setp_rm8,
    Setnp_rm8, Setl_rm8, Setge_rm8, Setle_rm8, Setg_rm8,
];
pub static MOVE_IF_32: [Code; 16] = [
    Cmovo_r32_rm32,
    Cmovno_r32_rm32,
    Cmovb_r32_rm32,
    Cmovae_r32_rm32,
    Cmove_r32_rm32,
    Cmovne_r32_rm32,
    Cmovbe_r32_rm32,
    Cmova_r32_rm32,
    Cmovs_r32_rm32,
    Cmovns_r32_rm32,
    Cmovp_r32_rm32,
    Cmovnp_r32_rm32,
    Cmovl_r32_rm32,
    Cmovge_r32_rm32,
    Cmovle_r32_rm32,
    Cmovg_r32_rm32,
];
pub static MOVE_IF_64: [Code; 16] = [
    Cmovo_r64_rm64,
    Cmovno_r64_rm64,
    Cmovb_r64_rm64,
    Cmovae_r64_rm64,
    Cmove_r64_rm64,
    Cmovne_r64_rm64,
    Cmovbe_r64_rm64,
    Cmova_r64_rm64,
    Cmovs_r64_rm64,
    Cmovns_r64_rm64,
    Cmovp_r64_rm64,
    Cmovnp_r64_rm64,
    Cmovl_r64_rm64,
    Cmovge_r64_rm64,
    Cmovle_r64_rm64,
    Cmovg_r64_rm64,
];
