//! Clean builds by `objwright cargo` and by plain cargo.
//!
//! The floor is what our build costs without our own process: rustc writing raw bitcode, build scripts and the linker.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target, release_objwright, workspace_root};

use crate::Bench;
use crate::measure::{best_of, measure};
use crate::report::{Figures, Goal};

/// A crate from the registry, its version, and a program that keeps it busy.
const CRATES: [(&str, &str, &str); 2] = [
    ("regex", "1.11.1", include_str!("crates/regex.rust")),
    ("serde_json", "1.0.140", include_str!("crates/json.rust")),
];

struct Subject {
    name: &'static str,
    folder: PathBuf,
    program: &'static str,
}

fn subjects(bench: &Bench) -> Vec<Subject> {
    let mut subjects = vec![Subject { name: "objwright", folder: workspace_root().into(), program: "objwright" }];
    for (name, version, source) in CRATES {
        let folder = bench.builds.scratch();
        let manifest = format!(
            "[package]\nname = \"user\"\nedition = \"2024\"\n[[bin]]\nname = \"user\"\npath = \"main.rs\"\n\
             [dependencies]\n{name} = \"={version}\"\n[workspace]\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::write(folder.join("main.rs"), source).unwrap();
        subjects.push(Subject { name, folder, program: "user" });
    }
    subjects
}

pub fn release(bench: &mut Bench) {
    compare(bench, "release", 0.20);
}

pub fn dev(bench: &mut Bench) {
    compare(bench, "dev", 0.40);
}

fn compare(bench: &mut Bench, profile: &str, goal: f64) {
    let (mut above, mut whole, mut running): (Vec<Figures>, Vec<Figures>, Vec<Figures>) = Default::default();
    for subject in subjects(bench) {
        Command::new("cargo").arg("fetch").current_dir(&subject.folder).succeeds();
        let figures = |ours: f64, peer: f64| Figures { subject: subject.name.into(), ours, peer };
        let target = bench.builds.scratch();
        let times = target.join("times");
        let build = |mut cargo: Command| {
            cargo
                .args(["build", "--quiet", "--profile", profile, "--bin", subject.program])
                .current_dir(&subject.folder);
            // Cargo's default, whatever the subject's manifest says.
            cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").env("CARGO_PROFILE_DEV_DEBUG", "true");
            measure(cargo.env("CARGO_TARGET_DIR", &target)).0.cpu
        };
        // A build is long enough to be measured once.
        let (theirs, mut ours) = (build(Command::new("cargo")), release_objwright());
        ours.args(["cargo", "--no-fallback"]).env("OBJWRIGHT_TIMES", &times);
        let ours = build(ours);
        let seconds = |line: &str| line.rsplit('\t').next().unwrap().parse::<f64>().unwrap();
        let own: f64 = fs::read_to_string(&times).unwrap().lines().map(seconds).sum();
        assert!(theirs > ours - own, "{}: plain cargo took less than the floor", subject.name);
        above.push(figures(own, theirs - (ours - own)));
        whole.push(figures(ours, theirs));
        if profile == "release" {
            let programs = ["objwright/release", "release"].map(|folder| target.join(folder).join(subject.program));
            let mut printed: Vec<String> = Vec::new();
            let [ours, theirs] = best_of(bench.runs, programs, |program| {
                let (cost, output) = measure(&mut workload(&subject, program, &target.join("out.o")));
                printed.push(output + &format!("{:?}", fs::read(target.join("out.o")).ok()));
                cost
            });
            assert!(printed.iter().all(|it| *it == printed[0]), "{}: the two builds disagree", subject.name);
            running.push(figures(ours.cpu, theirs.cpu));
        }
        fs::remove_dir_all(target).unwrap();
    }
    let report = &mut bench.report;
    report.table(&format!("cargo {profile} build, above the floor"), "cargo", "CPU s", Goal::AtMost(goal), &above);
    report.table(&format!("cargo {profile} build, whole"), "cargo", "CPU s", Goal::AtMost(1.0), &whole);
    report.table("cargo release build, run time", "cargo", "CPU s", Goal::AtMost(1.15), &running);
}

/// objwright compiles SQLite.
fn workload(subject: &Subject, program: &Path, object: &Path) -> Command {
    let mut command = Command::new(program);
    if subject.name == "objwright" {
        let sources = Program::Sqlite.ir(FrontEnd::new(Target::host(), IrLevel::O2));
        let largest = sources.iter().max_by_key(|source| source.metadata().unwrap().len()).unwrap();
        command.args(["compile", "-j1"]).arg(largest).arg("-o").arg(object);
    }
    command
}
