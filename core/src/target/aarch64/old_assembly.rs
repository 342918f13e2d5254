//! The AArch64 instructions that inline assembly may use.

use crate::codegen::machine::{Class, Register};
use crate::codegen::select::assembly::{Bound, Dialect, Statement, parse_integer};

pub static DIALECT: Dialect =
    Dialect { register: register_named, letters: ["r", "wxy"], comment: "//", encode, read_flag };

const ZERO_REGISTER: u32 = 31;
const HINT: u32 = 0xd503_201f;
const HINTS: &[(&str, u32)] =
    &[("nop", 0), ("yield", 1), ("wfe", 2), ("wfi", 3), ("sev", 4), ("sevl", 5), ("csdb", 20)];
/// By the number of each option.
const BARRIERS: [&str; 16] =
    ["", "oshld", "oshst", "osh", "", "nshld", "nshst", "nsh", "", "ishld", "ishst", "ish", "", "ld", "st", "sy"];
const CONDITIONS: [&str; 14] =
    ["eq", "ne", "hs cs", "lo cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];

/// The system registers that a program can reach, in the generic spelling.
const SYSTEM_REGISTERS: &[(&str, &str)] = &[
    ("tpidr_el0", "s3_3_c13_c0_2"),
    ("tpidrro_el0", "s3_3_c13_c0_3"),
    ("cntfrq_el0", "s3_3_c14_c0_0"),
    ("cntpct_el0", "s3_3_c14_c0_1"),
    ("cntvct_el0", "s3_3_c14_c0_2"),
    ("pmccntr_el0", "s3_3_c9_c13_0"),
    ("ctr_el0", "s3_3_c0_c0_1"),
    ("dczid_el0", "s3_3_c0_c0_7"),
    ("nzcv", "s3_3_c4_c2_0"),
    ("dit", "s3_3_c4_c2_5"),
    ("fpcr", "s3_3_c4_c4_0"),
    ("fpsr", "s3_3_c4_c4_1"),
    ("midr_el1", "s3_0_c0_c0_0"),
    ("mpidr_el1", "s3_0_c0_c0_5"),
    ("revidr_el1", "s3_0_c0_c0_6"),
    ("id_aa64pfr0_el1", "s3_0_c0_c4_0"),
    ("id_aa64pfr1_el1", "s3_0_c0_c4_1"),
    ("id_aa64zfr0_el1", "s3_0_c0_c4_4"),
    ("id_aa64isar0_el1", "s3_0_c0_c6_0"),
    ("id_aa64isar1_el1", "s3_0_c0_c6_1"),
    ("id_aa64isar2_el1", "s3_0_c0_c6_2"),
    ("id_aa64mmfr2_el1", "s3_0_c0_c7_2"),
];

/// Instructions of general registers alone: the name, the 32-bit and 64-bit words (0 for none), and the bit at which
/// each register goes.
const ON_REGISTERS: &[(&str, [u32; 2], &[u32])] = &[
    ("mov", [0x2a00_03e0, 0xaa00_03e0], &[0, 16]),
    ("add", [0x0b00_0000, 0x8b00_0000], &[0, 5, 16]),
    ("adds", [0x2b00_0000, 0xab00_0000], &[0, 5, 16]),
    ("adc", [0x1a00_0000, 0x9a00_0000], &[0, 5, 16]),
    ("adcs", [0x3a00_0000, 0xba00_0000], &[0, 5, 16]),
    ("sub", [0x4b00_0000, 0xcb00_0000], &[0, 5, 16]),
    ("subs", [0x6b00_0000, 0xeb00_0000], &[0, 5, 16]),
    ("sbc", [0x5a00_0000, 0xda00_0000], &[0, 5, 16]),
    ("cmp", [0x6b00_001f, 0xeb00_001f], &[5, 16]),
    ("mul", [0x1b00_7c00, 0x9b00_7c00], &[0, 5, 16]),
    ("umulh", [0, 0x9bc0_7c00], &[0, 5, 16]),
    ("smulh", [0, 0x9b40_7c00], &[0, 5, 16]),
    ("rbit", [0x5ac0_0000, 0xdac0_0000], &[0, 5]),
    ("rev16", [0x5ac0_0400, 0xdac0_0400], &[0, 5]),
    ("rev", [0x5ac0_0800, 0xdac0_0c00], &[0, 5]),
    ("clz", [0x5ac0_1000, 0xdac0_1000], &[0, 5]),
];

fn register_named(name: &str) -> Option<(Register, u8)> {
    let name = name.to_ascii_lowercase();
    let (letter, number) = match name.as_str() {
        "fp" => ("x", "29"),
        "lr" => ("x", "30"),
        other => other.split_at_checked(1)?,
    };
    match (letter, number.parse::<u8>().ok()?) {
        ("x" | "r", number @ ..=30) => Some((Register::integer(number), 8)),
        ("w", number @ ..=30) => Some((Register::integer(number), 4)),
        ("v" | "q" | "d" | "s" | "h" | "b" | "z", number @ ..=31) => Some((Register::float(number), 16)),
        _ => None,
    }
}

fn read_flag(condition: &str, destination: Register, code: &mut Vec<u8>) -> Option<()> {
    const SET_UNLESS: u32 = 0x1a9f_07e0;
    let condition = CONDITIONS.iter().position(|names| names.split(' ').any(|name| name == condition))? as u32;
    code.extend((SET_UNLESS | (condition ^ 1) << 12 | u32::from(destination.number())).to_le_bytes());
    Some(())
}

fn encode(statement: &Statement, code: &mut Vec<u8>) -> Option<()> {
    code.extend(word(statement)?.to_le_bytes());
    Some(())
}

fn word<'t>(statement: &Statement<'t>) -> Option<u32> {
    let immediate = |text: &'t str, limit: u32| {
        let text = text.trim_start_matches('#');
        let bound = statement
            .operand(text)
            .and_then(|(bound, _)| if let Bound::Constant(it) = bound { Some(it) } else { None });
        u32::try_from(bound.or_else(|| parse_integer(text))?).ok().filter(|&value| value < limit)
    };
    let barrier = |text: &'t str| {
        BARRIERS.iter().position(|it| it.eq_ignore_ascii_case(text)).map(|it| it as u32).or_else(|| immediate(text, 16))
    };
    let wide =
        |text: &'t str| general_register(statement, text).filter(|&(_, is_wide)| is_wide).map(|(number, _)| number);
    Some(match (statement.mnemonic.as_str(), &statement.arguments[..]) {
        ("isb", []) => 0xd503_3fdf,
        ("isb", [option]) => 0xd503_30df | barrier(option)? << 8,
        ("dmb", [option]) => 0xd503_30bf | barrier(option)? << 8,
        ("dsb", [option]) => 0xd503_309f | barrier(option)? << 8,
        ("clrex", []) => 0xd503_3f5f,
        ("hint", [number]) => HINT | immediate(number, 128)? << 5,
        ("svc", [number]) => 0xd400_0001 | immediate(number, 1 << 16)? << 5,
        ("brk", [number]) => 0xd420_0000 | immediate(number, 1 << 16)? << 5,
        ("mrs", [destination, source]) => 0xd520_0000 | system_register(source)? << 5 | wide(destination)?,
        ("msr", [destination, source]) => 0xd500_0000 | system_register(destination)? << 5 | wide(source)?,
        (name, []) => HINT | HINTS.iter().find(|hint| hint.0 == name)?.1 << 5,
        (name, arguments) => {
            let &(_, words, places) =
                ON_REGISTERS.iter().find(|entry| entry.0 == name && entry.2.len() == arguments.len())?;
            let is_wide = general_register(statement, arguments[0])?.1;
            let base = Some(words[usize::from(is_wide)]).filter(|&word| word != 0)?;
            arguments.iter().zip(places).try_fold(base, |word, (argument, place)| {
                general_register(statement, argument)
                    .filter(|it| it.1 == is_wide)
                    .map(|(number, _)| word | number << place)
            })?
        }
    })
}

/// A register's number, and whether it is named at 64 bits.
fn general_register<'t>(statement: &Statement<'t>, text: &'t str) -> Option<(u32, bool)> {
    let (register, is_wide) = match statement.operand(text) {
        Some((Bound::Register(register, _), modifier @ ("" | "x" | "w"))) => (register, modifier != "w"),
        Some((Bound::Constant(0), modifier @ ("x" | "w"))) => return Some((ZERO_REGISTER, modifier == "x")),
        Some(_) => return None,
        None if text == "xzr" || text == "wzr" => return Some((ZERO_REGISTER, text == "xzr")),
        None => register_named(text).map(|(register, width)| (register, width == 8))?,
    };
    (register.class() == Class::Integer).then_some((register.number().into(), is_wide))
}

/// The sixteen bits that name a system register.
fn system_register(name: &str) -> Option<u32> {
    let name = name.to_ascii_lowercase();
    let generic = SYSTEM_REGISTERS.iter().find(|entry| entry.0 == name).map_or(name.as_str(), |entry| entry.1);
    let mut fields =
        generic.strip_prefix('s')?.split('_').map(|field| field.trim_start_matches('c').parse::<u32>().ok());
    let bits = [2, 3, 4, 4, 3]
        .into_iter()
        .try_fold(0, |bits, width| Some(bits << width | fields.next()?.filter(|field| field >> width == 0)?))?;
    (fields.next().is_none() && bits >> 15 == 1).then_some(bits)
}
