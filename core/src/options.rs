//! What a user can ask of a compilation.

use std::num::NonZeroUsize;
use std::path::PathBuf;

pub use crate::triple::Architecture;
use crate::triple::{Platform, Target};

/// How hard to work on the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptLevel {
    /// Compile as fast as possible.
    O0,
    /// The full back end without the optimiser, for IR that is already optimised.
    O1,
    /// Optimise first: the best code from a front end's own IR.
    #[default]
    O2,
}

/// A register allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allocator {
    /// Graph colouring, which makes the better code.
    Coloring,
    /// One pass with no graph, which is faster.
    LinearScan,
}

/// Which functions keep a frame pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FramePointer {
    /// Every function.
    All,
    /// Those that make calls.
    NonLeaf,
    /// Only those whose frames cannot do without one.
    #[default]
    None,
}

/// What the object will be linked into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationModel {
    /// An executable at a fixed address.
    Static,
    /// Anything, shared libraries included.
    #[default]
    Pic,
    /// Any executable.
    Pie,
}

/// How far apart code and static data may lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CodeModel {
    /// AArch64: all within 1 MiB, at any address that is a multiple of four.
    Tiny,
    /// All within 2 GiB, or on AArch64 4 GiB.
    #[default]
    Small,
    /// x86-64: all in the highest 2 GiB.
    Kernel,
    /// x86-64: as `Small`, but large variables may lie anywhere.
    Medium,
    /// Anything may lie anywhere.
    Large,
}

impl CodeModel {
    /// In LLVM's numbering.
    pub(crate) const ALL: [CodeModel; 5] =
        [CodeModel::Tiny, CodeModel::Small, CodeModel::Kernel, CodeModel::Medium, CodeModel::Large];

    pub(crate) fn name(self) -> &'static str {
        ["tiny", "small", "kernel", "medium", "large"][self as usize]
    }
}

/// Whose reading of the C ABI to follow.
///
/// They differ in two places. On x86-64, an `i128` that meets a single free register goes on the stack, and the
/// platform gives that register to a later argument. On AArch64 the platform passes `nest` in `x18`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// The platform's, as in gcc and today's rustc.
    #[default]
    Platform,
    /// That of the LLVM that wrote the module. Where nothing in the module tells, the platform's.
    Producer,
    /// Up to LLVM 17, such an `i128` is divided between the register and the stack. It gets a warning.
    Llvm17,
    /// LLVM 18 and 19 leave the register unused. That gets a warning too.
    Llvm19,
    /// From LLVM 21 on, `nest` is in `x15`.
    Llvm21,
}

impl Abi {
    /// The ABI for a module that this major version of LLVM wrote.
    #[doc(hidden)]
    pub fn for_producer(self, version: Option<u32>) -> Abi {
        match (self, version) {
            (Abi::Producer, Some(..=17)) => Abi::Llvm17,
            (Abi::Producer, Some(18 | 19)) => Abi::Llvm19,
            (Abi::Producer, Some(21..)) => Abi::Llvm21,
            (Abi::Producer, _) => Abi::Platform,
            (chosen, _) => chosen,
        }
    }
}

/// What a compilation writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// A relocatable object.
    #[default]
    Object,
    /// Assembly for GNU as or clang, in AT&T syntax on x86-64.
    Assembly,
    /// LLVM IR as text: the module as the back end would be given it, so optimised at `O2`.
    Ir,
}

/// Settings for one compilation. Start from `Options::default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// By default the module's target, else the host's.
    pub target: Option<Architecture>,
    /// By default the module's platform, else Linux if `target` is given, else the host's.
    pub platform: Option<Platform>,
    /// By default an object.
    pub emit: Emit,
    /// By default `O2`.
    pub level: OptLevel,
    /// At `O2`, does only what makes the code no longer, as if every function were marked `optsize`.
    pub for_size: bool,
    /// By default colouring at `O1` and `O2` and linear scan at `O0`.
    pub allocator: Option<Allocator>,
    /// Limits the registers that the allocator may choose freely in each class; at least 4.
    pub registers: Option<u8>,
    /// Overrides each function's `"frame-pointer"` attribute.
    pub frame_pointer: Option<FramePointer>,
    /// Keeps nothing below the stack pointer, as a kernel needs.
    pub no_red_zone: bool,
    /// By default `Pic`.
    pub relocation_model: RelocationModel,
    /// By default the module's, else `Small`.
    pub code_model: Option<CodeModel>,
    /// By default `Platform`.
    pub abi: Abi,
    /// The processor, for functions with no `"target-cpu"` attribute.
    pub cpu: Option<String>,
    /// Features in LLVM's spelling, such as `+popcnt,+bmi`, applied after each function's own.
    pub features: Option<String>,
    /// Gives each function its own section, for the linker's `--gc-sections`.
    pub function_sections: bool,
    /// The same for each variable.
    pub data_sections: bool,
    /// Gives variables that are zero room in the file, like any others.
    pub no_bss: bool,
    /// Lists the symbols whose addresses matter, so that a linker's `--icf=safe` may fold the others.
    pub address_significance: bool,
    /// Reaches thread-local variables through `__emutls_get_address`.
    pub emulated_tls: bool,
    /// What a trap calls, unless it names a function itself.
    pub trap_function: Option<String>,
    /// Makes each `unreachable` a trap.
    pub trap_unreachable: bool,
    /// Where the assembler's `.include` and `.incbin` look for a file that the current folder lacks.
    pub include_folders: Vec<PathBuf>,
    /// Fills `Compiled::stack_usage`.
    pub stack_usage: bool,
    /// Moves most debug information to `Compiled::split_dwarf`, which debuggers will look for under this name.
    pub split_dwarf_name: Option<PathBuf>,
    /// Keeps what is so moved in the object, in sections that linkers leave out.
    pub split_dwarf_in_object: bool,
    /// Validates the IR after every pass, and proves every register allocation with the symbolic checker.
    pub verify: bool,
    /// Times each pass, for `Statistics::passes`.
    pub time_passes: bool,
    /// The most threads to use; by default one per core. The output does not depend on it.
    pub threads: Option<NonZeroUsize>,
    /// Set by the JIT: what the module does not define may lie anywhere, and no thread-local block has a fixed place.
    #[doc(hidden)]
    pub is_for_jit: bool,
}
impl Options {
    /// Sets both `target` and `platform`.
    pub fn set_target(&mut self, target: impl Into<Target>) {
        let Target { architecture, platform } = target.into();
        (self.target, self.platform) = (Some(architecture), Some(platform));
    }

    /// The target for a module whose own triple is `stated`.
    #[doc(hidden)]
    pub fn choose_target(&self, stated: Option<&str>) -> crate::error::Result<Target> {
        let fallback = match (self.target, stated.map(Target::from_triple)) {
            (Some(architecture), stated) => stated.and_then(Result::ok).unwrap_or(architecture.into()),
            (None, Some(stated)) => stated?,
            (None, None) => {
                Target::host().ok_or_else(|| crate::error::Error::new("the module names no target: give one"))?
            }
        };
        Target::new(self.target.unwrap_or(fallback.architecture), self.platform.unwrap_or(fallback.platform))
    }
}
