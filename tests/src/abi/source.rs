//! Writes signatures as C: a callee that checks every argument, and a caller that checks the result.

use fastrand::Rng;

use super::{CType, Layout, Signature};

const PRELUDE: &str = r#"#include <stdarg.h>
#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif
void mismatch(const char *what);
#define EXPECT(place, value) if (place != (value)) mismatch(#place)
"#;

/// The file that each compiler builds, with `SIDE` defined as the name of its table of callees and callers.
pub fn side_source(signatures: &[Signature]) -> String {
    let mut writer = Writer { text: PRELUDE.to_owned(), type_count: 0, random: Rng::with_seed(0) };
    let mut table = String::new();
    for (index, signature) in signatures.iter().enumerate() {
        writer.write_functions(index, signature);
        table += &format!("  {{(void *)callee_{index}, (void *)caller_{index}}},\n");
    }
    format!("{}\nvoid *const SIDE[][2] = {{\n{table}}};\n", writer.text)
}

/// The program that gives each side's callees to each side's callers.
/// It prints a line for each signature, with a word `caller>callee` for each pair that disagrees.
pub fn main_source(signatures: &[Signature], sides: &[&str]) -> String {
    let declarations: String = sides.iter().map(|side| format!("extern void *const {side}[][2];\n")).collect();
    let table: String = sides.iter().map(|side| format!("{{\"{side}\", {side}}}, ")).collect();
    format!("{declarations}#define SIDES {table}\n#define SIGNATURES {}\n{}", signatures.len(), include_str!("main.c"))
}

/// The C half of a test of the builder, which sees values only in memory. For each signature it must define:
///
/// - `built_caller_N(result, arguments)`, which calls `callee_N` with the values at those addresses;
/// - if `has_callee` says so, `built_callee_N`, which gives the addresses of its values to `inspect_N`.
pub fn library_source(signatures: &[Signature], has_callee: impl Fn(&Signature) -> bool) -> String {
    let mut writer = Writer { text: PRELUDE.to_owned(), type_count: 0, random: Rng::with_seed(0) };
    let mut calls = String::new();
    for (index, signature) in signatures.iter().enumerate() {
        writer.write_library_functions(index, signature, has_callee(signature));
        calls += &format!("  signature = {index}, test_{index}();\n");
    }
    let mismatch = "void mismatch(const char *what) { printf(\"signature %d: %s\\n\", signature, what); }";
    format!("#include <stdio.h>\n{}static int signature;\n{mismatch}\nint main(void) {{\n{calls}}}\n", writer.text)
}

struct Writer {
    text: String,
    type_count: usize,
    random: Rng,
}

/// A variable: its type's name, and the statements that fill it and that check it.
struct Variable {
    type_name: String,
    fill: String,
    check: String,
}

impl Writer {
    fn write_functions(&mut self, index: usize, signature: &Signature) {
        let fixed = signature.parameters.len();
        let (mut parameters, mut names) = (Vec::<String>::new(), Vec::<String>::new());
        let (mut callee, mut caller) = (String::new(), String::new());
        for (position, c_type) in signature.parameters.iter().chain(&signature.variadic).enumerate() {
            let name = format!("a{position}");
            let Variable { type_name, fill, check } = self.variable(&name, c_type);
            if position == fixed {
                parameters.push("...".into());
                callee += &format!("  va_list rest;\n  va_start(rest, a{});\n", fixed - 1);
            }
            match position < fixed {
                true => parameters.push(format!("{type_name} {name}")),
                false => callee += &format!("  {type_name} {name} = va_arg(rest, {type_name});\n"),
            }
            callee += &check;
            caller += &fill;
            names.push(name);
        }
        if !signature.variadic.is_empty() {
            callee += "  va_end(rest);\n";
        }
        let call = format!("callee({})", names.join(", "));
        let mut result_type = "void".to_owned();
        if let Some(c_type) = &signature.result {
            let Variable { type_name, fill, check } = self.variable("result", c_type);
            callee += &format!("{fill}  return result;\n");
            caller += &format!("  {type_name} result = {call};\n{check}");
            result_type = type_name;
        } else {
            caller += &format!("  {call};\n");
        }
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        self.text += &format!("static {result_type} callee_{index}({parameters}) {{\n{callee}}}\n");
        self.text += &format!("static void caller_{index}(__typeof__(callee_{index}) *callee) {{\n{caller}}}\n\n");
    }

    fn write_library_functions(&mut self, index: usize, signature: &Signature, has_callee: bool) {
        let fixed = signature.parameters.len();
        let (mut parameters, mut names) = (Vec::<String>::new(), Vec::<String>::new());
        let (mut fills, mut checks, mut rest) = (String::new(), String::new(), String::new());
        for (position, c_type) in signature.parameters.iter().chain(&signature.variadic).enumerate() {
            let name = format!("a{position}");
            let Variable { type_name, fill, check } = self.variable(&name, c_type);
            if position == fixed {
                parameters.push("...".into());
                rest += &format!("  va_list rest;\n  va_start(rest, a{});\n", fixed - 1);
            }
            match position < fixed {
                true => parameters.push(format!("{type_name} {name}")),
                false => rest += &format!("  {type_name} {name} = va_arg(rest, {type_name});\n"),
            }
            checks += &format!("  {type_name} {name} = *({type_name} *)arguments[{position}];\n{check}");
            fills += &fill;
            names.push(name);
        }
        let addresses: String = names.iter().map(|name| format!("&{name}, ")).collect();
        let (arguments, parameters) = (format!("(void *[]){{{addresses}0}}"), parameters.join(", "));
        let call = format!("built_callee_{index}({})", names.join(", "));
        // A void result is an `int` that travels nowhere.
        let Variable { type_name, fill, check } =
            self.variable("result", signature.result.as_ref().unwrap_or(&CType::Integer("int", 31)));
        let (result, call, give, check) = match signature.result {
            Some(_) => (&type_name[..], format!("result = {call}"), "return result;", check),
            None => ("void", call, "", String::new()),
        };
        let second_test = if has_callee { format!("  {call};\n{check}") } else { String::new() };
        self.text += &format!(
            "void inspect_{index}({type_name} *out, void **arguments) {{\n{checks}{fill}  *out = result;\n}}\n\
             {result} callee_{index}({parameters}) {{\n{rest}  {type_name} result;\n  \
             inspect_{index}(&result, {arguments});\n  {give}\n}}\n\
             {result} built_callee_{index}({parameters});\nvoid built_caller_{index}(void *, void **);\n\
             static void test_{index}(void) {{\n{fills}  {type_name} result = {{0}};\n  \
             built_caller_{index}(&result, {arguments});\n{check}{second_test}}}\n\n"
        );
    }

    fn variable(&mut self, name: &str, c_type: &CType) -> Variable {
        let type_name = self.declare(c_type);
        let mut leaves: Vec<(String, String)> = Vec::new();
        self.choose_values(name.to_owned(), c_type, &mut leaves);
        let stores: String = leaves.iter().map(|(place, value)| format!("  {place} = {value};\n")).collect();
        let check = leaves.iter().map(|(place, value)| format!("  EXPECT({place}, {value});\n")).collect();
        Variable { fill: format!("  {type_name} {name} = {{0}};\n{stores}"), check, type_name }
    }

    /// The type's name, after writing its definition if it needs one.
    fn declare(&mut self, c_type: &CType) -> String {
        let (before, after) = match c_type {
            CType::Integer(name, _) | CType::Float(name) | CType::BitField { base: name, .. } => {
                return name.to_string();
            }
            CType::Pointer => return "void *".into(),
            CType::Complex(part) => return format!("_Complex {part}"),
            CType::Vector { lane, lanes } => {
                let lane = self.declare(lane);
                (lane.clone(), format!(" __attribute__((vector_size({lanes} * sizeof({lane}))))"))
            }
            CType::Array { element, length } => (self.declare(element), format!("[{length}]")),
            CType::Union(members) => (format!("union {{{} }}", self.members(members)), String::new()),
            CType::Struct { members, layout } => {
                let attribute = match layout {
                    Layout::Natural => String::new(),
                    Layout::Packed => "__attribute__((packed)) ".into(),
                    Layout::Aligned(bytes) => format!("__attribute__((aligned({bytes}))) "),
                };
                (format!("struct {attribute}{{{} }}", self.members(members)), String::new())
            }
        };
        self.type_count += 1;
        self.text += &format!("typedef {before} t{}{after};\n", self.type_count);
        format!("t{}", self.type_count)
    }

    fn members(&mut self, members: &[CType]) -> String {
        let declare = |(index, member): (usize, &CType)| match member {
            CType::BitField { base, bits } => format!(" {base} m{index} : {bits};"),
            _ => format!(" {} m{index};", self.declare(member)),
        };
        members.iter().enumerate().map(declare).collect()
    }

    /// Gives every scalar within `place` a constant.
    fn choose_values(&mut self, place: String, c_type: &CType, leaves: &mut Vec<(String, String)>) {
        let mut integer = |name: &str, bits: u32| {
            let value = self.random.u128(..) >> (128 - bits);
            let magnitude = match value >> 64 {
                0 => format!("{value:#x}ul"),
                high => format!("((__int128){high:#x}ul << 64 | {:#x}ul)", value as u64),
            };
            // Negative values show a missing sign extension.
            format!("({name}){}{magnitude}", if bits % 8 == 7 && self.random.bool() { "~" } else { "" })
        };
        match c_type {
            CType::Integer(name, bits) => leaves.push((place, integer(name, *bits))),
            CType::BitField { bits, .. } => leaves.push((place, format!("{}ul", self.random.u64(..) >> (64 - bits)))),
            CType::Pointer => leaves.push((place, integer("void *", 64))),
            CType::Float(name) => leaves.push((place, format!("({name}){:.18}L", self.random.f64() * 200.0 - 100.0))),
            CType::Complex(part) => {
                for half in ["__real__", "__imag__"] {
                    self.choose_values(format!("{half} {place}"), &CType::Float(part), leaves);
                }
            }
            CType::Vector { lane: element, lanes: length } | CType::Array { element, length } => {
                (0..*length).for_each(|index| self.choose_values(format!("{place}[{index}]"), element, leaves));
            }
            CType::Union(members) => self.choose_values(format!("{place}.m0"), &members[0], leaves),
            CType::Struct { members, .. } => {
                for (index, member) in members.iter().enumerate() {
                    self.choose_values(format!("{place}.m{index}"), member, leaves);
                }
            }
        }
    }
}
