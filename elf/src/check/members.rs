//! Follows a link through its archives, to find the duplicate symbols among the members that it would take.
//!
//! Inputs are met in order. A member is taken once a symbol that it is the first to offer is needed and still undefined.

use rustc_hash::FxHashMap;

/// What an object says about a global symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mention {
    Needs,
    /// Weakly, tentatively or in a group.
    Shares,
    Defines,
}

/// An object, with its symbols by number.
pub struct Candidate {
    pub is_member: bool,
    pub mentions: Vec<(usize, Mention)>,
}

#[derive(Clone, Copy, Default)]
struct State {
    offered_by: Option<usize>,
    is_needed: bool,
    is_defined: bool,
}

/// A symbol, and two objects that define it, of which at least one is a member.
pub struct Duplicate {
    pub symbol: usize,
    pub first: usize,
    pub second: usize,
}

pub fn duplicates(objects: &[Candidate], symbol_count: usize) -> Vec<Duplicate> {
    let (mut states, mut is_taken) = (vec![State::default(); symbol_count], vec![false; objects.len()]);
    let mut definers: FxHashMap<usize, usize> = FxHashMap::default();
    let mut duplicates: Vec<Duplicate> = Vec::new();
    for (position, object) in objects.iter().enumerate() {
        // Each entry is an object to take, unless the symbol that asked for it has been defined since.
        let mut pending: Vec<(usize, Option<usize>)> = Vec::from_iter((!object.is_member).then_some((position, None)));
        for &(symbol, _) in object.mentions.iter().filter(|&&(_, it)| object.is_member && it != Mention::Needs) {
            states[symbol].offered_by.get_or_insert(position);
            pending.extend(states[symbol].is_needed.then_some((position, Some(symbol))));
        }
        while let Some((next, cause)) = pending.pop() {
            if cause.is_some_and(|symbol| states[symbol].is_defined) || std::mem::replace(&mut is_taken[next], true) {
                continue;
            }
            for &(symbol, mention) in objects[next].mentions.iter().rev() {
                let state = &mut states[symbol];
                if mention == Mention::Needs {
                    state.is_needed = true;
                    pending.extend(state.offered_by.map(|member| (member, Some(symbol))));
                    continue;
                }
                state.is_defined = true;
                if mention == Mention::Defines
                    && let first = *definers.entry(symbol).or_insert(next)
                    && first != next
                    && (objects[first].is_member || objects[next].is_member)
                {
                    duplicates.push(Duplicate { symbol, first, second: next });
                }
            }
        }
    }
    duplicates
}
