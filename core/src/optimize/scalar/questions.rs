//! The questions that wait for inlining: whether a value is constant, and how large an object is.

use super::Simplifier;
use crate::ir::{Definition, Flags, Instruction, Opcode, Type, Value};
use crate::optimize::setting::direct_callee;

/// How many steps lead from an address back to its object.
const MOST_STEPS: u32 = 8;
const MOST_ARRIVALS: usize = 4;

/// An object's size, and how far into it an address lies.
#[derive(Clone, Copy)]
struct Extent {
    size: Value,
    offset: Value,
}

impl Simplifier<'_> {
    pub(super) fn decide_late(&mut self, question: &Instruction) -> Option<Value> {
        let subject = question.operand();
        match question.opcode {
            Opcode::IsConstant => {
                let is_constant =
                    matches!(self.at(subject).opcode, Opcode::Constant | Opcode::WideConstant | Opcode::Zero);
                (is_constant || self.is_final).then(|| self.truth(is_constant))
            }
            Opcode::ObjectSize => match self.extent(question, subject, MOST_STEPS) {
                Some(extent) => {
                    let left = self.bytes_left(extent);
                    Some(self.resize(Opcode::ZeroExtend, left, question.ty))
                }
                None => self
                    .is_final
                    .then(|| self.constant(question.ty, if question.wants_least() { 0 } else { u64::MAX.into() })),
            },
            _ => self.is_final.then_some(subject),
        }
    }

    fn bytes_left(&mut self, extent: Extent) -> Value {
        self.binary(Opcode::UnsignedSubtractSaturating, extent.size, extent.offset)
    }

    /// A number that the answer may be made from, as an `i64`.
    fn term(&mut self, question: &Instruction, value: Value) -> Option<Value> {
        let value = self.name(value);
        let is_fit = self.ty(value).is_integer_like()
            && self.ty(value).bits() <= 64
            && (question.takes_variables() || self.known(value).is_some());
        is_fit.then(|| self.cast(Opcode::ZeroExtend, value, Type::I64))
    }

    fn extent(&mut self, question: &Instruction, address: Value, steps: u32) -> Option<Extent> {
        let (address, steps) = (self.name(address), steps.checked_sub(1)?);
        let (instruction, module) = (self.at(address), self.setting.module);
        let size = match instruction.opcode {
            Opcode::SlotAddress => self.constant(Type::I64, self.function().slots[instruction.slot()].size.into()),
            Opcode::Symbol => {
                let symbol =
                    Some(&module.symbols[instruction.symbol()]).filter(|symbol| self.setting.is_binding(symbol))?;
                let Definition::Variable(variable) = symbol.definition else { return None };
                self.constant(Type::I64, module.variables[variable].data.size.into())
            }
            Opcode::DynamicAllocate => self.term(question, instruction.operand())?,
            Opcode::Call => {
                let [bytes, count] = module.symbols[direct_callee(self.function(), address)?].size_arguments;
                let mut argument =
                    |place: u8| self.term(question, *self.function().operands(address).get(1 + usize::from(place))?);
                match (argument(bytes?)?, count.map(argument)) {
                    (bytes, Some(count)) => self.binary(Opcode::Multiply, bytes, count?),
                    (bytes, None) => bytes,
                }
            }
            Opcode::Offset | Opcode::Index => return self.moved(question, &instruction, steps),
            Opcode::Select => return self.chosen(question, &instruction, steps),
            Opcode::Parameter => return self.joined(question, address, steps.min(3)),
            _ => return None,
        };
        let offset = if instruction.is_constant() { instruction.offset() } else { 0 };
        Some(Extent { size, offset: self.constant(Type::I64, offset as u128) })
    }

    fn moved(&mut self, question: &Instruction, address: &Instruction, steps: u32) -> Option<Extent> {
        let Extent { size, mut offset } = self.extent(question, address.operand(), steps)?;
        if address.opcode == Opcode::Index {
            let index = self.term(question, address.right())?;
            let scaled = self.binary_with(Opcode::ShiftLeft, index, address.shift().into(), Flags::empty());
            offset = self.binary(Opcode::Add, offset, scaled);
        }
        let distance = if address.opcode == Opcode::Index { address.displacement().into() } else { address.offset() };
        Some(Extent { size, offset: self.binary_with(Opcode::Add, offset, distance as u128, Flags::empty()) })
    }

    fn chosen(&mut self, question: &Instruction, select: &Instruction, steps: u32) -> Option<Extent> {
        let [condition, one, other] = select.triple();
        let (one, other) = (self.extent(question, one, steps)?, self.extent(question, other, steps)?);
        if !question.takes_variables() {
            return self.bound(question, one, other);
        }
        let mut choose =
            |one: Value, other: Value| self.emit(Instruction::new(Opcode::Select, Type::I64, &[condition, one, other]));
        Some(Extent { size: choose(one.size, other.size), offset: choose(one.offset, other.offset) })
    }

    /// Variables of the blocks before the parameter's may not be used here, so those give no answer.
    fn joined(&mut self, question: &Instruction, parameter: Value, steps: u32) -> Option<Extent> {
        let block = self.state.homes[parameter].get()?;
        let (place, arrivals) =
            (self.function().parameters(block).iter().position(|&it| it == parameter)?, self.incoming.of(block));
        let is_behind = arrivals.iter().all(|arrival| {
            self.flow.loops.place[arrival.from] < self.flow.loops.place[block] && self.may_arrive(arrival)
        });
        (is_behind && arrivals.len() <= MOST_ARRIVALS).then_some(())?;
        let (fixed, mut joined) =
            (Instruction::object_size(question.ty, parameter, question.wants_least(), false), None);
        for &arrival in arrivals {
            let argument = self.argument(arrival, place);
            let extent = self.extent(&fixed, argument, steps)?;
            joined = Some(self.bound(question, joined.unwrap_or(extent), extent)?);
        }
        joined
    }

    /// What holds of an address that may have either of two constant extents, wherever it is moved to.
    fn bound(&mut self, question: &Instruction, one: Extent, other: Extent) -> Option<Extent> {
        let pick = if question.wants_least() { Opcode::UnsignedMin } else { Opcode::UnsignedMax };
        let lefts = [one, other].map(|extent| self.bytes_left(extent));
        let (left, offset) = (self.binary(pick, lefts[0], lefts[1]), self.binary(pick, one.offset, other.offset));
        let is_inside = |extent: &Extent| self.known(extent.offset) <= self.known(extent.size);
        [one, other].iter().all(is_inside).then(|| Extent { size: self.binary(Opcode::Add, left, offset), offset })
    }
}
