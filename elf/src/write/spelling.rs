//! ELF's numbers for what an image holds.

use object::elf::{self, RelocationType};
use objwright_core::error::{Error, Result};
use objwright_core::image::{Binding, Entry, EntryKind, FixupKind, Properties, SectionFlags, SectionRole};
use objwright_core::ir::Visibility;
use objwright_core::triple::Architecture;

const GNU_PROPERTY_AARCH64_FEATURE_1_GCS: u32 = 1 << 2;
pub const SHT_LLVM_ADDRSIG: elf::SectionType = elf::SectionType(0x6fff_4c03);

/// What an architecture's supplement to ELF decides.
pub struct Machine {
    pub number: elf::Machine,
    pub relocation_type: fn(FixupKind) -> Option<RelocationType>,
    unwind_section: elf::SectionType,
    variant_convention: elf::SymbolOther,
    pub hardening_property: u32,
    pub hardening_bits: &'static [(Properties, u32)],
}

pub fn machine(architecture: Architecture) -> Result<&'static Machine> {
    match architecture {
        Architecture::X86_64 => Ok(&X86_64),
        Architecture::AArch64 => Ok(&AARCH64),
        other => Err(Error::unsupported(format!("ELF objects for {other:?} are not supported"))),
    }
}

static X86_64: Machine = Machine {
    number: elf::EM_X86_64,
    relocation_type: x86_64_relocation,
    unwind_section: elf::SHT_X86_64_UNWIND,
    variant_convention: elf::SymbolOther(0),
    hardening_property: elf::GNU_PROPERTY_X86_FEATURE_1_AND.0,
    hardening_bits: &[
        (Properties::TRACKS_BRANCHES, elf::GNU_PROPERTY_X86_FEATURE_1_IBT),
        (Properties::SHADOW_STACK, elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK),
    ],
};

static AARCH64: Machine = Machine {
    number: elf::EM_AARCH64,
    relocation_type: aarch64_relocation,
    unwind_section: elf::SHT_PROGBITS,
    variant_convention: elf::STO_AARCH64_VARIANT_PCS,
    hardening_property: elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND.0,
    hardening_bits: &[
        (Properties::BRANCH_TARGETS, elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI),
        (Properties::SIGNED_RETURN_ADDRESSES, elf::GNU_PROPERTY_AARCH64_FEATURE_1_PAC),
        (Properties::GUARDED_STACK, GNU_PROPERTY_AARCH64_FEATURE_1_GCS),
    ],
};

fn x86_64_relocation(kind: FixupKind) -> Option<RelocationType> {
    use FixupKind::*;
    Some(match kind {
        Absolute(8) => elf::R_X86_64_64,
        Absolute(4) | SectionOffset => elf::R_X86_64_32,
        Absolute(2) => elf::R_X86_64_16,
        Absolute(1) => elf::R_X86_64_8,
        Relative(8) => elf::R_X86_64_PC64,
        Relative(2) => elf::R_X86_64_PC16,
        Relative(1) => elf::R_X86_64_PC8,
        ThreadOffset => elf::R_X86_64_DTPOFF64,
        X86Call | FunctionDistance => elf::R_X86_64_PLT32,
        X86Relative | Relative(4) => elf::R_X86_64_PC32,
        X86Got => elf::R_X86_64_GOTPCRELX,
        X86RexGot => elf::R_X86_64_REX_GOTPCRELX,
        X86GeneralDynamic => elf::R_X86_64_TLSGD,
        X86LocalDynamic => elf::R_X86_64_TLSLD,
        X86ModuleOffset => elf::R_X86_64_DTPOFF32,
        X86InitialExec => elf::R_X86_64_GOTTPOFF,
        X86LocalExec => elf::R_X86_64_TPOFF32,
        X86WideLocalExec => elf::R_X86_64_TPOFF64,
        X86Signed => elf::R_X86_64_32S,
        X86FixedGot => elf::R_X86_64_GOTPCREL,
        X86GotEntry(4) => elf::R_X86_64_GOT32,
        X86GotEntry(_) => elf::R_X86_64_GOT64,
        X86FromGot => elf::R_X86_64_GOTOFF64,
        X86PltFromGot => elf::R_X86_64_PLTOFF64,
        X86Size(4) => elf::R_X86_64_SIZE32,
        X86Size(_) => elf::R_X86_64_SIZE64,
        X86Descriptor => elf::R_X86_64_GOTPC32_TLSDESC,
        X86DescriptorCall => elf::R_X86_64_TLSDESC_CALL,
        _ => return None,
    })
}

fn aarch64_relocation(kind: FixupKind) -> Option<RelocationType> {
    use FixupKind::*;
    Some(match kind {
        Absolute(8) => elf::R_AARCH64_ABS64,
        Absolute(4) | SectionOffset => elf::R_AARCH64_ABS32,
        Absolute(2) => elf::R_AARCH64_ABS16,
        Relative(8) => elf::R_AARCH64_PREL64,
        Relative(4) => elf::R_AARCH64_PREL32,
        Relative(2) => elf::R_AARCH64_PREL16,
        FunctionDistance => elf::R_AARCH64_PLT32,
        A64Call => elf::R_AARCH64_CALL26,
        A64Jump => elf::R_AARCH64_JUMP26,
        A64Page => elf::R_AARCH64_ADR_PREL_PG_HI21,
        A64AddLow => elf::R_AARCH64_ADD_ABS_LO12_NC,
        A64AccessLow(1) => elf::R_AARCH64_LDST8_ABS_LO12_NC,
        A64AccessLow(2) => elf::R_AARCH64_LDST16_ABS_LO12_NC,
        A64AccessLow(4) => elf::R_AARCH64_LDST32_ABS_LO12_NC,
        A64AccessLow(8) => elf::R_AARCH64_LDST64_ABS_LO12_NC,
        A64AccessLow(_) => elf::R_AARCH64_LDST128_ABS_LO12_NC,
        A64GotPage => elf::R_AARCH64_ADR_GOT_PAGE,
        A64GotLow => elf::R_AARCH64_LD64_GOT_LO12_NC,
        A64DescriptorPage => elf::R_AARCH64_TLSDESC_ADR_PAGE21,
        A64DescriptorLoad => elf::R_AARCH64_TLSDESC_LD64_LO12,
        A64DescriptorAdd => elf::R_AARCH64_TLSDESC_ADD_LO12,
        A64Branch => elf::R_AARCH64_CONDBR19,
        A64TestBranch => elf::R_AARCH64_TSTBR14,
        A64Literal => elf::R_AARCH64_LD_PREL_LO19,
        A64Near => elf::R_AARCH64_ADR_PREL_LO21,
        A64Move(place) => RelocationType(elf::R_AARCH64_MOVW_UABS_G0.0 + 2 * u32::from(place)),
        A64MovePiece(place) => RelocationType(elf::R_AARCH64_MOVW_UABS_G0_NC.0 + 2 * u32::from(place)),
        A64SignedMove(place) => RelocationType(elf::R_AARCH64_MOVW_SABS_G0.0 + u32::from(place)),
        A64GotLiteral => elf::R_AARCH64_GOT_LD_PREL19,
        A64Other(number) => RelocationType(number.into()),
        A64DescriptorCall => elf::R_AARCH64_TLSDESC_CALL,
        A64InitialExecPage => elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21,
        A64InitialExecLow => elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC,
        A64LocalExecHigh => elf::R_AARCH64_TLSLE_ADD_TPREL_HI12,
        A64LocalExecLow => elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC,
        _ => return None,
    })
}

impl Machine {
    pub fn section_type(&self, role: SectionRole) -> elf::SectionType {
        match role {
            SectionRole::Bytes => elf::SHT_PROGBITS,
            SectionRole::Zeros => elf::SHT_NOBITS,
            SectionRole::Constructors => elf::SHT_INIT_ARRAY,
            SectionRole::EarlyConstructors => elf::SHT_PREINIT_ARRAY,
            SectionRole::Destructors => elf::SHT_FINI_ARRAY,
            SectionRole::Note => elf::SHT_NOTE,
            SectionRole::Unwind => self.unwind_section,
            SectionRole::Libraries => elf::SHT_LLVM_DEPENDENT_LIBRARIES,
        }
    }

    pub fn symbol_other(&self, entry: &Entry) -> elf::SymbolOther {
        let other = if entry.has_variant_convention { self.variant_convention } else { elf::SymbolOther::default() };
        other.with_visibility(match entry.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        })
    }
}

const SHF_X86_64_LARGE: elf::SectionFlags = elf::SectionFlags(0x1000_0000);

pub fn section_flags(flags: SectionFlags) -> elf::SectionFlags {
    let spellings = [
        (SectionFlags::LOADED, elf::SHF_ALLOC),
        (SectionFlags::WRITABLE, elf::SHF_WRITE),
        (SectionFlags::EXECUTABLE, elf::SHF_EXECINSTR),
        (SectionFlags::THREAD_LOCAL, elf::SHF_TLS),
        (SectionFlags::MERGED, elf::SHF_MERGE),
        (SectionFlags::STRINGS, elf::SHF_STRINGS),
        (SectionFlags::RETAINED, elf::SHF_GNU_RETAIN),
        (SectionFlags::EXCLUDED, elf::SHF_EXCLUDE),
        (SectionFlags::LARGE, SHF_X86_64_LARGE),
    ];
    elf::SectionFlags(spellings.iter().filter(|(ours, _)| flags.contains(*ours)).map(|(_, theirs)| theirs.0).sum())
}

pub fn binding(binding: Binding) -> elf::SymbolBind {
    match binding {
        Binding::Local => elf::STB_LOCAL,
        Binding::Global => elf::STB_GLOBAL,
        Binding::Weak => elf::STB_WEAK,
    }
}

pub fn symbol_type(kind: EntryKind) -> elf::SymbolType {
    match kind {
        EntryKind::Unknown | EntryKind::CodeStart | EntryKind::DataStart => elf::STT_NOTYPE,
        EntryKind::Function => elf::STT_FUNC,
        EntryKind::IndirectFunction => elf::STT_GNU_IFUNC,
        EntryKind::Variable => elf::STT_OBJECT,
        EntryKind::ThreadLocal => elf::STT_TLS,
    }
}
