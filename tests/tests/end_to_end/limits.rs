//! Small files that ask for a great deal end quickly, within 2 GiB, in an object or a message that names the cause.

use std::fs;
use std::process::Command;

use objwright_tests::{Run, Target, objwright};

/// `refusal` is a part of the message, or empty if the module must compile.
#[track_caller]
fn expect(text: &str, refusal: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.ll"), text).unwrap();
    for target in Target::ALL {
        let mut limited = Command::new("prlimit");
        limited.current_dir(&folder).args(["--cpu=20", "--as=2147483648", "--core=0"]).arg(objwright().get_program());
        limited.args(["compile", "in.ll", "--target", &target.triple()]);
        let message = limited.fails_with(i32::from(!refusal.is_empty()));
        assert!(message.contains(refusal) && message.len() < 2000, "{message}");
        assert_eq!(folder.path().join("in.o").exists(), refusal.is_empty());
    }
}

fn function(body: &str) -> String {
    format!("define void @f(ptr %p) sspstrong {{\n{body}\nret void\n}}\n")
}

/// `%t{levels}` holds `leaf` two to the power of `levels` times.
fn doubling(leaf: &str, levels: u32) -> String {
    let level = |index: u32| format!("%t{} = type {{ %t{index}, %t{index} }}\n", index + 1);
    format!("%t0 = type {leaf}\n") + &(0..levels).map(level).collect::<String>()
}

#[test]
fn types_that_double_are_never_spelt_or_walked_in_full() {
    expect(&(doubling("{ i8 }", 40) + &function("ret %t40 zeroinitializer")), "...");
    expect(&(doubling("{ i8 }", 40) + "@g = global %t40 1"), "...");
    expect(&(doubling("{ i8 }", 40) + &function("call %t40 %p()")), "limit of 4096 scalars");
    expect(&(doubling("{ i8 }", 40) + "@g = global %t40 zeroinitializer"), "");
    let moves = "%s = alloca %t200\n%v = load %t200, ptr %s\ncall void %p(%t200 %v, ptr byval(%t200) %s)";
    expect(&(doubling("{}", 200) + &function(moves)), "");
    expect(&function("%v = load [1000000000000 x {}], ptr %p\nstore [1000000000000 x {}] %v, ptr %p"), "");
}

#[test]
fn each_limit_is_named() {
    for (text, refusal) in [
        (function("load i8193, ptr %p"), "8192 bits"),
        (function("load <1025 x i8>, ptr %p"), "1024 lanes"),
        (function("load <1024 x i65>, ptr %p"), "65536 bits"),
        (function("load [4097 x i8], ptr %p"), "4096 scalars"),
        (function("load volatile [4096 x i128], ptr %p"), "4096 registers"),
        (function("%s = alloca [1073741825 x i8]\ncall void %p(ptr %s)"), "1073741824 bytes"),
        (function("call void %p(ptr byval([268435457 x i8]) %p)"), "268435456"),
        ("@g = global [140737488355329 x i8] zeroinitializer".into(), "140737488355328 bytes"),
        ("@g = global i8 0, align 536870912".into(), "268435456 bytes"),
        ("@g = global { [600000000 x i8], i8 } { [600000000 x i8] undef, i8 1 }".into(), "512 MiB"),
        ("@g = constant [2147483648 x i8] zeroinitializer".into(), "2147483647 bytes"),
    ] {
        expect(&text, refusal);
    }
}

#[test]
fn an_object_that_memory_cannot_hold_is_an_error() {
    expect("@g = constant [2147000000 x i8] zeroinitializer", "not enough memory");
}

#[test]
fn the_largest_values_compile() {
    for (ty, operation) in [("i8192", "sdiv"), ("i8192", "shl"), ("<1024 x i64>", "mul"), ("<1024 x i1>", "add")] {
        let body = format!("%v = load {ty}, ptr %p\n%w = {operation} {ty} %v, %v\nstore {ty} %w, ptr %p");
        expect(&function(&body), "");
    }
}
