//! Where a function's arguments and result travel.

use crate::context::Context;
use crate::convention::{Assignment, Part, Place};
use crate::error::Result;

pub struct Travel {
    pub ty: String,
    /// One for each part.
    pub places: Vec<String>,
}

pub fn describe(context: &Context) -> Result<(Vec<Travel>, Option<Travel>)> {
    let (signature, types) = (&context.header.signature, &context.module.types);
    let convention = context.machine().convention(signature.convention)?;
    let (mut results, mut all, mut alone) = (Assignment::default(), Assignment::default(), Assignment::default());
    let is_in_memory = results.assign_result(convention, types, signature.result);
    all.assign_arguments(convention, types, &signature.parameters, is_in_memory)?;

    let place = |part: &Part| match part.place {
        Place::Register(register) => register.name(context.architecture),
        Place::Memory(offset) => format!("cfa+{offset}"),
        Place::ByValue { offset, size } => format!("{size} bytes copied to cfa+{offset}"),
        Place::FloatStack => "the x87 stack".to_owned(),
    };
    let mut places = all.parts.iter().map(place);
    let result_places: Vec<String> = match is_in_memory {
        true => places.by_ref().take(1).map(|pointer| format!("the memory that {pointer} points to")).collect(),
        false => results.parts.iter().map(place).collect(),
    };
    let mut arguments: Vec<Travel> = Vec::new();
    for parameter in &signature.parameters {
        alone.assign_arguments(convention, types, &[*parameter], false)?;
        let places = places.by_ref().take(alone.parts.len()).collect();
        arguments.push(Travel { ty: types.name(parameter.ty).to_string(), places });
    }
    let result = Travel { ty: types.name(signature.result.ty).to_string(), places: result_places };
    Ok((arguments, Some(result).filter(|result| !result.places.is_empty())))
}
