//! The assembler, for inline assembly, module assembly and naked functions. A target supplies a `Language`.
//!
//! It runs once per module, after the functions are compiled, and only if there is any assembly. As in a file of
//! assembly, the module's own comes first and each function's follows, so all share their macros and symbols.
//! `reader` and the modules of directives build an `Assembly`; `layout` sizes it; `link` puts it in the image.

mod assembly;
mod coff;
mod data;
mod expression;
mod fault;
mod frames;
mod functions;
mod language;
mod layout;
mod lines;
mod link;
mod macros;
mod reader;
mod sections;
mod seh;
mod source;
mod statement;
mod symbols;
mod syntax;
mod template;
mod tokens;
mod value;

pub use assembly::Assembly;
pub use expression::{Expression, Names, Operator, Specifier, Term};
pub use fault::{Fault, Parsed};
pub use language::{Allows, Bound, Language, Operand, Printing, Reference, SideRegister, SideRegisters};
pub use source::{quote_name, without_comments};
pub use statement::{SPECIFIERS, Statement};
pub use syntax::{Dialect, Encoded, Field, Fixup, Patch, Syntax};
pub use template::{Template, name_of_label, name_of_symbol};
pub use tokens::{Token, Tokens};

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::image::CompiledFunction;
use crate::ir::debug::Nodes;
use crate::ir::{FunctionId, Module};
use reader::Reader;
use source::Source;

/// Assembles a module's assembly, if it has any, and fills the holes in its functions.
pub fn assemble(
    (module, language, is_for_coff): (&Module, &'static Language, bool),
    include_folders: &[PathBuf],
    functions: &mut [CompiledFunction],
    debug: Option<Nodes>,
    warnings: &mut Vec<Error>,
) -> Result<Option<Box<Assembly>>> {
    if module.assembly.is_empty() && functions.iter().all(|function| function.holes.is_empty()) {
        return Ok(None);
    }
    let (mut reader, mut source) = (Reader::new(language, is_for_coff, include_folders), Source::default());
    for (position, line) in &module.assembly {
        source.positions.push((source.text.len(), *position));
        source.text.extend(line.iter().chain(b"\n"));
    }
    reader.open(source);
    reader.start_in_text();
    reader.read(false)?;
    let mut unfinished = Vec::new();
    for (index, function) in functions.iter().enumerate().filter(|(_, function)| !function.holes.is_empty()) {
        let id = FunctionId::new(index);
        unfinished.push(reader.read_function((module, id), function, debug)?);
    }
    if let Some(procedure) = &reader.procedure {
        return Err(reader.out.error(procedure.spot, "this `.seh_proc` has no `.seh_endproc`"));
    }
    for run in reader.out.runs.ids() {
        reader.sections.current = run;
        reader.write_literals().map_err(|fault| reader.out.error(reader.spot(0), fault.message))?;
    }
    reader.define_section_names(module);
    let Reader { out: mut assembly, syntax, warnings: own_warnings, .. } = reader;
    warnings.extend(own_warnings);
    assembly.lay_out(&*syntax)?;
    for function in &unfinished {
        assembly.finish_function(function, &mut functions[function.id.index()]);
    }
    Ok(Some(Box::new(assembly)))
}
