//! The ways in which users get objwright work outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use objwright_tests::{Run, Target, workspace_root};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const INTERNAL: [&str; 3] = ["objwright-core", "objwright-dwarf", "objwright-elf"];

/// All builds share one folder and one unoptimised profile, so the dependencies are built once.
fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("packaging"));
    cargo.envs([
        ("CARGO_PROFILE_DEV_OPT_LEVEL", "0"),
        ("CARGO_PROFILE_DEV_DEBUG", "false"),
        ("CARGO_INCREMENTAL", "0"),
    ]);
    cargo
}

fn link_and_run(folder: &Path, object: &str) -> String {
    Target::host().tool("gcc").current_dir(folder).args([object, "-o", "program"]).succeeds_quietly();
    Command::new(folder.join("program")).succeeds()
}

fn check_installed(folder: &Path) {
    let text = r#"@text = private constant [10 x i8] c"installed\00"
        declare i32 @puts(ptr)
        define i32 @main() {
          call i32 @puts(ptr @text)
          ret i32 0
        }"#;
    fs::write(folder.join("hello.ll"), text).unwrap();
    Command::new(folder.join("bin/objwright")).current_dir(folder).args(["compile", "hello.ll"]).succeeds_quietly();
    assert_eq!(link_and_run(folder, "hello.o"), "installed\n");
}

#[test]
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
    check_installed(folder.path());
}

#[test]
fn the_packaged_crates_install_and_build_the_example() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    let mut package = cargo(workspace_root());
    package.args(["package", "--workspace", "--exclude=objwright-tests", "--no-verify", "--allow-dirty"]);
    package.arg("--target-dir").arg(folder.join("made")).succeeds();
    // Patches stand in for the registry.
    let mut patches = "[patch.crates-io]\n".to_owned();
    for name in INTERNAL.into_iter().chain(["objwright"]) {
        Command::new("tar")
            .current_dir(folder)
            .arg("-xf")
            .arg(format!("made/package/{name}-{VERSION}.crate"))
            .succeeds();
        patches += &format!("{name}.path = \"{name}-{VERSION}\"\n");
    }
    fs::create_dir(folder.join(".cargo")).unwrap();
    fs::write(folder.join(".cargo/config.toml"), patches).unwrap();
    let packaged = folder.join(format!("objwright-{VERSION}"));
    cargo(folder).args(["install", "--debug", "--offline", "--root=.", "--path"]).arg(&packaged).succeeds();
    check_installed(folder);

    let user = folder.join("pebble");
    fs::create_dir(&user).unwrap();
    fs::rename(packaged.join("examples/pebble"), user.join("src")).unwrap();
    let manifest =
        format!("[package]\nname = \"pebble\"\nedition = \"2024\"\n[dependencies]\nobjwright = \"{VERSION}\"\n");
    fs::write(user.join("Cargo.toml"), manifest).unwrap();
    cargo(&user).args(["run", "--offline", "--", "src/collatz.pebble", "collatz.o"]).succeeds();
    assert_eq!(link_and_run(&user, "collatz.o"), "start 871, steps 178\n");
}
