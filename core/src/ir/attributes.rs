//! The function attributes and module flags that change the code.

use std::sync::Arc;

use crate::options::{CodeModel, FramePointer};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FunctionFlags: u64 {
        const NO_UNWIND = 1;
        const NO_RETURN = 1 << 1;
        const RETURNS_TWICE = 1 << 2;
        const COLD = 1 << 3;
        const OPTIMIZE_NONE = 1 << 4;
        /// `optsize` or `minsize`.
        const OPTIMIZE_SIZE = 1 << 5;
        const NO_RED_ZONE = 1 << 6;
        const NAKED = 1 << 7;
        const NON_LAZY_BIND = 1 << 8;
        const NO_BUILTIN = 1 << 9;
        const NO_JUMP_TABLES = 1 << 10;
        const NO_TAIL_CALLS = 1 << 11;
        /// `"stackrealign"`: the stack may arrive misaligned.
        const REALIGN_STACK = 1 << 12;
        const NO_IMPLICIT_FLOAT = 1 << 13;
        const PROTECT_STACK = 1 << 14;
        const PROTECT_STACK_STRONG = 1 << 15;
        const PROTECT_STACK_ALWAYS = 1 << 16;
        /// `"probe-stack"="inline-asm"`.
        const PROBE_STACK = 1 << 17;
        const NO_CONTROL_FLOW_CHECK = 1 << 18;
        /// `"branch-target-enforcement"`, from the function or else the module.
        const BRANCH_TARGETS = 1 << 19;
        /// `"sign-return-address"` of `non-leaf` or `all`, from the function or else the module.
        const SIGN_RETURN_ADDRESS = 1 << 20;
        const SIGN_LEAF_RETURN_ADDRESS = 1 << 21;
        const SIGN_WITH_B_KEY = 1 << 22;
        const SPLIT_STACK = 1 << 23;
        /// `"nosplit"`: a Go function with no stack check.
        const NO_SPLIT = 1 << 24;
        /// `"fentry-call"`: `__fentry__` is called before anything else.
        const ENTRY_CALL = 1 << 32;
        /// `fn_ret_thunk_extern`.
        const RETURN_THUNK = 1 << 33;
        const SHADOW_CALL_STACK = 1 << 34;
        /// `"zero-call-used-regs"`: the registers that a call may change are cleared on the way out.
        const CLEAR_REGISTERS = 1 << 35;
        const CLEAR_ONLY_USED = 1 << 36;
        const CLEAR_ONLY_INTEGERS = 1 << 37;
        const CLEAR_ONLY_ARGUMENTS = 1 << 38;
        /// A call to it must follow rules that we do not implement.
        const UNCALLABLE = 1 << 39;

        /// `"guard_nocf"`, of a call.
        const UNGUARDED = 1 << 47;

        // The rest are for the optimiser.
        const NO_INLINE = 1 << 48;
        const ALWAYS_INLINE = 1 << 49;
        const INLINE_HINT = 1 << 50;
        /// `noduplicate` or `convergent`.
        const NO_DUPLICATE = 1 << 51;
        const STRICT_FLOAT = 1 << 52;
        const WILL_RETURN = 1 << 53;
        /// A loop with no effect ends.
        const MUST_PROGRESS = 1 << 54;
        const NO_READ = 1 << 55;
        const NO_WRITE = 1 << 56;
        /// Of the memory that the module can see, it reaches only what its arguments point to.
        const ARGUMENT_MEMORY = 1 << 57;
        const NULL_IS_VALID = 1 << 58;
        /// Of a call: a `new` or `delete` expression, which may be left out.
        const BUILTIN = 1 << 59;
        /// `"no-builtin-NAME"`, for any name.
        const SOME_NO_BUILTIN = 1 << 60;
    }
}

impl FunctionFlags {
    /// What only some targets have.
    pub const TARGET_HARDENING: FunctionFlags =
        Self::ENTRY_CALL.union(Self::RETURN_THUNK).union(Self::SHADOW_CALL_STACK);
    pub const TARGET_HARDENING_NAMES: [(FunctionFlags, &str); 3] = [
        (Self::ENTRY_CALL, "\"fentry-call\""),
        (Self::RETURN_THUNK, "fn_ret_thunk_extern"),
        (Self::SHADOW_CALL_STACK, "shadowcallstack"),
    ];
}

/// A string attribute that few functions have, and whose value is read where it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    EntryHook,
    ExitHook,
    /// As `EntryHook`, but only for the copy of the function that is not inlined.
    LateEntryHook,
    LateExitHook,
    /// How many no-operations open the function, for a tracer to overwrite.
    EntryPadding,
    /// The same, before its symbol.
    PrefixPadding,
    /// The section that lists where those are.
    PaddingSection,
    /// The size of frame above which to warn.
    FrameLimit,
    /// What to say of a call to the function.
    CallError,
    CallWarning,
    /// Of a trap: what to call instead.
    TrapFunction,
}

impl Request {
    pub const NAMES: [(Request, &str); 11] = [
        (Request::EntryHook, "instrument-function-entry"),
        (Request::ExitHook, "instrument-function-exit"),
        (Request::LateEntryHook, "instrument-function-entry-inlined"),
        (Request::LateExitHook, "instrument-function-exit-inlined"),
        (Request::EntryPadding, "patchable-function-entry"),
        (Request::PrefixPadding, "patchable-function-prefix"),
        (Request::PaddingSection, "patchable-function-entry-section"),
        (Request::FrameLimit, "warn-stack-size"),
        (Request::CallError, "dontcall-error"),
        (Request::CallWarning, "dontcall-warn"),
        (Request::TrapFunction, "trap-func-name"),
    ];

    pub fn name(self) -> &'static str {
        Request::NAMES[self as usize].1
    }
}

impl Attributes {
    /// Whether both name the same processor and features, in the same words.
    pub fn has_features_of(&self, other: &Attributes) -> bool {
        self.cpu == other.cpu && self.features == other.features
    }

    pub fn request(&self, wanted: Request) -> Option<&Arc<str>> {
        self.requests.iter().rfind(|(request, _)| *request == wanted).map(|(_, value)| value)
    }

    pub fn number(&self, request: Request) -> Option<u32> {
        self.request(request)?.parse().ok()
    }
}

/// Cheap to clone, since many functions share one attribute group.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub flags: FunctionFlags,
    pub frame_pointer: FramePointer,
    /// `alignstack`, or 0.
    pub stack_alignment: u32,
    /// `"stack-probe-size"`.
    pub probe_interval: Option<u32>,
    /// `"stack-protector-buffer-size"`.
    pub protected_buffer_size: Option<u32>,
    pub cpu: Option<Arc<str>>,
    pub features: Option<Arc<str>>,
    pub requests: Vec<(Request, Arc<str>)>,
}

#[derive(Clone, Debug, Default)]
pub struct ModuleFlags {
    /// `PIE Level`: the code is for an executable.
    pub executable: bool,
    /// `SemanticInterposition`: another module may replace a function that is not `dso_local` by a different one.
    pub semantic_interposition: bool,
    /// `RtLibUseGOT`: runtime functions are called through the GOT.
    pub runtime_through_got: bool,
    /// `cf-protection-branch`.
    pub protect_branches: bool,
    /// `cf-protection-return`.
    pub protect_returns: bool,
    /// `branch-target-enforcement`.
    pub branch_targets: bool,
    /// `sign-return-address`.
    pub sign_return_address: bool,
    /// The major version of the LLVM that wrote the module, if anything tells.
    pub llvm_version: Option<u32>,
    /// `indirect_branch_cs_prefix`: a branch to a thunk is long enough to be overwritten by a fence and the branch.
    pub pads_thunk_branches: bool,
    /// `guarded-control-stack`.
    pub guarded_stack: bool,
    /// `!llvm.dependent-libraries`.
    pub libraries: Vec<Box<[u8]>>,
    /// `!llvm.commandline`.
    pub command_lines: Vec<Box<[u8]>>,
    /// `Dwarf Version`.
    pub dwarf_version: Option<u16>,
    /// `cfguard` of 1 or 2: the object lists the valid targets of indirect calls.
    pub lists_call_targets: bool,
    /// `cfguard` of 2: indirect calls are verified too.
    pub guards_calls: bool,
    /// `ehcontguard`.
    pub guards_continuations: bool,
    /// `!llvm.linker.options`.
    pub linker_options: Vec<Box<[u8]>>,
    /// `Code Model`.
    pub code_model: CodeModel,
    /// `Large Data Threshold`.
    pub large_data_threshold: Option<u64>,
    /// `override-stack-alignment`: what the stack pointer is a multiple of at calls.
    pub stack_alignment: Option<u32>,
    pub stack_guard: StackGuard,
    /// `!hipe.literals`.
    pub hipe_literals: Vec<(String, i64)>,
}

/// Where the stack protector finds its secret: the module flags `stack-protector-guard…`. What is left out is as the
/// platform has it.
#[derive(Clone, Debug, Default)]
pub struct StackGuard {
    /// `global`, `tls` or `sysreg`.
    pub kind: Option<String>,
    pub register: Option<String>,
    pub offset: Option<i32>,
    pub symbol: Option<String>,
}
