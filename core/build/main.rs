//! Writes down what iced-x86 knows of each x86-64 instruction.
//!
//! iced-x86 builds its own tables when a process first asks, which takes longer than compiling a small file.

mod catalogue;
mod recipes;

use std::path::Path;

fn main() {
    let folder = std::env::var_os("OUT_DIR").expect("cargo names the folder");
    for (name, text) in [("x86_catalogue.rs", catalogue::tables()), ("x86_recipes.rs", recipes::table())] {
        std::fs::write(Path::new(&folder).join(name), text).expect("the folder can be written");
    }
    println!("cargo::rerun-if-changed=build");
}
