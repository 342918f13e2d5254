//! A module without its function bodies: symbols, data and flags. Read-only while functions compile.

use std::ops::Index;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::debug::NodeId;
use super::{Attributes, ConventionNumber, FunctionFlags, ModuleFlags, ParameterFlags, Signature, Types};
use crate::error::Position;
use crate::id::IdVec;
use crate::options::CodeModel;
use crate::triple::Target;

crate::id! {
    pub struct SymbolId = "@";
}
crate::id! {
    /// A function that has a body, in module order.
    pub struct FunctionId = "function";
}
crate::id! {
    pub struct VariableId = "variable";
}
crate::id! {
    pub struct ComdatId = "comdat";
}
crate::id! {
    /// A block whose address is taken, numbered across the module.
    pub struct LabelId = "label";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Local, and absent from the symbol table.
    Private,
    Internal,
    /// Also `available_externally`: see [`Symbol::local_copy`].
    #[default]
    External,
    /// `weak`, `linkonce` and their `_odr` forms when defined; `extern_weak` when not.
    Weak,
    Common,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

/// What a symbol is to a DLL. Other platforms take no notice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DllStorage {
    #[default]
    Neither,
    Import,
    Export,
}

/// Ordered from the most general to the most specific.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLocalModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    #[default]
    Elsewhere,
    Function(FunctionId),
    Variable(VariableId),
    /// `target` is never itself an alias.
    Alias {
        target: SymbolId,
        offset: i64,
        size: u64,
    },
    IndirectFunction {
        resolver: SymbolId,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// As it goes into the object: unescaped, and without a leading `\01`.
    pub name: Box<[u8]>,
    pub definition: Definition,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dll_storage: DllStorage,
    pub thread_local: Option<ThreadLocalModel>,
    pub is_function: bool,
    /// `dso_local`, or implied by local linkage or by visibility: no other module can pre-empt it.
    pub is_dso_local: bool,
    /// `unnamed_addr`: equal constants may share an address.
    pub has_unnamed_address: bool,
    /// In `llvm.used`: the linker must keep it.
    pub is_retained: bool,
    /// `!exclude`: its section stays out of the program.
    pub is_excluded: bool,
    /// `!absolute_symbol`: its address may be any number, null included.
    pub is_absolute: bool,
    /// `!associated`: the linker keeps it exactly as long as that symbol.
    pub associated: Option<SymbolId>,
    /// The alignment that code may rely on, whichever definition the linker picks; 0 when a function states none.
    pub alignment: u64,
    pub section: Option<Box<[u8]>>,
    pub comdat: Option<ComdatId>,
    /// A variable's own `code_model`.
    pub code_model: Option<CodeModel>,
    /// For a function, declared or defined.
    pub convention: ConventionNumber,
    pub function_flags: FunctionFlags,
    /// `allocsize`: the arguments whose product is the size of what the function returns.
    pub size_arguments: [Option<u8>; 2],
    /// `weak_odr` or `linkonce_odr`: whichever definition the linker takes does what this one does.
    pub is_odr: bool,
    /// `linkonce` or `linkonce_odr`: the definition may be left out if nothing here uses it.
    pub is_discardable: bool,
    /// In `llvm.compiler.used`, or named by assembly: it has uses that the optimiser cannot see.
    pub has_unseen_uses: bool,
    /// For an `available_externally` function, an internal one with its body. It is kept for the optimiser to inline,
    /// and for an `alwaysinline` function, whose calls go there since no other object need define it.
    pub local_copy: Option<SymbolId>,
    pub position: Position,
}

impl Symbol {
    pub fn is_local(&self) -> bool {
        matches!(self.linkage, Linkage::Private | Linkage::Internal)
    }

    pub fn is_defined(&self) -> bool {
        self.definition != Definition::Elsewhere
    }

    /// Under `x86_vectorcallcc`, a name that C++ has not mangled ends with the bytes of its parameters.
    pub fn decorate(&mut self, signature: &Signature, types: &Types) {
        if signature.convention == ConventionNumber::VECTORCALL
            && !self.name.starts_with(b"?")
            && !self.name.contains(&b'@')
        {
            let counted = signature.parameters.iter().filter(|it| !it.flags.contains(ParameterFlags::STRUCT_RETURN));
            let passed = counted.map(|it| if it.flags.contains(ParameterFlags::BY_VALUE) { it.pointee } else { it.ty });
            let bytes: u64 = passed.map(|ty| types.size(ty).next_multiple_of(8)).sum();
            self.name = [&*self.name, format!("@@{bytes}").as_bytes()].concat().into();
        }
    }

    pub fn display_name(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.name)
    }
}

/// The module's symbols, and the runtime functions that compiled code turns out to need.
#[derive(Debug, Default)]
pub struct Symbols {
    pub declared: IdVec<SymbolId, Symbol>,
    /// Numbered after the declared ones by whichever thread asks first, so their order must not reach the output.
    runtime: boxcar::Vec<Symbol>,
    runtime_by_name: Mutex<FxHashMap<Box<[u8]>, SymbolId>>,
}

impl Symbols {
    /// The symbol of a library function or variable: the module's own if it has one of that name.
    pub fn runtime(&self, name: &str, is_function: bool) -> SymbolId {
        let mut by_name = self.runtime_by_name.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(&known) = by_name.get(name.as_bytes()) {
            return known;
        }
        let is_it = |symbol: &Symbol| *symbol.name == *name.as_bytes() && symbol.linkage != Linkage::Private;
        let index = self.declared.iter().position(is_it).unwrap_or_else(|| {
            let symbol = Symbol { name: name.as_bytes().into(), is_function, alignment: 1, ..Symbol::default() };
            self.declared.len() + self.runtime.push(symbol)
        });
        by_name.insert(name.as_bytes().into(), SymbolId::new(index));
        SymbolId::new(index)
    }

    /// Must come before another symbol is declared, once anything has been compiled.
    pub fn forget_runtime(&mut self) {
        self.runtime.clear();
        self.runtime_by_name.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner).clear();
    }

    pub fn is_runtime(&self, id: SymbolId) -> bool {
        id.index() >= self.declared.len()
    }

    pub fn count(&self) -> usize {
        self.declared.len() + self.runtime.count()
    }
}

impl Index<SymbolId> for Symbols {
    type Output = Symbol;

    #[inline]
    fn index(&self, id: SymbolId) -> &Symbol {
        self.declared.get(id.index()).unwrap_or_else(|| &self.runtime[id.index() - self.declared.len()])
    }
}

/// What an address in data can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    Symbol(SymbolId),
    Label(LabelId),
}

/// `size` bytes at `offset` hold `target + addend`, less `relative_to` if there is one.
#[derive(Clone, Copy, Debug)]
pub struct DataRelocation {
    pub offset: u64,
    pub size: u8,
    pub target: Referent,
    pub relative_to: Option<Referent>,
    pub addend: i64,
}

/// An initializer, already laid out.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// The leading bytes; the rest, up to `size`, are zero.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub relocations: Vec<DataRelocation>,
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub symbol: SymbolId,
    pub data: Data,
    pub is_constant: bool,
    /// Our copy is placed at this alignment, if that is more than the symbol's.
    pub alignment: u64,
    /// For an array of integers, the size of each, so that strings can be merged; otherwise 0.
    pub character_size: u8,
    /// Its `!dbg` attachments.
    pub debug: Vec<NodeId>,
}

/// Everything about a defined function but its body.
#[derive(Clone, Debug, Default)]
pub struct FunctionHeader {
    pub symbol: SymbolId,
    pub signature: Signature,
    pub attributes: Attributes,
    pub personality: Option<SymbolId>,
    /// Lies just before the symbol.
    pub prefix: Option<Data>,
    /// Lies at the symbol, before the code.
    pub prologue: Option<Data>,
}

#[derive(Clone, Debug)]
pub struct Comdat {
    pub name: Box<[u8]>,
    pub selection: ComdatSelection,
}

/// Which of the groups of one name a linker keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComdatSelection {
    Any,
    /// Any, and it is an error if their bytes differ.
    ExactMatch,
    Largest,
    /// All.
    NoDeduplicate,
    /// Any, and it is an error if their sizes differ.
    SameSize,
}

impl ComdatSelection {
    pub const ALL: [ComdatSelection; 5] =
        [Self::Any, Self::ExactMatch, Self::Largest, Self::NoDeduplicate, Self::SameSize];

    pub fn keyword(self) -> &'static str {
        ["any", "exactmatch", "largest", "nodeduplicate", "samesize"][self as usize]
    }
}

/// An entry of `llvm.global_ctors` or `llvm.global_dtors`.
#[derive(Clone, Copy, Debug)]
pub struct Initializer {
    pub priority: u32,
    pub function: SymbolId,
    /// The entry is dropped along with this symbol's group.
    pub associated: Option<SymbolId>,
}

#[derive(Debug)]
pub struct Module {
    pub target: Target,
    pub source_filename: Option<Box<[u8]>>,
    pub types: Types,
    pub symbols: Symbols,
    pub functions: IdVec<FunctionId, FunctionHeader>,
    pub variables: IdVec<VariableId, Variable>,
    pub comdats: IdVec<ComdatId, Comdat>,
    /// The function that each label lies in.
    pub labels: IdVec<LabelId, FunctionId>,
    pub constructors: Vec<Initializer>,
    pub destructors: Vec<Initializer>,
    /// The functions to which a call that stays in the code is an error or a warning, with what to say.
    pub forbidden_callees: FxHashMap<SymbolId, (super::Request, std::sync::Arc<str>)>,
    /// The lines of `module asm`.
    pub assembly: Vec<(Position, Box<[u8]>)>,
    pub flags: ModuleFlags,
    /// The optimiser will run, so the readers keep facts for it and leave open what inlining may decide.
    pub keeps_facts: bool,
}

impl Module {
    /// Whether a symbol goes in the sections that may lie far from the code, where a platform has those. `None` for a
    /// variable that is defined elsewhere, and whose size would decide.
    pub fn is_large_data(&self, id: SymbolId, model: CodeModel) -> Option<bool> {
        const MEDIUM_THRESHOLD: u64 = 1 << 16;
        let symbol = match self.symbols[id].definition {
            Definition::Alias { target, .. } => &self.symbols[target],
            _ => &self.symbols[id],
        };
        let is_in = |section: &[u8], family: &[u8]| matches!(section.strip_prefix(family), Some([] | [b'.', ..]));
        let threshold = match (symbol.code_model, &symbol.section, model) {
            _ if symbol.is_function || symbol.thread_local.is_some() => return Some(false),
            (Some(own), ..) => return Some(own == CodeModel::Large),
            (_, Some(section), _) => {
                return Some([&b".lbss"[..], b".ldata", b".lrodata"].iter().any(|family| is_in(section, family)));
            }
            (.., CodeModel::Medium) => self.flags.large_data_threshold.unwrap_or(MEDIUM_THRESHOLD),
            (.., CodeModel::Large) => self.flags.large_data_threshold.unwrap_or(0),
            _ => return Some(false),
        };
        let Definition::Variable(variable) = symbol.definition else { return None };
        Some(self.variables[variable].data.size > threshold)
    }

    pub fn new(target: impl Into<Target>) -> Module {
        Module {
            target: target.into(),
            source_filename: None,
            types: Types::default(),
            symbols: Symbols::default(),
            functions: IdVec::default(),
            variables: IdVec::default(),
            comdats: IdVec::default(),
            labels: IdVec::default(),
            constructors: Vec::new(),
            destructors: Vec::new(),
            forbidden_callees: FxHashMap::default(),
            assembly: Vec::new(),
            flags: ModuleFlags::default(),
            keeps_facts: false,
        }
    }
}
