//! The parts of a function with inline assembly that only the assembler can fill in.

use std::fmt::Debug;
use std::sync::Arc;

use super::{CompiledFunction, Unwind};
use crate::ir::Source;

#[derive(Clone, Debug)]
pub struct Hole {
    pub offset: u32,
    /// The bytes that stand in for it. There are some, so that every offset is clearly before or after it.
    pub room: u32,
    pub filling: Filling,
}

#[derive(Clone, Debug)]
pub enum Filling {
    Assembly {
        text: String,
        intel_syntax: bool,
        source: Source,
    },
    Branch {
        target: u32,
        form: Arc<dyn BranchForm>,
    },
    /// Up to a multiple of this.
    Padding(u32),
}

/// A distance runs from the start of the branch to its target.
pub trait BranchForm: Debug + Send + Sync {
    /// The size of the shortest form that reaches, if any does.
    fn size(&self, distance: i64) -> Option<u32>;
    /// Appends exactly `size` bytes.
    fn write(&self, code: &mut Vec<u8>, distance: i64, size: u32);
}

impl CompiledFunction {
    /// Changes every offset in the code, as filling the holes does.
    pub fn move_offsets(&mut self, moved: impl Fn(u32) -> u32) {
        // Every field is named, so that a new one is not forgotten.
        let CompiledFunction {
            relocations,
            jump_tables,
            labels,
            unwind: Unwind { prologue, rows, saves: _, traits: _, inline_rules: _ },
            call_sites,
            foreign_calls,
            second_returns,
            stack_maps,
            pointer_map,
            debug,
            padding,
            thunk: _,
            code: _,
            holes: _,
            alignment: _,
            constants: _,
            exceptions: _,
            frame: _,
        } = self;
        let move_all =
            |offsets: &mut dyn Iterator<Item = &mut u32>| offsets.for_each(|offset| *offset = moved(*offset));
        move_all(&mut relocations.iter_mut().map(|it| &mut it.offset));
        move_all(&mut jump_tables.iter_mut().flatten());
        move_all(&mut labels.iter_mut().map(|it| &mut it.1));
        move_all(&mut prologue.iter_mut().map(|it| &mut it.0));
        move_all(&mut rows.iter_mut().map(|it| &mut it.0));
        move_all(&mut call_sites.iter_mut().flat_map(|it| [&mut it.start, &mut it.end, &mut it.landing_pad]));
        move_all(&mut foreign_calls.iter_mut().map(|it| &mut it.return_offset));
        move_all(&mut second_returns.iter_mut());
        move_all(&mut stack_maps.iter_mut().map(|it| &mut it.offset));
        move_all(&mut pointer_map.iter_mut().flat_map(|map| &mut map.sites).map(|it| &mut it.return_offset));
        move_all(&mut padding.iter_mut().map(|it| &mut it.offset));
        if let Some(description) = debug {
            description.move_offsets(&moved);
        }
    }
}
