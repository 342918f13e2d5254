//! Builds instructions, constants and loops of any type. What comes back is already legalized.

use super::{Legalizer, Values};
use crate::id::Span;
use crate::ir::{Block, Edge, FloatPredicate, Function, Instruction, Opcode, Predicate, Type, Value};

impl Legalizer<'_> {
    #[inline]
    pub fn function(&self) -> &Function {
        self.cursor.function
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.cursor.type_of(value)
    }

    pub fn operands(&self, instruction: &Instruction) -> Values {
        Values::from_slice(self.function().operands_of(instruction))
    }

    #[inline]
    pub(super) fn is_selectable(&self, instruction: &Instruction) -> bool {
        super::is_selectable(self.context, self.function(), instruction)
    }

    pub(super) fn is_native(&self, instruction: &Instruction) -> bool {
        self.function().operands_of(instruction).iter().all(|&operand| self.is_ready(operand))
            && self.is_selectable(instruction)
    }

    pub fn emit(&mut self, instruction: Instruction) -> Value {
        if !self.is_native(&instruction) {
            return self.lower(instruction);
        }
        if let Some(folded) = self.fold(&instruction) {
            return folded;
        }
        use Opcode::*;
        let may_signal = matches!(instruction.opcode, FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | Math)
            || matches!(instruction.opcode, FloatCompare | FloatExtend | FloatTruncate | SquareRoot | MultiplyAdd)
            || matches!(instruction.opcode, FloatToSigned | FloatToUnsigned | SignedToFloat | UnsignedToFloat);
        self.cursor.add(if may_signal { instruction.with_flags(self.strict) } else { instruction })
    }

    /// Drops the work on words that are known, which is most of it when a wide value was extended or is constant.
    fn fold(&mut self, instruction: &Instruction) -> Option<Value> {
        use Opcode::*;
        let ty = instruction.ty;
        let [left, right, third] = instruction.triple();
        let known = |value: Value| self.function().constant(value);
        let bits = match instruction.opcode {
            Select => return known(left).map(|bit| if bit == 0 { third } else { right }),
            Bitcast if self.is_undefined(left) => return Some(self.cursor.undefined(ty)),
            Bitcast if ty.is_vector() => return Some(self.register_constant(ty, self.function().constant_bits(left)?)),
            _ if ty.is_vector() => return None,
            Truncate | ZeroExtend | Bitcast => known(left)?,
            SignExtend => self.function().signed_constant(left)? as u64,
            Add | Subtract | Multiply | And | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => {
                match (instruction.opcode, known(left), known(right)) {
                    (Multiply | And, _, Some(0)) | (Multiply | And | ShiftLeft | ShiftRightLogical, Some(0), _) => 0,
                    (_, _, Some(0)) => return Some(left),
                    (Add | Or | Xor, Some(0), _) => return Some(right),
                    (And, None, Some(mask)) if mask == ty.mask() => return Some(left),
                    (Add, Some(left), Some(right)) => left.wrapping_add(right),
                    (Subtract, Some(left), Some(right)) => left.wrapping_sub(right),
                    (And, Some(left), Some(right)) => left & right,
                    (Or, Some(left), Some(right)) => left | right,
                    (Xor, Some(left), Some(right)) => left ^ right,
                    (ShiftLeft, Some(left), Some(right)) => left << (right & 63),
                    (ShiftRightLogical, Some(left), Some(right)) => left >> (right & 63),
                    (ShiftRightArithmetic, Some(left), Some(right)) => (ty.sign_extend(left) >> (right & 63)) as u64,
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(self.cursor.constant(ty, bits))
    }

    /// `instruction` again, with another type and other operands.
    pub fn emit_like(&mut self, instruction: &Instruction, ty: Type, operands: &[Value]) -> Value {
        let mut new = instruction.with_type(ty);
        new.inline_operands_mut()[..operands.len()].copy_from_slice(operands);
        self.emit(new)
    }

    pub fn cast(&mut self, opcode: Opcode, operand: Value, ty: Type) -> Value {
        if self.type_of(operand) == ty && opcode == Opcode::Bitcast {
            return operand;
        }
        self.emit(Instruction::new(opcode, ty, &[operand]))
    }

    pub fn unary(&mut self, opcode: Opcode, operand: Value) -> Value {
        self.cast(opcode, operand, self.type_of(operand))
    }

    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.emit(Instruction::new(opcode, self.type_of(left), &[left, right]))
    }

    pub fn binary_with(&mut self, opcode: Opcode, left: Value, right: impl Into<u128>) -> Value {
        let right = self.number(self.type_of(left), right.into());
        self.binary(opcode, left, right)
    }

    pub fn not(&mut self, value: Value) -> Value {
        let ones = self.ones(self.type_of(value));
        self.binary(Opcode::Xor, value, ones)
    }

    pub(super) fn negate(&mut self, value: Value) -> Value {
        let zero = self.number(self.type_of(value), 0);
        self.binary(Opcode::Subtract, zero, value)
    }

    /// All ones if `value` is negative, else zero.
    pub fn sign_of(&mut self, value: Value) -> Value {
        self.binary_with(Opcode::ShiftRightArithmetic, value, self.type_of(value).bits() - 1)
    }

    pub fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let ty = self.type_of(left).with_lane(Type::I1);
        self.emit(Instruction::new(Opcode::Compare, ty, &[left, right]).with_detail(predicate as u8))
    }

    pub fn compare_with(&mut self, predicate: Predicate, left: Value, right: u128) -> Value {
        let right = self.number(self.type_of(left), right);
        self.compare(predicate, left, right)
    }

    pub fn float_compare(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        let ty = self.type_of(left).with_lane(Type::I1);
        self.emit(Instruction::new(Opcode::FloatCompare, ty, &[left, right]).with_detail(predicate as u8))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        if if_true == if_false {
            return if_true;
        }
        self.emit(Instruction::new(Opcode::Select, self.type_of(if_true), &[condition, if_true, if_false]))
    }

    /// The constant whose lanes have the bits that `word` gives, 64 at a time.
    fn constant_of_words(&mut self, ty: Type, word: impl Fn(u32) -> u64) -> Value {
        let scalar = if ty.bits() <= 64 {
            self.cursor.constant(ty.lane(), word(0))
        } else {
            let within = |index: u32| word(index) & Type::integer(ty.bits() - index * 64).mask();
            let span = Span::append(&mut self.cursor.function.words, (0..ty.bits().div_ceil(64)).map(within));
            self.cursor.function.create(Instruction::new(Opcode::WideConstant, ty.lane(), &[]).with_span(span))
        };
        if ty.is_vector() { self.composite(ty, &Values::from_elem(scalar, ty.lanes() as usize)) } else { scalar }
    }

    pub fn composite(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let instruction = self.cursor.function.pooled(Opcode::Composite, ty, lanes);
        self.cursor.function.create(instruction)
    }

    /// A scalar, or a vector of equal lanes, with these bits.
    pub fn number(&mut self, ty: Type, bits: u128) -> Value {
        if bits == 0 && ty.is_vector() {
            return self.cursor.function.create(Instruction::new(Opcode::Zero, ty, &[]));
        }
        self.constant_of_words(ty, |index| bits.unbounded_shr(index * 64) as u64)
    }

    /// The legal vector with these bits.
    pub fn register_constant(&mut self, ty: Type, bits: u128) -> Value {
        let lane = |index: u32| self.cursor.constant(ty.lane(), (bits >> (index * ty.bits())) as u64);
        let lanes: Values = (0..ty.lanes()).map(lane).collect();
        self.composite(ty, &lanes)
    }

    pub(super) fn repeated_byte(&mut self, ty: Type, byte: u8) -> Value {
        self.constant_of_words(ty, |_| u64::from_le_bytes([byte; 8]))
    }

    pub fn ones(&mut self, ty: Type) -> Value {
        self.repeated_byte(ty, u8::MAX)
    }

    pub(super) fn single_bit(&mut self, ty: Type, bit: u32) -> Value {
        self.constant_of_words(ty, |index| u64::from(index == bit / 64) << (bit % 64))
    }

    pub fn signed_minimum(&mut self, ty: Type) -> Value {
        self.single_bit(ty, ty.bits() - 1)
    }

    pub(super) fn signed_maximum(&mut self, ty: Type) -> Value {
        let bit = ty.bits() - 1;
        self.constant_of_words(ty, |index| !(u64::from(index == bit / 64) << (bit % 64)))
    }

    /// The value of a constant scalar, or of every defined lane of a constant vector, if it fits 64 bits.
    pub fn uniform_constant(&self, value: Value) -> Option<u64> {
        let function = self.function();
        match function[value].opcode {
            Opcode::Zero => Some(0),
            Opcode::WideConstant => {
                let (low, high) = function.words[function[value].span().range()].split_first()?;
                high.iter().all(|&word| word == 0).then_some(*low)
            }
            Opcode::Composite => {
                let defined = function.operands(value).iter().filter(|&&lane| !self.is_undefined(lane));
                let mut lanes = defined.map(|&lane| self.uniform_constant(lane));
                let first = lanes.next()?;
                first.filter(|_| lanes.all(|lane| lane == first))
            }
            _ => function.constant(value),
        }
    }

    pub fn is_zero(&self, value: Value) -> bool {
        self.uniform_constant(value) == Some(0)
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        self.function()[value].opcode == Opcode::Undefined
    }

    pub(super) fn new_parameters(&mut self, types: &[Type]) -> Values {
        let parameter = |ty: Type| Instruction::new(Opcode::Parameter, ty, &[]).at(self.cursor.origin);
        let instructions: smallvec::SmallVec<[Instruction; 4]> = types.iter().map(|&ty| parameter(ty)).collect();
        instructions.into_iter().map(|instruction| self.cursor.function.create(instruction)).collect()
    }

    pub(super) fn edge(&mut self, target: Block, arguments: &[Value]) -> Edge {
        let parts = self.all_parts(arguments);
        Edge { arguments: self.cursor.function.list(&parts), ..Edge::to(target) }
    }

    /// A loop that runs at least once. `body` gives the next state and whether to go round again; the last state
    /// is returned.
    pub(super) fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let header = self.cursor.function.new_block();
        let entry = self.edge(header, &initial);
        self.cursor.jump(entry);
        self.cursor.restart(header);
        let mut parameters = Values::new();
        let state = initial.map(|value| {
            let parts = self.new_parameters(&self.part_types(self.type_of(value)));
            parameters.extend_from_slice(&parts);
            self.assemble(self.type_of(value), &parts)
        });
        self.cursor.function.blocks[header].parameters = self.cursor.function.list(&parameters);
        let (next, again) = body(self, state);
        let (back, exit) = (self.edge(header, &next), self.cursor.function.new_block());
        self.cursor.branch(again, back, Edge::to(exit));
        self.cursor.restart(exit);
        next
    }

    /// A loop that runs `count` times, at least once.
    pub(super) fn repeat_times(
        &mut self,
        count: u32,
        [first, second, third]: [Value; 3],
        body: impl FnOnce(&mut Self, [Value; 3]) -> [Value; 3],
    ) -> [Value; 3] {
        let count = self.number(Type::I32, count.into());
        let [_, last @ ..] = self.repeat([count, first, second, third], |this, [count, state @ ..]| {
            let [first, second, third] = body(this, state);
            let count = this.binary_with(Opcode::Subtract, count, 1u8);
            ([count, first, second, third], this.compare_with(Predicate::NotEqual, count, 0))
        });
        last
    }
}
