//! Shuffles of two NEON registers: a permuting instruction if one fits, else a table look-up.

use crate::codegen::legalize::{Legalizer, fits, follows};
use crate::ir::Value;
use crate::target::aarch64::neon::*;

pub(super) fn shuffle(code: &mut Legalizer, sources: [Value; 2], picks: &[Option<u8>]) -> Value {
    let [first, second] = sources;
    let (ty, count) = (code.type_of(first), picks.len() as u8);
    let (bits, size) = (ty.bits(), 16 / count);
    let source = |pick: u8| sources[usize::from(pick / count)];
    let defined = || picks.iter().zip(0..).filter_map(|(pick, lane): (_, u8)| Some((lane, (*pick)?)));
    let (first_lane, first_pick) = defined().next().unwrap_or_default();

    if follows(picks, |_| first_pick) {
        return code.neon(ty, DUP_LANE.full().lane(bits, first_pick % count), &[source(first_pick)]);
    }
    for (word, group) in [(REV16, 2), (REV32, 4), (REV64, 8)] {
        if group > size && follows(picks, |lane| lane ^ (group / size - 1)) {
            return code.neon(ty, word.on(ty), &[first]);
        }
    }
    let distance = first_pick.wrapping_sub(first_lane) % count;
    let patterns: [(NeonWord, &dyn Fn(u8) -> u8); 7] = [
        (ZIP1.on(ty), &|lane| lane / 2 + lane % 2 * count),
        (ZIP2.on(ty), &|lane| count / 2 + lane / 2 + lane % 2 * count),
        (UZP1.on(ty), &|lane| 2 * lane),
        (UZP2.on(ty), &|lane| 2 * lane + 1),
        (TRN1.on(ty), &|lane| (lane & !1) + lane % 2 * count),
        (TRN2.on(ty), &|lane| (lane | 1) + lane % 2 * count),
        (EXT.starting_at(distance * size), &|lane| lane + distance),
    ];
    for (word, pattern) in patterns {
        if let Some(order) = fits(picks, pattern) {
            return code.neon(ty, word, &order.map(|index| sources[index]));
        }
    }
    for (kept, base) in [(first, 0), (second, count)] {
        let mut moved = defined().filter(|&(lane, pick)| pick != base + lane);
        if let (Some((lane, pick)), None) = (moved.next(), moved.next()) {
            return code.neon_in_place(
                ty,
                INS_LANE.lane(bits, lane).source_lane(bits, pick % count),
                &[kept, source(pick)],
            );
        }
    }
    let indices = code.byte_indices(picks, 0);
    let from_first = code.neon(ty, TBL.full(), &[first, indices]);
    if defined().all(|(_, pick)| pick < count) {
        return from_first;
    }
    let indices = code.byte_indices(picks, 1);
    code.neon_in_place(ty, TBX.full(), &[from_first, second, indices])
}
