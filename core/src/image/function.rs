//! A compiled function: plain data, from which any object format can be written.

use super::debug::Description;
use super::{FixupKind, Register, RegisterSet, Unwind};
use crate::ir::{Exceptions, HandlerId, LabelId, SymbolId};

#[derive(Clone, Debug, Default)]
pub struct CompiledFunction {
    pub code: Vec<u8>,
    /// In rising order. While there are any, the code and all offsets in it are provisional.
    pub holes: Vec<super::Hole>,
    pub alignment: u32,
    /// In rising order of offset.
    pub relocations: Vec<Relocation>,
    pub constants: Vec<PoolConstant>,
    /// Each table's targets, as offsets in `code`. An entry is stored as 32 bits: its target less the table's address.
    pub jump_tables: Vec<Vec<u32>>,
    /// Where each label of the function lies. A label that is missing is unreachable, and may lie anywhere in it.
    pub labels: Vec<(LabelId, u32)>,
    pub unwind: Unwind,
    /// The invokes, in rising order. An exception passes through the rest of the function.
    pub call_sites: Vec<CallSite>,
    pub exceptions: Exceptions,
    pub frame: FrameSummary,
    /// The calls whose callees do not follow C's convention, or that a Go function makes, in rising order.
    pub foreign_calls: Vec<CallRecord>,
    /// Where each call that may return twice returns to.
    pub second_returns: Vec<u32>,
    /// In rising order.
    pub stack_maps: Vec<StackMap>,
    /// For a Go function that makes calls or checks its stack.
    pub pointer_map: Option<Box<PointerMap>>,
    pub debug: Option<Box<Description>>,
    pub padding: Option<Box<Padding>>,
    /// A routine that it calls and that each object supplies, with the way to make it.
    pub thunk: Option<(SymbolId, fn() -> CompiledFunction)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u32,
    pub kind: FixupKind,
    pub target: RelocationTarget,
    /// On x86-64 it includes the distance from the field to the end of the instruction.
    pub addend: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    Symbol(SymbolId),
    Label(LabelId),
    /// An index in `constants`.
    Constant(u32),
    /// An index in `jump_tables`.
    JumpTable(u32),
}

/// The low `size` bytes of `bits`, aligned to `size`, which is 4, 8, 16 or 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolConstant {
    pub bits: [u128; 2],
    pub size: u8,
}

impl PoolConstant {
    pub fn bytes(&self) -> Vec<u8> {
        self.bits.map(u128::to_le_bytes).as_flattened()[..usize::from(self.size)].to_vec()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub start: u32,
    pub end: u32,
    pub landing_pad: u32,
    pub handler: HandlerId,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FrameSummary {
    /// What the function promises its callers, unless that is what C promises.
    pub convention: Option<ConventionSummary>,
    /// From the CFA down to the stack pointer, without what is allocated at run time.
    pub size: u32,
    /// The frame is realigned, or grows at run time.
    pub is_variable: bool,
    /// The function runs on a goroutine's stack and does not check it.
    pub is_nosplit: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ConventionSummary {
    pub preserved: RegisterSet,
    pub stack_alignment: u32,
    /// The bytes of arguments that the callee removes, if its convention has it remove them.
    pub popped: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct CallRecord {
    pub return_offset: u32,
    pub callee: ConventionSummary,
}

/// Offsets count up from the stack pointer at a call.
#[derive(Clone, Debug)]
pub struct PointerMap {
    /// What they count from instead, and then they are signed.
    pub base: Option<Register>,
    /// The locals and stack arguments that hold pointers at every call but the stack check's.
    pub pointers: Vec<u32>,
    /// In rising order.
    pub sites: Vec<PointerSite>,
}

#[derive(Clone, Debug)]
pub struct PointerSite {
    pub return_offset: u32,
    /// The call to `morestack`, at which the function has no frame.
    pub is_stack_check: bool,
    pub pointers: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct StackMap {
    pub id: u64,
    pub offset: u32,
    pub locations: Vec<StackMapLocation>,
    /// The registers that code patched in here must leave alone.
    pub live_out: RegisterSet,
}

#[derive(Clone, Copy, Debug)]
pub enum StackMapLocation {
    Register {
        register: Register,
        size: u16,
    },
    /// The value is this address.
    Direct {
        base: Register,
        offset: i32,
    },
    /// The value lies at this address.
    Indirect {
        base: Register,
        offset: i32,
        size: u16,
    },
    Constant(i64),
}

/// No-operations for a tracer to overwrite.
#[derive(Clone, Debug)]
pub struct Padding {
    /// Those that lie just before the function's symbol.
    pub prefix: Vec<u8>,
    /// Where the others start in its code.
    pub offset: u32,
}
