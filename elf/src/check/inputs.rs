//! Splits a file into the objects that it holds.

use goblin::archive::{self, Archive};
use goblin::elf::header::ELFMAG;

use super::object::printable;

pub use objwright_dwarf::findings::Input;

/// Archives may hold other files beside objects.
pub fn is_foreign_member(input: &Input) -> bool {
    input.archive.is_some() && !input.bytes.starts_with(ELFMAG)
}

pub fn split<'a>(name: &'a str, bytes: &'a [u8]) -> Result<Vec<Input<'a>>, String> {
    if bytes.starts_with(b"!<thin>\n") {
        return Err(
            "this is a thin archive, which holds only the names of its members: give the members instead".into()
        );
    }
    if !bytes.starts_with(archive::MAGIC) {
        return Ok(vec![Input { name: name.into(), archive: None, bytes }]);
    }
    let archive = Archive::parse(bytes)
        .map_err(|error| format!("the archive is damaged: {}", printable(error.to_string().as_bytes())))?;
    let members = (0..archive.len()).filter_map(|index| archive.get_at(index));
    members
        .map(|member| {
            let member_name = printable(member.extended_name().as_bytes());
            let contents = bytes.get(member.offset as usize..).and_then(|rest| rest.get(..member.size()));
            let bytes = contents.ok_or_else(|| format!("the archive is cut short in {member_name}"))?;
            Ok(Input { name: format!("{name}({member_name})"), archive: Some(name), bytes })
        })
        .collect()
}
