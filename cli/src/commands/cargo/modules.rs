//! Turns the bitcode that rustc left, loose or in archives, into objects.

use std::env;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use objwright::Options;
use objwright_elf::archive::{self, Member};

use super::invocation::Invocation;
use crate::commands::flags::CompileFlags;
use crate::diagnostics::{self, Severity};
use crate::fallback::{self, Fallback};
use crate::files::{self, Contents};
use crate::jobserver::Slots;

/// Holds further options of `objwright compile`.
pub const FLAGS: &str = "OBJWRIGHT_FLAGS";
/// As much as the main thread has.
pub const STACK_SIZE: usize = 8 << 20;

const BITCODE: &[u8] = b"BC\xc0\xde";

/// Whether a file or member is rustc's own. Bitcode by another name is the user's, and is left alone.
pub fn is_module(name: &[u8]) -> bool {
    name.ends_with(b".rcgu.o")
}

#[derive(Clone)]
pub struct Crate {
    /// For messages.
    pub name: String,
    pub fallback: Fallback,
    options: Options,
    is_optimised: bool,
    /// lld can make an object of bitcode only for ELF.
    can_fall_back: bool,
    rustc: OsString,
}

impl Crate {
    pub fn new(invocation: &Invocation, rustc: &OsStr) -> Result<Crate, Box<dyn Error>> {
        let mut name = format!("crate `{}`", invocation.crate_name());
        if let (Ok(package), Ok(version)) = (env::var("CARGO_PKG_NAME"), env::var("CARGO_PKG_VERSION")) {
            name += &format!(" of {package} {version}");
        }
        let mut flags = if invocation.obstacle().is_none() { invocation.back_end_flags() } else { Vec::new() };
        flags.extend(env::var(FLAGS).unwrap_or_default().split_whitespace().map(String::from));
        let options = CompileFlags::parse(FLAGS, &flags)?.options();
        Ok(Crate {
            name,
            fallback: Fallback::new(false),
            options,
            is_optimised: invocation.is_optimised(),
            can_fall_back: !invocation.is_for_windows(),
            rustc: rustc.into(),
        })
    }

    /// Each file is replaced, never written through: rustc's incremental cache holds a hard link to the bitcode.
    pub fn compile_files(&self, paths: &[PathBuf]) -> Result<(), Box<dyn Error>> {
        let slots = Slots::claim();
        let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let threads = self.options.threads.or(slots.as_ref().map(Slots::threads)).unwrap_or_else(cores);
        let contents: Vec<Contents> = paths.iter().map(|path| files::read(path)).collect::<Result<_, String>>()?;
        let mut loose: Vec<(&Path, &[u8])> = Vec::new();
        for (path, bytes) in paths.iter().zip(&contents) {
            if bytes.starts_with(BITCODE) {
                loose.push((path, bytes));
            } else if bytes.starts_with(b"!<arch>") {
                self.compile_archive(path, bytes, threads)?;
            }
        }
        let objects = self.compile_all(&loose.iter().map(|&(_, bitcode)| bitcode).collect::<Vec<&[u8]>>(), threads)?;
        for ((path, _), object) in loose.into_iter().zip(objects) {
            files::write(path, |file| file.write_all(&object))?;
        }
        Ok(())
    }

    fn compile_archive(&self, path: &Path, bytes: &[u8], threads: NonZeroUsize) -> Result<(), Box<dyn Error>> {
        let mut members = archive::read(bytes).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let is_bitcode = |member: &Member| is_module(member.name) && member.contents.starts_with(BITCODE);
        let modules: Vec<&[u8]> =
            members.iter().filter(|member| is_bitcode(member)).map(|member| member.contents).collect();
        let objects = self.compile_all(&modules, threads)?;
        members
            .iter_mut()
            .filter(|member| is_bitcode(member))
            .zip(&objects)
            .for_each(|(member, object)| member.contents = object);
        Ok(files::write(path, |file| archive::write(&members, objwright_coff::check::definitions, file))?)
    }

    /// A few modules share the threads one after another. The many small ones of an incremental build get one each.
    fn compile_all(&self, modules: &[&[u8]], threads: NonZeroUsize) -> Result<Vec<Vec<u8>>, String> {
        let (workers, threads) =
            if modules.len() > 2 * threads.get() { (threads.get(), NonZeroUsize::MIN) } else { (1, threads) };
        let mut options = self.options.clone();
        options.threads = Some(threads);
        let next = AtomicUsize::new(0);
        let work = || -> Vec<(usize, Result<Vec<u8>, String>)> {
            let indices =
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&it| it < modules.len());
            indices.map(|index| (index, self.compile(modules[index], &options))).collect()
        };
        let mut results = std::thread::scope(|scope| {
            // Without a helper, the others do its share.
            let spawn = |_| std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..workers).filter_map(spawn).collect();
            let mut results = work();
            results.extend(helpers.into_iter().flat_map(|helper| helper.join().expect("compiling catches its panics")));
            results
        });
        results.sort_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn compile(&self, bitcode: &[u8], options: &Options) -> Result<Vec<u8>, String> {
        match objwright::compile(bitcode, options) {
            Ok(compiled) => {
                for warning in &compiled.warnings {
                    diagnostics::print(Severity::Warning, format_args!("{}: {warning}", self.name));
                }
                if options.time_passes {
                    eprint!("{}\n{}", self.name, compiled.statistics);
                }
                Ok(compiled.object)
            }
            Err(error) if self.can_fall_back && self.fallback.covers(&error) => {
                fallback::announce(&self.name, error);
                self.compile_with_llvm(bitcode).map_err(|error| format!("{}: LLVM failed too: {error}", self.name))
            }
            Err(error) => Err(format!("{}: {error}", self.name)),
        }
    }

    /// rustc cannot be run again without our flags: that would change the crate's hash, and cargo has already started
    /// the crates that depend on it. But the lld beside it has the same LLVM, and with `-r` makes an object of bitcode.
    fn compile_with_llvm(&self, bitcode: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
        let (folder, _watch) = files::temporaries::make(tempfile::tempdir)?;
        let [input, output] = ["module.bc", "module.o"].map(|name| folder.path().join(name));
        fs::write(&input, bitcode)?;
        let levels: &[&str] = match self.is_optimised {
            true => &["--lto-O3", "--lto-newpm-passes=default<O3>"],
            false => &["--lto-O0", "--lto-CGO0"],
        };
        let mut lld = Command::new(self.find_lld()?);
        lld.args(["-flavor", "gnu", "-r", "--threads=1"]).args(levels).arg(&input).arg("-o").arg(&output);
        let ended = lld.output().map_err(|error| super::cannot_run(&lld, error))?;
        if !ended.status.success() {
            return Err(String::from_utf8_lossy(&ended.stderr).trim_end().into());
        }
        Ok(fs::read(output)?)
    }

    /// rustup's tool chains have their own. A distribution's rustc uses the system's LLVM.
    fn find_lld(&self) -> Result<PathBuf, Box<dyn Error>> {
        let ask = |question: &str| -> Result<String, Box<dyn Error>> {
            Ok(String::from_utf8(Command::new(&self.rustc).arg(question).output()?.stdout)?)
        };
        let own = Path::new(ask("--print=target-libdir")?.trim_end()).with_file_name("bin").join("rust-lld");
        if own.is_file() {
            return Ok(own);
        }
        let version = ask("-vV")?;
        let major = version.split_once("LLVM version: ").and_then(|(_, rest)| rest.split('.').next());
        let numbered = format!("lld-{}", major.unwrap_or_default());
        let is_installed =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|it| it.join(&numbered).is_file());
        Ok(if is_installed { numbered.into() } else { "lld".into() })
    }
}
