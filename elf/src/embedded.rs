//! The bitcode that a compiler leaves in an object beside its code.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

/// From `-fembed-bitcode` or rustc, or from `-ffat-lto-objects`. `None` if `bytes` are no such object.
pub fn embedded_bitcode(bytes: &[u8]) -> Option<&[u8]> {
    let file = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
    let contents = [".llvmbc", ".llvm.lto"].into_iter().filter_map(|name| file.section_by_name(name)?.data().ok());
    // `-fembed-bitcode=marker` leaves the section without a module.
    contents.into_iter().find(|data| objwright_core::input::bitcode::is_bitcode(data))
}
