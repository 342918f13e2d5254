//! What the shared passes know of a platform's loader, unwinder and runtime libraries.

use crate::image::{Register, RegisterSet};

pub struct PlatformRules {
    pub addressing: Addressing,
    /// The unwinder knows a prologue only at the start of a function, and an epilogue by its instructions. It takes
    /// a return address for what it points to, and not for the call before it.
    pub unwinder_reads_code: bool,
    /// The stack grows only page by page, so every large frame must be probed.
    pub probe_routine: Option<ProbeRoutine>,
    pub stack_guard: StackGuard,
    pub call_guard: Option<CallGuard>,
    /// The width of C's `long`.
    pub long_bits: u32,
    /// The compiler's runtime takes and returns an `i128` as it would a vector.
    pub runtime_takes_vectors: bool,
    /// The runtime has conversions for `half`, and all its versions pass that type as we do.
    pub runtime_converts_half: bool,
}

/// Which symbols may lie in another module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// Any that is not `dso_local`, even one defined here. Calls reach them through stubs that the linker makes.
    Preemptible,
    /// Those that say `dllimport`.
    DeclaredImports,
    /// Those, and any variable that is neither defined here nor `dso_local`.
    AutomaticImports,
}

/// Touches each page of so many bytes below the stack pointer, and does not move it.
pub struct ProbeRoutine {
    pub name: &'static str,
    pub clobbers: RegisterSet,
}

pub struct StackGuard {
    /// Holds the secret. Without one, the target knows where it is.
    pub variable: Option<&'static str>,
    /// Ends the program.
    pub failure: &'static str,
    /// `failure` is given what was found in place of the secret.
    pub failure_takes_value: bool,
}

/// Variables through which indirect calls are verified, if the module asks for that.
pub struct CallGuard {
    /// Points to a function that takes the callee, and returns if it is a valid one.
    pub check: &'static str,
    /// Points to code that also jumps to the callee, which it finds in `register`.
    pub dispatch: &'static str,
    pub register: Register,
}
