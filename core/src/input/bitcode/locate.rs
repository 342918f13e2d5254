//! Says in words where an error lies, since a position in bits means nothing to a reader.

use super::Source;
use super::body::instruction_name;
use super::stream::{Extent, Record};
use crate::error::{Error, Position};
use crate::input::construct::printable;

/// The instructions of the function that was named last, so that many warnings take one walk.
#[derive(Default)]
struct Listing {
    start: Position,
    instructions: Vec<(Position, &'static str)>,
}

impl Source<'_> {
    /// Names the function and the instruction in the message, and takes the position out.
    pub fn locate(&self, mut error: Error) -> Error {
        self.locate_all(std::slice::from_mut(&mut error));
        error
    }

    pub fn locate_all(&self, errors: &mut [Error]) {
        let mut listing = Listing::default();
        for error in errors {
            let mut positions = error.offset().into_iter().chain(error.note().map(|(_, position)| position));
            let message = match positions.find_map(|position| self.describe(position as Position, &mut listing)) {
                Some(place) => format!("{place}: {}", error.message()),
                None => error.message().to_owned(),
            };
            *error = Error::new(message).of_kind(error.kind());
        }
    }

    fn describe(&self, position: Position, listing: &mut Listing) -> Option<String> {
        let name = |number: usize| match self.globals[number].1 {
            [] => format!("the unnamed global {number}"),
            name => format!("`@{}`", printable(name)),
        };
        if let Ok(number) = self.globals.binary_search_by_key(&position, |global| global.0) {
            return Some(format!("in {}", name(number)));
        }
        let &(extent, number) = self.blocks.get(self.blocks.partition_point(|block| block.0.end <= position))?;
        if position < extent.start {
            return None;
        }
        if std::mem::replace(&mut listing.start, extent.start) != extent.start {
            listing.instructions = self.list_instructions(extent);
        }
        Some(match listing.instructions.binary_search_by_key(&position, |instruction| instruction.0) {
            Ok(index) => format!(
                "in {}, at instruction {} ({})",
                name(number as usize),
                index + 1,
                listing.instructions[index].1
            ),
            Err(_) => format!("in {}", name(number as usize)),
        })
    }

    /// As far as they can be read.
    fn list_instructions(&self, extent: Extent) -> Vec<(Position, &'static str)> {
        let (mut block, mut record, mut instructions) = (self.stream.open(extent), Record::default(), Vec::new());
        while block.next_record(&mut record) == Ok(true) {
            instructions.extend(instruction_name(record.code).map(|name| (record.position, name)));
        }
        instructions
    }
}
