//! `gc.statepoint`, for front ends that have made their safepoints explicit.
//!
//! The live references are stored in slots. A stack map that lists those slots comes next, and then the call, whose
//! return address the map will get. Each `gc.relocate` is a load. The relocations say which pairs of base and derived
//! pointer the map lists, and may come anywhere, so the maps are completed when the function is.

use rustc_hash::FxHashMap;

use super::{CallSite, Constructor};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::ir::{
    Block, Call, CallFlags, ConventionNumber, FunctionFlags, Handler, Instruction, Opcode, Parameter, Type, Value,
};

/// A call to `gc.statepoint`.
#[derive(Default)]
pub struct Statepoint {
    pub convention: ConventionNumber,
    /// That of the callee's `elementtype`.
    pub result: Type,
    pub operands: Vec<(Parameter, Value)>,
    /// The bundles `"deopt"` and `"gc-live"`.
    pub recorded: Vec<Value>,
    pub live: Vec<Value>,
}

struct Made {
    map: Value,
    call: Instruction,
    live_count: usize,
    /// None for `void`.
    result: Value,
    pairs: Vec<[usize; 2]>,
}

#[derive(Default)]
pub struct Statepoints {
    made: Vec<Made>,
    /// The addresses of the slots, which all statepoints share.
    slots: Vec<Value>,
    /// The statepoint, or the landing pad, that each token stands for.
    tokens: FxHashMap<Value, usize>,
    pad_tokens: FxHashMap<Value, Block>,
    /// Each with its token. A relocation has the places of its base and itself among the live values.
    projections: Vec<(Value, Value, Option<[usize; 2]>)>,
}

impl Constructor<'_> {
    /// Leaves the call to be placed, and then given to [`statepoint_token`](Self::statepoint_token).
    pub fn statepoint(
        &mut self,
        Statepoint { convention, result, operands, recorded, live }: Statepoint,
    ) -> Result<Instruction> {
        let number = |index: usize| operands.get(index).and_then(|&(_, value)| self.cursor.function.constant(value));
        let passed = number(3).and_then(|count| operands.get(5..)?.split_at_checked(count as usize));
        let (Some(id), Some(patch_bytes), Some(flags), Some((arguments, rest))) =
            (number(0), number(1), number(4), passed)
        else {
            return Err(Error::new(
                "a statepoint needs a constant id, size and flags, and as many arguments as it says",
            ));
        };
        if patch_bytes != 0 || rest.iter().any(|&(_, value)| self.cursor.function.constant(value) != Some(0)) {
            return Err(Error::unsupported(
                "a statepoint with patch bytes, or with values after its arguments, is not supported",
            ));
        } else if live.iter().any(|&value| self.type_of(value) != Type::REFERENCE) {
            return Err(Error::unsupported("\"gc-live\" can hold only `ptr addrspace(1)`"));
        }
        for (index, &value) in live.iter().enumerate() {
            let slot = self.root_slot(index);
            self.cursor.add(Instruction::store(slot, value).with_alignment(8));
        }

        let header = [id, 0, convention.0.into(), flags, recorded.len() as u64]
            .map(|bits| self.cursor.constant(Type::I64, bits));
        let null = self.cursor.constant(Type::POINTER, 0);
        self.open_call(null);
        header
            .into_iter()
            .chain(recorded)
            .for_each(|value| self.push_argument(Parameter::new(self.type_of(value)), value));
        let map = self.close_call(CallSite {
            call: Call::default(),
            attributes: FunctionFlags::empty(),
            function_type: None,
        })?;
        let map = self.cursor.add(map);
        let id = self.value(map).call();
        self.cursor.function.calls[id].flags = CallFlags::STACK_MAP | CallFlags::STATEPOINT | CallFlags::NO_UNWIND;

        self.open_call(operands[2].1);
        arguments.iter().for_each(|&(parameter, value)| self.push_argument(parameter, value));
        let flags = CallFlags::STATEPOINT | CallFlags::NO_INLINE | CallFlags::NO_BUILTIN | CallFlags::NEVER_TAIL;
        let call = Call { convention, flags, result: Parameter::new(result), ..Call::default() };
        let call = self.close_call(CallSite { call, attributes: FunctionFlags::empty(), function_type: None })?;
        self.cursor.function.calls[call.call()].flags -= CallFlags::ALWAYS_INLINE;
        self.statepoints().made.push(Made {
            map,
            call,
            live_count: live.len(),
            result: Value::NONE,
            pairs: Vec::new(),
        });
        Ok(call)
    }

    /// The token of the last statepoint, whose call has given `result`.
    pub fn statepoint_token(&mut self, result: Value) -> Value {
        let (token, all) = (self.cursor.undefined(Type::OPAQUE), self.statepoints());
        all.tokens.insert(token, all.made.len() - 1);
        all.made.last_mut().into_iter().for_each(|made| made.result = result);
        token
    }

    /// `landingpad token`.
    pub fn statepoint_pad(&mut self, handler: Handler) -> Result<Value> {
        let ty = self.exception_type()?;
        self.landing_pad(ty, handler)?;
        let (token, block) = (self.cursor.undefined(Type::OPAQUE), self.block);
        self.statepoints().pad_tokens.insert(token, block);
        Ok(token)
    }

    /// `gc.result` or `gc.relocate`, which has its operand once the function is finished.
    pub(super) fn project(&mut self, ty: Type, operands: &[Value]) -> Option<Value> {
        let (token, pair) = match *operands {
            [token] if ty != Type::VOID => (token, None),
            [token, base, derived] if ty == Type::REFERENCE => {
                let place = |value: Value| self.cursor.function.constant(value).map(|place| place as usize);
                (token, Some([place(base)?, place(derived)?]))
            }
            _ => return None,
        };
        let unknown = self.cursor.undefined(ty);
        let value = self.cursor.unary(Opcode::Copy, unknown);
        self.statepoints().projections.push((value, token, pair));
        Some(value)
    }

    fn statepoints(&mut self) -> &mut Statepoints {
        self.scratch.statepoints.get_or_insert_default()
    }

    fn root_slot(&mut self, index: usize) -> Value {
        if self.statepoints().slots.len() == index {
            let slot = self.cursor.temporary(8, 8);
            self.statepoints().slots.push(slot);
        }
        self.statepoints().slots[index]
    }

    /// Requires the edges to be linked.
    pub(super) fn link_statepoints(&mut self) -> Result<()> {
        let Some(mut all) = self.scratch.statepoints.take() else { return Ok(()) };
        let function = &mut *self.cursor.function;
        let by_call: FxHashMap<_, usize> =
            all.made.iter().enumerate().map(|(index, made)| (made.call.call(), index)).collect();
        let mut by_pad: FxHashMap<Block, Option<usize>> = FxHashMap::default();
        for block in
            function.blocks.ids().filter(|&block| function[function.terminator(block)].opcode == Opcode::Invoke)
        {
            let (call, pad) = (
                function[function.terminator(block)].call(),
                function.edges(function.edges(block)[1].target)[0].target,
            );
            by_pad.entry(pad).and_modify(|shared| *shared = None).or_insert(by_call.get(&call).copied());
        }

        for &(value, token, pair) in &all.projections {
            let (token, origin) = (function.resolved(token), function[value].origin);
            let of_pad = || *by_pad.get(all.pad_tokens.get(&token).filter(|_| pair.is_some())?)?;
            let index = all.tokens.get(&token).copied().or_else(of_pad);
            let made =
                &mut all.made[index.ok_or_else(|| Error::at(origin, "this token is not that of one statepoint"))?];
            let instruction = match pair {
                Some(pair @ [_, derived]) if pair.iter().all(|&place| place < made.live_count) => {
                    made.pairs.push(pair);
                    Instruction::load(Type::REFERENCE, all.slots[derived]).with_alignment(8)
                }
                None if made.result != Value::NONE => function[value].with_operand(made.result),
                _ => return Err(Error::at(origin, "its statepoint has no such value")),
            };
            function.set(value, instruction);
        }

        for Made { map, mut pairs, .. } in all.made {
            pairs.sort_unstable();
            pairs.dedup();
            let (mut operands, id) = (function.operands(map).to_vec(), function[map].call());
            operands.extend(pairs.as_flattened().iter().map(|&place| all.slots[place]));
            let described: Vec<Parameter> =
                operands[1..].iter().map(|&value| Parameter::new(function[value].ty)).collect();
            function.calls[id].arguments = Span::append(&mut function.arguments, described);
            let complete = function.pooled(Opcode::Call, Type::VOID, &operands).with_call(id);
            function.set(map, complete);
        }
        Ok(())
    }
}
