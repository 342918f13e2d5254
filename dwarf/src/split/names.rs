//! The names that a unit defines, as `.debug_gnu_pubnames` and `.debug_gnu_pubtypes` list them.
//!
//! A linker makes gdb's index from these, since it cannot see into a split unit.

use gimli::{DwAt, DwTag};

/// gdb's kinds of symbol, in their place in an entry's flags.
const TYPE: u8 = 1 << 4;
const VARIABLE: u8 = 2 << 4;
const FUNCTION: u8 = 3 << 4;
const STATIC: u8 = 1 << 7;

#[derive(Default, Hash)]
pub struct Names {
    /// The entries of the two sections: of functions and variables, then of types.
    pub lists: [Vec<u8>; 2],
    /// The entry that is being read, after those that enclose it.
    path: Vec<Level>,
}

#[derive(Hash)]
struct Level {
    tag: DwTag,
    place: u32,
    name: Vec<u8>,
    is_external: bool,
    is_declaration: bool,
    /// An enumeration whose members are not named through it.
    is_transparent: bool,
}

impl Names {
    pub fn open(&mut self, depth: usize, tag: DwTag, place: u32) {
        let is_transparent = depth == 0 || tag == gimli::DW_TAG_enumeration_type;
        let name = if tag == gimli::DW_TAG_namespace { b"(anonymous namespace)".into() } else { Vec::new() };
        self.path.truncate(depth);
        self.path.push(Level { tag, place, name, is_external: false, is_declaration: false, is_transparent });
    }

    pub fn note(&mut self, attribute: DwAt, text: Option<&[u8]>) {
        let Some(level) = self.path.last_mut() else { return };
        match attribute {
            gimli::DW_AT_name => level.name = text.unwrap_or_default().into(),
            gimli::DW_AT_external => level.is_external = true,
            gimli::DW_AT_declaration => level.is_declaration = true,
            gimli::DW_AT_enum_class => level.is_transparent = false,
            _ => {}
        }
    }

    pub fn close(&mut self) {
        let [outer @ .., level] = &self.path[..] else { return };
        let linkage = if level.is_external { 0 } else { STATIC };
        let (list, flags) = match level.tag {
            _ if level.name.is_empty() || outer.iter().any(|level| level.tag == gimli::DW_TAG_subprogram) => return,
            // A member's definition has no name of its own, so its declaration stands for it.
            gimli::DW_TAG_subprogram => (0, FUNCTION | linkage),
            gimli::DW_TAG_variable | gimli::DW_TAG_enumerator => (0, VARIABLE | linkage),
            gimli::DW_TAG_member if level.is_external => (0, VARIABLE),
            gimli::DW_TAG_namespace => (0, TYPE),
            gimli::DW_TAG_base_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_typedef
            | gimli::DW_TAG_union_type
                if !level.is_declaration =>
            {
                (1, TYPE | STATIC)
            }
            _ => return,
        };
        let list = &mut self.lists[list];
        list.extend(level.place.to_le_bytes().into_iter().chain([flags]));
        for scope in outer.iter().filter(|scope| !scope.is_transparent && !scope.name.is_empty()) {
            list.extend(scope.name.iter().chain(b"::"));
        }
        list.extend(level.name.iter().chain(&[0]));
    }
}
