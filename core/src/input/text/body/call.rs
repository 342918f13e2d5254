//! Calls: their callees, arguments and attributes.

use super::Body;
use crate::error::{Error, Position, Result};
use crate::id::Span;
use crate::input::text::Global;
use crate::input::text::intrinsics::Intrinsic;
use crate::input::text::lexer::Lexer;
use crate::input::text::names::Name;
use crate::input::text::parser::FunctionType;
use crate::ir::{
    Assembly, Call, CallFlags, Flags, FunctionFlags, Instruction, Opcode, Parameter, SymbolId, Type, Value,
};

/// A call, read up to its arguments.
struct Head {
    call: Call,
    function_type: Option<FunctionType>,
    math: Flags,
    callee: Callee,
    /// Where the callee stands.
    position: Position,
}

#[derive(Clone, Copy)]
enum Callee {
    Value(Value),
    Intrinsic(Intrinsic),
}

impl Body<'_> {
    pub(super) fn call(&mut self, flags: CallFlags) -> Result<Value> {
        let head = self.call_head(flags)?;
        match head.callee {
            Callee::Value(callee) => self.finish_call(head, callee).map(|call| self.emit_result(call)),
            Callee::Intrinsic(Intrinsic::Patch(kind)) => self.patch(head, kind),
            Callee::Intrinsic(intrinsic) => self.intrinsic(intrinsic, head.call.result.ty, head.math, head.position),
        }
    }

    #[cold]
    fn patch(&mut self, head: Head, kind: CallFlags) -> Result<Value> {
        let null = self.cursor.constant(Type::POINTER, 0);
        let call = self.finish_call(head, null)?;
        self.cursor.function.calls[call.call()].flags = kind;
        Ok(self.emit_result(call))
    }

    /// Reads a call that is not to an intrinsic, and leaves it to be placed.
    pub(super) fn ordinary_call(&mut self) -> Result<Instruction> {
        let head = self.call_head(CallFlags::empty())?;
        match head.callee {
            Callee::Value(callee) if self.value(callee).opcode != Opcode::Assembly => self.finish_call(head, callee),
            _ => Err(self.token_error(head.position, "is not supported in an `invoke`")),
        }
    }

    #[inline(always)]
    fn call_head(&mut self, flags: CallFlags) -> Result<Head> {
        let (mut call, mut math, mut function_type) = (Call { flags, ..Call::default() }, Flags::empty(), None);
        if self.eat_word("fastcc") {
            call.convention = crate::ir::ConventionNumber::FAST;
        } else if !self.is_at_common_type() && !self.is_at_word("noundef") {
            math = self.operation_flags(Opcode::Call);
            call.convention = self.convention()?;
        }
        self.eat_word("noundef");
        if !self.is_at_common_type() {
            self.parameter_attributes(&mut call.result)?;
            self.address_space()?;
        }
        call.result.ty = match self.common_type() {
            Some(ty) => ty,
            None => self.type_or_function(&mut function_type)?,
        };
        if let Some(function_type) = &function_type {
            call.result.ty = function_type.result;
        }
        if call.result.ty == Type::OPAQUE && self.peek() != b'@' {
            return Err(self.invalid("this call's result has no size"));
        }
        let position = self.position();
        Ok(Head { call, function_type, math, callee: self.callee()?, position })
    }

    #[inline(always)]
    fn callee(&mut self) -> Result<Callee> {
        let position = self.position();
        if self.peek() != b'@' {
            return if self.eat_word("asm") { self.assembly() } else { self.operand(Type::POINTER) }.map(Callee::Value);
        }
        match self.global()? {
            Some(Global::Symbol(symbol)) => {
                let declared = &self.module.symbols.declared[symbol];
                let copy = declared.local_copy.filter(|&copy| {
                    declared.function_flags.contains(FunctionFlags::ALWAYS_INLINE) && copy != self.header.symbol
                });
                Ok(Callee::Value(self.symbol_address(copy.unwrap_or(symbol))))
            }
            Some(Global::Intrinsic(intrinsic)) => Ok(Callee::Intrinsic(intrinsic)),
            // Since LLVM 19, an intrinsic needs no declaration.
            _ => match Lexer::new(self.text, position).name()? {
                Name::Text(name) if name.starts_with(b"llvm.") => {
                    Ok(Callee::Intrinsic(Intrinsic::find(self.module.target.architecture, &name)))
                }
                _ => Err(self.token_error(position, "is not defined")),
            },
        }
    }

    fn assembly(&mut self) -> Result<Value> {
        self.eat_word("sideeffect");
        self.eat_word("alignstack");
        let intel_syntax = self.eat_word("inteldialect");
        if self.is_at_word("unwind") {
            return Err(self.error("inline assembly that may `unwind` is not supported"));
        }
        let template = String::from_utf8_lossy(&self.string()?).into_owned();
        self.expect(b',')?;
        let constraints = String::from_utf8_lossy(&self.string()?).into_owned();
        let index = self.cursor.function.assemblies.len() as u32;
        self.cursor.function.assemblies.push(Assembly { template, constraints, intel_syntax });
        Ok(self.create(Instruction::new(Opcode::Assembly, Type::POINTER, &[]).with_immediate(0, index)))
    }

    #[inline(always)]
    fn finish_call(&mut self, head: Head, callee: Value) -> Result<Instruction> {
        let mut call = head.call;
        if call.result.ty == Type::OPAQUE {
            return Err(self.invalid("this call's result has no size"));
        }
        let first = self.cursor.function.arguments.len();
        self.scratch.stack.push(callee);
        let forwards = self.arguments()?;
        call.arguments = Span::new(first, self.cursor.function.arguments.len());
        call.named = call.arguments.len() as u32;
        if let Some(function_type) = &head.function_type {
            self.check_arguments(&call, function_type)?;
            call.named = function_type.parameters.len() as u32;
            call.flags.set(CallFlags::VARIADIC, function_type.variadic);
        }
        if forwards != call.flags.contains(CallFlags::VARIADIC | CallFlags::MUST_TAIL) {
            return Err(self.invalid("a call's arguments end with `...` exactly when it is variadic and `musttail`"));
        }
        let mut attributes = self.call_attributes()?;
        self.refuse_bundles()?;
        match *self.value(callee) {
            direct @ Instruction { opcode: Opcode::Symbol, .. } if direct.offset() == 0 => {
                attributes |= self.module.symbols.declared[direct.symbol()].function_flags;
                self.adopt_prototype(&mut call, direct.symbol());
            }
            Instruction { opcode: Opcode::Assembly, .. } => attributes |= FunctionFlags::NO_UNWIND,
            _ if attributes.contains(FunctionFlags::NO_CONTROL_FLOW_CHECK) && self.module.flags.protect_branches => {
                return Err(self.invalid("an indirect call with `nocf_check` is not supported"));
            }
            _ => {}
        }
        call.flags |= CallFlags::implied_by(attributes);
        let id = self.cursor.function.calls.push(call);
        let instruction = self.cursor.function.pooled(Opcode::Call, call.result.ty, &self.scratch.stack);
        self.scratch.stack.clear();
        Ok(instruction.with_immediate(2, id.0))
    }

    /// Returns whether the list ends with `...`.
    #[inline(always)]
    fn arguments(&mut self) -> Result<bool> {
        self.expect(b'(')?;
        let (mut has_more, mut forwards) = (self.peek() != b')', false);
        while has_more {
            forwards = self.eat_word("...");
            if !forwards {
                let mut argument = Parameter::new(self.sized_type()?);
                self.parameter_attributes(&mut argument)?;
                let value = self.operand(argument.ty)?;
                self.scratch.stack.push(value);
                self.cursor.function.arguments.push(argument);
            }
            has_more = !forwards && self.eat(b',');
        }
        self.expect(b')').map(|()| forwards)
    }

    fn check_arguments(&self, call: &Call, function_type: &FunctionType) -> Result<()> {
        let (arguments, named) = (&self.cursor.function.arguments[call.arguments.range()], &function_type.parameters);
        if arguments.len() < named.len() || arguments.len() > named.len() && !function_type.variadic {
            let (given, wanted) = (arguments.len(), named.len());
            return Err(self.invalid(format!("this call has {given} arguments, but its type has {wanted} parameters")));
        }
        match arguments.iter().zip(named).find(|(argument, wanted)| argument.ty != **wanted) {
            Some((argument, &wanted)) => {
                Err(self.mismatch(self.cursor.function.origins.position(self.cursor.origin), argument.ty, wanted))
            }
            None => Ok(()),
        }
    }

    /// A direct call follows its callee's attributes, whether or not it repeats them.
    #[inline(always)]
    fn adopt_prototype(&mut self, call: &mut Call, callee: SymbolId) {
        let Some(Some(prototype)) = self.parser.source.prototypes.get(callee.index()) else { return };
        let arguments = &mut self.cursor.function.arguments[call.arguments.range()];
        for (given, declared) in [&mut call.result].into_iter().chain(arguments).zip(prototype) {
            if given.ty != declared.ty {
                continue;
            }
            let facts = given.facts | declared.facts;
            *given = Parameter { facts, ..if given.flags.is_empty() { *declared } else { *given } };
        }
    }

    #[inline(always)]
    pub(super) fn refuse_bundles(&mut self) -> Result<()> {
        if !self.eat(b'[') {
            return Ok(());
        }
        Err(Error::at(
            self.position(),
            format!("the operand bundle {} is not supported", self.token_at(self.position())),
        ))
    }
}
