//! Parameters, calls and returns: moves each value between the user's view and the way that it travels.

use super::classify::{Lowered, Mode, Passing};
use super::operations::held;
use super::symbols::Declaration;
use super::{FunctionBuilder, Signature, Symbol, Type, Value};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::ir::{self, Call, CallFlags, Instruction, Opcode};

impl FunctionBuilder<'_> {
    /// A parameter, counted from 0. For a struct, union or array, the address of the function's own copy.
    pub fn parameter(&mut self, index: usize) -> Value {
        let id = self.attempt("parameter", |builder| builder.typed_parameter(index).map(|(value, _)| value));
        self.handle(id)
    }

    pub(super) fn typed_parameter(&self, index: usize) -> Result<(ir::Value, Type)> {
        self.parameters.get(index).copied().ok_or_else(|| Error::new(format!("there is no parameter {index}")))
    }

    /// Calls a declared function. A struct, union or array is given by its address, and such a result is the address of
    /// room in this function's frame, as from [`allocate`](Self::allocate).
    pub fn call(&mut self, function: Symbol, arguments: &[Value]) -> Value {
        self.compute("call", |builder| {
            let (signature, callee) = builder.declared(function)?;
            builder.make_call(&signature, callee, arguments, false)
        })
    }

    /// As [`call`](Self::call), through a pointer.
    pub fn call_indirect(&mut self, signature: &Signature, address: Value, arguments: &[Value]) -> Value {
        self.compute("call_indirect", |builder| {
            builder.make_call(signature, builder.operand(address)?, arguments, false)
        })
    }

    /// Ends the block by jumping to a function, which returns in this one's stead: the stack never grows.
    ///
    /// The two must have the same convention and result, and the same parameters too unless the convention is
    /// [`TAIL`](super::Convention::TAIL) or `SWIFT_TAIL`. No argument may point into this function's frame.
    pub fn tail_call(&mut self, function: Symbol, arguments: &[Value]) {
        self.effect("tail_call", |builder| {
            let (signature, callee) = builder.declared(function)?;
            builder.make_call(&signature, callee, arguments, true)
        });
    }

    /// As [`tail_call`](Self::tail_call), through a pointer.
    pub fn tail_call_indirect(&mut self, signature: &Signature, address: Value, arguments: &[Value]) {
        self.effect("tail_call_indirect", |builder| {
            builder.make_call(signature, builder.operand(address)?, arguments, true)
        });
    }

    /// Returns a value; a struct, union or array is given by its address.
    pub fn ret(&mut self, value: Value) {
        self.effect("ret", |builder| {
            let (passing, room) = builder.result;
            if passing.ty == Type::VOID {
                return Err(Error::new("this function returns nothing: use `ret_void`"));
            }
            let value = builder.argument(passing.ty, value)?;
            let result = match passing.mode {
                Mode::Indirect => builder.copy_object(passing.ty, room, value).map(|()| None)?,
                _ => builder.send(&passing, value)?,
            };
            builder.terminate(Instruction::new(Opcode::Return, ir::Type::VOID, result.as_slice()), &[])
        });
    }

    /// Returns from a function whose result is `VOID`.
    pub fn ret_void(&mut self) {
        self.effect("ret_void", |builder| match builder.result.0.ty {
            Type::VOID => builder.terminate(Instruction::new(Opcode::Return, ir::Type::VOID, &[]), &[]),
            _ => Err(Error::new("this function returns a value: use `ret`")),
        });
    }

    /// C's `va_start`: the address of a new `va_list`.
    pub fn variadic_start(&mut self) -> Value {
        /// AAPCS64's; System V's is smaller.
        const LIST_SIZE: u64 = 32;
        self.compute("variadic_start", |builder| {
            let list = builder.room_for(Type::POINTER, LIST_SIZE)?;
            builder.emit(Opcode::VariadicStart, ir::Type::VOID, &[list]);
            Ok(list)
        })
    }

    /// C's `va_arg`, for a scalar or vector.
    pub fn variadic_argument(&mut self, list: Value, ty: Type) -> Value {
        self.compute("variadic_argument", |builder| {
            let list = builder.operand(list)?;
            Ok(builder.emit(Opcode::VariadicArgument, held(ty)?, &[list]))
        })
    }

    fn declared(&mut self, function: Symbol) -> Result<(Signature, ir::Value)> {
        let id = self.module.symbol_id(function)?;
        let Declaration::Function { signature, .. } = &self.module.declarations[id] else {
            return Err(Error::new(format!("`{}` is not a function", self.module.ir.symbols[id].display_name())));
        };
        Ok((signature.clone(), self.create(Instruction::symbol_address(id, 0))))
    }

    fn argument(&self, ty: Type, value: Value) -> Result<ir::Value> {
        self.typed_operand(value, if ty.is_in_memory() { ir::Type::POINTER } else { ty.ir })
    }

    fn lower_call(&self, signature: &Signature, arguments: &[Value]) -> Result<Lowered> {
        let mut extra: Vec<Type> = signature.variadic.clone().unwrap_or_default();
        let stated = signature.parameters.len() + extra.len();
        if arguments.len() < stated || arguments.len() > stated && signature.variadic.is_none() {
            return Err(Error::new(format!("the callee takes {stated} arguments, but is given {}", arguments.len())));
        }
        for &argument in &arguments[stated..] {
            extra.push(Type::of(self.function[self.operand(argument)?].ty));
        }
        if extra.iter().any(|ty| ty.ir == ir::Type::FLOAT || ty.ir.is_integer_like() && ty.ir.bits() < 32) {
            return Err(Error::new("after `...`, C wants a narrow integer extended to 32 bits, and an `F32` to `F64`"));
        }
        self.module.lower(signature, &extra)
    }

    fn make_call(
        &mut self,
        signature: &Signature,
        callee: ir::Value,
        arguments: &[Value],
        is_tail: bool,
    ) -> Result<ir::Value> {
        let Lowered { result, arguments: passings, signature } = self.lower_call(signature, arguments)?;
        let is_in_frame = |passing: &Passing| matches!(passing.mode, Mode::ByValue | Mode::Indirect);
        if is_tail && (signature.variadic || result.ty != self.result.0.ty || passings.iter().any(is_in_frame)) {
            return Err(Error::new(
                "a tail call cannot be variadic, pass a struct in memory or change the result's type",
            ));
        }
        let (mut operands, first) = (vec![callee], self.function.arguments.len());
        if result.mode == Mode::Indirect {
            operands.push(self.result.1.get().filter(|_| is_tail).map_or_else(|| self.room_for(result.ty, 0), Ok)?);
            self.function.arguments.push(signature.parameters[0]);
        }
        for (passing, &argument) in passings.iter().zip(arguments) {
            if let Some(operand) = self.send(passing, self.argument(passing.ty, argument)?)? {
                operands.push(operand);
                self.function.arguments.push(passing.parameter);
            }
        }
        let mut flags = if is_tail { CallFlags::TAIL | CallFlags::MUST_TAIL } else { CallFlags::empty() };
        flags.set(CallFlags::VARIADIC, signature.variadic);
        let id = self.function.calls.push(Call {
            convention: signature.convention,
            flags,
            result: signature.result,
            arguments: Span::new(first, self.function.arguments.len()),
            named: signature.parameters.len() as u32,
            ..Call::default()
        });
        let call = self.function.pooled(Opcode::Call, signature.result.ty, &operands).with_immediate(2, id.0);
        let value = self.add(call);
        if is_tail {
            let returned = (call.ty != ir::Type::VOID).then_some(value);
            self.terminate(Instruction::new(Opcode::Return, ir::Type::VOID, returned.as_slice()), &[])?;
        }
        match result.mode {
            _ if is_tail || result.ty == Type::VOID => Ok(ir::Value::NONE),
            Mode::Indirect => Ok(operands[1]),
            _ => self.receive(&result, value),
        }
    }

    fn retyped(&mut self, value: ir::Value, ty: ir::Type) -> ir::Value {
        if self.function[value].ty == ty { value } else { self.emit(Opcode::Bitcast, ty, &[value]) }
    }

    /// From the user's value to the one that travels, if any does.
    fn send(&mut self, passing: &Passing, value: ir::Value) -> Result<Option<ir::Value>> {
        let travelling = passing.parameter.ty;
        let copied = |builder: &mut Self, size: u64| {
            let copy = builder.room_for(passing.ty, size)?;
            builder.copy_object(passing.ty, copy, value).map(|()| copy)
        };
        Ok(Some(match passing.mode {
            Mode::Absent => return Ok(None),
            Mode::Direct => self.retyped(value, travelling),
            Mode::ByValue => value,
            Mode::Indirect => copied(self, 0)?,
            Mode::Loaded => {
                // Reading past the object's end could cross into a page that is not there.
                let size = self.module.ir.types.size(travelling);
                let source = if size > self.module.size_of(passing.ty)? { copied(self, size)? } else { value };
                self.emit(Opcode::Load, travelling, &[source])
            }
        }))
    }

    /// From the value that has travelled to the user's.
    pub(super) fn receive(&mut self, passing: &Passing, value: ir::Value) -> Result<ir::Value> {
        match passing.mode {
            Mode::Absent => self.room_for(passing.ty, 0),
            Mode::Direct => Ok(self.retyped(value, passing.ty.ir)),
            Mode::ByValue | Mode::Indirect => Ok(value),
            Mode::Loaded => {
                let room = self.room_for(passing.ty, self.module.ir.types.size(passing.parameter.ty))?;
                self.emit(Opcode::Store, ir::Type::VOID, &[room, value]);
                Ok(room)
            }
        }
    }
}
