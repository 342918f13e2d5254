//! Encodes the plain integer, SSE and VEX instructions, which are nearly all, from a table that the build takes from iced-x86.

use iced_x86::{Code, Register as Named};

use super::super::forms::{LOCK, THREAD_SEGMENT};
use super::writer::{Argument, Memory};

static RECIPES: &[Option<Recipe>] = include!(concat!(env!("OUT_DIR"), "/x86_recipes.rs"));

const REX: u8 = 0x40;
const REX_W: u8 = REX | 8;
const REX_R: u8 = REX | 4;
const REX_X: u8 = REX | 2;
const REX_B: u8 = REX | 1;
/// In ModRM's `rm` field, says that a SIB byte follows. In that byte's index field, says that there is none.
const SIB: u8 = 4;
/// As a base with no displacement, says that there is a long displacement and no base.
const NO_BASE: u8 = 5;

pub struct Recipe {
    /// The operand-size or mandatory prefix, or 0.
    prefix: u8,
    is_wide: bool,
    /// With a VEX prefix, its bit L.
    vex_length: Option<u8>,
    map: Map,
    opcode: u8,
    /// The part of the opcode that stands in ModRM's `reg` field.
    digit: u8,
    places: [Place; 4],
}

/// The opcode map, by its number of bytes.
#[derive(Clone, Copy)]
enum Map {
    One,
    Two,
    Three38,
    Three3A,
}

/// Where an operand is encoded.
#[derive(Clone, Copy)]
enum Place {
    Implied,
    Reg,
    Rm,
    Opcode,
    Vex,
    /// A register in the high half of a byte that ends the instruction.
    LastByte,
    Immediate8,
    Immediate16,
    Immediate32,
    Immediate64,
}

/// An instruction's bytes.
#[derive(Default)]
pub struct Encoded {
    /// Room for the longest instruction, and for writing a whole `u64` of which only a part counts.
    bytes: [u8; 24],
    length: usize,
    pub displacement_offset: usize,
}

impl Encoded {
    pub fn new(bytes: &[u8], displacement_offset: usize) -> Encoded {
        let mut encoded = Encoded { length: bytes.len(), displacement_offset, ..Encoded::default() };
        encoded.bytes[..bytes.len()].copy_from_slice(bytes);
        encoded
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    #[inline]
    pub fn append_to(&self, code: &mut Vec<u8>) {
        // A copy of fixed length needs no call.
        let end = code.len() + self.length;
        code.extend_from_slice(&self.bytes[..16]);
        code.truncate(end);
    }

    #[inline]
    fn push(&mut self, value: u64, size: usize) {
        self.bytes[self.length..][..8].copy_from_slice(&value.to_le_bytes());
        self.length += size;
    }

    #[inline]
    fn push_fields(&mut self, top: u8, middle: u8, bottom: u8) {
        self.push((top << 6 | (middle & 7) << 3 | bottom & 7).into(), 1);
    }

    #[inline]
    fn push_address(&mut self, reg: u8, memory: &Memory) {
        let index = if memory.index == Named::None { SIB } else { number(memory.index) };
        let mut size = 4;
        match memory.base {
            Named::RIP => self.push_fields(0, reg, NO_BASE),
            Named::None => {
                self.push_fields(0, reg, SIB);
                self.push_fields(memory.shift, index, NO_BASE);
            }
            base => {
                let (base, mode) = (number(base) & 7, memory.displacement_mode(number(base) & 7 == NO_BASE));
                size = [0, 1, 4][usize::from(mode)];
                if memory.index == Named::None && base != SIB {
                    self.push_fields(mode, reg, base);
                } else {
                    self.push_fields(mode, reg, SIB);
                    self.push_fields(memory.shift, index, base);
                }
            }
        }
        self.displacement_offset = self.length;
        self.push(if memory.relocation.is_some() { 0 } else { memory.displacement as u64 }, size);
    }
}

impl Memory {
    /// ModRM's `mod` field: no displacement, one byte or four.
    #[inline]
    fn displacement_mode(&self, needs_one: bool) -> u8 {
        match self.displacement {
            _ if self.relocation.is_some() => 2,
            0 if !needs_one => 0,
            -128..=127 => 1,
            _ => 2,
        }
    }
}

#[inline]
fn number(register: Named) -> u8 {
    register.full_register().number() as u8
}

/// The REX prefix that a register needs, where `extension` holds its fourth bit.
#[inline]
fn rex_for(register: Named, extension: u8) -> u8 {
    match register {
        Named::None | Named::RIP => 0,
        Named::SPL | Named::BPL | Named::SIL | Named::DIL => REX,
        _ if number(register) >= 8 => extension,
        _ => 0,
    }
}

impl Recipe {
    #[inline]
    pub fn of(code: Code) -> Option<&'static Recipe> {
        RECIPES[code as usize].as_ref()
    }

    /// A relocated displacement is left zero.
    #[inline]
    pub fn encode(&self, arguments: &[Argument], prefixes: u8) -> Encoded {
        let (mut rex, mut opcode, mut reg) = (if self.is_wide { REX_W } else { 0 }, self.opcode, self.digit);
        let (mut rm, mut in_vex): (Option<&Argument>, u8) = (None, 0);
        for (place, argument) in self.places.iter().zip(arguments) {
            match (place, argument) {
                (Place::Reg, &Argument::Register(register)) => {
                    (reg, rex) = (number(register), rex | rex_for(register, REX_R));
                }
                (Place::Opcode, &Argument::Register(register)) => {
                    (opcode, rex) = (opcode | number(register) & 7, rex | rex_for(register, REX_B));
                }
                (Place::Rm, &Argument::Register(register)) => {
                    (rm, rex) = (Some(argument), rex | rex_for(register, REX_B))
                }
                (Place::Rm, Argument::Memory(memory)) => {
                    (rm, rex) = (Some(argument), rex | rex_for(memory.base, REX_B) | rex_for(memory.index, REX_X));
                }
                (Place::Vex, &Argument::Register(register)) => in_vex = number(register),
                (Place::Reg | Place::Opcode | Place::Rm | Place::Vex, _) => {
                    panic!("an operand does not fit its instruction")
                }
                _ => {}
            }
        }

        let mut out = Encoded::default();
        if prefixes & (THREAD_SEGMENT | LOCK) != 0 {
            out.push(0x64, usize::from(prefixes & THREAD_SEGMENT != 0));
            out.push(0xf0, usize::from(prefixes & LOCK != 0));
        }
        match self.vex_length {
            Some(length) => self.push_vex(&mut out, rex, in_vex, length),
            None => self.push_prefixes(&mut out, rex),
        }
        out.push(opcode.into(), 1);
        match rm {
            Some(&Argument::Register(register)) => out.push_fields(3, reg, number(register)),
            Some(Argument::Memory(memory)) => out.push_address(reg, memory),
            _ => {}
        }
        for (place, argument) in self.places.iter().zip(arguments) {
            let immediate = match (place, argument) {
                (_, &Argument::Immediate(_, immediate)) => immediate,
                (Place::LastByte, &Argument::Register(register)) => (number(register) << 4).into(),
                _ => continue,
            };
            let size = match place {
                Place::Immediate8 | Place::LastByte => 1,
                Place::Immediate16 => 2,
                Place::Immediate32 => 4,
                Place::Immediate64 => 8,
                _ => 0,
            };
            out.push(immediate as u64, size);
        }
        out
    }

    #[inline]
    fn push_prefixes(&self, out: &mut Encoded, rex: u8) {
        out.push(self.prefix.into(), usize::from(self.prefix != 0));
        out.push(rex.into(), usize::from(rex != 0));
        match self.map {
            Map::One => {}
            Map::Two => out.push(0x0f, 1),
            Map::Three38 => out.push(0x380f, 2),
            Map::Three3A => out.push(0x3a0f, 2),
        }
    }

    /// It holds the mandatory prefix and the map, and the register and REX's extensions inverted.
    fn push_vex(&self, out: &mut Encoded, rex: u8, register: u8, length: u8) {
        let prefix = [0x66, 0xf3, 0xf2].iter().position(|&it| it == self.prefix).map_or(0, |place| place as u8 + 1);
        let (extensions, last) = ((!rex & 7) << 5, (!register & 15) << 3 | length << 2 | prefix);
        let bytes = match self.map {
            Map::Two if rex | REX_R == REX_R => &[0xc5, extensions & 0x80 | last][..],
            map => &[0xc4, extensions | map as u8, u8::from(self.is_wide) << 7 | last],
        };
        bytes.iter().for_each(|&byte| out.push(byte.into(), 1));
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::{OpCodeOperandKind as Kind, OpKind};

    use super::super::writer::{by_iced, register};
    use super::*;
    use crate::codegen::machine::Register;

    fn memory(random: &mut fastrand::Rng) -> Argument {
        let mut pick = || if random.u8(..4) == 0 { Named::None } else { Named::RAX + random.u32(..16) };
        let (base, index) = (pick(), Some(pick()).filter(|&it| it != Named::RSP).unwrap_or(Named::None));
        let shift = if index == Named::None { 0 } else { random.u8(..4) };
        let displacement = random.choice([0, 1, 127, 128, -128, -129, i32::MIN]).unwrap();
        Argument::Memory(Memory { base, index, shift, displacement, relocation: None })
    }

    fn argument(kind: Kind, random: &mut fastrand::Rng) -> Argument {
        use Kind::*;
        let (number, small) = (random.u8(..16), i64::from(random.i8(..)));
        let integer = |width| register(Register::integer(number), width);
        match kind {
            mem => memory(random),
            r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | ymm_or_mem if random.bool() => {
                memory(random)
            }
            r8_reg | r8_or_mem | r8_opcode => integer(1),
            r16_reg | r16_or_mem | r16_opcode => integer(2),
            r32_reg | r32_or_mem | r32_opcode | r32_vvvv => integer(4),
            r64_reg | r64_or_mem | r64_opcode | r64_vvvv => integer(8),
            xmm_reg | xmm_or_mem | xmm_rm | xmm_vvvv | xmm_is4 => Argument::Register(Named::XMM0 + u32::from(number)),
            ymm_reg | ymm_or_mem | ymm_rm | ymm_vvvv | ymm_is4 => Argument::Register(Named::YMM0 + u32::from(number)),
            al => Argument::Register(Named::AL),
            cl => Argument::Register(Named::CL),
            eax => Argument::Register(Named::EAX),
            rax => Argument::Register(Named::RAX),
            imm8_const_1 => Argument::Immediate(OpKind::Immediate8, 1),
            imm8 => Argument::Immediate(OpKind::Immediate8, small),
            imm8sex16 => Argument::Immediate(OpKind::Immediate8to16, small),
            imm8sex32 => Argument::Immediate(OpKind::Immediate8to32, small),
            imm8sex64 => Argument::Immediate(OpKind::Immediate8to64, small),
            imm16 => Argument::Immediate(OpKind::Immediate16, random.i16(..).into()),
            imm32 => Argument::Immediate(OpKind::Immediate32, random.i32(..).into()),
            imm32sex64 => Argument::Immediate(OpKind::Immediate32to64, random.i32(..).into()),
            imm64 => Argument::Immediate(OpKind::Immediate64, random.i64(..)),
            _ => panic!("{kind:?}"),
        }
    }

    #[test]
    fn every_recipe_gives_the_bytes_that_iced_gives() {
        let (mut random, mut count) = (fastrand::Rng::with_seed(1), 0);
        for (code, recipe) in Code::values().filter_map(|code| Some((code, Recipe::of(code)?))) {
            for _ in 0..200 {
                let kinds = code.op_code().op_kinds().iter();
                let arguments: Vec<Argument> = kinds.map(|&kind| argument(kind, &mut random)).collect();
                let lock = if code.op_code().can_use_lock_prefix() { LOCK } else { 0 };
                let prefixes = random.choice([0, 0, lock, THREAD_SEGMENT, lock | THREAD_SEGMENT]).unwrap();
                let [ours, theirs] = [recipe.encode(&arguments, prefixes), by_iced(code, &arguments, prefixes)];
                assert_eq!(ours.bytes(), theirs.bytes(), "{code:?}");
            }
            count += 1;
        }
        assert!(count > 1500, "{count}");
    }
}
