//! Keeps `--rename` from making a wrapper call itself.
//!
//! Under `--rename malloc=counted`, an object may define `counted` and call `malloc`. Under `--rename f=real_f`, one may
//! define `f` and call `real_f`. Either way its two symbols would become one, so in that object the old name stays.

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::error::demangled;
use super::globals::{GlobalId, Globals};
use super::model::{Object, Place, Relocation, SymbolId, symbol_of};
use super::relative;

/// `renamed` lists the object's symbols that bear either name of a rename. Returns whether it has a wrapper.
pub fn keep_old_names<'a>(
    object: &mut Object<'a>,
    renamed: &[SymbolId],
    globals: &mut Globals<'a>,
    warnings: &mut Vec<String>,
) -> bool {
    let (imports, definitions): (Vec<SymbolId>, Vec<SymbolId>) =
        renamed.iter().partition(|&&symbol| object.symbols[symbol].place == Place::Undefined);
    let definitions: FxHashMap<Option<GlobalId>, SymbolId> =
        definitions.into_iter().map(|symbol| (object.symbols[symbol].global, symbol)).collect();
    let mut has_wrapper = false;
    for import in imports {
        let Some(&wrapper) = definitions.get(&object.symbols[import].global) else { continue };
        let old = [import, wrapper].into_iter().find(|&symbol| globals.rename_of(object.name(symbol)).is_some());
        let Some(old) = old.filter(|_| may_call(object, wrapper, import)) else { continue };
        object.symbols[old].global = Some(globals.enter_verbatim(object.name(old)));
        has_wrapper = true;
        let is_other_function = |symbol: SymbolId| {
            let own = object.symbols[symbol];
            symbol != wrapper
                && own.global.is_some()
                && own.section().is_some_and(|home| object.sections[home].is_code())
        };
        if old == import && !object.is_patch() && object.symbol_ids().any(is_other_function) {
            let (origin, old, wrapper) = (object.origin, demangled(object.name(old)), demangled(object.name(wrapper)));
            warnings.push(format!("{origin}: {old} is renamed nowhere in this object, or {wrapper} would call itself"));
        }
    }
    has_wrapper
}

/// Whether `function` names `import`, or anything else in its object that could lead there.
fn may_call(object: &Object, function: SymbolId, import: SymbolId) -> bool {
    let Some(section) = object.symbols[function].section().map(|home| &object.sections[home]) else { return false };
    let (start, size) = (object.value(function), object.entry(function).st_size.get(LE));
    let extent = start..if size == 0 { section.size } else { start.saturating_add(size) };
    let leads_on = |relocation: &Relocation| {
        let home = object.symbols[symbol_of(relocation)].section().map(|home| &object.sections[home]);
        symbol_of(relocation) == import || home.is_some_and(|home| home.is_code() || !home.relocations.is_empty())
    };
    let code = section.data.get(start as usize..extent.end as usize).filter(|_| section.is_code()).unwrap_or_default();
    let machine: elf::Machine = object.header.e_machine.get(LE);
    section.relocations.iter().filter(|relocation| extent.contains(&relocation.r_offset.get(LE))).any(leads_on)
        || relative::references(machine, code, start).iter().any(|(_, target)| !(start..=extent.end).contains(target))
}
