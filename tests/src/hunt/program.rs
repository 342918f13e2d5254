//! A program as pieces of text, some of which it can do without.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use super::call::{Convention, Signature};
use super::objects::{OWN_VARIABLES, TYPE_TAGS};
use super::routine::Routine;
use super::shape::palette;
use crate::Target;
use crate::operations::case::Case;

const RUNTIME: &str = "
@memory = external global [256 x i8], align 16
@arrays = external global [8192 x i8], align 16
@typed = external global [2 x [16 x i32]], align 16
@stash = external global [8 x ptr]
@checksum = external global i64
declare void @may_throw(i32)
declare i64 @scramble(i64)
declare i64 @digest(ptr nocapture, i64) nounwind willreturn memory(argmem: read)
declare void @derive(ptr nocapture writeonly, ptr nocapture readonly) nounwind willreturn memory(argmem: readwrite)
declare void @touch_stashed(i32)
declare void @run_programs(ptr)
declare noalias ptr @malloc(i64) nounwind willreturn memory(inaccessiblemem: readwrite)
declare i32 @memcmp(ptr nocapture, ptr nocapture, i64) nounwind willreturn memory(argmem: read)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)
define i32 @main() {
  call void @run_programs(ptr @programs)
  ret i32 0
}
";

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
    helpers: String,
    pub declarations: BTreeSet<String>,
}

/// The program's own number is filled in when it joins a module.
pub fn routine_name(index: usize) -> String {
    format!("@oursNUMBER_{index}")
}

/// The programs as one module, before `opt` has seen it.
pub fn written(programs: &[Program]) -> String {
    let mut text: String = programs.iter().enumerate().map(|(number, program)| program.text(number)).collect();
    let entries: String = (0..programs.len()).map(|number| format!("ptr @ours{number}_0, ")).collect();
    text += &format!("@programs = constant [{} x ptr] [{entries}ptr null]{RUNTIME}{TYPE_TAGS}", programs.len() + 1);
    let declarations: BTreeSet<&String> = programs.iter().flat_map(|program| &program.declarations).collect();
    text.extend(declarations.into_iter().map(|declaration| format!("{declaration}\n")));
    text
}

impl Program {
    pub fn generate(target: Target, random: Rng) -> Program {
        let mut case = Case::new(target, 0, random);
        let types = palette(&mut case);
        let mut signatures = vec![Signature::entry()];
        let conventions = Convention::usable_together(&mut case, &types);
        for _ in 0..case.pick(&[0, 1, 1, 2, 2, 3, 5]) {
            signatures.push(Signature::generate(&mut case, &types, &conventions, signatures.last().unwrap()));
        }
        let (helpers, mut declarations) = (super::lending::helpers(&mut case), BTreeSet::new());
        let generate = |index: usize| {
            let mut routine = Routine::new(Case::new(target, index, case.random.fork()), &types, &signatures);
            routine.write();
            declarations.extend(routine.case.declarations);
            routine.pieces
        };
        Program { routines: (0..signatures.len()).map(generate).collect(), helpers, declarations }
    }

    pub fn text(&self, number: usize) -> String {
        let pieces = self.routines.iter().flatten();
        let texts = [OWN_VARIABLES, &self.helpers].into_iter().chain(pieces.map(|piece| piece.text.as_str()));
        texts.collect::<String>().replace("NUMBER", &number.to_string())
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
