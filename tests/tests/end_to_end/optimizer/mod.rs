//! The optimiser: generated loops against gcc's results, call graphs that could make it slow, and whose passes `cc` runs.

mod growth;
mod loops;

use std::fs;

use objwright_tests::{Run, objwright};

/// The assembly that `cc` makes of the source.
fn assembly_of(name: &str, source: &str, flags: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), source).unwrap();
    objwright().current_dir(&folder).args(["cc", "-S", name, "-o", "-"]).args(flags).succeeds()
}

#[test]
fn cc_runs_llvms_passes_only_where_they_are_asked_for() {
    // Only LLVM's optimiser knows that this is `puts`.
    let source =
        "int printf(const char *, ...); static void greet(void) { printf(\"hello\\n\"); } void f(void) { greet(); }";
    for (flags, is_llvms) in
        [(&["-O2"][..], false), (&["-Os"], false), (&["-O3"], true), (&["-O2", "-fsanitize=address"], true)]
    {
        let assembly = assembly_of("greet.c", source, flags);
        assert_eq!(
            (assembly.contains("puts"), assembly.contains("greet:")),
            (is_llvms, false),
            "{flags:?}\n{assembly}"
        );
    }
}

#[test]
fn cc_has_llvm_lower_coroutines() {
    let source = "#include <coroutine>
        struct Task { struct promise_type {
            Task get_return_object() { return {}; }
            std::suspend_always initial_suspend() { return {}; }
            std::suspend_never final_suspend() noexcept { return {}; }
            void return_void() {}
            void unhandled_exception() {}
        }; };
        void work();
        Task later() { work(); co_return; }";
    assert!(assembly_of("task.cpp", source, &["-O2", "-std=c++20"]).contains("later"));
}

/// Rust's libraries reach their vector intrinsics through wrappers that have no features of their own.
#[test]
fn a_call_that_needs_features_is_inlined_once_its_wrapper_is() {
    let source = r#"__attribute__((target("avx2"))) static inline int intrinsic(int x) { return x * 77; }
        static inline int wrapper(int x) { return intrinsic(x) + intrinsic(x >> 1); }
        __attribute__((target("avx2"))) int kernel(int x) { return wrapper(x); }"#;
    let assembly = assembly_of("in.c", source, &["-O2", "--target=x86_64-linux-gnu"]);
    assert!(assembly.contains("imul") && !assembly.contains("intrinsic"), "{assembly}");
}
