//! Where a function's arguments and result are passed.

use crate::codegen::context::Context;
use crate::codegen::convention::{Assignment, Part, Place, Via};
use crate::error::Result;
use crate::ir::Parameter;

pub struct Passing {
    pub ty: String,
    /// One for each part.
    pub places: Vec<String>,
}

pub fn describe(context: &Context) -> Result<(Vec<Passing>, Option<Passing>)> {
    let (signature, types) = (&context.header.signature, &context.module.types);
    let deal = |parameters: &[Parameter], result: Parameter| -> Result<(Assignment, Assignment, bool)> {
        let (mut arguments, mut results) = (Assignment::default(), Assignment::default());
        (arguments.vector_bits, results.vector_bits) = (context.vector_bits(), context.vector_bits());
        let dealt = (&mut arguments, &mut results);
        let is_in_memory = context.convention.assign(types, (parameters, result), signature.variadic, dealt)?;
        Ok((arguments, results, is_in_memory))
    };
    let (all, results, is_in_memory) = deal(&signature.parameters, signature.result)?;

    let place = |part: &Part| {
        let place = match part.place {
            Place::Register(register) => context.name_of(register),
            Place::Memory(offset) => format!("cfa+{offset}"),
            Place::ByValue { offset, size } => format!("{size} bytes copied to cfa+{offset}"),
            Place::FloatStack => "the x87 stack".to_owned(),
        };
        match part.via {
            Via::Value | Via::Integer => place,
            Via::Both(integer) => format!("{place} and {}", context.name_of(integer)),
            Via::Reference | Via::Copy { .. } => format!("a copy that {place} points to"),
            Via::Error => format!("what it points to in {place}, in and out"),
        }
    };
    let mut places =
        all.parts.iter().enumerate().map(|(index, part)| match all.homes.binary_search_by_key(&index, |home| home.0) {
            Ok(home) => format!("{} (spilled to cfa+{})", place(part), all.homes[home].1),
            Err(_) => place(part),
        });
    let result_places: Vec<String> = match is_in_memory {
        true => places.by_ref().take(1).map(|pointer| format!("the memory that {pointer} points to")).collect(),
        false => results.parts.iter().map(place).collect(),
    };
    let mut arguments: Vec<Passing> = Vec::new();
    for parameter in &signature.parameters {
        let (alone, ..) = deal(&[*parameter], Parameter::default())?;
        let places = places.by_ref().take(alone.parts.len()).collect();
        arguments.push(Passing { ty: types.name(parameter.ty).to_string(), places });
    }
    let result = Passing { ty: types.name(signature.result.ty).to_string(), places: result_places };
    Ok((arguments, Some(result).filter(|result| !result.places.is_empty())))
}
