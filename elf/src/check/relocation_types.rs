//! What each relocation type fills in, and with what.

use goblin::elf::reloc::*;
use objwright_core::target::decode::Machine;

/// The place that a relocation fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It only marks an instruction.
    Marker,
    /// This many bytes, of data or of an x86-64 instruction.
    Bytes(u8),
    Adrp,
    Adr,
    Add,
    /// A load or store of this many bytes, with an unsigned offset.
    Access(u8),
    Literal,
    Branch26,
    Branch19,
    Branch14,
    MoveWide,
}

/// Which address or offset of the symbol it computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Address,
    GotSlot,
    /// A size, or a distance from the global offset table.
    Offset,
    TlsOffset,
    TlsGotSlot,
    TlsIndex,
    TlsModule,
    TlsDescriptor,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub form: Form,
    pub family: Family,
    /// It subtracts the address of the place.
    pub is_relative: bool,
}

impl Shape {
    pub fn size(self) -> u64 {
        match self.form {
            Form::Marker => 0,
            Form::Bytes(size) => size.into(),
            _ => 4,
        }
    }

    pub fn is_thread_local(self) -> bool {
        !matches!(self.family, Family::Address | Family::GotSlot | Family::Offset)
    }

    /// The width of the result, where one that is too wide is an error.
    pub fn bits(self) -> Option<u32> {
        match self.form {
            Form::Bytes(size @ ..8) => Some(8 * u32::from(size)),
            Form::Adrp => Some(33),
            Form::Adr | Form::Literal | Form::Branch19 => Some(21),
            Form::Branch14 => Some(16),
            Form::Branch26 => Some(28),
            _ => None,
        }
    }
}

/// `None` for a type that is unknown, or that only a linker may write.
pub fn shape(machine: Machine, kind: u32) -> Option<Shape> {
    let (form, family, is_relative) = match machine {
        Machine::X86_64 => x86_64(kind)?,
        Machine::AArch64 => aarch64(kind)?,
    };
    Some(Shape { form, family, is_relative })
}

fn x86_64(kind: u32) -> Option<(Form, Family, bool)> {
    use Family::*;
    let (size, family, is_relative) = match kind {
        R_X86_64_NONE => return Some((Form::Marker, Offset, false)),
        R_X86_64_TLSDESC_CALL => return Some((Form::Marker, TlsDescriptor, false)),
        R_X86_64_64 => (8, Address, false),
        R_X86_64_32 | R_X86_64_32S => (4, Address, false),
        R_X86_64_16 => (2, Address, false),
        R_X86_64_8 => (1, Address, false),
        R_X86_64_PC64 => (8, Address, true),
        R_X86_64_PC32 | R_X86_64_PLT32 => (4, Address, true),
        R_X86_64_PC16 => (2, Address, true),
        R_X86_64_PC8 => (1, Address, true),
        // 43 to 45 are the forms for instructions with a REX2 prefix.
        R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX | 43 => (4, GotSlot, true),
        R_X86_64_GOTPCREL64 => (8, GotSlot, true),
        R_X86_64_GOT32 | R_X86_64_SIZE32 => (4, Offset, false),
        R_X86_64_GOTPC32 => (4, Offset, true),
        R_X86_64_GOTPC64 => (8, Offset, true),
        R_X86_64_GOT64 | R_X86_64_GOTOFF64 | R_X86_64_GOTPLT64 | R_X86_64_PLTOFF64 | R_X86_64_SIZE64 => {
            (8, Offset, false)
        }
        R_X86_64_TPOFF32 | R_X86_64_DTPOFF32 => (4, TlsOffset, false),
        R_X86_64_TPOFF64 | R_X86_64_DTPOFF64 | R_X86_64_DTPMOD64 => (8, TlsOffset, false),
        R_X86_64_GOTTPOFF | 44 => (4, TlsGotSlot, true),
        R_X86_64_TLSGD => (4, TlsIndex, true),
        R_X86_64_TLSLD => (4, TlsModule, true),
        R_X86_64_GOTPC32_TLSDESC | 45 => (4, TlsDescriptor, true),
        _ => return None,
    };
    Some((Form::Bytes(size), family, is_relative))
}

const R_AARCH64_PLT32: u32 = 314;
const R_AARCH64_GOTPCREL32: u32 = 315;
const R_AARCH64_AUTH_ABS64: u32 = 580;

fn aarch64(kind: u32) -> Option<(Form, Family, bool)> {
    use {Family::*, Form::*};
    // The TLS accesses come in pairs, checked and not, for 1, 2, 4 and 8 bytes.
    let access_from = |first: u32| Access(1 << ((kind - first) / 2));
    Some(match kind {
        R_AARCH64_NONE | 256 => (Marker, Offset, false),
        R_AARCH64_ABS64 | R_AARCH64_AUTH_ABS64 => (Bytes(8), Address, false),
        R_AARCH64_ABS32 => (Bytes(4), Address, false),
        R_AARCH64_ABS16 => (Bytes(2), Address, false),
        R_AARCH64_PREL64 => (Bytes(8), Address, true),
        R_AARCH64_PREL32 | R_AARCH64_PLT32 => (Bytes(4), Address, true),
        R_AARCH64_PREL16 => (Bytes(2), Address, true),
        R_AARCH64_MOVW_UABS_G0..=R_AARCH64_MOVW_SABS_G2 => (MoveWide, Address, false),
        R_AARCH64_MOVW_PREL_G0..=R_AARCH64_MOVW_PREL_G3 => (MoveWide, Address, true),
        R_AARCH64_LD_PREL_LO19 => (Literal, Address, true),
        R_AARCH64_ADR_PREL_LO21 => (Adr, Address, true),
        R_AARCH64_ADR_PREL_PG_HI21 | R_AARCH64_ADR_PREL_PG_HI21_NC => (Adrp, Address, true),
        R_AARCH64_ADD_ABS_LO12_NC => (Add, Address, false),
        R_AARCH64_LDST8_ABS_LO12_NC => (Access(1), Address, false),
        R_AARCH64_LDST16_ABS_LO12_NC => (Access(2), Address, false),
        R_AARCH64_LDST32_ABS_LO12_NC => (Access(4), Address, false),
        R_AARCH64_LDST64_ABS_LO12_NC => (Access(8), Address, false),
        R_AARCH64_LDST128_ABS_LO12_NC => (Access(16), Address, false),
        R_AARCH64_TSTBR14 => (Branch14, Address, true),
        R_AARCH64_CONDBR19 => (Branch19, Address, true),
        R_AARCH64_JUMP26 | R_AARCH64_CALL26 => (Branch26, Address, true),
        R_AARCH64_MOVW_GOTOFF_G0..=R_AARCH64_MOVW_GOTOFF_G3 => (MoveWide, Offset, false),
        R_AARCH64_GOTREL64 => (Bytes(8), Offset, false),
        R_AARCH64_GOTREL32 => (Bytes(4), Offset, false),
        R_AARCH64_LD64_GOTOFF_LO15 | R_AARCH64_LD64_GOTPAGE_LO15 => (Access(8), Offset, false),
        R_AARCH64_GOTPCREL32 => (Bytes(4), GotSlot, true),
        R_AARCH64_GOT_LD_PREL19 => (Literal, GotSlot, true),
        R_AARCH64_ADR_GOT_PAGE => (Adrp, GotSlot, true),
        R_AARCH64_LD64_GOT_LO12_NC => (Access(8), GotSlot, false),
        R_AARCH64_TLSGD_ADR_PREL21 => (Adr, TlsIndex, true),
        R_AARCH64_TLSGD_ADR_PAGE21 => (Adrp, TlsIndex, true),
        R_AARCH64_TLSGD_ADD_LO12_NC => (Add, TlsIndex, false),
        R_AARCH64_TLSGD_MOVW_G1 | R_AARCH64_TLSGD_MOVW_G0_NC => (MoveWide, TlsIndex, false),
        R_AARCH64_TLSLD_ADR_PREL21 => (Adr, TlsModule, true),
        R_AARCH64_TLSLD_ADR_PAGE21 => (Adrp, TlsModule, true),
        R_AARCH64_TLSLD_ADD_LO12_NC => (Add, TlsModule, false),
        R_AARCH64_TLSLD_MOVW_G1 | R_AARCH64_TLSLD_MOVW_G0_NC => (MoveWide, TlsModule, false),
        R_AARCH64_TLSLD_LD_PREL19 => (Literal, TlsModule, true),
        R_AARCH64_TLSLD_MOVW_DTPREL_G2..=R_AARCH64_TLSLD_MOVW_DTPREL_G0_NC
        | R_AARCH64_TLSLE_MOVW_TPREL_G2..=R_AARCH64_TLSLE_MOVW_TPREL_G0_NC => (MoveWide, TlsOffset, false),
        R_AARCH64_TLSLD_ADD_DTPREL_HI12..=R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC
        | R_AARCH64_TLSLE_ADD_TPREL_HI12..=R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => (Add, TlsOffset, false),
        R_AARCH64_TLSLD_LDST8_DTPREL_LO12..=R_AARCH64_TLSLD_LDST64_DTPREL_LO12_NC => {
            (access_from(R_AARCH64_TLSLD_LDST8_DTPREL_LO12), TlsOffset, false)
        }
        R_AARCH64_TLSLE_LDST8_TPREL_LO12..=R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC => {
            (access_from(R_AARCH64_TLSLE_LDST8_TPREL_LO12), TlsOffset, false)
        }
        R_AARCH64_TLSLE_LDST128_TPREL_LO12..=R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC => (Access(16), TlsOffset, false),
        R_AARCH64_TLS_DTPREL => (Bytes(8), TlsOffset, false),
        R_AARCH64_TLSIE_MOVW_GOTTPREL_G1 | R_AARCH64_TLSIE_MOVW_GOTTPREL_G0_NC => (MoveWide, TlsGotSlot, false),
        R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => (Adrp, TlsGotSlot, true),
        R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => (Access(8), TlsGotSlot, false),
        R_AARCH64_TLSIE_LD_GOTTPREL_PREL19 => (Literal, TlsGotSlot, true),
        R_AARCH64_TLSDESC_LD_PREL19 => (Literal, TlsDescriptor, true),
        R_AARCH64_TLSDESC_ADR_PREL21 => (Adr, TlsDescriptor, true),
        R_AARCH64_TLSDESC_ADR_PAGE21 => (Adrp, TlsDescriptor, true),
        R_AARCH64_TLSDESC_LD64_LO12 => (Access(8), TlsDescriptor, false),
        R_AARCH64_TLSDESC_ADD_LO12 => (Add, TlsDescriptor, false),
        R_AARCH64_TLSDESC_OFF_G1 | R_AARCH64_TLSDESC_OFF_G0_NC => (MoveWide, TlsDescriptor, false),
        R_AARCH64_TLSDESC_LDR..=R_AARCH64_TLSDESC_CALL => (Marker, TlsDescriptor, false),
        _ => return None,
    })
}
