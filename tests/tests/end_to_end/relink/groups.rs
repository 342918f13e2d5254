//! COMDAT groups: shared with the outside, or private.

use objwright_tests::{Run, Target};

use super::Compiler::{Clang, Gcc};
use super::Job;

/// A constructor's group has a signature that no symbol bears, and GCC makes `uses` GNU unique.
const INLINE: &str = r#"
    struct Ticket { int number; Ticket(); virtual ~Ticket() {} };
    [[gnu::noinline]] inline int next() { static int uses; return ++uses; }
    [[gnu::noinline]] inline Ticket::Ticket() : number(next()) {}
    extern "C" [[gnu::visibility("default")]] int NAME() {
        try { throw Ticket(); } catch (const Ticket &ticket) { return ticket.number; }
    }"#;

/// A library of two objects and its host each draw tickets.
fn draw(options: &str, flags: &str, prefix: &str, expected: &str) {
    for job in Job::on_each_target() {
        for compiler in [Gcc, Clang] {
            for name in ["lib_one", "lib_two", "host"] {
                job.compile_with(compiler, &format!("-DNAME={name} {flags}"), &format!("{name}.cc"), INLINE);
            }
            job.relink("lib.o", &format!("{options} lib_one.o lib_two.o"));
            assert_eq!(job.tool("readelf", "-Wg lib.o").matches("_Z4nextv]").count(), 1);
            let calls = format!("{prefix}lib_one(), b = host(), c = {prefix}lib_two(), d = host()");
            job.main(
                &format!("int {prefix}lib_one(), {prefix}lib_two(), host();"),
                &format!(r#"int a = {calls}; printf("%d%d%d%d", a, b, c, d);"#),
            );
            let order = if let Gcc = compiler { "host.o lib.o" } else { "lib.o host.o" };
            job.prints_with("g++", &format!("main.o {order}"), expected);
        }
    }
}

#[test]
fn groups_stay_shared() {
    draw("", "", "", "1234");
}

#[test]
fn keep_makes_groups_private() {
    draw("--keep lib_* --gc-sections", "", "", "1122");
}

#[test]
fn localize_hidden_makes_groups_private() {
    draw("--localize-hidden", "-fvisibility=hidden", "", "1122");
}

#[test]
fn a_prefix_makes_groups_private() {
    draw("--prefix my_", "", "my_", "1122");
}

#[test]
fn gnu_unique_symbols_stay_unique() {
    let job = Job::new(Target::host());
    for name in ["one", "two"] {
        job.compile_with(Gcc, &format!("-DNAME={name}"), &format!("{name}.cc"), INLINE);
    }
    job.compile("plain.c", "int plain;");
    job.relink("out.o", "plain.o one.o two.o");
    assert!(job.describe("out.o", "_ZZ4nextvE4uses").contains("UNIQUE"));
    assert!(job.tool("readelf", "-h out.o").contains("UNIX - GNU"));
}

#[test]
fn a_group_that_is_partly_private_clashes_with_nothing() {
    let job = Job::new(Target::host());
    let pair =
        ".section .data.pair,\"awG\",@progbits,pair,comdat\n.globl shown, unseen\nshown: .long 1\nunseen: .long 2\n";
    job.compile_with(Gcc, "-Wa,--noexecstack", "pair.s", pair);
    job.main("extern int shown, unseen;", r#"printf("%d%d", shown, unseen);"#);
    for options in ["--keep shown", "--rename unseen=other"] {
        job.relink("out.o", &format!("{options} pair.o"));
        job.prints("main.o out.o pair.o", "12");
    }
}

#[test]
fn an_inline_variable_is_constructed_before_its_first_user() {
    let job = Job::new(Target::host());
    let header = r#"extern "C" int atoi(const char *); inline int base = atoi("40");"#;
    job.compile_with(Clang, "-O0", "first.cc", &format!(r#"{header} int early = atoi("1");"#));
    job.compile_with(Clang, "-O0", "second.cc", &format!("{header} int derived = base + 2;"));
    job.relink("out.o", "first.o second.o");
    job.main("extern int derived;", r#"printf("%d", derived);"#);
    job.prints_with("g++", "main.o out.o", "42");
}

#[test]
fn link_once_sections_are_groups() {
    let text = ".section .gnu.linkonce.d.once,\"aw\"\n.balign 8\n.globl once\nonce: .quad .Lvalue\n\
        .section .gnu.linkonce.r.once,\"a\"\n.balign 4\n.Lvalue: .long VALUE\n.data\n.balign 8\n.globl NAME\nNAME: .quad once\n";
    for job in Job::on_each_target() {
        for (name, value) in [("one", 1), ("two", 2), ("host", 3)] {
            job.compile_with(
                Gcc,
                &format!("-Wa,--noexecstack -DNAME={name} -DVALUE={value}"),
                &format!("{name}.S"),
                text,
            );
        }
        for (options, prefix, expected) in
            [("", "", "333"), ("--keep one --keep two", "", "113"), ("--prefix p_", "p_", "113")]
        {
            job.relink("out.o", &format!("{options} --gc-sections one.o two.o"));
            let body = format!(r#"printf("%d%d%d", **{prefix}one, **{prefix}two, **host);"#);
            job.main(&format!("extern int **{prefix}one, **{prefix}two, **host;"), &body);
            // Only GNU ld still merges such sections.
            job.tool("gcc", "main.o host.o out.o -o program");
            assert_eq!(job.target.program(&job.path("program")).succeeds(), expected, "{options}");
        }
    }
}
