//! Deals the parts of arguments and results to registers and the stack, by a convention's rules.

use super::{Convention, Style};
use crate::error::{Error, Result};
use crate::ir::{Kind, Parameter, ParameterFlags, Shape, Type, Types};
use crate::legalize::parts_of_leaf;
use crate::machine::{Class, Register, RegisterSet};
use crate::select::class_of;

/// Keeps every offset in the argument area far within 32 bits.
const MOST_STACK_BYTES: u64 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    /// At this offset in the argument area, or in the memory to which a large result is written.
    Memory(u32),
    /// The part is a pointer, and what it points to is copied into the argument area.
    ByValue {
        offset: u32,
        size: u32,
    },
    FloatStack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub place: Place,
    pub ty: Type,
    /// The bytes that it takes in memory.
    pub width: u8,
    /// Those of its parameter.
    pub flags: ParameterFlags,
}

/// Where each legal part travels, in the order of a legalized call's operands or results.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    pub parts: Vec<Part>,
    pub stack_size: u32,
    pub stack_alignment: u32,
    /// How many registers of each class are taken.
    pub taken: [usize; 2],
}

impl Assignment {
    fn clear(&mut self) {
        self.parts.clear();
        (self.stack_size, self.stack_alignment, self.taken) = (0, 8, [0, 0]);
    }

    pub fn registers(&self) -> RegisterSet {
        let register = |part: &Part| if let Place::Register(register) = part.place { Some(register) } else { None };
        self.parts.iter().filter_map(register).collect()
    }

    /// Deals the arguments. With `hidden_result`, the first part is the pointer to memory for the result.
    pub fn assign_arguments(
        &mut self,
        convention: &Convention,
        types: &Types,
        parameters: &[Parameter],
        hidden_result: bool,
    ) -> Result<()> {
        self.clear();
        let hidden = Parameter { flags: ParameterFlags::STRUCT_RETURN, ..Parameter::new(Type::POINTER) };
        for parameter in hidden_result.then_some(&hidden).into_iter().chain(parameters) {
            let flags = parameter.flags;
            let special = match convention.struct_return {
                _ if flags.contains(ParameterFlags::NEST) => Some(convention.nest),
                register => register.filter(|_| flags.contains(ParameterFlags::STRUCT_RETURN)),
            };
            let stated_alignment = parameter.stack_alignment.map(|logarithm| 1u64 << logarithm);
            if let Some(register) = special {
                self.parts.push(Part { place: Place::Register(register), ty: Type::POINTER, width: 8, flags });
            } else if flags.contains(ParameterFlags::BY_VALUE) {
                let size = types.size(parameter.pointee);
                let offset = self.reserve(size, stated_alignment.unwrap_or(types.alignment(parameter.pointee)))?;
                let place = Place::ByValue { offset, size: size as u32 };
                self.parts.push(Part { place, ty: Type::POINTER, width: 8, flags });
            } else if !parameter.ty.is_aggregate() {
                self.assign_leaf(convention, parameter.ty, flags)?;
            } else if convention.style == Style::Aapcs && is_homogeneous_array(types, parameter.ty) {
                let first = self.parts.len();
                types.for_each_leaf(parameter.ty, 0, &mut |leaf, _| self.push_parts(convention, leaf, 0, flags));
                let alignment = stated_alignment.unwrap_or(types.alignment(parameter.ty));
                self.assign_together(convention, first, alignment.min(16))?;
            } else {
                let mut outcome: Result<()> = Ok(());
                types.for_each_leaf(parameter.ty, 0, &mut |leaf, _| {
                    outcome = outcome.clone().and_then(|()| self.assign_leaf(convention, leaf, flags));
                });
                outcome?;
            }
        }
        Ok(())
    }

    #[inline]
    fn assign_leaf(&mut self, convention: &Convention, leaf: Type, flags: ParameterFlags) -> Result<()> {
        let first = self.parts.len();
        self.push_parts(convention, leaf, 0, flags);
        let is_wide_integer = leaf.is_integer_like() && leaf.bits() > 64;
        if is_wide_integer && convention.style == Style::Aapcs {
            self.taken[0] = self.taken[0].next_multiple_of(2).min(convention.arguments[0].len());
        }
        if is_wide_integer && leaf.bits() <= 128 {
            return self.assign_together(convention, first, 16);
        }
        for index in first..self.parts.len() {
            let Part { ty, width, .. } = self.parts[index];
            let class = class_of(ty) as usize;
            self.parts[index].place = match convention.arguments[class].get(self.taken[class]) {
                Some(&register) if ty != Type::X87 => {
                    self.taken[class] += 1;
                    Place::Register(register)
                }
                _ => Place::Memory(self.reserve(width.into(), width.into())?),
            };
        }
        Ok(())
    }

    /// Lists a leaf's parts, placed as they would lie in memory from `offset` on.
    #[inline]
    fn push_parts(&mut self, convention: &Convention, leaf: Type, offset: u64, flags: ParameterFlags) {
        let (ty, count) = parts_of_leaf(leaf);
        let is_short_vector = convention.style == Style::Aapcs && leaf.is_vector() && leaf.total_bits() == 64;
        let width = if is_short_vector && count == 1 { 8 } else { ty.bytes().next_power_of_two() };
        for index in 0..count {
            let place = Place::Memory(offset as u32 + index * width);
            self.parts.push(Part { place, ty, width: width as u8, flags });
        }
    }

    /// Puts the parts from `first` on, which are of one type, all in registers or all on the stack, packed.
    fn assign_together(&mut self, convention: &Convention, first: usize, alignment: u64) -> Result<()> {
        let Some(&Part { ty, width, .. }) = self.parts.get(first) else { return Ok(()) };
        let (class, count) = (class_of(ty) as usize, self.parts.len() - first);
        if let Some(registers) = convention.arguments[class].get(self.taken[class]..self.taken[class] + count) {
            self.taken[class] += count;
            for (part, &register) in self.parts[first..].iter_mut().zip(registers) {
                part.place = Place::Register(register);
            }
            return Ok(());
        }
        if convention.style == Style::Aapcs {
            self.taken[class] = convention.arguments[class].len();
        }
        let start = self.reserve(count as u64 * u64::from(width), alignment)?;
        for (index, part) in self.parts[first..].iter_mut().enumerate() {
            part.place = Place::Memory(start + index as u32 * u32::from(width));
        }
        Ok(())
    }

    /// Takes whole eight-byte units of the argument area.
    fn reserve(&mut self, size: u64, alignment: u64) -> Result<u32> {
        let offset = u64::from(self.stack_size).next_multiple_of(alignment);
        let end = offset + size.next_multiple_of(8);
        if end.max(alignment) > MOST_STACK_BYTES {
            return Err(Error::new(format!("the stack arguments pass the limit of {MOST_STACK_BYTES} bytes")));
        }
        (self.stack_size, self.stack_alignment) = (end as u32, self.stack_alignment.max(alignment as u32));
        Ok(offset as u32)
    }

    /// Deals the result. When it does not fit the registers, returns true and places each part in memory, where the
    /// result's own layout has it.
    pub fn assign_result(&mut self, convention: &Convention, types: &Types, result: Parameter) -> bool {
        self.clear();
        types.for_each_leaf(result.ty, 0, &mut |leaf, offset| self.push_parts(convention, leaf, offset, result.flags));
        let mut on_float_stack: usize = 0;
        for index in 0..self.parts.len() {
            let ty = self.parts[index].ty;
            let class = class_of(ty);
            let (registers, taken) = (convention.results[class as usize], &mut self.taken[class as usize]);
            let is_scalar_float = class == Class::Float && !ty.is_vector();
            let available = if is_scalar_float { convention.scalar_float_results } else { registers.len() };
            if *taken < available && ty != Type::X87 {
                self.parts[index].place = Place::Register(registers[*taken]);
                *taken += 1;
            } else if is_scalar_float
                && matches!(ty.kind(), Kind::Float | Kind::Double | Kind::X87)
                && on_float_stack < convention.float_stack_results
            {
                self.parts[index].place = Place::FloatStack;
                on_float_stack += 1;
            } else {
                self.place_result_in_memory(convention, types, result);
                return true;
            }
        }
        false
    }

    fn place_result_in_memory(&mut self, convention: &Convention, types: &Types, result: Parameter) {
        self.clear();
        types.for_each_leaf(result.ty, 0, &mut |leaf, offset| {
            let first = self.parts.len();
            self.push_parts(convention, leaf, offset, ParameterFlags::empty());
            // A widened vector must not spill over what follows it.
            if let [part] = &mut self.parts[first..] {
                part.width = u32::from(part.width).min(leaf.bytes().next_power_of_two()) as u8;
            }
        });
    }
}

fn is_homogeneous_array(types: &Types, ty: Type) -> bool {
    let (mut first, mut alike): (Option<Type>, bool) = (None, true);
    types.for_each_leaf(ty, 0, &mut |leaf, _| alike &= *first.get_or_insert(leaf) == leaf);
    alike && matches!(types.aggregate(ty).shape, Shape::Array { .. })
}
