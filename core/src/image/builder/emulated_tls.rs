//! Thread-local variables for a system without them.
//!
//! The variable's symbol, under another name, stands for a control block that code passes to `__emutls_get_address`.
//! That allocates each thread's copy, and fills it from the template that the block names.

use super::sections::is_zero;
use super::{Contents, ImageBuilder};
use crate::error::Result;
use crate::image::{FixupKind, Place};
use crate::ir::{Symbol, Variable};

pub const CONTROL_PREFIX: &[u8] = b"__emutls_v.";

impl ImageBuilder<'_> {
    pub fn is_emulated(&self, symbol: &Symbol) -> bool {
        self.options.emulated_tls && symbol.thread_local.is_some()
    }

    /// Returns where the template lies, unless it would be all zeros.
    pub fn place_emulated(&mut self, variable: &Variable) -> Result<Option<Place>> {
        let (symbol, data) = (&self.module.symbols[variable.symbol], &variable.data);
        let alignment = symbol.alignment.max(variable.alignment).max(1);
        // The size, the alignment, a word for the runtime, and the template's address.
        let words = [data.size, alignment, 0, 0].map(u64::to_le_bytes);
        let section = self.section_beside(variable.symbol, Contents::Data, self.options.data_sections);
        let control = self.image.append_bytes(section, words.as_flattened(), 8)?;
        let placed = &mut self.symbols[variable.symbol];
        (placed.place, placed.size) = (Some(control), 32);
        if is_zero(data) {
            return Ok(None);
        }
        let contents = if data.relocations.is_empty() { Contents::ReadOnly } else { Contents::Relocated };
        let section = self.section_beside(variable.symbol, contents, self.options.data_sections);
        let template = self.image.append(section, &data.bytes, data.size, alignment)?;
        self.image.add_fixup(control.plus(24), FixupKind::Absolute(8), template.by_section(0));
        Ok(Some(template))
    }
}
