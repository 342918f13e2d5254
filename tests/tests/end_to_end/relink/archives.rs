//! Archives in and out, response files, the map, and the library's interface.

use objwright::relink::{Input, Options, Relinker};
use objwright_tests::{Run, Target};

use super::Compiler::Gcc;
use super::Job;

/// `top` needs `middle`, which needs `bottom`. Nothing needs `extra`, which would not link.
fn chain() -> Job {
    let job = Job::new(Target::host());
    let top = "int middle(); __attribute__((weak)) int extra(); int top(void) { return middle() + !extra; }";
    job.compile("a/part.c", top);
    job.compile("b/part.c", "int bottom(void) { return 20; }");
    let middle = "int bottom(); int middle(void) { return 2 * bottom(); } int idle(void) { return 0; }";
    job.compile_with(Gcc, "-ffunction-sections", "middle.c", middle);
    job.compile("extra.c", "int unlinkable(); int extra(void) { return unlinkable(); }");
    job.tool("ar", "qc parts.a b/part.o extra.o a/part.o");
    job.main("int top();", r#"printf("%d", top());"#);
    job
}

#[test]
fn archives_are_searched_as_one_group() {
    let job = chain();
    job.tool("ar", "rcT a/thin.a middle.o");
    job.tool("ar", "rcS unindexed.a middle.o");
    job.tool("ar", "rcT a/nested.a parts.a middle.o");
    for inputs in ["a/nested.a", "parts.a a/thin.a", "a/thin.a parts.a parts.a", "unindexed.a parts.a"] {
        job.relink("out.o", &format!("--keep top {inputs}"));
        assert_eq!(job.exports("out.o"), ["top"]);
        job.prints("main.o out.o", "41");
    }
    job.relink("all.o", "--whole-archive parts.a a/thin.a");
    assert_eq!(job.exports("all.o"), ["bottom", "extra", "idle", "middle", "top"]);
}

#[test]
fn the_result_can_be_an_indexed_archive() {
    let job = chain();
    job.relink("libtop.a", "--keep top --keep middle --prefix my_ parts.a middle.o");
    let listing = job.tool("nm", "-s libtop.a");
    let mut index: Vec<&str> = listing.lines().filter(|line| line.contains(" in ")).collect();
    index.sort();
    assert_eq!(index, ["my_middle in relinked.o", "my_top in relinked.o"]);
    job.main("int my_top();", r#"printf("%d", my_top());"#);
    job.prints("main.o -L. -ltop", "41");

    job.command("-o libtop.a --keep my_top libtop.a").succeeds_quietly();
    assert_eq!(job.exports("libtop.a").iter().filter(|name| name.starts_with("my_")).collect::<Vec<_>>(), ["my_top"]);
}

#[test]
fn response_files_pipes_and_the_library_give_the_same_bytes() {
    let job = chain();
    job.relink("plain.o", "--keep t?p --gc-sections parts.a middle.o");

    job.write("with space.o", job.read("middle.o"));
    job.write("outer", "\u{feff}--keep\t't?p'\r\n-o listed.o @inner");
    job.write("inner", "parts.a\r\n\"with space.o\"\r\n");
    job.command("--gc-sections @outer").succeeds_quietly();
    assert_eq!(job.read("listed.o"), job.read("plain.o"));

    let mut piped = job.command("--keep t?p --gc-sections parts.a - -o -");
    assert_eq!(piped.stdin(std::fs::File::open(job.path("middle.o")).unwrap()).finish().stdout, job.read("plain.o"));

    let mut options = Options::default();
    options.keep.push("t?p".into());
    options.gc_sections = true;
    let mut relinker = Relinker::new(options);
    relinker.add(Input::read(job.path("parts.a")).unwrap()).add(Input::new("middle.o", job.read("middle.o")));
    let mut bytes: Vec<u8> = Vec::new();
    relinker.run().unwrap().write_object(&mut bytes).unwrap();
    assert_eq!(bytes, job.read("plain.o"));
}

#[test]
fn the_map_gives_reasons() {
    let job = chain();
    job.relink("out.o", "--keep t* --gc-sections --map out.map parts.a middle.o");
    let map = String::from_utf8(job.read("out.map")).unwrap();
    assert!(map.starts_with("objwright relink map\t1\n"));
    for (start, end) in [
        ("object\tparts.a(part.o)", "defines top, which --keep matches"),
        ("object\tparts.a(part.o)", "defines bottom, which middle.o needs"),
        ("section\t", "parts.a(part.o)\tdefines the global top"),
        ("section\t", "middle.o\treached from .text in parts.a(part.o)"),
        ("dropped\t.text.idle", "middle.o\tunreached"),
        ("symbol\ttop\tglobal", "--keep t*"),
        ("symbol\tmiddle\tlocal\tmiddle.o", "no --keep matches"),
        ("symbol\tidle\tdropped", "unreached"),
        ("symbol\textra\tundefined", "no input defines it"),
    ] {
        assert!(map.lines().any(|line| line.starts_with(start) && line.ends_with(end)), "no {start}…{end} in\n{map}");
    }
    job.refuses("--map no/such/folder middle.o", &["no/such/folder"]);
}

#[test]
fn a_common_symbol_pulls_in_an_initialised_variable_and_nothing_else() {
    for job in Job::on_each_target() {
        job.compile_with(Gcc, "-fcommon", "user.c", "int block, alone; int get(void) { return block + alone; }");
        job.compile_with(Gcc, "-fcommon", "common.c", "int block, alone; int unwanted = 1;");
        job.compile("weak.c", "__attribute__((weak)) int block = 1; int alone(void) { return 0; }");
        job.compile("data.c", "int block = 42;");
        job.tool("ar", "rc data.a common.o weak.o data.o");
        job.relink("out.o", "user.o data.a");
        assert_eq!(job.exports("out.o"), ["alone", "block", "get"]);
        job.main("int get();", r#"printf("%d", get());"#);
        job.prints("main.o out.o", "42");
    }
}

#[test]
fn no_member_is_lost_to_an_output() {
    let job = chain();
    job.compile("fix.c", "int bottom(void) { return 1; }");
    job.tool("ar", "rcT thin.a middle.o");
    let files = || ["parts.a", "middle.o"].map(|name| job.read(name));
    let before = files();
    assert!(job.command("-o ./parts.a --replace fix.o parts.a").fails_with(1).contains("lose parts.a(part.o)"));
    for option in ["--map", "-o"] {
        assert!(job.command(&format!("fix.o thin.a {option} middle.o")).fails_with(1).contains("overwrite"));
    }
    assert!(files() == before);
    job.command("-o parts.a --replace fix.o --whole-archive parts.a").succeeds_quietly();
    assert_eq!(job.exports("parts.a"), ["bottom", "extra", "top"]);
}
