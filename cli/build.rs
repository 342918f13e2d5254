//! Most files compile in less time than a process takes to start, so the command is linked to start quickly.

fn main() {
    let is = |key: &str, value: &str| std::env::var(key).is_ok_and(|it| it == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        // At a fixed address, as gcc's own compilers are, the loader need not patch 17,000 pointers in 70 pages.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, it has one library fewer to open.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
