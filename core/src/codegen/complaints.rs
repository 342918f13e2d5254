//! What attributes ask to be told of the finished code: calls that were to vanish, and large frames.

use crate::codegen::context::Context;
use crate::codegen::frame::Frame;
use crate::codegen::machine::{Anchor, MachineFunction, Operation};
use crate::error::{Error, Result};
use crate::ir::{Function, Request};

pub fn complain(
    context: &Context,
    (function, code): (&Function, &MachineFunction),
    frame: &Frame,
    warnings: &mut Vec<Error>,
) -> Result<()> {
    let (module, size) = (context.module, frame.depth + frame.red_zone);
    if let Some(limit) = context.header.attributes.number(Request::FrameLimit).filter(|&limit| size > limit) {
        let symbol = &module.symbols[context.header.symbol];
        let message = format!("stack frame size ({size}) exceeds limit ({limit}) in `{}`", symbol.display_name());
        warnings.push(Error::at(symbol.position, message));
    }
    if module.forbidden_callees.is_empty() {
        return Ok(());
    }
    for call in code.blocks.ids().flat_map(|block| code.instructions(block)) {
        if let (Operation::Call | Operation::TailCall, Anchor::Symbol(id) | Anchor::Got(id)) =
            (call.operation, call.anchor)
            && let Some((request, text)) = module.forbidden_callees.get(&id)
        {
            let message = format!(
                "call to `{}`, which is marked `{}`: {text}",
                module.symbols[id].display_name(),
                request.name()
            );
            let complaint = Error::at(call.origin, message);
            match request {
                Request::CallError => return Err(complaint),
                _ => warnings.push(function.origins.locate(complaint)),
            }
        }
    }
    Ok(())
}
