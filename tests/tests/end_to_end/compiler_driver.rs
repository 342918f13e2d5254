//! `objwright cc` and `objwright c++`, by hand and under the tools that people build with.

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use objwright_tests::{Run, Target, objwright};
use tempfile::TempDir;

use crate::commands::objwright_in;

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("answer.h", "int answer(void);\n"),
        ("answer.c", "#include \"answer.h\"\nint answer(void) { return 42; }\n"),
        ("main.c", "#include <stdio.h>\n#include \"answer.h\"\nint main(void) { printf(\"%d\\n\", answer()); }\n"),
        (
            "throw.cpp",
            "#include <cstdio>\nint main() { try { throw 42; } catch (int n) { std::printf(\"%d\\n\", n); } }\n",
        ),
        ("data.S", "#define VALUE 42\n.data\n.globl value\nvalue: .long VALUE\n.section .note.GNU-stack,\"\"\n"),
        ("value.c", "extern int value;\nint answer(void) { return value; }\n"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

#[track_caller]
fn assert_answers(target: Target, folder: &TempDir, program: &str) {
    assert_eq!(target.program(&folder.path().join(program)).succeeds(), "42\n");
}

fn read(folder: &TempDir, name: &str) -> Vec<u8> {
    fs::read(folder.path().join(name)).unwrap()
}

#[test]
fn compiles_and_links_in_one_command_or_several() {
    for target in Target::ALL {
        let folder = project();
        for (program, lines) in [
            ("a.out", &["cc -O2 main.c answer.c -lm"][..]),
            ("steps", &["cc -c main.c answer.c", "cc main.o answer.o -o steps"]),
            ("assembly", &["cc -c value.c data.S", "cc main.c value.o data.o -oassembly"]),
            ("mixed", &["cc -I . main.c data.S value.c -o mixed"]),
            ("fixed", &["cc -fno-pie -no-pie main.c answer.c -o fixed"]),
            (
                "shared",
                &["cc -fPIC -shared answer.c -o libanswer.so", "cc main.c -L . -l answer -Wl,-rpath,$ORIGIN -o shared"],
            ),
            ("staged", &["cc -E main.c -o main.i", "cc -E answer.c -o text", "cc -x c text -x none main.i -o staged"]),
            ("throw", &["c++ -O1 throw.cpp -o throw"]),
        ] {
            for line in lines {
                objwright_in(&folder, &format!("{line} --target={}", target.triple())).succeeds_quietly();
            }
            assert_answers(target, &folder, program);
        }
    }
}

#[test]
fn the_object_is_what_compile_makes_of_clangs_ir() {
    let folder = project();
    objwright_in(&folder, "cc -O1 -fPIC -S -emit-llvm main.c").succeeds_quietly();
    objwright_in(&folder, "compile --addrsig --function-sections --regalloc linear-scan main.ll -o expected.o")
        .succeeds_quietly();
    let line = "cc -O1 -fPIC -ffunction-sections -fdata-sections -fno-data-sections -Wobjwright,--regalloc,linear-scan";
    objwright_in(&folder, &format!("{line} -c main.c")).succeeds_quietly();
    assert!(read(&folder, "main.o") == read(&folder, "expected.o"));
}

#[test]
fn dependency_files_name_the_object() {
    let folder = project();
    fs::create_dir(folder.path().join("out")).unwrap();
    for (options, file, target) in [
        ("-MMD", "answer.d", "answer.o"),
        ("-MMD -o out/a.o", "out/a.d", "out/a.o"),
        ("-MMD -MT named -MF rules -o b.o", "rules", "named"),
        ("-Wp,-MMD,kernel.d -o c.o", "kernel.d", "c.o"),
        ("-MM -o only.d", "only.d", "answer.o"),
    ] {
        objwright_in(&folder, &format!("cc -c answer.c {options}")).succeeds();
        assert_eq!(String::from_utf8(read(&folder, file)).unwrap(), format!("{target}: answer.c answer.h\n"));
    }
}

#[test]
fn response_files_nest_and_may_be_long() {
    let folder = project();
    fs::rename(folder.path().join("answer.c"), folder.path().join("the answer.c")).unwrap();
    fs::write(folder.path().join("outer"), "main.c\r\n@inner -o program").unwrap();
    fs::write(folder.path().join("inner"), format!("'the answer.c' -DLONG={}", "x".repeat(200_000))).unwrap();
    objwright_in(&folder, "cc @outer").succeeds_quietly();
    assert_answers(Target::host(), &folder, "program");
}

#[test]
fn clangs_messages_and_status_pass_through() {
    let folder = project();
    fs::write(folder.path().join("bad.c"), "int f(void) { return missing; }\n").unwrap();
    assert!(objwright_in(&folder, "cc -c bad.c answer.c").fails_with(1).contains("bad.c:1:22: error"));
    assert!(!folder.path().join("bad.o").exists() && folder.path().join("answer.o").exists());
    assert!(objwright_in(&folder, "cc main.c").fails_with(1).contains("undefined reference"));
    assert!(objwright_in(&folder, "cc --version").succeeds_quietly().contains("clang version"));
    assert!(objwright_in(&folder, "cc -c main.c").env("PATH", "").fails_with(1).contains("OBJWRIGHT_CLANG"));
}

#[test]
fn make_and_cmake_take_it_as_their_compiler() {
    let folder = project();
    let ours = objwright().get_program().display().to_string();
    let run = |program: &str, arguments: &[&str]| {
        let compilers = [("CC", format!("{ours} cc")), ("CXX", format!("{ours} c++"))];
        Command::new(program).current_dir(&folder).envs(compilers).args(arguments).succeeds()
    };
    fs::write(folder.path().join("Makefile"), "main: main.o answer.o\n").unwrap();
    assert!(run("make", &[]).contains(&ours));
    assert_answers(Target::host(), &folder, "main");

    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(answer C CXX)\nadd_library(answer SHARED answer.c)\n\
        add_executable(main main.c)\ntarget_link_libraries(main answer)\nadd_executable(throw throw.cpp)\n";
    fs::write(folder.path().join("CMakeLists.txt"), lists).unwrap();
    assert!(run("cmake", &["-B", "build", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"]).contains("identification is Clang"));
    run("cmake", &["--build", "build"]);
    assert_answers(Target::host(), &folder, "build/main");
    assert_answers(Target::host(), &folder, "build/throw");
}

#[test]
fn cargos_cc_crate_takes_it_as_its_compiler() {
    let folder = project();
    let manifest = r#"workspace = {}
        package = { name = "answer", edition = "2024" }
        bin = [{ name = "answer", path = "main.rs" }]
        build-dependencies.cc = "=1.15.0""#;
    let build = r#"fn main() { cc::Build::new().file("flag.c").flag_if_supported("-DANSWER=42").compile("flag") }"#;
    let main = r#"unsafe extern "C" { safe fn answer() -> i32; } fn main() { println!("{}", answer()) }"#;
    let source = "int answer(void) { return ANSWER; }";
    for (name, text) in [("Cargo.toml", manifest), ("build.rs", build), ("main.rs", main), ("flag.c", source)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(&folder).env("CC", format!("{} cc", objwright().get_program().display()));
    let output = cargo.args(["build", "--target-dir=target"]).finish();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !messages.contains("warning"), "{messages}");
    assert_answers(Target::host(), &folder, "target/debug/answer");
}

#[test]
fn a_link_called_objwright_cc_needs_no_subcommand() {
    let folder = project();
    symlink(objwright().get_program(), folder.path().join("objwright-cc")).unwrap();
    Command::new(folder.path().join("objwright-cc"))
        .current_dir(&folder)
        .args(["main.c", "answer.c"])
        .succeeds_quietly();
    assert_answers(Target::host(), &folder, "a.out");
}

/// Compiles through `wrapper`, and checks that the object is the one that we make unwrapped.
fn compile_through(mut wrapper: Command, binary: &Path, folder: &TempDir) {
    let arguments = "cc -O2 -MMD -MT object -MF main.d -c main.c -o";
    wrapper.current_dir(folder).arg(binary).args(arguments.split(' ')).arg("wrapped.o").succeeds_quietly();
    assert!(read(folder, "main.d").starts_with(b"object: main.c"));
    objwright_in(folder, &format!("{arguments} direct.o")).succeeds_quietly();
    assert!(read(folder, "wrapped.o") == read(folder, "direct.o"));
    Command::new("rm").current_dir(folder).args(["wrapped.o", "main.d"]).succeeds();
}

#[test]
fn ccache_serves_the_second_compilation() {
    let folder = project();
    let ccache = || {
        let mut ccache = Command::new("ccache");
        ccache.env("CCACHE_DIR", folder.path().join("cache"));
        ccache
    };
    for _ in 0..2 {
        compile_through(ccache(), objwright().get_program().as_ref(), &folder);
    }
    let statistics = ccache().arg("--print-stats").succeeds();
    let hits = statistics.lines().filter(|line| line.ends_with("_cache_hit\t1")).count();
    assert!(hits == 1 && statistics.contains("\ncache_miss\t1\n"), "{statistics}");
}

#[test]
fn ccache_notices_another_clang() {
    let folder = project();
    fs::write(folder.path().join("version.c"), "int main(void) { return __clang_major__; }").unwrap();
    // Neither the command line nor any file changes.
    for version in [19, 22] {
        let mut ccache = Command::new("ccache");
        ccache.env("CCACHE_DIR", folder.path().join("cache")).env("OBJWRIGHT_CLANG", format!("clang-{version}"));
        ccache.env("CCACHE_SLOPPINESS", "include_file_ctime,include_file_mtime").current_dir(&folder);
        ccache.arg(objwright().get_program()).args(["cc", "-c", "version.c"]).succeeds_quietly();
        objwright_in(&folder, "cc version.o").succeeds_quietly();
        Command::new(folder.path().join("a.out")).fails_with(version);
    }
}

#[test]
fn files_beside_the_object_have_clangs_names() {
    let options = "--coverage -ftime-trace -fsave-optimization-record -MMD -MJ entry.json -c answer.c -o out/a.o";
    let [ours, theirs] = [true, false].map(|is_ours| {
        let folder = project();
        fs::create_dir(folder.path().join("out")).unwrap();
        let mut command = if is_ours { objwright_in(&folder, "cc") } else { Command::new("clang-19") };
        command.current_dir(&folder).args(options.split(' ')).succeeds_quietly();
        assert!(String::from_utf8_lossy(&read(&folder, "out/a.o")).contains("out/a.gcda"));
        Command::new("ls").current_dir(&folder).arg("-R").succeeds()
    });
    assert_eq!(ours, theirs);
}

#[test]
fn what_only_clangs_back_end_would_do_is_refused_by_name() {
    let folder = project();
    for (option, name) in [
        ("-fbasic-block-sections=all", "-fbasic-block-sections=all"),
        ("-fforce-dwarf-frame", "-fforce-dwarf-frame"),
        ("-fsjlj-exceptions", "sjlj"),
        ("-mllvm -tailcallopt", "-tailcallopt"),
        ("--target=aarch64-linux-gnu -mtls-size=32", "-mtls-size=32"),
        ("-Wobjwright,--features,+frobnicate", "frobnicate"),
        ("-Wa,--frobnicate", "frobnicate"),
    ] {
        let message =
            objwright_in(&folder, &format!("cc -c answer.c --target=x86_64-linux-gnu {option}")).fails_with(1);
        assert!(message.contains(name) && !folder.path().join("answer.o").exists(), "{option}: {message}");
    }
}

#[test]
fn ir_from_a_file_is_compiled_for_the_command_lines_processor() {
    let folder = project();
    let text = "define i32 @ones(i32 %a) { %n = call i32 @llvm.ctpop.i32(i32 %a) ret i32 %n }";
    fs::write(folder.path().join("ones.ll"), text).unwrap();
    objwright_in(&folder, "cc -w --target=x86_64-linux-gnu -march=nehalem -c ones.ll").succeeds_quietly();
    assert!(objwright_in(&folder, "disasm ones.o").succeeds().contains("popcnt"));
}

#[test]
fn loops_for_a_processor_with_sve_get_fixed_width_vectors() {
    let folder = project();
    let source = "#define KEEP __attribute__((noinline))
        KEEP void scale(int *restrict to, const int *from, int n) { for (int i = 0; i < n; i++) if (from[i]) to[i] += 3 * from[i]; }
        KEEP unsigned differ(const char *a, const char *b, unsigned at, unsigned end) { while (++at != end && a[at] == b[at]) {} return at; }
        int a[100], b[100] = {[98] = 12}; const char *volatile text = \"0123456789\";
        int answer(void) { scale(a, b, *text + 51); return a[98] + differ(text, \"012345x789\", 0, 10); }";
    fs::write(folder.path().join("loops.c"), source).unwrap();
    for version in [19, 22] {
        objwright_in(&folder, "cc --target=aarch64-linux-gnu -O3 -mcpu=neoverse-v2 loops.c main.c")
            .env("OBJWRIGHT_CLANG", format!("clang-{version}"))
            .succeeds_quietly();
        assert_answers(Target::AArch64, &folder, "a.out");
    }
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
fn distcc_compiles_on_a_server() {
    let folder = project();
    // Started by root, distccd becomes another user, who must be able to reach the command.
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    let [binary, allowed] = ["objwright", "allowed"].map(|name| folder.path().join(name));
    Command::new("cp").arg(objwright().get_program()).arg(&binary).succeeds();
    fs::write(&allowed, format!("{}\n", binary.display())).unwrap();

    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    let mut distccd = Command::new("distccd");
    distccd.args(["--daemon", "--no-detach", "--no-fork", "--log-stderr", "--log-level=critical"]);
    distccd.args(["--listen=127.0.0.1", "--allow=127.0.0.1", &format!("--port={}", address.port())]);
    let mut server = Server(distccd.env("DISTCC_CMDLIST", allowed).spawn().unwrap());
    while TcpStream::connect(address).is_err() {
        assert_eq!(server.0.try_wait().unwrap(), None, "distccd has stopped");
        std::thread::sleep(Duration::from_millis(10));
    }

    let mut distcc = Command::new("distcc");
    distcc.env("DISTCC_HOSTS", address.to_string()).env("DISTCC_FALLBACK", "0").env("DISTCC_DIR", folder.path());
    compile_through(distcc, &binary, &folder);
}
