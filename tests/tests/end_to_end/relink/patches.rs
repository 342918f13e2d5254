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
fn a_call_that_the_assembler_resolved_is_reported() {
    for job in Job::on_each_target() {
        patched(&job);
        job.compile_with(Clang, "-fno-semantic-interposition", "library.c", LIBRARY);
        let warnings = warnings(&job, "--replace patch.o library.o");
        assert!(warnings.contains("library.o: `bill` still uses the old `price`"), "{warnings}");
    }
}

#[test]
fn a_variable_reached_by_offset_is_reported() {
    let text = r#"int before = 1, limit = 1, after = 1; static int own __attribute__((alias("limit")));
        int *find(void) { return &own; }"#;
    for job in Job::on_each_target() {
        patched(&job);
        job.compile("library.c", text);
        let warnings = warnings(&job, "--replace patch.o library.o");
        assert!(warnings.contains("references by address to the old `limit` may remain"), "{warnings}");
    }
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
