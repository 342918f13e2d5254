//! The real programs of corpus/: their IR, how they link, and what they must print.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{Run, Target, cached, cached_compile, identity, objwright, version, with_time_limit, workspace_root};

pub const CLANG: &str = "clang-19";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Program {
    Sqlite,
    Lua,
    Zlib,
    /// C++ on libstdc++.
    Stl,
    /// Numeric loops in C, which only an optimiser makes fast.
    Loops,
    /// Rust on std. It is built for the host alone, since another target's std may not be installed.
    Std,
}

/// How much the front end optimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IrLevel {
    O0,
    O2,
    /// Unoptimised but not marked `optnone`, as a new language's front end writes it.
    Naive,
    /// What a front end hands to LLVM's optimiser at `-O2`.
    Raw,
}

/// How a program becomes IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrontEnd {
    pub target: Target,
    pub level: IrLevel,
    pub debug_info: bool,
    pub clang: &'static str,
}

impl FrontEnd {
    pub fn new(target: Target, level: IrLevel) -> FrontEnd {
        FrontEnd { target, level, debug_info: false, clang: CLANG }
    }

    /// clang, set to write IR.
    pub fn clang(self) -> Command {
        let mut clang = Command::new(self.clang);
        clang.arg(format!("--target={}", self.target.triple())).args(["-fPIC", "-w", "-S", "-emit-llvm"]);
        clang.args(self.debug_info.then_some("-g")).args(match self.level {
            IrLevel::O0 => &["-O0"][..],
            IrLevel::O2 => &["-O2"],
            IrLevel::Naive => &["-O0", "-Xclang", "-disable-O0-optnone"],
            IrLevel::Raw => &["-O2", "-Xclang", "-disable-llvm-passes"],
        });
        clang
    }

    fn rustc(self, emit: &str) -> Command {
        assert!(self.target.is_host(), "the Rust program is built for the host only");
        let mut rustc = Command::new("rustc");
        rustc.args(match self.level {
            IrLevel::O0 | IrLevel::Naive => &["-Copt-level=0"][..],
            IrLevel::O2 => &["-Copt-level=3"],
            IrLevel::Raw => &["-Copt-level=3", "-Cno-prepopulate-passes"],
        });
        rustc.args(["-Ccodegen-units=1", emit]).args(self.debug_info.then_some("-g"));
        rustc
    }
}

impl Program {
    pub const ALL: [Program; 6] =
        [Program::Sqlite, Program::Lua, Program::Zlib, Program::Stl, Program::Loops, Program::Std];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn driver(self) -> PathBuf {
        let extension = match self {
            Program::Stl => "cpp",
            Program::Std => "rs",
            _ => "c",
        };
        workspace_root().join("corpus/programs").join(self.name()).with_extension(extension)
    }

    /// The folder of the library's sources, inside the crate that ships them.
    fn library_folder(self) -> Option<PathBuf> {
        match self {
            Program::Sqlite => Some(crate_folder("libsqlite3-sys").join("sqlite3")),
            Program::Lua => Some(crate_folder("lua-src").join("lua-5.4.9")),
            Program::Zlib => Some(crate_folder("libz-sys").join("src/zlib")),
            Program::Stl | Program::Loops | Program::Std => None,
        }
    }

    /// The driver, then the library's files.
    pub fn sources(self) -> Vec<PathBuf> {
        let entries = self.library_folder().into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
        let mut sources: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        sources.retain(|path| path.extension() == Some("c".as_ref()) && !path.ends_with("wasm32-wasi-vfs.c"));
        sources.sort();
        sources.insert(0, self.driver());
        sources
    }

    /// What any compiler needs to build the sources.
    pub fn compiler_flags(self) -> Vec<String> {
        let flags: &[&str] = match self {
            Program::Sqlite => &[],
            Program::Lua => &["-DLUA_USE_LINUX", "-Dluai_makeseed(L)=1"],
            Program::Zlib => &["-DHAVE_UNISTD_H", "-D_LARGEFILE64_SOURCE"],
            Program::Stl => &["-std=c++17"],
            Program::Loops => &["-ffp-contract=off"],
            Program::Std => &["--crate-name=std_prog", "--edition=2021"],
        };
        let include = self.library_folder().map(|folder| format!("-I{}", folder.display()));
        flags.iter().map(ToString::to_string).chain(include).collect()
    }

    /// What `compiler` makes of some of the sources, the driver first if it is among them.
    fn build_cached(self, name: &str, mut compiler: Command, sources: &[PathBuf], libraries: &[&str]) -> PathBuf {
        compiler.args(self.compiler_flags());
        // A library's path holds its version. Our own files can change under one path, so their text is the key.
        let contents = |source: &PathBuf| match *source == self.driver() {
            true => [source, &source.with_file_name("corpus.h")].map(|file| fs::read_to_string(file).unwrap()).concat(),
            false => source.display().to_string(),
        };
        let key = (version(&compiler), format!("{compiler:?}"), sources.iter().map(contents).collect::<Vec<_>>());
        cached(name, key, |output| drop(compiler.args(sources).args(libraries).arg("-o").arg(output).succeeds()))
    }

    /// One `.ll` file for each source.
    pub fn ir(self, front_end: FrontEnd) -> Vec<PathBuf> {
        self.sources().into_iter().map(|source| self.translate(front_end, source)).collect()
    }

    /// The `.ll` file for the one source that is called `file`.
    pub fn ir_of(self, front_end: FrontEnd, file: &str) -> PathBuf {
        self.translate(front_end, self.sources().into_iter().find(|source| source.ends_with(file)).unwrap())
    }

    fn translate(self, front_end: FrontEnd, source: PathBuf) -> PathBuf {
        let compiler = if self == Program::Std { front_end.rustc("--emit=llvm-ir") } else { front_end.clang() };
        let name = format!("{}-{}.ll", self.name(), source.file_stem().unwrap().display());
        self.build_cached(&name, compiler, &[source], &[])
    }

    /// rustc's own object for the Rust program, whose IR is too new for Debian's llc.
    pub fn rustc_object(front_end: FrontEnd) -> PathBuf {
        let level = if front_end.level == IrLevel::Raw { IrLevel::O2 } else { front_end.level };
        Program::Std.build_cached(
            "std.o",
            FrontEnd { level, ..front_end }.rustc("--emit=obj"),
            &Program::Std.sources(),
            &[],
        )
    }

    /// Compiles the program's IR with objwright, which must say nothing, into objects in `folder`.
    pub fn compile(self, front_end: FrontEnd, flags: &[&str], folder: &Path) -> Vec<PathBuf> {
        let compile = |source: PathBuf| {
            let object = folder.join(source.file_name().unwrap()).with_extension("o");
            let mut command = objwright();
            command.args(["compile", "--target", &front_end.target.triple()]).args(flags);
            with_time_limit(command.arg(&source).arg("-o").arg(&object), 600).succeeds_quietly();
            object
        };
        self.ir(front_end).into_iter().map(compile).collect()
    }

    /// The command that links `inputs` into `output`, to which more options may be added.
    pub fn linker(self, target: Target, inputs: &[PathBuf], output: &Path) -> Command {
        let mut linker = target.tool(if self == Program::Stl { "g++" } else { "gcc" });
        linker.args(inputs);
        if self == Program::Std {
            // An empty static library holds all of std and the allocator shim, which the IR lacks.
            let mut rustc = Command::new("rustc");
            rustc.args(["-O", "--crate-type=staticlib"]);
            linker.arg(cached_compile("libruntime.a", rustc, "runtime.rs", "")).arg("-Wl,--gc-sections");
        }
        linker.args(["-Wl,-z,text", "-lm", "-lpthread", "-ldl", "-o"]).arg(output);
        linker
    }

    /// What the program prints on any target, from a build by gcc, g++ or rustc.
    /// At a `workload` of 10, optimised native code runs for about a second.
    pub fn expected_output(self, workload: u32) -> String {
        let (compiler, options, libraries): (&str, &str, &[&str]) = match self {
            Program::Std => ("rustc", "-O", &[]),
            Program::Stl => ("g++", "-O1", &["-lpthread"]),
            _ => ("gcc", "-w", &["-lm", "-lpthread", "-ldl"]),
        };
        let mut compiler = Command::new(compiler);
        compiler.arg(options);
        let reference = self.build_cached(&format!("{}-reference", self.name()), compiler, &self.sources(), libraries);
        let output = cached(&format!("{}.txt", self.name()), (identity(&reference), workload), |path| {
            fs::write(path, Command::new(&reference).arg(workload.to_string()).succeeds()).unwrap()
        });
        fs::read_to_string(output).unwrap()
    }

    /// Runs a linked build on the smallest workload and compares what it prints.
    #[track_caller]
    pub fn assert_runs(self, target: Target, executable: &Path) {
        let printed = with_time_limit(target.program(executable).arg("1"), 300).succeeds();
        assert_eq!(printed, self.expected_output(1), "{} printed something else", executable.display());
    }
}

fn crate_folder(name: &str) -> PathBuf {
    static METADATA: LazyLock<Value> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(workspace_root().join("corpus")).args(["metadata", "--locked", "--format-version=1"]);
        serde_json::from_str(&cargo.succeeds()).unwrap()
    });
    let package = METADATA["packages"].as_array().unwrap().iter().find(|package| package["name"] == name);
    let manifest = package.and_then(|package| package["manifest_path"].as_str()).expect("corpus/Cargo.toml pins it");
    Path::new(manifest).with_file_name("")
}
