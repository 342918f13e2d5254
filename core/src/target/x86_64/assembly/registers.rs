//! The names of registers.

use iced_x86::Register as Named;

use crate::codegen::assemble::{Token, Tokens};
use crate::codegen::machine::Register;

pub const DWARF_FLAGS: u16 = 49;

/// The first eight registers at each width, in the processor's order.
const LEGACY: [(Named, [&str; 8]); 3] = [
    (Named::AX, ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"]),
    (Named::EAX, ["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"]),
    (Named::RAX, ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"]),
];
const BYTES: [&str; 12] = ["al", "cl", "dl", "bl", "ah", "ch", "dh", "bh", "spl", "bpl", "sil", "dil"];
/// From `Named::EIP` on.
const SPECIAL: [&str; 8] = ["eip", "rip", "es", "cs", "ss", "ds", "fs", "gs"];
const NUMBERED: &[(&str, Named, u32)] = &[
    ("xmm", Named::XMM0, 32),
    ("ymm", Named::YMM0, 32),
    ("zmm", Named::ZMM0, 32),
    ("k", Named::K0, 8),
    ("mm", Named::MM0, 8),
    ("bnd", Named::BND0, 4),
    ("cr", Named::CR0, 16),
    ("dr", Named::DR0, 16),
    ("db", Named::DR0, 16),
    ("tmm", Named::TMM0, 8),
];

/// `name` is in lower case. The x87 registers are left to [`read`].
pub fn named(name: &str) -> Option<Named> {
    let Some(start) = name.find(|it: char| it.is_ascii_digit()) else {
        let find = |first: Named, names: &[&str]| names.iter().position(|&it| it == name).map(|at| first + at as u32);
        let legacy = LEGACY.iter().rev().find_map(|(first, names)| find(*first, names));
        return legacy.or_else(|| find(Named::AL, &BYTES)).or_else(|| find(Named::EIP, &SPECIAL));
    };
    let (family, rest) = name.split_at(start);
    let (digits, suffix) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit()).unwrap_or(rest.len()));
    let number: u32 = digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'))?;
    match (family, number, suffix) {
        ("r", 8..16, "") => Some(Named::RAX + number),
        ("r", 8..16, "d") => Some(Named::EAX + number),
        ("r", 8..16, "w") => Some(Named::AX + number),
        ("r", 8..16, "b" | "l") => Some(Named::R8L + (number - 8)),
        (_, _, "") => NUMBERED.iter().find(|it| it.0 == family && number < it.2).map(|it| it.1 + number),
        _ => None,
    }
}

pub fn name(register: Named) -> String {
    match register {
        _ if (Named::R8L..=Named::R15L).contains(&register) => format!("r{}b", register.full_register().number()),
        _ if register.is_st() => format!("st({})", register.number()),
        _ => format!("{register:?}").to_ascii_lowercase(),
    }
}

/// Takes a register's name if one comes next.
pub fn read(tokens: &mut Tokens) -> Option<Named> {
    let Token::Name(word) = tokens.peek() else { return None };
    let mut buffer = [0u8; 5];
    let lower = buffer.get_mut(..word.len())?;
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    if lower != b"st" {
        return named(str::from_utf8(lower).ok()?).inspect(|_| _ = tokens.advance());
    }
    tokens.advance();
    let mut ahead = *tokens;
    match [ahead.advance(), ahead.advance(), ahead.advance()] {
        [Token::Mark(b'('), Token::Integer(depth @ 0..8), Token::Mark(b')')] => {
            *tokens = ahead;
            Some(Named::ST0 + depth as u32)
        }
        _ => Some(Named::ST0),
    }
}

/// The register of that name, if it is one in which compiled code keeps values.
pub fn allocated(name: &str) -> Option<Register> {
    let register = named(name)?.full_register();
    let number = register.number() as u8;
    match () {
        () if register.is_gpr() => Some(Register::integer(number)),
        () if register.is_vector_register() && number < 16 => Some(Register::float(number)),
        () => None,
    }
}

pub fn dwarf_number(register: Named) -> Option<u16> {
    let number = register.number() as u16;
    Some(match register {
        Named::RIP => 16,
        _ if register.is_gpr64() => *[0, 2, 1, 3, 7, 6, 4, 5].get(register.number()).unwrap_or(&number),
        _ if register.is_vector_register() && number < 16 => 17 + number,
        _ if register.is_vector_register() => 51 + number,
        _ if register.is_st() => 33 + number,
        _ if register.is_mm() => 41 + number,
        _ if register.is_segment_register() => 50 + number,
        _ if register.is_k() => 118 + number,
        _ => return None,
    })
}
