//! What an object says about how it was built: GNU properties and Arm build attributes.

use goblin::elf::header::{EM_386, EM_AARCH64, EM_ARM, EM_X86_64};

use super::object::Object;

const NT_GNU_PROPERTY_TYPE_0: u32 = 5;
const AARCH64_FEATURE_1_AND: u32 = 0xc000_0000;
const X86_FEATURE_1_AND: u32 = 0xc000_0002;

/// The name of the machine's branch protection, and whether the object supports it.
pub fn branch_protection(object: &Object) -> Option<(&'static str, bool)> {
    let (name, property) = match object.header.e_machine {
        EM_X86_64 | EM_386 => ("IBT", X86_FEATURE_1_AND),
        EM_AARCH64 => ("BTI", AARCH64_FEATURE_1_AND),
        _ => return None,
    };
    Some((name, gnu_property(object, property).is_some_and(|features| features & 1 != 0)))
}

fn gnu_property(object: &Object, wanted: u32) -> Option<u32> {
    let bytes = object.sections[object.section_named(".note.gnu.property")?].bytes;
    let word = |offset: usize| object.word(bytes, offset);
    let padded = |size: u32| (size as usize).next_multiple_of(object.context.size());
    let mut note = 0;
    loop {
        let mut property = note + 12 + (word(note)? as usize).next_multiple_of(4);
        let end = property + padded(word(note + 4)?);
        while word(note + 8)? == NT_GNU_PROPERTY_TYPE_0 && property < end {
            if word(property)? == wanted {
                return word(property + 8);
            }
            property += 8 + padded(word(property + 4)?);
        }
        note = end;
    }
}

const TAG_FILE: u8 = 1;
const TAG_ABI_FP_NUMBER_MODEL: u64 = 23;
const TAG_ABI_VFP_ARGS: u64 = 28;
const TAG_COMPATIBILITY: u64 = 32;

/// How a 32-bit Arm object passes floating-point arguments, if it matters to it.
pub fn float_abi(object: &Object) -> Option<&'static str> {
    let section = object.section_named(".ARM.attributes").filter(|_| object.header.e_machine == EM_ARM)?;
    let mut vendors = object.sections[section].bytes.strip_prefix(b"A")?;
    let public = loop {
        let vendor = vendors.split_off(..object.word(vendors, 0)? as usize)?;
        if let Some(public) = vendor.get(4..)?.strip_prefix(b"aeabi\0") {
            break public;
        }
    };
    let mut tags = public.get(5..object.word(public, 1)? as usize).filter(|_| public[0] == TAG_FILE)?;
    let (mut uses_floats, mut arguments) = (false, 0);
    while let Some(tag) = number(&mut tags) {
        let is_text = matches!(tag, 4 | 5) || (tag > TAG_COMPATIBILITY && tag % 2 == 1);
        let value = if is_text { 0 } else { number(&mut tags)? };
        if is_text || tag == TAG_COMPATIBILITY {
            tags = &tags[tags.iter().position(|&byte| byte == 0)? + 1..];
        }
        uses_floats |= tag == TAG_ABI_FP_NUMBER_MODEL && value != 0;
        arguments = if tag == TAG_ABI_VFP_ARGS { value } else { arguments };
    }
    match arguments {
        0 => uses_floats.then_some("soft-float"),
        1 => Some("hard-float"),
        _ => None,
    }
}

/// Takes an unsigned LEB128 number from the front.
fn number(bytes: &mut &[u8]) -> Option<u64> {
    let digits = bytes.split_off(..=bytes.iter().position(|byte| byte & 0x80 == 0)?)?;
    Some(digits.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
