//! How an A64 instruction is held in machine IR.
//!
//! `immediate` is the instruction's word, complete but for its allocated registers; `code` says in which field each
//! operand goes; and `form` is a [`Kind`], which says what more the encoder must do.

use super::ZERO;
use crate::codegen::machine::{Instruction, InstructionFlags, Operand, Operation, Register};
use crate::ir::{FloatPredicate, Predicate};

pub const SETS_FLAGS: InstructionFlags = InstructionFlags::from_bits_retain(0x80);

/// Where a register's number lies in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// `Rd` or `Rt`.
    D,
    N,
    /// `Rm` or `Rs`.
    M,
    /// `Ra` or `Rt2`.
    A,
}

const FIELD_SHIFTS: [u32; 4] = [0, 5, 16, 10];

impl Field {
    #[inline]
    pub const fn place(self, register: Register) -> u32 {
        (register.number() as u32) << FIELD_SHIFTS[self as usize]
    }
}

/// The registers that an instruction takes, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Bare,
    /// A destination alone.
    Nullary,
    /// A destination and one source; likewise the next two.
    Unary,
    Binary,
    Ternary,
    /// A destination, the value that it starts with, and one source.
    UnaryInPlace,
    BinaryInPlace,
    /// One source alone.
    Consumes,
    /// One source, in the field that is usually the destination's.
    Writes,
    /// Two sources.
    Compares,
    /// A source and a base.
    Stores,
    /// A source, a base, and an index or a status register.
    StoresIndexed,
    /// Two registers to transfer, and a base.
    Pair,
}

impl Form {
    #[inline]
    pub const fn fields(self) -> &'static [Field] {
        use Field::*;
        match self {
            Form::Bare => &[],
            Form::Nullary | Form::Writes => &[D],
            Form::Unary | Form::Stores => &[D, N],
            Form::Binary | Form::StoresIndexed => &[D, N, M],
            Form::Ternary => &[D, N, M, A],
            Form::UnaryInPlace => &[D, D, N],
            Form::BinaryInPlace => &[D, D, N, M],
            Form::Consumes => &[N],
            Form::Compares => &[N, M],
            Form::Pair => &[D, A, N],
        }
    }

    #[inline]
    pub const fn defines(self) -> bool {
        matches!(self, Form::Nullary | Form::Unary | Form::Binary | Form::Ternary) || self.is_in_place()
    }

    #[inline]
    pub const fn is_in_place(self) -> bool {
        matches!(self, Form::UnaryInPlace | Form::BinaryInPlace)
    }
}

crate::byte_enum! {
    /// Each comment gives the operands, if they are not a [`Form`]'s, then after a semicolon the other fields.
    pub enum Kind {
        /// One word that touches no memory unless it is `VOLATILE`.
        Plain,
        /// One word, after a move of the second operand to the first.
        InPlace,
        /// A load or store of `width` bytes at any `displacement` from its base or its `anchor`. `scale` is 1 if it
        /// has a base; beside an anchor, that holds the anchor's page.
        Access,
        /// As `Access`, for two registers of `width` bytes each, and never at a symbol.
        AccessPair,
        /// A load or store with an index, in one word.
        AccessIndexed,
        /// new base, old base, data: a load or store that steps its base, encoded as `InPlace` is.
        AccessInPlace,
        /// destination; the page of `anchor` and `displacement`.
        Page,
        /// destination; `anchor`, and in `scale` the model.
        ThreadLocal,
        /// old, address, operand; `width`, the operation in `scale`, the ordering in `condition`.
        UpdateLoop,
        /// old, address, expected, new; as `UpdateLoop`, and `scale` is 1 for LSE. Sets the flags to equal on success.
        CompareExchange,
        /// As `CompareExchange`, with the old pair in `x0`, the expected in `x2`, the new in `x4` and the address
        /// in `x6`. Clobbers `x7`.
        CompareExchangePair,
        /// destination, address; the ordering in `condition`.
        AtomicVectorLoad,
        /// destination, size; the alignment's logarithm in `scale`.
        Allocate,
        /// source, and a temporary if the float scratch register may not serve; copies `immediate` bytes, more than
        /// 16, to `anchor` and `displacement`, `width` at a time.
        CopyLoop,
        /// destination, the address of a frame record.
        ReturnAddress,
    }
}

impl Kind {
    #[inline]
    pub const fn instruction(self, width: u8) -> Instruction {
        Instruction { form: self as u8, ..Instruction::new(Operation::Target, width) }
    }

    #[inline]
    pub fn of(instruction: &Instruction) -> Option<Kind> {
        (instruction.operation == Operation::Target).then(|| Kind::from_byte(instruction.form))
    }
}

/// A word without its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Op {
    pub word: u32,
    pub form: Form,
    pub flags: InstructionFlags,
}

impl Op {
    #[inline]
    pub const fn with(self, bits: u32) -> Op {
        Op { word: self.word | bits, ..self }
    }

    #[inline]
    pub const fn with_flags(self, flags: InstructionFlags) -> Op {
        Op { flags: self.flags.union(flags), ..self }
    }

    /// On 64-bit integer registers if `wide`.
    #[inline]
    pub const fn wide(self, wide: bool) -> Op {
        self.with((wide as u32) << 31)
    }

    /// On doubles if `double`.
    #[inline]
    pub const fn double(self, double: bool) -> Op {
        self.with((double as u32) << 22)
    }

    /// For the instructions that say twice that they are wide: bit fields, extractions and moves between classes.
    #[inline]
    pub const fn doubly_wide(self, wide: bool) -> Op {
        self.wide(wide).double(wide)
    }

    /// For the instructions whose top two bits hold the size of their access.
    #[inline]
    pub const fn sized(self, bytes: u8) -> Op {
        self.with(bytes.trailing_zeros() << 30)
    }

    #[inline]
    pub const fn when(self, condition: Condition) -> Op {
        self.with((condition as u32) << 12)
    }

    /// An addition for a subtraction and the reverse, comparisons included.
    #[inline]
    pub const fn negated(self) -> Op {
        Op { word: self.word ^ 1 << 30, ..self }
    }

    /// An addition or subtraction with `immediates::arithmetic` in place of its last register.
    #[inline]
    pub const fn arithmetic_immediate(self, bits: u32) -> Op {
        Op { word: self.word & 0xe000_0000 | 0x1100_0000 | bits, form: Form::Unary, ..self }
    }

    /// A logical instruction with `immediates::logical` in place of its last register.
    #[inline]
    pub const fn logical_immediate(self, bits: u32) -> Op {
        Op { word: self.word & 0xe000_0000 | 0x1200_0000 | bits, form: Form::Unary, ..self }
    }

    /// A logical instruction that inverts its last register first.
    #[inline]
    pub const fn inverting(self) -> Op {
        self.with(1 << 21)
    }

    /// Shifts the last register of an arithmetic or logical instruction.
    #[inline]
    pub const fn shifted(self, shift: Shift, amount: u32) -> Op {
        self.with((shift as u32) << 22 | amount << 10)
    }

    /// Extends the last register of an addition or subtraction from `bits` bits, then shifts it left by at most 4.
    /// The other registers may then be the stack pointer.
    #[inline]
    pub const fn extended(self, bits: u32, signed: bool, amount: u32) -> Op {
        self.with(1 << 21 | (signed as u32) << 15 | (bits.trailing_zeros() - 3) << 13 | amount << 10)
    }

    /// A bit-field move of `length` bits from bit `from` to bit `to`, one of which is 0.
    #[inline]
    pub const fn field(self, wide: bool, from: u32, length: u32, to: u32) -> Op {
        let rotation = from.wrapping_sub(to) & if wide { 63 } else { 31 };
        self.doubly_wide(wide).with(rotation << 16 | (from + length - 1) << 10)
    }

    /// A load or store at its base plus an index of `bits` bits, which is scaled by the size if `scaled`.
    #[inline]
    pub const fn indexed(self, bits: u32, signed: bool, scaled: bool) -> Op {
        let form = if self.form.defines() { Form::Binary } else { Form::StoresIndexed };
        Op { word: self.word & !(1 << 24) | 0x800 | (scaled as u32) << 12, form, ..self }.extended(bits, signed, 0)
    }

    /// A load or store with an offset in bytes, from -256 to 255.
    #[inline]
    pub const fn unscaled(self, offset: i32, writeback: Writeback) -> Op {
        let mode = [0, 1, 3][writeback as usize];
        Op { word: self.word & !(1 << 24) | (offset as u32 & 0x1ff) << 12 | mode << 10, ..self }
    }

    /// The load or store of two registers like this one's, which is of at least four bytes, at `index` sizes
    /// from the base.
    pub const fn paired(self, index: i32, writeback: Writeback) -> Op {
        let (size, is_float, extra) = (self.word >> 30, self.word >> 26 & 1, self.word >> 23 & 1);
        let (kind, loads) = match (is_float, extra) {
            (0, 0) => ((size - 2) * 2, self.word >> 22 & 1),
            (0, _) => (1, 1),
            (_, 0) => (size - 2, self.word >> 22 & 1),
            _ => (2, self.word >> 22 & 1),
        };
        let word = kind << 30 | 0x2800_0000 | is_float << 26 | loads << 22;
        Op { word, form: Form::Pair, ..self }.pair_at(index, writeback)
    }

    /// Moves a paired access that had no offset.
    pub const fn pair_at(self, index: i32, writeback: Writeback) -> Op {
        let mode = [2, 1, 3][writeback as usize];
        Op { word: self.word & !(3 << 23) | mode << 23 | (index as u32 & 0x7f) << 15, ..self }
    }

    /// The finished word.
    #[inline]
    pub fn on(self, registers: &[Register]) -> u32 {
        debug_assert_eq!(registers.len(), self.form.fields().len());
        self.form
            .fields()
            .iter()
            .zip(registers)
            .fold(self.word, |word, (field, &register)| word | field.place(register))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left,
    Right,
    RightSigned,
}

/// Whether an access adds its offset to its base register for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writeback {
    None,
    After,
    Before,
}

/// Collects the fields of an instruction's operands for its `code`, and puts the zero register in its word.
pub struct Fields {
    pub word: u32,
    pub code: u16,
    pub count: usize,
}

impl Fields {
    #[inline]
    pub fn new(word: u32) -> Fields {
        Fields { word, code: 0, count: 0 }
    }

    #[inline]
    pub fn operand(&mut self, field: Field) {
        self.code |= (field as u16) << (2 * self.count);
        self.count += 1;
    }

    #[inline]
    pub fn zero(&mut self, field: Field) {
        self.word |= field.place(ZERO);
    }

    #[inline]
    pub fn apply(&self, instruction: Instruction) -> Instruction {
        Instruction { immediate: self.word as i32, code: self.code, ..instruction }
    }
}

/// The word of an allocated instruction.
#[inline]
pub fn word_of(instruction: &Instruction, operands: &[Operand]) -> u32 {
    let (mut word, mut code) = (instruction.immediate as u32, usize::from(instruction.code));
    let is_in_place = instruction.form == Kind::InPlace as u8 || instruction.form == Kind::AccessInPlace as u8;
    for (index, operand) in operands.iter().enumerate() {
        if index != 1 || !is_in_place {
            word |= u32::from(operand.location.number()) << FIELD_SHIFTS[code & 3];
        }
        code >>= 2;
    }
    word
}

crate::byte_enum! {
    /// In the processor's numbering, where each stands beside its inverse.
    pub enum Condition {
        Equal,
        NotEqual,
        HigherOrSame,
        Lower,
        Minus,
        Plus,
        Overflow,
        NoOverflow,
        Higher,
        LowerOrSame,
        GreaterOrEqual,
        Less,
        Greater,
        LessOrEqual,
    }
}

impl Condition {
    pub const fn inverse(self) -> Condition {
        Condition::from_byte(self as u8 ^ 1)
    }

    /// Itself if `holds`, else its inverse.
    pub const fn is(self, holds: bool) -> Condition {
        if holds { self } else { self.inverse() }
    }

    /// Flags, as `NZCV`, under which it holds.
    pub const fn witness(self) -> u32 {
        [4, 0, 2, 0, 8, 0, 1, 0, 2, 0, 0, 8, 0, 4][self as usize]
    }

    pub const fn of_integers(predicate: Predicate) -> Condition {
        use Condition::*;
        [Equal, NotEqual, Less, GreaterOrEqual, Greater, LessOrEqual, Lower, HigherOrSame, Higher, LowerOrSame]
            [predicate as usize]
    }

    /// `None` for the predicates that take two conditions.
    pub const fn of_floats(predicate: FloatPredicate) -> Option<Condition> {
        use FloatPredicate::*;
        Some(match predicate {
            OrderedEqual => Condition::Equal,
            OrderedGreater => Condition::Greater,
            OrderedGreaterEqual => Condition::GreaterOrEqual,
            OrderedLess => Condition::Minus,
            OrderedLessEqual => Condition::LowerOrSame,
            Ordered => Condition::NoOverflow,
            Unordered => Condition::Overflow,
            UnorderedGreater => Condition::Higher,
            UnorderedGreaterEqual => Condition::Plus,
            UnorderedLess => Condition::Less,
            UnorderedLessEqual => Condition::LessOrEqual,
            UnorderedNotEqual => Condition::NotEqual,
            False | True | OrderedNotEqual | UnorderedEqual => return None,
        })
    }
}

/// What a listing shows: the word is decoded with marker registers, which then give way to the operands' numbers.
pub fn name(instruction: &Instruction) -> String {
    // Some fields have only four bits.
    let marker = |index: usize| Register::integer(11 + index as u8);
    let marked = |index: usize| Operand::read(crate::codegen::machine::VReg::NONE, 8).at(marker(index));
    let operands: Vec<Operand> = (0..usize::from(instruction.operand_count).min(4)).map(marked).collect();
    let word = match Kind::of(instruction) {
        Some(kind) if kind >= Kind::Page => return format!("{kind:?}"),
        // The encoder chooses their addressing.
        Some(Kind::Access | Kind::AccessPair) => {
            return format!("`{}`", disassemble(instruction.immediate as u32).split(' ').next().unwrap_or_default());
        }
        Some(_) => word_of(instruction, &operands),
        None => {
            let tested = operands.first().map_or(0, |operand| Field::D.place(operand.location));
            super::encode::branch_word(instruction, instruction.condition) | tested
        }
    };
    let text = disassemble(word);
    // A branch's targets are its block's edges.
    let text = text.split('$').next().unwrap_or_default().trim_end_matches([',', ' ']);
    let replaced = text.split_inclusive(|it: char| !it.is_ascii_alphanumeric()).map(|piece| {
        let token = piece.trim_end_matches(|it: char| !it.is_ascii_alphanumeric());
        let number = token.strip_prefix(['x', 'w', 'b', 'h', 's', 'd', 'q', 'v']).and_then(|it| it.parse::<u8>().ok());
        match (0..operands.len()).find(|&index| Some(marker(index).number()) == number) {
            Some(index) => format!("${index}{}", &piece[token.len()..]),
            None => piece.to_owned(),
        }
    });
    format!("`{}`", replaced.collect::<String>())
}

pub fn disassemble(word: u32) -> String {
    use yaxpeax_arch::{Decoder, U8Reader};
    let decoded = yaxpeax_arm::armv8::a64::InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes()));
    decoded.map_or_else(|_| format!(".inst {word:#010x}"), |instruction| instruction.to_string())
}
