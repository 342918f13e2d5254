//! Sums a simplified function up for its callers: its size, its effects, and whether it can be inlined.

use crate::ir::analysis::ControlFlow;
use crate::ir::{Block, CallFlags, Function, FunctionFlags, Opcode, ParameterFlags, PointerFacts, Type, Value};
use crate::optimize::alias::{Aliasing, Object, Reach};
use crate::optimize::demands::Demands;
use crate::optimize::measure::{cost, may_stop, returns_twice};
use crate::optimize::program::Summary;
use crate::optimize::setting::{Setting, direct_callee};

/// Requires the loops, and `aliasing` up to date.
pub fn summarize(setting: &Setting, function: &Function, flow: &ControlFlow, aliasing: &Aliasing) -> Summary {
    let parameters = function.parameters(Block::ENTRY);
    let facts_of = |&parameter: &Value| {
        let is_kept =
            function[parameter].ty != Type::POINTER || !aliasing.never_escapes(aliasing.object_of(function, parameter));
        if is_kept { PointerFacts::empty() } else { PointerFacts::NO_CAPTURE | PointerFacts::READ_ONLY }
    };
    let mut summary = Summary {
        effects: CallFlags::NO_READ
            | CallFlags::NO_WRITE
            | CallFlags::ARGUMENT_MEMORY
            | CallFlags::NO_UNWIND
            | CallFlags::WILL_RETURN
            | CallFlags::NO_RETURN,
        parameters: parameters.iter().map(facts_of).collect(),
        frame: function.slots.iter().map(|slot| slot.size).sum(),
        demands: Demands::of(setting, function),
        obstacle: obstacle_in_header(setting, function),
        ..Summary::default()
    };
    let mut has_cycle = false;
    for (place, &block) in flow.loops.order.iter().enumerate() {
        has_cycle |= function.edges(block).iter().any(|edge| flow.loops.place[edge.target] as usize <= place);
        for &value in function.instructions(block) {
            summary.size += cost(function, value);
            if function[value].has_effect() || function[value].opcode == Opcode::Load {
                note_effect(setting, function, aliasing, value, &mut summary);
            }
        }
    }
    if has_cycle && !(setting.has(FunctionFlags::MUST_PROGRESS) && summary.effects.contains(CallFlags::NO_WRITE)) {
        summary.effects -= CallFlags::WILL_RETURN;
    }
    if setting.pointers_move && !setting.header.signature.convention.is_plain() {
        // Without the call, its caller might be a leaf, which has no check either.
        summary.drawback = Some("a call under its convention checks the stack, which is where a task can be stopped");
    }
    // Callers must not rely on what the assembly of a naked function, or a variadic one's `va_list`, may do.
    if setting.has(FunctionFlags::NAKED | FunctionFlags::OPTIMIZE_NONE)
        || setting.header.signature.variadic
        || setting.pointers_move
    {
        (summary.effects, summary.parameters) = Default::default();
    }
    summary
}

fn obstacle_in_header(setting: &Setting, function: &Function) -> Option<&'static str> {
    let roles = ParameterFlags::SWIFT_ERROR | ParameterFlags::SWIFT_ASYNC;
    Some(match setting.header {
        _ if setting.has(FunctionFlags::NO_INLINE | FunctionFlags::OPTIMIZE_NONE)
            && !setting.has(FunctionFlags::ALWAYS_INLINE) =>
        {
            "it is marked `noinline`"
        }
        _ if setting.has(FunctionFlags::NAKED) => "it is naked",
        _ if !function.labels.is_empty() => "it takes the address of a label",
        _ if returns_twice(function) => "it calls a function that returns twice",
        header if header.prologue.is_some() => "it has prologue data",
        header if header.signature.parameters.iter().any(|it| it.flags.intersects(roles)) => {
            "it has one of Swift's special parameters"
        }
        _ => return None,
    })
}

fn note_effect(setting: &Setting, function: &Function, aliasing: &Aliasing, value: Value, summary: &mut Summary) {
    use Opcode::*;
    let instruction = &function[value];
    match instruction.opcode {
        Note | Jump | Branch | Switch | Unreachable | LifetimeStart | LifetimeEnd => return,
        Return => return summary.effects -= CallFlags::NO_RETURN,
        Resume => return summary.effects -= CallFlags::NO_UNWIND | CallFlags::WILL_RETURN,
        VariadicStart => summary.obstacle = Some("it reads variadic arguments"),
        DynamicAllocate => summary.drawback = Some("it allocates on the stack as it runs"),
        ReturnAddress | FrameAddress | ReadState => summary.drawback = Some("it looks at its own frame"),
        Call | Invoke => {
            let flags = function.calls[instruction.call()].flags;
            summary.effects &= flags | !CallFlags::NO_UNWIND;
            if flags.intersects(
                CallFlags::MUST_TAIL | CallFlags::NO_DUPLICATE | CallFlags::STACK_MAP | CallFlags::PATCH_POINT,
            ) {
                summary.obstacle = Some("it makes a call that must stay where it is");
            } else if direct_callee(function, value) == Some(setting.header.symbol) {
                summary.obstacle = Some("it calls itself");
            }
        }
        _ => {}
    }
    if may_stop(function, value) {
        summary.effects -= CallFlags::WILL_RETURN;
    }
    let (reads, writes) = (aliasing.reads(setting, function, value), aliasing.writes(setting, function, value));
    let call_flags = matches!(instruction.opcode, Call | Invoke).then(|| function.calls[instruction.call()].flags);
    // What a callee does to memory that no pointer of ours reaches, and the order of volatile and atomic accesses.
    if instruction.is_ordered()
        || call_flags
            .is_some_and(|flags| !flags.contains(CallFlags::NO_WRITE) && !is_seen_through(setting, function, value))
    {
        summary.effects -= CallFlags::NO_WRITE | CallFlags::NO_READ;
    }
    if instruction.is_ordered() {
        summary.effects -= CallFlags::ARGUMENT_MEMORY;
    }
    note_reach(setting, function, aliasing, &reads, CallFlags::NO_READ, summary);
    note_reach(setting, function, aliasing, &writes, CallFlags::NO_WRITE, summary);
}

/// Whether the call's flags came from a body that reaches no hidden memory either.
fn is_seen_through(setting: &Setting, function: &Function, call: Value) -> bool {
    let finished = direct_callee(function, call).and_then(|callee| setting.finished(callee));
    finished.is_some_and(|(_, it)| {
        it.summary.effects.contains(CallFlags::ARGUMENT_MEMORY)
            && !it.body.opcodes.contains_any(&[Opcode::Call, Opcode::Invoke])
    })
}

fn note_reach(
    setting: &Setting,
    function: &Function,
    aliasing: &Aliasing,
    reach: &Reach,
    denied: CallFlags,
    summary: &mut Summary,
) {
    if reach.is_open || reach.is_total || reach.sets_errno {
        summary.effects -= denied | CallFlags::ARGUMENT_MEMORY;
    }
    for location in &reach.locations {
        let place = match location.object {
            Object::Slot(_) => continue,
            Object::Global(_) if aliasing.is_immutable(setting, location.object) => continue,
            Object::Own(value) | Object::Frozen(value) | Object::Argument(value) => {
                function.parameters(Block::ENTRY).iter().position(|&it| it == value)
            }
            _ => None,
        };
        summary.effects -= denied;
        match place {
            Some(place) if denied == CallFlags::NO_WRITE => summary.parameters[place] -= PointerFacts::READ_ONLY,
            Some(_) => {}
            None => summary.effects -= CallFlags::ARGUMENT_MEMORY,
        }
    }
}
