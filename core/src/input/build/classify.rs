//! Decides how each argument and result travels, as a C front end must, and says it in terms of the IR.
//!
//! See section 3.2.3 of the System V AMD64 supplement, section 6.8 of AAPCS64, and Microsoft's "x64
//! calling convention".

use super::types::{Layout, RecordKind, Shape};
use super::{Convention, Module, Signature, Type};
use crate::error::{Error, Result};
use crate::ir::{self, FunctionFlags, Kind, MAX_AGGREGATE_LEAVES, Parameter, ParameterFlags, PointerFacts};
use crate::options::Architecture;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A scalar or vector, whose bits may be given another type.
    Direct,
    /// The bytes of the object, read as the parameter's type, which may reach past its end.
    Loaded,
    /// The object's address; the call copies it to the stack.
    ByValue,
    /// The address of a copy that the caller makes, or of room for the result.
    Indirect,
    /// Empty, or void.
    Absent,
}

#[derive(Clone, Copy)]
pub struct Passing {
    pub ty: Type,
    pub mode: Mode,
    pub parameter: Parameter,
}

#[derive(Clone)]
pub struct Lowered {
    pub result: Passing,
    pub arguments: Vec<Passing>,
    /// Of the named parameters alone.
    pub signature: ir::Signature,
    pub flags: FunctionFlags,
    pub probes_stack: bool,
}

/// Whose rules pass C's structs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    SystemV,
    Microsoft,
    Aapcs,
}

/// The class of an eightbyte, in rising order of precedence when two meet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Empty,
    SseUpper,
    Sse,
    X87,
    X87Upper,
    Integer,
    Memory,
}

impl Class {
    fn merge(self, other: Class) -> Class {
        match (self.min(other), self.max(other)) {
            (low, high @ (Class::X87 | Class::X87Upper)) if low != Class::Empty && low != high => Class::Memory,
            (_, high) => high,
        }
    }
}

struct Classifier<'m> {
    module: &'m Module,
    convention: Convention,
    /// The integer and SSE argument registers that System V has left.
    free: [usize; 2],
    /// Types can share members, so a walk needs a bound of its own.
    steps_left: u32,
}

impl Module {
    /// `extra` are the types of the arguments after the `...`.
    pub(super) fn lower(&self, signature: &Signature, extra: &[Type]) -> Result<Lowered> {
        let mut classifier = self.classifier(signature.convention);
        let mut result = classifier.passing(signature.result, true)?;
        let mut parameters: Vec<Parameter> = Vec::new();
        if result.mode == Mode::Indirect {
            classifier.free[0] -= 1;
            let pointee = self.bytes_type(self.size_of(result.ty)?)?;
            parameters.push(Parameter { flags: ParameterFlags::STRUCT_RETURN, pointee, ..result.parameter });
            result.parameter = Parameter::default();
        }
        if signature
            .roles
            .iter()
            .any(|&(index, _)| signature.parameters.get(index).is_none_or(|ty| ty.ir != ir::Type::POINTER))
        {
            return Err(Error::new("only a pointer parameter can have a role"));
        }
        let mut arguments: Vec<Passing> = Vec::new();
        for (index, &ty) in signature.parameters.iter().chain(extra).enumerate() {
            arguments.push(match signature.roles.iter().find(|entry| entry.0 == index) {
                Some((_, role)) => Passing {
                    ty,
                    mode: Mode::Direct,
                    parameter: Parameter { flags: role.flag(), ..Parameter::new(ty.ir) },
                },
                None => classifier.passing(ty, false)?,
            });
        }
        for &(index, facts) in &signature.facts {
            add_facts(arguments[..signature.parameters.len()].get_mut(index), facts)?;
        }
        if signature.result_facts.intersects(PointerFacts::NO_CAPTURE | PointerFacts::READ_ONLY) {
            return Err(Error::new("a result can only be `NoAlias` or `NonNull`"));
        } else if !signature.result_facts.is_empty() {
            add_facts(Some(&mut result), signature.result_facts)?;
        }
        let flags = effects(signature.flags, &result, &arguments)?;
        // Go's functions check their stacks instead.
        let probes_stack = signature.probes_stack && !signature.convention.is_go();
        let named = arguments[..signature.parameters.len()].iter().filter(|argument| argument.mode != Mode::Absent);
        parameters.extend(named.map(|argument| argument.parameter));
        let (convention, variadic) = (signature.convention.0, signature.variadic.is_some());
        Ok(Lowered {
            result,
            arguments,
            signature: ir::Signature { convention, result: result.parameter, parameters, variadic },
            flags,
            probes_stack,
        })
    }

    fn classifier(&self, convention: Convention) -> Classifier<'_> {
        Classifier { module: self, convention, free: [6, 8], steps_left: 0 }
    }

    /// How a type travels while all the registers are free.
    pub(super) fn first_argument(&self, convention: Convention, ty: Type) -> Result<Passing> {
        self.classifier(convention).passing(ty, false)
    }

    pub(super) fn rules(&self, convention: Convention) -> Rules {
        match self.ir.target.architecture {
            Architecture::X86_64 if convention == Convention::WIN64 => Rules::Microsoft,
            Architecture::X86_64 if self.ir.target.platform.is_windows() && convention != Convention::X86_64_SYSV => {
                Rules::Microsoft
            }
            Architecture::X86_64 => Rules::SystemV,
            Architecture::AArch64 => Rules::Aapcs,
        }
    }
}

fn add_facts(passing: Option<&mut Passing>, facts: PointerFacts) -> Result<()> {
    let passing = passing.filter(|passing| passing.ty.ir.kind() == Kind::Pointer);
    passing.ok_or_else(|| Error::new("only a pointer can have a fact"))?.parameter.facts |= facts;
    Ok(())
}

/// The user's promises are about values. A struct that travels through a pointer is memory to the optimiser.
fn effects(mut flags: FunctionFlags, result: &Passing, arguments: &[Passing]) -> Result<FunctionFlags> {
    if flags.contains(FunctionFlags::ALWAYS_INLINE | FunctionFlags::NO_INLINE) {
        return Err(Error::new("a function cannot be both `AlwaysInline` and `NoInline`"));
    }
    if arguments.iter().chain([result]).any(|passing| matches!(passing.mode, Mode::ByValue | Mode::Indirect)) {
        if flags.contains(FunctionFlags::NO_READ) {
            flags |= FunctionFlags::ARGUMENT_MEMORY;
        }
        flags -= FunctionFlags::NO_READ | FunctionFlags::NO_WRITE;
    }
    Ok(flags)
}

impl Classifier<'_> {
    fn passing(&mut self, ty: Type, is_result: bool) -> Result<Passing> {
        let rules = self.module.rules(self.convention);
        self.steps_left = 1 << 20;
        let (mode, parameter) = match self.module.layout(ty) {
            _ if ty == Type::VOID && is_result => (Mode::Absent, Parameter::default()),
            // An empty argument still takes its position.
            _ if self.module.size_of(ty)? == 0 && (is_result || rules != Rules::Microsoft) => {
                (Mode::Absent, Parameter::default())
            }
            None => (Mode::Direct, self.scalar(ty, rules, is_result)),
            Some(_) if self.convention.takes_fields() => (Mode::Loaded, Parameter::new(self.fields_type(ty)?)),
            Some(_) if self.convention == Convention::VECTORCALL => {
                return Err(Error::unsupported("the builder passes only scalars and vectors under `x86_vectorcallcc`"));
            }
            Some(layout) if rules == Rules::Microsoft => match layout.size {
                8 => (Mode::Loaded, Parameter::new(self.module.word_type(ty, 0))),
                size @ (1 | 2 | 4) => (Mode::Loaded, Parameter::new(ir::Type::integer(8 * size as u32))),
                _ => INDIRECT,
            },
            Some(layout) if rules == Rules::SystemV => self.system_v(ty, layout, is_result)?,
            Some(layout) => self.aapcs(ty, layout, is_result)?,
        };
        Ok(Passing { ty, mode, parameter })
    }

    fn scalar(&mut self, ty: Type, rules: Rules, is_result: bool) -> Parameter {
        let mut parameter = Parameter::new(ty.ir);
        if rules == Rules::Aapcs || self.convention.takes_fields() {
            return parameter;
        }
        if ty.ir.is_vector() && ty.ir.bytes() == 8 {
            parameter.ty = if rules == Rules::Microsoft { ir::Type::I64 } else { ir::Type::DOUBLE };
        } else if ty.ir == ir::Type::I128 && rules == Rules::Microsoft {
            // By reference, and back in a vector register.
            parameter.ty = ir::Type::I64.vector(2);
        } else if ty.ir.is_integer_like() && ty.ir.bits() < 32 {
            // The ABI does not ask for this, but clang's code relies on it.
            parameter.flags = if ty.is_signed { ParameterFlags::SIGN_EXTEND } else { ParameterFlags::ZERO_EXTEND };
        }
        if !is_result && ty.ir != ir::Type::X87 {
            self.take_registers(if ty.ir.is_integer_like() { [ty.ir.bits().div_ceil(64) as usize, 0] } else { [0, 1] });
        }
        parameter
    }

    /// Takes all of them or none.
    fn take_registers(&mut self, wanted: [usize; 2]) -> bool {
        let fits = wanted[0] <= self.free[0] && wanted[1] <= self.free[1];
        if fits {
            self.free = [self.free[0] - wanted[0], self.free[1] - wanted[1]];
        }
        fits
    }

    fn step(&mut self) -> Result<()> {
        self.steps_left =
            self.steps_left.checked_sub(1).ok_or_else(|| Error::new("this type is too intricate to pass"))?;
        Ok(())
    }

    fn system_v(&mut self, ty: Type, layout: &Layout, is_result: bool) -> Result<(Mode, Parameter)> {
        let module = self.module;
        let piece = |class: Class, offset: u64| {
            if class == Class::Integer { module.word_type(ty, offset) } else { ir::Type::DOUBLE }
        };
        let is_x87_pair = matches!(layout.shape, Shape::Complex { part } if part.ir == ir::Type::X87);
        let classes = if layout.size <= 16 { self.classes(ty, 0)? } else { [Class::Memory; 2] };
        let count = |class: Class| classes.iter().filter(|&&other| other == class).count();
        let in_registers = match classes {
            _ if is_x87_pair && is_result => Some(self.module.struct_type(&[ir::Type::X87; 2])?),
            [Class::X87, _] => is_result.then_some(ir::Type::X87),
            [Class::Memory, _] => None,
            _ if !is_result && !self.take_registers([count(Class::Integer), count(Class::Sse)]) => None,
            [_, Class::SseUpper] => Some(ir::Type::I64.vector(2)),
            [low, Class::Empty] => Some(piece(low, 0)),
            [low, high] => Some(self.module.struct_type(&[piece(low, 0), piece(high, 8)])?),
        };
        Ok(match in_registers {
            Some(ty) => (Mode::Loaded, Parameter::new(ty)),
            None if is_result => INDIRECT,
            None => {
                let (pointee, flags) = (self.module.bytes_type(layout.size)?, ParameterFlags::BY_VALUE);
                let stack_alignment = Some(layout.alignment.max(8).trailing_zeros() as u8);
                (Mode::ByValue, Parameter { pointee, flags, stack_alignment, ..Parameter::new(ir::Type::POINTER) })
            }
        })
    }

    /// The classes that a member at `offset` gives the two eightbytes of an object of at most 16 bytes.
    fn classes(&mut self, ty: Type, offset: u64) -> Result<[Class; 2]> {
        self.step()?;
        let (size, alignment) = self.module.measure(ty)?;
        let mut classes = [Class::Empty; 2];
        let mut merge = |other: [Class; 2]| classes = [0, 1].map(|index| classes[index].merge(other[index]));
        let covering = |class: Class, start: u64, end: u64| {
            [start < 64, end > 64].map(|is_in| if is_in { class } else { Class::Empty })
        };
        match self.module.layout(ty).map(|layout| &layout.shape) {
            _ if size == 0 => {}
            None if !offset.is_multiple_of(alignment) => merge([Class::Memory; 2]),
            None if ty.ir == ir::Type::X87 => merge([Class::X87, Class::X87Upper]),
            None if ty.ir.is_integer_like() => merge(covering(Class::Integer, 8 * offset, 8 * (offset + size))),
            None if size == 16 => merge([Class::Sse, Class::SseUpper]),
            None => merge(covering(Class::Sse, 8 * offset, 8 * (offset + size))),
            Some(&(Shape::Array { element, .. } | Shape::Complex { part: element })) => {
                for start in (offset..offset + size).step_by(self.module.size_of(element)? as usize) {
                    merge(self.classes(element, start)?);
                }
            }
            Some(Shape::Record { fields, .. }) => {
                for field in fields {
                    let start = 8 * offset + field.bit_offset;
                    merge(match field.bits {
                        Some(bits) => covering(Class::Integer, start, start + u64::from(bits)),
                        None => self.classes(field.ty, start / 8)?,
                    });
                }
            }
            Some(Shape::Pointer { .. } | Shape::Enumeration { .. }) => {}
        }
        Ok(match classes {
            [Class::X87, Class::X87Upper] | [Class::Sse, Class::SseUpper] => classes,
            [Class::Memory | Class::X87, _] | [_, Class::Memory | Class::X87Upper] => [Class::Memory; 2],
            [low, Class::SseUpper] => [low, Class::Sse],
            _ => classes,
        })
    }

    fn aapcs(&mut self, ty: Type, layout: &Layout, is_result: bool) -> Result<(Mode, Parameter)> {
        let array = |element: ir::Type, length: u64| self.module.ir.types.intern(ir::Shape::Array { element, length });
        let (mut member, is_over_aligned) = (None, layout.natural_alignment >= 16);
        if layout.size <= 64
            && self.is_homogeneous(ty, &mut member)?
            && let Some(member) = member.filter(|member| layout.size <= 4 * u64::from(member.bytes()))
        {
            let stack_alignment = (!is_result).then_some(if is_over_aligned { 4 } else { 3 });
            let ty = array(member, layout.size / u64::from(member.bytes()))?;
            return Ok((Mode::Loaded, Parameter { stack_alignment, ..Parameter::new(ty) }));
        }
        Ok(match layout.size {
            ..=8 => (Mode::Loaded, Parameter::new(self.module.word_type(ty, 0))),
            16 if self.module.holds_references(ty) && is_over_aligned => {
                return Err(Error::unsupported(
                    "a struct with references that is aligned to 16 bytes cannot be passed by value",
                ));
            }
            16 if self.module.holds_references(ty) => (
                Mode::Loaded,
                Parameter::new(self.module.struct_type(&[0, 8].map(|offset| self.module.word_type(ty, offset)))?),
            ),
            9..=16 if is_over_aligned => (Mode::Loaded, Parameter::new(ir::Type::I128)),
            9..=16 => (Mode::Loaded, Parameter::new(array(ir::Type::I64, 2)?)),
            _ => INDIRECT,
        })
    }

    /// Whether it is filled, without padding, by floats of one type or vectors of one size, which go in `member`.
    fn is_homogeneous(&mut self, ty: Type, member: &mut Option<ir::Type>) -> Result<bool> {
        self.step()?;
        let Some(layout) = self.module.layout(ty) else {
            let kind = if ty.ir.is_vector() { ir::Type::I8.vector(ty.ir.bytes()) } else { ty.ir };
            return Ok((ty.ir.is_float() || ty.ir.is_vector()) && *member.get_or_insert(kind) == kind);
        };
        match &layout.shape {
            Shape::Array { length: 0, .. } | Shape::Pointer { .. } | Shape::Enumeration { .. } => Ok(false),
            Shape::Array { element, .. } | Shape::Complex { part: element } => self.is_homogeneous(*element, member),
            Shape::Record { fields, kind, .. } => {
                let mut filled: u64 = 0;
                for field in fields {
                    if !self.is_homogeneous(field.ty, member)? {
                        return Ok(false);
                    }
                    filled = if *kind == RecordKind::Union {
                        filled.max(self.module.size_of(field.ty)?)
                    } else {
                        filled + self.module.size_of(field.ty)?
                    };
                }
                Ok(filled == layout.size)
            }
        }
    }

    /// The IR's struct or array with the same members in the same places.
    fn fields_type(&mut self, ty: Type) -> Result<ir::Type> {
        self.step()?;
        let (types, Some(layout)) = (&self.module.ir.types, self.module.layout(ty)) else { return Ok(ty.ir) };
        let (mut is_plain, whole) = match &layout.shape {
            &Shape::Array { element, length } => {
                (true, types.intern(ir::Shape::Array { element: self.fields_type(element)?, length })?)
            }
            Shape::Complex { part } => (true, self.module.struct_type(&[part.ir; 2])?),
            Shape::Pointer { .. } | Shape::Enumeration { .. } => (true, ty.ir),
            Shape::Record { fields, .. } => {
                let members =
                    fields.iter().map(|field| self.fields_type(field.ty)).collect::<Result<Vec<ir::Type>>>()?;
                let whole = self.module.struct_type(&members)?;
                let mut places = fields.iter().zip(&types.aggregate(whole).offsets);
                (places.all(|(field, offset)| field.bits.is_none() && field.bit_offset == 8 * offset), whole)
            }
        };
        is_plain &= types.size(whole) == layout.size && types.leaves(whole) <= MAX_AGGREGATE_LEAVES;
        is_plain.then_some(whole).ok_or_else(|| {
            Error::new(format!(
                "`{}` passes only plain structs and arrays of up to {MAX_AGGREGATE_LEAVES} scalars",
                self.convention.0
            ))
        })
    }
}

const INDIRECT: (Mode, Parameter) = (Mode::Indirect, Parameter::new(ir::Type::POINTER));
