//! `--replace`.

use objwright_tests::{Run, Target};

use super::Compiler::{Clang, Gcc};
use super::Job;

const LIBRARY: &str = r#"
    volatile int source = 1; int limit = 1;
    __attribute__((noinline)) int price(void) { return source; }
    int (*volatile quote)(void) = price;
    int bill(void) { return 100 * price() + 10 * quote() + limit; }
    void *address(void) { return price; }"#;

fn patched(job: &Job) {
    job.compile("patch.c", "int limit = 3; int price(void) { return 2; }");
    job.main("int bill();", r#"printf("%d", bill());"#);
}

fn warnings(job: &Job, arguments: &str) -> String {
    job.command(&format!("-o out.o {arguments}")).fails_with(0)
}

#[test]
fn calls_and_pointers_in_the_old_object_reach_the_patch() {
    // Without interposition, compilers refer to a definition by a local alias, or by section and offset.
    let direct = "-fno-semantic-interposition -ffunction-sections -fdata-sections";
    for job in Job::on_each_target() {
        patched(&job);
        for (compiler, flags) in [(Gcc, ""), (Gcc, direct), (Clang, direct)] {
            job.compile_with(compiler, flags, "library.c", LIBRARY);
            job.relink("out.o", "--replace patch.o --keep bill --gc-sections library.o");
            job.prints("main.o out.o", "223");
            // A direct reference must stay direct, or a shared library cannot hold it.
            job.relink("out.o", "--replace patch.o library.o");
            job.link("gcc", "-shared out.o");
            job.prints("main.o out.o", "223");
        }
    }
}

#[test]
fn an_old_copy_is_refused_by_the_name_of_its_user() {
    let inlined = "int price(void) { return 1; } int bill(void) { return price() + 1; }";
    let header = "inline int price(void) { return 1; } int bill(void) { return price() + 1; }"
        .replace("return 1", "extern volatile int n; return n");
    let inlined = inlined.replace("return 1", "static volatile int n; return n");
    let cloned = "volatile int n; __attribute__((noinline)) int price(int k) { int s = 0; for (int i = 0; i < k; i++) s += n; return s; }
        int bill(void) { return price(2) + 1; }";
    for job in Job::on_each_target() {
        patched(&job);
        for (compiler, flags, text, evidence) in [
            (Clang, "", LIBRARY, "still uses the old `price`"),
            (Clang, "-g", &inlined, "has the old `price` inlined"),
            (Clang, "-gline-tables-only -ffunction-sections", &inlined, "has the old `price` inlined"),
            (Gcc, "-gdwarf-4 -g -gz", &inlined, "has the old `price` inlined"),
            (Gcc, "-g", &header, "has the old `price` inlined"),
            (Gcc, "-O3 -ffunction-sections", cloned, "still uses price.constprop.0, a copy of the old `price`"),
        ] {
            job.compile_with(compiler, &format!("-fno-semantic-interposition {flags}"), "library.c", text);
            let finding = format!("library.o: `bill` {evidence}");
            job.refuses("--replace patch.o library.o", &[&finding, "--allow-old-copies"]);
            assert!(warnings(&job, "--allow-old-copies --replace patch.o library.o").contains(&finding));
        }
        // A user that is replaced too, or dropped, runs no more.
        job.compile("whole.c", "int price(void) { return 2; } int bill(void) { return 3; }");
        job.relink("out.o", "--replace whole.o library.o");
        job.relink("out.o", "--replace patch.o --keep price --gc-sections library.o");
    }
}

#[test]
fn the_flags_in_the_manual_make_a_library_patchable() {
    let text = LIBRARY.replace("__attribute__((noinline))", "");
    for job in Job::on_each_target() {
        patched(&job);
        for compiler in [Gcc, Clang] {
            job.compile_with(
                compiler,
                "-g -fsemantic-interposition -ffunction-sections -fdata-sections",
                "library.c",
                &text,
            );
            job.relink("out.o", "--replace patch.o library.o");
            job.prints("main.o out.o", "223");
        }
    }
}

#[test]
fn the_inline_functions_that_a_patch_brings_along_are_not_its_aim() {
    let job = Job::new(Target::host());
    let text = r#"extern volatile int n; inline int helper() { return n; } int price() { return helper(); }"#;
    job.compile_with(Gcc, "-g", "library.cc", &format!("{text} int other() {{ return helper() + 1; }}"));
    job.compile_with(Gcc, "-O0", "patch.cc", text);
    job.relink("out.o", "--replace patch.o library.o");
    job.compile_with(Gcc, "-O0", "patch.cc", &text.replace("price", "carrier"));
    job.refuses("--replace patch.o library.o", &["`other()` (_Z5otherv) has the old `helper()`"]);
}

#[test]
fn a_wrapper_does_not_call_itself() {
    let counter = "int calls; int getpid(void); static __attribute__((noinline)) int real(void) { return !getpid(); }
        int counted(void) { calls++; return real() + 1; }";
    for job in Job::on_each_target() {
        job.compile("library.c", "int getpid(void); int api(void) { return getpid() + 1; }");
        job.compile("counter.c", counter);
        job.main("int api(); extern int calls;", r#"int result = api(); printf("%d %d", result, calls);"#);
        for option in ["--replace", ""] {
            job.relink("out.o", &format!("--rename getpid=counted {option} counter.o library.o"));
            job.prints("main.o out.o", "2 1");
        }
        job.compile("outer.c", "int calls, inner(void); int api(void) { calls++; return !inner() + 2; }");
        job.relink("out.o", "--rename api=inner --replace outer.o library.o");
        job.prints("main.o out.o", "2 1");
    }
}

#[test]
fn a_variable_reached_by_offset_is_refused() {
    let text = r#"int before = 1, limit = 1, after = 1; static int own __attribute__((alias("limit")));
        int *find(void) { return &own; }"#;
    for job in Job::on_each_target() {
        patched(&job);
        job.compile("library.c", text);
        job.refuses("--replace patch.o library.o", &["`find` may reach the old `limit` by its address"]);
    }
    // On x86-64 the instruction tells a variable from the one before it.
    let job = Job::new(Target::X86_64);
    patched(&job);
    let variables =
        ".data\n.Lbefore: .long 1\n.globl limit\n.Llimit: limit: .long 1\n.size limit, 4\n.text\n.globl f\nf:";
    job.compile_with(Gcc, "-Wa,--noexecstack", "library.s", &format!("{variables} mov .Lbefore(%rip), %eax; ret\n"));
    job.relink("out.o", "--replace patch.o library.o");
    job.compile_with(Gcc, "-Wa,--noexecstack", "library.s", &format!("{variables} movl $1, .Llimit(%rip); ret\n"));
    job.refuses("--replace patch.o library.o", &["`f` may reach the old `limit`"]);
}

#[test]
fn a_patch_that_replaces_nothing_is_reported() {
    let job = Job::new(Target::host());
    patched(&job);
    assert!(warnings(&job, "--replace patch.o main.o").contains("patch.o: replaces nothing"));
    job.write("twin.o", job.read("patch.o"));
    job.refuses("--replace patch.o --replace twin.o main.o", &["duplicate", "patch.o", "twin.o"]);
}

#[test]
fn a_patch_wins_over_a_group_and_over_an_archive_member() {
    let job = Job::new(Target::host());
    let text = r#"inline int level() { return LEVEL; } extern "C" int NAME() { return level(); }"#;
    job.compile_with(Gcc, "-O0 -DLEVEL=1 -DNAME=user", "user.cc", text);
    job.compile_with(Gcc, "-O0 -DLEVEL=2 -DNAME=unused", "patch.cc", text);
    job.tool("ar", "rc user.a user.o");
    job.relink("out.o", "--keep user --replace patch.o user.a");
    job.main("int user();", r#"printf("%d", user());"#);
    job.prints("main.o out.o", "2");
}
