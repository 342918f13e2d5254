//! The page: one file with its style, its script and the data that the script draws.
//!
//! The script puts the data's strings nowhere but in text nodes. What the page has beyond `--json` is its own affair,
//! and no format.

use std::io::{self, Write};

use objwright::Architecture;
use objwright_core::driver::explain::{CodeLine, Explanation, Line, Mention};
use serde_json::{Value, json};

use super::json;

/// They share one scope, and each uses only those before it until the last one starts the page.
const SCRIPTS: [&str; 10] = [
    include_str!("rows.js"),
    include_str!("choice.js"),
    include_str!("listings.js"),
    include_str!("results.js"),
    include_str!("pane.js"),
    include_str!("layout.js"),
    include_str!("finder.js"),
    include_str!("menu.js"),
    include_str!("address.js"),
    include_str!("main.js"),
];

pub fn write(target: Architecture, functions: &[Explanation], output: &mut dyn Write) -> io::Result<()> {
    write!(output, include_str!("page.html"), style = include_str!("page.css"))?;
    let names = |it: &Explanation| {
        let readable = objwright_elf::relink::demangle(&it.name);
        json!({ "name": it.name, "readable": readable.as_ref().unwrap_or(&it.name) })
    };
    let index = json!({ "target": target.triple(), "functions": Value::from_iter(functions.iter().map(names)) });
    write_data("index", &index, output)?;
    // Each function is parsed when it is shown.
    for (number, explanation) in functions.iter().enumerate() {
        write_data(&format!("function{number}"), &function(explanation), output)?;
    }
    writeln!(output, "<script>\n\"use strict\";\n{}</script>\n</body>\n</html>", SCRIPTS.join("\n"))
}

fn write_data(id: &str, data: &Value, output: &mut dyn Write) -> io::Result<()> {
    // A `<` can only be in a string, where it might end the script.
    let data = data.to_string().replace('<', "\\u003c");
    writeln!(output, r#"<script type="application/json" id="{id}">{data}</script>"#)
}

fn function(it: &Explanation) -> Value {
    let mut object = json::function(it);
    object["input"] = json!(it.input);
    object["first_line"] = json!(it.first_line);
    for (index, pass) in it.passes.iter().enumerate() {
        object["passes"][index]["machine"] = json!(pass.leaves_machine_ir);
        if let Some(listing) = &pass.listing {
            object["passes"][index]["listing"] = listing.iter().map(line).collect();
        }
    }
    let code = |it: &CodeLine| json!({ "offset": it.offset, "unwind": it.unwind, "line": line(&it.line) });
    object["code"] = it.code.iter().map(code).collect();
    object
}

/// An array, since lines are most of the page.
fn line(it: &Line) -> Value {
    let role = |mention: Mention| match mention {
        Mention::Use => 0,
        Mention::Definition => 1,
        Mention::Store => 2,
        Mention::Reload => 3,
        Mention::Recomputation => 4,
    };
    let mentions: Vec<[usize; 2]> = it.mentions.iter().map(|&(value, mention)| [value, role(mention)]).collect();
    json!([it.text, it.key, it.origin, mentions, it.slot.map(|slot| format!("{slot:?}"))])
}
