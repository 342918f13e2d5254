//! What the passes say of their own decisions.

use super::lines::LineIndex;
use super::values::Values;
use crate::codegen::allocate::{MOST_COLORED_INSTRUCTIONS, Trace};
use crate::codegen::machine::{Class, MachineFunction};
use crate::driver::Memory;
use crate::ir::{Block, Subject};

#[derive(Debug, Default)]
pub struct Remark {
    pub text: String,
    pub value: Option<usize>,
    /// As the pass's listing names it.
    pub block: Option<String>,
    /// The line of the input that the instruction or the block's first instruction comes from.
    pub line: Option<u32>,
}

pub(super) fn resolve(made: &[(Subject, String)], memory: &Memory, values: &Values, lines: &LineIndex) -> Vec<Remark> {
    let function = &memory.function;
    let resolve = |(subject, text): &(Subject, String)| {
        let remark = Remark { text: text.clone(), ..Remark::default() };
        match *subject {
            Subject::Value(value) if value.index() < function.values.len() => {
                Remark { value: values.index_of_value(value), line: lines.of_value(function, value), ..remark }
            }
            Subject::Block(block) if block.index() < function.blocks.len() => {
                let line = function.instructions(block).iter().find_map(|&value| lines.of_value(function, value));
                Remark { block: Some(format!("{block:?}")), line, ..remark }
            }
            // The pass may have removed its subject.
            _ => remark,
        }
    };
    made.iter().map(resolve).collect()
}

/// Why colouring gave up, and which loops have more live values than there are `registers`.
pub(super) fn on_allocation(
    memory: &Memory,
    selected: &MachineFunction,
    trace: &Trace,
    values: &Values,
    lines: &LineIndex,
    registers: [usize; 2],
) -> Vec<Remark> {
    let mut remarks: Vec<Remark> = Vec::new();
    if memory.statistics.linear_scan_fallbacks > 0 {
        let text = match trace.rounds.len() {
            0 => format!("scanned linearly: colouring takes at most {MOST_COLORED_INSTRUCTIONS} instructions"),
            rounds => format!("scanned linearly: {rounds} rounds found no colouring"),
        };
        remarks.push(Remark { text, ..Remark::default() });
    }
    for around in selected.loops.iter() {
        let blocks = || around.blocks.range().map(|index| &selected.blocks[Block::new(index)]);
        let pressures = || blocks().flat_map(|block| &values.pressures[block.instructions.range()]);
        for (class, name) in [(Class::Integer as usize, "integer"), (Class::Float as usize, "float")] {
            let most = pressures().map(|pressure| pressure[class]).max().unwrap_or(0);
            if most > registers[class] {
                remarks.push(Remark {
                    text: format!("this loop has up to {most} {name} values live, for {} registers", registers[class]),
                    value: None,
                    block: Some(format!("{:?}", around.header)),
                    line: selected.instructions(around.header).iter().find_map(|it| lines.of_instruction(memory, it)),
                });
            }
        }
    }
    remarks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::text;
    use crate::ir::Remarks;
    use crate::options::Options;

    #[test]
    fn a_remark_names_its_subject_as_the_input_does() {
        let input = "define i32 @f(i32 %a) {\n  %sum = add i32 %a, 1\n  ret i32 %sum\n}\n";
        let (module, source) =
            text::read_module(input.as_bytes(), &Options::default(), crate::target::input_table).unwrap();
        let (id, mut memory) = (module.functions.ids().next().unwrap(), Memory::default());
        source.read_body(&module, id, &mut memory.function, &mut text::Scratch::default()).unwrap();
        let values = Values::named_in(input, &module, &source, id).unwrap();
        let &[sum, exit] = memory.function.instructions(Block::ENTRY) else { panic!("two instructions") };

        Remarks::default().add(Subject::Function, || unreachable!("nobody reads it"));
        let mut made = Remarks::kept();
        for subject in [Subject::Function, Subject::Value(sum), Subject::Value(exit), Subject::Block(Block::ENTRY)] {
            made.add(subject, || "why".to_owned());
        }
        let remarks = resolve(made.list(), &memory, &values, &LineIndex::of_text(input.as_bytes()));
        let name = |value: usize| values.list[value].name.as_str();
        let seen: Vec<_> = remarks.iter().map(|it| (it.value.map(name), it.block.as_deref(), it.line)).collect();
        assert_eq!(
            seen,
            [(None, None, None), (Some("%sum"), None, Some(2)), (None, None, Some(3)), (None, Some("block0"), Some(2))]
        );
    }
}
