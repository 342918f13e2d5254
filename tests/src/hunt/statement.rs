//! Statements: what they read and write is a variable, memory or the checksum.
//!
//! Every pointer has 128 bytes after it. Accesses overlap freely, so only types without spare bits go to memory.

use super::routine::Routine;
use super::shape::Shape;
use crate::operations::case::{Case, Type, Value};

pub fn fits_memory(ty: Type) -> bool {
    ty.bits.is_multiple_of(8) && ty.total_bits() <= 256 && ty != Type::X87
}

impl Routine<'_> {
    pub fn statement(&mut self) {
        let variable = self.case.random.usize(..self.variables.len());
        match self.case.random.u32(..43) {
            0..=3 => self.call(),
            4 | 5 => self.observe(variable),
            6 | 7 => self.rotate(variable),
            8..=10 => self.store(),
            11 => self.fill_or_copy(),
            12 => self.counted_loop(),
            13 | 14 => self.diamond(variable),
            15 => self.brief_slot(),
            16 => self.store_pieces(),
            17 => self.join_bytes(),
            18 => self.pun(),
            19..=22 => self.array_loop(),
            23..=25 => self.expose(),
            26 => self.typed_accesses(),
            27 => self.read_constant(),
            28 | 29 => self.ladder(),
            30 => self.atomic_access(),
            31..=34 => self.lend(),
            _ => self.assign(variable, 3),
        }
    }

    fn load(&mut self, variable: usize) -> String {
        self.untyped(format!("load {}, ptr %x{variable}", self.variables[variable].text))
    }

    fn set(&mut self, variable: usize, value: &str) {
        self.case.line(format!("store {} {value}, ptr %x{variable}", self.variables[variable].text));
    }

    fn leaf(&mut self, shape: &Shape, whole: &str, leaf: usize) -> Value {
        match &shape.leaves[leaf] {
            (path, ty) if path.is_empty() => Value { ty: *ty, name: whole.to_owned() },
            (path, ty) => self.case.emit(*ty, format!("extractvalue {} {whole}{path}", shape.text)),
        }
    }

    fn with_leaf(&mut self, shape: &Shape, whole: &str, leaf: usize, value: Value) -> String {
        match &shape.leaves[leaf].0 {
            path if path.is_empty() => value.name,
            path => self.untyped(format!("insertvalue {} {whole}, {value}{path}", shape.text)),
        }
    }

    /// A variable and one of its leaves.
    fn find_leaf(&mut self, fits: impl Fn(Type) -> bool) -> Option<(usize, usize)> {
        let mut found = Vec::new();
        for (variable, shape) in self.variables.iter().enumerate() {
            found.extend(
                (0..shape.leaves.len()).filter(|&leaf| fits(shape.leaves[leaf].1)).map(|leaf| (variable, leaf)),
            );
        }
        self.case.random.choice(found)
    }

    fn alike(&mut self, shape: &Shape) -> Vec<usize> {
        let mut found: Vec<usize> =
            (0..self.variables.len()).filter(|&index| self.variables[index] == *shape).collect();
        self.case.random.shuffle(&mut found);
        found
    }

    pub fn read(&mut self, fits: impl Fn(Type) -> bool) -> Option<Value> {
        let (variable, leaf) = self.find_leaf(fits)?;
        let whole = self.load(variable);
        Some(self.leaf(&self.variables[variable].clone(), &whole, leaf))
    }

    /// Puts `value` in a variable, or else in the checksum.
    pub fn keep(&mut self, value: &Value) {
        let Some((variable, leaf)) = self.find_leaf(|ty| ty == value.ty) else { return self.add_to_sum(value) };
        let old = self.load(variable);
        let new = self.with_leaf(&self.variables[variable].clone(), &old, leaf, value.clone());
        self.set(variable, &new);
    }

    pub fn keep_whole(&mut self, shape: &Shape, whole: &str) {
        if let Some(&variable) = self.alike(shape).first() {
            return self.set(variable, whole);
        }
        for leaf in 0..shape.leaves.len() {
            let value = self.leaf(shape, whole, leaf);
            self.keep(&value);
        }
    }

    pub fn whole(&mut self, shape: &Shape, depth: u32) -> String {
        if shape.is_pointer() {
            return self.pointer();
        }
        if let [first, second, ..] = self.alike(shape)[..]
            && self.case.one_in(4)
        {
            let (first, second, condition) = (self.load(first), self.load(second), self.condition(0));
            return self.untyped(format!("select {condition}, {0} {first}, {0} {second}", shape.text));
        }
        (0..shape.leaves.len()).fold("poison".to_owned(), |whole, leaf| {
            let value = self.expression(shape.leaves[leaf].1, if leaf == 0 { depth } else { 0 });
            self.with_leaf(shape, &whole, leaf, value)
        })
    }

    pub fn initialize(&mut self, variable: usize) {
        let shape = self.variables[variable].clone();
        let mut whole = if shape.is_pointer() { self.pointer() } else { "poison".to_owned() };
        for (leaf, &(_, ty)) in shape.leaves.iter().enumerate() {
            let stored = if fits_memory(ty) { ty } else { Type::integer(ty.total_bits().next_multiple_of(8)) };
            let address = format!("getelementptr (i8, ptr @memory, i64 {})", 8 * self.case.random.u32(..28));
            let bits = self.case.emit(stored, format!("load {stored}, ptr {address}, align 8"));
            let value = if self.case.one_in(8) { self.constant(ty) } else { self.convert(&bits, ty) };
            whole = self.with_leaf(&shape, &whole, leaf, value);
        }
        self.set(variable, &whole);
    }

    fn assign(&mut self, variable: usize, depth: u32) {
        let depth = self.case.random.u32(1..=depth);
        let value = self.whole(&self.variables[variable].clone(), depth);
        self.set(variable, &value);
    }

    pub fn observe(&mut self, variable: usize) {
        let (shape, whole) = (self.variables[variable].clone(), self.load(variable));
        for leaf in 0..shape.leaves.len() {
            let value = self.leaf(&shape, &whole, leaf);
            self.add_to_sum(&value);
        }
    }

    pub fn add_to_sum(&mut self, value: &Value) {
        let (word, words) = (Type::integer(64), value.ty.total_bits().div_ceil(64));
        let bits = self.bits(value);
        let bits = self.resize(&bits, Type::integer(64 * words));
        let mut sum = self.case.emit(word, "load i64, ptr %sum");
        for index in 0..words {
            let shift = Case::constant(bits.ty, (64 * index).into());
            let part = if index == 0 { bits.clone() } else { self.case.binary("lshr", &bits, &shift) };
            let part = self.case.cast("trunc", &part, word);
            let scaled = self.case.binary("mul", &sum, &Case::constant(word, 1_000_003));
            sum = self.case.binary("add", &scaled, &part);
        }
        self.case.line(format!("store {sum}, ptr %sum"));
    }

    /// In a loop, this makes a cycle of phis.
    fn rotate(&mut self, variable: usize) {
        let mut ring = self.alike(&self.variables[variable].clone());
        ring.truncate(self.case.random.usize(2..6));
        let values: Vec<String> = ring.iter().map(|&variable| self.load(variable)).collect();
        ring.rotate_left(1);
        ring.iter().zip(&values).for_each(|(&variable, value)| self.set(variable, value));
    }

    pub fn pointer(&mut self) -> String {
        if self.case.one_in(10) {
            return self.obscure_pointer();
        }
        let base = self.object();
        let offset = match self.case.random.u32(..4) {
            0 => Case::constant(Type::integer(64), self.case.random.i64(0..128)),
            1 => self.small(Type::integer(64), 127),
            _ => {
                let variable = self.alike(&Shape::pointer())[0];
                return self.load(variable);
            }
        };
        self.untyped(format!("getelementptr inbounds i8, ptr {base}, {offset}"))
    }

    /// A variable's low bits.
    pub fn small(&mut self, ty: Type, mask: i64) -> Value {
        let value = self.read(|ty| ty.lanes == 0 && !ty.is_float()).unwrap_or_else(|| Case::constant(ty, 5));
        let value = self.resize(&value, ty);
        self.case.binary("and", &value, &Case::constant(ty, mask))
    }

    /// The operands of an access of up to 32 bytes, with its alignment.
    pub fn place(&mut self) -> String {
        if self.case.one_in(3) {
            let (base, alignment) = (self.object(), self.case.pick(&[4, 8, 8, 16]));
            let offset = alignment * self.case.random.u32(..6);
            return format!(
                "ptr {}, align {alignment}",
                self.untyped(format!("getelementptr i8, ptr {base}, i64 {offset}"))
            );
        }
        let (mut address, mut offset) = (self.pointer(), self.case.pick(&[0, 0, 1, 2, 4, 8, 16, 24, 31]));
        if self.case.random.bool() {
            let ty = Type::integer(self.case.pick(&[8, 32, 32, 64]));
            let mut index = self.small(ty, 7);
            if self.case.random.bool() {
                index = self.case.binary("sub", &index, &Case::constant(ty, 4));
                offset += 32;
            } else if self.case.random.bool() {
                index = self.case.cast("zext", &index, Type::integer(64));
            }
            let element = self.case.pick(&["i8", "i16", "i32", "i64", "[3 x i8]", "[3 x i16]"]);
            address = self.untyped(format!("getelementptr {element}, ptr {address}, {index}"));
        }
        format!("ptr {}, align 1", self.untyped(format!("getelementptr i8, ptr {address}, i64 {offset}")))
    }

    pub fn memory_type(&mut self) -> Type {
        Some(self.case.pick(self.types)).filter(|&ty| fits_memory(ty)).unwrap_or(Type::integer(8))
    }

    /// Plainly, or as an update that another store may come into.
    pub fn store(&mut self) {
        let (ty, place) = (self.memory_type(), self.place());
        let mut value = self.expression(ty, 1);
        if self.case.random.bool() {
            let old = self.case.emit(ty, format!("load {ty}, {place}"));
            if self.case.one_in(4) {
                self.store();
            }
            let operation = if ty.is_float() { "fadd" } else { self.case.pick(&["add", "sub", "and", "or", "xor"]) };
            value = self.case.binary(operation, &old, &value);
            if self.case.one_in(4) {
                let kept = if self.case.random.bool() { old } else { value.clone() };
                self.keep(&kept);
            }
        }
        let (value, volatile) = (self.without_nan(&value), if self.case.one_in(10) { "volatile" } else { "" });
        self.case.line(format!("store {volatile} {value}, {place}"));
    }

    pub fn copy(&mut self, intrinsic: &str, to: &str, from: &str, length: &Value) {
        self.case.declarations.push(format!("declare void @llvm.{intrinsic}.p0.p0.i64(ptr, ptr, i64, i1)"));
        self.case.line(format!("call void @llvm.{intrinsic}.p0.p0.i64(ptr {to}, ptr {from}, {length}, i1 false)"));
    }

    fn fill_or_copy(&mut self) {
        let (to, word) = (self.pointer(), Type::integer(64));
        let length =
            if self.case.one_in(4) { self.small(word, 63) } else { Case::constant(word, self.case.random.i64(0..100)) };
        if self.case.random.bool() {
            let from = self.pointer();
            return self.copy("memmove", &to, &from, &length);
        }
        let byte = self.expression(Type::integer(8), 0);
        self.fill(&to, &byte, &length);
    }

    pub fn fill(&mut self, to: &str, byte: &Value, length: &Value) {
        self.case.declarations.push("declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)".to_owned());
        self.case.line(format!("call void @llvm.memset.p0.i64(ptr {to}, {byte}, {length}, i1 false)"));
    }

    /// A slot that is live for one statement, across a call.
    fn brief_slot(&mut self) {
        let mark = |case: &mut Case, edge: &str| {
            case.declarations.push(format!("declare void @llvm.lifetime.{edge}.p0(i64, ptr)"));
            case.line(format!("call void @llvm.lifetime.{edge}.p0(i64 64, ptr %brief1)"));
        };
        mark(&mut self.case, "start");
        let (from, ty) = (self.pointer(), self.memory_type());
        self.copy("memcpy", "%brief1", &from, &Case::constant(Type::integer(64), 64));
        let input = self.expression(Type::integer(64), 0);
        let output = self.case.emit(input.ty, format!("call i64 @scramble({input})"));
        let offset = self.case.random.u32(..5) * 4;
        let address = self.untyped(format!("getelementptr i8, ptr %brief1, i64 {offset}"));
        self.case.line(format!("store {output}, ptr {address}, align 4"));
        let value = self.case.emit(ty, format!("load {ty}, ptr %brief1, align 16"));
        mark(&mut self.case, "end");
        self.keep(&value);
    }

    /// Walks memory by a pointer and a counter.
    fn counted_loop(&mut self) {
        let (start, ty) = (self.pointer(), self.memory_type());
        let counter = Type::integer(self.case.pick(&[8, 32, 64]));
        let (trips, label) = (self.small(counter, 3), self.new_label());
        self.case.line(format!("br label %{label}before\n{label}before:\n  br label %{label}\n{label}:"));
        let edges = |first: &str, next: &str| format!("[{first}, %{label}before], [%{label}{next}, %{label}]");
        let count = self.case.emit(counter, format!("phi {counter} {}", edges(&trips.name, "count")));
        let address = self.untyped(format!("phi ptr {}", edges(&start, "next")));
        let loaded = self.case.emit(ty, format!("load {ty}, ptr {address}, align 1"));
        self.recent.extend([count.clone(), loaded.clone()]);
        self.case.line(format!("%{label}next = getelementptr i8, ptr {address}, i64 {}", ty.total_bits() / 8));
        self.keep(&loaded);
        let value = self.expression(ty, 2);
        let value = self.without_nan(&value);
        self.case.line(format!("store {value}, ptr {address}, align 1\n  %{label}count = add {count}, -1"));
        let variable = self.case.random.usize(..self.variables.len());
        self.rotate(variable);
        let tests = [
            format!("ne {count}, 0"),
            format!("sge {counter} %{label}count, 0"),
            format!("ne {counter} %{label}count, -1"),
        ];
        let test = &tests[self.case.random.usize(..tests.len())];
        let goes_on = self.untyped(format!("icmp {test}"));
        self.case.line(format!("br i1 {goes_on}, label %{label}, label %{label}after\n{label}after:"));
    }

    fn diamond(&mut self, variable: usize) {
        let (condition, label) = (self.condition(1), self.new_label());
        self.case.line(format!("br {condition}, label %{label}then, label %{label}else"));
        let dominating = self.recent.clone();
        for side in ["then", "else"] {
            self.case.line(format!("{label}{side}:"));
            match self.case.random.u32(..6) {
                0 => self.statement(),
                1 | 2 => {}
                _ => self.assign(variable, 1),
            }
            self.case.line(format!("br label %{label}"));
            self.keep_recent(&dominating);
        }
        self.case.line(format!("{label}:"));
    }
}
