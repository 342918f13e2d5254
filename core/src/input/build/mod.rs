//! Builds a module through calls in place of text. The `objwright` crate exports the public types here.
//!
//! A builder drives the same constructor as the readers, and is checked by the same validator. It adds what a C front
//! end would: types with a layout, structs passed by value, and variables, which are stack slots until they are
//! promoted.

mod atomics;
mod blocks;
mod bodies;
mod calls;
mod classify;
mod debug;
mod exceptions;
mod finish;
mod function;
mod intrinsics;
mod memory;
mod operations;
mod placement;
mod pointers;
mod signature;
mod steps;
mod symbols;
mod types;
mod variables;
mod variadic;

use std::sync::atomic::{AtomicU64, Ordering};

pub use atomics::{Atomic, MemoryOrder};
pub use blocks::Block;
pub use bodies::{Input, input};
pub use debug::SourceFile;
pub use exceptions::{Exception, Handler};
pub use finish::FunctionBody;
pub use function::{FunctionBuilder, Value};
pub use operations::{Binary, Comparison, Conversion, Unary};
use rustc_hash::FxHashMap;
pub use signature::{Attribute, Convention, Fact, Role, Signature};
pub use symbols::{Data, Linkage, Symbol};
pub use types::{Record, Type};
pub use variables::Variable;

use super::construct::{self, TargetTable};
use crate::id::IdVec;
use crate::ir::{self, ComdatId, FunctionId, SymbolId};
use crate::triple::Target;

/// Declares a public enum whose variants are named after, and convert to, those of an enum of the IR.
macro_rules! subset {
    ($(#[$comment:meta])* $name:ident of $whole:ident { $($(#[$note:meta])* $variant:ident,)* }) => {
        $(#[$comment])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            fn widen(self) -> $whole {
                match self { $($name::$variant => $whole::$variant,)* }
            }
        }
    };
}
use subset;

/// Tells one module's or function's handles from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Owner(u64);

impl Owner {
    /// The owner of the scalar types.
    const EVERYONE: Owner = Owner(0);

    fn new() -> Owner {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Owner(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Functions and data that become one object. It prints as LLVM IR.
pub struct Module {
    owner: Owner,
    ir: ir::Module,
    context: construct::Context,
    layouts: Vec<types::Layout>,
    declarations: IdVec<SymbolId, symbols::Declaration>,
    names: FxHashMap<String, SymbolId>,
    comdats: FxHashMap<String, ComdatId>,
    functions: IdVec<FunctionId, finish::Defined>,
    debug: debug::Description,
    /// Lent to one function builder at a time.
    scratch: Option<Box<function::Scratch>>,
}

impl Module {
    pub(crate) fn for_target(target: Target, table: TargetTable) -> Module {
        let mut ir = ir::Module::new(target);
        // The level is not known until the module is compiled.
        ir.keeps_facts = true;
        Module {
            owner: Owner::new(),
            ir,
            context: construct::Context::new(table, true),
            layouts: Vec::new(),
            declarations: IdVec::default(),
            names: FxHashMap::default(),
            comdats: FxHashMap::default(),
            functions: IdVec::default(),
            debug: debug::Description::default(),
            scratch: None,
        }
    }

    /// The target that it was made for.
    pub fn target(&self) -> Target {
        self.ir.target
    }

    /// Sets one of the runtime's constants that [`Convention::HIPE`] needs, such as `P_NSP_LIMIT`.
    pub fn set_hipe_literal(&mut self, name: &str, value: i32) {
        self.ir.flags.hipe_literals.retain(|(known, _)| known != name);
        self.ir.flags.hipe_literals.push((name.into(), value.into()));
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Module").field("target", &self.ir.target).finish_non_exhaustive()
    }
}
