//! Turns `getelementptr` into offsets and scaled indices.

use smallvec::SmallVec;

use super::Constructor;
use crate::error::{Error, Result};
use crate::ir::{Flags, Instruction, Kind, Opcode, Shape, Type, Types, Value};

/// An index, and the size that it multiplies.
type Term = (Value, u64);

/// A `getelementptr` whose indices are being added.
pub struct Address {
    base: Value,
    /// What the next index counts, or chooses a member of.
    ty: Type,
    has_index: bool,
    /// 0 unless it gives a vector.
    lanes: u32,
    offset: i64,
    terms: SmallVec<[Term; 4]>,
}

#[derive(Clone, Copy)]
pub enum Index {
    Number(i64),
    Value(Value),
}

/// What an index adds to an address.
pub enum Addend {
    /// An offset.
    Field(u64),
    /// A size, which the index multiplies.
    Stride(u64),
}

/// One index of a `getelementptr` after the first: the type that it leads to, and what it adds.
#[inline]
pub fn step_into(types: &Types, ty: Type, index: Option<i64>) -> Result<(Type, Addend)> {
    let element = match ty.is_aggregate().then(|| types.aggregate(ty)) {
        Some(aggregate) => match aggregate.shape {
            Shape::Array { element, .. } => element,
            Shape::Struct { ref fields, .. } => {
                let Some(field) = index.map(|index| index as usize).filter(|&field| field < fields.len()) else {
                    let count = fields.len();
                    return Err(Error::new(format!(
                        "this index must be a constant below {count}, the number of fields"
                    )));
                };
                return Ok((fields[field], Addend::Field(aggregate.offsets[field])));
            }
        },
        None if ty.is_vector() => ty.lane(),
        None => return Err(Error::new(format!("{} has no members to index", types.name(ty)))),
    };
    Ok((element, Addend::Stride(types.size(element))))
}

impl Constructor<'_> {
    /// `ty` is what the first index counts.
    #[inline(always)]
    pub fn open_address(&self, ty: Type, base: Value) -> Result<Address> {
        if self.type_of(base).kind() != Kind::Pointer {
            return Err(Error::new("`getelementptr` needs a pointer"));
        }
        Ok(Address { base, ty, has_index: false, lanes: self.type_of(base).lanes(), offset: 0, terms: SmallVec::new() })
    }

    #[inline(always)]
    pub fn add_index(&self, address: &mut Address, index: Index) -> Result<()> {
        let (value, number) = match index {
            Index::Number(number) => (Value::NONE, Some(number)),
            Index::Value(value) => {
                let ty = self.type_of(value);
                if ty.is_vector() && self.type_of(address.base) == Type::REFERENCE {
                    return Err(super::vector_of_references());
                } else if ty.kind() != Kind::Integer {
                    return Err(Error::new("an index must be an integer"));
                }
                if ty.is_vector() && ![0, ty.lanes()].contains(&std::mem::replace(&mut address.lanes, ty.lanes())) {
                    return Err(Error::new("the vectors of a `getelementptr` must have as many lanes as each other"));
                }
                (value, self.uniform_number(value))
            }
        };
        let step;
        (address.ty, step) = match std::mem::replace(&mut address.has_index, true) {
            false if number == Some(0) => return Ok(()),
            false => (address.ty, Addend::Stride(self.module.types.size(address.ty))),
            true => step_into(&self.module.types, address.ty, number)?,
        };
        match (step, number) {
            (Addend::Field(field), _) => address.offset = address.offset.wrapping_add(field as i64),
            (Addend::Stride(size), Some(number)) => {
                address.offset = address.offset.wrapping_add(number.wrapping_mul(size as i64));
            }
            (Addend::Stride(0), None) => {}
            (Addend::Stride(size), None) => address.terms.push((value, size)),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn close_address(&mut self, address: &Address, is_in_bounds: bool) -> Value {
        let flags = if is_in_bounds && self.module.keeps_facts { Flags::NO_SIGNED_WRAP } else { Flags::empty() };
        match address.lanes {
            _ if self.type_of(address.base) == Type::REFERENCE => self.interior_address(address, flags),
            0 => self.scalar_address(address.base, &address.terms, address.offset, flags),
            lanes => self.vector_address(lanes, address.base, &address.terms, address.offset),
        }
    }

    /// An address within an object that may move is a reference too.
    #[cold]
    fn interior_address(&mut self, address: &Address, flags: Flags) -> Value {
        let result = self.scalar_address(address.base, &address.terms, address.offset, flags);
        self.cursor.function[result].ty = Type::REFERENCE;
        result
    }

    #[inline(always)]
    fn scalar_address(&mut self, mut address: Value, terms: &[Term], mut offset: i64, flags: Flags) -> Value {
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
                shift = shift.min(self.context.target.free_shift);
                index = self.cursor.binary_with(Opcode::Multiply, index, size >> shift);
                self.cursor.function[index].flags |= flags;
            }
            let is_last = number + 1 == terms.len();
            let displacement = if is_last && i32::try_from(offset).is_ok() { std::mem::take(&mut offset) } else { 0 };
            address = self
                .cursor
                .add(Instruction::indexed_address(address, index, shift, displacement as i32).with_flags(flags));
        }
        if offset == 0 {
            return address;
        }
        self.cursor.add(Instruction::offset_address(address, offset).with_flags(flags))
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
