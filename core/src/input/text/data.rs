//! Reads initializers.

use super::lexer::Lexer;
use super::parser::{EXPRESSION_LEVELS, Parser};
use crate::error::{ErrorKind, Result};
use crate::input::construct::{ConstantAddress, DataWriter, Scalar, check_scalar_type, fold_binary, fold_cast};
use crate::ir::{Data, Opcode, Referent, Shape, Type};

impl Parser<'_> {
    pub(super) fn initializer(&mut self, ty: Type) -> Result<Data> {
        let mut writer = DataWriter::new(self.types.size(ty), self.text.len());
        self.lay_out(ty, &mut writer, 0).map_err(|error| error.or_at(self.position() - 1))?;
        Ok(writer.data)
    }

    fn lay_out(&mut self, ty: Type, writer: &mut DataWriter, offset: u64) -> Result<()> {
        if !ty.is_aggregate() && !ty.is_vector() {
            return self.lay_out_scalar(ty, writer, offset * 8);
        }
        let lane_offset = |lane: u64| offset * 8 + lane * u64::from(ty.bits());
        if let Some(count) = self.open_members(ty)? {
            let mut index: u64 = 0;
            while index < count {
                match self.next_member(ty, index)? {
                    (lane, _) if ty.is_vector() => self.lay_out_scalar(lane, writer, lane_offset(index))?,
                    (member, member_offset) => self.lay_out(member, writer, offset + member_offset)?,
                }
                index = if index == 0 { self.lay_out_table(ty, writer, offset)? } else { index + 1 };
            }
            self.close_members(ty)
        } else if let Some(bytes) = self.byte_string(ty)? {
            writer.write_bytes(offset, &bytes)
        } else if self.open_splat(ty)? {
            let start = self.at;
            for lane in 0..ty.lanes() {
                self.at = start;
                self.lay_out_scalar(ty.lane(), writer, lane_offset(lane.into()))?;
            }
            self.expect(b')')
        } else if self.eat_word("zeroinitializer") || self.eat_undefined() {
            Ok(())
        } else {
            Err(self.expected_value(ty))
        }
    }

    /// A short cut through an array of plain integers, from its second on. Gives the first member that it leaves.
    fn lay_out_table(&mut self, ty: Type, writer: &mut DataWriter, offset: u64) -> Result<u64> {
        let shape = ty.is_aggregate().then(|| &self.types.aggregate(ty).shape);
        let Some(&Shape::Array { element, length }) = shape else { return Ok(1) };
        let (phrase, size): (&[u8; 6], usize) = match element {
            Type::I16 => (b", i16 ", 2),
            Type::I32 => (b", i32 ", 4),
            Type::I64 => (b", i64 ", 8),
            _ => return Ok(1),
        };
        let (mut index, mut bytes): (u64, Vec<u8>) = (1, Vec::new());
        while index < length
            && let Some(number) = self.integer_after(phrase)
        {
            // A copy of fixed length needs no call.
            bytes.extend(number.to_le_bytes());
            bytes.truncate(index as usize * size);
            index += 1;
        }
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| (last + 1).next_multiple_of(size));
        writer.write_bytes(offset + size as u64, &bytes[..used]).map(|()| index)
    }

    fn lay_out_scalar(&mut self, ty: Type, writer: &mut DataWriter, bit: u64) -> Result<()> {
        let position = self.position();
        if ty.bits() <= 64 {
            return writer.write_scalar(bit, ty, self.scalar(ty)?).map_err(|error| error.or_at(position));
        }
        match self.scalar_literal(ty) {
            Some(words) => writer.write_bits(bit, ty.bits(), &words),
            None if self.eat_undefined() => Ok(()),
            None => Err(self.expected_value(ty)),
        }
    }

    /// A constant of a scalar type of at most 64 bits. Its addend is sign-extended.
    pub(super) fn scalar(&mut self, ty: Type) -> Result<Scalar> {
        let position = self.position();
        check_scalar_type(self.types, ty).map_err(|error| error.or_at(position))?;
        if ty == Type::POINTER {
            if self.peek() == b'@' || self.eat_word("dso_local_equivalent") || self.eat_word("no_cfi") {
                return Ok(Scalar::address(Referent::Symbol(self.symbol()?)));
            } else if self.eat_word("blockaddress") {
                return Ok(Scalar::address(Referent::Label(self.block_address()?)));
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
        let (position, word) = (self.position(), self.word());
        self.address_flags()?;
        while self.eat_word("nsw") || self.eat_word("nuw") || self.eat_word("exact") {}
        if word.is_empty() || !self.eat(b'(') {
            self.lexer = Lexer::new(self.text, position);
            return Err(self.expected_value(wanted.unwrap_or(Type::POINTER)));
        }
        self.descend(EXPRESSION_LEVELS)?;
        let is_pointer_cast = matches!(word, b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" | b"addrspacecast");
        let (ty, scalar) = match Opcode::from_keyword(word).or(is_pointer_cast.then_some(Opcode::ZeroExtend)) {
            Some(Opcode::Index) => (Type::POINTER, self.element_address()?),
            Some(opcode) if opcode.is_conversion() => {
                let (from, scalar) = self.typed_scalar()?;
                self.expect_word("to")?;
                let to = self.sized_type()?;
                (to, fold_cast(opcode, scalar, from, to))
            }
            None | Some(Opcode::Select | Opcode::ExtractLane | Opcode::FloatNegate) => (Type::VOID, None),
            Some(opcode) => {
                let (ty, left) = self.typed_scalar()?;
                self.expect(b',')?;
                self.expect_type(ty)?;
                (ty, fold_binary(opcode, ty, left, self.scalar(ty)?))
            }
        };
        let refusal =
            || self.token_error(position, "cannot be computed in an initializer").of_kind(ErrorKind::Unsupported);
        let scalar = scalar.ok_or_else(refusal)?;
        self.depth -= EXPRESSION_LEVELS;
        self.expect(b')').map(|()| (ty, scalar))
    }

    fn element_address(&mut self) -> Result<Option<Scalar>> {
        let ty = self.sized_type()?;
        self.expect(b',')?;
        self.expect_type(Type::POINTER)?;
        let mut address = ConstantAddress::new(ty, self.scalar(Type::POINTER)?);
        while self.eat(b',') {
            self.eat_word("inrange");
            let (position, (_, index)) = (self.position(), self.typed_scalar()?);
            address.add_index(self.types, index).map_err(|error| error.or_at(position))?;
        }
        Ok(address.scalar)
    }
}
