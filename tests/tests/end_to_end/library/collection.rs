//! References, under a collector that moves every object at every call.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use fastrand::Rng;
use objwright::OptLevel;
use objwright::build::{
    Attribute, Binary, Comparison, Convention, Conversion, Data, FunctionBuilder, Linkage, Module, Record, Signature,
    Symbol, Type, Value, Variable,
};
use objwright::gc::RootMaps;
use objwright_tests::{Run, Target, cached_compile, workspace_root};

use super::{new_module, options, run};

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

#[test]
fn random_programs_survive_the_moving_of_every_object_at_every_call() {
    let mut random = Rng::with_seed(1);
    let program = |_| (0..HOLDERS).map(Action::New).chain(random_actions(&mut random, 2)).collect();
    let programs: Vec<Vec<Action>> = (0..12).map(program).collect();
    let mut expected = String::new();
    for actions in &programs {
        let mut model = Model::default();
        model.run(actions);
        expected.extend((0..HOLDERS).map(|holder| format!("{}\n", model.sum(holder))));
    }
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

/// A pointer that walks through either of two objects, a struct that holds a reference, and an `invoke`.
const TEXT: &str = r#"
declare ptr addrspace(1) @allocate(i32, i32)
declare void @collect()
declare i32 @printf(ptr, ...)
declare i32 @__gcc_personality_v0(...)
@format = constant [9 x i8] c"%ld %ld\0A\00"

define { ptr addrspace(1), i64 } @fill(i1 %first) gc "statepoint-example" personality ptr @__gcc_personality_v0 {
  %a = call ptr addrspace(1) @allocate(i32 5, i32 0)
  %b = invoke ptr addrspace(1) @allocate(i32 5, i32 0) to label %choose unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup
  store i64 0, ptr addrspace(1) %a
  resume { ptr, i32 } %caught
choose:
  %in.a = getelementptr i64, ptr addrspace(1) %a, i64 2
  %in.b = getelementptr i64, ptr addrspace(1) %b, i64 2
  %chosen = select i1 %first, ptr addrspace(1) %a, ptr addrspace(1) %b
  %end = getelementptr i64, ptr addrspace(1) %chosen, i64 7
  br i1 %first, label %loop, label %other
other:
  br label %loop
loop:
  %at = phi ptr addrspace(1) [ %in.a, %choose ], [ %in.b, %other ], [ %next, %loop ]
  %count = phi i64 [ 1, %choose ], [ 11, %other ], [ %more, %loop ]
  call void @collect()
  store i64 %count, ptr addrspace(1) %at
  %more = add i64 %count, 1
  %next = getelementptr i64, ptr addrspace(1) %at, i64 1
  call void @collect()
  %done = icmp eq ptr addrspace(1) %next, %end
  br i1 %done, label %exit, label %loop
exit:
  %half = insertvalue { ptr addrspace(1), i64 } poison, ptr addrspace(1) %chosen, 0
  call void @collect()
  %both = insertvalue { ptr addrspace(1), i64 } %half, i64 6, 1
  ret { ptr addrspace(1), i64 } %both
}

define i64 @last({ ptr addrspace(1), i64 } %both) gc "statepoint-example" {
  %object = extractvalue { ptr addrspace(1), i64 } %both, 0
  %before = ptrtoint ptr addrspace(1) %object to i64
  call void @collect()
  %after = ptrtoint ptr addrspace(1) %object to i64
  %index = extractvalue { ptr addrspace(1), i64 } %both, 1
  %address = getelementptr i64, ptr addrspace(1) %object, i64 %index
  %number = load i64, ptr addrspace(1) %address
  %stayed = icmp eq i64 %before, %after
  %result = select i1 %stayed, i64 -1, i64 %number
  ret i64 %result
}

define i32 @main() gc "statepoint-example" {
  %first = call { ptr addrspace(1), i64 } @fill(i1 true)
  %second = call { ptr addrspace(1), i64 } @fill(i1 false)
  %x = call i64 @last({ ptr addrspace(1), i64 } %first)
  %y = call i64 @last({ ptr addrspace(1), i64 } %second)
  call i32 (ptr, ...) @printf(ptr @format, i64 %x, i64 %y)
  ret i32 0
}
"#;

#[test]
fn text_has_references_too() {
    for (target, level) in Target::ALL.into_iter().flat_map(|target| super::LEVELS.map(|level| (target, level))) {
        let text = format!("target triple = \"{}\"{TEXT}", target.triple());
        let object = objwright::compile(text.as_bytes(), &options(level)).unwrap().object;
        assert_eq!(run(target, &object, &[&collector(target)]), "5 15\n", "{target:?} {level:?}");
    }
}

/// Reads LLVM's stack map section, and adds 1000 to each pointer that the caller's record lists.
const MOVER: &str = r#"
#include <stdint.h>
#include <stdio.h>
#include <unwind.h>
struct Location { uint8_t kind, zero; uint16_t size, base, unused; int32_t offset; };
struct Record { uint64_t id; uint32_t offset; uint16_t flags, count; struct Location locations[]; };
extern uint32_t *const maps;
static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *unused) {
    uint64_t *function = (uint64_t *)(maps + 4);
    struct Record *record = (struct Record *)(function + 3 * maps[1] + maps[2]);
    for (int left = maps[1]; left--; function += 3) for (int records = function[2]; records--;) {
        if (function[0] + record->offset == _Unwind_GetIP(frame)) {
            int deopt = record->locations[2].offset;
            printf("id %d:", (int)record->id);
            for (int index = 3; index < record->count; index++) {
                struct Location it = record->locations[index];
                if (it.kind == 4) { printf(" %d", it.offset); continue; }
                long *word = (long *)((it.base == 7 || it.base == 31 ? _Unwind_GetCFA(frame) : _Unwind_GetGR(frame, it.base)) + it.offset);
                /* A base is listed as its own derived pointer too. */
                if (index < 3 + deopt) printf(" %ld", *word);
                else if ((index - 3 - deopt) % 2) *word += 1000;
            }
        }
        record = (struct Record *)((((uintptr_t)&record->locations[record->count] + 7) & -8) + 8);
    }
    return _URC_NO_REASON;
}
long move(long number) { return _Unwind_Backtrace(visit, 0), number + 1; }
"#;

/// LLVM's own pass makes the statepoints.
#[test]
fn statepoints_get_llvms_stack_maps() {
    const SOURCE: &str = r#"
        @__LLVM_StackMaps = external global i32
        @maps = constant ptr @__LLVM_StackMaps
        @format = constant [14 x i8] c" %ld %ld %ld\0A\00"
        declare i64 @move(i64)
        declare i32 @printf(ptr, ...) "gc-leaf-function"
        declare i32 @__gcc_personality_v0(...)
        define void @f(ptr addrspace(1) %object, i64 %number) noinline gc "statepoint-example" personality ptr @__gcc_personality_v0 {
          %inside = getelementptr i8, ptr addrspace(1) %object, i64 %number
          %once = call i64 @move(i64 %number) "statepoint-id"="7" [ "deopt"(i32 5, i64 %number) ]
          %twice = invoke i64 @move(i64 %once) "statepoint-id"="8" to label %done unwind label %pad
        pad:
          %token = landingpad token cleanup
          store i8 0, ptr addrspace(1) %inside
          ret void
        done:
          call i32 (ptr, ...) @printf(ptr @format, ptr addrspace(1) %object, ptr addrspace(1) %inside, i64 %twice)
          ret void
        }
        define i32 @main(i32 %count) {
          %address = zext i32 %count to i64
          %object = inttoptr i64 %address to ptr addrspace(1)
          %number = add i64 %address, 19
          call void @f(ptr addrspace(1) %object, i64 %number)
          ret i32 0
        }"#;
    let folder = tempfile::tempdir().unwrap();
    for target in Target::ALL {
        fs::write(folder.path().join("plain.ll"), format!("target triple = \"{}\"{SOURCE}", target.triple())).unwrap();
        let arguments = ["-passes=rewrite-statepoints-for-gc", "-spp-rematerialization-threshold=0", "-S", "plain.ll"];
        let text = Command::new("opt-19").current_dir(&folder).args(arguments).succeeds_quietly();
        let mut gcc = target.tool("gcc");
        gcc.args(["-c", "-fPIE"]);
        let mover = cached_compile("mover.o", gcc, "mover.c", MOVER);
        for level in super::LEVELS {
            let object = objwright::compile(text.as_bytes(), &options(level)).unwrap().object;
            assert_eq!(run(target, &object, &[&mover]), "id 7: 5 20id 8: 2001 2021 22\n", "{target:?} {level:?}");
        }
    }
}

static MAPS: Mutex<Option<RootMaps>> = Mutex::new(None);

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

extern "C" fn move_roots() {
    for root in MAPS.lock().unwrap().as_ref().unwrap().roots() {
        // SAFETY: the frames that the roots lie in wait for this call.
        unsafe { *root = (*root).wrapping_add(if (*root).is_null() { 0 } else { 1000 }) };
    }
}

#[test]
fn the_library_finds_the_roots_of_a_loaded_object() {
    let (target, folder) = (Target::host(), tempfile::tempdir().unwrap());
    let mut module = new_module(target);
    let bounds = module
        .array_type(Type::POINTER, 2)
        .and_then(|ty| module.declare_global("bounds", Linkage::External, ty))
        .unwrap();
    let [start, stop] = ["start", "stop"].map(|end| {
        module.declare_global(&format!("__{end}_objwright_pointer_maps"), Linkage::Hidden, Type::U8).unwrap()
    });
    module.define_global(bounds, Data::zeroed().address(0, start, 0).address(8, stop, 0)).unwrap();
    // Each gives the sum of its reference, as it is after the call, and its callee's result.
    let signature = Signature::new(&[Type::POINTER, Type::REFERENCE], Type::I64).attribute(Attribute::NoInline);
    let [inner, outer] =
        ["inner", "outer"].map(|name| module.declare_function(name, Linkage::External, signature.clone()).unwrap());
    for symbol in [inner, outer] {
        let mut f = module.define_function(symbol).unwrap();
        let (mover, object) = (f.parameter(0), f.parameter(1));
        let below = if symbol == outer {
            let size = f.convert(Conversion::Bitcast, object, Type::I64);
            let room = f.allocate_dynamic(Type::I64, size);
            f.volatile_store(size, room);
            f.call(inner, &[mover, object])
        } else {
            f.call_indirect(&Signature::new(&[], Type::VOID), mover, &[]);
            f.integer(Type::I64, 0)
        };
        let address = f.convert(Conversion::Bitcast, object, Type::I64);
        let sum = f.binary(Binary::Add, address, below);
        f.ret(sum);
        f.finish().unwrap();
    }
    fs::write(folder.path().join("held.o"), objwright::compile_module(&module, &options(OptLevel::O2)).unwrap().object)
        .unwrap();
    target.tool("gcc").current_dir(&folder).args(["-shared", "held.o", "-o", "held.so"]).succeeds_quietly();

    let path = CString::new(folder.path().join("held.so").to_str().unwrap()).unwrap();
    // SAFETY: the library has these symbols with these types, and is never unloaded.
    let sum = unsafe {
        let (library, mut maps) = (dlopen(path.as_ptr(), 2), RootMaps::new());
        let [start, stop] = *dlsym(library, c"bounds".as_ptr()).cast::<[*const u8; 2]>();
        maps.add(std::slice::from_raw_parts(start, stop.addr() - start.addr())).unwrap();
        *MAPS.lock().unwrap() = Some(maps);
        std::mem::transmute::<*mut c_void, extern "C" fn(extern "C" fn(), usize) -> i64>(dlsym(
            library,
            c"outer".as_ptr(),
        ))(move_roots, 7)
    };
    assert_eq!(sum, 2 * 1007);
}

#[test]
fn an_interior_pointer_cannot_leave_its_function() {
    let mut module = new_module(Target::X86_64);
    let symbol =
        module.declare_function("f", Linkage::External, Signature::new(&[Type::REFERENCE], Type::REFERENCE)).unwrap();
    let mut f = module.define_function(symbol).unwrap();
    let object = f.parameter(0);
    let inside = f.offset(object, 8);
    assert_eq!((f.type_of(object), f.type_of(inside)), (Type::REFERENCE, Type::POINTER));
    f.ret(inside);
    assert!(f.finish().unwrap_err().message().contains("pointer into the middle of an object"));
    assert!(objwright::compile_module(&module, &options(OptLevel::O0)).is_err());
}
