//! What every pass may know about the function that it works on.

mod costs;
mod machine;
mod platform;
mod restrictions;

pub use costs::{Capabilities, Costs, Features};
pub use machine::{Machine, Reach, SaveLayout};
pub use platform::{Addressing, CallGuard, PlatformRules, ProbeRoutine, StackGuard};

use crate::codegen::convention::Convention;
use crate::error::{Error, Result};
use crate::image::{Register, RegisterSet};
use crate::ir::{DllStorage, FunctionFlags, FunctionHeader, FunctionId, Linkage, Module, SymbolId, ThreadLocalModel};
use crate::options::{Abi, CodeModel, OptLevel, Options, RelocationModel};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub header: &'a FunctionHeader,
    pub convention: &'static Convention,
    machine: &'static Machine,
    capabilities: Capabilities,
    pub features: Features,
    pub abi: Abi,
    /// The function's own, and those that its features imply.
    flags: FunctionFlags,
    pub code_model: CodeModel,
    /// Registers that belong to the program. They are never allocated, saved or restored.
    pub reserved: RegisterSet,
    /// `-O2`, and the function is not `optnone`.
    pub optimize: bool,
}

impl<'a> Context<'a> {
    pub fn new(
        module: &'a Module,
        options: &'a Options,
        machine: &'static Machine,
        id: FunctionId,
        features: Features,
    ) -> Result<Context<'a>> {
        let header = &module.functions[id];
        let optimize = options.level != OptLevel::O0 && !header.attributes.flags.contains(FunctionFlags::OPTIMIZE_NONE);
        let signature = &header.signature;
        let lacking = header.attributes.flags & (FunctionFlags::TARGET_HARDENING - machine.own_hardening);
        if !lacking.is_empty() {
            let mut names = FunctionFlags::TARGET_HARDENING_NAMES.iter().filter(|(flag, _)| lacking.contains(*flag));
            let name = names.next().map_or("", |(_, name)| name);
            return Err(Error::unsupported(format!("`{name}` is not supported on this target")));
        }
        let abi = options.abi.for_producer(module.flags.llvm_version);
        let convention = machine.convention(signature.convention, abi)?.for_function(signature.variadic)?;
        let mut capabilities = (machine.capabilities)(features);
        if capabilities.contains(Capabilities::WIDE_VECTORS) && !convention.allows_wide_vectors() {
            capabilities -= Capabilities::WIDE_VECTORS | Capabilities::WIDE_INTEGER_VECTORS;
            capabilities -= Capabilities::WIDEST_VECTORS | Capabilities::MULTIPLY_ADD;
        }
        let (flags, code_model) = (header.attributes.flags, options.code_model.unwrap_or(module.flags.code_model));
        let reserved = RegisterSet::EMPTY;
        Context {
            module,
            options,
            header,
            convention,
            machine,
            capabilities,
            features,
            abi,
            flags,
            code_model,
            reserved,
            optimize,
        }
        .restricted()
    }

    #[inline]
    pub fn machine(&self) -> &'static Machine {
        self.machine
    }

    #[inline]
    pub fn platform(&self) -> &'static PlatformRules {
        self.machine.platform
    }

    #[inline]
    pub fn can(&self, capabilities: Capabilities) -> bool {
        self.capabilities.contains(capabilities)
    }

    /// The width of the registers in which the function passes vectors.
    #[inline]
    pub fn vector_bits(&self) -> u32 {
        let doublings = [Capabilities::WIDE_VECTORS, Capabilities::WIDEST_VECTORS].map(|it| u32::from(self.can(it)));
        crate::codegen::parts::VECTOR_BITS << (doublings[0] + doublings[1])
    }

    /// Whether a runtime may move the stack at any call, as Go's does. Every pointer must then be valid and have
    /// its type wherever it is live: none is formed ahead of the test that guards it, or shares a slot.
    #[inline]
    pub fn has_movable_stack(&self) -> bool {
        self.convention.go.is_some()
    }

    #[inline]
    pub fn has(&self, flags: FunctionFlags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn name_of(&self, register: Register) -> String {
        (self.machine().isa.register_name)(register)
    }

    /// The symbol of a function of libc or of the compiler's runtime.
    pub fn runtime_function(&self, name: &str) -> SymbolId {
        self.module.symbols.runtime(name, true)
    }

    fn is_executable(&self) -> bool {
        self.options.relocation_model != RelocationModel::Pic || self.module.flags.executable
    }

    /// Whether the symbol lies in the module that this object is linked into, so that code needs no GOT to reach it.
    #[inline]
    pub fn is_near(&self, id: SymbolId) -> bool {
        let symbol = &self.module.symbols[id];
        let is_imported = || symbol.dll_storage == DllStorage::Import;
        match self.platform().addressing {
            _ if self.options.is_for_jit => symbol.is_defined() && symbol.linkage != Linkage::Weak,
            Addressing::Preemptible if symbol.is_defined() => symbol.is_dso_local || self.is_executable(),
            _ if symbol.is_defined() => true,
            // A weak reference may be null, which no relative address is.
            _ if symbol.linkage == Linkage::Weak => false,
            Addressing::Preemptible => symbol.is_dso_local,
            Addressing::DeclaredImports => !is_imported(),
            Addressing::AutomaticImports => !is_imported() && (symbol.is_function || symbol.is_dso_local),
        }
    }

    #[inline]
    pub fn reach(&self, id: SymbolId) -> Reach {
        match self.code_model {
            CodeModel::Small if self.module.symbols[id].code_model.is_none() => Reach::Direct,
            _ => (self.machine.reach)(self, id),
        }
    }

    /// The cheapest model that is right for the symbol, or the one that it asks for if that is cheaper still.
    pub fn thread_local_model(&self, id: SymbolId) -> ThreadLocalModel {
        if self.options.is_for_jit {
            return ThreadLocalModel::GeneralDynamic;
        }
        let model = match (self.is_executable(), self.is_near(id)) {
            (true, true) => ThreadLocalModel::LocalExec,
            (true, false) => ThreadLocalModel::InitialExec,
            (false, true) => ThreadLocalModel::LocalDynamic,
            (false, false) => ThreadLocalModel::GeneralDynamic,
        };
        self.module.symbols[id].thread_local.map_or(model, |requested| requested.max(model))
    }
}
