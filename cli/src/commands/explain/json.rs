//! Explanations as JSON. docs/explain.md describes the fields.

use std::io::{self, Write};

use objwright::Architecture;
use objwright_core::codegen::machine::Class;
use objwright_core::driver::explain::{
    ColoringStep, Explanation, FrameTable, NamedValue, Node, Pass, Passing, Region, Remark, Round, SpillStep,
};
use serde_json::{Value, json};

/// Rises when a field changes its meaning or goes.
const VERSION: u32 = 1;

/// One function a line, so that only one is held as JSON at a time.
pub fn write(target: Architecture, functions: &[Explanation], output: &mut dyn Write) -> io::Result<()> {
    write!(output, r#"{{"version":{VERSION},"target":"{}","functions":["#, target.triple())?;
    for (index, explanation) in functions.iter().enumerate() {
        write!(output, "{}\n{}", if index == 0 { "" } else { "," }, function(explanation))?;
    }
    writeln!(output, "]}}")
}

pub fn function(it: &Explanation) -> Value {
    let by_class = |[integer, float]: [usize; 2]| json!({ "integer": integer, "float": float });
    let mut object = json!({
        "name": it.name,
        "convention": it.convention,
        "arguments": Value::from_iter(it.arguments.iter().map(passing)),
        "result": it.result.as_ref().map(passing),
        "frame": frame(&it.frame),
        "allocation": {
            "allocator": if it.rounds.is_empty() { "linear-scan" } else { "coloring" },
            "pressure": by_class(it.pressure),
            "registers": by_class(it.registers),
            "spills": it.statistics.spills,
            "reloads": it.statistics.reloads,
            "recomputed": it.statistics.recomputed,
            "moves_coalesced": it.statistics.moves_coalesced,
            "moves_left": it.statistics.moves_left,
        },
    });
    object["values"] = it.values.iter().map(value).collect();
    object["rounds"] = it.rounds.iter().map(round).collect();
    object["spill_steps"] = it.spill_steps.iter().map(spill_step).collect();
    object["passes"] = it.passes.iter().map(pass).collect();
    object
}

fn passing(it: &Passing) -> Value {
    json!({ "type": it.ty, "places": it.places })
}

fn frame(it: &FrameTable) -> Value {
    let region = |it: &Region| json!({ "kind": it.kind, "offset": it.offset, "size": it.size, "name": it.name, "values": it.values });
    json!({
        "size": it.size,
        "frame_pointer": it.has_frame_pointer,
        "frame_pointer_reason": it.frame_pointer_reason,
        "realignment": it.realignment,
        "red_zone": it.red_zone,
        "shrink_wrapped": it.is_shrink_wrapped,
        "regions": Value::from_iter(it.regions.iter().map(region)),
    })
}

fn value(it: &NamedValue) -> Value {
    json!({
        "name": it.name,
        "input_names": it.input_names,
        "listed_names": it.listed_names,
        "class": it.class.map(|class| if class == Class::Integer { "integer" } else { "float" }),
        "ranges": it.ranges,
        "registers": it.registers,
        "spilled": it.is_spilled(),
        "slots": Value::from_iter(it.slots.iter().map(|slot| format!("{slot:?}"))),
        "parts": it.parts,
        "replaced_by": it.replaced_by,
    })
}

fn round(it: &Round) -> Value {
    let node = |it: &Node| json!({ "value": it.value, "cost": it.cost, "register": it.register });
    let step =
        |it: &ColoringStep| json!({ "action": it.action, "node": it.node, "into": it.into, "register": it.register });
    let mut object = json!({ "edges": it.edges, "moves": it.moves });
    object["nodes"] = it.nodes.iter().map(node).collect();
    object["steps"] = it.steps.iter().map(step).collect();
    object
}

fn pass(it: &Pass) -> Value {
    let remark = |it: &Remark| json!({ "text": it.text, "value": it.value, "block": it.block, "line": it.line });
    json!({ "name": it.name, "remarks": Value::from_iter(it.remarks.iter().map(remark)) })
}

fn spill_step(it: &SpillStep) -> Value {
    let cost = |&(name, cost): &(&str, f32)| json!({ "name": name, "cost": cost });
    let rival = |&(value, cost): &(usize, f32)| json!({ "value": value, "cost": cost });
    json!({
        "action": it.action.name(),
        "value": it.value,
        "block": it.block,
        "instruction": it.instruction,
        "line": it.line,
        "frequency": it.frequency,
        "register": it.register,
        "slot": it.slot.map(|slot| format!("{slot:?}")),
        "cause": it.reason.cause,
        "reason": it.reason.text,
        "split": it.split,
        "costs": Value::from_iter(it.reason.costs.iter().map(cost)),
        "rivals": Value::from_iter(it.reason.rivals.iter().map(rival)),
        "live": it.live,
        "live_count": it.live_count,
    })
}
