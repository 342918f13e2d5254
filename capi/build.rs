//! Names the shared library as it will be installed.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libobjwright.so.0");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
