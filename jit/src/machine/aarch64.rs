//! AArch64. Jumps use `x16`, which the ABI gives to linkers for this.

use std::ops::Range;
use std::sync::Once;

use objwright_core::image::FixupKind;

use super::{Sequence, sequence};
use crate::runtime::thread_local::address_in_this_thread;

const BRANCH_TO_X16: [u8; 4] = 0xd61f_0200_u32.to_le_bytes();

/// `ldr xN, .+8`
fn load_literal(register: u32) -> [u8; 4] {
    (0x5800_0040 | register).to_le_bytes()
}

pub fn far_jump(target: usize) -> Sequence {
    sequence(&[&load_literal(16), &BRANCH_TO_X16, &target.to_le_bytes()])
}

/// Code for `address` that jumps to wherever the word at `slot` points.
pub fn jump_through(address: usize, slot: usize) -> Sequence {
    // `adrp x16, slot` and `ldr x16, [x16, :lo12:slot]`
    let [page, load] =
        [(FixupKind::A64Page, 0x9000_0010_u32), (FixupKind::A64GotLow, 0xf940_0210)].map(|(kind, word)| {
            let mut bytes = word.to_le_bytes();
            kind.apply(&mut bytes, address as u64, slot as u64).expect("both lie in the JIT's range");
            bytes
        });
    sequence(&[&page, &load, &BRANCH_TO_X16])
}

/// It runs on into the next sequence.
pub fn set_fourth_argument(value: usize) -> Sequence {
    const SKIP_LITERAL: [u8; 4] = 0x1400_0003_u32.to_le_bytes();
    sequence(&[&load_literal(3), &SKIP_LITERAL, &value.to_le_bytes()])
}

/// Makes new code visible to the instruction fetches of every thread.
pub fn publish_code(code: Range<usize>) {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    const SYNC_CORE: libc::c_long = 1 << 5;
    const REGISTER_SYNC_CORE: libc::c_long = 1 << 6;
    static REGISTERED: Once = Once::new();
    // SAFETY: the range is mapped, and the barriers change no memory.
    unsafe {
        __clear_cache(code.start, code.end);
        // Other cores must drop what they fetched from a module that was freed here. Linux has this since 4.16.
        REGISTERED.call_once(|| _ = libc::syscall(libc::SYS_membarrier, REGISTER_SYNC_CORE, 0, 0));
        libc::syscall(libc::SYS_membarrier, SYNC_CORE, 0, 0);
    }
}

pub fn descriptor_resolver() -> usize {
    resolve_descriptor as *const () as usize
}

/// Takes a descriptor in `x0`, and gives there the variable's distance from the thread pointer.
// SAFETY: its callers expect every other register to be kept, which only assembly can promise.
#[unsafe(naked)]
unsafe extern "C" fn resolve_descriptor() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        // `bti c`, in a spelling that needs no extension.
        "hint #34",
        "sub sp, sp, #672",
        ".cfi_def_cfa_offset 672",
        "stp x29, x30, [sp]",
        ".cfi_offset x29, -672",
        ".cfi_offset x30, -664",
        "mov x29, sp",
        ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18",
        "str x\\n, [sp, #8 + 8 * \\n]",
        ".endr",
        "add x1, sp, #160",
        "st1 {{v0.2d-v3.2d}}, [x1], #64",
        "st1 {{v4.2d-v7.2d}}, [x1], #64",
        "st1 {{v8.2d-v11.2d}}, [x1], #64",
        "st1 {{v12.2d-v15.2d}}, [x1], #64",
        "st1 {{v16.2d-v19.2d}}, [x1], #64",
        "st1 {{v20.2d-v23.2d}}, [x1], #64",
        "st1 {{v24.2d-v27.2d}}, [x1], #64",
        "st1 {{v28.2d-v31.2d}}, [x1]",
        "bl {address}",
        "mrs x1, tpidr_el0",
        "sub x0, x0, x1",
        "add x1, sp, #160",
        "ld1 {{v0.2d-v3.2d}}, [x1], #64",
        "ld1 {{v4.2d-v7.2d}}, [x1], #64",
        "ld1 {{v8.2d-v11.2d}}, [x1], #64",
        "ld1 {{v12.2d-v15.2d}}, [x1], #64",
        "ld1 {{v16.2d-v19.2d}}, [x1], #64",
        "ld1 {{v20.2d-v23.2d}}, [x1], #64",
        "ld1 {{v24.2d-v27.2d}}, [x1], #64",
        "ld1 {{v28.2d-v31.2d}}, [x1]",
        ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18",
        "ldr x\\n, [sp, #8 + 8 * \\n]",
        ".endr",
        "ldp x29, x30, [sp]",
        "add sp, sp, #672",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        address = sym address_in_this_thread,
    )
}
