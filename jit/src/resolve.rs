//! Which definition each name means: a linker's rules, but what is already loaded cannot be moved.

use std::sync::Arc;

use objwright_core::error::{Error, Result};
use objwright_core::image::{Binding, EntryId, EntryKind, Location};
use rustc_hash::FxHashMap;

use crate::compile::Object;
use crate::quoted;
use crate::runtime::thread_local::Variable;
use crate::stubs::Stub;

pub type Name = Arc<[u8]>;
pub type Definitions = FxHashMap<Name, Definition>;

#[derive(Clone, Copy)]
pub enum Value {
    Address(usize),
    ThreadLocal(Variable),
}

/// Of two definitions, the greater wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Weak,
    Common { size: u64 },
    Strong,
}

pub struct Definition {
    pub value: Value,
    pub strength: Strength,
    /// The module's number, unless the host defined it.
    pub owner: Option<u64>,
    /// What `value` is the address of, for a function that is or was replaceable.
    pub stub: Option<Arc<Stub>>,
    /// How many loaded modules refer to it, the owner included.
    pub users: usize,
}

/// An entry of one of the objects that are being linked together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Candidate {
    pub object: usize,
    pub entry: EntryId,
}

pub type Winners = FxHashMap<Name, (Candidate, Strength)>;

/// Whether other modules may mean this entry by its name.
pub fn is_shared(object: &Object, id: EntryId) -> bool {
    let entry = &object.image.entries[id];
    // Sharing the pointer to a personality routine would tie together modules that have nothing else in common.
    entry.binding != Binding::Local && !entry.name.starts_with(b"DW.ref.")
}

/// The definitions of `objects` that will count.
pub fn choose(objects: &[Object], loaded: &Definitions, replaces: bool) -> Result<Winners> {
    let mut winners = Winners::default();
    for (index, object) in objects.iter().enumerate() {
        for (id, entry) in object.image.entries.entries() {
            if !matches!(entry.location, Location::At(_)) || !is_shared(object, id) {
                continue;
            }
            let strength = match entry.binding {
                _ if object.common.contains(&id) => Strength::Common { size: entry.size },
                Binding::Weak => Strength::Weak,
                _ => Strength::Strong,
            };
            let wins = match (winners.get(&*entry.name), loaded.get(&*entry.name)) {
                (Some((_, Strength::Strong)), _) if strength == Strength::Strong => Err("is defined twice"),
                (Some(&(_, rival)), _) => Ok(strength > rival),
                (None, Some(old)) => displaces(old, strength, entry.kind, replaces && object.replaceable.contains(&id)),
                (None, None) => Ok(true),
            };
            if wins.map_err(|fault| Error::new(format!("{} {fault}", quoted(&entry.name))))? {
                winners.insert(Name::from(&*entry.name), (Candidate { object: index, entry: id }, strength));
            }
        }
    }
    Ok(winners)
}

fn displaces(
    old: &Definition,
    strength: Strength,
    kind: EntryKind,
    is_replacement: bool,
) -> std::result::Result<bool, &'static str> {
    let can_redirect = old.stub.is_some() && old.strength == Strength::Weak && kind == EntryKind::Function;
    match strength {
        _ if can_redirect => Ok(is_replacement || strength == Strength::Strong),
        _ if is_replacement => Err("cannot be replaced, since its definition is not a weak function"),
        Strength::Strong => Err("is already defined; only a weak function can be replaced"),
        _ if strength > old.strength => Err("is already defined, and may be smaller than this definition"),
        _ => Ok(false),
    }
}
