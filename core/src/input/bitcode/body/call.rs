//! Calls: their callees, arguments and attributes.

use super::instruction::reassociates;
use super::{Body, Fields, short_record};
use crate::error::{Error, Result};
use crate::input::bitcode::attributes::List;
use crate::input::bitcode::constants::Form;
use crate::input::bitcode::types::METADATA_PARAMETER;
use crate::input::construct::{CallSite, FunctionType, Intrinsic, IntrinsicCall};
use crate::ir::{Assembly, Call, CallFlags, ConventionNumber, Flags, Instruction, Opcode, Type, Value};

const CONVENTION_MASK: u64 = 1023;

// The second field of a `call` has the convention from bit 1 on, and these.
const TAIL: u64 = 1;
const MUST_TAIL: u64 = 1 << 14;
const NEVER_TAIL: u64 = 1 << 16;
const HAS_MATH_FLAGS: u64 = 1 << 17;

/// A call, read up to its arguments.
pub(super) struct Head<'a> {
    pub call: Call,
    pub attributes: &'a List,
    pub ty: &'a FunctionType,
    callee: Callee,
}

#[derive(Clone, Copy)]
enum Callee {
    Value(Value),
    /// With the number of its value.
    Intrinsic(u32, u32),
}

impl<'a> Body<'a> {
    #[inline]
    pub(super) fn call(&mut self, fields: &mut Fields) -> Result<Value> {
        let [attributes, markers] = fields.take()?;
        let is_loose = markers & HAS_MATH_FLAGS != 0 && reassociates(fields.next()?);
        let mut head = self.call_head(attributes, markers >> 1, fields)?;
        head.call.flags.set(CallFlags::TAIL, markers & (TAIL | MUST_TAIL) != 0);
        head.call.flags.set(CallFlags::MUST_TAIL, markers & MUST_TAIL != 0);
        head.call.flags.set(CallFlags::NEVER_TAIL, markers & NEVER_TAIL != 0);
        self.place_call(head, is_loose, fields)
    }

    #[inline(always)]
    fn place_call(&mut self, head: Head<'a>, is_loose: bool, fields: &mut Fields) -> Result<Value> {
        let (index, number) = match head.callee {
            Callee::Value(callee) => {
                return self.finish_call(head, callee, fields).map(|call| self.ir.emit_result(call));
            }
            Callee::Intrinsic(index, number) => (index, number),
        };
        let intrinsic = self.source.intrinsics[index as usize];
        if let Intrinsic::Patch(kind) = intrinsic {
            let null = self.ir.cursor.constant(Type::POINTER, 0);
            return self.finish_call(head, null, fields).map(|call| self.ir.patch_point(call, kind));
        }
        if let Intrinsic::Statepoint = intrinsic {
            let result = self.statepoint(&head, fields).map(|call| self.ir.emit_result(call))?;
            return Ok(self.ir.statepoint_token(result));
        }
        let math = if is_loose { self.ir.reassociation(Opcode::Call) } else { Flags::empty() };
        let value = self.intrinsic(intrinsic, &head, math, fields)?;
        value.ok_or_else(|| intrinsic.refusal(self.source.globals[number as usize].1))
    }

    pub(super) fn invoke(&mut self, fields: &mut Fields) -> Result<Value> {
        let [attributes, convention, normal, unwind] = fields.take()?;
        let head = self.call_head(attributes, convention, fields)?;
        let call = match head.callee {
            Callee::Value(callee) => self.finish_call(head, callee, fields)?,
            Callee::Intrinsic(index, _) if matches!(self.source.intrinsics[index as usize], Intrinsic::Statepoint) => {
                let call = self.statepoint(&head, fields)?;
                let result = self.ir.invoke(call, self.label(normal)?, self.label(unwind)?)?;
                return Ok(self.ir.statepoint_token(result));
            }
            Callee::Intrinsic(_, number) => {
                return Err(Intrinsic::refusal_to_invoke(self.source.globals[number as usize].1));
            }
        };
        self.ir.invoke(call, self.label(normal)?, self.label(unwind)?)
    }

    pub(super) fn call_and_branch(&mut self, fields: &mut Fields) -> Result<Value> {
        let [attributes, markers, normal, count] = fields.take()?;
        let others = self.labels(fields.0.split_off(..count as usize).ok_or_else(short_record)?)?;
        let head = self.call_head(attributes, markers >> 1, fields)?;
        self.place_call(head, false, fields)?;
        self.ir.branch_after_call(self.label(normal)?, &others)
    }

    #[inline(always)]
    fn call_head(&mut self, attributes: u64, convention: u64, fields: &mut Fields) -> Result<Head<'a>> {
        let call = Call { convention: ConventionNumber((convention & CONVENTION_MASK) as u32), ..Call::default() };
        let (attributes, ty) = (self.source.attributes.get(attributes)?, self.source.types.function(fields.next()?)?);
        let reference = self.reference(fields)?;
        let callee = match self.pool.find(reference.number).map(|(constant, table)| (constant.form, table)) {
            Some((Form::Symbol(symbol), _)) => Callee::Value(self.ir.callee_address(symbol)),
            Some((Form::Intrinsic(index), _)) => Callee::Intrinsic(index, reference.number as u32),
            Some((Form::Assembly { text, template_length, flags }, table)) => {
                Callee::Value(self.assembly(table.bytes(text).split_at(template_length as usize), flags)?)
            }
            _ => Callee::Value(self.value(reference)?),
        };
        Ok(Head { call, attributes, ty, callee })
    }

    fn assembly(&mut self, (template, constraints): (&[u8], &[u8]), flags: u8) -> Result<Value> {
        const ALIGNS_STACK: u8 = 2;
        const INTEL_SYNTAX: u8 = 4;
        const MAY_UNWIND: u8 = 8;
        self.budget.spend((template.len() + constraints.len()) / 8)?;
        let [template, constraints] = [template, constraints].map(|text| String::from_utf8_lossy(text).into_owned());
        self.ir.assembly(
            Assembly {
                template,
                constraints,
                intel_syntax: flags & INTEL_SYNTAX != 0,
                aligns_stack: flags & ALIGNS_STACK != 0,
            },
            flags & MAY_UNWIND != 0,
        )
    }

    #[inline(always)]
    fn finish_call(
        &mut self,
        Head { mut call, attributes, ty, .. }: Head,
        callee: Value,
        fields: &mut Fields,
    ) -> Result<Instruction> {
        self.refuse_bundle()?;
        let mut places = attributes.places();
        call.result = places.take(ty.result).0;
        self.ir.open_call(callee);
        for &parameter in &ty.parameters {
            if parameter == METADATA_PARAMETER || parameter == Type::OPAQUE {
                return Err(Error::new("only an intrinsic takes an argument that has no size"));
            }
            let value = self.operand(fields.next()?, parameter)?;
            self.ir.push_argument(places.take(parameter).0, value);
        }
        while ty.variadic && !fields.is_empty() {
            let value = self.typed_operand(fields)?;
            self.ir.push_argument(places.take(self.ir.type_of(value)).0, value);
        }
        let (attributes, function_type) = (attributes.function.attributes.flags, ty.variadic.then_some(ty));
        self.ir.close_call(CallSite { call, attributes, function_type })
    }

    /// `None` if the intrinsic cannot be called so.
    fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        head: &Head<'a>,
        math: Flags,
        fields: &mut Fields,
    ) -> Result<Option<Value>> {
        let mut call = IntrinsicCall {
            result: head.ty.result,
            math,
            segments: self.reached,
            attributes: Some(&head.attributes.function),
            ..IntrinsicCall::default()
        };
        match intrinsic {
            Intrinsic::Unknown => return Ok(None),

            Intrinsic::Debug(kind) => self.debug_call(kind, fields)?,
            _ => self.intrinsic_arguments(head, &mut call, fields)?,
        }
        if matches!(intrinsic, Intrinsic::Nothing) {
            // What `llvm.assume` promises.
            self.bundles.clear();
        }
        self.refuse_bundle()?;
        Ok(self.ir.intrinsic(intrinsic, &call))
    }

    fn intrinsic_arguments(&mut self, head: &Head, call: &mut IntrinsicCall<'a>, fields: &mut Fields) -> Result<()> {
        let mut places = head.attributes.places();
        places.take(head.ty.result);
        for &ty in &head.ty.parameters {
            let (field, (_, alignment)) = (fields.next()?, places.take(ty));
            match ty {
                METADATA_PARAMETER => {
                    call.string = call.string.or(self.numbering.first_string(self.absolute(field))?)
                }

                _ => call.push(self.operand(field, ty)?, ty, alignment),
            }
        }
        while head.ty.variadic && !fields.is_empty() {
            let value = self.typed_operand(fields)?;
            call.push(value, self.ir.type_of(value), 1);
        }
        Ok(())
    }

    #[inline(always)]
    fn refuse_bundle(&self) -> Result<()> {
        self.bundles.first().map_or(Ok(()), |bundle| Err(self.ir.refuse_bundle(self.bundle_tag(bundle))))
    }

    pub(super) fn bundle_tag(&self, bundle: &[u64]) -> &'a [u8] {
        bundle.first().and_then(|&tag| self.source.bundle_tags.get(tag as usize)).map_or(&[], Vec::as_slice)
    }
}
