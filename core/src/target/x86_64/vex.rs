//! The VEX forms of the SSE instructions, which a function with AVX uses throughout.
//!
//! A VEX form has the opcode of the instruction that it replaces, so the catalogue pairs them.

use std::sync::LazyLock;

use iced_x86::{Code, EncodingKind, MandatoryPrefix, OpCodeOperandKind as Kind, OpCodeTableKind};
use rustc_hash::FxHashMap;

use super::catalogue::CodeInfo;

/// From the opcode of a fused multiply-add that overwrites a factor to that of the one that overwrites the addend.
const TO_ACCUMULATING: u16 = 0x20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Encoding {
    table: OpCodeTableKind,
    prefix: MandatoryPrefix,
    opcode: u16,
    group: i8,
    has_w: bool,
    is_256: bool,
}

/// Only the moves of one lane differ with whether they name memory.
#[derive(Clone, Copy, Default)]
struct Forms {
    on_registers: Option<Code>,
    on_memory: Option<Code>,
}

struct Index {
    by_encoding: FxHashMap<Encoding, Forms>,
    /// For each code of an instruction on xmm registers, its 128-bit forms.
    narrow: Vec<Forms>,
}

/// Built when the first function with AVX is compiled.
static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut by_encoding: FxHashMap<Encoding, Forms> = FxHashMap::default();
    for form in CodeInfo::all().iter().filter(|it| it.code.encoding() == EncodingKind::VEX && it.exists_in_64_bits) {
        let (forms, code) = (by_encoding.entry(encoding_of(form)).or_default(), Some(form.code));
        if !form.operands().contains(&Kind::mem) {
            forms.on_registers = code;
        }
        if form.memory.size() != 0 {
            forms.on_memory = code;
        }
    }
    let narrow = |form: &CodeInfo| {
        let is_sse = matches!(form.code.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
            && form.operands().iter().any(|&kind| vector_width(kind) == Some(16));
        by_encoding.get(&encoding_of(form)).copied().filter(|_| is_sse).unwrap_or_default()
    };
    let narrow = CodeInfo::all().iter().map(narrow).collect();
    Index { by_encoding, narrow }
});

fn encoding_of(form: &CodeInfo) -> Encoding {
    let is_legacy = form.code.encoding() == EncodingKind::Legacy;
    let prefix = form.prefix;
    Encoding {
        table: form.table,
        prefix: if prefix == MandatoryPrefix::None { MandatoryPrefix::PNP } else { prefix },
        opcode: form.opcode,
        group: form.group,
        has_w: if is_legacy { form.operand_size == 64 } else { form.has_w },
        is_256: !is_legacy && form.is_long,
    }
}

/// The bytes of the vector register that such an operand names.
pub fn vector_width(kind: Kind) -> Option<u8> {
    use Kind::*;
    match kind {
        xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmm_is4 => Some(16),
        ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 => Some(32),
        zmm_or_mem | zmm_reg | zmm_rm | zmm_vvvv => Some(64),
        _ => Option::None,
    }
}

/// The VEX form of an SSE instruction. It may have one operand more, since it does not overwrite its first source.
#[inline]
pub fn of(code: Code, names_memory: bool) -> Option<Code> {
    let forms = INDEX.narrow[code as usize];
    if names_memory { forms.on_memory } else { forms.on_registers }
}

/// The 256-bit form of an instruction on xmm registers.
pub fn widened(code: Code) -> Option<Code> {
    find(Encoding { is_256: true, ..encoding_of(CodeInfo::of(of(code, false)?)) })
}

fn find(encoding: Encoding) -> Option<Code> {
    INDEX.by_encoding.get(&encoding)?.on_registers
}

fn further_on(code: Code, distance: u16) -> Code {
    let own = encoding_of(CodeInfo::of(code));
    find(Encoding { opcode: own.opcode + distance, ..own }).expect("every fused multiply-add has all its variants")
}

/// The variant of a `vfmadd132` that negates the product, the addend or both.
pub fn with_signs(fused: Code, negates_product: bool, negates_addend: bool) -> Code {
    further_on(fused, 4 * u16::from(negates_product) + 2 * u16::from(negates_addend))
}

/// The `231` form of a `132` one.
pub fn accumulating(fused: Code) -> Code {
    further_on(fused, TO_ACCUMULATING)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vex_form_has_the_name_of_its_sse_instruction() {
        let mut count = 0;
        for code in Code::values().filter(|code| code.encoding() == EncodingKind::Legacy) {
            let names_memory = CodeInfo::of(code).operands().contains(&Kind::mem);
            if let Some(vex) = of(code, names_memory) {
                let name = |code: Code| format!("{:?}", code.mnemonic()).to_lowercase();
                assert_eq!(name(vex), format!("v{}", name(code)));
                count += 1;
            }
        }
        assert!(count > 250);
    }
}
