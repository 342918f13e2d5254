//! The dispatch on an instruction's code, and the instructions that only compute.

use smallvec::SmallVec;

use super::{Body, Fields, codes, unknown};
use crate::error::{Error, Result};
use crate::ir::{Flags, MathFunction, Opcode, Type, Value};

/// Whether flags for fast floating point allow reassociation.
pub fn reassociates(flags: u64) -> bool {
    const ALL_OF_OLD: u64 = 1;
    const REASSOCIATE: u64 = 1 << 7;
    flags & (ALL_OF_OLD | REASSOCIATE) != 0
}

impl Body<'_> {
    /// Returns the instruction's value, or none if it is void.
    #[inline(always)]
    pub(super) fn instruction(&mut self, code: u64, fields: &mut Fields) -> Result<Value> {
        match code {
            codes::LOAD | codes::ATOMIC_LOAD => self.load(fields, code == codes::ATOMIC_LOAD),
            codes::STORE | codes::ATOMIC_STORE => self.store(fields, code == codes::ATOMIC_STORE),
            codes::BRANCH => self.branch(fields),
            codes::ELEMENT_ADDRESS => self.element_address(fields),
            codes::CALL => self.call(fields),
            codes::PHI => self.phi(fields),
            codes::ALLOCATE => self.allocation(fields),
            codes::COMPARE | codes::SCALAR_COMPARE => {
                let ([left, right], (opcode, predicate)) = (self.pair(fields)?, codes::comparison(fields.next()?)?);
                Ok(self.ir.binary(opcode, Flags::empty(), predicate, left, right))
            }
            codes::BINARY => {
                let [left, right] = self.pair(fields)?;
                self.arithmetic(fields.next()?, fields.optional(), left, right)
            }
            codes::CAST => {
                let (operand, ty) = (self.typed_operand(fields)?, self.source.types.sized(fields.next()?)?);
                self.cast(fields.next()?, fields.optional(), operand, ty)
            }
            _ => self.other_instruction(code, fields),
        }
    }

    fn other_instruction(&mut self, code: u64, fields: &mut Fields) -> Result<Value> {
        match code {
            codes::RETURN => {
                let value = if fields.is_empty() { None } else { Some(self.typed_operand(fields)?) };
                Ok(self.ir.return_value(value))
            }
            codes::UNREACHABLE => Ok(self.ir.unreachable()),
            codes::SWITCH => self.switch(fields),
            codes::INDIRECT_BRANCH => self.indirect_branch(fields),
            codes::INVOKE => self.invoke(fields),
            codes::CALL_AND_BRANCH => self.call_and_branch(fields),
            codes::RESUME => self.typed_operand(fields).and_then(|exception| self.ir.resume(exception)),
            codes::LANDING_PAD => self.landing_pad(fields),
            codes::FENCE => self.fence(fields),
            codes::COMPARE_EXCHANGE => self.compare_exchange(fields),
            codes::ATOMIC_UPDATE | codes::UNTYPED_ATOMIC_UPDATE => {
                self.atomic_update(fields, code == codes::ATOMIC_UPDATE)
            }
            codes::FREEZE => self.typed_operand(fields).map(|operand| self.ir.cursor.unary(Opcode::Copy, operand)),
            codes::UNARY => match (self.typed_operand(fields)?, fields.next()?) {
                (operand, 0) => Ok(self.ir.cursor.unary(Opcode::FloatNegate, operand)),
                (_, operator) => Err(unknown(self.position, "the unary operator", operator)),
            },
            codes::VARIADIC_ARGUMENT => {
                let [list_type, list, ty] = fields.take()?;
                let list = self.operand(list, self.source.types.sized(list_type)?)?;
                Ok(self.ir.emit(Opcode::VariadicArgument, self.source.types.sized(ty)?, &[list]))
            }
            _ => self.rearrangement(code, fields),
        }
    }

    /// The operations that choose among, or move, whole values, lanes and members.
    fn rearrangement(&mut self, code: u64, fields: &mut Fields) -> Result<Value> {
        let path = |fields: &Fields| -> SmallVec<[u32; 4]> {
            fields.0.iter().map(|&index| index.min(u32::MAX.into()) as u32).collect()
        };
        match code {
            codes::SELECT | codes::SCALAR_SELECT => {
                let (if_true, if_false) = (self.reference(fields)?, fields.next()?);
                let condition = if code == codes::SELECT {
                    self.typed_operand(fields)?
                } else {
                    self.operand(fields.next()?, Type::I1)?
                };
                let if_true = self.value(if_true)?;
                let if_false = self.operand(if_false, self.ir.type_of(if_true))?;
                Ok(self.ir.cursor.select(condition, if_true, if_false))
            }
            codes::EXTRACT_MEMBER => {
                self.typed_operand(fields).and_then(|whole| self.ir.extract_member(whole, &path(fields)))
            }
            codes::INSERT_MEMBER => {
                let (whole, member) = (self.typed_operand(fields)?, self.typed_operand(fields)?);
                self.ir.insert_member(whole, member, &path(fields))
            }
            codes::EXTRACT_LANE => {
                let (vector, index) = (self.typed_operand(fields)?, self.typed_operand(fields)?);
                self.ir.extract_lane(vector, index)
            }
            codes::INSERT_LANE => {
                let vector = self.typed_operand(fields)?;
                let ty = Some(self.ir.type_of(vector)).filter(|ty| ty.is_vector()).map_or(Type::VOID, Type::lane);
                let (lane, index) = (self.operand(fields.next()?, ty)?, self.typed_operand(fields)?);
                self.ir.insert_lane(vector, lane, index)
            }
            codes::SHUFFLE => {
                let ([first, second], mask) = (self.pair(fields)?, self.typed_operand(fields)?);
                self.ir.shuffle(first, second, mask)
            }
            _ => Err(match codes::instruction_name(code) {
                Some(name) => Error::unsupported(format!("{name} is not supported")),
                None => unknown(self.position, "the instruction record", code),
            }),
        }
    }

    /// Two operands of one type.
    #[inline(always)]
    fn pair(&mut self, fields: &mut Fields) -> Result<[Value; 2]> {
        let left = self.typed_operand(fields)?;
        Ok([left, self.operand(fields.next()?, self.ir.type_of(left))?])
    }

    #[inline]
    pub(super) fn arithmetic(&mut self, code: u64, bits: u64, left: Value, right: Value) -> Result<Value> {
        let opcode = codes::binary_opcode(code, self.ir.type_of(left))?;
        let detail = if opcode == Opcode::Math { MathFunction::Fmod as u8 } else { 0 };
        Ok(self.ir.binary(opcode, self.flags(opcode, bits), detail, left, right))
    }

    #[inline]
    pub(super) fn cast(&mut self, code: u64, bits: u64, operand: Value, ty: Type) -> Result<Value> {
        match codes::conversion(code)? {
            (_, Some(cast)) => self.ir.reinterpret(cast, operand, ty),
            (opcode, None) => Ok(self.ir.convert(opcode, self.flags(opcode, bits), operand, ty)),
        }
    }

    #[inline]
    fn flags(&self, opcode: Opcode, bits: u64) -> Flags {
        use Opcode::*;
        let when = |bit: u32, flag: Flags| if bits >> bit & 1 != 0 { flag } else { Flags::empty() };
        match opcode {
            Add | Subtract | Multiply | ShiftLeft | Truncate => {
                when(0, Flags::NO_UNSIGNED_WRAP) | when(1, Flags::NO_SIGNED_WRAP)
            }
            UnsignedDivide | SignedDivide | ShiftRightLogical | ShiftRightArithmetic => when(0, Flags::EXACT),
            Or => when(0, Flags::DISJOINT),
            ZeroExtend | UnsignedToFloat => when(0, Flags::NON_NEGATIVE),
            _ if reassociates(bits) => self.ir.reassociation(opcode),
            _ => Flags::empty(),
        }
    }

    #[inline(always)]
    fn element_address(&mut self, fields: &mut Fields) -> Result<Value> {
        const IN_BOUNDS: u64 = 1;
        let [flags, ty] = fields.take()?;
        let (ty, base) = (self.source.types.sized(ty)?, self.typed_operand(fields)?);
        let mut address = self.ir.open_address(ty, base)?;
        while !fields.is_empty() {
            let index = self.index(self.reference(fields)?)?;
            self.ir.add_index(&mut address, index)?;
        }
        Ok(self.ir.close_address(&address, flags & IN_BOUNDS != 0))
    }
}
