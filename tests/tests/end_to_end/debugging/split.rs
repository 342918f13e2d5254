//! `-gsplit-dwarf`: gdb must learn the same from a split build as from a whole one.

use std::fs;
use std::process::Command;

use objwright_tests::{Run, Target};

use crate::commands::objwright_in;

const SOURCE: &str = "namespace post { struct Parcel { int grams; int twice() const; } parcel = {250}; }
__thread int depth = 3;
volatile int sink;
static inline int heavy(int grams) { if (grams > 900) { sink = grams; return 1; } return 0; }
int post::Parcel::twice() const { return 2 * grams; }
extern \"C\" __attribute__((noinline)) int weigh(int count) {
  int total = 0;
  for (int index = 0; index < count; index++) { total += post::parcel.twice(); sink = heavy(total); }
  return total;
}
int main() { return weigh(depth) != 1500; }
";

const QUESTIONS: [&str; 3] = ["print post::parcel", "ptype post::Parcel", "info line weigh"];
const WHILE_RUNNING: [&str; 6] = ["break heavy", "run", "print grams", "up", "info locals", "print &depth != 0"];

#[test]
fn gdb_learns_the_same_from_dwo_files_packages_and_indexes() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("post.cpp"), SOURCE).unwrap();
    let tool = |line: &str| {
        let mut words = line.split(' ');
        Command::new(words.next().unwrap()).current_dir(&folder).args(words).succeeds_quietly()
    };
    let answers = |target: Target| {
        let questions = QUESTIONS
            .iter()
            .chain(WHILE_RUNNING.iter().filter(|_| target.is_host()))
            .flat_map(|question| ["-ex", question]);
        Command::new("gdb-multiarch")
            .current_dir(&folder)
            .args(["-nx", "-batch", "post"])
            .args(questions)
            .succeeds_quietly()
    };
    for (target, flags) in
        [(Target::X86_64, "-gdwarf-5"), (Target::X86_64, "-gdwarf-4"), (Target::AArch64, "-g -ffunction-sections")]
    {
        let build = |more: &str| {
            let triple = target.triple();
            objwright_in(&folder, &format!("cc --target={triple} -O2 {flags} -c post.cpp {more}")).succeeds_quietly();
            let index = if more.ends_with("dwarf") { "--gdb-index" } else { "--no-gdb-index" };
            tool(&format!("clang-19 --target={triple} -fuse-ld=lld -Wl,{index} post.o -o post"));
            answers(target)
        };
        let whole = build("-w");
        assert!(whole.contains("grams = 250") && (whole.contains("total = ") || !target.is_host()), "{whole}");
        assert_eq!(build("-gsplit-dwarf=single"), whole);
        assert_eq!(build("-gsplit-dwarf"), whole);
        objwright_in(&folder, "check post.o").succeeds();
        assert!(!tool("readelf -W --string-dump=.debug_info post.o").contains("grams"));
        tool("llvm-dwarfdump-19 --verify post.o post.dwo");
        tool("llvm-dwp-19 post.dwo -o post.dwp");
        assert!(tool("llvm-dwarfdump-19 --name=grams post.dwp").contains("\"grams\""));
        tool("rm post.dwo post.dwp");
    }
}
