use objwright_tests::Run;

use super::{ASSEMBLERS, Folder, GNU, MSVC};

#[test]
fn comdats_of_every_kind_take_their_unwind_data_with_them() {
    let kinds = [
        ("any", "Any"),
        ("exactmatch", "ExactMatch"),
        ("largest", "Largest"),
        ("nodeduplicate", "NoDuplicates"),
        ("samesize", "SameSize"),
    ];
    let function = |(kind, _): (&str, &str)| {
        format!("${kind} = comdat {kind}\ndefine void @{kind}() comdat {{ call void @g()\n ret void }}\n")
    };
    let folder = Folder::with(&[("kinds.ll", &format!("declare void @g()\n{}", kinds.map(function).concat()))]);
    folder.compile("kinds.ll", &format!("{MSVC} -O1"));
    let symbols = folder.run("llvm-readobj-19 --symbols kinds.o");
    for (_, selection) in kinds {
        assert_eq!(symbols.matches(&format!("Selection: {selection} ")).count(), 1, "{symbols}");
    }
    assert_eq!(symbols.matches("Selection: Associative").count(), 2 * kinds.len());
    assert_eq!(folder.read("kinds.o")[4..8], [0; 4], "the time stamp");
    let refusal = folder.command("objwright compile --target=x86_64-linux-gnu kinds.ll").fails_with(1);
    assert!(refusal.contains("ELF has no `exactmatch` comdats"), "{refusal}");
}

#[test]
fn directives_are_spelt_for_each_linker() {
    let text = r#"
        @"odd name" = dllexport global i32 1
        @shared = common global [3 x i8] zeroinitializer, align 16
        @kept = global i32 1
        @llvm.used = appending global [1 x ptr] [ptr @kept]
        define dllexport x86_vectorcallcc void @f(i8, <4 x float>) { ret void }
        !llvm.linker.options = !{!0}
        !0 = !{!"/DEFAULTLIB:\22a b.lib\22"}"#;
    let folder = Folder::with(&[("a.ll", text)]);
    for (target, expected) in [
        (GNU, r#"/DEFAULTLIB:"a b.lib" -export:"odd name",data -aligncomm:shared,4 -export:f@@24"#),
        (MSVC, r#"/DEFAULTLIB:"a b.lib" /EXPORT:"odd name",DATA /INCLUDE:kept /EXPORT:f@@24"#),
    ] {
        folder.compile("a.ll", target);
        let directives = folder.run("llvm-readobj-19 --coff-directives a.o");
        assert!(directives.contains(expected), "{directives}");
    }
}

#[test]
fn sections_and_relocations_may_outnumber_sixteen_bits() {
    const COUNT: usize = 66_000;
    let variables: String = (0..COUNT).map(|index| format!("@v{index} = global i32 {}\n", index + 1)).collect();
    let addresses: Vec<String> = (0..COUNT).map(|index| format!("ptr @v{index}")).collect();
    let text = format!(
        "{variables}@table = global [{COUNT} x ptr] [{}]
        declare dllimport void @ExitProcess(i32)
        define void @start() {{
          %address = load ptr, ptr getelementptr (ptr, ptr @table, i64 65999)
          %number = load i32, ptr %address
          %status = sub i32 %number, 65958
          call void @ExitProcess(i32 %status)
          ret void
        }}",
        addresses.join(", ")
    );
    let folder = Folder::with(&[("big.ll", &text)]);
    folder.compile("big.ll", &format!("{GNU} -O0 --data-sections --function-sections"));
    let kernel = folder.run("gcc -print-file-name=libkernel32.a");
    folder.run(&format!(
        "lld-link-19 /entry:start /subsystem:console /nodefaultlib big.o {} /out:big.exe",
        kernel.trim()
    ));
    folder.program("big").fails_with(42);
}

#[test]
fn what_windows_cannot_have_is_refused_by_name() {
    for (text, expected) in [
        ("@x = dllimport global i32 0", "cannot be defined here"),
        ("@x = external dso_local dllimport global i32", "cannot be `dso_local`"),
        ("@x = internal dllexport global i32 0", "is local"),
        ("@x = hidden dllexport global i32 0", "both `dllexport` and `hidden`"),
        ("@x = external dllimport thread_local global i32", "cannot be imported"),
        ("@x = global i8 0, align 16384", "at most 8192 bytes"),
        ("@\"a,b\" = dllexport global i8 0", "cannot name"),
        ("define ptr @r() { ret ptr null }\n@f = ifunc void (), ptr @r", "`ifunc`"),
        ("define cc 900 void @f() { ret void }", "`cc 900` is not supported"),
        (
            "define void @f() personality ptr null { cleanuppad within none []\n ret void }",
            "`cleanuppad` is not supported",
        ),
        ("!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"CodeView\", i32 1}", "CodeView"),
    ] {
        let refusal = Folder::with(&[("a.ll", text)]).command(&format!("objwright compile {MSVC} a.ll")).fails_with(1);
        assert!(refusal.contains(expected), "{text}: {refusal}");
    }
}

#[test]
fn the_other_commands_take_the_target() {
    let text = "declare void @g()\ndefine i64 @f(i64 %x) { call void @g()\n ret i64 %x }";
    let folder = Folder::with(&[("a.ll", text)]);
    assert!(folder.run(&format!("objwright explain {GNU} a.ll")).contains("rcx"));
    folder.run("objwright llc -mtriple=x86_64-pc-windows-gnu -filetype=obj a.ll -o a.obj");
    let listing = folder.run("objwright disasm --function f a.obj");
    assert!(listing.contains("IMAGE_REL_AMD64_REL32 g") && listing.contains("cfa=rsp+48"), "{listing}");
    assert!(folder.command("objwright relink a.obj -o b.o").fails_with(1).contains("COFF"));
}

#[test]
fn gnu_as_is_stopped_where_it_would_misplace_a_weak_symbol() {
    let text = "@first = global i32 1\n@second = weak dso_local global i32 2\ndefine ptr @f() { ret ptr @second }";
    let folder = Folder::with(&[("a.ll", text)]);
    folder.compile_through(ASSEMBLERS[1], "a.ll", GNU);
    let refusal = folder.command("gcc -c a.s").fails_with(1);
    assert!(refusal.contains("weak symbol second: assemble with clang"), "{refusal}");
}
