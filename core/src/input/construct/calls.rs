//! Calls, but for those to intrinsics.

use super::{Constructor, FunctionType, mismatch, printable};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::ir::{Assembly, Call, CallFlags, FunctionFlags, Instruction, Opcode, Parameter, SymbolId, Type, Value};

/// What a call says beside its callee and arguments.
pub struct CallSite<'a> {
    /// Its convention, result, and markers such as `tail`.
    pub call: Call,
    pub attributes: FunctionFlags,
    /// May be left out unless the callee is variadic.
    pub function_type: Option<&'a FunctionType>,
}

impl Constructor<'_> {
    /// The callee of a call to inline assembly.
    pub fn assembly(&mut self, assembly: Assembly, may_unwind: bool) -> Result<Value> {
        if may_unwind {
            return Err(Error::unsupported("inline assembly that may `unwind` is not supported"));
        }
        let index = self.cursor.function.assemblies.len() as u32;
        self.cursor.function.assemblies.push(assembly);
        Ok(self.create(Instruction::new(Opcode::Assembly, Type::POINTER, &[]).with_entry(index as usize)))
    }

    /// Opens a call, whose arguments are then pushed.
    #[inline(always)]
    pub fn open_call(&mut self, callee: Value) {
        self.scratch.stack.push(callee);
    }

    #[inline(always)]
    pub fn push_argument(&mut self, described: Parameter, value: Value) {
        self.scratch.stack.push(value);
        self.cursor.function.arguments.push(described);
    }

    /// Leaves the call to be placed, by [`emit_result`](Self::emit_result), `invoke` or `patch_point`.
    #[inline(always)]
    pub fn close_call(
        &mut self,
        CallSite { mut call, mut attributes, function_type }: CallSite,
    ) -> Result<Instruction> {
        if call.result.ty == Type::OPAQUE {
            return Err(Error::new("this call's result has no size"));
        }
        let (callee, count) = (self.scratch.stack[0], self.scratch.stack.len() - 1);
        let end = self.cursor.function.arguments.len();
        (call.arguments, call.named) = (Span::new(end - count, end), count as u32);
        if let Some(function_type) = function_type {
            self.check_arguments(&call, function_type)?;
            call.named = function_type.parameters.len() as u32;
            call.flags.set(CallFlags::VARIADIC, function_type.variadic);
        }
        match *self.value(callee) {
            direct @ Instruction { opcode: Opcode::Symbol, .. } if direct.offset() == 0 => {
                attributes |= self.module.symbols.declared[direct.symbol()].function_flags;
                self.adopt_prototype(&mut call, direct.symbol());
            }
            Instruction { opcode: Opcode::Assembly, .. } => attributes |= FunctionFlags::NO_UNWIND,
            _ if attributes.contains(FunctionFlags::NO_CONTROL_FLOW_CHECK) && self.module.flags.protect_branches => {
                return Err(Error::unsupported("an indirect call with `nocf_check` is not supported"));
            }
            _ => {}
        }
        if attributes.contains(FunctionFlags::UNCALLABLE) {
            return Err(Error::unsupported(
                "a call with `\"no_callee_saved_registers\"` or `\"aarch64_pstate_sm_enabled\"` is not supported",
            ));
        }
        call.flags |= CallFlags::implied_by(attributes);
        let id = self.cursor.function.calls.push(call);
        let instruction = self.cursor.function.pooled(Opcode::Call, call.result.ty, &self.scratch.stack);
        self.scratch.stack.clear();
        Ok(instruction.with_call(id))
    }

    /// Places a call to a stack map or patch point, which was opened with a null callee.
    pub fn patch_point(&mut self, call: Instruction, kind: CallFlags) -> Value {
        self.cursor.function.calls[call.call()].flags = kind;
        self.emit_result(call)
    }

    /// The error for an operand bundle on anything but `llvm.assume`.
    #[cold]
    pub fn refuse_bundle(&self, tag: &[u8]) -> Error {
        Error::unsupported(format!("the operand bundle \"{}\" is not supported", printable(tag)))
    }

    fn check_arguments(&self, call: &Call, function_type: &FunctionType) -> Result<()> {
        let (arguments, named) = (&self.cursor.function.arguments[call.arguments.range()], &function_type.parameters);
        if arguments.len() < named.len() || arguments.len() > named.len() && !function_type.variadic {
            let (given, wanted) = (arguments.len(), named.len());
            return Err(Error::new(format!("this call has {given} arguments, but its type has {wanted} parameters")));
        }
        match arguments.iter().zip(named).find(|(argument, wanted)| argument.ty != **wanted) {
            Some((argument, &wanted)) => Err(mismatch(&self.module.types, argument.ty, wanted)),
            None => Ok(()),
        }
    }

    /// A direct call follows its callee's attributes, whether or not it repeats them.
    #[inline(always)]
    fn adopt_prototype(&mut self, call: &mut Call, callee: SymbolId) {
        let Some(Some(prototype)) = self.context.prototypes.get(callee.index()) else { return };
        let arguments = &mut self.cursor.function.arguments[call.arguments.range()];
        for (given, declared) in [&mut call.result].into_iter().chain(arguments).zip(prototype) {
            if given.ty == declared.ty {
                let facts = given.facts | declared.facts;
                *given = Parameter { facts, ..if given.flags.is_empty() { *declared } else { *given } };
            }
        }
    }
}
