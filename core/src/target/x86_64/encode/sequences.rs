//! Operations that take several instructions: loops, thread-local access and the x87 stack.

use iced_x86::{Code, Register as Named};

use super::super::forms::{Condition, LOCK, THREAD_SEGMENT, X86Fields};
use super::super::opcodes::*;
use super::super::registers::{RAX, RDI, RSP};
use super::writer::{Argument, Memory, Writer, named, register};
use crate::codegen::frame::probe_interval;
use crate::codegen::machine::{Anchor, Class, Instruction, Operand, Register};
use crate::image::{FixupKind, RelocationTarget};
use crate::ir::{SymbolId, ThreadLocalModel};

/// The rounding field of the x87 control word, set to truncate.
const TOWARDS_ZERO: i32 = 0xc00;

impl Writer<'_, '_> {
    pub fn atomic_loop(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let (memory, operands) = self.address(instruction, operands);
        let (new, operand, bytes) = (operands[1], operands[2], instruction.width);
        self.load(RAX, memory, bytes);
        let retry = self.emitter.offset();
        self.copy(new.location, RAX, new.width);
        self.put(instruction.x86_code(), &[register(new.location, new.width), register(operand.location, new.width)]);
        self.put_prefixed(COMPARE_EXCHANGE.of(bytes), &[Argument::Memory(memory), register(new.location, bytes)], LOCK);
        self.repeat_from(retry, Some(Condition::NotEqual));
    }

    /// The room for outgoing arguments moves down with the stack pointer, so the block lies above it.
    pub fn allocate_stack(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let (block, outgoing) = (operands[0].location, self.emitter.frame.outgoing as i32);
        let alignment =
            (1i32 << instruction.immediate.min(30)).max(self.emitter.function.needs.outgoing_alignment as i32).max(16);
        self.load_address(block, Memory::at(RSP, outgoing));
        self.put(SUBTRACT.from_memory.of(8), &[register(block, 8), register(operands[1].location, 8)]);
        self.with_immediate(&AND, 8, register(block, 8), -alignment);
        let Some(interval) = probe_interval(self.emitter.context) else {
            return self.load_address(RSP, Memory::at(block, -outgoing));
        };
        self.load_address(block, Memory::at(block, -outgoing));
        if self.emitter.context.platform().probe_routine.is_some() {
            self.copy(RAX, RSP, 8);
            self.put(SUBTRACT.from_memory.of(8), &[register(RAX, 8), register(block, 8)]);
            self.call_probe_routine();
            self.copy(RSP, block, 8);
        } else {
            let next_page = self.emitter.offset();
            self.probe();
            self.with_immediate(&SUBTRACT, 8, register(RSP, 8), interval as i32);
            self.put(COMPARE.from_memory.of(8), &[register(RSP, 8), register(block, 8)]);
            self.repeat_from(next_page, Some(Condition::Above));
            self.copy(RSP, block, 8);
            self.probe();
        }
        self.load_address(block, Memory::at(block, outgoing));
    }

    /// Puts 64 bits that the linker works out in a register.
    pub fn load_wide(&mut self, destination: Register, kind: FixupKind, symbol: SymbolId, addend: i32) {
        self.put(
            Code::Mov_r64_imm64,
            &[register(destination, 8), Argument::Immediate(iced_x86::OpKind::Immediate64, 0)],
        );
        self.emitter.relocate(self.emitter.offset() - 8, kind, RelocationTarget::Symbol(symbol), addend);
    }

    pub fn far_address(&mut self, anchor: Anchor, destination: Register, temporary: Register) {
        /// From the start of a `movabs` to its field.
        const TO_FIELD: i32 = 2;
        let (Anchor::Symbol(symbol) | Anchor::Got(symbol)) = anchor else { unreachable!("only a symbol is far") };
        let is_direct = anchor == Anchor::Symbol(symbol);
        let sum = Memory { index: named(temporary, 8), ..Memory::at(destination, 0) };
        // `lea destination, [rip]`: the address of what follows.
        let number = destination.number();
        self.emitter.code().extend([0x48 | number >> 3 << 2, 0x8d, 0x05 | (number & 7) << 3, 0, 0, 0, 0]);
        let first = if is_direct {
            symbol
        } else {
            self.emitter.context.module.symbols.runtime("_GLOBAL_OFFSET_TABLE_", false)
        };
        self.load_wide(temporary, FixupKind::Relative(8), first, TO_FIELD);
        self.put(Code::Lea_r64_m, &[register(destination, 8), Argument::Memory(sum)]);
        if !is_direct {
            self.load_wide(temporary, FixupKind::X86GotEntry(8), symbol, 0);
            self.load(destination, sum, 8);
        }
    }

    /// Linkers rewrite these sequences, so they must be the psABI's to the byte, padding prefixes included.
    pub fn thread_local(&mut self, instruction: &Instruction, destination: Register) {
        let Anchor::Symbol(symbol) = instruction.anchor else { unreachable!("a thread-local access names its symbol") };
        let (context, target) = (self.emitter.context, RelocationTarget::Symbol(symbol));
        let lookup = || RelocationTarget::Symbol(context.runtime_function("__tls_get_addr"));
        let offset_by = |kind: FixupKind| Memory { relocation: Some((kind, target)), ..Memory::at(destination, 0) };
        if context.module.target.platform.is_windows() {
            self.load_module_block(destination);
            return self.load_address(destination, offset_by(FixupKind::SectionOffset));
        }
        let model = context.thread_local_model(symbol);
        if model >= ThreadLocalModel::InitialExec {
            self.put_prefixed(
                LOAD.of(8),
                &[register(destination, 8), Argument::Memory(Memory::ABSOLUTE)],
                THREAD_SEGMENT,
            );
        }
        match model {
            ThreadLocalModel::GeneralDynamic => {
                self.emitter.code().push(0x66);
                self.load_address(RDI, Memory::relative(FixupKind::X86GeneralDynamic, target, 0));
                self.through_linker(&[0x66, 0x66, 0x48, 0xe8], lookup());
            }
            ThreadLocalModel::LocalDynamic => {
                self.load_address(RDI, Memory::relative(FixupKind::X86LocalDynamic, target, 0));
                self.through_linker(&[0xe8], lookup());
                self.load_address(destination, offset_by(FixupKind::X86ModuleOffset));
            }
            ThreadLocalModel::InitialExec => {
                let offset = Memory::relative(FixupKind::X86InitialExec, target, 0);
                self.put(ADD.from_memory.of(8), &[register(destination, 8), Argument::Memory(offset)]);
            }
            ThreadLocalModel::LocalExec => self.load_address(destination, offset_by(FixupKind::X86LocalExec)),
        }
    }

    /// Windows keeps, for each thread, an array of the modules' blocks of thread-local variables.
    fn load_module_block(&mut self, destination: Register) {
        const GS: u8 = 0x65;
        const ARRAY_OFFSET: i32 = 0x58;
        let index = self.emitter.context.module.symbols.runtime("_tls_index", false);
        self.load(destination, self.anchored(Anchor::Symbol(index), 0), 4);
        self.put(
            Code::Shl_rm32_imm8,
            &[register(destination, 4), Argument::Immediate(iced_x86::OpKind::Immediate8, 3)],
        );
        self.emitter.code().push(GS);
        self.put(
            ADD.from_memory.of(8),
            &[register(destination, 8), Argument::Memory(Memory::ABSOLUTE.plus(ARRAY_OFFSET))],
        );
        self.load(destination, Memory::at(destination, 0), 8);
    }

    pub fn float_stack(&mut self, code: Code) {
        let (top, next) = (Argument::Register(Named::ST0), Argument::Register(Named::ST1));
        match code {
            Code::Fchs | Code::Fabs | Code::Fsqrt => self.put(code, &[]),
            Code::Fstp_sti => self.put(code, &[top]),
            Code::Fcomip_st0_sti | Code::Fucomip_st0_sti => self.put(code, &[top, next]),
            _ => self.put(code, &[next, top]),
        }
    }

    pub fn push_float(&mut self, slot: Memory, source: Register, width: u8) {
        self.store(slot, source, width.next_power_of_two());
        let load = match (source.class(), width) {
            (Class::Integer, _) => by_width(width, Code::Fild_m32int, Code::Fild_m64int),
            (_, 10) => Code::Fld_m80fp,
            _ => by_width(width, Code::Fld_m32fp, Code::Fld_m64fp),
        };
        self.put(load, &[Argument::Memory(slot)]);
    }

    pub fn pop_float(&mut self, destination: Register, slot: Memory, width: u8) {
        let memory = |offset: i32| [Argument::Memory(slot.plus(offset))];
        match (destination.class(), width) {
            (Class::Integer, _) => {
                let (saved, truncating) = (memory(16), memory(18));
                self.put(Code::Fnstcw_m2byte, &saved);
                self.put(Code::Fnstcw_m2byte, &truncating);
                self.with_immediate(&OR, 2, truncating[0], TOWARDS_ZERO);
                self.put(Code::Fldcw_m2byte, &truncating);
                self.put(by_width(width, Code::Fistp_m32int, Code::Fistp_m64int), &memory(0));
                self.put(Code::Fldcw_m2byte, &saved);
            }
            (_, 10) => {
                // Two loads that match the two halves of the store are forwarded; one of sixteen bytes is not.
                self.put(Code::Fstp_m80fp, &memory(0));
                self.load(destination, slot, 8);
                let lane = Argument::Immediate(iced_x86::OpKind::Immediate8, 4);
                return self.put(Code::Pinsrw_xmm_r32m16_imm8, &[register(destination, 16), memory(8)[0], lane]);
            }
            _ => self.put(by_width(width, Code::Fstp_m32fp, Code::Fstp_m64fp), &memory(0)),
        }
        self.load(destination, slot, width);
    }
}
