//! Every command's output is whole or absent, and only a plain file is ever replaced.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::unix::fs::{FileTypeExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use objwright_tests::{Run, objwright};
use tempfile::TempDir;

use crate::commands::{folder_with_example, objwright_in};

/// Each writes more than 512 bytes to `out`.
const WRITERS: [&str; 4] =
    ["compile in.ll -o out", "explain --html in.ll -o out", "relink in.o -o out", "cc -w -c in.ll -o out"];

fn folder_with_inputs() -> TempDir {
    let folder = folder_with_example();
    objwright_in(&folder, "compile in.ll").succeeds_quietly();
    folder
}

/// What the command writes to a plain file, which is then removed.
fn expected(folder: &TempDir, writer: &str) -> Vec<u8> {
    objwright_in(folder, writer).succeeds_quietly();
    let bytes = fs::read(folder.path().join("out")).unwrap();
    fs::remove_file(folder.path().join("out")).unwrap();
    bytes
}

/// A limit on the size of files fails a write halfway, as a full disk does. Unless its signal is ignored, it also
/// kills the process at that moment.
fn with_little_room(folder: &TempDir, setup: &str, writer: &str) -> Command {
    fs::write(folder.path().join("out"), "earlier").unwrap();
    let mut shell = Command::new("sh");
    let script = format!("{setup} ulimit -c 0; ulimit -f 1; exec \"$0\" {writer}");
    shell.current_dir(folder).args(["-c", &script]).arg(objwright().get_program());
    shell
}

#[test]
fn a_failed_write_leaves_the_earlier_file_and_nothing_else() {
    for writer in WRITERS {
        let folder = folder_with_inputs();
        let message = with_little_room(&folder, "trap '' XFSZ;", writer).fails_with(1);
        assert!(message.contains("cannot write out"), "{writer}: {message}");
        assert_eq!(fs::read(folder.path().join("out")).unwrap(), b"earlier", "{writer}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 3, "{writer}");
    }
}

#[test]
fn a_kill_while_writing_leaves_the_earlier_file() {
    for writer in WRITERS {
        let folder = folder_with_inputs();
        assert!(with_little_room(&folder, "", writer).finish().status.signal().is_some(), "{writer}");
        assert_eq!(fs::read(folder.path().join("out")).unwrap(), b"earlier", "{writer}");
    }
}

#[test]
fn a_named_pipe_is_written_to() {
    for writer in WRITERS {
        let folder = folder_with_inputs();
        let (expected, pipe) = (expected(&folder, writer), folder.path().join("out"));
        Command::new("mkfifo").arg(&pipe).succeeds();
        let reader = std::thread::spawn(move || fs::read(pipe).unwrap());
        objwright_in(&folder, writer).succeeds_quietly();
        assert!(fs::metadata(folder.path().join("out")).unwrap().file_type().is_fifo(), "{writer}");
        assert!(reader.join().unwrap() == expected, "{writer}");
    }
}

#[test]
fn a_link_stays_whether_or_not_its_file_exists() {
    let folder = folder_with_inputs();
    let expected = expected(&folder, WRITERS[0]);
    symlink("real", folder.path().join("out")).unwrap();
    for _ in 0..2 {
        objwright_in(&folder, WRITERS[0]).succeeds_quietly();
        assert!(folder.path().join("out").is_symlink() && fs::read(folder.path().join("real")).unwrap() == expected);
    }
}

/// Test runners capture output in files that have no name.
#[test]
fn a_link_to_standard_output_is_written_through() {
    let folder = folder_with_inputs();
    let (expected, mut found) = (expected(&folder, WRITERS[0]), Vec::new());
    symlink("/proc/self/fd/1", folder.path().join("out")).unwrap();
    let mut capture: File = tempfile::tempfile().unwrap();
    objwright_in(&folder, WRITERS[0]).stdout(capture.try_clone().unwrap()).succeeds_quietly();
    capture.rewind().and_then(|()| capture.read_to_end(&mut found)).unwrap();
    assert!(folder.path().join("out").is_symlink() && found == expected);
}

#[test]
fn no_input_is_lost_to_an_output() {
    let folder = folder_with_inputs();
    symlink("in.ll", folder.path().join("alias")).unwrap();
    let inputs = || ["in.ll", "in.o"].map(|name| fs::read(folder.path().join(name)).unwrap());
    let before = inputs();
    for arguments in [
        "compile in.ll -o ./in.ll",
        "llc in.ll -o alias",
        "explain alias -o in.ll",
        "cc -c in.ll -o in.ll",
        "relink in.o --map ./in.o",
    ] {
        assert!(objwright_in(&folder, arguments).fails_with(1).contains("overwrite"), "{arguments}");
    }
    assert!(objwright_in(&folder, "relink in.o -o out --map ./out").fails_with(2).contains("same file"));
    assert!(inputs() == before);

    let expected = expected(&folder, "relink in.o -o out");
    objwright_in(&folder, "relink in.o -o in.o").succeeds_quietly();
    assert!(inputs()[1] == expected);
}
