//! Deals the parts of arguments and results to registers and the stack, by a convention's rules.

use super::{Convention, Style, WideIntegers};
use crate::codegen::machine::{Class, Register, RegisterSet};
use crate::codegen::parts::{class_of, image_of_leaf, passed_parts};
use crate::error::{Error, Result};
use crate::ir::{Kind, Parameter, ParameterFlags, Shape, Type, Types};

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

/// What is put in a part's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Value,
    /// The bits of a float, in an integer register.
    Integer,
    /// A float, and its bits in this integer register as well.
    Both(Register),
    /// The address of a copy of the value.
    Reference,
    /// The address of a copy of the `byval` memory that the value points to.
    Copy {
        size: u32,
        alignment: u32,
    },
    /// What the `swifterror` pointer points to, which comes back in the same register.
    Error,
}

impl Via {
    /// Whether the callee has work to do before it has the value.
    #[inline]
    pub fn is_converted(self) -> bool {
        matches!(self, Via::Integer | Via::Reference | Via::Error)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub place: Place,
    pub via: Via,
    pub ty: Type,
    /// The bytes that it takes in memory.
    pub width: u8,
    /// Those of its parameter.
    pub flags: ParameterFlags,
}

impl Part {
    pub(super) fn pointer(place: Place, flags: ParameterFlags) -> Part {
        Part { place, via: Via::Value, ty: Type::POINTER, width: 8, flags }
    }
}

/// Where each legal part travels, in the order of a legalized call's operands or results.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    /// What the dealing is given: the width of the registers that carry vectors, if they hold several legal ones.
    pub vector_bits: u32,
    pub parts: Vec<Part>,
    pub stack_size: u32,
    pub stack_alignment: u32,
    /// How far the dealing has come in each class's list of registers.
    pub taken: [usize; 2],
    pub registers: RegisterSet,
    /// In Go's conventions, each part in a register, by its index, and the offset of its spill slot.
    pub homes: Vec<(usize, u32)>,
    /// The index of the `swifterror` part, and its register.
    pub error: Option<(usize, Register)>,
}

impl Convention {
    /// Deals a signature. Returns whether the result is in memory, and the first argument part is its address.
    #[inline]
    pub fn assign(
        &self,
        types: &Types,
        (parameters, result): (&[Parameter], Parameter),
        is_variadic: bool,
        (arguments, results): (&mut Assignment, &mut Assignment),
    ) -> Result<bool> {
        arguments.clear();
        results.clear();
        arguments.stack_size = self.stack_start;
        if self.style == Style::Go {
            return super::go::assign(self, types, (parameters, result), arguments, results).map(|()| false);
        }
        let in_memory = results.assign_result(self, types, result);
        let hidden = Parameter { flags: ParameterFlags::STRUCT_RETURN, ..Parameter::new(Type::POINTER) };
        for parameter in in_memory.then_some(&hidden).into_iter().chain(parameters) {
            if !parameter.flags.is_empty() && arguments.assign_special(self, parameter)? {
                continue;
            }
            match self.style {
                Style::Vectorcall if super::windows::is_homogeneous(types, parameter.ty) => {
                    arguments.defer(self, types, parameter)?
                }
                Style::Windows | Style::Vectorcall => {
                    arguments.assign_by_position(self, types, parameter, is_variadic)?
                }
                _ => arguments.assign_by_class(self, types, parameter)?,
            }
        }
        if self.style == Style::Vectorcall {
            arguments.assign_deferred(self)?;
        }
        if self.stack_unit == 0 && arguments.stack_size != 0 {
            let number = self.number;
            return Err(Error::new(format!("`{number}` has no registers for these arguments, and none on the stack")));
        }
        Ok(in_memory)
    }

    pub fn returns_in_memory(&self, types: &Types, result: Parameter, vector_bits: u32) -> bool {
        self.style != Style::Go
            && Assignment { vector_bits, ..Assignment::default() }.assign_result(self, types, result)
    }
}

impl Assignment {
    fn clear(&mut self) {
        self.parts.clear();
        self.homes.clear();
        (self.stack_size, self.stack_alignment, self.taken) = (0, 8, [0, 0]);
        (self.registers, self.error) = (RegisterSet::EMPTY, None);
    }

    /// Deals a parameter whose attribute has a register of its own, and says whether it did.
    pub(super) fn assign_special(&mut self, convention: &Convention, parameter: &Parameter) -> Result<bool> {
        let (flags, number) = (parameter.flags, convention.number);
        let is_error = flags.contains(ParameterFlags::SWIFT_ERROR);
        let Some(&(_, register)) = convention.special.iter().find(|(flag, _)| flags.contains(*flag)) else {
            return match is_error {
                true => Err(Error::new(format!("the calling convention `{number}` has no register for `swifterror`"))),
                false => Ok(false),
            };
        };
        if self.registers.contains(register) || parameter.ty.bits() > 64 {
            return Err(Error::new("one register cannot hold all the arguments whose attributes ask for it"));
        }
        self.registers.insert(register);
        let mut part = Part { ty: parameter.ty, ..Part::pointer(Place::Register(register), flags) };
        if is_error {
            (part.via, self.error) = (Via::Error, Some((self.parts.len(), register)));
        }
        self.parts.push(part);
        Ok(true)
    }

    #[inline]
    fn assign_by_class(&mut self, convention: &Convention, types: &Types, parameter: &Parameter) -> Result<()> {
        let flags = parameter.flags;
        let stated_alignment = parameter.stack_alignment.map(|logarithm| 1u64 << logarithm);
        if flags.contains(ParameterFlags::BY_VALUE) {
            let size = types.size(parameter.pointee);
            let alignment = stated_alignment.unwrap_or(types.alignment(parameter.pointee));
            let offset = self.reserve(size.next_multiple_of(8), alignment)?;
            self.parts.push(Part::pointer(Place::ByValue { offset, size: size as u32 }, flags));
            Ok(())
        } else if !parameter.ty.is_aggregate() {
            self.assign_leaf(convention, parameter.ty, flags)
        } else if convention.style == Style::Aapcs
            && !convention.floats_travel_as_integers
            && is_homogeneous_array(types, parameter.ty)
        {
            let first = self.parts.len();
            types.for_each_leaf(parameter.ty, 0, &mut |leaf, _| self.push_parts(convention, leaf, 0, flags));
            let alignment = stated_alignment.unwrap_or(types.alignment(parameter.ty));
            self.assign_together(convention, first, alignment.min(16), true)
        } else {
            let mut outcome: Result<()> = Ok(());
            types.for_each_leaf(parameter.ty, 0, &mut |leaf, _| {
                outcome = outcome.clone().and_then(|()| self.assign_leaf(convention, leaf, flags));
            });
            outcome
        }
    }

    #[inline]
    fn assign_leaf(&mut self, convention: &Convention, leaf: Type, flags: ParameterFlags) -> Result<()> {
        let first = self.parts.len();
        self.push_parts(convention, leaf, 0, flags);
        let mut least_alignment: u8 = 1;
        if leaf.is_integer_like() && leaf.bits() > 64 {
            let rule = convention.wide_integers;
            if rule == WideIntegers::EvenPair {
                self.taken[0] = self.taken[0].next_multiple_of(2).min(convention.arguments[0].len());
            }
            if rule == WideIntegers::Apart {
                least_alignment = 16;
            } else if rule != WideIntegers::Words && leaf.bits() <= 128 {
                return self.assign_together(convention, first, 16, rule != WideIntegers::Together);
            }
        }
        for index in first..self.parts.len() {
            let Part { ty, width, .. } = self.parts[index];
            let is_bits = convention.floats_travel_as_integers && leaf.is_float() && !leaf.is_vector() && width <= 8;
            let alignment = width.max(std::mem::take(&mut least_alignment));
            self.parts[index].place = match self.take_register(convention, if is_bits { Type::I64 } else { ty }) {
                Some(register) => {
                    self.parts[index].via = if is_bits { Via::Integer } else { Via::Value };
                    Place::Register(register)
                }
                None => Place::Memory(self.reserve(convention.stack_unit.max(width.into()).into(), alignment.into())?),
            };
        }
        Ok(())
    }

    #[inline]
    pub(super) fn take_register(&mut self, convention: &Convention, ty: Type) -> Option<Register> {
        let (class, used) = (class_of(ty) as usize, self.registers);
        let register = match convention.arguments_by_type.iter().find(|&&(listed, _)| listed == ty) {
            Some((_, registers)) => registers.iter().copied().find(|&register| !used.contains(register))?,
            None if ty == Type::X87 => return None,
            None => loop {
                let register = *convention.arguments[class].get(self.taken[class])?;
                self.taken[class] += 1;
                if !used.contains(register) {
                    break register;
                }
            },
        };
        self.registers.insert(register);
        Some(register)
    }

    /// Lists a leaf's parts, placed as they would lie in memory from `offset` on.
    #[inline]
    pub(super) fn push_parts(&mut self, convention: &Convention, leaf: Type, offset: u64, flags: ParameterFlags) {
        let (ty, count) = passed_parts(leaf, self.vector_bits);
        let is_short_vector = convention.style == Style::Aapcs && leaf.is_vector() && leaf.total_bits() == 64;
        let width = if is_short_vector && count == 1 { 8 } else { ty.bytes().next_power_of_two() };
        for index in 0..count {
            let place = Place::Memory(offset as u32 + index * width);
            self.parts.push(Part { place, via: Via::Value, ty, width: width as u8, flags });
        }
    }

    /// Gives each part from `first` on a register, or else takes none.
    pub(super) fn take_registers(&mut self, convention: &Convention, first: usize) -> bool {
        let before = (self.taken, self.registers);
        let registers: Option<smallvec::SmallVec<[Register; 8]>> =
            (first..self.parts.len()).map(|index| self.take_register(convention, self.parts[index].ty)).collect();
        let Some(registers) = registers else {
            (self.taken, self.registers) = before;
            return false;
        };
        self.parts[first..].iter_mut().zip(registers).for_each(|(part, it)| part.place = Place::Register(it));
        true
    }

    /// Puts the parts from `first` on, which are of one type, all in registers or all on the stack, packed.
    fn assign_together(&mut self, convention: &Convention, first: usize, alignment: u64, closes: bool) -> Result<()> {
        if self.take_registers(convention, first) {
            return Ok(());
        }
        let (Part { ty, width, .. }, count) = (self.parts[first], self.parts.len() - first);
        if closes {
            let class = class_of(ty) as usize;
            self.taken[class] = convention.arguments[class].len();
        }
        let start = self.reserve((count as u64 * u64::from(width)).next_multiple_of(8), alignment)?;
        for (index, part) in self.parts[first..].iter_mut().enumerate() {
            part.place = Place::Memory(start + index as u32 * u32::from(width));
        }
        Ok(())
    }

    /// Takes the next bytes of the argument area.
    pub(super) fn reserve(&mut self, size: u64, alignment: u64) -> Result<u32> {
        let offset = u64::from(self.stack_size).next_multiple_of(alignment);
        if (offset + size).max(alignment) > MOST_STACK_BYTES {
            return Err(Error::limit(format!("the stack arguments pass the limit of {MOST_STACK_BYTES} bytes")));
        }
        (self.stack_size, self.stack_alignment) = ((offset + size) as u32, self.stack_alignment.max(alignment as u32));
        Ok(offset as u32)
    }

    /// Deals the result. When it does not fit the registers, returns true and places each part in memory, where the
    /// result's own layout has it.
    fn assign_result(&mut self, convention: &Convention, types: &Types, result: Parameter) -> bool {
        types.for_each_leaf(result.ty, 0, &mut |leaf, offset| self.push_parts(convention, leaf, offset, result.flags));
        let mut on_float_stack: usize = 0;
        for index in 0..self.parts.len() {
            let ty = self.parts[index].ty;
            let class = class_of(ty);
            let (registers, taken) = (convention.results[class as usize], &mut self.taken[class as usize]);
            let is_scalar_float = class == Class::Float && !ty.is_vector();
            let available = if is_scalar_float { convention.scalar_float_results } else { registers.len() };
            if *taken < available && ty != Type::X87 && !(is_scalar_float && ty.bits() > convention.widest_float_result)
            {
                self.parts[index].place = Place::Register(registers[*taken]);
                self.registers.insert(registers[*taken]);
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
            self.push_parts(convention, image_of_leaf(leaf), offset, ParameterFlags::empty())
        });
    }

    /// Moves everything in the argument area by this many bytes. An offset below zero wraps.
    pub fn shift(&mut self, bytes: i32) {
        for part in &mut self.parts {
            if let Place::Memory(offset) | Place::ByValue { offset, .. } = &mut part.place {
                *offset = offset.wrapping_add_signed(bytes);
            }
        }
    }
}

fn is_homogeneous_array(types: &Types, ty: Type) -> bool {
    let (mut first, mut alike): (Option<Type>, bool) = (None, true);
    types.for_each_leaf(ty, 0, &mut |leaf, _| alike &= *first.get_or_insert(leaf) == leaf);
    alike && matches!(types.aggregate(ty).shape, Shape::Array { .. })
}
