//! The sound modules as bitcode.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::originals;
use crate::{Run, Target, cached, cached_compile, identity, version};

/// One module in both forms.
pub struct Sample {
    pub bitcode: PathBuf,
    pub text: PathBuf,
}

impl Sample {
    pub fn of(bitcode: PathBuf, llvm: u32) -> Sample {
        let disassemble = |text: &Path| {
            Command::new(format!("llvm-dis-{llvm}")).arg(&bitcode).arg("-o").arg(text).succeeds();
        };
        Sample { text: cached("module.ll", identity(&bitcode), disassemble), bitcode }
    }
}

pub fn assemble(text: &str) -> PathBuf {
    cached_compile("module.bc", Command::new("llvm-as-19"), "module.ll", text)
}

/// The modules of the file tests, but for those that are wrong on purpose.
pub fn file_tests() -> Vec<Sample> {
    let modules = originals::file_tests();
    let folder = cached("file-tests", (version(&Command::new("llvm-as-22")), &modules), |folder| {
        fs::create_dir(folder).unwrap();
        for (number, text) in modules.iter().enumerate() {
            fs::write(folder.join(format!("{number}.source")), text).unwrap();
            let run = |tool: &str, from: &str, to: &str| {
                let files = [format!("{number}.{from}"), "-o".into(), format!("{number}.{to}")];
                Command::new(tool).current_dir(folder).args(files).finish().status.success()
            };
            assert!(!run("llvm-as-22", "source", "bc") || run("llvm-dis-22", "bc", "ll"));
        }
    });
    let sample =
        |number| Sample { bitcode: folder.join(format!("{number}.bc")), text: folder.join(format!("{number}.ll")) };
    let samples: Vec<Sample> = (0..modules.len()).map(sample).filter(|sample| sample.text.exists()).collect();
    assert!(samples.len() * 2 > modules.len(), "llvm-as took only {} of {} modules", samples.len(), modules.len());
    samples
}

/// clang 14 writes typed pointers and calls to `llvm.dbg.*`, and 22 writes sizes as nodes.
pub fn front_end_samples() -> Vec<Sample> {
    let mut samples: Vec<Sample> = Vec::new();
    let sources = originals::SOURCES.into_iter().chain([("features.cpp", include_str!("features.cpp"))]);
    for (name, source) in sources {
        for (llvm, target, flags) in [
            (14, Target::X86_64, &["-O0"][..]),
            (14, Target::AArch64, &["-O2", "-flto=thin"]),
            (19, Target::X86_64, &["-O2", "-flto", "-fsanitize=function"]),
            (22, Target::AArch64, &["-O0"]),
            (22, Target::X86_64, &["-O2"]),
        ] {
            let mut clang = Command::new(format!("clang-{llvm}"));
            clang.args(["-target", &target.triple(), "-c", "-emit-llvm", "-w", "-g", "-fPIC"]).args(flags);
            samples.push(Sample::of(cached_compile("module.bc", clang, name, source), llvm));
        }
    }
    samples.push(Sample::of(assemble(include_str!("statepoints.ll")), 19));
    samples
}
