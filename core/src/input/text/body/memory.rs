//! Allocations, loads, stores and atomic operations.

use super::Body;
use crate::error::{Error, Result};
use crate::input::construct::{Access, Segment};
use crate::input::text::lexer::is_name_byte;
use crate::input::text::scan::window;
use crate::ir::{AtomicOperation, Ordering, Type, Value};

impl Body<'_> {
    pub(super) fn allocation(&mut self) -> Result<Value> {
        if self.is_at_word("inalloca") {
            return Err(self.unsupported(self.position()));
        }
        self.eat_word("swifterror");
        let ty = self.sized_type()?;
        let (mut alignment, mut count) = (None, None);
        while self.has_more_operands() {
            if self.eat_word("align") {
                alignment = Some(self.alignment()?);
            } else if !self.address_space()? && count.replace(self.typed_operand()?).is_some() {
                return Err(Error::new("`alloca` takes one count, which is an integer"));
            }
        }
        self.ir.allocate(ty, count, alignment)
    }

    fn address(&mut self) -> Result<(Value, Option<Segment>)> {
        let position = self.position();
        match self.sized_type()? {
            ty if ty.is_address() => {
                let segment = self.pointed_segment();
                Ok((self.operand(ty)?, segment))
            }
            ty => Err(self.mismatch(position, ty, Type::POINTER)),
        }
    }

    /// Reads `, ptr address`.
    #[inline(always)]
    fn next_address(&mut self) -> Result<(Value, Option<Segment>)> {
        if self.skip_to_sigil(b", ptr %") {
            return Ok((self.local_operand(Type::POINTER)?, None));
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

    /// Reads what follows the operands of an access.
    #[inline(always)]
    fn access(&mut self, is_atomic: bool, is_volatile: bool) -> Result<Access> {
        let ordering =
            if is_atomic { self.is_single_thread().and_then(|_| self.ordering())? } else { Ordering::NotAtomic };
        Ok(Access { is_volatile, ordering, alignment: self.stated_alignment()? })
    }

    pub(super) fn load(&mut self) -> Result<Value> {
        let (is_atomic, is_volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
        let (ty, (address, segment)) = (self.sized_type()?, self.next_address()?);
        let access = self.access(is_atomic, is_volatile)?;
        match segment {
            None => Ok(self.ir.load(ty, address, access)),
            Some(segment) => self.ir.load_from_segment(segment, ty, address, access),
        }
    }

    pub(super) fn store(&mut self) -> Result<Value> {
        let (is_atomic, is_volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
        let ty = self.sized_type()?;
        let (value, (address, segment)) = (self.operand(ty)?, self.next_address()?);
        let access = self.access(is_atomic, is_volatile)?;
        match segment {
            None => Ok(self.ir.store(address, value, access)),
            Some(segment) => self.ir.store_to_segment(segment, address, value, access),
        }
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
        Ok(self.ir.fence(ordering, is_single_thread))
    }

    pub(super) fn atomic_update(&mut self) -> Result<Value> {
        let is_volatile = self.eat_word("volatile");
        let operation =
            AtomicOperation::from_keyword(self.peek_word()).ok_or_else(|| self.expected("an atomic operation"))?;
        self.word();
        let ((address, segment), value) = (self.address()?, self.next_operand()?);
        let access = self.access(true, is_volatile)?;
        match segment {
            None => Ok(self.ir.atomic_update(operation, address, value, access)),
            Some(segment) => self.ir.update_in_segment(segment, operation, address, value),
        }
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Value> {
        self.eat_word("weak");
        let is_volatile = self.eat_word("volatile");
        let (address, segment) = self.address()?;
        let operands = [address, self.next_operand()?, self.next_operand()?];
        self.is_single_thread()?;
        let (ordering, failure) = (self.ordering()?, self.ordering()?);
        let access = Access { is_volatile, ordering, alignment: self.stated_alignment()? };
        match segment {
            None => self.ir.compare_exchange(operands, access, failure),
            Some(segment) => self.ir.compare_exchange_in_segment(segment, operands),
        }
    }
}
