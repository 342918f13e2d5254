//! Writes `cli/hot-functions.txt`: the functions that common compilations run, in the order in which to link them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use objwright_tests::programs::{FrontEnd, IrLevel, Program};
use objwright_tests::{Run, Target, release_objwright, workspace_root};

/// From tiny to large, so that what even a tiny file needs is run most often, and comes first.
const SAMPLES: [(Program, &str); 5] = [
    (Program::Zlib, "gzclose.c"),
    (Program::Lua, "lmathlib.c"),
    (Program::Zlib, "inflate.c"),
    (Program::Lua, "lstrlib.c"),
    (Program::Stl, "stl.cpp"),
];

/// The front end's level, whether it adds debug information, and our level.
const MODES: [(IrLevel, bool, &str); 5] = [
    (IrLevel::O0, false, "-O0"),
    (IrLevel::O0, true, "-O0"),
    (IrLevel::O2, false, "-O2"),
    (IrLevel::O2, true, "-O2"),
    (IrLevel::Raw, false, "--optimize"),
];

/// The functions that one pattern matches: usually one, but all the instances of a generic one.
#[derive(Default)]
struct Family {
    bytes: u64,
    bytes_run: u64,
    /// The numbers of the compilations that ran one of them.
    users: BTreeSet<usize>,
}

fn main() {
    let (folder, command) = (tempfile::tempdir().unwrap(), PathBuf::from(release_objwright().get_program()));
    let runs: Vec<BTreeSet<String>> = compilations(folder.path())
        .into_iter()
        .map(|(level, input)| functions_run(&command, level, &input, folder.path()))
        .collect();
    let mut families: BTreeMap<String, Family> = BTreeMap::new();
    for line in Command::new("nm").args(["--portability", "--radix=d"]).arg(&command).succeeds().lines() {
        let [name, "t" | "T", _, size] = line.split_whitespace().collect::<Vec<&str>>()[..] else { continue };
        let (family, size): (&mut Family, u64) = (families.entry(pattern(name)).or_default(), size.parse().unwrap());
        let users: Vec<usize> = (0..runs.len()).filter(|&number| runs[number].contains(name)).collect();
        family.bytes += size;
        family.bytes_run += if users.is_empty() { 0 } else { size };
        family.users.extend(users);
    }
    let mut hot: Vec<(&String, &Family)> = families.iter().filter(|(_, family)| family.bytes_run > 0).collect();
    hot.sort_by_key(|(_, family)| (family.is_diluted(), Reverse(family.users.len().ilog2()), &family.users));
    let lines: String = hot.iter().map(|(pattern, _)| format!("{pattern}\n")).collect();
    fs::write(workspace_root().join("cli/hot-functions.txt"), lines).unwrap();
}

impl Family {
    /// Whether it would put pages of idle code between the others.
    fn is_diluted(&self) -> bool {
        self.bytes - self.bytes_run > 8 << 10
    }
}

/// Our level and the input of each.
fn compilations(folder: &Path) -> Vec<(&'static str, PathBuf)> {
    let mut all: Vec<(&str, PathBuf)> = Vec::new();
    for target in Target::ALL {
        for (ir_level, debug_info, level) in MODES {
            let front_end = FrontEnd { debug_info, ..FrontEnd::new(target, ir_level) };
            let [tiny, others @ ..] = SAMPLES.map(|(program, file)| program.ir_of(front_end, file));
            let bitcode = folder.join(format!("{}.bc", all.len()));
            Command::new("llvm-as-19").arg(&others[0]).arg("-o").arg(&bitcode).succeeds();
            all.extend([tiny, bitcode].into_iter().chain(others).map(|input| (level, input)));
        }
    }
    all
}

fn functions_run(command: &Path, level: &str, input: &Path, folder: &Path) -> BTreeSet<String> {
    let (calls, object) = (folder.join("calls"), folder.join("out.o"));
    _ = fs::remove_file(&object);
    let mut callgrind = Command::new("valgrind");
    callgrind.args(["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--show-below-main=yes"]);
    callgrind.arg(format!("--callgrind-out-file={}", calls.display())).arg(command);
    callgrind
        .args(["llc", level, "-filetype=obj", "-relocation-model=pic"])
        .arg(input)
        .arg("-o")
        .arg(object)
        .succeeds();
    let calls = fs::read_to_string(calls).unwrap();
    // After a quote stands the depth of recursion.
    calls.lines().filter_map(|line| Some(line.strip_prefix("fn=")?.split('\'').next()?.to_owned())).collect()
}

/// A mangled name with a star for each hash, since those change from build to build.
fn pattern(name: &str) -> String {
    if let Some((path, _)) = name.rsplit_once("17h").filter(|_| name.starts_with("_ZN")) {
        return format!("{path}17h*");
    }
    let mut pieces = name.split("Cs");
    let start: String = pieces.next().unwrap().into();
    pieces.fold(start, |pattern, piece| pattern + "Cs*" + &piece[piece.find('_').unwrap_or(0)..])
}
