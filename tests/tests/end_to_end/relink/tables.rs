//! Tables that the final link or an outside reader puts together: `__start_` sections, probes, and unwind tables.

use objwright_tests::{Run, Target};

use super::Compiler::Gcc;
use super::Job;

const ENTRY: &str = r#"__attribute__((used, section("entries"))) static int entry = 1;"#;
const COUNT: &str = "extern int __start_entries[], __stop_entries[];
    int count(void) { return __stop_entries - __start_entries; }";

#[test]
fn a_prefix_gives_a_library_its_own_table() {
    for job in Job::on_each_target() {
        job.compile("table.c", &format!("{ENTRY}{COUNT}"));
        job.compile("entry.c", ENTRY);
        job.main("int count(), v2_count();", r#"printf("%d %d", count(), v2_count());"#);
        job.relink("two.o", "--prefix v2_ --gc-sections table.o entry.o");
        job.prints("main.o table.o two.o", "1 2");
        // Entries that the library does not walk are for the program's table.
        job.relink("plugin.o", "--prefix v3_ entry.o");
        job.prints("main.o table.o two.o plugin.o", "2 2");
        job.relink("two.o", "--prefix v2_ --rename __start_entries=__start_entries table.o");
        job.prints("main.o table.o two.o", "2 2");
        job.refuses("--prefix v2. table.o", &["C identifier", "_entries"]);
    }
}

#[test]
fn collection_keeps_entries_that_only_the_program_walks() {
    for job in Job::on_each_target() {
        job.compile("library.c", &format!("{ENTRY} int api(void) {{ return 0; }}"));
        job.relink("out.o", "--keep api --gc-sections library.o");
        job.main(&format!("{ENTRY}{COUNT}"), r#"printf("%d", count());"#);
        job.prints("main.o out.o", "2");
    }
}

const PROBE: &str = r#"
    #define PROBED(name) void name(void) { __asm__ volatile("0: nop\n" \
        ".pushsection .note.stapsdt,\"?\",\"note\"; .balign 4; .long 8, 2f-1f, 3; .asciz \"stapsdt\"\n" \
        "1: .quad 0b, _.stapsdt.base, 0; .asciz \"test\", \"" #name "\", \"\"; 2: .balign 4; .popsection"); }
    __asm__(".pushsection .stapsdt.base,\"aG\",\"progbits\",.stapsdt.base,comdat\n"
        ".weak _.stapsdt.base; .hidden _.stapsdt.base; _.stapsdt.base: .byte 0; .popsection");
"#;

#[test]
fn probes_share_one_base_and_go_with_their_code() {
    for job in Job::on_each_target() {
        job.compile_with(Gcc, "-ffunction-sections", "library.c", &format!("{PROBE} PROBED(dead) PROBED(live)"));
        job.main(&format!("{PROBE} PROBED(own)"), "");
        for (options, count) in [("--keep live --gc-sections", 2), ("--prefix p_", 3), ("--localize-hidden", 3)] {
            job.relink("out.o", &format!("{options} library.o"));
            job.tool("gcc", "main.o out.o -o program");
            let symbols = job.tool("nm", "program");
            let base =
                format!("Base: 0x{}", &symbols.lines().find(|line| line.ends_with("stapsdt.base")).unwrap()[..16]);
            let notes = job.tool("readelf", "-n program");
            assert_eq!([&base, "Base: "].map(|text| notes.matches(text).count()), [count; 2], "{options}: {notes}");
            assert_eq!(symbols.matches("stapsdt.base").count(), 1, "{options}");
            assert!(notes.contains("Name: live"), "{options}: {notes}");
        }
    }
}

#[test]
fn stack_traces_describe_exactly_the_code_that_stays() {
    let text = r#"int leaf(int); [[gnu::noinline]] inline int shared(int x) { return 3 * leaf(x); }
        extern "C" int NAME(int x) { volatile char room[SIZE]; room[0] = x; return shared(room[0]) + 1; }"#;
    for job in Job::on_each_target() {
        for (name, size) in [("one", 40), ("two", 300), ("dead", 90)] {
            let flags = format!("-Wa,--gsframe -ffunction-sections -DNAME={name} -DSIZE={size}");
            job.compile_with(Gcc, &flags, &format!("{name}.cc"), text);
        }
        job.relink("out.o", "--keep one --keep two --gc-sections one.o dead.o two.o");
        // The rules of each function, without their addresses.
        let functions = |file: &str| -> Vec<String> {
            let listing = job.tool("readelf", &format!("--sframe {file}"));
            let rules = |text: &str| {
                let lines = text.lines().skip(2).filter_map(|line| Some(line.trim().split_once(' ')?.1.trim()));
                lines.collect::<Vec<&str>>().join(";")
            };
            listing.split("func idx").skip(1).map(rules).collect()
        };
        let expected = [functions("one.o"), functions("two.o")[1..].to_vec()].concat();
        assert_eq!((expected.len(), functions("out.o")), (3, expected.clone()));
        job.compile(
            "main.cc",
            r#"extern "C" int one(int), two(int), printf(const char *, ...);
            int leaf(int x) { return x; } int main() { printf("%d", one(1) + two(2)); }"#,
        );
        job.prints("main.o out.o", "11");
        let linked = functions(&job.link("gcc", "main.o out.o")[0]);
        assert!(expected.iter().all(|rules| linked.contains(rules)), "{linked:?}");
    }
}

#[test]
fn a_static_program_keeps_its_exceptions_with_its_start_files_relinked() {
    let text = r#"extern "C" int printf(const char *, ...);
        int main() { try { throw 7; } catch (int code) { printf("%d", code); } }"#;
    for job in Job::on_each_target() {
        job.compile("main.cc", text);
        let files = |names: &str| -> String {
            let path = |name: &str| job.tool("g++", &format!("-print-file-name={name}")).trim().to_owned() + " ";
            names.split(' ').map(path).collect()
        };
        let (first, last) = (files("crt1.o crti.o crtbeginT.o"), files("crtend.o crtn.o"));
        job.command(&format!("-o first.o {first} main.o")).succeeds_quietly();
        job.prints_with(
            "g++",
            &format!("-static -nostartfiles first.o -lstdc++ -Wl,-(,-lgcc,-lgcc_eh,-lc,-) {last}"),
            "7",
        );
        let libraries = files("libstdc++.a libgcc.a libgcc_eh.a libc.a");
        job.command(&format!("-o all.o {first} main.o {last} {libraries}")).succeeds_quietly();
        job.prints("-static -nostdlib all.o", "7");
    }
}

#[test]
fn split_stack_code_is_joined_only_with_its_kind() {
    let job = Job::new(Target::X86_64);
    job.compile_with(Gcc, "-fsplit-stack", "split.c", "int plain(void); int split(void) { return plain() + 1; }");
    job.compile("plain.c", "int plain(void) { return 1; }");
    job.compile("data.c", "int data = 1;");
    job.refuses("plain.o split.o", &["plain.o", "split-stack", "split.o"]);
    job.relink("out.o", "split.o data.o");
    assert!(job.tool("readelf", "-WS out.o").contains(".note.GNU-split-stack"));
}
