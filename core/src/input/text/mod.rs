//! Reads LLVM's textual IR, versions 14 to 22.
//!
//! [`read_module`] first outlines the file, which finds every definition while passing over bodies at the speed of
//! `memchr`. With all names known, it reads types, function headers and initializers. Function bodies are read
//! later, on any thread, straight into the IR; metadata is read only when something asks.
//!
//! The reader checks what only the text shows, such as names and written types. What it all means is in `construct`.

mod attributes;
mod body;
mod data;

mod globals;

mod labels;
mod lexer;
mod literal;
mod metadata;
mod names;
mod nodes;
mod outline;
mod parser;
mod scan;

#[cfg(test)]
mod tests;

pub use body::Scratch;

use self::names::{Name, NameTable, NumberedMap};
use super::construct::{self, AttributeSet, Context, Intrinsic, TargetTables};
use crate::error::{Error, Position, Result};
use crate::id::{IdVec, Span};
use crate::ir::debug::NodeId;
use crate::ir::{FunctionId, Module, SymbolId, Type};
use crate::options::{Architecture, Options};

/// Positions are 32 bits wide, and the tables of local names use two of those bits.
const MAX_TEXT_SIZE: usize = (1 << 31) - 1;

/// The text of a module, with an index of the parts that [`read_module`] left unread.
#[derive(Default)]
pub struct Source<'t> {
    pub text: &'t [u8],
    type_names: NameTable,
    /// `None` until the definition is read.
    named_types: Vec<Option<Type>>,
    global_names: NameTable,
    globals: Vec<Global>,
    comdat_names: NameTable,
    attribute_groups: NumberedMap<AttributeSet>,
    metadata: metadata::Index<'t>,
    labels: labels::Labels<'t>,
    bodies: IdVec<FunctionId, BodyText>,
    context: Context,
}

/// What `@name` stands for.
#[derive(Clone, Copy)]
enum Global {
    Symbol(SymbolId),
    Intrinsic(Intrinsic),
    /// A variable such as `llvm.used`, which instructs the compiler and has no address.
    Directive,
}

#[derive(Clone, Copy)]
struct BodyText {
    /// The `(` of the parameter list.
    parameters: Position,
    /// From the opening brace to the closing one.
    braces: Span,
    subprogram: NodeId,
}

/// Reads everything but function bodies and the bodies of metadata nodes.
pub fn read_module<'t>(text: &'t [u8], options: &Options, targets: TargetTables) -> Result<(Module, Source<'t>)> {
    refuse_other_formats(text)?;
    let mut source = Source { text, ..Source::default() };
    let mut module = Module::new(Architecture::X86_64);
    let outline = outline::outline(&mut source, &mut module)?;
    let mut context =
        construct::set_target(&mut module, options, targets, outline.triple.as_ref(), outline.layout.as_ref())?;
    parser::read_named_types(&mut source, &module.types, &outline.types)?;
    construct::apply_module_flags(&mut module, &mut context, &source, |name| source.named_metadata(name))?;
    if options.abi == crate::options::Abi::Producer && module.flags.llvm_version.is_none() {
        module.flags.llvm_version = construct::version_by_syntax(text);
    }
    globals::read_globals(&mut source, &mut module, &mut context, &outline)?;
    construct::apply_module_assembly(&mut module, &outline.assembly, |name| {
        match source.globals[source.global_names.get(&Name::Text(name.into()))?] {
            Global::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    })?;
    source.context = context;
    Ok((module, source))
}

impl Source<'_> {
    /// The length of a body's text.
    pub fn body_size(&self, id: FunctionId) -> usize {
        self.bodies[id].braces.len()
    }

    /// A function's text, from its parameter list to its closing brace.
    pub fn function_text(&self, id: FunctionId) -> &[u8] {
        let BodyText { parameters, braces, .. } = self.bodies[id];
        self.text[parameters as usize..self.text.len().min(braces.end as usize + 1)].trim_ascii_end()
    }
}

fn refuse_other_formats(text: &[u8]) -> Result<()> {
    Err(Error::new(match text {
        [0x7f, b'E', b'L', b'F', ..] => {
            "this is an ELF file with no bitcode in it: `objwright relink` and `check` take objects"
        }
        _ if text.starts_with(b"!<arch>\n") => "this is an archive, not LLVM IR: `objwright relink` takes archives",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "this file is in UTF-16: save it as UTF-8",
        _ if text.len() > MAX_TEXT_SIZE => "this file is larger than the limit of 2 GiB: split the module",
        _ => return Ok(()),
    }))
}
