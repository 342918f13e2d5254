//! The ways in which users get objwright work outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use objwright_tests::{Run, Target, workspace_root};

use crate::manual::run_readme_examples;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CRATES: [&str; 6] =
    ["objwright-core", "objwright-dwarf", "objwright-coff", "objwright-elf", "objwright-jit", "objwright"];

/// Cargo with its results in `folder`. Its intermediate files lie with those of the tests' own build, so that it finds
/// the dependencies built and compiles only our crates.
fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", folder.join("target")).env("CARGO_INCREMENTAL", "0");
    cargo.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    cargo
}

fn link_and_run(folder: &Path, object: &str) -> String {
    Target::host().tool("gcc").current_dir(folder).args([object, "-o", "program"]).succeeds_quietly();
    Command::new(folder.join("program")).succeeds()
}

#[test]
#[ignore = "builds every crate again: scripts/test-packages"]
fn installs_from_git() {
    // The repository is a snapshot of the working tree, so that what is not yet committed is tested too.
    let (folder, repository) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("snapshot.git"));
    Command::new("git").args(["init", "--bare"]).arg(&repository).succeeds();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(workspace_root()).env("GIT_DIR", &repository).env("GIT_WORK_TREE", ".");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]);
        git.args(arguments).succeeds()
    };
    git(&["add", "--all"]);
    git(&["commit", "--allow-empty", "--no-verify", "--message=Snapshot"]);
    let url = format!("file://{}", repository.display());
    cargo(folder.path()).args(["install", "--debug", "--locked", "--root=.", "--git", &url, "objwright"]).succeeds();
    run_readme_examples(&folder.path().join("bin"));
}

/// A workspace of the unpacked crates and one that uses them. Patches stand in for the registry.
fn unpack_into_workspace(folder: &Path) {
    let mut package = cargo(folder);
    package.args([
        "package",
        "--workspace",
        "--exclude=objwright-tests",
        "--exclude=objwright-capi",
        "--no-verify",
        "--allow-dirty",
    ]);
    package.current_dir(workspace_root()).succeeds();
    let members = format!("members = [\"pebble\", \"objwright-{VERSION}\"]");
    let mut manifest = format!("[workspace]\nresolver = \"3\"\n{members}\n[patch.crates-io]\n");
    for name in CRATES {
        // With the archive's fixed dates, cargo would take the last run's build for current.
        let archive = format!("target/package/{name}-{VERSION}.crate");
        Command::new("tar").current_dir(folder).args(["--touch", "-xf", &archive]).succeeds();
        manifest += &format!("{name}.path = \"{name}-{VERSION}\"\n");
    }
    let ours = fs::read_to_string(workspace_root().join("Cargo.toml")).unwrap();
    let profiles = &ours[ours.find("[profile.dev]").unwrap()..];
    fs::write(folder.join("Cargo.toml"), manifest + profiles).unwrap();
    fs::copy(workspace_root().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
}

#[test]
#[ignore = "builds every crate again: scripts/test-packages"]
fn the_packaged_crates_install_and_build_the_example() {
    let temporary = tempfile::tempdir().unwrap();
    let (folder, packaged) = (temporary.path(), format!("objwright-{VERSION}"));
    unpack_into_workspace(folder);
    fs::create_dir(folder.join("pebble")).unwrap();
    fs::rename(folder.join(&packaged).join("examples/pebble"), folder.join("pebble/src")).unwrap();
    let manifest = format!(
        "package = {{ name = \"pebble\", edition = \"2024\" }}
        dependencies.objwright = {{ version = \"{VERSION}\", default-features = false }}"
    );
    fs::write(folder.join("pebble/Cargo.toml"), manifest).unwrap();
    cargo(folder).args(["run", "--offline", "-p", "pebble", "--", "pebble/src/collatz.pebble", "collatz.o"]).succeeds();
    assert_eq!(link_and_run(folder, "collatz.o"), "start 871, steps 178\n");

    cargo(folder).args(["install", "--debug", "--offline", "--locked", "--root=.", "--path", &packaged]).succeeds();
    run_readme_examples(&folder.join("bin"));
}
