//! The assembler, against GNU as and by running what it makes; and assembly output, through both other assemblers.

mod x86_forms;

use std::fs;
use std::path::Path;
use std::process::Command;

use goblin::elf::Elf;
use objwright::{ErrorKind, Options};
use objwright_tests::fuzz::originals::as_module;
use objwright_tests::{Run, Target, objwright, with_time_limit};

fn section(object: &[u8], name: &str) -> Vec<u8> {
    let elf = Elf::parse(object).unwrap();
    let header = elf.section_headers.iter().find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(name));
    object[header.unwrap_or_else(|| panic!("no section {name}")).file_range().unwrap()].to_vec()
}

/// Each named symbol with all that the object says of it.
fn symbols(object: &[u8]) -> Vec<String> {
    let elf = Elf::parse(object).unwrap();
    let describe = |it: goblin::elf::Sym| {
        let home = elf.section_headers.get(it.st_shndx).and_then(|header| elf.shdr_strtab.get_at(header.sh_name));
        let name = elf.strtab.get_at(it.st_name).filter(|name| !name.is_empty() && !name.starts_with('$'))?;
        Some(format!("{name} {home:?} {} {} {} {}", it.st_value, it.st_size, it.st_info, it.st_other))
    };
    let mut symbols: Vec<String> = elf.syms.iter().filter_map(describe).collect();
    symbols.sort();
    symbols
}

#[test]
fn directives_make_what_gnu_as_makes() {
    let folder = tempfile::tempdir().unwrap();
    for target in Target::ALL {
        let own = if target == Target::X86_64 { include_str!("branches.s") } else { "" };
        let source = [include_str!("directives.s"), own].concat();
        fs::write(folder.path().join("in.s"), &source).unwrap();
        target.tool("as").current_dir(&folder).args(["in.s", "-o", "theirs.o"]).succeeds_quietly();
        let theirs = fs::read(folder.path().join("theirs.o")).unwrap();
        let ours = objwright::compile(as_module(target, &source).as_bytes(), &Options::default()).unwrap().object;
        for name in [".data", ".text", "numbers", ".rodata.str"] {
            assert_eq!(section(&ours, name), section(&theirs, name), "{name} on {target:?}");
        }
        assert_eq!(symbols(&ours), symbols(&theirs));
    }
}

/// It refers to sections by their names, and leaves the line table to the assembler.
#[test]
fn a_compilers_assembly_keeps_its_debug_information() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.c"), "int puts(const char *);\nint main(void) {\n  puts(\"hello\");\n}\n")
        .unwrap();
    for target in Target::ALL {
        for version in ["-gdwarf-4", "-gdwarf-5"] {
            let mut clang = Command::new("clang-19");
            clang.current_dir(&folder).arg(format!("--target={}", target.triple()));
            let module = as_module(target, &clang.args([version, "-O2", "-S", "in.c", "-o-"]).succeeds());
            let object = objwright::compile(module.as_bytes(), &Options::default()).unwrap().object;
            fs::write(folder.path().join("in.o"), object).unwrap();
            assert_eq!(link_and_run(target, folder.path(), "in.o"), "hello\n");
            let dump = |word| Command::new("llvm-dwarfdump-19").current_dir(&folder).args([word, "program"]).succeeds();
            assert!(dump("--verify").contains("No errors"));
            assert!(dump("--debug-line").contains("      3      3 "), "{target:?} {version}");
        }
    }
}

#[test]
fn included_files_are_found_in_the_include_folders() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("=odd folder")).unwrap();
    fs::write(folder.path().join("=odd folder/blob"), "found").unwrap();
    fs::write(folder.path().join("a.c"), r#"__asm__(".data; .incbin \"blob\"");"#).unwrap();
    objwright().current_dir(&folder).args(["cc", "-c", "a.c", "-I", "none", "-I./=odd folder"]).succeeds_quietly();
    assert_eq!(section(&fs::read(folder.path().join("a.o")).unwrap(), ".data"), b"found");
}

#[test]
fn faults_point_into_the_text() {
    use ErrorKind::{Limit, Unsupported};
    let cases = [
        ("nop\n  movl %eax, %bogus", "line 2 of the assembly:\n    movl %eax, %bogus\n               ^", Unsupported),
        ("inc (%rax)", "needs a suffix", Unsupported),
        ("str (%bx,%rbx)", "all of 64 bits or all of 32", Unsupported),
        ("movl (%rax,%ebx), %eax", "all of 64 bits or all of 32", Unsupported),
        (".size a, . - a\nnop\na:", "cannot be negative", Unsupported),
        ("a:\na:", "`a` is already defined", Unsupported),
        ("jmp 1f", "no label of this number follows", Unsupported),
        (".byte 2f-1f\n1: .zero 300\n2:", "does not fit", Unsupported),
        (".set a, b\n.set b, a\n.long a", "depends on itself", Unsupported),
        (".macro m\nfrob\n.endm\nm", "unknown instruction `frob`, in `frob`", Unsupported),
        (".if 1", "no `.endif`", Unsupported),
        (".rept 2", "no `.endr`", Unsupported),
        (".bss\n.byte 1", "only zeros", Unsupported),
        (".incbin \"/\"", "not a regular file", Unsupported),
        (".cfi_startproc", "no `.cfi_endproc`", Unsupported),
        ("1: .skip 2f-1b+1\n2:", "does not settle", Unsupported),
        (".macro m\nm\n.endm\nm", "limit of 256", Limit),
        (".rept 1 << 40\n.endr", "expands past the limit", Limit),
        (".skip 1 << 40, 1", "past the limit", Limit),
    ];
    for (source, message, kind) in cases {
        let error = objwright::compile(as_module(Target::X86_64, source).as_bytes(), &Options::default()).unwrap_err();
        assert!(
            error.message().contains(message) && error.kind() == kind && error.offset().is_some(),
            "{source}: {error}"
        );
    }
}

fn cc(target: Target, folder: &Path, words: &str) -> Command {
    let mut command = objwright();
    command.current_dir(folder).env("OBJWRIGHT_NO_FALLBACK", "1");
    command.args(["cc", &format!("--target={}", target.triple())]).args(words.split(' '));
    command
}

fn link_and_run(target: Target, folder: &Path, object: &str) -> String {
    target.tool("g++").current_dir(folder).args([object, "-o", "program"]).succeeds_quietly();
    with_time_limit(&target.program(&folder.join("program")), 20).succeeds()
}

#[test]
fn a_fault_names_its_line_of_the_source() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bad.c"), "void f(void) {\n  asm(\"frob\");\n}\n").unwrap();
    let message = cc(Target::host(), folder.path(), "-g -c bad.c").fails_with(1);
    assert!(message.contains("of the assembly at bad.c:2"), "{message}");
}

#[test]
fn inline_assembly_runs() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("inline.c"), include_str!("inline.c")).unwrap();
    for target in Target::ALL {
        for level in ["-O0", "-O2"] {
            cc(target, folder.path(), &format!("{level} -g -Wobjwright,--verify -c inline.c")).succeeds_quietly();
            assert_eq!(link_and_run(target, folder.path(), "inline.o"), "done\n", "{target:?} {level}");
        }
    }
}

#[test]
fn printed_assembly_makes_the_same_code() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    for (name, source) in [("printed.cpp", include_str!("printed.cpp")), ("inline.c", include_str!("inline.c"))] {
        fs::write(folder.path().join(name), source).unwrap();
        for target in Target::ALL {
            cc(target, folder.path(), &format!("-O1 -g -fPIC -c {name} -o direct.o")).succeeds_quietly();
            cc(target, folder.path(), &format!("-O1 -g -fPIC -S {name} -o printed.s")).succeeds_quietly();
            let text = String::from_utf8(read("printed.s")).unwrap();
            assert!(["\nmain:\n", "\t.cfi_def_cfa", "\t.loc\t"].iter().all(|it| text.contains(it)), "{text}");
            let expected = link_and_run(target, folder.path(), "direct.o");
            let mut clang = Command::new("clang-19");
            clang.args(["-c", "-target", &target.triple()]);
            for mut assembler in [target.tool("as"), clang] {
                assembler.current_dir(&folder).args(["printed.s", "-o", "printed.o"]).succeeds_quietly();
                let [direct, printed] = ["direct.o", "printed.o"].map(|name| section(&read(name), ".text").len());
                assert_eq!(direct, printed, "{assembler:?}");
                assert_eq!(link_and_run(target, folder.path(), "printed.o"), expected, "{assembler:?}");
                let lines = |object: &str| {
                    let symbol = target.tool("nm").current_dir(&folder).arg("-l").arg(object).succeeds();
                    symbol.lines().find(|line| line.contains(" T main")).unwrap().to_owned()
                };
                assert_eq!(lines("printed.o"), lines("direct.o"));
            }
        }
    }
}
