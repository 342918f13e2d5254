//! One step of a prologue as Windows' unwinder reads it. See "x64 exception handling" in Microsoft's documentation.

/// Registers are numbered as in instructions. Sizes and offsets are in bytes.
#[derive(Clone, Copy, Debug)]
pub enum UnwindCode {
    Push(u8),
    Allocate(u32),
    SetFramePointer,
    SaveInteger(u8, u32),
    SaveVector(u8, u32),
    PushMachineFrame { has_error_code: bool },
}

impl UnwindCode {
    /// The first byte of the record that holds the codes is the version, with a flag for each time its handler is called.
    pub const VERSION: u8 = 1;
    pub const HANDLER_CATCHES: u8 = 1 << 3;
    pub const HANDLER_CLEANS_UP: u8 = 2 << 3;

    /// What follows the offset of the instruction's end.
    pub fn bytes(self) -> Vec<u8> {
        let head = |operation: u8, detail: u8| operation | detail << 4;
        // A number takes one slot if it fits when scaled, and otherwise two.
        let with_number = |near: u8, far: u8, number: u32, scale: u32| match u16::try_from(number / scale) {
            Ok(scaled) => [&[near][..], &scaled.to_le_bytes()].concat(),
            Err(_) => [&[far][..], &number.to_le_bytes()].concat(),
        };
        match self {
            UnwindCode::Push(register) => vec![head(0, register)],
            UnwindCode::Allocate(bytes @ ..=128) => vec![head(2, (bytes / 8 - 1) as u8)],
            UnwindCode::Allocate(bytes) => with_number(head(1, 0), head(1, 1), bytes, 8),
            UnwindCode::SetFramePointer => vec![head(3, 0)],
            UnwindCode::SaveInteger(register, offset) => with_number(head(4, register), head(5, register), offset, 8),
            UnwindCode::SaveVector(register, offset) => with_number(head(8, register), head(9, register), offset, 16),
            UnwindCode::PushMachineFrame { has_error_code } => vec![head(10, has_error_code.into())],
        }
    }
}
