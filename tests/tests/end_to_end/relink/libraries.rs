//! Real runtimes: libstdc++ and Rust's standard library.

use std::process::Command;

use objwright_tests::{Run, Target, cached_compile};

use super::Compiler::Gcc;
use super::Job;

const STREAMS: &str = r#"
    #include <iostream>
    #include <string>
    #include <thread>
    extern "C" int NAME() {
        std::thread([] {
            try { std::string("abc").substr(7); } catch (const std::logic_error &) { std::cout << "caught "; }
        }).join();
        std::cout << std::hex << 255 << ';' << std::flush;
        return 0;
    }"#;

fn libstdcxx(job: &Job) -> String {
    job.tool("g++", "-print-file-name=libstdc++.a").trim().into()
}

#[test]
fn all_of_libstdcxx_is_one_object() {
    for job in Job::on_each_target() {
        let library = libstdcxx(&job);
        job.relink("all.o", &format!("--whole-archive {library}"));
        assert_eq!(job.exports("all.o"), job.exports(&library));
        job.compile_with(Gcc, "-DNAME=main", "main.cc", STREAMS);
        job.prints("main.o all.o", "caught ff;");
    }
}

#[test]
fn a_private_libstdcxx_runs_beside_the_shared_one() {
    for job in Job::on_each_target() {
        job.compile_with(Gcc, "-DNAME=guest", "guest.cc", STREAMS);
        job.compile_with(Gcc, "-DNAME=host", "host.cc", STREAMS);
        job.relink("private.o", &format!("--keep guest --gc-sections guest.o {}", libstdcxx(&job)));
        let mut exports = job.exports("private.o");
        let has_probes = exports.extract_if(.., |name| name == "_.stapsdt.base").count() == 1;
        assert_eq!(exports, ["guest"]);
        assert_eq!(has_probes, job.exports(&libstdcxx(&job)).contains(&"_.stapsdt.base".into()));
        job.main("int guest(), host();", "guest(); host(); guest();");
        job.prints_with("g++", "main.o host.o private.o", "caught ff;caught ff;caught ff;");
        if job.target.is_host() {
            job.tool("g++", "main.o host.o private.o -static-libstdc++ -o program");
            let mut gdb = job.here(Command::new("gdb"), "-nx -batch program");
            let log = gdb.args(["-ex", "catch throw", "-ex", "run"]).args(["-ex", "continue"].repeat(3)).succeeds();
            assert!(log.matches("exception thrown").count() == 3 && log.contains("exited normally"), "{log}");
        }
    }
}

/// Each library's hook counts the panics of its own std.
const RUST: &str = r#"
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    static SEEN: AtomicU32 = AtomicU32::new(0);
    #[unsafe(no_mangle)]
    pub extern "C" fn NAME_panic() -> u32 {
        if SEEN.load(Relaxed) == 0 {
            std::panic::set_hook(Box::new(|_| _ = SEEN.fetch_add(1, Relaxed)));
        }
        std::thread::spawn(|| panic!("on purpose")).join().unwrap_err();
        SEEN.load(Relaxed)
    }
    #[unsafe(no_mangle)]
    pub extern "C" fn NAME_answer() -> u32 { 42 }"#;

fn rust(job: &Job, name: &str, flags: &str, file: &str) {
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "-O"]).args(flags.split_whitespace());
    let library = cached_compile(file, rustc, &format!("{name}.rs"), &RUST.replace("NAME", name));
    std::os::unix::fs::symlink(library, job.path(file)).unwrap();
}

#[test]
fn three_rust_libraries_each_keep_their_own_std() {
    let job = Job::new(Target::host());
    for (name, flags, options) in
        [("red", "-g", ""), ("green", "", "--gc-sections"), ("blue", "-Cpanic=unwind", "--gc-sections")]
    {
        rust(&job, name, &format!("--crate-type=staticlib {flags}"), &format!("{name}.a"));
        job.relink(&format!("lib{name}.a"), &format!("--keep {name}_* {options} {name}.a"));
        assert!(!job.tool("readelf", &format!("-WS lib{name}.a")).contains(".llvmbc"));
    }
    job.main(
        "int red_panic(), green_panic(), blue_panic();",
        r#"red_panic(); green_panic(); blue_panic(); red_panic(); green_panic();
           printf("%d", red_panic()); printf("%d", green_panic()); printf("%d", blue_panic());"#,
    );
    job.prints("main.o libred.a libgreen.a libblue.a", "332");
}

#[test]
fn an_rlib_gives_its_objects_and_not_its_metadata() {
    let job = Job::new(Target::host());
    rust(&job, "plain", "--crate-type=rlib", "libplain.rlib");
    job.relink("out.o", "--whole-archive --keep plain_answer --gc-sections libplain.rlib");
    assert!(!job.tool("readelf", "-WS out.o").contains(".rmeta"));
    job.main("int plain_answer();", r#"printf("%d", plain_answer());"#);
    job.prints("main.o out.o", "42");
}
