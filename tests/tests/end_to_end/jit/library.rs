//! `objwright::jit`.

use std::ffi::c_void;
use std::mem::transmute_copy;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use objwright::build::{Binary, Linkage, Module, Signature, Type};
use objwright::jit::{Jit, ModuleId};
use objwright::{Architecture, ErrorKind, OptLevel, Options};

type Function = extern "C-unwind" fn() -> i64;

fn at_each_level(test: impl Fn(Jit)) {
    for level in [OptLevel::O0, OptLevel::O1, OptLevel::O2] {
        let mut options = Options::default();
        options.level = level;
        test(Jit::new(&options).unwrap());
    }
}

fn add(jit: &Jit, text: &str) -> ModuleId {
    unsafe { jit.add(text.as_bytes()) }.unwrap()
}

fn refusal(jit: &Jit, text: &str) -> String {
    unsafe { jit.add(text.as_bytes()) }.unwrap_err().to_string()
}

fn function<F>(jit: &Jit, name: &str) -> F {
    unsafe { transmute_copy(&jit.lookup(name).unwrap()) }
}

fn call(jit: &Jit, name: &str) -> i64 {
    function::<Function>(jit, name)()
}

#[test]
fn modules_use_each_other_and_the_host() {
    static BASE: i64 = 1000;
    extern "C" fn triple(x: i64) -> i64 {
        3 * x
    }
    at_each_level(|jit| {
        jit.define("triple", triple as *const c_void).unwrap();
        jit.define("base", (&raw const BASE).cast()).unwrap();
        let mut module = Module::new(Architecture::host().unwrap());
        let square = module.declare_function("square", Linkage::External, Signature::new(&[Type::I64], Type::I64));
        let mut f = module.define_function(square.unwrap()).unwrap();
        let x = f.parameter(0);
        let product = f.binary(Binary::Multiply, x, x);
        f.ret(product);
        f.finish().unwrap();
        unsafe { jit.add_module(&module) }.unwrap();
        add(
            &jit,
            "@base = external dso_local global i64
            @nowhere = extern_weak global i64
            declare dso_local i64 @triple(i64)  declare i64 @square(i64)  declare i64 @labs(i64)
            define i64 @f() {
              %a = call i64 @labs(i64 -4)
              %b = call i64 @square(i64 %a)
              %c = call i64 @triple(i64 %b)
              %d = load i64, ptr @base
              %e = add i64 %c, %d
              %null = ptrtoint ptr @nowhere to i64
              %r = add i64 %e, %null
              ret i64 %r
            }",
        );
        assert_eq!(call(&jit, "f"), 1048);
    });
}

#[test]
fn what_cannot_be_linked_is_named_and_leaves_no_trace() {
    at_each_level(|jit| {
        let calls = "declare i64 @absent()  define i64 @f() { %r = call i64 @absent()  ret i64 %r }";
        assert_eq!(refusal(&jit, calls), "undefined symbol `absent`");
        assert_eq!(jit.lookup("f").unwrap_err().to_string(), "undefined symbol `f`");
        let callee = add(&jit, "define i64 @absent() { ret i64 5 }");
        let caller = add(&jit, calls);
        assert_eq!(call(&jit, "f"), 5);
        assert!(refusal(&jit, calls).starts_with("`f` is already defined"));
        assert!(refusal(&jit, "@huge = global [4000000000 x i8] zeroinitializer").contains("MiB for variables"));
        unsafe {
            assert!(jit.free(callee).unwrap_err().to_string().ends_with("refers to `absent`"));
            jit.free(caller).unwrap();
            assert!(jit.free(caller).unwrap_err().to_string().contains("not loaded"));
            jit.free(callee).unwrap();
        }
        assert!(jit.lookup("absent").is_err());
        let foreign = jit.compile(b"target triple = \"x86_64-pc-windows-msvc\"").unwrap_err();
        assert_eq!(foreign.kind(), ErrorKind::Unsupported);
    });
}

#[test]
fn freed_addresses_are_used_again_and_hold_zeros() {
    at_each_level(|jit| {
        let text = "@n = global i64 0
            define i64 @f() { %n = load i64, ptr @n  store i64 9, ptr @n  ret i64 %n }";
        let round = |_| {
            let module = add(&jit, text);
            assert_eq!([call(&jit, "f"), call(&jit, "f")], [0, 9]);
            let places = ["f", "n"].map(|name| jit.lookup(name).unwrap());
            unsafe { jit.free(module) }.unwrap();
            places
        };
        let places: Vec<_> = (0..10).map(round).collect();
        assert!(places.iter().all(|it| *it == places[0]));
    });
}

#[test]
fn a_function_is_replaced_while_another_thread_calls_it() {
    at_each_level(|jit| {
        let version = |number: i64| format!("define weak i64 @version() {{ ret i64 {number} }}");
        add(&jit, &(version(0) + "define i64 @caller() { %r = call i64 @version()  ret i64 %r }"));
        let (caller, address) = (function::<Function>(&jit, "caller"), jit.lookup("version").unwrap());
        let replace = |text: &str| unsafe { jit.replace(jit.compile(text.as_bytes()).unwrap()) };
        let is_done = AtomicBool::new(false);
        let modules: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut last = 0;
                while !is_done.load(SeqCst) {
                    let now = caller();
                    assert!((last..=20).contains(&now));
                    last = now;
                }
            });
            let modules = (1..=20).map(|number| replace(&version(number))).collect();
            is_done.store(true, SeqCst);
            modules
        });
        for module in &modules[..19] {
            unsafe { jit.free(module.clone().unwrap()) }.unwrap();
        }
        assert!(unsafe { jit.free(modules[19].clone().unwrap()) }.is_err());
        add(&jit, &version(99));
        assert_eq!((caller(), jit.lookup("version").unwrap()), (20, address));
        let refused = replace("define weak i64 @caller() { ret i64 0 }").unwrap_err();
        assert!(refused.message().starts_with("`caller` cannot be replaced"));
    });
}

#[test]
fn each_thread_has_its_own_variables() {
    at_each_level(|jit| {
        for _ in 0..2 {
            let owner = add(
                &jit,
                "@zero = thread_local global i64 0  @count = thread_local(localexec) global i64 40, align 256",
            );
            let user = add(
                &jit,
                "@count = external thread_local(initialexec) global i64
                define double @next(i64 %step, double %scale) {
                  %old = load i64, ptr @count
                  %new = add i64 %old, %step
                  store i64 %new, ptr @count
                  %float = sitofp i64 %new to double
                  %r = fmul double %float, %scale
                  ret double %r
                }",
            );
            let next: extern "C" fn(i64, f64) -> f64 = function(&jit, "next");
            assert_eq!([next(1, 2.0), next(1, 0.5)], [82.0, 21.0]);
            assert_eq!(std::thread::spawn(move || next(5, 1.0)).join().unwrap(), 45.0);
            let count = jit.lookup("count").unwrap();
            assert_eq!((unsafe { *count.cast::<i64>() }, count as usize % 256), (42, 0));
            unsafe { jit.free(user).and(jit.free(owner)) }.unwrap();
        }
    });
}

#[test]
fn constructors_run_on_linking_and_destructors_on_freeing() {
    static DIGITS: AtomicI64 = AtomicI64::new(0);
    extern "C" fn note(digit: i64) {
        DIGITS.store(DIGITS.load(SeqCst) * 10 + digit, SeqCst);
    }
    at_each_level(|jit| {
        jit.define("note", note as *const c_void).unwrap();
        let module = add(
            &jit,
            "%entry = type { i32, ptr, ptr }
            @llvm.global_ctors = appending global [2 x %entry]
              [%entry { i32 65535, ptr @second, ptr null }, %entry { i32 200, ptr @first, ptr null }]
            @llvm.global_dtors = appending global [1 x %entry] [%entry { i32 65535, ptr @fourth, ptr null }]
            @chosen = ifunc void (i64), ptr @choose
            declare void @note(i64)  declare i32 @atexit(ptr)
            define internal ptr @choose() { ret ptr @note }
            define internal void @first() { call void @chosen(i64 1)  ret void }
            define internal void @second() { call void @note(i64 2)  %r = call i32 @atexit(ptr @third)  ret void }
            define internal void @third() { call void @note(i64 3)  ret void }
            define internal void @fourth() { call void @note(i64 4)  ret void }",
        );
        assert_eq!(DIGITS.load(SeqCst), 12);
        unsafe { jit.free(module) }.unwrap();
        assert_eq!(DIGITS.swap(0, SeqCst), 1234);
    });
}

#[test]
fn a_panic_passes_through_and_runs_cleanups() {
    extern "C-unwind" fn fail() {
        std::panic::resume_unwind(Box::new(7_u8));
    }
    at_each_level(|jit| {
        jit.define("fail", fail as *const c_void).unwrap();
        add(
            &jit,
            "@cleaned = global i64 0
            declare void @fail()  declare i32 @__gcc_personality_v0(...)
            define i64 @f() personality ptr @__gcc_personality_v0 {
              invoke void @fail() to label %done unwind label %pad
            done:
              ret i64 0
            pad:
              %exception = landingpad { ptr, i32 } cleanup
              store i64 1, ptr @cleaned
              resume { ptr, i32 } %exception
            }",
        );
        let f: Function = function(&jit, "f");
        assert_eq!(std::panic::catch_unwind(|| f()).unwrap_err().downcast_ref(), Some(&7_u8));
        assert_eq!(unsafe { *jit.lookup("cleaned").unwrap().cast::<i64>() }, 1);
    });
}

#[test]
fn sections_of_one_name_lie_together() {
    at_each_level(|jit| {
        let first = "@a = global i64 1, section \"items\"
            @__start_items = external global i8  @__stop_items = external global i8
            define i64 @size() {
              %start = ptrtoint ptr @__start_items to i64
              %stop = ptrtoint ptr @__stop_items to i64
              %r = sub i64 %stop, %start
              ret i64 %r
            }";
        let second = "@other = global i64 7  @b = global i64 2, section \"items\"";
        unsafe { jit.link([first, second].map(|text| jit.compile(text.as_bytes()).unwrap())) }.unwrap();
        assert_eq!(call(&jit, "size"), 16);
        let contents: Vec<&[u8]> = jit.sections("items").into_iter().map(|it| unsafe { &*it }).collect();
        assert_eq!(contents, [1_i64.to_le_bytes(), 2_i64.to_le_bytes()]);
    });
}
