//! `objwright run`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use objwright_tests::programs::CLANG;
use objwright_tests::{Run, Target, objwright};
use tempfile::TempDir;

/// A folder with `NAME.bc` for each source.
fn folder_with(sources: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in sources {
        fs::write(folder.path().join(name), text).unwrap();
        let flags = ["-target", &Target::host().triple(), "-g", "-fcommon", "-c", "-emit-llvm"];
        Command::new(CLANG).current_dir(&folder).args(flags).arg(name).succeeds();
    }
    folder
}

fn run(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = objwright();
    command.current_dir(folder).arg("run").args(arguments);
    command
}

#[test]
fn files_become_one_program_with_its_arguments_and_status() {
    let main = r#"#include <stdio.h>
        #include <stdlib.h>
        #include <math.h>
        int table[1], offset = 3, other(void);
        __attribute__((weak)) int choice(void) { return 1; }
        static void last(void) { printf("last"); }
        int main(int count, char **words) {
            atexit(last);
            __int128 wide = (__int128)count << 70;
            fprintf(stdout, "%s %s %d %g %d ", words[0], words[1], choice(), cbrt(4 * count), (int)(wide / (wide >> 2)));
            return other() + table[0];
        }"#;
    let other = "int table[9999]; extern int offset; int choice(void) { return 2; }
        int other(void) { table[0] = table[9998] = 4; return __atomic_fetch_add(&offset, 1, __ATOMIC_SEQ_CST); }";
    let folder = folder_with(&[("main.c", main), ("other.c", other)]);
    for level in ["-O0", "-O2"] {
        let output = run(&folder, &[level, "main.bc", "other.bc", "--", "-x"]).finish();
        assert_eq!((output.status.code(), &*output.stdout), (Some(7), &b"main.bc -x 2 2 4 last"[..]), "{output:?}");
    }
    assert!(run(&folder, &["main.bc"]).fails_with(1).contains("undefined symbol `other`"));
    assert!(run(&folder, &["other.bc"]).fails_with(1).contains("no input defines `main`"));
    assert!(run(&folder, &["--load", "libabsent.so", "main.bc"]).fails_with(1).contains("libabsent.so"));
}

#[test]
fn cxx_has_its_exceptions_and_thread_locals() {
    // `call_once` uses thread-local variables of the C++ library's own.
    let source = r#"#include <cstdio>
        #include <cstdlib>
        #include <mutex>
        #include <pthread.h>
        struct Say { const char *word; ~Say() { std::printf("%s ", word); } };
        Say global{"global"};
        thread_local Say local{"local"};
        std::once_flag once;
        int compare(const void *, const void *) { Say say{"cleanup"}; throw 5; }
        void *work(void *) { local.word = "thread"; std::call_once(once, [] { Say{"once"}; }); return nullptr; }
        int main() {
            int two[2] = {};
            try { std::qsort(two, 2, sizeof(int), compare); } catch (int number) { std::printf("%d ", number); }
            pthread_t thread;
            pthread_create(&thread, nullptr, work, nullptr);
            pthread_join(thread, nullptr);
            return local.word[0] != 'l';
        }"#;
    let folder = folder_with(&[("main.cc", source)]);
    assert_eq!(run(&folder, &["main.bc"]).succeeds_quietly(), "cleanup 5 once thread local global ");
}

#[test]
fn perf_gets_names_and_no_page_is_writable_and_executable() {
    let source = r#"#include <stdio.h>
        int square(int side) {
            return side * side; }
        int main(void) { FILE *maps = fopen("/proc/self/maps", "r"); for (int c; (c = getc(maps)) > 0;) putchar(c);
            return square(7) != 49; }"#;
    let folder = folder_with(&[("t.c", source)]);
    let child = run(&folder, &["--perf-map", "t.bc"]).stdout(Stdio::piped()).spawn().unwrap();
    let path = Path::new("/tmp").join(format!("perf-{}.map", child.id()));
    let maps = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(maps.contains(" r-x") && !maps.contains(" rwx"), "{maps}");
    let profile = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let names: Vec<&str> = profile.lines().map(|line| line.split(' ').nth(2).unwrap()).collect();
    assert_eq!(names, ["square", "main"]);
}

#[test]
fn gdb_shows_frames_lines_and_variables() {
    let source = "int square(int side) {\n return side * side; }\n int main(void) {\n return square(7) != 49; }";
    let folder = folder_with(&[("t.c", source)]);
    let mut program = run(&folder, &["-O0", "t.bc"]);
    let mut gdb = Command::new("gdb-multiarch");
    gdb.current_dir(&folder).args(["-nx", "-batch", "-ex", "set breakpoint pending on"]);
    let (mut emulator, mut commands) = (None, vec!["break square".to_owned(), "run".into(), "bt".into()]);
    if let Ok(sysroot) = std::env::var("QEMU_LD_PREFIX") {
        let socket = folder.path().join("socket");
        let qemu = emulator.insert(program.env("QEMU_GDB", &socket).spawn().unwrap());
        while !socket.exists() && qemu.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(10));
        }
        commands[1] = "continue".into();
        commands.splice(..0, [format!("set sysroot {sysroot}"), format!("target remote {}", socket.display())]);
    }
    gdb.args(commands.iter().flat_map(|command| ["-ex", command]));
    // Under emulation the command is a script, beside the binary of the same name.
    let seen =
        gdb.arg("--args").arg(Path::new(program.get_program()).with_extension("")).args(program.get_args()).succeeds();
    if let Some(mut qemu) = emulator {
        qemu.wait().unwrap();
    }
    assert!(seen.contains("square (side=7) at t.c:2") && seen.contains("main () at t.c:4"), "{seen}");
}
