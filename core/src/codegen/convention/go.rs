//! Deals arguments and results as Go does; see `abi-internal.md` in the Go compiler.
//!
//! The argument area holds the stack arguments, the stack results, and a spill slot for each register argument, each
//! group padded to a word. Values have Go's layout, which pads a struct that ends in a field of no size.

use super::{Assignment, Convention, Part, Place, Via};

use crate::error::{Error, Result};
use crate::ir::{Parameter, ParameterFlags, Shape, Type, Types};

const SCALARS: [Type; 8] =
    [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::POINTER, Type::FLOAT, Type::DOUBLE];

pub(super) fn assign(
    convention: &Convention,
    types: &Types,
    (parameters, result): (&[Parameter], Parameter),
    arguments: &mut Assignment,
    results: &mut Assignment,
) -> Result<()> {
    // The parts of each register argument, with their offsets within it, and its size and alignment.
    let mut spilled: Vec<(usize, Vec<Part>, u64, u64)> = Vec::new();
    for parameter in parameters {
        if arguments.assign_special(convention, parameter)? {
            continue;
        }
        if !(ParameterFlags::ZERO_EXTEND | ParameterFlags::SIGN_EXTEND).contains(parameter.flags) {
            return Err(Error::new("Go's conventions take no parameter attribute but `nest`, for the closure"));
        }
        let first = arguments.parts.len();
        if let Some((parts, size)) = assign_value(convention, types, parameter.ty, arguments)? {
            spilled.push((first, parts, size, types.alignment(parameter.ty)));
        }
    }
    results.stack_size = arguments.reserve(0, 8)?;
    let listed: &[Type] = match result.ty.is_aggregate().then(|| &types.aggregate(result.ty).shape) {
        Some(Shape::Struct { fields, packed: false }) => fields,
        _ if result.ty == Type::VOID => &[],
        _ => &[result.ty],
    };
    for &ty in listed {
        assign_value(convention, types, ty, results)?;
    }
    arguments.stack_size = results.reserve(0, 8)?;
    for (first, parts, size, alignment) in spilled {
        let start = arguments.reserve(size, alignment)?;
        for (index, part) in (first..).zip(parts) {
            if let Place::Memory(offset) = part.place {
                arguments.homes.push((index, start + offset));
            }
        }
    }
    arguments.reserve(0, 8).map(drop)
}

/// Deals one argument or result. If it takes registers, returns its parts as they lie in memory, and its size.
fn assign_value(
    convention: &Convention,
    types: &Types,
    ty: Type,
    assignment: &mut Assignment,
) -> Result<Option<(Vec<Part>, u64)>> {
    let mut layout = Layout { types, parts: Vec::new(), has_long_array: false };
    let size = layout.add(ty, 0)?;
    let first = assignment.parts.len();
    assignment.parts.extend_from_slice(&layout.parts);
    if size != 0 && !layout.has_long_array && assignment.take_registers(convention, first) {
        return Ok(Some((layout.parts, size)));
    }
    let start = assignment.reserve(size, types.alignment(ty))?;
    for part in &mut assignment.parts[first..] {
        if let Place::Memory(offset) = &mut part.place {
            *offset += start;
        }
    }
    Ok(None)
}

struct Layout<'a> {
    types: &'a Types,
    parts: Vec<Part>,
    has_long_array: bool,
}

impl Layout<'_> {
    /// Lists the scalars of a value that lies at `start`, and returns its size.
    fn add(&mut self, ty: Type, start: u64) -> Result<u64> {
        let types = self.types;
        match ty.is_aggregate().then(|| &types.aggregate(ty).shape) {
            None if SCALARS.contains(&ty) => {
                let (place, flags) = (Place::Memory(start as u32), ParameterFlags::empty());
                self.parts.push(Part { place, via: Via::Value, ty, width: ty.bytes() as u8, flags });
                Ok(ty.bytes().into())
            }
            Some(&Shape::Array { element, length }) => {
                self.has_long_array |= length > 1;
                // Elements with no scalars take no room, but the first may hold a long array of its own.
                let count = if types.leaves(element) == 0 { length.min(1) } else { length };
                (0..count).try_fold(0, |size: u64, _| Ok(size + self.add(element, start + size)?))
            }
            Some(Shape::Struct { fields, packed: false }) => {
                let (mut end, mut last_size): (u64, u64) = (0, 0);
                for &field in fields {
                    let offset = end.next_multiple_of(types.alignment(field));
                    last_size = self.add(field, start + offset)?;
                    end = offset + last_size;
                }
                Ok((end + u64::from(end != 0 && last_size == 0)).next_multiple_of(types.alignment(ty)))
            }
            _ => {
                Err(Error::new(format!("Go has no type like `{}`, so its conventions cannot pass one", types.name(ty))))
            }
        }
    }
}
