//! The JIT.

use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use objwright::jit::{Jit, ModuleId, Object};

use crate::compile::{Settings, options_of};
use crate::errors::{Result, Status};
use crate::raw::{Handle, List, Named, Out, string};
use crate::registry;
use crate::session::{Shared, with_session};

struct Engine {
    jit: Jit,
    loaded: Mutex<HashMap<u64, ModuleId>>,
}

impl Named for Engine {
    const NAME: &str = "ow_jit";
}

impl Named for ModuleId {
    const NAME: &str = "ow_loaded";
}

impl Engine {
    fn loaded(&self) -> MutexGuard<'_, HashMap<u64, ModuleId>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn name(&self, module: ModuleId) -> Handle<ModuleId> {
        // Counting down keeps these apart from every other kind of handle.
        static NEXT: AtomicU64 = AtomicU64::new(u64::MAX);
        let id = NEXT.fetch_sub(1, Ordering::Relaxed);
        self.loaded().insert(id, module);
        Handle::new(id)
    }

    fn compile(&self, module: Handle<Shared>) -> Result<Object> {
        with_session(module, |session| Ok(self.jit.compile_module(session.finished_module()?)?))
    }
}

functions! {
    fn ow_jit_new(options: Handle<Settings>, result: Out<Handle<Engine>>) -> Status {
        let result = unsafe { result.cleared() }?;
        *result = registry::insert(Engine { jit: Jit::new(&options_of(options)?)?, loaded: Mutex::default() });
        Ok(())
    }
    /// Unloads every module. No thread may be running their code.
    fn ow_jit_free(jit: Handle<Engine>) -> bool { registry::remove(jit).map(|()| true) }
    /// Gives later modules a function or variable of the host under this name.
    fn ow_jit_define(jit: Handle<Engine>, name: *const c_char, address: *mut c_void) -> Status {
        Ok(registry::get(jit)?.jit.define(unsafe { string(name) }?, address)?)
    }
    fn ow_jit_load_library(jit: Handle<Engine>, name: *const c_char) -> Status {
        Ok(unsafe { registry::get(jit)?.jit.load_library(string(name)?) }?)
    }
    fn ow_jit_write_perf_map(jit: Handle<Engine>) -> Status { Ok(registry::get(jit)?.jit.write_perf_map()?) }
    /// Loads LLVM's IR, as text or bitcode, and runs its constructors.
    fn ow_jit_add(jit: Handle<Engine>, ir: List<u8>, result: Out<Handle<ModuleId>>) -> Status {
        let (result, engine) = (unsafe { result.cleared() }?, registry::get(jit)?);
        *result = engine.name(unsafe { engine.jit.add(ir.as_slice()?) }?);
        Ok(())
    }
    /// The same for built modules, which may refer to each other. They can be freed afterwards.
    fn ow_jit_add_modules(jit: Handle<Engine>, modules: List<Handle<Shared>>, result: Out<Handle<ModuleId>>) -> Status {
        let (result, engine) = (unsafe { result.cleared() }?, registry::get(jit)?);
        let modules = unsafe { modules.as_slice() }?;
        let objects: Vec<Object> = modules.iter().map(|&module| engine.compile(module)).collect::<Result<_>>()?;
        *result = engine.name(unsafe { engine.jit.link(objects) }?);
        Ok(())
    }
    /// As ow_jit_add, but its weak functions take the place of the loaded ones, even while other threads call them.
    fn ow_jit_replace(jit: Handle<Engine>, ir: List<u8>, result: Out<Handle<ModuleId>>) -> Status {
        let (result, engine) = (unsafe { result.cleared() }?, registry::get(jit)?);
        *result = engine.name(unsafe { engine.jit.replace(engine.jit.compile(ir.as_slice()?)?) }?);
        Ok(())
    }
    fn ow_jit_replace_module(jit: Handle<Engine>, module: Handle<Shared>, result: Out<Handle<ModuleId>>) -> Status {
        let (result, engine) = (unsafe { result.cleared() }?, registry::get(jit)?);
        *result = engine.name(unsafe { engine.jit.replace(engine.compile(module)?) }?);
        Ok(())
    }
    fn ow_jit_lookup(jit: Handle<Engine>, name: *const c_char, result: Out<*mut c_void>) -> Status {
        let (result, name) = unsafe { (result.cleared()?, string(name)?) };
        *result = registry::get(jit)?.jit.lookup(name)?;
        Ok(())
    }
    /// Runs its destructors and returns its memory, unless another module refers to it. No thread may be running it.
    fn ow_jit_unload(jit: Handle<Engine>, loaded: Handle<ModuleId>) -> Status {
        let engine = registry::get(jit)?;
        let module = engine.loaded().get(&loaded.id).copied().ok_or_else(|| loaded.invalid())?;
        unsafe { engine.jit.free(module) }?;
        engine.loaded().remove(&loaded.id);
        Ok(())
    }
}
