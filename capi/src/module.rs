//! Modules, with their types, symbols and data.

use std::ffi::c_char;
use std::sync::Mutex;

use objwright::Target;
use objwright::build::{
    Attribute, Convention, Data, Fact, Linkage, Module, Record, Role, Signature, SourceFile, Symbol, Type,
};

use crate::choices::Choice;
use crate::errors::{Failure, Status};
use crate::raw::{Handle, Out, string};
use crate::registry;
use crate::session::{Argument, Session, Shared, with_session, zipped};

functions! {
    /// A null triple means the host's.
    fn ow_module_new(triple: *const c_char, result: Out<Handle<Shared>>) -> Status {
        let result = unsafe { result.cleared() }?;
        let target = match triple.is_null() {
            true => Target::host().ok_or_else(|| Failure::misuse("the host is no target: give a triple"))?,
            false => Target::from_triple(unsafe { string(triple) }?)?,
        };
        *result = registry::insert(Mutex::new(Session::new(Module::new(target))));
        Ok(())
    }
    /// Frees every handle that the module gave, too.
    fn ow_module_free(module: Handle<Shared>) -> bool { registry::remove(module).map(|()| true) }
    /// The first failure of any call on the module.
    fn ow_module_check(module: Handle<Shared>) -> Status { with_session(module, |session| session.check()) }
    /// Starts the body of a declared function, in its entry block. A module has one open function at a time.
    fn ow_function_begin(module: Handle<Shared>, function: Handle<Symbol>) -> Status {
        with_session(module, |session| {
            session.attempt(|session| {
                let function = unsafe { Symbol::read(function, session) }?;
                session.begin(function)
            })
        })
    }
    /// Checks and defines the open function. Its values, blocks and variables become stale.
    fn ow_function_finish(module: Handle<Shared>) -> Status {
        with_session(module, |session| session.attempt(Session::finish))
    }
}

steps! {
    module = module;

    /// Equal types of one module have equal ids.
    fn ow_scalar_type(scalar: Choice<Type>) -> Type { let _ = module; scalar.member()? }
    fn ow_long_double_type() -> Type { module.long_double_type() }
    fn ow_vector_type(lane: Type, lanes: u32) -> Type { module.vector_type(lane, lanes)? }
    fn ow_array_type(element: Type, length: u64) -> Type { module.array_type(element, length)? }
    fn ow_complex_type(part: Type) -> Type { module.complex_type(part)? }
    fn ow_pointer_type(pointee: Type) -> Type { module.pointer_type(pointee)? }
    fn ow_reference_type(pointee: Type) -> Type { module.reference_type(pointee)? }
    fn ow_set_pointee(pointer: Type, pointee: Type) -> () { module.set_pointee(pointer, pointee)? }
    fn ow_enum_type(name: String, base: Type, names: Vec<String>, values: Vec<i64>) -> Type {
        let values = values.into_iter().map(i128::from).collect();
        module.enum_type(&name, base, &zipped(names.iter().map(String::as_str), values)?)?
    }
    fn ow_tagged_union_type(name: String, tag: Type, names: Vec<String>, payloads: Vec<Type>) -> Type {
        module.tagged_union_type(&name, tag, &zipped(names.iter().map(String::as_str), payloads)?)?
    }
    fn ow_record_type(record: Record) -> Type { module.record_type(record)? }
    fn ow_size_of(ty: Type) -> u64 { module.size_of(ty)? }
    fn ow_alignment_of(ty: Type) -> u64 { module.alignment_of(ty)? }
    fn ow_bit_offset_of(ty: Type, member: u64) -> u64 { module.bit_offset_of(ty, member)? }

    fn ow_declare_function(name: String, linkage: Linkage, signature: Signature) -> Symbol {
        module.declare_function(&name, linkage, signature)?
    }
    fn ow_declare_global(name: String, linkage: Linkage, ty: Type) -> Symbol { module.declare_global(&name, linkage, ty)? }
    fn ow_declare_thread_local(name: String, linkage: Linkage, ty: Type) -> Symbol {
        module.declare_thread_local(&name, linkage, ty)?
    }
    /// A null handle, and no failure, if there is none.
    fn ow_find_symbol(name: String) -> Option<Symbol> { module.symbol(&name) }
    fn ow_define_global(global: Symbol, data: Data) -> () { module.define_global(global, data)? }
    /// A constant with these bytes and a zero after them.
    fn ow_add_string(text: Vec<u8>) -> Symbol { module.add_string(text)? }
    fn ow_add_alias(name: String, linkage: Linkage, target: Symbol) -> Symbol { module.add_alias(&name, linkage, target)? }
    fn ow_define_by_resolver(function: Symbol, resolver: Symbol) -> () { module.define_by_resolver(function, resolver)? }
    fn ow_add_constructor(function: Symbol, priority: u16) -> () { module.add_constructor(function, priority)? }
    fn ow_add_destructor(function: Symbol, priority: u16) -> () { module.add_destructor(function, priority)? }
    fn ow_set_section(symbol: Symbol, section: String) -> () { module.set_section(symbol, &section)? }
    fn ow_set_alignment(symbol: Symbol, bytes: u64) -> () { module.set_alignment(symbol, bytes)? }
    fn ow_set_comdat(symbol: Symbol, group: String) -> () { module.set_comdat(symbol, &group)? }
    fn ow_retain(symbol: Symbol) -> () { module.retain(symbol)? }

    /// Turns debug information on.
    fn ow_set_source(directory: String, file: String) -> () { module.set_source(&directory, &file) }
    fn ow_main_source() -> SourceFile { module.main_source() }
    fn ow_add_source(directory: String, file: String) -> SourceFile { module.add_source(&directory, &file) }
    fn ow_name_function(function: Symbol, name: String) -> () { module.name_function(function, &name)? }
    fn ow_name_global(global: Symbol, name: String, file: SourceFile, line: u32) -> () {
        module.name_global_in(global, &name, file, line)?
    }
}

/// Descriptions that need nothing of the module. Each call gives a new handle, and leaves the old one as it was.
pub mod descriptions {
    use super::*;

    steps! {
        _module = module;

        fn ow_signature_new(parameters: Vec<Type>, result: Type) -> Signature { Signature::new(&parameters, result) }
        /// By LLVM's number.
        fn ow_signature_convention(signature: Signature, number: u32) -> Signature {
            signature.convention(Convention::from_number(number))
        }
        /// The list, usually empty, states the types of a call's first extra arguments.
        fn ow_signature_variadic(signature: Signature, arguments: Vec<Type>) -> Signature { signature.variadic_with(&arguments) }
        fn ow_signature_role(signature: Signature, parameter: u32, role: Role) -> Signature { signature.role(parameter as usize, role) }
        fn ow_signature_attribute(signature: Signature, attribute: Attribute) -> Signature { signature.attribute(attribute) }
        fn ow_signature_fact(signature: Signature, parameter: u32, fact: Fact) -> Signature { signature.fact(parameter as usize, fact) }
        fn ow_signature_result_fact(signature: Signature, fact: Fact) -> Signature { signature.result_fact(fact) }

        /// A struct or union. `bits` is empty, or has each field's width: -1 for one that is no bit-field.
        fn ow_record_new(name: String, is_union: bool, names: Vec<String>, types: Vec<Type>, bits: Vec<i64>) -> Record {
            let bits = if bits.is_empty() { vec![-1; names.len()] } else { bits };
            let mut record = if is_union { Record::union(&name) } else { Record::structure(&name) };
            for ((name, ty), bits) in zipped(zipped(names.iter(), types)?.into_iter(), bits)? {
                record = match bits {
                    -1 => record.field(name, ty),
                    _ => record.bit_field(name, ty, u32::try_from(bits).unwrap_or(u32::MAX)),
                };
            }
            record
        }
        fn ow_record_packed(record: Record) -> Record { record.packed() }
        fn ow_record_aligned(record: Record, bytes: u64) -> Record { record.aligned(bytes) }

        /// The leading bytes of a variable; the rest are zero.
        fn ow_data_new(bytes: Vec<u8>) -> Data { Data::bytes(&bytes) }
        /// Puts the address of each symbol, plus its addend, at its offset.
        fn ow_data_addresses(data: Data, offsets: Vec<u64>, symbols: Vec<Symbol>, addends: Vec<i64>) -> Data {
            let addresses = zipped(zipped(offsets.into_iter(), symbols)?.into_iter(), addends)?;
            addresses.into_iter().fold(data, |data, ((offset, symbol), addend)| data.address(offset, symbol, addend))
        }
        fn ow_data_constant(data: Data) -> Data { data.constant() }
    }
}
