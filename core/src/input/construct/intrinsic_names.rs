//! What each `llvm.*` name means. A name is looked up once, at its declaration.

use super::TargetTable;
use super::vector_intrinsics::VectorIntrinsic;
use crate::ir::{CallFlags, MachineState, MathFunction, Opcode, Reduction, TrapKind, Type};

/// The types of one of a target's own intrinsics.
#[derive(Clone, Copy, Debug)]
pub struct IntrinsicSignature {
    pub result: Type,
    pub parameters: &'static [Type],
    /// The places of the operands that must be constants.
    pub immediates: &'static [usize],
}

#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// One instruction, with the call's operands and this `detail`.
    Operation(Opcode, u8),
    /// The same, with metadata operands and an effect on the floating-point state.
    Constrained(Opcode, u8),
    /// `constrained.fcmp`, or `fcmps` when it signals.
    ConstrainedCompare {
        signals: bool,
    },
    /// A promise or hint with no result.
    Nothing,
    /// Gives its first operand.
    Identity,
    /// Gives this constant.
    Constant(u8),
    Debug(DebugRecord),
    Lifetime(Opcode),
    Memory {
        opcode: Opcode,
        inline: bool,
    },
    Masked {
        stores: bool,
    },
    Expect,
    IsConstant,
    ObjectSize,
    TypeSelector,
    LoadRelative,
    PointerMask,
    ClearCache,
    ReadRegister,
    WriteRegister,
    SetJump,
    LongJump,
    /// This inline assembly, with these constraints.
    Assembled(&'static str, &'static str),
    ReverseVector,
    Vector(VectorIntrinsic),
    /// Stays a call, with this flag.
    Patch(CallFlags),
    Statepoint,
    /// `gc.result` or `gc.relocate`.
    Projection,
    Target(u32, IntrinsicSignature),
    Builtin(u32),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DebugRecord {
    Value,
    Declare,
    Assign,
    Label,
}

impl DebugRecord {
    pub fn from_name(name: &[u8]) -> Option<DebugRecord> {
        Some(match name {
            b"value" => DebugRecord::Value,
            b"declare" | b"addr" | b"declare_value" => DebugRecord::Declare,
            b"assign" => DebugRecord::Assign,
            b"label" => DebugRecord::Label,
            _ => return None,
        })
    }
}

impl Intrinsic {
    /// `name` begins with `llvm.`.
    pub fn find(target: &TargetTable, name: &[u8]) -> Intrinsic {
        let name = std::str::from_utf8(&name["llvm.".len()..]).unwrap_or_default();
        if let Some(own) = (target.find_intrinsic)(name) {
            return own;
        }
        let end = name.match_indices('.').map(|(dot, _)| dot).find(|&dot| is_type_suffix(&name[dot + 1..]));
        Intrinsic::generic(&name[..end.unwrap_or(name.len())]).unwrap_or(Intrinsic::Unknown)
    }

    fn generic(name: &str) -> Option<Intrinsic> {
        use Intrinsic::*;
        let state = |state: MachineState| Operation(Opcode::ReadState, state as u8);
        if let Some(record) = name.strip_prefix("dbg.") {
            return DebugRecord::from_name(record.as_bytes()).map(Debug);
        } else if let Some(name) = name.strip_prefix("vector.reduce.") {
            return Some(Operation(Opcode::Reduce, Reduction::from_keyword(name.as_bytes())? as u8));
        } else if let Some(name) = name.strip_prefix("experimental.constrained.") {
            return match name {
                "fcmp" | "fcmps" => Some(ConstrainedCompare { signals: name == "fcmps" }),
                "frem" => Some(Constrained(Opcode::Math, MathFunction::Fmod as u8)),
                "fadd" | "fsub" | "fmul" | "fdiv" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp" | "sitofp" => {
                    Opcode::from_keyword(name.as_bytes()).map(|opcode| Constrained(opcode, 0))
                }
                _ => operation(name)
                    .filter(|(opcode, _)| matches!(opcode, Opcode::Math | Opcode::SquareRoot | Opcode::MultiplyAdd))
                    .map(|(opcode, detail)| Constrained(opcode, detail)),
            };
        }
        Some(match name {
            "assume"
            | "codeview.annotation"
            | "donothing"
            | "experimental.noalias.scope.decl"
            | "fake.use"
            | "invariant.end"
            | "pseudoprobe"
            | "sideeffect"
            | "va_end"
            | "var.annotation" => Nothing,
            "annotation"
            | "arithmetic.fence"
            | "expect.with.probability"
            | "launder.invariant.group"
            | "ptr.annotation"
            | "ssa.copy"
            | "strip.invariant.group"
            | "threadlocal.address" => Identity,
            "invariant.start" | "get.dynamic.area.offset" => Constant(0),
            "allow.runtime.check" | "allow.ubsan.check" | "experimental.widenable.condition" => Constant(1),
            "lifetime.start" => Lifetime(Opcode::LifetimeStart),
            "lifetime.end" => Lifetime(Opcode::LifetimeEnd),
            "memcpy" | "memcpy.inline" => Memory { opcode: Opcode::MemoryCopy, inline: name != "memcpy" },
            "memset" | "memset.inline" => Memory { opcode: Opcode::MemorySet, inline: name != "memset" },
            "memmove" => Memory { opcode: Opcode::MemoryMove, inline: false },
            "masked.load" | "masked.gather" => Masked { stores: false },
            "masked.store" | "masked.scatter" => Masked { stores: true },
            "expect" => Expect,
            "is.constant" => IsConstant,
            "objectsize" => ObjectSize,
            "eh.typeid.for" => TypeSelector,
            "load.relative" => LoadRelative,
            "ptrmask" => PointerMask,
            "clear_cache" => ClearCache,
            "read_register" | "read_volatile_register" => ReadRegister,
            "write_register" => WriteRegister,
            "eh.sjlj.setjmp" => SetJump,
            "eh.sjlj.longjmp" => LongJump,
            "vector.reverse" | "experimental.vector.reverse" => ReverseVector,
            "experimental.gc.statepoint" => Statepoint,
            "experimental.gc.result" | "experimental.gc.relocate" => Projection,
            "experimental.stackmap" => Patch(CallFlags::STACK_MAP),
            "experimental.patchpoint" | "experimental.patchpoint.void" => Patch(CallFlags::PATCH_POINT),
            "trap" => Operation(Opcode::Trap, TrapKind::Abort as u8),
            "debugtrap" => Operation(Opcode::Trap, TrapKind::Debug as u8),
            "ubsantrap" => Operation(Opcode::Trap, TrapKind::Sanitizer as u8),
            "thread.pointer" => state(MachineState::ThreadPointer),
            "readcyclecounter" => state(MachineState::CycleCounter),
            "get.rounding" | "flt.rounds" => state(MachineState::RoundingMode),
            "addressofreturnaddress" => state(MachineState::AddressOfReturnAddress),
            "sponentry" | "eh.dwarf.cfa" => state(MachineState::CallerStackPointer),
            "stackguard" => state(MachineState::StackGuard),
            _ => match operation(name) {
                Some((opcode, detail)) => Operation(opcode, detail),
                None => Vector(VectorIntrinsic::named(name)?),
            },
        })
    }
}

fn operation(name: &str) -> Option<(Opcode, u8)> {
    Opcode::from_intrinsic(name.as_bytes()).map(|opcode| (opcode, 0)).or_else(|| {
        let function = MathFunction::ALL[1..].iter().find(|function| function.intrinsic() == name)?;
        Some((Opcode::Math, *function as u8))
    })
}

/// Whether this is how LLVM spells a type in the name of an overloaded intrinsic.
fn is_type_suffix(text: &str) -> bool {
    let after =
        |prefix: &&str| text.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    ["i", "f", "bf", "p", "v", "a"].iter().any(after) || text.starts_with("s_") || text.starts_with("sl_")
}
