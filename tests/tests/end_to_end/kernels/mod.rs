//! Code models, and the flags of kernels and runtimes: clang's IR for each is compiled, checked, linked and run.

use objwright_tests::Target::{self, AArch64, X86_64};
use objwright_tests::programs::CLANG;
use objwright_tests::{Run, cached_compile, objwright};
use std::process::Command;

/// `support.c` is built by gcc. The program must end with status 0. Gives the listings of all configurations.
fn run(target: Target, source: &str, flags: &str, link_flags: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let support = cached_compile(
        "support.o",
        with_flags(target.tool("gcc"), "-O1 -fPIC -c"),
        "support.c",
        include_str!("support.c"),
    );
    let model = if flags.contains("-fno-pic") { "static" } else { "pic" };
    let mut listings = String::new();
    // One of the three goes through bitcode.
    for (level, form, more) in [("-O0", "-S", ""), ("-O2", "-S", ""), ("-O2", "-c", "--registers 4")] {
        let clang =
            with_flags(Command::new(CLANG), &format!("--target={} {level} {form} -emit-llvm {flags}", target.triple()));
        let ir = cached_compile("subject.ll", clang, "subject.c", source);
        let mut compile = with_flags(
            objwright(),
            &format!("compile --verify {level} {more} --relocation-model {model} -o subject.o"),
        );
        compile.current_dir(&folder).arg(ir).succeeds_quietly();
        // The object does not say that a register belongs to a variable.
        if !flags.contains("-ffixed-") {
            objwright().current_dir(&folder).args(["check", "subject.o"]).succeeds();
        }
        let mut link = with_flags(target.tool("gcc"), &format!("subject.o -o program {link_flags}"));
        link.current_dir(&folder).arg(&support).arg("-lm").succeeds();
        target.program(&folder.path().join("program")).succeeds();
        listings +=
            &target.tool("objdump").current_dir(&folder).args(["-dr", "--no-show-raw-insn", "subject.o"]).succeeds();
    }
    listings
}

fn with_flags(mut command: Command, flags: &str) -> Command {
    command.args(flags.split_whitespace());
    command
}

fn words(listing: &str) -> impl Iterator<Item = &str> {
    let instructions_and_relocations = listing.lines().filter(|line| line.starts_with([' ', '\t']));
    instructions_and_relocations.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'))
}

fn assert_lacks(listing: &str, is_banned: impl Fn(&str) -> bool) {
    assert_eq!(words(listing).find(|word| is_banned(word)), None);
}

#[test]
fn x86_64_code_models_reach_what_lies_far() {
    let source = include_str!("models.c");
    let far_data = "-Wl,--section-start=.lbss=0x300000000,--section-start=.ldata=0x500000000";
    run(X86_64, source, "-mcmodel=medium -fno-pic", &format!("-no-pie {far_data}"));
    run(X86_64, source, "-mcmodel=medium -fPIC", far_data);
    let far_code = format!("{far_data},--section-start=.distant=0x700000000");
    let large = "-mcmodel=large -DDISTANT";
    run(X86_64, source, &format!("{large} -fno-pic"), &format!("-no-pie {far_code},--no-eh-frame-hdr"));
    run(X86_64, source, &format!("{large} -fPIC"), &format!("{far_code},--no-eh-frame-hdr"));
    assert_lacks(&run(X86_64, source, "-mcmodel=kernel -fno-pic", "-no-pie"), |word| word.contains("GOTPC"));
}

#[test]
fn aarch64_code_models_need_no_pages() {
    let source = include_str!("models.c");
    assert_lacks(&run(AArch64, source, "-mcmodel=tiny -fPIC", ""), |word| word == "adrp");
    let far_data = "-no-pie -Wl,--section-start=.faraway=0x500000000";
    run(AArch64, source, "-mcmodel=large -fno-pic -DFARAWAY", far_data);
}

#[test]
fn code_without_vector_registers_names_none() {
    let is_vector = |word: &str| {
        let number = word.strip_prefix(['q', 'v']).or(word.strip_prefix("xmm"));
        number.is_some_and(|number| number.parse::<u8>().is_ok())
    };
    for target in Target::ALL {
        assert_lacks(
            &run(target, include_str!("integers.c"), "-fPIC -mgeneral-regs-only -fzero-call-used-regs=all", ""),
            is_vector,
        );
    }
    // The front end refuses floats under that flag, so the features go straight to the back end.
    let soft =
        |feature: &str| format!("-fPIC -fno-vectorize -fno-slp-vectorize -Xclang -target-feature -Xclang {feature}");
    assert_lacks(&run(X86_64, include_str!("soft_float.c"), &soft("+soft-float"), ""), is_vector);
    assert_lacks(
        &run(AArch64, include_str!("soft_float.c"), "-fPIC -march=armv8-a+nofp -mabi=aapcs-soft", ""),
        is_vector,
    );
}

#[test]
fn reserved_and_preserved_registers_survive() {
    let listing =
        run(AArch64, include_str!("registers.c"), "-fPIC -ffixed-x20 -ffixed-x9 -fcall-saved-x10 -mtp=tpidrro_el0", "");
    assert_lacks(&listing, |word| word == "x9" || word == "w9");
    assert!(listing.contains("tpidrro_el0"));
}

#[test]
fn the_stack_guard_is_where_the_flags_say() {
    let source = include_str!("integers.c");
    let guarded = |target: Target, flags: &str| {
        run(target, source, &format!("-fPIC -fstack-protector-all -mstack-protector-guard={flags}"), "")
    };
    assert!(
        guarded(X86_64, "tls -mstack-protector-guard-reg=fs -mstack-protector-guard-offset=16").contains("%fs:0x10")
    );
    assert!(guarded(X86_64, "global -mstack-protector-guard-symbol=own_guard").contains("own_guard"));
    let listing = guarded(AArch64, "global");
    assert!(listing.contains("__stack_chk_guard"));
}

#[test]
fn a_stack_aligned_to_eight_bytes_is_enough() {
    run(X86_64, include_str!("alignment.c"), "-fPIC -mstack-alignment=8", "");
}

#[test]
fn segments_and_builtin_jumps_work() {
    run(X86_64, include_str!("segments.c"), "-fPIC", "");
    for protection in ["none", "full"] {
        run(X86_64, include_str!("jumps.c"), &format!("-fPIC -fcf-protection={protection}"), "");
    }
}
