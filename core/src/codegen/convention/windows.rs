//! Deals arguments as Microsoft's x64 convention does: each takes one position, and the first four positions are registers.

use super::{Assignment, Convention, Part, Place, Via};
use crate::error::Result;
use crate::ir::{Parameter, ParameterFlags, Types};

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
            let (position, Part { ty, via, .. }) = (self.taken[0], self.parts[index]);
            let Some(&integer) = convention.arguments[0].get(position) else {
                self.parts[index].place = Place::Memory(self.reserve(8, 8)?);
                continue;
            };
            let is_float = via == Via::Value && !ty.is_integer_like();
            let register = if is_float { convention.arguments[1][position] } else { integer };
            self.taken = [position + 1; 2];
            self.registers.insert(register);
            self.parts[index].place = Place::Register(register);
            if is_float && is_variadic {
                self.registers.insert(integer);
                self.parts[index].via = Via::Both(integer);
            }
        }
        Ok(())
    }
}
