//! Formulas as DWARF expressions.

use gimli::write::{Address, Expression};
use objwright_core::codegen::machine::Register;
use objwright_core::image::debug::Term;

use super::{Shared, advanced};

impl Shared<'_> {
    /// Every function's frame base is its CFA. Gives `None` for what the target's linkers cannot express.
    pub fn expression(&mut self, mut terms: &[Term]) -> Option<Expression> {
        let isa = self.placement.isa;
        let number = |register: Register| gimli::Register((isa.dwarf_number)(register));
        let mut expression = Expression::new();
        while let [term, rest @ ..] = terms {
            terms = rest;
            match *term {
                Term::Register(register) if rest.first() == Some(&Term::IsValue) => {
                    expression.op_reg(number(register));
                    terms = &rest[1..];
                }
                Term::Register(register) => expression.op_breg(number(register), take_offsets(&mut terms)),
                Term::Frame => expression.op_fbreg(take_offsets(&mut terms)),
                Term::Symbol(symbol) => {
                    let is_thread_local = self.module.symbols[symbol].thread_local.is_some();
                    // GNU ld has no such relocation there, and gdb finds an external variable by its symbol.
                    if is_thread_local && !self.placement.locates_thread_locals {
                        return None;
                    }
                    let address = advanced((self.placement.symbol)(symbol), take_offsets(&mut terms));
                    expression.op_addr(address);
                    if let (true, Address::Symbol { symbol, .. }) = (is_thread_local, address) {
                        self.thread_locals.insert(symbol);
                        expression.op(gimli::DW_OP_form_tls_address);
                    }
                }
                Term::Constant(value @ 0..) => expression.op_constu(value as u64),
                Term::Constant(value) => expression.op_consts(value),
                Term::Offset(offset @ 0..) => expression.op_plus_uconst(offset as u64),
                Term::Offset(offset) => {
                    expression.op_constu(offset.unsigned_abs());
                    expression.op(gimli::DW_OP_minus);
                }
                Term::Load(8) => expression.op_deref(),
                Term::Load(bytes) => expression.op_deref_size(bytes),
                Term::Operator(operator) => expression.op(operator.code()),
                Term::IsValue => expression.op(gimli::DW_OP_stack_value),
                Term::Piece(bits) if bits % 8 == 0 => expression.op_piece((bits / 8).into()),
                Term::Piece(bits) => expression.op_bit_piece(bits.into(), 0),
            }
        }
        Some(expression)
    }
}

fn take_offsets(terms: &mut &[Term]) -> i64 {
    let mut sum: i64 = 0;
    while let [Term::Offset(offset), rest @ ..] = *terms {
        (sum, *terms) = (sum.wrapping_add(*offset), rest);
    }
    sum
}
