//! Expresses the operands of records by what selection has kept.
//!
//! A value that got a register is followed under a name. One that was folded into its users is computed again from
//! its own operands.

use super::expression::{Formula, Name, OpenTerm, Term};
use crate::codegen::convention::Place;
use crate::codegen::machine::{Anchor, MachineFunction, Operation, Register, VReg};
use crate::codegen::select;
use crate::id::IdVec;
use crate::ir::debug::{Fragment, Operator, RecordOperand};
use crate::ir::{Block, CallFlags, Function, Module, Opcode, Predicate, SymbolId, Value};

/// How many folded instructions are looked through.
const MOST_DEPTH: u32 = 3;

#[derive(Default)]
pub struct Names {
    /// None for a register that no record needs. The two ends of a copy have one name.
    of_register: IdVec<VReg, Name>,
    /// The register that each is a copy of, or itself.
    originals: IdVec<VReg, VReg>,
    /// The bytes that a place must hold to stand for each.
    pub widths: IdVec<Name, u8>,
    /// The parameters that arrive in registers, used or not.
    pub arrivals: Vec<(Register, Name)>,
    /// Where each of the function's parameters arrives, by value.
    parameters: Vec<(Value, Place)>,
}

impl Names {
    pub fn begin(&mut self, function: &Function, selection: &select::Scratch, machine: &MachineFunction) {
        self.of_register.reset(machine.registers.len(), Name::NONE);
        self.originals.clear();
        self.originals.extend(machine.registers.ids());
        for instruction in machine.instructions.iter().filter(|it| it.operation == Operation::Move) {
            if let [to, from] = machine.operands(instruction)
                && instruction.width >= machine.registers[from.register].width
            {
                self.originals[to.register] = self.originals[from.register];
            }
        }
        self.widths.clear();
        self.arrivals.clear();
        self.parameters.clear();
        let places = function.parameters(Block::ENTRY).iter().zip(selection.argument_places());
        self.parameters.extend(places.filter_map(|(&parameter, place)| Some((parameter, place?))));
        self.parameters.sort_unstable_by_key(|parameter| parameter.0);
    }

    pub fn finish(&mut self) {
        for (register, &original) in self.originals.entries() {
            self.of_register[register] = self.of_register[original];
        }
    }

    #[inline]
    pub fn of(&self, register: VReg) -> Name {
        self.of_register.get(register.index()).copied().unwrap_or(Name::NONE)
    }
}

pub struct Operands<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub selection: &'a select::Scratch,
    pub machine: &'a MachineFunction,
    pub names: &'a mut Names,
}

impl Operands<'_> {
    pub fn push(&mut self, formula: &mut Formula, operand: RecordOperand) -> Option<()> {
        match operand {
            RecordOperand::Value(value) => self.value(formula, value, MOST_DEPTH),
            RecordOperand::Number { words: [low, _], bits: bits @ ..=64 } => {
                formula.push(OpenTerm::Term(Term::Constant(low as i64)), bits);
                Some(())
            }
            RecordOperand::Symbol(symbol) => self.symbol(formula, symbol),
            _ => None,
        }
    }

    /// The whole formula for an operand that is a variable's value as it stands, and may be wider than a register.
    pub fn whole_value(&mut self, formula: &mut Formula, operand: RecordOperand, fragment: Fragment) -> Option<()> {
        let function = self.function;
        let end_piece = |formula: &mut Formula, left: &mut u32, bits: u32| {
            formula.end_as_value()?;
            formula.term(Term::Piece(Some(bits.min(*left)).filter(|&bits| bits != 0)?));
            *left = left.saturating_sub(bits);
            Some(())
        };
        let mut left = fragment.end - fragment.start;
        match operand {
            RecordOperand::Number { words, bits: 65.. } => words.iter().try_for_each(|&word| {
                formula.constant(word as i64);
                end_piece(formula, &mut left, 64)
            })?,
            RecordOperand::Value(value) if function[function.resolved(value)].opcode == Opcode::Parts => {
                let (ty, parts) = (function[function.resolved(value)].ty, function.operands(function.resolved(value)));
                if ty.is_aggregate() || ty.bits() < 8 || !ty.bits().is_power_of_two() {
                    return None;
                }
                let mut rest = ty.total_bits();
                for &part in parts {
                    let bits = function[part].ty.total_bits().min(rest);
                    self.value(formula, part, MOST_DEPTH)?;
                    end_piece(formula, &mut left, bits)?;
                    rest -= bits;
                }
            }
            _ => return self.push(formula, operand).and_then(|()| formula.end_as_value()),
        }
        (fragment == Fragment::WHOLE || left == 0).then_some(())
    }

    /// A reference to a symbol from elsewhere would be one more for the linker to resolve.
    fn symbol(&self, formula: &mut Formula, id: SymbolId) -> Option<()> {
        let symbol = &self.module.symbols[id];
        let is_plain =
            matches!(symbol.definition, crate::ir::Definition::Function(_) | crate::ir::Definition::Variable(_));
        (is_plain && symbol.thread_local.is_none()).then(|| formula.push(OpenTerm::Term(Term::Symbol(id)), 64))
    }

    fn value(&mut self, formula: &mut Formula, value: Value, depth: u32) -> Option<()> {
        let (function, value) = (self.function, self.function.resolved(value));
        let (instruction, bits) = (&function[value], function[value].ty.total_bits());
        if let Some(step) = self.held(value) {
            formula.push(step, bits);
            return Some(());
        }
        match instruction.opcode {
            Opcode::Constant => formula.push(OpenTerm::Term(Term::Constant(instruction.bits() as i64)), bits),
            Opcode::SlotAddress => {
                formula.push(OpenTerm::Address(Anchor::Slot(instruction.slot())), 64);
                formula.offset(instruction.offset())?;
            }
            Opcode::Symbol => {
                self.symbol(formula, instruction.symbol())?;
                formula.offset(instruction.offset())?;
            }
            Opcode::Parameter => match self.arrival(value)? {
                Place::ByValue { offset, .. } => {
                    formula.push(OpenTerm::Address(Anchor::Incoming), 64);
                    formula.offset(offset.into())?;
                }
                _ => return None,
            },
            Opcode::Copy | Opcode::Bitcast => self.value(formula, instruction.operand(), depth.checked_sub(1)?)?,
            _ if instruction.ty.is_integer_like() => self.compute(formula, value, depth.checked_sub(1)?)?,
            _ => return None,
        }
        Some(())
    }

    fn arrival(&self, value: Value) -> Option<Place> {
        let parameters = &self.names.parameters;
        parameters.binary_search_by_key(&value, |parameter| parameter.0).ok().map(|index| parameters[index].1)
    }

    /// How to read a value that has a register or a place in the frame.
    fn held(&mut self, value: Value) -> Option<OpenTerm> {
        let (function, instruction) = (self.function, &self.function[value]);
        let kept = &function.debug.kept_addresses;
        if let Ok(index) = kept.binary_search_by_key(&value, |kept| kept.0) {
            return Some(OpenTerm::Pointer(Anchor::Slot(kept[index].1)));
        }
        let arrival = if instruction.opcode == Opcode::Parameter { self.arrival(value) } else { None };
        let width = select::width_of(instruction.ty);
        let overwrites_arguments = || function.calls.iter().any(|call| call.flags.contains(CallFlags::MUST_TAIL));
        let arrives_in = match arrival {
            Some(Place::Memory(offset)) if !overwrites_arguments() => {
                return Some(OpenTerm::Argument { offset: offset as i32, width });
            }
            Some(Place::ByValue { .. }) => return None,
            Some(Place::Register(register)) => Some(register),
            _ => None,
        };
        let names = &mut *self.names;
        if let Some(&(_, name)) = names.arrivals.iter().find(|arrival| Some(arrival.0) == arrives_in) {
            return Some(OpenTerm::Tracked(name));
        }
        let name = match self.selection.register_of(value).map(|register| names.originals[register]) {
            Some(register) if names.of_register[register] != Name::NONE => names.of_register[register],
            Some(register) => {
                names.of_register[register] = names.widths.push(width.min(self.machine.registers[register].width));
                names.of_register[register]
            }
            None => arrives_in.map(|_| names.widths.push(width))?,
        };
        names.arrivals.extend(arrives_in.map(|register| (register, name)));
        Some(OpenTerm::Tracked(name))
    }

    fn compute(&mut self, formula: &mut Formula, value: Value, depth: u32) -> Option<()> {
        let instruction = &self.function[value];
        let ([left, right], bits) = (instruction.pair(), instruction.ty.bits());
        let operator = match instruction.opcode {
            Opcode::Truncate | Opcode::ZeroExtend | Opcode::SignExtend => {
                self.value(formula, left, depth)?;
                return formula.resize(bits, instruction.opcode == Opcode::SignExtend);
            }
            Opcode::Offset => {
                return self.value(formula, left, depth).and_then(|()| formula.offset(instruction.offset()));
            }
            Opcode::Index => {
                self.value(formula, left, depth)?;
                formula.offset(instruction.displacement().into())?;
                self.value(formula, right, depth)?;
                if instruction.shift() != 0 {
                    formula.constant(instruction.shift().into());
                    formula.apply(Operator::ShiftLeft)?;
                }
                return formula.apply(Operator::Add);
            }
            Opcode::Add => Operator::Add,
            Opcode::Subtract => Operator::Subtract,
            Opcode::Multiply => Operator::Multiply,
            Opcode::And => Operator::And,
            Opcode::Or => Operator::Or,
            Opcode::Xor => Operator::Xor,
            Opcode::ShiftLeft => Operator::ShiftLeft,
            Opcode::ShiftRightLogical => Operator::ShiftRightLogical,
            Opcode::ShiftRightArithmetic => Operator::ShiftRightArithmetic,
            Opcode::Compare if instruction.predicate() == Predicate::Equal => Operator::Equal,
            Opcode::Compare if instruction.predicate() == Predicate::NotEqual => Operator::NotEqual,
            _ => return None,
        };
        self.value(formula, left, depth)?;
        self.value(formula, right, depth)?;
        formula.apply(operator)?;
        formula.resize(bits, false)
    }
}
