//! Finishes the compiled functions that have inline assembly.
//!
//! What a template assembles to depends on the macros and symbols of those before it, so the emitter leaves holes:
//! for the templates, and for every branch and padding that their sizes bear on. Here the rest of the function goes
//! into the assembly as plain bytes, and is laid out with it.

use super::assembly::{Assembly, Filler, GapKind, Home, PartId};
use super::expression::{Meaning, Name, Place};
use super::reader::Reader;
use super::source::Source;
use crate::error::Result;
use crate::image::{CompiledFunction, EntryKind, Filling, Hole, InlineRule};
use crate::ir::debug::{NodeId, Nodes};
use crate::ir::{FunctionId, Module};

/// A function that is in the assembly.
pub struct Unfinished {
    pub id: FunctionId,
    part: PartId,
    /// Where the code from each offset on went, in rising order.
    places: Vec<(u32, Place)>,
    frame: usize,
    /// For each of the frame's rules, how many of the function's own rows come before it.
    rows_before: Vec<usize>,
}

impl Unfinished {
    fn place_of(&self, offset: u32) -> Place {
        let (start, place) = self.places[self.places.partition_point(|&(start, _)| start <= offset) - 1];
        Place { offset: place.offset + (offset - start), ..place }
    }
}

impl Reader {
    pub fn read_function(
        &mut self,
        (module, id): (&Module, FunctionId),
        function: &CompiledFunction,
        debug: Option<Nodes>,
    ) -> Result<Unfinished> {
        let symbol = &module.symbols[module.functions[id].symbol];
        self.open(Source { positions: vec![(0, symbol.position)], ..Source::default() });
        let group = symbol.comdat.map(|comdat| &*module.comdats[comdat].name);
        self.start_function(Home::Function(id), symbol.section.as_deref().unwrap_or(b".text"), group);
        self.mark(EntryKind::CodeStart);
        let (run, frame) = (self.sections.current, self.open_frame(true));
        let mut unfinished =
            Unfinished { id, part: self.run().part, places: vec![(0, self.here())], frame, rows_before: Vec::new() };
        let (mut copied, mut targets): (usize, Vec<(Name, u32)>) = (0, Vec::new());
        for Hole { offset, room, filling } in &function.holes {
            self.run().bytes.extend(&function.code[copied..*offset as usize]);
            match filling {
                Filling::Padding(boundary) => self.align((*boundary).into(), u64::MAX, Filler::Nops),
                Filling::Branch { target: offset, form } => {
                    let target = self.out.names.unnamed(Meaning::Undefined);
                    targets.push((target, *offset));
                    self.add_gap(GapKind::Compiled { target, form: form.clone() }, 0);
                }
                Filling::Assembly { text, intel_syntax, source } => {
                    let (text, positions) = (text.clone().into_bytes(), vec![(0, source.position)]);
                    self.open(Source {
                        text,
                        positions,
                        written_at: debug.and_then(|nodes| written_at(nodes, source.location)),
                    });
                    self.read(*intel_syntax)?;
                    self.sections.current = run;
                    self.mark(EntryKind::CodeStart);
                    let rows = function.unwind.rows.partition_point(|(start, _)| start <= offset);
                    unfinished.rows_before.resize(self.out.frames[frame].rules.len(), rows);
                }
            }
            copied = (offset + room) as usize;
            unfinished.places.push((offset + room, self.here()));
        }
        self.run().bytes.extend(&function.code[copied..]);
        for (name, offset) in targets {
            self.out.names.entries[name].meaning = Meaning::Label(unfinished.place_of(offset));
        }
        self.open_frames.remove(&run);
        // Its constants must not lie in the way of its code.
        if !self.run().literals.is_empty() {
            let literals = std::mem::take(&mut self.run().literals);
            self.switch_to(unfinished.part, 1);
            self.run().literals.extend(literals);
        }
        Ok(unfinished)
    }
}

/// Such as `main.c:12`.
fn written_at(nodes: Nodes, location: NodeId) -> Option<String> {
    let location = nodes.location(location.get()?).ok()?;
    let file = nodes.file(nodes.read(location.scope).ok()?.head()?.file).ok()?;
    Some(format!("{}:{}", String::from_utf8_lossy(&file.name), location.line))
}

impl Assembly {
    /// Gives a function its code, and moves all that describes it to match.
    pub(super) fn finish_function(&mut self, unfinished: &Unfinished, function: &mut CompiledFunction) {
        function.move_offsets(|offset| self.address(unfinished.place_of(offset)) as u32);
        let rules = std::mem::take(&mut self.frames[unfinished.frame].rules);
        let place =
            |((place, rule), &rows_before)| InlineRule { offset: self.address(place) as u32, rows_before, rule };
        function.unwind.inline_rules = rules.into_iter().zip(&unfinished.rows_before).map(place).collect();
        let traits = self.frames[unfinished.frame].traits;
        function.unwind.traits.is_signal = traits.is_signal;
        function.unwind.traits.return_address_column = traits.return_address_column;
        let part = &mut self.parts[unfinished.part];
        function.alignment = function.alignment.max(part.alignment.min(1 << 31) as u32);
        function.code = std::mem::take(&mut part.bytes);
        function.holes = Vec::new();
    }
}
