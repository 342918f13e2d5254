//! Deals arguments as Microsoft's x64 convention does: each takes one position, and the first four positions are registers.

use super::{Assignment, Convention, Part, Place, Style, Via};
use crate::error::{Error, Result};
use crate::ir::{Parameter, ParameterFlags, Type, Types};

/// Marks a part that waits for the registers that the other arguments leave.
const DEFERRED: Place = Place::FloatStack;

/// Whether it is an aggregate of floats or vectors alone.
pub(super) fn is_homogeneous(types: &Types, ty: Type) -> bool {
    let mut is_all_floats = ty.is_aggregate() && types.leaves(ty) != 0;
    if is_all_floats {
        types.for_each_leaf(ty, 0, &mut |leaf, _| is_all_floats &= leaf.is_float() || leaf.is_vector());
    }
    is_all_floats
}

impl Assignment {
    pub(super) fn assign_by_position(
        &mut self,
        convention: &Convention,
        types: &Types,
        parameter: &Parameter,
        is_variadic: bool,
    ) -> Result<()> {
        let (first, flags) = (self.parts.len(), parameter.flags);
        if flags.contains(ParameterFlags::BY_VALUE) {
            let alignment = parameter.stack_alignment.map_or(types.alignment(parameter.pointee), |it| 1 << it);
            let via = Via::Copy { size: types.size(parameter.pointee) as u32, alignment: alignment as u32 };
            self.parts.push(Part { via, ..Part::pointer(Place::Memory(0), flags) });
        } else {
            types.for_each_leaf(parameter.ty, 0, &mut |leaf, _| {
                let first = self.parts.len();
                self.push_parts(convention, leaf, 0, flags);
                let is_wide = |part: &&mut Part| part.width > 8 || leaf.is_vector() && leaf.lanes() > 1;
                self.parts[first..].iter_mut().filter(is_wide).for_each(|part| part.via = Via::Reference);
            });
        }
        for index in first..self.parts.len() {
            let (position, part) = (self.taken[0].max(self.taken[1]), self.parts[index]);
            let is_float = part.via == Via::Value && !part.ty.is_integer_like()
                || convention.style == Style::Vectorcall && part.via == Via::Reference && part.ty.is_vector();
            let [integer, float] = convention.arguments.map(|registers| registers.get(position).copied());
            let float = float.filter(|_| is_float);
            let slot = self.take_position(convention)?;
            let part = &mut self.parts[index];
            part.place = float.or(integer).map_or(Place::Memory(slot), Place::Register);
            if float.is_some() {
                part.via = integer.filter(|_| is_variadic).map_or(Via::Value, Via::Both);
            }
            self.registers |=
                [float, integer.filter(|_| float.is_none() || is_variadic)].into_iter().flatten().collect();
        }
        Ok(())
    }

    /// Returns the position's place on the stack, if it is past those that have integer registers.
    fn take_position(&mut self, convention: &Convention) -> Result<u32> {
        let position = self.taken[0].max(self.taken[1]);
        self.taken = convention.arguments.map(|registers| registers.len().min(position + 1));
        if position < convention.arguments[0].len() { Ok(0) } else { self.reserve(8, 8) }
    }

    pub(super) fn defer(&mut self, convention: &Convention, types: &Types, parameter: &Parameter) -> Result<()> {
        let first = self.parts.len();
        types.for_each_leaf(parameter.ty, 0, &mut |leaf, _| self.push_parts(convention, leaf, 0, parameter.flags));
        self.parts[first..].iter_mut().for_each(|part| part.place = DEFERRED);
        // As in LLVM, one that comes after the sixth position takes no room on the stack.
        if self.taken[1] < convention.arguments[1].len() {
            self.take_position(convention)?;
        }
        Ok(())
    }

    pub(super) fn assign_deferred(&mut self, convention: &Convention) -> Result<()> {
        for part in self.parts.iter_mut().filter(|part| part.place == DEFERRED) {
            let free = convention.arguments[1].iter().find(|&&register| !self.registers.contains(register));
            let &register = free.ok_or_else(|| {
                Error::new("`x86_vectorcallcc` has no registers left for this aggregate: pass its address")
            })?;
            self.registers.insert(register);
            part.place = Place::Register(register);
        }
        Ok(())
    }
}
