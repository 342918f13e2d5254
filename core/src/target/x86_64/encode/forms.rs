//! Maps each form's operands onto its instruction, adding the copy that a two-address instruction needs.

use iced_x86::{Code, OpKind, Register as Named};

use super::super::forms::{Condition, Form, MEMORY, MEMORY_FIRST, X86Fields, with_immediate};
use super::super::opcodes::*;
use super::super::registers::{RDX, RSP};
use super::writer::{Argument, Memory, Writer, named, register};
use crate::codegen::machine::{Class, Instruction, Operand, Register};
use crate::target::x86_64::catalogue::CodeInfo;

impl Writer<'_, '_> {
    pub fn target_instruction(&mut self, instruction: &Instruction) {
        let operands = self.emitter.function.operands(instruction);
        match instruction.x86_form() {
            Form::Plain => self.plain(instruction, None, operands),
            Form::TwoAddress => self.two_address(instruction, &operands[0], &operands[1], &operands[2..]),
            Form::Commutative => self.commutative(instruction, operands),
            Form::Add => self.add(instruction, operands),
            Form::Fused => self.fused(instruction, operands),
            Form::ClearFirst => {
                let destination = register(operands[0].location, 16);
                self.put(Code::Xorps_xmm_xmmm128, &[destination, destination]);
                self.plain(instruction, None, operands);
            }
            Form::CompareZero => match self.argument(instruction, &operands[0]) {
                memory @ Argument::Memory(_) => self.with_immediate(&COMPARE, operands[0].width, memory, 0),
                value => self.put(instruction.x86_code(), &[value, value]),
            },
            Form::SetCondition => self.set_condition(Condition::from_byte(instruction.condition), operands[0].location),
            Form::Choose => self.choose(instruction, operands),
            Form::Divide => {
                match instruction.x86_code() {
                    Code::Idiv_rm32 => self.put(Code::Cdq, &[]),
                    Code::Idiv_rm64 => self.put(Code::Cqo, &[]),
                    _ => self.put(Code::Xor_r32_rm32, &[register(RDX, 4); 2]),
                }
                self.plain(instruction, None, operands);
            }
            Form::ReadRegister => self.copy(operands[0].location, Register(instruction.immediate as u8), 8),
            Form::WriteStackPointer => self.copy(RSP, operands[0].location, 8),
            Form::AtomicLoop => self.atomic_loop(instruction, operands),
            Form::AllocateStack => self.allocate_stack(instruction, operands),
            Form::ThreadLocal => self.thread_local(instruction, operands[0].location),
            Form::FarAddress => self.far_address(instruction.anchor, operands[0].location, operands[1].location),
            Form::MaskedStore => {
                let [data, mask] = [1, 2].map(|index| register(operands[index].location, 16));
                self.put(instruction.x86_code(), &[Argument::AtRdi, data, mask]);
            }
            Form::FloatStack => self.float_stack(instruction.x86_code()),
        }
    }

    /// Writes the instruction with `first`, if there is one, before the other operands.
    #[inline]
    fn plain(&mut self, instruction: &Instruction, first: Option<&Operand>, mut operands: &[Operand]) {
        let mut memory: Option<Memory> = None;
        if instruction.flags.contains(MEMORY) {
            let (address, rest) = self.address(instruction, operands);
            (memory, operands) = (Some(address), rest);
        }
        let (mut arguments, mut count) = ([register(RSP, 8); 4], 0);
        let mut push = |argument: Argument| {
            arguments[count] = argument;
            count += 1;
        };
        if let Some(memory) = memory.take_if(|_| instruction.flags.contains(MEMORY_FIRST)) {
            push(Argument::Memory(memory));
        }
        for operand in first.into_iter().chain(operands).filter(|operand| operand.width != 0) {
            push(self.argument(instruction, operand));
        }
        if let Some(memory) = memory {
            push(Argument::Memory(memory));
        }
        if let Some(kind) = instruction.immediate_kind() {
            push(Argument::Immediate(kind, instruction.immediate.into()));
        }
        let mut code = instruction.x86_code();
        if let Argument::Register(Named::AL | Named::EAX | Named::RAX) = arguments[0] {
            code = for_accumulator(code);
        }
        self.put_prefixed(code, &arguments[..count], instruction.scale);
    }

    /// Brings an operand, which may be in its spill slot, into `destination`.
    #[inline]
    fn fetch(&mut self, instruction: &Instruction, destination: Register, source: &Operand) {
        match source.location {
            Register::MEMORY => self.load(destination, self.anchored(instruction.anchor, 0), source.width),
            location => self.copy(destination, location, source.width),
        }
    }

    fn two_address(&mut self, instruction: &Instruction, destination: &Operand, source: &Operand, others: &[Operand]) {
        let (code, names_memory) = (instruction.x86_code(), instruction.flags.contains(MEMORY));
        if let Some(vex) = self.vex_form(code, names_memory)
            && CodeInfo::of(vex).operands().len() > CodeInfo::of(code).operands().len()
            && source.location != Register::MEMORY
        {
            return self.plain(instruction, Some(destination), &[&[*source], others].concat());
        }
        self.fetch(instruction, destination.location, source);
        self.plain(instruction, Some(destination), others);
    }

    fn fused(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let mut operands = operands.to_vec();
        let destination = operands.remove(0);
        if !instruction.flags.contains(MEMORY) && operands[2].location == destination.location {
            operands.swap(1, 2);
        }
        if operands[1].location == destination.location && operands[0].location != destination.location {
            operands.remove(1);
            return self.plain(instruction, Some(&destination), &operands);
        }
        self.copy(destination.location, operands[0].location, destination.width);
        let code = super::super::vex::accumulating(instruction.x86_code()) as u16;
        self.plain(&Instruction { code, ..*instruction }, Some(&destination), &operands[1..]);
    }

    fn commutative(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let (kept, other) = if operands[2].location == operands[0].location { (2, 1) } else { (1, 2) };
        self.two_address(instruction, &operands[0], &operands[kept], &operands[other..=other]);
    }

    fn add(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let Operand { location: destination, width, .. } = operands[0];
        let sources = &operands[1..];
        if sources.iter().all(|source| source.location != destination && source.location != Register::MEMORY) {
            let mut sum = Memory::at(sources[0].location, instruction.immediate);
            if let [left, right] = sources {
                // rbp and r13 as a base need a displacement.
                let (base, index) = if left.location.number() & 7 == 5 { (right, left) } else { (left, right) };
                (sum.base, sum.index) = (named(base.location, 8), named(index.location, 8));
            }
            return self.put(
                by_width(width, Code::Lea_r32_m, Code::Lea_r64_m),
                &[register(destination, width), Argument::Memory(sum)],
            );
        }
        match (sources, instruction.immediate) {
            ([source], step @ (1 | -1)) => {
                self.fetch(instruction, destination, source);
                self.put(if step == 1 { &INCREMENT } else { &DECREMENT }.of(width), &[register(destination, width)]);
            }
            ([source], _) => self.two_address(instruction, &operands[0], source, &[]),
            _ => self.commutative(instruction, operands),
        }
    }

    pub fn with_immediate(&mut self, family: &Arithmetic, width: u8, first: Argument, immediate: i32) {
        let sized = with_immediate(Form::Plain, family, width, immediate);
        let kind = sized.immediate_kind().unwrap_or(OpKind::Immediate32);
        self.put(sized.x86_code(), &[first, Argument::Immediate(kind, immediate.into())]);
    }

    fn set_condition(&mut self, condition: Condition, destination: Register) {
        let byte = register(destination, 1);
        match SET.get(condition as usize) {
            Some(&set) => self.put(set, &[byte]),
            None => {
                let when_unordered = condition == Condition::NotEqualOrUnordered;
                self.put(SET[Condition::NotEqual.when(when_unordered) as usize], &[byte]);
                let constant = Argument::Immediate(OpKind::Immediate8, when_unordered.into());
                self.skip_if(Condition::NoParity, |writer| writer.put(Code::Mov_r8_imm8, &[byte, constant]));
            }
        }
        self.put(Code::Movzx_r32_rm8, &[register(destination, 4), byte]);
    }

    fn choose(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let Operand { location: destination, width, .. } = operands[0];
        let swaps = operands[2].location == destination;
        let (default, chosen) = if swaps { (&operands[2], &operands[1]) } else { (&operands[1], &operands[2]) };
        let condition = Condition::from_byte(instruction.condition).when(!swaps);
        self.fetch(instruction, destination, default);
        if destination.class() == Class::Float {
            return self.skip_if(condition.inverse(), |writer| writer.copy(destination, chosen.location, width));
        }
        let (moves, arguments) = (
            if width == 8 { &MOVE_IF_64 } else { &MOVE_IF_32 },
            [register(destination, width), self.argument(instruction, chosen)],
        );
        match moves.get(condition as usize) {
            Some(&code) => self.put(code, &arguments),
            None => [Condition::NotEqual, Condition::Parity]
                .into_iter()
                .for_each(|each| self.put(moves[each as usize], &arguments)),
        }
    }
}
