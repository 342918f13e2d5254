//! Lays initializers out as bytes and relocations, folding their constant expressions on the way.

use super::lexer::Lexer;
use super::literal::Step;
use super::parser::{EXPRESSION_LEVELS, Parser};
use crate::error::{Error, Result};
use crate::ir::{Data, DataRelocation, Referent, SymbolId, Type};

/// How many bytes a module's initializers may take beyond its text's size. Only zeros before other data can.
pub const MAX_DATA_BYTES: u64 = 1 << 29;

/// `plus - minus + addend`: all that a relocation can express.
#[derive(Clone, Copy, Default)]
pub struct Scalar {
    pub plus: Option<Referent>,
    pub minus: Option<Referent>,
    pub addend: i64,
}

impl Scalar {
    fn of(addend: i64) -> Scalar {
        Scalar { addend, ..Scalar::default() }
    }

    fn number(self) -> Option<i64> {
        (self.plus == self.minus).then_some(self.addend)
    }

    fn negated(self) -> Scalar {
        Scalar { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }

    fn sum(self, other: Scalar) -> Option<Scalar> {
        let either = |a: Option<Referent>, b: Option<Referent>| a.and(b).is_none().then_some(a.or(b));
        let (plus, minus) = (either(self.plus, other.plus)?, either(self.minus, other.minus)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if plus == minus { Scalar::of(addend) } else { Scalar { plus, minus, addend } })
    }

    pub fn symbol(self) -> Option<(SymbolId, i64)> {
        match self {
            Scalar { plus: Some(Referent::Symbol(symbol)), minus: None, addend } => Some((symbol, addend)),
            _ => None,
        }
    }
}

impl Parser<'_> {
    pub(super) fn initializer(&mut self, ty: Type) -> Result<Data> {
        let mut data = Data { size: self.types.size(ty), ..Data::default() };
        self.lay_out(ty, &mut data, 0)?;
        Ok(data)
    }

    fn lay_out(&mut self, ty: Type, data: &mut Data, offset: u64) -> Result<()> {
        if !ty.is_aggregate() && !ty.is_vector() {
            return self.lay_out_scalar(ty, data, offset * 8);
        }
        let lane_offset = |lane: u64| offset * 8 + lane * u64::from(ty.bits());
        if let Some(count) = self.open_members(ty)? {
            for index in 0..count {
                match self.next_member(ty, index)? {
                    (lane, _) if ty.is_vector() => self.lay_out_scalar(lane, data, lane_offset(index))?,
                    (member, member_offset) => self.lay_out(member, data, offset + member_offset)?,
                }
            }
            self.close_members(ty)
        } else if let Some(bytes) = self.byte_string(ty)? {
            if bytes.iter().any(|&byte| byte != 0) {
                self.room(data, offset, bytes.len())?.copy_from_slice(&bytes);
            }
            Ok(())
        } else if self.open_splat(ty)? {
            let start = self.at;
            for lane in 0..ty.lanes() {
                self.at = start;
                self.lay_out_scalar(ty.lane(), data, lane_offset(lane.into()))?;
            }
            self.expect(b')')
        } else if self.eat_word("zeroinitializer") || self.eat_undefined() {
            Ok(())
        } else {
            Err(self.expected_value(ty))
        }
    }

    fn room<'d>(&self, data: &'d mut Data, offset: u64, length: usize) -> Result<&'d mut [u8]> {
        if offset > MAX_DATA_BYTES + self.text.len() as u64 {
            return Err(too_much_data().or_at(self.position() - 1));
        }
        let range = offset as usize..offset as usize + length;
        if data.bytes.len() < range.end {
            data.bytes.resize(range.end, 0);
        }
        Ok(&mut data.bytes[range])
    }

    /// `bit` is an offset in bits, since the lanes of a vector are packed.
    fn lay_out_scalar(&mut self, ty: Type, data: &mut Data, bit: u64) -> Result<()> {
        let position = self.position();
        if ty.bits() > 64 {
            return match self.scalar_literal(ty) {
                Some(words) => self.write_bits(data, bit, ty.bits(), &words),
                None if self.eat_undefined() => Ok(()),
                None => Err(self.expected_value(ty)),
            };
        }
        match self.scalar(ty)? {
            Scalar { plus: None, minus: None, addend } => {
                self.write_bits(data, bit, ty.bits(), &[addend as u64 & ty.mask()])
            }
            Scalar { plus: Some(target), minus: relative_to, addend } if matches!(ty.bits(), 8 | 16 | 32 | 64) => {
                let (offset, size) = (bit / 8, ty.bytes() as u8);
                data.relocations.push(DataRelocation { offset, size, target, relative_to, addend });
                self.room(data, offset, size.into()).map(drop)
            }
            _ => Err(Error::at(position, "no relocation can express this constant")),
        }
    }

    fn write_bits(&self, data: &mut Data, bit: u64, width: u32, words: &[u64]) -> Result<()> {
        if words.iter().all(|&word| word == 0) {
            return Ok(());
        }
        let (skipped, width) = (bit as usize % 8, width as usize);
        let room = self.room(data, bit / 8, (skipped + width).div_ceil(8))?;
        if skipped == 0 {
            room.iter_mut().enumerate().for_each(|(index, byte)| *byte = (words[index / 8] >> (index % 8 * 8)) as u8);
        } else {
            for (from, to) in (0..width).zip(skipped..) {
                room[to / 8] |= (words[from / 64] >> (from % 64) & 1).to_le_bytes()[0] << (to % 8);
            }
        }
        Ok(())
    }

    /// A constant of a scalar type of at most 64 bits. Its addend is sign-extended.
    pub(super) fn scalar(&mut self, ty: Type) -> Result<Scalar> {
        let position = self.position();
        let address = |referent: Referent| Scalar { plus: Some(referent), ..Scalar::default() };
        if ty.is_aggregate() || ty.is_vector() || ty.bits() > 64 {
            return Err(self.error(format!("a constant expression on {} is not supported here", self.types.name(ty))));
        }
        if ty == Type::POINTER {
            if self.peek() == b'@' || self.eat_word("dso_local_equivalent") || self.eat_word("no_cfi") {
                return Ok(address(Referent::Symbol(self.symbol()?)));
            } else if self.eat_word("blockaddress") {
                return Ok(address(Referent::Label(self.block_address()?)));
            }
        } else if !ty.is_float()
            && let Some(bits) = self.integer()
        {
            return Ok(Scalar::of(ty.sign_extend(bits)));
        }
        if let Some(words) = self.scalar_literal(ty) {
            return Ok(Scalar::of(ty.sign_extend(words[0])));
        } else if self.eat_undefined() {
            return Ok(Scalar::default());
        }
        match self.expression(Some(ty))? {
            (found, _) if found != ty => Err(self.mismatch(position, found, ty)),
            (_, scalar) => Ok(scalar),
        }
    }

    pub(super) fn typed_scalar(&mut self) -> Result<(Type, Scalar)> {
        let ty = self.sized_type()?;
        Ok((ty, self.scalar(ty)?))
    }

    pub(super) fn expression(&mut self, wanted: Option<Type>) -> Result<(Type, Scalar)> {
        let (position, operation) = (self.position(), self.word());
        self.skip_address_flags()?;
        while self.eat_word("nsw") || self.eat_word("nuw") || self.eat_word("exact") {}
        if operation.is_empty() || !self.eat(b'(') {
            self.lexer = Lexer::new(self.text, position);
            return Err(self.expected_value(wanted.unwrap_or(Type::POINTER)));
        }
        self.descend(EXPRESSION_LEVELS)?;
        let (ty, scalar) = match operation {
            b"getelementptr" => (Type::POINTER, self.element_address()?),
            b"bitcast" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" | b"trunc" | b"zext" | b"sext" => {
                let (from, scalar) = self.typed_scalar()?;
                self.expect_word("to")?;
                let to = self.sized_type()?;
                let folded = match scalar.number() {
                    _ if operation == b"bitcast" && from.bits() != to.bits() => None,
                    Some(number) if operation != b"sext" => Some(Scalar::of((number as u64 & from.mask()) as i64)),
                    number => (number.is_some() || to.bits() <= from.bits()).then_some(scalar),
                };
                (to, folded)
            }
            b"add" | b"sub" | b"mul" | b"and" | b"or" | b"xor" | b"shl" | b"lshr" | b"ashr" => {
                let (ty, left) = self.typed_scalar()?;
                self.expect(b',')?;
                self.expect_type(ty)?;
                (ty, fold(operation, ty, left, self.scalar(ty)?))
            }
            _ => (Type::VOID, None),
        };
        let scalar = scalar.ok_or_else(|| self.token_error(position, "cannot be computed in an initializer"))?;
        self.depth -= EXPRESSION_LEVELS;
        self.expect(b')')?;
        let addend = if ty.is_aggregate() { 0 } else { ty.sign_extend(scalar.addend as u64) };
        Ok((ty, Scalar { addend, ..scalar }))
    }

    fn element_address(&mut self) -> Result<Option<Scalar>> {
        let mut ty = self.sized_type()?;
        self.expect(b',')?;
        self.expect_type(Type::POINTER)?;
        let (mut address, mut is_first) = (Some(self.scalar(Type::POINTER)?), true);
        while self.eat(b',') {
            self.eat_word("inrange");
            let (position, (_, index)) = (self.position(), self.typed_scalar()?);
            let mut step = Step::Stride(self.types.size(ty));
            if !std::mem::take(&mut is_first) {
                (ty, step) = self.step_into(ty, index.number(), position)?;
            }
            let offset = match step {
                Step::Field(offset) => Some(Scalar::of(offset as i64)),
                Step::Stride(1) => Some(index),
                Step::Stride(size) => index.number().map(|index| Scalar::of(index.wrapping_mul(size as i64))),
            };
            address = address.zip(offset).and_then(|(address, offset)| address.sum(offset));
        }
        Ok(address)
    }
}

fn fold(operation: &[u8], ty: Type, left: Scalar, right: Scalar) -> Option<Scalar> {
    match operation {
        _ if ty.is_float() => return None,
        b"add" => return left.sum(right),
        b"sub" => return left.sum(right.negated()),
        _ => {}
    }
    let (left, right) = (left.number()?, right.number()?);
    Some(Scalar::of(match operation {
        b"mul" => left.wrapping_mul(right),
        b"and" => left & right,
        b"or" => left | right,
        b"xor" => left ^ right,
        b"shl" => left.wrapping_shl(right as u32),
        b"lshr" => (left as u64 & ty.mask()).wrapping_shr(right as u32) as i64,
        _ => left.wrapping_shr(right as u32),
    }))
}

#[cold]
pub fn too_much_data() -> Error {
    Error::new(format!("the initialized data is larger than the limit of {} MiB", MAX_DATA_BYTES >> 20))
}
