//! Finds the signatures that an older LLVM passes differently from the platform, so that following it is never silent.

use crate::codegen::context::Context;
use crate::codegen::convention::{Assignment, Part};
use crate::error::Error;
use crate::ir::analysis::ControlFlow;
use crate::ir::{CallFlags, ConventionNumber, Function, Opcode, Parameter};
use crate::options::Abi;

const WARNING: &str = "an `i128` or the argument after it is passed as LLVM 19 or an older one does, unlike gcc and \
                       newer LLVM; `--abi platform` follows them";

pub fn warn_of_disputes(context: &Context, function: &Function, flow: &ControlFlow, warnings: &mut Vec<Error>) {
    if !matches!(context.abi, Abi::Llvm17 | Abi::Llvm19) || (context.machine().abi_conventions)(context.abi).is_empty()
    {
        return;
    }
    let own = &context.header.signature;
    if is_disputed(context, own.convention, (&own.parameters, own.result), own.variadic) {
        warnings.push(Error::at(context.module.symbols[context.header.symbol].position, WARNING));
    }
    if !function.arguments.iter().any(may_be_wide) {
        return;
    }
    let instructions =
        flow.graph.order.iter().flat_map(|&block| function.instructions(block)).map(|&value| &function[value]);
    for instruction in instructions.filter(|it| matches!(it.opcode, Opcode::Call | Opcode::Invoke)) {
        let call = &function.calls[instruction.call()];
        let signature = (&function.arguments[call.arguments.range()], call.result);
        if is_disputed(context, call.convention, signature, call.flags.contains(CallFlags::VARIADIC)) {
            warnings.push(function.origins.locate(Error::at(instruction.origin, WARNING)));
        }
    }
}

fn may_be_wide(parameter: &Parameter) -> bool {
    parameter.ty.is_aggregate() || parameter.ty.bits() > 64
}

fn is_disputed(
    context: &Context,
    number: ConventionNumber,
    signature: (&[Parameter], Parameter),
    is_variadic: bool,
) -> bool {
    // A signature that cannot be dealt at all is refused later.
    let parts = |abi: Abi| -> Option<Vec<Part>> {
        let (mut arguments, mut results) = (Assignment::default(), Assignment::default());
        let convention = context.machine().convention(number, abi).ok()?;
        convention.assign(&context.module.types, signature, is_variadic, (&mut arguments, &mut results)).ok()?;
        Some(arguments.parts)
    };
    signature.0.iter().any(may_be_wide) && parts(Abi::Platform) != parts(context.abi)
}
