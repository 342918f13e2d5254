//! Prints a module, before legalization, as LLVM IR in the syntax of version 19.
//!
//! The text means what the module means, and both our reader and llc take it. It is not the text that was read: names
//! of values and types are gone, and addresses are sums of bytes. An intrinsic has no declaration and no type suffix,
//! which LLVM works out from the call.

mod attributes;
mod call;
mod control;
mod data;
mod function;
mod metadata;
mod nodes;
mod operand;
mod operation;
mod records;
mod symbols;

use rustc_hash::{FxHashMap, FxHashSet};

use self::metadata::Metadata;
use super::debug::{DebugSource, Nodes};
use super::{Block, Function, FunctionId, Instruction, LabelId, Module, Shape, Signature, SymbolId, Type};
use crate::error::Result;

/// A struct whose spelling is longer than this gets a name, since nested ones can spell terabytes.
const LONGEST_LITERAL_TYPE: usize = 160;

/// What the printer needs beyond the module.
pub trait Contents {
    /// Whether the definition is to be left out, since nothing uses it.
    fn is_unused(&self, _: SymbolId) -> bool {
        false
    }

    /// Clears `function` and fills it with a valid body.
    fn load(&mut self, id: FunctionId, function: &mut Function) -> Result<()>;

    /// The name, after `llvm.`, of a `TargetIntrinsic` or `Builtin`.
    fn intrinsic_name(&self, instruction: &Instruction) -> String;
}

struct Printer<'m> {
    module: &'m Module,
    /// The spelling of each symbol that has been named, and the names that those have taken.
    names: FxHashMap<SymbolId, String>,
    taken: FxHashSet<Vec<u8>>,
    type_names: FxHashMap<Type, String>,
    type_definitions: Vec<String>,
    /// The module does not keep the type of a function that it only declares, so the first call gives it.
    signatures: FxHashMap<SymbolId, Signature>,
    labels: FxHashMap<LabelId, Block>,
    metadata: Metadata<'m>,
}

pub fn print(module: &Module, debug: Option<&dyn DebugSource>, contents: &mut dyn Contents) -> Result<String> {
    let mut printer = Printer {
        module,
        names: FxHashMap::default(),
        taken: FxHashSet::default(),
        type_names: FxHashMap::default(),
        type_definitions: Vec::new(),
        signatures: FxHashMap::default(),
        labels: FxHashMap::default(),
        metadata: Metadata::default(),
    };
    printer.metadata.nodes = debug.map(Nodes::new);
    printer.name_symbols();

    // Any function may name a block of a later one.
    let mut function = Function::default();
    let is_needed = |contents: &dyn Contents, id: FunctionId| !contents.is_unused(module.functions[id].symbol);
    for id in module.labels.iter().copied().filter(|&id| is_needed(contents, id)).collect::<FxHashSet<FunctionId>>() {
        contents.load(id, &mut function)?;
        printer.labels.extend(function.labels.iter().copied());
    }
    let mut definitions = String::new();
    for id in module.functions.ids().filter(|&id| is_needed(contents, id)).collect::<Vec<FunctionId>>() {
        contents.load(id, &mut function)?;
        definitions += &printer.function(&function, contents)?;
    }

    let (variables, declarations) = (printer.variables(contents), printer.declarations());
    let metadata = printer.finish_metadata()?;
    let types = lines(std::mem::take(&mut printer.type_definitions));
    let parts = [printer.settings(), types, variables, definitions.trim_start().into(), declarations, metadata];
    Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<String>>().join("\n"))
}

impl Printer<'_> {
    fn settings(&self) -> String {
        /// The layout that x86-64 had before LLVM 18.
        const LAYOUT_WITHOUT_I128: &str = "e-m:e-i64:64-f80:128-n8:16:32:64-S128";
        let module = self.module;
        let mut settings: Vec<String> = Vec::new();
        settings.extend(module.source_filename.iter().map(|name| format!("source_filename = {}", quoted(name))));
        if module.types.wide_integer_alignment == 8 {
            let mangling = if self.module.target.platform.is_windows() { "m:w" } else { "m:e" };
            settings.push(format!("target datalayout = \"{}\"", LAYOUT_WITHOUT_I128.replace("m:e", mangling)));
        }
        settings.push(format!("target triple = \"{}\"", module.target.triple()));
        for (_, text) in &module.assembly {
            settings.push(format!("module asm {}", quoted(text)));
        }
        for comdat in module.comdats.iter() {
            let kind = comdat.selection.keyword();
            settings.push(format!("${} = comdat {kind}", identifier(&comdat.name)));
        }
        lines(settings)
    }

    fn type_name(&mut self, ty: Type) -> String {
        if !ty.is_aggregate() {
            return format!("{ty:?}");
        }
        if let Some(known) = self.type_names.get(&ty) {
            return known.clone();
        }
        let name = match &self.module.types.aggregate(ty).shape {
            &Shape::Array { element, length } => format!("[{length} x {}]", self.type_name(element)),
            Shape::Struct { fields, packed } => {
                let literal = braced(&joined(fields.iter().map(|&field| self.type_name(field))), *packed);
                if literal.len() <= LONGEST_LITERAL_TYPE {
                    literal
                } else {
                    let name = format!("%struct.{}", self.type_definitions.len());
                    self.type_definitions.push(format!("{name} = type {literal}"));
                    name
                }
            }
        };
        self.type_names.insert(ty, name.clone());
        name
    }
}

fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    for &byte in bytes.as_ref() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text += &format!("\\{byte:02X}"),
        }
    }
    text + "\""
}

/// A name as it stands after `@` or `$`.
pub(super) fn identifier(name: &[u8]) -> String {
    let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(byte));
    match name.first() {
        Some(first) if is_plain && !first.is_ascii_digit() => String::from_utf8_lossy(name).into_owned(),
        _ => quoted(name),
    }
}

fn braced(members: &str, is_packed: bool) -> String {
    if is_packed { format!("<{{ {members} }}>") } else { format!("{{ {members} }}") }
}

fn joined(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<String>>().join(", ")
}

/// Joins the parts that are not empty with spaces.
fn words<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut text = String::new();
    for part in parts {
        if !text.is_empty() && !part.as_ref().is_empty() {
            text.push(' ');
        }
        text += part.as_ref();
    }
    text
}

fn lines(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| item + "\n").collect()
}

fn word_if(condition: bool, word: &'static str) -> &'static str {
    if condition { word } else { "" }
}
