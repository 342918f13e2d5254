//! Writes constants out as initializers.

use super::body::{binary_opcode, conversion};
use super::constants::{EXPRESSION_LEVELS, Form, Operation, Pool, descend};
use super::{Budget, Source};
use crate::error::{Error, Result};
use crate::input::construct::{
    ConstantAddress, DataWriter, Reinterpretation, Scalar, check_scalar_type, fold_binary, fold_cast, mismatch,
};
use crate::ir::{Data, LabelId, Opcode, Referent, Type, Types};

/// Folding an expression takes about as long as writing this many numbers.
const EXPRESSION_COST: usize = 16;

pub struct Evaluator<'a> {
    pub source: &'a Source<'a>,
    pub types: &'a Types,
    pub pool: Pool<'a>,
    pub budget: &'a mut Budget,
}

impl Source<'_> {
    /// `function` is the number of a value.
    pub(super) fn label(&self, function: u32, block: u32) -> Result<LabelId> {
        let label = match self.constants.get(function.into()).map(|constant| constant.form) {
            Some(Form::Symbol(symbol)) => self.labels.get(&(symbol, block)).copied(),
            _ => None,
        };
        label.ok_or_else(|| Error::new("this block is not in a function that the module defines"))
    }
}

impl Evaluator<'_> {
    pub fn type_of(&self, number: u64) -> Result<Type> {
        match self.pool.get(number)? {
            (constant, table) if constant.ty == Type::OPAQUE => Err(table.unusable(constant.form)),
            (constant, _) => Ok(constant.ty),
        }
    }

    fn expect_type(&self, number: u64, wanted: Type) -> Result<()> {
        let found = self.type_of(number)?;
        if found == wanted { Ok(()) } else { Err(mismatch(self.types, found, wanted)) }
    }

    pub fn initializer(&mut self, number: u64, ty: Type) -> Result<Data> {
        let mut writer = DataWriter::new(self.types.size(ty), self.source.stream.bytes.len());
        self.lay_out(number, ty, &mut writer, 0, 0)?;
        Ok(writer.data)
    }

    /// `bit` is an offset in bits, since the lanes of a vector are packed. Types bound the depth.
    fn lay_out(&mut self, number: u64, ty: Type, writer: &mut DataWriter, bit: u64, depth: u32) -> Result<()> {
        self.expect_type(number, ty)?;
        self.budget.spend(1)?;
        let ((constant, table), types) = (self.pool.get(number)?, self.types);
        let member = |index: u64| match types.member(ty, index) {
            Some((member, offset)) => (member, bit + 8 * offset),
            None => (ty.lane(), bit + index * u64::from(ty.bits())),
        };
        match constant.form {
            Form::Zero | Form::Undefined => Ok(()),
            _ if types.leaves(ty) == 0 => Ok(()),
            Form::Wide(words) => writer.write_bits(bit, ty.bits(), table.words(words)),
            Form::Number(bits) => {
                (0..ty.lanes().max(1)).try_for_each(|lane| writer.write_bits(member(lane.into()).1, ty.bits(), &[bits]))
            }
            Form::String(bytes) => {
                self.budget.spend(bytes.len() / 64)?;
                writer.write_bytes(bit / 8, table.bytes(bytes))
            }
            Form::Data(words) => {
                self.budget.spend(words.len() / 8)?;
                (0..).zip(table.words(words)).try_for_each(|(index, &bits)| {
                    let (ty, bit) = member(index);
                    writer.write_bits(bit, ty.bits(), &[bits & ty.mask()])
                })
            }
            Form::Members(numbers) => (0..).zip(table.words(numbers)).try_for_each(|(index, &number)| {
                let (ty, bit) = member(index);
                self.lay_out(number, ty, writer, bit, depth + 1)
            }),
            _ => writer.write_scalar(bit, ty, self.scalar_within(number, depth)?.1),
        }
    }

    pub fn pointer(&mut self, number: u64) -> Result<Scalar> {
        self.expect_type(number, Type::POINTER)?;
        self.scalar_within(number, 0).map(|(_, scalar)| scalar)
    }

    /// A constant of a scalar type of at most 64 bits. Its addend is sign-extended.
    fn scalar_within(&mut self, number: u64, depth: u32) -> Result<(Type, Scalar)> {
        let (ty, (constant, table)) = (self.type_of(number)?, self.pool.get(number)?);
        check_scalar_type(self.types, ty)?;
        self.budget.spend(1)?;
        let scalar = match constant.form {
            Form::Zero | Form::Undefined => Scalar::default(),
            Form::Number(bits) => Scalar::of(ty.sign_extend(bits)),
            Form::Symbol(symbol) => Scalar::address(Referent::Symbol(symbol)),
            Form::Label { function, block } => Scalar::address(Referent::Label(self.source.label(function, block)?)),
            Form::Expression(operation, operands) => {
                self.budget.spend(EXPRESSION_COST)?;
                let folded = self.fold(operation, ty, table.words(operands), descend(depth, EXPRESSION_LEVELS)?)?;
                folded.ok_or_else(|| Error::unsupported("this expression cannot be computed in an initializer"))?
            }
            form => return Err(table.unusable(form)),
        };
        Ok((ty, scalar))
    }

    fn fold(&mut self, operation: Operation, ty: Type, operands: &[u64], depth: u32) -> Result<Option<Scalar>> {
        let (from, first) = self.scalar_within(operands[0], depth)?;
        Ok(match operation {
            Operation::Identity => Some(first),
            Operation::Cast(code) => match conversion(code.into())? {
                (_, Some(cast)) if cast != Reinterpretation::Bitcast => fold_cast(Opcode::ZeroExtend, first, from, ty),
                (opcode, _) => fold_cast(opcode, first, from, ty),
            },
            Operation::Binary(code) => {
                fold_binary(binary_opcode(code.into(), ty)?, ty, first, self.scalar_within(operands[1], depth)?.1)
            }
            Operation::Address(counted) => {
                let mut address = ConstantAddress::new(counted, first);
                for &index in &operands[1..] {
                    address.add_index(self.types, self.scalar_within(index, depth)?.1)?;
                }
                address.scalar
            }
            _ => None,
        })
    }
}
