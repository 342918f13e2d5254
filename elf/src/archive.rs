//! Writes GNU archives with an index. Dates and owners are zero, so the same members give the same bytes.

use std::io::{self, BufWriter, Write};

use object::archive::{Header, MAGIC};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as LE, elf};

const HEADER: u64 = size_of::<Header>() as u64;
/// With the slash that ends it, a name fills its field.
const LONGEST_INLINE_NAME: usize = 15;

pub struct Member<'a> {
    pub name: &'a [u8],
    pub contents: &'a [u8],
}

/// A member without its contents.
pub(crate) struct Entry<'a> {
    pub name: &'a [u8],
    pub size: u64,
    /// The names that it defines, each ended by a NUL.
    pub symbols: Vec<u8>,
}

pub fn read(bytes: &[u8]) -> object::Result<Vec<Member<'_>>> {
    let members = ArchiveFile::parse(bytes)?.members();
    members.map(|member| member.and_then(|it| Ok(Member { name: it.name(), contents: it.data(bytes)? }))).collect()
}

/// `others` gives the names that a member of another format defines, each ended by a NUL.
pub fn write(members: &[Member], others: fn(&[u8]) -> Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
    let entries = members.iter().map(|member| Entry {
        name: member.name,
        size: member.contents.len() as u64,
        symbols: definitions(member.contents).unwrap_or_else(|_| others(member.contents)),
    });
    let mut out = BufWriter::new(out);
    write_entries(&entries.collect::<Vec<Entry>>(), &mut out, |index, out| out.write_all(members[index].contents))?;
    out.flush()
}

fn definitions(object: &[u8]) -> object::Result<Vec<u8>> {
    let table = elf::FileHeader64::<LE>::parse(object)?.sections(LE, object)?.symbols(LE, object, elf::SHT_SYMTAB)?;
    let mut names: Vec<u8> = Vec::new();
    for symbol in table.iter().filter(|symbol| !symbol.is_local() && !symbol.is_undefined(LE)) {
        names.extend_from_slice(table.symbol_name(LE, symbol)?);
        names.push(0);
    }
    Ok(names)
}

/// `contents` writes the member at an index.
pub(crate) fn write_entries<W: Write>(
    entries: &[Entry],
    out: &mut W,
    mut contents: impl FnMut(usize, &mut W) -> io::Result<()>,
) -> io::Result<()> {
    let (mut long_names, mut fields): (Vec<u8>, Vec<Vec<u8>>) = Default::default();
    for entry in entries {
        if entry.name.len() > LONGEST_INLINE_NAME || entry.name.contains(&b'/') {
            fields.push(format!("/{}", long_names.len()).into_bytes());
            long_names.extend([entry.name, b"/\n"].concat());
        } else {
            fields.push([entry.name, b"/"].concat());
        }
    }
    long_names.resize(long_names.len().next_multiple_of(2), b'\n');
    let count = |entry: &Entry| memchr::memchr_iter(0, &entry.symbols).count();
    let total: usize = entries.iter().map(count).sum();
    let mut names: Vec<u8> = entries.iter().flat_map(|entry| &entry.symbols).copied().collect();
    names.resize(names.len().next_multiple_of(2), 0);
    let index_size = (4 + 4 * total + names.len()) as u64;

    out.write_all(&MAGIC)?;
    write_header(out, b"/", index_size)?;
    out.write_all(&(total as u32).to_be_bytes())?;
    let long_names_size = if long_names.is_empty() { 0 } else { HEADER + long_names.len() as u64 };
    let mut offset = MAGIC.len() as u64 + HEADER + index_size + long_names_size;
    for entry in entries {
        let start =
            u32::try_from(offset).map_err(|_| io::Error::other("a member would start past the limit of 4 GiB"))?;
        (0..count(entry)).try_for_each(|_| out.write_all(&start.to_be_bytes()))?;
        offset += HEADER + entry.size.next_multiple_of(2);
    }
    out.write_all(&names)?;
    if !long_names.is_empty() {
        write_header(out, b"//", long_names.len() as u64)?;
        out.write_all(&long_names)?;
    }
    for (index, (entry, field)) in entries.iter().zip(fields).enumerate() {
        write_header(out, &field, entry.size)?;
        contents(index, out)?;
        out.write_all(&b"\n"[..entry.size as usize % 2])?;
    }
    Ok(())
}

fn write_header(out: &mut impl Write, name: &[u8], size: u64) -> io::Result<()> {
    out.write_all(name)?;
    writeln!(
        out,
        "{:padding$}{zero:<12}{zero:<6}{zero:<6}{:<8}{size:<10}`",
        "",
        644,
        zero = 0,
        padding = 16 - name.len()
    )
}
