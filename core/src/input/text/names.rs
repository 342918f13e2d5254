//! Names, and tables that number them.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::id::Span;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'t> {
    Number(u32),
    /// Never empty, and free of zero bytes.
    Text(Cow<'t, [u8]>),
}

impl Name<'_> {
    #[inline]
    fn with_key<R>(&self, action: impl FnOnce(&[u8]) -> R) -> R {
        let number;
        action(match self {
            Name::Text(text) => text,
            Name::Number(value) => {
                number = (u64::from(*value) << 8).to_le_bytes();
                &number
            }
        })
    }
}

/// Numbers names from 0 in the order in which they come. It owns its bytes, so it can outlive a text.
#[derive(Default)]
pub struct NameTable {
    entries: HashTable<Entry>,
    bytes: Vec<u8>,
}

struct Entry {
    hash: u32,
    index: u32,
    key: Span,
}

/// Front ends count their names up. Those that differ only in the last digit get neighbouring buckets and different
/// tags, so that a table too large for the cache is not missed for each of them.
fn short_hash(key: &[u8]) -> u32 {
    let (&last, stem) = key.split_last().unwrap_or((&0, key));
    (FxBuildHasher.hash_one(stem) as u32).wrapping_add(u32::from(last) << 25 | u32::from(last))
}

/// The table takes its tags from the top bits and its buckets from the bottom ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl NameTable {
    pub fn clear(&mut self) {
        // Clearing takes time in proportion to the capacity, which one huge function must not impose on the rest.
        if self.entries.capacity() > 4096.max(16 * self.entries.len()) {
            self.entries = HashTable::new();
        }
        self.entries.clear();
        self.bytes.clear();
    }

    #[inline]
    fn find(&self, key: &[u8], hash: u32) -> Option<usize> {
        let entry =
            self.entries.find(spread(hash), |entry| entry.hash == hash && self.bytes[entry.key.range()] == *key);
        entry.map(|entry| entry.index as usize)
    }

    #[inline]
    pub fn get(&self, name: &Name) -> Option<usize> {
        name.with_key(|key| self.find(key, short_hash(key)))
    }

    /// The name's number, and whether it is new.
    #[inline]
    pub fn intern(&mut self, name: &Name) -> (usize, bool) {
        name.with_key(|key| {
            let hash = short_hash(key);
            if let Some(index) = self.find(key, hash) {
                return (index, false);
            }
            let (index, start) = (self.entries.len(), self.bytes.len());
            self.bytes.extend_from_slice(key);
            let entry = Entry { hash, index: index as u32, key: Span::new(start, self.bytes.len()) };
            self.entries.insert_unique(spread(hash), entry, |entry| spread(entry.hash));
            (index, true)
        })
    }
}

/// A map from numbers that are nearly always dense.
pub struct NumberedMap<V> {
    dense: Vec<Option<V>>,
    sparse: FxHashMap<u32, V>,
    count: usize,
}

impl<V> Default for NumberedMap<V> {
    fn default() -> Self {
        NumberedMap { dense: Vec::new(), sparse: FxHashMap::default(), count: 0 }
    }
}

impl<V> NumberedMap<V> {
    #[inline]
    pub fn get(&self, number: u32) -> Option<&V> {
        match self.dense.get(number as usize) {
            Some(Some(value)) => Some(value),
            _ if self.sparse.is_empty() => None,
            _ => self.sparse.get(&number),
        }
    }

    /// Returns whether the number was free.
    #[inline]
    pub fn insert(&mut self, number: u32, value: V) -> bool {
        if self.get(number).is_some() {
            return false;
        }
        self.count += 1;
        if number as usize > 2 * self.count + 1024 {
            self.sparse.insert(number, value);
            return true;
        }
        if number as usize >= self.dense.len() {
            self.dense.resize_with(number as usize + 1, || None);
        }
        self.dense[number as usize] = Some(value);
        true
    }
}
