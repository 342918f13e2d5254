//! Resolution, hiding and renaming.

use objwright_tests::Target;

use super::{Compiler::Gcc, Job, PRINTF};

#[test]
fn the_strongest_definition_and_the_strictest_visibility_win() {
    for job in Job::on_each_target() {
        let first = r#"
            __attribute__((weak)) int rank(void) { return 1; }
            __attribute__((weak)) int tie(void) { return 3; }
            __attribute__((weak)) int tentative = 9;
            char grows[4]; int settled; int secret = 6;
            __attribute__((weak)) int absent(void), needed(void);
            int probe(void) { return !absent + !!needed; }"#;
        let second = r#"
            int rank(void) { return 2; }
            __attribute__((weak)) int tie(void) { return 4; }
            int tentative; __attribute__((aligned(64))) char grows[40]; int settled = 5;
            __attribute__((visibility("hidden"))) extern int secret;
            int needed(void); int peek(void) { return secret + needed(); }"#;
        job.compile_with(Gcc, "-fcommon", "first.c", first);
        job.compile_with(Gcc, "-fcommon", "second.c", second);
        job.relink("out.o", "first.o second.o");
        assert_eq!(job.describe("out.o", "grows"), "40 OBJECT GLOBAL DEFAULT COM");
        assert!(job.describe("out.o", "secret").contains("GLOBAL HIDDEN"));
        assert!(job.describe("out.o", "absent").ends_with("WEAK DEFAULT UND"));
        assert!(job.describe("out.o", "needed").ends_with("GLOBAL DEFAULT UND"));
        job.main(
            "int rank(), tie(), probe(), peek(); int needed() { return 1; } extern int tentative, settled; extern char grows[];",
            r#"printf("%d %d %d %d %d %d %ld", rank(), tie(), tentative, settled, probe(), peek(), (long)grows % 64);"#,
        );
        job.prints("main.o out.o", "2 3 0 5 2 7 0");
    }
}

#[test]
fn two_versions_of_a_library_live_side_by_side() {
    let state = r#"
        long tally; __thread int level = VERSION;
        static int doubled(int n) { return 2 * n + VERSION; }
        static void *pick(void) { return doubled; }
        __attribute__((ifunc("pick"))) int step(int);"#;
    let report = r#"long tally; extern __thread int level; int step(int);
        void report(void) { tally += step(level++); printf("[%ld]", tally); }"#;
    for job in Job::on_each_target() {
        job.compile_with(Gcc, "-fcommon", "report.c", &format!("{PRINTF}{report}"));
        for (name, version) in [("old", 1), ("new", 2)] {
            job.compile_with(Gcc, &format!("-fcommon -DVERSION={version}"), &format!("{name}.c"), state);
        }
        job.relink("one.o", "--prefix old_ old.o report.o");
        job.relink("two.o", "--prefix new_ --keep report new.o report.o");
        assert_eq!(job.exports("one.o"), ["old_level", "old_report", "old_step", "old_tally"]);
        assert_eq!(job.exports("two.o"), ["new_report"]);
        job.main("void old_report(), new_report();", "old_report(); new_report(); old_report(); new_report();");
        job.prints("main.o one.o two.o", "[3][6][8][14]");
    }
}

#[test]
fn renaming_comes_before_resolution() {
    let job = Job::new(Target::host());
    job.compile("pair.c", "int left(void) { return 1; } int right(void) { return 2; }");
    job.compile("user.c", "int left(), getpid(), p_right(); int use(void) { return 100 * left() + 10 * getpid(); }");
    job.compile("fake.c", "int fake(void) { return 7; }");
    job.tool("ar", "rc fake.a fake.o");
    job.relink(
        "out.o",
        "--rename left=right --rename right=left --rename getpid=fake --prefix p_ pair.o user.o fake.a",
    );
    assert_eq!(job.exports("out.o"), ["fake", "left", "p_use", "right"]);
    job.main("int left(), right(), p_use();", r#"printf("%d %d %d", left(), right(), p_use());"#);
    job.prints("main.o out.o", "2 1 170");

    for keep in ["use", "run"] {
        job.relink("kept.o", &format!("--rename use=run --keep {keep} pair.o user.o"));
        assert_eq!(job.exports("kept.o"), ["run"]);
    }
}

#[test]
fn a_prefixed_name_meets_its_import() {
    let job = Job::new(Target::host());
    job.compile("both.c", "int z_one(void); int one(void) { return 1; } int two(void) { return z_one() + 1; }");
    job.relink("out.o", "--prefix z_ both.o");
    assert!(!job.symbols("-u", "out.o").contains(&"z_one".into()));
    job.compile("other.c", "int other;");
    job.refuses("--prefix z_ --rename other=z_one both.o other.o", &["z_one"]);
}

#[test]
fn hidden_symbols_become_local_unless_keep_names_them() {
    let job = Job::new(Target::host());
    job.compile_with(Gcc, "-fvisibility=hidden", "hidden.c", "int a_one = 1, a_two = 2;");
    job.compile("shown.c", "int a_three = 3, other = 4;");
    job.relink("out.o", "--localize-hidden hidden.o shown.o");
    assert_eq!(job.exports("out.o"), ["a_three", "other"]);
    job.relink("out.o", "--localize-hidden --keep a_* --keep a_two hidden.o shown.o");
    assert_eq!(job.exports("out.o"), ["a_three", "a_two"]);
}

#[test]
fn a_default_version_answers_for_the_plain_name() {
    let versions = r#"
        int size_1(void) { return 1; } __asm__(".symver size_1, size@V1");
        int size_2(void) { return 2; } __asm__(".symver size_2, size@@V2");
        int same(void) { return 3; } __asm__(".symver same, same@@V2");"#;
    let user = r#"
        int size(), same(), older(), newer();
        __asm__(".symver older, size@V1; .symver newer, size@V2");
        int all(void) { return 1000 * same() + 100 * size() + 10 * older() + newer(); }"#;
    for job in Job::on_each_target() {
        job.compile("versions.c", versions);
        job.compile("user.c", user);
        job.tool("ar", "rc versions.a versions.o");
        job.relink("hidden.o", "--keep all --gc-sections user.o versions.a");
        assert!(job.symbols("-u", "hidden.o").is_empty());
        job.main("int all();", r#"printf("%d", all());"#);
        job.prints("main.o hidden.o", "3212");

        job.relink("out.o", "--keep size --rename size=length versions.a user.o");
        assert_eq!(job.exports("out.o"), ["length@@V2", "length@V1"]);
        job.write("script", "V1 { }; V2 { } V1;");
        for library in job.link("gcc", "-shared -Wl,--version-script=script out.o") {
            let exported = job.symbols("-D --defined-only", &library);
            assert!(exported.contains(&"length@@V2".into()) && exported.contains(&"length@V1".into()), "{exported:?}");
        }

        job.compile("rival.c", "int size(void) { return 9; }");
        job.refuses("versions.o rival.o", &["duplicate", "versions.o", "rival.o"]);
    }
}
