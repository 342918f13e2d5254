//! How each plain instruction is encoded, for `target/x86_64/encode/recipe.rs`.

use iced_x86::{Code, EncodingKind, MandatoryPrefix, OpCodeInfo, OpCodeOperandKind as Kind, OpCodeTableKind};

const MOST_OPERANDS: usize = 4;

fn place(kind: Kind) -> Option<&'static str> {
    use Kind::*;
    Some(match kind {
        r8_reg | r16_reg | r32_reg | r64_reg | xmm_reg | ymm_reg => "Reg",
        r32_vvvv | r64_vvvv | xmm_vvvv | ymm_vvvv => "Vex",
        xmm_is4 | ymm_is4 => "LastByte",
        mem | r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | xmm_rm | ymm_or_mem | ymm_rm => "Rm",
        r8_opcode | r16_opcode | r32_opcode | r64_opcode => "Opcode",
        imm8 | imm8sex16 | imm8sex32 | imm8sex64 => "Immediate8",
        imm16 => "Immediate16",
        imm32 | imm32sex64 => "Immediate32",
        imm64 => "Immediate64",
        al | cl | eax | rax | imm8_const_1 => "Implied",
        _ => return Option::None,
    })
}

fn recipe(form: &OpCodeInfo) -> Option<String> {
    let is_vex = form.encoding() == EncodingKind::VEX;
    let is_plain = (is_vex || form.encoding() == EncodingKind::Legacy) && form.is_instruction() && form.mode64();
    if !is_plain || form.fwait() || form.address_size() != 0 || form.op_code_len() != 1 {
        return None;
    }
    let mut places: Vec<&str> = form.op_kinds().iter().map(|&kind| place(kind)).collect::<Option<_>>()?;
    if places.len() > MOST_OPERANDS || (form.is_group() || form.is_rm_group()) && !places.contains(&"Rm") {
        return None;
    }
    // Only `enter` and two SSE4a forms have two, and selection makes none of them.
    if places.iter().filter(|place| place.starts_with("Immediate")).count() > 1 {
        return None;
    }
    places.resize(MOST_OPERANDS, "Implied");
    let prefix: u8 = match (form.mandatory_prefix(), form.operand_size()) {
        (MandatoryPrefix::None | MandatoryPrefix::PNP, 16) => 0x66,
        (_, 16) => return None,
        (MandatoryPrefix::None | MandatoryPrefix::PNP, _) => 0,
        (MandatoryPrefix::P66, _) => 0x66,
        (MandatoryPrefix::PF2, _) => 0xf2,
        (MandatoryPrefix::PF3, _) => 0xf3,
    };
    let map = match form.table() {
        OpCodeTableKind::Normal => "One",
        OpCodeTableKind::T0F => "Two",
        OpCodeTableKind::T0F38 => "Three38",
        OpCodeTableKind::T0F3A => "Three3A",
        _ => return None,
    };
    let is_wide = if is_vex { form.w() != 0 } else { form.operand_size() == 64 && !form.default_op_size64() };
    let vex_length = is_vex.then(|| form.l());
    let (opcode, digit, places) = (form.op_code(), form.group_index().max(0), places.join(", Place::"));
    Some(format!(
        "Some(Recipe {{ prefix: {prefix}, is_wide: {is_wide}, vex_length: {vex_length:?}, map: Map::{map}, \
         opcode: {opcode}, digit: {digit}, places: [Place::{places}] }})"
    ))
}

pub fn table() -> String {
    let entry = |code: Code| recipe(code.op_code()).unwrap_or("None".into());
    let entries: Vec<String> = Code::values().map(entry).collect();
    format!("&[\n{}\n]\n", entries.join(",\n"))
}
