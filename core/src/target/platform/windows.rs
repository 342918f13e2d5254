//! The sections of Windows, with the names and kinds that llc gives them.

use std::borrow::Cow;

use crate::image::{Contents, Indirection, ObjectRules, SectionFlags, SectionKind, SectionRole};
use crate::ir::{DllStorage, Symbol};

const DEFAULT_PRIORITY: u32 = 65535;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Windows {
    Gnu,
    Msvc,
}

impl Windows {
    /// Linkers sort these sections by name. `family` is GNU's name, and Microsoft's with its default letter.
    fn initializers(self, (gnu, msvc, usual): (&str, &str, char), priority: u32) -> String {
        match (self, priority) {
            (Windows::Gnu, DEFAULT_PRIORITY) => gnu.into(),
            (Windows::Gnu, _) => format!("{gnu}.{:05}", DEFAULT_PRIORITY.saturating_sub(priority)),
            (_, DEFAULT_PRIORITY) => format!("{msvc}{usual}"),
            // `#pragma init_seg(compiler)` and `(lib)`.
            (_, 200) => format!("{msvc}C"),
            (_, 400) => format!("{msvc}L"),
            (_, ..200) => format!("{msvc}A{priority:05}"),
            (_, ..400) => format!("{msvc}C{priority:05}"),
            _ => format!("{msvc}T{priority:05}"),
        }
    }
}

impl ObjectRules for Windows {
    fn section_name(&self, contents: Contents) -> Cow<'static, str> {
        Cow::Borrowed(match contents {
            Contents::Code | Contents::ColdCode => ".text",
            Contents::ExceptionTables => ".xdata",
            Contents::ReadOnly | Contents::Relocated | Contents::Strings { .. } | Contents::Constants { .. } => {
                ".rdata"
            }
            Contents::LargeReadOnly => ".rdata",
            Contents::Data | Contents::LargeData => ".data",
            Contents::Zeros | Contents::LargeZeros => ".bss",
            Contents::ThreadData | Contents::ThreadZeros => ".tls$",
            Contents::Constructors { priority } => {
                return self.initializers((".ctors", ".CRT$XC", 'U'), priority).into();
            }
            Contents::Destructors { priority } => {
                return self.initializers((".dtors", ".CRT$XT", 'X'), priority).into();
            }
        })
    }

    fn section_kind(&self, contents: Contents) -> SectionKind {
        match contents {
            Contents::Relocated | Contents::Strings { .. } | Contents::Constants { .. } => Contents::ReadOnly.kind(),
            Contents::Constructors { .. } | Contents::Destructors { .. } if *self == Windows::Msvc => {
                SectionKind { flags: SectionFlags::LOADED, ..contents.kind() }
            }
            Contents::ThreadZeros => Contents::ThreadData.kind(),
            _ => contents.kind(),
        }
    }

    /// GNU's linker tells the members of a group by what follows the `$`.
    fn own_section_name(&self, contents: Contents, symbol: &Symbol) -> Vec<u8> {
        let name = self.section_name(contents);
        if *self == Windows::Gnu { [name.as_bytes(), b"$", &symbol.name].concat() } else { name.as_bytes().into() }
    }

    fn kind_of_named(&self, name: &[u8], contents: Contents) -> SectionKind {
        match name.split(|&byte| byte == b'$').next().unwrap_or(name) {
            b".bss" => Contents::Zeros.kind(),
            b".drectve" | b".llvmbc" | b".llvmcmd" | b".lcovmap" | b".lcovfun" => SectionKind::UNLOADED,
            _ => SectionKind { role: SectionRole::Bytes, ..self.section_kind(contents) },
        }
    }

    fn indirection(&self, symbol: &Symbol) -> Indirection {
        if symbol.dll_storage == DllStorage::Import {
            return Indirection::Imported { name: [b"__imp_", &*symbol.name].concat() };
        }
        let name = [b".refptr.", &*symbol.name].concat();
        Indirection::Shared { section: [b".rdata$", &*name].concat(), name }
    }

    fn drops_only_groups(&self) -> bool {
        true
    }

    fn reverses_initializers(&self) -> bool {
        *self == Windows::Gnu
    }

    fn image_base(&self) -> Option<&'static [u8]> {
        Some(b"__ImageBase")
    }
}
