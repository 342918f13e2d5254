//! What Pebble's code calls: the C library to print, C++'s to throw, and a collector to allocate.

use objwright::Error;
use objwright::build::{Attribute, Block, FunctionBuilder, Handler, Linkage, Module, Signature, Symbol, Type, Value};

/// A list's cell is one of the collector's objects: its header, the rest of the list, and a number.
pub const REST: i64 = 16;
pub const FIRST: i64 = 24;

#[derive(Clone, Copy)]
pub struct Runtime {
    pub printf: Symbol,
    allocate: Symbol,
    allocate_exception: Symbol,
    throw: Symbol,
    begin_catch: Symbol,
    end_catch: Symbol,
    /// What C++ knows a thrown `long` by.
    number_type: Symbol,
}

impl Runtime {
    /// A program that uses no lists or exceptions needs none of their symbols when it is linked.
    pub fn declare(module: &mut Module) -> Result<Runtime, Error> {
        let number_type = module.declare_global("_ZTIl", Linkage::External, Type::POINTER)?;
        let mut declare =
            |name: &str, signature: Signature| module.declare_function(name, Linkage::External, signature);
        let quiet =
            |parameters: &[Type], result: Type| Signature::new(parameters, result).attribute(Attribute::NoUnwind);
        Ok(Runtime {
            printf: declare("printf", quiet(&[Type::POINTER], Type::I32).variadic())?,
            allocate: declare("allocate", quiet(&[Type::U32, Type::U32], Type::REFERENCE))?,
            allocate_exception: declare("__cxa_allocate_exception", quiet(&[Type::U64], Type::POINTER))?,
            throw: declare(
                "__cxa_throw",
                Signature::new(&[Type::POINTER; 3], Type::VOID).attribute(Attribute::NoReturn),
            )?,
            begin_catch: declare("__cxa_begin_catch", quiet(&[Type::POINTER], Type::POINTER))?,
            end_catch: declare("__cxa_end_catch", quiet(&[], Type::VOID))?,
            number_type,
        })
    }

    /// The collector may move `rest` during the call. Nothing here needs to know.
    pub fn cell(self, f: &mut FunctionBuilder, first: Value, rest: Value) -> Value {
        let [words, references] = [2, 1].map(|count| f.integer(Type::U32, count));
        let cell = f.call(self.allocate, &[words, references]);
        for (value, offset) in [(first, FIRST), (rest, REST)] {
            let field = f.offset(cell, offset);
            f.store(value, field);
        }
        cell
    }

    pub fn throw(self, f: &mut FunctionBuilder, number: Value) {
        let (size, ty, no_destructor) =
            (f.integer(Type::U64, 8), f.address(self.number_type), f.constant(Type::POINTER, 0));
        let object = f.call(self.allocate_exception, &[size]);
        f.store(number, object);
        f.call(self.throw, &[object, ty, no_destructor]);
        f.unreachable();
    }

    /// Makes `pad` the current block, and gives the number that was thrown.
    pub fn catch(self, f: &mut FunctionBuilder, pad: Block) -> Value {
        f.switch_to(pad);
        let exception = f.landing_pad(&Handler::new().catch(self.number_type));
        let object = f.call(self.begin_catch, &[exception.object]);
        let number = f.load(Type::I64, object);
        f.call(self.end_catch, &[]);
        number
    }
}
