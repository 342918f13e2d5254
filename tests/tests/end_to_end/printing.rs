//! `--emit ir` on what clang writes: our reader and llc both take the text, and it runs as the source does.
//! The file tests make the same trip through our reader.

use std::fs;
use std::path::Path;
use std::process::Command;

use objwright_tests::{Run, Target, debug, objwright, with_time_limit};

const SOURCE: &str = r#"
extern "C" int printf(const char *, ...);
struct Base { virtual int size() const = 0; virtual ~Base() {} };
template <int N> struct Sized : Base { int size() const override { return N; } unsigned bits : 3; };
struct Guard { const char *name; ~Guard() { printf("%s ", name); } };
enum class Colour : unsigned char { red, green = 200 };
namespace counts { thread_local int thrown; int atomic; }
int first = printf("%ls ", L"start");
extern "C" int also_first __attribute__((alias("first")));

__attribute__((noinline)) void fail(int kind) {
    Guard guard{"guard"};
    counts::thrown++;
    if (kind == 0) throw 5L;
    if (kind == 1) throw Colour::green;
    throw Sized<9>();
}
static inline int twice(int number) {
    printf("twice ");
    return 2 * number;
}
int jump(int index) {
    static void *const targets[] = {&&even, &&odd};
    goto *targets[index & 1];
even: return twice(index);
odd: return __atomic_fetch_add(&counts::atomic, index, __ATOMIC_ACQ_REL);
}
int main(int count, char **) {
    for (int kind = 0; kind < count + 2; kind++) {
        try {
            try { fail(kind); } catch (Colour colour) { printf("%d ", (int)colour); }
        } catch (const Base &base) { printf("%d ", base.size());
        } catch (...) { printf("other "); }
    }
    printf("%d %d %d %.1Lf\n", counts::thrown, jump(count + 3), also_first, count * 1.5L);
}
"#;
const PRINTED: &str = "start guard other guard 200 guard 9 twice 3 8 6 1.5\n";

fn link_and_run(target: Target, folder: &Path) {
    target.tool("g++").current_dir(folder).args(["printed.o", "-o", "program"]).succeeds_quietly();
    assert_eq!(with_time_limit(&target.program(&folder.join("program")), 60).succeeds_quietly(), PRINTED);
}

#[test]
fn printed_modules_run_and_keep_their_debug_information() {
    for (target, clang_level, our_level) in [(Target::X86_64, "-O0", "-O2"), (Target::AArch64, "-O2", "-O0")] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("source.cpp"), SOURCE).unwrap();
        let flags = ["-target", &target.triple(), clang_level, "-g", "-fPIE", "-S", "-emit-llvm", "source.cpp"];
        let no_optnone = ["-Xclang", "-disable-O0-optnone"];
        Command::new("clang-19").current_dir(&folder).args(flags).args(no_optnone).succeeds_quietly();
        let text =
            objwright().current_dir(&folder).args(["compile", our_level, "--emit=ir", "source.ll"]).succeeds_quietly();
        fs::write(folder.path().join("printed.ll"), text).unwrap();

        let llc = ["-O1", "-filetype=obj", "-relocation-model=pic", "printed.ll"];
        Command::new("llc-19").current_dir(&folder).args(llc).succeeds_quietly();
        link_and_run(target, folder.path());
        objwright().current_dir(&folder).args(["compile", "-O0", "--verify", "printed.ll"]).succeeds_quietly();
        link_and_run(target, folder.path());

        let commands = ["break twice", "continue", "backtrace", "ptype Colour", "ptype struct Sized<9>"];
        let answers = debug(target, &folder.path().join("program"), &commands).concat();
        for expected in ["twice (number=4)", "source.cpp:25", "Colour::green = 200", "bits : 3"] {
            assert!(answers.contains(expected), "on {target:?}, no `{expected}` in:\n{answers}");
        }
    }
}
