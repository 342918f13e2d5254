//! The size of each frame, in the format of gcc's `-fstack-usage`.

use std::fmt::Write;

use crate::error::Result;
use crate::image::CompiledFunction;
use crate::image::debug::ScopeId;
use crate::ir::Module;
use crate::ir::debug::{DebugSource, Nodes};

pub fn stack_usage(module: &Module, functions: &[CompiledFunction], debug: Option<&dyn DebugSource>) -> Result<String> {
    let mut report = String::new();
    for (header, function) in module.functions.iter().zip(functions).filter(|(_, function)| function.alignment != 0) {
        let subprogram = function.debug.as_ref().map(|description| description.scopes[ScopeId::FUNCTION].node);
        let place = match debug.map(Nodes::new).zip(subprogram) {
            Some((nodes, id)) => {
                let head = nodes.subprogram(id)?.head;
                format!("{}:{}", String::from_utf8_lossy(&nodes.file(head.file)?.name), head.line)
            }
            None => String::from_utf8_lossy(module.source_filename.as_deref().unwrap_or_default()).into_owned(),
        };
        let (name, frame) = (module.symbols[header.symbol].display_name(), function.frame);
        _ = writeln!(
            report,
            "{place}:{name}\t{}\t{}",
            frame.size,
            if frame.is_variable { "dynamic" } else { "static" }
        );
    }
    Ok(report)
}
