//! `va_arg` and `va_copy`, for each kind of `va_list`.
//!
//! Both the register and the stack address of an argument are computed, and one is selected, so no block is added.

use super::Legalizer;
use super::casts::Extension;
use crate::codegen::convention::{Style, VariadicList, Variadics};
use crate::ir::{Flags, Instruction, Opcode, Predicate, Type, Value};

impl Legalizer<'_> {
    /// That of the function's own convention, or C's if that has none.
    fn list_kind(&self) -> VariadicList {
        let kinds =
            [self.context.convention, &self.context.machine().conventions[0]].map(|convention| {
                match convention.for_function(true).map(|it| it.variadics) {
                    Ok(Variadics::Allowed(kind)) => Some(kind),
                    _ => None,
                }
            });
        kinds.into_iter().flatten().next().expect("C's convention can be variadic")
    }

    pub(super) fn variadic_copy(&mut self, destination: Value, source: Value) -> Value {
        let size = match self.list_kind() {
            VariadicList::Pointer => 8,
            VariadicList::SystemV => 24,
            VariadicList::Aapcs => 32,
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
        let kind = self.list_kind();
        if kind == VariadicList::Pointer {
            let next = self.load(Type::POINTER, list, 0);
            let is_indirect = size > 8 && self.context.convention.style != Style::Aapcs;
            let after = self.cursor.offset(next, if is_indirect { 8 } else { size.into() });
            self.store(after, list, 0);
            let address = if is_indirect { self.load(Type::POINTER, next, 0) } else { next };
            return self.load(ty, address, 0);
        }

        let stack_field = if kind == VariadicList::SystemV { 8 } else { 0 };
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
        let is_system_v = self.list_kind() == VariadicList::SystemV;
        let is_general = ty.is_integer_like();
        // Where the list keeps the offset and the area, and the offset at which the registers end.
        let (offset_field, area_field, end) = match (is_system_v, is_general) {
            (true, true) => (0, 16, 48),
            (true, false) => (4, 16, 176),
            (false, true) => (24, 8, 0),
            (false, false) => (28, 16, 0),
        };
        let old = self.load(Type::I32, list, offset_field);
        let offset = if is_general && !is_system_v { self.round_up(old, size) } else { old };
        let next = self.binary_with(Opcode::Add, offset, if is_general { size } else { 16 });
        let is_saved = self.compare_with(Predicate::SignedLessEqual, next, end);
        // Once an argument has gone to the stack, SysV still fills the registers that are left; AAPCS64 does not.
        let otherwise = if is_system_v { old } else { self.number(Type::I32, 0) };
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
