//! AArch64, through yaxpeax-arm and, for what that lacks, the assembler's table.

use smallvec::smallvec;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, Opcode, Operand as Raw, SIMDSizeCode, ShiftStyle, SizeCode};

use super::{Address, Condition, Effect, Effects, Flow, Instruction, Operand, Operation, Register};

use crate::target::aarch64::assembly;

const LINK: Register = Register(30);
const SCRATCH: Operand = Operand::Register(Register::SCRATCH);
const NOP: u32 = 0xd503_201f;
/// `str x30, [x18], #8` and `ldr x30, [x18, #-8]!`.
const SHADOW_PUSH: u32 = 0xf800_865e;
const SHADOW_POP: u32 = 0xf85f_8e5e;

fn read(bytes: &[u8]) -> Option<(u32, a64::Instruction)> {
    let word = u32::from_le_bytes(*bytes.first_chunk()?);
    let instruction = a64::InstDecoder::default().decode(&mut U8Reader::new(bytes)).ok()?;
    (instruction.opcode != Opcode::Invalid).then_some((word, instruction))
}

pub fn decode(bytes: &[u8], address: u64) -> Instruction {
    let length = bytes.len().min(4) as u8;
    let Some((word, decoded)) = read(bytes) else {
        let effects = bytes.first_chunk().and_then(|&word| newer_effects(u32::from_le_bytes(word)));
        let flow = if effects.is_some() { Flow::Next } else { Flow::Invalid };
        return Instruction { address, length, effects: effects.unwrap_or_default(), flow };
    };
    let flow = if word == NOP { Flow::Padding } else { flow(&decoded, address) };
    let effects = match flow {
        // The shadow stack gives back the return address that the frame has just restored.
        Flow::Next if word == SHADOW_PUSH || word == SHADOW_POP => smallvec![Effect::overwrite(Register(18))],
        Flow::Next if word & 0x0a00_0000 == 0x0800_0000 => memory_effects(&decoded),
        Flow::Next => {
            let mut effects = exact_effects(&decoded, address).unwrap_or_else(|| overwritten(&decoded));
            if changes_flags(decoded.opcode) && !matches!(effects[..], [Effect::Compare { .. }]) {
                effects.push(Effect::ChangeFlags);
            }
            effects
        }
        _ => Effects::new(),
    };
    Instruction { address, length, effects, flow }
}

/// For an instruction that only the assembler's table knows. None of them branches.
fn newer_effects(word: u32) -> Option<Effects> {
    let text = assembly::describe(word)?;
    // An access may write any of its data registers, and its base if it steps; anything else writes its first.
    let written = match text.split_once('[') {
        Some((data, address)) if word & 0x0a00_0000 == 0x0800_0000 && !address.contains(['!', '#']) => {
            assembly::registers_in(data).count()
        }
        _ if word & 0x0a00_0000 == 0x0800_0000 => usize::MAX,
        _ => 1,
    };
    let registers = assembly::registers_in(&text).take(written);
    let overwritten =
        registers.map(|(is_vector, number)| Effect::overwrite(Register(64 * u8::from(is_vector) + number)));
    Some(overwritten.chain([Effect::ChangeFlags]).collect())
}

pub fn format(bytes: &[u8], address: u64) -> (usize, String) {
    let Some((_, decoded)) = read(bytes) else {
        return match bytes.first_chunk() {
            Some(&word) => {
                let word = u32::from_le_bytes(word);
                (4, assembly::describe(word).unwrap_or_else(|| format!(".inst {word:#010x}")))
            }
            None => (bytes.len(), "(cut short)".into()),
        };
    };
    let text = decoded.to_string();
    match (text.split_once('$'), relative_target(&decoded, address)) {
        (Some((before, _)), Some(target)) => (4, format!("{before}{target:#x}")),
        _ => (4, text),
    }
}

fn relative_target(instruction: &a64::Instruction, address: u64) -> Option<u64> {
    let origin = if instruction.opcode == Opcode::ADRP { address & !0xfff } else { address };
    instruction.operands.iter().find_map(|operand| match operand {
        Raw::PCOffset(offset) => Some(origin.wrapping_add_signed(*offset)),
        _ => None,
    })
}

fn flow(instruction: &a64::Instruction, address: u64) -> Flow {
    use Opcode::*;
    let target = relative_target(instruction, address).unwrap_or(address);
    let first = &instruction.operands[0];
    match instruction.opcode {
        B => Flow::Jump(Operand::Constant(target)),
        BL => Flow::Call(Operand::Constant(target)),
        BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::Jump(value(first)),
        BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::Call(value(first)),
        RET => Flow::Return { through: Some(register(first).unwrap_or(LINK)), pops: 0 },
        RETAA | RETAB | RETAASPPC | RETABSPPC | RETAASPPCR | RETABSPPCR => {
            Flow::Return { through: Some(LINK), pops: 0 }
        }
        CBZ | CBNZ | TBZ | TBNZ => Flow::Branch { target, condition: Condition::Other },
        Bcc(code) | BCcc(code) => {
            let condition = match code {
                0 => Condition::Equal,
                1 => Condition::NotEqual,
                2 => Condition::AtLeast,
                3 => Condition::Below,
                8 => Condition::Above,
                9 => Condition::AtMost,
                _ => Condition::Other,
            };
            Flow::Branch { target, condition }
        }
        UDF | BRK | HLT | ERET | ERETAA | ERETAB | DRPS => Flow::Trap,
        _ => Flow::Next,
    }
}

/// The registers that an operand names. The zero register is none.
fn registers(operand: &Raw) -> impl Iterator<Item = Register> {
    let (bank, first, count): (u8, u16, u8) = match *operand {
        Raw::Register(_, 31) => (0, 0, 0),
        Raw::Register(_, number) | Raw::RegisterOrSP(_, number) => (0, number, 1),
        Raw::RegisterPair(_, number) => (0, number, if number < 30 { 2 } else { 1 }),
        Raw::SIMDRegister(_, number)
        | Raw::SIMDRegisterElements(_, number, _)
        | Raw::SIMDRegisterElementsLane(_, number, ..)
        | Raw::SIMDRegisterElementsMultipleLane(_, number, ..) => (64, number, 1),
        Raw::SIMDRegisterGroup(_, number, _, count) | Raw::SIMDRegisterGroupLane(number, _, count, _) => {
            (64, number, count)
        }
        _ => (0, 0, 0),
    };
    (0..count).map(move |step| Register(bank + (first as u8 + step) % 32))
}

fn register(operand: &Raw) -> Option<Register> {
    registers(operand).next()
}

/// The size in bytes of a whole register operand.
fn width(operand: &Raw) -> Option<u8> {
    match *operand {
        Raw::Register(size, _) | Raw::RegisterOrSP(size, _) => Some(if size == SizeCode::X { 8 } else { 4 }),
        Raw::SIMDRegister(size, _) | Raw::SIMDRegisterElements(size, ..) => Some(match size {
            SIMDSizeCode::B => 1,
            SIMDSizeCode::H => 2,
            SIMDSizeCode::S => 4,
            SIMDSizeCode::D => 8,
            SIMDSizeCode::Q => 16,
        }),
        _ => None,
    }
}

fn value(operand: &Raw) -> Operand {
    match *operand {
        Raw::Register(_, 31) | Raw::RegShift(_, _, _, 31) => Operand::Constant(0),
        Raw::Immediate(constant) => Operand::Constant(constant.into()),
        Raw::Imm64(constant) => Operand::Constant(constant),
        Raw::ImmShift(constant, shift) => Operand::Constant(u64::from(constant) << shift),
        Raw::RegShift(ShiftStyle::LSL | ShiftStyle::UXTX, 0, _, number) => Operand::Register(Register(number as u8)),
        _ if width(operand).is_some() => register(operand).map_or(Operand::Unknown, Operand::Register),
        _ => Operand::Unknown,
    }
}

/// The value of a last operand, which may be extended and shifted first.
fn shifted_value(operand: &Raw, effects: &mut Effects) -> Operand {
    let (Raw::RegShift(style, amount, _, number), Operand::Unknown) = (*operand, value(operand)) else {
        return value(operand);
    };
    let (bytes, signed) = match style {
        ShiftStyle::LSL | ShiftStyle::UXTX | ShiftStyle::SXTX => (8, false),
        ShiftStyle::UXTB | ShiftStyle::SXTB => (1, style == ShiftStyle::SXTB),
        ShiftStyle::UXTH | ShiftStyle::SXTH => (2, style == ShiftStyle::SXTH),
        ShiftStyle::UXTW | ShiftStyle::SXTW => (4, style == ShiftStyle::SXTW),
        ShiftStyle::LSR | ShiftStyle::ASR | ShiftStyle::ROR => return Operand::Unknown,
    };
    let (to, right) = (Register::SCRATCH, Operand::Constant(amount.into()));
    effects.push(Effect::Extend { to, from: Operand::Register(Register(number as u8)), bytes, signed });
    effects.push(Effect::Compute { to, operation: Operation::ShiftLeft, left: SCRATCH, right });
    SCRATCH
}

fn changes_flags(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, ADDS | SUBS | ANDS | BICS | ADCS | SBCS | SUBPS | FJCVTZS | MSR) || only_changes_flags(opcode)
}

fn only_changes_flags(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, CCMP | CCMN | FCMP | FCMPE | FCCMP | FCCMPE | SETF8 | SETF16 | RMIF)
}

fn overwritten(instruction: &a64::Instruction) -> Effects {
    match instruction.opcode {
        Opcode::SVC => smallvec![Effect::overwrite(Register(0))],
        Opcode::MSR | Opcode::SYS(_) => Effects::new(),
        opcode if only_changes_flags(opcode) => Effects::new(),
        _ => registers(&instruction.operands[0]).map(Effect::overwrite).collect(),
    }
}

fn exact_effects(instruction: &a64::Instruction, address: u64) -> Option<Effects> {
    use Opcode::*;
    let [first, second, third, fourth] = &instruction.operands;
    let mut effects = Effects::new();
    let Some(to) = register(first) else {
        let left = register(second).filter(|_| instruction.opcode == SUBS)?;
        return Some(smallvec![Effect::Compare { left, right: value(third) }]);
    };
    let is_integer = to.0 < 32;
    let copy = |from: Operand| Effect::Copy { to, from };
    let compute = |operation: Operation, left: Operand, right: Operand| Effect::Compute { to, operation, left, right };
    let effect = match (instruction.opcode, *second) {
        // A signed pointer is still the same return address.
        (PACIA | PACIB | AUTIA | AUTIB | XPACI, _) => return Some(effects),
        (ADR | ADRP, _) => copy(Operand::Constant(relative_target(instruction, address)?)),
        (MOVZ, _) => copy(value(second)),
        (MOVN, Raw::ImmShift(constant, shift)) => copy(Operand::Constant(!(u64::from(constant) << shift))),
        (MOVK, Raw::ImmShift(_, shift)) => {
            effects.push(compute(Operation::And, Operand::Register(to), Operand::Constant(!(0xffff << shift))));
            compute(Operation::Or, Operand::Register(to), value(second))
        }
        (ORR, Raw::Register(_, 31)) => copy(value(third)),
        (ORR, _) if second == third => copy(value(second)),
        (FMOV, _) if width(first) == Some(8) && width(second) == Some(8) => copy(value(second)),
        (ADD, _) if is_integer => compute(Operation::Add, value(second), shifted_value(third, &mut effects)),
        (SUB, _) if is_integer => compute(Operation::Subtract, value(second), shifted_value(third, &mut effects)),
        (AND, _) if is_integer => compute(Operation::And, value(second), value(third)),
        (SBFM | UBFM, _) => match (*third, *fourth) {
            (Raw::Immediate(0), Raw::Immediate(top @ (7 | 15 | 31))) => Effect::Extend {
                to,
                from: value(second),
                bytes: (top as u8 + 1) / 8,
                signed: instruction.opcode == SBFM,
            },
            _ => return None,
        },
        _ => return None,
    };
    effects.push(effect);
    if width(first) == Some(4) {
        effects.push(Effect::Extend { to, from: Operand::Register(to), bytes: 4, signed: false });
    }
    Some(effects)
}

/// The address that an operand names, and its update of the base register.
fn addressing(operand: &Raw) -> Option<(Address, Option<Effect>)> {
    let named = |number: u16| Register(number as u8);
    Some(match *operand {
        Raw::RegPreIndex(base, offset, writes_back) => {
            (Address::at(named(base), offset.into()), writes_back.then(|| Effect::advance(named(base), offset.into())))
        }
        Raw::RegPostIndex(base, step) => (Address::at(named(base), 0), Some(Effect::advance(named(base), step.into()))),
        Raw::RegPostIndexReg(base, _) => (Address::at(named(base), 0), Some(Effect::overwrite(named(base)))),
        Raw::RegRegOffset(base, index, _, _, shift) => {
            (Address { index: (index != 31).then(|| named(index)), shift, ..Address::at(named(base), 0) }, None)
        }
        _ => return None,
    })
}

fn memory_effects(instruction: &a64::Instruction) -> Effects {
    use Opcode::*;
    let operands = &instruction.operands;
    let Some((count, (mut address, update))) = (0..4).find_map(|index| Some((index, addressing(&operands[index])?)))
    else {
        return overwritten(instruction);
    };
    let transferred = &operands[..count];
    let whole = width(&operands[0]).unwrap_or(8);
    let (is_load, bytes, signed) = match instruction.opcode {
        LDR | LDUR | LDP | LDNP => (true, whole, false),
        LDRB | LDURB => (true, 1, false),
        LDRH | LDURH => (true, 2, false),
        LDRSB | LDURSB => (true, 1, true),
        LDRSH | LDURSH => (true, 2, true),
        LDRSW | LDURSW | LDPSW => (true, 4, true),
        STR | STUR | STP | STNP | STLR => (false, whole, false),
        STRB | STURB => (false, 1, false),
        STRH | STURH => (false, 2, false),
        STRW => (false, 4, false),
        opcode => {
            return loaded_operands(opcode, transferred)
                .flat_map(registers)
                .map(Effect::overwrite)
                .chain(update)
                .collect();
        }
    };
    let mut effects = Effects::new();
    if is_load && count == 2 && value(&operands[0]) == address.base {
        effects.push(Effect::Copy { to: Register::SCRATCH, from: address.base });
        address.base = SCRATCH;
    }
    for operand in transferred {
        effects.extend(match is_load {
            true => register(operand).map(|to| Effect::Load { to, address, bytes, signed }),
            false => Some(Effect::Store { from: value(operand), address, bytes: bytes.into() }),
        });
        address.offset += i64::from(bytes);
    }
    effects.extend(update);
    effects
}

/// The operands that an atomic, exclusive, tag or structure access writes.
fn loaded_operands(opcode: Opcode, operands: &[Raw]) -> impl Iterator<Item = &Raw> {
    use Opcode::*;
    let (skipped, taken) = match opcode {
        ST1 | ST2 | ST3 | ST4 | STLRB | STLRH | STLLR | STLLRB | STLLRH | STTR | STTRB | STTRH | STLUR | STLURB
        | STLURH | STG | STZG | ST2G | STZ2G | STGM | STZGM => (0, 0),
        LDXP | LDAXP => (0, 2),
        STXR | STXRB | STXRH | STXP | STLXR | STLXRB | STLXRH | STLXP | CAS(_) | CASB(_) | CASH(_) | CASP(_) => (0, 1),
        // A read-modify-write names its source first.
        _ => (operands.len().saturating_sub(1), 1),
    };
    operands.iter().skip(skipped).take(taken)
}
