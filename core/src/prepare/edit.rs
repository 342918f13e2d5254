//! Ways to walk and rewrite blocks that several passes share.

use crate::analysis::ControlFlow;
use crate::id::Span;
use crate::ir::{Block, Cursor, Edge, Function, Opcode, Value};

/// Whether `block` may be reachable, judged by the last graph computed, however stale. This spares a run of passes
/// that change the graph from computing it again between them.
pub fn may_run(function: &Function, flow: &ControlFlow, block: Block) -> bool {
    !function.blocks[block].instructions.is_empty()
        && (block.index() >= flow.graph.block_count() || flow.graph.is_reachable(block))
}

/// Whether `block` may be reachable and ends in `opcode`.
pub fn ends_in(function: &Function, flow: &ControlFlow, block: Block, opcode: Opcode) -> bool {
    may_run(function, flow, block) && function[function.terminator(block)].opcode == opcode
}

pub fn weighted(edge: Edge, weight: u32) -> Edge {
    Edge { weight, ..edge }
}

/// Appends a run of `Function::order` to the cursor's block.
pub fn place_all(cursor: &mut Cursor, run: Span) {
    cursor.function.order.extend_from_within(run.range());
    cursor.function.blocks[cursor.block].instructions.end += run.len() as u32;
}

/// Keeps the first `kept` instructions of `block` and appends after them from now on. Returns the rest.
pub fn cut(cursor: &mut Cursor, block: Block, kept: usize) -> Span {
    let old = cursor.restart(block);
    let rest = Span { start: old.start + kept as u32, end: old.end };
    place_all(cursor, Span { start: old.start, end: rest.start });
    cursor.position = cursor.function[cursor.function.order[rest.start as usize]].position;
    rest
}

/// Takes the terminator off `block` and returns it; the cursor appends in its place.
pub fn reopen(cursor: &mut Cursor, block: Block) -> Value {
    let terminator = cursor.function.terminator(block);
    cut(cursor, block, cursor.function.instructions(block).len() - 1);
    terminator
}

/// Offers `expand` each instruction of `block` that `is_wanted`. It adds others in its stead, or places it again.
/// A block with no such instruction is not touched.
#[inline]
pub fn rewrite(
    function: &mut Function,
    block: Block,
    is_wanted: impl Fn(&Function, Value) -> bool,
    mut expand: impl FnMut(&mut Cursor, Value),
) {
    let Some(first) = function.instructions(block).iter().position(|&value| is_wanted(function, value)) else { return };
    let mut cursor = Cursor::new(function);
    for index in cut(&mut cursor, block, first).range() {
        let value = cursor.function.order[index];
        if is_wanted(cursor.function, value) {
            cursor.position = cursor.function[value].position;
            expand(&mut cursor, value);
        } else {
            cursor.place(value);
        }
    }
}
