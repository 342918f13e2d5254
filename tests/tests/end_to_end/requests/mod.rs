//! Flags of `objwright cc` that ask the back end for something, each tried on a program that shows whether it came.

use std::fs;
use std::process::Command;

use objwright_tests::{Run, Target};
use tempfile::TempDir;

use crate::commands::objwright_in;

struct Trial {
    folder: TempDir,
    target: Target,
}

impl Trial {
    /// Compiles `source` to `t.o`, in which `objwright check` must find no fault.
    fn new(target: Target, flags: &str, source: &str) -> Trial {
        let trial = Trial { folder: tempfile::tempdir().unwrap(), target };
        fs::write(trial.folder.path().join("t.c"), source).unwrap();
        let line = format!("cc --target={} -Wobjwright,--verify {flags} -c t.c", target.triple());
        objwright_in(&trial.folder, &line).succeeds_quietly();
        objwright_in(&trial.folder, "check t.o").succeeds();
        trial
    }

    fn tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        Command::new(words.next().unwrap()).current_dir(&self.folder).args(words).succeeds()
    }

    /// Links with lld, and gives what the program prints.
    fn run(&self, more: &str) -> String {
        self.tool(&format!("clang-19 --target={} -fuse-ld=lld t.o -o t {more}", self.target.triple()));
        self.target.program(&self.folder.path().join("t")).current_dir(&self.folder).succeeds()
    }

    fn listing(&self) -> String {
        self.tool("llvm-objdump-19 -dr --no-show-raw-insn t.o")
    }
}

#[test]
fn strict_floats_raise_invalid_exactly_when_they_must() {
    for (target, level) in [(Target::X86_64, "-O2"), (Target::AArch64, "-O0")] {
        let trial = Trial::new(target, &format!("{level} -ffp-model=strict"), include_str!("strict.c"));
        assert_eq!(trial.run("-lm"), "");
    }
}

#[test]
fn emulated_thread_locals_are_shared_with_clangs() {
    let source = "int printf(const char *, ...); extern __thread int theirs; int bump(void);
        __thread int ours = 30; static __thread const char *format = \"%d %d\"; _Alignas(64) __thread char zero[3];
        int main(void) { bump(); printf(*(const char *volatile *)&format, ours + theirs, zero[2] + (int)((long)zero % 64)); }";
    for target in Target::ALL {
        let trial = Trial::new(target, "-O1 -g -fPIC -femulated-tls", source);
        let peer = "extern __thread int ours; __thread int theirs = 11; int bump(void) { return ++ours; }";
        fs::write(trial.folder.path().join("peer.c"), peer).unwrap();
        assert_eq!(trial.run("-femulated-tls peer.c"), "42 0");
    }
}

#[test]
fn the_linker_finds_libraries_and_folds_only_what_is_never_compared() {
    let source = "#pragma comment(lib, \"m\")
        #define SAME(name) __attribute__((noinline)) int name(int n) { return n * 37 + 5; }
        int printf(const char *, ...); double cbrt(double); volatile double eight = 8;
        SAME(called_a) SAME(called_b) static SAME(taken_a) SAME(taken_b)
        int (*volatile p)(int) = taken_a;
        int main(void) { printf(\"%d %d\", called_a(cbrt(eight)) + called_b(eight), p == taken_b); }";
    for target in Target::ALL {
        let trial = Trial::new(target, "-O1 -ffunction-sections", source);
        assert_eq!(trial.run("-Wl,--icf=safe"), "380 0");
        let symbols = trial.tool("llvm-nm-19 t");
        let address = |name: &str| &symbols.lines().find(|line| line.ends_with(name)).unwrap()[..16];
        assert_eq!(address("called_a"), address("called_b"));
    }
}

#[test]
fn stack_usage_gives_each_frame() {
    let source = "void fill(char *); int zero;\nvoid roomy(void) { char room[3000]; fill(room); }\n\
        void varying(int n) { char room[n]; fill(room); }";
    let trial = Trial::new(Target::X86_64, "-O1 -fstack-usage -fno-zero-initialized-in-bss -o t.o", source);
    let report = trial.tool("cat t.su");
    let rows: Vec<Vec<&str>> = report.lines().map(|line| line.split('\t').collect()).collect();
    assert!(rows[0][0].ends_with(":roomy") && (3008..3040).contains(&rows[0][1].parse().unwrap()), "{report}");
    assert_eq!([rows[0][2], rows[1][2]], ["static", "dynamic"]);
    assert!(trial.tool("llvm-nm-19 t.o").contains(" D zero"));
}

const CALLS: &str = "int printf(const char *, ...);
    __attribute__((noinline)) int visit(int n) { return n + 1; }
    int (*volatile through)(int) = visit;
    __attribute__((noinline)) int pass(int n) { return through(n); }
    __attribute__((noinline)) int choose(int n) {
      static void *const next[] = {&&even, &&odd};
      switch (n % 8) { case 0: n += visit(1); case 1: n *= 3; case 2: n -= pass(2); case 3: n ^= 5; case 4: n++; }
      goto *next[n & 1];
      even: return through(n) - 1;
      odd: return pass(n);
    }
    int main(void) { int sum = 0; for (int i = 0; i < 9; i++) sum += choose(i); printf(\"%d\", sum); }";
const SUM: &str = "76";

#[test]
fn thunks_replace_every_return_and_indirect_branch() {
    let thunks = ".globl __x86_indirect_thunk_r11, __x86_return_thunk\n__x86_indirect_thunk_r11: jmp *%r11\n__x86_return_thunk: ret\n";
    for flags in
        ["-O2 -mretpoline -fno-plt", "-O0 -mretpoline-external-thunk -mindirect-branch-cs-prefix -mharden-sls=all"]
    {
        let trial = Trial::new(Target::X86_64, &format!("{flags} -mfunction-return=thunk-extern"), CALLS);
        fs::write(trial.folder.path().join("thunks.s"), thunks).unwrap();
        assert_eq!(trial.run("thunks.s"), SUM);
        let listing = trial.listing();
        let own = listing.split("section .text.__llvm_retpoline").next().unwrap();
        assert!(!own.contains('*') && !own.contains("\tret"), "{listing}");
    }
}

#[test]
fn distributions_flags_compile() {
    let common = "-O2 -g -grecord-gcc-switches -pipe -fexceptions -fasynchronous-unwind-tables -fstack-protector-strong \
        -fstack-clash-protection -Wp,-D_FORTIFY_SOURCE=3 -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-plt";
    for (target, own, claims) in [
        (Target::X86_64, "-fcf-protection -mtls-dialect=gnu2", "IBT, SHSTK"),
        (Target::AArch64, "-mbranch-protection=standard", "BTI, PAC, GCS"),
    ] {
        let trial = Trial::new(target, &format!("{common} {own}"), CALLS);
        assert_eq!(trial.run(""), SUM);
        assert!(trial.tool("llvm-readelf-19 -n t.o").contains(claims));
    }
}

#[test]
fn gprof_counts_the_calls() {
    for (target, flags) in
        [(Target::X86_64, "-O2 -pg"), (Target::X86_64, "-O2 -pg -mfentry"), (Target::AArch64, "-O2 -pg")]
    {
        let trial = Trial::new(target, &format!("{flags} -fno-optimize-sibling-calls"), CALLS);
        assert_eq!(trial.run("-pg"), SUM);
        let profile = trial.tool(&format!("{}-gprof -b -p t gmon.out", target.triple()));
        assert!(profile.lines().any(|line| line.ends_with("choose") && line.contains(" 9 ")), "{profile}");
    }
}

#[test]
fn hooks_see_each_entry_and_exit() {
    let source = "int printf(const char *, ...); int inner(int);
        #define HOOK(name, mark) __attribute__((no_instrument_function)) \
            void __cyg_profile_func_##name(void *f, void *from) { printf(\"%s%c\", from && f == inner ? \"i\" : \"\", mark); }
        HOOK(enter, '(') HOOK(exit, ')')
        __attribute__((noinline)) int inner(int n) { return printf(\"%d\", n); }
        int main(void) { return inner(7) - 1; }";
    for target in Target::ALL {
        for flags in ["-finstrument-functions-after-inlining", "-finstrument-functions -Xclang -disable-llvm-passes"] {
            assert_eq!(Trial::new(target, &format!("-O2 {flags}"), source).run(""), "(i(7i))");
        }
    }
}

#[test]
fn patchable_entries_are_listed_and_dropped_with_their_functions() {
    let source = "int printf(const char *, ...); extern char *__start___patchable_function_entries[], *__stop___patchable_function_entries[];
        int unused(void) { return 1; }
        int main(void) {
          char **entry = __start___patchable_function_entries;
          printf(\"%d %d\", (int)(__stop___patchable_function_entries - entry), (int)(*entry - (char *)main));
        }";
    for (target, flags, printed) in [
        (Target::X86_64, "5,2", "1 -2"),
        (Target::X86_64, "5 -fcf-protection", "1 4"),
        (Target::AArch64, "4,2", "1 -8"),
        (Target::AArch64, "2 -mbranch-protection=standard", "1 4"),
    ] {
        let trial = Trial::new(target, &format!("-O1 -ffunction-sections -fpatchable-function-entry={flags}"), source);
        assert_eq!(trial.run("-Wl,--gc-sections"), printed);
        assert!(trial.listing().contains("nop"));
    }
}

#[test]
fn a_shadow_call_stack_survives_an_overwritten_return_address() {
    let source = "int printf(const char *, ...); void *shadow[16];
        __attribute__((noinline)) int leaf(int n) { __asm__ volatile(\"\" : \"+r\"(n)); return n; }
        __attribute__((noinline)) int victim(void) { ((void *volatile *)__builtin_frame_address(0))[1] = 0; return leaf(41) + 1; }
        int on_shadow(void **, int (*)(void));
        __attribute__((no_sanitize(\"shadow-call-stack\"))) int main(void) { printf(\"%d\", on_shadow(shadow, victim)); }";
    let trial = Trial::new(Target::AArch64, "-O2 -ffixed-x18 -fsanitize=shadow-call-stack -mharden-sls=retbr", source);
    fs::write(trial.folder.path().join("start.s"), ".globl on_shadow\non_shadow: mov x18, x0\nbr x1\n").unwrap();
    assert_eq!(trial.run("start.s"), "42");
    assert!(trial.tool("llvm-dwarfdump-19 --eh-frame t.o").contains("DW_CFA_val_expression: W18 DW_OP_breg18 W18-8"));
}
