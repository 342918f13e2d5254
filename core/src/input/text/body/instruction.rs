//! The dispatch on an instruction's keyword, and the instructions that only compute.

use smallvec::SmallVec;

use super::Body;
use crate::error::{Error, Position, Result};
use crate::ir::{
    ANY_LANE, CallFlags, Flags, FloatPredicate, Instruction, Kind, MathFunction, Opcode, Predicate, Type, Value,
};

impl Body<'_> {
    /// Reads an instruction up to its attachments. Returns its value, or none if it is void.
    #[inline(always)]
    pub(super) fn instruction(&mut self) -> Result<Value> {
        let was_at_head = std::mem::take(&mut self.is_at_head);
        // Five in six instructions are one of these.
        match self.peek() {
            b'l' if self.eat_word("load") => self.load(),
            b's' if self.eat_word("store") => self.store(),
            b'b' if self.eat_word("br") => self.branch(),
            b'g' if self.eat_word("getelementptr") => {
                let is_in_bounds = self.module.keeps_facts && self.is_at_word("inbounds");
                let first = self.cursor.function.values.len();
                let address = self.skip_address_flags().and_then(|()| self.element_address())?;
                if is_in_bounds {
                    let added = self.cursor.function.values.iter_mut().skip(first);
                    let steps =
                        added.filter(|it| matches!(it.opcode, Opcode::Offset | Opcode::Index | Opcode::Multiply));
                    steps.for_each(|step| step.flags |= Flags::NO_SIGNED_WRAP);
                }
                Ok(address)
            }
            b'c' if self.eat_word("call") => self.call(CallFlags::empty()),
            b'i' if self.eat_word("icmp") => self.binary(Opcode::Compare),
            b'p' if self.eat_word("phi") => self.phi(was_at_head),
            _ => self.other_instruction(was_at_head),
        }
    }

    fn other_instruction(&mut self, was_at_head: bool) -> Result<Value> {
        use Opcode::*;
        let (position, word) = (self.position(), self.word());
        let Some(opcode) = Opcode::from_keyword(word) else { return self.instruction_without_opcode(position, word) };
        match opcode {
            DynamicAllocate => self.allocation(),
            Return => self.return_instruction(),
            Switch => self.switch(),
            IndirectBranch => self.indirect_branch(),
            Invoke => self.invoke(),
            Unreachable => Ok(self.terminate(Instruction::new(opcode, Type::VOID, &[]))),
            Caught => self.landing_pad(was_at_head),
            AtomicUpdate => self.atomic_update(),
            CompareExchange => self.compare_exchange(),
            Fence => self.fence(),
            Bitcast => self.reinterpretation(word),
            VariadicArgument => {
                let list = self.typed_operand()?;
                self.expect(b',')?;
                self.sized_type().map(|ty| self.emit(opcode, ty, &[list]))
            }
            Select | ExtractLane | InsertLane | Shuffle | ExtractMember | InsertMember => {
                self.operation_flags(opcode);
                self.rearrangement(opcode)
            }
            Copy | FloatNegate => {
                self.operation_flags(opcode);
                self.typed_operand().map(|operand| self.cursor.unary(opcode, operand))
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
            b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" => self.reinterpretation(word),
            b"resume" => self.resume(),
            b"callbr" => self.call_and_branch(),
            b"addrspacecast" | b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => {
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

    /// The flags after an operation's keyword. Those for fast floating point only permit, so only one is kept.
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
                (b"fast" | b"reassoc", Call) => Flags::REASSOCIATE,
                (b"fast" | b"reassoc", FloatAdd | FloatMultiply) if self.module.keeps_facts => Flags::REASSOCIATE,
                (b"fast" | b"reassoc" | b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn", _) => {
                    Flags::empty()
                }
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
        self.finish_binary(opcode, flags, detail, left, right)
    }

    #[inline(always)]
    pub(super) fn finish_binary(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        detail: u8,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        let mut ty = self.type_of(left);
        if matches!(opcode, Opcode::Compare | Opcode::FloatCompare) {
            ty = if ty.is_vector() { ty.with_lane(Type::I1) } else { Type::I1 };
        }
        Ok(self.cursor.add(Instruction::new(opcode, ty, &[left, right]).with_flags(flags).with_detail(detail)))
    }

    #[inline(always)]
    fn operand_and_target_type(&mut self) -> Result<(Value, Type)> {
        let operand = self.typed_operand()?;
        self.expect_word("to")?;
        Ok((operand, self.sized_type()?))
    }

    pub(super) fn conversion(&mut self, opcode: Opcode, flags: Flags) -> Result<Value> {
        let (operand, ty) = self.operand_and_target_type()?;
        Ok(self.cursor.add(Instruction::new(opcode, ty, &[operand]).with_flags(flags)))
    }

    /// `bitcast`, `ptrtoint` or `inttoptr`.
    pub(super) fn reinterpretation(&mut self, word: &[u8]) -> Result<Value> {
        let (operand, to) = self.operand_and_target_type()?;
        let from = self.type_of(operand);
        let is_valid = match (from.kind(), to.kind()) {
            (Kind::Integer, Kind::Pointer) => word == b"inttoptr" && from.lanes() == to.lanes(),
            (Kind::Pointer, Kind::Integer) => word[0] == b'p' && from.lanes() == to.lanes(),
            (from, to) => word == b"bitcast" && (from == Kind::Pointer) == (to == Kind::Pointer),
        };
        if !is_valid {
            let (word, from, to) = (String::from_utf8_lossy(word), self.types.name(from), self.types.name(to));
            return Err(self.invalid(format!("`{word}` cannot turn {from} into {to}")));
        }
        Ok(match self.cursor.function.constant(operand) {
            _ if from == to => operand,
            _ if word == b"bitcast" => self.emit(Opcode::Bitcast, to, &[operand]),
            Some(bits) if to.bits() <= 64 => self.cursor.constant(to, bits),
            _ if to.kind() == Kind::Pointer => {
                let address = self.cursor.resize(Opcode::ZeroExtend, operand, to.with_lane(Type::I64));
                self.emit(Opcode::Bitcast, to, &[address])
            }
            _ => {
                let address = self.emit(Opcode::Bitcast, to.with_lane(Type::I64), &[operand]);
                self.cursor.resize(Opcode::ZeroExtend, address, to)
            }
        })
    }

    /// The operations that choose among, or move, whole values, lanes and members.
    pub(super) fn rearrangement(&mut self, opcode: Opcode) -> Result<Value> {
        let first = self.typed_operand()?;
        let ty = self.type_of(first);
        if opcode == Opcode::ExtractMember {
            return self
                .member_path(ty)?
                .into_iter()
                .try_fold(first, |whole, step| Ok(self.extract_member(whole, step)));
        }
        let second = self.next_operand()?;
        match opcode {
            Opcode::InsertMember => self.insert_member(first, second),
            Opcode::Select => self.next_operand().map(|third| self.cursor.select(first, second, third)),
            _ if !ty.is_vector() => Err(self.invalid(format!("`{}` needs a vector", opcode.keyword()))),
            Opcode::ExtractLane => Ok(self.emit(opcode, ty.lane(), &[first, second])),
            Opcode::InsertLane => self.next_operand().map(|index| self.emit(opcode, ty, &[first, second, index])),
            _ => self.next_operand().and_then(|mask| self.shuffle(first, second, mask)),
        }
    }

    /// Reads the indices of `extractvalue` or `insertvalue`, each with the type that it leads to.
    fn member_path(&mut self, mut ty: Type) -> Result<SmallVec<[(u32, Type); 4]>> {
        let mut path = SmallVec::new();
        self.expect(b',')?;
        while path.is_empty() || self.has_more_operands() {
            let (position, index) = (self.position(), self.unsigned32()?);
            let missing = || Error::at(position, format!("{} has no member {index}", self.types.name(ty)));
            (ty, _) = self.types.member(ty, index.into()).ok_or_else(missing)?;
            path.push((index, ty));
        }
        Ok(path)
    }

    pub(super) fn extract_member(&mut self, whole: Value, (index, ty): (u32, Type)) -> Value {
        self.cursor.add(Instruction::new(Opcode::ExtractMember, ty, &[whole]).with_immediate(1, index))
    }

    fn insert_member(&mut self, whole: Value, member: Value) -> Result<Value> {
        let path = self.member_path(self.type_of(whole))?;
        let mut holders: SmallVec<[Value; 4]> = SmallVec::from_slice(&[whole]);
        for (depth, &step) in path[..path.len() - 1].iter().enumerate() {
            holders.push(self.extract_member(holders[depth], step));
        }
        Ok(holders.iter().zip(&path).rev().fold(member, |member, (&holder, &(index, _))| {
            let instruction = Instruction::new(Opcode::InsertMember, self.type_of(holder), &[holder, member]);
            self.cursor.add(instruction.with_immediate(2, index))
        }))
    }

    fn shuffle(&mut self, first: Value, second: Value, mask: Value) -> Result<Value> {
        let (function, mask_type) = (&*self.cursor.function, self.type_of(mask));
        let lane = |index: usize| match function[mask].opcode {
            Opcode::Zero => Some(0),
            Opcode::Undefined => Some(ANY_LANE),
            Opcode::Composite => match function.operands(mask)[index] {
                lane if function[lane].opcode == Opcode::Undefined => Some(ANY_LANE),
                lane => function.constant(lane).map(|bits| bits as u32),
            },
            _ => None,
        };
        let lanes = (mask_type.is_vector() && mask_type.lane() == Type::I32).then(|| mask_type.lanes() as usize);
        let lanes: Option<SmallVec<[u32; 32]>> = lanes.and_then(|count| (0..count).map(lane).collect());
        let lanes = lanes.ok_or_else(|| self.invalid("a shuffle's mask must be a constant vector of i32"))?;
        Ok(self.emit_shuffle(first, second, &lanes))
    }

    pub(super) fn emit_shuffle(&mut self, first: Value, second: Value, lanes: &[u32]) -> Value {
        let (ty, start) = (self.type_of(first).lane().vector(lanes.len() as u32), self.cursor.function.indices.len());
        self.cursor.function.indices.extend_from_slice(lanes);
        self.cursor.add(Instruction::new(Opcode::Shuffle, ty, &[first, second]).with_immediate(2, start as u32))
    }
}
