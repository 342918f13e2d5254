//! The constraints and operand modifiers of inline assembly.

use super::super::immediates;
use super::number::Number;
use super::operand::condition;
use super::register::{Named, ZERO};
use crate::codegen::assemble::{Allows, Bound, Operand};
use crate::codegen::machine::{Class, Register, RegisterSet};
use std::fmt::Write;

pub fn register(name: &str) -> Option<Register> {
    // Constraints know two more banks: `r` for the general registers, and SVE's `z` for the vectors.
    let renamed = |from: char, to: char| name.strip_prefix(from).map(|number| format!("{to}{number}"));
    let named = Named::parse(renamed('r', 'x').or_else(|| renamed('z', 'v')).as_deref().unwrap_or(name))?;
    match named.number {
        number if !named.is_general() => Some(Register::float(number)),
        ZERO => None,
        number => Some(Register::integer(number.min(31))),
    }
}

pub fn constraint(code: &str) -> Option<Allows> {
    let range = |first: Register, last: Register| Allows::Registers(RegisterSet::range(first, last));
    Some(match code {
        "r" => range(Register::integer(0), Register::integer(30)),
        "Uci" => range(Register::integer(8), Register::integer(11)),
        "Ucj" => range(Register::integer(12), Register::integer(15)),
        "w" => range(Register::float(0), Register::float(31)),
        "x" => range(Register::float(0), Register::float(15)),
        "y" => range(Register::float(0), Register::float(7)),
        "Q" => Allows::Memory,
        "I" => Allows::Constant(|value| immediates::arithmetic(value as u64).is_some()),
        "J" => Allows::Constant(|value| immediates::arithmetic(value.wrapping_neg() as u64).is_some()),
        "K" => Allows::Constant(|value| holds(Number::Mask(32), value)),
        "L" => Allows::Constant(|value| holds(Number::Mask(64), value)),
        "M" => Allows::Constant(|value| is_moved_at_once(32, value)),
        "N" => Allows::Constant(|value| is_moved_at_once(64, value)),
        "Z" | "z" => Allows::Constant(|value| value == 0),
        "Y" => Allows::FloatZero,
        "S" => Allows::Symbol(|_| false),
        _ => return None,
    })
}

fn holds(number: Number, value: i64) -> bool {
    number.encode(0, value, 0).is_some()
}

fn is_moved_at_once(size: u32, value: i64) -> bool {
    [Number::Wide(size), Number::InvertedWide(size), Number::Mask(size)].into_iter().any(|number| holds(number, value))
}

/// Without a modifier a register is named whole, whatever its operand's type.
pub fn print_operand(out: &mut String, operand: &Operand) -> Result<(), &'static str> {
    let named = |bank: char, register: Register| match register.number() {
        31 if register.class() == Class::Integer => if bank == 'w' { "wsp" } else { "sp" }.to_owned(),
        number => format!("{bank}{number}"),
    };
    let text = match (operand.bound, operand.modifier) {
        (Bound::Register(register), modifier) => match (register.class(), modifier) {
            (Class::Integer, None) => named('x', register),
            (Class::Integer, Some('a')) => format!("[{}]", named('x', register)),
            (Class::Float, None) => named('v', register),
            (Class::Integer, Some(bank @ ('w' | 'x')))
            | (Class::Float, Some(bank @ ('b' | 'h' | 's' | 'd' | 'q' | 'z'))) => named(bank, register),
            _ => return Err("this modifier does not suit the operand's register"),
        },
        (Bound::Memory(base, 0), None | Some('a')) => format!("[{}]", named('x', base)),
        (Bound::Constant(0), Some(bank @ ('w' | 'x'))) => format!("{bank}zr"),
        (Bound::Constant(value), Some('n')) => value.wrapping_neg().to_string(),
        (Bound::Constant(value), None | Some('a' | 'c' | 'w' | 'x' | 'b' | 'h' | 's' | 'd' | 'q')) => value.to_string(),
        (Bound::Symbol(name, 0), None | Some('a' | 'c' | 'l' | 'w' | 'x')) => name.to_owned(),
        (Bound::Symbol(name, offset), None | Some('a' | 'c' | 'l' | 'w' | 'x')) => format!("{name}{offset:+}"),
        _ => return Err("this modifier does not suit the operand"),
    };
    out.push_str(&text);
    Ok(())
}

pub fn read_flag(out: &mut String, name: &str, register: Register) -> Option<()> {
    condition(name).filter(|&code| code < 14)?;
    writeln!(out, "cset w{}, {name}", register.number()).ok()
}

pub fn set_register(out: &mut String, register: Register, value: u32) {
    let _ = writeln!(out, "mov w{}, #{value}", register.number());
}

pub fn copy(out: &mut String, to: Register, from: Register, _bytes: u32) {
    let [to, from] = [to, from].map(|register| match (register.class(), register.number()) {
        (Class::Integer, 31) => "sp".to_owned(),
        (Class::Integer, number) => format!("x{number}"),
        (Class::Float, number) => format!("v{number}.16b"),
    });
    let _ = writeln!(out, "mov {to}, {from}");
}
