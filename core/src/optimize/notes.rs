//! Debug records as instructions, so that they keep their places while code moves.
//!
//! A `Note` uses no value and costs nothing. No decision may depend on one, which keeps the code the same with and
//! without debug information.

use crate::id::Span;
use crate::ir::debug::{Record, RecordKind, RecordOperand};
use crate::ir::{Block, Cursor, Function, Instruction, Opcode, Origin, Value};

/// Gives each record a note where it takes effect.
pub fn place(function: &mut Function) {
    if function.debug.records.is_empty() {
        return;
    }
    let end_of = |block: Block| (function[function.terminator(block)].origin, block);
    let mut ends: Vec<(Origin, Block)> = function.blocks.ids().map(end_of).collect();
    ends.sort_unstable();
    let block_of = |record: &Record| match record.kind {
        // It follows a store, which may lie in another block than the record that it was made from.
        RecordKind::Stored { .. } => ends.get(ends.partition_point(|end| end.0 < record.origin)).map(|end| end.1),
        _ => Some(record.block),
    };
    let records = function.debug.records.iter().enumerate();
    let mut waiting: Vec<(Block, usize)> = records.filter_map(|(entry, it)| Some((block_of(it)?, entry))).collect();
    waiting.sort_unstable();
    let mut cursor = Cursor::new(function);
    for mut group in waiting.chunk_by(|first, second| first.0 == second.0) {
        let old = cursor.restart(group[0].0);
        for index in old.range() {
            let value = cursor.function.order[index];
            while let [(_, entry), rest @ ..] = group
                && let origin = cursor.function.debug.records[*entry].origin
                && (origin <= cursor.function[value].origin || index + 1 == old.end as usize)
            {
                cursor.origin = origin;
                cursor.add(Instruction::bare(Opcode::Note).with_entry(*entry));
                group = rest;
            }
            cursor.place(value);
        }
    }
}

/// Takes the notes out of a function that has just been compacted, whose records are therefore in order.
pub fn remove(function: &mut Function) {
    if function.debug.records.is_empty() {
        return;
    }
    for block in function.blocks.ids() {
        crate::ir::edit::retain(function, block, |function, value| {
            let note = function[value];
            if note.opcode == Opcode::Note {
                let record = &mut function.debug.records[note.entry()];
                (record.block, record.origin) = (block, note.origin);
                function.set(value, Instruction::undefined(note.ty));
            }
            note.opcode != Opcode::Note
        });
    }
    crate::ir::debug::settle(function);
}

#[inline]
pub fn record_of(function: &Function, note: Value) -> Record {
    function.debug.records[function[note].entry()]
}

/// A note, yet to be placed, that says what `record` does, of other operands.
pub fn create(function: &mut Function, record: Record, operands: &[RecordOperand]) -> Value {
    let operands = Span::append(&mut function.debug.operands, operands.iter().copied());
    function.debug.records.push(Record { operands, ..record });
    let note = Instruction::bare(Opcode::Note).with_entry(function.debug.records.len() - 1);
    function.create(note.at(record.origin))
}

/// What stands for `note` at a place that other paths reach too: there, its variable has no known value.
pub fn weakened(function: &mut Function, note: Value) -> Value {
    let record = Record { origin: function[note].origin, ..record_of(function, note) };
    match record.kind {
        RecordKind::Address => {
            let operands = function.debug.operands[record.operands.range()].to_vec();
            create(function, record, &operands)
        }
        _ => create(function, record, &[]),
    }
}
