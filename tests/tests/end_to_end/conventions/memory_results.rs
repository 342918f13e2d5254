//! Results that are returned through memory, with leaves that lie there otherwise than in registers.

use std::process::Command;

use objwright_tests::{Target, cached_compile};

use super::{CONFIGURATIONS, compile, link_and_run};

/// Each type and its bits.
const LEAVES: &[(&str, u32)] = &[
    ("i1", 1),
    ("i3", 3),
    ("i70", 70),
    ("<2 x i1>", 2),
    ("<16 x i1>", 16),
    ("<2 x i8>", 16),
    ("<4 x i8>", 32),
    ("<2 x i16>", 32),
    ("<3 x i16>", 48),
    ("<5 x i24>", 120),
    ("<2 x i128>", 256),
];

/// The caller and the callee. The caller prints whether two neighbouring leaves arrived.
fn modules() -> [String; 2] {
    let mut caller = String::from("declare i32 @putchar(i32)\n");
    let (mut main, mut callee) = (String::from("define i32 @main() {\n"), String::new());
    for (n, &(leaf, bits)) in LEAVES.iter().enumerate() {
        let (result, integer) = (format!("{{ [9 x i64], {leaf}, {leaf} }}"), format!("i{bits}"));
        callee += &format!(
            "define {result} @make{n}(ptr %patterns) {{
              %seed = load i256, ptr %patterns
              %other = xor i256 %seed, -1
              {}
              %half = insertvalue {result} zeroinitializer, {leaf} %seed.leaf, 1
              %whole = insertvalue {result} %half, {leaf} %other.leaf, 2
              ret {result} %whole
            }}\n",
            ["seed", "other"].map(|name| narrow(name, bits, leaf)).join("\n")
        );
        caller += &format!(
            "declare {result} @make{n}(ptr)
            define internal void @check{n}(i256 %seed, i256 %other) {{
              {}
              %whole = call {result} @make{n}(ptr @pattern)
              %first = extractvalue {result} %whole, 1
              %second = extractvalue {result} %whole, 2
              %first.bits = bitcast {leaf} %first to {integer}
              %second.bits = bitcast {leaf} %second to {integer}
              %first.right = icmp eq {integer} %first.bits, %seed.bits
              %second.right = icmp eq {integer} %second.bits, %other.bits
              %right = and i1 %first.right, %second.right
              %letter = select i1 %right, i32 121, i32 110
              call i32 @putchar(i32 %letter)
              ret void
            }}\n",
            ["seed", "other"].map(|name| narrow(name, bits, leaf)).join("\n")
        );
        main += &format!("call void @check{n}(i256 {PATTERN}, i256 -{PATTERN_PLUS_ONE})\n");
    }
    [format!("{caller}{main}ret i32 0\n}}\n@pattern = global i256 {PATTERN}\n"), callee]
}

const PATTERN: &str = "31415926535897932384626433832795028841971693993751058209749445923078164062862";
const PATTERN_PLUS_ONE: &str = "31415926535897932384626433832795028841971693993751058209749445923078164062863";

fn narrow(name: &str, bits: u32, leaf: &str) -> String {
    let cast = if bits == 256 { "bitcast" } else { "trunc" };
    format!("%{name}.bits = {cast} i256 %{name} to i{bits}\n%{name}.leaf = bitcast i{bits} %{name}.bits to {leaf}")
}

#[test]
fn they_lie_as_in_llcs_code() {
    let (modules, folder) = (modules(), tempfile::tempdir().unwrap());
    let ours = folder.path().join("ours.o");
    for target in Target::ALL {
        for side in 0..2 {
            let mut llc = Command::new("llc-19");
            llc.args(["-O2", "-filetype=obj", "-relocation-model=pic", "-mtriple", &target.triple()]);
            let theirs = cached_compile("theirs.o", llc, "theirs.ll", &modules[1 - side]);
            for flags in &CONFIGURATIONS[..2] {
                compile(target, flags, &modules[side], &ours);
                let printed = link_and_run(target, folder.path(), &[ours.clone(), theirs.clone()]);
                assert_eq!(printed, "y".repeat(LEAVES.len()), "{target:?} {flags}, side {side}");
            }
        }
    }
}
