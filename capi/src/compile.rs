//! Options, and compiling to an object.

use std::ffi::{CString, c_char};
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use objwright::{Compiled, Emit, FramePointer, OptLevel, Options, RelocationModel, Target};

use crate::choices::Choice;
use crate::errors::{Result, Status, c_string};
use crate::raw::{Handle, List, Named, Out, string};
use crate::registry;
use crate::session::{Shared, with_session};

pub type Settings = Mutex<Options>;

impl Named for Settings {
    const NAME: &str = "ow_options";
}

pub fn options_of(handle: Handle<Settings>) -> Result<Options> {
    if handle.id == 0 { Ok(Options::default()) } else { with_options(handle, |options| options.clone()) }
}

fn with_options<T>(handle: Handle<Settings>, work: impl FnOnce(&mut Options) -> T) -> Result<T> {
    Ok(work(&mut registry::get(handle)?.lock().unwrap_or_else(PoisonError::into_inner)))
}

struct Output {
    bytes: Vec<u8>,
    warnings: CString,
}

impl Named for Output {
    const NAME: &str = "ow_output";
}

fn output(compiled: Compiled) -> Handle<Output> {
    let lines: String = compiled.warnings.iter().map(|warning| warning.to_string() + "\n").collect();
    registry::insert(Output { bytes: compiled.object, warnings: c_string(&lines) })
}

functions! {
    /// Wherever options are taken, a null handle means these defaults.
    fn ow_options_new(result: Out<Handle<Settings>>) -> Status {
        let result = unsafe { result.cleared() }?;
        *result = registry::insert(Settings::default());
        Ok(())
    }
    fn ow_options_free(options: Handle<Settings>) -> bool { registry::remove(options).map(|()| true) }
    fn ow_options_set_level(options: Handle<Settings>, level: Choice<OptLevel>) -> Status {
        level.member().and_then(|level| with_options(options, |it| it.level = level))
    }
    fn ow_options_set_emit(options: Handle<Settings>, emit: Choice<Emit>) -> Status {
        emit.member().and_then(|emit| with_options(options, |it| it.emit = emit))
    }
    fn ow_options_set_relocation_model(options: Handle<Settings>, model: Choice<RelocationModel>) -> Status {
        model.member().and_then(|model| with_options(options, |it| it.relocation_model = model))
    }
    fn ow_options_set_frame_pointer(options: Handle<Settings>, which: Choice<FramePointer>) -> Status {
        which.member().and_then(|which| with_options(options, |it| it.frame_pointer = Some(which)))
    }
    fn ow_options_set_target(options: Handle<Settings>, triple: *const c_char) -> Status {
        let target = Target::from_triple(unsafe { string(triple) }?)?;
        with_options(options, |it| it.set_target(target))
    }
    fn ow_options_set_cpu(options: Handle<Settings>, cpu: *const c_char) -> Status {
        let cpu = unsafe { string(cpu) }?;
        with_options(options, |it| it.cpu = Some(cpu.into()))
    }
    /// In LLVM's spelling, such as "+popcnt,-bmi".
    fn ow_options_set_features(options: Handle<Settings>, features: *const c_char) -> Status {
        let features = unsafe { string(features) }?;
        with_options(options, |it| it.features = Some(features.into()))
    }
    /// Zero means one for each core.
    fn ow_options_set_threads(options: Handle<Settings>, threads: u32) -> Status {
        with_options(options, |it| it.threads = NonZeroUsize::new(threads as usize))
    }
    /// Gives each function, and each variable, a section of its own.
    fn ow_options_set_sections(options: Handle<Settings>, functions: bool, data: bool) -> Status {
        with_options(options, |it| (it.function_sections, it.data_sections) = (functions, data))
    }

    /// Compiles LLVM's IR, as text or bitcode.
    fn ow_compile(ir: List<u8>, options: Handle<Settings>, result: Out<Handle<Output>>) -> Status {
        let (result, ir) = unsafe { (result.cleared()?, ir.as_slice()?) };
        *result = output(objwright::compile(ir, &options_of(options)?)?);
        Ok(())
    }
    fn ow_compile_module(module: Handle<Shared>, options: Handle<Settings>, result: Out<Handle<Output>>) -> Status {
        let (result, options) = (unsafe { result.cleared() }?, options_of(options)?);
        *result = output(with_session(module, |it| Ok(objwright::compile_module(it.finished_module()?, &options)?))?);
        Ok(())
    }
    /// Valid until the output is freed. A stale handle has none.
    fn ow_output_bytes(compiled: Handle<Output>) -> List<u8> { Ok(List::of(&registry::get(compiled)?.bytes)) }
    /// One on each line. Valid until the output is freed.
    fn ow_output_warnings(compiled: Handle<Output>) -> *const c_char { Ok(registry::get(compiled)?.warnings.as_ptr()) }
    fn ow_output_free(compiled: Handle<Output>) -> bool { registry::remove(compiled).map(|()| true) }
}
