//! Formulas as DWARF expressions.

use gimli::DwOp;
use objwright_core::codegen::machine::Register;
use objwright_core::image::debug::Term;

use super::{Shared, advanced};
use crate::SectionData;

impl Shared<'_> {
    /// Leaves the bytes in `self.expression`. Every function's frame base is its CFA. Gives `None` for what the target's
    /// linkers cannot express.
    pub fn encode_formula(&mut self, mut terms: &[Term]) -> Option<()> {
        let (isa, out) = (self.placement.isa, &mut self.expression);
        let number = |register: Register| u64::from((isa.dwarf_number)(register));
        out.clear();
        while let [term, rest @ ..] = terms {
            terms = rest;
            match *term {
                Term::Register(register) if rest.first() == Some(&Term::IsValue) => {
                    numbered(out, [gimli::DW_OP_reg0, gimli::DW_OP_regx], number(register));
                    terms = &rest[1..];
                }
                Term::Register(register) => {
                    numbered(out, [gimli::DW_OP_breg0, gimli::DW_OP_bregx], number(register));
                    out.put_signed(take_offsets(&mut terms));
                }
                Term::Frame => with_signed(out, gimli::DW_OP_fbreg, take_offsets(&mut terms)),
                Term::Symbol(symbol) => {
                    let is_thread_local = self.module.symbols[symbol].thread_local.is_some();
                    // GNU ld has no such relocation there, and gdb finds an external variable by its symbol.
                    if is_thread_local && !self.placement.locates_thread_locals {
                        return None;
                    }
                    // To the operand of `DW_OP_addr`, a debugger adds the module's load address.
                    out.put(&[if is_thread_local { gimli::DW_OP_const8u.0 } else { gimli::DW_OP_addr.0 }]);
                    out.put_address(advanced((self.placement.symbol)(symbol), take_offsets(&mut terms)));
                    out.put(if is_thread_local { &[gimli::DW_OP_form_tls_address.0] } else { &[] });
                }
                Term::Constant(value @ 0..) => constant(out, value as u64),
                Term::Constant(value) => with_signed(out, gimli::DW_OP_consts, value),
                Term::Offset(offset @ 0..) => with_unsigned(out, gimli::DW_OP_plus_uconst, offset as u64),
                Term::Offset(offset) => {
                    constant(out, offset.unsigned_abs());
                    out.put(&[gimli::DW_OP_minus.0]);
                }
                Term::Load(8) => out.put(&[gimli::DW_OP_deref.0]),
                Term::Load(bytes) => out.put(&[gimli::DW_OP_deref_size.0, bytes]),
                Term::Operator(operator) => out.put(&[operator.code().0]),
                Term::IsValue => out.put(&[gimli::DW_OP_stack_value.0]),
                Term::Piece(bits) if bits % 8 == 0 => with_unsigned(out, gimli::DW_OP_piece, (bits / 8).into()),
                Term::Piece(bits) => {
                    with_unsigned(out, gimli::DW_OP_bit_piece, bits.into());
                    out.put_unsigned(0);
                }
            }
        }
        Some(())
    }
}

pub fn with_unsigned(out: &mut SectionData, operation: DwOp, operand: u64) {
    out.put(&[operation.0]);
    out.put_unsigned(operand);
}

fn with_signed(out: &mut SectionData, operation: DwOp, operand: i64) {
    out.put(&[operation.0]);
    out.put_signed(operand);
}

/// The first 32 numbers have an operation each.
fn numbered(out: &mut SectionData, [first, general]: [DwOp; 2], number: u64) {
    if number < 32 { out.put(&[first.0 + number as u8]) } else { with_unsigned(out, general, number) }
}

pub fn constant(out: &mut SectionData, value: u64) {
    numbered(out, [gimli::DW_OP_lit0, gimli::DW_OP_constu], value);
}

fn take_offsets(terms: &mut &[Term]) -> i64 {
    let mut sum: i64 = 0;
    while let [Term::Offset(offset), rest @ ..] = *terms {
        (sum, *terms) = (sum.wrapping_add(*offset), rest);
    }
    sum
}
