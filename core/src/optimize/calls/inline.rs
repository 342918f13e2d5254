//! Replaces calls with copies of their callees.
//!
//! Through an `invoke`, each copied call that may unwind becomes an `invoke` of the same pad, each copied handler also
//! catches what that pad does, and each `resume` jumps there.

use smallvec::SmallVec;

use super::judge::{Judge, Site};
use crate::id::{IdVec, Span};
use crate::ir::analysis::{ControlFlow, Frequencies};
use crate::ir::edit::{cut, refresh_graph, retain};
use crate::ir::{
    Block, CallFlags, Cursor, Edge, Function, HandlerId, Instruction, Opcode, ParameterFlags, Slot, SlotData, Type,
    Value,
};
use crate::optimize::copy::{Copier, locations_for};
use crate::optimize::demands::Demands;
use crate::optimize::measure::cost;
use crate::optimize::setting::{Setting, direct_callee};

/// A result with more members is joined whole.
const MOST_MEMBERS: u64 = 4;

#[derive(Default)]
pub struct Inliner {
    judge: Judge,
    frequencies: Frequencies,
    /// How many functions in a row the one in hand has absorbed.
    pub absorptions: u32,
    is_marked: IdVec<Slot, bool>,
}

/// Where the copy goes on when the callee returns or unwinds.
#[derive(Clone, Copy)]
struct Exits {
    /// Takes the result's members.
    after: Block,
    /// Takes the exception, if the call is an `invoke`.
    pad: Block,
    handler: HandlerId,
    is_tail: bool,
}

impl Inliner {
    /// Returns whether it inlined anything.
    pub fn run(
        &mut self,
        setting: &Setting,
        function: &mut Function,
        flow: &mut ControlFlow,
        copier: &mut Copier,
    ) -> bool {
        let is_call = |function: &Function, value: Value| {
            matches!(function[value].opcode, Opcode::Call | Opcode::Invoke)
                && !function.calls[function[value].call()].flags.contains(CallFlags::DECLINED)
        };
        let callee_of = |function: &Function, value: Value| {
            is_call(function, value).then(|| setting.finished(direct_callee(function, value)?))?
        };
        flow.require_loops(function);
        let all = || flow.loops.order.iter().flat_map(|&block| function.instructions(block));
        if !all().any(|&value| callee_of(function, value).is_some()) {
            return false;
        }
        let mut caller_size: u32 = all().map(|&value| cost(function, value)).sum();
        let mut caller_demands = Demands::of(setting, function);
        self.frequencies.compute(function, &flow.loops);
        let mut has_inlined = false;
        for &block in &flow.loops.order {
            let (old, mut cursor) = (function.blocks[block], Cursor::new(function));
            for (count, index) in old.instructions.range().enumerate() {
                let call = cursor.function.order[index];
                let site = callee_of(cursor.function, call).map(|(id, callee)| Site {
                    call,
                    id,
                    callee,
                    frequency: self.frequencies.blocks[block],
                    is_sole: is_sole(setting, cursor.function, call),
                    caller_size,
                    caller_demands,
                });
                let is_candidate = site.is_some();
                let Some(site) = site.filter(|site| self.decide(setting, cursor.function, site)) else {
                    if is_candidate {
                        let id = cursor.function[call].call();
                        cursor.function.calls[id].flags |= CallFlags::DECLINED;
                    }
                    if cursor.block != Block::NONE {
                        cursor.place(call);
                        cursor.function.blocks[cursor.block].edges = old.edges;
                    }
                    continue;
                };
                if cursor.block == Block::NONE {
                    cut(&mut cursor, block, count);
                }
                self.inline(setting, &mut cursor, &site, old.edges, copier);
                caller_size += site.callee.summary.size;
                caller_demands |= site.callee.summary.demands;
                self.absorptions = self
                    .absorptions
                    .max(site.callee.summary.absorptions + u32::from(site.is_sole && site.callee.summary.size > 60));
                has_inlined = true;
            }
        }
        if has_inlined {
            refresh_graph(function, flow);
            function.resolve_aliases();
        }
        has_inlined
    }

    fn decide(&mut self, setting: &Setting, function: &Function, site: &Site) -> bool {
        let verdict = self.judge.judge(setting, function, site);
        setting.remark(crate::ir::Subject::Value(site.call), || {
            let name = setting.module.symbols[setting.module.functions[site.id].symbol].display_name();
            let (outcome, reason) =
                verdict.map_or_else(|reason| ("is not inlined", reason), |reason| ("is inlined", reason));
            format!("`{name}`, of size {}, {outcome}: {reason}", site.callee.summary.size)
        });
        verdict.is_ok() && setting.permits()
    }

    /// Leaves the cursor after the copy, or for an `invoke` at the end of a finished block.
    fn inline(&mut self, setting: &Setting, cursor: &mut Cursor, site: &Site, edges: Span, copier: &mut Copier) {
        let (body, call) = (&site.callee.body, cursor.function[site.call]);
        let described = cursor.function.calls[call.call()];
        let locations = locations_for(cursor.function, body, call.origin);
        copier.begin(body, cursor.function, locations);
        cursor.function.exceptions.personality = cursor.function.exceptions.personality.or(body.exceptions.personality);
        cursor.origin = call.origin;
        let own_slots = self.pass_arguments(setting, cursor, site, copier);
        let saved_stack = body
            .opcodes
            .contains(Opcode::DynamicAllocate)
            .then(|| cursor.add(Instruction::new(Opcode::StackSave, Type::POINTER, &[])));

        let mut exits = Exits {
            after: Block::NONE,
            pad: Block::NONE,
            handler: described.handler,
            is_tail: described.flags.contains(CallFlags::TAIL),
        };
        if call.opcode == Opcode::Invoke {
            exits.pad = cursor.function.edges[edges.start as usize + 1].target;
            open_with_parameter(cursor.function, exits.pad);
            copier.outer = Some(cursor.function.exceptions.handlers[described.handler].clone());
        }
        let result = self.copy_body(setting, cursor, body, exits, copier);
        copier.finish(body, cursor.function);

        cursor.origin = call.origin;
        own_slots.iter().for_each(|&slot| _ = cursor.add(Instruction::lifetime(Opcode::LifetimeEnd, slot)));
        saved_stack
            .into_iter()
            .for_each(|pointer| _ = cursor.add(Instruction::new(Opcode::StackRestore, Type::VOID, &[pointer])));
        if call.opcode == Opcode::Invoke {
            let normal = cursor.function.edges[edges.start as usize].target;
            let arguments = if open_with_parameter(cursor.function, normal) {
                cursor.function.list(&[result])
            } else {
                Span::default()
            };
            cursor.jump(Edge { arguments, ..Edge::to(normal) });
        } else if call.ty != Type::VOID {
            cursor.function.replace(site.call, result);
        }
    }

    /// Also starts the lifetimes of the callee's slots that have none of their own, and returns those.
    fn pass_arguments(
        &mut self,
        setting: &Setting,
        cursor: &mut Cursor,
        site: &Site,
        copier: &mut Copier,
    ) -> SmallVec<[Slot; 8]> {
        let (body, types) = (&site.callee.body, &setting.module.types);
        self.is_marked.reset(body.slots.len(), false);
        if !body.slots.is_empty() {
            body.values
                .iter()
                .filter(|it| it.opcode == Opcode::LifetimeStart)
                .for_each(|marker| self.is_marked[marker.slot()] = true);
        }
        let unmarked = body.slots.ids().filter(|&slot| !self.is_marked[slot] && body.slots[slot].size != 0);
        let mut slots: SmallVec<[Slot; 8]> = unmarked.map(|slot| copier.slot(body, cursor.function, slot)).collect();
        slots.iter().for_each(|&slot| _ = cursor.add(Instruction::lifetime(Opcode::LifetimeStart, slot)));
        let described = &setting.module.functions[site.id].signature.parameters;
        for (place, (&parameter, described)) in body.parameters(Block::ENTRY).iter().zip(described).enumerate() {
            let mut argument = cursor.function.operands(site.call)[1 + place];
            if described.flags.contains(ParameterFlags::BY_VALUE) {
                let (size, stated) = (types.size(described.pointee), 1 << described.stack_alignment.unwrap_or(0));
                let slot = cursor.function.slots.push(SlotData::new(
                    size.max(1),
                    types.alignment(described.pointee).max(stated),
                    described.pointee,
                ));
                let operands = [
                    cursor.function.create(Instruction::slot_address(slot, 0)),
                    argument,
                    cursor.constant(Type::I64, size),
                ];
                cursor.add(Instruction::lifetime(Opcode::LifetimeStart, slot));
                cursor.add(Instruction::new(Opcode::MemoryCopy, Type::VOID, &operands));
                slots.push(slot);
                argument = operands[0];
            }
            copier.values[parameter] = argument;
        }
        slots
    }

    /// Returns the result, or none if it is void.
    fn copy_body(
        &mut self,
        setting: &Setting,
        cursor: &mut Cursor,
        body: &Function,
        mut exits: Exits,
        copier: &mut Copier,
    ) -> Value {
        let (ty, types) = (setting.module.functions[body.id].signature.result.ty, &setting.module.types);
        let is_flat = ty.is_aggregate() && types.aggregate(ty).members() <= MOST_MEMBERS;
        let members: SmallVec<[Type; 4]> = match ty {
            Type::VOID => SmallVec::new(),
            _ if is_flat => (0..).map_while(|index| types.member(ty, index)).map(|member| member.0).collect(),
            _ => smallvec::smallvec![ty],
        };
        // A copy of a parameter that is passed by value lies in the caller's frame.
        exits.is_tail &= !setting.module.functions[body.id]
            .signature
            .parameters
            .iter()
            .any(|it| it.flags.contains(ParameterFlags::BY_VALUE));
        // The callee may have kept a call only for want of processor features that the caller has.
        let (own, other) = (&setting.header.attributes, &setting.module.functions[body.id].attributes);
        let has_other_features = !own.has_features_of(other);
        let is_straight = body.blocks.len() == 1 && body[body.terminator(Block::ENTRY)].opcode == Opcode::Return;
        body.blocks.ids().skip(1).for_each(|block| copier.declare_block(body, cursor.function, block));
        if !is_straight {
            exits.after = cursor.function.new_block();
            members.iter().for_each(|&member| _ = cursor.function.add_parameter(exits.after, member));
        }
        for block in body.blocks.ids() {
            if block != Block::ENTRY {
                copier.open_block(cursor, block);
            }
            for &value in body.instructions(block) {
                if !copier.advance(body, cursor, value) {
                    continue;
                }
                let copy = copier.translate(body, cursor.function, value);
                if matches!(copy.opcode, Opcode::Call | Opcode::Invoke)
                    && (has_other_features || gains_constant(body, value, cursor.function, &copy))
                {
                    cursor.function.calls[copy.call()].flags -= CallFlags::DECLINED;
                }
                match copy.opcode {
                    Opcode::Return if is_straight => {
                        return if ty == Type::VOID { Value::NONE } else { copy.operand() };
                    }
                    Opcode::Return => {
                        let member = |(&ty, index)| {
                            if is_flat {
                                cursor.add(Instruction::extract_member(ty, copy.operand(), index))
                            } else {
                                copy.operand()
                            }
                        };
                        let results: SmallVec<[Value; 4]> = members.iter().zip(0..).map(member).collect();
                        jump_with(cursor, exits.after, &results);
                    }
                    Opcode::Resume if exits.pad != Block::NONE => jump_with(cursor, exits.pad, &[copy.operand()]),
                    Opcode::Call => copier.values[value] = add_call(cursor, copy, exits),
                    _ => {
                        if copy.opcode == Opcode::Invoke {
                            cursor.function.calls[copy.call()].flags |= CallFlags::COPIED;
                        }
                        copier.values[value] = cursor.add(copy);
                        if value == body.terminator(block) {
                            copier.edges(body, cursor, block);
                        }
                    }
                }
            }
        }
        cursor.restart(exits.after);
        let parameters: SmallVec<[Value; 4]> = cursor.function.parameters(exits.after).into();
        if !is_flat {
            return parameters.first().copied().unwrap_or(Value::NONE);
        }
        let undefined = cursor.undefined(ty);
        parameters
            .iter()
            .zip(0..)
            .fold(undefined, |whole, (&member, index)| cursor.add(Instruction::insert_member(ty, whole, member, index)))
    }
}

/// Whether the copy of a call passes a constant where the original did not.
fn gains_constant(body: &Function, call: Value, function: &Function, copy: &Instruction) -> bool {
    let mut operands = body.operands(call).iter().zip(function.operands_of(copy));
    operands.any(|(&old, &new)| !body[old].is_constant() && function[function.resolved(new)].is_constant())
}

/// Whether the callee goes away once this call is inlined.
fn is_sole(setting: &Setting, function: &Function, call: Value) -> bool {
    let uses = direct_callee(function, call).zip(setting.program).map(|(callee, program)| &program.uses[callee]);
    let is_copied = function.calls[function[call].call()].flags.contains(CallFlags::COPIED);
    !is_copied && uses.is_some_and(|uses| uses.calls == 1 && !uses.is_exposed)
}

fn jump_with(cursor: &mut Cursor, target: Block, arguments: &[Value]) {
    let arguments = cursor.function.list(arguments);
    cursor.jump(Edge { arguments, ..Edge::to(target) });
}

/// Makes the instruction that opens a successor of an `invoke` its parameter. Returns whether it has a value.
fn open_with_parameter(function: &mut Function, block: Block) -> bool {
    let opening = function.instructions(block)[0];
    retain(function, block, |_, value| value != opening);
    let ty = function[opening].ty;
    if ty != Type::VOID {
        function.set(opening, Instruction::parameter(ty));
        function.blocks[block].parameters = function.list(&[opening]);
    }
    ty != Type::VOID
}

/// Returns the call's value.
fn add_call(cursor: &mut Cursor, call: Instruction, exits: Exits) -> Value {
    let described = &mut cursor.function.calls[call.call()];
    described.flags |= CallFlags::COPIED;
    if !exits.is_tail {
        described.flags -= CallFlags::TAIL;
    }
    if exits.pad == Block::NONE || described.flags.contains(CallFlags::NO_UNWIND) {
        return cursor.add(call);
    }
    described.handler = exits.handler;
    let [normal, unwind] = [(); 2].map(|()| cursor.function.new_block());
    let mut invoke = call.with_type(Type::VOID);
    invoke.opcode = Opcode::Invoke;
    cursor.terminate(invoke, [normal, unwind].map(Edge::to));
    cursor.restart(unwind);
    let exception =
        cursor.add(Instruction::new(Opcode::Caught, cursor.type_of(cursor.function.parameters(exits.pad)[0]), &[]));
    jump_with(cursor, exits.pad, &[exception]);
    cursor.restart(normal);
    cursor.add(Instruction::new(Opcode::InvokeResult, call.ty, &[]).with_call(call.call()))
}
