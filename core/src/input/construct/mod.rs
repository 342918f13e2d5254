//! What LLVM's IR means, apart from how it is written down. Text, bitcode and the builder all drive this.
//!
//! A [`Constructor`] takes one function's instructions in order and lowers them to our IR. Blocks and the operands of
//! phis may be named before they are defined, so edges and their arguments are only noted on the way, and linked by
//! [`Constructor::finish`]. The other files here give attributes, linkage, module flags and initializers their meaning.
//!
//! Only what lowering itself relies on is checked here. The validator checks the rest.

mod address;
mod attributes;
mod calls;
mod constants;
mod control;
mod data;
mod hooks;
mod intrinsic_names;
mod intrinsics;
mod link;
mod locals;
mod machine;
mod memory;
mod metadata;
mod operations;
mod producer;
mod records;
mod settings;
mod statepoints;
mod symbols;
mod types;
mod vector_intrinsics;

use rustc_hash::FxHashMap;

pub use self::address::{Addend, Address, Index, step_into};
pub use self::attributes::*;
pub use self::calls::CallSite;
pub use self::data::*;
pub use self::hooks::add_hooks;
pub use self::intrinsic_names::{DebugRecord, Intrinsic, IntrinsicSignature};
pub use self::intrinsics::IntrinsicCall;
use self::link::Links;
pub use self::link::{Incoming, Label};
pub use self::locals::Local;
use self::locals::Locals;
pub use self::machine::{Expansion, Segment, Template, unsupported as refuse_segment};
pub use self::memory::Access;
pub use self::metadata::*;
pub use self::operations::Reinterpretation;
pub use self::producer::{version_by_syntax, version_in_ident};
pub use self::settings::*;
pub use self::statepoints::Statepoint;
pub use self::symbols::*;
pub use self::types::*;
use crate::error::{Error, Position, Result};
use crate::id::{IdVec, Span};
use crate::ir::debug::NodeId;
use crate::ir::{
    AliasTag, Block, Cursor, Function, FunctionFlags, FunctionHeader, FunctionId, Instruction, Module, Opcode, Origin,
    Parameter, Reachability, Request, SymbolId, Type, Value,
};
use crate::triple::Target;

/// All that input knows of a target.
#[derive(Clone, Copy)]
pub struct TargetTable {
    /// The entries of the data layout that every supported version of LLVM writes.
    pub data_layout: &'static [&'static str],
    /// Takes what follows `llvm.`, type suffixes included.
    pub find_intrinsic: fn(&str) -> Option<Intrinsic>,
    /// Where a stride is not a power of two, up to this much of its shift is left for the address to do.
    pub free_shift: u32,
    /// Code that has just been written can run without `__clear_cache`.
    pub has_coherent_caches: bool,
    /// Inline assembly for what the IR cannot say, if the target has it.
    pub template: fn(Expansion) -> Option<Template>,
}

impl Default for TargetTable {
    fn default() -> TargetTable {
        TargetTable {
            data_layout: &[],
            find_intrinsic: |_| None,
            free_shift: 0,
            has_coherent_caches: false,
            template: |_| None,
        }
    }
}

/// A module names its own target, so a reader is given the way to any table.
pub type TargetTables = fn(Target) -> TargetTable;

/// What constructing a module's bodies needs beside the module.
#[derive(Default)]
pub struct Context {
    pub target: TargetTable,
    pub keeps_lifetimes: bool,
    /// The features that the options add to each function's.
    features: Option<String>,
    /// What the module's flags give to functions that do not state their own.
    pub default_flags: FunctionFlags,
    default_probe_interval: Option<u32>,
    /// What a trap calls, unless it names a function itself.
    trap_function: Option<std::sync::Arc<str>>,
    /// For a function whose parameters have attributes that its callers may omit: its result, then its parameters.
    prototypes: IdVec<SymbolId, Option<Box<[Parameter]>>>,
}

impl Context {
    pub fn new(target: TargetTable, keeps_lifetimes: bool) -> Context {
        Context { target, keeps_lifetimes, ..Context::default() }
    }
}

/// A thread's working memory, kept from function to function of one module.
#[derive(Default)]
pub struct Scratch {
    locals: Locals,
    links: Links,
    reachability: Reachability,
    /// The operands of the calls and constants that are open.
    stack: Vec<Value>,
    /// The instructions that compute the constant operands of phis.
    hoisted: Vec<Value>,
    /// The selector of each type that the function catches.
    selectors: FxHashMap<Option<SymbolId>, u32>,
    /// The operands of debug records that name a value not yet defined, by their places in the pool.
    later_operands: Vec<(usize, Local, Position)>,
    alias_tags: FxHashMap<NodeId, AliasTag>,
    /// Whether a lifetime marker names something other than a slot, which makes the others unsafe to obey.
    has_stray_lifetime: bool,
    /// Few functions have any.
    statepoints: Option<Box<statepoints::Statepoints>>,
}

pub struct Constructor<'a> {
    pub cursor: Cursor<'a>,
    pub module: &'a Module,
    pub header: &'a FunctionHeader,
    /// The block as the input has it, or none after a terminator. The cursor moves on to the blocks of an `invoke`.
    pub block: Block,
    context: &'a Context,
    scratch: &'a mut Scratch,
    /// What a message calls the value or block that is named at a position.
    name_at: &'a dyn Fn(Position) -> String,
}

impl<'a> Constructor<'a> {
    /// Goes on with whatever `function` and `scratch` hold; [`begin`](Self::begin) starts afresh.
    pub fn new(
        module: &'a Module,
        context: &'a Context,
        id: FunctionId,
        function: &'a mut Function,
        scratch: &'a mut Scratch,
        name_at: &'a dyn Fn(Position) -> String,
    ) -> Constructor<'a> {
        function.id = id;
        Constructor::with_header(module, context, &module.functions[id], function, scratch, name_at)
    }

    /// For a function that the module does not have yet.
    #[inline]
    pub fn with_header(
        module: &'a Module,
        context: &'a Context,
        header: &'a FunctionHeader,
        function: &'a mut Function,
        scratch: &'a mut Scratch,
        name_at: &'a dyn Fn(Position) -> String,
    ) -> Constructor<'a> {
        let cursor = Cursor::new(function);
        Constructor { cursor, module, header, block: Block::NONE, context, scratch, name_at }
    }

    /// Empties the function, and makes its parameters. `opening` is where the body starts.
    pub fn begin(&mut self, opening: Position) {
        self.cursor.function.clear(self.cursor.function.id);
        self.scratch.locals.clear();
        self.scratch.links.clear();
        self.scratch.stack.clear();
        self.scratch.hoisted.clear();
        self.scratch.selectors.clear();
        self.scratch.later_operands.clear();
        self.scratch.has_stray_lifetime = false;
        self.scratch.statepoints = None;
        self.start_instruction(self.module.symbols[self.header.symbol].position);
        for parameter in &self.header.signature.parameters {
            let value = self.create(Instruction::parameter(parameter.ty));
            self.cursor.function.lists.push(value);
        }
        self.scratch.links.opening = self.cursor.function.origins.add(opening);
    }

    pub fn parameter(&self, index: usize) -> Value {
        self.cursor.function.lists[index]
    }

    /// What follows is one instruction of the input, or one debug record.
    #[inline(always)]
    pub fn start_instruction(&mut self, position: Position) -> Origin {
        self.cursor.origin = self.cursor.function.origins.add(position);
        self.cursor.origin
    }

    /// Starts the next block of the input.
    pub fn start_block(&mut self, label: Label) -> Result<()> {
        self.block = self.open_block();
        if self.block == Block::ENTRY {
            self.cursor.function.blocks[Block::ENTRY].parameters = Span::new(0, self.header.signature.parameters.len());
        }
        self.define_block(label)
    }

    fn open_block(&mut self) -> Block {
        let block = self.cursor.function.new_block();
        self.scratch.links.add_block();
        self.cursor.restart(block);
        block
    }

    /// Blocks keep the order of the input, and those that the entry cannot reach are emptied. The function is yet to
    /// be validated.
    pub fn finish(&mut self) -> Result<()> {
        self.link_record_operands()?;
        self.link()?;
        self.link_statepoints()?;
        self.scratch.reachability.empty_unreachable_blocks(self.cursor.function);
        add_hooks(self.module, self.cursor.function, [Request::EntryHook, Request::ExitHook]);
        crate::ir::debug::settle(self.cursor.function);
        Ok(())
    }

    pub fn find_intrinsic(&self, name: &[u8]) -> Intrinsic {
        Intrinsic::find(&self.context.target, name)
    }

    /// Gives an error a position in the input: the current instruction's, unless it has a place of its own.
    #[cold]
    pub fn locate(&self, error: Error) -> Error {
        self.cursor.function.origins.locate(error.or_at(self.cursor.origin))
    }

    #[cold]
    fn name_error(&self, position: Position, predicate: &str) -> Error {
        Error::at(position, format!("{} {predicate}", (self.name_at)(position)))
    }

    fn position_of(&self, value: Value) -> Position {
        self.cursor.function.origins.position(self.value(value).origin)
    }

    /// Makes a value that lies in no block.
    #[inline(always)]
    pub fn create(&mut self, instruction: Instruction) -> Value {
        self.cursor.function.create(instruction.at(self.cursor.origin))
    }

    #[inline(always)]
    pub fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.cursor.add(Instruction::new(opcode, ty, operands))
    }

    /// Adds an instruction and returns its value, or none if it is void.
    #[inline(always)]
    pub fn emit_result(&mut self, instruction: Instruction) -> Value {
        let value = self.cursor.add(instruction);
        if instruction.ty == Type::VOID { Value::NONE } else { value }
    }

    #[inline(always)]
    pub fn value(&self, value: Value) -> &Instruction {
        &self.cursor.function[value]
    }

    #[inline(always)]
    pub fn type_of(&self, value: Value) -> Type {
        self.value(value).ty
    }
}

/// Input made fit for a message: short, and free of control characters.
#[cold]
pub fn printable(bytes: &[u8]) -> String {
    const LONGEST: usize = 200;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST)]).replace(char::is_control, "\u{fffd}");
    if bytes.len() > LONGEST { text + "…" } else { text }
}

/// The error for a keyword or name that we do not support.
#[cold]
pub fn refusal(name: &[u8]) -> Error {
    Error::unsupported(format!("`{}` is not supported", printable(name)))
}
