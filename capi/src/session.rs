//! A module that C is building, and the tables that turn its handles into the builder's.

use std::collections::HashMap;
use std::ffi::c_char;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use objwright::build::{
    Atomic, Attribute, Binary, Block, Comparison, Conversion, Data, Fact, FunctionBuilder, Linkage, MemoryOrder,
    Module, Record, Role, Signature, SourceFile, Symbol, Type, Unary, Value, Variable,
};

use crate::choices::Choice;
use crate::errors::{Failure, Result, guarded};
use crate::raw::{Handle, List, Named, Pair, string};
use crate::registry;

pub type Shared = Mutex<Session>;

impl Named for Shared {
    const NAME: &str = "ow_module";
}

pub struct Session {
    /// From a box. While there is a `function`, it is reached only through that.
    module: NonNull<Module>,
    function: Option<FunctionBuilder<'static>>,
    /// The first. Later steps do nothing.
    failure: Option<Failure>,
    tables: Tables,
    /// So that equal types have equal handles.
    known_types: HashMap<Type, Handle<Type>>,
}

// SAFETY: the pointer owns the module as a box would, and the assertion shows that the rest can be sent.
unsafe impl Send for Session {}
const _: fn(Module, FunctionBuilder<'static>) -> Box<dyn Send> = |module, function| Box::new((module, function));

impl Session {
    pub fn new(module: Module) -> Session {
        let module = NonNull::from(Box::leak(Box::new(module)));
        Session { module, function: None, failure: None, tables: Tables::default(), known_types: HashMap::new() }
    }

    pub fn module(&mut self) -> Result<&mut Module> {
        match &mut self.function {
            Some(function) => Ok(function.module()),
            // SAFETY: no function borrows it.
            None => Ok(unsafe { self.module.as_mut() }),
        }
    }

    pub fn function(&mut self) -> Result<&mut FunctionBuilder<'static>> {
        self.function.as_mut().ok_or_else(|| Failure::misuse("no function has been begun"))
    }

    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn finished_module(&mut self) -> Result<&mut Module> {
        self.check()?;
        match self.function {
            Some(_) => Err(Failure::misuse("a function has been begun and not finished")),
            None => self.module(),
        }
    }

    pub fn begin(&mut self, function: Symbol) -> Result<()> {
        self.finished_module()?;
        // SAFETY: nothing else borrows the module, and the builder is dropped before it.
        self.function = Some(unsafe { self.module.as_mut() }.define_function(function)?);
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.check()?;
        self.function()?;
        self.tables.values.renew();
        self.tables.blocks.renew();
        self.tables.variables.renew();
        Ok(self.function.take().map_or(Ok(()), FunctionBuilder::finish)?)
    }

    /// Keeps the failure of `work`, or its panic.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        self.check()?;
        guarded(|| work(self)).inspect_err(|failure| self.failure = Some(failure.clone()))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.function = None;
        // SAFETY: it came from a box, and nothing borrows it now.
        drop(unsafe { Box::from_raw(self.module.as_ptr()) });
    }
}

pub fn with_session<T>(module: Handle<Shared>, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    work(&mut registry::get(module)?.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn step<T: Product>(module: Handle<Shared>, name: &str, work: impl FnOnce(&mut Session) -> Result<T>) -> T::Raw {
    let named = |session: &mut Session| Ok(work(session).map_err(|failure| failure.within(name))?.give(session));
    with_session(module, |session| session.attempt(named)).unwrap_or_default()
}

/// A handle is the table's serial number in the high half, and an index in the low.
struct Table<T> {
    serial: u32,
    items: Vec<T>,
}

fn next_serial() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed).max(1)
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { serial: next_serial(), items: Vec::new() }
    }
}

impl<T: Clone + Named> Table<T> {
    /// Makes every handle stale.
    fn renew(&mut self) {
        self.serial = next_serial();
        self.items.clear();
    }

    fn push(&mut self, item: T) -> Handle<T> {
        self.items.push(item);
        Handle::new(u64::from(self.serial) << 32 | (self.items.len() as u64 - 1))
    }

    fn get(&self, handle: Handle<T>) -> Result<T> {
        let item = self.items.get(handle.id as u32 as usize).filter(|_| handle.id >> 32 == self.serial.into());
        item.cloned().ok_or_else(|| handle.invalid())
    }
}

/// What a step can take.
pub trait Argument: Sized {
    type Raw: Copy;

    /// # Safety
    /// Pointers in `raw` must be null or valid.
    unsafe fn read(raw: Self::Raw, session: &Session) -> Result<Self>;
}

/// What a step can give. After a failure C gets the default.
pub trait Product {
    type Raw: Default;

    fn give(self, session: &mut Session) -> Self::Raw;
}

macro_rules! handles {
    ($($table:ident: $ty:ident as $name:literal,)*) => {
        #[derive(Default)]
        struct Tables {
            $($table: Table<$ty>,)*
        }

        pub const HANDLES: &[&str] = &[$($name),*];

        $(impl Named for $ty {
            const NAME: &str = $name;
        }

        impl Argument for $ty {
            type Raw = Handle<$ty>;

            unsafe fn read(raw: Self::Raw, session: &Session) -> Result<Self> {
                session.tables.$table.get(raw)
            }
        })*
    };
}

handles! {
    types: Type as "ow_type",
    symbols: Symbol as "ow_symbol",
    signatures: Signature as "ow_signature",
    records: Record as "ow_record",
    data: Data as "ow_data",
    files: SourceFile as "ow_source_file",
    values: Value as "ow_value",
    blocks: Block as "ow_block",
    variables: Variable as "ow_variable",
}

macro_rules! products {
    ($($table:ident: $ty:ident),*) => {
        $(impl Product for $ty {
            type Raw = Handle<$ty>;

            fn give(self, session: &mut Session) -> Self::Raw {
                session.tables.$table.push(self)
            }
        })*
    };
}

products!(symbols: Symbol, signatures: Signature, records: Record, data: Data, files: SourceFile);
products!(values: Value, blocks: Block, variables: Variable);

impl Product for Type {
    type Raw = Handle<Type>;

    fn give(self, session: &mut Session) -> Self::Raw {
        *session.known_types.entry(self).or_insert_with(|| session.tables.types.push(self))
    }
}

impl<T: Product> Product for Option<T> {
    type Raw = T::Raw;

    fn give(self, session: &mut Session) -> Self::Raw {
        self.map(|product| product.give(session)).unwrap_or_default()
    }
}

impl<T: Product> Product for (T, T) {
    type Raw = Pair<T::Raw>;

    fn give(self, session: &mut Session) -> Self::Raw {
        Pair(self.0.give(session), self.1.give(session))
    }
}

macro_rules! plain {
    (arguments $($argument:ty),*; products $($product:ty),*; choices $($choice:ty),*) => {
        $(impl Argument for $argument {
            type Raw = $argument;

            unsafe fn read(raw: Self::Raw, _: &Session) -> Result<Self> {
                Ok(raw)
            }
        })*
        $(impl Product for $product {
            type Raw = $product;

            fn give(self, _: &mut Session) -> Self::Raw {
                self
            }
        })*
        $(impl Argument for $choice {
            type Raw = Choice<$choice>;

            unsafe fn read(raw: Self::Raw, _: &Session) -> Result<Self> {
                raw.member()
            }
        })*
    };
}

plain! {
    arguments bool, u8, u16, u32, u64, i64, f32, f64, Choice<Type>;
    products (), bool, u64;
    choices Atomic, Attribute, Binary, Comparison, Conversion, Fact, Linkage, MemoryOrder, Role, Unary
}

impl Argument for String {
    type Raw = *const c_char;

    unsafe fn read(raw: Self::Raw, _: &Session) -> Result<Self> {
        // SAFETY: as the caller promises.
        Ok(unsafe { string(raw) }?.into())
    }
}

impl<T: Argument> Argument for Vec<T> {
    type Raw = List<T::Raw>;

    unsafe fn read(raw: Self::Raw, session: &Session) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { raw.as_slice()?.iter().map(|&item| T::read(item, session)).collect() }
    }
}

impl<T: Argument<Raw = Handle<T>>> Argument for Option<T> {
    type Raw = Handle<T>;

    unsafe fn read(raw: Self::Raw, session: &Session) -> Result<Self> {
        // SAFETY: a handle holds no pointer.
        (raw.id != 0).then(|| unsafe { T::read(raw, session) }).transpose()
    }
}

/// The items of two lists that belong together.
pub fn zipped<A, B>(first: impl ExactSizeIterator<Item = A>, second: Vec<B>) -> Result<Vec<(A, B)>> {
    if first.len() != second.len() {
        return Err(Failure::misuse("the two lists differ in length"));
    }
    Ok(first.zip(second).collect())
}
