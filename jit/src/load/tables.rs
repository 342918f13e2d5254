//! What a linker would add for a module: words that hold addresses, and jumps to what a call cannot reach.

use objwright_core::image::FixupKind;
use rustc_hash::FxHashMap;

use crate::machine::{self, Sequence};
use crate::runtime::thread_local::{Descriptor, Variable};

/// What a field must be given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Address,
    /// The address, or that of a jump to it.
    Call,
    /// A word that holds the address.
    Pointer,
    Descriptor,
    Unsupported,
}

impl Need {
    pub fn of(kind: FixupKind) -> Need {
        use FixupKind::*;
        match kind {
            X86Call | A64Call | A64Jump | FunctionDistance => Need::Call,
            X86Got | X86RexGot | A64GotPage | A64GotLow => Need::Pointer,
            X86GeneralDynamic | A64DescriptorPage | A64DescriptorLoad | A64DescriptorAdd | A64DescriptorCall => {
                Need::Descriptor
            }
            _ if kind.is_direct() => Need::Address,
            _ => Need::Unsupported,
        }
    }

    pub fn table_bytes(self) -> usize {
        match self {
            Need::Pointer => 8,
            Need::Descriptor => size_of::<Descriptor>(),
            _ => 0,
        }
    }
}

pub struct Table {
    pub start: usize,
    pub bytes: Vec<u8>,
}

impl Table {
    fn append(&mut self, bytes: &[u8]) -> usize {
        self.bytes.extend_from_slice(bytes);
        self.start + self.bytes.len() - bytes.len()
    }
}

pub struct Tables {
    pub code: Table,
    pub words: Table,
    jumps: FxHashMap<usize, usize>,
    thunks: FxHashMap<usize, usize>,
    pointers: FxHashMap<usize, usize>,
    descriptors: FxHashMap<Variable, usize>,
}

impl Tables {
    pub fn new(code: usize, words: usize) -> Tables {
        Tables {
            code: Table { start: code, bytes: Vec::new() },
            words: Table { start: words, bytes: Vec::new() },
            jumps: FxHashMap::default(),
            thunks: FxHashMap::default(),
            pointers: FxHashMap::default(),
            descriptors: FxHashMap::default(),
        }
    }

    pub fn jump_to(&mut self, target: usize) -> usize {
        *self.jumps.entry(target).or_insert_with(|| self.code.append(&machine::far_jump(target)))
    }

    /// A function that calls `target` with the module's handle as its fourth argument.
    pub fn thunk_to(&mut self, target: usize, handle: usize) -> usize {
        let code: [Sequence; 2] = [machine::set_fourth_argument(handle), machine::far_jump(target)];
        *self.thunks.entry(target).or_insert_with(|| self.code.append(code.as_flattened()))
    }

    pub fn pointer_to(&mut self, target: usize) -> usize {
        *self.pointers.entry(target).or_insert_with(|| self.words.append(&target.to_ne_bytes()))
    }

    pub fn descriptor_of(&mut self, variable: Variable) -> usize {
        *self.descriptors.entry(variable).or_insert_with(|| self.words.append(&Descriptor::bytes_for(variable)))
    }
}
