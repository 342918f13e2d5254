//! The object checker. It reads with goblin, so that it shares no code with the writer.
//!
//! Each object is checked alone, in stages that rely on the ones before: structure, relocations, the unwind audit.
//! What matters to a whole link is gathered on the way and judged at the end.

mod attributes;
mod finding;
pub(crate) mod inputs;
pub(crate) mod layout;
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
pub use finding::{Finding, Kind, Severity};

use inputs::Input;
use object::Object;

/// What checking found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each input's in turn, then those that concern the whole link.
    pub findings: Vec<Finding>,
    /// The objects that were read, counting each member of an archive.
    pub objects: usize,
    /// The functions that the unwind audit met.
    pub functions: usize,
    /// The functions that it followed to the end.
    pub followed: usize,
}

impl Report {
    /// How many findings are of this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.kind.severity() == severity).count()
    }
}

/// Checks ELF objects and archives as the inputs of one link.
#[derive(Default)]
pub struct Checker {
    report: Report,
    link: mixing::Link,
    chains: nosplit::CallGraph,
}

impl std::fmt::Debug for Checker {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Checker").field("report", &self.report).finish_non_exhaustive()
    }
}

impl Checker {
    /// A checker with no inputs yet.
    pub fn new() -> Checker {
        Checker::default()
    }

    /// Checks one object or archive. `name` is only for findings. Bytes that are neither give a finding too.
    pub fn add(&mut self, name: &str, bytes: &[u8]) {
        match inputs::split(name, bytes) {
            Ok(inputs) => inputs.iter().for_each(|input| self.add_object(input)),
            Err(cause) => self.report.findings.push(Finding::new(Kind::Unreadable, name, cause)),
        }
    }

    fn add_object(&mut self, input: &Input) {
        let object = match Object::parse(input.bytes) {
            Ok(object) => object,
            Err(cause) => {
                let kind = if input.is_foreign_member() { Kind::NotChecked } else { Kind::Unreadable };
                return self.report.findings.push(Finding::new(kind, &input.name, cause));
            }
        };
        self.report.objects += 1;
        let mut findings = Findings::new(&input.name, &object);
        if structure::check(&object, &mut findings) {
            self.link.add(input, &object, &mut findings);
            relocations::check(&object, &mut findings);
            let functions = unwind::check(&object, &mut findings, &mut self.chains);
            self.report.functions += functions.len();
            self.report.followed += functions.iter().filter(|function| function.obstacle.is_none()).count();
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
