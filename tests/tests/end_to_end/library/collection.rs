//! References, under a collector that moves every object at every call.

use std::cell::RefCell;
use std::ffi::c_void;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use objwright::build::{
    Attribute, Binary, Comparison, Convention, Conversion, FunctionBuilder, Linkage, Module, Record, Signature, Symbol,
    Type, Value, Variable,
};
use objwright::jit::Jit;
use objwright_tests::programs::{FrontEnd, IrLevel};
use objwright_tests::{Run, Target, cached_compile, workspace_root};

use super::{LEVELS, new_module, options, run};

/// An object has a header of two words, a reference, and then this many numbers.
const NUMBERS: usize = 4;
const LINK: i64 = 16;
const FIRST_NUMBER: i64 = 24;
const HOLDERS: usize = 4;

pub fn collector(target: Target) -> PathBuf {
    let mut gcc = target.tool("gcc");
    gcc.args(["-c", "-O1", "-fPIE", "-DSTRESS"]);
    let text = fs::read_to_string(workspace_root().join("corpus/runtime/collector.c")).unwrap();
    cached_compile("collector.o", gcc, "collector.c", &text)
}

/// Each names objects by the variables that hold them.
#[derive(Clone, Debug)]
enum Action {
    New(usize),
    Link(usize, usize),
    Follow(usize, usize),
    /// Adds to a number through a pointer that is made before a collection.
    Add(usize, usize, i64),
    /// The same, in whichever object the first number of the first chooses.
    AddToEither(usize, usize),
    /// Exchanges two through a struct that is passed and returned by value.
    Swap(usize, usize),
    /// The same for a struct that travels in memory.
    Rotate([usize; 3]),
    /// A call that the optimiser may inline, and whose loop it may turn into one over pointers.
    Sum(usize, usize),
    Repeat(Vec<Action>),
    IfOdd(usize, Vec<Action>),
}

fn random_actions(random: &mut Rng, depth: u32) -> Vec<Action> {
    let mut action = |_| {
        let [a, b, c] = [(); 3].map(|()| random.usize(..HOLDERS));
        match random.u32(..if depth == 0 { 8 } else { 10 }) {
            0 => Action::New(a),
            1 => Action::Link(a, b),
            2 => Action::Follow(a, b),
            3 => Action::Add(a, random.usize(..NUMBERS), random.i64(1..100)),
            4 => Action::AddToEither(a, b),
            5 => Action::Swap(a, b),
            6 => Action::Rotate([a, b, c]),
            7 => Action::Sum(a, b),
            8 => Action::Repeat(random_actions(random, depth - 1)),
            _ => Action::IfOdd(a, random_actions(random, depth - 1)),
        }
    };
    (0..3 + 3 * depth).map(&mut action).collect()
}

#[derive(Default)]
struct Model {
    objects: Vec<(usize, [i64; NUMBERS])>,
    held: [usize; HOLDERS],
}

impl Model {
    fn numbers(&mut self, holder: usize) -> &mut [i64; NUMBERS] {
        &mut self.objects[self.held[holder]].1
    }

    fn sum(&mut self, holder: usize) -> i64 {
        self.numbers(holder).iter().fold(0, |sum, &number| sum.wrapping_mul(3).wrapping_add(number))
    }

    fn run(&mut self, actions: &[Action]) {
        for action in actions {
            let held = self.held;
            match *action {
                Action::New(a) => {
                    self.held[a] = self.objects.len();
                    self.objects.push((self.held[a], [1, 0, 0, 0]));
                }
                Action::Link(a, b) => self.objects[held[a]].0 = held[b],
                Action::Follow(a, b) => self.held[a] = self.objects[held[b]].0,
                Action::Add(a, index, amount) => self.numbers(a)[index] = self.numbers(a)[index].wrapping_add(amount),
                Action::AddToEither(a, _) if self.numbers(a)[0] & 1 == 1 => self.run(&[Action::Add(a, 1, 7)]),
                Action::AddToEither(_, b) => self.run(&[Action::Add(b, 2, 7)]),
                Action::Swap(a, b) => (self.held[a], self.held[b]) = (held[b], held[a]),
                Action::Rotate([a, b, c]) => (self.held[a], self.held[b], self.held[c]) = (held[b], held[c], held[a]),
                Action::Sum(a, b) => self.numbers(a)[0] = self.sum(b),
                Action::Repeat(ref body) => (0..3).for_each(|_| self.run(body)),
                Action::IfOdd(a, ref body) if self.numbers(a)[0] & 1 == 1 => self.run(body),
                Action::IfOdd(..) => {}
            }
        }
    }
}

struct Runtime {
    allocate: Symbol,
    collect: Symbol,
    sum: Symbol,
    /// For two references and for three: the struct, and a function that rotates it.
    rotations: [(Type, Symbol); 2],
}

fn repeat(f: &mut FunctionBuilder, times: usize, body: impl FnOnce(&mut FunctionBuilder, Value)) {
    let [zero, one, end] = [0, 1, times as i128].map(|number| f.integer(Type::I64, number));
    let (counter, head, done) = (f.variable(Type::I64), f.block(), f.block());
    f.set(counter, zero);
    f.jump(head);
    f.switch_to(head);
    let index = f.get(counter);
    body(f, index);
    let next = f.binary(Binary::Add, index, one);
    f.set(counter, next);
    let again = f.compare(Comparison::NotEqual, next, end);
    f.branch(again, head, done);
    f.switch_to(done);
}

impl Runtime {
    fn new(module: &mut Module, convention: Convention) -> Runtime {
        let allocate = Signature::new(&[Type::U32, Type::U32], Type::REFERENCE);
        let allocate = module.declare_function("allocate", Linkage::External, allocate).unwrap();
        let collect = module.declare_function("collect", Linkage::External, Signature::new(&[], Type::VOID)).unwrap();
        let sum = Signature::new(&[Type::REFERENCE], Type::I64).convention(convention);
        let sum = module.declare_function("sum", Linkage::Internal, sum).unwrap();
        let mut f = module.define_function(sum).unwrap();
        let (object, total, three) = (f.parameter(0), f.variable(Type::I64), f.integer(Type::I64, 3));
        let numbers = f.offset(object, FIRST_NUMBER);
        repeat(&mut f, NUMBERS, |f, index| {
            let address = f.element(Type::I64, numbers, index);
            f.call(collect, &[]);
            let (number, old) = (f.load(Type::I64, address), f.get(total));
            let tripled = f.binary(Binary::Multiply, old, three);
            let new = f.binary(Binary::Add, tripled, number);
            f.set(total, new);
        });
        let total = f.get(total);
        f.ret(total);
        f.finish().unwrap();
        Runtime { allocate, collect, sum, rotations: [2, 3].map(|count| rotation(module, collect, count)) }
    }

    fn is_odd(&self, f: &mut FunctionBuilder, object: Value) -> Value {
        let address = f.offset(object, FIRST_NUMBER);
        let number = f.load(Type::I64, address);
        f.convert(Conversion::Truncate, number, Type::BOOL)
    }

    fn add(&self, f: &mut FunctionBuilder, address: Value, amount: i64) {
        let (old, amount) = (f.load(Type::I64, address), f.integer(Type::I64, amount.into()));
        f.call(self.collect, &[]);
        let new = f.binary(Binary::Add, old, amount);
        f.store(new, address);
    }

    fn rotate(&self, f: &mut FunctionBuilder, holders: &[Variable]) {
        let (ty, function) = self.rotations[holders.len() - 2];
        let given = f.allocate(ty);
        for (index, &holder) in (0..).zip(holders) {
            let (object, field) = (f.get(holder), f.field(ty, given, index));
            f.store(object, field);
        }
        f.call(self.collect, &[]);
        let rotated = f.call(function, &[given]);
        f.call(self.collect, &[]);
        for (index, &holder) in (0..).zip(holders) {
            let field = f.field(ty, rotated, index);
            let object = f.load(Type::REFERENCE, field);
            f.set(holder, object);
        }
    }

    fn generate(&self, f: &mut FunctionBuilder, holders: [Variable; HOLDERS], actions: &[Action]) {
        for action in actions {
            let held = holders.map(|holder| f.get(holder));
            match *action {
                Action::New(a) => {
                    let [words, references] = [1 + NUMBERS as i128, 1].map(|count| f.integer(Type::U32, count));
                    let (object, one) = (f.call(self.allocate, &[words, references]), f.integer(Type::I64, 1));
                    let (link, number) = (f.offset(object, LINK), f.offset(object, FIRST_NUMBER));
                    f.store(object, link);
                    f.store(one, number);
                    f.set(holders[a], object);
                }
                Action::Link(a, b) => {
                    let link = f.offset(held[a], LINK);
                    f.call(self.collect, &[]);
                    f.store(held[b], link);
                }
                Action::Follow(a, b) => {
                    let link = f.offset(held[b], LINK);
                    let object = f.load(Type::REFERENCE, link);
                    f.set(holders[a], object);
                }
                Action::Add(a, index, amount) => {
                    let address = f.offset(held[a], FIRST_NUMBER + 8 * index as i64);
                    self.add(f, address, amount);
                }
                Action::AddToEither(a, b) => {
                    let (first, second) = (f.offset(held[a], FIRST_NUMBER + 8), f.offset(held[b], FIRST_NUMBER + 16));
                    let is_odd = self.is_odd(f, held[a]);
                    let address = f.select(is_odd, first, second);
                    self.add(f, address, 7);
                }
                Action::Swap(a, b) => self.rotate(f, &[holders[a], holders[b]]),
                Action::Rotate(three) => self.rotate(f, &three.map(|index| holders[index])),
                Action::Sum(a, b) => {
                    let address = f.offset(held[a], FIRST_NUMBER);
                    let sum = f.call(self.sum, &[held[b]]);
                    f.store(sum, address);
                }
                Action::Repeat(ref body) => repeat(f, 3, |f, _| self.generate(f, holders, body)),
                Action::IfOdd(a, ref body) => {
                    let (is_odd, then, after) = (self.is_odd(f, held[a]), f.block(), f.block());
                    f.branch(is_odd, then, after);
                    f.switch_to(then);
                    self.generate(f, holders, body);
                    f.jump(after);
                    f.switch_to(after);
                }
            }
        }
    }
}

fn rotation(module: &mut Module, collect: Symbol, count: u64) -> (Type, Symbol) {
    let record = (0..count).fold(Record::structure("held"), |record, _| record.field("object", Type::REFERENCE));
    let ty = module.record_type(record).unwrap();
    let symbol =
        module.declare_function(&format!("rotate{count}"), Linkage::Internal, Signature::new(&[ty], ty)).unwrap();
    let mut f = module.define_function(symbol).unwrap();
    let (given, rotated) = (f.parameter(0), f.allocate(ty));
    for index in 0..count {
        f.call(collect, &[]);
        let (from, to) = (f.field(ty, given, (index + 1) % count), f.field(ty, rotated, index));
        f.copy(Type::REFERENCE, to, from);
    }
    f.call(collect, &[]);
    f.ret(rotated);
    f.finish().unwrap();
    (ty, symbol)
}

/// A `main` that prints the sum of each object that each program ends up holding.
fn build(target: Target, convention: Convention, programs: &[Vec<Action>]) -> Module {
    let mut module = new_module(target);
    let runtime = Runtime::new(&mut module, convention);
    let printf = Signature::new(&[Type::POINTER], Type::I32).variadic();
    let (printf, format) =
        (module.declare_function("printf", Linkage::External, printf).unwrap(), module.add_string("%ld\n").unwrap());
    let main = module.declare_function("main", Linkage::External, Signature::new(&[], Type::I32)).unwrap();
    let mut main = module.define_function(main).unwrap();
    for (index, actions) in programs.iter().enumerate() {
        let signature = Signature::new(&[Type::I64], Type::VOID).attribute(Attribute::NoInline);
        let symbol = main.module().declare_function(&format!("program{index}"), Linkage::External, signature).unwrap();
        let size = main.integer(Type::I64, 24);
        main.call(symbol, &[size]);

        let mut f = main.module().define_function(symbol).unwrap();
        // The frames take turns at being fixed, growing, and both growing and realigned.
        if index % 3 != 0 {
            let alignment = if index % 3 == 1 { 8 } else { 64 };
            let aligned =
                f.module().record_type(Record::structure("aligned").field("a", Type::I8).aligned(alignment)).unwrap();
            let size = f.parameter(0);
            for room in [f.allocate_dynamic(Type::I8, size), f.allocate(aligned)] {
                f.volatile_store(size, room);
            }
        }
        let holders = [(); HOLDERS].map(|()| f.named_variable("holder", Type::REFERENCE));
        runtime.generate(&mut f, holders, actions);
        for holder in holders {
            let object = f.get(holder);
            let arguments = [f.address(format), f.call(runtime.sum, &[object])];
            f.call(printf, &arguments);
        }
        f.ret_void();
        f.finish().unwrap();
    }
    let zero = main.integer(Type::I32, 0);
    main.ret(zero);
    main.finish().unwrap();
    module
}

/// With what they print.
fn random_programs() -> (Vec<Vec<Action>>, String) {
    let mut random = Rng::with_seed(1);
    let program = |_| (0..HOLDERS).map(Action::New).chain(random_actions(&mut random, 2)).collect();
    let programs: Vec<Vec<Action>> = (0..12).map(program).collect();
    let mut expected = String::new();
    for actions in &programs {
        let mut model = Model::default();
        model.run(actions);
        expected.extend((0..HOLDERS).map(|holder| format!("{}\n", model.sum(holder))));
    }
    (programs, expected)
}

#[test]
fn random_programs_survive_the_moving_of_every_object_at_every_call() {
    let (programs, expected) = random_programs();
    for (target, convention) in
        [(Target::X86_64, Convention::TAIL), (Target::X86_64, Convention::C), (Target::AArch64, Convention::C)]
    {
        let mut module = build(target, convention, &programs);
        if convention == Convention::C {
            module.set_source("/", "random");
        }
        for object in super::our_objects(&module) {
            assert_eq!(run(target, &object, &[&collector(target)]), expected, "{target:?} {convention:?}");
        }
    }
}

#[test]
fn they_survive_it_in_the_jit_too() {
    thread_local!(static PRINTED: RefCell<String> = const { RefCell::new(String::new()) });
    extern "C" fn print(_format: *const u8, number: i64) -> i32 {
        PRINTED.with_borrow_mut(|printed| *printed += &format!("{number}\n"));
        0
    }
    let (programs, expected) = random_programs();
    let module = build(Target::host(), Convention::C, &programs);
    let mut clang = FrontEnd::new(Target::host(), IrLevel::O2).clang();
    let collector = clang.args(["-DSTRESS", "-o-"]).arg(workspace_root().join("corpus/runtime/collector.c")).succeeds();
    for level in LEVELS {
        let jit = Jit::new(&options(level)).unwrap();
        jit.define("printf", print as *const c_void).unwrap();
        let objects = [jit.compile_module(&module).unwrap(), jit.compile(collector.as_bytes()).unwrap()];
        unsafe { jit.link(objects) }.unwrap();
        let main: extern "C" fn() -> i32 = unsafe { std::mem::transmute(jit.lookup("main").unwrap()) };
        assert_eq!((main(), PRINTED.take()), (0, expected.clone()), "{level:?}");
    }
}
