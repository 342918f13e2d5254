//! What a function's text says of its source: where each instruction comes from, and what its variables hold.

use super::source_blocks::{SourceBlocks, is_dead};
use super::{Fragment, NodeId};
use crate::id::Span;
use crate::ir::Origin;
use crate::ir::{Block, Function, Slot, SymbolId, Value};

/// A store that was merged from or copied to more places than this leaves its variable without a value.
const MOST_LINKED_STORES: usize = 16;

/// Debug information lies beside the code, keyed by origin, so that it cannot change the code.
#[derive(Clone, Debug, Default)]
pub struct DebugInfo {
    /// None for a function without debug information.
    pub subprogram: NodeId,
    /// In rising order of origin.
    pub records: Vec<Record>,
    pub operands: Vec<RecordOperand>,
    /// The `!DIAssignID` attachments.
    pub linked_stores: Vec<(NodeId, Origin)>,
    /// Addresses that a slot holds from their definitions on.
    pub kept_addresses: Vec<(Value, Slot)>,
    pub source_blocks: SourceBlocks,
}

/// Takes effect before the first instruction of its block that has a later origin.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub kind: RecordKind,
    /// As the function was read. Once [`settle`] has run, only the origin counts.
    pub block: Block,
    pub origin: Origin,
    /// A `DILocalVariable` or `DILabel`.
    pub subject: NodeId,
    /// A `DILocation`; if none, [`settle`] takes the attachment at `origin`.
    pub location: NodeId,
    /// A `DIExpression`, or none for an empty one.
    pub expression: NodeId,
    /// In `DebugInfo::operands`.
    pub operands: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// The expression gives the variable's value.
    Value,
    /// The expression gives the variable's address.
    Address,
    /// Both, of which [`settle`] picks one. The last operand and `address` give the address.
    Assignment {
        store: NodeId,
        address: NodeId,
    },
    /// `address` gives the address, and the expression only says which part of the variable lies there.
    Stored {
        address: NodeId,
    },
    /// The one operand is the value of this part of the variable.
    Part(Fragment),
    /// Says only that the variable exists.
    Mention,
    Label,
}

impl RecordKind {
    pub fn is_address(self) -> bool {
        matches!(self, RecordKind::Address | RecordKind::Stored { .. })
    }
}

/// None of these is a use, and the constants are not values of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordOperand {
    Value(Value),
    Number { words: [u64; 2], bits: u32 },
    Symbol(SymbolId),
    Undefined,
}

impl DebugInfo {
    pub fn clear(&mut self) {
        self.subprogram = NodeId::NONE;
        self.records.clear();
        self.operands.clear();
        self.linked_stores.clear();
        self.kept_addresses.clear();
        self.source_blocks.clear();
    }

    /// A variable is in memory once the store that assigns it has run. If the optimiser has removed that store or
    /// moved it further on, the variable is the value until then.
    fn settle_assignments(&mut self) {
        self.linked_stores.sort_unstable();
        let count = self.records.len();
        for index in 0..count {
            let record = self.records[index];
            let RecordKind::Assignment { store, address } = record.kind else { continue };
            let last = record.operands.end - 1;
            let operands = Span { start: last, end: last + 1 };
            let stored = Record { kind: RecordKind::Stored { address }, operands, ..record };
            let value = Record { kind: RecordKind::Value, operands: Span { end: last, ..record.operands }, ..record };
            let from_first = &self.linked_stores[self.linked_stores.partition_point(|link| link.0 < store)..];
            let has_address = self.operands[last as usize] != RecordOperand::Undefined;
            let stores = &from_first[..from_first.partition_point(|link| link.0 == store && has_address)];
            self.records[index] = match stores {
                [(_, first), ..] if *first < record.origin => stored,
                _ if stores.len() > MOST_LINKED_STORES => Record { operands: Span::default(), ..value },
                _ => {
                    let after = |&(_, at): &(NodeId, Origin)| Record { origin: Origin(at.0 + 1), ..stored };
                    self.records.extend(stores.iter().map(after));
                    value
                }
            };
        }
        if self.records.len() > count {
            // One that follows a store comes before any other that precedes the next instruction.
            self.records.rotate_left(count);
            self.records.sort_by_key(|record| record.origin);
        }
    }
}

/// Completes the records of a function that has just been read, and drops those that never take effect.
pub fn settle(function: &mut Function) {
    if function.debug.records.is_empty() {
        return;
    }
    let mut debug = std::mem::take(&mut function.debug);
    debug.records.retain_mut(|record| {
        if record.location == NodeId::NONE {
            record.location = function.origins.sources[record.origin].location;
        }
        !is_dead(function, record.block) && record.subject != NodeId::NONE && record.location != NodeId::NONE
    });
    debug.source_blocks.note(function);
    debug.settle_assignments();
    function.debug = debug;
}
