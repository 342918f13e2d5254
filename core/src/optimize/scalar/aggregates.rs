//! Rules for taking structs and vectors apart, and for the pairs that report overflow.

use super::Simplifier;
use crate::ir::{ANY_LANE, Flags, Instruction, Opcode, Type, Value};
use crate::optimize::evaluate::{mask, plain_operation};

/// How many insertions are looked through.
const MOST_STEPS: usize = 16;

impl Simplifier<'_> {
    pub(super) fn rewrite_aggregate(&mut self, instruction: &Instruction) -> Option<Value> {
        match instruction.opcode {
            Opcode::ExtractMember => self.extract(instruction, instruction.member().into()),
            Opcode::ExtractLane => {
                let lanes = self.ty(instruction.operand()).lanes();
                self.extract(instruction, self.known(instruction.right()).filter(|&lane| lane < lanes.into())?)
            }
            Opcode::InsertMember => self.reassembled(instruction),
            _ => None,
        }
    }

    fn extract(&mut self, extraction: &Instruction, index: u128) -> Option<Value> {
        let (ty, mut whole) = (extraction.ty, extraction.operand());
        for _ in 0..MOST_STEPS {
            let instruction = self.at(whole);
            let inserted = match instruction.opcode {
                Opcode::InsertMember => Some(instruction.member().into()),
                Opcode::InsertLane => self.known(instruction.triple()[2]),
                Opcode::Splat => return Some(instruction.operand()),
                Opcode::Undefined => return Some(self.intern(Instruction::undefined(ty))),
                Opcode::Zero if ty.is_aggregate() || ty.is_vector() => {
                    return Some(self.intern(Instruction::new(Opcode::Zero, ty, &[])));
                }
                Opcode::Zero if ty.bits() <= 128 => return Some(self.constant(ty, 0)),
                Opcode::Composite => return Some(self.name(self.function().operands(whole)[index as usize])),
                Opcode::Shuffle => {
                    let lane =
                        Some(self.function().shuffle_mask(whole)[index as usize]).filter(|&lane| lane != ANY_LANE)?;
                    let lanes = self.ty(instruction.operand()).lanes();
                    let operands =
                        [instruction.pair()[(lane / lanes) as usize], self.constant(Type::I64, (lane % lanes).into())];
                    return Some(self.emit(Instruction::new(Opcode::ExtractLane, ty, &operands)));
                }
                _ => match self.without_overflow(whole, index) {
                    Some(simpler) => return Some(simpler),
                    None => None,
                },
            };
            match inserted {
                Some(inserted) if inserted == index => return Some(instruction.right()),
                Some(_) => whole = instruction.operand(),
                None => break,
            }
        }
        (whole != extraction.operand()).then(|| self.emit(extraction.with_operand(whole)))
    }

    /// A pair that is put together from the members of another is that other.
    fn reassembled(&self, last: &Instruction) -> Option<Value> {
        let first = Some(self.at(last.operand()))
            .filter(|it| it.opcode == Opcode::InsertMember && it.member() != last.member())?;
        let source_of = |insertion: &Instruction| {
            let member = self.at(insertion.right());
            (member.opcode == Opcode::ExtractMember && member.member() == insertion.member()).then(|| member.operand())
        };
        let source =
            source_of(&first).filter(|&source| Some(source) == source_of(last) && self.ty(source) == last.ty)?;
        (self.setting.module.types.aggregate(last.ty).members() == 2).then_some(source)
    }

    /// A member of an operation that reports overflow, if the report is known or unused.
    fn without_overflow(&mut self, pair: Value, member: u128) -> Option<Value> {
        let instruction = self.at(pair);
        let (opcode, is_signed) = plain_operation(instruction.opcode)?;
        let ([left, right], ty) = (instruction.pair(), self.ty(instruction.operand()));
        (ty.is_integer_like() && ty.bits() <= 64).then_some(())?;
        let bounds = |value: Value| match is_signed {
            true => self.range(value).signed.map(i128::from),
            false => self.range(value).unsigned.map(i128::from),
        };
        let apply = |a: i128, b: i128| match opcode {
            Opcode::Add => a + b,
            Opcode::Subtract => a - b,
            _ => a.saturating_mul(b),
        };
        let (ends, others) = (bounds(left), bounds(right));
        let results = [0, 1, 2, 3].map(|corner| apply(ends[corner / 2], others[corner % 2]));
        let most = (mask(ty) >> u32::from(is_signed)) as i128;
        let least = if is_signed { !most } else { 0 };
        let never = results.iter().all(|result| (least..=most).contains(result));
        let always = results.iter().all(|&result| result > most) || results.iter().all(|&result| result < least);
        if member == 1 {
            return (never || always).then(|| self.truth(always));
        }
        let flags = match (never, is_signed) {
            (true, true) => Flags::NO_SIGNED_WRAP,
            (true, false) => Flags::NO_UNSIGNED_WRAP,
            (false, _) => (always || self.has_one_use(pair)).then_some(Flags::empty())?,
        };
        Some(self.emit(Instruction::new(opcode, ty, &[left, right]).with_flags(flags)))
    }
}
