//! Turns `run:` directives into a C program that makes the calls and judges their results.

use objwright_tests::Target;

use crate::directives::{Directives, Function};

pub fn generate(directives: &Directives, target: Target) -> Result<String, String> {
    let preserved: Vec<(&str, String)> = match target {
        Target::X86_64 | Target::Windows => {
            ["rbx", "r12", "r13", "r14", "r15"].map(|name| ("long", name.to_owned())).into()
        }
        Target::AArch64 => {
            (19..=28).map(|n| ("long", format!("x{n}"))).chain((8..=15).map(|n| ("double", format!("v{n}")))).collect()
        }
    };
    let (mut globals, mut fill, mut check) = (String::new(), String::new(), String::new());
    for (marker, (c_type, name)) in (0x5eed_0000_0000_u64..).zip(preserved) {
        globals += &format!("register {c_type} kept_{name} __asm__(\"{name}\");\n");
        fill += &format!(" kept_{name} = {marker};");
        check += &format!(" if (kept_{name} != {marker}) fail(\"{name} was not preserved\");");
    }
    let mut calls = String::new();
    for run in &directives.runs {
        let call =
            call(&run.text, run.line, &directives.functions).map_err(|why| format!("line {}: {why}", run.line))?;
        calls += &format!("  current = {:?};\n  {{\n{call}  }}\n", format!("line {}: {}", run.line, run.text));
    }
    Ok(format!(
        "{globals}#define FILL(){fill}\n#define CHECK(){check}\n{}\nstatic void make_calls(void) {{\n{calls}}}\n",
        include_str!("driver.c")
    ))
}

/// The statements for `name(arguments) [== result] [leaves array]`.
fn call(text: &str, line: usize, functions: &[Function]) -> Result<String, String> {
    let (name, rest) = text.split_once('(').ok_or("expected `function(arguments)`")?;
    let function = functions.iter().find(|function| function.name == name).ok_or(format!("`{name}` is not defined"))?;
    let (arguments, rest) = list(rest);
    let (rest, leaves) = rest.split_once("leaves").map_or((rest, None), |(rest, array)| (rest, Some(array.trim())));
    let (before_name, after_name) = &function.header;
    let result = Scalar::named(before_name.split_whitespace().last().unwrap_or(""), before_name)?;
    let parameters = list(after_name).0;
    let variadic = parameters.last() == Some(&"...");
    let parameters = parameters[..parameters.len() - usize::from(variadic)]
        .iter()
        .map(|text| Scalar::named(text.split(' ').next().unwrap_or(""), text))
        .collect::<Result<Vec<Scalar>, String>>()?;

    let mut code = String::new();
    let mut values: Vec<String> = Vec::new();
    let mut first_array: Option<(String, Scalar)> = None;
    for (index, argument) in arguments.iter().enumerate() {
        if let Some((element, items)) = array(argument)? {
            let items: Vec<String> = items.iter().map(|item| element.value(item)).collect();
            let variable = format!("array_{index}");
            code += &format!("    _Alignas(16) {} {variable}[] = {{{}}};\n", element.c_type, items.join(", "));
            values.push(format!("(unsigned long){variable}"));
            first_array.get_or_insert((variable, element));
        } else {
            values.push(parameters.get(index).map_or(argument.to_string(), |scalar| scalar.value(argument)));
        }
    }
    let mut types: Vec<&str> = parameters.iter().map(|scalar| scalar.c_type.as_str()).collect();
    types.extend(if variadic { Some("...") } else { types.is_empty().then_some("void") });
    code += &format!("    extern {} callee_{line}({}) __asm__({name:?});\n", result.c_type, types.join(", "));
    let call = format!("callee_{line}({})", values.join(", "));
    code += &match rest.trim().strip_prefix("==") {
        Some(expected) => {
            format!("    FILL(); {} result = {call}; CHECK();\n{}", result.c_type, result.compare("result", expected))
        }
        None if rest.trim().is_empty() => format!("    FILL(); {call}; CHECK();\n"),
        None => return Err(format!("expected `==` or `leaves`, not `{}`", rest.trim())),
    };
    if let Some(expected) = leaves {
        let (variable, element) = first_array.ok_or("`leaves` needs an array among the arguments")?;
        for (index, item) in array(expected)?.ok_or("expected an array after `leaves`")?.1.iter().enumerate() {
            code += &element.compare(&format!("{variable}[{index}]"), item);
        }
    }
    Ok(code)
}

/// The comma-separated items up to the bracket that closes the list, and what follows it.
fn list(text: &str) -> (Vec<&str>, &str) {
    let (mut items, mut start, mut depth, mut quoted) = (Vec::new(), 0, 0, false);
    for (at, letter) in text.char_indices() {
        match letter {
            '"' => quoted = !quoted,
            _ if quoted => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth > 0 => depth -= 1,
            ',' | ')' | ']' if depth == 0 => {
                items.extend(Some(text[start..at].trim()).filter(|item| !item.is_empty()));
                start = at + 1;
                if letter != ',' {
                    break;
                }
            }
            _ => {}
        }
    }
    (items, &text[start..])
}

/// `[1, 2]`, `[1.5]` or `i8[1, 2]`: the element type and the items.
fn array(text: &str) -> Result<Option<(Scalar, Vec<&str>)>, String> {
    let Some((element, items)) = text.split_once('[').filter(|_| text.ends_with(']')) else { return Ok(None) };
    let implied = if items.contains('.') { "double" } else { "i32" };
    Ok(Some((Scalar::named(if element.is_empty() { implied } else { element }, "")?, list(items).0)))
}

struct Scalar {
    c_type: String,
    /// An integer's or pointer's width; the bits above it are undefined.
    bits: Option<u32>,
}

impl Scalar {
    fn named(name: &str, attributes: &str) -> Result<Scalar, String> {
        let (c_type, bits) = match (name, name.strip_prefix('i').and_then(|bits| bits.parse::<u32>().ok())) {
            ("void" | "float" | "double", _) => (name, None),
            ("half", _) => ("_Float16", None),
            ("x86_fp80", _) => ("long double", None),
            ("fp128", _) => ("_Float128", None),
            _ if name == "ptr" || name.ends_with('*') => ("long", Some(64)),
            (_, bits @ Some(1..=8)) => ("char", bits),
            (_, bits @ Some(9..=16)) => ("short", bits),
            (_, bits @ Some(17..=32)) => ("int", bits),
            (_, bits @ Some(33..=64)) => ("long", bits),
            (_, bits @ Some(65..=128)) => ("__int128", bits),
            _ => return Err(format!("`run:` cannot pass `{name}`; call it from a `main` or a companion file")),
        };
        let sign = bits.map_or("", |_| if attributes.contains("signext") { "signed " } else { "unsigned " });
        Ok(Scalar { c_type: format!("{sign}{c_type}"), bits })
    }

    /// A C expression. Integer literals are spelled out here, because C has none of 128 bits.
    fn value(&self, text: &str) -> String {
        let (sign, digits) = text.trim().strip_prefix('-').map_or(("", text.trim()), |digits| ("-", digits));
        let number = digits.strip_prefix("0x").map_or(digits.parse::<u128>(), |hex| u128::from_str_radix(hex, 16));
        let magnitude = match (digits, number) {
            (_, Ok(number)) if self.bits.is_some() => format!("WIDE({:#x}, {:#x})", number >> 64, number as u64),
            ("true", _) => "1".into(),
            ("false" | "null", _) => "0".into(),
            ("inf" | "nan", _) => digits.to_uppercase(),
            _ => digits.into(),
        };
        format!("({})({sign}{magnitude})", self.c_type)
    }

    fn compare(&self, actual: &str, expected: &str) -> String {
        match self.bits {
            Some(bits) => format!("    same_integer(\"{actual}\", {actual}, {}, {bits});\n", self.value(expected)),
            None => format!("    same_float(\"{actual}\", {actual}, {});\n", self.value(expected)),
        }
    }
}
