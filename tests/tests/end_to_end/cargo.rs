//! `objwright cargo`, on small workspaces without dependencies.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use objwright_tests::{Run, Target, debug, objwright};
use tempfile::TempDir;

use crate::fallback::FOREIGN_ASSEMBLY;

struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Project {
        let project = Project(tempfile::Builder::new().prefix("a project").tempdir().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn cargo(&self, arguments: &str) -> Command {
        let mut command = objwright();
        command.current_dir(&self.0).arg("cargo").args(arguments.split(' '));
        for name in ["CARGO_TARGET_DIR", "CARGO_INCREMENTAL", "CARGO_TERM_COLOR", "RUSTFLAGS", "RUST_BACKTRACE"] {
            command.env_remove(name);
        }
        command
    }

    /// The crates that cargo compiles for this command.
    fn compiled_by(command: &mut Command) -> Vec<String> {
        let log = command.fails_with(0);
        log.lines().filter_map(|line| Some(line.trim().strip_prefix("Compiling ")?.split(' ').next()?.into())).collect()
    }
}

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{rest}\n")
}

const LIBRARY: &str = r#"
/// ```
/// assert_eq!(top::answer(), 42);
/// ```
pub fn answer() -> u32 { env!("BUILT").parse::<u32>().unwrap() + macros::count!(a b) }

#[test]
#[should_panic(expected = "out of bounds")]
fn unwinds() { let _ = vec![0; 3][answer() as usize]; }
"#;

const MACRO: &str = "#[proc_macro] pub fn count(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    input.into_iter().count().to_string().parse().unwrap() }";

#[test]
fn every_kind_of_crate_is_built_and_tested() {
    let top =
        "[workspace]\nmembers = [\"ffi\"]\n[dependencies]\nmacros.path = \"macros\"\n[profile.release]\nlto = true";
    let ffi = "[lib]\ncrate-type = [\"staticlib\", \"cdylib\"]\ntest = false\n[dependencies]\ntop.path = \"..\"";
    let project = Project::new(&[
        ("Cargo.toml", &manifest("top", top)),
        ("build.rs", r#"fn main() { println!("cargo::rustc-env=BUILT={}", 4 * 10) }"#),
        ("src/lib.rs", LIBRARY),
        ("macros/Cargo.toml", &manifest("macros", "[lib]\nproc-macro = true")),
        ("macros/src/lib.rs", MACRO),
        ("ffi/Cargo.toml", &manifest("ffi", ffi)),
        ("ffi/src/lib.rs", "#[unsafe(no_mangle)] pub extern \"C\" fn answer() -> u32 { top::answer() }"),
        ("main.c", "int answer(void); int main(void) { return answer(); }"),
    ]);
    let report = project.cargo("test --release").succeeds();
    assert_eq!(report.matches("ok. 1 passed").count(), 2, "{report}");
    project.cargo("build --release -p ffi").succeeds();
    for library in ["libffi.a", "libffi.so"] {
        let mut gcc = Target::host().tool("gcc");
        gcc.current_dir(&project.0)
            .arg("main.c")
            .arg(project.path("target/objwright/release").join(library))
            .succeeds();
        Command::new(project.path("a.out")).fails_with(42);
    }
    assert!(!project.path("target/release").exists());
}

const PROGRAM: &str = r#"#[inline(never)]
fn pick(items: &[u32], index: usize) -> u32 {
    items[index]
}
fn main() {
    print!("{}", std::panic::catch_unwind(|| pick(&[1, 2], 7)).unwrap_or(40));
}"#;

#[test]
fn a_debug_build_is_incremental_and_can_be_debugged() {
    let project = Project::new(&[("Cargo.toml", &manifest("app", "[workspace]")), ("src/main.rs", PROGRAM)]);
    let ended = project.cargo("run -q").env("RUST_BACKTRACE", "1").finish();
    let backtrace = String::from_utf8_lossy(&ended.stderr);
    assert!(
        ended.stdout == b"40" && backtrace.contains("at ./src/main.rs:3") && backtrace.contains("at ./src/main.rs:6"),
        "{backtrace}"
    );
    let answers = debug(
        Target::host(),
        &project.path("target/objwright/debug/app"),
        &["break main.rs:3", "continue", "print index"],
    );
    assert!(answers[2].contains("= 7"), "{answers:?}");
    assert!(Project::compiled_by(&mut project.cargo("build")).is_empty());

    // The user's own linker and flags, and then an edit.
    project.write("my-gcc", "#!/bin/sh\necho \"$@\" > \"$0.log\"\nexec cc \"$@\"\n");
    fs::set_permissions(project.path("my-gcc"), Permissions::from_mode(0o755)).unwrap();
    project.write(
        ".cargo/config.toml",
        "[target.'cfg(unix)']\nlinker = \"./my-gcc\"\nrustflags = [\"-Clink-arg=-Lmarker\"]",
    );
    for answer in ["41", "42"] {
        project.write("src/main.rs", &PROGRAM.replace("40", answer));
        assert_eq!(project.cargo("run -q").succeeds(), answer);
    }
    let linked = fs::read_to_string(project.path("my-gcc.log")).unwrap();
    assert!(linked.contains("-Lmarker") && !linked.contains("plugin"), "{linked}");
}

#[test]
fn a_refused_crate_falls_back_aloud_unless_it_is_told_not_to() {
    let odd = format!("unsafe {{ std::arch::asm!(\"{FOREIGN_ASSEMBLY}\") }};");
    let project = Project::new(&[
        ("Cargo.toml", &manifest("app", "[workspace]\n[dependencies]\nodd.path = \"odd\"")),
        ("src/main.rs", &format!("fn main() {{ {odd} print!(\"{{}}\", odd::answer()) }}")),
        ("odd/Cargo.toml", &manifest("odd", "")),
        ("odd/src/lib.rs", &format!("#[inline(never)] pub fn answer() -> u32 {{ {odd} 42 }}")),
    ]);
    for command in ["run -q", "run -q --release"] {
        let ended = project.cargo(command).env_remove("OBJWRIGHT_NO_FALLBACK").finish();
        let messages = String::from_utf8_lossy(&ended.stderr);
        let is_announced =
            |name: &str| messages.contains(&format!("warning: crate `{name}` of {name} 0.1.0 falls back to LLVM: "));
        assert!(ended.stdout == b"42" && is_announced("odd") && is_announced("app"), "{messages}");
    }
    // What LLVM made earlier is not taken for ours.
    let refusal = project.cargo("build --no-fallback").env_remove("OBJWRIGHT_NO_FALLBACK").fails_with(101);
    assert!(refusal.contains("error: crate `odd` of odd 0.1.0: "), "{refusal}");
}

#[test]
fn another_objwright_rebuilds() {
    let project =
        Project::new(&[("Cargo.toml", &manifest("tiny", "[workspace]")), ("src/lib.rs", "pub static N: u8 = 1;")]);
    let copy = project.path("objwright");
    for seconds in [1, 2] {
        // A process of its own writes the copy, so that no thread here can hold it open when it runs.
        Command::new("cp").arg(objwright().get_program()).arg(&copy).succeeds();
        Command::new("touch").arg(format!("--date=@{seconds}")).arg(&copy).succeeds();
        let mut build = Command::new(&copy);
        build.current_dir(&project.0).args(["cargo", "build", "--no-fallback", "--target-dir", "elsewhere"]);
        assert_eq!(Project::compiled_by(&mut build), ["tiny"]);
        assert!(Project::compiled_by(&mut build).is_empty());
    }
    assert!(project.path("elsewhere/objwright/debug/libtiny.rlib").exists());
}
