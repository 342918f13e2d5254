//! Operands and constants. A constant expression is read as the instruction that it names.

use super::Body;
use crate::error::{Error, Result};
use crate::input::construct::Reinterpretation;
use crate::input::text::parser::EXPRESSION_LEVELS;
use crate::ir::{Instruction, Opcode, OpcodeClass, Type, Value};

impl Body<'_> {
    #[inline(always)]
    pub(super) fn operand(&mut self, ty: Type) -> Result<Value> {
        if self.peek() == b'%' && self.depth == 0 { self.local_operand(ty) } else { self.constant(ty) }
    }

    #[inline]
    pub(super) fn typed_operand(&mut self) -> Result<Value> {
        let ty = self.sized_type()?;
        self.operand(ty)
    }

    /// Reads `, T value`.
    #[inline]
    pub(super) fn next_operand(&mut self) -> Result<Value> {
        self.expect(b',')?;
        self.typed_operand()
    }

    pub(super) fn constant(&mut self, ty: Type) -> Result<Value> {
        if ty == Type::POINTER {
            if self.peek() == b'@' {
                let symbol = self.symbol()?;
                return Ok(self.ir.symbol_address(symbol));
            } else if self.eat_word("null") {
                return Ok(self.ir.cursor.constant(ty, 0));
            }
        } else if ty.is_integer_like()
            && ty.bits() <= 64
            && let Some(bits) = self.integer()
        {
            return Ok(self.ir.cursor.constant(ty, bits));
        }
        self.uncommon_constant(ty)
    }

    fn uncommon_constant(&mut self, ty: Type) -> Result<Value> {
        if let Some(words) = self.scalar_literal(ty) {
            Ok(self.ir.number(ty, &words))
        } else if self.eat_undefined() {
            Ok(self.ir.create(Instruction::undefined(ty)))
        } else if self.eat_word("zeroinitializer") {
            Ok(self.ir.create(Instruction::new(Opcode::Zero, ty, &[])))
        } else if let Some(count) = self.open_members(ty)? {
            let opened = self.ir.open_composite();
            for index in 0..count {
                let (member, _) = self.next_member(ty, index)?;
                let value = self.constant(member)?;
                self.ir.push_member(value);
            }
            self.close_members(ty).map(|()| self.ir.close_composite(ty, opened))
        } else if let Some(bytes) = self.byte_string(ty)? {
            Ok(self.ir.numbers(ty, Type::I8, bytes.iter().map(|&byte| byte.into())))
        } else if self.open_splat(ty)? {
            let lane = self.constant(ty.lane())?;
            self.expect(b')').map(|()| self.ir.uniform_vector(ty, lane))
        } else {
            self.constant_expression(ty)
        }
    }

    fn constant_expression(&mut self, ty: Type) -> Result<Value> {
        let position = self.position();
        self.descend(EXPRESSION_LEVELS)?;
        let value = match self.word() {
            b"dso_local_equivalent" | b"no_cfi" => self.constant(Type::POINTER)?,
            b"blockaddress" => self.block_address().map(|label| self.ir.create(Instruction::label_address(label)))?,
            b"ptrauth" => return Err(self.unsupported(position)),
            word => {
                let cast = Reinterpretation::from_keyword(word);
                let Some(opcode) = cast.map(|_| Opcode::Bitcast).or(Opcode::from_keyword(word)) else {
                    self.at = position as usize;
                    return Err(self.expected_value(ty));
                };
                self.operation_on_constants(opcode, cast).map_err(|error| error.or_at(position))?
            }
        };
        self.depth -= EXPRESSION_LEVELS;
        match self.ir.type_of(value) {
            found if found == ty => Ok(value),
            found => Err(self.mismatch(position, found, ty)),
        }
    }

    fn operation_on_constants(&mut self, opcode: Opcode, cast: Option<Reinterpretation>) -> Result<Value> {
        use Opcode::*;
        // The flags of a constant expression only permit, and are dropped.
        self.address_flags()?;
        self.operation_flags(opcode);
        let (detail, flags) = (self.operation_detail(opcode)?, Default::default());
        self.expect(b'(')?;
        let value = match (opcode, cast) {
            (_, Some(cast)) => self.reinterpretation(cast)?,
            (Index, _) => self.element_address(false)?,
            (Select | ExtractLane | InsertLane | Shuffle | ExtractMember | InsertMember, _) => {
                self.rearrangement(opcode)?
            }
            (FloatNegate, _) => self.typed_operand().map(|operand| self.ir.cursor.unary(opcode, operand))?,
            _ if opcode.is_conversion() => self.conversion(opcode, flags)?,
            _ if opcode.class() == OpcodeClass::Pure && opcode != Copy => {
                let (left, right) = (self.typed_operand()?, self.next_operand()?);
                self.ir.binary(opcode, flags, detail, left, right)
            }
            _ => return Err(Error::new("this operation cannot be part of a constant")),
        };
        self.expect(b')').map(|()| value)
    }
}
