//! gdb's JIT interface: a list of ELF objects in memory, and a function on which gdb keeps a breakpoint.

use std::ptr::null_mut;
use std::sync::Mutex;

use object::LittleEndian;
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::FileHeader;
use objwright_core::error::Result;
use objwright_core::id::IdVec;
use objwright_core::image::{Image, Location, SectionFlags, SectionId, SectionRole};

use crate::lock;

#[repr(C)]
struct Node {
    next: *mut Node,
    previous: *mut Node,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct List {
    version: u32,
    action: u32,
    subject: *mut Node,
    first: *mut Node,
}

const ADDED: u32 = 1;
const REMOVED: u32 = 2;

// Weak, so that a program can link another JIT too; Rust has no other way to say so.
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code, \"ax\", %progbits",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code, %function",
    ".p2align 2",
    "__jit_debug_register_code: ret",
    ".size __jit_debug_register_code, . - __jit_debug_register_code",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor, \"aw\", %progbits",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor, %object",
    ".p2align 3",
    "__jit_debug_descriptor: .quad 1, 0, 0",
    ".size __jit_debug_descriptor, 24",
    ".popsection",
);

unsafe extern "C" {
    fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: List;
}

static CHANGING: Mutex<()> = Mutex::new(());

/// An object that is on the list for as long as this lives.
pub struct Announcement {
    node: *mut Node,
    _object: Vec<u8>,
}

// SAFETY: the node is touched only under `CHANGING`.
unsafe impl Send for Announcement {}

impl Announcement {
    /// The fields of the loaded sections must have been filled in.
    pub fn new(image: Image, addresses: &IdVec<SectionId, usize>) -> Result<Announcement> {
        let object = describe(image, addresses)?;
        let node = Node { next: null_mut(), previous: null_mut(), object: object.as_ptr(), size: object.len() as u64 };
        let node = Box::into_raw(Box::new(node));
        let (_alone, list) = (lock(&CHANGING), &raw mut __jit_debug_descriptor);
        // SAFETY: the lock is held, and every node on the list is live.
        unsafe {
            (*node).next = (*list).first;
            if let Some(next) = (*node).next.as_mut() {
                next.previous = node;
            }
            ((*list).first, (*list).subject, (*list).action) = (node, node, ADDED);
            __jit_debug_register_code();
        }
        Ok(Announcement { node, _object: object })
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let (_alone, list) = (lock(&CHANGING), &raw mut __jit_debug_descriptor);
        // SAFETY: the lock is held, every node on the list is live, and ours came from a box.
        unsafe {
            let Node { next, previous, .. } = *self.node;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => (*list).first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            ((*list).subject, (*list).action) = (self.node, REMOVED);
            __jit_debug_register_code();
            drop(Box::from_raw(self.node));
        }
    }
}

/// A relocatable object whose headers say where the sections lie. gdb reads code and data from the process.
fn describe(mut image: Image, addresses: &IdVec<SectionId, usize>) -> Result<Vec<u8>> {
    image.groups = IdVec::default();
    for entry in image.entries.iter_mut().filter(|entry| matches!(entry.location, Location::Group(_))) {
        entry.location = Location::Absolute(0);
    }
    for section in image.sections.iter_mut() {
        section.group = None;
        if section.kind.has(SectionFlags::LOADED) && section.kind.role != SectionRole::Unwind {
            (section.kind.role, section.bytes, section.alignment) = (SectionRole::Zeros, Vec::new(), 1);
        }
    }
    let mut file = objwright_elf::write(image)?;
    file.shrink_to_fit();
    let header = FileHeader64::<LittleEndian>::parse(&*file).expect("the writer made it");
    let table = header.e_shoff(LittleEndian) as usize;
    // With no groups, the image's sections follow the null header.
    let headers = file[table..].chunks_exact_mut(size_of::<SectionHeader64<LittleEndian>>()).skip(1);
    for (header, address) in headers.zip(addresses.iter()) {
        let field = std::mem::offset_of!(SectionHeader64<LittleEndian>, sh_addr);
        header[field..][..8].copy_from_slice(&address.to_le_bytes());
    }
    Ok(file)
}
