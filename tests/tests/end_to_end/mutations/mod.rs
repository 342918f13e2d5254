//! Damaged IR gives a sound object or an ordinary error.

mod bitcode;
mod requests;

use fastrand::Rng;
use objwright::check::{Checker, Severity};
use objwright::{Allocator, Architecture, FramePointer, OptLevel, Options, RelocationModel};
use objwright_tests::fuzz::tokens::Original;
use objwright_tests::fuzz::{Fuzzer, Verdict, originals};

fn options(original: &Original, random: &mut Rng) -> Options {
    let mut options = Options::default();
    options.target = random.choice([Architecture::X86_64, Architecture::AArch64]).filter(|_| !original.names_target);
    options.level = random.choice([OptLevel::O0, OptLevel::O2, OptLevel::O2]).unwrap();
    options.allocator = random.choice([None, None, Some(Allocator::Coloring), Some(Allocator::LinearScan)]).unwrap();
    options.registers = random.choice([None, None, Some(4), Some(7)]).unwrap();
    options.frame_pointer = random.choice([None, Some(FramePointer::All), Some(FramePointer::None)]).unwrap();
    options.relocation_model =
        random.choice([RelocationModel::Pic, RelocationModel::Pie, RelocationModel::Static]).unwrap();
    (options.function_sections, options.data_sections) = (random.bool(), random.bool());
    (options.verify, options.threads) = (true, 1.try_into().ok());
    options
}

fn judge(text: &[u8], options: &Options) -> Result<Verdict, String> {
    let compiled = match objwright::compile(text, options) {
        Ok(compiled) => compiled,
        Err(error) if error.offset().is_some_and(|offset| offset > text.len()) => {
            return Err("a place past the end".into());
        }
        Err(error) if error.kind() == objwright::ErrorKind::Internal => return Err(error.to_string()),
        Err(_) => return Ok(Verdict::Refused),
    };
    check(&compiled, text, options)
}

fn check(compiled: &objwright::Compiled, input: &[u8], options: &Options) -> Result<Verdict, String> {
    let mut checker = Checker::new();
    checker.add("object", &compiled.object);
    let findings = checker.finish().findings;
    let mut errors = findings.iter().filter(|finding| finding.kind.severity() == Severity::Error);
    match errors.find(|error| !requests::asks_for(error, input, options, &compiled.warnings)) {
        Some(finding) => Err(finding.to_string()),
        None => Ok(Verdict::Accepted),
    }
}

#[test]
fn mutated_modules_never_crash() {
    let families = originals::families();
    let families: Vec<Vec<Original>> =
        families.iter().map(|texts| texts.iter().map(|text| Original::new(text)).collect()).collect();
    let generate = |random: &mut Rng| {
        let family = random.choice(&families).unwrap();
        let original = random.choice(family).unwrap();
        (original.damaged(random), options(original, random))
    };
    Fuzzer::new("ir", 3000)
        .run(generate, |text, options| judge(text, &options).map_err(|fault| format!("{fault}\n  {options:?}")));
}
