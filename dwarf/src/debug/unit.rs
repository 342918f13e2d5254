//! One compilation unit: its files, and an entry for each node that something refers to.
//!
//! A reference only reserves an entry, which is filled in later. So nothing recurses, however types nest or loop.

use std::collections::VecDeque;

use gimli::write::{Address, FileId, FileInfo, LineProgram, LineString};
use gimli::{DwAt, DwLang, Encoding, Format, LineEncoding, SectionId};
use objwright_core::error::{Error, Result};
use objwright_core::ir::debug::{self, Head, NodeFlags, NodeId, NodeKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::{Entry, Tree, Value};
use super::{Code, Shared, unwritable};

/// A shorter string is cheaper in place than as a relocated offset.
const SHORTEST_SHARED_STRING: usize = 8;
/// Debuggers read the tree by recursion.
const MOST_DEPTH: usize = 1024;

#[derive(Clone, Copy)]
pub struct File {
    pub id: FileId,
    /// As an attribute gives it.
    pub number: u64,
}

pub struct UnitWriter<'a, 's> {
    pub shared: &'s mut Shared<'a>,
    pub tree: Tree,
    pub lines: LineProgram,
    /// Whether functions may lack prototypes.
    pub is_c: bool,
    /// What lists of addresses count from, if all code lies in one section.
    pub base: Option<Address>,
    pub entries: FxHashMap<NodeId, Entry>,
    /// The subprograms whose entries stand for no code of their own.
    pub inlined: FxHashSet<NodeId>,
    /// The entries of local variables, which the bounds of arrays may name; `None` if there are several.
    pub locals: FxHashMap<NodeId, Option<Entry>>,
    /// The `DIGlobalVariableExpression`s of each global variable.
    pub globals: FxHashMap<NodeId, Vec<NodeId>>,
    /// Entries to fill in, each with its parent unless its scope is to say.
    pending: VecDeque<(NodeId, Entry, Option<Entry>)>,
    files: FxHashMap<NodeId, File>,
    file_numbers: FxHashMap<FileId, u64>,
    main_file: NodeId,
}

/// `is_alone` says that no other unit has code.
pub fn write(shared: &mut Shared, node: &debug::Unit, functions: &[Code], is_alone: bool) -> Result<()> {
    let (nodes, main_file) = (shared.nodes, node.file);
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: shared.version };
    let minimum_instruction_length = shared.placement.isa.instruction_unit();
    let line_encoding = LineEncoding { minimum_instruction_length, ..LineEncoding::default() };
    let file = nodes.file(main_file)?;
    let [directory, name] = [terminated(&file.directory), file_name(&file)]
        .map(|text| LineString::new(text, encoding, &mut shared.line_strings));
    let mut lines = LineProgram::new(encoding, line_encoding, directory, None, name, None);
    lines.file_has_md5 = true;
    let language = (node.language != 0).then_some(DwLang(node.language));
    let c_dialects = [gimli::DW_LANG_C89, gimli::DW_LANG_C, gimli::DW_LANG_C99, gimli::DW_LANG_C11, gimli::DW_LANG_C17];
    let mut writer = UnitWriter {
        shared,
        tree: Tree::new(),
        // In version 5, the program starts with its main file as number 0.
        file_numbers: lines.files().map(|(id, ..)| (id, 0)).collect(),
        lines,
        is_c: language.is_some_and(|language| c_dialects.contains(&language)),
        base: None,
        entries: FxHashMap::default(),
        inlined: FxHashSet::default(),
        locals: FxHashMap::default(),
        globals: FxHashMap::default(),
        pending: VecDeque::new(),
        files: FxHashMap::default(),
        main_file,
    };
    let root = Entry::ROOT;
    writer.file(main_file)?;
    writer.set_text(root, gimli::DW_AT_producer, &node.producer);
    if let Some(language) = language {
        writer.set(root, gimli::DW_AT_language, Value::Unsigned(language.0.into()));
    }
    writer.set_text(root, gimli::DW_AT_name, file_name(&file));
    writer.set_text(root, gimli::DW_AT_comp_dir, &file.directory);
    writer.set_extent(functions, is_alone);
    writer.write_contents(node, functions)?;
    writer.finish()
}

/// The string up to any zero byte, which DWARF cannot hold.
fn terminated(text: &[u8]) -> &[u8] {
    std::ffi::CStr::from_bytes_until_nul(text).map_or(text, |text| text.to_bytes())
}

fn file_name<'f>(file: &'f debug::File) -> &'f [u8] {
    Some(terminated(&file.name)).filter(|name| !name.is_empty()).unwrap_or(b"<unknown>")
}

impl UnitWriter<'_, '_> {
    fn set_extent(&mut self, functions: &[Code], is_alone: bool) {
        let ([first, ..], [.., last], root) = (functions, functions, Entry::ROOT) else { return };
        let distance = |code: &Code| super::code::distance(first.start, code.start);
        match distance(last).filter(|_| is_alone && functions.iter().all(|code| distance(code).is_some())) {
            Some(distance) => {
                self.base = Some(first.start);
                self.set(root, gimli::DW_AT_low_pc, Value::Address(first.start));
                self.set(root, gimli::DW_AT_high_pc, Value::Unsigned(distance + last.size));
            }
            None => {
                functions.iter().for_each(|code| self.shared.ranges.add_extent(code.start, code.size));
                let list = self.shared.ranges.end_list(None);
                self.set(root, gimli::DW_AT_low_pc, Value::Address(Address::Constant(0)));
                self.set(root, gimli::DW_AT_ranges, list);
            }
        }
    }

    fn write_contents(&mut self, unit: &debug::Unit, functions: &[Code]) -> Result<()> {
        let nodes = self.shared.nodes;
        self.write_functions(functions)?;
        for id in nodes.list(unit.globals)? {
            let variable = nodes.global_expression(id)?.variable;
            self.globals.entry(variable).or_default().push(id);
            self.entry(variable);
        }
        for list in [unit.enums, unit.retained_types, unit.imports] {
            nodes.list(list)?.into_iter().filter_map(NodeId::get).for_each(|id| _ = self.entry(id));
        }
        while let Some((id, entry, parent)) = self.pending.pop_front() {
            self.fill(id, entry, parent).map_err(|error| nodes.locate(id, error))?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        let Shared { sections, strings, line_strings, ranges, locations, version, .. } = self.shared;
        let lines = self.lines.write(&mut sections.debug_line, self.lines.encoding(), line_strings, strings);
        let lines = Value::Offset(SectionId::DebugLine, lines.map_err(unwritable)?.0);
        self.tree.set(Entry::ROOT, gimli::DW_AT_stmt_list, lines);
        ranges.end_unit();
        locations.end_unit();
        let problem =
            || format!("this unit's scopes form a cycle, or nest deeper than the limit of {MOST_DEPTH} levels");
        let written = self.tree.write(*version, MOST_DEPTH, &mut sections.debug_info, &mut sections.debug_abbrev);
        written.ok_or_else(|| Error::new(problem()))
    }

    pub fn entry(&mut self, id: NodeId) -> Entry {
        self.entry_under(id, None)
    }

    pub fn entry_under(&mut self, id: NodeId, parent: Option<Entry>) -> Entry {
        *self.entries.entry(id).or_insert_with(|| {
            let entry = self.tree.reserve();
            self.pending.push_back((id, entry, parent));
            entry
        })
    }

    /// What is declared in a lexical block belongs to its function, which may have many copies of the block or none.
    pub fn parent_in(&mut self, mut scope: NodeId) -> Result<Entry> {
        let nodes = self.shared.nodes;
        for _ in 0..MOST_DEPTH * MOST_DEPTH {
            match scope.get().map(|scope| nodes.kind(scope)) {
                None | Some(NodeKind::File | NodeKind::Unit) => return Ok(Entry::ROOT),
                Some(NodeKind::LexicalBlock) => scope = nodes.lexical_block(scope)?.scope,
                Some(_) => return Ok(self.entry(scope)),
            }
        }
        Err(nodes.locate(scope, Error::new("this scope lies within itself")))
    }

    #[inline]
    pub fn file(&mut self, id: NodeId) -> Result<File> {
        let id = id.get().unwrap_or(self.main_file);
        self.files.get(&id).copied().map_or_else(|| self.add_file(id), Ok)
    }

    fn add_file(&mut self, id: NodeId) -> Result<File> {
        let (file, encoding) = (self.shared.nodes.file(id)?, self.lines.encoding());
        let (lines, strings) = (&mut self.lines, &mut self.shared.line_strings);
        let directory = match terminated(&file.directory) {
            [] => lines.default_directory(),
            directory => lines.add_directory(LineString::new(directory, encoding, strings)),
        };
        let info = file.md5.map(|md5| FileInfo { md5, ..FileInfo::default() });
        lines.file_has_md5 &= info.is_some();
        let file = lines.add_file(LineString::new(file_name(&file), encoding, strings), directory, info);
        let next = self.file_numbers.len() as u64 + u64::from(encoding.version < 5);
        let added = File { id: file, number: *self.file_numbers.entry(file).or_insert(next) };
        self.files.insert(id, added);
        Ok(added)
    }

    #[inline]
    pub fn set(&mut self, entry: Entry, attribute: DwAt, value: Value) {
        self.tree.set(entry, attribute, value);
    }

    /// Sets it to the expression that was encoded last.
    pub fn set_expression(&mut self, entry: Entry, attribute: DwAt) {
        self.tree.set(entry, attribute, Value::Expression(&self.shared.expression));
    }

    /// Like the other setters, this leaves out an attribute that would say nothing.
    pub fn set_text(&mut self, entry: Entry, attribute: DwAt, text: &[u8]) {
        let text = terminated(text);
        let value = match text.len() {
            0 => return,
            1..SHORTEST_SHARED_STRING => Value::Text(text),
            _ => {
                let id = self.shared.strings.add(text);
                Value::Offset(SectionId::DebugStr, self.shared.strings.offset(id).0)
            }
        };
        self.set(entry, attribute, value);
    }

    #[inline]
    pub fn set_number(&mut self, entry: Entry, attribute: DwAt, number: u64) {
        if number != 0 {
            self.set(entry, attribute, Value::Unsigned(number));
        }
    }

    #[inline]
    pub fn set_flag(&mut self, entry: Entry, attribute: DwAt, is_set: bool) {
        if is_set {
            self.set(entry, attribute, Value::Present);
        }
    }

    #[inline]
    pub fn set_reference(&mut self, entry: Entry, attribute: DwAt, target: NodeId) {
        if let Some(target) = target.get().map(|target| self.entry(target)) {
            self.set(entry, attribute, Value::Reference(target));
        }
    }

    /// The name, the place in the source, and the flags that mean the same on every kind of node.
    pub fn set_common(&mut self, entry: Entry, node: &Head) -> Result<()> {
        self.set_text(entry, gimli::DW_AT_name, &node.name);
        self.set_source(entry, node)?;
        self.set_number(entry, gimli::DW_AT_alignment, (node.alignment / 8).into());
        if node.flags.is_empty() {
            return Ok(());
        }
        for (flag, attribute) in [
            (NodeFlags::ARTIFICIAL, gimli::DW_AT_artificial),
            (NodeFlags::DECLARATION, gimli::DW_AT_declaration),
            (NodeFlags::EXPLICIT, gimli::DW_AT_explicit),
            (NodeFlags::REFERENCE, gimli::DW_AT_reference),
            (NodeFlags::RVALUE_REFERENCE, gimli::DW_AT_rvalue_reference),
            (NodeFlags::EXPORT_SYMBOLS, gimli::DW_AT_export_symbols),
            (NodeFlags::NO_RETURN, gimli::DW_AT_noreturn),
            (NodeFlags::ENUM_CLASS, gimli::DW_AT_enum_class),
            (NodeFlags::VECTOR, gimli::DW_AT_GNU_vector),
            (NodeFlags::DELETED, gimli::DW_AT_deleted),
            (NodeFlags::MAIN, gimli::DW_AT_main_subprogram),
        ] {
            self.set_flag(entry, attribute, node.flags.contains(flag));
        }
        self.set_flag(entry, gimli::DW_AT_prototyped, self.is_c && node.flags.contains(NodeFlags::PROTOTYPED));
        let accesses = [
            (NodeFlags::PUBLIC, gimli::DW_ACCESS_public),
            (NodeFlags::PROTECTED, gimli::DW_ACCESS_protected),
            (NodeFlags::PRIVATE, gimli::DW_ACCESS_private),
        ];
        if let Some((_, access)) = accesses.into_iter().find(|access| node.flags.contains(access.0)) {
            self.set(entry, gimli::DW_AT_accessibility, Value::Unsigned(access.0.into()));
        }
        Ok(())
    }

    pub fn set_source(&mut self, entry: Entry, node: &Head) -> Result<()> {
        if node.line != 0 {
            let file = self.file(node.file)?;
            self.set(entry, gimli::DW_AT_decl_file, Value::Unsigned(file.number));
            self.set_number(entry, gimli::DW_AT_decl_line, node.line.into());
        }
        Ok(())
    }
}
