//! `--prefix` for the tables that code walks from `__start_NAME` to `__stop_NAME`.
//!
//! The final link defines those symbols around all the sections called `NAME`. Inputs that both fill and walk a table
//! define it as much as they define a variable, so the sections and their bounds take the prefix.

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Error, Text};
use super::model::{Link, is_identifier};

pub fn prefix_tables(link: &mut Link) -> Result<(), Error> {
    let prefix = link.options.prefix.as_bytes();
    if prefix.is_empty() {
        return Ok(());
    }
    let sections = link.sections().map(|(_, section)| section);
    let mut filled: FxHashSet<&[u8]> =
        sections.filter(|it| it.is_kept() && it.has_bounds()).map(|it| it.name).collect();
    // A bound that an input defines, or that `--rename` names, is not ours to move.
    for (_, global) in link.globals.iter().filter(|(_, global)| global.definition.is_some() || global.is_renamed) {
        if let Some((_, table)) = split_bound(global.name) {
            filled.remove(table);
        }
    }
    let mut new_names: FxHashMap<&[u8], &[u8]> = FxHashMap::default();
    for id in link.globals.ids() {
        let global = &mut link.globals[id];
        let bound = split_bound(global.name).filter(|(_, table)| global.has_reference && filled.contains(table));
        let Some((end, table)) = bound else { continue };
        if !is_identifier(prefix) {
            let (prefix, bound) = (Text(prefix), Text(global.name));
            return Err(Error::new(format!(
                "--prefix {prefix} must be a C identifier, or no linker would define {bound}"
            )));
        }
        global.name = link.arena.bytes([end, prefix, table].concat());
        new_names.insert(table, &global.name[end.len()..]);
    }
    for section in link.objects.iter_mut().flat_map(|object| &mut object.sections) {
        section.name = new_names.get(section.name).copied().unwrap_or(section.name);
    }
    Ok(())
}

/// `__start_` or `__stop_`, and the name of the table.
fn split_bound(symbol: &[u8]) -> Option<(&[u8], &[u8])> {
    [&b"__start_"[..], b"__stop_"].into_iter().find_map(|end| Some((end, symbol.strip_prefix(end)?)))
}
