//! The ABI matrix's signatures, called from built code into gcc's and from gcc's into built code.

use objwright::build::{FunctionBuilder, Linkage, Module, Record, Signature, Type, Value};
use objwright_tests::abi::{self, CType, Layout};
use objwright_tests::{Target, cached_compile};

use super::{llc_object, new_module, our_objects, run};

fn type_of(module: &mut Module, c_type: &CType) -> Type {
    let mut record = |mut record: Record, members: &[CType]| {
        for member in members {
            record = match member {
                CType::BitField { bits, .. } => record.bit_field("member", type_of(module, member), *bits),
                _ => record.field("member", type_of(module, member)),
            };
        }
        module.record_type(record).unwrap()
    };
    match c_type {
        CType::Struct { members, layout: Layout::Natural } => record(Record::structure("plain"), members),
        CType::Struct { members, layout: Layout::Packed } => record(Record::structure("packed").packed(), members),
        &CType::Struct { ref members, layout: Layout::Aligned(bytes) } => {
            record(Record::structure("aligned").aligned(bytes as u64), members)
        }
        CType::Union(members) => record(Record::union("union"), members),
        CType::Integer(name, _) | CType::Float(name) | CType::BitField { base: name, .. } => scalar(module, name),
        CType::Pointer => Type::POINTER,
        CType::Complex(part) => module.complex_type(scalar(module, part)).unwrap(),
        CType::Vector { lane, lanes } => {
            let lane = type_of(module, lane);
            module.vector_type(lane, *lanes as u32).unwrap()
        }
        CType::Array { element, length } => {
            let element = type_of(module, element);
            module.array_type(element, *length as u64).unwrap()
        }
    }
}

fn scalar(module: &Module, name: &str) -> Type {
    match name {
        "_Bool" => Type::BOOL,
        "signed char" => Type::I8,
        "unsigned char" => Type::U8,
        "short" => Type::I16,
        "unsigned short" => Type::U16,
        "int" | "unsigned" => Type::I32,
        "long long" | "unsigned long long" => Type::I64,
        "__int128" => Type::I128,
        "_Float16" => Type::F16,
        "float" => Type::F32,
        "double" => Type::F64,
        "long double" => module.long_double_type(),
        "quad" => Type::F128,
        _ => panic!("{name}"),
    }
}

fn is_in_memory(c_type: &CType) -> bool {
    matches!(c_type, CType::Struct { .. } | CType::Union(_) | CType::Complex(_))
}

/// The builder's `va_arg` takes only scalars and vectors.
fn has_callee(signature: &abi::Signature) -> bool {
    !signature.variadic.iter().any(is_in_memory)
}

fn fetch(f: &mut FunctionBuilder, (c_type, ty): (&CType, Type), address: Value) -> Value {
    if is_in_memory(c_type) { address } else { f.load(ty, address) }
}

fn put(f: &mut FunctionBuilder, (c_type, ty): (&CType, Type), value: Value, address: Value) {
    if is_in_memory(c_type) { f.copy(ty, address, value) } else { f.store(value, address) }
}

fn build(module: &mut Module, index: usize, c: &abi::Signature) {
    let arguments: Vec<(&CType, Type)> =
        c.parameters.iter().chain(&c.variadic).map(|c_type| (c_type, type_of(module, c_type))).collect();
    let result = c.result.as_ref().map(|c_type| (c_type, type_of(module, c_type)));
    let types: Vec<Type> = arguments.iter().map(|argument| argument.1).collect();
    let (named, extra) = types.split_at(c.parameters.len());
    let plain = Signature::new(named, result.map_or(Type::VOID, |result| result.1));
    let signature = if extra.is_empty() { plain } else { plain.variadic_with(extra) };
    let through_memory = Signature::new(&[Type::POINTER; 2], Type::VOID);
    let [callee, built_callee, inspect, built_caller] = [
        ("callee", &signature),
        ("built_callee", &signature),
        ("inspect", &through_memory),
        ("built_caller", &through_memory),
    ]
    .map(|(name, signature)| {
        module.declare_function(&format!("{name}_{index}"), Linkage::External, signature.clone()).unwrap()
    });

    let mut f = module.define_function(built_caller).unwrap();
    let (out, addresses, callee) = (f.parameter(0), f.parameter(1), f.address(callee));
    let mut values: Vec<Value> = Vec::new();
    for (position, &argument) in (0..).zip(&arguments) {
        let entry = f.offset(addresses, 8 * position);
        let address = f.load(Type::POINTER, entry);
        values.push(fetch(&mut f, argument, address));
    }
    let value = f.call_indirect(&signature, callee, &values);
    result.into_iter().for_each(|result| put(&mut f, result, value, out));
    f.ret_void();
    f.finish().unwrap();

    if has_callee(c) {
        let table = module.array_type(Type::POINTER, arguments.len() as u64).unwrap();
        let mut f = module.define_function(built_callee).unwrap();
        let (addresses, list) = (f.allocate(table), (!extra.is_empty()).then(|| f.variadic_start()));
        for (position, &argument) in arguments.iter().enumerate() {
            let value = if position < named.len() {
                f.parameter(position)
            } else {
                f.variadic_argument(list.unwrap(), argument.1)
            };
            let (copy, entry) = (f.allocate(argument.1), f.field(table, addresses, position as u64));
            put(&mut f, argument, value, copy);
            f.store(copy, entry);
        }
        let out = f.allocate(result.map_or(Type::I32, |result| result.1));
        f.call(inspect, &[out, addresses]);
        match result.map(|result| fetch(&mut f, result, out)) {
            Some(value) => f.ret(value),
            None => f.ret_void(),
        }
        f.finish().unwrap();
    }
}

fn check(target: Target) {
    let seed = std::env::var("ABI_SEED").map_or(1, |seed| seed.parse().expect("ABI_SEED is a number"));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut signatures = abi::fixed_signatures();
    signatures.extend((0..150).map(|_| abi::random_signature(&mut random)));
    signatures.retain(|signature| target != Target::Windows || signature.suits_windows());
    let mut gcc = target.tool("gcc");
    gcc.args(["-c", "-w", "-Wno-psabi"]);
    let peer = cached_compile("library.o", gcc, "library.c", &abi::library_source(&signatures, has_callee));

    let mut module = new_module(target);
    signatures.iter().enumerate().for_each(|(index, signature)| build(&mut module, index, signature));
    for object in our_objects(&module) {
        let report = run(target, &object, &[&peer]);
        let first = report.split([' ', ':']).nth(1).map(|index| &signatures[index.parse::<usize>().unwrap()]);
        assert!(report.is_empty(), "{report}{first:?}");
    }
}

#[test]
fn agrees_with_gcc_on_x86_64() {
    check(Target::X86_64);
}

#[test]
fn agrees_with_gcc_on_aarch64() {
    check(Target::AArch64);
}

#[test]
fn agrees_with_gcc_on_windows() {
    check(Target::Windows);
}

/// llc's code is not run, since it places an `i128` otherwise than gcc.
#[test]
fn llc_accepts_the_text() {
    for target in Target::ALL {
        let mut module = new_module(target);
        abi::fixed_signatures().iter().enumerate().for_each(|(index, signature)| build(&mut module, index, signature));
        assert!(llc_object(&module).starts_with(b"\x7fELF"));
    }
}
