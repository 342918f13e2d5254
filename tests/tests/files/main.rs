//! File tests: every `.ll` file under tests/files is one test. docs/testing.md describes their directives.

mod case;
mod directives;
mod driver;

use std::fs;
use std::path::Path;

use libtest_mimic::{Arguments, Failed, Trial};
use objwright_tests::{Target, workspace_root};

fn main() -> std::process::ExitCode {
    let root = workspace_root().join("tests/files");
    let mut trials: Vec<Trial> = Vec::new();
    collect(&root, &root, &mut trials);
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn collect(root: &Path, folder: &Path, trials: &mut Vec<Trial>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            collect(root, &path, trials);
        } else if path.extension().is_some_and(|extension| extension == "ll") {
            let name = path.strip_prefix(root).unwrap().with_extension("");
            let work = workspace_root().join("target/file-tests").join(&name);
            trials.push(Trial::test(name.display().to_string(), move || run_file(&path, &work)));
        }
    }
}

/// Runs each module of the file for each target. What was built for a failing file stays in `work`.
fn run_file(path: &Path, work: &Path) -> Result<(), Failed> {
    let mut failures: Vec<String> = Vec::new();
    for (index, text) in directives::modules(&fs::read_to_string(path)?).iter().enumerate() {
        let directives = directives::parse(text)?;
        for target in Target::ALL.into_iter().filter(|target| directives.only.is_none_or(|only| only == *target)) {
            let work = work.join(format!("{}-{index}", target.architecture()));
            fs::create_dir_all(&work)?;
            match (case::Case { path, text, directives: &directives, target, work: &work }).run() {
                Ok(()) => fs::remove_dir_all(&work)?,
                Err(why) => {
                    failures.push(format!("{}: {why}\nfiles kept in {}", target.architecture(), work.display()))
                }
            }
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n\n").into()) }
}
