//! Calls: their callees, arguments and attributes.

use super::Body;
use crate::error::{Error, Position, Result};
use crate::input::construct::{CallSite, FunctionType, Intrinsic};
use crate::input::text::Global;
use crate::input::text::lexer::Lexer;
use crate::input::text::names::Name;
use crate::ir::{Assembly, Call, CallFlags, Flags, Instruction, Opcode, Parameter, Type, Value};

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
            Callee::Value(callee) => self.finish_call(head, callee).map(|call| self.ir.emit_result(call)),
            Callee::Intrinsic(Intrinsic::Patch(kind)) => self.patch(head, kind),
            Callee::Intrinsic(Intrinsic::Statepoint) => {
                let result = self.statepoint(head.call.convention).map(|call| self.ir.emit_result(call))?;
                Ok(self.ir.statepoint_token(result))
            }
            Callee::Intrinsic(intrinsic) => self.intrinsic(intrinsic, head.call.result.ty, head.math, head.position),
        }
    }

    #[cold]
    fn patch(&mut self, head: Head, kind: CallFlags) -> Result<Value> {
        let null = self.ir.cursor.constant(Type::POINTER, 0);
        self.finish_call(head, null).map(|call| self.ir.patch_point(call, kind))
    }

    pub(super) fn invoke(&mut self) -> Result<Value> {
        let head = self.call_head(CallFlags::empty())?;
        let is_statepoint = matches!(head.callee, Callee::Intrinsic(Intrinsic::Statepoint));
        let call = match head.callee {
            Callee::Value(callee) => self.finish_call(head, callee)?,
            Callee::Intrinsic(Intrinsic::Statepoint) => self.statepoint(head.call.convention)?,
            Callee::Intrinsic(_) => {
                return Err(Intrinsic::refusal_to_invoke(&self.name_at(head.position)).or_at(head.position));
            }
        };
        let (normal, unwind) = (self.label_after("to")?, self.label_after("unwind")?);
        let result = self.ir.invoke(call, normal, unwind)?;
        Ok(if is_statepoint { self.ir.statepoint_token(result) } else { result })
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
            return Err(Error::new("this call's result has no size"));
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
            Some(Global::Symbol(symbol)) => Ok(Callee::Value(self.ir.callee_address(symbol))),
            Some(Global::Intrinsic(intrinsic)) => Ok(Callee::Intrinsic(intrinsic)),
            // Since LLVM 19, an intrinsic needs no declaration.
            _ => match Lexer::new(self.text, position).name()? {
                Name::Text(name) if name.starts_with(b"llvm.") => Ok(Callee::Intrinsic(self.ir.find_intrinsic(&name))),
                _ => Err(self.token_error(position, "is not defined")),
            },
        }
    }

    /// The name of the intrinsic at `position`.
    #[cold]
    pub(super) fn name_at(&self, position: Position) -> Vec<u8> {
        if let Ok(Name::Text(name)) = Lexer::new(self.text, position).name() { name.into() } else { Vec::new() }
    }

    fn assembly(&mut self) -> Result<Value> {
        self.eat_word("sideeffect");
        let aligns_stack = self.eat_word("alignstack");
        let intel_syntax = self.eat_word("inteldialect");
        let may_unwind = self.eat_word("unwind");
        let template = String::from_utf8_lossy(&self.string()?).into_owned();
        self.expect(b',')?;
        let constraints = String::from_utf8_lossy(&self.string()?).into_owned();
        self.ir.assembly(Assembly { template, constraints, intel_syntax, aligns_stack }, may_unwind)
    }

    #[inline(always)]
    fn finish_call(&mut self, head: Head, callee: Value) -> Result<Instruction> {
        self.ir.open_call(callee);
        let (forwards, function_type) = (self.arguments()?, head.function_type.as_ref());
        if forwards != (head.call.flags.contains(CallFlags::MUST_TAIL) && function_type.is_some_and(|it| it.variadic)) {
            return Err(Error::new("a call's arguments end with `...` exactly when it is variadic and `musttail`"));
        }
        let attributes = self.call_attributes()?;
        self.refuse_bundles()?;
        self.ir.close_call(CallSite { call: head.call, attributes, function_type })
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
                let segment = self.pointed_segment();
                self.parameter_attributes(&mut argument)?;
                // `byval` and a memory operand of assembly both reach through the pointer.
                if let Some(segment) = segment.filter(|_| argument.pointee != Type::VOID) {
                    return Err(crate::input::construct::refuse_segment(segment));
                }
                let value = self.operand(argument.ty)?;
                self.ir.push_argument(argument, value);
            }
            has_more = !forwards && self.eat(b',');
        }
        self.expect(b')').map(|()| forwards)
    }

    #[inline(always)]
    pub(super) fn refuse_bundles(&mut self) -> Result<()> {
        if !self.eat(b'[') {
            return Ok(());
        }
        let (position, tag) = (self.position(), self.string()?);
        Err(self.ir.refuse_bundle(&tag).or_at(position))
    }
}
