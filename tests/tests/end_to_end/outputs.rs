//! Every command's output is whole or absent, and only a plain file is ever replaced.

use std::fs::{self, File, Permissions};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::{FileExt, FileTypeExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use objwright_tests::{Run, objwright};
use tempfile::TempDir;

use crate::commands::{folder_with_example, objwright_in};

/// Each writes more than 512 bytes to `out`, and to no other file: with an option for the assembler, `cc` has clang
/// print its commands instead of logging them.
const WRITERS: [&str; 4] = [
    "compile in.ll -o out",
    "explain --html in.ll -o out",
    "relink in.o -o out",
    "cc -w -Wa,--noexecstack -c in.ll -o out",
];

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
fn a_kill_while_writing_leaves_the_earlier_file_and_nothing_else() {
    for writer in WRITERS {
        let folder = folder_with_inputs();
        assert!(with_little_room(&folder, "", writer).finish().status.signal().is_some(), "{writer}");
        assert_eq!(fs::read(folder.path().join("out")).unwrap(), b"earlier", "{writer}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 3, "{writer}");
    }
}

#[test]
fn an_interrupt_or_a_closed_pipe_leaves_no_temporary() {
    let folder = folder_with_inputs();
    let count = || fs::read_dir(&folder).unwrap().count();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(objwright_in(&folder, "relink in.o -o out --map -").stdout(writer).finish().status.signal(), Some(13));
    assert_eq!(count(), 2);

    // With nobody to read the map, the command waits with its result written and not yet named.
    Command::new("mkfifo").arg(folder.path().join("map")).succeeds();
    for signal in [1, 2, 15] {
        let mut shell = Command::new("env");
        shell.current_dir(&folder).arg("--default-signal").arg(objwright().get_program());
        let mut child = shell.args(["relink", "in.o", "-o", "out", "--map", "map"]).spawn().unwrap();
        while count() == 3 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(2));
        }
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).succeeds();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(count(), 3);
    }
}

#[test]
fn a_replaced_file_keeps_its_mode() {
    let folder = folder_with_inputs();
    let out = folder.path().join("out");
    fs::write(&out, "earlier").unwrap();
    for (writer, mode) in WRITERS.into_iter().zip([0o600, 0o664, 0o444, 0o750]) {
        fs::set_permissions(&out, Permissions::from_mode(mode)).unwrap();
        objwright_in(&folder, writer).succeeds_quietly();
        assert_eq!(fs::metadata(&out).unwrap().permissions().mode() & 0o7777, mode, "{writer}");
    }
}

#[test]
fn an_open_descriptor_is_written_to() {
    for (writer, name) in WRITERS.into_iter().zip(["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "/dev/stdout"]) {
        let folder = folder_with_inputs();
        let (expected, path) = (expected(&folder, writer), folder.path().join("captured"));
        let run = |file: File| objwright_in(&folder, &writer.replace("-o out", "-o")).arg(name).stdout(file).succeeds();
        let (mut capture, mut found) = (File::create_new(&path).unwrap(), Vec::new());
        run(capture.try_clone().unwrap());
        capture.read_to_end(&mut found).unwrap();
        assert!(found == expected, "{writer}");

        // What a log already holds stays.
        run(capture);
        run(File::options().append(true).open(&path).unwrap());
        assert!(fs::read(&path).unwrap() == expected.repeat(3), "{writer}");
    }
}

/// The second input is a pipe, which holds the command while the first one is changed.
#[test]
fn an_input_that_changes_is_an_error() {
    let changes: [fn(&File); 2] = [|file| file.set_len(0).unwrap(), |file| file.write_all_at(b"\xcc", 64).unwrap()];
    for change in changes {
        let folder = folder_with_inputs();
        let [first, second] = ["in.o", "pipe"].map(|name| folder.path().join(name));
        let input = File::options().write(true).open(first).unwrap();
        input.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        Command::new("mkfifo").arg(&second).succeeds();
        let child = objwright_in(&folder, "relink in.o pipe -o out").stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = File::options().write(true).open(second).unwrap();
        change(&input);
        pipe.write_all(b"!<arch>\n").unwrap();
        drop(pipe);
        let ended = child.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&ended.stderr);
        assert!(
            ended.status.code() == Some(1) && message.contains("in.o changed while"),
            "{}: {message}",
            ended.status
        );
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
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
    fs::write(folder.path().join("outer"), "@inner").unwrap();
    fs::write(folder.path().join("inner"), "in.o").unwrap();
    let inputs = || ["in.ll", "in.o", "outer", "inner"].map(|name| fs::read(folder.path().join(name)).unwrap());
    let before = inputs();
    for arguments in [
        "compile in.ll -o ./in.ll",
        "llc in.ll -o alias",
        "explain alias -o in.ll",
        "cc -c in.ll -o in.ll",
        "cc -E -x c in.ll -o in.ll",
        "cc -c -x assembler in.ll -o alias",
        "cc in.o -o in.o",
        "cc @outer -o inner",
        "relink in.o --map ./in.o",
        "relink @outer --map inner",
        "relink @outer -o outer",
    ] {
        assert!(objwright_in(&folder, arguments).fails_with(1).contains("overwrite"), "{arguments}");
    }
    assert!(objwright_in(&folder, "relink in.o -o out --map ./out").fails_with(2).contains("same file"));
    let redirected = File::open(folder.path().join("in.ll")).unwrap();
    assert!(objwright_in(&folder, "compile - -o in.ll").stdin(redirected).fails_with(1).contains("overwrite"));
    assert!(inputs() == before);

    let expected = expected(&folder, "relink in.o -o out");
    objwright_in(&folder, "relink in.o -o in.o").succeeds_quietly();
    assert!(inputs()[1] == expected);
}
