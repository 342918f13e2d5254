//! Operands and constants. A constant expression is read as the instruction that it names, and folded where it can be.

use super::Body;
use crate::error::{Error, Result};
use crate::id::Span;
use crate::input::text::parser::EXPRESSION_LEVELS;
use crate::ir::{Instruction, Kind, Opcode, SymbolId, Type, Value};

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
                return Ok(self.symbol_address(symbol));
            } else if self.eat_word("null") {
                return Ok(self.cursor.constant(ty, 0));
            }
        } else if ty.is_integer_like()
            && ty.bits() <= 64
            && let Some(bits) = self.integer()
        {
            return Ok(self.cursor.constant(ty, bits));
        }
        self.uncommon_constant(ty)
    }

    #[inline]
    pub(super) fn symbol_address(&mut self, symbol: SymbolId) -> Value {
        if self.module.symbols.declared[symbol].thread_local.is_none() {
            return self.create(Instruction::symbol_address(symbol, 0));
        }
        self.cursor.add(Instruction::new(Opcode::ThreadLocalAddress, Type::POINTER, &[]).with_immediate(0, symbol.0))
    }

    fn uncommon_constant(&mut self, ty: Type) -> Result<Value> {
        let base = self.scratch.stack.len();
        if let Some(words) = self.scalar_literal(ty) {
            return Ok(self.number(ty, &words));
        } else if self.eat_undefined() {
            return Ok(self.create(Instruction::new(Opcode::Undefined, ty, &[])));
        } else if self.eat_word("zeroinitializer") {
            return Ok(self.create(Instruction::new(Opcode::Zero, ty, &[])));
        } else if let Some(count) = self.open_members(ty)? {
            for index in 0..count {
                let (member, _) = self.next_member(ty, index)?;
                let value = self.constant(member)?;
                self.scratch.stack.push(value);
            }
            self.close_members(ty)?;
        } else if let Some(bytes) = self.byte_string(ty)? {
            self.scratch.stack.extend(bytes.iter().map(|&byte| self.cursor.constant(Type::I8, byte.into())));
        } else if self.open_splat(ty)? {
            let lane = self.constant(ty.lane())?;
            self.expect(b')')?;
            self.scratch.stack.resize(base + ty.lanes() as usize, lane);
        } else {
            return self.constant_expression(ty);
        }
        Ok(self.composite(ty, base))
    }

    pub(super) fn number(&mut self, ty: Type, words: &[u64]) -> Value {
        if ty.bits() <= 64 {
            return self.cursor.constant(ty, words[0]);
        }
        let span = Span::append(&mut self.cursor.function.words, words.iter().copied());
        self.create(Instruction::new(Opcode::WideConstant, ty, &[]).with_span(span))
    }

    /// A vector or aggregate of the values from `base` up on the stack.
    fn composite(&mut self, ty: Type, base: usize) -> Value {
        let members = &self.scratch.stack[base..];
        let mut whole;
        if members.iter().all(|&member| self.value(member).is_constant()) {
            let composite = self.cursor.function.pooled(Opcode::Composite, ty, members);
            whole = self.create(composite);
        } else {
            whole = self.cursor.undefined(ty);
            for (index, &member) in members.iter().enumerate() {
                let instruction = match ty.is_vector() {
                    true => Instruction::new(
                        Opcode::InsertLane,
                        ty,
                        &[whole, member, self.cursor.constant(Type::I64, index as u64)],
                    ),
                    false => {
                        Instruction::new(Opcode::InsertMember, ty, &[whole, member]).with_immediate(2, index as u32)
                    }
                };
                whole = self.cursor.add(instruction);
            }
        }
        self.scratch.stack.truncate(base);
        whole
    }

    fn constant_expression(&mut self, ty: Type) -> Result<Value> {
        let position = self.position();
        self.descend(EXPRESSION_LEVELS)?;
        let value = match self.word() {
            b"dso_local_equivalent" | b"no_cfi" => self.constant(Type::POINTER)?,
            b"blockaddress" => {
                let label = self.block_address()?;
                self.create(Instruction::new(Opcode::LabelAddress, Type::POINTER, &[]).with_immediate(0, label.0))
            }
            b"addrspacecast" | b"ptrauth" => return Err(self.unsupported(position)),
            word => {
                let is_cast = matches!(word, b"ptrtoint" | b"ptrtoaddr" | b"inttoptr");
                let Some(opcode) = Opcode::from_keyword(word).or(is_cast.then_some(Opcode::Bitcast)) else {
                    self.at = position as usize;
                    return Err(self.expected_value(ty));
                };
                self.operation_on_constants(word, opcode).map_err(|error| error.or_at(position))?
            }
        };
        self.depth -= EXPRESSION_LEVELS;
        if self.type_of(value) == ty { Ok(value) } else { Err(self.mismatch(position, self.type_of(value), ty)) }
    }

    fn operation_on_constants(&mut self, word: &[u8], opcode: Opcode) -> Result<Value> {
        use Opcode::*;
        self.skip_address_flags()?;
        let flags = self.operation_flags(opcode);
        let detail = self.operation_detail(opcode)?;
        self.expect(b'(')?;
        let value = match opcode {
            Index => self.element_address()?,
            Bitcast => self.reinterpretation(word)?,
            Select | ExtractLane | InsertLane | Shuffle | ExtractMember | InsertMember => self.rearrangement(opcode)?,
            FloatNegate => self.typed_operand().map(|operand| self.cursor.unary(opcode, operand))?,
            _ if opcode.is_conversion() => self.conversion(opcode, flags)?,
            _ if opcode.class() == crate::ir::OpcodeClass::Pure && opcode != Copy => {
                let (left, right) = (self.typed_operand()?, self.next_operand()?);
                self.finish_binary(opcode, flags, detail, left, right)?
            }
            _ => return Err(Error::new("this operation cannot be part of a constant")),
        };
        self.expect(b')').map(|()| value)
    }

    /// The one number that a constant scalar, or every lane of a constant vector, holds.
    pub(super) fn uniform_number(&self, value: Value) -> Option<i64> {
        let function = &*self.cursor.function;
        match function[value].opcode {
            Opcode::Zero => Some(0),
            Opcode::Composite if function[value].ty.kind() == Kind::Integer => {
                let mut lanes = function.operands(value).iter().map(|&lane| function.signed_constant(lane));
                lanes.next()?.filter(|&first| lanes.all(|lane| lane == Some(first)))
            }
            _ => function.signed_constant(value),
        }
    }

    /// A scalar or vector of integers of at most 64 bits, each `bits`.
    pub(super) fn uniform_constant(&mut self, ty: Type, bits: u64) -> Value {
        let (lane, base) = (self.cursor.constant(ty.lane(), bits), self.scratch.stack.len());
        if !ty.is_vector() {
            return lane;
        }
        self.scratch.stack.resize(base + ty.lanes() as usize, lane);
        self.composite(ty, base)
    }
}
