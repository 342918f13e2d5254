//! The vector instructions of AArch64.

mod arithmetic;
mod builtins;
mod halves;
mod shuffle;
mod spelled;
mod structures;

use crate::codegen::legalize::{Extension, Legalizer, Values, VectorUnit, register};
use crate::codegen::machine::NativeForm;
use crate::codegen::parts::integers;
use crate::ir::{FloatPredicate, Instruction, Opcode, Predicate, Reduction, Type, Value};
use crate::target::aarch64::neon::*;

pub struct Neon;

impl Legalizer<'_> {
    fn neon(&mut self, ty: Type, word: NeonWord, operands: &[Value]) -> Value {
        self.native(ty, NativeForm::empty(), word.0, operands)
    }

    /// An instruction that also reads its destination, which is the first operand.
    fn neon_in_place(&mut self, ty: Type, word: NeonWord, operands: &[Value]) -> Value {
        self.native(ty, NativeForm::TIED, word.0, operands)
    }
}

impl VectorUnit for Neon {
    fn operation(&self, code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
        arithmetic::operation(code, instruction)
    }

    fn half_operation(&self, code: &mut Legalizer, instruction: &Instruction) -> Option<Value> {
        halves::operation(code, instruction)
    }

    fn compare(&self, code: &mut Legalizer, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        let ty = integers(code.type_of(left).bits());
        let (word, operands): (NeonWord, &[Value]) = match (predicate, code.is_zero(right)) {
            (Predicate::Equal, true) => (CMEQ_ZERO, &[left]),
            (Predicate::NotEqual, true) => (CMTST, &[left, left]),
            (Predicate::SignedLess, true) => (CMLT_ZERO, &[left]),
            (Predicate::Equal, _) => (CMEQ, &[left, right]),
            (Predicate::SignedGreater, _) => (CMGT, &[left, right]),
            (Predicate::SignedGreaterEqual, _) => (CMGE, &[left, right]),
            (Predicate::UnsignedGreater, _) => (CMHI, &[left, right]),
            (Predicate::UnsignedGreaterEqual, _) => (CMHS, &[left, right]),
            _ => return None,
        };
        Some(code.neon(ty, word.on(ty), operands))
    }

    fn float_compare(
        &self,
        code: &mut Legalizer,
        predicate: FloatPredicate,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        let word = match predicate {
            FloatPredicate::OrderedEqual => FCMEQ,
            FloatPredicate::OrderedGreater => FCMGT,
            FloatPredicate::OrderedGreaterEqual => FCMGE,
            _ => return None,
        };
        let ty = code.type_of(left);
        Some(code.neon(integers(ty.bits()), word.on(ty), &[left, right]))
    }

    fn and_not(&self, code: &mut Legalizer, kept: Value, cleared: Value) -> Value {
        code.neon(code.type_of(kept), BIC.full(), &[kept, cleared])
    }

    fn blend(&self, code: &mut Legalizer, mask: Value, if_set: Value, if_clear: Value) -> Value {
        code.neon_in_place(code.type_of(if_set), BSL.full(), &[mask, if_set, if_clear])
    }

    fn extend(&self, code: &mut Legalizer, extension: Extension, source: Value, is_high: bool) -> Value {
        let from = code.type_of(source);
        if from.is_float() {
            return code.neon(register(Type::DOUBLE), FCVTL.full_if(is_high), &[source]);
        }
        // A mask asks for `Any`, and must keep its lanes whole.
        let word = if extension == Extension::Zero { USHLL } else { SSHLL };
        code.neon(integers(from.bits() * 2), word.left_by(from.bits(), 0).full_if(is_high), &[source])
    }

    fn truncate(&self, code: &mut Legalizer, low: Value, high: Value, _is_mask: bool) -> Value {
        let from = code.type_of(low);
        let to = if from.is_float() { register(Type::FLOAT) } else { integers(from.bits() / 2) };
        match (from.is_float(), code.is_undefined(high)) {
            (true, true) => code.neon(to, FCVTN, &[low]),
            (true, false) => {
                let low = code.neon(to, FCVTN, &[low]);
                code.neon_in_place(to, FCVTN.full(), &[low, high])
            }
            (false, true) => code.neon(to, XTN.lanes(to), &[low]),
            (false, false) => code.neon(to, UZP1.on(to), &[low, high]),
        }
    }

    fn saturate(&self, code: &mut Legalizer, low: Value, high: Option<Value>, to_unsigned: bool) -> Option<Value> {
        let to = integers(code.type_of(low).bits() / 2);
        let word = if to_unsigned { SQXTUN } else { SQXTN }.lanes(to);
        let low = code.neon(to, word, &[low]);
        Some(high.map_or(low, |high| code.neon_in_place(to, word.full(), &[low, high])))
    }

    fn average(&self, code: &mut Legalizer, left: Value, right: Value) -> Value {
        let ty = code.type_of(left);
        code.neon(ty, URHADD.on(ty), &[left, right])
    }

    fn multiply_high(&self, code: &mut Legalizer, left: Value, right: Value) -> Value {
        let ty = code.type_of(left);
        let products = [false, true].map(|is_high| code.neon(ty, UMULL.lanes(ty).full_if(is_high), &[left, right]));
        code.neon(ty, UZP2.on(ty), &products)
    }

    fn shuffle(&self, code: &mut Legalizer, first: Value, second: Value, picks: &[Option<u8>]) -> Value {
        shuffle::shuffle(code, [first, second], picks)
    }

    fn extract(&self, code: &mut Legalizer, source: Value, lane: Type, index: u8) -> Value {
        match (lane.is_float(), index) {
            (true, 0) => code.same_register(source, lane),
            (true, _) => code.neon(lane, DUP_LANE.full().lane(lane.bits(), index), &[source]),
            (false, _) => code.neon(lane, UMOV.full_if(lane.bits() == 64).lane(lane.bits(), index), &[source]),
        }
    }

    fn insert(&self, code: &mut Legalizer, target: Value, scalar: Value, index: u8) -> Value {
        let ty = register(code.type_of(scalar));
        match (ty.is_float(), index == 0 && code.is_undefined(target)) {
            (true, true) => code.same_register(scalar, ty),
            (false, true) => code.neon(ty, if ty.bits() == 64 { FMOV_FROM_X } else { FMOV_FROM_W }, &[scalar]),
            (true, false) => code.neon_in_place(ty, INS_LANE.lane(ty.bits(), index), &[target, scalar]),
            (false, false) => code.neon_in_place(ty, INS_GENERAL.lane(ty.bits(), index), &[target, scalar]),
        }
    }

    fn build(&self, code: &mut Legalizer, ty: Type, lanes: &[Value]) -> Value {
        code.build_by_insertion(ty, lanes)
    }

    fn splat(&self, code: &mut Legalizer, ty: Type, scalar: Value) -> Value {
        let word = if ty.is_float() { DUP_LANE } else { DUP_GENERAL };
        code.neon(ty, word.full().lane(ty.bits(), 0), &[scalar])
    }

    /// Keeps each lane's own bit, and adds the lanes.
    fn mask_bits(&self, code: &mut Legalizer, mask: Value, lanes: u32) -> Value {
        let ty = code.type_of(mask);
        let bit = |lane: u32| code.number(ty.lane(), u128::from(lane < lanes) << (lane % 8));
        let bits: Values = (0..ty.lanes()).map(bit).collect();
        let bits = code.composite(ty, &bits);
        let mut kept = code.binary(Opcode::And, mask, bits);
        if lanes > 8 {
            let upper = code.neon(ty, EXT.starting_at(8), &[kept, kept]);
            kept = code.neon(integers(16), ZIP1.on(ty), &[kept, upper]);
        }
        let ty = code.type_of(kept);
        let sum = match ty.bits() {
            64 => code.neon(ty, ADDP.on(ty), &[kept, kept]),
            _ => code.neon(ty, ADDV.on(ty), &[kept]),
        };
        self.extract(code, sum, Type::I32, 0)
    }

    fn find_builtin(&self, name: &str) -> Option<usize> {
        builtins::find(name)
    }

    fn builtin_name(&self, index: usize) -> String {
        builtins::name(index)
    }

    fn builtin(&self, code: &mut Legalizer, index: usize, ty: Type, operands: &[Value]) -> Result<Value, String> {
        builtins::lower(code, index, ty, operands)
    }

    fn reduce(&self, code: &mut Legalizer, reduction: Reduction, source: Value, lanes: u32) -> Option<Value> {
        let ty = code.type_of(source);
        let word = match reduction {
            _ if lanes < 4 || lanes * ty.bits() < 64 => return None,
            Reduction::Add => ADDV,
            Reduction::SignedMax => SMAXV,
            Reduction::SignedMin => SMINV,
            Reduction::UnsignedMax => UMAXV,
            Reduction::UnsignedMin => UMINV,
            Reduction::FloatMax => FMAXNMV,
            Reduction::FloatMin => FMINNMV,
            Reduction::FloatMaximum => FMAXV,
            Reduction::FloatMinimum => FMINV,
            _ => return None,
        };
        let total = code.neon(ty, word.on(ty.lane().vector(lanes)), &[source]);
        Some(self.extract(code, total, ty.lane(), 0))
    }
}
