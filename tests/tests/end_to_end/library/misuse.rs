//! Misuse of the builder is an error that says where, and never a panic.

use fastrand::Rng;
use objwright::OptLevel;
use objwright::build::{
    Binary, Comparison, Conversion, FunctionBuilder, Linkage, Module, Record, Signature, Type, Unary, Value,
};
use objwright_tests::Target;

use super::{llc_object, new_module, options};

fn error_of(body: impl FnOnce(&mut FunctionBuilder, Value)) -> String {
    let mut module = new_module(Target::X86_64);
    let symbol = module.declare_function("f", Linkage::External, Signature::new(&[Type::I64], Type::I64)).unwrap();
    let mut f = module.define_function(symbol).unwrap();
    let parameter = f.parameter(0);
    body(&mut f, parameter);
    let error = f.finish().unwrap_err().to_string();
    let unfinished = objwright::compile_module(&module, &options(OptLevel::O0)).unwrap_err();
    assert_eq!(unfinished.to_string(), "in `f`: its builder was not finished");
    error
}

#[test]
fn errors_name_the_function_and_the_instruction() {
    let ill_typed = error_of(|f, x| {
        let sum = f.binary(Binary::FloatAdd, x, x);
        f.ret(sum);
    });
    assert_eq!(ill_typed, "in function `f`, instruction 2 (`binary`): `fadd` cannot take (i64, i64) and give i64 here");
    let not_dominated = error_of(|f, x| {
        let [side, join] = [f.block(), f.block()];
        f.switch(x, &[(1, side)], join);
        f.switch_to(side);
        let sum = f.binary(Binary::Add, x, x);
        f.jump(join);
        f.switch_to(join);
        f.ret(sum);
    });
    assert!(not_dominated.contains("instruction 7 (`ret`)") && not_dominated.contains("instruction 4 (`binary`)"));
    assert!(error_of(|_, _| {}).contains("block 0 does not end"));
    assert!(error_of(|f, x| (0..2).for_each(|_| f.ret(x))).contains("instruction 3 (`ret`): the block has ended"));
    assert!(error_of(|f, _| f.ret_void()).contains("returns a value"));
    error_of(|_, stranger| assert!(error_of(|f, _| f.ret(stranger)).contains("another function")));
}

/// Any calls at all, on mostly fitting values so that many functions get past the checks.
fn build_at_random(module: &mut Module, types: &[Type], name: &str, random: &mut Rng) -> bool {
    let ty = |random: &mut Rng| if random.bool() { Type::I64 } else { types[random.usize(..types.len())] };
    let (parameters, result) = ([ty(random), ty(random)], ty(random));
    let Ok(symbol) = module.declare_function(name, Linkage::External, Signature::new(&parameters, result)) else {
        return false;
    };
    let mut f = module.define_function(symbol).unwrap();
    let (blocks, variable) = ([f.block(), f.block()], f.named_variable("variable", ty(random)));
    let mut values =
        vec![f.parameter(0), f.parameter(1), f.allocate(ty(random)), f.constant(ty(random), random.u128(..))];
    for block in [None, Some(blocks[0]), Some(blocks[1])] {
        block.into_iter().for_each(|block| f.switch_to(block));
        let pick = |values: &[Value], random: &mut Rng| [(); 3].map(|()| values[random.usize(..values.len())]);
        for _ in 0..random.usize(..3) {
            let [a, b, c] = pick(&values, random);
            f.set_line(random.u32(..9), 0);
            values.push(match random.u32(..14) {
                0 => f.binary(random.choice([Binary::Add, Binary::SignedMax, Binary::CopySign]).unwrap(), a, b),
                1 => {
                    f.unary(random.choice([Unary::SwapBytes, Unary::CountLeadingZeros, Unary::FloatNegate]).unwrap(), a)
                }
                2 => f.compare(random.choice([Comparison::Equal, Comparison::FloatLess]).unwrap(), a, b),
                3 => f.convert(
                    random.choice([Conversion::Bitcast, Conversion::Truncate, Conversion::SignedToFloat]).unwrap(),
                    a,
                    ty(random),
                ),
                4 => f.select(a, b, c),
                5 => f.load(ty(random), a),
                6 => (f.store(a, b), a).1,
                7 => f.element(ty(random), a, b),
                8 => f.field(ty(random), a, random.u64(..3)),
                9 => f.call(symbol, &[a, b]),
                10 => f.overflowing(Binary::Add, ty(random), a, b).1,
                11 => f.lane(a, random.u32(..3)),
                12 => f.get(variable),
                _ => (f.set(variable, a), a).1,
            });
        }
        let ([a, b, _], target) = (pick(&values, random), blocks[random.usize(..2)]);
        match random.u32(..8) {
            0 => f.ret(a),
            1 => f.branch(a, target, blocks[1]),
            2 => f.switch(a, &[(1, target), (random.i128(..), target)], blocks[1]),
            3 => f.tail_call(symbol, &[a, b]),
            4 => f.trap(),
            _ => f.jump(target),
        }
    }
    f.finish().is_ok()
}

#[test]
fn random_calls_give_an_error_or_a_module_that_compiles() {
    for target in Target::ALL {
        let start = |seed: u64| {
            let mut module = new_module(target);
            let record = Record::structure("record").field("a", Type::F32).bit_field("b", Type::U8, 3);
            let foreign = new_module(target).array_type(Type::I8, 1).unwrap();
            let made = [module.record_type(record), module.array_type(Type::I64, 9), module.vector_type(Type::I32, 2)];
            let mut types =
                vec![Type::VOID, Type::BOOL, Type::I8, Type::I128, Type::F32, Type::F128, Type::POINTER, foreign];
            types.extend(made.map(Result::unwrap));
            (module, types, Rng::with_seed(seed))
        };
        let is_accepted = |&seed: &u64| {
            let (mut module, types, mut random) = start(seed);
            build_at_random(&mut module, &types, "f", &mut random)
        };
        let accepted: Vec<u64> = (0..20_000).filter(is_accepted).collect();
        assert!(accepted.len() > 200, "{}", accepted.len());
        let (mut module, types, _) = start(0);
        for &seed in &accepted[..200] {
            assert!(build_at_random(&mut module, &types, &format!("f{seed}"), &mut Rng::with_seed(seed)));
        }
        objwright::compile_module(&module, &options(OptLevel::O2)).unwrap();
        module.set_source("/", "random");
        objwright::compile_module(&module, &options(OptLevel::O0)).unwrap();
        llc_object(&module);
    }
}
