//! Signatures, calls and the rules for `musttail`.

use super::Validator;
use crate::error::{Error, Place, Result};
use crate::ir::{
    Call, CallFlags, ConventionNumber, Definition, Kind, MAX_ALIGNMENT, MAX_FRAME_SIZE, Opcode, Parameter,
    ParameterFlags, Symbol, Type, Value,
};

const EXTENSIONS: ParameterFlags = ParameterFlags::ZERO_EXTEND.union(ParameterFlags::SIGN_EXTEND);

fn callee_pops(call: &Call) -> bool {
    matches!(call.convention, ConventionNumber::TAIL | ConventionNumber::SWIFT_TAIL)
}

impl Validator<'_> {
    pub(super) fn check_header(&self) -> Result<()> {
        let header = self.header;
        let position = self.module.symbols[header.symbol].position;
        self.check_size(header.signature.result.ty, position)?;
        self.check_passing(&header.signature.result, &header.signature.parameters, position.into())
    }

    #[inline]
    fn check_passing(&self, result: &Parameter, parameters: &[Parameter], position: Place) -> Result<()> {
        let (mut copied, mut roles): (u64, _) = (0, ParameterFlags::empty());
        for parameter in parameters.iter().chain([result]).filter(|parameter| !parameter.flags.is_empty()) {
            let flags = parameter.flags;
            let suits = !flags.contains(EXTENSIONS)
                && (parameter.ty.kind() == Kind::Integer || !flags.intersects(EXTENSIONS))
                && (parameter.ty == Type::POINTER
                    || !flags.intersects(ParameterFlags::BY_VALUE | ParameterFlags::STRUCT_RETURN))
                && (parameter.ty.is_integer_like() || EXTENSIONS.contains(flags));
            if !suits || !EXTENSIONS.contains(result.flags) {
                let ty = self.module.types.name(parameter.ty);
                return Err(Error::at(position, format!("a parameter or result of type {ty} has an unfit attribute")));
            }
            // Each of these has one register.
            let role = flags - EXTENSIONS - ParameterFlags::BY_VALUE;
            if roles.intersects(role) {
                return Err(Error::at(position, "only one parameter may be `sret`, `nest`, or any one of Swift's"));
            }
            roles |= role;
            if flags.contains(ParameterFlags::BY_VALUE) {
                let alignment = 1 << parameter.stack_alignment.unwrap_or(0);
                copied += self.module.types.size(parameter.pointee) + alignment;
                if copied > MAX_FRAME_SIZE / 4 || alignment > MAX_ALIGNMENT {
                    let limit = MAX_FRAME_SIZE / 4;
                    return Err(Error::at(position, format!("the stack arguments pass the limit of {limit} bytes")));
                }
            }
        }
        Ok(())
    }

    /// `following` is the rest of the block.
    pub(super) fn check_call(&mut self, value: Value, following: &[Value]) -> Result<()> {
        let (function, instruction) = (self.function, &self.function[value]);
        let (call, operands) = (&function.calls[instruction.call()], function.operands(value));
        let (callee, described) = (&function[operands[0]], &function.arguments[call.arguments.range()]);
        let types = operands[1..].iter().map(|&argument| function[argument].ty);
        if callee.ty != Type::POINTER || !types.eq(described.iter().map(|argument| argument.ty)) {
            return Err(self.ill_typed(instruction));
        }
        self.check_passing(&call.result, described, instruction.origin.into())?;
        if callee.opcode == Opcode::Symbol
            && callee.offset() == 0
            && let symbol = &self.module.symbols[callee.symbol()]
            && let Some(disagreement) = self.disagreement(call, symbol)
        {
            let warning = Error::at(instruction.origin, disagreement);
            self.scratch.warnings.push(warning.with_note(symbol.position, "the function is declared here"));
        }
        if call.flags.contains(CallFlags::MUST_TAIL)
            && let Some(problem) = self.tail_call_problem(value, call, following)
        {
            return Err(Error::at(instruction.origin, format!("a `musttail` call {problem}")));
        }
        Ok(())
    }

    fn named_arguments(&self, call: &Call) -> &[Parameter] {
        &self.function.arguments[call.arguments.range()][..call.named as usize]
    }

    /// How a direct call contradicts its callee, which is undefined.
    fn disagreement(&self, call: &Call, callee: &Symbol) -> Option<String> {
        if callee.is_function && callee.convention != call.convention {
            let (used, name, declared) = (call.convention, callee.display_name(), callee.convention);
            return Some(format!("this call uses `{used}`, but `@{name}` has `{declared}`"));
        }
        // Old C often passes other arguments than its callee takes, which does no harm unless the callee pops them.
        let (true, Definition::Function(id)) = (callee_pops(call), callee.definition) else {
            return None;
        };
        let passed = self.named_arguments(call).iter().map(|it| it.ty);
        let taken = self.module.functions[id].signature.parameters.iter().map(|it| it.ty);
        passed
            .ne(taken)
            .then(|| format!("this call passes other types than `@{}` takes and pops", callee.display_name()))
    }

    fn tail_call_problem(&self, value: Value, call: &Call, following: &[Value]) -> Option<&'static str> {
        let (function, caller) = (self.function, &self.header.signature);
        let is_result = |&result: &Value| result == value || function[result].opcode == Opcode::Undefined;
        let returns_it =
            |&next: &Value| function[next].opcode == Opcode::Return && function.operands(next).iter().all(is_result);
        let passing = |parameter: &Parameter| (parameter.ty, parameter.flags - EXTENSIONS);
        let named = self.named_arguments(call);
        let is_variadic = call.flags.contains(CallFlags::VARIADIC);
        Some(if !following.first().is_some_and(returns_it) || call.result.ty != caller.result.ty {
            "must be followed by a `ret` of its result"
        } else if call.convention != caller.convention {
            "must use its caller's convention"
        } else if callee_pops(call) {
            (is_variadic || caller.variadic).then_some("cannot be variadic under this convention")?
        } else if is_variadic != caller.variadic || !named.iter().map(passing).eq(caller.parameters.iter().map(passing))
        {
            "must have its caller's parameter types and attributes, except under `tailcc` and `swifttailcc`"
        } else {
            return None;
        })
    }
}
