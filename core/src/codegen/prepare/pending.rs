//! Settles the operations that wait for inlining. The optimiser leaves those of exceptions, and a builder makes all of
//! them whatever the level, since it does not know that yet.

use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::rewrite;
use crate::ir::{Block, Cursor, Edge, Function, Instruction, Opcode, Origin, Type, Value};

const PENDING: &[Opcode] =
    &[Opcode::Expect, Opcode::IsConstant, Opcode::ObjectSize, Opcode::TypeSelector, Opcode::Resume];

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    if !function.opcodes.contains_any(PENDING) {
        return Ok(());
    }
    // Every `Resume` leads to one call of the unwinder.
    let mut unwinding: Option<(Block, Origin)> = None;
    let is_pending = |function: &Function, value: Value| PENDING.contains(&function[value].opcode);
    for block in function.blocks.ids() {
        rewrite(function, block, is_pending, |cursor, value| {
            let instruction = cursor.function[value];
            let bits = match instruction.opcode {
                Opcode::Resume => {
                    let pointer = cursor.add(Instruction::extract_member(Type::POINTER, instruction.operand(), 0));
                    let (target, _) = *unwinding.get_or_insert_with(|| (cursor.function.new_block(), cursor.origin));
                    let arguments = cursor.function.list(&[pointer]);
                    return cursor.jump(Edge { arguments, ..Edge::to(target) });
                }
                Opcode::Expect => return cursor.function.replace(value, instruction.operand()),
                Opcode::IsConstant => cursor.function.constant(instruction.operand()).is_some().into(),
                Opcode::ObjectSize if instruction.wants_least() => 0,
                Opcode::ObjectSize => u64::MAX,
                _ => cursor.function.exceptions.selector(instruction.symbol().get()).into(),
            };
            let constant = cursor.constant(instruction.ty, bits);
            cursor.function.replace(value, constant);
        });
    }
    if let Some((block, origin)) = unwinding {
        let (pointer, mut cursor) = (function.add_parameter(block, Type::POINTER), Cursor::new(function));
        cursor.origin = origin;
        cursor.restart(block);
        cursor.resume_unwinding(context.module, pointer);
        flow.invalidate();
    }
    function.resolve_aliases();
    Ok(())
}
