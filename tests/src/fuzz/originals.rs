//! The sound modules that get damaged.

use std::fs;
use std::path::Path;

use crate::operations::Operations;
use crate::programs::{CLANG, FrontEnd, IrLevel};
use crate::{Target, cached_compile, hunt, workspace_root};

pub const SOURCES: [(&str, &str); 3] = [
    ("stepping.c", include_str!("../../tests/end_to_end/debugging/stepping.c")),
    ("types.c", include_str!("../../tests/end_to_end/debugging/types.c")),
    ("types.cpp", include_str!("../../tests/end_to_end/debugging/types.cpp")),
];

/// Each family is as likely as any other, however many modules it has.
pub fn families() -> [Vec<String>; 4] {
    let programs = (0..40).map(|seed| hunt::module(Target::ALL[seed % 2], seed as u64)).filter(|it| it.len() < 30_000);
    let operations = Operations::generate(Target::AArch64, 0, 500);
    let operations = (0..500).map(|number| operations.definition(number).replace("OTHER", "SIDE"));
    [file_tests(), with_debug_information(), programs.collect(), operations.collect()]
}

pub fn file_tests() -> Vec<String> {
    let mut modules: Vec<String> = Vec::new();
    collect_modules(&workspace_root().join("tests/files"), &mut modules);
    modules
}

fn collect_modules(folder: &Path, modules: &mut Vec<String>) {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() {
            collect_modules(&path, modules);
        } else if path.extension().is_some_and(|extension| extension == "ll") {
            let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
            let code = |module: &str| {
                module.lines().filter(|line| !line.trim().starts_with(';')).collect::<Vec<_>>().join("\n")
            };
            modules.extend(text.split("\n; ---").map(|module| code(module.trim_start_matches('-'))));
        }
    }
}

/// clang 14 writes typed pointers, and calls where later versions write records.
fn with_debug_information() -> Vec<String> {
    let mut modules: Vec<String> = Vec::new();
    for (target, level, clang) in [
        (Target::X86_64, IrLevel::O2, CLANG),
        (Target::AArch64, IrLevel::O2, "clang-14"),
        (Target::X86_64, IrLevel::O0, "clang-14"),
        (Target::AArch64, IrLevel::Naive, CLANG),
    ] {
        for (name, source) in SOURCES {
            let mut front_end = FrontEnd { target, level, debug_info: true, clang }.clang();
            front_end.arg("-fdebug-compilation-dir=.");
            modules.push(fs::read_to_string(cached_compile("original.ll", front_end, name, source)).unwrap());
        }
    }
    modules
}

/// A module that holds only this assembly.
pub fn as_module(target: Target, assembly: &str) -> String {
    let escape = |line: &str| line.replace('\\', "\\5C").replace('"', "\\22");
    let lines: String = assembly.lines().map(|line| format!("module asm \"{}\"\n", escape(line))).collect();
    format!("target triple = \"{}\"\n{lines}", target.triple())
}
