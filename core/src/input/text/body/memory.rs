//! Allocations, loads, stores and atomic operations.

use super::Body;
use crate::error::Result;
use crate::input::text::lexer::is_name_byte;
use crate::input::text::scan::window;
use crate::ir::{AtomicOperation, Block, Flags, Instruction, Opcode, Ordering, Shape, SlotData, Type, Value};

impl Body<'_> {
    pub(super) fn allocation(&mut self) -> Result<Value> {
        if self.is_at_word("inalloca") {
            return Err(self.unsupported(self.position()));
        }
        self.eat_word("swifterror");
        let mut ty = self.sized_type()?;
        let (mut alignment, mut count) = (None, None);
        while self.has_more_operands() {
            if self.eat_word("align") {
                alignment = Some(self.alignment()?);
            } else if !self.address_space()? {
                let value = self.typed_operand()?;
                if count.replace(value).is_some()
                    || self.type_of(value) == Type::POINTER
                    || !self.type_of(value).is_integer_like()
                {
                    return Err(self.invalid("`alloca` takes one count, which is an integer"));
                }
            }
        }
        let alignment = alignment.unwrap_or_else(|| self.types.alignment(ty));
        let known = count.map_or(Some(1), |count| self.cursor.function.constant(count));
        if let Some(length) = known.filter(|&length| length != 1) {
            ty = self.types.intern(Shape::Array { element: ty, length })?;
        }
        let size = self.types.size(ty);
        let bytes = match count.filter(|_| known.is_none()) {
            None if self.block == Block::ENTRY => {
                // Even an empty object has an address of its own.
                let slot = self.cursor.function.slots.push(SlotData::new(size.max(1), alignment, ty));
                return Ok(self.create(Instruction::slot_address(slot, 0)));
            }
            None => self.cursor.constant(Type::I64, size),
            Some(count) => {
                let count = self.cursor.resize(Opcode::ZeroExtend, count, Type::I64);
                if size == 1 { count } else { self.cursor.binary_with(Opcode::Multiply, count, size) }
            }
        };
        Ok(self
            .cursor
            .add(Instruction::new(Opcode::DynamicAllocate, Type::POINTER, &[bytes]).with_alignment(alignment)))
    }

    #[inline(always)]
    fn volatility(&mut self) -> Flags {
        if self.eat_word("volatile") { Flags::VOLATILE } else { Flags::empty() }
    }

    fn address(&mut self) -> Result<Value> {
        self.expect_type(Type::POINTER)?;
        self.operand(Type::POINTER)
    }

    /// Reads `, ptr address`.
    #[inline(always)]
    fn next_address(&mut self) -> Result<Value> {
        if self.skip_to_sigil(b", ptr %") {
            return self.local_operand(Type::POINTER);
        }
        self.expect(b',')?;
        self.address()
    }

    #[inline(always)]
    fn stated_alignment(&mut self) -> Result<Option<u64>> {
        let [phrase @ .., digit, next]: [u8; 10] = window(self.text, self.at);
        if phrase == *b", align " && matches!(digit, b'1' | b'2' | b'4' | b'8') && !is_name_byte(next) {
            self.advance(9);
            return Ok(Some((digit - b'0').into()));
        }
        if !self.has_more_operands() {
            return Ok(None);
        }
        self.expect_word("align")?;
        self.alignment().map(Some)
    }

    /// Reads what follows the address of a load or store of `ty`.
    #[inline(always)]
    fn finish_access(&mut self, mut access: Instruction, ty: Type, is_atomic: bool) -> Result<Value> {
        if is_atomic {
            self.is_single_thread()?;
            access = access.with_ordering(self.ordering()?);
        }
        let natural =
            |body: &Self| if is_atomic { ty.bytes().next_power_of_two().into() } else { body.types.alignment(ty) };
        let alignment = self.stated_alignment()?.unwrap_or_else(|| natural(self));
        Ok(self.emit_result(access.with_alignment(alignment)))
    }

    pub(super) fn load(&mut self) -> Result<Value> {
        let (is_atomic, flags) = (self.eat_word("atomic"), self.volatility());
        let ty = self.sized_type()?;
        let address = self.next_address()?;
        self.finish_access(Instruction::new(Opcode::Load, ty, &[address]).with_flags(flags), ty, is_atomic)
    }

    pub(super) fn store(&mut self) -> Result<Value> {
        let (is_atomic, flags) = (self.eat_word("atomic"), self.volatility());
        let ty = self.sized_type()?;
        let value = self.operand(ty)?;
        let address = self.next_address()?;
        self.finish_access(
            Instruction::new(Opcode::Store, Type::VOID, &[address, value]).with_flags(flags),
            ty,
            is_atomic,
        )
    }

    fn is_single_thread(&mut self) -> Result<bool> {
        if !self.eat_word("syncscope") {
            return Ok(false);
        }
        self.expect(b'(')?;
        let scope = self.raw_string()?;
        self.expect(b')').map(|()| scope == b"singlethread")
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let ordering = match self.peek_word() {
            b"unordered" | b"monotonic" => Ordering::Relaxed,
            b"acquire" => Ordering::Acquire,
            b"release" => Ordering::Release,
            b"acq_rel" => Ordering::AcquireRelease,
            b"seq_cst" => Ordering::Sequential,
            _ => return Err(self.expected("an ordering such as `seq_cst`")),
        };
        self.word();
        Ok(ordering)
    }

    pub(super) fn fence(&mut self) -> Result<Value> {
        let (is_single_thread, ordering) = (self.is_single_thread()?, self.ordering()?);
        let fence = Instruction::new(Opcode::Fence, Type::VOID, &[]).with_detail(is_single_thread.into());
        Ok(self.emit_result(fence.with_ordering(ordering)))
    }

    pub(super) fn atomic_update(&mut self) -> Result<Value> {
        let flags = self.volatility();
        let operation =
            AtomicOperation::from_keyword(self.peek_word()).ok_or_else(|| self.expected("an atomic operation"))?;
        self.word();
        let (address, value) = (self.address()?, self.next_operand()?);
        let ty = self.type_of(value);
        let update = Instruction::new(Opcode::AtomicUpdate, ty, &[address, value]).with_immediate(2, operation as u32);
        self.finish_access(update.with_flags(flags), ty, true)
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Value> {
        self.eat_word("weak");
        let flags = self.volatility();
        let (address, expected, new) = (self.address()?, self.next_operand()?, self.next_operand()?);
        self.is_single_thread()?;
        let ordering = match (self.ordering()?, self.ordering()?) {
            (_, Ordering::Release | Ordering::AcquireRelease) => {
                return Err(self.invalid("a `cmpxchg` that fails cannot release"));
            }
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (success, failure) => success.max(failure),
        };
        let ty = self.type_of(new);
        let alignment = self.stated_alignment()?.unwrap_or(self.types.size(ty).next_power_of_two());
        let result = self.intern_struct(&[ty, Type::I1], false)?;
        let exchange = Instruction::new(Opcode::CompareExchange, result, &[address, expected, new]);
        Ok(self.cursor.add(exchange.with_flags(flags).with_ordering(ordering).with_alignment(alignment)))
    }
}
