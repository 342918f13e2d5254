//! Built programs, run as we and llc compile them.

use fastrand::Rng;
use objwright::build::{
    Binary, Comparison, Convention, Conversion, Data, FunctionBuilder, Linkage, Module, Record, Signature, Type, Unary,
    Value,
};
use objwright_tests::Target;

use super::{llc_object, new_module, our_objects, run};

/// Builds a `main` that prints the 64-bit integers that `body` gives, and checks them on both targets.
pub fn assert_prints(expected: &[i64], body: impl Fn(&mut FunctionBuilder) -> Vec<Value>) {
    for target in Target::ALL {
        let mut module = new_module(target);
        let printf = Signature::new(&[Type::POINTER], Type::I32).variadic();
        let printf = module.declare_function("printf", Linkage::External, printf).unwrap();
        let main = module.declare_function("main", Linkage::External, Signature::new(&[], Type::I32)).unwrap();
        let format = module.add_string("%ld\n").unwrap();
        let mut f = module.define_function(main).unwrap();
        let (format, zero) = (f.address(format), f.integer(Type::I32, 0));
        for value in body(&mut f) {
            f.call(printf, &[format, value]);
        }
        f.ret(zero);
        f.finish().unwrap();
        for object in our_objects(&module).into_iter().chain([llc_object(&module)]) {
            let printed: Vec<i64> = run(target, &object, &[]).lines().map(|line| line.parse().unwrap()).collect();
            assert_eq!(printed, expected, "{target:?}");
        }
    }
}

const VARIABLES: usize = 5;
const BLOCKS: usize = 7;

/// Each block does `a = b * 3 + c`, or `a = b`, a few times, and then switches on a variable while fuel lasts.
struct RandomBlock {
    assignments: Vec<(usize, usize, Option<usize>)>,
    selector: usize,
    targets: [usize; 3],
}

fn random_blocks(random: &mut Rng) -> Vec<RandomBlock> {
    let mut block = |_| RandomBlock {
        assignments: (0..random.usize(..4))
            .map(|_| {
                (random.usize(..VARIABLES), random.usize(..VARIABLES), random.bool().then(|| random.usize(..VARIABLES)))
            })
            .collect(),
        selector: random.usize(..VARIABLES),
        targets: [(); 3].map(|()| random.usize(..BLOCKS)),
    };
    (0..BLOCKS).map(&mut block).collect()
}

fn interpret(blocks: &[RandomBlock]) -> i64 {
    let (mut values, mut block): ([i64; VARIABLES], _) = ([0, 1, 2, 3, 4], &blocks[0]);
    for _ in 0..30 {
        for &(a, b, c) in &block.assignments {
            values[a] = c.map_or(values[b], |c| values[b].wrapping_mul(3).wrapping_add(values[c]));
        }
        block = &blocks[block.targets[(values[block.selector] as usize & 3).min(2)]];
    }
    values[0] ^ values[1]
}

fn generate(f: &mut FunctionBuilder, blocks: &[RandomBlock]) -> Value {
    let (variables, fuel) = ([(); VARIABLES].map(|()| f.variable(Type::I64)), f.variable(Type::I64));
    let numbers = [0, 1, 2, 3, 4, 30].map(|number| f.integer(Type::I64, number));
    // The first is left to its initial zero.
    variables.iter().chain([&fuel]).zip(numbers).skip(1).for_each(|(&variable, number)| f.set(variable, number));
    let (heads, exit) = ([(); BLOCKS].map(|()| f.block()), f.block());
    f.jump(heads[0]);
    for (block, head) in blocks.iter().zip(heads).rev() {
        f.switch_to(head);
        for &(a, b, c) in &block.assignments {
            let mut value = f.get(variables[b]);
            if let Some(c) = c {
                let (tripled, added) = (f.binary(Binary::Multiply, value, numbers[3]), f.get(variables[c]));
                value = f.binary(Binary::Add, tripled, added);
            }
            f.set(variables[a], value);
        }
        let (left, tail) = (f.get(fuel), f.block());
        let left = f.binary(Binary::Subtract, left, numbers[1]);
        f.set(fuel, left);
        let is_spent = f.compare(Comparison::Equal, left, numbers[0]);
        f.branch(is_spent, exit, tail);
        f.switch_to(tail);
        let (selector, [first, second, others]) =
            (f.get(variables[block.selector]), block.targets.map(|target| heads[target]));
        let selector = f.binary(Binary::And, selector, numbers[3]);
        f.switch(selector, &[(0, first), (1, second)], others);
    }
    f.switch_to(exit);
    let (first, second) = (f.get(variables[0]), f.get(variables[1]));
    f.binary(Binary::Xor, first, second)
}

#[test]
fn variables_keep_their_values_in_random_graphs() {
    let mut random = Rng::with_seed(1);
    let graphs: Vec<Vec<RandomBlock>> = (0..40).map(|_| random_blocks(&mut random)).collect();
    let expected: Vec<i64> = graphs.iter().map(|blocks| interpret(blocks)).collect();
    assert_prints(&expected, |f| graphs.iter().map(|blocks| generate(f, blocks)).collect());
}

#[test]
fn operations_and_globals() {
    assert_prints(&[56, 1, 4, 1, 7, 0x62, 5], |f| {
        let [seven, large, wide] =
            [(Type::I64, 7), (Type::I64, 200), (Type::I128, -1)].map(|(ty, number)| f.integer(ty, number));
        let narrow = f.convert(Conversion::Truncate, large, Type::I8);
        let (negated, _) = f.overflowing(Binary::Multiply, Type::I8, narrow, narrow);
        let (_, carried) = f.overflowing(Binary::Add, Type::U128, wide, wide);
        let magnitude = f.unary(Unary::Absolute, narrow);
        let magnitude = f.binary(Binary::UnsignedMin, magnitude, negated);
        let (sixteen, five) = (f.f32(16.0), f.f32(5.0));
        let (root, remainder) = (f.unary(Unary::SquareRoot, sixteen), f.float_remainder(sixteen, five));

        let module = f.module();
        let (vector, row) = (module.vector_type(Type::I64, 2).unwrap(), module.array_type(Type::U8, 3).unwrap());
        let pair =
            module.record_type(Record::structure("pair").field("row", row).field("text", Type::POINTER)).unwrap();
        let (text, table) =
            (module.add_string("abc").unwrap(), module.declare_global("odd \"name\"", Linkage::Hidden, pair).unwrap());
        module.define_global(table, Data::bytes(&[1]).address(8, text, 1).constant()).unwrap();
        let counter = module.declare_thread_local("counter", Linkage::Internal, Type::I64).unwrap();
        module.define_global(counter, Data::bytes(&[5])).unwrap();

        let zeros = f.constant(vector, 0);
        let lanes = f.with_lane(zeros, 1, seven);
        let (table, counter) = (f.address(table), f.address(counter));
        let field = f.field(pair, table, 1);
        let text = f.load(Type::POINTER, field);
        let letter = f.load(Type::U8, text);
        let [magnitude, carried, letter] =
            [magnitude, carried, letter].map(|value| f.convert(Conversion::ZeroExtend, value, Type::I64));
        let [root, remainder] =
            [root, remainder].map(|value| f.convert(Conversion::FloatToSignedSaturating, value, Type::I64));
        vec![magnitude, carried, root, remainder, f.lane(lanes, 1), letter, f.load(Type::I64, counter)]
    });
}

/// Counts down by tail calls, far deeper than the stack, and returns a struct.
fn countdown(module: &mut Module, convention: Convention, pair: Type) -> objwright::build::Symbol {
    let signature = Signature::new(&[Type::I64, Type::I64], pair).convention(convention);
    let symbol = module.declare_function(&format!("{convention:?}"), Linkage::Internal, signature).unwrap();
    let mut f = module.define_function(symbol).unwrap();
    let (left, sum, one, again, done) = (f.parameter(0), f.parameter(1), f.integer(Type::I64, 1), f.block(), f.block());
    f.switch(left, &[(0, done)], again);
    f.switch_to(again);
    let arguments = [f.binary(Binary::Subtract, left, one), f.binary(Binary::Add, sum, left)];
    f.tail_call(symbol, &arguments);
    f.switch_to(done);
    let result = f.allocate(pair);
    let second = f.field(pair, result, 1);
    f.store(left, result);
    f.store(sum, second);
    f.ret(result);
    f.finish().unwrap();
    symbol
}

#[test]
fn tail_calls_and_struct_results_under_several_conventions() {
    let conventions = [Convention::C, Convention::FAST, Convention::TAIL, Convention::SWIFT];
    assert_prints(&[500_000_500_000; 4], |f| {
        let pair =
            f.module().record_type(Record::structure("pair").field("a", Type::I64).field("b", Type::I64)).unwrap();
        let arguments = [f.integer(Type::I64, 1_000_000), f.integer(Type::I64, 0)];
        let mut sum = |convention: Convention| {
            let callee = countdown(f.module(), convention, pair);
            let result = f.call(callee, &arguments);
            let second = f.field(pair, result, 1);
            f.load(Type::I64, second)
        };
        conventions.map(&mut sum).into()
    });
}
