//! Typed constructors and views of the flat instruction. Only this file and its neighbours know which field holds what.

use super::{
    AliasTag, AtomicOperation, CallId, Instruction, LabelId, LoadedRange, Opcode, Predicate, Slot, SymbolId, Type,
    Value,
};

impl Instruction {
    #[inline]
    pub fn undefined(ty: Type) -> Instruction {
        Instruction::new(Opcode::Undefined, ty, &[])
    }

    #[inline]
    pub fn parameter(ty: Type) -> Instruction {
        Instruction::new(Opcode::Parameter, ty, &[])
    }

    /// An instruction with no operands and no value.
    #[inline]
    pub fn bare(opcode: Opcode) -> Instruction {
        Instruction::new(opcode, Type::VOID, &[])
    }

    pub fn label_address(label: LabelId) -> Instruction {
        Instruction::new(Opcode::LabelAddress, Type::POINTER, &[]).with_immediate(0, label.0)
    }

    pub fn thread_local_address(symbol: SymbolId) -> Instruction {
        Instruction::new(Opcode::ThreadLocalAddress, Type::POINTER, &[]).with_immediate(0, symbol.0)
    }

    /// `LifetimeStart` or `LifetimeEnd`.
    pub fn lifetime(opcode: Opcode, slot: Slot) -> Instruction {
        Instruction::bare(opcode).with_slot(slot)
    }

    #[inline]
    pub fn load(ty: Type, address: Value) -> Instruction {
        Instruction::new(Opcode::Load, ty, &[address])
    }

    #[inline]
    pub fn store(address: Value, value: Value) -> Instruction {
        Instruction::new(Opcode::Store, Type::VOID, &[address, value])
    }

    pub fn atomic_update(operation: AtomicOperation, ty: Type, address: Value, value: Value) -> Instruction {
        Instruction::new(Opcode::AtomicUpdate, ty, &[address, value]).with_immediate(2, operation as u32)
    }

    #[inline]
    pub fn offset_address(pointer: Value, offset: i64) -> Instruction {
        Instruction::new(Opcode::Offset, Type::POINTER, &[pointer]).with_offset(offset)
    }

    /// `pointer + (index << shift) + displacement`.
    #[inline]
    pub fn indexed_address(pointer: Value, index: Value, shift: u32, displacement: i32) -> Instruction {
        Instruction::new(Opcode::Index, Type::POINTER, &[pointer, index])
            .with_detail(shift as u8)
            .with_displacement(displacement)
    }

    /// Of two scalars.
    #[inline]
    pub fn compare(predicate: Predicate, left: Value, right: Value) -> Instruction {
        Instruction::new(Opcode::Compare, Type::I1, &[left, right]).with_detail(predicate as u8)
    }

    pub fn extract_member(ty: Type, aggregate: Value, member: u32) -> Instruction {
        Instruction::new(Opcode::ExtractMember, ty, &[aggregate]).with_immediate(1, member)
    }

    pub fn insert_member(ty: Type, aggregate: Value, value: Value, member: u32) -> Instruction {
        Instruction::new(Opcode::InsertMember, ty, &[aggregate, value]).with_immediate(2, member)
    }

    /// The selector of a `catch` of this type; `SymbolId::NONE` catches everything.
    pub fn type_selector(type_info: SymbolId) -> Instruction {
        Instruction::new(Opcode::TypeSelector, Type::I32, &[]).with_immediate(0, type_info.0)
    }

    /// The first operand of an instruction that is not pooled: often its only one.
    #[inline]
    pub fn operand(&self) -> Value {
        self.fields[0]
    }

    /// The second operand of an instruction that is not pooled.
    #[inline]
    pub fn right(&self) -> Value {
        self.fields[1]
    }

    #[inline]
    pub fn pair(&self) -> [Value; 2] {
        [self.fields[0], self.fields[1]]
    }

    #[inline]
    pub fn triple(&self) -> [Value; 3] {
        self.fields
    }

    /// Of an access to memory; of a copy, its destination.
    #[inline]
    pub fn address(&self) -> Value {
        self.fields[0]
    }

    /// Of a `Store` or an `AtomicUpdate`.
    #[inline]
    pub fn stored(&self) -> Value {
        self.fields[1]
    }

    /// Of a `MemoryCopy`, `MemoryMove` or `MemorySet`.
    #[inline]
    pub fn length(&self) -> Value {
        self.fields[2]
    }

    /// Of an `ExtractMember` or an `InsertMember`.
    #[inline]
    pub fn member(&self) -> u32 {
        self.immediate(if self.opcode == Opcode::ExtractMember { 1 } else { 2 })
    }

    /// Of a `Load` or a `Store`.
    #[inline]
    pub fn alias_tag(&self) -> AliasTag {
        AliasTag(self.immediate(2))
    }

    /// Of a `Load`.
    #[inline]
    pub fn loaded_range(&self) -> LoadedRange {
        LoadedRange(self.immediate(1))
    }

    /// Of a `CountLeadingZeros` or `CountTrailingZeros`.
    #[inline]
    pub fn zero_is_poison(&self) -> bool {
        self.detail != 0
    }

    /// Of a constrained `FloatCompare`: whether a quiet NaN signals too.
    #[inline]
    pub fn is_signaling(&self) -> bool {
        self.immediate(2) != 0
    }

    #[inline]
    pub fn without_flags(self) -> Instruction {
        Instruction { flags: super::Flags::empty(), ..self }
    }

    /// Replaces the first operand.
    #[inline]
    pub fn with_operand(mut self, operand: Value) -> Instruction {
        self.fields[0] = operand;
        self
    }

    /// Replaces the first two operands.
    #[inline]
    pub fn with_pair(mut self, left: Value, right: Value) -> Instruction {
        (self.fields[0], self.fields[1]) = (left, right);
        self
    }

    #[inline]
    pub fn with_slot(self, slot: Slot) -> Instruction {
        self.with_immediate(0, slot.0)
    }

    #[inline]
    pub fn with_call(self, call: CallId) -> Instruction {
        self.with_immediate(2, call.0)
    }

    #[inline]
    pub fn with_displacement(self, displacement: i32) -> Instruction {
        self.with_immediate(2, displacement as u32)
    }

    /// Where a shuffle's mask starts in `Function::indices`.
    #[inline]
    pub fn with_mask_at(self, start: usize) -> Instruction {
        self.with_immediate(2, start as u32)
    }

    /// Of an `Assembly` or a `Note`: its entry in the function's table of those.
    #[inline]
    pub fn entry(&self) -> usize {
        self.immediate(0) as usize
    }

    #[inline]
    pub fn with_entry(self, entry: usize) -> Instruction {
        self.with_immediate(0, entry as u32)
    }

    #[inline]
    pub fn with_alias_tag(self, tag: AliasTag) -> Instruction {
        self.with_immediate(2, tag.0)
    }

    #[inline]
    pub fn with_loaded_range(self, range: LoadedRange) -> Instruction {
        self.with_immediate(1, range.0)
    }

    pub fn with_zero_as_poison(self, is_poison: bool) -> Instruction {
        self.with_detail(is_poison.into())
    }

    pub fn with_signaling(self, signals: bool) -> Instruction {
        self.with_immediate(2, signals.into())
    }
}

/// `ObjectSize`.
impl Instruction {
    pub fn object_size(ty: Type, pointer: Value, wants_least: bool, takes_variables: bool) -> Instruction {
        Instruction::new(Opcode::ObjectSize, ty, &[pointer])
            .with_detail(u8::from(wants_least) | u8::from(takes_variables) << 1)
    }

    /// Whether the answer must be no more than the truth, rather than no less.
    pub fn wants_least(&self) -> bool {
        self.detail & 1 != 0
    }

    /// Whether the answer may be computed as the program runs.
    pub fn takes_variables(&self) -> bool {
        self.detail & 2 != 0
    }
}

/// The immediates of rarer opcodes.
impl Instruction {
    /// Of a `ReturnAddress` or a `FrameAddress`.
    #[inline]
    pub fn frames_up(&self) -> u32 {
        self.immediate(0)
    }

    pub fn with_frames_up(self, frames_up: u32) -> Instruction {
        self.with_immediate(0, frames_up)
    }

    /// Of a `Trap`.
    #[inline]
    pub fn sanitizer_code(&self) -> u32 {
        self.immediate(0)
    }

    pub fn with_sanitizer_code(self, sanitizer_code: u32) -> Instruction {
        self.with_immediate(0, sanitizer_code)
    }

    /// Of a `FloatClass`.
    #[inline]
    pub fn float_classes(&self) -> u32 {
        self.immediate(1)
    }

    pub fn with_float_classes(self, float_classes: u32) -> Instruction {
        self.with_immediate(1, float_classes)
    }

    /// Of a `Native`.
    #[inline]
    pub fn native_word(&self) -> u32 {
        self.immediate(2)
    }

    pub fn with_native_word(self, native_word: u32) -> Instruction {
        self.with_immediate(2, native_word)
    }

    /// Of a `TargetIntrinsic` or a `Builtin`: its place in the target's table.
    pub fn intrinsic(&self) -> usize {
        self.immediate(2) as usize
    }

    pub fn with_intrinsic(self, place: u32) -> Instruction {
        self.with_immediate(2, place)
    }

    /// Of a `Shuffle`: where its mask starts in `Function::indices`.
    pub fn mask_start(&self) -> usize {
        self.immediate(2) as usize
    }
}
