//! The modules of one JIT, and the names that they define.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::mem::transmute;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use objwright_core::error::{Error, Result, guarded};
use objwright_core::input::build;
use objwright_core::options::Options;
use rustc_hash::FxHashSet;

use crate::compile::{Object, compile_built, compile_ir, options_for_loading};
use crate::load::{Loaded, Request, Resident, load};
use crate::memory::Space;
use crate::resolve::{Definition, Definitions, Name, Strength, Value};
use crate::runtime::{host, thread_local};
use crate::stubs::Stubs;
use crate::{lock, quoted, system_error};

/// Compiles modules into this process. Threads may share it. Dropping it frees every module, the latest first.
pub struct Jit {
    options: Options,
    space: Arc<Space>,
    stubs: Arc<Mutex<Stubs>>,
    state: Mutex<State>,
}

/// Names a loaded module. No two are ever equal, even of different JITs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(u64);

#[derive(Default)]
struct State {
    definitions: Definitions,
    modules: BTreeMap<u64, Module>,
    perf_map: Option<File>,
}

struct Module {
    resident: Resident,
    /// Some may have been replaced since.
    defines: Vec<Name>,
    uses: FxHashSet<Name>,
    is_being_freed: bool,
}

impl Jit {
    /// A JIT with no modules, which compiles with these options.
    pub fn new(options: &Options) -> Result<Jit> {
        let options = options_for_loading(options)?;
        Ok(Jit { options, space: Space::reserve()?, stubs: Arc::default(), state: Mutex::default() })
    }

    /// Gives later modules a function or variable of the host under this name.
    pub fn define(&self, name: &str, address: *const c_void) -> Result<()> {
        let definitions = &mut lock(&self.state).definitions;
        if definitions.contains_key(name.as_bytes()) {
            return Err(Error::new(format!("`{name}` is already defined")));
        }
        let value = Value::Address(address as usize);
        let definition = Definition { value, strength: Strength::Strong, owner: None, stub: None, users: 0 };
        definitions.insert(name.as_bytes().into(), definition);
        Ok(())
    }

    /// Loads a shared library for the rest of the process's life, so that modules can use its symbols.
    ///
    /// # Safety
    /// The library's constructors run.
    pub unsafe fn load_library(&self, name: impl AsRef<OsStr>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { host::load_library(name.as_ref()) }
    }

    /// From now on, lists each function that is loaded in `/tmp/perf-PID.map`, where `perf` looks for names.
    pub fn write_perf_map(&self) -> Result<()> {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let failed = |cause: std::io::Error| system_error(&format!("write {path}"), cause);
        // Anyone can foresee the name, and could have put a link or a pipe there.
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file =
            File::options().append(true).create(true).mode(0o600).custom_flags(flags).open(&path).map_err(failed)?;
        let found = file.metadata().map_err(failed)?;
        // SAFETY: it only reads a number.
        if !found.is_file() || found.nlink() != 1 || found.uid() != unsafe { libc::geteuid() } {
            return Err(failed(std::io::Error::other("it is not a plain file of this user's")));
        }
        lock(&self.state).perf_map = Some(file);
        Ok(())
    }

    /// Compiles LLVM's IR, as text or bitcode, for [`link`](Jit::link) or [`replace`](Jit::replace).
    pub fn compile(&self, ir: &[u8]) -> Result<Object> {
        compile_ir(ir, &self.options)
    }

    /// The same for a built module.
    pub fn compile_module(&self, module: &build::Module) -> Result<Object> {
        compile_built(module, &self.options)
    }

    /// Compiles and links LLVM's IR.
    ///
    /// # Safety
    /// As for [`link`](Jit::link).
    pub unsafe fn add(&self, ir: &[u8]) -> Result<ModuleId> {
        // SAFETY: as the caller promises.
        unsafe { self.link([self.compile(ir)?]) }
    }

    /// Compiles and links a built module.
    ///
    /// # Safety
    /// As for [`link`](Jit::link).
    pub unsafe fn add_module(&self, module: &build::Module) -> Result<ModuleId> {
        // SAFETY: as the caller promises.
        unsafe { self.link([self.compile_module(module)?]) }
    }

    /// Loads objects, which may refer to each other, as one module, and runs their constructors. An error changes nothing.
    ///
    /// # Safety
    /// The constructors run now, and the destructors when the module is freed or the process exits.
    pub unsafe fn link(&self, objects: impl IntoIterator<Item = Object>) -> Result<ModuleId> {
        // SAFETY: as the caller promises.
        unsafe { self.start(objects.into_iter().collect(), false) }
    }

    /// As [`link`](Jit::link), but the object's weak functions take the place of the loaded ones of their names.
    /// Their addresses stay the same. A call that has begun ends in the old code, which stays until it is freed.
    ///
    /// # Safety
    /// As for [`link`](Jit::link); and each function must have the signature of the one that it replaces.
    pub unsafe fn replace(&self, object: Object) -> Result<ModuleId> {
        // SAFETY: as the caller promises.
        unsafe { self.start(vec![object], true) }
    }

    /// The address of a function or variable that a module or [`define`](Jit::define) gave this name.
    /// For a thread-local variable, it is that of the calling thread's copy.
    pub fn lookup(&self, name: &str) -> Result<*mut c_void> {
        let state = lock(&self.state);
        let definition = state.definitions.get(name.as_bytes());
        Ok(match definition.ok_or_else(|| Error::new(format!("undefined symbol `{name}`")))?.value {
            Value::Address(address) => address as *mut c_void,
            // SAFETY: the lock keeps the module loaded.
            Value::ThreadLocal(variable) => (unsafe { thread_local::address_of(variable) }) as *mut c_void,
        })
    }

    /// The contents of each loaded section of this name, such as `.llvm_stackmaps`, valid until its module is freed.
    pub fn sections(&self, name: &str) -> Vec<*const [u8]> {
        let state = lock(&self.state);
        let all = state.modules.values().flat_map(|module| &module.resident.sections);
        let named = all.filter(|(known, _)| **known == *name.as_bytes());
        named.map(|(_, range)| std::ptr::slice_from_raw_parts(range.start as *const u8, range.len())).collect()
    }

    /// Runs a module's destructors and returns its memory. It is an error if another module refers to it.
    ///
    /// # Safety
    /// No thread may be running its code, or use an address in it afterwards.
    pub unsafe fn free(&self, module: ModuleId) -> Result<()> {
        let handle = {
            let State { definitions, modules, .. } = &mut *lock(&self.state);
            let found = modules.get_mut(&module.0).filter(|it| !it.is_being_freed);
            let found = found.ok_or_else(|| Error::new("this module is not loaded in this JIT"))?;
            let mut owned = std::mem::take(&mut found.defines);
            owned.retain(|name| definitions.get(name).is_some_and(|it| it.owner == Some(module.0)));
            let is_needed = |name: &&Name| definitions[*name].users > usize::from(found.uses.contains(*name));
            if let Some(name) = owned.iter().filter(is_needed).min().map(|name| quoted(name)) {
                found.defines = owned;
                return Err(Error::new(format!("the module cannot be freed: another one refers to {name}")));
            }
            for name in &owned {
                definitions.remove(name);
                found.uses.remove(name);
            }
            found.is_being_freed = true;
            found.resident.handle.clone()
        };
        // SAFETY: the module is still loaded. The lock is not held, so its destructors may use the JIT.
        unsafe { handle.finalize() };
        drop(handle);
        let State { definitions, modules, .. } = &mut *lock(&self.state);
        for name in modules.remove(&module.0).iter().flat_map(|module| &module.uses) {
            definitions.entry(name.clone()).and_modify(|definition| definition.users -= 1);
        }
        Ok(())
    }

    unsafe fn start(&self, objects: Vec<Object>, replaces: bool) -> Result<ModuleId> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let mut state = lock(&self.state);
        let (linked, is_profiled) = (&state.definitions, state.perf_map.is_some());
        let request = Request { space: &self.space, stubs: &self.stubs, linked, replaces, is_profiled };
        let Loaded { resident, defined, uses, redirections, constructors, destructors, profile } =
            guarded("while loading the module", || load(objects, request))?;
        if let Some(file) = &mut state.perf_map {
            file.write_all(profile.as_bytes()).map_err(|cause| system_error("write the map for perf", cause))?;
        }
        for new in redirections.iter().filter(|it| it.replaces.is_none() && !it.is_indirect) {
            new.stub.redirect(new.target);
        }
        let (id, handle) = (NEXT.fetch_add(1, Ordering::Relaxed), resident.handle.clone());
        state.add(id, defined, Module { resident, defines: Vec::new(), uses, is_being_freed: false });
        // The module's code may use the JIT.
        drop(state);

        // SAFETY: the module is loaded, these are its functions, and the caller vouches for them.
        unsafe {
            for indirect in redirections.iter().filter(|it| it.is_indirect) {
                // On AArch64 a resolver is told the processor's features.
                let choose = transmute::<usize, extern "C-unwind" fn(libc::c_ulong) -> usize>(indirect.target);
                indirect.stub.redirect(choose(libc::getauxval(libc::AT_HWCAP)));
            }
            destructors.iter().for_each(|&destructor| handle.add_destructor(destructor));
            constructors.into_iter().for_each(|constructor| run_constructor(constructor));
        }

        // Only now is the new code ready for other threads, unless a later replacement has overtaken it.
        let state = lock(&self.state);
        for redirection in &redirections {
            let definition = redirection.replaces.as_ref().and_then(|name| state.definitions.get(name));
            if definition.is_some_and(|it| it.owner == Some(id)) {
                redirection.stub.redirect(redirection.target);
            }
        }
        Ok(ModuleId(id))
    }
}

/// The C library gives a library's constructors the process's arguments and environment.
unsafe fn run_constructor(address: usize) {
    unsafe extern "C" {
        static mut environ: *const *const c_char;
    }
    static ARGUMENTS: LazyLock<Vec<usize>> = LazyLock::new(|| {
        let words = std::env::args_os().filter_map(|word| CString::new(word.into_vec()).ok());
        words.map(|word| word.into_raw() as usize).chain([0]).collect()
    });
    type Constructor = extern "C-unwind" fn(c_int, *const usize, *const *const c_char);
    // SAFETY: the caller gives a constructor's address.
    unsafe { transmute::<usize, Constructor>(address)(ARGUMENTS.len() as c_int - 1, ARGUMENTS.as_ptr(), environ) }
}

impl State {
    fn add(&mut self, id: u64, defined: Definitions, mut module: Module) {
        for (name, definition) in defined {
            let users = self.definitions.get(&name).map_or(0, |replaced| replaced.users);
            self.definitions.insert(name.clone(), Definition { owner: Some(id), users, ..definition });
            module.defines.push(name);
        }
        for name in &module.uses {
            self.definitions.entry(name.clone()).and_modify(|definition| definition.users += 1);
        }
        self.modules.insert(id, module);
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        let mut modules = std::mem::take(&mut lock(&self.state).modules);
        // Through a replaced function an early module may call a later one, so all stay until every destructor has run.
        for module in modules.values().rev() {
            // SAFETY: it is still loaded, and whoever linked it vouched for its destructors.
            unsafe { module.resident.handle.finalize() };
        }
        while modules.pop_last().is_some() {}
    }
}

impl std::fmt::Debug for Jit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Jit").finish_non_exhaustive()
    }
}
