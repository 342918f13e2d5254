//! Readies a function for what its convention promises: guaranteed tail calls, or a stack that can be moved.

use super::returns::last_action;
use crate::codegen::context::Context;
use crate::codegen::parts::holds_pointers;
use crate::error::{Error, Result};
use crate::id::IdVec;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{count_uses, cut, may_run, place_all};
use crate::ir::{
    Block, CallFlags, Cursor, Flags, Function, FunctionFlags, Instruction, Opcode, ParameterFlags, Slot,
    ThreadLocalModel, Type, Value,
};

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    if context.convention.guarantees_tail_calls {
        mark_tail_calls(context, function, flow);
    }
    if context.has_movable_stack() {
        refuse_for_go(context, function)?;
        ready_for_go(context, function);
    }
    Ok(())
}

/// Marks each guaranteed call in tail position `musttail`, so that legalization puts nothing after it.
fn mark_tail_calls(context: &Context, function: &mut Function, flow: &ControlFlow) {
    let extension = context.header.signature.result.flags & (ParameterFlags::ZERO_EXTEND | ParameterFlags::SIGN_EXTEND);
    for block in function.blocks.ids() {
        let Some(value) = may_run(function, flow, block).then(|| last_action(function, block).get()).flatten() else {
            continue;
        };
        if function[value].opcode != Opcode::Call {
            continue;
        }
        let (id, end) = (function[value].call(), function.terminator(block));
        let call = function.calls[id];
        let is_last = match (function[end].opcode, function.operands(end)) {
            (Opcode::Return, &[result]) if result == value => call.result.flags.contains(extension),
            (Opcode::Return, &[result]) => function[result].opcode == Opcode::Undefined,
            (opcode, _) => matches!(opcode, Opcode::Return | Opcode::Unreachable),
        };
        if is_last && call.flags.contains(CallFlags::TAIL) && call.convention == context.convention.number {
            function.calls[id].flags |= CallFlags::MUST_TAIL;
            let results: &[_] = if call.result.ty == Type::VOID { &[] } else { &[value] };
            function.set(end, Instruction::new(Opcode::Return, Type::VOID, results));
        }
    }
}

fn refuse_for_go(context: &Context, function: &Function) -> Result<()> {
    let alignment = u64::from(context.convention.stack_alignment);
    let unfit = FunctionFlags::SIGN_RETURN_ADDRESS
        | FunctionFlags::SIGN_LEAF_RETURN_ADDRESS
        | FunctionFlags::PROBE_STACK
        | FunctionFlags::REALIGN_STACK;
    if context.has(unfit) || context.header.attributes.stack_alignment != 0 {
        return Err(Error::new("a Go function cannot sign its return address, probe its stack or realign it"));
    }
    if function.slots.iter().any(|slot| slot.alignment > alignment && holds_pointers(&context.module.types, slot.ty)) {
        return Err(Error::new(format!(
            "in a Go function, an `alloca` with pointers can be aligned to at most {alignment} bytes"
        )));
    }
    for instruction in function.values.iter() {
        let is_dynamic_thread_local = instruction.opcode == Opcode::Symbol
            && context.module.symbols[instruction.symbol()].thread_local.is_some()
            && context.thread_local_model(instruction.symbol()) < ThreadLocalModel::InitialExec;
        let problem = match instruction.opcode {
            Opcode::DynamicAllocate | Opcode::StackRestore => {
                "an `alloca` of variable size, or outside its entry block"
            }
            Opcode::Invoke => "an `invoke`",
            Opcode::Call if function.calls[instruction.call()].flags.contains(CallFlags::RETURNS_TWICE) => {
                "a call that returns twice"
            }
            _ if is_dynamic_thread_local => "a thread-local variable of a dynamic model",
            _ if instruction.ty.is_vector() && instruction.ty.lane() == Type::POINTER => "a vector of pointers",
            _ => continue,
        };
        let error = Error::new(format!("a Go function cannot have {problem}"));
        return Err(error.or_at(instruction.origin));
    }
    Ok(())
}

/// Zeroes the locals that pointer maps will list, and keeps copies of known size off the system's stack.
fn ready_for_go(context: &Context, function: &mut Function) {
    let (mut uses, mut is_used): (IdVec<Value, u32>, IdVec<Slot, bool>) = Default::default();
    count_uses(function, &mut uses);
    is_used.reset(function.slots.len(), false);
    for value in function.values.ids() {
        let instruction = function[value];
        match instruction.opcode {
            Opcode::SlotAddress => is_used[instruction.slot()] |= uses[value] != 0,
            Opcode::MemoryCopy | Opcode::MemorySet if function.constant(instruction.length()).is_some() => {
                function[value].flags |= Flags::ALWAYS_INLINE;
            }
            _ => {}
        }
    }
    let mut cursor = Cursor::new(function);
    let body = cut(&mut cursor, Block::ENTRY, 0);
    for slot in cursor.function.slots.ids() {
        let data = cursor.function.slots[slot];
        if !is_used[slot] {
            cursor.function.slots[slot].ty = Type::VOID;
        } else if holds_pointers(&context.module.types, data.ty) {
            let address = cursor.function.create(Instruction::slot_address(slot, 0));
            let operands = [address, cursor.constant(Type::I8, 0), cursor.constant(Type::I64, data.size)];
            let fill = Instruction::new(Opcode::MemorySet, Type::VOID, &operands);
            cursor.add(fill.with_alignment(data.alignment).with_flags(Flags::ALWAYS_INLINE));
        }
    }
    align_by_hand(&mut cursor, context.convention.stack_alignment.into(), &uses);
    place_all(&mut cursor, body);
}

/// A Go frame is never realigned, so a local that asks for more than the stack has gets room to be rounded up in.
fn align_by_hand(cursor: &mut Cursor, stack_alignment: u64, uses: &IdVec<Value, u32>) {
    let mut starts: IdVec<Slot, Value> = IdVec::default();
    starts.reset(cursor.function.slots.len(), Value::NONE);
    for value in uses.ids().filter(|&value| uses[value] != 0) {
        let address = cursor.function[value];
        if address.opcode != Opcode::SlotAddress || cursor.function.slots[address.slot()].alignment <= stack_alignment {
            continue;
        }
        let (slot, mask) = (address.slot(), cursor.function.slots[address.slot()].alignment - 1);
        if starts[slot] == Value::NONE {
            let raised = cursor.function.create(Instruction::slot_address(slot, mask as i64));
            let bits = cursor.cast(Opcode::Bitcast, raised, Type::I64);
            let rounded = cursor.binary_with(Opcode::And, bits, !mask);
            starts[slot] = cursor.cast(Opcode::Bitcast, rounded, Type::POINTER);
        }
        cursor.function[value].origin = cursor.origin;
        cursor
            .function
            .set(value, Instruction::new(Opcode::Offset, Type::POINTER, &[starts[slot]]).with_offset(address.offset()));
        cursor.place(value);
    }
    for slot in cursor.function.slots.iter_mut().filter(|slot| slot.alignment > stack_alignment) {
        (slot.size, slot.alignment) = (slot.size + slot.alignment, stack_alignment);
    }
}

/// After legalization: no pointer map may list an undefined word, and no access may trust more alignment than the
/// stack has.
pub fn settle_for_go(
    context: &Context,
    function: &mut Function,
    _: &mut ControlFlow,
    _: &mut super::Scratch,
) -> Result<()> {
    if !context.has_movable_stack() {
        return Ok(());
    }
    let alignment = u64::from(context.convention.stack_alignment);
    for value in function.values.ids() {
        let instruction = function[value];
        match instruction.opcode {
            Opcode::Undefined if instruction.ty == Type::POINTER => {
                function.set(value, Instruction::constant(Type::POINTER, 0))
            }
            Opcode::Load | Opcode::Store if instruction.alignment() > alignment => {
                function.set(value, instruction.with_alignment(alignment));
            }
            _ => {}
        }
    }
    Ok(())
}
