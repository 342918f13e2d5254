//! The audit of unwind rows against machine code.
//!
//! Each function is executed abstractly along every path ([`walk`]), keeping what each register and stack slot holds
//! in terms of the values on entry ([`state`]). At the fixed point, every instruction's row must recover those values,
//! and every exit must have them back in place ([`judge`]). Code that cannot be followed is said to be so.

mod function_table;
mod image;
mod judge;
mod landing_pads;
mod program;
mod rows;
mod state;
mod unwind_table;
mod value;
mod walk;

use std::ops::Range;

pub use image::{Convention, FunctionSymbol, Helper, Image};
use rustc_hash::FxHashSet;
pub use unwind_table::{Row, UnwindTable};

use crate::findings::Kind;
use program::Program;
use walk::Walk;

/// The work allowed for an object, per byte of code. It bounds the time that a damaged one can take.
const STEPS_PER_BYTE: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    DamagedTable,
    WrongRow,
    /// A row that is right at calls, but stays in force after an instruction has made it false.
    LateRow,
    /// The same, in a table that describes no epilogue and so never meant to be exact.
    SynchronousRow,
    MissingRows,
    MisalignedCall,
    LostRegister,
    UnbalancedStack,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub fault: Fault,
    pub address: u64,
    pub cause: String,
}

/// Where and why the audit stopped short.
#[derive(Clone, Copy, Debug)]
pub struct Obstacle {
    pub address: u64,
    pub reason: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// `None` if the call is indirect.
    pub target: Option<u64>,
    pub is_tail: bool,
}

#[derive(Clone, Debug)]
pub struct AuditedFunction {
    pub range: Range<u64>,
    /// `None` if the function was followed to the end.
    pub obstacle: Option<Obstacle>,
    pub calls: Vec<Call>,
}

#[derive(Debug)]
pub struct Audit {
    pub functions: Vec<AuditedFunction>,
    pub problems: Vec<Problem>,
}

pub fn audit(image: &Image) -> Audit {
    let mut problems: Vec<Problem> = Vec::new();
    let table = UnwindTable::read(image, &mut problems);
    let program = Program::new(image, &table);
    let mut budget = STEPS_PER_BYTE * program.functions.iter().map(|function| function.size() + 16).sum::<u64>();
    let mut audited: Vec<Option<AuditedFunction>> = vec![None; program.functions.len()];

    // Split-off parts are entered with their function's frame, so they are audited alone only if nothing enters them.
    let mut order: Vec<usize> = (0..program.functions.len()).collect();
    order.sort_by_key(|&index| program.functions[index].is_part);
    for index in order {
        if audited[index].is_some() {
            continue;
        }
        let walk = Walk::run(&program, index, &mut budget);
        let verdict = judge::judge(&walk);
        let outcome = |index: usize, calls: Vec<Call>| {
            Some(AuditedFunction { range: program.functions[index].range.clone(), obstacle: verdict.obstacle, calls })
        };
        for &part in walk.entered.iter().filter(|&&entered| program.functions[entered].is_part) {
            audited[part] = outcome(part, Vec::new());
        }
        audited[index] = outcome(index, verdict.calls);
        problems.extend(verdict.problems);
    }

    // Functions that share code find its problems more than once.
    let mut seen: FxHashSet<(Fault, u64)> = FxHashSet::default();
    problems.retain(|problem| seen.insert((problem.fault, problem.address)));
    problems.sort_by_key(|problem| problem.address);
    Audit { functions: audited.into_iter().flatten().collect(), problems }
}

impl Audit {
    /// Gives `report` the kind, address and cause of each finding.
    pub fn report(&mut self, mut report: impl FnMut(Kind, u64, String)) {
        // A compiler's option makes all its tables synchronous, so that is said once.
        let (lagging, problems): (Vec<Problem>, Vec<Problem>) =
            self.problems.drain(..).partition(|problem| problem.fault == Fault::SynchronousRow);
        let summary = lagging.first().map(|first| {
            let cause = format!(
                "{}; the rows of {} of the object's functions are exact at calls only",
                first.cause,
                lagging.len()
            );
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
        for function in &self.functions {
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
    }
}
