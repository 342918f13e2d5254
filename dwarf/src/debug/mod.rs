//! Writes the `.debug_*` sections, as DWARF 4 or 5, from the debug nodes and the compiled functions' descriptions.
//!
//! The functions' threads have done what grows with the code. This part is serial, and reads each type once, when
//! something first refers to it.

mod code;
mod declarations;
mod formula;
mod lists;
mod tree;
mod types;
mod unit;

use gimli::write::{Address, LineStringTable, Sections, StringTable};
use objwright_core::error::{Error, Result};
use objwright_core::image::debug::{Description, ScopeId};
use objwright_core::image::{CompiledFunction, Isa};
use objwright_core::ir::debug::{NodeId, Nodes};
use objwright_core::ir::{Module, SymbolId};
use rustc_hash::{FxHashMap, FxHashSet};

use self::lists::Lists;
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
    version: u16,
    sections: Sections<SectionData>,
    strings: StringTable,
    line_strings: LineStringTable,
    ranges: Lists,
    locations: Lists,
    /// The one that was encoded last.
    expression: SectionData,
    /// The symbol that each `DIGlobalVariableExpression` is attached to.
    symbols: FxHashMap<NodeId, SymbolId>,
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
    let version = module.flags.dwarf_version.unwrap_or(4).clamp(4, 5);
    let mut shared = Shared {
        module,
        nodes,
        symbols: attachments.collect(),
        placement,
        version,
        sections: Sections::default(),
        strings: StringTable::default(),
        line_strings: LineStringTable::default(),
        ranges: Lists::of_ranges(version),
        locations: Lists::of_locations(version),
        expression: SectionData::default(),
    };
    let (is_alone, mut seen) = (by_unit.len() == 1, FxHashSet::default());
    for &id in nodes.units().iter().filter(|&&id| seen.insert(id)) {
        let node = nodes.unit(id)?;
        if !node.is_silent {
            let functions = by_unit.get(&id).map_or(&[][..], Vec::as_slice);
            unit::write(&mut shared, &node, functions, is_alone).map_err(|error| nodes.locate(id, error))?;
        }
    }
    let mut sections = shared.sections;
    shared.strings.write(&mut sections.debug_str).map_err(unwritable)?;
    shared.line_strings.write(&mut sections.debug_line_str).map_err(unwritable)?;
    for lists in [shared.ranges, shared.locations] {
        *sections.get_mut(lists.id).expect("gimli knows the sections of lists") = lists.section;
    }
    Ok(sections)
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
