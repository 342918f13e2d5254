//! The C ABI: every signature is called from gcc's, clang's and our code, into gcc's, clang's and our code.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use objwright_tests::abi::{self, Signature};
use objwright_tests::programs::{CLANG, FrontEnd, IrLevel};
use objwright_tests::{Run, Target, cached_compile, objwright, with_time_limit};

const RANDOM_SIGNATURES: usize = 100;

const OUR_BUILDS: [(&str, IrLevel, &[&str]); 3] = [
    ("objwright_O2", IrLevel::O2, &["-O2"]),
    ("objwright_O0", IrLevel::O0, &["-O0"]),
    ("objwright_four_registers", IrLevel::O2, &["-O1", "--registers=4"]),
];

/// Where gcc and clang disagree, our builds must all side with the same one of them.
fn check_matrix(target: Target, signatures: &[Signature]) {
    let mut folder = tempfile::tempdir().unwrap();
    let source = abi::side_source(signatures);
    let build = |mut compiler: Command, side: &str, output: &str| -> PathBuf {
        compiler.args(["-w", "-Wno-psabi", &format!("-DSIDE={side}")]);
        cached_compile(output, compiler, "side.c", &source)
    };
    let (mut sides, mut objects) = (Vec::<&str>::new(), Vec::<PathBuf>::new());
    for (side, level) in [("gcc", "-O1"), ("clang_O0", "-O0"), ("clang_O2", "-O2")] {
        let mut compiler = if side == "gcc" { target.tool("gcc") } else { Command::new(CLANG) };
        compiler.args(["-c", level]).args((side != "gcc").then(|| format!("--target={}", target.triple())));
        sides.push(side);
        objects.push(build(compiler, side, "abi.o"));
    }
    for (side, level, flags) in OUR_BUILDS {
        let ir = build(FrontEnd::new(target, level).clang(), side, "abi.ll");
        let object = folder.path().join(side).with_extension("o");
        objwright().args(["compile", "--verify"]).args(flags).arg(ir).arg("-o").arg(&object).succeeds_quietly();
        sides.push(side);
        objects.push(object);
    }
    fs::write(folder.path().join("side.c"), &source).unwrap();
    fs::write(folder.path().join("main.c"), abi::main_source(signatures, &sides)).unwrap();
    target.tool("gcc").current_dir(&folder).arg("main.c").args(&objects).args(["-o", "matrix"]).succeeds_quietly();

    let output = with_time_limit(&target.program(&folder.path().join("matrix")), 120).finish();
    let [report, details] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(report.lines().count(), signatures.len(), "{details}");
    let mut disputed: Vec<usize> = Vec::new();
    for (index, pairs) in report.lines().enumerate().filter(|(_, pairs)| !pairs.is_empty()) {
        let agree_without = |side: &str| pairs.split_whitespace().all(|pair| pair.contains(side));
        let peers_differ = !agree_without("objwright");
        if !(peers_differ && (agree_without("clang") || agree_without("gcc"))) {
            folder.disable_cleanup(true);
            let detail = details.lines().find(|line| line.starts_with(&format!("signature {index}:")));
            let source = folder.path().join("side.c");
            panic!("callee_{index} in {}: {pairs}\n{}", source.display(), detail.unwrap_or("a crash"));
        }
        disputed.push(index);
    }
    println!("gcc and clang disagree on signatures {disputed:?}");
    assert!(disputed.len() * 5 < signatures.len(), "gcc and clang disagree too often for a fair test");
}

fn random_signatures() -> Vec<Signature> {
    let seed = std::env::var("ABI_SEED").map_or(1, |seed| seed.parse().expect("ABI_SEED is a number"));
    let mut random = fastrand::Rng::with_seed(seed);
    (0..RANDOM_SIGNATURES).map(|_| abi::random_signature(&mut random)).collect()
}

#[test]
fn fixed_cases_on_x86_64() {
    check_matrix(Target::X86_64, &abi::fixed_signatures());
}

#[test]
fn fixed_cases_on_aarch64() {
    check_matrix(Target::AArch64, &abi::fixed_signatures());
}

#[test]
fn random_cases_on_x86_64() {
    check_matrix(Target::X86_64, &random_signatures());
}

#[test]
fn random_cases_on_aarch64() {
    check_matrix(Target::AArch64, &random_signatures());
}

#[test]
fn fixed_and_random_cases_on_windows() {
    let random = random_signatures().into_iter().take(RANDOM_SIGNATURES / 2);
    let signatures: Vec<Signature> =
        abi::fixed_signatures().into_iter().chain(random).filter(Signature::suits_windows).collect();
    check_matrix(Target::Windows, &signatures);
}
