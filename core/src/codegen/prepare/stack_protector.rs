//! Puts a secret between a frame's arrays and its return address, and checks it on every way out.
//!
//! Which functions get one follows LLVM: `ssp` protects large character arrays and variable-size allocations,
//! `sspstrong` also every array and every slot whose address is taken, and `sspreq` every function.

use rustc_hash::FxHashSet;

use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{cut, may_run, place_all, weighted};
use crate::ir::{
    Block, CallFlags, Cursor, Edge, Flags, Function, FunctionFlags, Instruction, MachineState, Opcode, Parameter,
    Predicate, Shape, Type, Types, Value,
};

const DEFAULT_BUFFER_SIZE: u32 = 8;
const PASSING_ODDS: u32 = 1 << 20;

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    if !needs_protection(context, function, flow) {
        return Ok(());
    }
    let mut cursor = Cursor::new(function);
    let slot = cursor.temporary(8, 8);
    cursor.function.guard_slot = Some(cursor.function[slot].slot());
    let body = cut(&mut cursor, Block::ENTRY, 0);
    let secret = read_secret(context, &mut cursor);
    let store = Instruction::new(Opcode::Store, Type::VOID, &[slot, secret]);
    cursor.add(store.with_alignment(8).with_flags(Flags::VOLATILE));
    place_all(&mut cursor, body);

    let mut failure: Option<Block> = None;
    for block in cursor.function.blocks.ids() {
        if may_run(cursor.function, flow, block)
            && let Some(place) = place_of_check(cursor.function, block)
        {
            let failure = *failure.get_or_insert_with(|| cursor.function.new_block());
            check(context, &mut cursor, block, place, slot, failure);
        }
    }
    if let Some(block) = failure {
        cursor.restart(block);
        let guard = &context.platform().stack_guard;
        let found = guard.failure_takes_value.then(|| cursor.load(Type::I64, slot, 0));
        let (callee, parameter) = (context.runtime_function(guard.failure), found.map(|_| Parameter::new(Type::I64)));
        let call = cursor.runtime_call(callee, Parameter::default(), parameter, found.as_slice());
        cursor.function.calls[call.call()].flags |= CallFlags::NO_RETURN;
        cursor.add(call);
        cursor.terminate(Instruction::new(Opcode::Unreachable, Type::VOID, &[]), []);
        flow.invalidate();
    }
    Ok(())
}

fn needs_protection(context: &Context, function: &Function, flow: &ControlFlow) -> bool {
    let attributes = &context.header.attributes;
    let is_strong = attributes.flags.contains(FunctionFlags::PROTECT_STACK_STRONG);
    if attributes.flags.contains(FunctionFlags::NAKED) {
        return false;
    }
    if attributes.flags.contains(FunctionFlags::PROTECT_STACK_ALWAYS) {
        return true;
    }
    if !is_strong && !attributes.flags.contains(FunctionFlags::PROTECT_STACK) {
        return false;
    }
    let types = &context.module.types;
    let least_buffer = (!is_strong).then(|| attributes.protected_buffer_size.unwrap_or(DEFAULT_BUFFER_SIZE).into());
    let exposes_slot = |block: Block| {
        function.instructions(block).iter().any(|&user| takes_address(types, function, user))
            || function
                .edges(block)
                .iter()
                .flat_map(|edge| function.edge_arguments(edge))
                .any(|&argument| function[argument].opcode == Opcode::SlotAddress)
    };
    let mut cleared: FxHashSet<Type> = FxHashSet::default();
    function.opcodes.contains(Opcode::DynamicAllocate)
        || function.slots.iter().any(|slot| holds_array(types, slot.ty, least_buffer, &mut cleared))
        || is_strong
            && !function.slots.is_empty()
            && function.blocks.ids().any(|block| may_run(function, flow, block) && exposes_slot(block))
}

/// Whether `ty` holds an array; with `least_buffer`, one of at least that many characters.
/// `cleared` lists the structs already searched, since nested ones may repeat exponentially.
fn holds_array(types: &Types, ty: Type, least_buffer: Option<u64>, cleared: &mut FxHashSet<Type>) -> bool {
    if !ty.is_aggregate() || cleared.contains(&ty) {
        return false;
    }
    match &types.aggregate(ty).shape {
        Shape::Array { element, length } => least_buffer.is_none_or(|least| *element == Type::I8 && *length >= least),
        Shape::Struct { fields, .. } => {
            cleared.insert(ty);
            fields.iter().any(|&field| holds_array(types, field, least_buffer, cleared))
        }
    }
}

/// Whether `user` does anything with a slot but load or store within it.
fn takes_address(types: &Types, function: &Function, user: Value) -> bool {
    let accessed = match function[user].opcode {
        Opcode::Load | Opcode::AtomicUpdate => Some(function[user].ty),
        Opcode::Store | Opcode::CompareExchange => Some(function[function[user].right()].ty),
        _ => None,
    };
    function.operands(user).iter().enumerate().any(|(place, &operand)| {
        let address = &function[operand];
        let stays_inside = |ty: Type| {
            let size = if ty.is_aggregate() { types.size(ty) } else { ty.bytes().into() };
            (address.offset() as u64).saturating_add(size) <= function.slots[address.slot()].size
        };
        address.opcode == Opcode::SlotAddress && !(place == 0 && accessed.is_some_and(stays_inside))
    })
}

/// Before which instruction the block must check: a return, a tail call, or a call that leaves only by unwinding.
fn place_of_check(function: &Function, block: Block) -> Option<usize> {
    let (&terminator, body) = function.instructions(block).split_last()?;
    let last_effect = body.iter().rposition(|&value| {
        function[value].has_effect() && !matches!(function[value].opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd)
    });
    let flags = last_effect
        .map(|place| &function[body[place]])
        .filter(|effect| effect.opcode == Opcode::Call)
        .map_or(CallFlags::empty(), |call| function.calls[call.call()].flags);
    match function[terminator].opcode {
        Opcode::Return if flags.contains(CallFlags::TAIL) => last_effect,
        Opcode::Return => Some(body.len()),
        Opcode::Unreachable if flags & (CallFlags::NO_RETURN | CallFlags::NO_UNWIND) == CallFlags::NO_RETURN => {
            last_effect
        }
        _ => None,
    }
}

fn read_secret(context: &Context, cursor: &mut Cursor) -> Value {
    if let Some(name) = context.platform().stack_guard.variable {
        let address =
            cursor.function.create(Instruction::symbol_address(context.module.symbols.runtime(name, false), 0));
        return cursor.add(Instruction::load(Type::I64, address).with_alignment(8).with_flags(Flags::VOLATILE));
    }
    cursor.add(Instruction::new(Opcode::ReadState, Type::I64, &[]).with_detail(MachineState::StackGuard as u8))
}

fn check(context: &Context, cursor: &mut Cursor, block: Block, place: usize, slot: Value, failure: Block) {
    let exit = cursor.function.new_block();
    cursor.function.blocks[exit].instructions = cut(cursor, block, place);
    // Read afresh: a copy kept since the entry could have been spilled where an overflow reaches it.
    let secret = read_secret(context, cursor);
    let load = Instruction::new(Opcode::Load, Type::I64, &[slot]);
    let saved = cursor.add(load.with_alignment(8).with_flags(Flags::VOLATILE));
    let is_intact = cursor.compare(Predicate::Equal, secret, saved);
    cursor.branch(is_intact, weighted(Edge::to(exit), PASSING_ODDS), weighted(Edge::to(failure), 1));
}
