//! What laying code out, and describing it to other tools, must know of an architecture.

use super::Register;

pub struct Isa {
    pub register_name: fn(Register) -> String,
    pub dwarf_number: fn(Register) -> u16,
    pub stack_pointer: Register,
    /// The bytes that a call pushes.
    pub return_address_size: u32,
    /// DWARF's number for the return address.
    pub return_address_column: u16,
    /// Fills the gaps between functions. It is as long as the shortest instruction.
    pub filler: &'static [u8],
    /// The fewest bytes of data that can hold an address.
    pub least_address_size: u8,
    /// Symbols say where code and data start within a section of code.
    pub has_mapping_symbols: bool,
    /// Under the code models that allow it, large variables have sections of their own, beyond the others.
    pub has_large_sections: bool,
    /// Debug information can give the address of a thread-local variable.
    pub locates_thread_locals: bool,
}

impl Isa {
    /// The size of the shortest instruction.
    pub fn instruction_unit(&self) -> u8 {
        self.filler.len() as u8
    }
}
