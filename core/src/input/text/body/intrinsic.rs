//! Reads calls to intrinsics.

use super::Body;
use crate::error::{Position, Result};
use crate::input::construct::{AttributeSet, Intrinsic, IntrinsicCall, MetadataOperand, Tuples};
use crate::ir::{Flags, Parameter, Type, Value};

impl<'a> Body<'a> {
    /// Reads a call from its arguments on. `position` is its callee's.
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        result: Type,
        math: Flags,
        position: Position,
    ) -> Result<Value> {
        let refusal = |body: &Self| intrinsic.refusal(&body.name_at(position)).or_at(position);
        let mut call = IntrinsicCall { result, math, ..IntrinsicCall::default() };
        match intrinsic {
            Intrinsic::Unknown => return Err(refusal(self)),
            Intrinsic::Debug(kind) => self.debug_operands(kind)?,
            _ => self.intrinsic_arguments(&mut call)?,
        }
        if intrinsic.reads_attributes() {
            let mut attributes = AttributeSet::default();
            while self.attribute_or_group(&mut attributes)? {}
            self.refuse_bundles()?;
            let call = IntrinsicCall { attributes: Some(&attributes), ..call };
            return self.ir.intrinsic(intrinsic, &call).ok_or_else(|| refusal(self));
        }
        self.call_attributes()?;
        if matches!(intrinsic, Intrinsic::Nothing) && self.peek() == b'[' {
            // What `llvm.assume` promises.
            self.skip_group()?;
        }
        self.refuse_bundles()?;
        self.ir.intrinsic(intrinsic, &call).ok_or_else(|| refusal(self))
    }

    fn intrinsic_arguments(&mut self, call: &mut IntrinsicCall<'a>) -> Result<()> {
        self.expect(b'(')?;
        let mut has_more = self.peek() != b')';
        while has_more {
            if self.eat_word("metadata") {
                call.string = call.string.or(self.metadata_argument()?);
            } else if self.peek() == b't' && self.eat_word("token") {
                if self.peek() != b'%' {
                    return Err(self.expected("the token of a statepoint"));
                }
                call.push(self.operand(Type::OPAQUE)?, Type::OPAQUE, 1);
            } else {
                let ty = self.sized_type()?;
                if let Some(segment) = self.pointed_segment() {
                    call.segments[call.values.len().min(1)] = Some(segment);
                }
                let alignment = self.parameter_attributes(&mut Parameter::new(ty))?;
                call.push(self.operand(ty)?, ty, alignment);
            }
            has_more = self.eat(b',');
        }
        self.expect(b')')
    }

    /// Returns the first string in it.
    fn metadata_argument(&mut self) -> Result<Option<&'a [u8]>> {
        if self.peek() != b'!' {
            return self.typed_operand().map(|_| None);
        } else if self.peek_second() == b'"' {
            self.at += 1;
            return self.raw_string().map(Some);
        }
        let node = self.node()?;
        Ok(self.source.tuple(node)?.0.into_iter().find_map(MetadataOperand::string))
    }
}
