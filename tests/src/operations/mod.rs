//! Seeded functions that each try one operation on one type, to be compiled by two back ends and compared.
//!
//! Each function reads up to three inputs and writes its result. It steers clear of poison and of results that
//! LLVM leaves open, so both builds must write the same bytes.

pub(crate) mod case;
mod float;
mod integer;
mod movement;

use std::fmt::Write;

use case::{Case, Type};
use fastrand::Rng;

use crate::Target;

const LANE_COUNTS: &[u32] = &[1, 2, 2, 3, 4, 4, 4, 5, 8, 8, 8, 16, 16, 32];
const ODD_WIDTHS: &[u32] = &[1, 3, 7, 13, 24, 33, 59, 65, 100, 128, 128, 128, 129, 192, 256, 600];

/// A module of cases, and the C program that runs its two builds side by side.
pub struct Operations {
    cases: Vec<Case>,
}

impl Operations {
    pub fn generate(target: Target, seed: u64, count: usize) -> Operations {
        let families: &[fn(&mut Case)] = &[
            integer::arithmetic,
            integer::arithmetic,
            integer::intrinsic,
            integer::intrinsic,
            integer::idiom,
            integer::resize,
            integer::comparison,
            integer::atomic,
            float::arithmetic,
            float::conversion,
            float::comparison,
            movement::shuffle,
            movement::shuffle,
            movement::lanes,
            movement::bitcast,
            movement::reduction,
            movement::passing,
        ];
        let mut random = Rng::with_seed(seed);
        let generate = |number: usize| {
            let mut case = Case::new(target, number, random.fork());
            families[number % families.len()](&mut case);
            case
        };
        Operations { cases: (0..count).map(generate).collect() }
    }

    /// The IR of the build called `side`, which calls that called `other`.
    pub fn module(&self, side: &str, other: &str) -> String {
        let mut declarations: Vec<&str> =
            self.cases.iter().flat_map(|case| &case.declarations).map(String::as_str).collect();
        declarations.sort_unstable();
        declarations.dedup();
        let functions: String = self.cases.iter().map(Case::definition).collect();
        (functions + &declarations.join("\n")).replace("SIDE", side).replace("OTHER", other)
    }

    pub fn definition(&self, number: usize) -> String {
        self.cases[number].definition()
    }

    /// Prints a line, which starts with the case's number, for each case on which `ours` and `theirs` differ.
    pub fn driver(&self) -> String {
        let mut table = String::new();
        for (number, case) in self.cases.iter().enumerate() {
            let inputs: String = case.inputs.iter().map(|ty| ty.description()).collect();
            let _ = write!(table, "CASE({number}, {inputs}) ");
        }
        format!("#define CASES {table}\n{}", include_str!("driver.c"))
    }
}

impl Case {
    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub(crate) fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub(crate) fn scalar_integer(&mut self) -> Type {
        Type::integer(if self.one_in(3) { self.pick(&[8, 16, 32, 64]) } else { self.pick(ODD_WIDTHS) })
    }

    fn lane_integer(&mut self) -> Type {
        Type::integer(if self.one_in(10) { self.pick(&[1, 1, 5, 24, 128]) } else { self.pick(&[8, 16, 32, 64]) })
    }

    pub(crate) fn scalar_float(&mut self) -> Type {
        let long = if self.target == Target::X86_64 { Type::X87 } else { Type::QUAD };
        self.pick(&[Type::HALF, Type::FLOAT, Type::DOUBLE, long, Type::QUAD])
    }

    fn lane_float(&mut self) -> Type {
        if self.one_in(10) { self.pick(&[Type::HALF, Type::QUAD]) } else { self.pick(&[Type::FLOAT, Type::DOUBLE]) }
    }

    /// Half of them fill one register.
    fn vector_of(&mut self, lane: Type) -> Type {
        let fills = self.random.bool() && (8..=64).contains(&lane.bits);
        lane.vector(if fills { 128 / lane.bits } else { self.pick(LANE_COUNTS) })
    }

    pub(crate) fn any_vector(&mut self) -> Type {
        let lane = if self.one_in(4) { self.lane_float() } else { self.lane_integer() };
        self.vector_of(lane)
    }

    fn any_integer(&mut self) -> Type {
        let lane = self.lane_integer();
        if self.one_in(3) { self.scalar_integer() } else { self.vector_of(lane) }
    }

    fn any_float(&mut self) -> Type {
        let lane = self.lane_float();
        if self.random.bool() { self.scalar_float() } else { self.vector_of(lane) }
    }

    /// An integer type of the same shape.
    pub(crate) fn integer_like(&mut self, ty: Type) -> Type {
        if ty.lanes == 0 { self.scalar_integer() } else { self.lane_integer().vector(ty.lanes) }
    }
}
