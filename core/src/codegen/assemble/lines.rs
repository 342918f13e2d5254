//! `.file` and `.loc`, and the line table that they make.
//!
//! The assembly's own debug information names files by these numbers, so the table keeps them as they are.

use std::collections::BTreeMap;

use super::assembly::{Assembly, PartId};
use super::data::write_leb;
use super::expression::Place;
use super::fault::Parsed;
use super::reader::Reader;
use super::tokens::{Token, Tokens};
use crate::error::Result;
use crate::id::IdVec;
use crate::image::{self, FixupKind, Image, SectionKind};

const MOST_FILE_NUMBER: u32 = 1 << 20;

// DWARF's opcodes.
const COPY: u8 = 1;
const ADVANCE_ADDRESS: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const SET_COLUMN: u8 = 5;
const NEGATE_STATEMENT: u8 = 6;
const SET_BASIC_BLOCK: u8 = 7;
const END_PROLOGUE: u8 = 10;
const BEGIN_EPILOGUE: u8 = 11;
const END_SEQUENCE: [u8; 3] = [0, 1, 1];
const SET_ADDRESS: [u8; 3] = [0, 9, 2];
const SET_DISCRIMINATOR: u8 = 4;
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const FIRST_SPECIAL: i64 = 13;
const LINE_BASE: i64 = -5;
const LINE_RANGE: i64 = 14;

#[derive(Default)]
pub struct Lines {
    /// The directory and the name.
    files: BTreeMap<u32, (Vec<u8>, Vec<u8>)>,
    rows: Vec<Row>,
}

#[derive(Clone, Default)]
struct Row {
    place: Place,
    file: u32,
    line: u32,
    column: u32,
    is_not_statement: bool,
    /// Opcodes that hold for this row alone.
    marks: Vec<u8>,
}

impl Reader {
    pub fn line_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        match name {
            // The module names its own source.
            ".file" if matches!(tokens.peek(), Token::String(_)) => tokens.skip_rest(),
            ".file" => {
                let (start, number) = (*tokens, self.lone_number(tokens)?);
                if number > MOST_FILE_NUMBER {
                    return Err(start.fault(format!("a file's number is at most {MOST_FILE_NUMBER}")));
                }
                let first = tokens.string()?;
                let has_directory = matches!(tokens.peek(), Token::String(_));
                let file = if has_directory { (first, tokens.string()?) } else { (Vec::new(), first) };
                self.out.lines.files.insert(number, file);
                // A checksum and the file's text are optional in the table.
                tokens.skip_rest();
            }
            ".loc" => self.location(tokens)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// These directives part their numbers by spaces.
    fn lone_number(&mut self, tokens: &mut Tokens) -> Parsed<u32> {
        let start = *tokens;
        let value = self.parse(tokens, |it| it.factor())?.constant();
        value.and_then(|it| it.try_into().ok()).ok_or_else(|| start.fault("expected a number of 32 bits"))
    }

    fn location(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        let (start, file) = (*tokens, self.lone_number(tokens)?);
        if !self.out.lines.files.contains_key(&file) {
            return Err(start.fault("no `.file` has this number"));
        }
        let is_not_statement = self.out.lines.rows.last().is_some_and(|last| last.is_not_statement);
        let mut row =
            Row { place: self.here(), file, line: self.lone_number(tokens)?, is_not_statement, ..Row::default() };
        if let Token::Integer(_) = tokens.peek() {
            row.column = self.lone_number(tokens)?;
        }
        while !tokens.at_end() {
            let start = *tokens;
            match tokens.name()? {
                "is_stmt" => row.is_not_statement = self.lone_number(tokens)? == 0,
                "prologue_end" => row.marks.push(END_PROLOGUE),
                "epilogue_begin" => row.marks.push(BEGIN_EPILOGUE),
                "basic_block" => row.marks.push(SET_BASIC_BLOCK),
                "isa" => _ = self.lone_number(tokens)?,
                "discriminator" => {
                    let mut operation = vec![SET_DISCRIMINATOR];
                    write_leb(&mut operation, self.lone_number(tokens)?.into(), false, 0);
                    row.marks.extend([0, operation.len() as u8].into_iter().chain(operation));
                }
                other => return Err(start.fault(format!("`{other}` is not supported in `.loc`"))),
            }
        }
        self.out.lines.rows.push(row);
        Ok(())
    }
}

impl Assembly {
    /// `starts` says where each part went.
    pub(super) fn write_line_table(&self, image: &mut Image, starts: &IdVec<PartId, image::Place>) -> Result<()> {
        if self.lines.files.is_empty() {
            return Ok(());
        }
        let mut table = self.lines.header();
        let mut rows: Vec<(PartId, u64, &Row)> =
            self.lines.rows.iter().map(|row| (self.runs[row.place.run].part, self.address(row.place), row)).collect();
        rows.sort_by_key(|&(part, address, _)| (part, address));
        let mut addresses: Vec<(usize, image::Place)> = Vec::new();
        for sequence in rows.chunk_by(|first, second| first.0 == second.0) {
            let (part, mut address, _) = sequence[0];
            table.extend(SET_ADDRESS);
            addresses.push((table.len(), starts[part].plus(address)));
            table.extend([0; 8]);
            let mut last = &Row { file: 1, line: 1, ..Row::default() };
            for &(_, next, row) in sequence {
                write_row(&mut table, last, row, next - address);
                (last, address) = (row, next);
            }
            table.push(ADVANCE_ADDRESS);
            write_leb(&mut table, (self.parts[part].size - address) as i64, false, 0);
            table.extend(END_SEQUENCE);
        }
        let length = table.len() as u32 - 4;
        table[..4].copy_from_slice(&length.to_le_bytes());
        let section = image.section(".debug_line", SectionKind::UNLOADED, None);
        let start = image.append_bytes(section, &table, 1)?;
        for (offset, target) in addresses {
            image.add_fixup(start.plus(offset as u64), FixupKind::Absolute(8), target.by_section(0));
        }
        Ok(())
    }
}

fn write_row(table: &mut Vec<u8>, last: &Row, row: &Row, distance: u64) {
    let mut operation = |opcode: u8, operand: i64| {
        table.push(opcode);
        write_leb(table, operand, opcode == ADVANCE_LINE, 0);
    };
    for (opcode, old, new) in [(SET_FILE, last.file, row.file), (SET_COLUMN, last.column, row.column)] {
        if old != new {
            operation(opcode, new.into());
        }
    }
    let lines = i64::from(row.line) - i64::from(last.line);
    let special = FIRST_SPECIAL + lines - LINE_BASE + LINE_RANGE * distance.min(256) as i64;
    let special = u8::try_from(special).ok().filter(|_| (LINE_BASE..LINE_BASE + LINE_RANGE).contains(&lines));
    if special.is_none() {
        operation(ADVANCE_LINE, lines);
        operation(ADVANCE_ADDRESS, distance as i64);
    }
    table.extend((row.is_not_statement != last.is_not_statement).then_some(NEGATE_STATEMENT));
    table.extend(&row.marks);
    table.push(special.unwrap_or(COPY));
}

impl Lines {
    /// Of version 5 if there is a file 0, and else of version 4. The table's length is left zero.
    fn header(&self) -> Vec<u8> {
        const PATH_AS_STRING: [u8; 2] = [1, 8];
        const DIRECTORY_AS_NUMBER: [u8; 2] = [2, 0xf];
        let root = self.files.get(&0);
        let mut directories: BTreeMap<&[u8], usize> = BTreeMap::from([(&[][..], 0)]);
        let (mut directory_list, mut file_list, mut directory_count) = (Vec::new(), Vec::new(), 1);
        if let Some((directory, _)) = root {
            directories.insert(directory, 0);
            directory_list.extend(directory.iter().chain(&[0]));
        }
        let (last, unused) = (self.files.keys().next_back().copied().unwrap_or(0), (Vec::new(), b"unused".to_vec()));
        for number in u32::from(root.is_none())..=last {
            let (directory, name) = self.files.get(&number).unwrap_or(&unused);
            let index = *directories.entry(directory).or_insert_with(|| {
                directory_list.extend(directory.iter().chain(&[0]));
                directory_count += 1;
                directory_count - 1
            });
            file_list.extend(name.iter().chain(&[0]));
            write_leb(&mut file_list, index as i64, false, 0);
            // No time and no size.
            file_list.extend(if root.is_none() { &[0u8, 0][..] } else { &[] });
        }
        let mut body = vec![1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, FIRST_SPECIAL as u8];
        body.extend(OPERAND_COUNTS);
        if root.is_some() {
            body.extend([&[1][..], &PATH_AS_STRING].concat());
            write_leb(&mut body, directory_count as i64, false, 0);
            body.extend([&directory_list[..], &[2], &PATH_AS_STRING, &DIRECTORY_AS_NUMBER].concat());
            write_leb(&mut body, i64::from(last) + 1, false, 0);
            body.extend(file_list);
        } else {
            body.extend([&directory_list[..], &[0], &file_list, &[0]].concat());
        }
        let version: &[u8] = if root.is_some() { &[5, 0, 8, 0] } else { &[4, 0] };
        [&[0; 4], version, &(body.len() as u32).to_le_bytes(), &body].concat()
    }
}
