//! Explanations as JSON. docs/explain.md describes the fields.

use std::io::{self, Write};

use objwright::Architecture;
use objwright_core::codegen::machine::Class;
use objwright_core::driver::explain::{
    CodeLine, ColoringStep, Explanation, FrameTable, NamedValue, Node, Passing, Region, Round,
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

fn function(it: &Explanation) -> Value {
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
    if !it.listings.is_empty() {
        let line =
            |it: &CodeLine| json!({ "offset": it.offset, "text": it.text, "unwind": it.unwind, "values": it.values });
        object["listings"] = json!(it.listings);
        object["code"] = it.code.iter().map(line).collect();
    }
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
        "input_names": it.input_names,
        "listed_names": it.listed_names,
        "class": it.class.map(|class| if class == Class::Integer { "integer" } else { "float" }),
        "ranges": it.ranges,
        "registers": it.registers,
        "spilled": it.is_spilled,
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
