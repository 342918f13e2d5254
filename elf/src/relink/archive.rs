//! Reading archives, and writing the one-member archive that holds a result.

use std::io::{self, Write};

use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};

use super::Sink;
use super::error::Error;
use super::input::{Arena, Input, Origin};
use super::model::Link;

pub struct Archive<'a> {
    input: &'a Input,
    file: ArchiveFile<'a>,
    /// In file order, each with the offset of its header, by which the index names it.
    members: Vec<(u64, ArchiveMember<'a>)>,
}

/// A name that an archive defines, and the position of the member that does.
pub type Offer<'a> = (&'a [u8], usize);

impl<'a> Archive<'a> {
    /// `None` if `input` is not an archive.
    pub fn open(input: &'a Input) -> Result<Option<Self>, Error> {
        let bytes = input.bytes();
        if !bytes.starts_with(&object::archive::MAGIC) && !bytes.starts_with(&object::archive::THIN_MAGIC) {
            return Ok(None);
        }
        let damaged = |error: object::Error| input.origin().damaged(error);
        let file = ArchiveFile::parse(bytes).map_err(damaged)?;
        let mut members = Vec::new();
        for member in file.members() {
            let member = member.map_err(damaged)?;
            member.data(bytes).map_err(damaged)?;
            let header = member.header().map_or(0, |header| std::ptr::from_ref(header).addr() - bytes.as_ptr().addr());
            members.push((header as u64, member));
        }
        let archive = Archive { input, file, members };
        // Only the index shows that an archive was cut between two members.
        let last = archive.file.symbols().map_err(damaged)?.into_iter().flatten().filter_map(Result::ok);
        if let Some(offset) = last.map(|symbol| symbol.offset().0).max() {
            archive.position(ArchiveOffset(offset))?;
        }
        Ok(Some(archive))
    }

    /// The positions of the members that should be objects: all but Rust's metadata and the archiver's own.
    pub fn objects(&self) -> impl Iterator<Item = usize> {
        let is_metadata =
            |name: &[u8]| name.ends_with(b".rmeta") || name == b"lib.rmeta-link" || name.starts_with(b"__.");
        (0..self.members.len()).filter(move |&position| !is_metadata(self.members[position].1.name()))
    }

    /// `None` if the archive has no index.
    pub fn index(&self) -> Result<Option<Vec<Offer<'a>>>, Error> {
        let damaged = |error: object::Error| self.input.origin().damaged(error);
        let Some(symbols) = self.file.symbols().map_err(damaged)? else { return Ok(None) };
        let mut offers = Vec::new();
        for symbol in symbols {
            let symbol = symbol.map_err(damaged)?;
            offers.push((symbol.name(), self.position(symbol.offset())?));
        }
        Ok(Some(offers).filter(|offers| !offers.is_empty()))
    }

    fn position(&self, offset: ArchiveOffset) -> Result<usize, Error> {
        let position = self.members.binary_search_by_key(&offset.0, |&(header, _)| header);
        position.map_err(|_| self.input.origin().damaged("the index names a member that is not there"))
    }

    pub fn member(&self, position: usize, arena: &'a Arena) -> Result<(Origin<'a>, &'a [u8]), Error> {
        let member = &self.members[position].1;
        let origin = Origin { member: Some(member.name()), ..self.input.origin() };
        if !member.is_thin() {
            return Ok((origin, member.data(self.input.bytes()).map_err(|error| origin.damaged(error))?));
        }
        let path = origin.path.with_file_name("").join(&*String::from_utf8_lossy(member.name()));
        // A device or a pipe might never end.
        let contents = std::fs::metadata(&path).and_then(|metadata| match metadata.is_file() {
            true => std::fs::read(&path),
            false => Err(io::Error::other("not a regular file")),
        });
        let unreadable = |error| origin.error(format_args!("cannot read this member of a thin archive: {error}"));
        Ok((origin, arena.bytes(contents.map_err(unreadable)?)))
    }
}

/// Writes a GNU archive with an index, and one member of `size` bytes. Dates and owners are zero.
pub fn write_one_member(
    link: &Link,
    size: u64,
    out: &mut Sink,
    contents: impl FnOnce(&mut Sink) -> io::Result<()>,
) -> io::Result<()> {
    const HEADER: usize = size_of::<object::archive::Header>();
    let header =
        |out: &mut Sink, name: &str, size: u64| writeln!(out, "{name:16}{0:<12}{0:<6}{0:<6}{1:<8}{size:<10}`", 0, 644);

    let (mut count, mut names) = (0u32, Vec::new());
    for (_, global) in link.globals.iter().filter(|(_, global)| global.is_present && global.is_exported()) {
        count += 1;
        names.extend([global.prefix(link.options), global.name, b"\0"].concat());
    }
    names.resize(names.len().next_multiple_of(2), 0);
    let index_size = 4 + 4 * count as usize + names.len();
    let member = u32::try_from(object::archive::MAGIC.len() + HEADER + index_size).map_err(io::Error::other)?;

    out.write_all(&object::archive::MAGIC)?;
    header(out, "/", index_size as u64)?;
    out.write_all(&count.to_be_bytes())?;
    (0..count).try_for_each(|_| out.write_all(&member.to_be_bytes()))?;
    out.write_all(&names)?;
    header(out, "relinked.o/", size)?;
    // An object ends with its section headers, so its size is even and needs no padding.
    contents(out)
}
