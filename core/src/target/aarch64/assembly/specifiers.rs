//! Relocation specifiers such as `:lo12:`, and the relocation that each gives in each kind of instruction.

use crate::codegen::assemble::Field;
use crate::image::FixupKind::{self, *};
use Site::*;

/// The kinds of instruction that a linker can fill in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Site {
    Call,
    Jump,
    Branch,
    TestBranch,
    Literal,
    Near,
    Page,
    Add,
    /// An addition whose immediate is shifted by twelve.
    AddHigh,
    /// Of this many bytes.
    Access(u8),
    /// Of the sixteen bits at this place.
    Move(u8),
}

/// The numbers are those of the ELF ABI for the Arm 64-bit architecture.
#[rustfmt::skip]
const SPECIFIERS: &[(&str, &[(Site, FixupKind)])] = &[
    ("", &[
        (Call, A64Call), (Jump, A64Jump), (Branch, A64Branch), (TestBranch, A64TestBranch), (Literal, A64Literal),
        (Near, A64Near), (Page, A64Page),
    ]),
    ("pg_hi21", &[(Page, A64Page)]),
    ("pg_hi21_nc", &[(Page, A64Other(276))]),
    ("lo12", &[
        (Add, A64AddLow), (Access(1), A64AccessLow(1)), (Access(2), A64AccessLow(2)), (Access(4), A64AccessLow(4)),
        (Access(8), A64AccessLow(8)), (Access(16), A64AccessLow(16)),
    ]),
    ("abs_g0", &[(Move(0), A64Move(0))]), ("abs_g0_nc", &[(Move(0), A64MovePiece(0))]),
    ("abs_g1", &[(Move(1), A64Move(1))]), ("abs_g1_nc", &[(Move(1), A64MovePiece(1))]),
    ("abs_g2", &[(Move(2), A64Move(2))]), ("abs_g2_nc", &[(Move(2), A64MovePiece(2))]),
    ("abs_g3", &[(Move(3), A64Move(3))]),
    ("abs_g0_s", &[(Move(0), A64SignedMove(0))]),
    ("abs_g1_s", &[(Move(1), A64SignedMove(1))]),
    ("abs_g2_s", &[(Move(2), A64SignedMove(2))]),
    ("prel_g0", &[(Move(0), A64Other(287))]), ("prel_g0_nc", &[(Move(0), A64Other(288))]),
    ("prel_g1", &[(Move(1), A64Other(289))]), ("prel_g1_nc", &[(Move(1), A64Other(290))]),
    ("prel_g2", &[(Move(2), A64Other(291))]), ("prel_g2_nc", &[(Move(2), A64Other(292))]),
    ("prel_g3", &[(Move(3), A64Other(293))]),
    ("got", &[(Page, A64GotPage), (Literal, A64GotLiteral)]),
    ("got_lo12", &[(Access(8), A64GotLow)]),
    ("gotpage_lo15", &[(Access(8), A64Other(313))]),
    ("tlsgd", &[(Near, A64Other(512)), (Page, A64Other(513))]), ("tlsgd_lo12", &[(Add, A64Other(514))]),
    ("tlsldm", &[(Near, A64Other(517)), (Page, A64Other(518))]), ("tlsldm_lo12_nc", &[(Add, A64Other(519))]),
    ("dtprel_g2", &[(Move(2), A64Other(523))]),
    ("dtprel_g1", &[(Move(1), A64Other(524))]), ("dtprel_g1_nc", &[(Move(1), A64Other(525))]),
    ("dtprel_g0", &[(Move(0), A64Other(526))]), ("dtprel_g0_nc", &[(Move(0), A64Other(527))]),
    ("dtprel_hi12", &[(AddHigh, A64Other(528))]),
    ("dtprel_lo12", &[
        (Add, A64Other(529)), (Access(1), A64Other(531)), (Access(2), A64Other(533)), (Access(4), A64Other(535)),
        (Access(8), A64Other(537)), (Access(16), A64Other(572)),
    ]),
    ("dtprel_lo12_nc", &[
        (Add, A64Other(530)), (Access(1), A64Other(532)), (Access(2), A64Other(534)), (Access(4), A64Other(536)),
        (Access(8), A64Other(538)), (Access(16), A64Other(573)),
    ]),
    ("gottprel_g1", &[(Move(1), A64Other(539))]), ("gottprel_g0_nc", &[(Move(0), A64Other(540))]),
    ("gottprel", &[(Page, A64InitialExecPage), (Literal, A64Other(543))]),
    ("gottprel_lo12", &[(Access(8), A64InitialExecLow)]),
    ("tprel_g2", &[(Move(2), A64Other(544))]),
    ("tprel_g1", &[(Move(1), A64Other(545))]), ("tprel_g1_nc", &[(Move(1), A64Other(546))]),
    ("tprel_g0", &[(Move(0), A64Other(547))]), ("tprel_g0_nc", &[(Move(0), A64Other(548))]),
    ("tprel_hi12", &[(AddHigh, A64LocalExecHigh)]),
    ("tprel_lo12", &[
        (Add, A64Other(550)), (Access(1), A64Other(552)), (Access(2), A64Other(554)), (Access(4), A64Other(556)),
        (Access(8), A64Other(558)), (Access(16), A64Other(570)),
    ]),
    ("tprel_lo12_nc", &[
        (Add, A64LocalExecLow), (Access(1), A64Other(553)), (Access(2), A64Other(555)), (Access(4), A64Other(557)),
        (Access(8), A64Other(559)), (Access(16), A64Other(571)),
    ]),
    ("tlsdesc", &[(Page, A64DescriptorPage), (Literal, A64Other(560)), (Near, A64Other(561))]),
    ("tlsdesc_lo12", &[(Access(8), A64DescriptorLoad), (Add, A64DescriptorAdd)]),
];

/// A place in `SPECIFIERS`.
#[derive(Clone, Copy, Debug)]
pub struct SpecifierId(u8);

impl Site {
    fn of(word: u32) -> Option<Site> {
        let is = |mask: u32, bits: u32| word & mask == bits;
        Some(match word >> 24 {
            0x94..=0x97 => Call,
            0x14..=0x17 => Jump,
            0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Branch,
            0x36 | 0x37 | 0xb6 | 0xb7 => TestBranch,
            _ if is(0x3b00_0000, 0x1800_0000) => Literal,
            _ if is(0x9f00_0000, 0x1000_0000) => Near,
            _ if is(0x9f00_0000, 0x9000_0000) => Page,
            _ if is(0x1fc0_0000, 0x1100_0000) => Add,
            _ if is(0x1fc0_0000, 0x1140_0000) => AddHigh,
            _ if is(0x3f80_0000, 0x3d80_0000) => Access(16),
            _ if is(0x3b00_0000, 0x3900_0000) => Access(1 << (word >> 30)),
            _ if is(0x1f80_0000, 0x1280_0000) => Move((word >> 21 & 3) as u8),
            _ => return None,
        })
    }
}

impl SpecifierId {
    pub fn named(name: &str) -> Option<SpecifierId> {
        SPECIFIERS.iter().position(|entry| entry.0 == name).map(|place| SpecifierId(place as u8))
    }

    fn relocation(self, word: u32) -> Option<FixupKind> {
        let site = Site::of(word)?;
        SPECIFIERS[usize::from(self.0)].1.iter().find(|entry| entry.0 == site).map(|entry| entry.1)
    }

    /// How the instruction takes a value with this specifier. Adds the shift that it implies, if none was written.
    pub fn field(self, word: &mut u32) -> Option<Field> {
        match (Site::of(*word)?, SPECIFIERS[usize::from(self.0)].1[0].0) {
            (Add, AddHigh) => *word |= 1 << 22,
            (Move(0), Move(place)) if place < 2 || *word >> 31 != 0 => *word |= u32::from(place) << 21,
            _ => {}
        }
        let relocation = self.relocation(*word)?;
        let takes_constant = relocation.is_direct() && !relocation.is_distance() && relocation != A64Page;
        Some(Field {
            is_relative: false,
            patch: takes_constant.then_some(patch),
            detail: self.0.into(),
            relocation: Some(relocation),
            difference: None,
        })
    }
}

/// Does the linker's work for a value that turns out to be a constant.
fn patch(bytes: &mut [u8], value: i64, specifier: u32) -> Result<(), &'static str> {
    let word = bytes.first_chunk().map(|&word| u32::from_le_bytes(word));
    let relocation = word.and_then(|word| SpecifierId(specifier as u8).relocation(word));
    relocation.and_then(|it| it.apply(bytes, 0, value as u64)).ok_or("the instruction cannot hold this value")
}

/// The relocation for a symbol with no specifier.
pub fn plain_relocation(word: u32) -> Option<FixupKind> {
    SpecifierId(0).relocation(word)
}

/// The specifier, perhaps empty, that gives an instruction this relocation.
pub fn name_for(word: u32, kind: FixupKind) -> Option<&'static str> {
    let site = Site::of(word)?;
    SPECIFIERS.iter().find(|entry| entry.1.contains(&(site, kind))).map(|entry| entry.0)
}
