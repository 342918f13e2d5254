//! Takes values apart into the legal ones that hold them, and puts them together again.

use smallvec::{SmallVec, smallvec};

use super::{Legalizer, Values};
use crate::codegen::parts::{held_parts, is_legal_type, is_mask, parts_of_scalar, parts_of_vector};
use crate::ir::{Instruction, Opcode, Type, Value};

/// The most legal values that one value may be split into.
pub const MAX_PARTS: usize = crate::ir::MAX_AGGREGATE_LEAVES as usize;

pub(super) type PartTypes = SmallVec<[Type; 4]>;

impl Legalizer<'_> {
    pub fn leaves(&self, ty: Type) -> SmallVec<[(Type, u64); 4]> {
        let mut leaves = SmallVec::new();
        self.types.for_each_leaf(ty, 0, &mut |leaf: Type, offset: u64| leaves.push((leaf, offset)));
        leaves
    }

    pub(super) fn part_count(&self, ty: Type) -> usize {
        self.leaves(ty).iter().map(|&(leaf, _)| held_parts(leaf).1 as usize).sum()
    }

    pub(super) fn part_types(&self, ty: Type) -> PartTypes {
        let parts = self.leaves(ty).into_iter().map(|(leaf, _)| held_parts(leaf));
        parts.flat_map(|(part, count)| std::iter::repeat_n(part, count as usize)).collect()
    }

    /// The value of type `ty` that is made of `parts`.
    pub fn assemble(&mut self, ty: Type, parts: &[Value]) -> Value {
        if is_legal_type(ty) {
            return parts[0];
        }
        let instruction = self.cursor.function.pooled(Opcode::Parts, ty, parts);
        self.cursor.function.create(instruction)
    }

    /// The aggregate, or vector of scalars, whose members or leaves are `members`.
    pub fn join(&mut self, ty: Type, members: &[Value]) -> Value {
        let parts = self.all_parts(members);
        self.assemble(ty, &parts)
    }

    pub fn all_parts(&mut self, values: &[Value]) -> Values {
        values.iter().flat_map(|&value| self.parts(value)).collect()
    }

    /// The legal values that hold `value`, of the types that `part_types` lists.
    pub fn parts(&mut self, value: Value) -> Values {
        if self.is_ready(value) {
            return smallvec![value];
        }
        let instruction = self.function()[value];
        let ty = instruction.ty;
        match instruction.opcode {
            Opcode::Parts if is_mask(ty) => self.mask_registers(value, parts_of_vector(ty).0.bits()),
            Opcode::Parts => self.operands(&instruction),
            Opcode::Constant => smallvec![self.cursor.constant(parts_of_scalar(ty).0, instruction.bits())],
            Opcode::WideConstant => (0..parts_of_scalar(ty).1 as usize)
                .map(|index| {
                    let word = self.function().words[instruction.span().range()].get(index).copied();
                    self.cursor.constant(Type::I64, word.unwrap_or(0))
                })
                .collect(),
            Opcode::Composite if ty.is_vector() => self.pack_lanes(ty, &self.operands(&instruction)),
            Opcode::Composite => self.all_parts(&self.operands(&instruction)),
            // Even an undefined mask must have lanes of all ones or all zeros.
            Opcode::Undefined if !ty.is_aggregate() && !is_mask(ty) => {
                self.part_types(ty).into_iter().map(|part| self.cursor.undefined(part)).collect()
            }
            _ => {
                debug_assert!(matches!(instruction.opcode, Opcode::Zero | Opcode::Undefined));
                self.part_types(ty).into_iter().map(|part| self.number(part, 0)).collect()
            }
        }
    }

    /// The scalars and vectors in `value`.
    pub(super) fn leaf_values(&mut self, value: Value) -> Values {
        if !self.type_of(value).is_aggregate() {
            return smallvec![value];
        }
        let parts = self.parts(value);
        let mut rest = parts.as_slice();
        let mut values = Values::new();
        for (leaf, _) in self.leaves(self.type_of(value)) {
            let (own, others) = rest.split_at(held_parts(leaf).1 as usize);
            values.push(self.assemble(leaf, own));
            rest = others;
        }
        values
    }

    /// Where a member lies among an aggregate's parts.
    fn member_range(&self, aggregate: Type, index: u32) -> std::ops::Range<usize> {
        let count = |index: u32| self.types.member(aggregate, index.into()).map_or(0, |(ty, _)| self.part_count(ty));
        let start: usize = match self.types.aggregate(aggregate).offsets.is_empty() {
            true => count(0) * index as usize,
            false => (0..index).map(count).sum(),
        };
        start..start + count(index)
    }

    pub(super) fn extract_member(&mut self, instruction: Instruction) -> Value {
        let aggregate = instruction.operand();
        let range = self.member_range(self.type_of(aggregate), instruction.member());
        let parts = self.parts(aggregate);
        self.assemble(instruction.ty, &parts[range])
    }

    pub(super) fn insert_member(&mut self, instruction: Instruction) -> Value {
        let range = self.member_range(instruction.ty, instruction.member());
        let mut parts = self.parts(instruction.operand());
        parts[range].copy_from_slice(&self.parts(instruction.right()));
        self.assemble(instruction.ty, &parts)
    }
}
