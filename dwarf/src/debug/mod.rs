//! Writes the `.debug_*` sections, as DWARF 4 or 5, from the debug nodes and the compiled functions' descriptions.
//!
//! The functions' threads have done what grows with the code. This part is serial, and reads each type once, when
//! something first refers to it.

mod code;
mod declarations;
mod formula;

mod types;
mod unit;

use gimli::write::{Address, Dwarf, RelocationTarget, Sections, Writer};
use objwright_core::error::{Error, Result};
use objwright_core::image::debug::{Description, ScopeId};
use objwright_core::image::{CompiledFunction, Isa};
use objwright_core::ir::debug::{NodeId, Nodes};
use objwright_core::ir::{Module, SymbolId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::SectionData;

/// Where the object's writer has put things.
pub struct Placement<'a> {
    /// By symbol, whether the object leaves it out.
    pub unused: &'a [bool],
    pub isa: &'static Isa,
    pub locates_thread_locals: bool,
    /// The start of each function's code.
    pub functions: &'a [Address],
    /// For a thread-local variable, the writer makes each use of this its offset in the module's block.
    pub symbol: &'a mut dyn FnMut(SymbolId) -> Address,
}

#[derive(Clone, Copy)]
struct Code<'a> {
    description: &'a Description,
    start: Address,
    size: u64,
}

/// What the units of a module share.
struct Shared<'a> {
    module: &'a Module,
    nodes: Nodes<'a>,
    placement: Placement<'a>,
    dwarf: Dwarf,
    /// The symbol that each `DIGlobalVariableExpression` is attached to.
    symbols: FxHashMap<NodeId, SymbolId>,
    /// The numbers in the addresses of thread-local variables.
    thread_locals: FxHashSet<usize>,
}

pub fn debug_sections<'a>(
    module: &'a Module,
    nodes: Nodes<'a>,
    functions: &'a [CompiledFunction],
    placement: Placement<'a>,
) -> Result<Sections<SectionData>> {
    let mut by_unit: FxHashMap<NodeId, Vec<Code>> = FxHashMap::default();
    for (function, &start) in functions.iter().zip(placement.functions) {
        if let Some(description) = function.debug.as_deref().filter(|_| !function.code.is_empty()) {
            let unit = nodes.subprogram(description.scopes[ScopeId::FUNCTION].node)?.unit;
            by_unit.entry(unit).or_default().push(Code { description, start, size: function.code.len() as u64 });
        }
    }
    let attachments = module
        .variables
        .iter()
        .filter(|it| !placement.unused[it.symbol.index()])
        .flat_map(|it| it.debug.iter().map(|&id| (id, it.symbol)));
    let (symbols, thread_locals) = (attachments.collect(), FxHashSet::default());
    let mut shared = Shared { module, nodes, placement, dwarf: Dwarf::new(), symbols, thread_locals };
    let (is_alone, mut seen) = (by_unit.len() == 1, FxHashSet::default());
    for &id in nodes.units().iter().filter(|&&id| seen.insert(id)) {
        let node = nodes.unit(id)?;
        if !node.is_silent {
            let functions = by_unit.get(&id).map_or(&[][..], Vec::as_slice);
            unit::write(&mut shared, &node, functions, is_alone).map_err(|error| nodes.locate(id, error))?;
        }
    }
    let mut sections = Sections::new(SectionData::default());
    shared.dwarf.write(&mut sections).map_err(unwritable)?;
    make_offsets_constants(&mut sections.debug_info, &shared.thread_locals).map_err(unwritable)?;
    Ok(sections)
}

/// gimli relocates only the operand of `DW_OP_addr`, to which a debugger would add the module's load address.
fn make_offsets_constants(info: &mut SectionData, thread_locals: &FxHashSet<usize>) -> gimli::write::Result<()> {
    for relocation in &info.relocations {
        if matches!(relocation.target, RelocationTarget::Symbol(number) if thread_locals.contains(&number)) {
            info.bytes.write_at(relocation.offset - 1, &[gimli::DW_OP_const8u.0])?;
        }
    }
    Ok(())
}

fn unwritable(error: gimli::write::Error) -> Error {
    Error::new(format!("cannot write the debug information: {error}"))
}

fn advanced(address: Address, distance: i64) -> Address {
    match address {
        Address::Symbol { symbol, addend } => Address::Symbol { symbol, addend: addend.wrapping_add(distance) },
        Address::Constant(value) => Address::Constant(value.wrapping_add_signed(distance)),
    }
}
