//! A module to an image that owns its names, and so can wait to be linked with others.

use std::mem::take;

use objwright_core::driver::{Bodies, build_image, compile_module, read};
use objwright_core::error::{Error, Result, guarded};
use objwright_core::image::{Binding, Contents, Entry, EntryId, Image, Location};
use objwright_core::input::build;
use objwright_core::ir::{Linkage, Module};
use objwright_core::options::{Architecture, Emit, FramePointer, OptLevel, Options, RelocationModel};
use objwright_core::triple::Target;
use rustc_hash::FxHashSet;

/// A module that has been compiled for this process, and not yet linked into it.
pub struct Object {
    pub(crate) image: Image<'static>,
    /// The functions that all callers reach through a stub.
    pub(crate) replaceable: FxHashSet<EntryId>,
    /// C's tentative definitions, of which the largest wins.
    pub(crate) common: FxHashSet<EntryId>,
    warnings: Vec<Error>,
}

impl Object {
    /// What compiled but is probably a mistake.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// Whether it defines this name for other modules.
    pub fn defines(&self, name: &str) -> bool {
        let mut defined = self.image.entries.iter().filter(|entry| matches!(entry.location, Location::At(_)));
        defined.any(|entry| entry.binding != Binding::Local && *entry.name == *name.as_bytes())
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Object").finish_non_exhaustive()
    }
}

/// The user's options, with those that loading depends on.
pub fn options_for_loading(options: &Options) -> Result<Options> {
    if Target::host().is_none() {
        return Err(Error::unsupported("the JIT runs only on x86-64 and AArch64"));
    }
    let mut options = options.clone();
    if options.emit != Emit::Object {
        return Err(Error::new("the JIT makes code, so `emit` must be `Object`"));
    }
    if options.target.is_some() || options.platform.is_some() {
        require_host(options.choose_target(None)?)?;
    }
    if options.emulated_tls || options.split_dwarf_name.is_some() {
        return Err(Error::unsupported("the JIT supports neither emulated thread-local storage nor split DWARF"));
    }
    options.is_for_jit = true;
    options.relocation_model = RelocationModel::Pic;
    if Architecture::host() == Some(Architecture::AArch64) {
        // The routines for outlined atomics are in no shared library.
        options.features = Some(options.features.unwrap_or_default() + ",-outline-atomics");
    }
    Ok(options)
}

fn require_host(target: Target) -> Result<()> {
    if Target::host() == Some(target) {
        return Ok(());
    }
    Err(Error::unsupported(format!("code for {} cannot run in this process", target.triple())))
}

pub fn compile_ir(ir: &[u8], options: &Options) -> Result<Object> {
    let ir = objwright_elf::embedded_bitcode(ir).unwrap_or(ir);
    let (module, source) = guarded("while reading the module", || read(ir, options))?;
    let mut object = compile_bodies(&module, &source, options).map_err(|error| source.locate(error))?;
    source.locate_all(&mut object.warnings);
    Ok(object)
}

pub fn compile_built(module: &build::Module, options: &Options) -> Result<Object> {
    let options = &mut options.clone();
    if options.level == OptLevel::O0 {
        options.frame_pointer.get_or_insert(FramePointer::All);
    }
    let input = build::input(module, options)?;
    let mut object = compile_bodies(input.ir(), &input, options).map_err(|error| input.locate(&error))?;
    object.warnings.iter_mut().for_each(|warning| *warning = input.locate(warning));
    Ok(object)
}

fn compile_bodies(module: &Module, bodies: &impl Bodies, options: &Options) -> Result<Object> {
    require_host(module.target)?;
    let mut compiled = compile_module(module, bodies, options)?;
    let warnings = take(&mut compiled.warnings);
    guarded("while laying the module out", || {
        let mut replaceable: FxHashSet<EntryId> = FxHashSet::default();
        let image = build_image(module, &compiled, options, |builder| {
            // Prefix data lies before the function's address, so that address cannot be a stub's.
            for header in module.functions.iter().filter(|header| header.prefix.is_none()) {
                let symbol = &module.symbols[header.symbol];
                if symbol.linkage == Linkage::Weak && !symbol.is_odr {
                    replaceable.extend(builder.symbols[header.symbol].entry.get());
                }
            }
            objwright_dwarf::add_unwind_tables(builder, &compiled.functions)?;
            let Some(nodes) = bodies.debug() else { return Ok(()) };
            objwright_dwarf::add_debug_sections(builder, &compiled.functions, nodes).map(drop)
        })?;
        let mut image = into_owned(image);
        let common = place_common_variables(&mut image)?;
        Ok(Object { image, replaceable, common, warnings })
    })
}

fn into_owned(mut image: Image<'_>) -> Image<'static> {
    let mut owned = Image::new(image.target, image.isa);
    for entry in image.entries.iter() {
        let Entry { binding, kind, visibility, has_variant_convention, location, size, .. } = *entry;
        let name = entry.name.to_vec().into();
        owned.entries.push(Entry { name, binding, kind, visibility, has_variant_convention, location, size });
    }
    (owned.sections, owned.groups) = (take(&mut image.sections), take(&mut image.groups));
    owned
}

fn place_common_variables(image: &mut Image<'static>) -> Result<FxHashSet<EntryId>> {
    let mut common: FxHashSet<EntryId> = FxHashSet::default();
    for id in image.entries.ids() {
        if let Entry { location: Location::Common { alignment }, size, .. } = image.entries[id] {
            let section = image.section(".bss", Contents::Zeros.kind(), None);
            image.entries[id].location = Location::At(image.append(section, &[], size, alignment)?);
            common.insert(id);
        }
    }
    Ok(common)
}
