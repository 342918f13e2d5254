//! Hands each object to the checker or lister of its format.

use std::io::{self, Write};

use objwright_coff::check as coff;
use objwright_dwarf::findings::{Input, Report};

/// Checks ELF and COFF objects and archives as the inputs of one link.
#[derive(Default)]
pub struct Checker {
    elf: objwright_elf::check::Checker,
    coff: coff::Checker,
}

impl std::fmt::Debug for Checker {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Checker").finish_non_exhaustive()
    }
}

impl Checker {
    /// A checker with no inputs yet.
    pub fn new() -> Checker {
        Checker::default()
    }

    /// Checks one object or archive. `name` is only for findings. Bytes that are neither give a finding too.
    pub fn add(&mut self, name: &str, bytes: &[u8]) {
        self.elf.add(name, bytes, |input, report| {
            let is_coff = coff::is_object(input.bytes);
            if is_coff {
                self.coff.add(input, report);
            }
            is_coff
        });
    }

    /// Adds the findings that need all the inputs.
    pub fn finish(self) -> Report {
        let mut report = self.elf.finish();
        self.coff.finish(&mut report);
        report
    }
}

/// Writes a listing of an object or archive, or of the functions in it that have the given name.
///
/// `name` is only for headings and errors. Input that cannot be listed gives [`io::ErrorKind::InvalidData`], and a
/// missing function [`io::ErrorKind::NotFound`]. The text is for people, and may change between releases.
pub fn disassemble(name: &str, bytes: &[u8], function: Option<&str>, output: &mut dyn Write) -> io::Result<()> {
    let list_coff = |input: &Input, output: &mut dyn Write| {
        coff::is_object(input.bytes).then(|| coff::list(input, function, output))
    };
    objwright_elf::check::disassemble(name, bytes, function, &list_coff, output)
}
