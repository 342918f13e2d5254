//! The table of processors and features, against every name that LLVM 19 and 22 list.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use objwright_core::options::Architecture;
use objwright_core::target::Features;
use objwright_tests::Run;

/// The processors and the features that llc lists.
fn listed(version: u32, triple: &str) -> [Vec<String>; 2] {
    let output = Command::new(format!("llc-{version}")).args(["-mtriple", triple, "-mcpu=help"]).finish();
    let text = String::from_utf8_lossy(&output.stderr).into_owned() + &String::from_utf8_lossy(&output.stdout);
    let mut parts = text.split("Available features");
    [(); 2].map(|()| {
        let rows = parts.next().unwrap().lines().filter(|line| line.starts_with("  "));
        rows.map(|row| row.split_whitespace().next().unwrap().to_owned()).collect()
    })
}

/// `None` for a feature that is refused by name.
fn ours(architecture: Architecture, name: &str) -> Option<Features> {
    match name.strip_prefix('+') {
        None => Some(Features::of_cpu(architecture, name).unwrap()),
        Some(_) => (Features::empty().apply(architecture, name))
            .inspect_err(|error| assert!(error.message().starts_with("unsupported"), "{error}"))
            .ok(),
    }
}

fn names(version: u32, architecture: Architecture, triple: &str) -> Vec<(String, Features)> {
    let [processors, features] = listed(version, triple);
    let all = processors.into_iter().chain(features.iter().map(|name| format!("+{name}")));
    all.filter_map(|name| ours(architecture, &name).map(|features| (name, features))).collect()
}

#[test]
fn x86_64_agrees_with_clang() {
    let (folder, architecture) = (tempfile::tempdir().unwrap(), Architecture::X86_64);
    let source = folder.path().join("all.c");
    let known: BTreeSet<&str> = Features::all().names(architecture).collect();
    for version in [19, 22] {
        let mut names = names(version, architecture, "x86_64");
        let text = loop {
            let function = |(index, (name, _)): (usize, &(String, Features))| {
                let target = name.strip_prefix('+').map_or(format!("arch={name}"), String::from);
                format!("__attribute__((target(\"{target}\"))) void f{index}(void) {{}}\n")
            };
            fs::write(&source, names.iter().enumerate().map(function).collect::<String>()).unwrap();
            let mut clang = Command::new(format!("clang-{version}"));
            let output =
                clang.args("--target=x86_64 -ferror-limit=0 -S -emit-llvm -o -".split(' ')).arg(&source).finish();
            // clang has no names for 32-bit processors here, nor for what only tunes.
            let messages = String::from_utf8_lossy(&output.stderr);
            let faulty: BTreeSet<usize> = messages
                .split("all.c:")
                .skip(1)
                .map(|place| place.split(':').next().unwrap().parse().unwrap())
                .collect();
            if faulty.is_empty() {
                break String::from_utf8(output.stdout).unwrap();
            }
            faulty.iter().rev().for_each(|line| _ = names.remove(line - 1));
        };
        assert!(names.len() > 150);
        let after = |start: &str, end: char| text.split_once(start).unwrap().1.split(end).next().unwrap();
        for (index, (name, features)) in names.iter().enumerate() {
            let group = after(&format!("attributes #{} =", after(&format!("@f{index}() #"), ' ')), '\n');
            let list = group.split_once("\"target-features\"=\"").unwrap().1.split('"').next().unwrap();
            let mut theirs: BTreeSet<&str> =
                list.split(',').map(|item| &item[1..]).filter(|it| known.contains(it)).collect();
            // clang adds this to the IR beside SSE4.2; no back end infers it.
            if name.starts_with('+') && features.contains(Features::SSE4_2) {
                theirs.remove("popcnt");
            }
            assert_eq!(features.names(architecture).collect::<BTreeSet<&str>>(), theirs, "{name} in clang {version}");
        }
    }
}

/// clang leaves AArch64's implications to the back end, so they show only in the code.
#[test]
fn aarch64_agrees_with_llc() {
    const BODY: &str = "%a = atomicrmw add ptr %p, i64 1 monotonic
        %b = load atomic i128, ptr %q monotonic, align 16
        store i128 %b, ptr %p
        ret void";
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("all.ll");
    for version in [19, 22] {
        let mut names = names(version, Architecture::AArch64, "aarch64");
        names.retain(|(name, _)| name != "+outline-atomics");
        let function = |(index, (name, _)): (usize, &(String, Features))| {
            let key = if name.starts_with('+') { "features" } else { "cpu" };
            format!("define void @f{index}(ptr %p, ptr %q) \"target-{key}\"=\"{name}\" {{\n{BODY}\n}}\n")
        };
        fs::write(&source, names.iter().enumerate().map(function).collect::<String>()).unwrap();
        let listing =
            Command::new(format!("llc-{version}")).args(["-mtriple=aarch64", "-o", "-"]).arg(&source).succeeds();
        let bodies: Vec<&str> = listing.split("-- Begin function").skip(1).collect();
        assert!(bodies.len() == names.len() && names.len() > 250);
        for ((name, features), code) in names.iter().zip(bodies) {
            let ours = [Features::LSE, Features::LSE2].map(|feature| features.contains(feature));
            assert_eq!(ours, ["ldadd", "\tldp"].map(|mnemonic| code.contains(mnemonic)), "{name} in llc {version}");
        }
    }
}

#[test]
fn removing_a_feature_removes_those_that_imply_it() {
    let haswell = Features::of_cpu(Architecture::X86_64, "haswell").unwrap();
    let left: Vec<&str> =
        haswell.apply(Architecture::X86_64, "-sse4.1,-bmi").unwrap().names(Architecture::X86_64).collect();
    assert_eq!(left, ["sse3", "ssse3", "popcnt", "lzcnt", "bmi2", "cx16", "movbe"]);
}
