//! Source lines, scopes and variables.
//!
//! They are noted whether or not the module has a source file yet, and become debug nodes only if it has one when it
//! is compiled.

mod nodes;
mod types;

pub(super) use nodes::DebugNodes;
use rustc_hash::FxHashMap;

use super::variables::ALIGNED;
use super::{FunctionBuilder, Module, Owner, Symbol, Type, Value, Variable};
use crate::error::{Error, Result};
use crate::id::Span;
use crate::ir::debug::{NodeId, Record, RecordKind, RecordOperand};
use crate::ir::{self, Block, Definition, FunctionId, Origin, SymbolId};

/// A file of the source, from [`Module::add_source`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    owner: Owner,
    index: u32,
}

#[derive(Default)]
pub(super) struct Description {
    /// The directory and name of the main file, which is number 0, and then of the others.
    main_file: Option<(String, String)>,
    other_files: Vec<(String, String)>,
    /// What each run of node ids describes, by its first.
    subjects: Vec<(NodeId, Subject)>,
    node_count: u32,
    globals: FxHashMap<SymbolId, Global>,
    display_names: FxHashMap<SymbolId, String>,
}

#[derive(Clone, Copy)]
enum Subject {
    Function(FunctionId),
    /// Has two nodes: the expression, then the variable.
    Global(SymbolId),
}

struct Global {
    name: String,
    file: u32,
    line: u32,
    node: NodeId,
}

/// A node of one function, counted from its subprogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LocalNode(u32);

impl LocalNode {
    const SUBPROGRAM: LocalNode = LocalNode(0);
    const TYPE: LocalNode = LocalNode(1);
    const TYPE_LIST: LocalNode = LocalNode(2);
    const RETAINED: LocalNode = LocalNode(3);
    /// The location of what comes before the first line is set.
    const OPENING: LocalNode = LocalNode(4);
    const FIRST_ENTRY: u32 = 5;

    /// What stands for it in a function that the module has not adopted yet.
    pub fn node(self) -> NodeId {
        NodeId(self.0)
    }
}

enum Entry {
    Location { line: u32, column: u16, scope: LocalNode },
    Scope { parent: LocalNode, file: u32, only_names_file: bool },
    Variable(Box<Local>),
}

struct Local {
    name: String,
    ty: Type,
    scope: LocalNode,
    file: u32,
    line: u32,
    /// Counted from 1, or 0.
    parameter: u32,
}

#[derive(Default)]
pub(super) struct FunctionDescription {
    file: u32,
    line: u32,
    entries: Vec<Entry>,
}

/// Where in the source a builder is.
pub(super) struct Place {
    pub location: LocalNode,
    file: u32,
    line: u32,
    column: u16,
    scope: LocalNode,
    outer_scopes: Vec<LocalNode>,
    named_parameters: Vec<usize>,
}

impl Default for Place {
    fn default() -> Place {
        let (location, scope) = (LocalNode::OPENING, LocalNode::SUBPROGRAM);
        Place { location, file: 0, line: 0, column: 0, scope, outer_scopes: Vec::new(), named_parameters: Vec::new() }
    }
}

impl FunctionDescription {
    pub const SUBPROGRAM: NodeId = NodeId(LocalNode::SUBPROGRAM.0);

    fn add(&mut self, entry: Entry) -> LocalNode {
        self.entries.push(entry);
        LocalNode(LocalNode::FIRST_ENTRY + self.entries.len() as u32 - 1)
    }

    fn entry(&self, node: LocalNode) -> Option<&Entry> {
        self.entries.get(node.0.checked_sub(LocalNode::FIRST_ENTRY)? as usize)
    }

    fn file_of(&self, scope: LocalNode) -> u32 {
        if let Some(&Entry::Scope { file, .. }) = self.entry(scope) { file } else { self.file }
    }
}

impl Description {
    /// Gives a function's nodes their ids in the module.
    pub fn adopt(&mut self, function: &mut ir::Function, description: &FunctionDescription) {
        let first =
            self.reserve(Subject::Function(function.id), LocalNode::FIRST_ENTRY + description.entries.len() as u32);
        let records = function.debug.records.iter_mut().flat_map(|record| [&mut record.subject, &mut record.location]);
        let locations = function.origins.sources.iter_mut().map(|source| &mut source.location);
        records.chain(locations).filter(|node| **node != NodeId::NONE).for_each(|node| node.0 += first.0);
        function.debug.subprogram = first;
    }

    fn reserve(&mut self, subject: Subject, count: u32) -> NodeId {
        let first = NodeId(self.node_count);
        self.node_count += count;
        self.subjects.push((first, subject));
        first
    }

    pub fn attachment(&self, global: SymbolId) -> Option<NodeId> {
        self.globals.get(&global).map(|global| global.node)
    }

    /// How a message begins that is about this location, if a line was set there.
    pub fn cite(&self, function: &FunctionDescription, location: LocalNode) -> Option<String> {
        let &Entry::Location { line: line @ 1.., column, scope } = function.entry(location)? else { return None };
        let file = match function.file_of(scope).checked_sub(1) {
            Some(other) => self.other_files.get(other as usize),
            None => self.main_file.as_ref(),
        };
        let column = if column == 0 { String::new() } else { format!(":{column}") };
        Some(format!("{}{line}{column}: ", file.map_or("line ".into(), |(_, name)| format!("{name}:"))))
    }
}

impl Module {
    /// Names the main source file, and so turns debug information on. A relative `file` is found from `directory`.
    pub fn set_source(&mut self, directory: &str, file: &str) {
        self.debug.main_file = Some((directory.into(), file.into()));
    }

    /// The file that [`set_source`](Self::set_source) names.
    pub fn main_source(&self) -> SourceFile {
        SourceFile { owner: self.owner, index: 0 }
    }

    /// Names a further source file, for [`FunctionBuilder::set_file`].
    pub fn add_source(&mut self, directory: &str, file: &str) -> SourceFile {
        self.debug.other_files.push((directory.into(), file.into()));
        SourceFile { owner: self.owner, index: self.debug.other_files.len() as u32 }
    }

    /// Shows a function in the debugger under `name`, in place of its symbol's.
    pub fn name_function(&mut self, function: Symbol, name: &str) -> Result<()> {
        let id = self.symbol_id(function)?;
        if !self.ir.symbols[id].is_function {
            return Err(Error::new(format!("`{name}` is a variable, not a function")));
        }
        self.debug.display_names.insert(id, name.into());
        Ok(())
    }

    /// Shows a global variable in the debugger under `name`, as declared on `line` of the main file.
    pub fn name_global(&mut self, global: Symbol, name: &str, line: u32) -> Result<()> {
        self.name_global_in(global, name, self.main_source(), line)
    }

    /// The same for one that is declared in `file`.
    pub fn name_global_in(&mut self, global: Symbol, name: &str, file: SourceFile, line: u32) -> Result<()> {
        let (id, file) = (self.symbol_id(global)?, self.file_index(file)?);
        if self.ir.symbols[id].is_function {
            return Err(Error::new(format!("`{name}` is a function, not a variable")));
        }
        let node = self.debug.attachment(id).unwrap_or_else(|| self.debug.reserve(Subject::Global(id), 2));
        self.debug.globals.insert(id, Global { name: name.into(), file, line, node });
        if let Definition::Variable(variable) = self.ir.symbols[id].definition {
            self.ir.variables[variable].debug = vec![node];
        }
        Ok(())
    }

    fn file_index(&self, file: SourceFile) -> Result<u32> {
        (file.owner == self.owner)
            .then_some(file.index)
            .ok_or_else(|| Error::new("this file belongs to another module"))
    }
}

impl FunctionBuilder<'_> {
    /// The place in the source of the instructions that follow, counted from 1; a column of 0 is unknown.
    /// The first line given is the function's own.
    pub fn set_line(&mut self, line: u32, column: u16) {
        if self.description.line == 0 {
            (self.description.file, self.description.line) = (self.place.file, line);
        }
        (self.place.line, self.place.column) = (line, column);
        self.move_location();
    }

    /// The file that later calls to [`set_line`](Self::set_line) count in. At first it is the main one.
    pub fn set_file(&mut self, file: SourceFile) {
        self.attempt("set_file", |builder| builder.module.file_index(file).map(|index| builder.place.file = index));
    }

    /// Opens a scope within the current one. What is named in it is seen only from the instructions that are added
    /// until it is left, and hides what has that name outside.
    pub fn enter_scope(&mut self) {
        let Place { scope, file, .. } = self.place;
        self.place.outer_scopes.push(scope);
        self.place.scope = self.description.add(Entry::Scope { parent: scope, file, only_names_file: false });
        self.move_location();
    }

    /// Goes back to the scope around the current one.
    pub fn leave_scope(&mut self) {
        match self.place.outer_scopes.pop() {
            Some(outer) => self.place.scope = outer,
            None => _ = self.attempt("leave_scope", |_| Err::<(), Error>(Error::new("no scope has been entered"))),
        }
        self.move_location();
    }

    fn move_location(&mut self) {
        let Place { line, column, mut scope, file, .. } = self.place;
        if self.description.file_of(scope) != file {
            scope = self.description.add(Entry::Scope { parent: scope, file, only_names_file: true });
        }
        self.place.location = self.description.add(Entry::Location { line, column, scope });
    }

    /// As [`variable`](Self::variable), and shown in the debugger.
    ///
    /// At `O0`, in a module that has a source file, it stays in the frame, so it can always be shown and changed.
    pub fn named_variable(&mut self, name: &str, ty: Type) -> Variable {
        let address = self.attempt("named_variable", |builder| {
            builder.new_variable(ty).and_then(|address| builder.describe(name, ty, address, 0))
        });
        self.variable_handle(address)
    }

    /// A variable that is assigned a parameter here, and that the debugger shows as that parameter.
    /// For a struct, union or array, it holds the address.
    pub fn named_parameter(&mut self, name: &str, index: usize) -> Variable {
        let address = self.effect("named_parameter", |builder| {
            let (value, ty) = builder.typed_parameter(index)?;
            if builder.place.named_parameters.contains(&index) {
                return Err(Error::new(format!("parameter {index} has a name already")));
            }
            builder.place.named_parameters.push(index);
            let address = builder.new_variable(if ty.is_in_memory() { Type::POINTER } else { ty })?;
            builder.describe(name, ty, if ty.is_in_memory() { value } else { address }, index as u32 + 1)?;
            if builder.blocks.tail == Block::ENTRY {
                builder.zeroed.pop();
            }
            // With no line, the store is part of the prologue.
            builder.scratch.function.origins.sources[builder.origin].location = NodeId::NONE;
            builder.code().store(address, value, ALIGNED);
            Ok(address)
        });
        self.variable_handle(address)
    }

    /// As [`allocate`](Self::allocate), and shown in the debugger.
    pub fn named_allocation(&mut self, name: &str, ty: Type) -> Value {
        self.compute("named_allocation", |builder| {
            builder.room_for(ty, 0).and_then(|room| builder.describe(name, ty, room, 0))
        })
    }

    /// Says that a variable lies at `address` throughout the function, and returns that.
    fn describe(&mut self, name: &str, ty: Type, address: ir::Value, parameter: u32) -> Result<ir::Value> {
        self.module.measure(ty)?;
        let Place { file, line, mut scope, mut location, .. } = self.place;
        if parameter != 0 {
            (scope, location) = (LocalNode::SUBPROGRAM, LocalNode::OPENING);
        }
        let subject = self.description.add(Entry::Variable(Box::new(Local {
            name: name.into(),
            ty,
            scope,
            file,
            line,
            parameter,
        })));
        let (origin, debug): (Origin, _) = (self.prologue, &mut self.scratch.function.debug);
        debug.records.push(Record {
            kind: RecordKind::Address,
            block: Block::ENTRY,
            origin,
            subject: subject.node(),
            location: location.node(),
            expression: NodeId::NONE,
            operands: Span::append(&mut debug.operands, [RecordOperand::Value(address)]),
        });
        Ok(address)
    }
}
