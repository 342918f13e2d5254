//! Call graphs on which a careless inliner makes code without bound. Each must give the right sum in little room.

use std::fs;

use objwright_tests::{Run, Target, objwright, with_time_limit};

/// `f{n}(x)` stirs `x` and adds what its callees make of that. `edges(n)` are the callees.
fn check(count: u64, depth: u64, edges: impl Fn(u64) -> Vec<u64>) {
    let mut text = String::new();
    for function in 0..count {
        text += &format!("define internal i64 @f{function}(i64 %x, i64 %depth) {{\n%deeper = sub i64 %depth, 1\n");
        text +=
            &format!("%square = mul i64 %x, %x\n%s0 = add i64 %square, {function}\n%stops = icmp eq i64 %depth, 0\n");
        text += "br i1 %stops, label %stop, label %go\nstop:\nret i64 %s0\ngo:\n";
        let callees = edges(function);
        for (place, callee) in callees.iter().enumerate() {
            text += &format!(
                "%c{place} = call i64 @f{callee}(i64 %s{place}, i64 %deeper)\n%s{} = add i64 %s{place}, %c{place}\n",
                place + 1
            );
        }
        text += &format!("ret i64 %s{}\n}}\n", callees.len());
    }
    text += &format!(
        "define i32 @main(i32 %count) {{\n%x = zext i32 %count to i64\n%depth = mul i64 %x, {depth}\n%sum = call i64 @f0(i64 %x, i64 %depth)\n\
         %wrong = icmp ne i64 %sum, {}\n%status = zext i1 %wrong to i32\nret i32 %status\n}}\n",
        evaluate(0, 1, depth, &edges) as i64
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("graph.ll"), &text).unwrap();
    with_time_limit(
        objwright()
            .args(["compile", "-O2"])
            .arg(folder.path().join("graph.ll"))
            .arg("-o")
            .arg(folder.path().join("graph.o")),
        120,
    )
    .succeeds_quietly();
    let size = fs::metadata(folder.path().join("graph.o")).unwrap().len();
    assert!(size < 2 * text.len() as u64, "{size} bytes from {} of text", text.len());
    Target::host().tool("gcc").current_dir(&folder).args(["graph.o", "-o", "graph"]).succeeds_quietly();
    Target::host().program(&folder.path().join("graph")).succeeds();
}

fn evaluate(function: u64, x: u64, depth: u64, edges: &impl Fn(u64) -> Vec<u64>) -> u64 {
    let callees = if depth == 0 { Vec::new() } else { edges(function) };
    callees.iter().fold(x.wrapping_mul(x).wrapping_add(function), |sum, &callee| {
        sum.wrapping_add(evaluate(callee, sum, depth - 1, edges))
    })
}

#[test]
fn a_deep_chain() {
    check(1000, 1000, |function| (function + 1..1000).take(1).collect());
}

#[test]
fn a_wide_fan() {
    check(2000, 1, |function| if function == 0 { (1..2000).collect() } else { Vec::new() });
}

#[test]
fn a_tree_that_doubles() {
    check(200, 12, |function| if function < 199 { vec![function + 1; 2] } else { Vec::new() });
}

#[test]
fn a_large_recursive_component() {
    check(500, 8, |function| vec![(function + 1) % 500, (7 * function + 3) % 500]);
}
