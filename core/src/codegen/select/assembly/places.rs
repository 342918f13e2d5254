//! Decides where each operand of inline assembly is to be. Nothing is emitted, so an alternative can be given up.

use smallvec::SmallVec;

use super::constraint::{Choices, Constraint, Constraints};
use super::{Refusal, Selector};
use crate::codegen::assemble::{Allows, SideRegister};
use crate::codegen::machine::{Anchor, Argument, Class, Register, RegisterSet};
use crate::codegen::parts::{class_of, passed_parts};
use crate::ir::{Opcode, Type, Value};

pub struct Operand<'t> {
    pub constraint: Constraint<'t>,
    /// Of the value, or of what an indirect operand points to.
    pub ty: Type,
    /// The legal parts of the value; for an indirect operand, the pointer.
    pub values: SmallVec<[Value; 2]>,
}

#[derive(Clone)]
pub struct Place {
    pub argument: Argument,
    /// The registers in which compiled code hands over or takes the parts, or the address.
    pub carriers: SmallVec<[Register; 2]>,
}

impl From<Argument> for Place {
    fn from(argument: Argument) -> Place {
        Place { argument, carriers: SmallVec::new() }
    }
}

pub struct Plan<'t> {
    pub choices: Vec<Choices<'t>>,
    pub places: Vec<Place>,
    /// The register that says which label an `asm goto` took.
    pub exit: Option<Register>,
    /// Registers that the operands name, or that are changed on their behalf.
    pub named: RegisterSet,
    pub changed: RegisterSet,
}

pub struct Planner<'p, 'a, 't> {
    pub selector: &'p Selector<'a>,
    pub operands: &'p [Operand<'t>],
    pub constraints: &'p Constraints<'t>,
    /// No instruction reads the operands, so any register serves for any type.
    pub is_empty: bool,
    /// The registers that the template names itself.
    pub mentioned: RegisterSet,
}

/// The registers that have been given out.
#[derive(Default)]
struct Taken {
    read: RegisterSet,
    written: RegisterSet,
    side: Vec<SideRegister>,
    /// The next free depth on the x87 stack, for inputs and for outputs.
    depths: [u8; 2],
}

/// When a register is in use.
#[derive(Clone, Copy)]
struct Use {
    is_read: bool,
    is_written: bool,
}

impl Taken {
    fn add(&mut self, register: Register, usage: Use) {
        self.read |= usage.is_read.then_some(register).into_iter().collect();
        self.written |= usage.is_written.then_some(register).into_iter().collect();
    }
}

/// The type of a value's parts in memory, and their number, if they lie side by side.
pub fn parts_in_memory(ty: Type, size: u64, vector_bits: u32) -> Option<(Type, u32)> {
    let (part, count) = (!ty.is_aggregate() && size != 0).then(|| passed_parts(ty, vector_bits))?;
    let is_whole = if count == 1 { size.is_power_of_two() } else { size == u64::from(part.bytes() * count) };
    (is_whole && !(ty.is_vector() && ty.bits() < 8)).then_some((part, count))
}

impl<'t> Planner<'_, '_, 't> {
    /// By the first alternative that can be met.
    pub fn plan(&self) -> Refusal<Plan<'t>> {
        let first = self.plan_alternative(0);
        let mut others = (1..self.constraints.alternatives).map(|alternative| self.plan_alternative(alternative));
        first.or_else(|refusal| others.find(Result::is_ok).unwrap_or(Err(refusal)))
    }

    fn plan_alternative(&self, alternative: usize) -> Refusal<Plan<'t>> {
        let language = self.selector.hooks.language;
        let choices: Vec<Choices> =
            self.operands.iter().map(|it| it.constraint.choices(alternative, language)).collect::<Refusal<_>>()?;
        let usage = |index: usize| {
            let constraint = &self.operands[index].constraint;
            let is_tied_to = choices.iter().any(|it| it.tied == Some(index));
            Use {
                is_read: !constraint.is_output || constraint.is_early || is_tied_to,
                is_written: constraint.is_output,
            }
        };
        let clobbered = self.constraints.clobbered;
        let (mut taken, mut named) =
            (Taken { read: clobbered, written: clobbered, ..Taken::default() }, RegisterSet::EMPTY);
        for (index, choices) in choices.iter().enumerate() {
            self.reserve(choices, usage(index), &mut taken, &mut named);
        }
        // Those with the fewest registers to choose from go first, and tied inputs last.
        let mut order: Vec<usize> = (0..self.operands.len()).collect();
        order.sort_by_key(|&index| (choices[index].tied.is_some(), choices[index].registers().len().min(16)));
        let (mut places, mut exits) = (vec![Place::from(Argument::Unusable); order.len()], 0);
        for index in order {
            let operand = &self.operands[index];
            places[index] = match choices[index].tied {
                _ if operand.constraint.is_label => continue,
                Some(output)
                    if self.operands.get(output).is_some_and(|it| it.constraint.is_output)
                        && !operand.constraint.is_output =>
                {
                    places[output].clone()
                }
                Some(output) => return Err(format!("operand {output} is no output")),
                None => self.place(operand, &choices[index], usage(index), &mut taken).ok_or_else(|| {
                    let ty = self.selector.context.module.types.name(operand.ty);
                    format!(
                        "its operand {index}, of type {ty}, cannot meet the constraint `{}`",
                        operand.constraint.text
                    )
                })?,
            };
        }
        for (place, _) in places.iter_mut().zip(self.operands).filter(|(_, it)| it.constraint.is_label) {
            exits += 1;
            *place = Argument::Exit(exits).into();
        }
        let written = Use { is_read: false, is_written: true };
        let exit =
            || self.free_register(Class::Integer.registers(), written, &mut taken).ok_or("it needs too many registers");
        let exit = (exits != 0).then(exit).transpose()?;
        // A register that only statements of ours fill, or that holds an output which nothing wants.
        let is_changed = |(index, place): (usize, &Place)| {
            let register =
                choices[index].named.or(if let Argument::Register(it) = place.argument { Some(it) } else { None })?;
            (!place.carriers.contains(&register)).then_some(register)
        };
        let changed = places.iter().enumerate().filter_map(is_changed).collect();
        Ok(Plan { choices, places, exit, named, changed })
    }

    /// Keeps what an operand names from the others.
    fn reserve(&self, choices: &Choices, usage: Use, taken: &mut Taken, named: &mut RegisterSet) {
        let mut registers: RegisterSet = choices.named.into_iter().collect();
        match choices.allowed[..] {
            [Allows::Pair(low, high)] => registers = RegisterSet::of(&[low, high]),
            [Allows::Side(&[only])] => taken.side.push(only),
            [Allows::FloatStack(Some(depth))] => {
                for (next, is_used) in taken.depths.iter_mut().zip([usage.is_read, usage.is_written]) {
                    *next = (*next).max(if is_used { depth + 1 } else { 0 });
                }
            }
            _ => {}
        }
        // A part of a register, which statements of ours fill or read, keeps the whole from everything else.
        let is_staged = choices.named.is_some() && !choices.allowed.is_empty();
        registers
            .iter()
            .for_each(|it| taken.add(it, if is_staged { Use { is_read: true, is_written: true } } else { usage }));
        *named |= registers;
    }

    fn place(&self, operand: &Operand, choices: &Choices, usage: Use, taken: &mut Taken) -> Option<Place> {
        let Constraint { is_output, is_indirect, .. } = operand.constraint;
        if !is_output
            && !is_indirect
            && let Some(constant) = self.constant(operand, choices)
        {
            return Some(constant.into());
        }
        let is_tied_to = is_output && usage.is_read && !operand.constraint.is_early;
        if self.is_empty && !is_tied_to && (is_indirect || !is_output && operand.values.len() > 2) {
            return Some(Argument::Unusable.into());
        }
        let address = |taken: &mut Taken| self.address(*operand.values.first()?, taken);
        if choices.is_address {
            return address(taken).filter(|_| !is_output && matches!(operand.ty, Type::POINTER | Type::I64));
        }
        let size = self.selector.context.module.types.size(operand.ty);
        let parts: Option<SmallVec<[Type; 2]>> = match is_indirect {
            true => parts_in_memory(operand.ty, size, self.selector.context.vector_bits())
                .map(|(part, count)| SmallVec::from_elem(part, count.min(64) as usize)),
            false => Some(operand.values.iter().map(|&value| self.selector.at(value).ty).collect()),
        };
        // What is in memory already stays there.
        let prefers_memory = is_indirect && choices.allows_memory() && !is_tied_to;
        let in_registers = parts
            .filter(|_| !prefers_memory)
            .and_then(|parts| self.in_registers(operand, &parts, choices, usage, taken));
        in_registers.or_else(|| match (choices.allows_memory(), is_indirect, is_output) {
            (true, true, _) => address(taken),
            // The value gets a slot, whose address needs a register unless the target can add an offset.
            (true, false, false)
                if parts_in_memory(operand.ty, size, self.selector.context.vector_bits()).is_some() =>
            {
                self.address(Value::NONE, taken)
            }
            _ => self.is_empty.then(|| Argument::Unusable.into()).filter(|_| !is_output),
        })
    }

    /// The value as an immediate or a symbol, if it is one and may be.
    fn constant(&self, operand: &Operand, choices: &Choices) -> Option<Argument> {
        let &[value] = &operand.values[..] else { return None };
        let (value, selector) = (self.behind_copies(value), self.selector);
        let (instruction, bits) = (selector.at(value), selector.function.constant(value));
        let has_register = !choices.registers().is_empty() && !choices.is_anything;
        choices.allowed.iter().find_map(|allows| match (*allows, instruction.opcode, bits) {
            (Allows::Constant(accepts) | Allows::Symbol(accepts), _, Some(bits))
                if instruction.ty.is_integer_like() =>
            {
                let signed = if instruction.ty == Type::I1 { bits as i64 } else { instruction.ty.sign_extend(bits) };
                let number = [signed, bits as i64].into_iter().find(|&number| accepts(number))?;
                // Few instructions take a wider immediate.
                (i32::try_from(number).is_ok() || !has_register || !accepts(i64::MAX))
                    .then_some(Argument::Constant(number))
            }
            (Allows::FloatZero, _, Some(0)) => Some(Argument::Constant(0)),
            (Allows::Symbol(_), Opcode::Symbol, _) if !has_register => {
                Some(Argument::Symbol(instruction.symbol(), instruction.offset()))
            }
            (Allows::Symbol(_), Opcode::ThreadLocalAddress, _) if !has_register => {
                Some(Argument::Symbol(instruction.symbol(), 0))
            }
            (Allows::Symbol(_), Opcode::LabelAddress, _) if !has_register => Some(Argument::Label(instruction.label())),
            _ => None,
        })
    }

    /// Constants are hoisted out of loops as copies.
    fn behind_copies(&self, mut value: Value) -> Value {
        while matches!(self.selector.at(value).opcode, Opcode::Copy | Opcode::Bitcast) {
            let operand = self.selector.at(value).operand();
            if class_of(self.selector.at(operand).ty) != class_of(self.selector.at(value).ty) {
                break;
            }
            value = operand;
        }
        value
    }

    /// The memory at `pointer`, or with none at a slot that is yet to be made.
    fn address(&self, pointer: Value, taken: &mut Taken) -> Option<Place> {
        if self.selector.hooks.language.dialect.has_rich_addresses {
            match pointer.get().map(|pointer| self.selector.anchor(self.behind_copies(pointer), 0)) {
                None => return Some(Argument::AtSlot(Default::default(), 0).into()),
                Some(Some((Anchor::Slot(slot), offset))) => return Some(Argument::AtSlot(slot, offset).into()),
                Some(Some((Anchor::Symbol(symbol), offset))) => {
                    return Some(Argument::AtSymbol(symbol, offset.into()).into());
                }
                Some(_) => {}
            }
        }
        let base = self.free_register(Class::Integer.registers(), Use { is_read: true, is_written: false }, taken)?;
        Some(Place { argument: Argument::AtRegister(base), carriers: SmallVec::from_slice(&[base]) })
    }

    fn in_registers(
        &self,
        operand: &Operand,
        parts: &[Type],
        choices: &Choices,
        usage: Use,
        taken: &mut Taken,
    ) -> Option<Place> {
        let (machine, Some(&first)) = (self.selector.machine, parts.first()) else {
            return Some(Argument::Unusable.into());
        };
        let is_unwanted = operand.constraint.is_output
            && !operand.constraint.is_indirect
            && (operand.constraint.is_early || !usage.is_read)
            && !operand.values.iter().any(|&value| self.selector.is_demanded(value));
        let mut carriers: SmallVec<[Register; 2]> = SmallVec::new();
        let argument = choices.allowed.iter().find_map(|allows| match *allows {
            _ if self.is_empty => None,
            Allows::Side(&[only]) => Some(Argument::Side(only.0)),
            Allows::Side(registers) => {
                let free = *registers.iter().find(|it| !taken.side.contains(it))?;
                taken.side.push(free);
                Some(Argument::Side(free.0))
            }
            Allows::FloatStack(depth) if [Type::FLOAT, Type::DOUBLE, Type::X87].contains(&operand.ty) => {
                let next = &mut taken.depths[usize::from(usage.is_written)];
                let depth = depth.unwrap_or_else(|| std::mem::replace(next, next.saturating_add(1)));
                (depth < 8).then_some(Argument::FloatStack(depth))
            }
            Allows::Pair(low, high) if parts.len() <= 2 && first.is_integer_like() => {
                carriers.extend([low, high].into_iter().take(parts.len()));
                Some(Argument::Register(low))
            }
            _ => None,
        });
        let argument = argument.or(choices.named.map(Argument::Register));
        match argument {
            Some(argument @ Argument::FloatStack(_)) => return Some(argument.into()),
            Some(argument) if is_unwanted && !usage.is_read && carriers.is_empty() => return Some(argument.into()),
            Some(Argument::Register(named))
                if carriers.is_empty() && !machine.scratch.with(machine.stack_pointer).contains(named) =>
            {
                let fits = class_of(first) == named.class() || parts.len() == 1 && first.bytes() <= 8;
                carriers.extend((fits || !self.is_empty).then_some(named));
                (fits || self.is_empty).then_some(())?;
            }
            _ => {}
        }
        let allowed = if argument.is_some() || self.is_empty { RegisterSet::ALL } else { choices.registers() };
        for &part in &parts[carriers.len()..] {
            let natural = match argument {
                Some(Argument::Register(named)) if part.bytes() <= 8 && parts.len() == 1 => named.class(),
                _ => class_of(part),
            };
            let own = allowed & natural.registers();
            let usable = if own.is_empty() && part.bytes() <= 8 && parts.len() == 1 { allowed } else { own };
            carriers.push(self.free_register(usable, usage, taken)?);
        }
        Some(Place { argument: argument.unwrap_or(Argument::Register(carriers[0])), carriers })
    }

    fn free_register(&self, allowed: RegisterSet, usage: Use, taken: &mut Taken) -> Option<Register> {
        let (machine, convention) = (self.selector.machine, self.selector.convention);
        let busy = |is_used: bool, registers: RegisterSet| if is_used { registers } else { RegisterSet::EMPTY };
        let goroutine: RegisterSet = convention.go.map(|go| go.goroutine).into_iter().collect();
        let usable = allowed
            - busy(usage.is_read, taken.read)
            - busy(usage.is_written, taken.written)
            - goroutine
            - self.selector.context.reserved;
        // An output shares a register with an input only when there is no other, which spares careless templates.
        let cost = |&register: &Register| {
            let is_for_frame = [machine.base_pointer, machine.frame_pointer].iter().position(|&it| it == register);
            let is_shared = (taken.read | taken.written).contains(register);
            (
                is_for_frame,
                is_shared,
                self.mentioned.contains(register),
                !convention.clobbers().whole.contains(register),
            )
        };
        let register =
            machine.registers.iter().copied().flatten().copied().filter(|&it| usable.contains(it)).min_by_key(cost)?;
        taken.add(register, usage);
        Some(register)
    }
}
