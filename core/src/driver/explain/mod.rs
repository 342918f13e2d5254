//! Why a function's code is as it is, as plain data.
//!
//! The function goes through the real pipeline, and a `Recorder` looks at what each pass leaves. Everything that
//! concerns one value refers to it by its index in `Explanation::values`.

mod code;
mod frame;
mod graph;
mod passing;
mod ranges;
mod values;

pub use code::CodeLine;
pub use frame::{FrameTable, Region};
pub use graph::{ColoringStep, Node, Round};
pub use passing::Passing;
pub use values::NamedValue;

use crate::codegen::context::Context;
use crate::driver::Input;
use crate::driver::{Leaves, Memory, Worker};
use crate::error::Result;

use crate::ir::{FunctionId, Module};
use crate::options::Options;
use crate::statistics::Statistics;
use values::Values;

#[derive(Default)]
pub struct Explanation {
    pub name: String,
    pub convention: String,
    pub arguments: Vec<Passing>,
    pub result: Option<Passing>,
    pub frame: FrameTable,
    /// For each class, the most values that are live at once before allocation, those with recipes apart.
    pub pressure: [usize; 2],
    /// For each class, how many registers the allocator could choose from.
    pub registers: [usize; 2],
    pub statistics: Statistics,
    pub values: Vec<NamedValue>,
    /// Empty after a linear scan.
    pub rounds: Vec<Round>,
    /// The input, then what each pass that changed something left. Empty unless asked for, as is `code`.
    pub listings: Vec<(&'static str, String)>,
    pub code: Vec<CodeLine>,
}

struct Recorder {
    explanation: Explanation,
    values: Values,
    has_listings: bool,
    /// The slots from this one on are the allocator's.
    first_spill_slot: usize,
    /// The values that the machine instructions from each offset on name.
    operands: Vec<(u32, Vec<usize>)>,
}

pub fn explain(
    module: &Module,
    source: &Input,
    id: FunctionId,
    options: &Options,
    has_listings: bool,
) -> Result<Explanation> {
    let context = &Context::new(module, options, crate::target::backend_of(module.target).machine, id)?;
    let name = module.symbols[context.header.symbol].display_name().into_owned();
    // Bitcode has no text to show, and so no names.
    let written = if let Input::Text(source) = source { Some(&**source) } else { None };
    let text = String::from_utf8_lossy(written.map_or(&[], |source| source.function_text(id)));
    let values = written.map(|source| Values::named_in(&text, module, source, id)).transpose()?.unwrap_or_default();
    let listings = Vec::from_iter(has_listings.then(|| ("input", format!("@{}{text}", name.escape_debug()))));
    let explanation = Explanation { name, listings, ..Explanation::default() };
    let mut recorder = Recorder { explanation, values, has_listings, first_spill_slot: 0, operands: Vec::new() };
    let mut observer = |context: &Context, pass: &'static str, leaves: Leaves, memory: &Memory| {
        recorder.after(context, pass, leaves, memory)
    };
    let compiled = Worker::new(module, source, options).observed_by(&mut observer).compile(id)?;

    let Recorder { mut explanation, values, operands, .. } = recorder;
    explanation.convention = context.header.signature.convention.to_string();
    (explanation.arguments, explanation.result) = passing::describe(context)?;
    explanation.values = values.list;
    if has_listings {
        explanation.code = code::list(context, &compiled, operands);
    }
    Ok(explanation)
}

impl Recorder {
    fn after(&mut self, context: &Context, pass: &'static str, leaves: Leaves, memory: &Memory) {
        let Recorder { explanation, values, .. } = self;
        if self.has_listings
            && let Some(listing) = memory.listing(context, leaves)
            && explanation.listings.last().is_none_or(|(_, last)| *last != listing)
        {
            explanation.listings.push((pass, listing));
        }
        match pass {
            "select" => {
                values.add_registers(memory);
                explanation.pressure = ranges::measure(&memory.machine, values);
                self.first_spill_slot = memory.machine.slots.len();
            }
            "allocate" => {
                values.add_locations(context, &memory.machine, self.first_spill_slot);
                explanation.registers = memory.allocatable.order.each_ref().map(Vec::len);
                explanation.statistics = memory.statistics.clone();
                let rounds = memory.allocate.trace.iter().flatten();
                explanation.rounds = rounds.map(|round| Round::new(context, round, values)).collect();
            }
            "encode" => {
                explanation.frame = FrameTable::new(context, memory, values, self.first_spill_slot);
                self.operands = code::operands(memory, values);
            }
            _ => {}
        }
    }
}
