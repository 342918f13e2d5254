//! Each form that iced-x86 can print, in both syntaxes, must assemble to what GNU as or LLVM makes of it.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use iced_x86::{
    Code, Decoder, DecoderOptions, Encoder, Formatter, GasFormatter, Instruction, IntelFormatter, MemorySizeOptions,
    Mnemonic, OpCodeOperandKind as Kind, OpKind, Register, RoundingControl,
};
use objwright_core::codegen::assemble::{Encoded, Names, Statement, Token, Tokens};
use objwright_core::target::backend_of;
use objwright_core::triple::Architecture;
use objwright_tests::{Run, Target};

/// No instruction is longer, so each line gets this many bytes.
const ROOM: usize = 16;

#[test]
fn a_sample_assembles_as_other_assemblers_do() {
    compare(7, 1);
}

#[test]
#[ignore = "scripts/compare-assemblers runs it"]
fn every_form_assembles_as_other_assemblers_do() {
    compare(1, 4);
}

/// Tries every `step`th form, with this many choices of operands of each shape.
fn compare(step: usize, rounds: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut instructions: Vec<Instruction> = Vec::new();
    for code in Code::values().step_by(step) {
        for shape in (0..4).cycle().take(4 * rounds) {
            instructions.extend(instance(code, shape & 1 != 0, shape & 2 != 0, &mut random));
        }
    }
    let (mut with_suffix, mut intel) = (GasFormatter::new(), IntelFormatter::new());
    with_suffix.options_mut().set_gas_show_mnemonic_size_suffix(true);
    intel.options_mut().set_memory_size_options(MemorySizeOptions::Always);
    intel.options_mut().set_hex_prefix("0x");
    intel.options_mut().set_hex_suffix("");
    let formatters: [(Box<dyn Formatter>, bool); 3] =
        [(Box::new(GasFormatter::new()), false), (Box::new(with_suffix), false), (Box::new(intel), true)];
    let (mut faults, mut compared): (Vec<String>, usize) = (Vec::new(), 0);
    for (mut formatter, is_intel) in formatters {
        formatter.options_mut().set_rip_relative_addresses(true);
        let text = |instruction: &Instruction| {
            let mut text = String::new();
            formatter.format(instruction, &mut text);
            // GNU as takes that `far` for a number.
            text.replace("ret far", "retf")
        };
        let lines: Vec<String> = instructions.iter().map(text).collect();
        let mut llvm = Command::new("llvm-mc-19");
        llvm.args(["-triple=x86_64", "-filetype=obj"]);
        let references = [Target::X86_64.tool("as"), llvm].map(|tool| reference(&tool, &lines, is_intel));
        for (index, line) in lines.iter().enumerate() {
            let ours = assemble(line, is_intel);
            let mut wanted: Vec<String> =
                references.iter().filter_map(|it| it[index].as_deref()).map(meaning).collect();
            compared += usize::from(!wanted.is_empty());
            // What neither takes may be refused, but not be turned into something else.
            if wanted.is_empty() && ours.is_ok() {
                wanted.push(describe(&instructions[index]));
            }
            let ours = ours.map_or_else(|fault| fault, |bytes| meaning(&bytes));
            if !wanted.is_empty() && !wanted.contains(&ours) {
                faults.push(format!("{line}  =>  {ours}, not {wanted:?}"));
            }
        }
    }
    println!("{compared} of {} lines were taken by another assembler", 3 * instructions.len());
    assert!(compared > 2 * instructions.len() && instructions.len() > 5000 / step);
    assert!(faults.is_empty(), "{} lines differ:\n{}", faults.len(), faults.join("\n"));
}

fn assemble(line: &str, is_intel: bool) -> Result<Vec<u8>, String> {
    let target = objwright::Target::from(Architecture::X86_64);
    let mut syntax = (backend_of(target).selection.language.syntax)();
    syntax.set_intel_syntax(is_intel);
    let (mut names, mut out) = (Names::default(), Encoded::default());
    let mut statement = Statement { tokens: Tokens::new(line.as_bytes()), names: &mut names };
    let mnemonic = if let Token::Name(_) = statement.tokens.peek() { statement.tokens.name().unwrap() } else { "" };
    syntax.instruction(mnemonic, &mut statement, &mut out).map_err(|fault| fault.message)?;
    Ok(out.bytes)
}

/// Another assembler's bytes for each line that it takes without complaint.
fn reference(tool: &Command, lines: &[String], is_intel: bool) -> Vec<Option<Vec<u8>>> {
    let folder = tempfile::tempdir().unwrap();
    let (source, object) = (folder.path().join("forms.s"), folder.path().join("forms.o"));
    let mut refused: BTreeSet<usize> = BTreeSet::new();
    loop {
        let kept = lines.iter().enumerate().map(|(index, line)| if refused.contains(&index) { "nop" } else { line });
        let body: String = kept.map(|line| format!("{line}\n.p2align 4, 0xcc\n")).collect();
        fs::write(&source, format!("{}\n{body}", if is_intel { ".intel_syntax noprefix" } else { "" })).unwrap();
        let output =
            Command::new(tool.get_program()).args(tool.get_args()).arg(&source).arg("-o").arg(&object).finish();
        let (before, messages) = (refused.len(), String::from_utf8_lossy(&output.stderr));
        let number = |message: &str| message.split_once("forms.s:")?.1.split(':').next()?.parse::<usize>().ok();
        refused.extend(messages.lines().filter_map(number).map(|line| (line - 2) / 2));
        if output.status.success() {
            break;
        }
        assert!(refused.len() > before, "{messages}");
    }
    let bytes = fs::read(&object).unwrap();
    let elf = goblin::elf::Elf::parse(&bytes).unwrap();
    let text = elf.section_headers.iter().find(|header| header.is_executable()).unwrap();
    // A word that an assembler does not know as a register, it takes for a symbol.
    refused.extend(elf.shdr_relocs.iter().flat_map(|(_, all)| all.iter()).map(|it| it.r_offset as usize / ROOM));
    let slots = bytes[text.file_range().unwrap()].chunks(ROOM).enumerate();
    let slots: Vec<_> = slots.map(|(index, slot)| (!refused.contains(&index)).then(|| slot.to_vec())).collect();
    assert_eq!(slots.len(), lines.len());
    slots
}

/// What the bytes do, whichever of several equal encodings they are.
fn meaning(bytes: &[u8]) -> String {
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::MPX | DecoderOptions::UDBG);
    let instructions = decoder.iter().enumerate().take_while(|(index, it)| *index == 0 || it.code() != Code::Int3);
    instructions.map(|(_, it)| describe(&it)).collect::<Vec<String>>().join("; ")
}

fn describe(instruction: &Instruction) -> String {
    // It reads 16 bits of its register, whatever the size.
    if instruction.mnemonic() == Mnemonic::Lkgs && instruction.op0_register().is_gpr() {
        return format!("lkgs {:?}", instruction.op0_register().full_register());
    }
    let (mut formatter, mut text) = (IntelFormatter::new(), format!("{:?} ", instruction.encoding()));
    formatter.options_mut().set_rip_relative_addresses(true);
    formatter.options_mut().set_memory_size_options(MemorySizeOptions::Always);
    formatter.format(instruction, &mut text);
    text
}

/// The form with random operands, as a decoder would give it. Direct branches are left to the tests of relaxation.
fn instance(code: Code, in_memory: bool, is_decorated: bool, random: &mut fastrand::Rng) -> Option<Instruction> {
    let (form, mut instruction) = (code.op_code(), Instruction::default());
    (form.is_instruction() && form.mode64() && !form.fwait()).then_some(())?;
    instruction.set_code(code);
    let vectors = if form.encoding() == iced_x86::EncodingKind::EVEX { 32 } else { 16 };
    let (mut has_memory, mut has_immediate) = (false, false);
    for (place, &kind) in (0u32..).zip(form.op_kinds()) {
        let name = format!("{kind:?}");
        let family = name.split('_').next()?;
        let mut any = |first: Register, count: u32| first + random.u32(..count);
        let register = match family {
            _ if in_memory && (name.ends_with("_mpx") || name.ends_with("or_mem")) => None,
            "r8" => Some(any(Register::AL, 20)),
            "r16" => Some(any(Register::AX, 16)),
            "r32" => Some(any(Register::EAX, 16)),
            "r64" => Some(any(Register::RAX, 16)),
            "xmm" | "xmmp3" => Some(any(Register::XMM0, vectors)),
            "ymm" => Some(any(Register::YMM0, vectors)),
            "zmm" | "zmmp3" => Some(any(Register::ZMM0, 32)),
            "k" | "kp1" => Some(any(Register::K0, 8)),
            "mm" => Some(any(Register::MM0, 8)),
            "tmm" => Some(any(Register::TMM0, 8)),
            "bnd" => Some(any(Register::BND0, 4)),
            "cr" => Some(any(Register::CR2, 3)),
            "dr" => Some(any(Register::DR0, 8)),
            "sti" => Some(any(Register::ST0, 8)),
            _ if kind == Kind::seg_reg => Some(any(Register::SS, 4)),
            _ => Register::values().find(|it| format!("{it:?}").eq_ignore_ascii_case(&name)),
        };
        let immediate = if is_decorated { random.i64(..) } else { random.i64(0..32) };
        let (op_kind, immediate) = match kind {
            _ if register.is_some() => (OpKind::Register, None),
            Kind::imm8 if has_immediate => (OpKind::Immediate8_2nd, Some(immediate)),
            Kind::imm8 => (OpKind::Immediate8, Some(immediate)),
            Kind::imm8_const_1 => (OpKind::Immediate8, Some(1)),
            Kind::imm4_m2z => (OpKind::Immediate8, Some(immediate & 15)),
            Kind::imm8sex16 => (OpKind::Immediate8to16, Some(immediate)),
            Kind::imm8sex32 => (OpKind::Immediate8to32, Some(immediate)),
            Kind::imm8sex64 => (OpKind::Immediate8to64, Some(immediate)),
            Kind::imm16 => (OpKind::Immediate16, Some(immediate)),
            Kind::imm32 => (OpKind::Immediate32, Some(immediate)),
            Kind::imm32sex64 => (OpKind::Immediate32to64, Some(immediate)),
            Kind::imm64 => (OpKind::Immediate64, Some(immediate)),
            Kind::seg_rSI => (OpKind::MemorySegRSI, None),
            Kind::seg_rDI => (OpKind::MemorySegRDI, None),
            Kind::es_rDI => (OpKind::MemoryESRDI, None),
            _ if name.contains("br") => return None,
            _ => (OpKind::Memory, None),
        };
        instruction.try_set_op_kind(place, op_kind).ok()?;
        register.into_iter().for_each(|register| instruction.set_op_register(place, register));
        immediate.into_iter().for_each(|value| instruction.set_immediate_i64(place, value));
        has_immediate |= immediate.is_some();
        if op_kind == OpKind::Memory {
            has_memory = true;
            choose_address(&mut instruction, &name, vectors, random);
        }
    }
    if form.require_op_mask_register() || is_decorated && form.can_use_op_mask_register() {
        instruction.set_op_mask(Register::K1 + random.u32(..7));
        instruction.set_zeroing_masking(form.can_use_zeroing_masking() && random.bool());
    }
    if is_decorated {
        instruction.set_is_broadcast(has_memory && form.can_broadcast());
        instruction.set_has_lock_prefix(has_memory && form.can_use_lock_prefix());
        instruction.set_has_rep_prefix(code.is_string_instruction());
        instruction.set_suppress_all_exceptions(!has_memory && form.can_suppress_all_exceptions());
        if !has_memory && form.can_use_rounding_control() {
            instruction.set_rounding_control(RoundingControl::values().nth(random.usize(1..5))?);
        }
    }
    let mut encoder = Encoder::new(64);
    encoder.encode(&instruction, 0).ok()?;
    let decoded = Decoder::new(64, &encoder.take_buffer(), DecoderOptions::MPX | DecoderOptions::UDBG).decode();
    (decoded.code() == code).then_some(decoded)
}

fn choose_address(instruction: &mut Instruction, kind: &str, vectors: u32, random: &mut fastrand::Rng) {
    let general = |random: &mut fastrand::Rng| Register::RAX + random.u32(..16);
    let (base, index) = match (kind, kind.strip_prefix("mem_vsib").and_then(|it| it.chars().last())) {
        ("mem_offs", _) => (Register::None, Register::None),
        ("seg_rBX_al", _) => (Register::RBX, Register::AL),
        (_, Some('x')) => (general(random), Register::XMM0 + random.u32(..vectors)),
        (_, Some('y')) => (general(random), Register::YMM0 + random.u32(..vectors)),
        (_, Some(_)) => (general(random), Register::ZMM0 + random.u32(..vectors)),
        _ => match random.u8(..6) {
            0 => (Register::RIP, Register::None),
            1 => (Register::None, general(random)),
            2 | 3 => (general(random), general(random)),
            _ => (general(random), Register::None),
        },
    };
    let displacement: i64 = if index == Register::AL { 0 } else { [0, 8, -64, 0x200, 0x12345][random.usize(..5)] };
    instruction.set_memory_base(base);
    instruction.set_memory_index(index);
    instruction.set_memory_index_scale(if matches!(index, Register::None | Register::AL) {
        1
    } else {
        1 << random.u32(..4)
    });
    instruction.set_memory_displacement64(displacement as u64);
    instruction.set_memory_displ_size(if base == Register::None { 8 } else { u32::from(displacement != 0) });
    if random.u8(..8) == 0 {
        instruction.set_segment_prefix(Register::FS);
    }
}
