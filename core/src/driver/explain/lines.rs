//! Finds the line of the input that an instruction comes from.

use crate::codegen::machine;
use crate::driver::{Input, Memory};
use crate::error::Position;
use crate::ir::{Function, Value};

/// Where each line of a text ends. Bitcode has no lines.
pub struct LineIndex(Option<Vec<Position>>);

impl LineIndex {
    /// `text` is what `input` was read from.
    pub fn new(input: &Input, text: &[u8]) -> LineIndex {
        if let Input::Text(_) = input { LineIndex::of_text(text) } else { LineIndex(None) }
    }

    pub(super) fn of_text(text: &[u8]) -> LineIndex {
        LineIndex(Some(memchr::memchr_iter(b'\n', text).map(|offset| offset as Position).collect()))
    }

    /// Counts from 1. An instruction that stands for nothing in the input has position 0, and no line.
    pub(super) fn line_of(&self, position: Position) -> Option<u32> {
        let ends = self.0.as_ref()?;
        (position != 0).then(|| ends.partition_point(|&end| end < position) as u32 + 1)
    }

    pub(super) fn of_value(&self, function: &Function, value: Value) -> Option<u32> {
        self.line_of(function.origins.position(function[value].origin))
    }

    pub(super) fn of_instruction(&self, memory: &Memory, instruction: &machine::Instruction) -> Option<u32> {
        self.line_of(memory.function.origins.position(instruction.origin))
    }
}
