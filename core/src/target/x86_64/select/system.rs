//! The stack, thread-local storage, traps and other machine state.

use iced_x86::Code;

use super::super::forms::{Form, OTHER_SEGMENT, THREAD_SEGMENT, X86Fields, instruction, plain};
use super::super::opcodes::{AND, LOAD, OR, SHIFT_LEFT, SHIFT_RIGHT};
use super::super::registers::{RAX, RBP, RCX, RDX, RSP};
use super::X86;
use super::address::Address;
use super::operands::{Source, implicit};
use crate::codegen::machine::{
    Anchor, Class, Clobbers, Instruction, InstructionFlags, Operand, Operation, Register, RegisterSet, VReg,
};
use crate::error::{Error, Result};
use crate::ir::{MachineState, Opcode, ThreadLocalModel, TrapKind, Value};
use crate::options::{CodeModel, RelocationModel};
use crate::target::intrinsics::X86Intrinsic;

/// Where glibc and musl keep the stack protector's secret, from the thread pointer.
const STACK_GUARD_OFFSET: i32 = 0x28;
const IN_FRAME: InstructionFlags = InstructionFlags::NEEDS_FRAME.union(InstructionFlags::VOLATILE);

impl X86<'_, '_> {
    pub fn system(&mut self, value: Value) -> Result<()> {
        let operation = self.at(value);
        let operand = operation.operand();
        self.out.needs.dynamic_stack |=
            matches!(operation.opcode, Opcode::DynamicAllocate | Opcode::StackSave | Opcode::StackRestore);
        match operation.opcode {
            Opcode::ThreadLocalAddress => self.thread_local(value),
            Opcode::DynamicAllocate => {
                let operands = [
                    Operand::write(self.destination(value), 8).overlapping(),
                    Operand::read(self.register(operand), 8),
                ];
                let allocate = instruction(Form::AllocateStack, Code::INVALID).with_immediate(operation.detail.into());
                let whole = self.context.platform().probe_routine.as_ref().map_or(RegisterSet::EMPTY, |it| it.clobbers);
                let clobbers = self.out.intern_clobbers(Clobbers { whole, ..Clobbers::default() });
                self.emit(Instruction { clobbers, ..allocate.with_flags(IN_FRAME) }, &operands);
            }
            Opcode::StackSave => {
                let destination = self.destination(value);
                self.read_register(destination, RSP);
            }
            Opcode::StackRestore => {
                let source = Operand::read(self.register(operand), 8);
                self.emit(instruction(Form::WriteStackPointer, Code::INVALID).with_flags(IN_FRAME), &[source]);
            }
            Opcode::ReturnAddress | Opcode::FrameAddress => self.walk_frames(value),
            Opcode::ReadState if self.is_on_windows() && operation.detail == MachineState::ThreadPointer as u8 => {
                return Err(Error::unsupported("`llvm.thread.pointer` is not supported on Windows"));
            }
            Opcode::ReadState => self.read_state(value)?,
            Opcode::Prefetch if operation.detail & 8 != 0 => {}
            Opcode::Prefetch => {
                let codes = [Code::Prefetchnta_m8, Code::Prefetcht2_m8, Code::Prefetcht1_m8, Code::Prefetcht0_m8];
                let address = self.address(operand);
                self.emit_on_memory(plain(codes[usize::from(operation.detail & 3)]), address, &[]);
            }
            Opcode::Trap => {
                let is_breakpoint = TrapKind::from_byte(operation.detail) == TrapKind::Debug;
                self.emit(
                    plain(if is_breakpoint { Code::Int3 } else { Code::Ud2 }).with_flags(InstructionFlags::VOLATILE),
                    &[],
                );
            }
            Opcode::TargetIntrinsic => match X86Intrinsic::from_byte(operation.intrinsic() as u8) {
                X86Intrinsic::Pause => self.emit(plain(Code::Pause).with_flags(InstructionFlags::VOLATILE), &[]),
                X86Intrinsic::SetRounding => self.set_rounding_mode(self.function.operands(value)[0]),
                X86Intrinsic::TimeStamp => self.read_in_halves(Code::Rdtsc, value, None),
                X86Intrinsic::ControlRegister => {
                    let number = self.function.operands(value)[0];
                    let number = self.register(number);
                    self.read_in_halves(Code::Xgetbv, value, Some(number));
                }
            },
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    fn read_register(&mut self, destination: VReg, register: Register) {
        let read = instruction(Form::ReadRegister, Code::INVALID).with_immediate(register.0.into());
        self.emit(read.with_flags(IN_FRAME), &[Operand::write(destination, 8)]);
    }

    fn is_on_windows(&self) -> bool {
        self.context.module.target.platform.is_windows()
    }

    fn thread_local(&mut self, value: Value) {
        let symbol = self.at(value).symbol();
        let model = self.context.thread_local_model(symbol);
        let mut access = instruction(Form::ThreadLocal, Code::INVALID).anchored(Anchor::Symbol(symbol), 0);
        let mut destination = Operand::write(self.destination(value), 8);
        if model <= ThreadLocalModel::LocalDynamic && !self.is_on_windows() {
            self.out.needs.makes_calls = true;
            self.out.needs.outgoing_alignment = self.out.needs.outgoing_alignment.max(16);
            access.clobbers = self.0.out.intern_clobbers(self.0.machine.conventions[0].clobbers());
            (access.flags, destination) = (InstructionFlags::NEEDS_FRAME, destination.in_register(RAX));
        }
        self.emit(access, &[destination]);
    }

    fn walk_frames(&mut self, value: Value) {
        let (destination, levels) = (self.destination(value), self.at(value).frames_up());
        let wants_return_address = self.at(value).opcode == Opcode::ReturnAddress;
        if wants_return_address && levels == 0 {
            return self.convert(
                LOAD.of(8),
                destination,
                8,
                Source::Memory(Address::anchored(Anchor::Incoming, -8)),
                8,
            );
        }
        if self.is_on_windows() && levels != 0 {
            // Frame pointers form no chain there, and null says that the frame is not known.
            return self.define_by_recipe(destination, Instruction::constant(8, 0));
        }
        self.out.needs.frame_address = true;
        let mut pointer = self.temporary(Class::Integer, 8);
        self.read_register(pointer, RBP);
        for offset in (0..levels).map(|_| 0).chain(wants_return_address.then_some(8)) {
            let next = self.temporary(Class::Integer, 8);
            self.convert(LOAD.of(8), next, 8, Source::Memory(Address::at(pointer, offset)), 8);
            pointer = next;
        }
        self.copy(destination, pointer, 8);
    }

    /// The address of the stack protector's secret, and the prefix of its segment.
    fn guard_address(&mut self) -> Result<(Address, u8)> {
        let (module, guard) = (self.context.module, &self.context.module.flags.stack_guard);
        let usual = if self.context.code_model == CodeModel::Kernel { "gs" } else { "fs" };
        let segment = match (guard.kind.as_deref().unwrap_or("tls"), guard.register.as_deref().unwrap_or(usual)) {
            ("global", _) => 0,
            ("tls", "fs") => THREAD_SEGMENT,
            ("tls", "gs") => OTHER_SEGMENT,
            _ => {
                return Err(Error::unsupported(
                    "on this target the stack guard must be `global`, or `tls` in `fs` or `gs`",
                ));
            }
        };
        let Some(name) = guard.symbol.as_deref().or((segment == 0).then_some("__stack_chk_guard")) else {
            return Ok((Address::at(VReg::NONE, guard.offset.unwrap_or(STACK_GUARD_OFFSET)), segment));
        };
        let symbol = module.symbols.runtime(name, false);
        // An offset in a segment is no address for a GOT to hold, and a program at a fixed address need have no GOT.
        let is_direct = segment != 0 || self.context.options.relocation_model == RelocationModel::Static;
        if is_direct && self.context.code_model != CodeModel::Large {
            return Ok((Address::anchored(Anchor::Symbol(symbol), 0), segment));
        }
        Ok((Address::at(self.symbol_address(symbol), 0), segment))
    }

    fn read_state(&mut self, value: Value) -> Result<()> {
        let (destination, state) = (self.destination(value), MachineState::from_byte(self.at(value).detail));
        match state {
            MachineState::ThreadPointer | MachineState::StackGuard => {
                let (address, segment) = match state {
                    MachineState::StackGuard => self.guard_address()?,
                    _ => (Address::at(VReg::NONE, 0), THREAD_SEGMENT),
                };
                let load = plain(LOAD.of(8)).with_prefix(segment).with_flags(InstructionFlags::VOLATILE);
                self.emit_with_address(load, &[Operand::write(destination, 8)], address);
            }
            MachineState::AddressOfReturnAddress | MachineState::CallerStackPointer => {
                let offset = if state == MachineState::CallerStackPointer { 0 } else { -8 };
                self.define_by_recipe(
                    destination,
                    Instruction::new(Operation::Address, 8).anchored(Anchor::Incoming, offset),
                );
            }
            MachineState::CycleCounter => self.read_in_halves(Code::Rdtsc, value, None),
            MachineState::RoundingMode => self.rounding_mode(destination),
        }
        Ok(())
    }

    /// An instruction that leaves its result in `edx` and `eax`, and may take a number in `ecx`.
    fn read_in_halves(&mut self, code: Code, value: Value, number: Option<VReg>) {
        let destination = self.destination(value);
        let [low, high, shifted] = [(); 3].map(|()| self.temporary(Class::Integer, 8));
        let halves = [implicit(Operand::write(low, 0), RAX), implicit(Operand::write(high, 0), RDX)];
        let operands: Vec<Operand> =
            halves.into_iter().chain(number.map(|it| implicit(Operand::read(it, 4), RCX))).collect();
        self.emit(plain(code).with_flags(InstructionFlags::VOLATILE), &operands);
        self.shift_by(&SHIFT_LEFT, 8, shifted, high, 32);
        self.arithmetic(&OR, 8, destination, shifted, Source::Register(low));
    }

    /// Sets the mode of both the x87 and the vector unit.
    fn set_rounding_mode(&mut self, mode: Value) {
        const TOWARDS_ZERO_NEAREST_UP_DOWN: u64 = 3 | 2 << 4 | 1 << 6;
        let (mode, word) = (self.register(mode), Address::anchored(Anchor::Slot(self.scratch_slot()), 0));
        let [place, entry, field] = [(); 3].map(|()| self.temporary(Class::Integer, 4));
        self.shift_by(&SHIFT_LEFT, 4, place, mode, 1);
        let table = Operand::read(self.integer_constant(4, TOWARDS_ZERO_NEAREST_UP_DOWN), 4).tied();
        let operands = [Operand::write(entry, 4), table, Operand::read(place, 1).in_register(RCX).overlapping()];
        self.emit(instruction(Form::TwoAddress, SHIFT_RIGHT.by_cl.of(4)), &operands);
        self.arithmetic(&AND, 4, field, entry, Source::Immediate(3));
        for (save, restore, shift) in
            [(Code::Fnstcw_m2byte, Code::Fldcw_m2byte, 10), (Code::Stmxcsr_m32, Code::Ldmxcsr_m32, 13)]
        {
            let bits = self.temporary(Class::Integer, 4);
            self.shift_by(&SHIFT_LEFT, 4, bits, field, shift);
            self.emit_on_memory(plain(save).with_flags(InstructionFlags::VOLATILE), word, &[]);
            self.apply_to_memory(&AND, 4, word, Source::Immediate(!(3 << shift)), 0);
            self.apply_to_memory(&OR, 4, word, Source::Register(bits), 0);
            self.emit_on_memory(plain(restore).with_flags(InstructionFlags::VOLATILE), word, &[]);
        }
    }

    /// Bits 10 and 11 of the x87 control word pick C's number for the mode out of a table of four.
    fn rounding_mode(&mut self, destination: VReg) {
        const TO_NEAREST_DOWN_UP_TOWARDS_ZERO: u64 = 1 | 3 << 2 | 2 << 4;
        let word = Address::anchored(Anchor::Slot(self.scratch_slot()), 0);
        let [control, shifted, place, entry] = [(); 4].map(|()| self.temporary(Class::Integer, 4));
        self.emit_on_memory(plain(Code::Fnstcw_m2byte).with_flags(InstructionFlags::VOLATILE), word, &[]);
        self.convert(LOAD.of(2), control, 4, Source::Memory(word), 2);
        self.shift_by(&SHIFT_RIGHT, 4, shifted, control, 9);
        self.arithmetic(&AND, 4, place, shifted, Source::Immediate(6));
        let table = Operand::read(self.integer_constant(4, TO_NEAREST_DOWN_UP_TOWARDS_ZERO), 4).tied();
        let operands = [Operand::write(entry, 4), table, Operand::read(place, 1).in_register(RCX).overlapping()];
        self.emit(instruction(Form::TwoAddress, SHIFT_RIGHT.by_cl.of(4)), &operands);
        self.arithmetic(&AND, 4, destination, entry, Source::Immediate(3));
    }
}
