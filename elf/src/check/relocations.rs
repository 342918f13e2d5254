//! Each relocation by itself: its range, its symbol, and whether its result will fit and work in a PIE.

use goblin::elf::section_header::{SHF_TLS, SHT_NOBITS};
use goblin::elf::{Reloc, reloc, sym};
use objwright_core::target::decode::Machine;

use super::object::{Object, Symbol};
use super::relocation_types::{Family, Form, Shape, shape};
use super::{Findings, Kind, relocated_code, structure};

/// A relocation whose type is known, and whose symbol and place exist.
pub struct Sound<'a> {
    pub raw: &'a Reloc,
    pub shape: Shape,
    pub symbol: &'a Symbol<'a>,
    pub offset: u64,
    pub addend: i64,
}

impl Sound<'_> {
    pub fn describe(&self, object: &Object) -> String {
        format!("{} against {}", object.relocation_name(self.raw), object.relocation_target(self.raw))
    }
}

fn examine<'a>(object: &'a Object, section: usize, raw: &'a Reloc) -> Result<Option<Sound<'a>>, String> {
    let name = || object.relocation_name(raw);
    let symbol = object
        .symbols
        .get(raw.r_sym)
        .ok_or_else(|| format!("{} names symbol {}, which does not exist", name(), raw.r_sym))?;
    let shape = match object.machine() {
        Some(machine) => Some(
            shape(machine, raw.r_type).ok_or_else(|| format!("{} does not belong in a relocatable object", name()))?,
        ),
        None => None,
    };
    let section = &object.sections[section];
    let room = if section.header.sh_type == SHT_NOBITS { 0 } else { structure::full_size(object, section) };
    if raw.r_offset.saturating_add(shape.map_or(0, Shape::size)) > room {
        return Err(format!("{} lies past the end of the section's {room} bytes", name()));
    }
    Ok(shape.map(|shape| Sound { raw, shape, symbol, offset: raw.r_offset, addend: raw.r_addend.unwrap_or(0) }))
}

/// The sound relocations of a section, by offset.
pub fn sound<'a>(object: &'a Object, section: usize) -> Vec<Sound<'a>> {
    let all = object.sections[section].relocations.iter();
    let mut sound: Vec<Sound> = all.filter_map(|raw| examine(object, section, raw).ok()?).collect();
    sound.sort_by_key(|relocation| relocation.offset);
    sound
}

pub fn check(object: &Object, findings: &mut Findings) {
    let mut absolute: Vec<(usize, Sound)> = Vec::new();
    for (index, section) in object.sections.iter().enumerate() {
        for raw in &section.relocations {
            match examine(object, index, raw) {
                Err(cause) => findings.at(Kind::BadRelocation, index, raw.r_offset, cause),
                Ok(None) => {}
                Ok(Some(relocation)) => {
                    if let Some((kind, problem)) = fault(object, index, &relocation) {
                        findings.at(kind, index, raw.r_offset, format!("{} {problem}", relocation.describe(object)));
                    } else if fails_in_pie(object, index, &relocation) {
                        absolute.push((index, relocation));
                    }
                }
            }
        }
    }
    if let Some((section, first)) = absolute.first() {
        let others = if absolute.len() > 1 { format!(" (the first of {})", absolute.len()) } else { String::new() };
        let cause = format!(
            "{} is an absolute address, which a PIE or shared library cannot hold here{others}",
            first.describe(object)
        );
        findings.at(Kind::NotPositionIndependent, *section, first.offset, cause);
    }
    relocated_code::check(object, findings);
}

/// Assemblers give every thread-local symbol its type, so an undefined one without a type is not.
pub fn is_thread_local(object: &Object, symbol: &Symbol) -> bool {
    symbol.section.map_or(symbol.entry.st_type() == sym::STT_TLS, |section| object.sections[section].has_flag(SHF_TLS))
}

fn fault(object: &Object, section: usize, relocation: &Sound) -> Option<(Kind, String)> {
    let Sound { shape, symbol, offset, addend, .. } = *relocation;
    if shape.form == Form::Marker {
        return None;
    }
    if !matches!(shape.form, Form::Bytes(_)) && !offset.is_multiple_of(4) {
        return Some((Kind::BadRelocation, "is not at the start of an instruction".into()));
    }
    // Debug information names thread-local variables with ordinary relocations.
    if !object.sections[section].header.is_alloc() {
        return None;
    }
    match is_thread_local(object, symbol) {
        true if !shape.is_thread_local() && shape.family != Family::Offset => {
            return Some((Kind::WrongRelocation, "is not for thread-local symbols".into()));
        }
        false if shape.is_thread_local() && relocation.raw.r_sym != 0 => {
            return Some((Kind::WrongRelocation, "needs a thread-local symbol".into()));
        }
        _ => {}
    }
    if shape.family != Family::Address {
        return None;
    }
    let target = (symbol.entry.st_value as i64).wrapping_add(addend);
    let granule = match shape.form {
        Form::Access(size) => i64::from(size),
        Form::Literal | Form::Branch14 | Form::Branch19 | Form::Branch26 => 4,
        _ => 1,
    };
    if symbol.section.is_some() && target % granule != 0 {
        return Some((Kind::MisalignedTarget, format!("needs an address that is a multiple of {granule}")));
    }

    // Within a section the distance is known. Elsewhere, an offset that is too wide by itself will not fit either.
    let value = match symbol.section {
        Some(home) if home == section && shape.is_relative => target.wrapping_sub(offset as i64),
        Some(_) if shape.size() == 4 && matches!(shape.form, Form::Bytes(_) | Form::Adrp) => target,
        None if symbol.is_absolute() && !shape.is_relative => target,
        _ => addend,
    };
    let bits = shape.bits().filter(|_| !has_veneer(object, relocation))?;
    let is_signed = shape.is_relative
        || (object.machine() == Some(Machine::X86_64) && relocation.raw.r_type == reloc::R_X86_64_32S);
    let range = -(1i64 << (bits - 1))..1 << (bits - u32::from(is_signed));
    (!range.contains(&value))
        .then(|| (Kind::Truncated, format!("needs the value {value}, which does not fit in {bits} bits")))
}

/// The linker extends AArch64's calls and jumps, and does not check an unchecked page.
fn has_veneer(object: &Object, relocation: &Sound) -> bool {
    object.machine() == Some(Machine::AArch64)
        && (relocation.shape.form == Form::Branch26 || relocation.raw.r_type == reloc::R_AARCH64_ADR_PREL_PG_HI21_NC)
}

fn fails_in_pie(object: &Object, section: usize, relocation: &Sound) -> bool {
    let (header, shape) = (&object.sections[section].header, relocation.shape);
    let is_address = shape.family == Family::Address
        && !shape.is_relative
        && relocation.raw.r_sym != 0
        && !relocation.symbol.is_absolute();
    let loader_can_fix = match shape.form {
        Form::Bytes(8) => header.is_writable(),
        Form::Bytes(_) | Form::MoveWide => false,
        _ => true,
    };
    header.is_alloc() && is_address && !loader_can_fix
}
