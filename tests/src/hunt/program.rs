//! A program as pieces of text, some of which it can do without.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use super::call::{Convention, Signature};
use super::routine::Routine;
use super::shape::palette;
use crate::Target;
use crate::operations::case::Case;

#[derive(Clone)]
pub struct Piece {
    pub text: String,
    /// What may stand in its place.
    pub simpler: Option<String>,
}

#[derive(Clone)]
pub struct Program {
    /// The first is the entry, and each calls only later ones.
    routines: Vec<Vec<Piece>>,
    pub declarations: BTreeSet<String>,
}

/// The program's own number is filled in when it joins a module.
pub fn routine_name(index: usize) -> String {
    format!("@oursNUMBER_{index}")
}

impl Program {
    pub fn generate(target: Target, random: Rng) -> Program {
        let mut case = Case::new(target, 0, random);
        let types = palette(&mut case);
        let mut signatures = vec![Signature::entry()];
        let conventions = Convention::usable_together(&mut case, &types);
        for _ in 0..case.pick(&[0, 1, 1, 2, 2, 3]) {
            signatures.push(Signature::generate(&mut case, &types, &conventions, signatures.last().unwrap()));
        }
        let mut declarations = BTreeSet::new();
        let generate = |index: usize| {
            let mut routine = Routine::new(Case::new(target, index, case.random.fork()), &types, &signatures);
            routine.write();
            declarations.extend(routine.case.declarations);
            routine.pieces
        };
        Program { routines: (0..signatures.len()).map(generate).collect(), declarations }
    }

    pub fn text(&self, number: usize) -> String {
        let pieces = self.routines.iter().flatten();
        pieces.map(|piece| piece.text.as_str()).collect::<String>().replace("NUMBER", &number.to_string())
    }

    pub fn optional_count(&self) -> usize {
        self.routines.iter().flatten().filter(|piece| piece.simpler.is_some()).count()
    }

    /// The same, less a run of its optional pieces and the routines that only they called.
    pub fn without(&self, run: Range<usize>) -> Program {
        let mut program = self.clone();
        let optional = program.routines.iter_mut().flatten().filter(|piece| piece.simpler.is_some());
        for piece in optional.skip(run.start).take(run.len()) {
            piece.text = piece.simpler.take().unwrap();
        }
        for index in 1..program.routines.len() {
            let name = routine_name(index);
            if !program.routines[..index].iter().flatten().any(|piece| piece.text.contains(&name)) {
                program.routines[index].clear();
            }
        }
        program
    }
}
