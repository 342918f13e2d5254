//! Joins two vectors into one register, on a target whose registers are wider than `VECTOR_BITS`.
//!
//! Every expansion is written for vectors of `VECTOR_BITS`. Where one has done the same to two neighbouring parts, the
//! work is done again on a *whole* that holds both, and the parts become its halves. The next operation finds the whole
//! behind them, so a chain of operations never takes it apart, and `sweep` drops what nothing reads in the end. An
//! expansion with no wide form simply uses the halves.

use rustc_hash::FxHashMap;

use crate::codegen::context::Capabilities;
use crate::codegen::legalize::casts::Extension;
use crate::codegen::legalize::{Legalizer, Values};
use crate::codegen::machine::NativeForm;
use crate::codegen::parts::{VECTOR_BITS, VectorLayout, parts_of_vector, whole_type};
use crate::ir::{ANY_LANE, Instruction, Opcode, Type, Value};

/// The type of a whole of two parts, whatever its lanes are.
pub const WHOLE: Type = whole_type(2 * VECTOR_BITS);

/// What a target can do to wholes.
pub trait WideUnit: Sync {
    fn upper_half(&self, code: &mut Legalizer, whole: Value, ty: Type) -> Value;
    /// The halves may be wholes themselves.
    fn join(&self, code: &mut Legalizer, low: Value, high: Value) -> Value;
    /// One instruction for two native ones.
    fn fuse(&self, code: &mut Legalizer, low: Value, high: Value) -> Option<Value>;
    fn broadcast(&self, code: &mut Legalizer, scalar: Value) -> Option<Value>;
    /// The wholes that hold the first `lanes` lanes of `parts`, each made `bits` wide. They fill every whole.
    fn extend(&self, code: &mut Legalizer, how: Extension, parts: &[Value], lanes: u32, bits: u32) -> Option<Values>;
    /// Each pick is the index of a source, and a lane of its two parts laid end to end.
    fn shuffle(&self, code: &mut Legalizer, sources: &[[Value; 2]], picks: &[Option<(usize, u8)>]) -> Option<Value>;
    /// An `i32` with one bit for each lane of a mask whose lanes are `bits` wide.
    fn mask_bits(&self, code: &mut Legalizer, whole: Value, bits: u32) -> Option<Value>;
}

#[derive(Default)]
pub struct Pairs {
    /// Each whole lies directly beside the definitions of its two parts, so it is at hand wherever they are.
    wholes: FxHashMap<[Value; 2], Value>,
    /// These were made at their first use, and serve for the rest of that block.
    joined: FxHashMap<[Value; 2], Value>,
    constants: FxHashMap<[u128; 2], Value>,
    /// Each half's whole, and whether it is the upper one.
    halves: FxHashMap<Value, (Value, bool)>,
    /// The part that a half has replaced, of which more is known.
    originals: FxHashMap<Value, Value>,
    /// The first value that the current expansion made; `NONE` between expansions.
    pub(in crate::codegen::legalize) first_new: Value,
}

impl Pairs {
    pub fn clear(&mut self) {
        *self = Pairs::default();
    }

    pub fn start_block(&mut self) {
        self.joined.clear();
    }

    /// The value whose definition says most about `part`.
    pub(super) fn described(&self, part: Value) -> Value {
        self.originals.get(&part).copied().or_else(|| self.halves.get(&part).map(|half| half.0)).unwrap_or(part)
    }
}

impl Legalizer<'_> {
    pub(super) fn wide_unit(&self) -> Option<&'static dyn WideUnit> {
        self.context.can(Capabilities::WIDE_VECTORS).then(|| self.unit.wide())?
    }

    /// Whether such a vector is loaded, and carried from block to block, in wholes.
    pub(in crate::codegen::legalize) fn is_held_whole(&self, ty: Type) -> bool {
        let needed = if ty.is_float() { Capabilities::WIDE_VECTORS } else { Capabilities::WIDE_INTEGER_VECTORS };
        self.context.can(needed)
            && ty.is_vector()
            && VectorLayout::of(ty) != VectorLayout::Scalars
            && parts_of_vector(ty).1.is_multiple_of(2)
    }

    /// The whole of which `part` is a half, and whether it is the upper one.
    pub fn half_of(&self, part: Value) -> Option<(Value, bool)> {
        self.scratch.pairs.halves.get(&self.without_casts(part)).copied()
    }

    /// The whole that already holds these parts.
    pub fn known_whole(&self, low: Value, high: Value) -> Option<Value> {
        let (pairs, key) = (&self.scratch.pairs, [low, high].map(|part| self.without_casts(part)));
        pairs.wholes.get(&key).or_else(|| pairs.joined.get(&key)).copied()
    }

    pub fn halves(&mut self, whole: Value, ty: Type) -> [Value; 2] {
        let unit = self.wide_unit().expect("only a wide unit makes wholes");
        let halves = [self.native(ty, NativeForm::MOVE, 0, &[whole]), unit.upper_half(self, whole, ty)];
        self.scratch.pairs.wholes.insert(halves, whole);
        self.scratch.pairs.halves.extend([(halves[0], (whole, false)), (halves[1], (whole, true))]);
        halves
    }

    /// The parts, of type `part`, of registers of any width.
    pub fn split_wholes(&mut self, registers: &[Value], part: Type) -> Values {
        let mut parts = Values::new();
        for &register in registers {
            match self.type_of(register).total_bits() / VECTOR_BITS {
                2 => parts.extend(self.halves(register, part)),
                4 => {
                    let halves = self.halves(register, WHOLE);
                    parts.extend(self.split_wholes(&halves, part));
                }
                _ => parts.push(register),
            }
        }
        parts
    }

    /// The reverse: registers of type `ty` that hold `parts`.
    pub fn join_wholes(&mut self, parts: &[Value], ty: Type) -> Values {
        let mut registers = Values::from_slice(parts);
        while self.type_of(registers[0]).total_bits() < ty.total_bits() {
            registers = registers.chunks(2).map(|pair| self.whole(pair[0], pair[1])).collect();
        }
        registers
    }

    pub fn whole(&mut self, low: Value, high: Value) -> Value {
        if let Some(whole) = self.cheap_whole(low, high) {
            return whole;
        }
        let whole = self.wide_unit().expect("only a wide unit makes wholes").join(self, low, high);
        let key = [low, high].map(|part| self.without_casts(part));
        self.scratch.pairs.joined.insert(key, whole);
        whole
    }

    /// The whole for two parts, if it takes no instruction that only moves them together.
    pub fn cheap_whole(&mut self, low: Value, high: Value) -> Option<Value> {
        let unit = self.wide_unit()?;
        if let Some(known) = self.known_whole(low, high) {
            return Some(known);
        }
        let key = [low, high].map(|part| self.without_casts(part));
        if self.type_of(low).total_bits() != VECTOR_BITS {
            return None;
        } else if let [Some(low), Some(high)] = key.map(|part| self.function().constant_bits(part)) {
            return Some(self.whole_constant([low, high]));
        }
        let is_new = key.iter().all(|&part| part >= self.scratch.pairs.first_new);
        let whole = match self.repeated_scalar(key) {
            Some(scalar) => unit.broadcast(self, scalar)?,
            None if is_new => self.fuse(unit, key)?,
            None => return None,
        };
        let pairs = &mut self.scratch.pairs;
        if is_new { &mut pairs.wholes } else { &mut pairs.joined }.insert(key, whole);
        Some(whole)
    }

    fn whole_constant(&mut self, bits: [u128; 2]) -> Value {
        if let Some(&known) = self.scratch.pairs.constants.get(&bits) {
            return known;
        }
        let constant = if bits == [0; 2] {
            self.number(WHOLE, 0)
        } else {
            let words = [bits[0], bits[0] >> 64, bits[1], bits[1] >> 64];
            let lanes = words.map(|word| self.cursor.constant(Type::I64, word as u64));
            self.composite(WHOLE, &lanes)
        };
        self.scratch.pairs.constants.insert(bits, constant);
        constant
    }

    /// The scalar that fills every lane of both parts.
    fn repeated_scalar(&self, parts: [Value; 2]) -> Option<Value> {
        let [low, high] = parts.map(|part| self.remembered_lanes(part));
        let first = *low?.first()?;
        (low?.iter().chain(high?).all(|&lane| lane == first) && !self.is_undefined(first)).then_some(first)
    }

    fn fuse(&mut self, unit: &dyn WideUnit, [low, high]: [Value; 2]) -> Option<Value> {
        let (one, other) = (self.function()[low], self.function()[high]);
        let mut both = |place: usize| self.whole(one.triple()[place], other.triple()[place]);
        let fused = match (one.opcode, other.opcode) {
            (Opcode::Native, Opcode::Native) => return unit.fuse(self, low, high),
            (Opcode::Copy, Opcode::Copy) => Instruction::new(Opcode::Copy, WHOLE, &[both(0)]),
            (Opcode::Select, Opcode::Select) if one.operand() == other.operand() => {
                Instruction::new(Opcode::Select, WHOLE, &[one.operand(), both(1), both(2)])
            }
            _ => return None,
        };
        Some(self.cursor.add(fused))
    }

    /// The same two parts, as the halves of a whole if one instruction can make both.
    pub fn fused(&mut self, parts: [Value; 2]) -> [Value; 2] {
        if !self.context.can(Capabilities::WIDE_VECTORS) {
            return parts;
        }
        let bare = parts.map(|part| self.without_casts(part));
        let is_settled = |&part: &Value| self.function()[part].is_constant() || self.half_of(part).is_some();
        if bare.iter().any(is_settled) {
            return parts;
        }
        let Some(whole) = self.cheap_whole(parts[0], parts[1]) else { return parts };
        let halves = self.halves(whole, self.type_of(parts[0]));
        self.scratch.pairs.originals.extend(halves.into_iter().zip(bare));
        halves
    }

    /// The result of an expansion, with its parts fused where they can be.
    pub(in crate::codegen::legalize) fn with_fused_parts(&mut self, vector: Value) -> Value {
        let Instruction { opcode, ty, .. } = self.function()[vector];
        if opcode != Opcode::Parts || !ty.is_vector() || VectorLayout::of(ty) == VectorLayout::Scalars {
            return vector;
        }
        let mut parts = Values::from_slice(self.function().operands(vector));
        for pair in parts.as_chunks_mut::<2>().0 {
            *pair = self.fused(*pair);
        }
        let fused = self.assemble(ty, &parts);
        self.scratch.vectors.copy_origin(vector, fused);
        fused
    }

    /// The two parts of a shuffle's result for these lanes of its mask, if its lanes cross between them.
    pub(super) fn shuffle_across(&mut self, from: Type, sources: &[Value], mask: &[u32]) -> Option<[Value; 2]> {
        let (unit, (part, count)) = (self.wide_unit()?, parts_of_vector(from));
        let (lanes, undefined) = (2 * part.lanes(), self.cursor.undefined(part));
        let pair = |pair: &[Value]| [pair[0], pair.get(1).copied().unwrap_or(undefined)];
        let pairs: Vec<[Value; 2]> = sources.chunks(count as usize).flat_map(|own| own.chunks(2).map(pair)).collect();
        let pick = |&index: &u32| {
            let (operand, lane) = (index != ANY_LANE).then(|| (index / from.lanes(), index % from.lanes()))?;
            let (source, lane) = ((operand * count.div_ceil(2) + lane / lanes) as usize, lane % lanes);
            (!self.is_undefined(pairs[source][(lane / part.lanes()) as usize])).then_some((source, lane as u8))
        };
        let picks: Vec<Option<(usize, u8)>> = mask.get(..lanes as usize)?.iter().map(pick).collect();
        let whole = unit.shuffle(self, &pairs, &picks)?;
        Some(self.halves(whole, part))
    }
}
