//! The steps that build and remove a frame, and the unwind rows that follow from them.

use super::{FixupTarget, Place, Register, RegisterSet};

/// One or two registers of one class, side by side on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub first: Register,
    pub second: Option<Register>,
    pub width: u8,
    /// From the stack pointer, wrapping below it; 0 whenever `moves_by` is not.
    pub offset: u32,
    /// The stack pointer goes down by this before a save, and up by it after a restore.
    pub moves_by: u32,
}

/// In the code for a step, only the last instruction changes the unwind state. No step touches a register that the
/// allocator may use, except that one it names; steps may change the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameStep {
    SignReturnAddress,
    AuthenticateReturnAddress,
    /// Copies the link register to the stack of return addresses, which grows up from this register.
    PushShadowStack(Register),
    PopShadowStack(Register),
    Save(Transfer),
    Restore(Transfer),
    Allocate(u32),
    Release(u32),
    /// Copies the stack pointer.
    SetFramePointer,
    /// Points the frame pointer at the word below the stack pointer, as Go does on AArch64.
    SetLowFramePointer,
    SetBasePointer,
    /// Rounds the stack pointer down to this alignment.
    Realign(u32),
    /// Sets the stack pointer to this many bytes below the frame pointer.
    RecoverStackPointer(u32),
    /// Touches the word at the stack pointer.
    Probe,
    /// Sets `Machine::probe_register` to this many bytes below the stack pointer.
    SetProbeLimit(u32),
    /// Allocates and probes `interval` bytes at a time, `total` in all, until the stack pointer is at the limit.
    ProbeLoop {
        interval: u32,
        total: u32,
    },
    /// Has the platform's routine probe this many bytes below the stack pointer.
    ProbeAhead(u32),
    /// Loads Go's goroutine from thread-local storage.
    LoadGoroutine(Register),
    /// Clears a float register.
    Zero(Register),
}

#[derive(Clone, Debug, Default)]
pub struct Unwind {
    /// The steps of the prologue, each with the offset at which its code ends.
    pub prologue: Vec<(u32, FrameStep)>,
    /// Where each register lies while it is saved, as an offset from the CFA.
    pub saves: Vec<(Register, i32)>,
    /// The state from each offset on, in rising order. Before the first, it is the state at any function's entry.
    pub rows: Vec<(u32, UnwindRow)>,
    pub traits: FrameTraits,
    /// What `.cfi` directives in inline assembly add to the rows, in rising order.
    pub inline_rules: Vec<InlineRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnwindRow {
    pub cfa_register: Register,
    pub cfa_offset: i32,
    /// The registers whose callers' values are in the frame now.
    pub saved: RegisterSet,
    pub return_address_signed: bool,
    /// The register that is one word above its caller's value.
    pub shadow_stack: Option<Register>,
}

#[derive(Clone, Debug)]
pub struct InlineRule {
    pub offset: u32,
    /// How many of the rows come before it. Some of those after it may have the same offset.
    pub rows_before: usize,
    pub rule: FrameRule,
}

/// One entry of an unwind table, as `.cfi` directives would give it.
#[derive(Clone, Debug)]
pub struct FrameEntry {
    pub start: Place,
    pub size: u32,
    pub traits: FrameTraits,
    pub personality: Option<FramePointer>,
    pub exception_table: Option<FramePointer>,
    /// Each with the offset from which it holds, in rising order.
    pub rules: Vec<(u32, FrameRule)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FrameTraits {
    pub signs_with_b_key: bool,
    /// A signal handler returns to this code.
    pub is_signal: bool,
    /// It does not start with the state at any function's entry.
    pub starts_empty: bool,
    /// The code may lie more than 2 GiB from its entry.
    pub is_far: bool,
    /// In place of the architecture's.
    pub return_address_column: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FramePointer {
    /// A `DW_EH_PE` value, of 4 or 8 bytes.
    pub encoding: u8,
    pub target: FixupTarget,
    pub addend: i64,
}

/// A change to the unwind state. Registers have DWARF's numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FrameRule {
    Cfa(u16, i32),
    CfaRegister(u16),
    CfaOffset(i32),
    AdjustCfaOffset(i32),
    /// The register is saved at this offset from the CFA.
    Offset(u16, i32),
    OffsetFromCfaRegister(u16, i32),
    /// The register's value is the CFA plus this.
    ValueOffset(u16, i32),
    /// The first register is saved in the second.
    Register(u16, u16),
    Restore(u16),
    Undefined(u16),
    SameValue(u16),
    RememberState,
    RestoreState,
    NegateReturnAddressState,
    /// Instructions of DWARF's, as they are.
    Escape(Box<[u8]>),
}
