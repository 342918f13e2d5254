//! What Go's conventions add to selection: calls between Go's stack and C's, and a record of which values are pointers.

use super::Selector;
use super::call::Scratch;
use crate::codegen::convention::{Convention, Place};
use crate::codegen::machine::{Anchor, Class, GoRules, Home, Instruction, Operand, Operation, Role};
use crate::error::{Error, Result};
use crate::ir::{Opcode, Type, Value};

/// The runtime's routines that run a callee on the other kind of stack.
const CALL_C: &str = "objwright_call_c";
const CALL_GO: &str = "objwright_call_go";

impl Selector<'_> {
    /// The call to the routine that stands between a Go function and one of C. The arguments are dealt as the real
    /// callee wants them, and the routine copies the argument area, which starts where Go's does.
    pub(super) fn switch_stacks(
        &mut self,
        call: Value,
        callee: &'static Convention,
        in_memory: bool,
        scratch: &mut Scratch,
    ) -> Result<Instruction> {
        let (go, routine) = if callee.go.is_some() { (callee, CALL_GO) } else { (self.convention, CALL_C) };
        let (arguments, rules) = (&mut scratch.arguments, go.go.expect("one side of the call is Go's"));
        let takes_switch_register = rules.switch_registers.iter().any(|&it| arguments.registers.contains(it));
        let problem = match () {
            () if self.at(call).opcode == Opcode::Invoke => Some("an exception cannot pass between Go's stack and C's"),
            () if callee.go.is_some() => None,
            () if !callee.is_ordinary || takes_switch_register => {
                Some("a Go function can call only Go's conventions and C's")
            }
            () if in_memory => {
                Some("a C function that Go calls must return its result in registers, or through `sret`")
            }
            () if arguments.stack_alignment > 16 => {
                Some("an argument that Go passes to C is aligned to more than 16 bytes")
            }
            () => None,
        };
        problem.map_or(Ok(()), |problem| Err(Error::new(problem)))?;
        let size = arguments.stack_size - callee.stack_start;
        arguments.shift((go.stack_start - callee.stack_start) as i32);
        arguments.stack_size = go.stack_start + size;
        let target = self.floating_register(self.function.operands(call)[0]);
        let size = self.floating(Class::Integer, Instruction::constant(8, size.into()));
        let given = [target, size].into_iter().zip(rules.switch_registers);
        scratch.operands.extend(given.map(|(value, register)| Operand::read(value, 8).in_register(register)));
        let routine = self.symbol_anchor(self.context.runtime_function(routine));
        Ok(Instruction::new(Operation::Call, 8).anchored(routine, 0))
    }

    pub(super) fn finish_go_function(&mut self, rules: &GoRules) -> Result<()> {
        let (arguments, runtime) = (&self.scratch.entry.arguments, &mut self.out.runtime);
        for &(index, offset) in &arguments.homes {
            let part = arguments.parts[index];
            if let Place::Register(register) = part.place {
                runtime.homes.push(Home { register, width: part.width, offset, is_pointer: part.ty == Type::POINTER });
            }
        }
        for part in arguments.parts.iter().filter(|part| part.ty == Type::POINTER) {
            if let Place::Memory(offset) = part.place {
                runtime.pointer_arguments.push(offset);
            }
        }
        // A pointer may share its register with the integer that it was cast from, or that a pass put in its place.
        for value in self.function.values.ids().filter(|&value| self.function[value].ty == Type::POINTER) {
            let mut source = value;
            while matches!(self.at(source).opcode, Opcode::Alias | Opcode::Bitcast | Opcode::Copy)
                && self.at(self.at(source).operand()).ty.is_integer_like()
            {
                self.out.runtime.pointers.extend(self.scratch.register_of(source));
                source = self.at(source).operand();
            }
            self.out.runtime.pointers.extend(self.scratch.register_of(source));
        }
        self.out.runtime.first_spill_slot = self.out.slots.len();
        // The stack is too weakly aligned for a vector instruction to read a spill slot.
        for operand in self.out.operands.iter_mut().filter(|it| self.out.registers[it.register].width == 16) {
            operand.role -= Role::MAY_BE_MEMORY;
        }
        let changes_goroutine = |assembly: &&Instruction| {
            let is_input = |operand: &Operand| !operand.is_definition() && operand.fixed == rules.goroutine;
            assembly.operation == Operation::Assembly
                && (self.out.clobbers(assembly).whole.contains(rules.goroutine)
                    || self.out.operands(assembly).iter().any(is_input))
        };
        if let Some(assembly) = self.out.instructions.iter().find(changes_goroutine) {
            let name = self.context.name_of(rules.goroutine);
            return Err(Error::at(assembly.origin, format!("this assembly changes {name}, which holds the goroutine")));
        }
        let is_misaligned =
            |it: &&Instruction| matches!(it.anchor, Anchor::Slot(slot) if self.out.slots[slot].alignment > 16);
        match self.out.instructions.iter().find(is_misaligned) {
            Some(access) => Err(Error::at(access.origin, "this needs more alignment than a goroutine's stack has")),
            None => Ok(()),
        }
    }
}
