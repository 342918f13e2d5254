//! Instructions that legalization chooses itself (`Opcode::Native`): those on vectors, and the target's builtins.
//!
//! Each is a word that only its target's encoder reads, and a form that tells selection how it uses registers.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct NativeForm: u8 {
        /// The first operand is overwritten with the result.
        const TIED = 1;
        /// The two operands may change places.
        const COMMUTES = 2;
        /// The last operand may be 16 aligned bytes of memory.
        const READS_MEMORY = 4;
        /// No instruction at all: a float and the first lane of a vector are the same register.
        const MOVE = 8;
    }
}

/// An x86-64 instruction: its code, then an 8-bit immediate, then whether it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SseWord(pub u32);

impl SseWord {
    pub fn code(self) -> iced_x86::Code {
        iced_x86::Code::try_from(usize::from(self.0 as u16)).expect("the word was made from a code")
    }

    pub fn immediate(self) -> Option<u8> {
        (self.0 >> 24 != 0).then_some((self.0 >> 16) as u8)
    }
}

impl From<iced_x86::Code> for SseWord {
    fn from(code: iced_x86::Code) -> SseWord {
        SseWord(code as u32)
    }
}

impl From<(iced_x86::Code, u8)> for SseWord {
    fn from((code, immediate): (iced_x86::Code, u8)) -> SseWord {
        SseWord(code as u32 | u32::from(immediate) << 16 | 1 << 24)
    }
}
