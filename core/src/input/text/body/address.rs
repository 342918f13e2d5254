//! Turns `getelementptr` into offsets and scaled indices.

use smallvec::SmallVec;

use super::Body;
use crate::error::{Error, Result};
use crate::input::text::literal::Step;
use crate::ir::{Instruction, Kind, Opcode, Type, Value};
use crate::options::Architecture;

/// An index, and the size that it multiplies.
type Term = (Value, u64);

impl Body<'_> {
    /// Reads what follows the flags.
    pub(super) fn element_address(&mut self) -> Result<Value> {
        let mut ty = self.sized_type()?;
        let base = self.next_operand()?;
        if self.type_of(base).kind() != Kind::Pointer {
            return Err(self.invalid("`getelementptr` needs a pointer"));
        }
        let (mut lanes, mut offset, mut is_first): (u32, i64, bool) = (self.type_of(base).lanes(), 0, true);
        let mut terms: SmallVec<[Term; 4]> = SmallVec::new();
        while self.has_more_operands() {
            if self.depth > 0 {
                self.eat_word("inrange");
            }
            let (position, index_type) = (self.position(), self.sized_type()?);
            if index_type.kind() != Kind::Integer {
                return Err(Error::at(position, "an index must be an integer"));
            }
            let (mut index, mut number) = (Value::NONE, None);
            if !index_type.is_vector() {
                number = self.integer().map(|bits| index_type.sign_extend(bits));
            } else if ![0, index_type.lanes()].contains(&std::mem::replace(&mut lanes, index_type.lanes())) {
                return Err(Error::at(
                    position,
                    "the vectors of a `getelementptr` must have as many lanes as each other",
                ));
            }
            if number.is_none() {
                index = self.operand(index_type)?;
                number = self.uniform_number(index);
            }
            let step;
            (ty, step) = match std::mem::take(&mut is_first) {
                true if number == Some(0) => continue,
                true => (ty, Step::Stride(self.types.size(ty))),
                false => self.step_into(ty, number, position)?,
            };
            match (step, number) {
                (Step::Field(field), _) => offset = offset.wrapping_add(field as i64),
                (Step::Stride(size), Some(number)) => offset = offset.wrapping_add(number.wrapping_mul(size as i64)),
                (Step::Stride(0), None) => {}
                (Step::Stride(size), None) => terms.push((index, size)),
            }
        }
        Ok(if lanes == 0 {
            self.scalar_address(base, &terms, offset)
        } else {
            self.vector_address(lanes, base, &terms, offset)
        })
    }

    #[inline(always)]
    fn scalar_address(&mut self, mut address: Value, terms: &[Term], mut offset: i64) -> Value {
        /// Relocations and frame offsets have 32 bits, which a folded offset must leave room in.
        const FOLDABLE: u64 = 1 << 28;
        let base = *self.value(address);
        if offset != 0 {
            let total = base.offset().wrapping_add(offset);
            if base.opcode == Opcode::Constant
                || matches!(base.opcode, Opcode::Symbol | Opcode::SlotAddress) && total.unsigned_abs() < FOLDABLE
            {
                (address, offset) = (self.create(base.with_offset(total)), 0);
            }
        }
        for (number, &(index, size)) in terms.iter().enumerate() {
            let mut index = self.cursor.resize(Opcode::SignExtend, index, Type::I64);
            let mut shift = size.trailing_zeros();
            if !size.is_power_of_two() {
                // An x86-64 address scales for free; AArch64 multiplies and adds at once.
                shift = if self.module.target.architecture == Architecture::X86_64 { shift.min(3) } else { 0 };
                index = self.cursor.binary_with(Opcode::Multiply, index, size >> shift);
            }
            let is_last = number + 1 == terms.len();
            let displacement = if is_last && i32::try_from(offset).is_ok() { std::mem::take(&mut offset) } else { 0 };
            let instruction = Instruction::new(Opcode::Index, Type::POINTER, &[address, index]);
            address = self.cursor.add(instruction.with_detail(shift as u8).with_immediate(2, displacement as u32));
        }
        if offset == 0 {
            return address;
        }
        self.cursor.add(Instruction::new(Opcode::Offset, Type::POINTER, &[address]).with_offset(offset))
    }

    fn vector_address(&mut self, lanes: u32, base: Value, terms: &[Term], offset: i64) -> Value {
        let ty = Type::I64.vector(lanes);
        let base = self.cursor.cast(Opcode::Bitcast, base, self.type_of(base).with_lane(Type::I64));
        let mut address = self.spread(base, ty);
        for &(index, size) in terms {
            let index = self.cursor.resize(Opcode::SignExtend, index, self.type_of(index).with_lane(Type::I64));
            let mut term = self.spread(index, ty);
            if size > 1 {
                let is_shift = size.is_power_of_two();
                let factor = self.uniform_constant(ty, if is_shift { size.trailing_zeros().into() } else { size });
                term = self.cursor.binary(if is_shift { Opcode::ShiftLeft } else { Opcode::Multiply }, term, factor);
            }
            address = self.cursor.binary(Opcode::Add, address, term);
        }
        if offset != 0 {
            let offset = self.uniform_constant(ty, offset as u64);
            address = self.cursor.binary(Opcode::Add, address, offset);
        }
        self.emit(Opcode::Bitcast, Type::POINTER.vector(lanes), &[address])
    }

    fn spread(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.emit(Opcode::Splat, ty, &[value]) }
    }
}
