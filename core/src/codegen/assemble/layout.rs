//! Gives every gap its size, and then its bytes. Branches start short and only grow, so the sizes settle.

use super::assembly::{Assembly, Filler, Gap, GapKind, Home, PartId, Pending};
use super::data::write_leb;
use super::expression::{Meaning, Name, Place, RunId, Term};
use super::syntax::Syntax;
use super::value::{Value, evaluate};
use crate::error::{ErrorKind, Result};
use crate::image::{Binding, EntryKind, MAX_CONTENTS, MAX_ZEROED_SECTION, SectionRole, reserve};

/// After this many rounds, branches grow as if their targets were further away, which ends any cascade quickly.
const EXACT_ROUNDS: u32 = 16;
const MOST_ROUNDS: u32 = 100;

type Sized = std::result::Result<u64, &'static str>;

impl Assembly {
    pub(super) fn lay_out(&mut self, syntax: &dyn Syntax) -> Result<()> {
        for round in 0.. {
            self.parts.ids().try_for_each(|part| self.add_up(part))?;
            let (mut changed, mut fault) = (None, None);
            for run in self.runs.ids() {
                for index in 0..self.runs[run].gaps.len() {
                    // A size that is wrong now may come right as others change.
                    let size = self.wanted_size(run, index, round);
                    let gap = &mut self.runs[run].gaps[index];
                    fault = fault.or(size.err().map(|message| (gap.spot, message)));
                    if let Some(size) = size.ok().filter(|&size| size != gap.size) {
                        (gap.size, changed) = (size, Some(gap.spot));
                    }
                }
            }
            match (changed, fault) {
                (None, None) => break,
                (None, Some((spot, message))) => return Err(self.error(spot, message)),
                (Some(spot), _) if round == MOST_ROUNDS => return Err(self.error(spot, "this size does not settle")),
                (Some(_), _) => {}
            }
        }
        let mut total = 0;
        for part in self.parts.ids() {
            total += if self.holds_zeros(part) { 0 } else { self.parts[part].size };
            if total > MAX_CONTENTS {
                return Err(self.too_large(part, MAX_CONTENTS));
            }
        }
        self.parts.ids().try_for_each(|part| self.write_part(part, syntax))
    }

    fn holds_zeros(&self, part: PartId) -> bool {
        matches!(&self.parts[part].home, Home::Section(section) if section.kind.role == SectionRole::Zeros)
    }

    fn too_large(&self, part: PartId, limit: u64) -> crate::error::Error {
        let message = format!("this section takes the object past the limit of {limit} bytes");
        self.error(self.parts[part].spot, message).of_kind(ErrorKind::Limit)
    }

    /// Works out where everything in a part lies, given the sizes of its gaps. Alignment follows from them.
    fn add_up(&mut self, part: PartId) -> Result<()> {
        let mut end: u64 = 0;
        for &(_, run) in &self.parts[part].runs {
            let (run, mut total) = (&mut self.runs[run], 0u64);
            run.base = end;
            for gap in &mut run.gaps {
                if let GapKind::Align { boundary, most, .. } = gap.kind {
                    let padding = (end + total + u64::from(gap.offset)).wrapping_neg() % boundary;
                    gap.size = if padding <= most { padding } else { 0 };
                }
                total = total.saturating_add(gap.size).min(2 * MAX_ZEROED_SECTION);
                gap.total = total;
            }
            end += total + run.bytes.len() as u64;
            if end > MAX_ZEROED_SECTION {
                return Err(self.too_large(part, MAX_ZEROED_SECTION));
            }
        }
        self.parts[part].size = end;
        Ok(())
    }

    fn locate(&self, name: Name) -> Option<(u32, u64)> {
        let Meaning::Label(place) = self.names.entries[name].meaning else { return None };
        Some((self.runs[place.run].part.0, self.address(place)))
    }

    fn value_now(&self, term: Term) -> std::result::Result<Value, &'static str> {
        evaluate(&self.names, term, &|name| self.locate(name))
    }

    fn number_now(&self, term: Term) -> std::result::Result<i64, &'static str> {
        let value = self.value_now(term)?;
        value.plus.map_or(Ok(value.constant), |_| Err("this must be a number, or a distance within one section"))
    }

    /// The offset in a run's part that `term` stands for, if it lies there.
    fn offset_in(&self, run: RunId, term: Term) -> Option<i64> {
        let Value { plus: Some(name), minus: None, constant } = self.value_now(term).ok()? else { return None };
        let (part, offset) = self.locate(name)?;
        (part == self.runs[run].part.0).then_some((offset as i64).wrapping_add(constant))
    }

    /// The same for a branch's target, which no linker may bind elsewhere.
    fn near_target(&self, run: RunId, target: Term) -> Option<i64> {
        let is_fixed = |name: Name| {
            let attributes = &self.names.entries[name].attributes;
            attributes.binding.is_none_or(|it| it == Binding::Local)
                && attributes.kind != Some(EntryKind::IndirectFunction)
        };
        let is_named_fixed = !matches!(target, Term::Symbol(name, _) if !is_fixed(name));
        self.offset_in(run, target)
            .filter(|_| is_named_fixed && self.value_now(target).is_ok_and(|it| it.plus.is_some_and(is_fixed)))
    }

    fn start_of(&self, run: RunId, index: usize) -> (Place, i64) {
        let place = Place { run, gaps: index as u32, offset: self.runs[run].gaps[index].offset };
        (place, self.address(place) as i64)
    }

    fn wanted_size(&self, run: RunId, index: usize, round: u32) -> Sized {
        let (gap, (_, start)) = (&self.runs[run].gaps[index], self.start_of(run, index));
        let margin = if round < EXACT_ROUNDS { 1 } else { 4 };
        Ok(match &gap.kind {
            GapKind::Align { .. } => gap.size,
            GapKind::Fill { count, filler } => (self.number_now(*count)?.max(0) as u64).saturating_mul(filler.unit()),
            GapKind::Until { target, .. } => {
                let target = self.offset_in(run, *target).map_or_else(|| self.number_now(*target), Ok)?;
                u64::try_from(target.wrapping_sub(start)).map_err(|_| "`.org` cannot go backwards")?
            }
            GapKind::Leb { value, is_signed } => {
                let mut bytes = Vec::new();
                // Nothing has a size in the first round, and a distance that seems negative would take ten bytes.
                write_leb(
                    &mut bytes,
                    if round == 0 { 0 } else { self.number_now(*value)? },
                    *is_signed,
                    gap.size as usize,
                );
                bytes.len() as u64
            }
            GapKind::Branch { short, .. } if round == 0 => short.len() as u64 + 1,
            GapKind::Branch { target, short, long, .. } => {
                let distance = self.near_target(run, *target).map(|it| short_distance(it, start, short.len()));
                let reaches = distance.is_some_and(|it| i8::try_from(it.saturating_mul(margin)).is_ok());
                if reaches { gap.size } else { long.len() as u64 }
            }
            GapKind::Compiled { target, form } => {
                let distance = if round == 0 { 0 } else { self.locate(*target).map_or(0, |it| it.1 as i64 - start) };
                let size = form.size(distance * margin).or_else(|| form.size(distance));
                gap.size.max(size.ok_or("this function is too large for its branches to cross it")?.into())
            }
        })
    }

    fn write_part(&mut self, part: PartId, syntax: &dyn Syntax) -> Result<()> {
        let (mut bytes, holds_zeros) = (Vec::new(), self.holds_zeros(part));
        if !holds_zeros {
            reserve(&mut bytes, self.parts[part].size as usize)?;
        }
        for (_, run) in self.parts[part].runs.clone() {
            let (fixed, mut copied) = (std::mem::take(&mut self.runs[run].bytes), 0);
            let is_blank = |gap: &Gap| match gap.kind {
                GapKind::Align { filler, .. } | GapKind::Fill { filler, .. } | GapKind::Until { filler, .. } => {
                    matches!(filler, Filler::Pattern { bits: 0, .. })
                }
                _ => false,
            };
            if holds_zeros {
                let run = &self.runs[run];
                if fixed.iter().any(|&byte| byte != 0) || !run.fixups.is_empty() || !run.gaps.iter().all(is_blank) {
                    return Err(self.error(self.parts[part].spot, "this section can hold only zeros"));
                }
                continue;
            }
            for index in 0..self.runs[run].gaps.len() {
                let offset = self.runs[run].gaps[index].offset as usize;
                bytes.extend(&fixed[std::mem::replace(&mut copied, offset)..offset]);
                let fixup = self.write_gap(run, index, syntax, &mut bytes);
                self.runs[run].fixups.extend(fixup);
            }
            bytes.extend(&fixed[copied..]);
        }
        self.parts[part].bytes = bytes;
        Ok(())
    }

    fn write_gap(&self, run: RunId, index: usize, syntax: &dyn Syntax, bytes: &mut Vec<u8>) -> Option<Pending> {
        let (gap, (place, start)) = (&self.runs[run].gaps[index], self.start_of(run, index));
        let size = gap.size as usize;
        match &gap.kind {
            GapKind::Align { filler, .. } | GapKind::Fill { filler, .. } | GapKind::Until { filler, .. } => {
                bytes.resize(start as usize + size, 0);
                let room = &mut bytes[start as usize..];
                match *filler {
                    Filler::Nops => {
                        // After data, zeros lead up to where an instruction can start.
                        let unit = self.language.dialect.instruction_alignment as usize;
                        syntax.fill_with_nops(&mut room[size % unit..]);
                    }
                    Filler::Pattern { bits: 0, .. } | Filler::Pattern { size: 0, .. } => {}
                    Filler::Pattern { bits, size: unit } => {
                        let pattern = &bits.to_le_bytes()[..unit.into()];
                        room.rchunks_exact_mut(unit.into()).for_each(|chunk| chunk.copy_from_slice(pattern));
                    }
                }
            }
            GapKind::Leb { value, is_signed } => {
                write_leb(bytes, self.number_now(*value).unwrap_or(0), *is_signed, size)
            }
            GapKind::Branch { target, field, long, .. } if size == long.len() => {
                bytes.extend(long);
                return Some(Pending {
                    place,
                    further: size as u32 - 4,
                    value: *target,
                    field: *field,
                    spot: gap.spot,
                });
            }
            GapKind::Branch { target, short, .. } => {
                bytes.extend(short);
                bytes.push(short_distance(self.near_target(run, *target).unwrap_or(0), start, short.len()) as u8);
            }
            GapKind::Compiled { target, form } => {
                form.write(bytes, self.locate(*target).map_or(0, |it| it.1 as i64 - start), size as u32);
            }
        }
        None
    }
}

/// The last byte of a short branch at `start`. `target` allows for the four bytes of the long form's field.
fn short_distance(target: i64, start: i64, opcode_size: usize) -> i64 {
    target.wrapping_add(4).wrapping_sub(start + opcode_size as i64 + 1)
}
