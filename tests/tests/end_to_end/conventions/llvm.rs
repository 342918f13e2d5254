//! Each of LLVM's conventions against llc's code, which is once the caller and once the callee.
//!
//! Every value is loaded from a slot of `@pool`, travels, and is stored in the same slot of `@seen`.

use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use objwright_tests::{Target, cached_compile};

use super::{CONFIGURATIONS, compile, joined, link_and_run, seeds};

const VECTOR: &str = "<2 x i64>";
const WORDS: &[&str] = &["i64", "ptr"];
const WIDE: &[&str] = &["i32", "i64", "ptr", "float", "double"];
const SCALARS: &[&str] = &["i8", "i16", "i32", "i64", "ptr", "float", "double"];
const VALUES: &[&str] = &["i8", "i16", "i32", "i64", "ptr", "float", "double", VECTOR];
const ALL: &[&str] = &["i8", "i16", "i32", "i64", "ptr", "i128", "float", "double", VECTOR];

/// The signatures that llc gets right under a convention; docs/conventions.md lists its faults.
#[derive(Clone, Copy)]
struct Subject {
    keyword: &'static str,
    arguments: &'static [&'static str],
    most_arguments: usize,
    results: &'static [&'static str],
    most_results: usize,
    special: &'static [&'static str],
    has_frames: bool,
}

fn subjects(target: Target) -> Vec<Subject> {
    let plain = |keyword| Subject {
        keyword,
        arguments: ALL,
        most_arguments: 36,
        results: VALUES,
        most_results: 9,
        special: &[],
        has_frames: true,
    };
    let swift = |keyword| Subject { special: &["swiftself", "swiftasync"], ..plain(keyword) };
    let one_word = |keyword| Subject { results: WORDS, most_results: 1, ..plain(keyword) };
    let ghc = Subject { arguments: WIDE, most_results: 0, ..plain("ghccc") };
    let mut subjects = vec![swift("swiftcc"), one_word("cxx_fast_tlscc")];
    subjects.extend(["fastcc", "win64cc", "preserve_mostcc", "preserve_allcc", "preserve_nonecc"].map(plain));
    subjects.extend(match target {
        Target::X86_64 | Target::Windows => vec![
            // After an `i128` that passes over r9, llc departs from the psABI. `wide_integers` has that case.
            Subject { arguments: VALUES, ..plain("ccc") },
            Subject { arguments: VALUES, ..plain("x86_64_sysvcc") },
            Subject { arguments: SCALARS, ..plain("tailcc") },
            Subject { arguments: SCALARS, ..swift("swifttailcc") },
            Subject { arguments: WORDS, results: WORDS, most_results: 4, ..plain("cc 11") },
            one_word("coldcc"),
            ghc,
        ],
        Target::AArch64 => vec![
            plain("ccc"),
            plain("tailcc"),
            swift("swifttailcc"),
            plain("aarch64_vector_pcs"),
            Subject { most_arguments: 4, has_frames: false, ..ghc },
            Subject { arguments: WORDS, most_arguments: 1, most_results: 0, ..plain("cfguard_checkcc") },
        ],
    });
    subjects
}

const WEBKIT: Subject = Subject {
    keyword: "webkit_jscc",
    arguments: WIDE,
    most_arguments: 20,
    results: WIDE,
    most_results: 1,
    special: &[],
    has_frames: true,
};

const PRELUDE: &str = "@pool = external global i8, align 16
@seen = external global i8, align 16
@sink = external global i8, align 16
declare void @busy()
!hipe.literals = !{!0, !1}
!0 = !{!\"AMD64_LEAF_WORDS\", i32 1000}
!1 = !{!\"P_NSP_LIMIT\", i32 0}
";

/// Prints how many of each slot's leading bytes have arrived. No byte of the pool is zero, or can make a NaN.
const DRIVER: &str = "#include <stdio.h>
enum { SLOTS = 1 << 14 };
_Alignas(16) unsigned char pool[SLOTS][16], seen[SLOTS][16], sink[16];
void run(void);
void busy(void) { snprintf((char *)sink, 16, \"%d %f\", 1, 2.0); }
int main(void) {
    unsigned state = 1;
    for (int i = 0; i < SLOTS * 16; i++) state = state * 69069 + 1, pool[i / 16][i % 16] = (state >> 24 & 0xbf) | 1;
    run();
    for (int slot = 0, count; slot < SLOTS; slot++) {
        for (count = 0; count < 16 && seen[slot][count] == pool[slot][count];) count++;
        printf(\"%d\\n\", count);
    }
}";

const CALLER: usize = 0;
const CALLEE: usize = 1;

struct Pair {
    random: Rng,
    modules: [String; 2],
    /// What each slot is, and its size.
    slots: Vec<(String, usize)>,
    entries: Vec<String>,
}

impl Pair {
    fn line(&mut self, side: usize, text: impl AsRef<str>) {
        self.modules[side].extend([text.as_ref(), "\n"]);
    }

    fn emit(&mut self, side: usize, instruction: String) -> String {
        let name = format!("%v{}", self.modules[side].len());
        self.line(side, format!("{name} = {instruction}"));
        name
    }

    fn load(&mut self, side: usize, ty: &str, slot: usize) -> String {
        self.emit(side, format!("load volatile {ty}, ptr getelementptr (i8, ptr @pool, i64 {})", 16 * slot))
    }

    /// Loads a value that must reach `arrive`.
    fn depart(&mut self, side: usize, ty: &str, label: String) -> (String, usize) {
        let size = match ty {
            "ptr" | "double" => 8,
            "float" => 4,
            VECTOR => 16,
            _ => ty[1..].parse::<usize>().unwrap() / 8,
        };
        self.slots.push((format!("{label}, {ty}"), size));
        (self.load(side, ty, self.slots.len() - 1), self.slots.len() - 1)
    }

    fn arrive(&mut self, side: usize, ty: &str, value: &str, slot: usize) {
        self.line(side, format!("store volatile {ty} {value}, ptr getelementptr (i8, ptr @seen, i64 {})", 16 * slot));
    }

    /// Makes a call while more values are live than any convention has registers.
    fn call_under_pressure(&mut self, name: &str, call: String) {
        let types = [["i64"; 28], [self.random.choice(["double", VECTOR]).unwrap(); 28]].concat();
        let live: Vec<_> = types.iter().map(|ty| self.depart(CALLER, ty, format!("live across {name}"))).collect();
        self.line(CALLER, call);
        types.iter().zip(live).for_each(|(ty, (value, slot))| self.arrive(CALLER, ty, &value, slot));
    }

    fn open_caller(&mut self, name: &str) {
        self.entries.push(format!("call void @call_{name}()"));
        self.line(CALLER, format!("define void @call_{name}() {{"));
    }

    fn choose(&mut self, types: &[&'static str], most: usize) -> Vec<&'static str> {
        let favourite = self.random.choice(types).unwrap();
        let count = self.random.usize(..=most);
        (0..count).map(|_| *if self.random.bool() { favourite } else { self.random.choice(types).unwrap() }).collect()
    }

    fn add_function(&mut self, subject: &Subject, number: usize) {
        let (keyword, name) = (subject.keyword, format!("{}_{number}", subject.keyword.replace(' ', "")));
        let types = self.choose(subject.arguments, subject.most_arguments);
        let extension = |ty| (ty, if matches!(ty, "i8" | "i16") { ["", "signext", "zeroext"][number % 3] } else { "" });
        let mut parameters: Vec<(&str, &str)> = types.into_iter().map(extension).collect();
        for special in subject.special {
            parameters.insert(self.random.usize(..=parameters.len()), ("ptr", special));
        }
        let results = self.choose(subject.results, subject.most_results);
        let result = if results.is_empty() { "void".into() } else { format!("{{ {} }}", results.join(", ")) };
        let list =
            |names: &[String]| joined(parameters.iter().zip(names).map(|((ty, how), it)| format!("{ty} {how} {it}")));
        let names: Vec<String> = (0..parameters.len()).map(|index| format!("%p{index}")).collect();
        self.line(CALLER, format!("declare {keyword} {result} @{name}({})", list(&names)));
        self.line(CALLEE, format!("define {keyword} {result} @{name}({}) {{", list(&names)));
        self.open_caller(&name);

        let mut arguments: Vec<String> = Vec::new();
        for (&(ty, attribute), parameter) in parameters.iter().zip(&names) {
            let (argument, slot) = self.depart(CALLER, ty, format!("{parameter} of {name}"));
            let is_extended = attribute.ends_with("ext");
            let received =
                if is_extended { self.if_extended(ty, attribute, parameter, slot) } else { parameter.clone() };
            self.arrive(CALLEE, ty, &received, slot);
            arguments.push(argument);
        }
        if subject.has_frames && !number.is_multiple_of(4) {
            self.use_every_register(number % 2 == 1);
        }
        let assignment = if results.is_empty() { "" } else { "%result = " };
        self.call_under_pressure(&name, format!("{assignment}call {keyword} {result} @{name}({})", list(&arguments)));
        let mut returned = String::from(if results.is_empty() { "" } else { "poison" });
        for (index, ty) in results.into_iter().enumerate() {
            let (value, slot) = self.depart(CALLEE, ty, format!("result {index} of {name}"));
            returned = self.emit(CALLEE, format!("insertvalue {result} {returned}, {ty} {value}, {index}"));
            let received = self.emit(CALLER, format!("extractvalue {result} %result, {index}"));
            self.arrive(CALLER, ty, &received, slot);
        }
        self.line(CALLEE, format!("ret {result} {returned}\n}}"));
        self.line(CALLER, "ret void\n}");
    }

    /// The parameter if its caller has extended it, which llc's code trusts, and else zero.
    fn if_extended(&mut self, ty: &str, attribute: &str, parameter: &str, slot: usize) -> String {
        let original = self.load(CALLEE, ty, slot);
        let [given, wanted] = [parameter, &original].map(|value| {
            let wide = self.emit(CALLEE, format!("{}ext {ty} {value} to i32", &attribute[..1]));
            self.line(CALLEE, format!("store volatile i32 {wide}, ptr @sink"));
            self.emit(CALLEE, "load volatile i32, ptr @sink".into())
        });
        let is_right = self.emit(CALLEE, format!("icmp eq i32 {given}, {wanted}"));
        self.emit(CALLEE, format!("select i1 {is_right}, {ty} {parameter}, {ty} 0"))
    }

    fn use_every_register(&mut self, calls: bool) {
        // With a smaller frame, llc's offsets overflow when it saves all that `preserve_allcc` asks on AArch64.
        self.line(CALLEE, "%room = alloca [600 x i8]\nstore volatile i8 0, ptr %room");
        let types = [["i64"; 32], [VECTOR; 32]].concat();
        let values: Vec<String> = types.iter().map(|ty| self.load(CALLEE, ty, 0)).collect();
        types.iter().zip(values).for_each(|(ty, it)| self.line(CALLEE, format!("store volatile {ty} {it}, ptr @sink")));
        self.line(CALLEE, if calls { "call void @busy()" } else { "" });
    }

    /// A million tail calls to and fro, which would overflow the stack as calls. The far side takes `extra` more
    /// arguments, and all in reverse.
    fn add_tail_calls(&mut self, keyword: &str, marker: &str, count: usize, extra: usize) {
        let name = format!("{keyword}_{marker}_{count}");
        let words =
            |prefix: &str, count: usize| (0..count).map(|index| format!("i64 %{prefix}{index}")).collect::<Vec<_>>();
        let (near, far) = (words("a", count), words("b", count + extra));
        let header = |end: &str, list: &[String]| format!("{keyword} void @{name}_{end}(i64 %n, {})", list.join(", "));
        let (near_header, far_header) = (header("near", &near), header("far", &far));
        self.open_caller(&name);
        let sent: Vec<_> = (0..count).map(|index| self.depart(CALLER, "i64", format!("%a{index} of {name}"))).collect();
        let first = joined(sent.iter().map(|(value, _)| format!("i64 {value}")));
        self.call_under_pressure(&name, format!("call {keyword} void @{name}_near(i64 1000000, {first})"));
        // With a local, llc does not shrink-wrap, which on AArch64 would lose the pop.
        let onward = joined(std::iter::repeat_n("i64 7".to_owned(), extra).chain(near.into_iter().rev()));
        self.line(CALLER, format!("ret void\n}}\ndeclare {far_header}\ndefine {near_header} {{\n%local = alloca i64"));
        self.line(
            CALLER,
            "store volatile i64 %n, ptr %local\n%ends = icmp eq i64 %n, 0\nbr i1 %ends, label %end, label %on",
        );
        self.line(CALLER, format!("on:\n{marker} call {keyword} void @{name}_far(i64 %n, {onward})\nret void\nend:"));
        for (index, (_, slot)) in sent.iter().enumerate() {
            self.arrive(CALLER, "i64", &format!("%a{index}"), *slot);
        }
        self.line(CALLER, "ret void\n}");
        let back = joined(far.into_iter().rev().take(count));
        self.line(CALLEE, format!("declare {near_header}\ndefine {far_header} {{\n%less = sub i64 %n, 1"));
        self.line(CALLEE, format!("{marker} call {keyword} void @{name}_near(i64 %less, {back})\nret void\n}}"));
    }

    fn add_swift_error(&mut self) {
        self.line(CALLEE, "define swiftcc void @throws(ptr %cause, ptr swifterror %error) {\ncall void @busy()");
        self.line(CALLEE, "store ptr %cause, ptr %error\nret void\n}");
        self.line(CALLER, "declare swiftcc void @throws(ptr, ptr swifterror)");
        self.open_caller("throws");
        self.line(CALLER, "%error = alloca swifterror ptr\nstore ptr null, ptr %error");
        let (cause, slot) = self.depart(CALLER, "ptr", "the error".into());
        self.call_under_pressure("throws", format!("call swiftcc void @throws(ptr {cause}, ptr swifterror %error)"));
        let caught = self.emit(CALLER, "load ptr, ptr %error".into());
        self.arrive(CALLER, "ptr", &caught, slot);
        self.line(CALLER, "ret void\n}");
    }
}

fn assert_agrees(target: Target, llc: &[&str], seed: u64, build: impl Fn(&mut Pair)) {
    let modules = [PRELUDE.to_owned(), PRELUDE.to_owned()];
    let mut pair = Pair { random: Rng::with_seed(seed), modules, slots: Vec::new(), entries: Vec::new() };
    build(&mut pair);
    pair.line(CALLER, format!("define void @run() {{\n{}\nret void\n}}", pair.entries.join("\n")));
    let mut gcc = target.tool("gcc");
    gcc.args(["-c", "-O1"]);
    let (driver, folder) = (cached_compile("driver.o", gcc, "driver.c", DRIVER), tempfile::tempdir().unwrap());
    for side in [CALLER, CALLEE] {
        let mut reference = Command::new(llc[0]);
        reference.args(&llc[1..]).args(["-O2", "-filetype=obj", "-relocation-model=pic", "-mtriple", &target.triple()]);
        let theirs = cached_compile("theirs.o", reference, "theirs.ll", &pair.modules[1 - side]);
        let objects: [PathBuf; 3] = [folder.path().join("ours.o"), theirs, driver.clone()];
        for flags in &CONFIGURATIONS[..3] {
            compile(target, flags, &pair.modules[side], &objects[0]);
            let output = link_and_run(target, folder.path(), &objects);
            assert!(output.lines().count() >= pair.slots.len());
            for ((label, size), arrived) in pair.slots.iter().zip(output.lines()) {
                assert_eq!(
                    arrived,
                    size.to_string(),
                    "seed {seed}, {flags}, as {}: {label}",
                    ["caller", "callee"][side]
                );
            }
        }
    }
}

fn agrees_with_llc(target: Target) {
    for seed in seeds() {
        assert_agrees(target, &["llc-19"], seed, |pair| {
            for subject in subjects(target) {
                (0..4).for_each(|number| pair.add_function(&subject, number));
            }
            pair.add_swift_error();
            pair.add_tail_calls("tailcc", "tail", 2, 11);
            pair.add_tail_calls("tailcc", "musttail", 10, 3);
            pair.add_tail_calls("swifttailcc", "musttail", 8, 6);
            pair.add_tail_calls("ccc", "musttail", 12, 0);
            pair.add_tail_calls("preserve_nonecc", "musttail", 9, 0);
            if target == Target::X86_64 {
                pair.add_tail_calls("ghccc", "tail", 5, 4);
            }
        });
        assert_agrees(target, &["llc-14", "-opaque-pointers"], seed, |pair| {
            (0..8).for_each(|number| pair.add_function(&WEBKIT, number));
        });
    }
}

#[test]
fn x86_64() {
    agrees_with_llc(Target::X86_64);
}

#[test]
fn aarch64() {
    agrees_with_llc(Target::AArch64);
}
