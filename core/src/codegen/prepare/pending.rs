//! Settles the operations that wait for the optimiser, in a function that it has not seen. A builder makes them
//! whatever the level, since it does not know that yet.

use rustc_hash::FxHashMap;

use super::edit::rewrite;
use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::{Function, Opcode, SymbolId, Value};

const PENDING: &[Opcode] =
    &[Opcode::Expect, Opcode::IsConstant, Opcode::ObjectSize, Opcode::TypeSelector, Opcode::Resume];

pub fn run(context: &Context, function: &mut Function, _: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    if !function.opcodes.contains_any(PENDING) {
        return Ok(());
    }
    let mut selectors: FxHashMap<Option<SymbolId>, u64> =
        function.exceptions.type_infos.iter().copied().zip(1..).collect();
    let is_pending = |function: &Function, value: Value| PENDING.contains(&function[value].opcode);
    for block in function.blocks.ids() {
        rewrite(function, block, is_pending, |cursor, value| {
            let instruction = cursor.function[value];
            let bits = match instruction.opcode {
                Opcode::Resume => return cursor.resume_unwinding(context.module, instruction.operand()),
                Opcode::Expect => return cursor.function.replace(value, instruction.operand()),
                Opcode::IsConstant => cursor.function.constant(instruction.operand()).is_some().into(),
                Opcode::ObjectSize => {
                    if instruction.detail == 1 {
                        0
                    } else {
                        u64::MAX
                    }
                }
                _ => *selectors.entry(instruction.symbol().get()).or_insert_with_key(|&type_info| {
                    cursor.function.exceptions.type_infos.push(type_info);
                    cursor.function.exceptions.type_infos.len() as u64
                }),
            };
            let constant = cursor.constant(instruction.ty, bits);
            cursor.function.replace(value, constant);
        });
    }
    function.resolve_aliases();
    Ok(())
}
