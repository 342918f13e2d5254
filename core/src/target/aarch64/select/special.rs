//! Indirect jumps, thread-local addresses, and what reads or moves the machine's own state.

use super::super::instruction::{Field, Form, Kind, Op, SETS_FLAGS};
use super::super::opcodes::*;
use super::super::{FRAME_POINTER, LINK, STACK_POINTER, assembly, thread_pointer};
use super::Lowering;
use crate::codegen::machine::{
    Anchor, Clobbers, Instruction, InstructionFlags, Operand, Operation, Register, RegisterSet, VReg,
};
use crate::error::{Error, Result};
use crate::ir::{MachineState, Opcode, ThreadLocalModel, TrapKind, Value};
use crate::options::RelocationModel;
use crate::target::intrinsics::AArch64Intrinsic;

const IN_FRAME: InstructionFlags = InstructionFlags::NEEDS_FRAME.union(InstructionFlags::VOLATILE);
const MOVE_POINTER: Op = ADD.wide(true).arithmetic_immediate(0).with_flags(IN_FRAME);

const fn read_pointer(register: Register) -> Op {
    Op { form: Form::Nullary, ..MOVE_POINTER.with(Field::N.place(register)) }
}

impl Lowering<'_, '_> {
    pub(super) fn special(&mut self, value: Value) -> Result<()> {
        let instruction = self.at(value);
        let operand = instruction.operand();
        match instruction.opcode {
            Opcode::JumpTable => {
                let field = self.field(operand);
                let is_word = (field.from, field.length, field.to, field.signed) == (0, 32, 0, false);
                let (index, width) = if is_word { (field.source, 4) } else { (operand, 8) };
                let (index, table) = (self.register(index), self.jump_table());
                self.emit(
                    Instruction::new(Operation::JumpTable, width).anchored(table, 0),
                    &[Operand::read(index, width)],
                );
            }
            Opcode::IndirectBranch => {
                let target = self.register(operand);
                self.emit(Instruction::new(Operation::IndirectJump, 8), &[Operand::read(target, 8)]);
            }
            Opcode::ThreadLocalAddress => self.thread_local_address(value),
            Opcode::DynamicAllocate => {
                self.out.needs.dynamic_stack = true;
                let operands = [Operand::write(self.destination(value), 8), Operand::read(self.register(operand), 8)];
                let allocate = Instruction { scale: instruction.detail, ..Kind::Allocate.instruction(8) };
                self.emit(allocate.with_flags(IN_FRAME | SETS_FLAGS), &operands);
            }
            Opcode::StackSave => self.define(value, read_pointer(STACK_POINTER), []),
            Opcode::StackRestore => {
                self.out.needs.dynamic_stack = true;
                let saved = self.register(operand);
                self.put(Op { form: Form::Consumes, ..MOVE_POINTER.with(Field::D.place(STACK_POINTER)) }, &[saved]);
            }
            Opcode::FrameAddress => {
                let (record, destination) = (self.frame_record(instruction.frames_up()), self.destination(value));
                self.copy(destination, record, 8);
            }
            Opcode::ReturnAddress => {
                let (record, destination) = (self.frame_record(instruction.frames_up()), self.destination(value));
                let operands = [Operand::write(destination, 8), Operand::read(record, 8)];
                self.emit(Kind::ReturnAddress.instruction(8).with_flags(IN_FRAME), &operands);
            }
            Opcode::ReadState => self.read_state(value)?,
            Opcode::Prefetch => {
                let (locality, is_write, is_code) =
                    (instruction.detail & 3, instruction.detail & 4 != 0, instruction.detail & 8 != 0);
                let policy = if locality == 0 { 1 } else { u32::from(3 - locality) << 1 };
                let address = self.register(operand);
                self.put(PRFM.with(if is_code { 8 } else { u32::from(is_write) << 4 } | policy), &[address]);
            }
            Opcode::Trap => {
                let code = match TrapKind::from_byte(instruction.detail) {
                    TrapKind::Abort => 1,
                    TrapKind::Debug => 0xf000,
                    TrapKind::Sanitizer => 0x5500 | instruction.sanitizer_code(),
                };
                self.put(BRK.with(code << 5), &[]);
            }
            Opcode::TargetIntrinsic => self.intrinsic(value)?,
            Opcode::Call | Opcode::Invoke => {
                return Err(Error::unsupported("inline assembly is not supported on this target"));
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    fn intrinsic(&mut self, value: Value) -> Result<()> {
        let (op, shift, limit) = match AArch64Intrinsic::from_byte(self.at(value).intrinsic() as u8) {
            AArch64Intrinsic::SetRounding => {
                self.set_rounding(self.function.operands(value)[0]);
                return Ok(());
            }
            AArch64Intrinsic::Hint => (HINT, 5, 128),
            AArch64Intrinsic::Isb => (ISB, 8, 16),
            AArch64Intrinsic::Dmb => (DMB, 8, 16),
            AArch64Intrinsic::Dsb => (DSB, 8, 16),
        };
        let option = self.function.constant(self.function.operands(value)[0]).filter(|&option| option < limit);
        let option = option.ok_or_else(|| Error::new(format!("this intrinsic's operand must be less than {limit}")))?;
        self.put(op.with((option as u32) << shift), &[]);
        Ok(())
    }

    /// The processor's numbering is C's less one, modulo four.
    fn set_rounding(&mut self, mode: Value) {
        let (mode, [stepped, old, new]) = (self.register(mode), [(); 3].map(|()| self.integer(true)));
        self.add_constant(stepped, mode, -1, false);
        self.put(READ_FLOAT_CONTROL, &[old]);
        self.put(BFM.field(false, 0, 2, 22), &[new, old, stepped]);
        self.put(WRITE_FLOAT_CONTROL, &[new]);
    }

    /// The local-dynamic model is served by a descriptor too, as llc and gcc do.
    fn thread_local_address(&mut self, value: Value) {
        let symbol = self.at(value).symbol();
        let (model, result) = (self.context.thread_local_model(symbol), Operand::write(self.destination(value), 8));
        let address = Instruction { scale: model as u8, ..Kind::ThreadLocal.instruction(8) };
        let address = address.anchored(Anchor::Symbol(symbol), 0);
        if model >= ThreadLocalModel::InitialExec {
            return self.emit(address, &[result]);
        }
        self.out.needs.makes_calls = true;
        let whole = RegisterSet::of(&[Register::integer(1), LINK]);
        let clobbers = self.out.intern_clobbers(Clobbers { whole, ..Clobbers::default() });
        let call = Instruction { clobbers, ..address }.with_flags(InstructionFlags::NEEDS_FRAME | SETS_FLAGS);
        self.emit(call, &[result.in_register(Register::integer(0))]);
    }

    fn frame_record(&mut self, frames_up: u32) -> VReg {
        self.out.needs.frame_address = true;
        let mut record = self.integer(true);
        self.put(read_pointer(FRAME_POINTER), &[record]);
        for _ in 0..frames_up {
            let inner = std::mem::replace(&mut record, self.integer(true));
            self.put(LDR.sized(8).with_flags(InstructionFlags::VOLATILE), &[record, inner]);
        }
        record
    }

    fn guard_address(&mut self) -> Result<VReg> {
        let (module, guard) = (self.context.module, &self.context.module.flags.stack_guard);
        match (guard.kind.as_deref(), guard.register.as_deref()) {
            (None | Some("global"), _) => {
                let symbol = module.symbols.runtime(guard.symbol.as_deref().unwrap_or("__stack_chk_guard"), false);
                // A program at a fixed address need have no GOT, but the linker can copy the variable into it.
                let is_static = self.context.options.relocation_model == RelocationModel::Static;
                Ok(self.address_of(if is_static { Anchor::Symbol(symbol) } else { Anchor::Got(symbol) }, 0))
            }
            (Some("sysreg"), Some(name)) => {
                let word = assembly::word_of("mrs", &format!("x0, {name}"));
                let word =
                    word.ok_or_else(|| Error::new(format!("the stack guard's `{name}` is no system register")))?;
                let (base, address) = (self.integer(true), self.integer(true));
                self.put(Op { word, ..READ_COUNTER }, &[base]);
                self.add_constant(address, base, guard.offset.unwrap_or(0).into(), true);
                Ok(address)
            }
            _ => {
                Err(Error::unsupported("on this target the stack guard must be `global`, or `sysreg` with a register"))
            }
        }
    }

    fn read_state(&mut self, value: Value) -> Result<()> {
        let destination = self.destination(value);
        match MachineState::from_byte(self.at(value).detail) {
            MachineState::ThreadPointer => self.put(thread_pointer(self.context), &[destination]),
            MachineState::CycleCounter => self.put(READ_COUNTER, &[destination]),
            MachineState::RoundingMode => {
                // C's numbering is the processor's plus one, modulo four.
                let (control, stepped) = (self.integer(true), self.integer(false));
                self.put(READ_FLOAT_CONTROL, &[control]);
                self.add_constant(stepped, control, 1 << 22, false);
                self.put(UBFM.field(false, 22, 2, 0), &[destination, stepped]);
            }
            MachineState::AddressOfReturnAddress => {
                let record = self.frame_record(0);
                self.add_constant(destination, record, 8, true);
            }
            MachineState::CallerStackPointer => {
                self.define_by_recipe(
                    destination,
                    Instruction::new(Operation::Address, 8).anchored(Anchor::Incoming, 0),
                );
            }
            MachineState::StackGuard => {
                let address = self.guard_address()?;
                self.put(LDR.sized(8).with_flags(InstructionFlags::VOLATILE), &[destination, address]);
            }
        }
        Ok(())
    }
}
