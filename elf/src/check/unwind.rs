//! Runs the unwind audit on an object and turns its results into findings.

use objwright_dwarf::audit::{self, AuditedFunction};

use super::layout::Layout;
use super::nosplit::CallGraph;
use super::object::Object;
use super::{Findings, Kind};

pub fn check(object: &Object, findings: &mut Findings, chains: &mut CallGraph) -> Vec<AuditedFunction> {
    let layout = match Layout::new(object) {
        Ok(layout) => layout,
        Err(cause) => {
            findings.in_file(Kind::NotChecked, format!("its code was not audited: {cause}"));
            return Vec::new();
        }
    };
    for (section, cause) in &layout.note_errors {
        findings.in_section(Kind::BadConventionNote, *section, cause.clone());
    }
    let mut audit = audit::audit(&layout.image);
    let report = |kind: Kind, address: u64, cause: String| match layout.locate(address) {
        Some((section, offset)) => findings.at(kind, section, offset, cause),
        None => findings.in_file(kind, cause),
    };

    audit.report(report);
    chains.add(findings.file, object, &layout, &audit.functions);
    audit.functions
}
