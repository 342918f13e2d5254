//! Decides whether a loop can be vectorised, and whether that pays.
//!
//! It must be one run of blocks, each of whose exits tests an affine value, so that the number of trips that surely
//! reach the latch can be computed beforehand. That covers bounds checks too.

use rustc_hash::FxHashMap;

use super::affine::Strides;
use super::shape::{Counter, Nest, Shape};
use super::widths::Widths;
use crate::ir::{Flags, Function, Instruction, Kind, Opcode, Predicate, Reduction, Type, Value};
use crate::optimize::alias::{Aliasing, Location, Overlap};
use crate::optimize::measure::{body, cost, is_speculable};
use crate::optimize::setting::Setting;

const MOST_INSTRUCTIONS: usize = 120;
const MOST_BLOCKS: usize = 8;
const MOST_CHECKS: usize = 10;
/// The widest values of a trip of the vector loop take this many registers at most, and in a short loop at least two.
const MOST_REGISTERS: u32 = 4;
const SHORT_LOOP: u32 = 12;

/// The loop goes on while `moving` stands in this relation to `bound`.
pub struct Exit {
    pub moving: Value,
    pub predicate: Predicate,
    pub bound: Value,
}

/// A parameter that only gathers values with one operation.
pub struct Accumulator {
    pub place: usize,
    pub operation: Opcode,
    pub reduction: Reduction,
}

#[derive(Default)]
pub struct Plan {
    pub strides: Strides,
    pub counters: Vec<(usize, Counter)>,
    pub accumulators: Vec<Accumulator>,
    pub exits: Vec<Exit>,
    /// Conditions that never change, each with the truth under which the loop goes on.
    pub guards: Vec<(Value, bool)>,
    /// What is done lane by lane, in order.
    pub operations: Vec<Value>,
    /// Accesses that must be found apart at run time, the earlier first.
    pub checks: Vec<[Value; 2]>,
    pub lanes: u32,
    pub widths: Widths,
    /// 1 if the accesses move up, and -1 if they move down.
    pub direction: i64,
}

type Verdict<T> = Result<T, &'static str>;

pub fn moved_type(function: &Function, access: Value) -> Type {
    if function[access].opcode == Opcode::Store { function[function[access].stored()].ty } else { function[access].ty }
}

fn is_lane(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE | Type::POINTER)
}

impl Plan {
    pub fn new(
        setting: &Setting,
        function: &Function,
        nest: &Nest,
        shape: &Shape,
        aliasing: &Aliasing,
    ) -> Verdict<Plan> {
        let mut plan = Plan::default();
        let instructions: Vec<Value> =
            shape.blocks.iter().flat_map(|&block| body(function, block)).take(MOST_INSTRUCTIONS + 1).collect();
        if shape.latch.is_none() || shape.blocks.len() > MOST_BLOCKS || instructions.len() > MOST_INSTRUCTIONS {
            return Err("it is too large");
        }
        for place in 0..function.parameters(shape.header).len() {
            if let Some(counter) = shape.counter(function, place).filter(|it| function[it.parameter].ty.bits() <= 64) {
                plan.strides.set(counter.parameter, counter.step);
                plan.counters.push((place, counter));
            }
        }
        let mut accesses: Vec<Value> = Vec::new();
        for &value in &instructions {
            plan.classify(function, nest, shape, value, &mut accesses)?;
        }
        plan.direction |= 1;
        plan.read_exits(function, nest, shape)?;
        plan.find_accumulators(function, shape, &instructions)?;
        plan.list_checks(setting, function, nest, shape, aliasing, &accesses)?;
        Ok(plan)
    }

    fn classify(
        &mut self,
        function: &Function,
        nest: &Nest,
        shape: &Shape,
        value: Value,
        accesses: &mut Vec<Value>,
    ) -> Verdict<()> {
        let instruction = &function[value];
        match instruction.opcode {
            Opcode::Load | Opcode::Store if !instruction.is_ordered() => {
                let ty = Some(moved_type(function, value))
                    .filter(|&ty| is_lane(ty))
                    .ok_or("it moves a type that has no vectors")?;
                accesses.push(value);
                match self.strides.of(nest, shape, instruction.address()) {
                    // The first trip reads it in any case, and a check will show that no trip changes it.
                    Some(0) if instruction.opcode == Opcode::Load && nest.homes[value] == shape.header => {
                        self.strides.set(value, 0)
                    }
                    Some(stride)
                        if stride.unsigned_abs() == ty.bytes().into() && stride.signum() != -self.direction =>
                    {
                        self.direction = stride.signum();
                        self.operations.push(value);
                    }
                    _ => return Err("an access does not move by one element on each trip"),
                }
            }
            _ if !is_speculable(function, value) || instruction.is_pooled() => {
                return Err("it makes a call, divides, or has another effect");
            }
            _ => match self.strides.derive(function, nest, shape, instruction) {
                Some(stride) => self.strides.set(value, stride),
                None => self.operations.push(value),
            },
        }
        Ok(())
    }

    fn read_exits(&mut self, function: &Function, nest: &Nest, shape: &Shape) -> Verdict<()> {
        const UNCOUNTED: &str = "its number of trips is not known when it starts";
        for (place, &block) in shape.blocks.iter().enumerate() {
            let (next, terminator) =
                (shape.blocks[(place + 1) % shape.blocks.len()], &function[function.terminator(block)]);
            let stays_if_true = match function.edges(block) {
                _ if next != shape.header && !function.parameters(next).is_empty() => {
                    return Err("it branches within itself");
                }
                [only] if only.target == next && terminator.opcode == Opcode::Jump => continue,
                [one, other]
                    if terminator.opcode == Opcode::Branch
                        && one.target == next
                        && !nest.contains(shape, other.target) =>
                {
                    true
                }
                [one, other]
                    if terminator.opcode == Opcode::Branch
                        && other.target == next
                        && !nest.contains(shape, one.target) =>
                {
                    false
                }
                _ => return Err("it branches within itself"),
            };
            let (condition, stride) = (terminator.operand(), |value: Value| self.strides.of(nest, shape, value));
            if stride(condition) == Some(0) {
                self.guards.push((condition, stays_if_true));
                continue;
            }
            let test = Some(&function[condition]).filter(|test| test.opcode == Opcode::Compare).ok_or(UNCOUNTED)?;
            let (predicate, [left, right]) =
                (if stays_if_true { test.predicate() } else { test.predicate().inverse() }, test.pair());
            let (exit, step) = match (stride(left), stride(right)) {
                (Some(step), Some(0)) => (Exit { moving: left, predicate, bound: right }, step),
                (Some(0), Some(step)) => (Exit { moving: right, predicate: predicate.swapped(), bound: left }, step),
                _ => return Err(UNCOUNTED),
            };
            use Predicate::*;
            match exit.predicate {
                NotEqual => {}
                UnsignedLess | UnsignedLessEqual | SignedLess | SignedLessEqual if step > 0 => {}
                UnsignedGreater | UnsignedGreaterEqual | SignedGreater | SignedGreaterEqual if step < 0 => {}
                _ => return Err(UNCOUNTED),
            }
            self.exits.push(exit);
        }
        if self.exits.is_empty() { Err(UNCOUNTED) } else { Ok(()) }
    }

    /// Also drops the operations that only the exits use.
    fn find_accumulators(&mut self, function: &Function, shape: &Shape, instructions: &[Value]) -> Verdict<()> {
        const CARRIED: &str = "a trip needs a value from the one before";
        let mut users: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for &user in instructions {
            function.operands(user).iter().for_each(|&operand| users.entry(operand).or_default().push(user));
        }
        let mut wanted: Vec<Value> = Vec::new();
        for (place, &parameter) in function.parameters(shape.header).iter().enumerate() {
            if self.counters.iter().any(|counter| counter.0 == place) {
                continue;
            }
            let last = shape.next(function, place).ok_or(CARRIED)?;
            let (mut link, mut kind) = (parameter, None);
            while link != last {
                let Some(&[user]) = users.get(&link).map(Vec::as_slice) else { return Err(CARRIED) };
                let own = gathering(&function[user], link)
                    .filter(|&own| kind.is_none_or(|kind| kind == own))
                    .ok_or(CARRIED)?;
                (link, kind) = (user, Some(own));
            }
            let (operation, reduction) =
                kind.filter(|_| !users.contains_key(&last) && !wanted.contains(&last)).ok_or(CARRIED)?;
            self.accumulators.push(Accumulator { place, operation, reduction });
            wanted.push(last);
        }
        let mut kept: Vec<Value> = Vec::new();
        for &value in self.operations.iter().rev() {
            if function[value].opcode == Opcode::Store || wanted.contains(&value) {
                wanted.extend(function.operands(value));
                kept.push(value);
            }
        }
        kept.reverse();
        self.operations = kept;
        if self.operations.is_empty() { Err("it does nothing lane by lane") } else { Ok(()) }
    }

    fn list_checks(
        &mut self,
        setting: &Setting,
        function: &Function,
        nest: &Nest,
        shape: &Shape,
        aliasing: &Aliasing,
        accesses: &[Value],
    ) -> Verdict<()> {
        let whole = |access: Value| Location {
            size: Location::UNBOUNDED,
            ..aliasing.accessed(setting, function, &function[access])
        };
        for (place, &later) in accesses.iter().enumerate() {
            for &earlier in &accesses[..place] {
                let is_written = [earlier, later].iter().any(|&it| function[it].opcode == Opcode::Store);
                let is_one_place = function[earlier].address() == function[later].address();
                let overlap =
                    || aliasing.overlap(setting, &whole(earlier), &whole(later), nest.flow.loops.place[shape.header]);
                if is_written && !is_one_place && overlap() == Overlap::May {
                    self.checks.push([earlier, later]);
                }
            }
        }
        if self.checks.len() > MOST_CHECKS { Err("too many of its accesses may overlap") } else { Ok(()) }
    }

    /// Chooses the number of lanes.
    pub fn weigh(&mut self, setting: &Setting, function: &Function, nest: &Nest, shape: &Shape) -> Verdict<()> {
        self.widths = Widths::new(function, &self.operations);
        let widths = &self.widths;
        let types_of = |&value: &Value| {
            let data = usize::from(matches!(function[value].opcode, Opcode::Load | Opcode::Store))
                ..function.operands(value).len();
            let types = data
                .map(move |place| widths.operand_lane(function, value, place))
                .chain([widths.lane(function, value)]);
            types.filter(|&ty| ty != Type::VOID && ty != Type::I1)
        };
        let types: Vec<Type> = self.operations.iter().flat_map(types_of).collect();
        let sizes = || types.iter().map(|ty| ty.bytes());
        let (Some(narrowest), Some(widest), true) = (sizes().min(), sizes().max(), types.iter().all(|&ty| is_lane(ty)))
        else {
            return Err("it computes in a type that has no vectors");
        };
        let scalar: u32 =
            shape.blocks.iter().flat_map(|&block| function.instructions(block)).map(|&it| cost(function, it)).sum();
        let register = setting.costs.vector_bytes;
        self.lanes = (register / narrowest).min(MOST_REGISTERS * register / widest);
        if self.lanes * widest == register && scalar <= SHORT_LOOP {
            self.lanes *= 2;
        }
        let mut vector: u32 = 2;
        for value in &self.operations {
            let registers = types_of(value).map(|ty| (self.lanes * ty.bytes()).div_ceil(register)).max().unwrap_or(1);
            let is_uniform = |operand: Value| self.strides.of(nest, shape, operand) == Some(0);
            let from = widths.operand_lane(function, *value, 0);
            vector += registers
                * lane_cost(setting, function, &function[*value], from, is_uniform)
                    .ok_or("one of its operations has no fast vector form")?;
        }
        if 10 * vector < 8 * scalar * self.lanes { Ok(()) } else { Err("vectors would be no faster") }
    }
}

/// How an instruction adds to the total that is its operand `total`.
fn gathering(instruction: &Instruction, total: Value) -> Option<(Opcode, Reduction)> {
    use Opcode::*;
    let reduction = match instruction.opcode {
        Subtract if instruction.operand() == total => return Some((Add, Reduction::Add)),
        Add => Reduction::Add,
        And => Reduction::And,
        Or => Reduction::Or,
        Xor => Reduction::Xor,
        SignedMin => Reduction::SignedMin,
        SignedMax => Reduction::SignedMax,
        UnsignedMin => Reduction::UnsignedMin,
        UnsignedMax => Reduction::UnsignedMax,
        FloatAdd if instruction.flags.contains(Flags::REASSOCIATE) => Reduction::FloatAdd,
        _ => return None,
    };
    (instruction.ty != Type::I1).then_some((instruction.opcode, reduction))
}

/// How many instructions it takes for each register.
fn lane_cost(
    setting: &Setting,
    function: &Function,
    instruction: &Instruction,
    from: Type,
    is_uniform: impl Fn(Value) -> bool,
) -> Option<u32> {
    use Opcode::*;
    let costs = setting.costs;
    let comparison = if from.bits() < 64 || costs.compares_wide_lanes { 1 } else { 8 };
    Some(match instruction.opcode {
        Load | Store | Add | Subtract | And | Or | Xor | ZeroExtend | SignExtend | Truncate | Copy => 1,
        FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | FloatAbsolute | SquareRoot
        | FloatCompare => 1,
        MultiplyAdd | FloatExtend | FloatTruncate | UnsignedAddSaturating | UnsignedSubtractSaturating => 2,
        Bitcast if from.kind() != Kind::Pointer && instruction.ty.kind() != Kind::Pointer => 0,
        Multiply => match from.bits() {
            16 => 1,
            32 if costs.has_word_vectors => 2,
            8 | 32 => 5,
            _ => 10,
        },
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic
            if is_uniform(instruction.right()) || costs.shifts_lanes_apart =>
        {
            if from.bits() == 8 || from.bits() == 64 && instruction.opcode == ShiftRightArithmetic { 3 } else { 1 }
        }
        FunnelShiftLeft | FunnelShiftRight if function.constant(instruction.triple()[2]).is_some() => 3,
        Compare if from != Type::POINTER => {
            comparison + u32::from(!instruction.predicate().is_equality() && !instruction.predicate().is_signed())
        }
        SignedMin | SignedMax | UnsignedMin | UnsignedMax | Absolute if costs.has_word_vectors && from.bits() < 64 => 1,
        SignedMin | SignedMax | UnsignedMin | UnsignedMax | Absolute => comparison + 3,
        Select => 3,
        SignedToFloat | FloatToSigned
            if from.bits().min(instruction.ty.bits()) == 32 && Type::I64 != from && Type::I64 != instruction.ty =>
        {
            1
        }
        UnsignedToFloat if from.bits() < 32 => 2,
        _ => return None,
    })
}
