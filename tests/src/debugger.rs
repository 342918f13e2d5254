//! Runs a program under gdb: directly on the host, else through qemu's stub on a private socket.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{Target, with_time_limit};

const SEPARATOR: &str = "@command@";

/// What gdb prints for each command, errors included. The program waits at its first instruction for a `continue`.
pub fn debug(target: Target, program: &Path, commands: &[impl AsRef<str>]) -> Vec<String> {
    let mut setup: Vec<String> =
        ["set debuginfod enabled off", "set width 0", "set print frame-arguments all"].map(String::from).into();
    let mut emulator = None;
    if target.is_host() {
        setup.push("starti".into());
    } else {
        let socket = program.with_extension("socket");
        let mut qemu = with_time_limit(&target.program(program), 300);
        let qemu = emulator.insert(qemu.env("QEMU_GDB", &socket).stderr(Stdio::null()).spawn().unwrap());
        while !socket.exists() && qemu.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(10));
        }
        setup.extend([format!("set sysroot /usr/{}", target.triple()), format!("target remote {}", socket.display())]);
    }
    let echo = format!("echo {SEPARATOR}");
    let separated = commands.iter().map(AsRef::as_ref).chain(["kill"]).flat_map(|command| [&echo, command]);
    let mut gdb = Command::new("gdb-multiarch");
    gdb.args(["-nx", "-batch", "-iex", "set auto-load off"]).arg(program);
    gdb.args(setup.iter().map(String::as_str).chain(separated).flat_map(|line| ["-ex", line]));

    let log = tempfile::NamedTempFile::new().unwrap();
    let sink = || log.as_file().try_clone().unwrap();
    with_time_limit(&gdb, 300).stdin(Stdio::null()).stdout(sink()).stderr(sink()).status().unwrap();
    if let Some(mut qemu) = emulator {
        qemu.wait().unwrap();
    }
    let printed = String::from_utf8_lossy(&std::fs::read(log.path()).unwrap()).into_owned();
    let answers: Vec<String> = printed.split(SEPARATOR).skip(1).take(commands.len()).map(String::from).collect();
    assert!(answers.len() == commands.len(), "gdb stopped early:\n{printed}");
    answers
}
