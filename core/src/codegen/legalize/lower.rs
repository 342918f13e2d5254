//! Sends each instruction that no selector takes to its expansion.

use super::calls::Route;
use super::casts::Extension;
use super::{Legalizer, Values};
use crate::ir::{Instruction, Opcode, Ordering, Predicate, Type, Value};

impl Legalizer<'_> {
    pub fn lower(&mut self, instruction: Instruction) -> Value {
        use Opcode::*;
        let ty = instruction.ty;
        let [first, second, third] = instruction.triple();
        match instruction.opcode {
            Call | Invoke => self.lower_call(instruction),
            InvokeResult => self.lower_invoke_result(instruction),
            Caught => self.add_receiving(instruction, Route::Direct),
            Return => self.lower_return(instruction),
            Switch => self.lower_switch(instruction),
            ThreadLocalAddress => {
                // The symbol stands for the variable's control block.
                let control = self.cursor.function.create(Instruction::symbol_address(instruction.symbol(), 0));
                self.call("__emutls_get_address", Type::POINTER, &[control])
            }
            Builtin => self.lower_builtin(instruction),
            VariadicArgument => self.variadic_argument(ty, first),
            VariadicCopy => self.variadic_copy(first, second),
            Load if instruction.ordering() == Ordering::NotAtomic => self.lower_load(instruction),
            Store if instruction.ordering() == Ordering::NotAtomic => self.lower_store(instruction),
            Load | Store | AtomicUpdate | CompareExchange => self.lower_atomic(instruction),
            ExtractMember => self.extract_member(instruction),
            InsertMember => self.insert_member(instruction),
            Bitcast => self.lower_bitcast(first, ty),
            Copy => {
                let parts: Values = self.parts(first).into_iter().map(|part| self.unary(Copy, part)).collect();
                self.assemble(ty, &parts)
            }
            Select if !self.type_of(first).is_vector() => {
                let pairs = self.parts(second).into_iter().zip(self.parts(third));
                let parts: Values = pairs.map(|(if_true, if_false)| self.select(first, if_true, if_false)).collect();
                self.assemble(ty, &parts)
            }
            UnsignedAddOverflow
            | SignedAddOverflow
            | UnsignedSubtractOverflow
            | SignedSubtractOverflow
            | UnsignedMultiplyOverflow
            | SignedMultiplyOverflow => {
                let members = self.with_overflow(instruction.opcode, first, second);
                self.join(ty, &members)
            }
            _ if instruction.opcode.class() != crate::ir::OpcodeClass::Pure => self.unsupported(&instruction),
            _ if ty.is_vector() || self.operands(&instruction).iter().any(|&value| self.type_of(value).is_vector()) => {
                self.lower_vector(instruction)
            }
            Truncate | ZeroExtend => self.resize(Extension::Zero, first, ty),
            SignExtend => self.resize(Extension::Sign, first, ty),
            FloatTruncate | FloatExtend => self.convert_float(first, ty),
            FloatToSigned | FloatToUnsigned if !self.strict.is_empty() => {
                self.strict_float_to_integer(instruction.opcode == FloatToSigned, first, ty)
            }
            FloatToSigned | FloatToUnsigned => self.float_to_integer(instruction.opcode == FloatToSigned, first, ty),
            SignedToFloat | UnsignedToFloat => self.integer_to_float(instruction.opcode == SignedToFloat, first, ty),
            FloatToSignedSaturating => self.saturating_conversion(true, first, ty),
            FloatToUnsignedSaturating => self.saturating_conversion(false, first, ty),
            Math => self.lower_math(instruction),
            _ if self.type_of(first).is_float() => self.lower_float(instruction),
            _ => self.lower_integer(instruction),
        }
    }

    pub(super) fn signature_of(&self, instruction: &Instruction) -> String {
        let name = |&operand: &Value| self.types.name(self.type_of(operand));
        let operands: Vec<String> = self.operands(instruction).iter().map(name).collect();
        format!("{} ({})", self.types.name(instruction.ty), operands.join(", "))
    }

    #[cold]
    pub(super) fn unsupported(&mut self, instruction: &Instruction) -> Value {
        let name = match instruction.opcode {
            Opcode::Math => format!("{:?}", instruction.math()),
            opcode => format!("{opcode:?}"),
        };
        self.refuse(instruction.ty, format!("`{name}` is not supported as `{}`", self.signature_of(instruction)))
    }

    /// Makes the value an `i32` or `i64`. A wider one is first turned into the number of the case that it equals.
    fn lower_switch(&mut self, instruction: Instruction) -> Value {
        let value = instruction.operand();
        let bits = self.type_of(value).bits();
        let ty = if (33..=64).contains(&bits) { Type::I64 } else { Type::I32 };
        let mut chosen = if bits > 64 { self.ones(ty) } else { self.resize(Extension::Zero, value, ty) };
        for (number, index) in instruction.span().range().enumerate() {
            let case = self.function().cases[index].value;
            self.cursor.function.cases[index].value = if bits > 64 {
                let (is_equal, number) = (self.compare(Predicate::Equal, value, case), self.number(ty, number as u128));
                chosen = self.select(is_equal, number, chosen);
                number
            } else {
                self.resize(Extension::Zero, case, ty)
            };
        }
        self.emit_like(&instruction, Type::VOID, &[chosen])
    }
}
