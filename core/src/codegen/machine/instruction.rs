//! Machine instructions. The operations that shared passes make or must understand are named here; the rest are the
//! target's own.

use crate::ir::{LabelId, Origin, Slot, SymbolId};

/// Each comment gives the operands in order, then after a semicolon the other fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Encodes as nothing. Has no operands.
    Nothing,
    /// destination, source of the same class; `width`. Dropped when both get one register.
    Move,
    /// Two registers of one class, which exchange their contents. Only after allocation.
    Swap,
    /// destination; `wide_immediate()`, `width`. In a float register, the constant is zero or one that
    /// `Machine::is_float_immediate` accepts.
    Constant,
    /// destination; `anchor`, `displacement`.
    Address,
    /// destination, then a base if there is no anchor; `anchor`, `displacement`, `width`. Zero-extends. Any
    /// displacement, and any width that is a power of two.
    Load,
    /// source, then a base if there is no anchor; as `Load`.
    Store,
    /// No operands; from the slot in `immediate` to the slot in `anchor`, `width` bytes. Only after allocation.
    CopySlot,
    /// No operands; computes the recipe in `immediate` into the slot in `anchor`, `width` bytes. Only after allocation.
    StoreRecipe,

    /// Fixed definitions of the values that are in registers when the block is entered. It opens a block that has no
    /// parameters and at most one predecessor, and nothing may be put before it, on the edge or in the block.
    Receive,
    /// The callee unless `anchor` names it, then fixed uses and fixed definitions; `clobbers`. As an invoke it ends
    /// its block, defines nothing, has its handler in `immediate`, and both its successors open with `Receive`. A
    /// `displacement` names one of `RuntimeFacts::calls`, and `condition` may be `DISPATCHED`.
    Call,
    /// source, pushed on the x87 stack; `width` is 4, 8 or 10, and `anchor` a scratch slot.
    PushFloatStack,
    /// destination, popped from the x87 stack; as `PushFloatStack`.
    PopFloatStack,
    /// Inline assembly: fixed operands; `clobbers`. Unless its template is empty, `immediate` counts
    /// `MachineFunction::assemblies` from 1.
    Assembly,
    /// The target's own; `form` and `code` say which.
    Target,

    /// One edge.
    Jump,
    /// At most one use. Takes the first edge if `condition` holds, else the second; `condition ^ 1` is its inverse.
    /// The other fields are the target's.
    Branch,
    /// The target's operands; `anchor` is the table.
    JumpTable,
    /// The target's operands. Each successor has no parameters and no other predecessor.
    IndirectJump,
    /// Fixed uses; `immediate` bytes of arguments are popped. The frame's epilogue goes before it.
    Return,
    /// Fixed uses, the first of which is the callee unless `anchor` names it. The epilogue goes before it, and
    /// the bottom of the argument area moves up by `immediate` bytes.
    TailCall,
    /// Encodes as nothing.
    Unreachable,
}

/// What an address is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    None,
    Slot(Slot),
    /// The first stack argument that this function was given.
    Incoming,
    /// The first stack argument of the calls that it makes.
    Outgoing,
    /// A symbol that is near enough to address directly, or that a call reaches through the PLT.
    Symbol(SymbolId),
    /// A symbol whose address is loaded from the GOT. Only for `Address` and calls.
    Got(SymbolId),
    Label(LabelId),
    /// An index in `MachineFunction::constants`.
    Constant(u32),
    /// An index in `MachineFunction::jump_tables`.
    JumpTable(u32),
}

impl Anchor {
    pub fn is_in_frame(self) -> bool {
        matches!(self, Anchor::Slot(_) | Anchor::Incoming | Anchor::Outgoing)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub operation: Operation,
    pub width: u8,
    /// `form`, `condition`, `code` and `scale` mean what the target says they mean.
    pub form: u8,
    pub condition: u8,
    pub code: u16,
    pub scale: u8,
    pub flags: InstructionFlags,
    pub operand_count: u16,
    /// An index in `MachineFunction::clobbers`; 0 clobbers nothing.
    pub clobbers: u16,
    /// An index in `MachineFunction::operands`.
    pub first_operand: u32,
    pub immediate: i32,
    pub displacement: i32,
    pub anchor: Anchor,
    pub origin: Origin,
}

const _: () = assert!(size_of::<Instruction>() == 36);

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct InstructionFlags: u8 {
        /// Also on any instruction of the target's that the flags must live through.
        const READS_FLAGS = 1;
        /// Calls out, or reads or moves the stack or frame pointer, though it is no `Call` and has no anchor there.
        const NEEDS_FRAME = 2;
        /// A volatile or atomic access, or an effect that the operands do not show: never merged or dropped.
        const VOLATILE = 4;
        /// A call to which `longjmp` may come back.
        const RETURNS_TWICE = 8;
        /// The other bits are the target's.
        const _ = !0;
    }
}

impl Instruction {
    /// As the `condition` of a call or tail call: it goes through the platform's `CallGuard`.
    pub const DISPATCHED: u8 = 1;

    #[inline]
    pub const fn new(operation: Operation, width: u8) -> Instruction {
        Instruction {
            operation,
            width,
            form: 0,
            condition: 0,
            code: 0,
            scale: 0,
            flags: InstructionFlags::empty(),
            operand_count: 0,
            clobbers: 0,
            first_operand: 0,
            immediate: 0,
            displacement: 0,
            anchor: Anchor::None,
            origin: Origin::UNKNOWN,
        }
    }

    #[inline]
    pub fn constant(width: u8, bits: u64) -> Instruction {
        Instruction {
            immediate: bits as i32,
            displacement: (bits >> 32) as i32,
            ..Self::new(Operation::Constant, width)
        }
    }

    #[inline]
    pub fn anchored(self, anchor: Anchor, displacement: i32) -> Instruction {
        Instruction { anchor, displacement, ..self }
    }

    #[inline]
    pub fn with_immediate(self, immediate: i32) -> Instruction {
        Instruction { immediate, ..self }
    }

    #[inline]
    pub fn with_flags(self, flags: InstructionFlags) -> Instruction {
        Instruction { flags: self.flags | flags, ..self }
    }

    #[inline]
    pub fn wide_immediate(&self) -> u64 {
        u64::from(self.immediate as u32) | (self.displacement as u64) << 32
    }

    #[inline]
    pub fn operand_range(&self) -> std::ops::Range<usize> {
        self.first_operand as usize..self.first_operand as usize + usize::from(self.operand_count)
    }

    /// Whether the two are the same but for their operands and positions.
    #[inline]
    pub fn is_like(&self, other: &Instruction) -> bool {
        let key = |it: &Instruction| {
            let kind = (it.operation, it.width, it.form, it.condition, it.code, it.scale, it.flags, it.clobbers);
            (kind, it.immediate, it.displacement, it.anchor)
        };
        key(self) == key(other)
    }
}

bitflags::bitflags! {
    /// How an instruction that legalization has chosen (`Opcode::Native`) uses its registers.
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
