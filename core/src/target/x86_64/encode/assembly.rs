//! The x86-64 instructions that inline assembly may use, in AT&T or Intel syntax.

use iced_x86::{Code, Code::*, Decoder, DecoderOptions, Encoder, OpKind};

use super::super::forms::{Form, THREAD_SEGMENT, X86Fields, with_immediate};
use super::super::opcodes::*;
use super::super::registers::RSP;
use super::writer::{Argument, Memory, describe, named, register};
use crate::codegen::machine::{Class, Register};
use crate::codegen::select::assembly::{Bound, Dialect, Statement, parse_integer};

pub static DIALECT: Dialect =
    Dialect { register: register_named, letters: ["rqRl", "xvY"], comment: "#", encode, read_flag };

const LOCK_PREFIX: u8 = 0xf0;
/// Before `nop`, it makes `pause`.
const REPEAT_PREFIX: u8 = 0xf3;

const BARE: &[(&str, Code)] = &[
    ("nop", Nopd),
    ("pause", Pause),
    ("cpuid", Cpuid),
    ("xgetbv", Xgetbv),
    ("rdtsc", Rdtsc),
    ("rdtscp", Rdtscp),
    ("rdpmc", Rdpmc),
    ("lfence", Lfence),
    ("sfence", Sfence),
    ("mfence", Mfence),
    ("syscall", Syscall),
    ("int3", Int3),
    ("ud2", Ud2),
];

/// The names of each condition, in the processor's order.
const CONDITIONS: [&str; 16] = [
    "o", "no", "b c nae", "ae nb nc", "e z", "ne nz", "be na", "a nbe", "s", "ns", "p pe", "np po", "l nge", "ge nl",
    "le ng", "g nle",
];

#[derive(Clone, Copy)]
enum Parsed {
    Register(Register, u8),
    /// With its size if that is known, and its prefixes.
    Memory(Memory, Option<u8>, u8),
    Constant(i64),
}

fn register_named(name: &str) -> Option<(Register, u8)> {
    let name = name.to_ascii_lowercase();
    if let Some(number) = ["xmm", "ymm", "zmm"].iter().find_map(|prefix| name.strip_prefix(prefix)?.parse::<u8>().ok())
    {
        return (number < 16).then(|| (Register::float(number), 16));
    }
    // iced-x86 calls `r8b` `R8L`. A high byte has no width that an instruction here can use.
    let name =
        if name.starts_with('r') && name.ends_with('b') { format!("{}l", &name[..name.len() - 1]) } else { name };
    let high = ["ah", "ch", "dh", "bh"]
        .iter()
        .position(|&high| high == name)
        .map(|number| (Register::integer(number as u8), 0));
    let mut all = (0..16).flat_map(|number| [1, 2, 4, 8].map(|width| (Register::integer(number), width)));
    high.or_else(|| all.find(|&(register, width)| format!("{:?}", named(register, width)).eq_ignore_ascii_case(&name)))
}

fn condition_named(name: &str) -> Option<usize> {
    CONDITIONS.iter().position(|names| names.split(' ').any(|it| it == name))
}

fn read_flag(condition: &str, destination: Register, code: &mut Vec<u8>) -> Option<()> {
    put(code, SET[condition_named(condition)?], &[register(destination, 1)], 0)?;
    put(code, Movzx_r32_rm8, &[register(destination, 4), register(destination, 1)], 0)
}

fn put(code: &mut Vec<u8>, instruction: Code, arguments: &[Argument], prefixes: u8) -> Option<()> {
    let mut encoder = Encoder::new(64);
    encoder.encode(&describe(instruction, arguments, prefixes), 0).ok()?;
    code.extend(encoder.take_buffer());
    Some(())
}

fn encode(statement: &Statement, code: &mut Vec<u8>) -> Option<()> {
    let mnemonic = statement.mnemonic.as_str();
    if let Some(&(_, bare)) = BARE.iter().find(|&&(name, _)| name == mnemonic) {
        return statement.arguments.is_empty().then(|| put(code, bare, &[], 0))?;
    }
    if let "lock" | "rep" = mnemonic {
        code.push(if mnemonic == "lock" { LOCK_PREFIX } else { REPEAT_PREFIX });
        return statement.after_prefix().map_or(Some(()), |rest| encode(&rest, code));
    }
    if mnemonic == ".byte" {
        // Headers spell out instructions that old assemblers lacked.
        let bytes: Vec<u8> =
            statement.arguments.iter().map(|byte| parse_integer(byte)?.try_into().ok()).collect::<Option<_>>()?;
        let is_known = |decoded: iced_x86::Instruction| BARE.iter().any(|&(_, bare)| bare == decoded.code());
        return Decoder::new(64, &bytes, DecoderOptions::NONE).into_iter().all(is_known).then(|| code.extend(&bytes));
    }
    let mut arguments: Vec<Parsed> =
        statement.arguments.iter().map(|argument| parse(statement, argument)).collect::<Option<_>>()?;
    if statement.intel_syntax {
        return instruction(code, mnemonic, None, &arguments);
    }
    arguments.reverse();
    let suffixed =
        |(suffix, width): (char, u8)| instruction(code, mnemonic.strip_suffix(suffix)?, Some(width), &arguments);
    let by_suffix = [('b', 1), ('w', 2), ('l', 4), ('q', 8)].into_iter().find_map(suffixed);
    by_suffix.or_else(|| instruction(code, mnemonic, None, &arguments))
}

fn parse<'t>(statement: &Statement<'t>, text: &'t str) -> Option<Parsed> {
    if let Some((bound, modifier)) = statement.operand(text) {
        let width = |natural: u8| {
            ["", "b", "w", "k", "q"].iter().position(|&it| it == modifier).map(|place| [natural, 1, 2, 4, 8][place])
        };
        return match bound {
            Bound::Register(register, natural) if register.class() == Class::Integer => {
                Some(Parsed::Register(register, width(natural)?))
            }
            Bound::Memory(base, size) => Some(Parsed::Memory(Memory::at(base, 0), Some(width(size)?), 0)),
            Bound::Constant(constant) => width(0).map(|_| Parsed::Constant(constant)),
            _ => None,
        };
    }
    let (constant, name, brackets) = match statement.intel_syntax {
        true => (Some(text), Some(text), ['[', ']']),
        false => (text.strip_prefix("$$"), text.strip_prefix('%'), ['(', ')']),
    };
    if let Some(constant) = constant.and_then(parse_integer) {
        return Some(Parsed::Constant(constant));
    }
    if let Some((register, width @ 1..=8)) = name.and_then(register_named) {
        return Some(Parsed::Register(register, width));
    }
    if let Some(offset) = name.and_then(|name| name.trim_start_matches("qword ptr ").strip_prefix("fs:")) {
        let displacement = parse_integer(offset.trim_matches(['[', ']']))?.try_into().ok()?;
        return Some(Parsed::Memory(Memory { displacement, ..Memory::ABSOLUTE }, None, THREAD_SEGMENT));
    }
    let (displacement, base) = text.strip_suffix(brackets[1])?.split_once(brackets[0])?;
    let displacement = if displacement.is_empty() { 0 } else { parse_integer(displacement)?.try_into().ok()? };
    let Parsed::Register(base, 8) = parse(statement, base.trim())? else { return None };
    Some(Parsed::Memory(Memory::at(base, displacement), None, 0))
}

/// Encodes an integer instruction whose arguments are in Intel's order. Appends nothing if it fails.
fn instruction(code: &mut Vec<u8>, name: &str, suffix: Option<u8>, arguments: &[Parsed]) -> Option<()> {
    use Parsed::{Constant, Memory as InMemory, Register as InRegister};
    let width = match arguments {
        [InRegister(_, width), ..] => *width,
        [InMemory(_, size, _)] | [InMemory(_, size, _), Constant(_)] => suffix.or(*size)?,
        [_, InRegister(_, width), ..] => *width,
        _ => return None,
    };
    let is_shift = shift_named(name).is_some();
    let agrees = |argument: &Parsed| !matches!(argument, InRegister(_, other) if *other != width && !is_shift);
    let writes_stack_pointer =
        matches!(arguments, [InRegister(RSP, _), ..]) || name == "xchg" && matches!(arguments, [_, InRegister(RSP, _)]);
    if !matches!(width, 1 | 2 | 4 | 8)
        || suffix.is_some_and(|it| it != width)
        || !arguments.iter().all(agrees)
        || writes_stack_pointer
    {
        return None;
    }
    let wide_only = |narrow: Code, wide: Code| (width >= 4).then(|| by_width(width, narrow, wide));
    let mut immediate_kind = OpKind::Immediate8;
    let chosen = match (name, arguments) {
        ("bswap", [InRegister(..)]) => wide_only(Bswap_r32, Bswap_r64)?,
        (_, [_]) if width == 1 && name.starts_with("set") => SET[condition_named(&name[3..])?],
        (_, [_]) => unary_named(name)?.of(width),
        (_, [_, Constant(0..=63)]) if is_shift => shift_named(name)?.by_immediate.of(width),
        (_, [_, InRegister(Register(1), 1)]) if is_shift => shift_named(name)?.by_cl.of(width),
        (_, [_, Constant(constant)]) => {
            let fits =
                i32::try_from(*constant).ok().filter(|_| width >= 4 || constant.unsigned_abs() < 1 << (8 * width - 1));
            let sized = match name {
                "mov" => super::super::forms::plain(STORE_IMMEDIATE.of(width)).with_sized(fits?, width, false),
                _ => with_immediate(Form::Plain, arithmetic_named(name)?, width, fits?),
            };
            immediate_kind = sized.immediate_kind()?;
            sized.x86_code()
        }
        ("mov", [_, InRegister(..)]) => STORE.of(width),
        ("xchg", [_, InRegister(..)]) => EXCHANGE.of(width),
        ("xchg", [register @ InRegister(..), memory @ InMemory(..)]) => {
            return instruction(code, name, suffix, &[*memory, *register]);
        }
        ("xadd", [_, InRegister(..)]) => EXCHANGE_ADD.of(width),
        ("cmpxchg", [_, InRegister(..)]) => COMPARE_EXCHANGE.of(width),
        ("test", [_, InRegister(..)]) => TEST.of(width),
        (_, [InMemory(..), InRegister(..)]) => arithmetic_named(name)?.to_memory.of(width),
        (_, [InRegister(..), _]) => match name {
            "mov" => wide_only(Mov_r32_rm32, Mov_r64_rm64)?,
            "imul" => wide_only(Imul_r32_rm32, Imul_r64_rm64)?,
            "bsf" => wide_only(Bsf_r32_rm32, Bsf_r64_rm64)?,
            "bsr" => wide_only(Bsr_r32_rm32, Bsr_r64_rm64)?,
            _ if name.starts_with("cmov") => {
                condition_named(&name[4..]).and_then(|it| wide_only(MOVE_IF_32[it], MOVE_IF_64[it]))?
            }
            _ => arithmetic_named(name)?.from_memory.of(width),
        },
        _ => return None,
    };
    let mut prefixes: u8 = 0;
    let convert = |argument: &Parsed| match *argument {
        InRegister(location, width) => register(location, width),
        Constant(constant) => Argument::Immediate(immediate_kind, constant),
        InMemory(memory, _, own) => {
            prefixes |= own;
            Argument::Memory(memory)
        }
    };
    let converted: Vec<Argument> = arguments.iter().map(convert).collect();
    put(code, chosen, &converted, prefixes)
}

fn arithmetic_named(name: &str) -> Option<&'static Arithmetic> {
    let names = ["add", "adc", "sub", "sbb", "and", "or", "xor", "cmp"];
    Some(
        [&ADD, &ADD_CARRY, &SUBTRACT, &SUBTRACT_BORROW, &AND, &OR, &XOR, &COMPARE]
            [names.iter().position(|&it| it == name)?],
    )
}

fn shift_named(name: &str) -> Option<&'static Shift> {
    let names = ["shl", "shr", "sar", "rol", "ror"];
    Some(
        [&SHIFT_LEFT, &SHIFT_RIGHT, &SHIFT_RIGHT_SIGNED, &ROTATE_LEFT, &ROTATE_RIGHT]
            [names.iter().position(|&it| it == name)?],
    )
}

fn unary_named(name: &str) -> Option<&'static BySize> {
    let names = ["mul", "imul", "div", "idiv", "not", "neg", "inc", "dec"];
    let codes = [&MULTIPLY_FULL, &MULTIPLY_FULL_SIGNED, &DIVIDE, &DIVIDE_SIGNED, &NOT, &NEGATE, &INCREMENT, &DECREMENT];
    Some(codes[names.iter().position(|&it| it == name)?])
}
