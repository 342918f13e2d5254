//! The constraints and modifiers of inline assembly.

use std::fmt::Write;

use iced_x86::Register as Named;

use super::super::encode::named;
use super::super::registers::*;
use super::mnemonics::CONDITIONS;
use super::registers::{self, name};
use crate::codegen::assemble::{Allows, Bound, Operand, SideRegister, SideRegisters};
use crate::codegen::machine::{Class, Register, RegisterSet};

/// A side register's number is iced-x86's.
pub static SIDE_REGISTERS: SideRegisters = SideRegisters { named: side_register, gather, scatter };

const fn run_of<const COUNT: usize>(first: Named) -> [SideRegister; COUNT] {
    let (mut registers, mut index) = ([SideRegister(0); COUNT], 0);
    while index < COUNT {
        registers[index] = SideRegister(first as u8 + index as u8);
        index += 1;
    }
    registers
}

static MASKS: [SideRegister; 8] = run_of(Named::K0);
static MMX: [SideRegister; 8] = run_of(Named::MM0);
static UPPER_VECTORS: [SideRegister; 16] = run_of(Named::XMM16);
static HIGH_BYTES: [SideRegister; 4] = run_of(Named::AH);

fn iced(register: SideRegister) -> Named {
    Named::None + u32::from(register.0)
}

fn side_register(name: &str) -> Option<Allows> {
    if let Some(depth) = name.strip_prefix("st") {
        let depth = if depth.is_empty() { "0" } else { depth.trim_matches(['(', ')']) };
        return depth.parse().ok().filter(|&depth| depth < 8).map(|depth| Allows::FloatStack(Some(depth)));
    }
    let register = registers::named(name)?;
    let number = register.number();
    Some(Allows::Side(match register {
        _ if register.is_k() => &MASKS[number..=number],
        _ if register.is_mm() => &MMX[number..=number],
        _ if register.is_vector_register() && number >= 16 => &UPPER_VECTORS[number - 16..=number - 16],
        Named::AH | Named::CH | Named::DH | Named::BH => &HIGH_BYTES[number - 4..=number - 4],
        _ => return None,
    }))
}

pub fn constraint(code: &str) -> Option<Allows> {
    let only = |registers: &[Register]| Allows::Registers(RegisterSet::of(registers));
    Some(match code {
        "r" | "q" | "l" | "jr" | "jR" => Allows::Registers(Class::Integer.registers()),
        "R" => Allows::Registers(RegisterSet::range(RAX, RDI)),
        "Q" => only(&[RAX, RBX, RCX, RDX]),
        "a" => only(&[RAX]),
        "b" => only(&[RBX]),
        "c" => only(&[RCX]),
        "d" => only(&[RDX]),
        "S" => only(&[RSI]),
        "D" => only(&[RDI]),
        "A" => Allows::Pair(RAX, RDX),
        "x" | "v" | "Y" | "Yi" | "Yt" | "Y2" => Allows::Registers(Class::Float.registers()),
        "Yz" | "Y0" => only(&[XMM[0]]),
        "y" | "Ym" => Allows::Side(&MMX),
        // k0 cannot mask, so it is given only by name.
        "k" | "Yk" => Allows::Side(&MASKS[1..]),
        "f" => Allows::FloatStack(None),
        "t" => Allows::FloatStack(Some(0)),
        "u" => Allows::FloatStack(Some(1)),
        "I" => Allows::Constant(|it| (0..32).contains(&it)),
        "J" => Allows::Constant(|it| (0..64).contains(&it)),
        "K" => Allows::Constant(|it| i8::try_from(it).is_ok()),
        "L" => Allows::Constant(|it| matches!(it, 0xff | 0xffff | 0xffff_ffff)),
        "M" => Allows::Constant(|it| (0..4).contains(&it)),
        "N" => Allows::Constant(|it| u8::try_from(it).is_ok()),
        "O" => Allows::Constant(|it| (0..128).contains(&it)),
        "e" => Allows::Constant(|it| i32::try_from(it).is_ok()),
        "Z" => Allows::Constant(|it| u32::try_from(it).is_ok()),
        "Ws" => Allows::Symbol(|_| false),
        _ => return None,
    })
}

pub fn print_operand(out: &mut String, operand: &Operand) -> Result<(), &'static str> {
    const MISFIT: &str = "this modifier does not suit the operand";
    let Operand { bound, bytes, modifier, intel_syntax } = *operand;
    let sign = |sign: &'static str| if intel_syntax { "" } else { sign };
    let address = |out: &mut String, base: Named, symbol: &str, offset: i64| {
        let base = name(base);
        let _ = match (intel_syntax, symbol, offset) {
            (true, "", _) => write!(out, "[{base}{offset:+}]"),
            (true, _, _) => write!(out, "[{base}+{symbol}{offset:+}]"),
            (false, "", _) if offset != 0 => write!(out, "{offset}(%{base})"),
            (false, _, _) => write!(out, "{}(%{base})", sum(symbol, offset)),
        };
    };
    let further = if modifier == Some('H') { 8 } else { 0 };
    if modifier == Some('A') {
        out.push_str(sign("*"));
    }
    match (bound, modifier) {
        (Bound::Register(base), Some('a')) => address(out, named(base, 8), "", 0),
        (Bound::Register(_) | Bound::Side(_) | Bound::FloatStack(_), _) => {
            let register = register_for(bound, bytes, modifier).ok_or(MISFIT)?;
            out.push_str(if modifier == Some('V') { "" } else { sign("%") });
            out.push_str(&name(register));
        }
        (Bound::Memory(..) | Bound::MemoryAt(..), Some('c' | 'n' | 'V')) => return Err(MISFIT),
        (Bound::Memory(base, offset), _) => address(out, named(base, 8), "", i64::from(offset) + further),
        (Bound::MemoryAt(symbol, offset), Some('P' | 'p')) => out.push_str(&sum(symbol, offset)),
        (Bound::MemoryAt(symbol, offset), _) | (Bound::Symbol(symbol, offset), Some('a')) => {
            address(out, Named::RIP, symbol, offset + further);
        }
        (Bound::Constant(value), Some('n')) => out.push_str(&value.wrapping_neg().to_string()),
        (Bound::Constant(value), Some('c' | 'a' | 'P' | 'p')) => out.push_str(&value.to_string()),
        (Bound::Symbol(symbol, offset), Some('c' | 'P' | 'p' | 'l')) => out.push_str(&sum(symbol, offset)),
        (_, Some(other)) if !"bhwkqxtgV".contains(other) => return Err(MISFIT),
        (Bound::Constant(value), _) => out.extend([sign("$"), &value.to_string()]),
        (Bound::Symbol(symbol, offset), _) => {
            out.extend([if intel_syntax { "offset " } else { "$" }, &sum(symbol, offset)])
        }
    }
    Ok(())
}

fn sum(symbol: &str, offset: i64) -> String {
    if offset == 0 { symbol.to_owned() } else { format!("{symbol}{offset:+}") }
}

fn vector(number: u32, bytes: u32) -> Named {
    number
        + match bytes {
            ..=16 => Named::XMM0,
            17..=32 => Named::YMM0,
            _ => Named::ZMM0,
        }
}

fn register_for(bound: Bound, bytes: u32, modifier: Option<char>) -> Option<Named> {
    let register = match bound {
        Bound::Register(register) => named(register, 8),
        Bound::Side(register) => iced(register),
        Bound::FloatStack(depth) => Named::ST0 + u32::from(depth),
        _ => return None,
    };
    let number = register.number() as u32;
    let integer = |bytes: u32| named(Register::integer(number as u8), bytes.next_power_of_two().min(8) as u8);
    Some(match modifier {
        None | Some('V' | 'A' | 'P') if register.is_gpr64() => integer(bytes),
        Some('h') if register.is_gpr64() && number < 4 => Named::AH + number,
        Some(letter) if register.is_gpr64() => integer(1 << "bwkq".find(letter)?),
        None | Some('V') if register.is_xmm() => vector(number, bytes),
        Some(letter) if register.is_xmm() => vector(number, 16 << "xtg".find(letter)?),
        None | Some('V') => register,
        Some(_) => return None,
    })
}

pub fn read_flag(out: &mut String, condition: &str, destination: Register) -> Option<()> {
    CONDITIONS.iter().any(|names| names.split(' ').any(|it| it == condition)).then_some(())?;
    let [byte, word] = [1, 4].map(|width| name(named(destination, width)));
    writeln!(out, "set{condition} %{byte}; movzbl %{byte}, %{word}").ok()
}

pub fn set_register(out: &mut String, register: Register, value: u32) {
    let _ = writeln!(out, "movl ${value}, %{}", name(named(register, 4)));
}

pub fn copy(out: &mut String, to: Register, from: Register, bytes: u32) {
    let (mnemonic, [to, from]) = match to.class() {
        Class::Integer => ("movq", [to, from].map(|it| named(it, 8))),
        Class::Float => {
            (if bytes > 16 { "vmovaps" } else { "movaps" }, [to, from].map(|it| vector(it.number().into(), bytes)))
        }
    };
    let _ = writeln!(out, "{mnemonic} %{}, %{}", name(from), name(to));
}

/// The move between a side register and one that holds a whole value, and the latter's name in it.
fn side_move(side: Named, part: Register, bytes: u32) -> Option<(&'static str, Named)> {
    let number = u32::from(part.number());
    Some(match (part.class(), bytes) {
        // `kmovb` would need AVX-512DQ.
        (Class::Integer, ..=2) if side.is_k() => ("kmovw", named(part, 4)),
        (Class::Integer, 4) if side.is_k() => ("kmovd", named(part, 4)),
        (Class::Integer, 8) if side.is_k() => ("kmovq", named(part, 8)),
        (Class::Integer, 1) if side.is_gpr8() && number < 4 => ("movb", named(part, 1)),
        (Class::Integer, ..=8) if side.is_mm() => ("movq", named(part, 8)),
        (Class::Integer, ..=8) if side.is_xmm() => ("vmovq", named(part, 8)),
        // The whole register, which needs no AVX-512VL.
        (Class::Float, _) if side.is_xmm() => ("vmovaps", Named::ZMM0 + number),
        _ => return None,
    })
}

fn gather(out: &mut String, whole: Bound, parts: &[Register], bytes: u32) -> Option<()> {
    transfer(out, whole, parts, bytes, true)
}

fn scatter(out: &mut String, whole: Bound, parts: &[Register], bytes: u32) -> Option<()> {
    transfer(out, whole, parts, bytes, false)
}

fn transfer(out: &mut String, whole: Bound, parts: &[Register], bytes: u32, is_inward: bool) -> Option<()> {
    let (&first, others) = parts.split_first()?;
    let part_bytes = bytes / parts.len() as u32;
    let register = register_for(whole, 16, None)?;
    let mut copy = |mnemonic: &str, part: Named, whole: Named| {
        let [from, to] = if is_inward { [part, whole] } else { [whole, part] }.map(name);
        writeln!(out, "{mnemonic} %{from}, %{to}").ok()
    };
    match whole {
        Bound::Register(own) if own == first => {}
        Bound::Register(own) if (own.class(), first.class()) == (Class::Float, Class::Float) => {
            copy("vmovaps", vector(first.number().into(), part_bytes), vector(own.number().into(), part_bytes))?;
        }
        Bound::Side(_) if register.is_mm() && first.class() == Class::Float => {
            copy(if is_inward { "movdq2q" } else { "movq2dq" }, named(first, 16), register)?;
        }
        _ => {
            let (mnemonic, part) =
                side_move(register, first, part_bytes).filter(|_| matches!(whole, Bound::Side(_)))?;
            copy(mnemonic, part, if part.is_zmm() { register.full_register() } else { register })?;
        }
    }
    let shape = match (bytes, part_bytes) {
        _ if others.is_empty() => return Some(()),
        _ if !register.is_xmm() || first.class() != Class::Float => return None,
        (32, 16) if register.number() < 16 => "f128",
        (32 | 64, 16) => "f32x4",
        (64, 32) => "f64x4",
        _ => return None,
    };
    let whole = name(vector(register.number() as u32, bytes));
    for (lane, part) in (1..).zip(others) {
        let part = name(vector(part.number().into(), part_bytes));
        let _ = match is_inward {
            true => writeln!(out, "vinsert{shape} ${lane}, %{part}, %{whole}, %{whole}"),
            false => writeln!(out, "vextract{shape} ${lane}, %{whole}, %{part}"),
        };
    }
    Some(())
}
