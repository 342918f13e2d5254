//! The operations that both targets have: moves, constants, spills and calls.

use iced_x86::{Code, OpKind};

use super::super::opcodes::{LOAD, STORE, STORE_IMMEDIATE, by_width};
use super::super::registers::{RAX, RCX, SCRATCH};
use super::hardening::{CALL, JUMP};
use super::writer::{Argument, Memory, Writer, named, register};
use crate::codegen::context::Reach;
use crate::codegen::machine::{Anchor, Class, Instruction, InstructionFlags, Operand, Operation, RecipeId, Register};
use crate::image::{FixupKind, RelocationTarget};
use crate::ir::Slot;
use crate::target::Features;

const REX_W: u8 = 0x48;
const NO_TRACK: u8 = 0x3e;

impl Writer<'_, '_> {
    pub fn shared_instruction(&mut self, instruction: &Instruction, following: &[Instruction]) {
        let (function, width) = (self.emitter.function, instruction.width);
        let operands = function.operands(instruction);
        let location = |index: usize| operands[index].location;
        let memory = |writer: &Self| match instruction.anchor {
            Anchor::None => Memory::at(location(1), instruction.displacement),
            anchor => writer.anchored(anchor, instruction.displacement),
        };
        match instruction.operation {
            Operation::Move => self.copy(location(0), location(1), width),
            Operation::Swap => self.swap(location(0), location(1), width),
            Operation::Constant => self.constant(location(0), instruction, || are_flags_live(following)),
            Operation::Address => self.address_into(location(0), instruction),
            Operation::Load => self.load(location(0), memory(self), width),
            Operation::Store => self.store(memory(self), location(0), width),
            Operation::CopySlot => {
                self.load(SCRATCH, self.anchored(Anchor::Slot(Slot(instruction.immediate as u32)), 0), width);
                self.store(memory(self), SCRATCH, width);
            }
            Operation::StoreRecipe => {
                self.store_recipe(memory(self), &function.recipes[RecipeId(instruction.immediate as u32)], width)
            }
            Operation::PushFloatStack => self.push_float(memory(self), location(0), width),
            Operation::PopFloatStack => self.pop_float(location(0), memory(self), width),
            Operation::Call => self.transfer(instruction, CALL),
            Operation::TailCall => self.transfer(instruction, JUMP),
            Operation::Return => self.leave(),
            Operation::IndirectJump if self.emitter.context.features.contains(Features::THUNKED_JUMPS) => {
                self.branch_indirectly(JUMP, register(location(0), 8), Features::THUNKED_JUMPS)
            }
            Operation::IndirectJump => {
                self.target_instruction(instruction);
                self.fence(Features::FENCED_JUMPS);
            }
            Operation::JumpTable => {
                if self.emitter.context.module.flags.protect_branches {
                    self.emitter.code().push(NO_TRACK);
                }
                self.put(Code::Jmp_rm64, &[register(location(0), 8)]);
                self.fence(Features::FENCED_JUMPS);
            }
            other => unreachable!("the emitter takes {other:?} itself"),
        }
    }

    #[inline]
    pub fn copy(&mut self, destination: Register, source: Register, width: u8) {
        if destination != source && width > 16 {
            let code = if width == 32 { Code::VEX_Vmovaps_ymm_ymmm256 } else { Code::EVEX_Vmovaps_zmm_k1z_zmmm512 };
            self.put(code, &[register(destination, width), register(source, width)]);
        } else if destination != source {
            let width = width.clamp(4, 8);
            let code = if destination.class() == Class::Float { Code::Movaps_xmm_xmmm128 } else { STORE.of(width) };
            self.put(code, &[register(destination, width), register(source, width)]);
        }
    }

    fn swap(&mut self, first: Register, second: Register, width: u8) {
        if first.class() == Class::Integer {
            return self.put(Code::Xchg_rm64_r64, &[register(first, 8), register(second, 8)]);
        }
        for (destination, source) in [(SCRATCH, first), (first, second), (second, SCRATCH)] {
            self.copy(destination, source, width);
        }
    }

    fn constant(&mut self, destination: Register, constant: &Instruction, flags_live: impl FnOnce() -> bool) {
        let bits = if constant.width < 8 { constant.wide_immediate() & 0xffff_ffff } else { constant.wide_immediate() };
        let (low, whole) = (register(destination, 4), register(destination, 8));
        match (destination.class(), bits) {
            (Class::Float, 0) => self.put(Code::Xorps_xmm_xmmm128, &[whole, whole]),
            (Class::Float, _) => self.put(Code::Pcmpeqd_xmm_xmmm128, &[whole, whole]),
            (_, 0) if !flags_live() => self.put(Code::Xor_rm32_r32, &[low, low]),
            (_, ..=0xffff_ffff) => {
                self.put(Code::Mov_r32_imm32, &[low, Argument::Immediate(OpKind::Immediate32, bits as i64)])
            }
            _ if i32::try_from(bits as i64).is_ok() => {
                self.put(Code::Mov_rm64_imm32, &[whole, Argument::Immediate(OpKind::Immediate32to64, bits as i64)]);
            }
            _ => self.put(Code::Mov_r64_imm64, &[whole, Argument::Immediate(OpKind::Immediate64, bits as i64)]),
        }
    }

    pub fn address_into(&mut self, destination: Register, address: &Instruction) {
        let context = self.emitter.context;
        let memory = match address.anchor {
            Anchor::Symbol(symbol) | Anchor::Got(symbol) if context.reach(symbol) == Reach::ByAddress => {
                return self.load_wide(destination, FixupKind::Absolute(8), symbol, address.displacement);
            }
            Anchor::Got(symbol) => {
                // A linker must not turn the load of a far address into arithmetic.
                let kind =
                    if context.reach(symbol) == Reach::Direct { FixupKind::X86RexGot } else { FixupKind::X86FixedGot };
                self.load(destination, Memory::relative(kind, RelocationTarget::Symbol(symbol), 0), 8);
                Memory::at(destination, address.displacement)
            }
            anchor => self.anchored(anchor, address.displacement),
        };
        self.load_address(destination, memory);
    }

    pub fn load_address(&mut self, destination: Register, memory: Memory) {
        if memory.displacement != 0 || memory.relocation.is_some() {
            self.put(Code::Lea_r64_m, &[register(destination, 8), Argument::Memory(memory)]);
        } else if memory.base != named(destination, 8) {
            self.put(Code::Mov_rm64_r64, &[register(destination, 8), Argument::Register(memory.base)]);
        }
    }

    #[inline]
    pub fn load(&mut self, destination: Register, memory: Memory, width: u8) {
        let code = match (destination.class(), width) {
            (Class::Integer, _) => LOAD.of(width),
            (_, 4 | 8) => by_width(width, Code::Movss_xmm_xmmm32, Code::Movsd_xmm_xmmm64),
            (_, 16) => Code::Movups_xmm_xmmm128,
            (_, 32) => Code::VEX_Vmovups_ymm_ymmm256,
            (_, 64) => Code::EVEX_Vmovups_zmm_k1z_zmmm512,
            _ if destination == SCRATCH => Code::Movss_xmm_xmmm32,
            _ => {
                return self.borrow_integer(memory, |writer, borrowed| {
                    writer.load(borrowed, memory, width);
                    writer.put(Code::Movd_xmm_rm32, &[register(destination, 16), register(borrowed, 4)]);
                });
            }
        };
        self.put(code, &[register(destination, width.max(4)), Argument::Memory(memory)]);
    }

    #[inline]
    pub fn store(&mut self, memory: Memory, source: Register, width: u8) {
        let code = match (source.class(), width) {
            (Class::Integer, _) => STORE.of(width),
            (_, 4 | 8) => by_width(width, Code::Movss_xmmm32_xmm, Code::Movsd_xmmm64_xmm),
            (_, 16) => Code::Movups_xmmm128_xmm,
            (_, 32) => Code::VEX_Vmovups_ymmm256_ymm,
            (_, 64) => Code::EVEX_Vmovups_zmmm512_k1z_zmm,
            _ => {
                return self.borrow_integer(memory, |writer, borrowed| {
                    writer.put(Code::Movd_rm32_xmm, &[register(borrowed, 4), register(source, 16)]);
                    writer.store(memory, borrowed, width);
                });
            }
        };
        self.put(code, &[Argument::Memory(memory), register(source, width)]);
    }

    /// Lends `body` an integer register that `memory` does not need.
    fn borrow_integer(&mut self, memory: Memory, body: impl FnOnce(&mut Self, Register)) {
        let borrowed = if memory.base == named(RAX, 8) { RCX } else { RAX };
        self.put(Code::Movq_xmm_rm64, &[register(SCRATCH, 16), register(borrowed, 8)]);
        body(self, borrowed);
        self.put(Code::Movq_rm64_xmm, &[register(borrowed, 8), register(SCRATCH, 16)]);
    }

    fn store_recipe(&mut self, slot: Memory, recipe: &Instruction, width: u8) {
        let bits = recipe.wide_immediate();
        match recipe.operation {
            Operation::Load if recipe.width >= 4 => {
                self.load(SCRATCH, self.anchored(recipe.anchor, recipe.displacement), recipe.width)
            }
            Operation::Constant if width >= 16 => self.constant(SCRATCH, recipe, || true),
            Operation::Constant => {
                let bits = if recipe.width < 8 { bits & 0xffff_ffff } else { bits };
                if width == 8 && i32::try_from(bits as i64).is_ok() {
                    let immediate = Argument::Immediate(OpKind::Immediate32to64, bits as i64);
                    return self.put(STORE_IMMEDIATE.of(8), &[Argument::Memory(slot), immediate]);
                }
                for offset in (0..width).step_by(4) {
                    let half = Argument::Immediate(OpKind::Immediate32, (bits >> (8 * offset)) as i64);
                    self.put(STORE_IMMEDIATE.of(4), &[Argument::Memory(slot.plus(offset.into())), half]);
                }
                return;
            }
            _ => {
                return self.borrow_integer(slot, |writer, borrowed| {
                    match recipe.operation {
                        Operation::Load => {
                            writer.load(borrowed, writer.anchored(recipe.anchor, recipe.displacement), recipe.width)
                        }
                        _ => writer.address_into(borrowed, recipe),
                    }
                    writer.store(slot, borrowed, width);
                });
            }
        }
        self.store(slot, SCRATCH, width);
    }

    fn transfer(&mut self, instruction: &Instruction, opcode: u8) {
        let context = self.emitter.context;
        let guard = context.platform().call_guard.as_ref().filter(|_| instruction.condition == Instruction::DISPATCHED);
        let callee = match instruction.anchor {
            _ if guard.is_some() => {
                let dispatch = guard.map(|guard| context.module.symbols.runtime(guard.dispatch, false));
                Argument::Memory(self.anchored(dispatch.map_or(Anchor::None, Anchor::Symbol), 0))
            }
            Anchor::Symbol(symbol) => return self.through_linker(&[opcode], RelocationTarget::Symbol(symbol)),
            Anchor::Got(symbol) => {
                Argument::Memory(Memory::relative(FixupKind::X86Got, RelocationTarget::Symbol(symbol), 0))
            }
            _ => self.argument(instruction, &self.emitter.function.operands(instruction)[0]),
        };
        if opcode == JUMP
            && context.platform().unwinder_reads_code
            && !context.features.contains(Features::THUNKED_CALLS)
        {
            // This prefix tells the end of an epilogue from a jump within the function.
            if let Argument::Register(target) = callee {
                let number = target.number() as u8;
                return self.emitter.code().extend([REX_W | number >> 3, 0xff, 0xe0 | number & 7]);
            }
            self.emitter.code().push(REX_W);
        }
        self.branch_indirectly(opcode, callee, Features::THUNKED_CALLS);
    }

    /// A direct call or jump, whose distance the linker fills in.
    pub fn through_linker(&mut self, opcode: &[u8], target: RelocationTarget) {
        self.emitter.code().extend_from_slice(opcode);
        self.emitter.relocate(self.emitter.offset(), FixupKind::X86Call, target, -4);
        self.emitter.code().extend_from_slice(&[0; 4]);
    }
}

pub fn may_use_scratch(instruction: &Instruction, operands: &[Operand]) -> bool {
    let has_float = || operands.iter().any(|it| it.location.get().is_some_and(|it| it.class() == Class::Float));
    match instruction.operation {
        Operation::CopySlot | Operation::StoreRecipe | Operation::Assembly => true,
        Operation::Swap => has_float(),
        Operation::Load | Operation::Store => instruction.width < 4 && has_float(),
        Operation::Target => operands.iter().any(|it| it.location == Register::MEMORY && it.width < 4) && has_float(),
        _ => false,
    }
}

/// Only shared operations ever come between the instruction that sets the flags and those that read them.
fn are_flags_live(following: &[Instruction]) -> bool {
    const HORIZON: usize = 32;
    let is_decisive =
        |next: &&Instruction| matches!(next.operation, Operation::Target | Operation::Branch | Operation::Call);
    match following.iter().take(HORIZON).find(is_decisive) {
        Some(next) => next.flags.contains(InstructionFlags::READS_FLAGS),
        None => following.len() > HORIZON,
    }
}
