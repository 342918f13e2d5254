//! The C interface, as it is installed.

use std::path::Path;
use std::process::Command;

use objwright_tests::{Run, objwright, workspace_root};

#[test]
fn the_installed_libraries_serve_c_and_python() {
    let (temporary, root) = (tempfile::tempdir().unwrap(), workspace_root());
    let prefix = temporary.path();
    // Building the command builds the whole workspace beside it.
    let built = Path::new(objwright().get_program()).parent().unwrap().to_owned();
    Command::new(root.join("scripts/install-capi")).args([prefix, &built]).succeeds_quietly();

    let flags = |options: &[&str]| -> Vec<String> {
        let mut query = Command::new("pkg-config");
        query.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).args(options).args([
            "--cflags",
            "--libs",
            "objwright",
        ]);
        query.succeeds().split_whitespace().map(String::from).collect()
    };
    let run = |source: &str, flags: Vec<String>| {
        let mut gcc = Command::new("gcc");
        gcc.current_dir(prefix)
            .args(["-Wall", "-Wextra", "-Werror"])
            .arg(root.join(source))
            .args(flags)
            .succeeds_quietly();
        let mut program = Command::new(prefix.join("a.out"));
        program.current_dir(prefix).env("LD_LIBRARY_PATH", prefix.join("lib")).succeeds_quietly()
    };
    assert_eq!(run("capi/examples/factorial.c", flags(&[])), "3628800\n");
    assert!(Command::new("nm").arg(prefix.join("factorial.o")).succeeds().contains("T factorial"));
    run("tests/tests/end_to_end/capi/misuse.c", flags(&[]));
    Command::new("g++")
        .args(["-fsyntax-only", "-pedantic", "-xc++"])
        .arg(prefix.join("include/objwright.h"))
        .succeeds_quietly();

    let mut python = Command::new("python3");
    python.arg(root.join("capi/examples/callback.py")).arg(prefix.join("lib/libobjwright.so"));
    assert_eq!(python.succeeds_quietly(), "undefined symbol `weight`\n25\n");

    std::fs::remove_file(prefix.join("lib/libobjwright.so.0")).unwrap();
    std::fs::remove_file(prefix.join("lib/libobjwright.so")).unwrap();
    assert_eq!(run("capi/examples/factorial.c", flags(&["--static"])), "3628800\n");
}
