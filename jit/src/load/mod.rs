//! Links objects into memory. Nothing that is already loaded changes, so a failure leaves no trace.

mod bind;
mod fields;
mod layout;
mod tables;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use objwright_core::error::Result;
use objwright_core::id::IdVec;
use objwright_core::image::{EntryId, EntryKind, Location, Section, SectionRole};
use rustc_hash::FxHashSet;

use crate::compile::Object;
use crate::memory::{Block, Space, Zone};
use crate::resolve::{self, Candidate, Definitions, Name, Value, Winners};
use crate::runtime::debugger::Announcement;
use crate::runtime::exit::{self, Handle};
use crate::runtime::thread_local::ThreadBlock;
use crate::runtime::unwind::Registration;
use crate::stubs::{Stub, Stubs};
use layout::{Layout, lay_out, loaded_sections, zone_of};

const THUNK_SEQUENCES: usize = 2 * exit::REGISTRATION_FUNCTIONS;

/// What a module holds until it is freed. The fields are dropped in this order.
pub struct Resident {
    pub handle: Handle,
    _announcements: Vec<Announcement>,
    _unwind_tables: Vec<Registration>,
    _thread_block: Option<Arc<ThreadBlock>>,
    _stubs: Vec<Arc<Stub>>,
    _blocks: [Block; 3],
    pub sections: Vec<(Box<[u8]>, Range<usize>)>,
}

pub struct Redirection {
    pub stub: Arc<Stub>,
    pub target: usize,
    /// The target is a function that chooses the real one.
    pub is_indirect: bool,
    /// The name, if other threads may be calling through the stub.
    pub replaces: Option<Name>,
}

pub struct Loaded {
    pub resident: Resident,
    pub defined: Definitions,
    pub uses: FxHashSet<Name>,
    pub redirections: Vec<Redirection>,
    pub constructors: Vec<usize>,
    pub destructors: Vec<usize>,
    /// The lines of a map for `perf`, if they were asked for.
    pub profile: String,
}

pub struct Request<'a> {
    pub space: &'a Arc<Space>,
    pub stubs: &'a Arc<Mutex<Stubs>>,
    pub linked: &'a Definitions,
    pub replaces: bool,
    pub is_profiled: bool,
}

struct Loader<'a> {
    space: &'a Arc<Space>,
    stubs: &'a Arc<Mutex<Stubs>>,
    linked: &'a Definitions,
    layout: Layout,
    handle: Handle,
    thread_block: Option<Arc<ThreadBlock>>,
    /// By object.
    values: Vec<IdVec<EntryId, Option<Value>>>,
    is_bound: Vec<IdVec<EntryId, bool>>,
    defined: Definitions,
    uses: FxHashSet<Name>,
    redirections: Vec<Redirection>,
}

fn for_each_entry<T: Clone>(objects: &[Object], value: T) -> Vec<IdVec<EntryId, T>> {
    let table = |object: &Object| {
        let mut table = IdVec::default();
        table.reset(object.image.entries.len(), value.clone());
        table
    };
    objects.iter().map(table).collect()
}

pub fn load(mut objects: Vec<Object>, request: Request) -> Result<Loaded> {
    let Request { space, stubs, linked, replaces, is_profiled } = request;
    let winners = resolve::choose(&objects, linked, replaces)?;
    let layout = lay_out(&objects, space)?;
    let has_thread_locals = loaded_sections(&objects).any(|(_, _, section)| zone_of(section).is_none());
    let extent = layout.thread_block;
    let mut loader = Loader {
        space,
        stubs,
        linked,
        layout,
        handle: Handle::default(),
        thread_block: has_thread_locals.then(|| ThreadBlock::new(extent.size, extent.alignment)).transpose()?,
        values: for_each_entry(&objects, None),
        is_bound: for_each_entry(&objects, false),
        defined: Definitions::default(),
        uses: FxHashSet::default(),
        redirections: Vec::new(),
    };
    loader.bind_definitions(&objects, &winners)?;
    loader.bind_references(&objects)?;
    let mut thread_data: Vec<u8> = Vec::new();
    for (index, object) in objects.iter_mut().enumerate() {
        loader.fill_in(index, object, &mut thread_data)?;
    }

    let Loader { layout, handle, thread_block, defined, uses, redirections, .. } = loader;
    let Layout { mut blocks, addresses, tables, .. } = layout;
    blocks[Zone::Code as usize].write(tables.code.start, &tables.code.bytes);
    blocks[Zone::Constants as usize].write(tables.words.start, &tables.words.bytes);
    blocks.iter().try_for_each(Block::seal)?;
    if let Some(block) = &thread_block {
        block.set_first_values(thread_data);
    }

    let mut constructors = functions_in(&objects, &winners, SectionRole::EarlyConstructors);
    constructors.extend(functions_in(&objects, &winners, SectionRole::Constructors));
    let destructors = functions_in(&objects, &winners, SectionRole::Destructors);
    let (mut sections, mut unwind_tables) = (Vec::new(), Vec::new());
    for (index, id, section) in loaded_sections(&objects).filter(|it| it.2.size > 0 && zone_of(it.2).is_some()) {
        let start = addresses[index][id];
        sections.push((section.name.as_slice().into(), start..start + section.size as usize));
        if section.kind.role == SectionRole::Unwind {
            // SAFETY: the section is complete and terminated, and `Resident` drops this before the blocks.
            unwind_tables.push(unsafe { Registration::new(start) });
        }
    }
    let mut profile = String::new();
    for (object, addresses) in objects.iter().zip(&addresses).filter(|_| is_profiled) {
        for entry in object.image.entries.iter().filter(|entry| entry.kind == EntryKind::Function) {
            if let Location::At(place) = entry.location {
                let name = String::from_utf8_lossy(&entry.name).replace(char::is_control, "?");
                profile += &format!("{:x} {:x} {name}\n", addresses[place.section] + place.offset as usize, entry.size);
            }
        }
    }
    let announce = |(object, addresses): (Object, _)| Announcement::new(object.image, addresses);
    let resident = Resident {
        handle,
        _announcements: objects.into_iter().zip(&addresses).map(announce).collect::<Result<_>>()?,
        _unwind_tables: unwind_tables,
        _thread_block: thread_block,
        _stubs: redirections.iter().map(|it| it.stub.clone()).collect(),
        _blocks: blocks,
        sections,
    };
    Ok(Loaded { resident, defined, uses, redirections, constructors, destructors, profile })
}

/// The addresses in the sections of one role, by priority. Those of a group that another module also has are left out.
fn functions_in(objects: &[Object], winners: &Winners, role: SectionRole) -> Vec<usize> {
    let is_kept = |index: usize, section: &Section| {
        let Some(group) = section.group else { return true };
        let (object, entry) = (&objects[index], objects[index].image.groups[group].signature);
        let winner = winners.get(&*object.image.entries[entry].name).map(|&(winner, _)| winner);
        !resolve::is_shared(object, entry) || winner == Some(Candidate { object: index, entry })
    };
    let of_role = loaded_sections(objects).filter(|&(index, _, it)| it.kind.role == role && is_kept(index, it));
    let mut sections: Vec<&Section> = of_role.map(|(_, _, section)| section).collect();
    sections.sort_by_key(|section| {
        let suffix = section.name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        String::from_utf8_lossy(suffix).parse::<u32>().unwrap_or(u32::MAX)
    });
    let words = sections.iter().flat_map(|section| section.bytes.as_chunks::<8>().0);
    words.map(|&word| usize::from_ne_bytes(word)).filter(|&address| address != 0).collect()
}
