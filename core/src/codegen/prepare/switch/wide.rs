//! Lowers a switch on more than 64 bits to a binary search. These are rare, and never worth a table.

use crate::id::Span;
use crate::ir::edit::weighted;
use crate::ir::{Case, Cursor, Edge, Predicate, Value};

pub fn lower(cursor: &mut Cursor, switch: Value) {
    let function = &*cursor.function;
    let mut cases = function.cases(switch).to_vec();
    let high_first = |case: &Case| function.words[function[case.value].span().range()].iter().rev();
    cases.sort_unstable_by(|first, second| high_first(first).cmp(high_first(second)));
    search(cursor, function[switch].operand(), function.blocks[cursor.block].edges, &cases);
}

fn search(cursor: &mut Cursor, value: Value, edges: Span, cases: &[Case]) {
    let edge = |cursor: &Cursor, place: u32| weighted(cursor.function.edges[(edges.start + place) as usize], 0);
    match cases {
        [] => cursor.jump(edge(cursor, 0)),
        [only] => {
            let is_equal = cursor.compare(Predicate::Equal, value, only.value);
            cursor.branch(is_equal, edge(cursor, only.edge), edge(cursor, 0));
        }
        _ => {
            let (below, above) = cases.split_at(cases.len() / 2);
            let sides = [below, above].map(|side| (cursor.function.new_block(), side));
            let is_below = cursor.compare(Predicate::UnsignedLess, value, above[0].value);
            cursor.branch(is_below, Edge::to(sides[0].0), Edge::to(sides[1].0));
            for (block, side) in sides {
                cursor.restart(block);
                search(cursor, value, edges, side);
            }
        }
    }
}
