//! `objwright cc` hands what it refuses to clang, and says so.

use std::fs::{self, File};
use std::process::Command;

use objwright_tests::Run;

use crate::commands::objwright_in;

/// A directive that LLVM's assembler has and ours does not.
pub const FOREIGN_ASSEMBLY: &str = r".altmacro\n.noaltmacro";

#[test]
fn cc_falls_back_aloud_unless_it_is_told_not_to() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("odd.c"), format!("int answer(void) {{ __asm__(\"{FOREIGN_ASSEMBLY}\"); return 42; }}")).unwrap();
    fs::write(path("main.c"), "int answer(void); int main(void) { return answer(); }").unwrap();
    let allowing = |arguments: &str| {
        let mut command = objwright_in(&folder, arguments);
        command.env("OBJWRIGHT_NO_FALLBACK", "0").stdin(File::open(path("odd.c")).unwrap());
        command
    };
    for (arguments, units) in [
        ("cc -O2 main.c odd.c -o program", &["odd.c"][..]),
        ("cc main.c -x c - -o program", &["-"]),
        ("cc -mllvm -enable-shrink-wrap=false main.c odd.c -o program", &["main.c", "odd.c"]),
    ] {
        let messages = allowing(arguments).fails_with(0);
        let headlines = messages.lines().filter(|line| !line.starts_with(' '));
        let named =
            headlines.map(|line| line.strip_prefix("objwright: warning: ")?.split(" falls back to LLVM: ").next());
        assert_eq!(named.collect::<Option<Vec<&str>>>().as_deref(), Some(units), "{messages}");
        Command::new(path("program")).fails_with(42);
        fs::remove_file(path("program")).unwrap();
        assert!(allowing(&format!("{arguments} --no-fallback")).fails_with(1).contains("error"));
        assert!(!path("program").exists());
    }
    assert!(!objwright_in(&folder, "cc -c odd.c").fails_with(1).contains("falls back"));

    objwright_in(&folder, "cc -S -emit-llvm odd.c").succeeds();
    for command in ["compile odd.ll", "llc odd.ll"] {
        assert!(!allowing(command).fails_with(1).contains("falls back"));
    }
    assert!(!path("odd.o").exists());
}
