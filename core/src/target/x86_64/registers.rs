//! The registers by name.

use crate::codegen::machine::Register;
use crate::image::{Class, Isa};

pub const RAX: Register = Register::integer(0);
pub const RCX: Register = Register::integer(1);
pub const RDX: Register = Register::integer(2);
pub const RBX: Register = Register::integer(3);
pub const RSP: Register = Register::integer(4);
pub const RBP: Register = Register::integer(5);
pub const RSI: Register = Register::integer(6);
pub const RDI: Register = Register::integer(7);
pub const R8: Register = Register::integer(8);
pub const R9: Register = Register::integer(9);
pub const R10: Register = Register::integer(10);
pub const R11: Register = Register::integer(11);
pub const R12: Register = Register::integer(12);
pub const R13: Register = Register::integer(13);
pub const R14: Register = Register::integer(14);
pub const R15: Register = Register::integer(15);

pub const XMM: &[Register; 16] = &{
    let (mut registers, mut number) = ([Register::NONE; 16], 0);
    while number < 16 {
        registers[number as usize] = Register::float(number);
        number += 1;
    }
    registers
};

/// Carries copies between slots, and lends out an integer register by holding its value meanwhile.
pub const SCRATCH: Register = Register::float(15);

pub static ISA: Isa = Isa {
    register_name: name,
    dwarf_number,
    stack_pointer: RSP,
    return_address_size: 8,
    return_address_column: 16,
    // `int3`.
    filler: &[0xcc],
    least_address_size: 1,
    has_mapping_symbols: false,
    has_large_sections: true,
    locates_thread_locals: true,
};

fn name(register: Register) -> String {
    const LEGACY: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
    match (register.class(), register.number()) {
        (Class::Integer, ..8) => LEGACY[register.index()].to_owned(),
        (Class::Integer, number) => format!("r{number}"),
        (Class::Float, number) => format!("xmm{number}"),
    }
}

fn dwarf_number(register: Register) -> u16 {
    let number = u16::from(register.number());
    match register.class() {
        Class::Integer => *[0, 2, 1, 3, 7, 6, 4, 5].get(register.index()).unwrap_or(&number),
        Class::Float => 17 + number,
    }
}
