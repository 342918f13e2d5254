//! Adds up chains of nosplit frames, which must fit in the room that Go's runtime leaves below the stack guard.
//!
//! As in Go's linker, a callee that is indirect, or not known to be nosplit, counts as one with a stack check: it
//! needs only the room to call `morestack`.

use objwright_dwarf::audit::AuditedFunction;
use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::object::Object;
use super::{Finding, Kind};

const LIMIT: u64 = 792;

enum Target {
    /// A nosplit function of the same object.
    Local(usize),
    /// A name, which another object may define as nosplit.
    Named(String),
    /// A callee that checks its stack, or counts as one.
    Checked(String),
}

struct Function {
    name: String,
    file: String,
    frame_size: u64,
    call_size: u64,
    /// Each callee, and whether it is reached by a tail call.
    calls: Vec<(Target, bool)>,
}

#[derive(Default)]
pub struct CallGraph {
    functions: Vec<Function>,
    globals: FxHashMap<String, usize>,
}

/// The most stack that a function and its callees use, and the index of the call that leads there.
#[derive(Clone, Copy)]
struct Depth {
    bytes: u64,
    through: Option<usize>,
}

#[derive(Clone, Copy)]
enum Visit {
    Waiting,
    Active,
    Done(Depth),
}

impl CallGraph {
    pub fn add(&mut self, file: &str, object: &Object, layout: &Layout, audited: &[AuditedFunction]) {
        let noted = audited.iter().filter_map(|function| {
            Some((function, layout.notes.get(&function.range.start).filter(|note| note.nosplit)?))
        });
        let numbers: FxHashMap<u64, usize> =
            noted.clone().map(|(function, _)| function.range.start).zip(self.functions.len()..).collect();
        let name = |address: u64| {
            let defined = layout.locate(address).and_then(|(section, offset)| object.symbol_at(section, offset));
            defined
                .or(layout.outside_symbol(address))
                .map_or("an unnamed function".into(), |symbol| object.symbol_name(symbol))
        };
        for (function, note) in noted {
            let calls = function.calls.iter().map(|call| {
                let target = match call.target.map(|address| (address, numbers.get(&address))) {
                    Some((_, Some(&number))) => Target::Local(number),
                    Some((address, None)) if layout.image.outside.contains(&address) => Target::Named(name(address)),
                    Some((address, None)) => Target::Checked(name(address)),
                    None => Target::Checked("an indirect callee".into()),
                };
                (target, call.is_tail)
            });
            let (frame_size, call_size) = (note.frame_size, layout.image.machine.call_size() as u64);
            self.functions.push(Function {
                name: name(function.range.start),
                file: file.into(),
                frame_size,
                call_size,
                calls: calls.collect(),
            });
        }
        for index in (0..object.symbols.len()).filter(|&index| !object.symbols[index].is_local()) {
            if let Some(&number) = numbers.get(&layout.symbol_address(object, index)) {
                self.globals.entry(object.symbol_name(index)).or_insert(number);
            }
        }
    }

    fn resolve(&self, target: &Target) -> Option<usize> {
        match target {
            Target::Local(number) => Some(*number),
            Target::Named(name) => self.globals.get(name).copied(),
            Target::Checked(_) => None,
        }
    }

    fn finding(&self, kind: Kind, function: usize, cause: String) -> Finding {
        let function = &self.functions[function];
        Finding::new(kind, &function.file, cause).placed(Some(function.name.clone()), None, None)
    }

    pub fn check(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = Vec::new();
        let mut visits = vec![Visit::Waiting; self.functions.len()];
        let mut finished: Vec<usize> = Vec::new();
        for root in 0..self.functions.len() {
            self.visit(root, &mut visits, &mut finished, &mut findings);
        }
        // Callers come first, so that a chain is reported from its top and not again from inside.
        let mut is_reported = vec![false; self.functions.len()];
        for &top in finished.iter().rev() {
            let Visit::Done(Depth { bytes, .. }) = visits[top] else { continue };
            if bytes > LIMIT && !is_reported[top] {
                let chain = self.chain(top, &visits, &mut is_reported);
                let cause = format!("a chain of nosplit frames needs {bytes} bytes, and the limit is {LIMIT}: {chain}");
                findings.push(self.finding(Kind::NosplitOverflow, top, cause));
            }
        }
        findings
    }

    fn visit(&self, root: usize, visits: &mut [Visit], finished: &mut Vec<usize>, findings: &mut Vec<Finding>) {
        let mut path: Vec<(usize, usize)> = Vec::from_iter(matches!(visits[root], Visit::Waiting).then_some((root, 0)));
        let mut has_cycle = false;
        while let Some((current, next_call)) = path.pop() {
            visits[current] = Visit::Active;
            let Some((target, _)) = self.functions[current].calls.get(next_call) else {
                visits[current] = Visit::Done(self.depth(current, visits));
                finished.push(current);
                continue;
            };
            path.push((current, next_call + 1));
            match self.resolve(target).map(|callee| (callee, visits[callee])) {
                Some((callee, Visit::Waiting)) => path.push((callee, 0)),
                Some((callee, Visit::Active)) if !std::mem::replace(&mut has_cycle, true) => {
                    let cycle = path
                        .iter()
                        .map(|&(function, _)| function)
                        .skip_while(|&function| function != callee)
                        .chain([callee]);
                    let names: Vec<&str> = cycle.map(|function| self.functions[function].name.as_str()).collect();
                    findings.push(self.finding(
                        Kind::NosplitRecursion,
                        callee,
                        format!("nosplit functions recurse: {}", names.join(" -> ")),
                    ));
                }
                _ => {}
            }
        }
    }

    fn depth(&self, number: usize, visits: &[Visit]) -> Depth {
        let function = &self.functions[number];
        let through_calls = function.calls.iter().enumerate().map(|(index, (target, is_tail))| {
            let below = match self.resolve(target).map(|callee| visits[callee]) {
                Some(Visit::Done(depth)) => depth.bytes,
                _ => function.call_size,
            };
            let above = if *is_tail { 0 } else { function.frame_size.saturating_add(function.call_size) };
            Depth { bytes: above.saturating_add(below), through: Some(index) }
        });
        through_calls.fold(Depth { bytes: function.frame_size, through: None }, |deepest, depth| {
            if depth.bytes > deepest.bytes { depth } else { deepest }
        })
    }

    /// The deepest chain from `top`, with each function's frame.
    fn chain(&self, top: usize, visits: &[Visit], is_reported: &mut [bool]) -> String {
        const LONGEST_CHAIN: usize = 128;
        let mut links: Vec<String> = Vec::new();
        let mut current = top;
        while links.len() < LONGEST_CHAIN {
            let function = &self.functions[current];
            is_reported[current] = true;
            links.push(format!("{} ({} bytes, in {})", function.name, function.frame_size, function.file));
            let Visit::Done(Depth { through: Some(call), .. }) = visits[current] else { break };
            let (target, _) = &function.calls[call];
            let Some(callee) = self.resolve(target) else {
                links.extend(if let Target::Named(name) | Target::Checked(name) = target {
                    Some(name.clone())
                } else {
                    None
                });
                break;
            };
            current = callee;
        }
        links.join(" -> ")
    }
}
