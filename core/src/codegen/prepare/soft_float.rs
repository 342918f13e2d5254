//! Floats on a machine whose float registers are turned off: each becomes the integer of its size, in signatures too,
//! and the compiler's runtime does the arithmetic.
//!
//! Requires legal operations. Leaves `fp128` and vectors as they are, for selection to refuse.

use crate::codegen::context::{Capabilities, Context};
use crate::error::Result;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::rewrite;
use crate::ir::{
    Cursor, FloatPredicate, Function, FunctionHeader, Instruction, Opcode, Parameter, Predicate, Shape, Type, Types,
    Value,
};
use rustc_hash::FxHashMap;

/// The function's header as it is once this pass has run, if the pass changes it.
pub fn softened_header(context: &Context) -> Result<Option<FunctionHeader>> {
    if !context.can(Capabilities::SOFT_FLOAT) {
        return Ok(None);
    }
    let (mut header, mut softener) = (context.header.clone(), Softener::new(context));
    for parameter in header.signature.parameters.iter_mut().chain([&mut header.signature.result]) {
        parameter.ty = softener.soften(parameter.ty)?;
    }
    Ok(Some(header))
}

pub fn run(context: &Context, function: &mut Function, _: &mut ControlFlow, _: &mut super::Scratch) -> Result<()> {
    use Opcode::*;
    if !context.can(Capabilities::SOFT_FLOAT) {
        return Ok(());
    }
    let computes = |function: &Function, value: Value| {
        let instruction = &function[value];
        let is_soft = |ty: Type| ty == Type::FLOAT || ty == Type::DOUBLE;
        match instruction.opcode {
            FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | FloatAbsolute | SquareRoot => {
                is_soft(instruction.ty)
            }
            SignedToFloat => is_soft(instruction.ty),
            FloatCompare | FloatToSigned => is_soft(function[instruction.operand()].ty),
            FloatExtend | FloatTruncate => is_soft(instruction.ty) && is_soft(function[instruction.operand()].ty),
            _ => false,
        }
    };
    let mut replacements: Vec<(Value, Value)> = Vec::new();
    for block in function.blocks.ids() {
        rewrite(function, block, computes, |cursor, value| {
            replacements.push((value, expand(context, cursor, cursor.function[value])))
        });
    }
    replacements.into_iter().for_each(|(old, new)| function.replace(old, new));
    function.resolve_aliases();

    let mut softener = Softener::new(context);
    let values = function.values.iter_mut().map(|instruction| &mut instruction.ty);
    let arguments = function.arguments.iter_mut().map(|argument| &mut argument.ty);
    for ty in values.chain(arguments).chain(function.calls.iter_mut().map(|call| &mut call.result.ty)) {
        *ty = softener.soften(*ty)?;
    }
    Ok(())
}

struct Softener<'a> {
    types: &'a Types,
    /// Nested structs may repeat exponentially.
    aggregates: FxHashMap<Type, Type>,
}

impl<'a> Softener<'a> {
    fn new(context: &Context<'a>) -> Softener<'a> {
        Softener { types: &context.module.types, aggregates: FxHashMap::default() }
    }

    fn soften(&mut self, ty: Type) -> Result<Type> {
        if !ty.is_aggregate() {
            return Ok(if ty.is_float() && !ty.is_vector() && ty.bits() <= 64 { Type::integer(ty.bits()) } else { ty });
        }
        if let Some(&known) = self.aggregates.get(&ty) {
            return Ok(known);
        }
        let shape = match self.types.aggregate(ty).shape {
            Shape::Array { element, length } => Shape::Array { element: self.soften(element)?, length },
            Shape::Struct { ref fields, packed } => {
                Shape::Struct { fields: fields.iter().map(|&field| self.soften(field)).collect::<Result<_>>()?, packed }
            }
        };
        let softened = self.types.intern(shape)?;
        self.aggregates.insert(ty, softened);
        Ok(softened)
    }
}

/// The two letters by which the runtime names a type.
fn mode(ty: Type) -> &'static str {
    match ty {
        Type::FLOAT => "sf",
        Type::DOUBLE => "df",
        Type::I32 => "si",
        _ => "di",
    }
}

fn call(context: &Context, cursor: &mut Cursor, name: &str, result: Type, arguments: &[Value]) -> Value {
    let parameters: Vec<Parameter> =
        arguments.iter().map(|&argument| Parameter::new(cursor.type_of(argument))).collect();
    let call = cursor.runtime_call(context.runtime_function(name), Parameter::new(result), parameters, arguments);
    cursor.add(call)
}

fn expand(context: &Context, cursor: &mut Cursor, instruction: Instruction) -> Value {
    use Opcode::*;
    let (ty, operands) = (instruction.ty, cursor.function.operands_of(&instruction).to_vec());
    let (from, to) = (mode(cursor.type_of(operands[0])), mode(ty));
    let name = match instruction.opcode {
        FloatCompare => return compare(context, cursor, instruction.float_predicate(), instruction.pair()),
        FloatNegate | FloatAbsolute => {
            let (bits, sign) = (cursor.cast(Bitcast, operands[0], Type::integer(ty.bits())), 1 << (ty.bits() - 1));
            let (opcode, mask) = if instruction.opcode == FloatNegate { (Xor, sign) } else { (And, sign - 1) };
            let changed = cursor.binary_with(opcode, bits, mask);
            return cursor.cast(Bitcast, changed, ty);
        }
        FloatAdd => format!("__add{to}3"),
        FloatSubtract => format!("__sub{to}3"),
        FloatMultiply => format!("__mul{to}3"),
        FloatDivide => format!("__div{to}3"),
        FloatExtend => format!("__extend{from}{to}2"),
        FloatTruncate => format!("__trunc{from}{to}2"),
        FloatToSigned => format!("__fix{from}{to}"),
        SignedToFloat => format!("__float{from}{to}"),
        _ => if ty == Type::FLOAT { "sqrtf" } else { "sqrt" }.to_owned(),
    };
    call(context, cursor, &name, ty, &operands)
}

fn compare(context: &Context, cursor: &mut Cursor, predicate: FloatPredicate, operands: [Value; 2]) -> Value {
    use FloatPredicate::*;
    // Each routine answers for unordered operands so that its own relation does not hold.
    let (name, test) = match predicate {
        OrderedEqual => ("eq", Predicate::Equal),
        UnorderedNotEqual => ("ne", Predicate::NotEqual),
        OrderedGreater => ("gt", Predicate::SignedGreater),
        UnorderedLessEqual => ("gt", Predicate::SignedLessEqual),
        OrderedGreaterEqual => ("ge", Predicate::SignedGreaterEqual),
        UnorderedLess => ("ge", Predicate::SignedLess),
        OrderedLess => ("lt", Predicate::SignedLess),
        UnorderedGreaterEqual => ("lt", Predicate::SignedGreaterEqual),
        OrderedLessEqual => ("le", Predicate::SignedLessEqual),
        UnorderedGreater => ("le", Predicate::SignedGreater),
        Ordered => ("unord", Predicate::Equal),
        Unordered => ("unord", Predicate::NotEqual),
        False | True => return cursor.constant(Type::I1, (predicate == True).into()),
        OrderedNotEqual | UnorderedEqual => {
            let (parts, opcode) = match predicate {
                OrderedNotEqual => ([Ordered, UnorderedNotEqual], Opcode::And),
                _ => ([Unordered, OrderedEqual], Opcode::Or),
            };
            let [first, second] = parts.map(|part| compare(context, cursor, part, operands));
            return cursor.binary(opcode, first, second);
        }
    };
    let order = call(context, cursor, &format!("__{name}{}2", mode(cursor.type_of(operands[0]))), Type::I32, &operands);
    cursor.compare_with(test, order, 0)
}
