//! Checks the rules against plain evaluation, on random expressions of 8-bit values.
//!
//! Each expression is run for every value of its first input and for a few of its second. With
//! `OBJWRIGHT_EXHAUSTIVE=N`, there are N expressions, and each is run for every pair of inputs.

use std::cell::RefCell;

use super::Scalar;
use crate::id::IdVec;
use crate::ir::analysis::{ControlFlow, Incoming};
use crate::ir::{
    Block, Cursor, Edge, Flags, Function, FunctionHeader, Instruction, Module, Opcode, Parameter, Predicate, Type,
    Value,
};
use crate::optimize::alias::Aliasing;
use crate::optimize::setting::{Costs, Setting};
use crate::options::Architecture;

const EDGES: [u64; 14] = [0, 1, 2, 3, 4, 7, 8, 15, 64, 127, 128, 240, 254, 255];

/// What an instruction gives, or `None` for poison or a trap. It shares no code with the optimiser.
fn apply(function: &Function, instruction: &Instruction, operands: &[u64]) -> Option<u64> {
    use Opcode::*;
    let (ty, from) = (instruction.ty, function[instruction.operand()].ty);
    let (a, b) = (i128::from(operands[0]), i128::from(operands[operands.len().min(2) - 1]));
    let (x, y) = (i128::from(from.sign_extend(a as u64)), i128::from(from.sign_extend(b as u64)));
    let (has, width) = (|flag| instruction.flags.contains(flag), i128::from(ty.bits()));
    let wrapping = |unsigned: i128, signed: i128| {
        let wraps_unsigned = unsigned != i128::from(unsigned as u64 & ty.mask());
        let wraps_signed = signed != i128::from(ty.sign_extend(signed as u64));
        (!(has(Flags::NO_UNSIGNED_WRAP) && wraps_unsigned || has(Flags::NO_SIGNED_WRAP) && wraps_signed))
            .then_some(unsigned)
    };
    let exactly = |result: i128, rest: i128| (rest == 0 || !has(Flags::EXACT)).then_some(result);
    let result = match instruction.opcode {
        Add => wrapping(a + b, x + y)?,
        Subtract => wrapping(a - b, x - y)?,
        Multiply => wrapping(a * b, x * y)?,
        Truncate => wrapping(a, x)?,
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic if b >= width => return None,
        ShiftLeft => wrapping(a << b, x << b)?,
        ShiftRightLogical => exactly(a >> b, a % (1 << b))?,
        ShiftRightArithmetic => exactly(x >> b, a % (1 << b))?,
        UnsignedDivide => exactly(a.checked_div(b)?, a % b)?,
        UnsignedRemainder => a.checked_rem(b)?,
        SignedDivide | SignedRemainder if y == 0 || y == -1 && x == -(1 << (width - 1)) => return None,
        SignedDivide => exactly(x / y, x % y)?,
        SignedRemainder => x % y,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        UnsignedMin => a.min(b),
        UnsignedMax => a.max(b),
        SignedMin => x.min(y),
        SignedMax => x.max(y),
        Absolute => x.abs(),
        ZeroExtend => (x >= 0 || !has(Flags::NON_NEGATIVE)).then_some(a)?,
        SignExtend => x,
        FunnelShiftLeft => (a << width | b) << (i128::from(operands[2]) % width) >> width,
        FunnelShiftRight => (a << width | b) >> (i128::from(operands[2]) % width),
        Compare => [a == b, a != b, x < y, x >= y, x > y, x <= y, a < b, a >= b, a > b, a <= b]
            [instruction.detail as usize]
            .into(),
        other => panic!("{other:?}"),
    };
    Some(result as u64 & ty.mask())
}

/// `is_strict` makes poison spread. What the optimiser leaves is run as a machine would run it, where flags mean
/// nothing and a select or a mask may hide poison.
fn run(function: &Function, inputs: [u64; 2], is_strict: bool, values: &mut IdVec<Value, Option<u64>>) -> Option<u64> {
    values.clear();
    values.extend(function.values.ids().map(|value| function.constant(value)));
    let mut block = Block::ENTRY;
    function.parameters(block).iter().zip(inputs).for_each(|(&parameter, input)| values[parameter] = Some(input));
    loop {
        for &value in function.instructions(block) {
            let instruction = if is_strict { function[value] } else { function[value].without_flags() };
            let operands: Option<smallvec::SmallVec<[u64; 3]>> =
                function.operands(value).iter().map(|&it| values[it]).collect();
            match instruction.opcode {
                Opcode::Return => return values[instruction.operand()],
                Opcode::Jump => block = function.edges(block)[0].target,
                Opcode::Branch => {
                    block = function.edges(block)[usize::from(values[instruction.operand()]? == 0)].target
                }
                Opcode::Select => {
                    let chosen =
                        values[instruction.operand()].map(|truth| instruction.triple()[if truth != 0 { 1 } else { 2 }]);
                    values[value] = chosen.and_then(|chosen| values[chosen]);
                }
                _ => {
                    values[value] =
                        operands.and_then(|it| apply(function, &instruction, &it)).or((!is_strict).then_some(1))
                }
            }
        }
    }
}

/// Comparisons of two numbers, joined and negated.
fn random_condition(random: &mut fastrand::Rng, cursor: &mut Cursor, numbers: [Value; 2], depth: u8) -> Value {
    if depth == 0 || random.bool() {
        return cursor.compare(Predicate::from_byte(random.u8(..10)), numbers[0], numbers[1]);
    }
    let opcode = [Opcode::And, Opcode::Or, Opcode::Xor][random.usize(..3)];
    let left = random_condition(random, cursor, numbers, depth - 1);
    let right = match opcode {
        Opcode::Xor => cursor.constant(Type::I1, 1),
        _ => random_condition(random, cursor, numbers, depth - 1),
    };
    cursor.add(Instruction::new(opcode, Type::I1, &[left, right]))
}

/// Instructions on the latest few values, with a guard or two among them.
fn random_function(random: &mut fastrand::Rng) -> Function {
    use Opcode::*;
    const WRAPPING: [Opcode; 4] = [Add, Subtract, Multiply, ShiftLeft];
    const DIVIDING: [Opcode; 4] = [UnsignedDivide, SignedDivide, ShiftRightLogical, ShiftRightArithmetic];
    const OTHERS: [Opcode; 12] = [
        And,
        Or,
        Xor,
        And,
        Or,
        Add,
        UnsignedRemainder,
        SignedRemainder,
        UnsignedMin,
        UnsignedMax,
        SignedMin,
        SignedMax,
    ];
    let mut function = Function::default();
    let entry = function.new_block();
    let mut pool: Vec<Value> = [(); 2].map(|()| function.add_parameter(entry, Type::I8)).into();
    let mut cursor = Cursor::new(&mut function);
    cursor.restart(entry);
    let pick = |random: &mut fastrand::Rng, cursor: &mut Cursor, pool: &[Value], ty: Type| {
        let fitting: Vec<Value> = pool.iter().rev().copied().filter(|&it| cursor.type_of(it) == ty).take(3).collect();
        let bits = if random.u8(..5) == 0 { random.u64(..) } else { EDGES[random.usize(..EDGES.len())] };
        random
            .choice(fitting)
            .filter(|_| random.bool())
            .unwrap_or_else(|| cursor.constant(ty, Type::I8.sign_extend(bits) as u64))
    };
    for _ in 0..random.usize(2..8) {
        let left = pool[pool.len() - 1 - random.usize(..3) / 2];
        let ty = cursor.type_of(left);
        let right = pick(random, &mut cursor, &pool, ty);
        let operands = if random.u8(..5) == 0 { [right, left] } else { [left, right] };
        let predicate = Predicate::from_byte(random.u8(..10));
        let binary = |opcode| Instruction::new(opcode, ty, &operands);
        let wraps = Flags::from_bits_truncate(random.u8(..4) & random.u8(..4));
        let instruction = match random.u8(..13) {
            0 | 1 => binary(WRAPPING[random.usize(..4)]).with_flags(wraps),
            2 => binary(DIVIDING[random.usize(..4)]).with_flags(if random.bool() {
                Flags::EXACT
            } else {
                Flags::empty()
            }),
            3 | 4 => binary(OTHERS[random.usize(..OTHERS.len())]),
            5 | 6 => Instruction::compare(predicate, operands[0], operands[1]),
            7 => {
                let condition = cursor.compare(predicate, operands[0], operands[1]);
                Instruction::new(Select, ty, &[condition, left, pick(random, &mut cursor, &pool, ty)])
            }
            8 => {
                let [on, off] = [(); 2].map(|()| cursor.function.new_block());
                let condition = if ty == Type::I1 { left } else { cursor.compare(predicate, operands[0], operands[1]) };
                cursor.branch(condition, Edge::to(on), Edge::to(off));
                cursor.restart(off);
                cursor.add(Instruction::new(Return, Type::VOID, &[pool[0]]));
                cursor.restart(on);
                continue;
            }
            9 if ty == Type::I1 => {
                let arms = [(); 2].map(|()| pick(random, &mut cursor, &pool, Type::I8));
                Instruction::new(Select, Type::I8, &[left, arms[0], arms[1]])
            }
            12 => {
                let sides = [(); 2].map(|()| random_condition(random, &mut cursor, [pool[0], pool[1]], 2));
                Instruction::new(if random.bool() { And } else { Or }, Type::I1, &sides)
            }
            _ => match [Type::I1, Type::integer(4), Type::I8, Type::I16][random.usize(..4)] {
                to if to.bits() < ty.bits() => Instruction::new(Truncate, to, &[left]).with_flags(wraps),
                to if to.bits() > ty.bits() => {
                    Instruction::new(if random.bool() { ZeroExtend } else { SignExtend }, to, &[left])
                }
                _ => continue,
            },
        };
        pool.push(cursor.add(instruction));
    }
    cursor.add(Instruction::new(Return, Type::VOID, &pool[pool.len() - 1..]));
    function
}

#[test]
fn rules_agree_with_plain_evaluation() {
    let exhaustive: Option<u64> = std::env::var("OBJWRIGHT_EXHAUSTIVE").ok().map(|count| count.parse().unwrap());
    let module = Module::new(Architecture::X86_64);
    let mut header = FunctionHeader::default();
    header.signature.parameters = vec![Parameter::new(Type::I8); 2];
    let setting = Setting {
        module: &module,
        id: Default::default(),
        header: &header,
        program: None,
        costs: Costs::default(),
        features_of: &|_| 0,
        demands_of: &|_| Default::default(),
        for_size: false,
        pointers_move: false,
        remarks: &RefCell::default(),
        fuel: None,
    };
    let (mut scalar, mut incoming, mut aliasing) = (Scalar::default(), Incoming::default(), Aliasing::default());
    let (mut values, mut changed) = (IdVec::default(), 0);
    let count = exhaustive.unwrap_or(1500);
    for seed in 0..count {
        let mut random = fastrand::Rng::with_seed(seed);
        let before = random_function(&mut random);
        let (mut after, mut flow) = (before.clone(), ControlFlow::default());
        flow.require_loops(&after);
        incoming.compute(&after, &flow.graph);
        aliasing.compute(&setting, &after, &flow, &incoming);
        if !scalar.run(&setting, &mut after, &mut flow, &incoming, &aliasing, true) {
            continue;
        }
        changed += 1;
        let seconds: Vec<u64> = if exhaustive.is_some() {
            (0..256).collect()
        } else {
            vec![EDGES[random.usize(..EDGES.len())], random.u64(..256)]
        };
        for inputs in seconds.iter().flat_map(|&second| (0..256).map(move |first| [first, second])) {
            if let Some(expected) = run(&before, inputs, true, &mut values) {
                let listings = || [&before, &after].map(|function| function.listing(&module)).join("became\n");
                assert_eq!(
                    run(&after, inputs, false, &mut values),
                    Some(expected),
                    "seed {seed}, {inputs:?}:\n{}",
                    listings()
                );
            }
        }
    }
    assert!(changed > count / 2);
}
