//! x86-64 under Windows.

use super::registers::{R10, R11, RAX};
use super::{LINUX, MACHINE, conventions};
use crate::codegen::Backend;
use crate::codegen::context::{Addressing, CallGuard, Machine, PlatformRules, ProbeRoutine, SaveLayout, StackGuard};
use crate::image::RegisterSet;
use crate::target::platform::Windows;

pub const WINDOWS_GNU: Backend = Backend { machine: &GNU_MACHINE, objects: &Windows::Gnu, ..LINUX };

pub const WINDOWS_MSVC: Backend = Backend { machine: &MSVC_MACHINE, objects: &Windows::Msvc, ..LINUX };

const GNU_MACHINE: Machine = Machine {
    platform: &GNU_RULES,
    saves: SaveLayout::PushedFirst,
    has_split_stacks: false,
    // An image spans at most 2 GiB under any code model, and reaches other images through its import table.
    has_veneers: true,
    reach: |_, _| crate::codegen::context::Reach::Direct,
    red_zone: 0,
    conventions: &conventions::for_windows(64),
    abi_conventions: |_| &[],
    ..MACHINE
};

const MSVC_MACHINE: Machine =
    Machine { platform: &MSVC_RULES, conventions: &conventions::for_windows(128), ..GNU_MACHINE };

const GNU_RULES: PlatformRules = PlatformRules {
    addressing: Addressing::AutomaticImports,
    unwinder_reads_code: true,
    probe_routine: Some(ProbeRoutine { name: "___chkstk_ms", clobbers: RegisterSet::of(&[RAX]) }),
    stack_guard: StackGuard {
        variable: Some("__stack_chk_guard"),
        failure: "__stack_chk_fail",
        failure_takes_value: false,
    },
    call_guard: Some(CallGuard {
        check: "__guard_check_icall_fptr",
        dispatch: "__guard_dispatch_icall_fptr",
        register: RAX,
    }),
    long_bits: 32,
    runtime_takes_vectors: true,
    runtime_converts_half: false,
};

const MSVC_RULES: PlatformRules = PlatformRules {
    addressing: Addressing::DeclaredImports,
    probe_routine: Some(ProbeRoutine { name: "__chkstk", clobbers: RegisterSet::of(&[RAX, R10, R11]) }),
    stack_guard: StackGuard {
        variable: Some("__security_cookie"),
        failure: "__security_check_cookie",
        failure_takes_value: true,
    },
    ..GNU_RULES
};
