//! What kernels and runtimes change about the machine: registers that are turned off, reserved or preserved, another
//! alignment of the stack, and another code model.

use super::{Capabilities, Context};
use crate::codegen::convention::Convention;
use crate::codegen::machine::{Class, MachineFunction, Operation};
use crate::error::{Error, Result};
use crate::image::{Register, RegisterSet};
use crate::ir::{FunctionFlags, FunctionHeader};

use std::sync::{Mutex, PoisonError};

impl<'a> Context<'a> {
    /// For a pass that changes the function's signature.
    pub fn with_header(self, header: &'a FunctionHeader) -> Context<'a> {
        Context { header, ..self }
    }

    pub(super) fn restricted(mut self) -> Result<Self> {
        if !self.machine.code_models.contains(&self.code_model) {
            return Err(Error::unsupported(format!("this target has no `{}` code model", self.code_model.name())));
        }
        if !self.can(Capabilities::VECTOR_REGISTERS) {
            self.flags |= FunctionFlags::NO_IMPLICIT_FLOAT;
        }
        self.convention = self.as_aligned(self.convention);
        if self.can(Capabilities::NAMED_REGISTERS) {
            self.reserved = self.registers_named_after("reserve-");
            // Callers do not rely on it, so that they can still call a library that was built without the flag.
            let preserved = self.convention.preserved | self.registers_named_after("call-saved-");
            self.convention = variant(self.convention, preserved, self.convention.stack_alignment);
        }
        Ok(self)
    }

    /// A convention with the stack alignment that the module asks for.
    #[inline]
    pub fn as_aligned(&self, convention: &'static Convention) -> &'static Convention {
        match self.module.flags.stack_alignment {
            None => convention,
            Some(bytes) => variant(convention, convention.preserved, bytes.max(self.machine.stack_pointer_alignment)),
        }
    }

    fn registers_named_after(&self, prefix: &str) -> RegisterSet {
        let lists = [self.header.attributes.features.as_deref(), self.options.features.as_deref()];
        let mut registers = RegisterSet::EMPTY;
        for item in lists.into_iter().flatten().flat_map(|list| list.split(',')) {
            let Some(name) = item.trim_start_matches(['+', '-']).strip_prefix(prefix) else { continue };
            let named: RegisterSet =
                self.machine.registers[0].iter().copied().filter(|&it| self.name_of(it) == name).collect();
            registers = if item.starts_with('-') { registers - named } else { registers | named };
        }
        registers
    }

    /// Refuses selected code that needs a register which it may not have.
    pub fn check_registers(&self, function: &MachineFunction) -> Result<()> {
        let has_vectors = self.can(Capabilities::VECTOR_REGISTERS);
        if has_vectors && self.reserved.is_empty() {
            return Ok(());
        }
        for instruction in &function.instructions {
            let operands = function.operands(instruction);
            let refuse = |message: String| Err(Error::unsupported(message).or_at(instruction.origin));
            if !has_vectors && operands.iter().any(|it| function.registers[it.register].class == Class::Float) {
                return refuse(
                    "this needs a float or vector register, and the target features turn those off".to_owned(),
                );
            }
            let mut needed: RegisterSet = operands.iter().filter_map(|operand| operand.fixed.get()).collect();
            match instruction.operation {
                // Assembly may name a reserved register, which is what it is reserved for.
                Operation::Assembly => continue,
                Operation::Target => needed |= function.clobbers(instruction).whole,
                _ => {}
            }
            if let Some(register) = (needed & self.reserved).first().map(|it: Register| self.name_of(it)) {
                return refuse(format!("this needs {register}, which the target features reserve"));
            }
        }
        Ok(())
    }
}

/// Conventions are shared by reference for as long as the program runs, and there are few such variants.
fn variant(base: &'static Convention, preserved: RegisterSet, stack_alignment: u32) -> &'static Convention {
    static MADE: Mutex<Vec<(&Convention, &Convention)>> = Mutex::new(Vec::new());
    let is_wanted = |it: &Convention| (it.preserved, it.stack_alignment) == (preserved, stack_alignment);
    if is_wanted(base) {
        return base;
    }
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&(_, known)) = made.iter().find(|&&(from, it)| std::ptr::eq(from, base) && is_wanted(it)) {
        return known;
    }
    // The object must say so if a checker is to accept a stack that is less aligned.
    let is_ordinary = base.is_ordinary && stack_alignment >= base.stack_alignment;
    let new: &Convention = Box::leak(Box::new(Convention { preserved, stack_alignment, is_ordinary, ..*base }));
    made.push((base, new));
    new
}
