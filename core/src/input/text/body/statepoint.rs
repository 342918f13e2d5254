//! Reads `gc.statepoint`, which takes a function type and operand bundles, and gives a token.

use super::Body;
use crate::error::Result;
use crate::input::construct::Statepoint;
use crate::ir::{ConventionNumber, Instruction, Parameter, Type, Value};

impl Body<'_> {
    /// Reads from the arguments on, and leaves the call to be placed.
    #[cold]
    pub(super) fn statepoint(&mut self, convention: ConventionNumber) -> Result<Instruction> {
        let mut statepoint = Statepoint { convention, ..Statepoint::default() };
        self.list(|body| {
            let mut parameter = Parameter::new(body.sized_type()?);
            if statepoint.operands.len() == 2 {
                statepoint.result = body.callee_result()?;
            }
            body.parameter_attributes(&mut parameter)?;
            body.operand(parameter.ty).map(|value| statepoint.operands.push((parameter, value)))
        })?;
        self.call_attributes()?;
        let mut has_bundle = self.eat(b'[');
        while has_bundle {
            let (position, tag) = (self.position(), self.string()?);
            let values: &mut Vec<Value> = match &*tag {
                b"deopt" => &mut statepoint.recorded,
                b"gc-live" => &mut statepoint.live,
                _ => return Err(self.ir.refuse_bundle(&tag).or_at(position)),
            };
            self.list(|body| body.typed_operand().map(|value| values.push(value)))?;
            has_bundle = self.eat(b',');
            if !has_bundle {
                self.expect(b']')?;
            }
        }
        self.ir.statepoint(statepoint)
    }

    /// Reads `elementtype(T (…))`, and returns `T`.
    fn callee_result(&mut self) -> Result<Type> {
        let mut function_type = None;
        self.eat_word("nonnull");
        self.expect_word("elementtype")?;
        self.expect(b'(')?;
        self.type_or_function(&mut function_type)?;
        let function_type = function_type
            .filter(|it| !it.variadic)
            .ok_or_else(|| self.expected("the type of a function that is not variadic"))?;
        self.expect(b')').map(|()| function_type.result)
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(b'(')?;
        let mut has_more = self.peek() != b')';
        while has_more {
            item(self)?;
            has_more = self.eat(b',');
        }
        self.expect(b')')
    }
}
