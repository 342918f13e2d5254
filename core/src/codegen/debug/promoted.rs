//! Turns the records that put variables in slots into records of their values, when those slots are promoted.

use crate::id::Span;
use crate::ir::Origin;
use crate::ir::debug::{DebugInfo, Fragment, NodeId, Record, RecordKind, RecordOperand};
use crate::ir::{Function, Opcode, Slot, Value};

/// The variables of the slots that are being promoted.
#[derive(Default)]
pub struct Promoted {
    /// Each slot with the record of what it holds, sorted.
    homes: Vec<(Slot, Record)>,
    parts: Vec<(Slot, Slot, Fragment)>,
}

impl Promoted {
    /// Bytes `start..end` of `whole` now lie in `part`. Call it in rising order of `whole`, before `begin`.
    pub fn split(&mut self, whole: Slot, part: Slot, start: u32, end: u32) {
        self.parts.push((whole, part, Fragment { start: 8 * start, end: 8 * end }));
    }

    /// `bytes_promoted` gives the bytes at a slot's start that are to become a value.
    pub fn begin(&mut self, function: &mut Function, bytes_promoted: impl Fn(Slot) -> Option<u32>) {
        self.homes.clear();
        for index in 0..function.debug.records.len() {
            let record = function.debug.records[index];
            let Some(slot) = home_of(function, &record) else { continue };
            let from_first = &self.parts[self.parts.partition_point(|part| part.0 < slot)..];
            let parts = from_first.iter().take_while(|part| part.0 == slot).map(|part| (part.1, part.2));
            let whole = bytes_promoted(slot).map(|bytes| match u64::from(bytes) < function.slots[slot].size {
                true => (slot, Fragment { start: 0, end: 8 * bytes }),
                false => (slot, Fragment::WHOLE),
            });
            for (slot, fragment) in parts.chain(whole) {
                self.homes.push((slot, Record { kind: RecordKind::Part(fragment), ..record }));
                function.debug.records[index].kind = RecordKind::Mention;
            }
        }
        self.homes.sort_by_key(|home| home.0);
        self.parts.clear();
    }

    /// The slot holds `value` from `origin` on.
    #[inline]
    pub fn assign(&self, debug: &mut DebugInfo, slot: Slot, value: Value, origin: Origin) {
        let from_first = &self.homes[self.homes.partition_point(|home| home.0 < slot)..];
        for &(_, record) in from_first.iter().take_while(|home| home.0 == slot) {
            let operands = Span::append(&mut debug.operands, [RecordOperand::Value(value)]);
            debug.records.push(Record { origin, operands, ..record });
        }
    }

    pub fn finish(&self, debug: &mut DebugInfo) {
        if !self.homes.is_empty() {
            debug.records.sort_by_key(|record| record.origin);
        }
    }
}

/// The slot at whose start the record puts a whole variable.
fn home_of(function: &Function, record: &Record) -> Option<Slot> {
    let [RecordOperand::Value(address)] = function.debug.operands[record.operands.range()] else { return None };
    let address = &function[function.resolved(address)];
    let is_plain = record.kind == RecordKind::Address && record.expression == NodeId::NONE;
    (is_plain && address.opcode == Opcode::SlotAddress && address.offset() == 0).then(|| address.slot())
}
