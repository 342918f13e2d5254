//! `va_start`, and the area in which a variadic function keeps its argument registers.
//!
//! The area holds the integer registers, eight bytes each, and then the float registers, sixteen each. For Windows it
//! holds the integer registers alone, and ends where the stack arguments start.

use super::Selector;
use super::passing::Base;
use crate::codegen::context::Capabilities;
use crate::codegen::convention::{VariadicList, Variadics};
use crate::codegen::machine::{Anchor, Class};
use crate::error::{Error, Result};
use crate::ir::Value;

impl Selector<'_> {
    /// The offset in the save area of the argument register with this index in its class.
    fn save_offset(&self, class: Class, index: usize) -> u32 {
        match class {
            Class::Integer => 8 * index as u32,
            Class::Float => (8 * self.convention.arguments[0].len()).next_multiple_of(16) as u32 + 16 * index as u32,
        }
    }

    fn save_area_end(&self, class: Class) -> u32 {
        self.save_offset(class, self.convention.arguments[class as usize].len())
    }

    /// Where a save area that adjoins the stack arguments starts. An offset below zero wraps.
    fn adjoining_start(&self) -> u32 {
        self.convention.stack_start.wrapping_sub(self.save_area_end(Class::Integer))
    }

    pub(super) fn save_unnamed_arguments(&mut self) {
        let Some(area) = self.scratch.entry.save_area else { return };
        let start = if area == Anchor::Incoming { self.adjoining_start() } else { 0 };
        for index in 0..self.scratch.entry.unnamed.len() {
            let (register, fixed) = self.scratch.entry.unnamed[index];
            if let Some(place) = self.convention.arguments[fixed.class() as usize].iter().position(|&it| it == fixed)
                && (area != Anchor::Incoming || fixed.class() == Class::Integer)
            {
                let (width, offset) = (self.out.registers[register].width, self.save_offset(fixed.class(), place));
                self.store(register, width, Base::Anchor(area), start.wrapping_add(offset));
            }
        }
    }

    pub(super) fn start_variadic(&mut self, list: Value) -> Result<()> {
        let (true, Variadics::Allowed(kind)) = (self.context.header.signature.variadic, self.convention.variadics)
        else {
            return Err(Error::new("`va_start` in a function that is not variadic"));
        };
        let has_floats = self.context.can(Capabilities::VECTOR_REGISTERS);
        let area = match self.scratch.entry.save_area {
            Some(area) => area,
            None if kind == VariadicList::Pointer => {
                self.out.needs.headroom = self.adjoining_start().wrapping_neg();
                Anchor::Incoming
            }
            None if has_floats => Anchor::Slot(self.out.new_slot(self.save_area_end(Class::Float).into(), 16)),
            None => {
                let alignment = self.convention.stack_alignment.min(16).into();
                Anchor::Slot(self.out.new_slot(self.save_area_end(Class::Integer).into(), alignment))
            }
        };
        self.scratch.entry.save_area = Some(area);
        let named = &self.scratch.entry.arguments;
        let on_stack = (Anchor::Incoming, named.stack_size.next_multiple_of(8));
        let [integer, float] = Class::ALL.map(|class| self.save_offset(class, named.taken[class as usize]));
        let [integer_end, float_end] = Class::ALL.map(|class| self.save_area_end(class));
        // Registers that are turned off count as used up.
        let float = if has_floats { float } else { float_end };
        // Each field is a number or an address, at its offset in the `va_list`.
        let fields: &[(u32, (Anchor, u32))] = match kind {
            VariadicList::SystemV => {
                &[(0, (Anchor::None, integer)), (4, (Anchor::None, float)), (8, on_stack), (16, (area, 0))]
            }
            VariadicList::Aapcs => &[
                (0, on_stack),
                (8, (area, integer_end)),
                (16, (area, float_end)),
                (24, (Anchor::None, integer.wrapping_sub(integer_end))),
                (28, (Anchor::None, float.wrapping_sub(float_end))),
            ],
            VariadicList::Pointer if integer == integer_end => &[(0, on_stack)],
            VariadicList::Pointer => &[(0, (area, self.adjoining_start().wrapping_add(integer)))],
        };
        let list = Base::Register(self.register(list));
        for &(offset, field) in fields {
            let (register, width) = match field {
                (Anchor::None, number) => (self.integer_constant(4, number.into()), 4),
                (anchor, displacement) => (self.address_of(anchor, displacement as i32), 8),
            };
            self.store(register, width, list, offset);
        }
        Ok(())
    }
}
