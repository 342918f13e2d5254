//! The aarch64 target.

use super::Machine;
use crate::machine::{Register, RegisterSet};

pub static MACHINE: Machine = Machine {
    registers: [&[], &[]],
    scratch: RegisterSet::EMPTY,
    stack_pointer: Register::NONE,
    frame_pointer: Register::NONE,
    base_pointer: Register::NONE,
    link_register: None,
    tail_call_register: Register::NONE,
    probe_register: Register::NONE,
    red_zone: 0,
    function_alignment: 16,
    loop_alignment: 1,
    conventions: &[],
    select: |selector, value| Err(selector.unsupported(value)),
    extend: |selector, value, _| selector.register(value),
    add_offset: |_, register, _| register,
    copy_to_frame: |_, _, _, _| {},
    is_float_immediate: |_, _| false,
    polish: |_| {},
    emit: |_| Ok(()),
    name: |_| String::new(),
};
