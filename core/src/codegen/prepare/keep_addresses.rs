//! Without optimisation, saves in the frame each address at which a variable may lie outside the fixed slots.
//!
//! A front end leaves a variable-size array, and an argument or result that is passed by reference, where it is. A
//! debugger needs that address after its last use too. This is done with or without debug information, which must
//! not change the code.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{place_all, rewrite};
use crate::ir::{Block, ConventionNumber, Cursor, Function, FunctionFlags, Opcode, ParameterFlags, Type, Value};

/// How far into the function a parameter's own store is looked for.
const MOST_SEARCHED: usize = 64;

pub fn run(context: &Context, function: &mut Function, _: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    let signature = &context.header.signature;
    if context.optimize || context.has(FunctionFlags::NAKED) || signature.convention != ConventionNumber::C {
        return Ok(());
    }
    let is_stored = |parameter: Value| {
        let opening = function.instructions(Block::ENTRY).iter().take(MOST_SEARCHED).map(|&value| &function[value]);
        opening.filter(|it| it.opcode == Opcode::Store).any(|store| store.stored() == parameter)
    };
    let parameters = function.parameters(Block::ENTRY).iter().zip(&signature.parameters);
    let pointers = parameters.filter(|(_, it)| it.ty == Type::POINTER && !it.flags.contains(ParameterFlags::BY_VALUE));
    let unsaved: Vec<Value> = pointers.map(|(&value, _)| value).filter(|&value| !is_stored(value)).collect();
    if let Some(&first) = unsaved.first() {
        let mut cursor = Cursor::new(function);
        cursor.origin = cursor.function[first].origin;
        let body = cursor.restart(Block::ENTRY);
        unsaved.into_iter().for_each(|parameter| keep(&mut cursor, parameter));
        place_all(&mut cursor, body);
    }
    if function.opcodes.contains(Opcode::DynamicAllocate) {
        let allocates = |function: &Function, value: Value| function[value].opcode == Opcode::DynamicAllocate;
        for block in function.blocks.ids() {
            rewrite(function, block, allocates, |cursor, address| {
                cursor.place(address);
                keep(cursor, address);
            });
        }
    }
    function.debug.kept_addresses.sort_unstable();
    Ok(())
}

fn keep(cursor: &mut Cursor, address: Value) {
    let home = cursor.temporary(8, 8);
    cursor.store(address, home, 0);
    let slot = cursor.function[home].slot();
    cursor.function.debug.kept_addresses.push((address, slot));
}
