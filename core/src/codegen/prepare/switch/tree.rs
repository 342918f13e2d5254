//! Emits the search over a switch's clusters, and the test of each.

use smallvec::SmallVec;

use super::clusters::{Cluster, Clusters, Method, Range};
use crate::id::Span;
use crate::ir::edit::weighted;
use crate::ir::{Block, Cursor, Edge, Instruction, Opcode, Predicate, Type, Value};

/// So few clusters are tested one after another, the likeliest first.
const MOST_IN_SEQUENCE: usize = 3;
/// A table grows by up to this many entries to save its range check, or a quarter of it to save a subtraction.
const MOST_PADDING: u64 = 16;
const WEIGHT_SCALE: f32 = (1 << 24) as f32;

pub struct Switch<'a> {
    /// An `i32` or `i64`, ordered as a signed number.
    pub value: Value,
    pub edges: Span,
    /// False when the default is unreachable.
    pub has_default: bool,
    pub clusters: &'a Clusters,
}

#[derive(Default)]
pub struct Scratch {
    pending: Vec<(Block, Node)>,
    /// The weight of all clusters before each one.
    weights_before: Vec<f64>,
    /// For each of the switch's edges, its place among those of the table being built.
    table_places: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Node {
    clusters: Span,
    /// What is known of the value here.
    low: i64,
    high: i64,
    default_weight: f32,
}

/// An edge, and how much of the switch's weight takes it.
#[derive(Clone, Copy)]
struct Way(Edge, f32);

impl Scratch {
    pub fn build(
        &mut self,
        cursor: &mut Cursor,
        switch: &Switch,
        favorite: Option<Range>,
        (low, high): (i64, i64),
        default_weight: f32,
    ) {
        let clusters = &switch.clusters.clusters;
        self.weights_before.clear();
        self.weights_before.push(0.0);
        for (place, cluster) in clusters.iter().enumerate() {
            self.weights_before.push(self.weights_before[place] + f64::from(cluster.weight));
        }
        self.table_places.clear();
        self.table_places.resize(switch.edges.len(), u32::MAX);
        let mut node = Node { clusters: Span::new(0, clusters.len()), low, high, default_weight };
        if let Some(range) = favorite {
            let others = cursor.function.new_block();
            switch.test_range(cursor, &range, node, Way(Edge::to(others), self.weight(node)));
            cursor.restart(others);
        }
        loop {
            if node.clusters.len() > MOST_IN_SEQUENCE {
                self.split(cursor, switch, node);
            } else {
                self.test_in_sequence(cursor, switch, node);
            }
            let Some((block, next)) = self.pending.pop() else { return };
            cursor.restart(block);
            node = next;
        }
    }

    fn weight(&self, node: Node) -> f32 {
        let before = |place: u32| self.weights_before[place as usize];
        (before(node.clusters.end) - before(node.clusters.start)) as f32 + node.default_weight
    }

    fn split(&mut self, cursor: &mut Cursor, switch: &Switch, node: Node) {
        let Span { start, end } = node.clusters;
        let half = self.weights_before[start as usize].midpoint(self.weights_before[end as usize]);
        let inner = &self.weights_before[start as usize + 1..end as usize - 1];
        let middle = start + 1 + inner.partition_point(|&before| before < half) as u32;
        let pivot = switch.clusters.clusters[middle as usize].low;
        let default_weight = node.default_weight / 2.0;
        let [below, above] = [
            Node { clusters: Span { start, end: middle }, high: pivot - 1, default_weight, ..node },
            Node { clusters: Span { start: middle, end }, low: pivot, default_weight, ..node },
        ]
        .map(|side| Way(self.edge_to(cursor, switch, side), self.weight(side)));
        let is_below = cursor.compare_with(Predicate::SignedLess, switch.value, pivot as u64);
        branch(cursor, is_below, below, above);
    }

    /// An edge to a block that will search `node`, or straight to its only case.
    fn edge_to(&mut self, cursor: &mut Cursor, switch: &Switch, node: Node) -> Edge {
        if let [only] = &switch.clusters.clusters[node.clusters.range()]
            && only.method == Method::Compare
            && (!switch.has_default || node.is_within(only.low, only.high))
        {
            return switch.edge(cursor, switch.first_range(only).edge);
        }
        let block = cursor.function.new_block();
        self.pending.push((block, node));
        Edge::to(block)
    }

    fn test_in_sequence(&mut self, cursor: &mut Cursor, switch: &Switch, mut node: Node) {
        let mut clusters: SmallVec<[Cluster; MOST_IN_SEQUENCE]> =
            switch.clusters.clusters[node.clusters.range()].into();
        clusters.sort_by(|first, second| second.weight.total_cmp(&first.weight));
        let default = switch.edge(cursor, 0);
        if clusters.is_empty() {
            return cursor.jump(default);
        }
        let mut left = self.weight(node);
        for (place, cluster) in clusters.iter().enumerate() {
            let is_last = place + 1 == clusters.len();
            if is_last && !switch.has_default {
                (node.low, node.high) = (cluster.low, cluster.high);
            }
            left = (left - cluster.weight).max(node.default_weight);
            let miss = Way(if is_last { default } else { Edge::to(cursor.function.new_block()) }, left);
            match cluster.method {
                Method::Compare => switch.test_range(cursor, switch.first_range(cluster), node, miss),
                Method::Table => self.jump_through_table(cursor, switch, cluster, node, miss, is_last),
                Method::Bits => switch.test_bits(cursor, cluster, node, miss, is_last),
            }
            if !is_last {
                cursor.restart(miss.0.target);
                if cluster.low == node.low {
                    node.low = cluster.high + 1;
                } else if cluster.high == node.high {
                    node.high = cluster.low - 1;
                }
            }
        }
    }

    fn jump_through_table(
        &mut self,
        cursor: &mut Cursor,
        switch: &Switch,
        cluster: &Cluster,
        node: Node,
        miss: Way,
        is_last: bool,
    ) {
        let (mut low, mut high) = (cluster.low, cluster.high);
        // Padding goes to the default, so it must not cover a cluster that is yet to be tested.
        if is_last && low.abs_diff(node.low).saturating_add(high.abs_diff(node.high)) <= MOST_PADDING {
            (low, high) = (node.low, node.high);
        }
        if is_last && low as u64 <= MOST_PADDING / 4 {
            low = 0;
        }
        let index = switch.enter(cursor, (low, high), cluster.weight, node, miss);
        let index = cursor.resize(Opcode::ZeroExtend, index, Type::I64);

        let function = &mut *cursor.function;
        let is_profiled = function.edges[switch.edges.start as usize].weight != 0;
        let (first_edge, first_entry) = (function.edges.len(), function.indices.len());
        let ranges = &switch.clusters.ranges[cluster.ranges.range()];
        let filler = if switch.has_default { 0 } else { ranges[0].edge };
        let mut extend_to = |last: i64, edge: u32, weight: f32| {
            let length = first_entry + (last - low + 1) as usize;
            if length > function.indices.len() {
                let place = &mut self.table_places[edge as usize];
                if *place == u32::MAX {
                    *place = (function.edges.len() - first_edge) as u32;
                    function.edges.push(weighted(function.edges[(switch.edges.start + edge) as usize], 0));
                }
                let total = &mut function.edges[first_edge + *place as usize].weight;
                *total = total.saturating_add(if is_profiled { weight as u32 } else { 0 });
                function.indices.resize(length, *place);
            }
        };
        for range in ranges {
            if range.low > low {
                extend_to(range.low - 1, filler, 0.0);
            }
            extend_to(range.high, range.edge, range.weight);
        }
        extend_to(high, filler, 0.0);
        ranges.iter().map(|range| range.edge).chain([0]).for_each(|edge| self.table_places[edge as usize] = u32::MAX);

        function.blocks[cursor.block].edges = Span::new(first_edge, function.edges.len());
        let entries = Span::new(first_entry, function.indices.len());
        cursor.add(Instruction::new(Opcode::JumpTable, Type::VOID, &[index]).with_span(entries));
    }
}

impl Node {
    fn is_within(self, low: i64, high: i64) -> bool {
        low <= self.low && self.high <= high
    }
}

impl Switch<'_> {
    fn edge(&self, cursor: &Cursor, edge: u32) -> Edge {
        cursor.function.edges[(self.edges.start + edge) as usize]
    }

    fn first_range(&self, cluster: &Cluster) -> &Range {
        &self.clusters.ranges[cluster.ranges.start as usize]
    }

    fn less(&self, cursor: &mut Cursor, low: i64) -> Value {
        if low == 0 { self.value } else { cursor.binary_with(Opcode::Add, self.value, low.wrapping_neg() as u64) }
    }

    fn test_range(&self, cursor: &mut Cursor, range: &Range, node: Node, miss: Way) {
        let hit = self.edge(cursor, range.edge);
        let (predicate, value, bound) = match (range.low, range.high) {
            (low, high) if node.is_within(low, high) => return cursor.jump(hit),
            (low, high) if low == high => (Predicate::Equal, self.value, low),
            (low, high) if low == node.low => (Predicate::SignedLessEqual, self.value, high),
            (low, high) if high == node.high => (Predicate::SignedGreaterEqual, self.value, low),
            (low, high) => (Predicate::UnsignedLessEqual, self.less(cursor, low), high.wrapping_sub(low)),
        };
        let is_hit = cursor.compare_with(predicate, value, bound as u64);
        branch(cursor, is_hit, Way(hit, range.weight), miss);
    }

    /// Leaves the cursor where the value lies between `low` and `high`, and returns its distance from `low`.
    fn enter(&self, cursor: &mut Cursor, (low, high): (i64, i64), weight: f32, node: Node, miss: Way) -> Value {
        let index = self.less(cursor, low);
        if !node.is_within(low, high) {
            let inside = cursor.function.new_block();
            let is_inside = cursor.compare_with(Predicate::UnsignedLessEqual, index, high.abs_diff(low));
            branch(cursor, is_inside, Way(Edge::to(inside), weight), miss);
            cursor.restart(inside);
        }
        index
    }

    fn test_bits(&self, cursor: &mut Cursor, cluster: &Cluster, node: Node, miss: Way, is_last: bool) {
        let low = if is_last && cluster.low > 0 && cluster.high < 64 { 0 } else { cluster.low };
        let index = self.enter(cursor, (low, cluster.high), cluster.weight, node, miss);
        let ty = if cluster.high - low < 32 { Type::I32 } else { Type::I64 };
        let index = cursor.resize(Opcode::ZeroExtend, index, ty);

        let mut masks: SmallVec<[(u32, u64, f32); 3]> = SmallVec::new();
        for range in &self.clusters.ranges[cluster.ranges.range()] {
            let mask = u64::MAX >> (63 - (range.high - range.low)) << (range.low - low);
            match masks.iter_mut().find(|(edge, ..)| *edge == range.edge) {
                Some((_, bits, weight)) => (*bits, *weight) = (*bits | mask, *weight + range.weight),
                None => masks.push((range.edge, mask, range.weight)),
            }
        }
        masks.sort_by(|first, second| second.2.total_cmp(&first.2));
        let bit_count: u32 = masks.iter().map(|(_, mask, _)| mask.count_ones()).sum();
        let mut otherwise = Way(self.edge(cursor, 0), node.default_weight);
        if (!self.has_default || i64::from(bit_count) > cluster.high - low)
            && let Some((edge, _, weight)) = masks.pop()
        {
            otherwise = Way(self.edge(cursor, edge), weight);
        }
        if masks.is_empty() {
            cursor.jump(otherwise.0);
        }
        for (place, &(edge, mask, weight)) in masks.iter().enumerate() {
            let later = &masks[place + 1..];
            let next = if later.is_empty() { otherwise.0 } else { Edge::to(cursor.function.new_block()) };
            let is_set = if mask.is_power_of_two() {
                cursor.compare_with(Predicate::Equal, index, mask.ilog2().into())
            } else {
                let mask = cursor.constant(ty, mask);
                let shifted = cursor.binary(Opcode::ShiftRightLogical, mask, index);
                let bit = cursor.binary_with(Opcode::And, shifted, 1);
                cursor.compare_with(Predicate::NotEqual, bit, 0)
            };
            let left = otherwise.1 + later.iter().map(|&(.., weight)| weight).sum::<f32>();
            branch(cursor, is_set, Way(self.edge(cursor, edge), weight), Way(next, left));
            if !later.is_empty() {
                cursor.restart(next.target);
            }
        }
    }
}

fn branch(cursor: &mut Cursor, condition: Value, if_true: Way, if_false: Way) {
    let scale = WEIGHT_SCALE / (if_true.1 + if_false.1);
    let [if_true, if_false] =
        [if_true, if_false].map(|Way(edge, weight)| weighted(edge, ((weight * scale) as u32).max(1)));
    cursor.branch(condition, if_true, if_false);
}
