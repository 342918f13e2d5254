//! Puts the allocator's causes into words and figures.

use super::values::Values;
use crate::codegen::allocate::{CallCosts, Cause, Split, StoreCosts};
use crate::codegen::machine::Place;

#[derive(Clone, Debug, Default)]
pub struct Reason {
    /// One of the few words that docs/explain.md lists.
    pub cause: &'static str,
    pub text: String,
    /// The figures that decided it, each with its name.
    pub costs: Vec<(&'static str, f32)>,
    /// The values that kept their registers, each with its figure for the first of `costs`.
    pub rivals: Vec<(usize, f32)>,
    /// The cause in a few words, for the spill code that is due to it.
    summary: String,
}

impl Reason {
    fn new(cause: &'static str, summary: impl Into<String>, detail: &str, costs: &[(&'static str, f32)]) -> Reason {
        let summary: String = summary.into();
        let text = if detail.is_empty() { summary.clone() } else { format!("{summary}: {detail}") };
        Reason { cause, text, costs: costs.to_vec(), rivals: Vec::new(), summary }
    }
}

/// `call` names the call that the value lives through, if the cause is one.
pub(super) fn of_split(split: &Split, call: &str, has_recipe: bool, values: &Values) -> Reason {
    let pressure = |registers: usize| format!("more values want a register than the {registers} that there are");
    let crosses = format!("it lives through {call}");
    let mut reason = match split.cause {
        Cause::FarthestUse { registers, distance } => {
            let detail = match has_recipe {
                true => "it goes, as its next use is far and it can be recomputed",
                false => "it goes, as its next use is the farthest, allowing for calls and stores",
            };
            Reason::new("pressure", pressure(registers), detail, &[("next use", distance as f32)])
        }
        Cause::CrowdedLoop { registers, distance } => {
            let detail = "the loop starts with those that it uses first, and leaves room for its temporaries";
            Reason::new("pressure", pressure(registers), detail, &[("next use", distance as f32)])
        }
        Cause::LongestInterval { registers, distance } => {
            let detail = if has_recipe { "it goes, as it can be recomputed" } else { "it goes, as it lives longest" };
            Reason::new("pressure", pressure(registers), detail, &[("last use", distance as f32)])
        }
        Cause::NoneFree { registers } => {
            Reason::new("pressure", pressure(registers), "none is free when it arrives", &[])
        }
        Cause::NotCalleeSaved(costs) => not_callee_saved(crosses, costs, split.rivals.len()),
        Cause::CallClobbers if split.is_move => {
            Reason::new("call", crosses, "it moves to a register that the call preserves", &[])
        }
        Cause::CallClobbers if has_recipe => Reason::new("call", crosses, "it can be recomputed afterwards", &[]),
        Cause::CallClobbers => Reason::new("call", crosses, "no register that the call preserves is free", &[]),
        Cause::Constraint => {
            let detail = if split.is_move { "it moves to another" } else { "no other can take it" };
            Reason::new("constraint", "an instruction demands or destroys its register", detail, &[])
        }
        Cause::Borrowed => Reason::new("constraint", "its register was lent for one instruction", "", &[]),
        Cause::Join { loads, need } => Reason::new(
            "join",
            "paths join",
            "loading it on the edges that lack it would cost more than it is likely to save",
            &[("loads on edges", loads), ("chance of a use before a call", need)],
        ),
        Cause::LoopHeader { loads, need, lost } => Reason::new(
            "loop",
            "it is not held around the loop",
            "it would be loaded for more trips than use it before a call",
            &[
                ("loads before the loop", loads),
                ("share of trips that use it", need),
                ("share of trips that call", lost),
            ],
        ),
        Cause::UnusedInLoop => {
            Reason::new("loop", "the loop does not use it", "it is not loaded ahead of the loop", &[])
        }
        Cause::MissingOnEdge => Reason::new("join", "paths join", "one of them does not have it in a register", &[]),
        Cause::Argument { parameter } => {
            let name = &values.list[values.of_register[parameter]].name;
            Reason::new("argument", format!("it becomes {name}, which lives in the same slot"), "", &[])
        }
        Cause::FrameStart => {
            Reason::new("frame", "the frame begins here", "it may now move to a preserved register", &[])
        }
        Cause::Uncolored => Reason::new(
            "uncoloured",
            "an earlier round found no colour for it or for a neighbour",
            "it is now held for less time",
            &[],
        ),
        Cause::Untracked { limit } => {
            let summary = format!("more than {limit} values are live into a block");
            Reason::new("limit", summary, "the rest live in their slots", &[])
        }
    };
    reason.rivals = split.rivals.iter().map(|&(rival, cost)| (values.of_register[rival], cost)).collect();
    if reason.costs.is_empty() && !reason.rivals.is_empty() {
        // Linear scan's rivals came first, whatever their figures.
        let (ranges, at) = (&values.list[values.of_register[split.value]].ranges, split.point.instruction() as u32);
        reason.costs.push(("last use", ranges.last().map_or(0, |&(_, end)| end.saturating_sub(at)) as f32));
    }
    reason
}

fn not_callee_saved(crosses: String, costs: CallCosts, rivals: usize) -> Reason {
    let CallCosts { preserved, benefit, priority, save_cost } = costs;
    let detail = match preserved {
        0 => "calls preserve no register that could hold it".to_owned(),
        _ if benefit == 0.0 => "a preserved register would save nothing".to_owned(),
        _ if rivals < preserved => "saving one more preserved register would cost more than it gains".to_owned(),
        1 => "the one preserved register goes to a value of higher priority".to_owned(),
        _ => format!("the {preserved} preserved registers go to values of higher priority"),
    };
    let costs = [("priority", priority), ("gain from a register", benefit), ("saving a register", save_cost)];
    Reason::new("call", crosses, &detail, &costs)
}

/// Spill code that does `what`, for the reason of its split.
fn due_to(split: Option<Reason>, what: &str) -> Reason {
    match split {
        Some(split) => Reason::new(split.cause, format!("{what}, because {}", split.summary), "", &[]),
        None => Reason::new("join", format!("{what}, because some path has it in no register"), "", &[]),
    }
}

pub(super) fn of_spill(split: Option<Reason>, costs: Option<StoreCosts>, is_colored: bool) -> Reason {
    let what = match costs {
        Some(costs) if costs.once <= costs.at_each_split => "stored once for all its splits",
        Some(_) => "stored at each split",
        None if is_colored => "stored on the way into its block",
        None => "stored where it is defined",
    };
    let costs = costs.iter().flat_map(|it| [("one store", it.once), ("a store at each split", it.at_each_split)]);
    Reason { costs: costs.collect(), ..due_to(split, what) }
}

pub(super) fn of_reload(split: Option<Reason>, to: Place) -> Reason {
    let what = match to {
        Place::Nowhere => "read from its slot by the instruction that uses it",
        Place::Register(_) => "reloaded",
        Place::Slot(_) => "copied to another slot",
    };
    due_to(split, what)
}

pub(super) fn of_recomputation(split: Option<Reason>) -> Reason {
    match split {
        Some(_) => due_to(split, "computed again, which needs no slot"),
        None => Reason::new("constant", "a constant or an address is computed where it is needed", "", &[]),
    }
}

pub(super) fn of_cycle() -> Reason {
    Reason::new("cycle", "moves between registers and slots form a cycle", "it waits in a spare slot", &[])
}
