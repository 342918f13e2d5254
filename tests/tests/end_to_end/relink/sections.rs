//! Joining, trimming, debug information and notes.

use std::fmt::Write;
use std::process::Command;

use objwright_tests::{Run, Target};

use super::Compiler::{Clang, Gcc};
use super::{Job, PRINTF};

const APART: &str = "-ffunction-sections -fdata-sections";

#[test]
fn joined_sections_keep_their_addends_and_their_order() {
    let part = r#"
        static const char *volatile words[] = {"shared", &NAME[1]};
        static volatile double scale = VALUE; static __thread volatile int local = VALUE;
        __attribute__((constructor)) static void start(void) { printf("%s %s %g %d,", words[0], words[1], scale * 1.5, local); }
        __attribute__((constructor(900 - VALUE))) static void early(void) { printf("%d ", VALUE); }"#;
    for job in Job::on_each_target() {
        job.compile_with(Gcc, "-DNAME=\"first\" -DVALUE=2", "first.c", &format!("{PRINTF}{part}"));
        let compact = "-Wa,--crel,--allow-experimental-crel";
        job.compile_with(
            Clang,
            &format!("-DNAME=\"second\" -DVALUE=4 {compact}"),
            "second.c",
            &format!("{PRINTF}{part}"),
        );
        job.compile_with(Gcc, "-DNAME=\"third\" -DVALUE=6", "third.c", &format!("{PRINTF}{part}"));
        job.relink("out.o", "first.o third.o second.o");
        assert_eq!(job.tool("readelf", "-WS out.o").matches(" .eh_frame ").count(), 1);
        job.main("", "");
        job.prints("main.o out.o", "6 4 2 shared irst 3 2,shared hird 9 6,shared econd 6 4,");
        job.relink("again.o", "out.o");
        job.prints("main.o again.o", "6 4 2 shared irst 3 2,shared hird 9 6,shared econd 6 4,");
    }
}

#[test]
fn a_got_slot_for_a_section_symbol_follows_the_piece() {
    let job = Job::new(Target::X86_64);
    job.compile("before.c", "int before[4] = {1};");
    let text = ".data\n.long 77\n.text\n.globl get\nget: .byte 0x48, 0x8b, 0x05\n\
                .reloc ., R_X86_64_GOTPCREL, .data-4\n.long 0\nmov (%rax), %eax\nret\n";
    job.compile_with(Gcc, "-Wa,--noexecstack", "get.s", text);
    job.relink("out.o", "before.o get.o");
    job.main("int get();", r#"printf("%d", get());"#);
    job.prints("main.o out.o", "77");
}

#[test]
fn collection_keeps_the_roots_and_drops_the_rest() {
    let library = r#"
        extern "C" {
        int printf(const char *, ...), unlinkable();
        extern const int __start_table[], __stop_table[];
        [[gnu::used, gnu::section("table")]] static const int entries[] = {3, 4};
        [[gnu::used, gnu::section(".unlisted")]] const int ignored = 5;
        [[gnu::used, gnu::retain]] static const char licence[] = "a retained notice";
        [[gnu::destructor]] static void finish() { printf(" done"); }
        [[gnu::noinline]] void fail(int code) { throw code; }
        [[gnu::patchable_function_entry(1)]] int unused() { try { return unlinkable(); } catch (long) { return 1; } }
        [[gnu::patchable_function_entry(1)]] int entry() {
            try { fail(__stop_table - __start_table); } catch (int code) { return code; }
            return 0;
        }
        }"#;
    for job in Job::on_each_target() {
        job.compile_with(Clang, APART, "library.cc", library);
        job.relink("out.o", "--keep entry --gc-sections library.o");
        let symbols = job.symbols("", "out.o");
        assert!(["unused", "unlinkable", "ignored"].iter().all(|gone| !symbols.contains(&gone.to_string())));
        assert!(job.tool("strings", "out.o").contains("a retained notice"));
        assert_eq!(job.tool("readelf", "-WS out.o").matches(" __patchable_function_entries ").count(), 1);
        assert_eq!(job.tool("readelf", "--debug-dump=frames out.o").matches(" FDE ").count(), 3);
        job.main("int entry();", r#"printf("%d", entry());"#);
        job.prints_with("g++", "main.o out.o", "2 done");
    }
}

#[test]
fn an_import_that_only_dead_code_needs_strongly_stays_weak() {
    let job = Job::new(Target::host());
    job.compile("live.c", "__attribute__((weak)) int hook(void); int live(void) { return hook ? hook() : 5; }");
    job.compile_with(Gcc, APART, "dead.c", "int hook(void); int dead(void) { return hook(); }");
    job.relink("out.o", "--keep live --gc-sections live.o dead.o");
    job.main("int live();", r#"printf("%d", live());"#);
    job.prints("main.o out.o", "5");
}

#[test]
fn debug_information_survives() {
    let shared = "#include <stddef.h>\n[[gnu::noinline]] inline int square(int n) { return n * n; }\n";
    let inner = "int spare() { return 0; }\nextern \"C\" int inner(int side) { return square(side); }";
    let middle = "extern \"C\" int inner(int);\nextern \"C\" int middle(int seed) { return inner(square(seed)); }";
    let outer =
        "extern \"C\" int middle(int);\n\nextern \"C\" int outer(int start) { return middle(start + square(1)); }";
    for job in Job::on_each_target() {
        let flags = |more: &str| format!("-O0 {APART} {more}");
        job.compile_with(Gcc, &flags("-gdwarf-4 -g3 -gz=zlib-gnu"), "inner.cc", &format!("{shared}{inner}"));
        job.compile_with(Clang, &flags("-gdwarf-5 -gz=zstd"), "middle.cc", &format!("{shared}{middle}"));
        job.compile_with(Gcc, &flags("-gdwarf-4 -g3 -gz=zlib"), "outer.cc", &format!("{shared}{outer}"));
        job.main("int outer(int);", r#"printf("%d", outer(2));"#);
        job.relink("out.o", "--keep outer --gc-sections outer.o middle.o inner.o");
        job.tool("readelf", "--debug-dump=info,line,macro out.o");
        let macros = job.tool("readelf", "--debug-dump=macro out.o");
        assert!(macros.contains("__STDC__"), "{macros}");
        job.prints("main.o out.o", "81");
        for program in job.link("gcc", "main.o out.o") {
            // The range of the dropped `spare` comes before that of `inner`, and must not end the list.
            for (name, place) in [("inner", "inner.cc:4"), ("middle", "middle.cc:4"), ("outer", "outer.cc:5")] {
                let table = job.tool("nm", &program);
                let address = table.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
                assert_eq!(job.tool("addr2line", &format!("-s -e {program} {}", &address[..16])).trim(), place);
            }
            if job.target.is_host() {
                let mut gdb = job.here(Command::new("gdb"), &format!("-nx -batch {program}"));
                let trace = gdb.args(["-ex", "break inner", "-ex", "run", "-ex", "backtrace"]).succeeds();
                let frames = ["inner (side=9)", "middle (seed=3)", "outer (start=2)", " main "];
                assert!(frames.iter().all(|frame| trace.contains(frame)), "{trace}");
            }
        }
    }
}

#[test]
fn more_sections_than_a_header_can_count() {
    const COUNT: usize = 33_000;
    let job = Job::new(Target::host());
    let mut text = String::new();
    for n in 0..COUNT {
        writeln!(text, ".section .rodata.n{n},\"aG\",@progbits,n{n},comdat\n.balign 4\n.weak n{n}\nn{n}: .long {n}")
            .unwrap();
    }
    job.compile_with(Clang, "-Wa,--noexecstack", "many.s", &text);
    job.relink("once.o", "many.o many.o");
    job.relink("out.o", "--prefix p_ once.o");
    assert_eq!(job.exports("out.o").len(), COUNT);
    job.main("extern const int p_n7, p_n32999;", r#"printf("%d %d", p_n7, p_n32999);"#);
    job.prints("main.o out.o", "7 32999");
}

#[test]
fn a_feature_is_claimed_only_if_every_input_has_it() {
    for job in Job::on_each_target() {
        let (both, one, features) = match job.target {
            Target::X86_64 | Target::Windows => ("-fcf-protection=full", "-fcf-protection=branch", ["IBT", "SHSTK"]),
            Target::AArch64 => ("-mbranch-protection=standard", "-mbranch-protection=bti", ["BTI", "PAC"]),
        };
        for (name, flags) in [("both", both), ("one", one), ("none", "")] {
            job.compile_with(Clang, flags, &format!("{name}.c"), &format!("void {name}(void) {{}}"));
        }
        for (inputs, counts) in [("both.o", [1, 1]), ("both.o one.o", [1, 0]), ("both.o none.o one.o", [0, 0])] {
            job.relink("out.o", inputs);
            let notes = job.tool("readelf", "-n out.o");
            assert_eq!(features.map(|feature| notes.matches(feature).count()), counts, "{inputs}: {notes}");
        }
    }
}

#[test]
fn the_final_link_has_the_same_choice_about_the_stack() {
    let job = Job::new(Target::host());
    job.compile("silent.s", ".data\n.long 1\n");
    job.compile_with(Gcc, "-Wa,--execstack", "asking.s", ".data\n.long 2\n");
    job.compile_with(Gcc, "-Wa,--noexecstack", "declining.s", ".data\n.long 3\n");
    for (inputs, is_executable) in
        [("declining.o", Some(false)), ("declining.o silent.o", None), ("silent.o asking.o declining.o", Some(true))]
    {
        job.relink("out.o", inputs);
        let sections = job.tool("readelf", "-WS out.o");
        let note = sections.lines().find(|line| line.contains(".note.GNU-stack"));
        assert_eq!(note.map(|note| note.contains(" X ")), is_executable, "{inputs}");
    }
}

#[test]
fn stale_sections_are_dropped() {
    let job = Job::new(Target::host());
    job.compile_with(Gcc, "-g -flto -ffat-lto-objects", "gnu.c", "int gnu(void) { return 1; }");
    job.compile_with(Clang, "-flto -ffat-lto-objects", "fat.c", "int fat(void) { return 2; }");
    let embedded = "static int three(void) { return 3; } int (*embedded)(void) = three;";
    job.compile_with(Clang, "-fembed-bitcode", "embedded.c", embedded);
    job.relink("out.o", "--prefix p_ gnu.o fat.o embedded.o");
    let sections = job.tool("readelf", "-WS out.o");
    assert!(!sections.contains("lto") && !sections.contains(".llvm"), "{sections}");
    job.main(
        "int p_gnu(), p_fat(); extern int (*p_embedded)();",
        r#"printf("%d%d%d", p_gnu(), p_fat(), p_embedded());"#,
    );
    job.prints("main.o out.o", "123");
}
