//! The operands and abilities of each instruction, for `target/x86_64/catalogue.rs`.

use iced_x86::{Code, DecoderOptions, EncodingKind, Mnemonic, OpCodeOperandKind as Kind};

const MOST_OPERANDS: usize = 5;

fn name(code: Code) -> String {
    format!("{:?}", code.mnemonic()).to_ascii_lowercase().replace('_', "")
}

/// Whether the assembler may choose it.
fn is_offered(code: Code) -> bool {
    let form = code.op_code();
    form.is_instruction()
        && form.mode64()
        && form.encoding() != EncodingKind::MVEX
        && !form.is_reserved_nop()
        && matches!(form.decoder_option(), DecoderOptions::NONE | DecoderOptions::MPX | DecoderOptions::UDBG)
        // An undocumented twin of `shl`.
        && code.mnemonic() != Mnemonic::Sal
        && !form.op_kinds().iter().any(|kind| matches!(kind, Kind::br16_1 | Kind::br16_2 | Kind::xbegin_2))
}

fn form(code: Code) -> String {
    let form = code.op_code();
    let mut kinds: Vec<String> = form.op_kinds().iter().map(|kind| format!("Kind::{kind:?}")).collect();
    kinds.resize(MOST_OPERANDS, "Kind::None".into());
    let fields = [
        format!("code: Code::{code:?}"),
        format!("kinds: [{}], count: {}", kinds.join(", "), form.op_count()),
        format!("memory: MemorySize::{:?}", form.memory_size()),
        format!("broadcast: MemorySize::{:?}", form.broadcast_memory_size()),
        format!("operand_size: {}, address_size: {}", form.operand_size(), form.address_size()),
        format!("table: Table::{:?}, prefix: Prefix::{:?}", form.table(), form.mandatory_prefix()),
        format!("opcode: {}, opcode_length: {}, group: {}", form.op_code(), form.op_code_len(), form.group_index()),
        format!("has_w: {}, is_long: {}, exists_in_64_bits: {}", form.w() != 0, form.l() != 0, form.mode64()),
        format!("takes_mask: {}, needs_mask: {}", form.can_use_op_mask_register(), form.require_op_mask_register()),
        format!("can_zero: {}, can_round: {}", form.can_use_zeroing_masking(), form.can_use_rounding_control()),
        format!("can_suppress: {}, can_broadcast: {}", form.can_suppress_all_exceptions(), form.can_broadcast()),
    ];
    format!("CodeInfo {{ {} }},\n", fields.join(", "))
}

pub fn tables() -> String {
    let mut named: Vec<(String, Code)> = Vec::new();
    for code in Code::values().filter(|&code| is_offered(code)) {
        let name = name(code);
        // A string instruction also goes by its name without the size.
        named.extend(code.is_string_instruction().then(|| (name[..name.len() - 1].to_owned(), code)));
        named.push((name, code));
    }
    named.sort();
    let (mut text, mut mnemonics, mut first) = (String::new(), String::new(), 0);
    for group in named.chunk_by(|one, other| one.0 == other.0) {
        let (name, last) = (&group[0].0, first + group.len());
        mnemonics +=
            &format!("Name {{ text: [{}, {}], codes: [{first}, {last}] }},\n", text.len(), text.len() + name.len());
        text += name;
        first = last;
    }
    let forms: String = Code::values().map(form).collect();
    let codes: String = named.iter().map(|(_, code)| format!("Code::{code:?},\n")).collect();
    format!(
        "static FORMS: &[CodeInfo] = &[{forms}];\nstatic NAMES: &[Name] = &[{mnemonics}];\n\
         static NAME_TEXT: &str = {text:?};\nstatic NAMED_CODES: &[Code] = &[{codes}];\n"
    )
}
