//! One flat record for every value, so that passes walk and rewrite operands without looking at the opcode.

use super::Origin;
use super::{
    AtomicOperation, CallId, FloatPredicate, LabelId, MathFunction, Opcode, OpcodeClass, Ordering, Predicate,
    Reduction, Slot, SymbolId, Type,
};
use crate::id::Span;

crate::id! {
    /// An instruction, constant or block parameter, and the value that it gives.
    pub struct Value = "%";
}

bitflags::bitflags! {

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// Also `inbounds`, on an `Offset` or an `Index`.
        const NO_SIGNED_WRAP = 1;
        const NO_UNSIGNED_WRAP = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NON_NEGATIVE = 1 << 4;
        const ALWAYS_INLINE = 1 << 5;
        /// A float sum or product that may be taken in any order.
        const REASSOCIATE = 1 << 6;
        /// Must run exactly where it stands, used or not: a volatile access or a constrained float operation.
        const VOLATILE = 1 << 7;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    /// In the bits of `COUNT_MASK`, how many of `fields` are operands, or `POOLED` when the first two are a span of
    /// `Function::lists`. Above them, the atomic ordering.
    pub(super) shape: u8,
    /// A predicate, an alignment's logarithm or the like, as the opcode says.
    pub detail: u8,
    pub flags: Flags,
    pub ty: Type,
    /// The operands, then the opcode's immediates.
    pub(super) fields: [Value; 3],
    pub origin: Origin,
}

const _: () = assert!(size_of::<Instruction>() == 24);

const COUNT_MASK: u8 = 7;
pub(super) const POOLED: u8 = COUNT_MASK;
const ORDERING_SHIFT: u8 = 3;

impl Instruction {
    /// An instruction of at most three operands; see [`Function::pooled`](super::Function::pooled) for more.
    #[inline]
    pub fn new(opcode: Opcode, ty: Type, operands: &[Value]) -> Instruction {
        let mut fields = [Value(0); 3];
        fields[..operands.len()].copy_from_slice(operands);
        Instruction {
            opcode,
            shape: operands.len() as u8,
            detail: 0,
            flags: Flags::empty(),
            ty,
            fields,
            origin: Origin::UNKNOWN,
        }
    }

    /// A scalar constant of at most 64 bits.
    #[inline]
    pub fn constant(ty: Type, bits: u64) -> Instruction {
        Instruction::new(Opcode::Constant, ty, &[]).with_offset((bits & ty.mask()) as i64)
    }

    #[inline]
    pub fn symbol_address(symbol: SymbolId, offset: i64) -> Instruction {
        Instruction::new(Opcode::Symbol, Type::POINTER, &[]).with_immediate(0, symbol.0).with_offset(offset)
    }

    #[inline]
    pub fn slot_address(slot: Slot, offset: i64) -> Instruction {
        Instruction::new(Opcode::SlotAddress, Type::POINTER, &[]).with_immediate(0, slot.0).with_offset(offset)
    }

    #[inline]
    pub fn with_type(self, ty: Type) -> Instruction {
        Instruction { ty, ..self }
    }

    #[inline]
    pub fn with_detail(self, detail: u8) -> Instruction {
        Instruction { detail, ..self }
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Instruction {
        Instruction { flags: self.flags | flags, ..self }
    }

    #[inline]
    pub fn with_alignment(self, alignment: u64) -> Instruction {
        self.with_detail(alignment.trailing_zeros() as u8)
    }

    #[inline]
    pub fn with_ordering(self, ordering: Ordering) -> Instruction {
        Instruction { shape: self.count() | (ordering as u8) << ORDERING_SHIFT, ..self }
    }

    #[inline]
    pub(super) fn with_immediate(mut self, field: usize, immediate: u32) -> Instruction {
        self.fields[field] = Value(immediate);
        self
    }

    #[inline]
    pub fn with_offset(self, offset: i64) -> Instruction {
        self.with_immediate(1, offset as u32).with_immediate(2, (offset >> 32) as u32)
    }

    #[inline]
    pub fn with_span(self, span: Span) -> Instruction {
        self.with_immediate(1, span.start).with_immediate(2, span.end)
    }

    #[inline]
    pub fn at(self, origin: Origin) -> Instruction {
        Instruction { origin, ..self }
    }

    #[inline]
    pub fn is_constant(&self) -> bool {
        self.opcode.class() == OpcodeClass::Constant
    }

    /// Whether it must run even when its value is unused.
    #[inline]
    pub fn has_effect(&self) -> bool {
        self.is_ordered() || matches!(self.opcode.class(), OpcodeClass::Effect | OpcodeClass::Terminator)
    }

    /// Whether it is volatile or atomic.
    #[inline]
    pub fn is_ordered(&self) -> bool {
        self.flags.contains(Flags::VOLATILE) | self.is_atomic()
    }

    #[inline]
    pub fn is_atomic(&self) -> bool {
        self.shape > COUNT_MASK
    }

    #[inline]
    pub(super) fn count(&self) -> u8 {
        self.shape & COUNT_MASK
    }

    /// Whether its operands lie in `Function::lists`.
    #[inline]
    pub fn is_pooled(&self) -> bool {
        self.count() == POOLED
    }

    /// Its operands, unless it is pooled.
    #[inline]
    pub fn inline_operands_mut(&mut self) -> &mut [Value] {
        let count = usize::from(self.count());
        self.fields.get_mut(..count).unwrap_or_default()
    }

    /// The same with its operands at `list` in `Function::lists`.
    #[inline]
    pub fn with_pooled(self, list: Span) -> Instruction {
        Instruction { shape: self.shape | POOLED, ..self.with_pair(Value(list.start), Value(list.end)) }
    }

    #[inline]
    pub(super) fn immediate(&self, field: usize) -> u32 {
        self.fields[field].0
    }

    #[inline]
    pub fn bits(&self) -> u64 {
        u64::from(self.immediate(1)) | u64::from(self.immediate(2)) << 32
    }

    #[inline]
    pub fn offset(&self) -> i64 {
        self.bits() as i64
    }

    #[inline]
    pub fn span(&self) -> Span {
        Span { start: self.immediate(1), end: self.immediate(2) }
    }

    #[inline]
    pub fn shift(&self) -> u32 {
        u32::from(self.detail)
    }

    #[inline]
    pub fn displacement(&self) -> i32 {
        self.immediate(2) as i32
    }

    #[inline]
    pub fn alignment(&self) -> u64 {
        1 << self.detail
    }

    #[inline]
    pub fn ordering(&self) -> Ordering {
        Ordering::from_byte(self.shape >> ORDERING_SHIFT)
    }

    #[inline]
    pub fn symbol(&self) -> SymbolId {
        SymbolId(self.immediate(0))
    }

    #[inline]
    pub fn slot(&self) -> Slot {
        Slot(self.immediate(0))
    }

    #[inline]
    pub fn label(&self) -> LabelId {
        LabelId(self.immediate(0))
    }

    #[inline]
    pub fn call(&self) -> CallId {
        CallId(self.immediate(2))
    }

    #[inline]
    pub fn predicate(&self) -> Predicate {
        Predicate::from_byte(self.detail)
    }

    #[inline]
    pub fn float_predicate(&self) -> FloatPredicate {
        FloatPredicate::from_byte(self.detail)
    }

    pub fn atomic_operation(&self) -> AtomicOperation {
        AtomicOperation::from_byte(self.immediate(2) as u8)
    }

    pub fn reduction(&self) -> Reduction {
        Reduction::from_byte(self.detail)
    }

    pub fn math(&self) -> MathFunction {
        MathFunction::from_byte(self.detail)
    }
}
