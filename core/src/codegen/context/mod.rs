//! What every pass may know about the function that it works on.

mod costs;
mod machine;

pub use costs::{Capabilities, Costs};
pub use machine::{Machine, SaveLayout};

use crate::codegen::convention::Convention;
use crate::error::Result;
use crate::image::Register;
use crate::ir::{FunctionFlags, FunctionHeader, FunctionId, Linkage, Module, SymbolId, ThreadLocalModel};
use crate::options::{OptLevel, Options, RelocationModel};
use crate::target::Features;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub header: &'a FunctionHeader,
    pub convention: &'static Convention,
    machine: &'static Machine,
    capabilities: Capabilities,
    pub features: Features,
    /// `-O2`, and the function is not `optnone`.
    pub optimize: bool,
}

impl<'a> Context<'a> {
    pub fn new(
        module: &'a Module,
        options: &'a Options,
        machine: &'static Machine,
        id: FunctionId,
    ) -> Result<Context<'a>> {
        let (header, architecture) = (&module.functions[id], module.target.architecture);
        let cpu = header.attributes.cpu.as_deref().or(options.cpu.as_deref());
        let mut features = Features::of_cpu(architecture, cpu.unwrap_or_default())?;
        for list in [header.attributes.features.as_deref(), options.features.as_deref()].into_iter().flatten() {
            features = features.apply(architecture, list)?;
        }
        let optimize = options.level != OptLevel::O0 && !header.attributes.flags.contains(FunctionFlags::OPTIMIZE_NONE);
        let signature = &header.signature;
        let convention = machine.convention(signature.convention, options.abi)?.for_function(signature.variadic)?;
        let capabilities = (machine.capabilities)(features);
        Ok(Context { module, options, header, convention, machine, capabilities, features, optimize })
    }

    #[inline]
    pub fn machine(&self) -> &'static Machine {
        self.machine
    }

    #[inline]
    pub fn can(&self, capabilities: Capabilities) -> bool {
        self.capabilities.contains(capabilities)
    }

    /// Whether a runtime may move the stack at any call, as Go's does. Every pointer must then be valid and have
    /// its type wherever it is live: none is formed ahead of the test that guards it, or shares a slot.
    #[inline]
    pub fn has_movable_stack(&self) -> bool {
        self.convention.go.is_some()
    }

    #[inline]
    pub fn has(&self, flags: FunctionFlags) -> bool {
        self.header.attributes.flags.intersects(flags)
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
        if symbol.is_defined() {
            symbol.is_dso_local || self.is_executable()
        } else {
            // A weak reference may be null, which no relative address is.
            symbol.is_dso_local && symbol.linkage != Linkage::Weak
        }
    }

    /// The cheapest model that is right for the symbol, or the one that it asks for if that is cheaper still.
    pub fn thread_local_model(&self, id: SymbolId) -> ThreadLocalModel {
        let model = match (self.is_executable(), self.is_near(id)) {
            (true, true) => ThreadLocalModel::LocalExec,
            (true, false) => ThreadLocalModel::InitialExec,
            (false, true) => ThreadLocalModel::LocalDynamic,
            (false, false) => ThreadLocalModel::GeneralDynamic,
        };
        self.module.symbols[id].thread_local.map_or(model, |requested| requested.max(model))
    }
}
