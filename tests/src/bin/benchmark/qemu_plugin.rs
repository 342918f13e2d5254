//! A qemu plug-in that counts the guest's instructions into the file that `COUNT_FILE` names.
//!
//! It is no module of the benchmark, which compiles it on its own. It follows version 1 of qemu's plug-in interface
//! (qemu 6.0 to 8.2); the declarations below are those of `qemu-plugin.h`, and qemu calls us with valid blocks.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

type Opaque = *mut c_void;

unsafe extern "C" {
    safe fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: extern "C" fn(u64, Opaque));
    safe fn qemu_plugin_register_atexit_cb(id: u64, callback: extern "C" fn(u64, Opaque), data: Opaque);
    fn qemu_plugin_tb_n_insns(block: Opaque) -> usize;
    fn qemu_plugin_register_vcpu_tb_exec_cb(block: Opaque, run: extern "C" fn(u32, Opaque), flags: c_int, data: Opaque);
}

#[unsafe(export_name = "qemu_plugin_version")]
static VERSION: c_int = 1;

/// Atomic, because the guest's threads are the host's.
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[unsafe(no_mangle)]
extern "C" fn qemu_plugin_install(id: u64, _info: Opaque, _count: c_int, _arguments: Opaque) -> c_int {
    qemu_plugin_register_vcpu_tb_trans_cb(id, block_translated);
    qemu_plugin_register_atexit_cb(id, guest_exited, null_mut());
    0
}

extern "C" fn block_translated(_id: u64, block: Opaque) {
    const READS_NO_REGISTERS: c_int = 0;
    // SAFETY: `block` is valid during this callback. The data pointer only carries the block's length.
    unsafe {
        let length = qemu_plugin_tb_n_insns(block) as Opaque;
        qemu_plugin_register_vcpu_tb_exec_cb(block, block_entered, READS_NO_REGISTERS, length);
    }
}

extern "C" fn block_entered(_processor: u32, length: Opaque) {
    COUNT.fetch_add(length as usize, Ordering::Relaxed);
}

extern "C" fn guest_exited(_id: u64, _data: Opaque) {
    std::fs::write(std::env::var("COUNT_FILE").unwrap(), COUNT.load(Ordering::Relaxed).to_string()).unwrap();
}
