//! Ways to walk and rewrite blocks that several passes share.

use crate::id::{IdVec, Span};
use crate::ir::analysis::ControlFlow;
use crate::ir::{Block, BlockData, Cursor, Definition, Edge, Function, Instruction, Module, Opcode, Type, Value};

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

/// Invalidates `flow` but brings its graph up to date, and empties the blocks that are no longer reached.
pub fn refresh_graph(function: &mut Function, flow: &mut ControlFlow) {
    flow.invalidate();
    flow.require_graph(function);
    for block in function.blocks.ids().filter(|&block| !flow.graph.is_reachable(block)) {
        let data = function.blocks[block];
        let is_buried = data.instructions.len() == 1
            && data.parameters.is_empty()
            && function[function.terminator(block)].opcode == Opcode::Unreachable;
        if !is_buried {
            bury(function, block);
        }
    }
}

/// Leaves nothing in an unreachable block but a terminator.
pub fn bury(function: &mut Function, block: Block) {
    let end = function.blocks[block].instructions.end;
    function.order[end as usize - 1] = function.create(Instruction::new(Opcode::Unreachable, Type::VOID, &[]));
    let instructions = Span { start: end - 1, end };
    function.blocks[block] = BlockData { instructions, ..BlockData::default() };
}

/// What a load of a scalar from `address + offset` gives, if that lies in one of the module's own constants.
pub fn constant_at(module: &Module, function: &mut Function, ty: Type, address: Value, offset: i64) -> Option<Value> {
    let address = Some(function[address]).filter(|address| address.opcode == Opcode::Symbol)?;
    let symbol = &module.symbols[address.symbol()];
    let Definition::Variable(id) = symbol.definition else { return None };
    let (variable, start) = (&module.variables[id], usize::try_from(address.offset().checked_add(offset)?).ok()?);
    let is_plain = variable.is_constant && symbol.is_local() && variable.data.relocations.is_empty();
    if !is_plain || ty.is_vector() || ty.bits() > 64 || start as u64 + u64::from(ty.bytes()) > variable.data.size {
        return None;
    }
    let bytes = variable.data.bytes.iter().skip(start).take(ty.bytes() as usize);
    Some(function.create(Instruction::constant(ty, bytes.rev().fold(0, |high, &low| high << 8 | u64::from(low)))))
}

pub fn count_uses(function: &Function, uses: &mut IdVec<Value, u32>) {
    uses.reset(function.values.len(), 0);
    let mut note = |values: &[Value]| values.iter().for_each(|&used| uses[used] += 1);
    for block in function.blocks.ids() {
        function.instructions(block).iter().for_each(|&user| note(function.operands(user)));
        function.edges(block).iter().for_each(|edge| note(function.edge_arguments(edge)));
    }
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
    cursor.origin = cursor.function[cursor.function.order[rest.start as usize]].origin;
    rest
}

/// Takes the terminator off `block` and returns it; the cursor appends in its place.
pub fn reopen(cursor: &mut Cursor, block: Block) -> Value {
    let terminator = cursor.function.terminator(block);
    cut(cursor, block, cursor.function.instructions(block).len() - 1);
    terminator
}

/// Places each value before the terminator of its block, in the order given.
pub fn append_to_blocks(function: &mut Function, values: &mut [(Block, Value)]) {
    values.sort_by_key(|&(block, _)| block);
    let mut cursor = Cursor::new(function);
    for values in values.chunk_by(|first, second| first.0 == second.0) {
        let terminator = reopen(&mut cursor, values[0].0);
        for &(_, value) in values {
            cursor.function[value].origin = cursor.origin;
            cursor.place(value);
        }
        cursor.place(terminator);
    }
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
            cursor.origin = cursor.function[value].origin;
            expand(&mut cursor, value);
        } else {
            cursor.place(value);
        }
    }
}

/// Takes out of `block` the instructions that `keep` rejects.
#[inline]
pub fn retain(function: &mut Function, block: Block, mut keep: impl FnMut(&mut Function, Value) -> bool) {
    let span = function.blocks[block].instructions;
    let mut kept = span.start;
    for index in span.range() {
        let value = function.order[index];
        function.order[kept as usize] = value;
        kept += u32::from(keep(function, value));
    }
    function.blocks[block].instructions.end = kept;
}
