//! Fields of code and data that depend on where something lies.

use super::{EntryId, Place, SectionId};

#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub offset: u32,
    pub kind: FixupKind,
    pub target: FixupTarget,
    /// On x86-64 it includes the distance from the field to the end of the instruction.
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FixupTarget {
    Entry(EntryId),
    /// The start of a section.
    Section(SectionId),
}

impl Place {
    /// The target and addend of a fixup that names this place by its section.
    pub fn by_section(self, addend: i64) -> (FixupTarget, i64) {
        (FixupTarget::Section(self.section), addend.wrapping_add(self.offset as i64))
    }
}

/// How a field is computed. The comments of those in instructions give ELF's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    /// An address in this many bytes.
    Absolute(u8),
    /// The same, less the address of the field.
    Relative(u8),
    /// As `Relative(4)`, for a function that may lie in another module and be reached through a stub.
    FunctionDistance,
    /// Four bytes that hold an offset within the target's section.
    SectionOffset,
    /// Four bytes that hold an offset from the start of the loaded program or library.
    ImageOffset,
    /// Four bytes that hold the target's number in the object's symbol table.
    SymbolIndex,
    /// Eight bytes that hold a thread-local variable's offset in its module's block.
    ThreadOffset,
    /// `R_X86_64_PLT32`.
    X86Call,
    /// `R_X86_64_PC32`.
    X86Relative,
    /// `R_X86_64_GOTPCRELX`.
    X86Got,
    /// `R_X86_64_REX_GOTPCRELX`.
    X86RexGot,
    /// `R_X86_64_TLSGD`.
    X86GeneralDynamic,
    /// `R_X86_64_TLSLD`.
    X86LocalDynamic,
    /// `R_X86_64_DTPOFF32`.
    X86ModuleOffset,
    /// `R_X86_64_GOTTPOFF`.
    X86InitialExec,
    /// `R_X86_64_TPOFF32`.
    X86LocalExec,
    /// `R_X86_64_TPOFF64`.
    X86WideLocalExec,
    /// `R_X86_64_32S`.
    X86Signed,
    /// `R_X86_64_GOTPCREL`: the linker may not rewrite the instruction.
    X86FixedGot,
    /// `R_X86_64_GOT32` or `R_X86_64_GOT64`, by its bytes.
    X86GotEntry(u8),
    /// `R_X86_64_GOTOFF64`.
    X86FromGot,
    /// `R_X86_64_PLTOFF64`.
    X86PltFromGot,
    /// `R_X86_64_SIZE32` or `R_X86_64_SIZE64`, by its bytes.
    X86Size(u8),
    /// `R_X86_64_GOTPC32_TLSDESC`.
    X86Descriptor,
    /// `R_X86_64_TLSDESC_CALL`.
    X86DescriptorCall,

    /// `R_AARCH64_CALL26`.
    A64Call,
    /// `R_AARCH64_JUMP26`.
    A64Jump,
    /// `R_AARCH64_CONDBR19`.
    A64Branch,
    /// `R_AARCH64_TSTBR14`.
    A64TestBranch,
    /// `R_AARCH64_LD_PREL_LO19`.
    A64Literal,
    /// `R_AARCH64_ADR_PREL_LO21`.
    A64Near,
    /// `R_AARCH64_MOVW_UABS_Gn`: this piece of sixteen bits, which must be the highest.
    A64Move(u8),
    /// `R_AARCH64_MOVW_UABS_Gn_NC`.
    A64MovePiece(u8),
    /// `R_AARCH64_MOVW_SABS_Gn`.
    A64SignedMove(u8),
    /// `R_AARCH64_GOT_LD_PREL19`.
    A64GotLiteral,
    /// One that only assembly text asks for and only a linker fills in, by its number in ELF.
    A64Other(u16),
    /// `R_AARCH64_ADR_PREL_PG_HI21`.
    A64Page,
    /// `R_AARCH64_ADD_ABS_LO12_NC`.
    A64AddLow,
    /// `R_AARCH64_LDSTn_ABS_LO12_NC`, for an access of this many bytes.
    A64AccessLow(u8),
    /// `R_AARCH64_ADR_GOT_PAGE`.
    A64GotPage,
    /// `R_AARCH64_LD64_GOT_LO12_NC`.
    A64GotLow,
    /// `R_AARCH64_TLSDESC_ADR_PAGE21`.
    A64DescriptorPage,
    /// `R_AARCH64_TLSDESC_LD64_LO12`.
    A64DescriptorLoad,
    /// `R_AARCH64_TLSDESC_ADD_LO12`.
    A64DescriptorAdd,
    /// `R_AARCH64_TLSDESC_CALL`.
    A64DescriptorCall,
    /// `R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21`.
    A64InitialExecPage,
    /// `R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC`.
    A64InitialExecLow,
    /// `R_AARCH64_TLSLE_ADD_TPREL_HI12`.
    A64LocalExecHigh,
    /// `R_AARCH64_TLSLE_ADD_TPREL_LO12_NC`.
    A64LocalExecLow,
}

impl FixupKind {
    /// The same field in a format whose linker makes a call's stub unasked.
    pub fn without_stub(self) -> FixupKind {
        if self == FixupKind::X86Call { FixupKind::X86Relative } else { self }
    }

    /// The bytes of the field, or of the instruction that holds it.
    pub fn size(self) -> usize {
        match self {
            FixupKind::Absolute(size) | FixupKind::Relative(size) => size.into(),
            FixupKind::X86GotEntry(size) | FixupKind::X86Size(size) => size.into(),
            FixupKind::ThreadOffset
            | FixupKind::X86WideLocalExec
            | FixupKind::X86FromGot
            | FixupKind::X86PltFromGot => 8,
            FixupKind::X86DescriptorCall => 0,
            _ => 4,
        }
    }

    /// Whether it depends only on how far the target is from the field.
    pub fn is_distance(self) -> bool {
        use FixupKind::*;
        matches!(self, Relative(_) | FunctionDistance | X86Call | X86Relative | A64Call | A64Jump)
            || matches!(self, A64Branch | A64TestBranch | A64Literal | A64Near)
    }

    /// Whether it works on the target's own address, as opposed to a table entry or offset made for the symbol.
    pub fn is_direct(self) -> bool {
        use FixupKind::*;
        self.is_distance()
            || matches!(self, Absolute(_) | X86Signed | A64Page | A64AddLow | A64AccessLow(_))
            || matches!(self, A64Move(_) | A64MovePiece(_) | A64SignedMove(_))
    }

    /// How far a target usually lies past what the addend says: an instruction counts from its own end.
    pub fn usual_lead(self) -> i64 {
        if matches!(self, FixupKind::X86Call | FixupKind::X86Relative) { 4 } else { 0 }
    }

    /// Whether its target must be a thread-local variable.
    pub fn is_thread_local(self) -> bool {
        use FixupKind::*;
        matches!(self, ThreadOffset | X86GeneralDynamic | X86LocalDynamic | X86ModuleOffset | X86InitialExec)
            || matches!(self, X86LocalExec | X86WideLocalExec | X86Descriptor | X86DescriptorCall)
            || matches!(self, A64DescriptorPage | A64DescriptorLoad | A64DescriptorAdd | A64DescriptorCall)
            || matches!(self, A64InitialExecPage | A64InitialExecLow | A64LocalExecHigh | A64LocalExecLow)
            || matches!(self, A64Other(512..))
    }

    /// Fills in `field`, which lies at `address`. `value` is the target plus the addend; where the kind is not
    /// direct, the target is the table entry or offset. Gives `None`, and changes nothing, if it does not fit.
    pub fn apply(self, field: &mut [u8], address: u64, value: u64) -> Option<()> {
        use FixupKind::*;
        let distance = value.wrapping_sub(address) as i64;
        let signed = |number: i64, bits: u32| matches!(number >> (bits - 1), 0 | -1).then_some(number as u64);
        let low_twelve = |scale: u64| value.is_multiple_of(scale).then_some(((value & 0xfff) / scale) << 10);
        let words = |bits: u32| signed(distance, bits + 2).filter(|distance| distance % 4 == 0).map(|it| it >> 2);
        let split = |number: u64| ((number & 3) << 29 | (number >> 2 & 0x7ffff) << 5, 3 << 29 | 0x7ffff << 5);
        let top_piece = |number: u64, place: u8| Some(number >> (16 * place)).filter(|&piece| piece <= 0xffff);
        let (bits, mask): (u64, u64) = match self {
            Absolute(_) | ImageOffset | SymbolIndex | SectionOffset | ThreadOffset => {
                (value.checked_shr(8 * self.size() as u32).is_none_or(|rest| rest == 0).then_some(value)?, u64::MAX)
            }
            Relative(_) | FunctionDistance | X86Call | X86Relative | X86Got | X86RexGot | X86GeneralDynamic
            | X86LocalDynamic | X86InitialExec => (signed(distance, 8 * self.size() as u32)?, u64::MAX),
            X86FixedGot | X86Descriptor => (signed(distance, 32)?, u64::MAX),
            X86ModuleOffset | X86LocalExec | X86Signed | X86WideLocalExec | X86GotEntry(_) | X86FromGot
            | X86PltFromGot | X86Size(_) => (signed(value as i64, 8 * self.size() as u32)?, u64::MAX),
            X86DescriptorCall => (0, 0),
            A64Call | A64Jump => (words(26)?, (1 << 26) - 1),
            A64Branch | A64Literal | A64GotLiteral => (words(19)? << 5, 0x7ffff << 5),
            A64TestBranch => (words(14)? << 5, 0x3fff << 5),
            A64Near => split(signed(distance, 21)?),
            A64Move(place) => (top_piece(value, place)? << 5, 0xffff << 5),
            A64MovePiece(place) => (value >> (16 * place) << 5, 0xffff << 5),
            // Bit 30 tells `movz` from `movn`.
            A64SignedMove(place) if (value as i64) < 0 => (top_piece(!value, place)? << 5, 1 << 30 | 0xffff << 5),
            A64SignedMove(place) => (1 << 30 | top_piece(value, place)? << 5, 1 << 30 | 0xffff << 5),
            A64Other(_) => return None,
            A64Page | A64GotPage | A64DescriptorPage | A64InitialExecPage => {
                split(signed((value >> 12).wrapping_sub(address >> 12) as i64, 21)?)
            }
            A64AddLow | A64DescriptorAdd | A64LocalExecLow => (low_twelve(1)?, 0xfff << 10),
            A64AccessLow(size) => (low_twelve(size.into())?, 0xfff << 10),
            A64GotLow | A64DescriptorLoad | A64InitialExecLow => (low_twelve(8)?, 0xfff << 10),
            A64LocalExecHigh => ((value < 1 << 24).then_some(value >> 12 << 10)?, 0xfff << 10),
            A64DescriptorCall => (0, 0),
        };
        for ((byte, bits), mask) in field[..self.size()].iter_mut().zip(bits.to_le_bytes()).zip(mask.to_le_bytes()) {
            *byte = *byte & !mask | bits & mask;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::FixupKind::*;

    #[test]
    fn fields_are_filled_in_when_they_fit() {
        let cases = [
            (X86Call, 0, 0x1001, 0x0ffc, Some(0xffff_fffb)),
            (X86Call, 0, 0, 1 << 31, None),
            (Absolute(4), 0, 0, 1 << 32, None),
            (A64Call, 0x9400_0000, 0x1008, 0x1000, Some(0x97ff_fffe)),
            (A64Call, 0x9400_0000, 0, 1 << 27, None),
            (A64TestBranch, 0x3600_0000, 0, 0x8000, None),
            (A64Near, 0x1000_0000, 8, 5, Some(0x30ff_ffe0)),
            (A64Move(1), 0xd2a0_0000, 0, 1 << 32, None),
            (A64MovePiece(1), 0xf2a0_0000, 0, 0x1_0002_0003, Some(0xf2a0_0040)),
            (A64SignedMove(0), 0xd280_0000, 0, -2i64 as u64, Some(0x9280_0020)),
            (A64Page, 0x9000_0000, 0x1ffc, 0x6010, Some(0xb000_0020)),
            (A64AccessLow(8), 0xf940_0000, 0, 0x6010, Some(0xf940_0800)),
            (A64AccessLow(8), 0xf940_0000, 0, 0x6014, None),
        ];
        for (kind, word, address, value, expected) in cases {
            let mut field = u32::to_le_bytes(word);
            assert_eq!(
                kind.apply(&mut field, address, value).map(|()| u32::from_le_bytes(field)),
                expected,
                "{kind:?}"
            );
        }
    }
}
