//! Follows which values point into a segment. A `Type` does not say, and an access does not repeat its pointer's type.
//! None of this runs for a module that has no such pointer type.

use super::{Body, Fields, codes};
use crate::error::{Error, Result};
use crate::input::construct::{Segment, refuse_segment};
use crate::ir::{Kind, Type, Value};

impl Body<'_> {
    pub(super) fn note_parameter_segments(&mut self, function_type: u64) {
        let parameters = self.source.types.segments_of(function_type).iter().skip(1).zip(self.first_value..);
        self.segments.extend(parameters.filter_map(|(&segment, number)| Some((u64::from(number), segment?))));
    }

    /// Passes an operand that has its type after it if it is defined later.
    fn operand_segment(&self, fields: &mut Fields) -> Result<Option<Segment>> {
        let number = self.absolute(fields.next()?);
        if number >= self.next_value.into() {
            return Ok(self.type_segment(fields.next()?));
        }
        let tables = [&self.segments, &self.pool.local.segments, &self.pool.module.segments];
        Ok(tables.into_iter().find_map(|table| table.get(&number).copied()))
    }

    fn type_segment(&self, ty: u64) -> Option<Segment> {
        self.source.types.segments_of(ty).first().copied().flatten()
    }

    /// As `instruction`, with `reached` set for it, and noting the segment of its value.
    #[cold]
    pub(super) fn instruction_with_segments(&mut self, code: u64, record: &[u64]) -> Result<Value> {
        const HAS_MATH_FLAGS: u64 = 1 << 17;
        let (fields, source) = (&mut Fields(record), self.source);
        let field = |index: u64| record.get(index as usize).copied().unwrap_or(u64::MAX);
        let callee = match code {
            codes::CALL => source.types.segments_of(field(if field(1) & HAS_MATH_FLAGS == 0 { 2 } else { 3 })),
            codes::INVOKE => source.types.segments_of(field(4)),
            codes::CALL_AND_BRANCH => source.types.segments_of(field(field(3).saturating_add(4))),
            _ => &[],
        };
        let (result, parameters) = callee.split_first().map_or((None, callee), |(&result, rest)| (result, rest));
        self.reached = [parameters.first().copied().flatten(), parameters.iter().skip(1).find_map(|&it| it)];
        let result = match code {
            codes::LOAD | codes::ATOMIC_LOAD | codes::CAST => {
                self.reached[0] = self.operand_segment(fields)?;
                self.type_segment(fields.next()?)
            }
            codes::STORE | codes::ATOMIC_STORE | codes::COMPARE_EXCHANGE | codes::UNTYPED_ATOMIC_UPDATE => {
                self.reached[0] = self.operand_segment(fields)?;
                None
            }
            codes::ATOMIC_UPDATE => {
                self.reached[0] = self.operand_segment(fields)?;
                self.operand_segment(fields)?
            }
            codes::ELEMENT_ADDRESS => fields.take::<2>().and_then(|_| self.operand_segment(fields))?,
            codes::SELECT | codes::SCALAR_SELECT | codes::FREEZE => self.operand_segment(fields)?,
            codes::PHI => self.type_segment(field(0)),
            codes::VARIADIC_ARGUMENT => self.type_segment(field(2)),
            _ => result,
        };

        let first_argument = self.ir.cursor.function.arguments.len();
        let value = self.instruction(code, &mut Fields(record))?;
        // `byval` and a memory operand of assembly both reach through the pointer.
        let mut arguments = self.ir.cursor.function.arguments[first_argument..].iter().zip(parameters);
        if let Some(segment) =
            arguments.find_map(|(argument, &segment)| segment.filter(|_| argument.pointee != Type::VOID))
        {
            return Err(refuse_segment(segment));
        }
        let is_extracted = matches!(code, codes::EXTRACT_MEMBER | codes::EXTRACT_LANE);
        if is_extracted && source.types.holds_segments && self.ir.type_of(value).kind() == Kind::Pointer {
            return Err(Error::unsupported(
                "taking a pointer out of a struct or vector is not supported in bitcode in which one holds a pointer into a segment",
            ));
        }
        self.segments.extend(result.map(|segment| (u64::from(self.next_value), segment)));
        Ok(value)
    }
}
