//! The command under test and the system's tools. A missing tool is a failure, never a skip.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, Mutex};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    X86_64,
    AArch64,
    /// x86-64 with MinGW's tools, under Wine.
    Windows,
}

impl Target {
    /// The Linux targets.
    pub const ALL: [Target; 2] = [Target::X86_64, Target::AArch64];

    pub fn architecture(self) -> &'static str {
        match self {
            Target::X86_64 | Target::Windows => "x86_64",
            Target::AArch64 => "aarch64",
        }
    }

    pub fn triple(self) -> String {
        if self == Target::Windows { "x86_64-w64-mingw32".into() } else { format!("{}-linux-gnu", self.architecture()) }
    }

    pub fn host() -> Target {
        Target::ALL.into_iter().find(|target| target.is_host()).expect("the tests need an x86-64 or AArch64 host")
    }

    pub fn is_host(self) -> bool {
        self != Target::Windows && self.architecture() == std::env::consts::ARCH
    }

    /// A GNU tool for this target, such as `gcc`, `g++` or `objdump`.
    pub fn tool(self, name: &str) -> Command {
        Command::new(format!("{}-{name}", self.triple()))
    }

    /// Runs a linked program, under qemu or Wine unless the target is the host.
    pub fn program(self, path: &Path) -> Command {
        match self {
            Target::Windows => wine(&path.with_extension("exe")),
            _ if self.is_host() => Command::new(path),
            _ => self.emulated(path),
        }
    }

    /// Runs a linked program under qemu.
    pub fn emulated(self, path: &Path) -> Command {
        let mut qemu = Command::new(format!("qemu-{}", self.architecture()));
        qemu.arg("-L").arg(format!("/usr/{}", self.triple())).arg(path);
        qemu
    }
}

fn wine(program: &Path) -> Command {
    fn with_own_prefix(tool: &str) -> Command {
        let prefix = workspace_root().join("target/test-cache/wine");
        std::fs::create_dir_all(&prefix).unwrap();
        let mut command = Command::new("env");
        // Without a debugger to start, a crash ends the program.
        command.arg(format!("WINEPREFIX={}", prefix.display())).args([
            "WINEDEBUG=-all",
            "WINEDLLOVERRIDES=winedbg.exe,mscoree,mshtml=d",
            tool,
        ]);
        command
    }
    // Wine's services outlive the program that starts them, so that one must not lend them a test's pipes.
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock();
    for (tool, arguments) in [("wineserver", &["-p20"][..]), ("wine", &["cmd", "/c", "exit"])] {
        with_own_prefix(tool).args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    }
    let mut wine = with_own_prefix("wine");
    wine.arg(program);
    wine
}

pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package lies inside the workspace")
}

/// The `objwright` command, built first in the profile of the running test so that it is never stale.
/// The variable `OBJWRIGHT` names another binary to test instead.
pub fn objwright() -> Command {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| build_objwright(!cfg!(debug_assertions)));
    without_fallback(&BINARY)
}

/// The same in the release profile, for measuring.
pub fn release_objwright() -> Command {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| build_objwright(true));
    without_fallback(&BINARY)
}

fn without_fallback(binary: &Path) -> Command {
    let mut command = Command::new(binary);
    command.env("OBJWRIGHT_NO_FALLBACK", "1");
    command
}

fn build_objwright(release: bool) -> PathBuf {
    if let Some(binary) = std::env::var_os("OBJWRIGHT") {
        return workspace_root().join(binary);
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace_root()).args(["build", "--message-format=json-render-diagnostics"]);
    // The whole workspace's features let a test build share its dependencies, and it brings the C libraries. Users'
    // builds have the package's features alone.
    let messages =
        cargo.args(if release { &["--release", "--bin=objwright"][..] } else { &["--workspace"] }).succeeds();
    let executable = |line: &str| -> Option<PathBuf> {
        Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into())
    };
    messages
        .lines()
        .filter_map(executable)
        .find(|path| path.ends_with("objwright"))
        .expect("cargo names the binary that it built")
}

/// The same program, arguments and folder, ended with status 124 after `seconds`: wrong code often loops.
pub fn with_time_limit(command: &Command, seconds: u32) -> Command {
    let mut limited = Command::new("timeout");
    limited.args(["--kill-after=5", &seconds.to_string()]).arg(command.get_program()).args(command.get_args());
    limited.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    limited
}

/// Running a command and judging how it ended.
pub trait Run {
    /// Runs to the end, whatever the status.
    fn finish(&mut self) -> Output;

    /// Asserts exit status 0 and returns standard output.
    fn succeeds(&mut self) -> String;

    /// Asserts exit status 0 and an empty standard error, and returns standard output.
    fn succeeds_quietly(&mut self) -> String;

    /// Asserts the given exit status and returns standard error.
    fn fails_with(&mut self, status: i32) -> String;
}

impl Run for Command {
    #[track_caller]
    fn finish(&mut self) -> Output {
        self.output().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"))
    }

    #[track_caller]
    fn succeeds(&mut self) -> String {
        expect_status(self, 0).0
    }

    #[track_caller]
    fn succeeds_quietly(&mut self) -> String {
        let (stdout, stderr) = expect_status(self, 0);
        assert!(stderr.is_empty(), "{self:?} complained:\n{stderr}");
        stdout
    }

    #[track_caller]
    fn fails_with(&mut self, status: i32) -> String {
        expect_status(self, status).1
    }
}

#[track_caller]
fn expect_status(command: &mut Command, status: i32) -> (String, String) {
    let output = command.finish();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.code() == Some(status), "{command:?} ended with {}:\n{stdout}{stderr}", output.status);
    (stdout, stderr)
}
