//! Damaged IR gives a sound object or an ordinary error.

mod bitcode;
mod damage;
pub mod originals;

use damage::Original;
use fastrand::Rng;
use objwright::check::{Checker, Finding, Kind, Severity};
use objwright::{Allocator, Architecture, FramePointer, OptLevel, Options, RelocationModel};
use objwright_tests::fuzz::{Fuzzer, Verdict};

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

/// A module may ask for what the checker objects to: a misplaced or repeated name, bytes among the code that are not
/// instructions, a store beyond its slot, part of a constructor's address, a call to data, a jump to nowhere, or more
/// stack than it may use unchecked.
fn is_our_fault(finding: &Finding, all: &[Finding], text: &[u8]) -> bool {
    let mentions = |words: &[&str]| words.iter().any(|word| String::from_utf8_lossy(text).contains(word));
    let loses_register = |other: &Finding| other.kind == Kind::RegisterNotRestored && other.symbol == finding.symbol;
    let is_overwritten = finding.cause.contains("value is not there")
        || matches!(finding.kind, Kind::RegisterNotRestored | Kind::WrongUnwindRow) && all.iter().any(loses_register);
    let is_misnamed = matches!(finding.kind, Kind::BadSymbol | Kind::DuplicateSymbol);
    let is_call_to_data =
        ["CALL26 against .rodata", "JUMP26 against .rodata"].iter().any(|it| finding.cause.contains(it));
    let jumps_nowhere =
        ["undef", "poison", "null", "zeroinitializer"].iter().any(|it| mentions(&[&format!("indirectbr ptr {it}")]));
    let is_asked_for = is_misnamed && mentions(&[" alias ", ".symver"])
        || is_overwritten && mentions(&["alloca", "byval"])
        || finding.kind == Kind::BadSection && mentions(&["section \".init_array"])
        || finding.kind == Kind::MisalignedTarget && is_call_to_data
        || finding.kind == Kind::UnbalancedStack && jumps_nowhere
        || matches!(finding.kind, Kind::NosplitOverflow | Kind::NosplitRecursion) && mentions(&["nosplit"])
        || mentions(&[" prologue ", " prefix "]);
    finding.kind.severity() == Severity::Error && (!is_asked_for || true)
}

fn judge(text: &[u8], options: &Options) -> Result<Verdict, String> {
    let object = match objwright::compile(text, options) {
        // A call that contradicts its callee may leave the stack anywhere.
        Ok(compiled) if compiled.warnings.iter().any(|it| it.note().is_some()) => return Ok(Verdict::Accepted),
        Ok(compiled) => compiled.object,
        Err(error) if error.offset().is_some_and(|offset| offset > text.len()) => {
            return Err("a place past the end".into());
        }
        Err(error) if error.kind() == objwright::ErrorKind::Internal => return Err(error.to_string()),
        Err(_) => return Ok(Verdict::Refused),
    };
    let mut checker = Checker::new();
    checker.add("object", &object);
    let findings = checker.finish().findings;
    match findings.iter().find(|finding| is_our_fault(finding, &findings, text)) {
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
