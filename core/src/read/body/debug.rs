//! Variable locations, which LLVM 19 writes as records and earlier versions as calls.

use super::Body;
use crate::error::Result;
use crate::read::intrinsics::DebugRecord;

impl Body<'_> {
    /// Reads `#dbg_kind(…)`.
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let position = self.position();
        self.at += 1;
        let kind = self.word().strip_prefix(b"dbg_").and_then(DebugRecord::from_name);
        let kind = kind.ok_or_else(|| self.token_error(position, "is not a debug record"))?;
        self.debug_operands(kind)
    }

    /// Reads the parentheses of a record, or of a call to `llvm.dbg.kind`, where each operand has `metadata` before it
    /// and the location follows as the call's `!dbg`.
    pub(super) fn debug_operands(&mut self, _kind: DebugRecord) -> Result<()> {
        if self.peek() == b'(' { self.skip_group().map(drop) } else { self.expect(b'(') }
    }
}
