//! LLVM's intrinsics by name, and inline assembly.

use smallvec::SmallVec;

use super::operations::held;
use super::{FunctionBuilder, Type, Value};
use crate::error::{Error, Result};
use crate::input::construct::{CallSite, Intrinsic, IntrinsicCall};
use crate::ir::{self, Assembly, Call, CallFlags, FunctionFlags, Instruction, Parameter};

impl FunctionBuilder<'_> {
    /// Calls any intrinsic that text can and that takes no metadata, such as `llvm.fshl` or `llvm.x86.sse2.pmadd.wd`,
    /// with the operands that LLVM's manual gives. The name needs no type suffix. `result` may be `VOID`.
    pub fn intrinsic(&mut self, name: &str, result: Type, operands: &[Value]) -> Value {
        self.compute("intrinsic", |builder| {
            let result = if result == Type::VOID { ir::Type::VOID } else { held(result)? };
            builder.call_intrinsic(name, result, operands)
        })
    }

    /// The same for one that gives a struct, such as `llvm.frexp`. Returns its members.
    pub fn intrinsic_with_results(&mut self, name: &str, results: &[Type], operands: &[Value]) -> Vec<Value> {
        self.compute_several("intrinsic_with_results", results, |builder, ty| {
            builder.call_intrinsic(name, ty, operands)
        })
    }

    /// Inline assembly, with a template and constraints as LLVM writes them: `"addq $2, $0"` and `"=r,0,r,~{flags}"`.
    /// Returns one value for each of `results`. It is never removed or moved, as if it were `volatile`.
    pub fn assembly(&mut self, template: &str, constraints: &str, results: &[Type], operands: &[Value]) -> Vec<Value> {
        self.compute_several("assembly", results, |builder, ty| {
            let mut arguments = builder.plain_arguments(operands)?;
            let takes_operand = |it: &&str| it.contains('*') || !it.starts_with(['=', '~']);
            for ((parameter, _), constraint) in arguments.iter_mut().zip(constraints.split(',').filter(takes_operand)) {
                if constraint.contains('*') {
                    parameter.pointee = ir::Type::I8;
                }
            }
            let assembly =
                Assembly { template: template.into(), constraints: constraints.into(), ..Assembly::default() };
            let callee = builder.code().assembly(assembly, false)?;
            let call = builder.plain_call(callee, ty, &arguments)?;
            Ok(builder.code().emit_result(call))
        })
    }

    /// A step whose instruction gives nothing, one value, or a struct of several.
    fn compute_several(
        &mut self,
        method: &'static str,
        results: &[Type],
        action: impl FnOnce(&mut Self, ir::Type) -> Result<ir::Value>,
    ) -> Vec<Value> {
        let values = self.effect(method, |builder| {
            match results.iter().map(|&ty| held(ty)).collect::<Result<Vec<ir::Type>>>()?[..] {
                [] => action(builder, ir::Type::VOID).map(|_| SmallVec::new()),
                [only] => action(builder, only).map(|value| SmallVec::from_slice(&[value])),
                ref several => {
                    let whole = action(builder, builder.module.struct_type(several)?)?;
                    builder.members(whole)
                }
            }
        });
        (0..results.len())
            .map(|index| self.handle(values.as_ref().and_then(|values| values.get(index).copied())))
            .collect()
    }

    fn call_intrinsic(&mut self, name: &str, result: ir::Type, operands: &[Value]) -> Result<ir::Value> {
        let name = format!("llvm.{}", name.strip_prefix("llvm.").unwrap_or(name));
        let intrinsic = self.code().find_intrinsic(name.as_bytes());
        match intrinsic {
            Intrinsic::Patch(kind) => return self.patch_point(kind, result, operands),
            // It would name a symbol that the module has not declared.
            Intrinsic::ClearCache => return Err(Error::unsupported("declare `__clear_cache` and call that")),
            Intrinsic::Debug(_) => return Err(Error::unsupported("use `named_variable` to describe a variable")),
            _ => {}
        }
        let mut call = IntrinsicCall { result, ..IntrinsicCall::default() };
        for value in self.operands(operands)? {
            call.push(value, self.function()[value].ty, 1);
        }
        self.code().intrinsic(intrinsic, &call).ok_or_else(|| intrinsic.refusal(name.as_bytes()))
    }

    fn patch_point(&mut self, kind: CallFlags, result: ir::Type, operands: &[Value]) -> Result<ir::Value> {
        let (null, arguments) = (self.zero(ir::Type::POINTER), self.plain_arguments(operands)?);
        let call = self.plain_call(null, result, &arguments)?;
        let named = if kind == CallFlags::STACK_MAP { 2 } else { 4 };
        self.scratch.function.calls[call.call()].named = named.min(arguments.len() as u32);
        Ok(self.code().patch_point(call, kind))
    }

    fn plain_arguments(&self, operands: &[Value]) -> Result<Vec<(Parameter, ir::Value)>> {
        Ok(self
            .operands(operands)?
            .into_iter()
            .map(|value| (Parameter::new(self.function()[value].ty), value))
            .collect())
    }

    fn plain_call(
        &mut self,
        callee: ir::Value,
        result: ir::Type,
        arguments: &[(Parameter, ir::Value)],
    ) -> Result<Instruction> {
        let mut code = self.code();
        code.open_call(callee);
        arguments.iter().for_each(|&(parameter, value)| code.push_argument(parameter, value));
        let call = Call { result: Parameter::new(result), ..Call::default() };
        code.close_call(CallSite { call, attributes: FunctionFlags::empty(), function_type: None })
    }
}
