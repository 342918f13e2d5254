//! The last round's interference graph, for Graphviz.

use std::collections::BTreeSet;
use std::io::{self, Write};

use objwright_core::driver::explain::Explanation;

/// For use inside quotes. Graphviz gives backslashes and entities a meaning in a label.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, "\u{fffd}")
}

pub fn write(function: &Explanation, output: &mut dyn Write) -> io::Result<()> {
    let Some(round) = function.rounds.last() else { return Ok(()) };
    writeln!(output, "graph {{\n  label=\"{}\" layout=neato overlap=false", escape(&function.name))?;
    writeln!(output, "  node [style=filled fontname=monospace]\n  edge [color=gray60]")?;
    let registers: BTreeSet<&String> = round.nodes.iter().filter_map(|node| node.register.as_ref()).collect();
    for (index, node) in round.nodes.iter().enumerate() {
        let value = &function.values[node.value];
        let color = match registers.iter().position(|&register| Some(register) == node.register.as_ref()) {
            Some(rank) => format!("{:.3} 0.35 1", rank as f32 / registers.len() as f32),
            None => "white".to_owned(),
        };
        let register = node.register.as_deref().unwrap_or("none");
        let (remark, shape) = if value.is_spilled() { (", spilled", "doubleoctagon") } else { ("", "ellipse") };
        let label = format!("{}\\n{register}{remark}", escape(&value.name));
        writeln!(output, "  n{index} [label=\"{label}\" fillcolor=\"{color}\" shape={shape}]")?;
    }
    for (first, second) in &round.edges {
        writeln!(output, "  n{first} -- n{second}")?;
    }
    for &(first, second, _) in &round.moves {
        let is_saved = round.nodes[first as usize].register == round.nodes[second as usize].register;
        writeln!(output, "  n{first} -- n{second} [style=dashed color={}]", if is_saved { "blue" } else { "red" })?;
    }
    writeln!(output, "}}")
}
