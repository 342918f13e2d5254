//! Lowers each `Switch` to jump tables, bit tests and range tests under a tree balanced by weight.
//!
//! Without `!prof`, each case is taken to be as likely as any other, save those that never return.

mod clusters;
mod three_way;
mod tree;
mod wide;

use clusters::{Clusters, Range, TableRules};

use crate::codegen::context::Context;
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{ends_in, reopen};
use crate::ir::{Block, Cursor, Function, FunctionFlags, Instruction, Opcode, Type, Value};

const COLD_WEIGHT: f32 = 1.0 / 2048.0;

#[derive(Default)]
pub struct Scratch {
    clusters: Clusters,
    tree: tree::Scratch,
    cases_per_edge: Vec<u32>,
}

pub fn run(context: &Context, function: &mut Function, flow: &mut ControlFlow, all: &mut super::Scratch) -> Result<()> {
    if !function.opcodes.contains(Opcode::Switch) {
        return Ok(());
    }
    let rules = table_rules(context);
    let mut cursor = Cursor::new(function);
    for block in cursor.function.blocks.ids() {
        if ends_in(cursor.function, flow, block, Opcode::Switch) {
            let switch = reopen(&mut cursor, block);
            if cursor.type_of(cursor.function[switch].operand()).bits() > 64 {
                wide::lower(&mut cursor, switch);
            } else if !(context.optimize && three_way::lower(&mut cursor, switch)) {
                all.switch.lower(&mut cursor, switch, rules);
            }
            // Left as it is, the old terminator would make legalization look at every block.
            cursor.function.set(switch, Instruction::new(Opcode::Unreachable, Type::VOID, &[]));
            flow.invalidate();
        }
    }
    Ok(())
}

fn table_rules(context: &Context) -> TableRules {
    let flags = context.header.attributes.flags;
    let least_ranges = if flags.contains(FunctionFlags::NO_JUMP_TABLES)
        || context.can(crate::codegen::context::Capabilities::THUNKED_JUMPS)
    {
        usize::MAX
    } else {
        context.machine().costs.least_table_ranges
    };
    TableRules {
        least_ranges,
        most_entries_per_case: if flags.contains(FunctionFlags::OPTIMIZE_SIZE) { 3 } else { 10 },
    }
}

impl Scratch {
    fn lower(&mut self, cursor: &mut Cursor, switch: Value, rules: TableRules) {
        let function = &*cursor.function;
        let edges = function.blocks[cursor.block].edges;
        let mut value = function[switch].operand();
        let is_signed = matches!(function[value].ty.bits(), 32 | 64) || is_denser_signed(function, switch);
        let bounds = bounds(function, value, is_signed);
        let default = function.edges[edges.start as usize].target;
        // The switch's own block has lost its terminator by now, and may be empty.
        let has_default =
            function.instructions(default).first().is_none_or(|&first| function[first].opcode != Opcode::Unreachable);
        let default_weight = self.list_ranges(function, cursor.block, switch, is_signed);
        self.clusters.ranges.retain(|range| (bounds.0..=bounds.1).contains(&range.low));
        self.clusters.join_ranges(!has_default);
        let favorite = self.clusters.take_favorite(default_weight);
        self.clusters.form(rules);

        // Extending once spares each comparison from doing it.
        let ty = if cursor.type_of(value).bits() <= 32 { Type::I32 } else { Type::I64 };
        value = cursor.resize(if is_signed { Opcode::SignExtend } else { Opcode::ZeroExtend }, value, ty);
        let switch = tree::Switch { value, edges, has_default, clusters: &self.clusters };
        self.tree.build(cursor, &switch, favorite, bounds, default_weight);
    }

    /// Makes a range of each case that does not go to the default, and returns the default's weight.
    fn list_ranges(&mut self, function: &Function, block: Block, switch: Value, is_signed: bool) -> f32 {
        let (edges, cases) = (function.edges(block), function.cases(switch));
        let is_profiled = edges.iter().any(|edge| edge.weight != 0);
        self.cases_per_edge.clear();
        self.cases_per_edge.resize(edges.len(), 0);
        cases.iter().for_each(|case| self.cases_per_edge[case.edge as usize] += 1);
        self.cases_per_edge[0] = 1;
        let weight_of = |edge: usize| {
            if is_profiled {
                edges[edge].weight.max(1) as f32 / self.cases_per_edge[edge] as f32
            } else if function[function.terminator(edges[edge].target)].opcode == Opcode::Unreachable {
                COLD_WEIGHT
            } else {
                1.0
            }
        };
        self.clusters.ranges.clear();
        self.clusters.ranges.extend(cases.iter().filter(|case| case.edge != 0).map(|case| {
            let key = key(function, case.value, is_signed);
            Range { low: key, high: key, edge: case.edge, cases: 1, weight: weight_of(case.edge as usize) }
        }));
        weight_of(0)
    }
}

fn key(function: &Function, case: Value, is_signed: bool) -> i64 {
    let bits = function[case].bits();
    if is_signed { function[case].ty.sign_extend(bits) } else { bits as i64 }
}

/// Whether a narrow switch's cases lie closer together when read as signed numbers.
fn is_denser_signed(function: &Function, switch: Value) -> bool {
    let spread = |is_signed: bool| {
        let keys = function.cases(switch).iter().map(|case| key(function, case.value, is_signed));
        keys.clone().max().unwrap_or(0) - keys.min().unwrap_or(0)
    };
    spread(true) < spread(false)
}

/// The least and greatest key that `value` can have.
fn bounds(function: &Function, value: Value, is_signed: bool) -> (i64, i64) {
    let instruction = &function[value];
    let greatest = (instruction.ty.mask() >> u32::from(is_signed)) as i64;
    let limit = match instruction.opcode {
        Opcode::And => function.constant(instruction.right()),
        Opcode::ZeroExtend => Some(function[instruction.operand()].ty.mask()),
        _ => None,
    };
    match limit {
        Some(limit) if limit <= greatest as u64 => (0, limit as i64),
        _ => (if is_signed { !greatest } else { 0 }, greatest),
    }
}
