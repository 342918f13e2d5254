//! What tracing and hardening add at a function's entry and exits.

use super::{Assembler, Emitter};
use crate::codegen::context::Capabilities;
use crate::codegen::machine::{Class, Instruction, Operation, RegisterSet};
use crate::image::{CompiledFunction, Padding};
use crate::ir::{FunctionFlags, Request, SymbolId};

impl Emitter<'_> {
    /// Follows the landing instruction, if there is one.
    pub(super) fn open_for_tracing<A: Assembler>(&mut self, assembler: &mut A) {
        let count = |request: Request| self.context.header.attributes.number(request).unwrap_or(0);
        let (before, after) = (count(Request::PrefixPadding), count(Request::EntryPadding));
        if before + after != 0 {
            // Short ones, since a tracer may jump to any of those before the symbol.
            let mut prefix: Vec<u8> = Vec::new();
            (0..before).for_each(|_| A::pad(&mut prefix, A::UNIT));
            self.out.padding = Some(Box::new(Padding { prefix, offset: self.offset() }));
            A::pad(self.code(), after * A::UNIT);
        }
        if self.context.has(FunctionFlags::ENTRY_CALL) {
            assembler.call_bare(self, self.context.runtime_function("__fentry__"));
        }
    }

    pub fn require_thunk(&mut self, symbol: SymbolId, make: fn() -> CompiledFunction) {
        self.out.thunk = Some((symbol, make));
    }

    /// The registers that the function may change and is asked to clear.
    pub(super) fn registers_to_clear(&self) -> RegisterSet {
        let (context, machine) = (self.context, self.context.machine());
        let mut set = machine.registers.iter().copied().flatten().copied().collect::<RegisterSet>() | machine.scratch;
        if context.has(FunctionFlags::CLEAR_ONLY_USED) {
            set &= self.used_registers();
        }
        if context.has(FunctionFlags::CLEAR_ONLY_INTEGERS) || !context.can(Capabilities::VECTOR_REGISTERS) {
            set &= Class::Integer.registers();
        }
        if context.has(FunctionFlags::CLEAR_ONLY_ARGUMENTS) {
            set &= context
                .convention
                .arguments
                .iter()
                .copied()
                .flatten()
                .copied()
                .chain(context.convention.float_count)
                .collect();
        }
        set - context.reserved - self.frame.preserved - self.frame.plan.reserved(machine)
    }

    fn used_registers(&self) -> RegisterSet {
        let (function, machine) = (self.function, self.context.machine());
        let mut used = RegisterSet::EMPTY;
        for instruction in function.blocks.ids().flat_map(|block| function.instructions(block)) {
            let operands = function.operands(instruction);
            used |= operands.iter().filter_map(|operand| operand.location.get()).collect();
            if instruction.operation != Operation::Call {
                used |= function.clobbers(instruction).whole;
            }
            if (machine.may_use_float_scratch)(instruction, operands) {
                used |= machine.scratch;
            }
        }
        used
    }

    /// Comes between the epilogue and the return or tail call.
    pub(super) fn clear_before<A: Assembler>(&mut self, assembler: &mut A, exit: &Instruction) {
        let live: RegisterSet =
            self.function.operands(exit).iter().filter_map(|operand| operand.location.get()).collect();
        assembler.clear(self, self.to_clear - live);
    }
}
