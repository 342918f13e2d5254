//! Reads Windows' `.pdata` and `.xdata` into the rows that `RtlVirtualUnwind` follows.
//!
//! At an instruction that starts the rest of an epilogue, that runs the epilogue. At any other, it undoes the steps
//! of the prologue that have been taken. See "x64 exception handling" in Microsoft's documentation.

use std::ops::Range;

use objwright_core::target::decode::{Decoder, Flow, Operation, Register};

use super::image::{Image, find};
use super::unwind_table::{Entry, Operator, Row, Rule, UnwindTable};

const ENTRY_SIZE: u64 = 12;
const HAS_HANDLER: u8 = 3;
const IS_CHAINED: u8 = 4;
const LONGEST_CHAIN: usize = 32;
/// There are no more registers to pop.
const MOST_POPS: usize = 16;
const STACK_POINTER: Register = Register(7);
const RETURN_ADDRESS: Register = Register(16);

/// What is wrong with an entry.
type Read<T> = Result<T, &'static str>;

#[derive(Clone, Copy)]
enum Code {
    Push(Register),
    Allocate(i64),
    SetFramePointer,
    /// At this offset from the frame's base.
    Save(Register, i64),
}

#[derive(Default)]
struct Description {
    prologue_size: u64,
    /// The register, and how far above the frame's base it points.
    frame_pointer: Option<(Register, i64)>,
    /// The last step first, each with the offset from which it holds.
    codes: Vec<(u64, Code)>,
    is_interrupt_frame: bool,
    exception_table: Option<u64>,
}

/// A register plus an offset.
type Address = (Register, i64);

fn integer_register(number: u8) -> Register {
    Register(*[0, 2, 1, 3, 7, 6, 4, 5].get(usize::from(number)).unwrap_or(&number))
}

pub(super) fn read(image: &Image, table: &mut UnwindTable, damaged: &mut impl FnMut(u64, String)) {
    let mut entries: Vec<(Range<u64>, u64)> = Vec::new();
    for section in &image.function_tables {
        if !(section.end - section.start).is_multiple_of(ENTRY_SIZE) {
            damaged(section.start, "the function table does not hold a whole number of entries".into());
        }
        for start in (section.start..section.end.saturating_sub(ENTRY_SIZE - 1)).step_by(ENTRY_SIZE as usize) {
            let [begin, end, description] = [0, 4, 8].map(|field| pointer(image, start + field));
            let code = find(&image.code, begin, |code| code).map(|index| &image.code[index]);
            if begin < end && code.is_some_and(|code| end <= code.end) {
                entries.push((begin..end, description));
            } else if begin != end || !image.is_symbol_address(begin) {
                damaged(start, "an unwind entry covers addresses that are not code".into());
            }
        }
    }
    entries.sort_by_key(|(range, _)| range.start);
    // Another part of a function is entered with the frame in place, and says so from its first byte.
    let is_part = |description: &Description| description.codes.iter().any(|&(offset, _)| offset == 0);
    let descriptions: Vec<Read<Description>> = entries.iter().map(|&(_, address)| describe(image, address)).collect();
    let goes_on_at = |target: u64| {
        find(&entries, target, |(range, _)| range)
            .is_some_and(|index| target != entries[index].0.start || descriptions[index].as_ref().is_ok_and(is_part))
    };
    let mut covered: u64 = 0;
    for ((range, _), description) in entries.iter().zip(&descriptions) {
        match description {
            Err(cause) => damaged(range.start, format!("the function's unwind information {cause}")),
            Ok(_) if range.start < covered => damaged(range.start, "two unwind entries cover this address".into()),
            Ok(description) => {
                if description.prologue_size > range.end - range.start {
                    damaged(
                        range.start,
                        "the function's unwind information gives a prologue longer than the function".into(),
                    );
                }
                if let Some(call) = description.add_rows(image, range, &goes_on_at, &mut table.rows) {
                    damaged(
                        call,
                        "this call's return address lies past the function's unwind entry: end with `int3`".into(),
                    );
                }
                table.entries.push(Entry {
                    range: range.clone(),
                    exception_table: description.exception_table,
                    is_signal_frame: description.is_interrupt_frame,
                    return_column: RETURN_ADDRESS,
                    describes_epilogue: true,
                });
                covered = range.end;
            }
        }
    }
}

fn pointer(image: &Image, field: u64) -> u64 {
    Image::BASE + image.read(field, 4).unwrap_or(0)
}

/// Reads an `UNWIND_INFO` and those that it is chained to.
fn describe(image: &Image, mut address: u64) -> Read<Description> {
    let mut description = Description::default();
    for link in 0..LONGEST_CHAIN {
        let bytes = image.bytes_from(address);
        let (true, &[first, prologue_size, count, frame, ref rest @ ..]) = (address.is_multiple_of(4), bytes) else {
            return Err("is missing, or not aligned to four bytes");
        };
        let (version, flags) = (first & 7, first >> 3);
        if !matches!(version, 1 | 2) || flags > IS_CHAINED {
            return Err("has an unknown version or flags");
        }
        let start = description.codes.len();
        description.read_codes(rest.get(..2 * usize::from(count)).ok_or("is cut short")?, version)?;
        let codes = &mut description.codes[start..];
        if !codes.is_sorted_by(|later, earlier| later.0 >= earlier.0)
            || codes.first().is_some_and(|last| last.0 > prologue_size.into())
        {
            return Err("has codes that are out of order, or past the end of its prologue");
        }
        if link == 0 {
            description.prologue_size = prologue_size.into();
        } else {
            codes.iter_mut().for_each(|(offset, _)| *offset = 0);
        }
        let frame_pointer = (frame & 15 != 0).then(|| (integer_register(frame & 15), 16 * i64::from(frame >> 4)));
        description.frame_pointer = description.frame_pointer.or(frame_pointer);
        let end = address + 4 + 2 * u64::from(count).next_multiple_of(2);
        if flags == IS_CHAINED {
            address = pointer(image, end + 8);
            continue;
        }
        if flags & HAS_HANDLER != 0 {
            let handler = pointer(image, end);
            if !image.outside.contains(&handler) && find(&image.code, handler, |code| code).is_none() {
                return Err("names a handler that is not code");
            }
            description.exception_table = image.personalities.contains(&handler).then_some(end + 4);
        }
        let sets_frame_pointer = description.codes.iter().any(|(_, code)| matches!(code, Code::SetFramePointer));
        return match sets_frame_pointer == description.frame_pointer.is_some() {
            true => Ok(description),
            false => Err("must both name a frame register and set it, or do neither"),
        };
    }
    Err("is chained in a circle")
}

impl Description {
    fn read_codes(&mut self, mut bytes: &[u8], version: u8) -> Read<()> {
        while let &[offset, second, ref rest @ ..] = bytes {
            bytes = rest;
            let (operation, detail) = (second & 15, second >> 4);
            let mut operand = |size: usize| -> Read<i64> {
                let field = bytes.split_off(..size).ok_or("ends within a code")?;
                Ok(field.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte)))
            };
            let (integer, vector) = (integer_register(detail), Register(17 + detail));
            let code = match (operation, detail) {
                (0, _) => Code::Push(integer),
                (1, 0) => Code::Allocate(8 * operand(2)?),
                (1, 1) => Code::Allocate(operand(4)?),
                (2, _) => Code::Allocate(8 * i64::from(detail) + 8),
                (3, _) => Code::SetFramePointer,
                (4, _) => Code::Save(integer, 8 * operand(2)?),
                (5, _) => Code::Save(integer, operand(4)?),
                // Says where an epilogue is, which its instructions show as well.
                (6, _) if version == 2 => continue,
                (8, _) => Code::Save(vector, 16 * operand(2)?),
                (9, _) => Code::Save(vector, operand(4)?),
                (10, 0 | 1) => {
                    self.is_interrupt_frame = true;
                    continue;
                }
                _ => return Err("has an unknown code"),
            };
            self.codes.push((offset.into(), code));
        }
        Ok(())
    }

    /// Returns the address of the last instruction, if that is a call.
    fn add_rows(
        &self,
        image: &Image,
        range: &Range<u64>,
        goes_on_at: &impl Fn(u64) -> bool,
        rows: &mut Vec<Row>,
    ) -> Option<u64> {
        let (mut decoder, mut address, mut last_call) = (Decoder::new(image.machine), range.start, None);
        let in_body = self.undo_prologue(u64::MAX);
        while address < range.end {
            let bytes = image.bytes(&(address..range.end));
            let instruction = decoder.decode(bytes, address);
            let (cfa, rules) = match address - range.start {
                offset if offset < self.prologue_size => self.undo_prologue(offset),
                _ => self.run_epilogue(bytes, range.end, goes_on_at).unwrap_or_else(|| in_body.clone()),
            };
            let is_first = address == range.start;
            match rows.last_mut() {
                Some(last) if !is_first && last.cfa == cfa && last.rules == rules => last.range.end = instruction.end(),
                _ => rows.push(Row { range: address..instruction.end(), is_first, cfa, rules, argument_bytes: 0 }),
            }
            last_call = matches!(instruction.flow, Flow::Call(_)).then_some(address);
            address = instruction.end();
        }
        last_call
    }

    fn undo_prologue(&self, offset: u64) -> (Rule, Vec<(Register, Rule)>) {
        let taken = || self.codes.iter().filter(|&&(end, _)| end <= offset).map(|&(_, code)| code);
        let frame_pointer = self.frame_pointer.filter(|_| taken().any(|code| matches!(code, Code::SetFramePointer)));
        let base: Address = frame_pointer.map_or((STACK_POINTER, 0), |(register, above)| (register, -above));
        let (mut top, mut saves): (Address, Vec<(Register, Address)>) = ((STACK_POINTER, 0), Vec::new());
        for code in taken() {
            match code {
                Code::Push(register) => {
                    saves.push((register, top));
                    top.1 += 8;
                }
                Code::Allocate(bytes) => top.1 += bytes,
                Code::SetFramePointer => top = base,
                Code::Save(register, offset) => saves.push((register, (base.0, base.1 + offset))),
            }
        }
        rules(top, saves)
    }

    /// `None` unless `bytes`, which run to `end`, start with the rest of an epilogue.
    fn run_epilogue(
        &self,
        mut bytes: &[u8],
        end: u64,
        goes_on_at: &impl Fn(u64) -> bool,
    ) -> Option<(Rule, Vec<(Register, Rule)>)> {
        let wide = |bytes: [u8; 4]| i64::from(i32::from_le_bytes(bytes));
        let base = |prefix: u8, mode: u8| {
            self.frame_pointer.map(|it| it.0).filter(|&it| it == integer_register((prefix & 1) << 3 | mode & 7))
        };
        let (mut top, length): (Address, usize) = match *bytes {
            // `add rsp`, and `lea rsp` from the frame register.
            [0x48, 0x83, 0xc4, amount, ..] => ((STACK_POINTER, (amount as i8).into()), 4),
            [0x48, 0x81, 0xc4, a, b, c, d, ..] => ((STACK_POINTER, wide([a, b, c, d])), 7),
            [prefix @ (0x48 | 0x49), 0x8d, mode @ 0x60..=0x67, offset, ..] => {
                ((base(prefix, mode)?, (offset as i8).into()), 4)
            }
            [prefix @ (0x48 | 0x49), 0x8d, mode @ 0xa0..=0xa7, a, b, c, d, ..] => {
                ((base(prefix, mode)?, wide([a, b, c, d])), 7)
            }
            _ => ((STACK_POINTER, 0), 0),
        };
        bytes = &bytes[length..];
        let mut saves: Vec<(Register, Address)> = Vec::new();
        while saves.len() < MOST_POPS {
            let (number, rest) = match *bytes {
                [pop @ 0x58..=0x5f, ref rest @ ..] => (pop & 7, rest),
                [prefix @ 0x40..=0x4f, pop @ 0x58..=0x5f, ref rest @ ..] => ((prefix & 1) << 3 | pop & 7, rest),
                _ => break,
            };
            saves.push((integer_register(number), top));
            (top.1, bytes) = (top.1 + 8, rest);
        }
        let leaves = |rest: &[u8], distance: i64| !goes_on_at((end - rest.len() as u64).wrapping_add_signed(distance));
        let is_exit = match *bytes {
            [0xc2 | 0xc3, ..] | [0xf2 | 0xf3, 0xc3, ..] | [0xff, 0x25, ..] => true,
            [0x48..=0x4f, 0xff, mode, ..] => mode & 0x38 == 0x20,
            [0xeb, distance, ref rest @ ..] => leaves(rest, (distance as i8).into()),
            [0xe9, a, b, c, d, ref rest @ ..] => leaves(rest, wide([a, b, c, d])),
            _ => false,
        };
        is_exit.then(|| rules(top, saves))
    }
}

/// `top` is where the return address lies. Of two places for one register, the later counts.
fn rules(top: Address, mut saves: Vec<(Register, Address)>) -> (Rule, Vec<(Register, Rule)>) {
    let cfa_offset = top.1 + 8;
    saves.push((RETURN_ADDRESS, top));
    saves.reverse();
    saves.sort_by_key(|(register, _)| register.0);
    saves.dedup_by_key(|(register, _)| *register);
    let rule = |(base, offset): Address| match base == top.0 {
        true => Rule::Saved(offset - cfa_offset),
        false => Rule::SavedAt(vec![
            Operator::Register(base),
            Operator::Constant(offset as u64),
            Operator::Apply(Operation::Add),
        ]),
    };
    (Rule::Relative(top.0, cfa_offset), saves.into_iter().map(|(register, place)| (register, rule(place))).collect())
}
