//! The word of an `Opcode::Native`: an instruction that legalization has chosen.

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
