//! Operands and constants. A constant expression becomes the instruction that it names.

use super::{Body, Fields, codes};
use crate::error::Result;
use crate::input::bitcode::constants::{Constant, Constants, EXPRESSION_LEVELS, Form, Operation, descend, members_of};
use crate::input::bitcode::data::Evaluator;
use crate::input::bitcode::stream::malformed;
use crate::input::construct::{Index, mismatch};
use crate::ir::{Flags, Instruction, Kind, Opcode, Type, Value};

/// An operand that has been read but not yet made, since the text has the operands in another order.
#[derive(Clone, Copy)]
pub struct Reference {
    pub number: u64,
    /// Void unless the value comes later, or the instruction decides its type.
    pub ty: Type,
}

impl Body<'_> {
    /// Operands count back from the instruction's own number.
    #[inline(always)]
    pub(super) fn absolute(&self, field: u64) -> u64 {
        self.next_value.wrapping_sub(field as u32).into()
    }

    /// An operand that is followed by its type if it is defined later.
    #[inline(always)]
    pub(super) fn reference(&self, fields: &mut Fields) -> Result<Reference> {
        let number = self.absolute(fields.next()?);
        let ty = if number < self.next_value.into() { Type::VOID } else { self.source.types.sized(fields.next()?)? };
        Ok(Reference { number, ty })
    }

    #[inline(always)]
    pub(super) fn typed_operand(&mut self, fields: &mut Fields) -> Result<Value> {
        self.value(self.reference(fields)?)
    }

    /// An operand whose type the instruction decides.
    #[inline(always)]
    pub(super) fn operand(&mut self, field: u64, ty: Type) -> Result<Value> {
        self.value(Reference { number: self.absolute(field), ty })
    }

    #[inline(always)]
    pub(super) fn value(&mut self, Reference { number, ty }: Reference) -> Result<Value> {
        if let Some((constant, table)) = self.pool.find(number) {
            return self.constant(constant, table, ty, 0);
        }
        let local = self.local(number)?;
        if ty != Type::VOID {
            return self.ir.local_value(local, ty, self.position);
        }
        // Only an intrinsic takes a token, and it says so.
        let value = self.ir.known_value(local).filter(|&value| self.ir.type_of(value) != Type::OPAQUE);
        value.ok_or_else(|| malformed(self.position, "an operand is not defined, or has no size"))
    }

    /// As [`value`](Self::value), but makes no value for a number.
    #[inline(always)]
    pub(super) fn index(&mut self, reference: Reference) -> Result<Index> {
        match self.constant_index(reference.number) {
            Some(number) => Ok(Index::Number(number)),
            None => self.value(reference).map(Index::Value),
        }
    }

    /// The low bits of a constant integer, sign-extended.
    #[inline(always)]
    pub(super) fn constant_index(&self, number: u64) -> Option<i64> {
        let (&Constant { ty, form }, table) = self.pool.find(number)?;
        match form {
            _ if ty.kind() != Kind::Integer || ty.is_vector() => None,
            Form::Zero => Some(0),
            Form::Number(bits) => Some(ty.sign_extend(bits)),
            Form::Wide(words) => Some(table.words(words)[0] as i64),
            _ => None,
        }
    }

    pub(super) fn evaluator(&mut self) -> Evaluator<'_> {
        Evaluator { source: self.source, types: &self.ir.module.types, pool: self.pool, budget: &mut self.budget }
    }

    /// `wanted` is void for any type.
    pub(super) fn numbered_constant(&mut self, number: u64, wanted: Type, depth: u32) -> Result<Value> {
        let (constant, table) = self.pool.get(number)?;
        self.constant(constant, table, wanted, depth)
    }

    #[inline]
    fn constant(
        &mut self,
        &Constant { ty, form }: &Constant,
        table: &Constants,
        wanted: Type,
        depth: u32,
    ) -> Result<Value> {
        let is_small = !ty.is_aggregate() && !ty.is_vector() && ty.bits() <= 64;
        match form {
            Form::Refused(_) => Err(table.unusable(form)),
            _ if wanted != ty && wanted != Type::VOID => Err(mismatch(&self.ir.module.types, ty, wanted)),
            Form::Number(bits) if is_small => Ok(self.ir.cursor.constant(ty, bits)),
            Form::Zero if is_small => Ok(self.ir.cursor.constant(ty, 0)),
            Form::Symbol(symbol) => Ok(self.ir.symbol_address(symbol)),
            _ => self.uncommon_constant(ty, form, table, depth),
        }
    }

    fn uncommon_constant(&mut self, ty: Type, form: Form, table: &Constants, depth: u32) -> Result<Value> {
        let types = &self.ir.module.types;
        let (count, member) = members_of(types, ty).unwrap_or_default();
        let is_listed = !matches!(form, Form::Zero | Form::Undefined | Form::Expression(..));
        self.budget.spend(1 + if is_listed { count as usize } else { 0 })?;
        Ok(match form {
            Form::Undefined => self.ir.create(Instruction::undefined(ty)),
            Form::Zero if ty.is_aggregate() || ty.is_vector() => {
                self.ir.create(Instruction::new(Opcode::Zero, ty, &[]))
            }
            Form::Zero => self.ir.number(ty, &vec![0; ty.bits().div_ceil(64) as usize]),
            Form::Wide(words) => self.ir.number(ty, table.words(words)),
            Form::Number(bits) => {
                let lane = self.ir.cursor.constant(ty.lane(), bits);
                self.ir.uniform_vector(ty, lane)
            }
            Form::String(bytes) => self.ir.numbers(ty, Type::I8, table.bytes(bytes).iter().map(|&byte| byte.into())),
            Form::Data(words) => self.ir.numbers(ty, member.unwrap_or_default(), table.words(words).iter().copied()),
            Form::Members(numbers) => {
                let (opened, depth) = (self.ir.open_composite(), descend(depth, 1)?);
                for (index, &number) in (0..).zip(table.words(numbers)) {
                    let value =
                        self.numbered_constant(number, types.member(ty, index).map_or(ty.lane(), |it| it.0), depth)?;
                    self.ir.push_member(value);
                }
                self.ir.close_composite(ty, opened)
            }
            Form::Label { function, block } if ty == Type::POINTER => {
                self.ir.create(Instruction::label_address(self.source.label(function, block)?))
            }
            Form::Expression(operation, operands) => {
                self.budget.spend(operands.len())?;
                let value =
                    self.expression(operation, ty, table.words(operands), descend(depth, EXPRESSION_LEVELS)?)?;
                if self.ir.type_of(value) != ty {
                    return Err(mismatch(types, self.ir.type_of(value), ty));
                }
                value
            }
            _ => return Err(table.unusable(form)),
        })
    }

    fn expression(&mut self, operation: Operation, ty: Type, operands: &[u64], depth: u32) -> Result<Value> {
        let operand = |body: &mut Self, index: usize| body.numbered_constant(operands[index], Type::VOID, depth);
        let first = operand(self, 0)?;
        match operation {
            Operation::Identity => Ok(first),
            Operation::Cast(code) => self.cast(code.into(), 0, first, ty),
            Operation::Negate => Ok(self.ir.cursor.unary(Opcode::FloatNegate, first)),
            Operation::Binary(code) => {
                operand(self, 1).and_then(|second| self.arithmetic(code.into(), 0, first, second))
            }
            Operation::Compare(code) => {
                let (second, (opcode, predicate)) = (operand(self, 1)?, codes::comparison(code.into())?);
                Ok(self.ir.binary(opcode, Flags::empty(), predicate, first, second))
            }
            Operation::ExtractLane => operand(self, 1).and_then(|index| self.ir.extract_lane(first, index)),
            Operation::Select | Operation::InsertLane | Operation::Shuffle => {
                let (second, third) = (operand(self, 1)?, operand(self, 2)?);
                match operation {
                    Operation::Select => Ok(self.ir.cursor.select(first, second, third)),
                    Operation::InsertLane => self.ir.insert_lane(first, second, third),
                    _ => self.ir.shuffle(first, second, third),
                }
            }
            Operation::Address(counted) => {
                let mut address = self.ir.open_address(counted, first)?;
                for (place, &number) in operands.iter().enumerate().skip(1) {
                    let index = match self.constant_index(number) {
                        Some(number) => Index::Number(number),
                        None => Index::Value(operand(self, place)?),
                    };
                    self.ir.add_index(&mut address, index)?;
                }
                Ok(self.ir.close_address(&address, false))
            }
        }
    }
}
