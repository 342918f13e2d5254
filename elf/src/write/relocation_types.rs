//! ELF's names for the relocations of each target.

use object::elf::{self, RelocationType};
use objwright_core::compiled::RelocationKind;
use objwright_core::error::{Error, Result};
use objwright_core::options::Architecture;

/// The type, and whether it works on the address alone, as opposed to a table entry or offset made for the symbol.
pub fn of_code(kind: RelocationKind) -> (RelocationType, bool) {
    use RelocationKind::*;
    match kind {
        X86Call => (elf::R_X86_64_PLT32, true),
        X86Relative => (elf::R_X86_64_PC32, true),
        X86Got => (elf::R_X86_64_GOTPCRELX, false),
        X86RexGot => (elf::R_X86_64_REX_GOTPCRELX, false),
        X86GeneralDynamic => (elf::R_X86_64_TLSGD, false),
        X86LocalDynamic => (elf::R_X86_64_TLSLD, false),
        X86ModuleOffset => (elf::R_X86_64_DTPOFF32, false),
        X86InitialExec => (elf::R_X86_64_GOTTPOFF, false),
        X86LocalExec => (elf::R_X86_64_TPOFF32, false),
        A64Call => (elf::R_AARCH64_CALL26, true),
        A64Jump => (elf::R_AARCH64_JUMP26, true),
        A64Page => (elf::R_AARCH64_ADR_PREL_PG_HI21, true),
        A64AddLow => (elf::R_AARCH64_ADD_ABS_LO12_NC, true),
        A64AccessLow(1) => (elf::R_AARCH64_LDST8_ABS_LO12_NC, true),
        A64AccessLow(2) => (elf::R_AARCH64_LDST16_ABS_LO12_NC, true),
        A64AccessLow(4) => (elf::R_AARCH64_LDST32_ABS_LO12_NC, true),
        A64AccessLow(8) => (elf::R_AARCH64_LDST64_ABS_LO12_NC, true),
        A64AccessLow(_) => (elf::R_AARCH64_LDST128_ABS_LO12_NC, true),
        A64GotPage => (elf::R_AARCH64_ADR_GOT_PAGE, false),
        A64GotLow => (elf::R_AARCH64_LD64_GOT_LO12_NC, false),
        A64DescriptorPage => (elf::R_AARCH64_TLSDESC_ADR_PAGE21, false),
        A64DescriptorLoad => (elf::R_AARCH64_TLSDESC_LD64_LO12, false),
        A64DescriptorAdd => (elf::R_AARCH64_TLSDESC_ADD_LO12, false),
        A64DescriptorCall => (elf::R_AARCH64_TLSDESC_CALL, false),
        A64InitialExecPage => (elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, false),
        A64InitialExecLow => (elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC, false),
        A64LocalExecHigh => (elf::R_AARCH64_TLSLE_ADD_TPREL_HI12, false),
        A64LocalExecLow => (elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC, false),
    }
}

/// For an address stored in `size` bytes, perhaps less the address of those bytes.
pub fn of_data(architecture: Architecture, size: u8, is_relative: bool) -> Result<RelocationType> {
    let [absolute, relative] = match (architecture, size) {
        (Architecture::X86_64, 8) => [elf::R_X86_64_64, elf::R_X86_64_PC64],
        (Architecture::X86_64, 4) => [elf::R_X86_64_32, elf::R_X86_64_PC32],
        (Architecture::X86_64, 2) => [elf::R_X86_64_16, elf::R_X86_64_PC16],
        (Architecture::X86_64, 1) => [elf::R_X86_64_8, elf::R_X86_64_PC8],
        (Architecture::AArch64, 8) => [elf::R_AARCH64_ABS64, elf::R_AARCH64_PREL64],
        (Architecture::AArch64, 4) => [elf::R_AARCH64_ABS32, elf::R_AARCH64_PREL32],
        (Architecture::AArch64, 2) => [elf::R_AARCH64_ABS16, elf::R_AARCH64_PREL16],
        _ => {
            return Err(Error::new(format!(
                "this target has no relocation for an address of {} bits",
                8 * u32::from(size)
            )));
        }
    };
    Ok(if is_relative { relative } else { absolute })
}

/// For the 32-bit distance to a function that may lie in another module.
pub fn of_distance_to_function(architecture: Architecture) -> RelocationType {
    match architecture {
        Architecture::X86_64 => elf::R_X86_64_PLT32,
        _ => elf::R_AARCH64_PLT32,
    }
}
