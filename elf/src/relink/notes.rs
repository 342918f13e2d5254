//! Combines the sections that make claims about a whole object: properties, attributes and the stack note.

use std::collections::BTreeMap;

use object::read::elf::NoteIterator;
use object::{LittleEndian as LE, elf};

use super::error::Error;
use super::model::{Fate, Link, Object, Reason, Role, Section};

pub fn combine(link: &mut Link) -> Result<(), Error> {
    check_split_stacks(link)?;
    let mut made: Vec<Section> = Vec::new();
    let properties = properties(link)?;
    if !properties.is_empty() {
        let note = link.arena.bytes(property_note(&properties));
        made.push(Section::new(b".note.gnu.property", elf::SHT_NOTE, elf::SHF_ALLOC, 8, note));
    }

    let attributes = |object| with_role(object, Role::Attributes).map(|section| section.data);
    if link.objects.iter().all(|object| attributes(object).eq(attributes(&link.objects[0]))) {
        let first = with_role(&link.objects[0], Role::Attributes);
        made.extend(first.map(|section| Section::new(section.name, section.kind, section.flags, 1, section.data)));
    }

    // What a missing note means is for the final linker and its flags to say, so it stays missing.
    let notes = |object| with_role(object, Role::StackNote);
    let is_executable = link.objects.iter().flat_map(notes).any(Section::is_code);
    if is_executable || link.objects.iter().all(|object| notes(object).next().is_some()) {
        let flags = if is_executable { elf::SHF_EXECINSTR } else { elf::SectionFlags(0) };
        made.push(Section::new(b".note.GNU-stack", elf::SHT_PROGBITS, flags, 1, &[]));
    }

    let last = link.objects.len() - 1;
    link.objects[last]
        .sections
        .extend(made.into_iter().map(|section| Section { fate: Fate::Kept(Reason::Made), ..section }));
    Ok(())
}

/// The final linker gives a split-stack function a large stack if it calls into an object without the note. It could
/// not see such a call within one object.
fn check_split_stacks(link: &Link) -> Result<(), Error> {
    let is_split = |object: &&Object| object.sections.iter().any(|section| section.name == b".note.GNU-split-stack");
    let has_code = |object: &&Object| object.sections.iter().any(|it| it.is_kept() && it.is_code() && it.size > 0);
    let Some(split) = link.objects.iter().find(is_split) else { return Ok(()) };
    match link.objects.iter().filter(has_code).find(|object| !is_split(object)) {
        Some(plain) => Err(plain.origin.error(format_args!(
            "ordinary code cannot share an object with the split-stack code of {}; relink each kind by itself",
            split.origin
        ))),
        None => Ok(()),
    }
}

fn with_role<'o, 'a>(object: &'o Object<'a>, role: Role) -> impl Iterator<Item = &'o Section<'a>> {
    object.sections.iter().filter(move |section| section.role == role)
}

/// How the values of one property combine.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    /// A bit is set if every object sets it.
    And,
    /// A bit is set if any object sets it.
    Or,
    /// As `Or`, but unknown unless every object has the property.
    OrIfAll,
    Largest,
    /// Objects that disagree cannot be linked.
    Abi,
    /// Not understood, so kept only if every object says the same.
    Same,
}

fn rule(machine: elf::Machine, kind: elf::GnuPropertyType) -> Rule {
    match (machine, kind) {
        (_, elf::GNU_PROPERTY_STACK_SIZE) => Rule::Largest,
        (_, elf::GNU_PROPERTY_NO_COPY_ON_PROTECTED) => Rule::Or,
        _ if kind.is_uint32_and() => Rule::And,
        _ if kind.is_uint32_or() => Rule::Or,
        (elf::EM_X86_64, _) if kind.is_x86_uint32_and() => Rule::And,
        (elf::EM_X86_64, _) if kind.is_x86_uint32_or() => Rule::Or,
        (elf::EM_X86_64, _) if kind.is_x86_uint32_or_and() => Rule::OrIfAll,
        (elf::EM_AARCH64, elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND) => Rule::And,
        (elf::EM_AARCH64, elf::GNU_PROPERTY_AARCH64_FEATURE_PAUTH) => Rule::Abi,
        _ => Rule::Same,
    }
}

/// Values by property type, in the order that the note requires.
type Properties = BTreeMap<u32, Vec<u8>>;

fn properties(link: &Link) -> Result<Properties, Error> {
    let mut claims: BTreeMap<u32, Vec<(&Object, Vec<u8>)>> = BTreeMap::new();
    for object in &link.objects {
        let own = own_properties(object).map_err(|error| object.origin.damaged(error))?;
        own.into_iter().for_each(|(kind, value)| claims.entry(kind).or_default().push((object, value)));
    }
    let mut combined = Properties::new();
    for (kind, claims) in claims {
        let rule = rule(link.machine(), elf::GnuPropertyType(kind));
        let (first, mut value) = claims[0].clone();
        let dissenter = claims.iter().find(|(_, other)| *other != value).map(|(object, _)| object.origin);
        for (_, other) in &claims {
            match rule {
                Rule::And => value.iter_mut().zip(other).for_each(|(byte, other)| *byte &= other),
                Rule::Or | Rule::OrIfAll => set_bits(&mut value, other),
                Rule::Largest if other.iter().rev().gt(value.iter().rev()) => value.clone_from(other),
                Rule::Largest | Rule::Abi | Rule::Same => {}
            }
        }
        let is_universal = claims.len() == link.objects.len();
        let holds = match (rule, dissenter) {
            (Rule::Abi, Some(origin)) => {
                return Err(
                    origin.error(format_args!("its pointer authentication ABI is not that of {}", first.origin))
                );
            }
            (Rule::Or | Rule::Largest, _) => true,
            (Rule::And, _) => is_universal && value.iter().any(|&byte| byte != 0),
            (Rule::OrIfAll, _) => is_universal,
            (Rule::Abi | Rule::Same, _) => is_universal && dissenter.is_none(),
        };
        combined.extend(holds.then_some((kind, value)));
    }
    Ok(combined)
}

fn set_bits(value: &mut [u8], other: &[u8]) {
    value.iter_mut().zip(other).for_each(|(byte, other)| *byte |= other);
}

/// An object may have several notes, one from the compiler and one from the assembler; their bits add up.
fn own_properties(object: &Object) -> object::Result<Properties> {
    let mut properties = Properties::new();
    for section in with_role(object, Role::Properties) {
        let mut notes = NoteIterator::<elf::FileHeader64<LE>>::new(LE, section.alignment(), section.data)?;
        while let Some(note) = notes.next()? {
            for property in note.gnu_properties(LE).into_iter().flatten() {
                let property = property?;
                let value = properties.entry(property.pr_type().0).or_insert_with(|| property.pr_data().to_vec());
                set_bits(value, property.pr_data());
            }
        }
    }
    Ok(properties)
}

fn property_note(properties: &Properties) -> Vec<u8> {
    let mut body: Vec<u8> = Vec::new();
    for (&kind, value) in properties {
        body.extend([kind, value.len() as u32].into_iter().flat_map(u32::to_le_bytes).chain(value.iter().copied()));
        body.resize(body.len().next_multiple_of(8), 0);
    }
    let header = [4, body.len() as u32, elf::NT_GNU_PROPERTY_TYPE_0.0].map(u32::to_le_bytes);
    [header.as_flattened(), b"GNU\0", &body].concat()
}
