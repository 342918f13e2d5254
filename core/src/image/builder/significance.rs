//! Finds what a linker must not fold with an equal copy: all whose address is taken for more than a call.

use rustc_hash::FxHashSet;

use super::ImageBuilder;
use crate::image::{FixupKind, FixupTarget, SectionFlags, SectionRole};

pub fn is_call(kind: FixupKind) -> bool {
    matches!(kind, FixupKind::X86Call | FixupKind::A64Call | FixupKind::A64Jump)
}

impl ImageBuilder<'_> {
    /// `significant` already has the sections that take addresses within themselves.
    pub fn list_significant(&mut self) {
        let Some(known) = self.image.significant.take() else { return };
        let unnamed = self.module.symbols.declared.entries().filter(|(_, symbol)| symbol.has_unnamed_address);
        let mut passed: FxHashSet<FixupTarget> =
            unnamed.map(|(id, _)| FixupTarget::Entry(self.symbols[id].entry)).collect();
        let sections = self.image.sections.iter();
        let seen = sections.filter(|it| it.kind.has(SectionFlags::LOADED) && it.kind.role != SectionRole::Unwind);
        let taken = seen.flat_map(|section| &section.fixups).filter(|fixup| !is_call(fixup.kind));
        let targets = known.into_iter().chain(taken.map(|fixup| fixup.target));
        self.image.significant = Some(targets.filter(|&target| passed.insert(target)).collect());
    }
}
