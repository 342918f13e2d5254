//! What a platform decides about the layout of its objects.

use std::borrow::Cow;

use super::Contents;
use crate::image::SectionKind;
use crate::ir::Symbol;

/// The word from which code loads the address of a symbol that is not near.
pub enum Indirection {
    /// The linker makes it, in the global offset table.
    Table,
    /// An import library defines it.
    Imported { name: Vec<u8> },
    /// Each object that needs it defines it, in a group of the same name.
    Shared { name: Vec<u8>, section: Vec<u8> },
}

pub trait ObjectRules: Sync {
    fn section_name(&self, contents: Contents) -> Cow<'static, str>;

    fn section_kind(&self, contents: Contents) -> SectionKind {
        contents.kind()
    }

    /// The name of a section that holds one symbol alone.
    fn own_section_name(&self, contents: Contents, symbol: &Symbol) -> Vec<u8>;

    /// The kind of a section that the user named: some names decide it, as they do for an assembler.
    fn kind_of_named(&self, name: &[u8], contents: Contents) -> SectionKind;

    fn indirection(&self, _: &Symbol) -> Indirection {
        Indirection::Table
    }

    /// A linker leaves an unused section out only if it is in a group.
    fn drops_only_groups(&self) -> bool {
        false
    }

    /// The runtime calls constructors from the last to the first, and destructors from the first to the last.
    fn reverses_initializers(&self) -> bool {
        false
    }

    /// The symbol whose address, when subtracted from another, asks for `FixupKind::ImageOffset`.
    fn image_base(&self) -> Option<&'static [u8]> {
        None
    }
}
