//! Joins the intervals of a variable's pieces into its location list, with the frame's offsets filled in.

use super::expression::{OpenTerm, Term, append_fragment};
use super::intervals::{Interval, Whereabouts};
use super::operands::Names;
use super::variables::{BindingId, Variables};
use crate::codegen::context::Context;
use crate::codegen::frame::Frame;
use crate::codegen::machine::{Anchor, Class};
use crate::id::Span;
use crate::image::debug::{Description, LocationRange};

pub struct Renderer<'a> {
    pub context: &'a Context<'a>,
    pub frame: &'a Frame,
    pub variables: &'a Variables,
    pub names: &'a Names,
}

impl Renderer<'_> {
    /// Fills in the locations of `description.variables`, which must be in the order of `Variables::variables`.
    pub fn render(&self, intervals: &mut Vec<Interval>, description: &mut Description) {
        let pieces = &self.variables.pieces;
        for (piece, data) in pieces.entries().filter(|(_, data)| data.fixed != BindingId::NONE) {
            let whereabouts = Whereabouts { binding: data.fixed, ..Whereabouts::default() };
            intervals.push(Interval { piece, code: LocationRange::ALWAYS, whereabouts });
        }
        intervals.retain(|interval| {
            let scope = description.variables[pieces[interval.piece].variable as usize].scope;
            let ranges = &description.ranges[description.scopes[scope].ranges.range()];
            let next = ranges.get(ranges.partition_point(|range| range.end <= interval.code.start));
            next.is_some_and(|range| range.start < interval.code.end)
        });
        intervals.sort_unstable_by_key(|interval| {
            u64::from(pieces[interval.piece].variable) << 32 | u64::from(interval.code.start)
        });
        let (mut current, mut terms): (Vec<Interval>, Vec<Term>) = Default::default();
        for group in intervals.chunk_by(|first, second| pieces[first.piece].variable == pieces[second.piece].variable) {
            let first = description.locations.len();
            let (mut waiting, mut start) = (group, 0);
            while !waiting.is_empty() || !current.is_empty() {
                while let [interval, rest @ ..] = waiting
                    && interval.code.start <= start
                {
                    current.insert(current.partition_point(|other| other.piece < interval.piece), *interval);
                    waiting = rest;
                }
                let next = waiting.first().map_or(u32::MAX, |interval| interval.code.start);
                let end = current.iter().fold(next, |end, interval| end.min(interval.code.end));
                self.add_residence(Span { start, end }, &current, first, &mut terms, description);
                current.retain(|interval| interval.code.end > end);
                start = end;
            }
            let variable = &mut description.variables[pieces[group[0].piece].variable as usize];
            variable.locations = Span::new(first, description.locations.len());
            let ranges = &description.ranges[description.scopes[variable.scope].ranges.range()];
            if let [only] = &mut description.locations[first..]
                && ranges.iter().all(|range| only.code.start <= range.start && range.end <= only.code.end)
            {
                only.code = LocationRange::ALWAYS;
            }
        }
    }

    /// The variable's locations so far start at `first`.
    fn add_residence(
        &self,
        code: Span,
        intervals: &[Interval],
        first: usize,
        terms: &mut Vec<Term>,
        out: &mut Description,
    ) {
        let (start, mut done) = (out.terms.len(), 0);
        for interval in intervals {
            terms.clear();
            if self.complete(interval.whereabouts, terms).is_some() {
                append_fragment(&mut out.terms, &mut done, self.variables.pieces[interval.piece].fragment, terms);
            }
        }
        match out.locations[first..].last_mut() {
            _ if out.terms.len() == start => {}
            Some(last) if last.code.end == code.start && out.terms[last.terms.range()] == out.terms[start..] => {
                last.code.end = code.end;
                out.terms.truncate(start);
            }
            _ => out.locations.push(LocationRange { code, terms: Span::new(start, out.terms.len()) }),
        }
    }

    fn complete(&self, whereabouts: Whereabouts, terms: &mut Vec<Term>) -> Option<()> {
        let mut steps =
            self.variables.steps[self.variables.bindings[whereabouts.binding].steps.range()].iter().peekable();
        let mut places = whereabouts.places.into_iter();
        let is_value = OpenTerm::Term(Term::IsValue);
        while let Some(&step) = steps.next() {
            let (anchor, offset, width) = match step {
                OpenTerm::Term(term) => {
                    terms.push(term);
                    continue;
                }
                OpenTerm::Address(anchor) => {
                    self.address(anchor, 0, terms)?;
                    continue;
                }
                OpenTerm::Argument { offset, width } => (Anchor::Incoming, offset, width),
                OpenTerm::Pointer(anchor) => (anchor, 0, 8),
                OpenTerm::Tracked(name) => match places.next().map(|place| (place, place.register()))? {
                    (place, None) => (Anchor::Slot(place.slot()), 0, self.names.widths[name]),
                    // A debugger computes with general registers only.
                    (_, Some(register)) if register.class() == Class::Float && steps.peek() != Some(&&is_value) => {
                        return None;
                    }
                    (_, Some(register)) => {
                        terms.push(Term::Register(register));
                        continue;
                    }
                },
            };
            self.address(anchor, offset, terms)?;
            if steps.next_if_eq(&&is_value).is_none() {
                terms.push(Term::Load(Some(width).filter(|&width| width <= 8)?));
            }
        }
        Some(())
    }

    fn address(&self, anchor: Anchor, further: i32, terms: &mut Vec<Term>) -> Option<()> {
        if matches!(anchor, Anchor::Slot(slot) if !self.frame.has_place(slot)) {
            return None;
        }
        let (base, offset) = match self.frame.offset_from_cfa(anchor) {
            Some(offset) => (Term::Frame, offset),
            None => {
                let (register, offset) = self.frame.locate(self.context, anchor);
                (Term::Register(register), offset)
            }
        };
        terms.extend([base, Term::Offset(i64::from(offset) + i64::from(further))]);
        Some(())
    }
}
