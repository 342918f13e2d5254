//! One function: its variables, its blocks and the edges between them.
//!
//! Any block may jump to any other, so loops are often irreducible. A backward jump spends fuel, which ends them.

use super::call::Signature;
use super::program::{Piece, routine_name};
use super::shape::Shape;
use crate::operations::case::{Case, Type, Value};

pub struct Routine<'a> {
    pub case: Case,
    pub types: &'a [Type],
    pub signatures: &'a [Signature],
    pub pieces: Vec<Piece>,
    /// Variable `n` lives in `%x{n}`.
    pub variables: Vec<Shape>,
    /// Values of the present statement that dominate the rest of it.
    pub recent: Vec<Value>,
    /// In a loop over arrays, what this trip has loaded. An expression is then made of little else.
    pub lanes: Vec<Value>,
    /// What pointers may lead into.
    pub objects: Vec<String>,
    /// It is short enough to be inlined anywhere, and has no effect that its statements do not ask for.
    pub is_small: bool,
    /// `alloca`s that statements have asked for.
    slots: String,
    /// Blocks are `%b0` and on. The last is the exit.
    pub block: usize,
    pub last_block: usize,
    finished: usize,
}

impl<'a> Routine<'a> {
    pub fn new(mut case: Case, types: &'a [Type], signatures: &'a [Signature]) -> Routine<'a> {
        Routine {
            is_small: case.number > 0 && case.one_in(3),
            case,
            types,
            signatures,
            pieces: Vec::new(),
            variables: Vec::new(),
            recent: Vec::new(),
            lanes: Vec::new(),
            objects: vec!["@memory".into(), "%local".into()],
            slots: String::new(),
            block: 0,
            last_block: 0,
            finished: 0,
        }
    }

    pub fn signature(&self) -> &'a Signature {
        &self.signatures[self.case.number]
    }

    pub fn write(&mut self) {
        self.last_block = if self.is_small { 1 } else { self.case.pick(&[1, 1, 2, 3, 4, 6, 9]) };
        self.entry();
        for block in 0..self.last_block {
            self.start_block(block);
            for _ in 0..self.case.pick(&[0, 1, 1, 2, 3, 5][..if self.is_small { 4 } else { 6 }]) {
                self.statement();
                self.finish(Some(String::new()));
            }
            self.terminator();
            self.finish(Some(format!("  br label %b{}\n", block + 1)));
        }
        self.start_block(self.last_block);
        for variable in 0..self.variables.len() {
            self.observe(variable);
            self.finish(Some(String::new()));
        }
        for object in self.objects.clone().iter().skip(1).map(String::as_str).chain(["%lent"]) {
            if self.case.random.bool() && !self.is_small {
                self.digest(object);
                self.finish(Some(String::new()));
            }
        }
        self.leave();
        self.finish(Some(self.plain_return()));
        self.shared_pad();
        self.case.line("}");
        self.finish(None);
        self.pieces[0].text += &self.slots;
    }

    /// An `alloca` in the entry block.
    pub fn slot(&mut self, ty: impl std::fmt::Display) -> String {
        let name = format!("%slot{}", self.slots.len());
        self.slots += &format!("  {name} = alloca {ty}, align 8\n");
        name
    }

    /// Ends a piece.
    fn finish(&mut self, simpler: Option<String>) {
        self.pieces.push(Piece { text: self.case.body[self.finished..].to_owned(), simpler });
        self.finished = self.case.body.len();
        self.recent.clear();
    }

    /// Forgets the recent values that came after `dominating`. A count would not do: a landing pad empties the list.
    pub fn keep_recent(&mut self, dominating: &[Value]) {
        self.recent.retain(|value| dominating.iter().any(|it| it.name == value.name));
    }

    fn start_block(&mut self, block: usize) {
        self.block = block;
        self.case.line(format!("b{block}:"));
        self.finish(None);
    }

    pub fn new_label(&self) -> String {
        format!("l{}", self.case.body.len())
    }

    /// An instruction whose type is no `Type`.
    pub fn untyped(&mut self, text: String) -> String {
        self.case.emit(Type::integer(0), text).name
    }

    fn entry(&mut self) {
        let signature = self.signature();
        self.variables = signature.parameters.iter().map(|parameter| parameter.shape.clone()).collect();
        let given = self.variables.len();
        for _ in
            0..self.case.pick(&[2, 3, 4, 6, 9, if given == 0 { 24 } else { 2 }][..if self.is_small { 1 } else { 6 }])
        {
            self.variables.push(Shape::generate(&mut self.case, self.types, 12));
        }
        self.variables.push(Shape::pointer());

        let names: Vec<String> = (0..given).map(|index| format!("%p{index}")).collect();
        let head = signature.call(&routine_name(self.case.number), &names);
        let attributes = self.case.pick(&["", "", "", "uwtable", "optsize", "\"frame-pointer\"=\"all\""]);
        let inlining = self.case.pick(&["", "", "", "inlinehint", "alwaysinline", "noinline", "mustprogress"]);
        let linkage = if given == 0 { "" } else { self.case.pick(&["", "dso_local", "internal", "internal"]) };
        self.case
            .line(format!("define {linkage} {head} {attributes} {inlining} personality ptr @__gxx_personality_v0 {{"));
        let fuel = self.case.random.u32(1..if given == 0 { 24 } else { 6 });
        self.case.line(format!("%fuel = alloca i32\n  store i32 {fuel}, ptr %fuel"));
        self.case.line("%sum = alloca i64\n  store i64 0, ptr %sum");
        self.case.line("%brief0 = alloca [40 x i8], align 8\n  %brief1 = alloca [64 x i8], align 16");
        self.case.line("%union = alloca [24 x i8], align 8\n  store [3 x i64] zeroinitializer, ptr %union");
        self.case.line("%lent = alloca [16 x i64], align 16");
        self.fill("%lent", &Case::constant(Type::integer(8), 9), &Case::constant(Type::integer(64), 128));
        for (index, shape) in self.variables.iter().enumerate() {
            let nothing = if shape.is_pointer() { "@memory" } else { "zeroinitializer" };
            let mut initial = names.get(index).map_or(nothing, String::as_str).to_owned();
            // llc would use the argument's own place on the stack as the variable, and trust its spare bits
            // and the distance between its fields or lanes.
            let may_differ = |ty: &Type| !ty.bits.is_multiple_of(8) || !ty.lanes.max(1).is_power_of_two();
            if index < given && (shape.leaves.len() > 1 || shape.leaves.iter().any(|leaf| may_differ(&leaf.1))) {
                initial = self.case.emit(Type::integer(0), format!("freeze {} {initial}", shape.text)).name;
            }
            self.case.line(format!("%x{index} = alloca {0}\n  store {0} {initial}, ptr %x{index}", shape.text));
        }
        self.finish(None);
        self.local_memory();
        self.finish(Some("  %local = getelementptr i8, ptr @memory, i64 0\n".to_owned()));
        if !self.is_small {
            self.own_objects();
            self.finish(None);
        }
        for variable in given..self.variables.len() {
            self.initialize(variable);
            self.finish(Some(String::new()));
        }
        self.case.line("br label %b0");
        self.finish(None);
    }

    /// `%local` has as many bytes as `@memory`, and may be it.
    fn local_memory(&mut self) {
        let is_plain = self.signatures[self.case.number..].iter().any(|it| it.convention.needs_plain_frames);
        let alignment = if is_plain { 16 } else { self.case.pick(&[16, 16, 16, 64]) };
        match self.case.random.u32(if self.is_small { 7..8 } else { 0..8 }) {
            0 if !is_plain => {
                let byte = self.case.emit(Type::integer(8), "load i8, ptr @memory");
                let extra = self.case.cast("zext", &byte, Type::integer(64));
                let size = self.case.binary("add", &extra, &Case::constant(extra.ty, 256));
                self.case.line(format!("%local = alloca i8, {size}, align {alignment}"));
            }
            1 | 2 => {
                let size = self.case.pick(&[256, 256, 256, 5000, 70000]);
                self.case.line(format!("%local = alloca [{size} x i8], align {alignment}"));
            }
            _ => return self.case.line("%local = getelementptr i8, ptr @memory, i64 0"),
        }
        self.copy("memcpy", "%local", "@memory", &Case::constant(Type::integer(64), 256));
    }

    pub fn later_block(&mut self) -> usize {
        if self.case.random.bool() { self.block + 1 } else { self.case.random.usize(self.block + 1..=self.last_block) }
    }

    fn terminator(&mut self) {
        let may_loop = self.case.one_in(3);
        if may_loop {
            let (fuel, label) = (self.case.emit(Type::integer(32), "load i32, ptr %fuel"), self.new_label());
            let left = self.case.binary("add", &fuel, &Case::constant(fuel.ty, -1));
            let is_spent = self.case.binary("icmp eq", &left, &Case::zero(fuel.ty));
            self.case.line(format!("store {left}, ptr %fuel"));
            self.case.line(format!("br {is_spent}, label %b{}, label %{label}\n{label}:", self.last_block));
        }
        let mut target = || match may_loop && self.case.random.bool() {
            true => format!("%b{}", self.case.random.usize(..=self.block)),
            false => format!("%b{}", self.later_block()),
        };
        let (targets, next): ([String; 4], _) = (std::array::from_fn(|_| target()), self.block + 1);
        match self.case.random.u32(..12) {
            0 => {
                self.case.line(format!("br label {}", if may_loop { targets[0].clone() } else { format!("%b{next}") }))
            }
            1 | 2 => self.switch(&targets),
            3 => {
                let name = routine_name(self.case.number);
                let mut address = format!("blockaddress({name}, %b{next})");
                for target in &targets[..2] {
                    let condition = self.condition(1);
                    address =
                        self.untyped(format!("select {condition}, ptr blockaddress({name}, {target}), ptr {address}"));
                }
                self.case.line(format!(
                    "indirectbr ptr {address}, [label %b{next}, label {}, label {}]",
                    targets[0], targets[1]
                ));
            }
            4 | 5 => {
                let (condition, label) = (self.condition(1), self.new_label());
                self.case.line(format!("br {condition}, label %{label}, label %b{next}\n{label}:"));
                self.leave();
            }
            _ => {
                let (condition, mut sides) = (self.condition(2), [targets[0].clone(), format!("%b{next}")]);
                self.case.random.shuffle(&mut sides);
                self.case.line(format!("br {condition}, label {}, label {}", sides[0], sides[1]));
            }
        }
    }

    /// Dense, sparse or both, around a number that may be at an edge of the type.
    fn switch(&mut self, targets: &[String]) {
        let ty = Type::integer(self.case.pick(&[5, 8, 8, 16, 32, 32, 32, 33, 64, 64, 128]));
        let (value, range) = (self.expression(ty, 1), self.case.pick(&[4, 8, 16, 64, 256]));
        let base = if self.case.random.bool() { 0 } else { self.number(ty.bits) };
        let offset = self.case.binary("and", &value, &Case::constant(ty, range - 1));
        let near = self.case.binary("add", &offset, &Case::constant(ty, base));
        let mut numbers: Vec<String> = (0..self.case.pick(&[1, 3, 5, 9, 24]))
            .map(|_| {
                let near = base.wrapping_add(self.case.random.i64(..) & (range - 1));
                Case::constant(ty, if self.case.one_in(10) { self.number(ty.bits) } else { near }).to_string()
            })
            .collect();
        numbers.sort();
        numbers.dedup();
        let mut arm =
            |number: &String| format!("{number}, label {} ", targets[self.case.random.usize(..targets.len())]);
        let arms: String = numbers.iter().map(&mut arm).collect();
        let chosen = if self.case.one_in(4) { value } else { near };
        self.case.line(format!("switch {chosen}, label %b{} [ {arms}]", self.block + 1));
    }
}
