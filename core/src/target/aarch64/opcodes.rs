//! The scalar instructions. Each is given in its 32-bit or single-precision form, if it has one.

use super::instruction::{Op, SETS_FLAGS};
use crate::codegen::machine::{Class, InstructionFlags};

const READS_FLAGS: InstructionFlags = InstructionFlags::READS_FLAGS;
const VOLATILE: InstructionFlags = InstructionFlags::VOLATILE;

/// Defines one [`Op`] a line: its name, word, form, flags, and its text with the registers 1, 2, 3 and 4, which
/// a test compares with a disassembler's.
macro_rules! opcodes {
    ($($name:ident = $word:literal $form:ident $($flag:ident)* $text:literal;)*) => {
        $(pub const $name: $crate::target::aarch64::instruction::Op = $crate::target::aarch64::instruction::Op {
            word: $word,
            form: $crate::target::aarch64::instruction::Form::$form,
            flags: $crate::codegen::machine::InstructionFlags::empty()$(.union($flag))*,
        };)*

        #[test]
        fn every_word_decodes_to_its_text() {
            $crate::target::aarch64::encode::tests::assert_decodes(&[$(($name, $text),)*]);
        }
    };
}

opcodes! {
    ADD = 0x0b00_0000 Binary "add w1, w2, w3";
    ADDS = 0x2b00_0000 Binary SETS_FLAGS "adds w1, w2, w3";
    SUB = 0x4b00_0000 Binary "sub w1, w2, w3";
    SUBS = 0x6b00_0000 Binary SETS_FLAGS "subs w1, w2, w3";
    ADC = 0x1a00_0000 Binary READS_FLAGS "adc w1, w2, w3";
    SBC = 0x5a00_0000 Binary READS_FLAGS "sbc w1, w2, w3";
    AND = 0x0a00_0000 Binary "and w1, w2, w3";
    ORR = 0x2a00_0000 Binary "orr w1, w2, w3";
    EOR = 0x4a00_0000 Binary "eor w1, w2, w3";
    ANDS = 0x6a00_0000 Binary SETS_FLAGS "ands w1, w2, w3";
    MOVN = 0x1280_0000 Nullary "mov w1, #0xffffffff";
    MOVZ = 0x5280_0000 Nullary "mov w1, #0x0";
    MOVK = 0x7280_0000 Nullary "movk w1, #0x0";
    ADR = 0x1000_0000 Nullary "adr x1, $+0x0";
    LDR_LITERAL = 0x5800_0000 Nullary "ldr x1, $+0x0";
    ADRP = 0x9000_0000 Nullary "adrp x1, $+0x0";

    SBFM = 0x1300_0000 Unary "sbfx w1, w2, #0x0, #0x1";
    UBFM = 0x5300_0000 Unary "ubfx w1, w2, #0x0, #0x1";
    BFM = 0x3300_0000 UnaryInPlace "bfxil w1, w2, #0x0, #0x1";
    EXTR = 0x1380_0000 Binary "extr w1, w2, w3, #0x0";
    LSLV = 0x1ac0_2000 Binary "lsl w1, w2, w3";
    LSRV = 0x1ac0_2400 Binary "lsr w1, w2, w3";
    ASRV = 0x1ac0_2800 Binary "asr w1, w2, w3";
    RORV = 0x1ac0_2c00 Binary "ror w1, w2, w3";
    RBIT = 0x5ac0_0000 Unary "rbit w1, w2";
    REV_32 = 0x5ac0_0800 Unary "rev w1, w2";
    REV_64 = 0xdac0_0c00 Unary "rev x1, x2";
    CLZ = 0x5ac0_1000 Unary "clz w1, w2";

    UDIV = 0x1ac0_0800 Binary "udiv w1, w2, w3";
    SDIV = 0x1ac0_0c00 Binary "sdiv w1, w2, w3";
    MADD = 0x1b00_0000 Ternary "madd w1, w2, w3, w4";
    MSUB = 0x1b00_8000 Ternary "msub w1, w2, w3, w4";
    SMADDL = 0x9b20_0000 Ternary "smaddl x1, w2, w3, x4";
    SMSUBL = 0x9b20_8000 Ternary "smsubl x1, w2, w3, x4";
    UMADDL = 0x9ba0_0000 Ternary "umaddl x1, w2, w3, x4";
    UMSUBL = 0x9ba0_8000 Ternary "umsubl x1, w2, w3, x4";
    SMULH = 0x9b40_7c00 Binary "smulh x1, x2, x3";
    UMULH = 0x9bc0_7c00 Binary "umulh x1, x2, x3";

    CSEL = 0x1a80_0000 Binary READS_FLAGS "csel w1, w2, w3, eq";
    CSINC = 0x1a80_0400 Binary READS_FLAGS "csinc w1, w2, w3, eq";
    CSINV = 0x5a80_0000 Binary READS_FLAGS "csinv w1, w2, w3, eq";
    CSNEG = 0x5a80_0400 Binary READS_FLAGS "csneg w1, w2, w3, eq";
    CCMP = 0x7a40_0000 Compares READS_FLAGS SETS_FLAGS "ccmp w1, w2, #0x0, eq";
    CCMP_IMMEDIATE = 0x7a40_0800 Consumes READS_FLAGS SETS_FLAGS "ccmp w1, #0x0, #0x0, eq";

    FMUL = 0x1e20_0800 Binary "fmul s1, s2, s3";
    FDIV = 0x1e20_1800 Binary "fdiv s1, s2, s3";
    FADD = 0x1e20_2800 Binary "fadd s1, s2, s3";
    FSUB = 0x1e20_3800 Binary "fsub s1, s2, s3";
    FMAX = 0x1e20_4800 Binary "fmax s1, s2, s3";
    FMIN = 0x1e20_5800 Binary "fmin s1, s2, s3";
    FMAXNM = 0x1e20_6800 Binary "fmaxnm s1, s2, s3";
    FMINNM = 0x1e20_7800 Binary "fminnm s1, s2, s3";
    FMADD = 0x1f00_0000 Ternary "fmadd s1, s2, s3, s4";
    FMSUB = 0x1f00_8000 Ternary "fmsub s1, s2, s3, s4";
    FNMADD = 0x1f20_0000 Ternary "fnmadd s1, s2, s3, s4";
    FNMSUB = 0x1f20_8000 Ternary "fnmsub s1, s2, s3, s4";
    FMOV = 0x1e20_4000 Unary "fmov s1, s2";
    FABS = 0x1e20_c000 Unary "fabs s1, s2";
    FNEG = 0x1e21_4000 Unary "fneg s1, s2";
    FSQRT = 0x1e21_c000 Unary "fsqrt s1, s2";
    FRINTN = 0x1e24_4000 Unary "frintn s1, s2";
    FRINTP = 0x1e24_c000 Unary "frintp s1, s2";
    FRINTM = 0x1e25_4000 Unary "frintm s1, s2";
    FRINTZ = 0x1e25_c000 Unary "frintz s1, s2";
    FRINTA = 0x1e26_4000 Unary "frinta s1, s2";
    FRINTX = 0x1e27_4000 Unary "frintx s1, s2";
    FRINTI = 0x1e27_c000 Unary "frinti s1, s2";
    FCMP = 0x1e20_2000 Compares SETS_FLAGS "fcmp s1, s2";
    FCMPE = 0x1e20_2010 Compares SETS_FLAGS "fcmpe s1, s2";
    FCMP_ZERO = 0x1e20_2008 Consumes SETS_FLAGS "fcmp s1, #0.0";
    FCCMP = 0x1e20_0400 Compares READS_FLAGS SETS_FLAGS "fccmp s1, s2, #0x0, eq";
    FCSEL = 0x1e20_0c00 Binary READS_FLAGS "fcsel s1, s2, s3, eq";
    FMOV_IMMEDIATE = 0x1e20_1000 Nullary "fmov s1, #2.0";
    FMOV_TO_INTEGER = 0x1e26_0000 Unary "fmov w1, s2";
    FMOV_FROM_INTEGER = 0x1e27_0000 Unary "fmov s1, w2";
    FMOV_TO_UPPER_HALF = 0x9eaf_0000 Unary "fmov v1.d[1], x2";
    SCVTF = 0x1e22_0000 Unary "scvtf s1, w2";
    UCVTF = 0x1e23_0000 Unary "ucvtf s1, w2";
    FCVTZS = 0x1e38_0000 Unary "fcvtzs w1, s2";
    FCVTZU = 0x1e39_0000 Unary "fcvtzu w1, s2";
    FCVT_TO_DOUBLE = 0x1e22_c000 Unary "fcvt d1, s2";
    FCVT_TO_HALF = 0x1e23_c000 Unary "fcvt h1, s2";
    FCVT_DOUBLE_TO_SINGLE = 0x1e62_4000 Unary "fcvt s1, d2";
    FCVT_HALF_TO_SINGLE = 0x1ee2_4000 Unary "fcvt s1, h2";
    FCVT_HALF_TO_DOUBLE = 0x1ee2_c000 Unary "fcvt d1, h2";

    VECTOR_ORR = 0x4ea0_1c00 Binary "orr v1.16b, v2.16b, v3.16b";
    VECTOR_IMMEDIATE = 0x4f00_0400 Nullary "movi v1.4s, #0x0";
    BSL = 0x6e60_1c00 BinaryInPlace "bsl v1.16b, v2.16b, v3.16b";
    BIT_8B = 0x2ea0_1c00 BinaryInPlace "bit v1.8b, v2.8b, v3.8b";
    DUP_2D = 0x4e08_0c00 Unary "dup v1.2d, x2";
    CNT_8B = 0x0e20_5800 Unary "cnt v1.8b, v2.8b";
    ADDV_8B = 0x0e31_b800 Unary "addv b1, v2.8b";

    LDR = 0x3940_0000 Unary "ldrb w1, [x2]";
    LDRS_32 = 0x39c0_0000 Unary "ldrsb w1, [x2]";
    LDRS_64 = 0x3980_0000 Unary "ldrsb x1, [x2]";
    STR = 0x3900_0000 Stores "strb w1, [x2]";
    PRFM = 0xf980_0000 Consumes VOLATILE "prfm pldl1keep, [x1]";
    LDAR = 0x08df_fc00 Unary VOLATILE "ldarb w1, [x2]";
    STLR = 0x089f_fc00 Stores VOLATILE "stlrb w1, [x2]";
    LDXR = 0x085f_7c00 Unary "ldxrb w1, [x2]";
    STXR = 0x0800_7c00 StoresIndexed "stxrb w3, w1, [x2]";
    LDXP = 0xc87f_0000 Pair "ldxp x1, x2, [x3]";
    STXP = 0xc820_0000 Ternary "stxp w3, x1, x4, [x2]";
    CAS = 0x08a0_7c00 StoresIndexed "casb w3, w1, [x2]";
    CASP_X0_X4 = 0x4820_7c04 Consumes "casp x0, x1, x4, x5, [x1]";
    LDADD = 0x3820_0000 Binary VOLATILE "ldaddb w3, w1, [x2]";
    LDCLR = 0x3820_1000 Binary VOLATILE "ldclrb w3, w1, [x2]";
    LDEOR = 0x3820_2000 Binary VOLATILE "ldeorb w3, w1, [x2]";
    LDSET = 0x3820_3000 Binary VOLATILE "ldsetb w3, w1, [x2]";
    LDSMAX = 0x3820_4000 Binary VOLATILE "ldsmaxb w3, w1, [x2]";
    LDSMIN = 0x3820_5000 Binary VOLATILE "ldsminb w3, w1, [x2]";
    LDUMAX = 0x3820_6000 Binary VOLATILE "ldumaxb w3, w1, [x2]";
    LDUMIN = 0x3820_7000 Binary VOLATILE "lduminb w3, w1, [x2]";
    SWP = 0x3820_8000 Binary VOLATILE "swpb w3, w1, [x2]";

    B = 0x1400_0000 Bare "b $+0x0";
    BL = 0x9400_0000 Bare "bl $+0x0";
    B_IF = 0x5400_0000 Bare READS_FLAGS "b.eq $+0x0";
    CBZ = 0x3400_0000 Nullary "cbz w1, $+0x0";
    TBZ = 0x3600_0000 Nullary "tbz w1, #0x0, $+0x0";
    BR = 0xd61f_0000 Consumes "br x1";
    BLR = 0xd63f_0000 Consumes "blr x1";
    RET = 0xd65f_03c0 Bare "ret";

    BRK = 0xd420_0000 Bare VOLATILE "brk #0x0";
    HINT = 0xd503_201f Bare VOLATILE "nop";
    DSB = 0xd503_309f Bare VOLATILE "ssbb";
    DMB = 0xd503_30bf Bare VOLATILE "dmb #0";
    ISB = 0xd503_30df Bare VOLATILE "isb #0x0";
    XPACLRI = 0xd503_20ff Bare "xpaclri";
    PACIASP = 0xd503_233f Bare "paciasp";
    PACIBSP = 0xd503_237f Bare "pacibsp";
    AUTIASP = 0xd503_23bf Bare "autiasp";
    AUTIBSP = 0xd503_23ff Bare "autibsp";
    BTI_C = 0xd503_245f Bare "hint #0x22";
    BTI_J = 0xd503_249f Bare "hint #0x24";
    READ_THREAD_POINTER = 0xd53b_d040 Nullary "mrs x1, tpidr_el0";
    READ_COUNTER = 0xd53b_e040 Nullary VOLATILE "mrs x1, cntvct_el0";
    WRITE_FLOAT_CONTROL = 0xd51b_4400 Writes VOLATILE "msr s3_3_c4_c4_0, x1";
    READ_FLOAT_CONTROL = 0xd53b_4400 Nullary VOLATILE "mrs x1, s3_3_c4_c4_0";
}

/// `LDR` or `STR` for `bytes` bytes of a register of this class.
#[inline]
pub fn access(op: Op, class: Class, bytes: u8) -> Op {
    match class {
        Class::Integer => op.sized(bytes),
        Class::Float if bytes == 16 => op.with(1 << 26 | 1 << 23),
        Class::Float => op.sized(bytes).with(1 << 26),
    }
}
