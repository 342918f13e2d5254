//! The dispatch on an instruction's keyword, and the instructions that only compute.

use smallvec::SmallVec;

use super::Body;
use crate::error::{Position, Result};
use crate::input::construct::{Index, Reinterpretation};
use crate::ir::{CallFlags, Flags, FloatPredicate, Kind, MathFunction, Opcode, Predicate, Type, Value};

impl Body<'_> {
    /// Reads an instruction up to its attachments. Returns its value, or none if it is void.
    #[inline(always)]
    pub(super) fn instruction(&mut self) -> Result<Value> {
        // Five in six instructions are one of these.
        match self.peek() {
            b'l' if self.eat_word("load") => self.load(),
            b's' if self.eat_word("store") => self.store(),
            b'b' if self.eat_word("br") => self.branch(),
            b'g' if self.eat_word("getelementptr") => {
                self.address_flags().and_then(|is_in_bounds| self.element_address(is_in_bounds))
            }
            b'c' if self.eat_word("call") => self.call(CallFlags::empty()),
            b'i' if self.eat_word("icmp") => self.binary(Opcode::Compare),
            b'p' if self.eat_word("phi") => self.phi(),
            _ => self.other_instruction(),
        }
    }

    fn other_instruction(&mut self) -> Result<Value> {
        use Opcode::*;
        let (position, word) = (self.position(), self.word());
        let Some(opcode) = Opcode::from_keyword(word) else { return self.instruction_without_opcode(position, word) };
        match opcode {
            DynamicAllocate => self.allocation(),
            Return => self.return_instruction(),
            Switch => self.switch(),
            IndirectBranch => self.indirect_branch(),
            Invoke => self.invoke(),
            Unreachable => Ok(self.ir.unreachable()),
            Caught => self.landing_pad(),
            AtomicUpdate => self.atomic_update(),
            CompareExchange => self.compare_exchange(),
            Fence => self.fence(),
            Bitcast => self.reinterpretation(Reinterpretation::Bitcast),
            VariadicArgument => {
                let list = self.typed_operand()?;
                self.expect(b',')?;
                self.sized_type().map(|ty| self.ir.emit(opcode, ty, &[list]))
            }
            Select | ExtractLane | InsertLane | Shuffle | ExtractMember | InsertMember => {
                self.operation_flags(opcode);
                self.rearrangement(opcode)
            }
            Copy | FloatNegate => {
                self.operation_flags(opcode);
                self.typed_operand().map(|operand| self.ir.cursor.unary(opcode, operand))
            }
            _ if opcode.is_conversion() => {
                let flags = self.operation_flags(opcode);
                self.conversion(opcode, flags)
            }
            _ => self.binary(opcode),
        }
    }

    fn instruction_without_opcode(&mut self, position: Position, word: &[u8]) -> Result<Value> {
        match word {
            b"tail" | b"musttail" | b"notail" => {
                self.expect_word("call")?;
                self.call(match word {
                    b"tail" => CallFlags::TAIL,
                    b"musttail" => CallFlags::TAIL | CallFlags::MUST_TAIL,
                    _ => CallFlags::NEVER_TAIL,
                })
            }
            b"ptrtoint" | b"ptrtoaddr" => self.reinterpretation(Reinterpretation::PointerToInteger),
            b"inttoptr" => self.reinterpretation(Reinterpretation::IntegerToPointer),
            b"addrspacecast" => self.reinterpretation(Reinterpretation::AddressSpace),
            b"resume" => self.resume(),
            b"callbr" => self.call_and_branch(),
            b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => {
                Err(self.unsupported(position))
            }
            _ => {
                self.at = position as usize;
                if self.peek() == b'}' || self.is_at_label() {
                    return Err(
                        self.error("the block before this does not end with a terminator such as `br` or `ret`")
                    );
                }
                Err(self.expected("an instruction"))
            }
        }
    }

    /// The flags after an operation's keyword.
    #[inline(always)]
    pub(super) fn operation_flags(&mut self, opcode: Opcode) -> Flags {
        if self.is_at_common_type() { Flags::empty() } else { self.read_flags(opcode) }
    }

    fn read_flags(&mut self, opcode: Opcode) -> Flags {
        use Opcode::*;
        let mut flags = Flags::empty();
        loop {
            let word = self.peek_word();
            flags |= match (word, opcode) {
                (b"nsw", Add | Subtract | Multiply | ShiftLeft | Truncate) => Flags::NO_SIGNED_WRAP,
                (b"nuw", Add | Subtract | Multiply | ShiftLeft | Truncate) => Flags::NO_UNSIGNED_WRAP,
                (b"exact", UnsignedDivide | SignedDivide | ShiftRightLogical | ShiftRightArithmetic) => Flags::EXACT,
                (b"disjoint", Or) => Flags::DISJOINT,
                (b"nneg", ZeroExtend | UnsignedToFloat) => Flags::NON_NEGATIVE,
                (b"fast" | b"reassoc", _) => self.ir.reassociation(opcode),
                (b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn", _) => Flags::empty(),
                _ => return flags,
            };
            self.advance(word.len());
        }
    }

    #[inline(always)]
    pub(super) fn operation_detail(&mut self, opcode: Opcode) -> Result<u8> {
        let (word, detail) = match opcode {
            Opcode::Compare if self.eat_word("eq") => return Ok(Predicate::Equal as u8),
            Opcode::Compare if self.eat_word("ne") => return Ok(Predicate::NotEqual as u8),
            Opcode::Compare => {
                self.eat_word("samesign");
                let word = self.peek_word();
                (word, Predicate::from_keyword(word).map(|predicate| predicate as u8))
            }
            Opcode::FloatCompare => {
                let word = self.peek_word();
                (word, FloatPredicate::from_keyword(word).map(|predicate| predicate as u8))
            }
            Opcode::Math => return Ok(MathFunction::Fmod as u8),
            _ => return Ok(0),
        };
        let detail = detail.ok_or_else(|| self.expected("a predicate"))?;
        self.advance(word.len());
        Ok(detail)
    }

    fn binary(&mut self, opcode: Opcode) -> Result<Value> {
        let flags = if opcode == Opcode::Compare { Flags::empty() } else { self.operation_flags(opcode) };
        let detail = self.operation_detail(opcode)?;
        let ty = self.sized_type()?;
        let left = self.operand(ty)?;
        self.expect(b',')?;
        let right = self.operand(ty)?;
        Ok(self.ir.binary(opcode, flags, detail, left, right))
    }

    /// Reads what follows the flags of a `getelementptr`.
    pub(super) fn element_address(&mut self, is_in_bounds: bool) -> Result<Value> {
        let (ty, base) = (self.sized_type()?, self.next_operand()?);
        let mut address = self.ir.open_address(ty, base)?;
        while self.has_more_operands() {
            if self.depth > 0 {
                self.eat_word("inrange");
            }
            let (position, ty) = (self.position(), self.sized_type()?);
            let number = if ty.kind() == Kind::Integer && !ty.is_vector() { self.integer() } else { None };
            let index = match number {
                Some(bits) => Index::Number(ty.sign_extend(bits)),
                None => Index::Value(self.operand(ty)?),
            };
            self.ir.add_index(&mut address, index).map_err(|error| error.or_at(position))?;
        }
        Ok(self.ir.close_address(&address, is_in_bounds))
    }

    #[inline(always)]
    fn operand_and_target_type(&mut self) -> Result<(Value, Type)> {
        let operand = self.typed_operand()?;
        self.expect_word("to")?;
        Ok((operand, self.sized_type()?))
    }

    pub(super) fn conversion(&mut self, opcode: Opcode, flags: Flags) -> Result<Value> {
        let (operand, ty) = self.operand_and_target_type()?;
        Ok(self.ir.convert(opcode, flags, operand, ty))
    }

    pub(super) fn reinterpretation(&mut self, cast: Reinterpretation) -> Result<Value> {
        let (operand, ty) = self.operand_and_target_type()?;
        self.ir.reinterpret(cast, operand, ty)
    }

    /// The operations that choose among, or move, whole values, lanes and members.
    pub(super) fn rearrangement(&mut self, opcode: Opcode) -> Result<Value> {
        let first = self.typed_operand()?;
        if opcode == Opcode::ExtractMember {
            return self.member_path().and_then(|path| self.ir.extract_member(first, &path));
        }
        let second = self.next_operand()?;
        match opcode {
            Opcode::InsertMember => self.member_path().and_then(|path| self.ir.insert_member(first, second, &path)),
            Opcode::Select => self.next_operand().map(|third| self.ir.cursor.select(first, second, third)),
            Opcode::ExtractLane => self.ir.extract_lane(first, second),
            Opcode::InsertLane => self.next_operand().and_then(|index| self.ir.insert_lane(first, second, index)),
            _ => self.next_operand().and_then(|mask| self.ir.shuffle(first, second, mask)),
        }
    }

    /// Reads the indices of `extractvalue` or `insertvalue`.
    fn member_path(&mut self) -> Result<SmallVec<[u32; 4]>> {
        let mut path = SmallVec::new();
        self.expect(b',')?;
        while path.is_empty() || self.has_more_operands() {
            path.push(self.unsigned32()?);
        }
        Ok(path)
    }
}
