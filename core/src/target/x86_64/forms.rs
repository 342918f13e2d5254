//! How an x86-64 instruction is held in the machine IR.
//!
//! `code` is iced-x86's own number for the instruction, and `form` says how the operands map onto it. Operands come
//! in Intel's order, except that an address's base and index come last; one of width 0 is implicit.

use iced_x86::{Code, OpKind};

use super::opcodes::Arithmetic;
use crate::codegen::machine::{Instruction, InstructionFlags, Operation};
use crate::ir::Predicate;

crate::byte_enum! {
    pub enum Form {
        /// The operands as they stand.
        Plain,
        /// destination, source, others. Copies the source to the destination first.
        TwoAddress,
        /// destination, left, right. As `TwoAddress`, in whichever order needs no copy.
        Commutative,
        /// An addition whose flags nothing reads, which may become `lea`, `inc` or `dec`.
        Add,
        /// destination, addend, factor, factor; `code` is the `132` form of a fused multiply-add. It overwrites
        /// whichever of the three lies in the destination.
        Fused,
        /// Zeroes the float destination first, so that the instruction does not wait for its old value.
        ClearFirst,
        /// value. `test` for a register, and `cmp` with zero for memory.
        CompareZero,
        /// destination; `condition`. Gives 0 or 1.
        SetCondition,
        /// destination, value if false, value if true; `condition`. `cmov`, or a short branch for floats.
        Choose,
        /// Extends rax into rdx first, with its sign for `idiv`.
        Divide,
        /// old value in rax, temporary, operand, address; `code` combines the temporary with the operand.
        AtomicLoop,
        /// destination; the register is `immediate`.
        ReadRegister,
        /// source.
        WriteStackPointer,
        /// destination, size; the alignment's logarithm is `immediate`.
        AllocateStack,
        /// destination; the symbol is the anchor, and `condition` the model.
        ThreadLocal,
        /// No operands; `code` applies to the top of the x87 stack.
        FloatStack,
        /// destination, temporary; the address of the anchor, from code that can move and may lie anywhere.
        FarAddress,
        /// address in rdi, data, mask.
        MaskedStore,
    }
}

/// The instruction has an address, which is its last explicit operand unless `MEMORY_FIRST` is set.
pub const MEMORY: InstructionFlags = InstructionFlags::from_bits_retain(16);
pub const MEMORY_FIRST: InstructionFlags = InstructionFlags::from_bits_retain(32);
pub const BASE: InstructionFlags = InstructionFlags::from_bits_retain(64);
pub const INDEX: InstructionFlags = InstructionFlags::from_bits_retain(128);

/// The parts of `Instruction::scale`.
pub const SHIFT_MASK: u8 = 3;
pub const LOCK: u8 = 4;
pub const REPEAT: u8 = 8;
pub const THREAD_SEGMENT: u8 = 16;
/// `gs`. No instruction that has a segment repeats.
pub const OTHER_SEGMENT: u8 = THREAD_SEGMENT | REPEAT;
const IMMEDIATE_SHIFT: u8 = 5;

const IMMEDIATE_KINDS: [OpKind; 8] = {
    use OpKind::*;
    [Register, Immediate8, Immediate8to16, Immediate8to32, Immediate8to64, Immediate16, Immediate32, Immediate32to64]
};

#[inline]
pub fn instruction(form: Form, code: Code) -> Instruction {
    Instruction { form: form as u8, code: code as u16, ..Instruction::new(Operation::Target, 0) }
}

#[inline]
pub fn plain(code: Code) -> Instruction {
    instruction(Form::Plain, code)
}

/// An arithmetic instruction with the shortest form of its immediate.
pub fn with_immediate(form: Form, family: &Arithmetic, width: u8, immediate: i32) -> Instruction {
    let short = i8::try_from(immediate).is_ok();
    let codes = if short { &family.short_immediate } else { &family.immediate };
    instruction(form, codes.of(width)).with_sized(immediate, width, short)
}

/// Reading and writing the fields that mean something only here.
pub trait X86Fields: Sized {
    fn x86_form(&self) -> Form;
    fn x86_code(&self) -> Code;
    fn immediate_kind(&self) -> Option<OpKind>;
    /// An immediate of one byte, which the instruction does not extend.
    fn with_byte(self, immediate: u8) -> Self;
    /// An immediate for an operation of `width` bytes; with `short`, one byte that is extended.
    fn with_sized(self, immediate: i32, width: u8, short: bool) -> Self;
    fn with_prefix(self, prefix: u8) -> Self;
    fn reading(self, condition: Condition) -> Self;
}

impl X86Fields for Instruction {
    #[inline]
    fn x86_form(&self) -> Form {
        Form::from_byte(self.form)
    }

    #[inline]
    fn x86_code(&self) -> Code {
        Code::try_from(usize::from(self.code)).unwrap_or(Code::INVALID)
    }

    #[inline]
    fn immediate_kind(&self) -> Option<OpKind> {
        let index = usize::from(self.scale >> IMMEDIATE_SHIFT);
        (index != 0).then(|| IMMEDIATE_KINDS[index])
    }

    #[inline]
    fn with_byte(self, immediate: u8) -> Instruction {
        self.with_sized(immediate.into(), 1, false)
    }

    #[inline]
    fn with_sized(self, immediate: i32, width: u8, short: bool) -> Instruction {
        let index = 1 + width.trailing_zeros() as u8 + if short || width == 1 { 0 } else { 3 };
        Instruction { immediate, scale: self.scale | index << IMMEDIATE_SHIFT, ..self }
    }

    #[inline]
    fn with_prefix(self, prefix: u8) -> Instruction {
        Instruction { scale: self.scale | prefix, ..self }
    }

    #[inline]
    fn reading(self, condition: Condition) -> Instruction {
        Instruction { condition: condition as u8, ..self.with_flags(InstructionFlags::READS_FLAGS) }
    }
}

crate::byte_enum! {
    /// In the processor's numbering, then two that take a pair of instructions.
    pub enum Condition {
        Overflow,
        NoOverflow,
        Below,
        AboveEqual,
        Equal,
        NotEqual,
        BelowEqual,
        Above,
        Sign,
        NoSign,
        Parity,
        NoParity,
        Less,
        GreaterEqual,
        LessEqual,
        Greater,
        EqualAndOrdered,
        NotEqualOrUnordered,
    }
}

impl Condition {
    pub fn of(predicate: Predicate) -> Condition {
        use Condition::*;
        [Equal, NotEqual, Less, GreaterEqual, Greater, LessEqual, Below, AboveEqual, Above, BelowEqual]
            [predicate as usize]
    }

    pub fn inverse(self) -> Condition {
        Condition::from_byte(self as u8 ^ 1)
    }

    /// Itself if `holds`, else its inverse.
    pub fn when(self, holds: bool) -> Condition {
        if holds { self } else { self.inverse() }
    }
}

pub fn name(instruction: &Instruction) -> String {
    let condition = || Condition::from_byte(instruction.condition);
    match instruction.x86_form() {
        _ if instruction.operation == Operation::Branch => format!("Branch.{:?}", condition()),
        form @ (Form::SetCondition | Form::Choose) => format!("{form:?}.{:?}", condition()),
        form if instruction.x86_code() == Code::INVALID => format!("{form:?}"),
        _ => format!("{:?}", instruction.x86_code().mnemonic()).to_lowercase(),
    }
}
