//! Reads LLVM's bitcode, versions 13 to 22.
//!
//! [`read_module`] reads the module's own tables, and passes over function bodies by their lengths. Bodies are read
//! later, on any thread; a metadata node is decoded only when something asks. What it all means is in `construct`, and
//! things are handed to it in the order of the text, so that both forms of a module give the same object.
//!
//! A position is an offset in bits. [`Source::locate`] puts it into words.

mod attributes;
mod body;
mod constants;
mod data;
mod globals;
mod locate;
mod metadata;
mod nodes;
mod outline;
mod stream;
mod types;

use rustc_hash::FxHashMap;

pub use self::body::Scratch;
use self::constants::Constants;
use self::metadata::{BodyId, Metadata};
use self::stream::{Extent, Stream};
use super::construct::{Context, Intrinsic, TargetTables};
use crate::error::{Error, Position, Result};
use crate::id::IdVec;
use crate::ir::debug::NodeId;
use crate::ir::{FunctionId, LabelId, Module, SymbolId};
use crate::options::{Architecture, Options};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
/// Positions count bits in 32.
const MAX_SIZE: usize = (1 << 29) - 1;

/// A module's bitcode, with an index of the parts that [`read_module`] left unread.
#[derive(Default)]
pub struct Source<'t> {
    stream: Stream<'t>,
    context: Context,
    types: types::TypeTable,
    attributes: attributes::Lists,
    /// The global values, then the module's constants.
    constants: Constants,
    /// The record and the name of each global value.
    globals: Vec<(Position, &'t [u8])>,
    intrinsics: Vec<Intrinsic>,
    /// In a module with pointers into segments: the type of each function, by the number of its value.
    function_types: FxHashMap<u32, u64>,
    bundle_tags: Vec<Vec<u8>>,
    metadata: Metadata,
    /// Each with the number of its function's value.
    blocks: IdVec<BodyId, (Extent, u32)>,
    bodies: IdVec<FunctionId, Body>,
    /// By function and block.
    labels: FxHashMap<(SymbolId, u32), LabelId>,
}

struct Body {
    id: BodyId,
    /// The blocks whose addresses are taken.
    labels: Vec<(LabelId, u32)>,
    /// None unless the module's metadata gives it, and not the function's.
    subprogram: NodeId,
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// Reads everything but function bodies and metadata nodes. Its errors are already located.
pub fn read_module<'t>(bytes: &'t [u8], options: &Options, targets: TargetTables) -> Result<(Module, Source<'t>)> {
    let mut source = Source { stream: Stream::new(unwrap(bytes)?), ..Source::default() };
    let mut module = Module::new(Architecture::X86_64);
    match source.read(&mut module, options, targets) {
        Ok(()) => Ok((module, source)),
        Err(error) => Err(source.locate(error)),
    }
}

fn unwrap(mut bytes: &[u8]) -> Result<&[u8]> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        let field = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let wrapped = field(8).zip(field(12)).and_then(|(offset, size)| bytes.get(offset..offset + size));
        bytes = wrapped.unwrap_or_default();
    }
    if !bytes.starts_with(MAGIC) {
        return Err(Error::new("the bitcode is damaged: its wrapper does not lead to a module"));
    }
    if bytes.len() > MAX_SIZE {
        return Err(Error::limit("this bitcode is larger than the limit of 512 MiB: split the module"));
    }
    Ok(bytes)
}

impl Source<'_> {
    /// About how long the body's text would be, which is a byte for each bit.
    pub fn body_size(&self, id: FunctionId) -> usize {
        let (extent, _) = self.blocks[self.bodies[id].id];
        (extent.end - extent.start) as usize
    }
}

/// Bounds the work on things that the file defines once and may use many times over, such as constants that are
/// built from each other.
struct Budget {
    base: u64,
    left: u64,
}

impl Budget {
    const PER_BYTE: u64 = 32;

    fn for_module(bytes: usize) -> Budget {
        Budget::new(1 << 23, bytes)
    }

    fn for_function(bytes: usize) -> Budget {
        Budget::new(1 << 18, bytes)
    }

    fn new(base: u64, bytes: usize) -> Budget {
        Budget { base, left: base + Self::PER_BYTE * bytes as u64 }
    }

    #[inline]
    fn spend(&mut self, steps: usize) -> Result<()> {
        self.left = self.left.checked_sub(steps as u64).ok_or_else(|| self.exhausted())?;
        Ok(())
    }

    #[cold]
    fn exhausted(&self) -> Error {
        let limit = format!("{} parts, and {} for each byte of bitcode", self.base, Self::PER_BYTE);
        Error::limit(format!("written out, the constants, names and signatures here pass the limit of {limit}"))
    }
}
