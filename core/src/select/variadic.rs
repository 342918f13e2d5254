//! `va_start`, and the area in which a variadic function keeps its argument registers.
//!
//! The area holds the integer registers, eight bytes each, and then the float registers, sixteen each.

use super::Selector;
use super::call::Base;
use crate::convention::Style;
use crate::error::{Error, Result};
use crate::ir::{Slot, Value};
use crate::machine::{Anchor, Class};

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

    pub(super) fn save_unnamed_arguments(&mut self) {
        let Some(area) = self.scratch.entry.save_area.get() else { return };
        for index in 0..self.scratch.entry.unnamed.len() {
            let (register, fixed) = self.scratch.entry.unnamed[index];
            if let Some(place) = self.convention.arguments[fixed.class() as usize].iter().position(|&it| it == fixed) {
                let (width, offset) = (self.out.registers[register].width, self.save_offset(fixed.class(), place));
                self.store(register, width, Base::Anchor(Anchor::Slot(area)), offset);
            }
        }
    }

    pub(super) fn start_variadic(&mut self, list: Value) -> Result<()> {
        if !self.context.header.signature.variadic {
            return Err(Error::new("`va_start` in a function that is not variadic"));
        }
        if self.scratch.entry.save_area == Slot::NONE {
            self.scratch.entry.save_area = self.out.new_slot(self.save_area_end(Class::Float).into(), 16);
        }
        let (area, named) = (Anchor::Slot(self.scratch.entry.save_area), &self.scratch.entry.arguments);
        let on_stack = (Anchor::Incoming, named.stack_size);
        let [integer, float] = Class::ALL.map(|class| self.save_offset(class, named.taken[class as usize]));
        let [integer_end, float_end] = Class::ALL.map(|class| self.save_area_end(class));
        // Each field is a number or an address, at its offset in the `va_list`.
        let fields: &[(u32, (Anchor, u32))] = match self.convention.style {
            Style::SystemV => {
                &[(0, (Anchor::None, integer)), (4, (Anchor::None, float)), (8, on_stack), (16, (area, 0))]
            }
            Style::Aapcs => &[
                (0, on_stack),
                (8, (area, integer_end)),
                (16, (area, float_end)),
                (24, (Anchor::None, integer.wrapping_sub(integer_end))),
                (28, (Anchor::None, float.wrapping_sub(float_end))),
            ],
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
