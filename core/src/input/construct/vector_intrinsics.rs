//! The intrinsics that the vectoriser makes for any width, as shuffles, comparisons and operations on lanes.

use super::Constructor;
use crate::ir::{Instruction, Opcode, Predicate, Reduction, Type, Value};

#[derive(Clone, Copy)]
pub enum VectorIntrinsic {
    Extract,
    Insert,
    Interleave,
    Deinterleave,
    /// `splice`, or `splice.left`.
    Splice,
    SpliceRight,
    Steps,
    PartialSum,
    ActiveLanes,
    TrailingZeroLanes,
    LastActive,
    Compress,
    ExpandLoad,
    CompressStore,
}

impl VectorIntrinsic {
    pub fn named(name: &str) -> Option<VectorIntrinsic> {
        use VectorIntrinsic::*;
        Some(
            match name.trim_start_matches("experimental.").trim_end_matches(|last: char| ('2'..='8').contains(&last)) {
                "vector.extract" => Extract,
                "vector.insert" => Insert,
                "vector.interleave" => Interleave,
                "vector.deinterleave" => Deinterleave,
                "vector.splice" | "vector.splice.left" => Splice,
                "vector.splice.right" => SpliceRight,
                "stepvector" => Steps,
                "vector.partial.reduce.add" | "vector.partial.reduce.fadd" => PartialSum,
                "get.active.lane.mask" => ActiveLanes,
                "cttz.elts" => TrailingZeroLanes,
                "vector.extract.last.active" => LastActive,
                "vector.compress" => Compress,
                "masked.expandload" => ExpandLoad,
                "masked.compressstore" => CompressStore,
                _ => return None,
            },
        )
    }
}

fn is_integer(ty: Type) -> bool {
    ty.is_integer_like() && ty != Type::POINTER
}

impl Constructor<'_> {
    /// As [`intrinsic`](Self::intrinsic).
    pub(super) fn vector_intrinsic(&mut self, intrinsic: VectorIntrinsic, ty: Type, values: &[Value]) -> Option<Value> {
        use VectorIntrinsic::*;
        let types: Vec<Type> = values.iter().map(|&value| self.type_of(value)).collect();
        let is_like = |other: Type| ty.is_vector() && other.is_vector() && other.lane() == ty.lane();
        let is_mask_of = |mask: Type, vector: Type| vector.is_vector() && mask == vector.with_lane(Type::I1);
        let last = values.last().and_then(|&last| self.cursor.function.signed_constant(last));
        let start = |room: u32| u32::try_from(last?).ok().filter(|&start| start <= room);
        Some(match (intrinsic, &types[..]) {
            (Extract, &[whole, _]) if is_like(whole) => {
                let start = start(whole.lanes().checked_sub(ty.lanes())?)?;
                self.pick(values[0], values[0], start..start + ty.lanes())
            }
            (Insert, &[whole, part, _]) if whole == ty && is_like(part) => {
                let start = start(ty.lanes().checked_sub(part.lanes())?)?;
                let sources = (0..ty.lanes()).map(|lane| lane.checked_sub(start).filter(|&lane| lane < part.lanes()));
                self.overlay(values[0], values[1], sources)
            }
            (Interleave, &[part, ..]) if is_like(part) && types.iter().all(|&other| other == part) => {
                (part.lanes() * values.len() as u32 == ty.lanes()).then(|| self.interleave(ty, values))?
            }
            (Deinterleave, &[whole]) if whole.is_vector() && ty.is_aggregate() => self.deinterleave(ty, values[0])?,
            (Splice | SpliceRight, &[first, second, _]) if [first, second] == [ty; 2] && ty.is_vector() => {
                let distance = u32::try_from(last?.unsigned_abs()).ok().filter(|&distance| distance <= ty.lanes())?;
                let start =
                    if last? < 0 || matches!(intrinsic, SpliceRight) { ty.lanes() - distance } else { distance };
                self.pick(values[0], values[1], start..start + ty.lanes())
            }
            (Steps, []) if ty.is_vector() && is_integer(ty.lane()) && ty.bits() <= 64 => self.steps(ty),
            (PartialSum, &[sum, terms]) if sum == ty && is_like(terms) && terms.lanes().is_multiple_of(ty.lanes()) => {
                let add = if ty.is_float() { Opcode::FloatAdd } else { Opcode::Add };
                (0..terms.lanes()).step_by(ty.lanes() as usize).fold(values[0], |sum, start| {
                    let part = self.pick(values[1], values[1], start..start + ty.lanes());
                    self.cursor.binary(add, sum, part)
                })
            }
            (ActiveLanes, &[base, end]) if base == end && is_integer(base) && !base.is_vector() && ty.is_vector() => {
                self.active_lanes(ty.lanes(), values[0], values[1])
            }
            (TrailingZeroLanes, &[vector, _]) if vector.is_vector() && is_integer(ty) && !ty.is_vector() => {
                let bits = self.nonzero_lanes(values[0]);
                let count = self.cursor.unary(Opcode::CountTrailingZeros, bits);
                self.cursor.resize(Opcode::ZeroExtend, count, ty)
            }
            (LastActive, &[vector, mask, other]) if is_mask_of(mask, vector) && [vector.lane(), other] == [ty; 2] => {
                self.last_active(values[0], values[1], values[2])
            }
            (Compress, &[vector, mask, rest])
                if is_mask_of(mask, ty)
                    && [vector, rest] == [ty; 2]
                    && ty.bits().is_power_of_two()
                    && ty.bits() >= 8 =>
            {
                let slot = self.cursor.temporary(ty.bytes().into(), 16);
                self.cursor.store(values[2], slot, 0);
                self.packed_access(slot, values[1], values[0], true)?;
                self.cursor.load(ty, slot, 0)
            }
            (ExpandLoad, &[Type::POINTER, mask, rest]) if is_mask_of(mask, rest) => {
                self.packed_access(values[0], values[1], values[2], false)?
            }
            (CompressStore, &[vector, Type::POINTER, mask]) if is_mask_of(mask, vector) => {
                self.packed_access(values[1], values[2], values[0], true)?
            }
            _ => return None,
        })
    }

    fn pick(&mut self, first: Value, second: Value, lanes: impl Iterator<Item = u32>) -> Value {
        self.shuffle_lanes(first, second, &lanes.collect::<Vec<u32>>())
    }

    /// `whole`, but for the lanes that have a source in `part`.
    fn overlay(&mut self, whole: Value, part: Value, sources: impl Iterator<Item = Option<u32>> + Clone) -> Value {
        let spread = self.pick(part, part, sources.clone().map(|source| source.unwrap_or(crate::ir::ANY_LANE)));
        let count = self.type_of(whole).lanes();
        self.pick(
            whole,
            spread,
            sources.zip(0..).map(|(source, lane)| if source.is_some() { count + lane } else { lane }),
        )
    }

    fn interleave(&mut self, ty: Type, parts: &[Value]) -> Value {
        let ways = parts.len() as u32;
        let (first, second, count) = (parts[0], parts[parts.len().min(2) - 1], ty.lanes() / ways);
        let both = self.pick(first, second, (0..ty.lanes()).map(|lane| lane / ways + count * (lane % ways).min(1)));
        parts.iter().zip(0..).skip(2).fold(both, |whole, (&part, way)| {
            self.overlay(whole, part, (0..ty.lanes()).map(|lane| (lane % ways == way).then_some(lane / ways)))
        })
    }

    fn deinterleave(&mut self, ty: Type, whole: Value) -> Option<Value> {
        let (lanes, ways) = (self.type_of(whole).lanes(), self.module.types.aggregate(ty).members());
        (ways != 0 && u64::from(lanes).is_multiple_of(ways)).then_some(())?;
        let opened = self.open_composite();
        for way in 0..ways as u32 {
            let part = self.pick(whole, whole, (way..lanes).step_by(ways as usize));
            self.push_member(part);
        }
        Some(self.close_composite(ty, opened))
    }

    /// 0, 1, 2 and so on.
    fn steps(&mut self, ty: Type) -> Value {
        let opened = self.open_composite();
        for lane in 0..u64::from(ty.lanes()) {
            let step = self.cursor.constant(ty.lane(), lane);
            self.push_member(step);
        }
        self.close_composite(ty, opened)
    }

    /// The lanes for which `base + lane < end`, where the sum does not wrap.
    fn active_lanes(&mut self, lanes: u32, base: Value, end: Value) -> Value {
        let left = self.cursor.binary(Opcode::UnsignedSubtractSaturating, end, base);
        let mut left = self.cursor.resize(Opcode::ZeroExtend, left, Type::integer(self.type_of(end).bits().max(32)));
        let most = self.cursor.constant(Type::I32, lanes.into());
        let most = self.cursor.resize(Opcode::ZeroExtend, most, self.type_of(left));
        left = self.cursor.binary(Opcode::UnsignedMin, left, most);
        let counts = Type::I32.vector(lanes);
        let left = self.cursor.resize(Opcode::ZeroExtend, left, Type::I32);
        let (steps, limit) = (self.steps(counts), self.emit(Opcode::Splat, counts, &[left]));
        self.cursor.compare(Predicate::SignedLess, steps, limit)
    }

    /// An integer with a bit for each lane.
    fn nonzero_lanes(&mut self, mut vector: Value) -> Value {
        let ty = self.type_of(vector);
        if ty.lane() != Type::I1 {
            let zero = self.create(Instruction::new(Opcode::Zero, ty, &[]));
            vector = self.cursor.compare(Predicate::NotEqual, vector, zero);
        }
        self.emit(Opcode::Bitcast, Type::integer(ty.lanes()), &[vector])
    }

    fn last_active(&mut self, vector: Value, mask: Value, other: Value) -> Value {
        let ty = self.type_of(vector);
        let numbers = ty.with_lane(Type::I32);
        let (steps, zero) = (self.steps(numbers), self.create(Instruction::new(Opcode::Zero, numbers, &[])));
        let active = self.cursor.select(mask, steps, zero);
        let reduce = |ty: Type, vector: Value, how: Reduction| {
            Instruction::new(Opcode::Reduce, ty, &[vector]).with_detail(how as u8)
        };
        let index = self.cursor.add(reduce(Type::I32, active, Reduction::UnsignedMax));
        let is_any = self.cursor.add(reduce(Type::I1, mask, Reduction::Or));
        let index = self.cursor.resize(Opcode::ZeroExtend, index, Type::I64);
        let found = self.emit(Opcode::ExtractLane, ty.lane(), &[vector, index]);
        self.cursor.select(is_any, found, other)
    }

    /// Loads or stores the lanes that are on, which lie side by side in memory. The others go to a spare slot.
    fn packed_access(&mut self, mut address: Value, mask: Value, mut vector: Value, stores: bool) -> Option<Value> {
        let ty = Some(self.type_of(vector)).filter(|ty| ty.bits().is_multiple_of(8))?;
        let (lane, stride) = (ty.lane(), self.module.types.size(ty.lane()));
        let spare = self.cursor.temporary(stride, 8);
        for number in 0..u64::from(ty.lanes()) {
            let index = self.cursor.constant(Type::I64, number);
            let is_on = self.emit(Opcode::ExtractLane, Type::I1, &[mask, index]);
            let old = self.emit(Opcode::ExtractLane, lane, &[vector, index]);
            let place = self.cursor.select(is_on, address, spare);
            if stores {
                self.cursor.store(old, place, 0);
            } else {
                let loaded = self.cursor.load(lane, place, 0);
                let new = self.cursor.select(is_on, loaded, old);
                vector = self.emit(Opcode::InsertLane, ty, &[vector, new, index]);
            }
            let next = self.cursor.offset(address, stride as i64);
            address = self.cursor.select(is_on, next, address);
        }
        Some(if stores { Value::NONE } else { vector })
    }
}
