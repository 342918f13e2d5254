//! Changes the records of bitcode and leaves its container sound, which few changes to its bits do.

use fastrand::Rng;

use crate::bitstream::{self, Entry, Writer};

const METADATA: u64 = 15;
/// The index of a metadata block, which counts bits and so is wrong once the block is written again.
const INDEX_RECORDS: [u64; 2] = [38, 39];
const EDGES: [u64; 8] = [0, 1, 255, 1 << 16, 1 << 31, u32::MAX as u64, 1 << 63, u64::MAX];

/// Nothing if the container is already damaged.
pub fn damaged(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut blocks = bitstream::read(bytes)?;
    drop_indices(&mut blocks);
    for _ in 0..random.choice([1, 1, 1, 2, 4]).unwrap() {
        change_some_entry(&mut blocks, random);
    }
    let mut file = Writer::file();
    file.entries(&blocks);
    Some(file.bytes)
}

fn drop_indices(entries: &mut [Entry]) {
    let is_index = |entry: &Entry| matches!(entry, Entry::Record(record, _) if INDEX_RECORDS.contains(&record[0]));
    for entry in entries {
        match entry {
            Entry::Block(METADATA, inner) => inner.retain(|entry| !is_index(entry)),
            Entry::Block(_, inner) => drop_indices(inner),
            Entry::Record(..) => {}
        }
    }
}

fn size(entry: &Entry) -> usize {
    match entry {
        Entry::Block(_, inner) => 1 + inner.iter().map(size).sum::<usize>(),
        Entry::Record(..) => 1,
    }
}

fn change_some_entry(entries: &mut Vec<Entry>, random: &mut Rng) {
    let mut before = random.usize(..entries.iter().map(size).sum::<usize>().max(1));
    let holds_choice = |entry: &Entry| before.checked_sub(size(entry)).map(|rest| before = rest).is_none();
    let Some(at) = entries.iter().position(holds_choice) else { return };
    let other = random.usize(..entries.len());
    match (&mut entries[at], random.u32(..16)) {
        (Entry::Block(_, inner), _) if before > 0 => change_some_entry(inner, random),
        (_, 0) => drop(entries.remove(at)),
        (_, 1) => entries.swap(at, other),
        (_, 2) => entries.insert(at, entries[other].clone()),
        (Entry::Block(id, _), _) => *id = random.u64(..28),
        (Entry::Record(_, Some(blob)), 3..10) => {
            if let Some(byte) = random.choice(blob) {
                *byte ^= 1 << random.u8(..8);
            }
        }
        (Entry::Record(record, _), _) => change_record(record, random),
    }
}

fn change_record(record: &mut Vec<u64>, random: &mut Rng) {
    let at = random.usize(..record.len());
    match random.u32(..16) {
        0 => record.truncate(at + 1),
        1 => record.insert(at + 1, random.u64(..4)),
        2 => record.push(random.u64(..40)),
        3 | 4 => record[at] = random.choice(EDGES).unwrap(),
        5 | 6 => record[at] ^= 1 << random.u32(..20),
        7..11 => record[at] = random.u64(..70),
        _ => record[at] = record[at].wrapping_add_signed(random.i64(-3..4)),
    }
}
