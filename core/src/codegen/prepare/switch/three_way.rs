//! Lowers a switch on the outcome of a three-way comparison to two plain ones, so that the outcome need not be made.

use crate::ir::edit::weighted;
use crate::ir::{Cursor, Edge, Opcode, Predicate, Value};

/// Returns whether the switch is one.
pub fn lower(cursor: &mut Cursor, switch: Value) -> bool {
    let function = &*cursor.function;
    let comparison = function[function[switch].operand()];
    let below = match comparison.opcode {
        Opcode::UnsignedThreeWay => Predicate::UnsignedLess,
        Opcode::SignedThreeWay => Predicate::SignedLess,
        _ => return false,
    };
    let [less, equal, greater] = [-1, 0, 1].map(|outcome: i64| {
        let case = function.cases(switch).iter().find(|case| function.signed_constant(case.value) == Some(outcome));
        weighted(function.edges(cursor.block)[case.map_or(0, |case| case.edge as usize)], 0)
    });
    let ([left, right], unequal) = (comparison.pair(), cursor.function.new_block());
    let is_equal = cursor.compare(Predicate::Equal, left, right);
    cursor.branch(is_equal, equal, Edge::to(unequal));
    cursor.restart(unequal);
    let is_less = cursor.compare(below, left, right);
    cursor.branch(is_less, less, greater);
    true
}
