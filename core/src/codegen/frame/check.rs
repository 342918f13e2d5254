//! The checks by which a function on a growable stack makes room for its frame: Go's, HiPE's and libgcc's.
//!
//! A check runs before the prologue, and its slow path, which lies after the function's code, has no frame either.

use super::Frame;
use crate::codegen::context::Context;
use crate::codegen::machine::{Anchor, GoRules, MachineFunction, Operation};
use crate::error::{Error, Result};
use crate::ir::{ConventionNumber, FunctionFlags, ParameterFlags, SymbolId};

/// Where a goroutine keeps its stack guard.
pub const GO_GUARD_OFFSET: i32 = 16;
/// How far a frame may reach below the guard.
const GO_SMALL_FRAME: u32 = 128;
/// For a larger frame, the subtraction from the stack pointer might wrap round.
const GO_BIG_FRAME: u32 = 4096;
/// What libgcc keeps free below the limit of a segment.
const SEGMENT_SLACK: u32 = 256;

#[derive(Clone, Copy, Debug)]
pub struct StackCheck {
    /// The address that is compared with the limit lies this far below the stack pointer.
    pub distance: u32,
    /// What the slow path calls.
    pub grow: SymbolId,
    pub kind: CheckKind,
}

#[derive(Clone, Copy, Debug)]
pub enum CheckKind {
    Go {
        rules: &'static GoRules,
        may_wrap: bool,
    },
    /// The limit lies at this offset in the process's record.
    Hipe {
        limit: i32,
    },
    Segmented {
        frame: u32,
        arguments: u32,
        has_static_chain: bool,
    },
}

impl Frame {
    pub(super) fn plan_check(&self, context: &Context, function: &MachineFunction) -> Result<Option<StackCheck>> {
        let convention = context.convention;
        let size = self.depth - context.machine().return_address_size() + self.plan.realign.unwrap_or(0);
        let has_nest = || context.header.signature.parameters.iter().any(|it| it.flags.contains(ParameterFlags::NEST));
        if context.has(FunctionFlags::SPLIT_STACK) {
            let problem = match () {
                () if !context.machine().has_split_stacks => "on this target",
                () if context.header.signature.variadic => "in a variadic function",
                () if function.needs.dynamic_stack => "with an `alloca` of variable size",
                () if !convention.is_ordinary => "under this calling convention",
                () => {
                    let arguments = function.needs.incoming_size;
                    let kind = CheckKind::Segmented { frame: size, arguments, has_static_chain: has_nest() };
                    let distance = if size < SEGMENT_SLACK { 0 } else { size };
                    return Ok(Some(StackCheck { distance, grow: context.runtime_function("__morestack"), kind }));
                }
            };
            return Err(Error::unsupported(format!("`\"split-stack\"` is not supported {problem}")));
        }
        if let Some(rules) = convention.go {
            if context.has(FunctionFlags::NO_SPLIT) || !function.needs.makes_calls && size < GO_SMALL_FRAME {
                return Ok(None);
            }
            let grow =
                context.runtime_function(if has_nest() { "runtime.morestack" } else { "runtime.morestack_noctxt" });
            let kind = CheckKind::Go { rules, may_wrap: size > GO_BIG_FRAME };
            return Ok(Some(StackCheck { distance: size.saturating_sub(GO_SMALL_FRAME), grow, kind }));
        }
        if convention.number == ConventionNumber::HIPE { hipe_check(context, function, size) } else { Ok(None) }
    }
}

/// Every function may use `AMD64_LEAF_WORDS` without a check, so one that calls another must leave that many.
fn hipe_check(context: &Context, function: &MachineFunction, size: u32) -> Result<Option<StackCheck>> {
    let literal = |name: &str| -> Result<i32> {
        let found = context.module.flags.hipe_literals.iter().find(|(listed, _)| listed == name);
        let value = found.map(|&(_, value)| value as i32).filter(|value| (0..1 << 24).contains(value));
        value.ok_or_else(|| Error::new(format!("a HiPE function needs `{name}` in `!hipe.literals`, below 2^24")))
    };
    let (free, limit) = (8 * literal("AMD64_LEAF_WORDS")? as u32, literal("P_NSP_LIMIT")?);
    if function.needs.dynamic_stack {
        return Err(Error::new("a HiPE function cannot have an `alloca` of variable size"));
    }
    // Built-in functions run on another stack, and HiPE's runtime tells them by their names.
    let calls_erlang = function.instructions.iter().any(|call| match (call.operation, call.anchor) {
        (Operation::Call, Anchor::Symbol(callee) | Anchor::Got(callee)) => {
            let name = context.module.symbols[callee].display_name();
            name.contains(['.', '_']) && !name.contains("erlang.") && !name.contains("bif_")
        }
        _ => false,
    });
    let distance = size + function.needs.incoming_size + 8 + if calls_erlang { free.saturating_sub(8) } else { 0 };
    let check =
        || StackCheck { distance, grow: context.runtime_function("inc_stack_0"), kind: CheckKind::Hipe { limit } };
    Ok((distance > free).then(check))
}
