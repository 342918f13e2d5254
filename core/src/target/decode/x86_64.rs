//! x86-64, through iced-x86.

use iced_x86 as iced;
use iced_x86::{ConditionCode, FlowControl, Formatter, Mnemonic, OpAccess, OpKind};
use smallvec::smallvec;

use super::{Address, Condition, Effect, Effects, Flow, Instruction, Operand, Operation, Register};

const RAX: Register = Register(0);
const RBP: Register = Register(6);
const RSP: Register = Register(7);
const SCRATCH: Operand = Operand::Register(Register::SCRATCH);

pub struct Decoder {
    information: iced::InstructionInfoFactory,
    formatter: Option<iced::IntelFormatter>,
}

impl Decoder {
    pub fn new() -> Decoder {
        Decoder { information: iced::InstructionInfoFactory::new(), formatter: None }
    }

    pub fn decode(&mut self, bytes: &[u8], address: u64) -> Instruction {
        let decoded = iced::Decoder::with_ip(64, bytes, address, iced::DecoderOptions::NONE).decode();
        if decoded.is_invalid() {
            return Instruction { address, length: 1, effects: Effects::new(), flow: Flow::Invalid };
        }
        let mut effects = Effects::new();
        let flow = flow(&decoded, &mut effects);
        if matches!(flow, Flow::Next | Flow::Branch { .. }) {
            effects = exact_effects(&decoded).unwrap_or_else(|| self.overwritten(&decoded));
            if decoded.rflags_modified() != 0 && !matches!(effects[..], [Effect::Compare { .. }]) {
                effects.push(Effect::ChangeFlags);
            }
        }
        Instruction { address, length: decoded.len() as u8, effects, flow }
    }

    fn overwritten(&mut self, instruction: &iced::Instruction) -> Effects {
        let writes = |access: OpAccess| {
            matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
        };
        let information = self.information.info(instruction);
        let stores = information.used_memory().iter().filter(|memory| writes(memory.access())).map(|memory| {
            let address =
                address(memory.segment(), memory.base(), memory.index(), memory.scale(), memory.displacement());
            Effect::Store { from: Operand::Unknown, address, bytes: memory.memory_size().size() as u16 }
        });
        let written = information.used_registers().iter().filter(|used| writes(used.access()));
        stores.chain(written.filter_map(|used| register(used.register())).map(Effect::overwrite)).collect()
    }

    pub fn format(&mut self, bytes: &[u8], address: u64) -> (usize, String) {
        let decoded = iced::Decoder::with_ip(64, bytes, address, iced::DecoderOptions::NONE).decode();
        if decoded.is_invalid() {
            return (1, format!(".byte {:#04x}", bytes[0]));
        }
        let formatter = self.formatter.get_or_insert_with(|| {
            let mut formatter = iced::IntelFormatter::new();
            let options = formatter.options_mut();
            options.set_hex_prefix("0x");
            options.set_hex_suffix("");
            options.set_uppercase_hex(false);
            options.set_small_hex_numbers_in_decimal(false);
            options.set_space_after_operand_separator(true);
            options.set_rip_relative_addresses(true);
            options.set_branch_leading_zeros(false);
            options.set_show_branch_size(false);
            formatter
        });
        let mut text = String::new();
        formatter.format(&decoded, &mut text);
        (decoded.len(), text)
    }
}

/// The whole register of which this is a part, if it is one that effects describe.
fn register(register: iced::Register) -> Option<Register> {
    const LEGACY: [u8; 8] = [0, 2, 1, 3, 7, 6, 4, 5];
    let number = register.full_register().number();
    if register.is_gpr() {
        Some(Register(LEGACY.get(number).copied().unwrap_or(number as u8)))
    } else {
        (register.is_vector_register() && number < 16).then(|| Register(17 + number as u8))
    }
}

fn address(segment: iced::Register, base: iced::Register, index: iced::Register, scale: u32, offset: u64) -> Address {
    let base = match base {
        _ if matches!(segment, iced::Register::FS | iced::Register::GS) => Operand::Unknown,
        iced::Register::None | iced::Register::RIP => Operand::Constant(0),
        _ if base.is_gpr64() => register(base).map_or(Operand::Unknown, Operand::Register),
        _ => Operand::Unknown,
    };
    Address { base, index: register(index), shift: scale.trailing_zeros() as u8, offset: offset as i64 }
}

fn memory_operand(instruction: &iced::Instruction) -> Address {
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    address(
        instruction.memory_segment(),
        base,
        index,
        instruction.memory_index_scale(),
        instruction.memory_displacement64(),
    )
}

/// An operand's value, which is loaded first if it is in memory.
fn source(instruction: &iced::Instruction, index: u32, effects: &mut Effects) -> Operand {
    match instruction.op_kind(index) {
        OpKind::Register => register(instruction.op_register(index)).map_or(Operand::Unknown, Operand::Register),
        OpKind::NearBranch64 => Operand::Constant(instruction.near_branch64()),
        OpKind::Memory => {
            let (address, bytes) = (memory_operand(instruction), instruction.memory_size().size() as u8);
            effects.push(Effect::Load { to: Register::SCRATCH, address, bytes, signed: false });
            SCRATCH
        }
        _ => instruction.try_immediate(index).map_or(Operand::Unknown, Operand::Constant),
    }
}

fn flow(instruction: &iced::Instruction, effects: &mut Effects) -> Flow {
    match (instruction.mnemonic(), instruction.flow_control()) {
        (Mnemonic::Nop, _) => Flow::Padding,
        (Mnemonic::Ret, _) => Flow::Return { through: None, pops: instruction.try_immediate(0).unwrap_or(0) as u16 },
        (Mnemonic::Hlt | Mnemonic::Int3, _) | (_, FlowControl::Exception | FlowControl::Return) => Flow::Trap,
        (Mnemonic::Call, _) => Flow::Call(source(instruction, 0, effects)),
        (Mnemonic::Jmp, _) => Flow::Jump(source(instruction, 0, effects)),
        (Mnemonic::Xbegin, _) | (_, FlowControl::ConditionalBranch) => {
            let condition = match instruction.condition_code() {
                ConditionCode::e => Condition::Equal,
                ConditionCode::ne => Condition::NotEqual,
                ConditionCode::a => Condition::Above,
                ConditionCode::be => Condition::AtMost,
                ConditionCode::ae => Condition::AtLeast,
                ConditionCode::b => Condition::Below,
                _ => Condition::Other,
            };
            Flow::Branch { target: instruction.near_branch_target(), condition }
        }
        _ => Flow::Next,
    }
}

fn exact_effects(instruction: &iced::Instruction) -> Option<Effects> {
    use Mnemonic::*;
    let mut effects = Effects::new();
    let first = instruction.op0_register();
    match instruction.mnemonic() {
        Vzeroupper => {}
        Syscall => effects.extend([RAX, Register(2), Register(11)].map(Effect::overwrite)),
        Push | Pushfq if instruction.stack_pointer_increment() == -8 => {
            let from =
                if instruction.op_count() == 1 { source(instruction, 0, &mut effects) } else { Operand::Unknown };
            effects.extend([Effect::Store { from, address: Address::at(RSP, -8), bytes: 8 }, Effect::advance(RSP, -8)]);
        }
        Pop | Popfq if instruction.stack_pointer_increment() == 8 && first != iced::Register::RSP => {
            effects = pop(register(first).unwrap_or(Register::SCRATCH));
            if instruction.op0_kind() == OpKind::Memory {
                effects.push(Effect::Store { from: SCRATCH, address: memory_operand(instruction), bytes: 8 });
            }
        }
        Leave => {
            effects.push(Effect::Copy { to: RSP, from: Operand::Register(RBP) });
            effects.extend(pop(RBP));
        }
        Mov | Movzx | Movsx | Movsxd | Movq | Vmovq | Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu | Vmovaps
        | Vmovups | Vmovapd | Vmovupd | Vmovdqa | Vmovdqu => return transfer(instruction),
        Cdqe => effects.push(Effect::Extend { to: RAX, from: Operand::Register(RAX), bytes: 4, signed: true }),
        Xchg if first.is_gpr64() && instruction.op1_kind() == OpKind::Register => {
            let (one, other) = (register(first)?, register(instruction.op1_register())?);
            let moves = [(Register::SCRATCH, one), (one, other), (other, Register::SCRATCH)];
            effects.extend(moves.map(|(to, from)| Effect::Copy { to, from: Operand::Register(from) }));
        }
        Lea if first.is_gpr64() => {
            let (to, Address { base: mut left, index, shift, offset }) =
                (register(first)?, memory_operand(instruction));
            if let Some(index) = index {
                let (to, index, shift) = (Register::SCRATCH, Operand::Register(index), Operand::Constant(shift.into()));
                effects.push(Effect::Compute { to, operation: Operation::ShiftLeft, left: index, right: shift });
                effects.push(Effect::Compute { to, operation: Operation::Add, left, right: SCRATCH });
                left = SCRATCH;
            }
            effects.push(Effect::Compute {
                to,
                operation: Operation::Add,
                left,
                right: Operand::Constant(offset as u64),
            });
        }
        // Stack probes and fences write back what they read.
        Or | Xor | Add
            if instruction.op0_kind() == OpKind::Memory
                && instruction.try_immediate(1).is_ok_and(|value| value == 0) => {}
        Add | Sub | And if first.is_gpr64() => {
            let operation = match instruction.mnemonic() {
                Add => Operation::Add,
                Sub => Operation::Subtract,
                _ => Operation::And,
            };
            let (to, right) = (register(first)?, source(instruction, 1, &mut effects));
            effects.push(Effect::Compute { to, operation, left: Operand::Register(to), right });
        }
        Cmp if instruction.op1_kind() != OpKind::Memory && !is_high_byte(first) => {
            let (left, right) = (register(first)?, source(instruction, 1, &mut effects));
            effects.push(Effect::Compare { left, right });
        }
        _ => return None,
    }
    Some(effects)
}

fn is_high_byte(register: iced::Register) -> bool {
    (iced::Register::AH..=iced::Register::BH).contains(&register)
}

fn pop(to: Register) -> Effects {
    smallvec![Effect::Load { to, address: Address::at(RSP, 0), bytes: 8, signed: false }, Effect::advance(RSP, 8)]
}

/// A move, with or without extension.
fn transfer(instruction: &iced::Instruction) -> Option<Effects> {
    let mut effects = Effects::new();
    let memory_bytes = instruction.memory_size().size() as u8;
    if instruction.op0_kind() == OpKind::Memory {
        let from = source(instruction, 1, &mut effects);
        return Some(smallvec![Effect::Store {
            from,
            address: memory_operand(instruction),
            bytes: memory_bytes.into()
        }]);
    }
    let (first, second) = (instruction.op0_register(), instruction.op1_register());
    let signed = matches!(instruction.mnemonic(), Mnemonic::Movsx | Mnemonic::Movsxd);
    if first.size() < 4 || is_high_byte(second) {
        return None;
    }
    let to = register(first)?;
    let effect = if instruction.op1_kind() == OpKind::Memory {
        Effect::Load { to, address: memory_operand(instruction), bytes: memory_bytes, signed }
    } else {
        match (source(instruction, 1, &mut effects), second.size()) {
            (from, bytes @ 1..=4) => Effect::Extend { to, from, bytes: bytes as u8, signed },
            (from, _) => Effect::Copy { to, from },
        }
    };
    effects.push(effect);
    if signed && first.size() == 4 {
        effects.push(Effect::Extend { to, from: Operand::Register(to), bytes: 4, signed: false });
    }
    Some(effects)
}

/// What a constant inside an instruction means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldRole {
    Branch,
    /// A displacement from the next instruction.
    RipRelative(Access),
    Displacement,
    Immediate {
        sign_extended: bool,
    },
}

/// What an instruction does with the memory that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    TakeAddress,
    /// Reads 4 or 8 bytes.
    ReadWord,
    /// Calls or jumps to the address that it reads.
    BranchThrough,
    Other,
}

/// A part of an instruction that a relocation may fill.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: usize,
    pub size: usize,
    pub role: FieldRole,
}

/// The length and the fields of the instruction at the start of `bytes`, if it is valid.
pub fn fields(bytes: &[u8]) -> Option<(usize, [Option<Field>; 2])> {
    let mut decoder = iced::Decoder::new(64, bytes, iced::DecoderOptions::NONE);
    let instruction = Some(decoder.decode()).filter(|instruction| !instruction.is_invalid())?;
    let offsets = decoder.get_constant_offsets(&instruction);
    let displacement = offsets.has_displacement().then(|| {
        let is_store = instruction.mnemonic() == Mnemonic::Mov && instruction.op0_kind() == OpKind::Memory;
        let access = match instruction.memory_size().size() {
            _ if instruction.mnemonic() == Mnemonic::Lea => Access::TakeAddress,
            _ if matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Jmp) => Access::BranchThrough,
            4 | 8 if !is_store => Access::ReadWord,
            _ => Access::Other,
        };
        let role = if instruction.is_ip_rel_memory_operand() {
            FieldRole::RipRelative(access)
        } else {
            FieldRole::Displacement
        };
        Field { offset: offsets.displacement_offset(), size: offsets.displacement_size(), role }
    });
    let immediate = offsets.has_immediate().then(|| {
        let role = match instruction.op0_kind() {
            OpKind::NearBranch64 => FieldRole::Branch,
            _ => FieldRole::Immediate {
                sign_extended: instruction.op_kinds().any(|kind| kind == OpKind::Immediate32to64),
            },
        };
        Field { offset: offsets.immediate_offset(), size: offsets.immediate_size(), role }
    });
    Some((instruction.len(), [displacement, immediate]))
}
