//! `va_arg` and `va_copy`, for the `va_list` of SysV, of AAPCS64 and of Windows.
//!
//! Both the register and the stack address of an argument are computed, and one is selected, so no block is added.

use super::Legalizer;
use super::casts::Extension;
use crate::ir::{ConventionNumber, Flags, Instruction, Opcode, Predicate, Type, Value};
use crate::options::Architecture;

const WIN64: ConventionNumber = ConventionNumber(79);

impl Legalizer<'_> {
    fn has_plain_list(&self) -> bool {
        self.context.header.signature.convention == WIN64
    }

    pub(super) fn variadic_copy(&mut self, destination: Value, source: Value) -> Value {
        let size = match self.context.architecture {
            _ if self.has_plain_list() => 8,
            Architecture::X86_64 => 24,
            Architecture::AArch64 => 32,
        };
        let operands = [destination, source, self.number(Type::I64, size)];
        let copy = Instruction::new(Opcode::MemoryCopy, Type::VOID, &operands);
        self.cursor.add(copy.with_alignment(8).with_flags(Flags::ALWAYS_INLINE))
    }

    pub(super) fn variadic_argument(&mut self, ty: Type, list: Value) -> Value {
        if ty.is_aggregate() || ty.bytes() > 16 {
            return self.refuse(ty, format!("`va_arg` of type `{}` is not supported", self.types.name(ty)));
        }
        let size = ty.bytes().next_multiple_of(8);
        let is_x86 = self.context.architecture == Architecture::X86_64;
        if self.has_plain_list() {
            let next = self.load(Type::POINTER, list, 0);
            let is_indirect = is_x86 && size > 8;
            let after = self.cursor.offset(next, if is_indirect { 8 } else { size.into() });
            self.store(after, list, 0);
            let address = if is_indirect { self.load(Type::POINTER, next, 0) } else { next };
            return self.load(ty, address, 0);
        }

        let stack_field = if is_x86 { 8 } else { 0 };
        let stack = self.load(Type::I64, list, stack_field);
        let on_stack = self.round_up(stack, size);
        let after = self.binary_with(Opcode::Add, on_stack, size);
        let (address, after) = if ty == Type::X87 {
            (on_stack, after)
        } else {
            let (is_saved, saved) = self.saved_register(ty, list, size);
            (self.select(is_saved, saved, on_stack), self.select(is_saved, stack, after))
        };
        self.store(after, list, stack_field);
        self.load(ty, address, 0)
    }

    /// Takes the next register argument: whether there was one, and its address in the save area.
    fn saved_register(&mut self, ty: Type, list: Value, size: u32) -> (Value, Value) {
        let is_x86 = self.context.architecture == Architecture::X86_64;
        let is_general = ty.is_integer_like();
        // Where the list keeps the offset and the area, and the offset at which the registers end.
        let (offset_field, area_field, end) = match (is_x86, is_general) {
            (true, true) => (0, 16, 48),
            (true, false) => (4, 16, 176),
            (false, true) => (24, 8, 0),
            (false, false) => (28, 16, 0),
        };
        let old = self.load(Type::I32, list, offset_field);
        let offset = if is_general && !is_x86 { self.round_up(old, size) } else { old };
        let next = self.binary_with(Opcode::Add, offset, if is_general { size } else { 16 });
        let is_saved = self.compare_with(Predicate::SignedLessEqual, next, end);
        // Once an argument has gone to the stack, SysV still fills the registers that are left; AAPCS64 does not.
        let otherwise = if is_x86 { old } else { self.number(Type::I32, 0) };
        let stored = self.select(is_saved, next, otherwise);
        self.store(stored, list, offset_field);
        let (area, offset) = (self.load(Type::I64, list, area_field), self.resize(Extension::Sign, offset, Type::I64));
        (is_saved, self.binary(Opcode::Add, area, offset))
    }

    /// Aligns a multiple of 8 to `alignment`, which is 8 or 16.
    fn round_up(&mut self, value: Value, alignment: u32) -> Value {
        if alignment == 8 {
            return value;
        }
        let raised = self.binary_with(Opcode::Add, value, 15u8);
        self.binary_with(Opcode::And, raised, !15u64)
    }
}
