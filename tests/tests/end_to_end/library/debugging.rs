//! What gdb shows of a built module.

use std::fs;

use objwright::OptLevel;
use objwright::build::{Binary, Data, Linkage, Module, Record, Signature, Type};
use objwright_tests::{Run, Target, debug};

use super::{new_module, options};

/// Its blocks are filled out of order, and its two `x`s lie in two files.
fn program(target: Target) -> Module {
    let mut module = new_module(target);
    let other = module.add_source("/source", "other.toy");
    let (link, text) = (module.pointer_type(Type::VOID).unwrap(), module.pointer_type(Type::CHAR).unwrap());
    let colour = module.enum_type("colour", Type::I8, &[("red", -1), ("green", 2)]).unwrap();
    let shape = module.tagged_union_type("shape", Type::U8, &[("point", Type::VOID), ("circle", Type::I64)]).unwrap();
    let node =
        Record::structure("node").field("next", link).field("name", text).field("colour", colour).field("shape", shape);
    let node = module.record_type(node).unwrap();
    module.set_pointee(link, node).unwrap();
    let (ring, name) =
        (module.declare_global("toy.ring", Linkage::External, node).unwrap(), module.add_string("first").unwrap());
    let mut bytes = [0; 40];
    (bytes[16], bytes[24], bytes[32]) = (0xff, 1, 9);
    module.define_global(ring, Data::bytes(&bytes).address(0, ring, 0).address(8, name, 0)).unwrap();
    module.name_global_in(ring, "ring", other, 1).unwrap();

    let putchar =
        module.declare_function("putchar", Linkage::External, Signature::new(&[Type::I32], Type::I32)).unwrap();
    let main = module.declare_function("main", Linkage::External, Signature::new(&[Type::I32], Type::I32)).unwrap();
    module.name_function(main, "start_here").unwrap();
    let mut f = module.define_function(main).unwrap();
    f.set_line(1, 0);
    let (outer, entry, last, main_file) =
        (f.named_parameter("x", 0), f.current_block(), f.block(), f.module().main_source());
    f.switch_to(last);
    f.set_line(4, 0);
    let value = f.get(outer);
    f.call(putchar, &[value]);
    f.ret(value);

    f.switch_to(entry);
    f.set_line(2, 0);
    let newline = f.integer(Type::I32, 10);
    f.call(putchar, &[newline]);
    f.set_file(other);
    f.enter_scope();
    f.set_line(20, 0);
    let (inner, old, more) = (f.named_variable("x", Type::I32), f.get(outer), f.integer(Type::I32, 64));
    let sum = f.binary(Binary::Add, old, more);
    f.set(inner, sum);
    f.set_line(21, 0);
    f.call(putchar, &[sum]);
    f.leave_scope();
    f.set_file(main_file);
    f.set_line(3, 0);
    f.jump(last);
    f.finish().unwrap();
    module
}

#[test]
fn gdb_shows_files_scopes_names_and_types() {
    for target in Target::ALL {
        let (folder, mut module) = (tempfile::tempdir().unwrap(), program(target));
        module.set_source("/source", "main.toy");
        super::llc_object(&module);
        fs::write(
            folder.path().join("toy.o"),
            objwright::compile_module(&module, &options(OptLevel::O0)).unwrap().object,
        )
        .unwrap();
        target.tool("gcc").current_dir(&folder).args(["toy.o", "-o", "toy"]).succeeds_quietly();
        let steps = [
            ("tbreak other.toy:21", "line 21."),
            ("continue", "start_here (x=1) at other.toy:21"),
            ("print x", "= 65\n"),
            ("advance main.toy:4", "main.toy:4"),
            ("print x", "= 1\n"),
            ("print ring.next->next->name", "\"first\""),
            ("print ring.colour", "= red\n"),
            ("print ring.shape", "{tag = circle, circle = 9}"),
        ];
        let answers = debug(target, &folder.path().join("toy"), &steps.map(|step| step.0));
        for ((command, expected), answer) in steps.iter().zip(&answers) {
            assert!(
                answer.contains(expected),
                "on {target:?}, `{command}` gave no `{expected}`:\n{}",
                answers.concat()
            );
        }
    }
}

#[test]
fn a_source_file_does_not_change_optimised_code() {
    let code = |module: &Module| {
        let (object, mut listing) =
            (objwright::compile_module(module, &options(OptLevel::O2)).unwrap().object, Vec::new());
        objwright::check::disassemble("built.o", &object, None, &mut listing).unwrap();
        String::from_utf8(listing).unwrap()
    };
    for target in Target::ALL {
        for mut module in [program(target), super::example::without_source(target, "collatz")] {
            let plain = code(&module);
            module.set_source("/source", "main.toy");
            assert_eq!(code(&module), plain);
        }
    }
}

#[test]
fn an_error_names_the_source_line() {
    let mut module = new_module(Target::X86_64);
    module.set_source("/source", "main.toy");
    let symbol = module.declare_function("f", Linkage::External, Signature::new(&[], Type::VOID)).unwrap();
    let mut f = module.define_function(symbol).unwrap();
    f.set_line(7, 3);
    f.assembly("no_such_instruction", "", &[], &[]);
    f.ret_void();
    f.finish().unwrap();
    let error = objwright::compile_module(&module, &options(OptLevel::O0)).unwrap_err();
    assert!(error.message().starts_with("main.toy:7:3: in function `f`, instruction 1 (`assembly`): "), "{error}");
}
