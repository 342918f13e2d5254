//! Reading archives, and writing the one-member archive that holds a result.

use std::cell::RefCell;

use std::io;

use std::path::PathBuf;

use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};

use rustc_hash::FxHashMap;

use super::Sink;
use super::error::Error;
use super::input::{Arena, Input, Origin, read_whole};
use super::model::Link;
use crate::archive::{Entry, write_entries};

const HEADER: usize = size_of::<object::archive::Header>();

impl Input {
    /// If this is a thin archive, the files that hold its members.
    pub fn member_files(&self) -> Vec<PathBuf> {
        let (arena, is_thin) = (Arena::default(), self.bytes().starts_with(&object::archive::THIN_MAGIC));
        let Some(Ok(Some(archive))) = is_thin.then(|| Archive::open(self, &arena)) else { return Vec::new() };
        archive.members.iter().map(|(_, member)| archive.path_of(member)).collect()
    }
}

pub struct Archive<'a> {
    input: &'a Input,
    arena: &'a Arena,
    /// For each header in a thin archive that stands for a member of another archive, the offset of its header there.
    nested: FxHashMap<u64, u64>,
    /// The files of a thin archive that have been read.
    files: RefCell<FxHashMap<PathBuf, &'a [u8]>>,
    file: ArchiveFile<'a>,
    /// In file order, each with the offset of its header, by which the index names it.
    members: Vec<(u64, ArchiveMember<'a>)>,
}

/// A name that an archive defines, and the position of the member that does.
pub type Offer<'a> = (&'a [u8], usize);

impl<'a> Archive<'a> {
    /// `None` if `input` is not an archive.
    pub fn open(input: &'a Input, arena: &'a Arena) -> Result<Option<Self>, Error> {
        let (mut bytes, mut nested) = (input.bytes(), FxHashMap::default());
        if bytes.starts_with(&object::archive::THIN_MAGIC) {
            let mut copy = bytes.to_vec();
            take_nested_offsets(&mut copy, &mut nested);
            bytes = arena.bytes(copy);
        }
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
        let archive = Archive { input, arena, nested, files: RefCell::default(), file, members };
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

    /// Every member, whether it is an object or not.
    pub fn origins(&self) -> impl Iterator<Item = Origin<'a>> {
        self.members.iter().map(|(_, member)| Origin { member: Some(member.name()), ..self.input.origin() })
    }

    pub fn member(&self, position: usize) -> Result<(Origin<'a>, &'a [u8]), Error> {
        let (header, member) = &self.members[position];
        let origin = Origin { member: Some(member.name()), ..self.input.origin() };
        let damaged = |error: object::Error| origin.damaged(error);
        if !member.is_thin() {
            return Ok((origin, member.data(self.input.bytes()).map_err(damaged)?));
        }
        let unreadable = |error| origin.error(format_args!("cannot read this member of a thin archive: {error}"));
        let bytes = self.read(self.path_of(member)).map_err(unreadable)?;
        let Some(&offset) = self.nested.get(header) else { return Ok((origin, bytes)) };
        let inner = ArchiveFile::parse(bytes).and_then(|file| file.member(ArchiveOffset(offset))).map_err(damaged)?;
        let name = self.arena.bytes([member.name(), b"(", inner.name(), b")"].concat());
        Ok((Origin { member: Some(name), ..origin }, inner.data(bytes).map_err(damaged)?))
    }

    fn path_of(&self, member: &ArchiveMember) -> PathBuf {
        #[cfg(unix)]
        let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(member.name());
        #[cfg(not(unix))]
        let name = &*String::from_utf8_lossy(member.name());
        self.input.origin().path.with_file_name("").join(name)
    }

    fn read(&self, path: PathBuf) -> io::Result<&'a [u8]> {
        if let Some(bytes) = self.files.borrow().get(&path) {
            return Ok(bytes);
        }
        // A device or a pipe might never end.
        if !std::fs::metadata(&path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let bytes = self.arena.bytes(read_whole(&path)?);
        self.files.borrow_mut().insert(path, bytes);
        Ok(bytes)
    }
}

/// GNU `ar` names a member of an archive within a thin archive `/NAME:OFFSET`. Blanks each `:OFFSET`, which the reader
/// does not know, and records it. Stops at damage, which the reader then reports.
fn take_nested_offsets(thin: &mut [u8], nested: &mut FxHashMap<u64, u64>) -> Option<()> {
    let number = |field: &[u8]| str::from_utf8(field).ok()?.trim_end_matches([' ', '/']).parse::<usize>().ok();
    let mut at = object::archive::THIN_MAGIC.len();
    loop {
        let (header, _) = object::pod::from_bytes_mut::<object::archive::Header>(thin.get_mut(at..)?).ok()?;
        if let Some(colon) = memchr::memchr(b':', &header.name).filter(|_| header.name[0] == b'/') {
            nested.insert(at as u64, number(&header.name[colon + 1..])? as u64);
            header.name[colon..].fill(b' ');
        }
        // Only the index and the names have their contents here.
        let is_stored = matches!(header.name.trim_ascii_end(), b"/" | b"//" | b"/SYM64/");
        at += HEADER + if is_stored { number(&header.size)?.next_multiple_of(2) } else { 0 };
    }
}

/// Writes an indexed archive with one member of `size` bytes.
pub fn write_one_member(
    link: &Link,
    size: u64,
    out: &mut Sink,
    mut contents: impl FnMut(&mut Sink) -> io::Result<()>,
) -> io::Result<()> {
    let mut symbols: Vec<u8> = Vec::new();
    for (_, global) in link.globals.iter().filter(|(_, global)| global.is_present && global.is_exported()) {
        symbols.extend([global.prefix(link.options), global.name, b"\0"].concat());
    }
    write_entries(&[Entry { name: b"relinked.o", size, symbols }], out, |_, out| contents(out))
}
