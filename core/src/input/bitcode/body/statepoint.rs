//! Reads `gc.statepoint`, which takes a function type and operand bundles, and gives a token.

use super::call::Head;
use super::{Body, Fields};
use crate::error::{Error, Result};
use crate::input::construct::Statepoint;
use crate::ir::{Instruction, Type};

impl Body<'_> {
    /// Reads from the arguments on, and leaves the call to be placed.
    #[cold]
    pub(super) fn statepoint(&mut self, head: &Head, fields: &mut Fields) -> Result<Instruction> {
        let untyped = || Error::unsupported("a statepoint needs the `elementtype` of a function that is not variadic");
        let result = head.attributes.callee_result.ok_or_else(untyped)?;
        let mut statepoint = Statepoint { convention: head.call.convention, result, ..Statepoint::default() };
        let (mut places, mut named) = (head.attributes.places(), head.ty.parameters.iter());
        places.take(head.ty.result);
        while !fields.is_empty() {
            let value = match named.next() {
                Some(&ty) if ty == Type::OPAQUE => return Err(Error::new("a statepoint cannot take a token")),
                Some(&ty) => self.operand(fields.next()?, ty)?,
                None => self.typed_operand(fields)?,
            };
            statepoint.operands.push((places.take(self.ir.type_of(value)).0, value));
        }
        for bundle in std::mem::take(&mut self.bundles) {
            let values = match self.bundle_tag(&bundle) {
                b"deopt" => &mut statepoint.recorded,
                b"gc-live" => &mut statepoint.live,
                tag => return Err(self.ir.refuse_bundle(tag)),
            };
            let mut fields = Fields(&bundle[1..]);
            while !fields.is_empty() {
                values.push(self.typed_operand(&mut fields)?);
            }
        }

        self.ir.statepoint(statepoint)
    }
}
