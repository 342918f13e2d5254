//! Inline assembly.
//!
//! Every operand gets its place here. What reaches the allocator has fixed operands and clobbers, like a call; the
//! emitter fills the template in, and the assembler reads it once the whole module is compiled.

mod constraint;
mod places;

use smallvec::SmallVec;

use super::passing::Base;
use super::{Selector, width_of};
use crate::codegen::assemble::{Bound, Language, SideRegister, without_comments};
use crate::codegen::machine::{
    Anchor, Argument, Class, Clobbers, InlineAssembly, Instruction, InstructionFlags, Operand, Operation, Register,
    RegisterSet, VReg,
};
use crate::codegen::parts::{class_of, for_each_part};
use crate::error::{Error, Result};
use crate::ir::{self, FunctionFlags, Type, Value};
use constraint::Constraints;
use places::{Place, Plan, Planner, parts_in_memory};

/// The error says what cannot be done; the caller adds the template.
type Refusal<T> = std::result::Result<T, String>;

/// A part of an operand, in a register.
#[derive(Clone, Copy)]
struct Piece {
    register: VReg,
    ty: Type,
}

type Pieces = SmallVec<[Piece; 2]>;

/// What is gathered while the operands are made ready.
#[derive(Default)]
struct Handover {
    operands: Vec<Operand>,
    /// By depth: what is pushed on the x87 stack, and whether the template pops it.
    pushed: Vec<(u8, Piece, bool)>,
    popped: Vec<(u8, Piece)>,
    /// Outputs that arrive in the wrong class: where to, and where from.
    conversions: Vec<(Piece, VReg)>,
    /// Outputs that go through a pointer once they are in registers, with the bytes of each piece.
    stores: Vec<(Pieces, u8, Value)>,
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, call: Value) -> Result<()> {
        let assembly = &self.function.assemblies[self.at(self.function.operands(call)[0]).entry()];
        self.bind_assembly(call, assembly)
            .map_err(|what| Error::unsupported(format!("unsupported inline assembly {:?}: {what}", assembly.template)))
    }

    fn bind_assembly(&mut self, call: Value, assembly: &ir::Assembly) -> Refusal<()> {
        let (language, machine) = (self.hooks.language, self.machine);
        let constraints = Constraints::parse(&assembly.constraints, language)?;
        let (operands, exit) = self.assembly_operands(call, &constraints)?;
        let code = without_comments(assembly.template.as_bytes(), language.dialect.hash_starts_comment);
        let has_flags = assembly.constraints.contains("@cc");
        let is_empty = code.trim_ascii().is_empty() && exit.is_none() && !has_flags;
        let mentioned = registers_in(&code, language);
        let mut plan =
            Planner { selector: self, operands: &operands, constraints: &constraints, is_empty, mentioned }.plan()?;

        let mut handover = Handover::default();
        for index in 0..operands.len() {
            self.hand_over(&operands, index, &mut plan, constraints.clobbered_floats, &mut handover)?;
        }
        if let (Some(value), Some(register)) = (exit, plan.exit) {
            handover.operands.push(Operand::write(self.destination(value), 4).in_register(register));
        }
        check_handover(&mut handover)?;
        for &(_, piece, _) in handover.pushed.iter().rev() {
            self.float_stack(Operation::PushFloatStack, piece.ty, Operand::read(piece.register, width_of(piece.ty)));
        }

        let mut instruction = Instruction::new(Operation::Assembly, 0).with_flags(InstructionFlags::VOLATILE);
        if !is_empty {
            let filled = self.describe_assembly(assembly, &operands, &plan)?;
            self.out.assemblies.push(filled);
            // The template may name the stack pointer.
            instruction =
                instruction.with_immediate(self.out.assemblies.len() as i32).with_flags(InstructionFlags::NEEDS_FRAME);
        }
        // A naked function keeps its promises itself.
        if !self.context.has(FunctionFlags::NAKED) {
            let fixed: RegisterSet = handover.operands.iter().map(|it| it.fixed).collect();
            self.out.needs.pinned |= (constraints.clobbered | plan.named | fixed).without(machine.stack_pointer);
            self.out.needs.makes_calls |= assembly.aligns_stack && !is_empty;
            // A template may put a register back itself, as `cpuid`'s do with rbx, but only a save can be unwound meanwhile.
            let borrowed = mentioned.without(machine.frame_pointer)
                - self.convention.go.map(|go| go.goroutine).into_iter().collect();
            let whole = (constraints.clobbered | borrowed | plan.changed).without(machine.stack_pointer);
            instruction.clobbers = self.out.intern_clobbers(Clobbers { whole, ..Clobbers::default() });
        }
        self.emit(instruction, &handover.operands);
        self.take_outputs(handover);
        Ok(())
    }

    /// Pairs each constraint with its values. Also gives the result that says which label an `asm goto` took.
    fn assembly_operands<'t>(
        &self,
        call: Value,
        constraints: &Constraints<'t>,
    ) -> Refusal<(Vec<places::Operand<'t>>, Option<Value>)> {
        let (function, types) = (self.function, &self.context.module.types);
        let site = &function.calls[self.at(call).call()];
        let mut parameters = function.arguments[site.arguments.range()].iter();
        let (mut arguments, mut results) = (function.operands(call)[1..].iter().copied(), function.results(call));
        let has_labels = constraints.operands.iter().any(|it| it.is_label);
        let direct_outputs = constraints.operands.iter().filter(|it| it.is_output && !it.is_indirect).count();
        let member = |ty: Type, index: u64| types.member(ty, index).map(|(ty, _)| ty);
        let result = if has_labels { member(site.result.ty, 0) } else { Some(site.result.ty) };
        let mut result_types = (0..).map_while(|index| match direct_outputs {
            1 => result.filter(|_| index == 0),
            _ => member(result?, index),
        });
        let mismatch = || "its constraints do not match its type".to_owned();
        let mut operands = Vec::new();
        for &constraint in &constraints.operands {
            let (is_result, mut values) = (constraint.is_output && !constraint.is_indirect, SmallVec::new());
            if constraint.is_label {
                operands.push(places::Operand { constraint, ty: Type::POINTER, values });
                continue;
            }
            let parameter = if is_result { None } else { Some(parameters.next().ok_or_else(mismatch)?) };
            let ty = parameter.map(|parameter| parameter.ty).or_else(|| result_types.next()).ok_or_else(mismatch)?;
            if constraint.is_indirect && ty != Type::POINTER {
                return Err(format!("the constraint `{}` needs a pointer", constraint.text));
            }
            for_each_part(types, ty, self.context.vector_bits(), &mut |_, _, _| {
                values.extend(if is_result { results.next() } else { arguments.next() })
            });
            let ty = parameter.filter(|_| constraint.is_indirect).map_or(ty, |parameter| parameter.pointee);
            operands.push(places::Operand { constraint, ty, values });
        }
        let exit = has_labels
            .then(|| results.next().filter(|&it| self.at(it).ty == Type::I32).ok_or_else(mismatch))
            .transpose()?;
        if parameters.next().is_some() || results.next().is_some() { Err(mismatch()) } else { Ok((operands, exit)) }
    }

    /// Emits what brings an input to its place, and notes what must follow for an output.
    fn hand_over(
        &mut self,
        operands: &[places::Operand],
        index: usize,
        plan: &mut Plan,
        clobbered_floats: u8,
        handover: &mut Handover,
    ) -> Refusal<()> {
        let (operand, choices, place) = (&operands[index], &plan.choices[index], &mut plan.places[index]);
        let (is_output, is_pointer) =
            (operand.constraint.is_output, operand.constraint.is_indirect || choices.is_address);
        let size = self.context.module.types.size(operand.ty);
        let unsuited =
            || format!("its operand {index} cannot be where the constraint `{}` puts it", operand.constraint.text);
        match place.argument {
            Argument::AtRegister(_) | Argument::AtSlot(..) | Argument::AtSymbol(..) => {
                let base = match choices.tied {
                    _ if is_pointer && place.carriers.is_empty() => return Ok(()),
                    _ if is_pointer => self.floating_register(operand.values[0]),
                    Some(output) => {
                        let base = Base::Register(self.register(operands[output].values[0]));
                        return self.store_operand(operand, size, base).ok_or_else(unsuited);
                    }
                    None => {
                        let slot = self.out.new_slot(size, size.next_power_of_two().min(16));
                        self.store_operand(operand, size, Base::Anchor(Anchor::Slot(slot))).ok_or_else(unsuited)?;
                        if place.carriers.is_empty() {
                            place.argument = Argument::AtSlot(slot, 0);
                            return Ok(());
                        }
                        self.address_of(Anchor::Slot(slot), 0)
                    }
                };
                handover
                    .operands
                    .extend(choices.tied.is_none().then(|| Operand::read(base, 8).in_register(place.carriers[0])));
            }
            Argument::FloatStack(depth) => {
                let &[piece] = &self.pieces(operand, size, false, handover).ok_or_else(unsuited)?[..] else {
                    return Err(unsuited());
                };
                match is_output {
                    _ if ![Type::FLOAT, Type::DOUBLE, Type::X87].contains(&piece.ty) => return Err(unsuited()),
                    true => handover.popped.push((depth, piece)),
                    false => handover.pushed.push((
                        depth,
                        piece,
                        choices.tied.is_some() || clobbered_floats >> depth & 1 != 0,
                    )),
                }
            }
            // Naming the stack pointer as an input only asks for a frame.
            Argument::Register(register) if register == self.machine.stack_pointer && !is_output => {
                place.carriers.clear()
            }
            _ if place.carriers.is_empty() => {}
            _ => {
                let is_plain = !operand.constraint.is_indirect
                    && operand
                        .values
                        .iter()
                        .zip(&place.carriers)
                        .all(|(&it, to)| class_of(self.at(it).ty) == to.class());
                let pieces = self.pieces(operand, size, is_plain, handover).ok_or_else(unsuited)?;
                if pieces.len() > place.carriers.len() {
                    return Err(unsuited());
                }
                for (piece, &carrier) in pieces.into_iter().zip(&place.carriers) {
                    let (width, mut register) = (width_of(piece.ty), piece.register);
                    if carrier.class() != class_of(piece.ty) {
                        register =
                            self.temporary(carrier.class(), Some(width).filter(|&it| it <= 8).ok_or_else(unsuited)?);
                        match is_output {
                            true => handover.conversions.push((piece, register)),
                            false => self.change_class(register, piece.register, width),
                        }
                    }
                    let role = if is_output { Operand::write } else { Operand::read };
                    handover.operands.push(role(register, width).in_register(carrier));
                }
            }
        }
        Ok(())
    }

    /// The registers that hold an input's parts, or that are to take an output's.
    fn pieces(
        &mut self,
        operand: &places::Operand,
        size: u64,
        may_float: bool,
        handover: &mut Handover,
    ) -> Option<Pieces> {
        if !operand.constraint.is_indirect {
            let mut register = |value: Value| match operand.constraint.is_output {
                true => self.destination(value),
                false if may_float => self.floating_register(value),
                false => self.register(value),
            };
            let registers: SmallVec<[VReg; 2]> = operand.values.iter().map(|&value| register(value)).collect();
            return Some(
                registers
                    .into_iter()
                    .zip(&operand.values)
                    .map(|(register, &it)| Piece { register, ty: self.at(it).ty })
                    .collect(),
            );
        }
        let (ty, count) = parts_in_memory(operand.ty, size, self.context.vector_bits())?;
        let (width, pointer) = ((size / u64::from(count)) as u8, operand.values[0]);
        let pieces: Pieces =
            (0..count).map(|_| Piece { register: self.temporary(class_of(ty), width_of(ty)), ty }).collect();
        if operand.constraint.is_output {
            handover.stores.push((pieces.clone(), width, pointer));
        } else {
            let base = Base::Register(self.register(pointer));
            (0..)
                .zip(&pieces)
                .for_each(|(index, piece)| self.load(piece.register, width, base, index * u32::from(width)));
        }
        Some(pieces)
    }

    fn store_operand(&mut self, operand: &places::Operand, size: u64, base: Base) -> Option<()> {
        let width = (size / u64::from(parts_in_memory(operand.ty, size, self.context.vector_bits())?.1)) as u8;
        for (index, &value) in (0..).zip(&operand.values) {
            let register = self.register(value);
            self.store(register, width, base, index * u32::from(width));
        }
        Some(())
    }

    fn describe_assembly(
        &self,
        assembly: &ir::Assembly,
        operands: &[places::Operand],
        plan: &Plan,
    ) -> Refusal<InlineAssembly> {
        let language = self.hooks.language;
        let (mut before, mut after, mut arguments) = (String::new(), String::new(), Vec::new());
        for ((operand, choices), place) in operands.iter().zip(&plan.choices).zip(&plan.places) {
            let size_of = |ty: Type| self.context.module.types.size(ty).min(1 << 16) as u32;
            let (bytes, is_output) = (size_of(operand.ty), operand.constraint.is_output);
            arguments.push((place.argument, bytes));
            if let (Some(condition), Some(&register)) = (choices.flag, place.carriers.first()) {
                (language.read_flag)(&mut after, condition, register)
                    .ok_or_else(|| format!("there is no condition `{condition}`"))?;
            }
            let out = if is_output { &mut after } else { &mut before };
            stage(language, out, place, bytes, is_output).ok_or_else(|| {
                format!("a value of {bytes} bytes cannot meet the constraint `{}`", operand.constraint.text)
            })?;
        }
        let labels = operands.iter().filter(|it| it.constraint.is_label).count() as u32;
        Ok(InlineAssembly {
            template: assembly.template.clone(),
            intel_syntax: assembly.intel_syntax,
            arguments,
            before,
            after,
            exits: plan.exit.map(|register| (labels, register)),
            source: self.function.origins.sources[self.at(self.root).origin],
        })
    }

    fn take_outputs(&mut self, handover: Handover) {
        let left_behind = handover.pushed.iter().filter(|(_, _, is_popped)| !is_popped).count();
        let mut popped: Vec<Piece> = handover.popped.iter().map(|&(_, piece)| piece).collect();
        popped.extend((0..left_behind).map(|_| Piece { register: self.temporary(Class::Float, 8), ty: Type::DOUBLE }));
        for Piece { register, ty } in popped {
            self.float_stack(Operation::PopFloatStack, ty, Operand::write(register, width_of(ty)));
        }
        for (piece, source) in handover.conversions {
            self.change_class(piece.register, source, width_of(piece.ty));
        }
        for (pieces, width, pointer) in handover.stores {
            let base = Base::Register(self.register(pointer));
            (0..)
                .zip(pieces)
                .for_each(|(index, piece)| self.store(piece.register, width, base, index * u32::from(width)));
        }
    }
}

/// Appends the statements that move an operand between its carriers and the register that the template sees.
fn stage(language: &Language, out: &mut String, place: &Place, bytes: u32, is_output: bool) -> Option<()> {
    let whole = match (place.argument, &place.carriers[..]) {
        (Argument::Register(whole), &[carrier, ..]) if place.carriers.len() == 1 || whole.class() == Class::Integer => {
            let [to, from]: [Register; 2] = if is_output { [carrier, whole] } else { [whole, carrier] };
            return (to == from || to.class() == from.class())
                .then(|| (to != from).then(|| (language.copy)(out, to, from, bytes)))
                .map(drop);
        }
        (Argument::Register(whole), [_, ..]) => Bound::Register(whole),
        (Argument::Side(number), [_, ..]) => Bound::Side(SideRegister(number)),
        _ => return Some(()),
    };
    let side = language.side_registers?;
    (if is_output { side.scatter } else { side.gather })(out, whole, &place.carriers, bytes)
}

fn check_handover(handover: &mut Handover) -> Refusal<()> {
    let operands = &handover.operands;
    let clash = |first: &Operand, second: &Operand| {
        (first.fixed, first.is_definition()) == (second.fixed, second.is_definition())
            && first.register != second.register
    };
    if operands.iter().enumerate().any(|(at, it)| operands[..at].iter().any(|to| clash(it, to))) {
        return Err("two of its operands need the same register".to_owned());
    }
    handover.pushed.sort_by_key(|it| it.0);
    handover.popped.sort_by_key(|it| it.0);
    let is_packed = |depths: &mut dyn Iterator<Item = u8>| depths.zip(0..).all(|(depth, wanted)| depth == wanted);
    if !is_packed(&mut handover.pushed.iter().map(|it| it.0)) || !is_packed(&mut handover.popped.iter().map(|it| it.0))
    {
        return Err("its inputs, and its outputs, must lie together at the top of the x87 stack".to_owned());
    }
    Ok(())
}

/// The registers that a template names.
fn registers_in(code: &[u8], language: &Language) -> RegisterSet {
    let words =
        code.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').filter(|word| (2..=5).contains(&word.len()));
    words.filter_map(|word| (language.register)(str::from_utf8(&word.to_ascii_lowercase()).ok()?)).collect()
}
