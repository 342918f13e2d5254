//! Why a function's code is as it is, as plain data.
//!
//! The function goes through the real pipeline, and a `Recorder` looks at what each pass leaves. Everything that
//! concerns one value refers to it by its index in `Explanation::values`.

mod code;
mod frame;
mod graph;
mod lines;
mod listing;
mod passing;
mod ranges;
mod reasons;
mod remarks;
mod spills;
mod values;

pub use code::CodeLine;
pub use frame::{FrameTable, Region};
pub use graph::{ColoringStep, Node, Round};
pub use lines::LineIndex;
pub use listing::{Line, Mention};
pub use passing::Passing;
pub use reasons::Reason;
pub use remarks::Remark;
pub use spills::{SpillAction, SpillStep};
pub use values::NamedValue;

use crate::codegen::context::Context;
use crate::codegen::machine::MachineFunction;
use crate::driver::Input;
use crate::driver::{Leaves, Memory, Worker};
use crate::error::Result;

use crate::ir::{FunctionId, Module};
use crate::options::Options;
use crate::statistics::Statistics;
use listing::Lister;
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
    /// In the order of the code as selection left it.
    pub spill_steps: Vec<SpillStep>,
    /// In the order in which they ran. A pass that ran several times is here as often.
    pub passes: Vec<Pass>,
    /// The function as it was written, from its name on, if it was text. Empty unless listings are asked for, as is `code`.
    pub input: String,
    /// The line of the file on which `input` starts.
    pub first_line: u32,
    pub code: Vec<CodeLine>,
}

pub struct Pass {
    pub name: &'static str,
    pub remarks: Vec<Remark>,
    /// What it left, if listings are asked for and it changed anything.
    pub listing: Option<Vec<Line>>,
    pub leaves_machine_ir: bool,
}

struct Recorder<'a> {
    explanation: Explanation,
    values: Values,
    lines: &'a LineIndex,
    /// Present if listings are asked for.
    lister: Option<Lister>,
    /// How many of the worker's remarks belong to earlier passes.
    remarks_seen: usize,
    /// The function as selection left it, which the allocator's trace refers to.
    selected: MachineFunction,
    /// What the machine instruction at each offset of the code is.
    emitted: Vec<(u32, Line)>,
}

/// `lines` indexes the text that `source` was read from.
pub fn explain(
    module: &Module,
    source: &Input,
    lines: &LineIndex,
    id: FunctionId,
    options: &Options,
    has_listings: bool,
) -> Result<Explanation> {
    let machine = crate::target::backend_of(module.target).machine;
    let features = (machine.features)(&module.functions[id].attributes, options)?;
    let context = &Context::new(module, options, machine, id, features)?;
    let symbol = &module.symbols[context.header.symbol];
    // Bitcode has no text to show, and so no names.
    let written = if let Input::Text(source) = source { Some(&**source) } else { None };
    let text = String::from_utf8_lossy(written.map_or(&[], |source| source.function_text(id)));
    let values = written.map(|source| Values::named_in(&text, module, source, id)).transpose()?.unwrap_or_default();
    let mut recorder = Recorder {
        explanation: Explanation::default(),
        values,
        lines,
        lister: has_listings.then(Lister::default),
        remarks_seen: 0,
        selected: MachineFunction::default(),
        emitted: Vec::new(),
    };
    let mut observer = |context: &Context, pass: &'static str, leaves: Leaves, memory: &Memory| {
        recorder.after(context, pass, leaves, memory)
    };
    let optimized = super::optimize(module, source, options)?;
    let mut worker = Worker::new(module, source, options);
    if let Some(optimized) = &optimized {
        worker = worker.knowing(&optimized.program, &optimized.unused);
    }
    let compiled = worker.observed_by(&mut observer).compile(id)?;

    let Recorder { mut explanation, values, emitted, .. } = recorder;
    explanation.name = symbol.display_name().into_owned();
    explanation.convention = context.header.signature.convention.to_string();
    (explanation.arguments, explanation.result) = passing::describe(context)?;
    explanation.values = values.list;
    explanation.first_line = lines.line_of(symbol.position).unwrap_or(1);
    if has_listings {
        explanation.input = written.map(|_| format!("@{}{text}", symbol.written_name())).unwrap_or_default();
        let (compiled, emitted) = code::assembled((module, options), (id, compiled), emitted)?;
        explanation.code = code::list(context, &compiled, &emitted);
    }
    Ok(explanation)
}

impl Recorder<'_> {
    fn after(&mut self, context: &Context, name: &'static str, leaves: Leaves, memory: &Memory) {
        if let Some(optimizer) = memory.optimizer.as_ref().filter(|_| name == crate::optimize::RENUMBERING) {
            self.values.renumber(|value| optimizer.renumbered(value), &memory.function);
        }
        if let Leaves::Ir = leaves {
            self.values.follow(&memory.function);
        }
        let made = &memory.remarks.list()[std::mem::replace(&mut self.remarks_seen, memory.remarks.list().len())..];
        let mut remarks = remarks::resolve(made, memory, &self.values, self.lines);
        match name {
            "select" => {
                self.values.add_registers(memory);
                self.explanation.pressure = ranges::measure(&memory.machine, &mut self.values);
                self.selected = memory.machine.clone();
            }
            "allocate" => remarks.extend(self.after_allocation(context, memory)),
            "encode" => {
                self.explanation.frame = FrameTable::new(context, memory, &self.values, self.selected.slots.len());
                if let Some(lister) = &self.lister {
                    self.emitted = lister.emitted(memory);
                }
            }
            _ => {}
        }
        if !matches!(leaves, Leaves::Nothing) || !remarks.is_empty() {
            let list = |lister: &mut Lister| lister.list(context, leaves, memory, &self.values, self.lines);
            let listing = self.lister.as_mut().and_then(list);
            let leaves_machine_ir = matches!(leaves, Leaves::MachineIr);
            self.explanation.passes.push(Pass { name, remarks, listing, leaves_machine_ir });
        }
    }

    fn after_allocation(&mut self, context: &Context, memory: &Memory) -> Vec<Remark> {
        let Recorder { explanation, values, selected, .. } = self;
        let trace = memory.allocate.trace.as_ref().expect("an observed worker traces its allocator");
        values.add_locations(context, &memory.machine, selected, trace);
        explanation.registers = memory.allocatable.order.each_ref().map(Vec::len);
        explanation.statistics = memory.statistics.clone();
        if trace.is_colored {
            explanation.rounds = trace.rounds.iter().map(|round| Round::new(context, round, values)).collect();
        }
        explanation.spill_steps = spills::list(context, memory, selected, trace, values, self.lines);
        remarks::on_allocation(memory, selected, trace, values, self.lines, explanation.registers)
    }
}
