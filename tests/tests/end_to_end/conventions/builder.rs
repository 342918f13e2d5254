//! Conventions through the builder, and as `explain` shows them.

use std::fs;

use objwright::build::{Binary, Convention, Data, Linkage, Module, Record, Role, Signature, Type};
use objwright::{Architecture, Options};
use objwright_tests::{Run, Target, objwright};

use super::runtime::run_with_runtime;
use super::{compile, link_and_run};

fn new_module(target: Target) -> Module {
    Module::new(Architecture::from_triple(&target.triple()).unwrap())
}

/// The example in Go's `abi-internal.md`.
#[test]
fn the_worked_example_has_its_places() {
    let folder = tempfile::tempdir().unwrap();
    let result = "{ { i64, [2 x i64] }, { ptr, i64 } }";
    let text = format!(
        "define cc 900 {result} @F(i8 %a1, [2 x i64] %a2, i8 %a3) {{ ret {result} zeroinitializer }}
        define cc 900 void @caller() {{ call cc 900 {result} @F(i8 1, [2 x i64] zeroinitializer, i8 3)\nret void }}"
    );
    fs::write(folder.path().join("example.ll"), text).unwrap();
    // On AArch64 the area starts after the word for the caller's return address.
    for (target, [first, second], start) in [(Target::X86_64, ["rax", "rbx"], 0), (Target::AArch64, ["x0", "x1"], 8)] {
        let arguments = ["explain", "-O1", "--json", "--target", &target.triple(), "example.ll"];
        let report = objwright().current_dir(&folder).args(arguments).succeeds();
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        let [callee, caller] = [0, 1].map(|index| &report["functions"][index]);
        let at = |offset: u32| format!("cfa+{}", start + offset);
        let spilled = |register: &str, offset: u32| format!("{register} (spilled to {})", at(offset));
        let places: Vec<_> = callee["arguments"].as_array().unwrap().iter().map(|it| it["places"].clone()).collect();
        assert_eq!(
            serde_json::json!(places),
            serde_json::json!([[spilled(first, 40)], [at(0), at(8)], [spilled(second, 41)]])
        );
        assert_eq!(callee["result"]["places"], serde_json::json!([at(16), at(24), at(32), first, second]));
        let mut regions = caller["frame"]["regions"].as_array().unwrap().iter();
        assert_eq!(regions.find(|it| it["kind"] == "outgoing arguments").unwrap()["size"], start + 48);
    }
}

#[test]
fn every_convention_can_be_built() {
    use Convention as C;
    let shared = [C::C, C::FAST, C::GHC, C::WEBKIT_JS, C::PRESERVE_MOST, C::PRESERVE_ALL, C::PRESERVE_NONE, C::SWIFT];
    let shared = [&shared[..], &[C::CXX_FAST_TLS, C::TAIL, C::SWIFT_TAIL, C::CFGUARD_CHECK, C::WIN64]].concat();
    for (target, own) in
        [(Target::X86_64, &[C::COLD, C::HIPE, C::X86_64_SYSV][..]), (Target::AArch64, &[C::AARCH64_VECTOR])]
    {
        let mut module = new_module(target);
        module.set_hipe_literal("AMD64_LEAF_WORDS", 24);
        module.set_hipe_literal("P_NSP_LIMIT", 152);
        let doubler = |(index, &convention): (usize, &Convention)| {
            let signature = Signature::new(&[Type::I64], Type::I64).convention(convention);
            let symbol = module.declare_function(&format!("double{index}"), Linkage::External, signature).unwrap();
            let mut f = module.define_function(symbol).unwrap();
            let number = f.parameter(0);
            let twice = f.binary(Binary::Add, number, number);
            f.ret(twice);
            f.finish().map(|()| symbol).unwrap()
        };
        let doublers: Vec<_> = shared.iter().chain(own).enumerate().map(doubler).collect();
        let printf = Signature::new(&[Type::POINTER], Type::I32).variadic();
        let printf = module.declare_function("printf", Linkage::External, printf).unwrap();
        let main = module.declare_function("main", Linkage::External, Signature::new(&[], Type::I32)).unwrap();
        let format = module.add_string("%ld").unwrap();
        let mut f = module.define_function(main).unwrap();
        let (format, zero, one) = (f.address(format), f.integer(Type::I32, 0), f.integer(Type::I64, 1));
        let power = doublers.iter().fold(one, |number, &doubler| f.call(doubler, &[number]));
        f.call(printf, &[format, power]);
        f.ret(zero);
        f.finish().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let object = folder.path().join("built.o");
        fs::write(&object, objwright::compile_module(&module, &Options::default()).unwrap().object).unwrap();
        assert_eq!(link_and_run(target, folder.path(), &[object]), (1u64 << doublers.len()).to_string());
    }
}

/// A task whose closure holds 42. It puts that in a local, and the local's address in a struct, before the stack moves.
fn task_module(target: Target) -> Result<Module, objwright::Error> {
    let mut module = new_module(target);
    let mut declare = |name: &str, parameters: &[Type], with: fn(Signature) -> Signature| {
        module.declare_function(name, Linkage::External, with(Signature::new(parameters, Type::VOID)))
    };
    let task = declare("task", &[Type::POINTER], |it| it.convention(Convention::GO).role(0, Role::Closure))?;
    let through = declare("through", &[], |it| it.convention(Convention::GO))?;
    let large = declare("large", &[], |it| it.convention(Convention::GO_ABI0))?;
    let (spawn, run) = (declare("spawn", &[Type::POINTER], |it| it)?, declare("run_tasks", &[], |it| it)?);
    let printf = declare("printf", &[Type::POINTER], Signature::variadic)?;
    let main = module.declare_function("main", Linkage::External, Signature::new(&[], Type::I32))?;
    let holder = module.record_type(Record::structure("holder").field("tag", Type::U8).field("to", Type::POINTER))?;
    let (pair, page) = (module.array_type(Type::U64, 2)?, module.array_type(Type::U8, 5000)?);
    let (closure, format) = (module.declare_global("closure", Linkage::External, pair)?, module.add_string("%ld")?);
    module.define_global(closure, Data::bytes(&(42u128 << 64).to_le_bytes()).address(0, task, 0))?;

    let mut f = module.define_function(task)?;
    let (own, local, held, format) = (f.parameter(0), f.allocate(Type::U64), f.allocate(holder), f.address(format));
    let (captured, field) = (f.offset(own, 8), f.field(holder, held, 1));
    let number = f.load(Type::U64, captured);
    f.store(number, local);
    f.store(local, field);
    f.call(through, &[]);
    let moved = f.load(Type::POINTER, field);
    let number = f.load(Type::U64, moved);
    f.call(printf, &[format, number]);
    f.ret_void();
    f.finish()?;

    let mut f = module.define_function(through)?;
    f.set_nosplit();
    f.call(large, &[]);
    f.ret_void();
    f.finish()?;

    let mut f = module.define_function(large)?;
    let (room, nothing) = (f.allocate(page), f.constant(Type::U8, 0));
    f.store(nothing, room);
    let empty = f.module().add_string("")?;
    let empty = f.address(empty);
    f.call(printf, &[empty, room]);
    f.ret_void();
    f.finish()?;

    let mut f = module.define_function(main)?;
    let (closure, zero) = (f.address(closure), f.integer(Type::I32, 0));
    f.call(spawn, &[closure]);
    f.call(run, &[]);
    f.ret(zero);
    f.finish().map(|()| module)
}

#[test]
fn built_go_functions_have_closures_and_pointer_maps() {
    for target in Target::ALL {
        let (module, folder) = (task_module(target).unwrap(), tempfile::tempdir().unwrap());
        let objects = [folder.path().join("built.o")];
        fs::write(&objects[0], objwright::compile_module(&module, &Options::default()).unwrap().object).unwrap();
        assert_eq!(run_with_runtime(target, folder.path(), &objects), "42");
        let checks = |name: &str| {
            objwright().args(["disasm", "--function", name]).args(&objects).succeeds().contains("morestack")
        };
        assert_eq!(["task", "through", "large"].map(checks), [true, false, true]);
        assert!(module.to_string().contains("@through() uwtable \"nosplit\""));
        compile(target, "-O0", &module.to_string(), &objects[0]);
        assert_eq!(run_with_runtime(target, folder.path(), &objects), "42");
    }
}

#[test]
fn a_go_local_cannot_hide_a_pointer_in_a_union() {
    let mut module = new_module(Target::X86_64);
    let either = module.record_type(Record::union("either").field("a", Type::U64).field("b", Type::POINTER)).unwrap();
    let signature = Signature::new(&[], Type::VOID).convention(Convention::GO);
    let symbol = module.declare_function("f", Linkage::External, signature).unwrap();
    let mut f = module.define_function(symbol).unwrap();
    f.allocate(either);
    f.ret_void();
    assert!(f.finish().unwrap_err().to_string().contains("a pointer in a union"));
}

#[test]
fn compiled_nosplit_chains_are_added_up() {
    let folder = tempfile::tempdir().unwrap();
    let link = |name: &str, callee: &str, bytes: u32| {
        format!(
            "declare cc 900 void @{callee}(ptr)\ndefine cc 900 void @{name}(ptr %given) \"nosplit\" {{
            %room = alloca [{bytes} x i8]\ncall cc 900 void @{callee}(ptr %room)\nret void }}"
        )
    };
    for target in Target::ALL {
        let objects = ["top.o", "bottom.o"].map(|name| folder.path().join(name));
        let verdict = |callee: &str, bytes: u32| {
            compile(target, "-O2", &link("top", "bottom", 400), &objects[0]);
            compile(target, "-O2", &link("bottom", callee, bytes), &objects[1]);
            let output = objwright().arg("check").args(&objects).finish();
            (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
        };
        assert!(verdict("checked", 300).0);
        let (passes, report) = verdict("checked", 400);
        assert!(!passes && report.contains("the limit is 792: top (") && report.contains("-> bottom ("), "{report}");
        let (passes, report) = verdict("top", 8);
        assert!(!passes && report.contains("recurse: top -> bottom -> top"), "{report}");
    }
}
