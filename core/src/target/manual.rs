//! Writes the manual's table of conventions from the targets' own, and checks that the manual has it.

use super::backend_of;
use crate::codegen::convention::{Convention, Variadics};
use crate::codegen::machine::Register;
use crate::ir::{ConventionNumber, ParameterFlags};
use crate::options::Architecture;

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/conventions.md");
const HEADING: &str = "| Convention | `cc` | Target | Arguments | Results | Own registers | Preserved | Also |\n";
const UNKEYED: [(u32, &str); 3] = [(11, "HiPE"), (900, "Go's ABIInternal"), (901, "Go's ABI0")];
const ATTRIBUTES: [(ParameterFlags, &str); 5] = [
    (ParameterFlags::STRUCT_RETURN, "sret"),
    (ParameterFlags::NEST, "nest"),
    (ParameterFlags::SWIFT_SELF, "swiftself"),
    (ParameterFlags::SWIFT_ERROR, "swifterror"),
    (ParameterFlags::SWIFT_ASYNC, "swiftasync"),
];

/// Such as `rbx r12-15`.
fn names(architecture: Architecture, registers: impl IntoIterator<Item = Register>) -> String {
    let name = backend_of(architecture).machine.isa.register_name;
    let registers: Vec<Register> = registers.into_iter().collect();
    let is_numbered = |register: &Register| name(*register).ends_with(|last: char| last.is_ascii_digit());
    let runs = registers.chunk_by(|one, next| is_numbered(one) && next.0 == one.0 + 1 && next.class() == one.class());
    let name = |run: &[Register]| match run {
        [first, .., last] => format!("{}-{}", name(*first), last.number()),
        _ => name(run[0]),
    };
    runs.map(name).collect::<Vec<String>>().join(" ")
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().filter(|item| !item.is_empty()).collect();
    if items.is_empty() { "none".into() } else { items.join("; ") }
}

/// The cells from the arguments to the preserved registers.
fn register_cells(architecture: Architecture, convention: &Convention) -> [String; 4] {
    let list = |registers: &[Register]| names(architecture, registers.iter().copied());
    let typed = convention.arguments_by_type.chunk_by(|one, next| one.1 == next.1).map(|group| {
        let types: Vec<String> = group.iter().map(|(ty, _)| format!("`{ty:?}`")).collect();
        format!("{} in {}", types.join(" "), list(group[0].1))
    });
    let special = ATTRIBUTES.iter().filter_map(|(flag, name)| {
        convention
            .special
            .iter()
            .find(|it| it.0 == *flag)
            .map(|&(_, register)| format!("`{name}` {}", list(&[register])))
    });
    let go = convention.go.into_iter().flat_map(|go| {
        [("g", Some(go.goroutine).filter(|_| !go.reloads_goroutine)), ("zero", go.zero)]
            .map(|(role, register)| register.map(|it| format!("{role} {}", list(&[it]))).unwrap_or_default())
    });
    let low_halves = names(architecture, convention.preserved_low_half.iter()).replace('v', "d");
    [
        listed(convention.arguments.map(list).into_iter().chain(typed)),
        listed(convention.results.map(list)),
        listed(special.chain(go)),
        listed([names(architecture, convention.preserved.iter()), low_halves]),
    ]
}

fn row(architecture: Architecture, convention: &Convention) -> String {
    let (number, c) = (convention.number, &backend_of(architecture).machine.conventions[0]);
    let name = UNKEYED.iter().find(|it| it.0 == number.0).map_or(format!("`{number}`"), |it| it.1.into());
    let cells = register_cells(architecture, convention).into_iter().zip(register_cells(architecture, c));
    let cells: Vec<String> =
        cells.map(|(own, c)| if own == c && number != ConventionNumber::C { "C".into() } else { own }).collect();
    let remarks = [
        (!matches!(convention.variadics, Variadics::Refused), "variadic"),
        (convention.stack_unit == 0, "no stack arguments"),
        (convention.callee_pops, "callee pops"),
        (convention.guarantees_tail_calls, "`tail` jumps"),
    ];
    let remarks: Vec<&str> = remarks.iter().filter(|it| it.0).map(|it| it.1).collect();
    let target = if architecture == Architecture::X86_64 { "x86-64" } else { "AArch64" };
    format!("| {name} | {} | {target} | {} | {} |\n", number.0, cells.join(" | "), remarks.join("; "))
}

#[test]
fn the_manual_has_the_table() {
    let of = |target: Architecture| {
        backend_of(target).machine.conventions.iter().map(move |convention| (target, convention))
    };
    let mut entries: Vec<(Architecture, &Convention)> =
        of(Architecture::X86_64).chain(of(Architecture::AArch64)).collect();
    entries.sort_by_key(|(_, convention)| convention.number.0);
    let rows: String = entries.into_iter().map(|(architecture, convention)| row(architecture, convention)).collect();
    let table = format!("{HEADING}{}|\n{rows}", "|---".repeat(8));

    let manual = std::fs::read_to_string(MANUAL).unwrap();
    let start = manual.find(HEADING).expect("the manual has the table's heading");
    let end = start + manual[start..].find("\n\n").unwrap() + 1;
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        return std::fs::write(MANUAL, [&manual[..start], &table, &manual[end..]].concat()).unwrap();
    }
    assert_eq!(manual[start..end], table, "run this test with UPDATE_MANUAL=1");
}
