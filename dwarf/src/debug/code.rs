//! What refers to code: line sequences, and the entries of functions, inlined calls, blocks and their variables.
//!
//! An inlined function has one abstract entry, with the variables of its outermost scope. Its lexical blocks exist
//! only in its copies, each with whole entries for its variables, so that a copy needs only the blocks that it has.

use gimli::write::Address;
use objwright_core::error::Result;
use objwright_core::id::{IdVec, Span};
use objwright_core::image::debug::{LocationRange, Scope, ScopeId, Variable};
use objwright_core::ir::debug::{NodeFlags, NodeId};

use super::tree::{Entry, Value};
use super::unit::UnitWriter;
use super::{Code, advanced};

enum Location {
    /// The expression that was encoded last.
    Always,
    List(Value<'static>),
}

/// How far `address` lies after `base`, if the two are in one section.
pub fn distance(base: Address, address: Address) -> Option<u64> {
    match (base, address) {
        (Address::Symbol { symbol: first, addend: from }, Address::Symbol { symbol, addend }) if symbol == first => {
            u64::try_from(addend - from).ok()
        }
        _ => None,
    }
}

impl UnitWriter<'_, '_> {
    pub fn write_functions(&mut self, functions: &[Code]) -> Result<()> {
        let scopes = functions.iter().flat_map(|code| code.description.scopes.iter());
        self.inlined.extend(scopes.filter(|it| it.call.is_some() && !it.ranges.is_empty()).map(|scope| scope.node));
        let entries: Vec<Entry> = functions.iter().map(|_| self.tree.reserve()).collect();
        for (code, &entry) in functions.iter().zip(&entries) {
            let node = code.description.scopes[ScopeId::FUNCTION].node;
            if !self.inlined.contains(&node) {
                self.entries.insert(node, entry);
            }
        }
        for (&code, entry) in functions.iter().zip(entries) {
            self.write_lines(code)?;
            self.write_function(code, entry)?;
            self.shared.ranges.end_function();
            self.shared.locations.end_function();
        }
        Ok(())
    }

    fn write_lines(&mut self, code: Code) -> Result<()> {
        self.lines.begin_sequence(Some(code.start));
        for line in &code.description.lines {
            let file = self.file(line.point.file)?;
            let row = self.lines.row();
            (row.address_offset, row.file) = (line.offset.into(), file.id);
            (row.line, row.column) = (line.point.line.into(), line.point.column.into());
            (row.is_statement, row.prologue_end) = (line.is_statement, line.ends_prologue);
            self.lines.generate_row();
        }
        self.lines.end_sequence(code.size);
        Ok(())
    }

    fn write_function(&mut self, code: Code, entry: Entry) -> Result<()> {
        let description = code.description;
        let node = description.scopes[ScopeId::FUNCTION].node;
        if self.inlined.contains(&node) {
            self.tree.place(entry, Entry::ROOT, gimli::DW_TAG_subprogram);
            self.set_reference(entry, gimli::DW_AT_abstract_origin, node);
        } else {
            self.fill(node, entry, None)?;
        }
        self.shared.expression.clear();
        self.shared.expression.put(&[gimli::DW_OP_call_frame_cfa.0]);
        self.set_expression(entry, gimli::DW_AT_frame_base);

        // A scope's variables come before the scopes within it, so those are only reserved at first.
        let mut entries: IdVec<ScopeId, Entry> = IdVec::default();
        entries.reset(description.scopes.len(), entry);
        let shown = || description.scopes.entries().filter(|(_, scope)| !scope.ranges.is_empty());
        shown().skip(1).for_each(|(id, _)| entries[id] = self.tree.reserve());
        for variable in &description.variables {
            self.write_variable(code, variable, entries[variable.scope])?;
        }
        for label in &description.labels {
            let entry = self.tree.add(entries[label.scope], gimli::DW_TAG_label);
            self.set_common(entry, &self.shared.nodes.label(label.node)?)?;
            self.set(entry, gimli::DW_AT_low_pc, Value::Address(advanced(code.start, label.offset.into())));
        }
        for (id, scope) in shown() {
            if id != ScopeId::FUNCTION {
                self.add_scope(scope, entries[id], entries[scope.parent])?;
            }
            self.set_ranges(code, entries[id], &description.ranges[scope.ranges.range()]);
        }
        Ok(())
    }

    fn add_scope(&mut self, scope: &Scope, entry: Entry, parent: Entry) -> Result<()> {
        let tag = if scope.call.is_some() { gimli::DW_TAG_inlined_subroutine } else { gimli::DW_TAG_lexical_block };
        self.tree.place(entry, parent, tag);
        if let Some(call) = scope.call {
            let file = self.file(call.file)?;
            self.set_reference(entry, gimli::DW_AT_abstract_origin, scope.node);
            self.set(entry, gimli::DW_AT_call_file, Value::Unsigned(file.number));
            self.set(entry, gimli::DW_AT_call_line, Value::Unsigned(call.line.into()));
            self.set_number(entry, gimli::DW_AT_call_column, call.column.into());
        }
        Ok(())
    }

    /// The address that a list for this function must set as its base, if any, and what to add to each offset.
    fn list_base(&self, code: Code) -> (Option<Address>, u64) {
        self.base.and_then(|base| distance(base, code.start)).map_or((Some(code.start), 0), |shift| (None, shift))
    }

    fn set_ranges(&mut self, code: Code, entry: Entry, ranges: &[Span]) {
        if let [only] = ranges {
            self.set(entry, gimli::DW_AT_low_pc, Value::Address(advanced(code.start, only.start.into())));
            return self.set(entry, gimli::DW_AT_high_pc, Value::Unsigned(only.len() as u64));
        }
        let (base, shift) = self.list_base(code);
        for range in ranges {
            self.shared.ranges.add_range(shift + u64::from(range.start), shift + u64::from(range.end));
        }
        let list = self.shared.ranges.end_list(base);
        self.set(entry, gimli::DW_AT_ranges, list);
    }

    fn write_variable(&mut self, code: Code, variable: &Variable, parent: Entry) -> Result<()> {
        let tag = if variable.argument == 0 { gimli::DW_TAG_variable } else { gimli::DW_TAG_formal_parameter };
        let scopes = &code.description.scopes;
        let location = self.location(code, &code.description.locations[variable.locations.range()])?;
        let entry;
        if self.inlined.contains(&scopes[variable.scope].node) {
            let origin = self.abstract_variable(variable.node, scopes[variable.scope].node, tag)?;
            // A debugger takes what a copy lacks from the abstract entry, but needs the parameters in order.
            if location.is_none() && variable.argument == 0 {
                return Ok(());
            }
            entry = self.tree.add(parent, tag);
            self.set(entry, gimli::DW_AT_abstract_origin, Value::Reference(origin));
        } else {
            entry = self.declare_variable(variable.node, parent, tag)?;
            // An array's type is the same in all copies of its function, so it can name a variable of only one.
            if self.locals.insert(variable.node, Some(entry)).is_some() {
                self.locals.insert(variable.node, None);
            }
        }
        match location {
            Some(Location::Always) => self.set_expression(entry, gimli::DW_AT_location),
            Some(Location::List(list)) => self.set(entry, gimli::DW_AT_location, list),
            None => {}
        }
        Ok(())
    }

    fn abstract_variable(&mut self, node: NodeId, subprogram: NodeId, tag: gimli::DwTag) -> Result<Entry> {
        if let Some(&known) = self.entries.get(&node) {
            return Ok(known);
        }
        let parent = self.entry(subprogram);
        let entry = self.declare_variable(node, parent, tag)?;
        self.entries.insert(node, entry);
        Ok(entry)
    }

    fn declare_variable(&mut self, id: NodeId, parent: Entry, tag: gimli::DwTag) -> Result<Entry> {
        let (node, entry) = (self.shared.nodes.local_variable(id)?, self.tree.add(parent, tag));
        self.set_common(entry, &node.head)?;
        self.set_reference(entry, gimli::DW_AT_type, node.ty);
        if node.head.flags.contains(NodeFlags::OBJECT_POINTER) && tag == gimli::DW_TAG_formal_parameter {
            self.set(parent, gimli::DW_AT_object_pointer, Value::Reference(entry));
        }
        Ok(entry)
    }

    fn location(&mut self, code: Code, locations: &[LocationRange]) -> Result<Option<Location>> {
        let terms = |entry: &LocationRange| &code.description.terms[entry.terms.range()];
        let Some(first) = locations.first() else { return Ok(None) };
        if first.code == LocationRange::ALWAYS {
            return Ok(self.shared.encode_formula(terms(first)).map(|()| Location::Always));
        }
        let (base, shift) = self.list_base(code);
        for entry in locations {
            let (begin, end) = (shift + u64::from(entry.code.start), shift + u64::from(entry.code.end));
            if self.shared.encode_formula(terms(entry)).is_none() {
                self.shared.locations.discard_list();
                return Ok(None);
            }
            self.shared.locations.add_location(begin, end, &self.shared.expression)?;
        }
        Ok(Some(Location::List(self.shared.locations.end_list(base))))
    }
}
