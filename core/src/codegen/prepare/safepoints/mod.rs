//! Makes every call a safepoint, at which a collector finds each live reference in the frame and may move its object.
//!
//! A reference that lives across a call is stored in a root slot where it is defined, and read from there again after
//! each call. An interior pointer is kept as its distance from its base, and made anew from the base. From then on a
//! value before a call and the value after it have nothing in common, so later passes need know nothing of this.
//!
//! Requires that no slot be promoted afterwards. Preserves SSA and the graph. Linear in the references' lives.

mod bases;
mod liveness;
mod rewrite;

use self::bases::Bases;
use crate::codegen::context::Context;
use crate::error::{Error, Result};
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{cut, place_all, retain};
use crate::ir::{
    Block, CallFlags, Cursor, Flags, Function, Instruction, Opcode, ParameterFlags, Slot, Type, Types, Value,
};

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    let types = &context.module.types;
    if !types.has_references() {
        return Ok(());
    }
    let has_values = function.values.iter().any(|value| types.holds_references(value.ty));
    if !has_values && !function.slots.iter().any(|slot| types.holds_references(slot.ty)) {
        return Ok(());
    }
    flow.require_dominators(function);
    // A front end that writes statepoints has done all this itself.
    let is_explicit = function.calls.iter().any(|call| call.flags.contains(CallFlags::STATEPOINT));
    if !is_explicit && function.values.ids().any(|value| is_safepoint(function, value)) {
        refuse_unmappable(context, function)?;
        clear_locals(types, function);
        let bases = Bases::find(types, function, &flow.graph);
        let lives = liveness::find(function, &flow.graph, &bases)?;
        rewrite::run(types, function, &flow.graph, &bases, &lives);
    }
    forget_references(function);
    Ok(())
}

fn is_safepoint(function: &Function, value: Value) -> bool {
    matches!(function[value].opcode, Opcode::Call | Opcode::Invoke)
        && function[function.operands(value)[0]].opcode != Opcode::Assembly
}

fn refuse_unmappable(context: &Context, function: &Function) -> Result<()> {
    let types = &context.module.types;
    let mut parameters = context.header.signature.parameters.iter();
    let calls = function.calls.iter().fold(CallFlags::empty(), |all, call| all | call.flags);
    let problem = if context.convention.go.is_some() {
        "have one of Go's conventions"
    } else if calls.contains(CallFlags::RETURNS_TWICE) {
        "make a call that returns twice"
    } else if calls.intersects(CallFlags::STACK_MAP | CallFlags::PATCH_POINT) {
        "have a stack map or a patch point"
    } else if parameters.any(|it| it.flags.contains(ParameterFlags::BY_VALUE) && types.holds_references(it.pointee)) {
        "take them in a `byval` parameter"
    } else {
        return Ok(());
    };
    Err(Error::unsupported(format!("a function that holds references cannot {problem}")))
}

/// A local whose type holds references is in the map of every call. So it starts as zeros, and shares no room.
fn clear_locals(types: &Types, function: &mut Function) {
    let is_mapped = |function: &Function, slot: Slot| types.holds_references(function.slots[slot].ty);
    function
        .roots
        .locals
        .extend(function.slots.entries().filter(|(_, it)| types.holds_references(it.ty)).map(|(slot, _)| slot));
    if function.roots.locals.is_empty() {
        return;
    }
    for block in function.blocks.ids() {
        retain(function, block, |function, value| {
            let is_marker = matches!(function[value].opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd);
            !(is_marker && is_mapped(function, function[value].slot()))
        });
    }
    let mut cursor = Cursor::new(function);
    let body = cut(&mut cursor, Block::ENTRY, 0);
    for slot in cursor.function.roots.locals.clone() {
        let (address, data) = (cursor.function.create(Instruction::slot_address(slot, 0)), cursor.function.slots[slot]);
        let operands = [address, cursor.constant(Type::I8, 0), cursor.constant(Type::I64, data.size)];
        let fill = Instruction::new(Opcode::MemorySet, Type::VOID, &operands);
        cursor.add(fill.with_alignment(data.alignment).with_flags(Flags::VOLATILE));
    }
    place_all(&mut cursor, body);
}

/// From here on, a reference is a pointer like any other.
fn forget_references(function: &mut Function) {
    for value in function.values.ids() {
        let instruction = function[value];
        if instruction.opcode == Opcode::ReferenceCast {
            function.set(value, Instruction::new(Opcode::Bitcast, instruction.ty, &[instruction.operand()]));
        }
    }
}
