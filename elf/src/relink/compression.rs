//! Compressed debug sections. They are written expanded, since pieces cannot be joined otherwise.

use std::io::{self, Read};

use object::{LittleEndian as LE, elf, pod};

use super::input::Arena;
use super::limits;
use super::model::Section;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Zlib,
    Zstandard,
}

/// If `section` is compressed, gives it the name, size, flags and alignment of its expanded form.
pub fn read_header<'a>(section: &mut Section<'a>, arena: &'a Arena) -> Result<(), String> {
    const SHORT: &str = "its compression header is damaged";
    if section.has(elf::SHF_COMPRESSED) {
        let (header, stream) = pod::from_bytes::<elf::CompressionHeader64<LE>>(section.data).map_err(|()| SHORT)?;
        section.compression = Some(match header.ch_type.get(LE) {
            elf::ELFCOMPRESS_ZLIB => Compression::Zlib,
            elf::ELFCOMPRESS_ZSTD => Compression::Zstandard,
            other => return Err(format!("compression type {} is not supported", other.0)),
        });
        section.flags.0 &= !elf::SHF_COMPRESSED.0;
        section.alignment_log = header.ch_addralign.get(LE).max(1).ilog2() as u8;
        (section.data, section.size) = (stream, header.ch_size.get(LE));
    } else if let Some(suffix) = section.name.strip_prefix(b".zdebug_") {
        let (size, stream) = section.data.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk).ok_or(SHORT)?;
        section.compression = Some(Compression::Zlib);
        section.name = arena.bytes([b".debug_", suffix].concat());
        (section.data, section.size) = (stream, u64::from_be_bytes(*size));
    } else {
        return Ok(());
    }
    if section.is_allocated() {
        return Err("an allocated section cannot be compressed".into());
    }
    if section.size > limits::EXPANDED_SECTION {
        let limit = limits::EXPANDED_SECTION >> 30;
        return Err(format!("it decompresses to {} bytes; the limit is {limit} GiB", section.size));
    }
    Ok(())
}

/// Replaces `buffer` with the contents of `section`.
pub fn expand(section: &Section, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.clear();
    // The extra byte shows a stream that is longer than its header says.
    let most = section.size + 1;
    buffer.try_reserve_exact(most as usize)?;
    let mut stream = section.data;
    match section.compression {
        None => buffer.extend_from_slice(stream),
        Some(Compression::Zlib) => _ = flate2::bufread::ZlibDecoder::new(stream).take(most).read_to_end(buffer)?,
        Some(Compression::Zstandard) => {
            while !stream.is_empty() && (buffer.len() as u64) < most {
                let frame = ruzstd::decoding::StreamingDecoder::new(&mut stream).map_err(io::Error::other)?;
                frame.take(most - buffer.len() as u64).read_to_end(buffer)?;
            }
        }
    }
    if buffer.len() as u64 == section.size { Ok(()) } else { Err(io::Error::other("its size is not the stated one")) }
}
