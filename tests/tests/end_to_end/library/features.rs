//! What a language needs beyond arithmetic and calls, run as we and llc compile it.

use std::path::Path;

use objwright::OptLevel;
use objwright::build::{
    Atomic, Attribute, Binary, Comparison, Conversion, Data, Exception, Fact, FunctionBuilder, Handler, Linkage,
    MemoryOrder, Module, Record, Signature, Symbol, Type, Value,
};
use objwright_tests::Target;

use super::programs::assert_prints;
use super::{new_module, options, run};

fn external(f: &mut FunctionBuilder, name: &str, parameters: &[Type], result: Type) -> Symbol {
    f.module().declare_function(name, Linkage::External, Signature::new(parameters, result)).unwrap()
}

fn define(module: &mut Module, name: &str, signature: Signature, body: impl FnOnce(&mut FunctionBuilder)) -> Symbol {
    let symbol = module.declare_function(name, Linkage::Internal, signature).unwrap();
    let mut f = module.define_function(symbol).unwrap();
    body(&mut f);
    f.finish().unwrap();
    symbol
}

fn numbers<const N: usize>(f: &mut FunctionBuilder, numbers: [i128; N]) -> [Value; N] {
    numbers.map(|number| f.integer(Type::I64, number))
}

fn global(module: &mut Module, name: &str) -> Symbol {
    let symbol = module.declare_global(name, Linkage::Internal, Type::I64).unwrap();
    module.define_global(symbol, Data::zeroed()).map(|()| symbol).unwrap()
}

/// Appends a decimal digit to a global.
fn log(f: &mut FunctionBuilder, global: Symbol, digit: i128) {
    let (address, [ten, digit]) = (f.address(global), numbers(f, [10, digit]));
    let old = f.load(Type::I64, address);
    let shifted = f.binary(Binary::Multiply, old, ten);
    let new = f.binary(Binary::Add, shifted, digit);
    f.store(new, address);
}

#[test]
fn exceptions_run_cleanups_and_reach_their_catches() {
    assert_prints(&[41, -1, 0, 111], |f| {
        let allocate = external(f, "__cxa_allocate_exception", &[Type::I64], Type::POINTER);
        let throw = external(f, "__cxa_throw", &[Type::POINTER; 3], Type::VOID);
        let begin = external(f, "__cxa_begin_catch", &[Type::POINTER], Type::POINTER);
        let end = external(f, "__cxa_end_catch", &[], Type::VOID);
        let [long, float] =
            ["_ZTIl", "_ZTIf"].map(|name| f.module().declare_global(name, Linkage::External, Type::POINTER).unwrap());
        let cleanups = global(f.module(), "cleanups");

        // Throws its argument as the type that it is given, unless that is null.
        let thrower = define(f.module(), "thrower", Signature::new(&[Type::POINTER], Type::VOID), |f| {
            let (ty, null, [size, number]) = (f.parameter(0), f.constant(Type::POINTER, 0), numbers(f, [8, 41]));
            let (throws, returns, pad) = (f.block(), f.block(), f.block());
            let is_null = f.compare(Comparison::Equal, ty, null);
            f.branch(is_null, returns, throws);
            f.switch_to(throws);
            let object = f.call(allocate, &[size]);
            f.store(number, object);
            f.unwind_to(Some(pad));
            f.call(throw, &[object, ty, null]);
            f.unreachable();
            f.switch_to(pad);
            let exception = f.landing_pad(&Handler::new().cleanup());
            log(f, cleanups, 1);
            f.resume(exception);
            f.switch_to(returns);
            log(f, cleanups, 1);
            f.ret_void();
        });
        let catcher = define(f.module(), "catcher", Signature::new(&[Type::POINTER], Type::I64), |f| {
            let (ty, result, [zero, other]) = (f.parameter(0), f.variable(Type::I64), numbers(f, [0, -1]));
            let (pad, is_long, done) = (f.block(), f.block(), f.block());
            f.set(result, other);
            f.unwind_to(Some(pad));
            f.call(thrower, &[ty]);
            f.unwind_to(None);
            f.ret(zero);
            f.switch_to(pad);
            let exception: Exception = f.landing_pad(&Handler::new().catch(long).catch_all());
            let (payload, matches) = (f.call(begin, &[exception.object]), f.is_caught_as(exception, Some(long)));
            f.branch(matches, is_long, done);
            f.switch_to(is_long);
            let number = f.load(Type::I64, payload);
            f.set(result, number);
            f.jump(done);
            f.switch_to(done);
            f.call(end, &[]);
            let result = f.get(result);
            f.ret(result);
        });
        let types = [f.address(long), f.address(float), f.constant(Type::POINTER, 0)];
        let mut results: Vec<Value> = types.iter().map(|&ty| f.call(catcher, &[ty])).collect();
        let cleanups = f.address(cleanups);
        results.push(f.load(Type::I64, cleanups));
        results
    });
}

#[test]
fn variables_keep_their_latest_values_after_longjmp() {
    assert_prints(&[5, 5], |f| {
        let buffer = f.module().array_type(Type::I128, 32).unwrap();
        let [set, jump] = [("_setjmp", &[Type::POINTER][..]), ("longjmp", &[Type::POINTER, Type::I32])]
            .map(|(name, parameters)| external(f, name, parameters, Type::I32));
        let set_pointer = f.module().declare_global("set", Linkage::External, Type::POINTER).unwrap();
        f.module().define_global(set_pointer, Data::zeroed().address(0, set, 0)).unwrap();
        let counted = [false, true].map(|is_indirect| {
            define(f.module(), &format!("count {is_indirect}"), Signature::new(&[], Type::I64), |f| {
                let (buffer, count, [one, five]) = (f.allocate(buffer), f.variable(Type::I64), numbers(f, [1, 5]));
                if is_indirect {
                    let address = f.address(set_pointer);
                    let address = f.volatile_load(Type::POINTER, address);
                    f.call_indirect(
                        &Signature::new(&[Type::POINTER], Type::I32).attribute(Attribute::ReturnsTwice),
                        address,
                        &[buffer],
                    );
                } else {
                    f.call(set, &[buffer]);
                }
                let (old, again, done) = (f.get(count), f.block(), f.block());
                let is_done = f.compare(Comparison::Equal, old, five);
                f.branch(is_done, done, again);
                f.switch_to(again);
                let (new, code) = (f.binary(Binary::Add, old, one), f.integer(Type::I32, 1));
                f.set(count, new);
                f.call(jump, &[buffer, code]);
                f.unreachable();
                f.switch_to(done);
                f.ret(old);
            })
        });
        counted.map(|function| f.call(function, &[])).into()
    });
}

#[test]
fn atomics_intrinsics_shuffles_and_assembly() {
    assert_prints(&[5, 12, 0, 12, 1, 3, 0x81, 5, 2, 7, 7, 14], |f| {
        let ([five, seven, twelve, three, one], cell) = (numbers(f, [5, 7, 12, 3, 1]), f.allocate(Type::I64));
        f.atomic_store(five, cell, MemoryOrder::Release);
        let mut results = vec![f.atomic_update(Atomic::Add, cell, seven, MemoryOrder::AcquireRelease)];
        for expected in [five, twelve] {
            let (old, has_written) = f.compare_exchange(cell, expected, three, MemoryOrder::Sequential);
            results.extend([old, f.convert(Conversion::ZeroExtend, has_written, Type::I64)]);
        }
        f.fence(MemoryOrder::Sequential);
        results.push(f.atomic_load(Type::I64, cell, MemoryOrder::Acquire));

        let [byte, amount] = [0xc0, 1].map(|number| f.integer(Type::U8, number));
        let (rotated, twenty) = (f.intrinsic("llvm.fshl", Type::U8, &[byte, byte, amount]), f.f64(20.0));
        let parts = f.intrinsic_with_results("frexp", &[Type::F64, Type::I32], &[twenty]);
        assert_eq!(f.type_of(parts[1]), Type::I32);
        results.extend([rotated, parts[1]].map(|value| f.convert(Conversion::ZeroExtend, value, Type::I64)));
        let two = f.binary(Binary::Add, one, one);
        let expected = f.intrinsic("llvm.expect", Type::I64, &[two, one]);

        let vector = f.module().vector_type(Type::I64, 2).unwrap();
        let (twos, sevens) = (f.splat(vector, expected), f.splat(vector, seven));
        let mixed = f.shuffle(twos, sevens, &[1, 2]);
        results.extend([0, 1].map(|lane| f.lane(mixed, lane)));
        let is_x86 = f.module().target().architecture == objwright::Architecture::X86_64;
        let template = if is_x86 { "movq $2, $0\nmovq $2, $1\naddq $0, $1" } else { "mov $0, $2\nadd $1, $2, $2" };
        results.extend(f.assembly(template, "=&r,=r,r", &[Type::I64; 2], &[seven]));
        results
    });
}

#[test]
fn dynamic_room_and_computed_jumps() {
    // Without giving the room back, the loop would need a gigabyte of stack.
    assert_prints(&[10_000], |f| {
        let ([one, size, end], count) = (numbers(f, [1, 100_000, 10_000]), f.variable(Type::I64));
        let (head, done) = (f.block(), f.block());
        f.set_cold(done);
        f.jump(head);
        f.switch_to(head);
        let (mark, old) = (f.save_stack(), f.get(count));
        let size = f.binary(Binary::Add, size, old);
        let room = f.allocate_dynamic(Type::U8, size);
        f.volatile_store(old, room);
        let old = f.volatile_load(Type::I64, room);
        let new = f.binary(Binary::Add, old, one);
        f.set(count, new);
        f.restore_stack(mark);
        let (is_done, [stop, go]) =
            (f.compare(Comparison::Equal, new, end), [done, head].map(|block| f.block_address(block)));
        let target = f.select(is_done, stop, go);
        f.jump_indirect(target, &[done, head]);
        f.switch_to(done);
        vec![new]
    });
}

#[test]
fn structs_come_after_the_dots_in_registers_and_on_the_stack() {
    let shapes: [&[Type]; 6] =
        [&[Type::I32], &[Type::I64, Type::F64], &[Type::F32; 3], &[Type::I64; 2], &[Type::I128], &[Type::I64; 3]];
    const COUNT: i128 = 7;
    let expected =
        shapes.map(|fields| (1..=COUNT as i64 * fields.len() as i64).fold(0i64, |sum, number| 3 * sum + number));
    assert_prints(&expected, |f| {
        let sum_of = |(index, fields): (usize, &&[Type])| {
            let record = fields.iter().fold(Record::structure("shape"), |record, &ty| record.field("field", ty));
            let ty = f.module().record_type(record).unwrap();
            let is_float = |ty: Type| ty == Type::F32 || ty == Type::F64;
            let signature = Signature::new(&[Type::I64], Type::I64).variadic_with(&[ty; COUNT as usize]);
            let function = define(f.module(), &format!("sum{index}"), signature, |f| {
                let (list, mut sum, [three]) = (f.variadic_start(), f.parameter(0), numbers(f, [3]));
                for _ in 0..COUNT {
                    let object = f.variadic_argument(list, ty);
                    for (index, &field) in (0..).zip(*fields) {
                        let address = f.field(ty, object, index);
                        let value = f.load(field, address);
                        let conversion = match field {
                            Type::I32 => Conversion::SignExtend,
                            _ if is_float(field) => Conversion::FloatToSigned,
                            _ => Conversion::Truncate,
                        };
                        let (value, tripled) =
                            (f.convert(conversion, value, Type::I64), f.binary(Binary::Multiply, sum, three));
                        sum = f.binary(Binary::Add, tripled, value);
                    }
                }
                f.ret(sum);
            });
            let (mut arguments, mut next) = (numbers(f, [0]).to_vec(), 1..);
            for _ in 0..COUNT {
                let object = f.allocate(ty);
                for ((index, &field), number) in (0..).zip(*fields).zip(&mut next) {
                    let (address, value) = (
                        f.field(ty, object, index),
                        f.integer(if is_float(field) { Type::I32 } else { field }, number),
                    );
                    let value = f.convert(Conversion::SignedToFloat, value, field);
                    f.store(value, address);
                }
                arguments.push(object);
            }
            f.call(function, &arguments)
        };
        shapes.iter().enumerate().map(sum_of).collect()
    });
}

#[test]
fn sections_aliases_groups_and_constructors() {
    assert_prints(&[12, 12, 8], |f| {
        let module = f.module();
        let order = global(module, "order");
        for (digit, priority) in [(2, 500), (1, 200)] {
            let signature = Signature::new(&[], Type::VOID).attribute(Attribute::Cold);
            let constructor =
                define(module, &format!("start{digit}"), signature, |f| (log(f, order, digit), f.ret_void()).1);
            module.add_constructor(constructor, priority).unwrap();
        }
        let signature =
            Signature::new(&[Type::POINTER], Type::I64).fact(0, Fact::ReadOnly).attribute(Attribute::ReadOnly);
        let read = module.declare_function("read_it", Linkage::Shared, signature).unwrap();
        let (read_alias, order_alias) = (
            module.add_alias("also_read", Linkage::Hidden, read),
            module.add_alias("also_order", Linkage::External, order),
        );
        let mut g = module.define_function(read).unwrap();
        let address = g.parameter(0);
        let value = g.load(Type::I64, address);
        g.ret(value);
        g.finish().unwrap();

        let entry = global(module, "entry");
        module.set_section(entry, "table").and(module.retain(entry)).unwrap();
        let ends = ["__start_table", "__stop_table"]
            .map(|name| module.declare_global(name, Linkage::Hidden, Type::I8).unwrap());
        let [order, order_alias, start, stop] =
            [order, order_alias.unwrap(), ends[0], ends[1]].map(|symbol| f.address(symbol));
        let [start, stop] = [start, stop].map(|address| f.convert(Conversion::Bitcast, address, Type::I64));
        vec![
            f.call(read, &[order]),
            f.call(read_alias.unwrap(), &[order_alias]),
            f.binary(Binary::Subtract, stop, start),
        ]
    });
}

fn listing(module: &Module, function: &str) -> String {
    let (object, mut listing) = (objwright::compile_module(module, &options(OptLevel::O2)).unwrap().object, Vec::new());
    objwright::check::disassemble("built.o", &object, Some(function), &mut listing).unwrap();
    String::from_utf8(listing).unwrap()
}

#[test]
fn temporaries_with_lifetimes_share_their_room() {
    let mut module = new_module(Target::X86_64);
    let large = module.array_type(Type::I64, 8).unwrap();
    let [make, take] =
        [("make", Signature::new(&[], large)), ("take", Signature::new(&[Type::POINTER; 2], Type::VOID))]
            .map(|(name, signature)| module.declare_function(name, Linkage::External, signature).unwrap());
    let arms = module.declare_function("arms", Linkage::External, Signature::new(&[Type::I64], Type::VOID)).unwrap();
    let mut f = module.define_function(arms).unwrap();
    let (cases, selector): (Vec<_>, _) = ((0..200).map(|number| (number, f.block())).collect(), f.parameter(0));
    f.switch(selector, &cases, cases[0].1);
    for (_, block) in cases {
        f.switch_to(block);
        let (made, local) = (f.call(make, &[]), f.allocate(large));
        f.start_lifetime(local);
        f.call(take, &[made, local]);
        [made, local].into_iter().for_each(|room| f.end_lifetime(room));
        f.ret_void();
    }
    f.finish().unwrap();
    let listing = listing(&module, "arms");
    let depths = listing
        .split("cfa=rsp+")
        .skip(1)
        .map(|rest| rest.split(|it: char| !it.is_ascii_digit()).next().unwrap().parse::<u32>().unwrap());
    assert!((128..1024).contains(&depths.max().unwrap()), "{listing}");
}

/// A thread's stack lies just above other memory. A frame that leaps the guard page would write there and go on.
#[test]
fn a_large_frame_hits_the_guard_page() {
    const RUNNER: &str = r#"
        #include <pthread.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        void leap(void);
        static char handler_stack[1 << 16];
        static void stopped(int number) { _exit(write(1, "stopped", 7) != 7); }
        static void *thread(void *unused) {
            sigaltstack(&(stack_t){handler_stack, 0, sizeof handler_stack}, 0);
            sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stopped, .sa_flags = SA_ONSTACK}, 0);
            leap();
            return printf("leapt"), unused;
        }
        int main(void) {
            char *memory = mmap(0, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(memory + (3 << 20), 1 << 16, PROT_NONE);
            pthread_attr_t attributes;
            pthread_t id;
            pthread_attr_init(&attributes);
            pthread_attr_setstack(&attributes, memory + (7 << 19), 1 << 19);
            return pthread_create(&id, &attributes, thread, 0) || pthread_join(id, 0);
        }"#;
    for target in Target::ALL {
        let mut gcc = target.tool("gcc");
        gcc.args(["-c", "-fPIE"]);
        let runner = objwright_tests::cached_compile("runner.o", gcc, "runner.c", RUNNER);
        let plain = Signature::new(&[], Type::VOID);
        for (signature, expected) in [(plain.clone(), "stopped"), (plain.attribute(Attribute::NoStackProbes), "leapt")]
        {
            let mut module = new_module(target);
            let (large, leap) = (
                module.array_type(Type::U8, 2 << 20).unwrap(),
                module.declare_function("leap", Linkage::External, signature).unwrap(),
            );
            let mut f = module.define_function(leap).unwrap();
            let room = f.allocate(large);
            f.volatile_store(room, room);
            f.ret_void();
            f.finish().unwrap();
            let object = objwright::compile_module(&module, &options(OptLevel::O2)).unwrap().object;
            assert_eq!(run(target, &object, &[Path::new(&runner)]), expected, "{target:?}");
        }
    }
}

#[test]
fn functions_built_on_several_threads_make_the_same_object() {
    let build = |is_threaded: bool| {
        let mut module = new_module(Target::X86_64);
        module.set_source("/", "threads");
        let declare = |index| {
            module.declare_function(&format!("f{index}"), Linkage::External, Signature::new(&[Type::I64], Type::I64))
        };
        let symbols: Vec<Symbol> = (0..8).map(declare).map(Result::unwrap).collect();
        let body = |f: &mut FunctionBuilder, index: usize| {
            f.set_line(1 + index as u32, 0);
            let parameter = f.named_parameter("x", 0);
            let argument = f.get(parameter);
            let result = f.call(symbols[(index + 1) % symbols.len()], &[argument]);
            f.ret(result);
        };
        if is_threaded {
            let (shared, body) = (&module, &body);
            let bodies: Vec<_> = std::thread::scope(|scope| {
                let spawn = |(index, &symbol)| scope.spawn(move || shared.build_function(symbol, |f| body(f, index)));
                let threads: Vec<_> = symbols.iter().enumerate().map(spawn).collect();
                threads.into_iter().map(|thread| thread.join().unwrap().unwrap()).collect()
            });
            bodies.into_iter().for_each(|body| module.add_function(body).unwrap());
            let refused = module.build_function(symbols[0], |f| _ = f.module()).unwrap_err();
            assert!(refused.message().contains("shares the module"), "{refused}");
        } else {
            for (index, &symbol) in symbols.iter().enumerate() {
                let mut f = module.define_function(symbol).unwrap();
                body(&mut f, index);
                f.finish().unwrap();
            }
        }
        objwright::compile_module(&module, &options(OptLevel::O2)).unwrap().object
    };
    assert!(build(true) == build(false));
}
