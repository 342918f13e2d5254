//! Shuffles of any length, as shuffles of at most two registers each.

use super::Picks;
use crate::codegen::legalize::{Legalizer, Values};
use crate::codegen::parts::{VectorLayout, integers, parts_of_vector};
use crate::ir::{ANY_LANE, Type, Value};

/// Whether every lane that matters comes from where `source` says.
pub fn follows(picks: &[Option<u8>], source: impl Fn(u8) -> u8) -> bool {
    picks.iter().zip(0..).all(|(pick, lane)| pick.is_none_or(|pick| pick == source(lane)))
}

/// The order of the two registers, each 0 or 1, in which they fit a pattern for two registers.
pub fn fits(picks: &[Option<u8>], source: impl Fn(u8) -> u8) -> Option<[usize; 2]> {
    let count = picks.len() as u8;
    let arranged = |order: &[usize; 2], pick: u8| order[usize::from(pick / count)] as u8 * count + pick % count;
    [[0, 0], [0, 1], [1, 0]].into_iter().find(|order| follows(picks, |lane| arranged(order, source(lane))))
}

/// The same picks for lanes twice as wide, if neighbours stay together.
fn paired(picks: &[Option<u8>]) -> Option<Picks> {
    let pair = |pair: &[Option<u8>]| match pair[0].or(pair[1]) {
        Some(pick) => follows(pair, |lane| pick / 2 * 2 + lane).then_some(Some(pick / 2)),
        None => Some(None),
    };
    picks.chunks(2).map(pair).collect()
}

impl Legalizer<'_> {
    pub fn shuffle(&mut self, first: Value, second: Value, mask: &[u32]) -> Value {
        let from = self.type_of(first);
        let ty = from.lane().vector(mask.len() as u32);
        match VectorLayout::of(from) {
            VectorLayout::Packed => {}
            VectorLayout::Mask => {
                let bits = self.mask_width(&[first, second]);
                let [first, second] = [first, second].map(|mask| self.mask_as_integers(mask, bits));
                // Every lane is given a value, since a mask has no lanes of mixed bits.
                let mask: Vec<u32> = mask.iter().map(|&index| if index == ANY_LANE { 0 } else { index }).collect();
                let shuffled = self.shuffle(first, second, &mask);
                return self.integers_as_mask(shuffled);
            }
            VectorLayout::Scalars => {
                let lane = |&index: &u32| match index {
                    ANY_LANE => self.cursor.undefined(ty.lane()),
                    _ => self.lane(if index < from.lanes() { first } else { second }, index % from.lanes()),
                };
                let lanes: Values = mask.iter().map(lane).collect();
                return self.build_vector(ty, &lanes);
            }
        }
        let (register, count) = parts_of_vector(from);
        let sources = self.all_parts(&[first, second]);
        let place = |&index: &u32| {
            let (operand, lane) = (index != ANY_LANE).then(|| (index / from.lanes(), index % from.lanes()))?;
            Some((sources[(operand * count + lane / register.lanes()) as usize], (lane % register.lanes()) as u8))
        };
        let places: Vec<Option<(Value, u8)>> = mask.iter().map(place).collect();
        let chunks: Vec<&[Option<(Value, u8)>]> = places.chunks(register.lanes() as usize).collect();
        let mut results = Values::new();
        for (index, &chunk) in chunks.iter().enumerate() {
            if index.is_multiple_of(2) {
                let rest = &mask[index * register.lanes() as usize..];
                results.extend(self.shuffle_across(from, &sources, rest).into_iter().flatten());
            }
            if index < results.len() {
                continue;
            }
            let repeats = index > 0 && chunks[index - 1] == chunk;
            results.push(if repeats { results[index - 1] } else { self.gather(register, chunk) });
        }
        self.assemble(ty, &results)
    }

    /// The register whose lanes come from these lanes of other registers.
    fn gather(&mut self, ty: Type, places: &[Option<(Value, u8)>]) -> Value {
        let count = ty.lanes() as usize;
        let mut sources = Values::new();
        for &(source, _) in places.iter().flatten() {
            if !sources.contains(&source) && !self.is_undefined(source) {
                sources.push(source);
            }
        }
        let mut lanes = Values::from_elem(self.cursor.undefined(ty.lane()), count);
        if let [source] = *sources
            && let Some(known) = self.known_lanes(source, ty.lane())
        {
            for (lane, place) in lanes.iter_mut().zip(places) {
                *lane = place.filter(|place| place.0 == source).map_or(*lane, |place| known[usize::from(place.1)]);
            }
            if self.common_lane(&lanes).is_some() || self.function()[source].is_constant() {
                return self.build_register(ty, &lanes);
            }
        }
        let mut picks = Picks::from_elem(None, count);
        let mut gathered = sources.first().copied().unwrap_or_else(|| self.cursor.undefined(ty));
        for (number, &source) in sources.iter().enumerate() {
            let base = if number == 0 { 0 } else { count as u8 };
            for (pick, place) in picks.iter_mut().zip(places) {
                *pick = place.filter(|place| place.0 == source).map(|place| base + place.1).or(*pick);
            }
            if number > 0 || sources.len() == 1 {
                gathered = self.shuffle_registers(gathered, source, &picks);
                picks = picks.iter().zip(0..).map(|(pick, lane)| pick.and(Some(lane))).collect();
            }
        }
        self.bitcast(gathered, ty)
    }

    /// Shuffles two registers, read as `picks.len()` lanes each. The result has the first one's type.
    pub fn shuffle_registers(&mut self, first: Value, second: Value, picks: &[Option<u8>]) -> Value {
        let (ty, count) = (self.type_of(first), picks.len() as u8);
        let uses = |register: u8| picks.iter().flatten().any(|pick| pick / count == register);
        let shuffled = if follows(picks, |lane| lane) {
            first
        } else if !uses(0) || first == second && uses(1) {
            let picks: Picks = picks.iter().map(|pick| pick.map(|pick| pick % count)).collect();
            self.shuffle_registers(second, second, &picks)
        } else if let Some(wider) = paired(picks).filter(|_| count > 2) {
            self.shuffle_registers(first, second, &wider)
        } else {
            let lanes = integers(128 / u32::from(count));
            let [first, second] = [first, if uses(1) { second } else { first }].map(|one| self.bitcast(one, lanes));
            self.unit.shuffle(self, first, second, picks)
        };
        self.bitcast(shuffled, ty)
    }

    /// For a byte-table instruction: the constant that picks the lanes of register 0 or 1, and is out of range elsewhere.
    pub fn byte_indices(&mut self, picks: &[Option<u8>], register: u8) -> Value {
        let (count, size) = (picks.len() as u8, 16 / picks.len());
        let index = |byte: usize| match picks[byte / size] {
            Some(pick) if pick / count == register => pick % count * size as u8 + (byte % size) as u8,
            _ => u8::MAX,
        };
        self.register_constant(Type::BYTES16, u128::from_le_bytes(std::array::from_fn(index)))
    }

    pub fn swap_lane_bytes(&mut self, vector: Value) -> Value {
        let ty = self.type_of(vector);
        let picks: Picks = (0..16).map(|byte| Some(byte ^ (ty.lane().bytes() as u8 - 1))).collect();
        let swapped: Values =
            self.parts(vector).into_iter().map(|one| self.shuffle_registers(one, one, &picks)).collect();
        self.assemble(ty, &swapped)
    }
}
