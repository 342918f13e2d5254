//! The VEX forms of the SSE instructions, which a function with AVX uses throughout.
//!
//! A VEX form has the opcode of the instruction that it replaces, so iced-x86's opcode information pairs them.

use std::sync::LazyLock;

use iced_x86::{Code, EncodingKind, MandatoryPrefix, OpCodeInfo, OpCodeOperandKind as Kind, OpCodeTableKind};
use rustc_hash::FxHashMap;

/// From the opcode of a fused multiply-add that overwrites a factor to that of the one that overwrites the addend.
const TO_ACCUMULATING: u32 = 0x20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Encoding {
    table: OpCodeTableKind,
    prefix: MandatoryPrefix,
    opcode: u32,
    group: i32,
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
    for form in Code::values().map(Code::op_code).filter(|it| it.encoding() == EncodingKind::VEX && it.mode64()) {
        let (forms, code) = (by_encoding.entry(encoding_of(form)).or_default(), Some(form.code()));
        if !form.op_kinds().contains(&Kind::mem) {
            forms.on_registers = code;
        }
        if form.memory_size().size() != 0 {
            forms.on_memory = code;
        }
    }
    let narrow = |form: &OpCodeInfo| {
        let is_sse = matches!(form.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
            && form.op_kinds().iter().any(|&kind| vector_width(kind) == Some(16));
        by_encoding.get(&encoding_of(form)).copied().filter(|_| is_sse).unwrap_or_default()
    };
    let narrow = Code::values().map(Code::op_code).map(narrow).collect();
    Index { by_encoding, narrow }
});

fn encoding_of(form: &OpCodeInfo) -> Encoding {
    let is_legacy = form.encoding() == EncodingKind::Legacy;
    let prefix = form.mandatory_prefix();
    Encoding {
        table: form.table(),
        prefix: if prefix == MandatoryPrefix::None { MandatoryPrefix::PNP } else { prefix },
        opcode: form.op_code(),
        group: form.group_index(),
        has_w: if is_legacy { form.operand_size() == 64 } else { form.w() != 0 },
        is_256: !is_legacy && form.l() != 0,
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
    find(Encoding { is_256: true, ..encoding_of(of(code, false)?.op_code()) })
}

fn find(encoding: Encoding) -> Option<Code> {
    INDEX.by_encoding.get(&encoding)?.on_registers
}

fn further_on(code: Code, distance: u32) -> Code {
    let own = encoding_of(code.op_code());
    find(Encoding { opcode: own.opcode + distance, ..own }).expect("every fused multiply-add has all its variants")
}

/// The variant of a `vfmadd132` that negates the product, the addend or both.
pub fn with_signs(fused: Code, negates_product: bool, negates_addend: bool) -> Code {
    further_on(fused, 4 * u32::from(negates_product) + 2 * u32::from(negates_addend))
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
            let names_memory = code.op_code().op_kinds().contains(&Kind::mem);
            if let Some(vex) = of(code, names_memory) {
                let name = |code: Code| format!("{:?}", code.mnemonic()).to_lowercase();
                assert_eq!(name(vex), format!("v{}", name(code)));
                count += 1;
            }
        }
        assert!(count > 250);
    }
}
