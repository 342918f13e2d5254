//! References in text, statepoints, and the library's walk of the stack.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs;
use std::process::Command;
use std::sync::Mutex;

use objwright::OptLevel;
use objwright::build::{Attribute, Binary, Conversion, Data, Linkage, Signature, Type};
use objwright::gc::RootMaps;
use objwright_tests::{Run, Target, cached_compile};

use super::collection::collector;
use super::{new_module, options, run};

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
                int is_from_stack = it.base == 7 || it.base == 31;
                char *base = (char *)(is_from_stack ? _Unwind_GetCFA(frame) : _Unwind_GetGR(frame, it.base));
                long *word = (long *)(base + it.offset);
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
        define void @f(ptr addrspace(1) %object, i64 %number) noinline gc "statepoint-example"
            personality ptr @__gcc_personality_v0 {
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

/// What the optimiser knows of pointers must hold for references too: escapes, arguments' memory, and vector loops.
#[test]
fn the_optimiser_follows_references() {
    const SOURCE: &str = r#"
        declare noalias ptr addrspace(1) @allocate(i32, i32)
        declare void @collect()
        declare i32 @printf(ptr, ...)
        @format = constant [13 x i8] c"%ld %ld %ld\0A\00"
        @last = global ptr addrspace(1) null
        define void @change_last() noinline {
          %object = load ptr addrspace(1), ptr @last
          %field = getelementptr i64, ptr addrspace(1) %object, i64 2
          store i64 7, ptr addrspace(1) %field
          ret void
        }
        define void @change(ptr addrspace(1) %object) noinline nounwind willreturn memory(argmem: write) {
          %field = getelementptr i64, ptr addrspace(1) %object, i64 2
          store i64 9, ptr addrspace(1) %field
          ret void
        }
        define i32 @main(i32 %arguments) {
        entry:
          %a = call ptr addrspace(1) @allocate(i32 100, i32 0)
          %in.a = getelementptr i64, ptr addrspace(1) %a, i64 2
          store i64 1, ptr addrspace(1) %in.a
          store ptr addrspace(1) %a, ptr @last
          call void @change_last()
          %seven = load i64, ptr addrspace(1) %in.a
          %b = call ptr addrspace(1) @allocate(i32 100, i32 0)
          %in.b = getelementptr i64, ptr addrspace(1) %b, i64 2
          store i64 1, ptr addrspace(1) %in.b
          call void @change(ptr addrspace(1) %b)
          %nine = load i64, ptr addrspace(1) %in.b
          %one = zext i32 %arguments to i64
          %count = add i64 %one, 98
          %end = getelementptr inbounds i64, ptr addrspace(1) %in.b, i64 %count
          br label %fill
        fill:
          %index = phi i64 [ 0, %entry ], [ %following, %fill ]
          %from = getelementptr inbounds i64, ptr addrspace(1) %in.a, i64 %index
          %to = getelementptr inbounds i64, ptr addrspace(1) %in.b, i64 %index
          %old = load i64, ptr addrspace(1) %from
          %new = add i64 %old, %index
          store i64 %new, ptr addrspace(1) %to
          %following = add nuw nsw i64 %index, 1
          %is.full = icmp eq i64 %following, %count
          br i1 %is.full, label %between, label %fill
        between:
          call void @collect()
          br label %add
        add:
          %at = phi ptr addrspace(1) [ %in.b, %between ], [ %next, %add ]
          %sum = phi i64 [ 0, %between ], [ %more, %add ]
          %number = load i64, ptr addrspace(1) %at
          %more = add i64 %sum, %number
          %next = getelementptr inbounds i64, ptr addrspace(1) %at, i64 1
          %is.done = icmp eq ptr addrspace(1) %next, %end
          br i1 %is.done, label %exit, label %add
        exit:
          call i32 (ptr, ...) @printf(ptr @format, i64 %seven, i64 %nine, i64 %more)
          ret i32 0
        }"#;
    for target in Target::ALL {
        let text = format!("target triple = \"{}\"{SOURCE}", target.triple());
        let object = objwright::compile(text.as_bytes(), &options(OptLevel::O2)).unwrap().object;
        assert_eq!(run(target, &object, &[&collector(target)]), "7 9 4858\n", "{target:?}");
    }
}
