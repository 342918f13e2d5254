//! Replaces calls to the C library with instructions: short `bcmp` and `memcmp`, and some of libm.
//!
//! Only functions that have no effect qualify, and `sqrt`, whose call is kept for the negative arguments that make
//! it set `errno`.

use smallvec::SmallVec;

use super::memory::{Piece, Pieces, cover};
use crate::codegen::context::Context;
use crate::codegen::legalize::is_selectable;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{constant_at, may_run, rewrite, weighted};
use crate::ir::{
    CallFlags, Cursor, Edge, FloatPredicate, Function, FunctionFlags, Instruction, MathFunction, Opcode, Predicate,
    Type, Value,
};

const MOST_EQUALITY_LOADS: u64 = 4;
const MOST_ORDER_LOADS: u64 = 2;
const VALID_ODDS: u32 = 2000;

enum Replacement {
    Equality(Pieces),
    Order(Pieces),
    Float(Instruction),
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    if !context.optimize
        || !function.opcodes.contains(Opcode::Call)
        || context.has(FunctionFlags::NO_BUILTIN | FunctionFlags::SOME_NO_BUILTIN)
    {
        return Ok(());
    }
    let is_known = |function: &Function, call: &Instruction| {
        call.opcode == Opcode::Call && replacement(context, function, call).is_some()
    };
    if !function.values.iter().any(|instruction| is_known(function, instruction)) {
        return Ok(());
    }
    let block_count = function.blocks.len();
    for block in function.blocks.ids() {
        if may_run(function, flow, block) {
            let is_wanted = |function: &Function, value: Value| is_known(function, &function[value]);
            rewrite(function, block, is_wanted, |cursor, call| replace(context, cursor, call));
        }
    }
    function.resolve_aliases();
    compare_differences(function);
    if function.blocks.len() != block_count {
        flow.invalidate();
    }
    Ok(())
}

#[inline(never)]
fn replacement(context: &Context, function: &Function, call: &Instruction) -> Option<Replacement> {
    let (&callee, arguments) = function.operands_of(call).split_first()?;
    let is_direct = function[callee].opcode == Opcode::Symbol && function[callee].offset() == 0;
    if !is_direct || !matches!(call.ty, Type::I32 | Type::FLOAT | Type::DOUBLE) {
        return None;
    }
    let symbol = &context.module.symbols[function[callee].symbol()];
    if symbol.is_defined() || function.calls[call.call()].flags.intersects(CallFlags::NO_BUILTIN | CallFlags::MUST_TAIL)
    {
        return None;
    }
    let all_are = |ty: Type, values: &[Value]| values.iter().all(|&value| function[value].ty == ty);
    match (call.ty, arguments) {
        (Type::I32, &[left, right, length]) if all_are(Type::POINTER, &[left, right]) => match &*symbol.name {
            b"bcmp" => cover(function.constant(length)?, 8, true, MOST_EQUALITY_LOADS).map(Replacement::Equality),
            b"memcmp" => cover(function.constant(length)?, 8, true, MOST_ORDER_LOADS).map(Replacement::Order),
            _ => None,
        },
        (Type::FLOAT | Type::DOUBLE, [_] | [_, _]) if all_are(call.ty, arguments) => {
            let name = if call.ty == Type::FLOAT { symbol.name.strip_suffix(b"f")? } else { &symbol.name };
            let instruction = float_instruction(name, call.ty, arguments)?;
            let is_inline = instruction.opcode != Opcode::Math || is_selectable(context, function, &instruction);
            is_inline.then_some(Replacement::Float(instruction))
        }
        _ => None,
    }
}

fn float_instruction(name: &[u8], ty: Type, arguments: &[Value]) -> Option<Instruction> {
    let plain = |opcode: Opcode| Some(Instruction::new(opcode, ty, arguments));
    let math = match (name, arguments.len()) {
        (b"sqrt", 1) => return plain(Opcode::SquareRoot),
        (b"fabs", 1) => return plain(Opcode::FloatAbsolute),
        (b"copysign", 2) => return plain(Opcode::CopySign),
        (b"floor", 1) => MathFunction::Floor,
        (b"ceil", 1) => MathFunction::Ceil,
        (b"trunc", 1) => MathFunction::Trunc,
        (b"rint", 1) => MathFunction::Rint,
        (b"nearbyint", 1) => MathFunction::Nearbyint,
        (b"round", 1) => MathFunction::Round,
        (b"roundeven", 1) => MathFunction::Roundeven,
        (b"fmin", 2) => MathFunction::Minnum,
        (b"fmax", 2) => MathFunction::Maxnum,
        _ => return None,
    };
    plain(Opcode::Math).map(|instruction| instruction.with_detail(math as u8))
}

fn replace(context: &Context, cursor: &mut Cursor, call: Value) {
    let result = match replacement(context, cursor.function, &cursor.function[call]) {
        Some(Replacement::Equality(pieces)) => equality(context, cursor, call, &pieces),
        Some(Replacement::Order(pieces)) => order(context, cursor, call, &pieces),
        Some(Replacement::Float(root)) if root.opcode == Opcode::SquareRoot => guarded_root(cursor, call, root),
        Some(Replacement::Float(instruction)) => cursor.add(instruction),
        None => unreachable!("only calls with a replacement are rewritten"),
    };
    cursor.function.replace(call, result);
}

/// The same piece of both buffers, each widened to `ty`.
fn load_both(context: &Context, cursor: &mut Cursor, call: Value, piece: Piece, ty: Type) -> [Value; 2] {
    [1, 2].map(|place| {
        let address = cursor.function.operands(call)[place];
        match constant_at(context.module, cursor.function, piece.ty, address, piece.offset) {
            Some(known) => cursor.constant(ty, cursor.function[known].bits()),
            None => {
                let loaded = cursor.load(piece.ty, address, piece.offset);
                cursor.resize(Opcode::ZeroExtend, loaded, ty)
            }
        }
    })
}

fn equality(context: &Context, cursor: &mut Cursor, call: Value, pieces: &[Piece]) -> Value {
    let Some(ty) = pieces.first().map(|widest| widest.ty) else { return cursor.constant(Type::I32, 0) };
    let mut pair = load_both(context, cursor, call, pieces[0], ty);
    if pieces.len() > 1 {
        let mut differences = cursor.binary(Opcode::Xor, pair[0], pair[1]);
        for &piece in &pieces[1..] {
            let [left, right] = load_both(context, cursor, call, piece, ty);
            let more = cursor.binary(Opcode::Xor, left, right);
            differences = cursor.binary(Opcode::Or, differences, more);
        }
        pair = [differences, cursor.constant(ty, 0)];
    }
    let differs = cursor.compare(Predicate::NotEqual, pair[0], pair[1]);
    cursor.cast(Opcode::ZeroExtend, differs, Type::I32)
}

/// Compares the first pair of pieces that differ, as big-endian numbers.
fn order(context: &Context, cursor: &mut Cursor, call: Value, pieces: &[Piece]) -> Value {
    let ty = if pieces.first().is_some_and(|widest| widest.ty == Type::I64) { Type::I64 } else { Type::I32 };
    let pairs: SmallVec<[[Value; 2]; 2]> =
        pieces.iter().map(|&piece| load_both(context, cursor, call, piece, ty)).collect();
    let first_unless_equal = |later: [Value; 2], earlier: [Value; 2]| {
        let is_equal = cursor.compare(Predicate::Equal, earlier[0], earlier[1]);
        [0, 1].map(|side| cursor.select(is_equal, later[side], earlier[side]))
    };
    let Some(pair) = pairs.into_iter().rev().reduce(first_unless_equal) else { return cursor.constant(Type::I32, 0) };
    let swapped = pair.map(|side| cursor.unary(Opcode::SwapBytes, side));
    cursor.add(Instruction::new(Opcode::UnsignedThreeWay, Type::I32, &swapped))
}

/// Has each test of an expansion's result against zero compare the loaded values instead.
fn compare_differences(function: &mut Function) {
    for value in function.values.ids() {
        let test = function[value];
        if test.opcode != Opcode::Compare
            || !test.predicate().is_equality()
            || function.constant(test.right()) != Some(0)
        {
            continue;
        }
        let result = function[test.operand()];
        let inner = |place: usize| function[result.triple()[place]];
        let sides = match result.opcode {
            Opcode::ZeroExtend if inner(0).opcode == Opcode::Compare && inner(0).predicate() == Predicate::NotEqual => {
                [inner(0).operand(), inner(0).right()]
            }
            Opcode::UnsignedThreeWay if [inner(0).opcode, inner(1).opcode] == [Opcode::SwapBytes; 2] => {
                [inner(0).operand(), inner(1).operand()]
            }
            _ => continue,
        };
        function.operands_mut(value).copy_from_slice(&sides);
    }
}

fn guarded_root(cursor: &mut Cursor, call: Value, root: Instruction) -> Value {
    let edges = cursor.function.blocks[cursor.block].edges;
    let [invalid, after] = [(); 2].map(|()| cursor.function.new_block());
    let with =
        |cursor: &mut Cursor, result: Value| Edge { arguments: cursor.function.list(&[result]), ..Edge::to(after) };
    let (inline, zero) = (cursor.add(root), cursor.constant(root.ty, 0));
    let is_negative = cursor.float_compare(FloatPredicate::OrderedLess, root.operand(), zero);
    let valid = with(cursor, inline);
    cursor.branch(is_negative, weighted(Edge::to(invalid), 1), weighted(valid, VALID_ODDS));

    cursor.restart(invalid);
    let called = cursor.add(cursor.function[call]);
    let back = with(cursor, called);
    cursor.jump(back);

    cursor.restart(after);
    cursor.function.blocks[after].edges = edges;
    cursor.function.add_parameter(after, root.ty)
}
