//! Groups a switch's sorted cases into ranges, jump tables and bit tests, in linear time.

use smallvec::SmallVec;

use crate::id::Span;

const FAVORITE_SHARE: f32 = 0.8;

/// Values from `low` to `high` that all take one edge.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub low: i64,
    pub high: i64,
    pub edge: u32,
    /// How many cases name it; fewer than its values when it has absorbed some that cannot occur.
    pub cases: u32,
    pub weight: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Compare,
    Table,
    Bits,
}

/// Neighbouring ranges that are tested together.
#[derive(Clone, Copy, Debug)]
pub struct Cluster {
    pub method: Method,
    pub ranges: Span,
    pub low: i64,
    pub high: i64,
    pub weight: f32,
}

#[derive(Clone, Copy)]
pub struct TableRules {
    pub least_ranges: usize,
    pub most_entries_per_case: u64,
}

#[derive(Default)]
pub struct Clusters {
    pub ranges: Vec<Range>,
    pub clusters: Vec<Cluster>,
    /// Runs of ranges that are dense enough for a table, each with its count of cases.
    dense: Vec<(Span, u64)>,
}

/// The distinct edges of some ranges.
pub type FewEdges = SmallVec<[u32; 4]>;

impl Clusters {
    /// Sorts the ranges and joins those that touch; with `gaps_are_free`, also those that do not.
    pub fn join_ranges(&mut self, gaps_are_free: bool) {
        self.ranges.sort_unstable_by_key(|range| range.low);
        self.ranges.dedup_by(|next, kept| {
            let joins = next.edge == kept.edge && (gaps_are_free || next.low.abs_diff(kept.high) <= 1);
            if joins {
                (kept.high, kept.cases, kept.weight) = (next.high, kept.cases + 1, kept.weight + next.weight);
            }
            joins
        });
    }

    /// A range that is taken so often that it should be tested ahead of a table or a search. It stays among the others,
    /// so as to leave no hole, but loses its weight.
    pub fn take_favorite(&mut self, default_weight: f32) -> Option<Range> {
        let total = default_weight + self.ranges.iter().map(|range| range.weight).sum::<f32>();
        let is_long = self.ranges.len() > 3;
        let range = self.ranges.iter_mut().find(|range| is_long && range.weight > FAVORITE_SHARE * total)?;
        Some(std::mem::replace(range, Range { weight: range.weight / 4096.0, ..*range }))
    }

    pub fn form(&mut self, rules: TableRules) {
        self.find_dense_runs(rules);
        self.clusters.clear();
        let mut pending: usize = 0;
        for place in 0..self.dense.len() {
            let (run, _) = self.dense[place];
            if run.len() >= rules.least_ranges && self.bit_test_length(run) != run.len() {
                self.add_tests(Span::new(pending, run.start as usize));
                self.add(Method::Table, run);
                pending = run.end as usize;
            }
        }
        self.add_tests(Span::new(pending, self.ranges.len()));
    }

    fn find_dense_runs(&mut self, rules: TableRules) {
        let is_dense = |run: Span, cases: u64| {
            let (first, last) = (self.ranges[run.start as usize], self.ranges[run.end as usize - 1]);
            last.high.abs_diff(first.low) < cases * rules.most_entries_per_case
        };
        self.dense.clear();
        let whole = (Span::new(0, self.ranges.len()), self.ranges.iter().map(|range| u64::from(range.cases)).sum());
        if !self.ranges.is_empty() && is_dense(whole.0, whole.1) {
            return self.dense.push(whole);
        }
        for (place, range) in self.ranges.iter().enumerate() {
            let (mut run, mut cases) = (Span::new(place, place + 1), u64::from(range.cases));
            while let Some(&(before, more)) = self.dense.last()
                && is_dense(Span { start: before.start, end: run.end }, cases + more)
            {
                (run.start, cases) = (before.start, cases + more);
                self.dense.pop();
            }
            self.dense.push((run, cases));
        }
    }

    fn add_tests(&mut self, mut run: Span) {
        while !run.is_empty() {
            let (method, length) = match self.bit_test_length(run) {
                0 => (Method::Compare, 1),
                length => (Method::Bits, length as u32),
            };
            self.add(method, Span { start: run.start, end: run.start + length });
            run.start += length;
        }
    }

    /// How many leading ranges of `run` are better tested by masks than by comparisons.
    fn bit_test_length(&self, run: Span) -> usize {
        const LEAST_COMPARISONS: [usize; 3] = [3, 5, 6];
        let ranges = &self.ranges[run.range()];
        let (mut edges, mut comparisons, mut best) = (FewEdges::new(), 0, 0);
        for (place, range) in ranges.iter().take_while(|range| range.high.abs_diff(ranges[0].low) < 64).enumerate() {
            if !edges.contains(&range.edge) {
                edges.push(range.edge);
            }
            comparisons += if range.low == range.high { 1 } else { 2 };
            match LEAST_COMPARISONS.get(edges.len() - 1) {
                Some(&least) if comparisons >= least => best = place + 1,
                Some(_) => {}
                None => break,
            }
        }
        best
    }

    fn add(&mut self, method: Method, ranges: Span) {
        let members = &self.ranges[ranges.range()];
        let (low, high) = (members[0].low, members[members.len() - 1].high);
        let weight = members.iter().map(|range| range.weight).sum();
        self.clusters.push(Cluster { method, ranges, low, high, weight });
    }
}
