//! The checker of COFF objects. It shares no code with the writer.

mod layout;
mod listing;
mod object;

use std::collections::hash_map::Entry;

use objwright_dwarf::audit;
use objwright_dwarf::findings::{Finding, Input, Kind, Report, printable};
use rustc_hash::FxHashMap;

use layout::Layout;
pub use listing::list;
use object::Object;
pub use object::is_object;

/// The names that an archive's index lists for an object, each ended by a NUL.
pub fn definitions(bytes: &[u8]) -> Vec<u8> {
    let Ok(object) = Object::parse(bytes) else { return Vec::new() };
    let defined = object.symbols.iter().flatten().filter(|symbol| symbol.is_offered);
    defined.flat_map(|symbol| symbol.name.iter().copied().chain([0])).collect()
}

/// What concerns the whole link.
#[derive(Default)]
pub struct Checker {
    /// The file that has each strong definition, by the archive that holds that file and the symbol's name.
    definitions: FxHashMap<(Option<String>, Vec<u8>), String>,
    first_file: Option<String>,
    objects: usize,
}

impl Checker {
    pub fn add(&mut self, input: &Input, report: &mut Report) {
        let in_file = |kind: Kind, cause: String| Finding::new(kind, &input.name, cause);
        let object = match Object::parse(input.bytes) {
            Ok(object) => object,
            Err((kind, cause)) => return report.findings.push(in_file(kind, cause)),
        };
        report.objects += 1;
        self.objects += 1;
        self.first_file.get_or_insert_with(|| input.name.clone());
        self.add_definitions(input, &object, report);
        let layout = match Layout::new(&object) {
            Ok(layout) => layout,
            Err((kind, cause)) => return report.findings.push(in_file(kind, cause)),
        };
        let mut audit = audit::audit(&layout.image);
        audit.report(|kind, address, cause| {
            report.findings.push(match layout.locate(address) {
                Some((section, offset)) => {
                    let symbol = object.symbol_at(section, offset).map(|symbol| printable(symbol.name));
                    in_file(kind, cause).placed(symbol, Some(printable(object.sections[section].name)), Some(offset))
                }
                None => in_file(kind, cause),
            })
        });
        report.add_functions(&audit.functions);
    }

    fn add_definitions(&mut self, input: &Input, object: &Object, report: &mut Report) {
        for symbol in
            object.symbols.iter().flatten().filter(|symbol| symbol.is_external() && !symbol.name.starts_with(b".weak."))
        {
            if symbol.section.is_none_or(|section| object.sections[section].may_repeat) {
                continue;
            }
            match self.definitions.entry((input.archive.map(String::from), symbol.name.into())) {
                Entry::Vacant(vacant) => _ = vacant.insert(input.name.clone()),
                Entry::Occupied(first) => {
                    let kind = if input.archive.is_some() { Kind::DuplicateInArchive } else { Kind::DuplicateSymbol };
                    let finding = Finding::new(kind, &input.name, format!("{} defines it too", first.get()));
                    report.findings.push(finding.placed(Some(printable(symbol.name)), None, None));
                }
            }
        }
    }

    pub fn finish(self, report: &mut Report) {
        if let Some(file) = self.first_file.filter(|_| report.objects > self.objects) {
            report.findings.push(Finding::new(
                Kind::MixedTargets,
                &file,
                "it is a COFF object, and others are ELF".into(),
            ));
        }
    }
}
