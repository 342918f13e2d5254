//! Runs the unwind audit on an object and turns its results into findings.

use objwright_dwarf::audit::{self, AuditedFunction, Fault, Problem};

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
    let audit = audit::audit(&layout.image);
    let mut report = |kind: Kind, address: u64, cause: String| match layout.locate(address) {
        Some((section, offset)) => findings.at(kind, section, offset, cause),
        None => findings.in_file(kind, cause),
    };

    // A compiler's option makes all its tables synchronous, so that is said once.
    let (lagging, problems): (Vec<Problem>, Vec<Problem>) =
        audit.problems.into_iter().partition(|problem| problem.fault == Fault::SynchronousRow);
    let summary = lagging.first().map(|first| {
        let cause =
            format!("{}; the rows of {} of the object's functions are exact at calls only", first.cause, lagging.len());
        Problem { cause, ..*first }
    });
    for Problem { fault, address, cause } in problems.into_iter().chain(summary) {
        let kind = match fault {
            Fault::DamagedTable => Kind::BadUnwindTable,
            Fault::WrongRow => Kind::WrongUnwindRow,
            Fault::LateRow => Kind::LateUnwindRow,
            Fault::SynchronousRow => Kind::SynchronousUnwindTable,
            Fault::MissingRows => Kind::MissingUnwindRows,
            Fault::MisalignedCall => Kind::MisalignedCall,
            Fault::LostRegister => Kind::RegisterNotRestored,
            Fault::UnbalancedStack => Kind::UnbalancedStack,
        };
        report(kind, address, cause);
    }
    for function in &audit.functions {
        if let Some(obstacle) = function.obstacle {
            let address =
                if function.range.contains(&obstacle.address) { obstacle.address } else { function.range.start };
            report(
                Kind::NotFollowed,
                address,
                format!("the function was not followed to the end: {}", obstacle.reason),
            );
        }
    }
    chains.add(findings.file, object, &layout, &audit.functions);
    audit.functions
}
