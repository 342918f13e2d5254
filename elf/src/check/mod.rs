//! The object checker. It reads with goblin, so that it shares no code with the writer.
//!
//! Each object is checked alone, in stages that rely on the ones before: structure, relocations, the unwind audit.
//! What matters to a whole link is gathered on the way and judged at the end.

mod attributes;
mod finding;
pub(crate) mod inputs;
pub(crate) mod layout;
mod members;
mod mixing;
mod nosplit;
pub(crate) mod object;
mod relocated_code;
mod relocation_types;
mod relocations;
pub(crate) mod structure;
mod unwind;

pub use crate::disassemble::disassemble;
pub(crate) use finding::Findings;
use objwright_dwarf::findings::{Finding, Kind, Report};

use inputs::Input;
use object::Object;

/// Checks ELF objects and archives as the inputs of one link.
#[derive(Default)]
pub struct Checker {
    report: Report,
    link: mixing::Link,
    chains: nosplit::CallGraph,
}

impl Checker {
    /// Checks one object or archive. Each object is first offered to `other`, which says whether it took it.
    pub fn add(&mut self, name: &str, bytes: &[u8], mut other: impl FnMut(&Input, &mut Report) -> bool) {
        match inputs::split(name, bytes) {
            Ok(inputs) => {
                for input in &inputs {
                    if !other(input, &mut self.report) {
                        self.add_object(input);
                    }
                }
            }
            Err(cause) => self.report.findings.push(Finding::new(Kind::Unreadable, name, cause)),
        }
    }

    fn add_object(&mut self, input: &Input) {
        let object = match Object::parse(input.bytes) {
            Ok(object) => object,
            Err(cause) => {
                let kind = if inputs::is_foreign_member(input) { Kind::NotChecked } else { Kind::Unreadable };
                return self.report.findings.push(Finding::new(kind, &input.name, cause));
            }
        };
        self.report.objects += 1;
        let mut findings = Findings::new(&input.name, &object);
        if structure::check(&object, &mut findings) {
            self.link.add(input, &object, &mut findings);
            relocations::check(&object, &mut findings);
            let functions = unwind::check(&object, &mut findings, &mut self.chains);
            self.report.add_functions(&functions);
        }
        self.report.findings.extend(findings.list);
    }

    /// Adds the findings that need all the inputs.
    pub fn finish(mut self) -> Report {
        self.report.findings.extend(self.link.finish());
        self.report.findings.extend(self.chains.check());
        self.report
    }
}
