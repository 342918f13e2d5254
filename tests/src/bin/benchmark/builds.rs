//! Programs compiled by objwright and by llc. Each build is made once and shared between the tables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use objwright_tests::programs::{CLANG, FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target, cached, identity, release_objwright, version};
use tempfile::TempDir;

use crate::measure::{Cost, best_of, measure};

const LLC: &str = "llc-19";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum BackEnd {
    Ours,
    Llc,
}

impl BackEnd {
    pub const BOTH: [BackEnd; 2] = [BackEnd::Ours, BackEnd::Llc];

    /// Both back ends get the same arguments.
    pub fn command(self, level: &str, target: Target, source: &Path, object: &Path) -> Command {
        if self == BackEnd::Llc && level == OPTIMIZE {
            let mut clang = Command::new(CLANG);
            clang
                .args(["-O2", "-c", "-w", "-fPIC", &format!("--target={}", target.triple())])
                .arg(source)
                .arg("-o")
                .arg(object);
            return clang;
        }
        let mut command = if self == BackEnd::Ours { release_objwright() } else { Command::new(LLC) };
        command.args((self == BackEnd::Ours).then_some("llc"));
        command.args([level, "-filetype=obj", "-relocation-model=pic", &format!("-mtriple={}", target.triple())]);
        command.arg(source).arg("-o").arg(object);
        command
    }

    /// As in a clean build, the object is not there before: to replace a file, the file system first flushes the new one.
    pub fn cost(self, level: &str, target: Target, source: &Path, object: &Path) -> Cost {
        _ = std::fs::remove_file(object);
        measure(&mut self.command(level, target, source, object)).0
    }
}

/// The level that runs each side's optimiser too. LLVM's then runs with its back end in one process, which is clang.
pub const OPTIMIZE: &str = "--optimize";

/// A program's IR and the back end's level, `-O0`, `-O2` or [`OPTIMIZE`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Job {
    pub program: Program,
    pub front_end: FrontEnd,
    pub level: &'static str,
}

pub struct Builds {
    runs: usize,
    folder: TempDir,
    our_objects: HashMap<Job, Vec<PathBuf>>,
    costs: HashMap<Job, [Cost; 2]>,
}

impl Builds {
    pub fn new(runs: usize) -> Builds {
        Builds { runs, folder: tempfile::tempdir().unwrap(), our_objects: HashMap::new(), costs: HashMap::new() }
    }

    /// A new empty folder, which lasts until the benchmark ends.
    pub fn scratch(&self) -> PathBuf {
        tempfile::tempdir_in(&self.folder).unwrap().keep()
    }

    /// What compiling costs us and llc. Our objects are then run, so that wrong code never earns a figure.
    pub fn compile_costs(&mut self, job: Job) -> [Cost; 2] {
        if !self.costs.contains_key(&job) {
            let object = self.scratch().join("timed.o");
            let mut totals = [Cost::default(); 2];
            for source in job.program.ir(job.front_end) {
                let compile = |back_end: &BackEnd| back_end.cost(job.level, job.front_end.target, &source, &object);
                let [ours, theirs] = best_of(self.runs, BackEnd::BOTH, compile);
                totals = [totals[0].then(ours), totals[1].then(theirs)];
            }
            job.program.assert_runs(job.front_end.target, &self.executable(job, BackEnd::Ours));
            self.costs.insert(job, totals);
        }
        self.costs[&job]
    }

    /// For the Rust program, whose IR llc cannot read, the peer's object is rustc's own.
    pub fn objects(&mut self, job: Job, back_end: BackEnd) -> Vec<PathBuf> {
        let compile = |source: &Path, object: &Path| {
            back_end.command(job.level, job.front_end.target, source, object).succeeds();
        };
        let sources = job.program.ir(job.front_end).into_iter();
        match back_end {
            BackEnd::Llc if job.program == Program::Std => vec![Program::rustc_object(job.front_end)],
            BackEnd::Llc => {
                let key = |source: &Path| (version(&Command::new(LLC)), job.level, identity(source));
                sources.map(|source| cached("llc.o", key(&source), |object| compile(&source, object))).collect()
            }
            BackEnd::Ours => {
                let folder = self.scratch();
                let build = |source: PathBuf| {
                    let object = folder.join(source.file_name().unwrap()).with_extension("o");
                    compile(&source, &object);
                    object
                };
                self.our_objects.entry(job).or_insert_with(|| sources.map(build).collect()).clone()
            }
        }
    }

    pub fn executable(&mut self, job: Job, back_end: BackEnd) -> PathBuf {
        let executable = self.scratch().join(job.program.name());
        job.program.linker(job.front_end.target, &self.objects(job, back_end), &executable).succeeds();
        executable
    }
}

impl crate::Bench {
    /// A job for each chosen program that clang compiles. The numeric loops are there to measure optimisers.
    pub fn clang_jobs(&self, front_end: FrontEnd, level: &'static str) -> Vec<Job> {
        let is_fit = |program: &&Program| {
            **program != Program::Std && (**program != Program::Loops || front_end.level == IrLevel::Raw)
        };
        let programs = self.programs.iter().filter(is_fit);
        programs.map(|&program| Job { program, front_end, level }).collect()
    }
}
