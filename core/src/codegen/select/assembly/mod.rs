//! Inline assembly.
//!
//! Every operand gets its register here, so the template can be encoded at once and any fault in it reported with
//! its line. What reaches the allocator is a run of bytes with fixed operands and clobbers, like a call.

mod constraint;
mod template;

pub use template::{Bound, Statement, parse_integer};

use super::passing::Base;
use super::{Selector, width_of};
use crate::codegen::machine::{
    Class, Clobbers, Instruction, InstructionFlags, Operand, Operation, Register, RegisterSet, VReg,
};
use crate::codegen::parts::{class_of, for_each_part};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::ir::{Type, Value};
use constraint::{Constraint, Constraints};

/// What a target knows of inline assembly.
pub struct Dialect {
    /// A register by any of its names, with the width that the name implies.
    pub register: fn(&str) -> Option<(Register, u8)>,
    /// The constraint letters for a register of each class.
    pub letters: [&'static str; 2],
    /// Starts a comment that runs to the end of the line.
    pub comment: &'static str,
    /// Appends a statement's code. `None` if it is not one that we know.
    pub encode: fn(&Statement, &mut Vec<u8>) -> Option<()>,
    /// Appends code that sets a register to whether the named condition holds.
    pub read_flag: fn(&str, Register, &mut Vec<u8>) -> Option<()>,
}

/// The error says what cannot be done; the caller adds the template.
type Refusal<T> = std::result::Result<T, String>;

/// The state of binding one statement's operands.
struct Binding {
    /// Registers that no further operand may be given.
    taken: RegisterSet,
    /// No instruction reads the operands, so any register serves for any type.
    is_empty: bool,
    operands: Vec<Operand>,
    /// For each constraint, what the template sees.
    bound: Vec<Bound>,
    /// For each output, the register of each part.
    outputs: Vec<Vec<Register>>,
    /// Outputs that go through a pointer once they are in a register: the value, its width and the pointer.
    stores: Vec<(VReg, u8, Value)>,
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, call: Value) -> Result<()> {
        let assembly = &self.function.assemblies[self.at(self.function.operands(call)[0]).immediate(0) as usize];
        let refuse =
            |what: String| Error::unsupported(format!("unsupported inline assembly {:?}: {what}", assembly.template));
        let dialect = self.hooks.dialect;
        let constraints = Constraints::parse(&assembly.constraints, dialect).map_err(refuse)?;
        let lines = template::statements(&assembly.template, assembly.intel_syntax, dialect.comment);
        let named: RegisterSet = constraints.operands.iter().filter_map(|constraint| constraint.register).collect();
        let mut binding = Binding {
            taken: constraints.clobbered
                | named
                | RegisterSet::of(&[self.machine.frame_pointer, self.machine.base_pointer]),
            is_empty: lines.is_empty(),
            operands: Vec::new(),
            bound: Vec::new(),
            outputs: Vec::new(),
            stores: Vec::new(),
        };
        self.bind_operands(call, &constraints, &mut binding).map_err(refuse)?;

        let code = &mut self.out.assembly;
        let (start, mut borrowed) = (code.len(), RegisterSet::EMPTY);
        for line in &lines {
            let statement = Statement::parse(line, assembly.intel_syntax, &binding.bound);
            let written = statement.arguments.iter().filter_map(|it| (dialect.register)(it.trim_start_matches('%')));
            written.for_each(|(register, _)| borrowed.insert(register));
            (dialect.encode)(&statement, code).ok_or_else(|| refuse(format!("cannot encode `{line}`")))?;
        }
        for (constraint, registers) in constraints.operands.iter().zip(&binding.outputs) {
            if let (Some(condition), &[register]) = (constraint.flag, &registers[..]) {
                (dialect.read_flag)(condition, register, code)
                    .ok_or_else(|| refuse(format!("no condition `{condition}`")))?;
            }
        }
        let bytes = Span::new(start, code.len());
        self.out.needs.pinned |= constraints.clobbered | named;
        // A template may put a register back itself, as `cpuid`'s do with rbx, but only a save can be unwound meanwhile.
        borrowed -= RegisterSet::of(&[self.machine.stack_pointer, self.machine.frame_pointer]);
        let whole = constraints.clobbered | borrowed;
        let clobbers = self.out.intern_clobbers(Clobbers { whole, ..Clobbers::default() });
        let instruction = Instruction {
            clobbers,
            immediate: bytes.start as i32,
            displacement: bytes.end as i32,
            ..Instruction::new(Operation::Assembly, 0)
        };
        // The template may name the stack pointer.
        let in_frame = if binding.is_empty { InstructionFlags::empty() } else { InstructionFlags::NEEDS_FRAME };
        self.emit(instruction.with_flags(InstructionFlags::VOLATILE | in_frame), &binding.operands);
        for (register, width, pointer) in binding.stores {
            let base = Base::Register(self.register(pointer));
            self.store(register, width, base, 0);
        }
        Ok(())
    }

    fn bind_operands(&mut self, call: Value, constraints: &Constraints, binding: &mut Binding) -> Refusal<()> {
        let (function, types) = (self.function, &self.context.module.types);
        let site = &function.calls[self.at(call).call()];
        let mut parameters = function.arguments[site.arguments.range()].iter();
        let (mut arguments, mut results) = (function.operands(call)[1..].iter().copied(), function.results(call));
        let direct_outputs = constraints.operands.iter().filter(|it| it.is_output && !it.is_indirect).count();
        let mut result_types = (0..).map_while(|index| match direct_outputs {
            1 => (index == 0).then_some(site.result.ty),
            _ => types.member(site.result.ty, index).map(|(ty, _)| ty),
        });
        let mismatch = || "its constraints do not match its type".to_owned();
        for constraint in &constraints.operands {
            let is_result = constraint.is_output && !constraint.is_indirect;
            let parameter = if is_result { None } else { Some(parameters.next().ok_or_else(mismatch)?) };
            let ty = parameter.map(|parameter| parameter.ty).or_else(|| result_types.next()).ok_or_else(mismatch)?;
            if constraint.is_indirect && ty != Type::POINTER {
                return Err(format!("the constraint `{}` needs a pointer", constraint.text));
            }
            let mut parts: Vec<Value> = Vec::new();
            for_each_part(types, ty, &mut |_, _, _| {
                parts.extend(if is_result { results.next() } else { arguments.next() })
            });
            let (bound, registers) = match (parameter, &parts[..]) {
                (None, _) => self.bind_result(constraint, &parts, binding)?,
                (Some(parameter), &[pointer]) if constraint.is_indirect => {
                    self.bind_indirect(constraint, pointer, parameter.pointee, binding)?
                }
                _ => (self.bind_input(constraint, &parts, binding)?, Vec::new()),
            };
            binding.bound.push(bound);
            binding.outputs.push(registers);
        }
        let clash = |first: &Operand, second: &Operand| {
            (first.fixed, first.is_definition()) == (second.fixed, second.is_definition())
                && first.register != second.register
        };
        if binding.operands.iter().enumerate().any(|(at, it)| binding.operands[..at].iter().any(|to| clash(it, to))) {
            return Err("two of its operands need the same register".to_owned());
        }
        if parameters.next().is_some() || results.next().is_some() { Err(mismatch()) } else { Ok(()) }
    }

    fn choose_register(&self, constraint: &Constraint, ty: Type, binding: &mut Binding) -> Refusal<Register> {
        let class = class_of(ty);
        let named = constraint.register.filter(|named| {
            named.class() == class && !self.machine.scratch.contains(*named) && *named != self.machine.stack_pointer
        });
        let is_allowed = binding.is_empty || constraint.register.is_none() && constraint.classes[class as usize];
        let is_unused = |register: &Register| !binding.taken.contains(*register);
        let by_cost = |preserved: bool| {
            let registers = self.machine.registers[class as usize].iter().copied().filter(is_unused);
            registers.filter(move |&it| self.machine.conventions[0].clobbers().whole.contains(it) != preserved)
        };
        // An empty template's value of several parts may have named one register for all.
        let repeated = |named: &Register| {
            binding.operands.iter().any(|it| it.fixed == *named && it.is_definition() == constraint.is_output)
        };
        let free = || by_cost(false).chain(by_cost(true)).next().filter(|_| is_allowed);
        let register = named.filter(|named| !repeated(named)).or_else(free);
        let register =
            register.ok_or_else(|| format!("no register for {ty:?} meets the constraint `{}`", constraint.text))?;
        binding.taken.insert(register);
        Ok(register)
    }

    fn bind_result(
        &mut self,
        constraint: &Constraint,
        parts: &[Value],
        binding: &mut Binding,
    ) -> Refusal<(Bound, Vec<Register>)> {
        let mut registers: Vec<Register> = Vec::new();
        for &part in parts {
            let (ty, register) = (self.at(part).ty, self.choose_register(constraint, self.at(part).ty, binding)?);
            binding.operands.push(Operand::write(self.destination(part), width_of(ty)).in_register(register));
            registers.push(register);
        }
        Ok((self.visible(parts, &registers), registers))
    }

    fn visible(&self, parts: &[Value], registers: &[Register]) -> Bound {
        match (parts, registers) {
            (&[part], &[register]) => Bound::Register(register, self.at(part).ty.bytes() as u8),
            _ => Bound::Unusable,
        }
    }

    fn bind_indirect(
        &mut self,
        constraint: &Constraint,
        pointer: Value,
        pointee: Type,
        binding: &mut Binding,
    ) -> Refusal<(Bound, Vec<Register>)> {
        let size = self.context.module.types.size(pointee).min(255) as u8;
        let is_one_part = pointee.is_integer_like() && matches!(pointee.bits(), 8 | 16 | 32 | 64)
            || [Type::FLOAT, Type::DOUBLE].contains(&pointee);
        if constraint.is_output && is_one_part && (!constraint.allows_memory || constraint.is_tied_to) {
            let (register, value) = (
                self.choose_register(constraint, pointee, binding)?,
                self.temporary(class_of(pointee), width_of(pointee)),
            );
            binding.operands.push(Operand::write(value, width_of(pointee)).in_register(register));
            binding.stores.push((value, size, pointer));
            return Ok((Bound::Register(register, size), vec![register]));
        }
        if binding.is_empty && !constraint.is_tied_to {
            return Ok((Bound::Unusable, Vec::new()));
        }
        if !constraint.allows_memory {
            return Err(format!("the constraint `{}` does not allow memory", constraint.text));
        }
        let address = Constraint { classes: [true, false], is_output: false, register: None, ..*constraint };
        let register = self.choose_register(&address, Type::POINTER, binding)?;
        binding.operands.push(Operand::read(self.floating_register(pointer), 8).in_register(register));
        Ok((Bound::Memory(register, size), Vec::new()))
    }

    fn bind_input(&mut self, constraint: &Constraint, parts: &[Value], binding: &mut Binding) -> Refusal<Bound> {
        if let (true, &[part]) = (constraint.allows_constant, parts)
            && let Some(constant) = self.function.signed_constant(part).filter(|_| self.at(part).ty.is_integer_like())
            && (i32::try_from(constant).is_ok() || !constraint.classes[Class::Integer as usize])
        {
            return Ok(Bound::Constant(constant));
        }
        let mut registers: Vec<Register> = Vec::new();
        for (index, &part) in parts.iter().enumerate() {
            let ty = self.at(part).ty;
            let register = match constraint.tied {
                Some(output) => {
                    let register = binding.outputs.get(output).and_then(|registers| registers.get(index));
                    let register = register.filter(|register| register.class() == class_of(ty));
                    *register.ok_or_else(|| {
                        format!("its input of type {ty:?} cannot share a register with output {output}")
                    })?
                }
                None => match self.choose_register(constraint, ty, binding) {
                    // Nothing would read it.
                    Err(_) if binding.is_empty => continue,
                    chosen => chosen?,
                },
            };
            binding.operands.push(Operand::read(self.floating_register(part), width_of(ty)).in_register(register));
            registers.push(register);
        }
        Ok(self.visible(parts, &registers))
    }
}
