//! Fills in every field that depends on an address, and copies the sections to their places.

use objwright_core::error::{Error, Result};
use objwright_core::image::{Fixup, FixupKind, FixupTarget, Location, SectionFlags, SectionId};

use super::Loader;
use super::layout::zone_of;
use super::tables::Need;
use crate::compile::Object;
use crate::quoted;
use crate::resolve::Value;

impl Loader<'_> {
    pub(super) fn fill_in(&mut self, index: usize, object: &mut Object, thread_data: &mut Vec<u8>) -> Result<()> {
        for id in object.image.sections.ids() {
            if !object.image.sections[id].kind.has(SectionFlags::LOADED) {
                continue;
            }
            let mut bytes = std::mem::take(&mut object.image.sections[id].bytes);
            for fixup in std::mem::take(&mut object.image.sections[id].fixups) {
                let (start, end) = (fixup.offset as usize, fixup.offset as usize + fixup.kind.size());
                bytes.resize(bytes.len().max(end), 0);
                self.fill_field(index, object, id, fixup, &mut bytes[start..end])?;
            }
            let (section, address) = (&mut object.image.sections[id], self.layout.addresses[index][id]);
            match zone_of(section) {
                Some(zone) => self.layout.blocks[zone as usize].write(address, &bytes),
                None if bytes.is_empty() => {}
                None => {
                    thread_data.resize(thread_data.len().max(address + bytes.len()), 0);
                    thread_data[address..][..bytes.len()].copy_from_slice(&bytes);
                }
            }
            section.bytes = bytes;
        }
        Ok(())
    }

    fn fill_field(
        &mut self,
        index: usize,
        object: &Object,
        section: SectionId,
        fixup: Fixup,
        field: &mut [u8],
    ) -> Result<()> {
        let image = &object.image;
        let (name, value): (&[u8], Value) = match fixup.target {
            FixupTarget::Section(id) => (&image.sections[id].name, self.value_at(index, object, id, 0)),
            FixupTarget::Entry(id) => match image.entries[id].location {
                // A stack map describes this very code, and not whatever the function's name comes to mean.
                Location::At(place) if image.sections[section].name == b".llvm_stackmaps" => {
                    (&image.entries[id].name, self.value_at(index, object, place.section, place.offset))
                }
                _ => (&image.entries[id].name, self.values[index][id].expect("every target has been bound")),
            },
        };
        let (kind, addend) = (fixup.kind, fixup.addend as isize);
        let address = self.layout.addresses[index][section] + fixup.offset as usize;
        let mut apply = |value: usize| kind.apply(field, address as u64, value as u64);
        // On x86-64 an addend belongs to the distance to a table's entry; on AArch64, to what the entry holds.
        let is_x86 = matches!(
            kind,
            FixupKind::X86Call | FixupKind::X86Got | FixupKind::X86RexGot | FixupKind::X86GeneralDynamic
        );
        let (inner, outer) = if is_x86 || kind == FixupKind::FunctionDistance { (0, addend) } else { (addend, 0) };
        let tables = &mut self.layout.tables;
        let applied = match (Need::of(kind), value) {
            (Need::Unsupported, _) => {
                return Err(Error::unsupported(format!("the JIT cannot reach {} by `{kind:?}`", quoted(name))));
            }
            (Need::Address, Value::Address(target)) => apply(target.wrapping_add_signed(addend)),
            (Need::Call, Value::Address(target)) => apply(target.wrapping_add_signed(addend))
                .or_else(|| apply(tables.jump_to(target.wrapping_add_signed(inner)).wrapping_add_signed(outer))),
            (Need::Pointer, Value::Address(target)) => {
                apply(tables.pointer_to(target.wrapping_add_signed(inner)).wrapping_add_signed(outer))
            }
            (Need::Descriptor, Value::ThreadLocal(variable)) => {
                apply(tables.descriptor_of(variable.plus(inner)).wrapping_add_signed(outer))
            }
            _ => return Err(Error::new(format!("{} is thread-local in one place and not in another", quoted(name)))),
        };
        applied.ok_or_else(|| Error::limit(format!("{} is out of the reach of a `{kind:?}` field", quoted(name))))
    }
}
