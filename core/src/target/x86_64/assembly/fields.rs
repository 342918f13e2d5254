//! Writes a chosen form, with a fixup for each value that is not known yet.

use iced_x86::{EncodingKind, Mnemonic, OpCodeOperandKind as Kind};

use super::matching::Chosen;
use super::request::{Argument, Memory, Request};
use crate::codegen::assemble::{Encoded, Expression, Fault, Field, Fixup, Names, Operator, Parsed, Specifier};
use crate::image::FixupKind;

pub const LEGACY_PREFIXES: &[u8] = &[0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3];

struct Writer<'a> {
    chosen: &'a Chosen,
    column: u32,
    names: &'a mut Names,
    out: &'a mut Encoded,
    /// What turns an offset in the form's bytes, after its prefixes, into one in `out`.
    start: usize,
    has_rex: bool,
}

pub fn write(chosen: &Chosen, request: &Request, names: &mut Names, out: &mut Encoded) -> Parsed<()> {
    let opcode = out.bytes.len() + chosen.bytes.iter().take_while(|it| LEGACY_PREFIXES.contains(it)).count();
    out.bytes.extend(&chosen.bytes);
    let has_rex = out.bytes[opcode] & 0xf0 == 0x40;
    match request.rex {
        Some(_) if !matches!(chosen.form.code.encoding(), EncodingKind::Legacy | EncodingKind::D3NOW) => {
            return Err(Fault::new(0, "this instruction cannot have a REX prefix"));
        }
        Some(rex) if has_rex => out.bytes[opcode] |= rex,
        Some(rex) => out.bytes.insert(opcode, rex),
        None => {}
    }
    let (start, has_rex) = (out.bytes.len() - chosen.bytes.len(), has_rex || request.rex.is_some());
    let mut writer = Writer { chosen, column: request.column, names, out, start, has_rex };
    let offsets = &chosen.offsets;
    let mut immediates = [
        (offsets.immediate_offset(), offsets.immediate_size()),
        (offsets.immediate_offset2(), offsets.immediate_size2()),
    ]
    .into_iter();
    for (&kind, &argument) in chosen.form.operands().iter().zip(&chosen.arguments) {
        match (kind, argument) {
            (
                Kind::br64_1 | Kind::br64_4 | Kind::xbegin_4,
                Argument::Immediate(target) | Argument::Memory(Memory { displacement: target, .. }),
            ) => writer.branch(target, request.has_long_displacement)?,
            (_, Argument::Immediate(value)) => {
                if let (Some((offset, size)), None) = (immediates.next(), value.constant()) {
                    writer.absolute(value, offset, size as u8, kind == Kind::imm32sex64)?;
                }
            }
            (_, Argument::Memory(memory)) => writer.displacement(&memory)?,
            (_, Argument::Register(_)) => {}
        }
    }
    Ok(())
}

impl Writer<'_> {
    fn add(&mut self, offset: usize, mut value: Expression, field: Field) -> Parsed<()> {
        if field.is_relative {
            // The processor counts from the end of the instruction.
            let to_end = (self.chosen.bytes.len() - offset) as i64;
            value = self.names.combine(Operator::Subtract, value, to_end.into(), self.column)?;
            self.out.bytes[self.start + offset..].iter_mut().take(field.detail as usize).for_each(|byte| *byte = 0);
        }
        self.out.fixups.push(Fixup { offset: (self.start + offset) as u32, value, field, column: self.column });
        Ok(())
    }

    fn misplaced_specifier(&self) -> Fault {
        Fault::new(self.column, "this operand cannot have that relocation specifier")
    }

    fn branch(&mut self, target: Expression, stays_long: bool) -> Parsed<()> {
        if !matches!(target.specifier, None | Some(Specifier::Plt)) {
            return Err(self.misplaced_specifier());
        }
        let (bytes, code) = (&self.chosen.bytes, self.chosen.form.code);
        let size = self.chosen.offsets.immediate_size();
        if !stays_long && (code.is_jmp_near() || code.is_jcc_near()) {
            self.out.short_form.extend(&self.out.bytes[..self.start]);
            self.out.short_form.push(if code.is_jmp_near() { 0xeb } else { bytes[1] - 0x10 });
        }
        let relocation = if size == 1 { FixupKind::Relative(1) } else { FixupKind::X86Call };
        self.add(bytes.len() - size, target, Field::distance(size as u8, relocation))
    }

    fn absolute(&mut self, value: Expression, offset: usize, size: u8, is_signed: bool) -> Parsed<()> {
        let field = match value.specifier {
            None if is_signed => Field { relocation: Some(FixupKind::X86Signed), ..Field::signed(size) },
            None => Field::data(size),
            Some(specifier) => {
                Field::for_linker(specified(specifier, size, false).ok_or_else(|| self.misplaced_specifier())?, false)
            }
        };
        self.add(offset, value, field)
    }

    fn displacement(&mut self, memory: &Memory) -> Parsed<()> {
        let (value, offsets) = (memory.displacement, &self.chosen.offsets);
        let (offset, size) = (offsets.displacement_offset(), offsets.displacement_size() as u8);
        match (value.constant(), memory.base.is_ip()) {
            (Some(distance), true) => {
                self.out.bytes[self.start + offset..][..4].copy_from_slice(&(distance as i32).to_le_bytes());
                Ok(())
            }
            (Some(_), false) => Ok(()),
            (None, true) => {
                let field = match value.specifier {
                    None => Field::distance(4, FixupKind::X86Relative),
                    Some(Specifier::Plt) => Field::distance(4, FixupKind::X86Call),
                    Some(specifier) => {
                        let kind = self.through_table(specifier).ok_or_else(|| self.misplaced_specifier())?;
                        Field { detail: 4, ..Field::for_linker(kind, true) }
                    }
                };
                self.add(offset, value, field)
            }
            (None, false) if value.specifier == Some(Specifier::TlsCall) => {
                // It only marks the call, which has no displacement.
                self.out.bytes.truncate(self.start + offset);
                self.out.bytes[self.start + offset - 1] &= 0x3f;
                self.add(0, value, Field::for_linker(FixupKind::X86DescriptorCall, false))
            }
            (None, false) => {
                let is_narrow = memory.base.is_gpr32() || memory.index.is_gpr32();
                self.absolute(value, offset, size, size == 4 && !is_narrow)
            }
        }
    }

    /// The relocation of `symbol@specifier(%rip)`.
    fn through_table(&self, specifier: Specifier) -> Option<FixupKind> {
        use Mnemonic::*;
        let form = self.chosen.form;
        let linker_may_rewrite = !self.chosen.offsets.has_immediate()
            && form.operand_size >= 32
            && match form.code.mnemonic() {
                Call | Jmp | Test => true,
                Mov | Adc | Add | And | Cmp | Or | Sbb | Sub | Xor => {
                    matches!(form.operands(), [Kind::r32_reg | Kind::r64_reg, ..])
                }
                _ => false,
            };
        Some(match specifier {
            Specifier::GotPcRel if linker_may_rewrite && self.has_rex => FixupKind::X86RexGot,
            Specifier::GotPcRel if linker_may_rewrite => FixupKind::X86Got,
            Specifier::GotPcRel | Specifier::GotPcRelNoRelax => FixupKind::X86FixedGot,
            Specifier::GotTpOff => FixupKind::X86InitialExec,
            Specifier::TlsGd => FixupKind::X86GeneralDynamic,
            Specifier::TlsLd => FixupKind::X86LocalDynamic,
            Specifier::TlsDesc => FixupKind::X86Descriptor,
            _ => return None,
        })
    }
}

/// The relocation of `symbol@specifier` in data or in an absolute field.
pub fn specified(specifier: Specifier, size: u8, is_relative: bool) -> Option<FixupKind> {
    Some(match (specifier, size, is_relative) {
        (Specifier::Plt, 4, _) => FixupKind::FunctionDistance,
        (Specifier::GotPcRel, 4, _) => FixupKind::X86FixedGot,
        (Specifier::SecRel, 4, false) => FixupKind::SectionOffset,
        (Specifier::ImageRel, 4, false) => FixupKind::ImageOffset,
        (Specifier::TpOff, 4, false) => FixupKind::X86LocalExec,
        (Specifier::TpOff, 8, false) => FixupKind::X86WideLocalExec,
        (Specifier::DtpOff, 4, false) => FixupKind::X86ModuleOffset,
        (Specifier::DtpOff, 8, false) => FixupKind::ThreadOffset,
        (Specifier::Got, 4 | 8, false) => FixupKind::X86GotEntry(size),
        (Specifier::GotOff, 8, false) => FixupKind::X86FromGot,
        (Specifier::PltOff, 8, false) => FixupKind::X86PltFromGot,
        (Specifier::Size, 4 | 8, false) => FixupKind::X86Size(size),
        _ => return None,
    })
}
