//! Turns calls to intrinsics into operations, or into nothing. The validator checks the operations' types.

use smallvec::SmallVec;

use super::{AttributeSet, Constructor, Expansion, Intrinsic, Segment, printable};
use crate::error::Error;
use crate::ir::{
    CallFlags, Flags, FloatPredicate, Instruction, Kind, Opcode, Parameter, ParameterFlags, Reduction, Request,
    TrapKind, Type, Value,
};

/// A call to an intrinsic.
#[derive(Default)]
pub struct IntrinsicCall<'t> {
    pub result: Type,
    /// From [`Constructor::reassociation`].
    pub math: Flags,
    /// The operands that are not metadata.
    pub values: SmallVec<[Value; 4]>,
    /// The least `align` among the pointers.
    pub alignment: Option<u64>,
    /// The first string in the metadata operands.
    pub string: Option<&'t [u8]>,
    /// Needed only if [`Intrinsic::reads_attributes`].
    pub attributes: Option<&'t AttributeSet>,
    /// The segment that the first operand points into, and one that a later operand does.
    pub segments: [Option<Segment>; 2],
}

impl IntrinsicCall<'_> {
    /// `alignment` is the operand's `align`, or 1.
    #[inline]
    pub fn push(&mut self, value: Value, ty: Type, alignment: u64) {
        if ty.kind() == Kind::Pointer {
            self.alignment = Some(self.alignment.map_or(alignment, |least| least.min(alignment)));
        }
        self.values.push(value);
    }
}

impl Intrinsic {
    #[inline]
    pub fn reads_attributes(self) -> bool {
        matches!(self, Intrinsic::Operation(Opcode::Trap, _))
    }

    /// The error for a call that [`Constructor::intrinsic`] does not take.
    #[cold]
    pub fn refusal(self, name: &[u8]) -> Error {
        let name = printable(name);
        match self {
            Intrinsic::Unknown => Error::unsupported(format!("`@{name}` is not a supported intrinsic")),
            Intrinsic::ReadRegister | Intrinsic::WriteRegister => Error::unsupported(format!(
                "`@{name}` must name the stack pointer, a register that the target features reserve, or a system register"
            )),
            Intrinsic::SetJump | Intrinsic::LongJump => {
                Error::unsupported(format!("`@{name}` is not supported on this target"))
            }
            _ => Error::unsupported(format!("`@{name}` is called with operands or a result that it cannot have")),
        }
    }

    /// For an `invoke`, which stays a call.
    #[cold]
    pub fn refusal_to_invoke(name: &[u8]) -> Error {
        Error::unsupported(format!("`@{}` is not supported in an `invoke`", printable(name)))
    }
}

impl Constructor<'_> {
    /// As `expand`, and `None` too if the result does not suit.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, call: &IntrinsicCall) -> Option<Value> {
        let value = (call.result != Type::OPAQUE).then(|| self.expand(intrinsic, call))??;
        (value.get().map_or(Type::VOID, |value| self.type_of(value)) == call.result).then_some(value)
    }

    /// The call's value, or `Value::NONE` for void; `None` if the operands do not suit the intrinsic.
    fn expand(&mut self, intrinsic: Intrinsic, arguments: &IntrinsicCall) -> Option<Value> {
        let (ty, math, values) = (arguments.result, arguments.math, &arguments.values[..]);
        let is_number = ty.is_integer_like() && ty.bits() <= 64;
        Some(match (intrinsic, values) {
            (Intrinsic::Nothing | Intrinsic::Debug(_), _) => Value::NONE,
            (Intrinsic::Projection, _) => self.project(ty, values)?,
            _ if values.iter().any(|&value| self.type_of(value) == Type::OPAQUE) => return None,
            (Intrinsic::Memory { opcode, .. }, _) if arguments.segments != [None; 2] => {
                self.memory_in_segments(opcode, arguments.segments, values)?
            }
            (Intrinsic::Masked { .. } | Intrinsic::Builtin(_) | Intrinsic::Target(..) | Intrinsic::LoadRelative, _)
                if arguments.segments != [None; 2] =>
            {
                return None;
            }
            (Intrinsic::Expect, &[_, _]) if is_number && self.module.keeps_facts => {
                self.emit(Opcode::Expect, ty, values)
            }
            (Intrinsic::Identity | Intrinsic::Expect, &[first, ..]) => first,
            (Intrinsic::Constant(bits), _) if is_number => self.cursor.constant(ty, bits.into()),
            (Intrinsic::Operation(opcode, detail), _) => {
                let instruction = self.operation(opcode, detail, ty, values)?;
                if opcode == Opcode::Trap && self.call_trap_function(arguments) {
                    return Some(Value::NONE);
                }
                self.emit_result(instruction.with_flags(if opcode == Opcode::Reduce { math } else { Flags::empty() }))
            }
            (Intrinsic::Constrained(opcode, detail), _) => {
                let instruction = self.operation(opcode, detail, ty, values)?;
                self.emit_result(instruction.with_flags(Flags::VOLATILE))
            }
            (Intrinsic::ConstrainedCompare { signals }, &[_, _]) => {
                let predicate = FloatPredicate::from_keyword(arguments.string?)?;

                self.emit_result(
                    Instruction::new(Opcode::FloatCompare, ty, values)
                        .with_detail(predicate as u8)
                        .with_signaling(signals)
                        .with_flags(Flags::VOLATILE),
                )
            }
            (Intrinsic::Lifetime(opcode), &[address] | &[_, address]) => self.lifetime(opcode, address),
            (Intrinsic::Memory { opcode, inline }, &[destination, source, length, volatile]) => {
                let length = self.integer_operand(length)?;
                let length = self.widened(length);
                let mut flags = if self.immediate(volatile)? == 0 { Flags::empty() } else { Flags::VOLATILE };
                flags.set(Flags::ALWAYS_INLINE, inline);
                let instruction = Instruction::new(opcode, Type::VOID, &[destination, source, length]);
                self.emit_result(instruction.with_flags(flags).with_alignment(arguments.alignment?))
            }
            (Intrinsic::Masked { stores: false }, &[address, .., mask, others]) => {
                self.masked(address, mask, others, false)?
            }
            (Intrinsic::Masked { stores: true }, &[stored, address, .., mask]) => {
                self.masked(address, mask, stored, true)?
            }
            (Intrinsic::IsConstant, &[_]) if self.module.keeps_facts => self.emit(Opcode::IsConstant, Type::I1, values),
            (Intrinsic::ObjectSize, &[pointer, wants_least, ..]) if is_number && self.module.keeps_facts => {
                let (wants_least, dynamic) =
                    (self.immediate(wants_least)? != 0, values.get(3).and_then(|&it| self.immediate(it)));
                self.cursor.add(Instruction::object_size(ty, pointer, wants_least, dynamic == Some(1)))
            }
            (Intrinsic::IsConstant, &[operand]) => {
                let is_constant = matches!(self.value(operand).opcode, Opcode::Constant | Opcode::WideConstant);
                self.cursor.constant(Type::I1, is_constant.into())
            }
            (Intrinsic::ObjectSize, &[_, wants_least, ..]) if is_number => {
                let unknown = if self.immediate(wants_least)? == 0 { u64::MAX } else { 0 };
                self.cursor.constant(ty, unknown)
            }
            (Intrinsic::TypeSelector, &[type_info]) => {
                let type_info = match self.value(type_info) {
                    address @ Instruction { opcode: Opcode::Symbol, .. } => Some(address.symbol()),
                    _ => self.immediate(type_info).map(|_| None)?,
                };
                if self.module.keeps_facts {
                    return Some(self.cursor.add(Instruction::type_selector(type_info.unwrap_or_default())));
                }
                let selector = self.selector(type_info);
                self.cursor.constant(Type::I32, selector.into())
            }
            (Intrinsic::LoadRelative, &[table, offset]) => {
                let offset = self.integer_operand(offset)?;
                let offset = self.cursor.resize(Opcode::SignExtend, offset, Type::I64);
                let entry = self.emit(Opcode::Index, Type::POINTER, &[table, offset]);
                let distance = self.cursor.add(Instruction::new(Opcode::Load, Type::I32, &[entry]).with_alignment(4));
                let distance = self.emit(Opcode::SignExtend, Type::I64, &[distance]);
                self.emit(Opcode::Index, Type::POINTER, &[table, distance])
            }
            (Intrinsic::PointerMask, &[pointer, mask]) if self.type_of(mask).lane() == Type::I64 => {
                let bits = self.emit(Opcode::Bitcast, self.type_of(mask), &[pointer]);
                let bits = self.cursor.binary(Opcode::And, bits, mask);
                self.emit(Opcode::Bitcast, self.type_of(pointer), &[bits])
            }
            (Intrinsic::ClearCache, &[_, _]) if self.context.target.has_coherent_caches => Value::NONE,
            (Intrinsic::ClearCache, &[_, _]) => {
                let callee = self.module.symbols.runtime("__clear_cache", true);
                let call =
                    self.cursor.runtime_call(callee, Parameter::default(), [Parameter::new(Type::POINTER); 2], values);
                self.emit_result(call)
            }
            (Intrinsic::ReadRegister, []) => self.named_register(arguments.string?, ty, None)?,
            (Intrinsic::WriteRegister, &[value]) => self.named_register(arguments.string?, ty, Some(value))?,
            (Intrinsic::SetJump, &[_]) => {
                self.request(Expansion::SetJump { has_shadow_stack: self.module.flags.protect_returns }, ty, values)?
            }
            (Intrinsic::LongJump, &[_]) => {
                self.request(Expansion::LongJump { has_shadow_stack: self.module.flags.protect_returns }, ty, values)?
            }
            (Intrinsic::Assembled(text, constraints), _) => {
                self.assemble((text.to_owned(), constraints.to_owned()), ty, values, CallFlags::empty())?
            }
            (Intrinsic::ReverseVector, &[vector]) if self.type_of(vector).is_vector() => {
                let lanes: Vec<u32> = (0..self.type_of(vector).lanes()).rev().collect();
                self.shuffle_lanes(vector, vector, &lanes)
            }
            (Intrinsic::Vector(intrinsic), _) => self.vector_intrinsic(intrinsic, ty, values)?,
            (Intrinsic::Builtin(index), _) => {
                let instruction = self.cursor.function.pooled(Opcode::Builtin, ty, values);
                self.emit_result(instruction.with_intrinsic(index))
            }
            (Intrinsic::Target(index, signature), _) => {
                let types = values.iter().map(|&value| self.type_of(value));
                let is_constant = |&index: &usize| self.value(values[index]).opcode == Opcode::Constant;
                if !types.eq(signature.parameters.iter().copied()) || !signature.immediates.iter().all(is_constant) {
                    return None;
                }
                let instruction = self.cursor.function.pooled(Opcode::TargetIntrinsic, signature.result, values);
                self.emit_result(instruction.with_intrinsic(index))
            }
            _ => return None,
        })
    }

    /// Returns whether anything names a function to call in place of the trap.
    fn call_trap_function(&mut self, trap: &IntrinsicCall) -> bool {
        let own = trap.attributes.and_then(|set| set.attributes.request(Request::TrapFunction));
        let Some(name) = own.filter(|name| !name.is_empty()).or(self.context.trap_function.as_ref()) else {
            return false;
        };
        let code = Parameter { flags: ParameterFlags::ZERO_EXTEND, ..Parameter::new(Type::I8) };
        let (callee, described) = (self.module.symbols.runtime(name, true), trap.values.iter().map(|_| code));
        let call = self.cursor.runtime_call(callee, Parameter::default(), described, &trap.values);
        self.cursor.add(call);
        true
    }

    fn immediate(&self, value: Value) -> Option<u64> {
        self.cursor.function.constant(value)
    }

    fn integer_operand(&self, value: Value) -> Option<Value> {
        (self.type_of(value).kind() == Kind::Integer && !self.type_of(value).is_vector()).then_some(value)
    }

    fn widened(&mut self, length: Value) -> Value {
        match self.immediate(length) {
            Some(bytes) if self.type_of(length) != Type::I64 => self.cursor.constant(Type::I64, bytes),
            _ => self.cursor.resize(Opcode::ZeroExtend, length, Type::I64),
        }
    }

    /// Moves the operands that must be constants into the instruction.
    fn operation(&self, opcode: Opcode, detail: u8, ty: Type, values: &[Value]) -> Option<Instruction> {
        use Opcode::*;
        let with = |count: usize| Instruction::new(opcode, ty, &values[..count]).with_detail(detail);
        let small =
            |value: Value, limit: u64| self.immediate(value).filter(|&bits| bits <= limit).map(|bits| bits as u32);
        Some(match (opcode, values) {
            (CountLeadingZeros | CountTrailingZeros, &[_, poison]) => {
                with(1).with_zero_as_poison(small(poison, 1)? == 1)
            }
            (Absolute, &[_, poison]) => small(poison, 1).map(|_| with(1))?,
            (FloatClass, &[_, mask]) => with(1).with_float_classes(small(mask, 0x3ff)?),
            (ReturnAddress | FrameAddress, &[depth]) => with(0).with_frames_up(small(depth, u32::MAX.into())?),
            (Trap, &[code]) if detail == TrapKind::Sanitizer as u8 => with(0).with_sanitizer_code(small(code, 0xff)?),
            (ReadState, &[depth]) => small(depth, 0).map(|_| with(0))?,
            (Prefetch, &[_, write, locality, data]) => {
                with(1).with_detail((small(locality, 3)? + 4 * small(write, 1)? + 8 * (1 - small(data, 1)?)) as u8)
            }
            (
                CountLeadingZeros | CountTrailingZeros | Absolute | FloatClass | ReturnAddress | FrameAddress
                | Prefetch,
                _,
            ) => return None,
            (Reduce, &[_])
                if matches!(Reduction::from_byte(detail), Reduction::FloatAdd | Reduction::FloatMultiply) =>
            {
                return None;
            }
            _ => (values.len() <= 3).then(|| with(values.len()))?,
        })
    }

    fn lifetime(&mut self, opcode: Opcode, address: Value) -> Value {
        let address = *self.value(address);
        match address.opcode {
            _ if !self.context.keeps_lifetimes => {}
            Opcode::SlotAddress if address.offset() == 0 => {
                self.cursor.add(Instruction::lifetime(opcode, address.slot()));
            }
            Opcode::DynamicAllocate | Opcode::Undefined => {}
            _ => self.scratch.has_stray_lifetime = true,
        }
        Value::NONE
    }

    /// A masked load, store, gather or scatter, with no branches: a lane that is off goes to a spare slot instead.
    fn masked(&mut self, address: Value, mask: Value, mut vector: Value, stores: bool) -> Option<Value> {
        let (ty, addresses) = (self.type_of(vector), self.type_of(address));
        let has_lanes_of = |other: Type, lane: Type| ty.is_vector() && other == ty.with_lane(lane);
        let is_addressed = addresses == Type::POINTER || has_lanes_of(addresses, Type::POINTER);
        if !has_lanes_of(self.type_of(mask), Type::I1) || !ty.bits().is_multiple_of(8) || !is_addressed {
            return None;
        }
        let (lane, size) = (ty.lane(), u64::from(ty.lane().bytes()));
        let spare = self.cursor.temporary(size, 8);
        for number in 0..u64::from(ty.lanes()) {
            let index = self.cursor.constant(Type::I64, number);
            let is_on = self.emit(Opcode::ExtractLane, Type::I1, &[mask, index]);
            let old = self.emit(Opcode::ExtractLane, lane, &[vector, index]);
            let wanted = match addresses.is_vector() {
                true => self.emit(Opcode::ExtractLane, Type::POINTER, &[address, index]),
                false => self.cursor.offset(address, (number * size) as i64),
            };
            let place = self.cursor.select(is_on, wanted, spare);
            if stores {
                self.cursor.store(old, place, 0);
            } else {
                let loaded = self.cursor.load(lane, place, 0);
                let new = self.cursor.select(is_on, loaded, old);
                vector = self.emit(Opcode::InsertLane, ty, &[vector, new, index]);
            }
        }
        Some(if stores { Value::NONE } else { vector })
    }
}
