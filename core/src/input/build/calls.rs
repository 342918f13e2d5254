//! Parameters, calls and returns: moves each value between the user's view and the way that it travels.

use std::sync::Arc;

use smallvec::SmallVec;

use super::classify::{Lowered, Mode, Passing};
use super::memory::UNALIGNED;
use super::symbols::Declaration;
use super::{FunctionBuilder, Signature, Symbol, Type, Value};
use crate::error::{Error, Result};
use crate::input::construct::{CallSite, FunctionType};
use crate::ir::{self, Call, CallFlags, Opcode, Parameter};

/// Room in the frame that is needed only until a call or return has taken its operands.
type Temporaries = SmallVec<[ir::Value; 2]>;

impl FunctionBuilder<'_> {
    /// A parameter, counted from 0. For a struct, union or array, the address of the function's own copy.
    pub fn parameter(&mut self, index: usize) -> Value {
        let id = self.attempt("parameter", |builder| builder.typed_parameter(index).map(|(value, _)| value));
        self.handle(id)
    }

    pub(super) fn typed_parameter(&self, index: usize) -> Result<(ir::Value, Type)> {
        let value = self.parameters.get(index).ok_or_else(|| Error::new(format!("there is no parameter {index}")))?;
        Ok((*value, self.lowered.arguments[index].ty))
    }

    /// Calls a declared function. A struct, union or array is given by its address, and such a result is the address of
    /// room in this function's frame, as from [`allocate`](Self::allocate).
    pub fn call(&mut self, function: Symbol, arguments: &[Value]) -> Value {
        self.compute("call", |builder| builder.call_symbol(function, arguments, false))
    }

    /// As [`call`](Self::call), through a pointer.
    pub fn call_indirect(&mut self, signature: &Signature, address: Value, arguments: &[Value]) -> Value {
        self.compute("call_indirect", |builder| builder.call_address(signature, address, arguments, false))
    }

    /// Ends the block by jumping to a function, which returns in this one's stead: the stack never grows.
    ///
    /// The two must have the same convention and result, and the same parameters too unless the convention is
    /// [`TAIL`](super::Convention::TAIL) or `SWIFT_TAIL`. No argument may point into this function's frame, and an
    /// exception from the callee finds the frame gone.
    pub fn tail_call(&mut self, function: Symbol, arguments: &[Value]) {
        self.terminate("tail_call", |builder| builder.call_symbol(function, arguments, true));
    }

    /// As [`tail_call`](Self::tail_call), through a pointer.
    pub fn tail_call_indirect(&mut self, signature: &Signature, address: Value, arguments: &[Value]) {
        self.terminate("tail_call_indirect", |builder| builder.call_address(signature, address, arguments, true));
    }

    /// Returns a value; a struct, union or array is given by its address.
    pub fn ret(&mut self, value: Value) {
        self.terminate("ret", |builder| {
            let passing = builder.lowered.result;
            if passing.ty == Type::VOID {
                return Err(Error::new("this function returns nothing: use `ret_void`"));
            }
            let value = builder.argument(passing.ty, value)?;
            let result = match passing.mode {
                Mode::Indirect => builder.copy_object(passing.ty, builder.result_room, value).map(|()| None)?,
                _ => {
                    let mut temporaries = Temporaries::new();
                    let result = builder.send(&passing, value, &mut temporaries)?;
                    builder.release(&temporaries).map(|()| result)?
                }
            };
            Ok(builder.code().return_value(result))
        });
    }

    /// Returns from a function whose result is `VOID`.
    pub fn ret_void(&mut self) {
        self.terminate("ret_void", |builder| match builder.lowered.result.ty {
            Type::VOID => Ok(builder.code().return_value(None)),
            _ => Err(Error::new("this function returns a value: use `ret`")),
        });
    }

    fn call_symbol(&mut self, function: Symbol, arguments: &[Value], is_tail: bool) -> Result<ir::Value> {
        let id = self.module.symbol_id(function)?;
        let lowered = match &self.module.declarations[id] {
            Declaration::Function { signature, lowered, .. } if signature.variadic.is_none() => {
                check_count(signature, arguments).map(|()| lowered.clone())?
            }
            Declaration::Function { signature, .. } => Arc::new(self.lower_call(signature, arguments)?),
            Declaration::Variable(_) => {
                return Err(Error::new(format!("`{}` is not a function", self.module.ir.symbols[id].display_name())));
            }
        };
        let callee = self.code().symbol_address(id);
        self.make_call(&lowered, callee, arguments, is_tail)
    }

    fn call_address(
        &mut self,
        signature: &Signature,
        address: Value,
        arguments: &[Value],
        is_tail: bool,
    ) -> Result<ir::Value> {
        self.make_call(&self.lower_call(signature, arguments)?, self.operand(address)?, arguments, is_tail)
    }

    fn argument(&self, ty: Type, value: Value) -> Result<ir::Value> {
        if ty.is_in_memory() { self.address_operand(value) } else { self.typed_operand(value, ty.ir) }
    }

    fn lower_call(&self, signature: &Signature, arguments: &[Value]) -> Result<Lowered> {
        check_count(signature, arguments)?;
        let mut extra: Vec<Type> = signature.variadic.clone().unwrap_or_default();
        for &argument in &arguments[signature.parameters.len() + extra.len()..] {
            extra.push(Type::of(self.function()[self.operand(argument)?].ty));
        }
        if extra.iter().any(|ty| ty.ir == ir::Type::FLOAT || ty.ir.is_integer_like() && ty.ir.bits() < 32) {
            return Err(Error::new("after `...`, C wants a narrow integer extended to 32 bits, and an `F32` to `F64`"));
        }
        self.module.lower(signature, &extra)
    }

    fn make_call(
        &mut self,
        lowered: &Lowered,
        callee: ir::Value,
        arguments: &[Value],
        is_tail: bool,
    ) -> Result<ir::Value> {
        let Lowered { result, arguments: passings, signature, .. } = lowered;
        let is_in_frame = |passing: &Passing| matches!(passing.mode, Mode::ByValue | Mode::Indirect);
        if is_tail
            && (signature.variadic || !result.ty.is_like(self.lowered.result.ty) || passings.iter().any(is_in_frame))
        {
            return Err(Error::new(
                "a tail call cannot be variadic, pass a struct in memory or change the result's type",
            ));
        }
        let (mut sent, mut temporaries): (SmallVec<[(Parameter, ir::Value); 8]>, Temporaries) = Default::default();
        if result.mode == Mode::Indirect {
            sent.push((
                signature.parameters[0],
                if is_tail { self.result_room } else { self.result_room(result.ty, 0)? },
            ));
        }
        for (passing, &argument) in passings.iter().zip(arguments) {
            let operand = self.send(passing, self.argument(passing.ty, argument)?, &mut temporaries)?;
            sent.extend(operand.map(|operand| (passing.parameter, operand)));
        }

        let flags = if is_tail { CallFlags::TAIL | CallFlags::MUST_TAIL } else { CallFlags::empty() };
        let call = Call { convention: signature.convention, flags, result: signature.result, ..Call::default() };
        let named = || signature.parameters.iter().map(|parameter| parameter.ty).collect();
        let function_type =
            signature.variadic.then(|| FunctionType { result: call.result.ty, parameters: named(), variadic: true });
        let mut code = self.code();
        code.open_call(callee);
        sent.iter().for_each(|&(parameter, operand)| code.push_argument(parameter, operand));
        let call =
            code.close_call(CallSite { call, attributes: lowered.flags, function_type: function_type.as_ref() })?;
        let value = self.place_call(call)?;
        if is_tail {
            return Ok(self.code().return_value(value.get()));
        }

        self.release(&temporaries)?;
        match result.mode {
            _ if result.ty == Type::VOID => Ok(ir::Value::NONE),
            Mode::Indirect => Ok(sent[0].1),
            _ => self.receive(result, value),
        }
    }

    fn result_room(&mut self, ty: Type, least_size: u64) -> Result<ir::Value> {
        let room = self.room_for(ty, least_size)?;
        let start = self.lifetime(Opcode::LifetimeStart, room)?;
        self.tentative_starts.push(start);
        Ok(room)
    }

    fn release(&mut self, temporaries: &Temporaries) -> Result<()> {
        temporaries.iter().try_for_each(|&room| self.lifetime(Opcode::LifetimeEnd, room).map(drop))
    }

    fn retyped(&mut self, value: ir::Value, ty: ir::Type) -> ir::Value {
        if self.function()[value].ty == ty { value } else { self.emit(Opcode::Bitcast, ty, &[value]) }
    }

    /// From the user's value to the one that travels, if any does.
    fn send(
        &mut self,
        passing: &Passing,
        value: ir::Value,
        temporaries: &mut Temporaries,
    ) -> Result<Option<ir::Value>> {
        let travelling = passing.parameter.ty;
        let mut copied = |builder: &mut Self, size: u64| {
            let copy = builder.room_for(passing.ty, size)?;
            builder.lifetime(Opcode::LifetimeStart, copy)?;
            temporaries.push(copy);
            builder.copy_object(passing.ty, copy, value).map(|()| copy)
        };
        Ok(Some(match passing.mode {
            Mode::Absent => return Ok(None),
            Mode::Direct => self.retyped(value, travelling),
            Mode::ByValue if self.function()[value].ty == ir::Type::POINTER => value,
            Mode::ByValue | Mode::Indirect => copied(self, 0)?,
            Mode::Loaded => {
                // Reading past the object's end could cross into a page that is not there.
                let size = self.module.ir.types.size(travelling);
                let source = if size > self.module.size_of(passing.ty)? { copied(self, size)? } else { value };
                self.code().load(travelling, source, UNALIGNED)
            }
        }))
    }

    /// From the value that has travelled to the user's.
    pub(super) fn receive(&mut self, passing: &Passing, value: ir::Value) -> Result<ir::Value> {
        match passing.mode {
            Mode::Absent => self.room_for(passing.ty, 0),
            Mode::Direct => Ok(self.retyped(value, passing.ty.ir)),
            // No map lists the stack arguments.
            Mode::ByValue if self.module.holds_references(passing.ty) => {
                let room = self.room_for(passing.ty, 0)?;
                self.copy_object(passing.ty, room, value).map(|()| room)
            }
            Mode::ByValue | Mode::Indirect => Ok(value),
            Mode::Loaded => {
                let size = self.module.ir.types.size(passing.parameter.ty);
                let is_parameter = self.origin == self.prologue;
                let room =
                    if is_parameter { self.room_for(passing.ty, size) } else { self.result_room(passing.ty, size) }?;
                self.code().store(room, value, UNALIGNED);
                Ok(room)
            }
        }
    }
}

fn check_count(signature: &Signature, arguments: &[Value]) -> Result<()> {
    let stated = signature.parameters.len() + signature.variadic.as_ref().map_or(0, Vec::len);
    if arguments.len() < stated || arguments.len() > stated && signature.variadic.is_none() {
        return Err(Error::new(format!("the callee takes {stated} arguments, but is given {}", arguments.len())));
    }
    Ok(())
}
