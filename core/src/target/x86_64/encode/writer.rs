//! Encodes one instruction, and records the relocation of its address.

use iced_x86::{Code, Encoder, OpKind, Register as Named};

use super::super::forms::{BASE, Condition, INDEX, LOCK, OTHER_SEGMENT, REPEAT, SHIFT_MASK, THREAD_SEGMENT};
use super::super::vex;
use super::branches;
use super::recipe::{Encoded, Recipe};
use crate::codegen::context::Capabilities;
use crate::codegen::emit::Emitter;
use crate::codegen::machine::{Anchor, Class, Instruction, Operand, Register};
use crate::image::{FixupKind, RelocationTarget};
use crate::target::x86_64::catalogue::CodeInfo;

pub struct Writer<'w, 'a> {
    pub emitter: &'w mut Emitter<'a>,
}

#[derive(Clone, Copy)]
pub enum Argument {
    Register(Named),
    Memory(Memory),
    Immediate(OpKind, i64),
    /// The implied memory operand of `maskmovdqu`.
    AtRdi,
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub base: Named,
    pub index: Named,
    pub shift: u8,
    /// With a relocation, the addend.
    pub displacement: i32,
    pub relocation: Option<(FixupKind, RelocationTarget)>,
}

impl Memory {
    pub const ABSOLUTE: Memory =
        Memory { base: Named::None, index: Named::None, shift: 0, displacement: 0, relocation: None };

    #[inline]
    pub fn at(base: Register, displacement: i32) -> Memory {
        Memory { base: named(base, 8), displacement, ..Memory::ABSOLUTE }
    }

    pub fn relative(kind: FixupKind, target: RelocationTarget, displacement: i32) -> Memory {
        Memory { base: Named::RIP, displacement, relocation: Some((kind, target)), ..Memory::ABSOLUTE }
    }

    pub fn plus(self, bytes: i32) -> Memory {
        Memory { displacement: self.displacement + bytes, ..self }
    }
}

/// iced-x86's name for a register at a width.
#[inline]
pub fn named(register: Register, width: u8) -> Named {
    let number = u32::from(register.number());
    match (register.class(), width) {
        (Class::Float, 32) => Named::YMM0 + number,
        (Class::Float, 64) => Named::ZMM0 + number,
        (Class::Float, _) => Named::XMM0 + number,
        // The four high-byte registers come between.
        (_, 1) => Named::AL + if number < 4 { number } else { number + 4 },
        (_, 2) => Named::AX + number,
        (_, 4) => Named::EAX + number,
        _ => Named::RAX + number,
    }
}

#[inline]
pub fn register(register: Register, width: u8) -> Argument {
    Argument::Register(named(register, width))
}

impl Writer<'_, '_> {
    #[inline]
    pub fn put(&mut self, code: Code, arguments: &[Argument]) {
        self.put_prefixed(code, arguments, 0);
    }

    /// The form that an SSE instruction takes in a function with AVX.
    #[inline]
    pub fn vex_form(&self, code: Code, names_memory: bool) -> Option<Code> {
        let applies =
            self.emitter.context.can(Capabilities::WIDE_VECTORS) && code.encoding() == iced_x86::EncodingKind::Legacy;
        applies.then(|| vex::of(code, names_memory))?
    }

    #[inline]
    pub fn put_prefixed(&mut self, code: Code, arguments: &[Argument], prefixes: u8) {
        if !self.emitter.context.can(Capabilities::WIDE_VECTORS) {
            return self.encode(code, arguments, prefixes);
        }
        match self.vex_form(code, arguments.iter().any(|it| matches!(it, Argument::Memory(_)))) {
            // What SSE overwrites is the first source too.
            Some(vex) if CodeInfo::of(vex).operands().len() > arguments.len() => {
                self.encode(vex, &[&arguments[..1], arguments].concat(), prefixes)
            }
            vex => self.encode(vex.unwrap_or(code), arguments, prefixes),
        }
    }

    fn encode(&mut self, code: Code, arguments: &[Argument], prefixes: u8) {
        let encoded = match Recipe::of(code) {
            Some(recipe) if prefixes & REPEAT == 0 => recipe.encode(arguments, prefixes),
            _ => by_iced(code, arguments, prefixes),
        };
        debug_assert_eq!(encoded.bytes(), by_iced(code, arguments, prefixes).bytes(), "{code:?}");
        let start = self.emitter.offset();
        encoded.append_to(self.emitter.code());
        for argument in arguments {
            let &Argument::Memory(Memory { base, displacement, relocation: Some((kind, target)), .. }) = argument
            else {
                continue;
            };
            let (length, field) = (encoded.bytes().len(), encoded.displacement_offset);
            let to_end = if base == Named::RIP { (length - field) as i32 } else { 0 };
            self.emitter.relocate(start + field as u32, kind, target, displacement - to_end);
        }
    }

    /// The address of an anchor.
    #[inline]
    pub fn anchored(&self, anchor: Anchor, displacement: i32) -> Memory {
        match Emitter::relocation_target(anchor) {
            Some(target) => Memory::relative(FixupKind::X86Relative, target, displacement),
            None => {
                let (base, offset) = self.emitter.locate(anchor);
                Memory::at(base, offset + displacement)
            }
        }
    }

    /// Splits the address off a target instruction's operands.
    #[inline]
    pub fn address<'o>(&self, instruction: &Instruction, mut operands: &'o [Operand]) -> (Memory, &'o [Operand]) {
        let mut memory = match instruction.anchor {
            Anchor::None => Memory { displacement: instruction.displacement, ..Memory::ABSOLUTE },
            anchor => self.anchored(anchor, instruction.displacement),
        };
        if instruction.flags.contains(INDEX)
            && let [rest @ .., index] = operands
        {
            (memory.index, memory.shift, operands) = (named(index.location, 8), instruction.scale & SHIFT_MASK, rest);
        }
        if instruction.flags.contains(BASE)
            && let [rest @ .., base] = operands
        {
            (memory.base, operands) = (named(base.location, 8), rest);
        }
        (memory, operands)
    }

    /// An operand's register, or its spill slot.
    #[inline]
    pub fn argument(&self, instruction: &Instruction, operand: &Operand) -> Argument {
        match operand.location {
            Register::MEMORY => Argument::Memory(self.anchored(instruction.anchor, 0)),
            location => register(location, operand.width),
        }
    }

    /// Writes `body` so that it runs only when `condition` does not hold. It must be short.
    pub fn skip_if(&mut self, condition: Condition, body: impl FnOnce(&mut Self)) {
        let (start, size) = (self.emitter.code().len(), branches::size(Some(condition), 0).unwrap_or(0));
        self.emitter.code().resize(start + size as usize, 0);
        body(self);
        let (code, mut branch) = (self.emitter.code(), Vec::new());
        branches::write(&mut branch, Some(condition), (code.len() - start) as i64, size);
        code[start..][..branch.len()].copy_from_slice(&branch);
    }

    /// A short branch back to an offset within the same instruction or step.
    pub fn repeat_from(&mut self, start: u32, condition: Option<Condition>) {
        let distance = i64::from(start) - i64::from(self.emitter.offset());
        branches::write(self.emitter.code(), condition, distance, 2);
    }
}

/// For the instructions that have no recipe. A relocated displacement is left zero.
#[inline(never)]
pub fn by_iced(code: Code, arguments: &[Argument], prefixes: u8) -> Encoded {
    let mut encoder = Encoder::try_with_capacity(64, 16).expect("64 is a valid width");
    let instruction = describe(code, arguments, prefixes);
    encoder.encode(&instruction, 0).unwrap_or_else(|error| panic!("cannot encode {code:?}: {error}"));
    let (field, mut bytes) = (encoder.get_constant_offsets().displacement_offset(), encoder.take_buffer());
    if arguments.iter().any(|it| matches!(it, Argument::Memory(Memory { relocation: Some(_), .. }))) {
        bytes[field..][..4].fill(0);
    }
    Encoded::new(&bytes, field)
}

fn describe(code: Code, arguments: &[Argument], prefixes: u8) -> iced_x86::Instruction {
    let mut instruction = iced_x86::Instruction::default();
    instruction.set_code(code);
    for (place, argument) in (0u32..).zip(arguments) {
        match argument {
            &Argument::Register(register) => instruction.set_op_register(place, register),
            &Argument::Immediate(kind, immediate) => {
                instruction.set_op_kind(place, kind);
                instruction.set_immediate_i64(place, immediate);
            }
            Argument::AtRdi => instruction.set_op_kind(place, OpKind::MemorySegRDI),
            Argument::Memory(memory) => {
                instruction.set_op_kind(place, OpKind::Memory);
                set_memory(&mut instruction, memory);
            }
        }
    }
    if prefixes & (LOCK | REPEAT | THREAD_SEGMENT) != 0 {
        set_prefixes(&mut instruction, prefixes);
    }
    instruction
}

#[inline]
fn set_memory(instruction: &mut iced_x86::Instruction, memory: &Memory) {
    instruction.set_memory_base(memory.base);
    instruction.set_memory_index(memory.index);
    instruction.set_memory_index_scale(1 << memory.shift);
    if memory.relocation.is_some() || memory.base == Named::None {
        instruction.set_memory_displ_size(8);
    } else {
        // Asked for one byte, the encoder takes four where it must.
        instruction.set_memory_displ_size(u32::from(memory.displacement != 0));
    }
    if memory.relocation.is_none() {
        instruction.set_memory_displacement64(i64::from(memory.displacement) as u64);
    }
}

#[cold]
fn set_prefixes(instruction: &mut iced_x86::Instruction, prefixes: u8) {
    instruction.set_has_lock_prefix(prefixes & LOCK != 0);
    if prefixes & OTHER_SEGMENT == OTHER_SEGMENT {
        return instruction.set_segment_prefix(Named::GS);
    }
    if prefixes & REPEAT != 0 {
        instruction.set_has_rep_prefix(true);
        instruction.set_op0_kind(OpKind::MemoryESRDI);
        instruction.set_op1_kind(OpKind::MemorySegRSI);
    }
    if prefixes & THREAD_SEGMENT != 0 {
        instruction.set_segment_prefix(Named::FS);
    }
}
