//! Finds the form that an instruction means: each form of its mnemonic is tried, and the best that encodes is kept.

use iced_x86::{
    Code, ConstantOffsets, CpuidFeature, Encoder, EncodingKind, Instruction, Mnemonic, OpCodeOperandKind as Kind,
    OpKind, Register as Named, RoundingControl,
};

use super::mnemonics::{self, Reading};
use super::request::{Argument, Arguments, Memory, Request};
use crate::codegen::assemble::{Expression, Fault, Parsed};
use crate::target::x86_64::catalogue::CodeInfo;

/// These take an address in rax, or in eax if that is named, and are otherwise written without operands.
const ADDRESSED_BY_RAX: &[&str] = &[
    "monitor",
    "monitorx",
    "vmrun",
    "vmload",
    "vmsave",
    "invlpga",
    "invlpgb",
    "clzero",
    "pvalidate",
    "psmash",
    "rmpadjust",
    "rmpupdate",
    "rmpquery",
];

/// A form with its operands. Values that are not known yet are zero in `bytes`.
pub struct Chosen {
    pub form: &'static CodeInfo,
    /// One for each of the form's operands.
    pub arguments: Arguments,
    pub bytes: Vec<u8>,
    pub offsets: ConstantOffsets,
    rank: Rank,
}

/// Lower is better. Of equals the first wins, which in iced-x86's order is the one that GNU as takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The memory operand names another size, where that is of no consequence.
    is_loose: bool,
    /// It works on 16 bits, which must be asked for.
    is_narrow: bool,
    encoding: u8,
    has_other_direction: bool,
    length: usize,
    is_wide: bool,
    immediate_size: usize,
}

struct Attempt<'a> {
    name: &'a str,
    request: &'a Request,
    reading: Reading,
    /// Why iced-x86 refused the last form that otherwise fitted.
    refusal: Option<String>,
}

pub fn choose(encoder: &mut Encoder, name: &str, request: &Request) -> Parsed<Chosen> {
    let (name, mut arguments) = (name.to_owned(), request.arguments.clone());
    let name = normalize(name, &mut arguments, request.is_intel);
    let readings = mnemonics::readings(&name, request.is_intel);
    if readings.is_empty() {
        return Err(Fault::new(0, format!("unknown instruction `{name}`")));
    }
    let mut attempt = Attempt { name: &name, request, reading: Reading::default(), refusal: None };
    encoder.set_prevent_vex2(request.has_long_vex);
    for reading in readings {
        attempt.reading = reading;
        let mut fitting: Vec<Chosen> = reading
            .forms
            .iter()
            .filter_map(|&code| attempt.try_form(encoder, CodeInfo::of(code), &arguments))
            .collect();
        fitting.sort_by_key(|chosen| chosen.rank);
        if is_ambiguous(&fitting) {
            let how = if request.is_intel { "a size such as `dword ptr`" } else { "a suffix" };
            return Err(Fault::new(0, format!("`{name}` needs {how} to give its operand's size")));
        }
        if !fitting.is_empty() {
            return Ok(fitting.swap_remove(0));
        }
    }
    let cause = attempt.refusal.map(|cause| format!(" ({cause})")).unwrap_or_default();
    Err(Fault::new(request.column, format!("no form of `{name}` takes these operands{cause}")))
}

/// Rewrites the spellings that differ from Intel's manual by more than a name.
fn normalize(mut name: String, arguments: &mut Arguments, is_intel: bool) -> String {
    match (name.as_str(), &mut arguments[..]) {
        ("int", [Argument::Immediate(number)]) if number.constant() == Some(3) => {
            arguments.clear();
            name.push('3');
        }
        ("xchg" | "xchgq", [Argument::Register(Named::RAX), Argument::Register(Named::RAX)]) => {
            arguments.clear();
            name = "nop".to_owned();
        }
        // As LLVM has it.
        ("iret", []) if is_intel => name.push('w'),
        ("fadd" | "fmul" | "fsub" | "fsubr" | "fdiv" | "fdivr", []) => name.push('p'),
        ("faddp" | "fmulp", [first @ Argument::Register(Named::ST0), second]) => std::mem::swap(first, second),
        _ => {}
    }
    // AT&T's assembler has always exchanged these with their reversals, where the result is not the top of the stack.
    if let ("fsub" | "fdiv", rest, false) = (name.get(..4).unwrap_or(""), name.get(4..).unwrap_or(""), is_intel) {
        let writes_below = matches!(arguments[..], [Argument::Register(first), _] if first != Named::ST0);
        let exchanged = match rest {
            "p" => "rp",
            "rp" => "p",
            "" if writes_below => "r",
            "r" if writes_below => "",
            other => other,
        };
        name = format!("{}{exchanged}", &name[..4]);
    }
    if has_implied_registers(&name, arguments) {
        arguments.clear();
    }
    name
}

/// Whether the operands only spell out the registers that the instruction always uses.
fn has_implied_registers(name: &str, arguments: &Arguments) -> bool {
    let is_register = |argument: &Argument| matches!(argument, Argument::Register(_));
    (ADDRESSED_BY_RAX.contains(&name) || ["mwait", "mwaitx", "skinit"].contains(&name))
        && arguments.iter().all(is_register)
}

/// Whether the best forms differ in the size of their memory operand alone.
fn is_ambiguous(fitting: &[Chosen]) -> bool {
    use Mnemonic::*;
    let Some(best) = fitting.first() else { return false };
    // These have a default, or sizes that do the same.
    let has_default = matches!(
        best.form.code.mnemonic(),
        Nop | Bt | Bts | Btr | Btc | Cvtsi2sd | Cvtsi2ss | Vcvtsi2sd | Vcvtsi2ss | Jmp | Call | Movd | Vmovd
    );
    let size = |chosen: &Chosen| chosen.form.memory.size();
    let is_rival = |other: &Chosen| {
        (other.rank.is_loose, other.rank.is_narrow) == (best.rank.is_loose, best.rank.is_narrow)
            && size(other) != size(best)
    };
    let has_memory =
        best.arguments.iter().any(|it| matches!(it, Argument::Memory(memory) if !memory.is_bare || size(best) != 0));
    has_memory && !has_default && fitting.iter().any(is_rival)
}

impl Attempt<'_> {
    fn try_form(&mut self, encoder: &mut Encoder, form: &'static CodeInfo, given: &Arguments) -> Option<Chosen> {
        let mut arguments = complete(form, given, self.reading.immediate)?;
        // The size of this one's register changes nothing, so it needs no prefix.
        if let (Mnemonic::Lkgs, [Argument::Register(register)]) = (form.code.mnemonic(), &mut arguments[..]) {
            *register = if register.is_gpr16() { register.full_register32() } else { *register };
        }
        let fits = |arguments: &Arguments| form.operands().iter().zip(arguments).all(|(&kind, it)| self.fits(kind, it));
        if !fits(&arguments) {
            matches!(form.code.mnemonic(), Mnemonic::Xchg | Mnemonic::Test).then(|| arguments.swap(0, 1))?;
            fits(&arguments).then_some(())?;
        }
        let is_loose = self.check_form(form, &arguments)?;
        let instruction = self.describe(form, &arguments)?;
        let outcome = encoder.encode(&instruction, 0);
        let bytes = encoder.take_buffer();
        if let Err(error) = outcome {
            self.refusal = Some(error.to_string());
            return None;
        }
        let offsets = encoder.get_constant_offsets();
        let stores = form.operands().first().is_some_and(|&kind| takes_memory(kind));
        let rank = Rank {
            is_loose,
            is_narrow: form.operand_size == 16,
            encoding: encoding_rank(form),
            has_other_direction: self.request.stores.is_some_and(|wanted| wanted != stores),
            // GNU as does not turn a move round for a shorter prefix.
            length: if form.code.encoding() == EncodingKind::Legacy { bytes.len() } else { 0 },
            is_wide: form.operand_size == 64 || form.has_w,
            immediate_size: offsets.immediate_size(),
        };
        Some(Chosen { form, arguments, bytes, offsets, rank })
    }

    fn fits(&self, kind: Kind, argument: &Argument) -> bool {
        let is_branch = matches!(kind, Kind::br64_1 | Kind::br64_4 | Kind::xbegin_4);
        match *argument {
            Argument::Register(register) => takes_register(kind, register),
            Argument::Immediate(_) if is_branch => self.request.is_intel,
            Argument::Immediate(value) => self.takes_immediate(kind, value),
            Argument::Memory(memory) if is_branch => memory.is_bare,
            Argument::Memory(memory) => match kind {
                Kind::mem_offs => {
                    let is_large = memory.displacement.constant().is_some_and(|it| i32::try_from(it).is_err());
                    memory.is_absolute() && (is_large || self.is_absolute_move())
                }
                Kind::dx => memory.base == Named::DX,
                Kind::seg_rSI => matches!(memory.base, Named::RSI | Named::ESI),
                Kind::es_rDI | Kind::seg_rDI => matches!(memory.base, Named::RDI | Named::EDI),
                Kind::seg_rBX_al => matches!(memory.base, Named::RBX | Named::EBX),
                _ => takes_memory(kind) && !self.is_absolute_move(),
            },
        }
    }

    fn is_absolute_move(&self) -> bool {
        self.name.starts_with("movabs")
    }

    fn takes_immediate(&self, kind: Kind, value: Expression) -> bool {
        if self.is_absolute_move() {
            return kind == Kind::imm64;
        }
        let Some(value) = value.constant() else {
            return matches!(kind, Kind::imm8 | Kind::imm16 | Kind::imm32 | Kind::imm32sex64 | Kind::imm64);
        };
        let fits_bits = |bits: u32| (-(1 << (bits - 1))..1 << bits).contains(&value);
        match kind {
            Kind::imm8_const_1 => value == 1,
            Kind::imm4_m2z => (0..16).contains(&value),
            Kind::imm8 => fits_bits(8),
            Kind::imm16 => fits_bits(16),
            Kind::imm32 => fits_bits(32),
            Kind::imm64 => true,
            Kind::imm8sex16 => fits_bits(16) && i8::try_from(value as i16).is_ok(),
            Kind::imm8sex32 => fits_bits(32) && i8::try_from(value as i32).is_ok(),
            Kind::imm8sex64 => i8::try_from(value).is_ok(),
            Kind::imm32sex64 => i32::try_from(value).is_ok(),
            _ => false,
        }
    }

    /// Checks what concerns the form as a whole. Gives `Rank::is_loose`.
    fn check_form(&self, form: &CodeInfo, arguments: &Arguments) -> Option<bool> {
        let (request, code) = (self.request, form.code);
        let memory = arguments.iter().find_map(|it| if let Argument::Memory(it) = it { Some(it) } else { None });
        let is_transfer = matches!(form.code.mnemonic(), Mnemonic::Jmp | Mnemonic::Call);
        let wants_far = is_transfer
            && (self.name.starts_with('l') || memory.is_some_and(|it| it.is_far || matches!(it.size, 4 | 6 | 10)));
        let is_far = code.is_jmp_far_indirect() || code.is_call_far_indirect();
        let is_direct = matches!(form.operands(), [Kind::br64_1 | Kind::br64_4, ..]);
        let names_eax = || request.arguments.iter().any(|it| matches!(it, Argument::Register(Named::EAX)));
        let is_rejected = is_far != wants_far
            || ADDRESSED_BY_RAX.contains(&self.name) && names_eax() != (form.address_size == 32)
            // The short forms come from relaxation.
            || code.is_jmp_short() || code.is_jcc_short()
            || is_transfer && !is_direct && !is_far && memory.is_some_and(|it| it.is_bare)
            // In 64-bit mode that byte does not clear the upper half.
            || code == Code::Xchg_r32_EAX && matches!(arguments[0], Argument::Register(Named::EAX))
            || form.code.mnemonic() == Mnemonic::Movsxd && code != Code::Movsxd_r64_rm32 && !self.name.starts_with("movsxd")
            || request.encoding.is_some_and(|wanted| wanted != form.code.encoding())
            || (request.mask != Named::None) && !form.takes_mask
            || (request.mask == Named::None) && (form.needs_mask || request.zeroes)
            || request.zeroes && !form.can_zero
            || request.rounding != RoundingControl::None && !form.can_round
            || request.suppresses_exceptions && !form.can_suppress
            || memory.is_some() && (request.suppresses_exceptions || request.rounding != RoundingControl::None)
            || !self.has_suffix_size(form, arguments);
        if is_rejected {
            return None;
        }
        let Some(memory) = memory else { return Some(false) };
        let mut size = form.memory.size();
        if memory.is_broadcast {
            let element = form.broadcast.size();
            (form.can_broadcast && request.copies.is_none_or(|copies| copies * element == size)).then_some(())?;
            size = element;
        }
        let is_exact = memory.size == 0 || size == 0 || memory.size == size;
        let has_integer = arguments.iter().any(|it| matches!(it, Argument::Register(it) if it.is_gpr()));
        let is_tolerant = form.operands().iter().any(|it| matches!(it, Kind::mem | Kind::mm_or_mem)) && !has_integer;
        (is_exact || is_tolerant || size > 8 && has_integer && form.operands().contains(&Kind::mem))
            .then_some(!is_exact)
    }

    fn has_suffix_size(&self, form: &CodeInfo, arguments: &Arguments) -> bool {
        use Mnemonic::*;
        let Reading { size, source_size, .. } = self.reading;
        if size == 0 && source_size == 0 {
            return true;
        }
        let in_memory = form.memory.size();
        let mut sizes = form.operands().iter().zip(arguments).filter_map(|(&kind, argument)| match argument {
            _ if matches!(kind, Kind::dx | Kind::cl) => None,
            Argument::Register(register) => register.is_gpr().then(|| register.size()),
            Argument::Memory(_) => matches!(in_memory, 1 | 2 | 4 | 8).then_some(in_memory),
            Argument::Immediate(_) => None,
        });
        let (first, mnemonic) = (sizes.next(), form.code.mnemonic());
        let last = sizes.next_back().or(first);
        let operand_size = form.operand_size as usize / 8;
        match mnemonic {
            _ if source_size != 0 => last == Some(source_size) && (size == 0 || first == Some(size)),
            // The two layouts of the x87 environment.
            Fldenv | Fstenv | Fnstenv | Frstor | Fsave | Fnsave => 2 * operand_size == size,
            _ if self.name.starts_with('f') => first.unwrap_or(in_memory) == size,
            _ if size > 8 => in_memory == size,
            Crc32 => last == Some(size),
            Lkgs => true,
            // Here it is the size of the source.
            Movzx | Movsx if self.name.len() == "movzxw".len() && size < 4 => false,
            // Here it is the size of the string's length.
            Pcmpestri | Pcmpestrm | Vpcmpestri | Vpcmpestrm => size == 4,
            Loop | Loope | Loopne => form.address_size as usize == 8 * size,
            Call | Jmp if operand_size != 0 => operand_size == size,
            _ => match first {
                Some(first) => first == size,
                None => {
                    operand_size == size
                        || operand_size == 0 && size >= 4 && form.code.encoding() == EncodingKind::Legacy
                }
            },
        }
    }

    fn describe(&self, form: &CodeInfo, arguments: &Arguments) -> Option<Instruction> {
        let (request, mut instruction) = (self.request, Instruction::default());
        instruction.set_code(form.code);
        let mut has_immediate = false;
        for ((place, &kind), argument) in (0u32..).zip(form.operands()).zip(arguments) {
            let is_narrow = matches!(argument, Argument::Memory(memory) if memory.base.is_gpr32());
            let by_address_size = |narrow: OpKind, wide: OpKind| if is_narrow { narrow } else { wide };
            let op_kind = match (kind, argument) {
                (Kind::br64_1 | Kind::br64_4 | Kind::xbegin_4, _) => OpKind::NearBranch64,
                (Kind::dx, _) | (_, Argument::Register(_)) => OpKind::Register,
                (Kind::seg_rSI, _) => by_address_size(OpKind::MemorySegESI, OpKind::MemorySegRSI),
                (Kind::seg_rDI, _) => by_address_size(OpKind::MemorySegEDI, OpKind::MemorySegRDI),
                (Kind::es_rDI, _) => by_address_size(OpKind::MemoryESEDI, OpKind::MemoryESRDI),
                (_, Argument::Memory(_)) => OpKind::Memory,
                (Kind::imm8, _) if has_immediate => OpKind::Immediate8_2nd,
                (Kind::imm8sex16, _) => OpKind::Immediate8to16,
                (Kind::imm8sex32, _) => OpKind::Immediate8to32,
                (Kind::imm8sex64, _) => OpKind::Immediate8to64,
                (Kind::imm16, _) => OpKind::Immediate16,
                (Kind::imm32, _) => OpKind::Immediate32,
                (Kind::imm32sex64, _) => OpKind::Immediate32to64,
                (Kind::imm64, _) => OpKind::Immediate64,
                _ => OpKind::Immediate8,
            };
            instruction.try_set_op_kind(place, op_kind).ok()?;
            match *argument {
                _ if op_kind == OpKind::NearBranch64 => {}
                _ if kind == Kind::dx => instruction.try_set_op_register(place, Named::DX).ok()?,
                Argument::Register(register) => instruction.try_set_op_register(place, register).ok()?,
                Argument::Immediate(value) => {
                    instruction.try_set_immediate_i64(place, value.constant().unwrap_or(0)).ok()?;
                    has_immediate = true;
                }
                Argument::Memory(memory) if kind == Kind::es_rDI => {
                    matches!(memory.segment, Named::None | Named::ES).then_some(())?;
                }
                Argument::Memory(memory) => self.describe_memory(&mut instruction, kind, memory)?,
            }
        }
        instruction.set_op_mask(request.mask);
        instruction.set_zeroing_masking(request.zeroes);
        instruction.set_rounding_control(request.rounding);
        instruction.set_suppress_all_exceptions(request.suppresses_exceptions);
        Some(instruction)
    }

    fn describe_memory(&self, instruction: &mut Instruction, kind: Kind, mut memory: Memory) -> Option<()> {
        let is_on_stack = matches!(memory.base.full_register(), Named::RSP | Named::RBP);
        if memory.segment != if is_on_stack { Named::SS } else { Named::DS } {
            instruction.set_segment_prefix(memory.segment);
        }
        match kind {
            Kind::seg_rSI | Kind::seg_rDI => {
                return (memory.index == Named::None && memory.displacement.constant() == Some(0)).then_some(());
            }
            Kind::seg_rBX_al => memory.index = Named::AL,
            _ => {}
        }
        let known = memory.displacement.constant();
        let is_narrow = [memory.base, memory.index].iter().any(|it| it.is_gpr32() || *it == Named::EIP);
        let mut displacement = known.unwrap_or(0);
        if is_narrow && u32::try_from(displacement).is_ok() {
            displacement = (displacement as i32).into();
        }
        let size = match () {
            () if known.is_none() || memory.base == Named::None || self.request.has_long_displacement => {
                if is_narrow {
                    4
                } else {
                    8
                }
            }
            // Asked for one byte, the encoder takes four where it must.
            () => u32::from(displacement != 0 || self.request.has_short_displacement),
        };
        if memory.base.is_ip() {
            // The encoder would take it for the target's address. It is written afterwards.
            i32::try_from(std::mem::take(&mut displacement)).ok()?;
        }
        instruction.set_memory_base(memory.base);
        instruction.set_memory_index(memory.index);
        instruction.set_memory_index_scale(memory.scale);
        instruction.set_memory_displ_size(size);
        instruction.set_memory_displacement64(displacement as u64);
        instruction.set_is_broadcast(memory.is_broadcast);
        Some(())
    }
}

/// VEX is shorter than EVEX. But these came to VEX later, and older processors have only their EVEX forms.
fn encoding_rank(form: &CodeInfo) -> u8 {
    use CpuidFeature::{AVX_IFMA, AVX_NE_CONVERT, AVX_VNNI};
    match form.code.encoding() {
        EncodingKind::EVEX => 1,
        _ if matches!(form.code.cpuid_features(), [AVX_VNNI | AVX_IFMA | AVX_NE_CONVERT]) => 2,
        _ => 0,
    }
}

/// One argument for each of the form's operands: what was given, and what may go without saying.
fn complete(form: &CodeInfo, given: &Arguments, spelled: Option<i64>) -> Option<Arguments> {
    use Mnemonic::*;
    let (kinds, mut arguments) = (form.operands(), given.clone());
    arguments.extend(spelled.map(|value| Argument::Immediate(value.into())));
    let missing = kinds.len() as isize - arguments.len() as isize;
    match (form.code.mnemonic(), &arguments[..], missing) {
        (_, _, 0) => {}
        (Blendvps | Blendvpd | Pblendvb | Sha256rnds2, [.., Argument::Register(Named::XMM0)], -1)
        | (Hreset, [.., Argument::Register(Named::EAX)], -1)
        | (Tpause | Umwait, [_, Argument::Register(Named::EDX), Argument::Register(Named::EAX)], -2) => {
            arguments.truncate(kinds.len());
        }
        (_, _, ..0) => return None,
        (Imul, &[register @ Argument::Register(_), Argument::Immediate(_)], 1) => arguments.insert(0, register),
        (Shld | Shrd, _, 1) => arguments.push(Argument::Register(Named::CL)),
        (Fnstsw | Fstsw, [], 1) => arguments.push(Argument::Register(Named::AX)),
        (_, _, 1) if kinds.last() == Some(&Kind::imm8_const_1) => arguments.push(Argument::Immediate(1.into())),
        _ if kinds.contains(&Kind::st0) => {
            let other = *arguments.first().unwrap_or(&Argument::Register(Named::ST1));
            let fill = |&kind: &Kind| if kind == Kind::st0 { Argument::Register(Named::ST0) } else { other };
            arguments = kinds.iter().map(fill).collect();
        }
        _ => {
            let takes_accumulator = form.code.is_string_instruction() || matches!(form.code.mnemonic(), In | Out);
            let (mut rest, is_bare) = (arguments.into_iter(), given.is_empty());
            let mut fill = |&kind: &Kind| match kind {
                Kind::al if takes_accumulator => Some(Argument::Register(Named::AL)),
                Kind::ax if takes_accumulator => Some(Argument::Register(Named::AX)),
                Kind::eax if takes_accumulator => Some(Argument::Register(Named::EAX)),
                Kind::rax if takes_accumulator => Some(Argument::Register(Named::RAX)),
                Kind::dx if is_bare => Some(Argument::Register(Named::DX)),
                Kind::seg_rSI if is_bare => Some(Argument::Memory(Memory::at(Named::RSI))),
                Kind::es_rDI if is_bare => Some(Argument::Memory(Memory::at(Named::RDI))),
                Kind::seg_rDI => Some(Argument::Memory(Memory::at(Named::RDI))),
                Kind::seg_rBX_al => Some(Argument::Memory(Memory::at(Named::RBX))),
                _ => rest.next(),
            };
            arguments = kinds.iter().map(&mut fill).collect::<Option<Arguments>>()?;
            rest.next().is_none().then_some(())?;
        }
    }
    Some(arguments)
}

fn takes_register(kind: Kind, register: Named) -> bool {
    use Kind::*;
    match kind {
        r8_or_mem | r8_reg | r8_opcode => register.is_gpr8(),
        r16_or_mem | r16_reg | r16_reg_mem | r16_rm | r16_opcode => register.is_gpr16(),
        r32_or_mem | r32_or_mem_mpx | r32_reg | r32_reg_mem | r32_rm | r32_opcode | r32_vvvv => register.is_gpr32(),
        r64_or_mem | r64_or_mem_mpx | r64_reg | r64_reg_mem | r64_rm | r64_opcode | r64_vvvv => register.is_gpr64(),
        mm_or_mem | mm_reg | mm_rm => register.is_mm(),
        xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmmp3_vvvv | xmm_is4 | xmm_is5 => register.is_xmm(),
        ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 | ymm_is5 => register.is_ymm(),
        zmm_or_mem | zmm_reg | zmm_rm | zmm_vvvv | zmmp3_vvvv => register.is_zmm(),
        k_or_mem | k_reg | kp1_reg | k_rm | k_vvvv => register.is_k(),
        bnd_or_mem_mpx | bnd_reg => register.is_bnd(),
        tmm_reg | tmm_rm | tmm_vvvv => register.is_tmm(),
        seg_reg => register.is_segment_register(),
        cr_reg => register.is_cr(),
        dr_reg => register.is_dr(),
        sti_opcode => register.is_st(),
        st0 => register == Named::ST0,
        fs => register == Named::FS,
        gs => register == Named::GS,
        al => register == Named::AL,
        cl => register == Named::CL,
        ax => register == Named::AX,
        dx => register == Named::DX,
        eax => register == Named::EAX,
        rax => register == Named::RAX,
        _ => false,
    }
}

fn takes_memory(kind: Kind) -> bool {
    (Kind::mem..=Kind::k_or_mem).contains(&kind) || kind == Kind::sibmem
}
