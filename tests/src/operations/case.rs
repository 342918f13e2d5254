//! Writes the IR of one case.

use std::fmt::{self, Display, Write};

use crate::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub bits: u32,
    /// A float's name and the width of its exponent.
    float: Option<(&'static str, u32)>,
    /// 0 for a scalar.
    pub lanes: u32,
}

impl Type {
    pub const HALF: Type = Type { bits: 16, float: Some(("half", 5)), lanes: 0 };
    pub const FLOAT: Type = Type { bits: 32, float: Some(("float", 8)), lanes: 0 };
    pub const DOUBLE: Type = Type { bits: 64, float: Some(("double", 11)), lanes: 0 };
    pub const X87: Type = Type { bits: 80, float: Some(("x86_fp80", 15)), lanes: 0 };
    pub const QUAD: Type = Type { bits: 128, float: Some(("fp128", 15)), lanes: 0 };

    pub fn integer(bits: u32) -> Type {
        Type { bits, float: None, lanes: 0 }
    }

    pub fn vector(self, lanes: u32) -> Type {
        Type { lanes, ..self }
    }

    pub fn lane(self) -> Type {
        self.vector(0)
    }

    pub fn mask(self) -> Type {
        Type::integer(1).vector(self.lanes)
    }

    pub fn is_float(self) -> bool {
        self.float.is_some()
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes.max(1)
    }

    /// As the name of an intrinsic ends.
    pub fn suffix(self) -> String {
        let lanes = if self.lanes == 0 { String::new() } else { format!("v{}", self.lanes) };
        format!("{lanes}{}{}", if self.is_float() { 'f' } else { 'i' }, self.bits)
    }

    /// The driver's `struct input`.
    pub fn description(self) -> String {
        format!("{{{}, {}, {}}},", self.bits, self.float.map_or(0, |float| float.1), self.lanes.max(1))
    }
}

impl Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.float) {
            (0, Some((name, _))) => formatter.write_str(name),
            (0, None) => write!(formatter, "i{}", self.bits),
            (lanes, _) => write!(formatter, "<{lanes} x {}>", self.lane()),
        }
    }
}

/// Prints with its type, as an operand does.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub name: String,
}

impl Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.ty, self.name)
    }
}

pub struct Case {
    pub target: Target,
    pub number: usize,
    pub random: fastrand::Rng,
    pub inputs: Vec<Type>,
    pub declarations: Vec<String>,
    /// Functions that the case calls.
    pub helpers: String,
    pub body: String,
    written: u32,
}

impl Case {
    pub fn new(target: Target, number: usize, random: fastrand::Rng) -> Case {
        let (helpers, body) = Default::default();
        Case { target, number, random, inputs: Vec::new(), declarations: Vec::new(), helpers, body, written: 0 }
    }

    pub fn definition(&self) -> String {
        let Case { number, body, helpers, .. } = self;
        format!(
            "define void @SIDE{number}(ptr %in0, ptr %in1, ptr %in2, ptr %out) {{\nentry:\n{body}  ret void\n}}\n{helpers}"
        )
    }

    pub fn line(&mut self, text: impl Display) {
        let _ = writeln!(self.body, "  {text}");
    }

    pub fn emit(&mut self, ty: Type, text: impl Display) -> Value {
        let name = format!("%v{}", self.body.len());
        self.line(format!("{name} = {text}"));
        Value { ty, name }
    }

    pub fn binary(&mut self, operation: &str, left: &Value, right: &Value) -> Value {
        let ty = if operation.contains("cmp") { left.ty.mask() } else { left.ty };
        self.emit(ty, format!("{operation} {left}, {}", right.name))
    }

    pub fn cast(&mut self, operation: &str, value: &Value, to: Type) -> Value {
        if value.ty == to { value.clone() } else { self.emit(to, format!("{operation} {value} to {to}")) }
    }

    pub fn select(&mut self, condition: &Value, if_true: &Value, if_false: &Value) -> Value {
        self.emit(if_true.ty, format!("select {condition}, {if_true}, {if_false}"))
    }

    /// Declares an intrinsic, and gives the text of a call to it.
    pub fn intrinsic(&mut self, result: impl Display, name: &str, arguments: &[&Value]) -> String {
        let list =
            |text: fn(&Value) -> String| arguments.iter().map(|value| text(value)).collect::<Vec<String>>().join(", ");
        self.declarations.push(format!("declare {result} @llvm.{name}({})", list(|value| value.ty.to_string())));
        format!("call {result} @llvm.{name}({})", list(Value::to_string))
    }

    /// Calls an intrinsic that gives its first argument's type.
    pub fn call(&mut self, name: &str, arguments: &[&Value]) -> Value {
        let ty = arguments[0].ty;
        let call = self.intrinsic(ty, &format!("{name}.{}", ty.suffix()), arguments);
        self.emit(ty, call)
    }

    pub fn constant_from(ty: Type, mut lane: impl FnMut() -> String) -> Value {
        let lanes: Vec<String> = (0..ty.lanes).map(|_| format!("{} {}", ty.lane(), lane())).collect();
        Value { ty, name: if ty.lanes == 0 { lane() } else { format!("<{}>", lanes.join(", ")) } }
    }

    pub fn constant(ty: Type, number: i64) -> Value {
        let spare = 64u32.saturating_sub(ty.bits);
        Case::constant_from(ty, || (number << spare >> spare).to_string())
    }

    pub fn zero(ty: Type) -> Value {
        Value { ty, name: "zeroinitializer".to_owned() }
    }

    pub fn splat(&mut self, scalar: &Value, lanes: u32) -> Value {
        let ty = scalar.ty.vector(lanes);
        if lanes == 0 {
            return scalar.clone();
        }
        let first = self.emit(ty, format!("insertelement {ty} poison, {scalar}, i64 0"));
        self.emit(ty, format!("shufflevector {first}, {ty} poison, <{lanes} x i32> zeroinitializer"))
    }

    pub fn input(&mut self, ty: Type) -> Value {
        let address = format!("ptr %in{}, align {}", self.inputs.len(), if self.random.bool() { 16 } else { 1 });
        self.inputs.push(ty);
        if ty.bits.is_multiple_of(8) {
            return self.emit(ty, format!("load {ty}, {address}"));
        }
        // Spare bits in memory would have to be zero.
        let whole = Type::integer(ty.total_bits().next_multiple_of(8));
        let bytes = self.emit(whole, format!("load {whole}, {address}"));
        let bits = self.cast("trunc", &bytes, Type::integer(ty.total_bits()));
        self.cast("bitcast", &bits, ty)
    }

    /// A place in the output for a value of this type.
    pub fn reserve(&mut self, ty: Type) -> String {
        let offset = self.written;
        self.written += ty.total_bits().div_ceil(8).next_multiple_of(16) + 16;
        self.emit(ty, format!("getelementptr i8, ptr %out, i64 {offset}")).name
    }

    /// Writes `value` with its bits exactly as they are.
    pub fn output_bits(&mut self, value: &Value) {
        let mut value = value.clone();
        // On AArch64, llc misplaces the lanes when it stores a truncation to this type.
        if self.target == Target::AArch64 && value.ty == Type::integer(8).vector(3) {
            value = self.cast("zext", &value, Type::integer(16).vector(3));
        }
        if !value.ty.total_bits().is_multiple_of(8) {
            let total = value.ty.total_bits();
            let bits = self.cast("bitcast", &value, Type::integer(total));
            value = self.cast("zext", &bits, Type::integer(total.next_multiple_of(8)));
        }
        let address = self.reserve(value.ty);
        self.line(format!("store {value}, ptr {address}, align 1"));
    }

    /// Writes `value`, with all NaNs alike.
    pub fn output(&mut self, value: &Value) {
        if !value.ty.is_float() {
            return self.output_bits(value);
        }
        let is_nan = self.binary("fcmp uno", value, value);
        let number = self.select(&is_nan, &Case::zero(value.ty), value);
        self.output_bits(&is_nan);
        self.output_bits(&number);
    }
}
