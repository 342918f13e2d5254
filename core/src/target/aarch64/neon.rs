//! The encodings of AArch64's vector instructions and builtins, with the register fields left zero.

use crate::ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NeonWord(pub u32);

impl NeonWord {
    const fn with(self, bits: u32) -> NeonWord {
        NeonWord(self.0 | bits)
    }

    /// On all 128 bits; for an instruction that widens or narrows, on the high half.
    pub const fn full(self) -> NeonWord {
        self.full_if(true)
    }

    pub const fn full_if(self, is_full: bool) -> NeonWord {
        self.with((is_full as u32) << 30)
    }

    /// Sets the lane size alone.
    pub const fn lanes(self, ty: Type) -> NeonWord {
        let size = ty.bits().trailing_zeros() - if ty.is_float() { 5 } else { 3 };
        self.with(size << 22)
    }

    /// On a vector of 64 or 128 bits.
    pub const fn on(self, ty: Type) -> NeonWord {
        self.lanes(ty).full_if(ty.total_bits() > 64)
    }

    /// For a shift by an immediate of lanes `bits` wide; the narrow side's, if it widens or narrows.
    pub const fn left_by(self, bits: u32, amount: u32) -> NeonWord {
        self.with((bits + amount) << 16)
    }

    pub const fn right_by(self, bits: u32, amount: u32) -> NeonWord {
        self.with((2 * bits - amount) << 16)
    }

    /// For `DUP`, `INS` and `UMOV`.
    pub const fn lane(self, bits: u32, index: u8) -> NeonWord {
        self.with(((2 * index as u32 + 1) * (bits / 8)) << 16)
    }

    /// For `INS_LANE`.
    pub const fn source_lane(self, bits: u32, index: u8) -> NeonWord {
        self.with((index as u32 * (bits / 8)) << 11)
    }

    /// For `EXT`.
    pub const fn starting_at(self, byte: u8) -> NeonWord {
        self.full().with((byte as u32) << 11)
    }
}

const U: u32 = 1 << 29;
/// Tells the two float instructions of one opcode apart.
const A: u32 = 1 << 23;
const S1: u32 = 1 << 22;

/// Declares each class of the architecture's manual: its fixed bits, the place of its opcode, and its members.
macro_rules! words {
    ($($class:ident: $base:literal, $shift:literal { $($name:ident = $opcode:literal $(| $extra:ident)*,)* })*) => {
        $($(pub const $name: NeonWord = NeonWord($base | $opcode << $shift $(| $extra)*);)*)*

        #[cfg(test)]
        const ALL: &[(&str, &str, NeonWord)] = &[$($((stringify!($class), stringify!($name), $name),)*)*];
    };
}

words! {
    bitwise: 0x0e20_1c00, 22 {
        AND = 0, BIC = 1, ORR = 2, EOR = 0 | U, BSL = 1 | U,
    }
    three_same: 0x0e20_0400, 11 {
        SQADD = 1, UQADD = 1 | U, URHADD = 2 | U, SQSUB = 5, UQSUB = 5 | U, CMGT = 6, CMHI = 6 | U, CMGE = 7,
        CMHS = 7 | U, SSHL = 8, USHL = 8 | U, SMAX = 12, UMAX = 12 | U, SMIN = 13, UMIN = 13 | U, ADD = 16,
        SUB = 16 | U, CMTST = 17, CMEQ = 17 | U, MUL = 19, ADDP = 23,
    }
    three_same_float: 0x0e20_0400, 11 {
        FMAXNM = 24, FMINNM = 24 | A, FMLA = 25, FADD = 26, FSUB = 26 | A, FMUL = 27 | U, FCMEQ = 28, FCMGE = 28 | U,
        FCMGT = 28 | U | A, FMAX = 30, FMIN = 30 | A, FDIV = 31 | U,
    }
    three_different: 0x0e20_0000, 12 {
        SADDL = 0, UADDL = 0 | U, SADDW = 1, UADDW = 1 | U, SSUBL = 2, USUBL = 2 | U, SSUBW = 3, USUBW = 3 | U,
        SMULL = 12, UMULL = 12 | U,
    }
    two_registers: 0x0e20_0800, 12 {
        REV64 = 0, REV32 = 0 | U, REV16 = 1, UADDLP = 2 | U, CLZ = 4 | U, CNT = 5, MVN = 5 | U, RBIT = 5 | U | S1,
        CMEQ_ZERO = 9, CMLT_ZERO = 10, ABS = 11, NEG = 11 | U, XTN = 18, SQXTUN = 18 | U, SQXTN = 20, FCVTN = 22 | S1,
        FCVTL = 23 | S1,
    }
    two_registers_float: 0x0e20_0800, 12 {
        FRINTN = 24, FRINTA = 24 | U, FRINTP = 24 | A, FRINTM = 25, FRINTX = 25 | U, FRINTZ = 25 | A,
        FRINTI = 25 | U | A, FCVTZS = 27 | A, FCVTZU = 27 | U | A, SCVTF = 29, UCVTF = 29 | U, FSQRT = 31 | U | A,
    }
    across_lanes: 0x0e30_0800, 12 {
        SMAXV = 10, UMAXV = 10 | U, SMINV = 26, UMINV = 26 | U, ADDV = 27, FMAXNMV = 12 | U, FMINNMV = 12 | U | A,
        FMAXV = 15 | U, FMINV = 15 | U | A,
    }
    shift_immediate: 0x0f00_0400, 11 {
        SSHR = 0, USHR = 0 | U, SHL = 10, SSHLL = 20, USHLL = 20 | U,
    }
    permute: 0x0e00_0800, 12 {
        UZP1 = 1, TRN1 = 2, ZIP1 = 3, UZP2 = 5, TRN2 = 6, ZIP2 = 7,
    }
    table: 0x0e00_0000, 12 {
        TBL = 0, TBX = 1, EXT = 0 | U,
    }
    copy: 0x0e00_0400, 11 {
        DUP_LANE = 0, DUP_GENERAL = 1, UMOV = 7,
    }
    insert: 0x4e00_0400, 11 {
        INS_LANE = 0 | U, INS_GENERAL = 3,
    }
    whole: 0, 0 {
        FMOV_FROM_W = 0x1e27_0000, FMOV_FROM_X = 0x9e67_0000,
    }
}

#[cfg(test)]
mod tests {
    use yaxpeax_arch::{Decoder, U8Reader};
    use yaxpeax_arm::armv8::a64::InstDecoder;

    use super::*;

    /// With registers 0, 1 and, if the instruction has a third, 2.
    fn decode(word: NeonWord, has_third: bool) -> Option<String> {
        let bytes = (word.0 | 1 << 5 | u32::from(has_third) << 17).to_le_bytes();
        InstDecoder::default().decode(&mut U8Reader::new(&bytes)).ok().map(|instruction| instruction.to_string())
    }

    #[test]
    fn each_word_decodes_to_its_name() {
        for &(class, name, word) in ALL {
            let sized = match class {
                "shift_immediate" => word.left_by(16, 3),
                "copy" | "insert" => word.lane(16, 1),
                "across_lanes" => word.full(),
                _ => word,
            };
            let has_third = class.starts_with("three") || matches!(class, "bitwise" | "permute" | "table");
            let text = decode(sized, has_third).unwrap_or_else(|| panic!("{name} does not decode"));
            // The decoder prints these three by an alias.
            let is_move = matches!(name, "INS_LANE" | "INS_GENERAL" | "DUP_LANE");
            let expected = if is_move { "mov".into() } else { name.split('_').next().unwrap().to_lowercase() };
            assert_eq!(text.split(' ').next().unwrap(), expected, "{name} is {text}");
        }
    }

    #[test]
    fn fields_land_in_their_places() {
        let cases = [
            (ADD.on(Type::I16.vector(8)), true, "add v0.8h, v1.8h, v2.8h"),
            (UMAX.on(Type::I32.vector(2)), true, "umax v0.2s, v1.2s, v2.2s"),
            (FSUB.on(Type::DOUBLE.vector(2)), true, "fsub v0.2d, v1.2d, v2.2d"),
            (UADDW.lanes(Type::I8).full(), true, "uaddw2 v0.8h, v1.8h, v2.16b"),
            (SSHR.right_by(32, 5).full(), false, "sshr v0.4s, v1.4s, #0x5"),
            (SHL.left_by(64, 63).full(), false, "shl v0.2d, v1.2d, #0x3f"),
            (INS_LANE.lane(32, 3).source_lane(32, 2), false, "mov v0.s[3], v1.s[2]"),
            (UMOV.lane(8, 15), false, "umov w0, v1.b[15]"),
            (EXT.starting_at(11), true, "ext v0.16b, v1.16b, v2.16b, #0xb"),
        ];
        for (word, has_third, expected) in cases {
            assert_eq!(decode(word, has_third).as_deref(), Some(expected));
        }
    }
}
