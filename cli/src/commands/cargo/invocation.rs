//! What a command line of rustc or rustdoc asks for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use objwright::{Platform, Target};

/// Options whose value may be the next word. No other option's value can be taken for one of these.
const WITH_VALUE: [&str; 9] =
    ["-C", "-Z", "--codegen", "--crate-name", "--crate-type", "--emit", "--out-dir", "--print", "--target"];

/// Options that work only through LLVM's passes or code generator, by how they start.
const NEED_LLVM: [&str; 11] = [
    "-Cinstrument-coverage",
    "-Cllvm-args",
    "-Cpasses",
    "-Cprofile-generate",
    "-Cprofile-use",
    "-Zcodegen-backend",
    "-Zemit-stack-sizes",
    "-Zinstrument-",
    "-Zllvm-plugins",
    "-Zsanitizer",
    "-Ztls-model",
];

pub struct Invocation {
    /// Each as one word: `-Cname=value`, `-Zname=value` or `--name=value`.
    options: Vec<String>,
}

impl Invocation {
    pub fn parse(words: &[OsString]) -> Invocation {
        let mut expanded: Vec<String> = Vec::new();
        for word in words.iter().map(|word| word.to_string_lossy()) {
            match word.strip_prefix('@').and_then(|path| std::fs::read_to_string(path).ok()) {
                Some(text) => expanded.extend(text.lines().map(String::from)),
                None => expanded.push(word.into()),
            }
        }
        let (mut words, mut options) = (expanded.into_iter(), Vec::new());
        while let Some(mut word) = words.next() {
            if WITH_VALUE.contains(&&*word) {
                word += if word.len() > 2 { "=" } else { "" };
                word += &words.next().unwrap_or_default();
            }
            let word = word.strip_prefix("--codegen=").map_or(word.clone(), |option| format!("-C{option}"));
            let (name, value) = word.split_at(word.find('=').unwrap_or(word.len()));
            options.push(if word == "-O" { "-Copt-level=3".into() } else { name.replace('_', "-") + value });
        }
        Invocation { options }
    }

    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter_map(move |option| option.strip_prefix(name)?.strip_prefix('='))
    }

    /// The last one counts.
    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.values(name).last()
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|it| it == option)
    }

    fn lists(&self, name: &str, item: &str) -> bool {
        self.values(name).flat_map(|list| list.split(',')).any(|it| it == item)
    }

    pub fn crate_name(&self) -> &str {
        self.value("--crate-name").unwrap_or_default()
    }

    /// Whether cargo is having a crate built. The rest are questions, checks, and the probes of build scripts.
    pub fn builds_crate(&self) -> bool {
        self.lists("--emit", "link") && self.value("--out-dir").is_some() && self.value("--crate-name").is_some()
    }

    pub fn is_optimised(&self) -> bool {
        self.value("-Copt-level").is_some_and(|level| level != "0")
    }

    fn is_executable(&self) -> bool {
        self.has("--test")
            || (self.lists("--crate-type", "bin") && self.values("--crate-type").all(|kind| kind == "bin"))
    }

    pub fn links(&self) -> bool {
        self.has("--test")
            || ["bin", "cdylib", "dylib", "proc-macro"].iter().any(|kind| self.lists("--crate-type", kind))
    }

    /// The archives and objects that rustc leaves with bitcode in them.
    pub fn outputs(&self) -> Vec<PathBuf> {
        let stem = self.crate_name().to_owned() + self.value("-Cextra-filename").unwrap_or_default();
        let is_type = |kind: &str| !self.has("--test") && self.lists("--crate-type", kind);
        let outputs = [
            (is_type("lib") || is_type("rlib"), format!("lib{stem}.rlib")),
            (is_type("staticlib"), format!("lib{stem}.a")),
            (self.lists("--emit", "obj"), format!("{stem}.o")),
        ];
        let folder = Path::new(self.value("--out-dir").unwrap_or_default());
        let named = self.values("--emit").flat_map(|list| list.split(',')).filter_map(|kind| kind.strip_prefix("obj="));
        outputs
            .into_iter()
            .filter(|(is_made, _)| *is_made)
            .map(|(_, name)| folder.join(name))
            .chain(named.map(PathBuf::from))
            .collect()
    }

    pub fn is_for_windows(&self) -> bool {
        self.value("--target")
            .is_some_and(|triple| Target::from_triple(triple).is_ok_and(|it| it.platform.is_windows()))
    }

    /// The one that rustc runs if it is given none.
    pub fn default_linker(&self) -> &'static str {
        match self.value("--target") {
            Some(triple) if triple.ends_with("-gnullvm") => "x86_64-w64-mingw32-clang",
            _ if self.is_for_windows() => "x86_64-w64-mingw32-gcc",
            _ => "cc",
        }
    }

    /// Why we cannot build for this target, if so.
    pub fn foreign_target(&self) -> Option<String> {
        let triple = self.value("--target")?;
        let is_ours = Target::from_triple(triple)
            .is_ok_and(|target| matches!(target.platform, Platform::Linux | Platform::WindowsGnu));
        (!is_ours).then(|| format!("the target {triple} is not supported"))
    }

    /// Why rustc must do the whole job by itself, if so.
    pub fn obstacle(&self) -> Option<String> {
        let is_on = |option: &&String| !["=off", "=no", "=n", "=false"].iter().any(|value| option.ends_with(value));
        let model = self.value("-Crelocation-model").filter(|model| !["static", "pic", "pie"].contains(model));
        let option = self.options.iter().filter(is_on).find(|option| NEED_LLVM.iter().any(|it| option.starts_with(it)));
        let option = option.cloned().or(model.map(|model| format!("-Crelocation-model={model}")));
        self.foreign_target().or(option.map(|option| format!("rustc's `{option}` is not supported")))
    }

    /// What makes rustc stop at raw bitcode. They go last, where they override the project's own.
    pub fn flags_for_bitcode(&self) -> Vec<&'static str> {
        // rustc's own LTO would look for bitcode in libraries that we have compiled.
        let mut flags = vec!["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Clto=off", "-Csplit-debuginfo=off"];
        // Nothing inlines between modules, and our threads work within one. An incremental build gains by reusing some.
        if self.is_optimised() || self.value("-Cincremental").is_none() || self.lists("--emit", "obj") {
            flags.push("-Ccodegen-units=1");
        }
        flags
    }

    /// What the bitcode does not say, as options of `objwright compile`.
    pub fn back_end_flags(&self) -> Vec<String> {
        let model = match self.value("-Crelocation-model").unwrap_or("pic") {
            "pic" if self.is_executable() => "pie",
            model => model,
        };
        let level = if self.is_optimised() { "-O2" } else { "-O0" };
        [level, "--function-sections", "--data-sections", "--relocation-model", model].map(String::from).to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(&line.split(' ').map(OsString::from).collect::<Vec<OsString>>())
    }

    #[test]
    fn every_spelling_of_an_option_counts() {
        for level in ["-O", "-C opt-level=s", "-Copt_level=1", "--codegen opt-level=2", "--codegen=opt-level=3"] {
            assert!(parse(&format!("-Copt-level=0 {level}")).is_optimised(), "{level}");
            assert!(!parse(&format!("{level} -C opt-level=0")).is_optimised(), "{level}");
        }
        let library =
            parse("--crate-name a_b --crate-type lib --crate-type=staticlib --out-dir o_d -C extra-filename=-1");
        assert_eq!(library.outputs(), ["o_d/liba_b-1.rlib", "o_d/liba_b-1.a"].map(PathBuf::from));
    }

    #[test]
    fn what_needs_llvm_is_named() {
        assert_eq!(parse("--target aarch64-unknown-linux-gnu -Cinstrument-coverage=off").obstacle(), None);
        for line in ["--target wasm32-unknown-unknown", "-C instrument-coverage", "-C relocation-model=ropi"] {
            assert!(parse(line).obstacle().unwrap().contains(line.split(' ').nth(1).unwrap()), "{line}");
        }
    }
}
