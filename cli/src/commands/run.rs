//! `objwright run`: IR files as a program, in this process.

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use objwright::jit::{Jit, Object};

use super::flags::CompileFlags;
use super::{Outcome, usage_error};
use crate::diagnostics::{Severity, Source};
use crate::files;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  objwright run -O0 main.ll helpers.bc -- first second")]
#[command(mut_arg("stats", |it| it.hide(true)), mut_arg("relocation_model", |it| it.hide(true)))]
pub struct Arguments {
    /// LLVM IR as text or bitcode, or - for standard input
    #[arg(value_name = "IN.ll|IN.bc", required = true)]
    inputs: Vec<PathBuf>,
    /// A shared library whose symbols the program may use
    #[arg(long, value_name = "LIB.so")]
    load: Vec<PathBuf>,
    /// Name the functions for perf, in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
    #[command(flatten)]
    flags: CompileFlags,
    /// The program's arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let options = arguments.flags.options();
    let is_for_a_file = options.relocation_model != objwright::RelocationModel::Pic
        || arguments.flags.side_files.stack_usage_file.is_some();
    if is_for_a_file || options.time_passes {
        return Err(usage_error("`run` takes none of --relocation-model, --stack-usage-file and --stats"));
    }
    // Other threads and exit handlers run the program's code until the process ends.
    let jit: &Jit = Box::leak(Box::new(Jit::new(&options)?));
    if arguments.perf_map {
        jit.write_perf_map()?;
    }
    let mut objects: Vec<Object> = Vec::new();
    for input in &arguments.inputs {
        let Some(object) = compile(jit, input)? else { return Ok(ExitCode::FAILURE) };
        objects.push(object);
    }
    files::check_unchanged()?;
    if !objects.iter().any(|object| object.defines("main")) {
        return Err("no input defines `main`".into());
    }
    restore_signals();

    let words = [arguments.inputs[0].clone().into_os_string()].into_iter().chain(arguments.arguments);
    let words: Vec<CString> = words.map(|word| CString::new(word.into_vec())).collect::<Result<_, _>>()?;
    let count = words.len() as c_int;
    let words: Vec<*mut c_char> = words.into_iter().map(CString::into_raw).chain([std::ptr::null_mut()]).collect();
    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }
    type Main = extern "C" fn(c_int, *mut *mut c_char, *mut *mut c_char) -> c_int;
    // SAFETY: running these libraries and this program is what the user asked for.
    unsafe {
        for library in &arguments.load {
            // The dynamic linker would not look for a bare name in the current folder.
            jit.load_library(if library.is_file() { Path::new(".").join(library) } else { library.clone() })?;
        }
        jit.link(objects)?;
        let main = std::mem::transmute::<*mut c_void, Main>(jit.lookup("main")?);
        libc::exit(main(count, words.leak().as_mut_ptr(), environ))
    }
}

/// Gives `None` once it has reported a fault in the file.
fn compile(jit: &Jit, input: &Path) -> Result<Option<Object>, String> {
    let text = files::read(input)?;
    let name = if input == Path::new("-") { "<stdin>".into() } else { input.to_string_lossy() };
    let source = Source { name: &name, text: &text };
    let object = jit.compile(&text).inspect_err(|error| source.report(Severity::Error, error)).ok();
    object.iter().flat_map(Object::warnings).for_each(|warning| source.report(Severity::Warning, warning));
    Ok(object)
}

/// A fault of the program's must end it as it would a linked one, and not reach the command's own handlers.
fn restore_signals() {
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: no input is mapped any longer, so nothing relies on the handlers.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}
