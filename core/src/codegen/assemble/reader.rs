//! Reads statements one by one, and hands each to what it concerns.

use std::path::PathBuf;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::assembly::{Assembly, Gap, GapKind, Pending, Run};
use super::expression::{Meaning, Name, Place, RunId};
use super::fault::{Fault, Parsed};
use super::language::Language;
use super::macros::{Condition, Macro};
use super::sections::Sections;
use super::seh::Procedure;
use super::source::{Source, Spot, statement_at, without_comments};
use super::statement::Statement;
use super::syntax::{Encoded, Syntax};
use super::tokens::{Token, Tokens};
use crate::error::{Error, ErrorKind, Result};
use crate::image::EntryKind;

/// The bytes that macros, repetitions and included files may add to one module's assembly.
const MOST_EXPANDED: usize = (128 << 20) / crate::error::LIMIT_DIVISOR as usize;
const MOST_NESTED_EXPANSIONS: usize = 256;

pub struct Reader {
    pub out: Assembly,
    pub syntax: Box<dyn Syntax>,
    pub sections: Sections,
    pub macros: FxHashMap<String, Rc<Macro>>,
    /// How many macros have been expanded, which `\@` stands for.
    pub expansions: u64,
    pub conditions: Vec<Condition>,
    pub inputs: Vec<Input>,
    /// For each run that is within a `.cfi_startproc`, the index in `out.frames`.
    pub open_frames: FxHashMap<RunId, usize>,
    pub warnings: Vec<Error>,
    /// Sections and symbols are described as COFF's assemblers have it.
    pub is_for_coff: bool,
    /// The symbol between `.def` and `.endef`.
    pub described: Option<Name>,
    pub procedure: Option<Procedure>,
    /// Where to look for a file that the current folder lacks.
    pub include_folders: Vec<PathBuf>,
    /// Where the statement starts; within an expansion, where the outermost was asked for.
    statement: Spot,
    expanded: usize,
    /// The bytes that have been read from other files.
    pub included: u64,
    is_past_limit: bool,
    encoded: Encoded,
}

/// A source, or an expansion within one.
pub struct Input {
    pub text: Rc<[u8]>,
    pub next: usize,
    pub is_macro: bool,
    /// How many conditions were open when it began.
    pub conditions: usize,
}

impl Reader {
    pub fn new(language: &'static Language, is_for_coff: bool, include_folders: &[PathBuf]) -> Reader {
        let (sources, names, parts, runs, frames, lines, versions) = Default::default();
        Reader {
            out: Assembly { language, sources, names, parts, runs, frames, lines, versions },
            syntax: (language.syntax)(),
            sections: Sections::default(),
            macros: FxHashMap::default(),
            expansions: 0,
            conditions: Vec::new(),
            inputs: Vec::new(),
            open_frames: FxHashMap::default(),
            warnings: Vec::new(),
            is_for_coff,
            described: None,
            procedure: None,
            include_folders: include_folders.to_vec(),
            statement: Spot::default(),
            expanded: 0,
            included: 0,
            is_past_limit: false,
            encoded: Encoded::default(),
        }
    }

    /// Makes `source` the one that spots point into.
    pub fn open(&mut self, source: Source) {
        self.statement = Spot { source: self.out.sources.len() as u32, offset: 0 };
        self.out.sources.push(source);
    }

    /// Reads the source that was opened last.
    pub fn read(&mut self, is_intel: bool) -> Result<()> {
        let source = &self.out.sources[self.statement.source as usize];
        let text = without_comments(&source.text, self.out.language.dialect.hash_starts_comment).into();
        self.inputs.push(Input { text, next: 0, is_macro: false, conditions: 0 });
        self.syntax.set_intel_syntax(is_intel);
        while let Some(input) = self.inputs.last_mut() {
            if input.next >= input.text.len() {
                self.inputs.pop();
                continue;
            }
            let (text, range) = (Rc::clone(&input.text), statement_at(&input.text, input.next));
            input.next = range.end + 1;
            let is_expanded = self.inputs.len() > 1;
            if !is_expanded {
                self.statement.offset = range.start as u32;
            }
            let mut tokens = Tokens::new(&text[range.clone()]);
            self.statement(&mut tokens).map_err(|fault| self.explain(fault, is_expanded.then(|| &text[range])))?;
        }
        match self.conditions.last() {
            Some(condition) => Err(self.out.error(condition.spot, "this `.if` has no `.endif`")),
            None => Ok(()),
        }
    }

    fn explain(&self, fault: Fault, expanded: Option<&[u8]>) -> Error {
        let error = match expanded {
            None => {
                self.out.error(Spot { offset: self.statement.offset + fault.column, ..self.statement }, fault.message)
            }
            Some(text) => {
                let text = String::from_utf8_lossy(&text[..text.len().min(160)]).replace(char::is_control, " ");
                self.out.error(self.statement, format!("{}, in `{}`, which is expanded", fault.message, text.trim()))
            }
        };
        if self.is_past_limit { error.of_kind(ErrorKind::Limit) } else { error }
    }

    pub fn spot(&self, column: u32) -> Spot {
        let column = if self.inputs.len() > 1 { 0 } else { column };
        Spot { offset: self.statement.offset + column, ..self.statement }
    }

    /// Counts bytes that are about to be made from fewer.
    pub fn charge(&mut self, bytes: usize) -> Parsed<()> {
        self.expanded = self.expanded.saturating_add(bytes);
        if self.expanded > MOST_EXPANDED {
            return Err(self.past_limit(format!("the assembly expands past the limit of {MOST_EXPANDED} bytes")));
        }
        Ok(())
    }

    pub fn past_limit(&mut self, message: String) -> Fault {
        self.is_past_limit = true;
        Fault::new(0, message)
    }

    /// Reads `text` next.
    pub fn expand(&mut self, text: Vec<u8>, is_macro: bool) -> Parsed<()> {
        if self.inputs.len() > MOST_NESTED_EXPANSIONS {
            return Err(self.past_limit(format!("expansions nest past the limit of {MOST_NESTED_EXPANSIONS}")));
        }
        self.inputs.push(Input { text: text.into(), next: 0, is_macro, conditions: self.conditions.len() });
        Ok(())
    }

    fn statement(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        let is_skipping = self.is_skipping();
        self.out.names.here = self.here();
        while is_at_label(tokens) {
            if is_skipping {
                tokens.advance();
            } else {
                self.label(tokens)?;
            }
            tokens.advance();
        }
        let (start, column) = (*tokens, tokens.column());
        let word = match tokens.peek() {
            Token::End => return Ok(()),
            Token::Name(_) | Token::String(_) if !is_skipping && tokens.peek_second() == Token::Mark(b'=') => {
                return self.assignment(tokens).and_then(|()| tokens.expect_end());
            }
            Token::Name(word) => word.to_ascii_lowercase(),
            _ => String::new(),
        };
        if !word.is_empty() {
            tokens.advance();
        }
        let outcome = match () {
            () if word.starts_with('.') && self.conditional(&word, tokens)? => Ok(()),
            () if is_skipping => return Ok(()),
            () if self.macros.contains_key(&word) => self.call_macro(&word, tokens),
            () if word.starts_with('.') => self.directive(&word, tokens, &start),
            () => self.instruction(&word, tokens),
        };
        // A fault with no column of its own points at the statement's first word.
        outcome.and_then(|()| tokens.expect_end()).map_err(|it| Fault { column: it.column.max(column), ..it })
    }

    fn directive(&mut self, name: &str, tokens: &mut Tokens, start: &Tokens) -> Parsed<()> {
        let is_known = self.is_for_coff && self.coff_directive(name, tokens)?
            || self.data_directive(name, tokens)?
            || self.symbol_directive(name, tokens)?
            || self.section_directive(name, tokens)?
            || self.frame_directive(name, tokens)?
            || self.line_directive(name, tokens)?
            || self.macro_directive(name, tokens)?
            || self.encode(tokens, |syntax, statement, out| syntax.directive(name, statement, out))?;
        if is_known { Ok(()) } else { Err(start.fault(format!("the directive `{name}` is not supported"))) }
    }

    fn instruction(&mut self, mnemonic: &str, tokens: &mut Tokens) -> Parsed<()> {
        self.encode(tokens, |syntax, statement, out| syntax.instruction(mnemonic, statement, out))
    }

    /// Has the target read the rest of the statement, and appends what it makes.
    fn encode<T>(
        &mut self,
        tokens: &mut Tokens,
        read: impl FnOnce(&mut dyn Syntax, &mut Statement, &mut Encoded) -> Parsed<T>,
    ) -> Parsed<T> {
        let mut encoded = std::mem::take(&mut self.encoded);
        let mut statement = Statement { tokens: *tokens, names: &mut self.out.names };
        let outcome = read(&mut *self.syntax, &mut statement, &mut encoded)?;
        *tokens = statement.tokens;
        if !encoded.bytes.is_empty() {
            self.mark(EntryKind::CodeStart);
            self.require_alignment(self.out.language.dialect.instruction_alignment.into());
        }
        if let ([fixup], false) = (&encoded.fixups[..], encoded.short_form.is_empty()) {
            let (short, long) = (encoded.short_form[..].into(), encoded.bytes[..].into());
            self.add_gap(GapKind::Branch { target: fixup.value.term, field: fixup.field, short, long }, fixup.column);
        } else {
            let start = self.here();
            for fixup in &encoded.fixups {
                let (place, spot) = (Place { offset: start.offset + fixup.offset, ..start }, self.spot(fixup.column));
                self.run().fixups.push(Pending {
                    place,
                    further: 0,
                    value: fixup.value.term,
                    field: fixup.field,
                    spot,
                });
            }
            self.run().bytes.extend(&encoded.bytes);
        }
        self.run().literals.append(&mut encoded.literals);
        encoded.bytes.clear();
        encoded.fixups.clear();
        encoded.short_form.clear();
        self.encoded = encoded;
        Ok(outcome)
    }

    fn label(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        let column = tokens.column();
        if let Token::Integer(number) = tokens.peek() {
            tokens.advance();
            self.out.names.define_numbered(number);
            return Ok(());
        }
        let name = self.symbol(tokens)?;
        self.define(name, Meaning::Label(self.here()), column)
    }

    /// Runs one of [`Statement`]'s readers.
    pub fn parse<'a, T>(
        &mut self,
        tokens: &mut Tokens<'a>,
        read: impl FnOnce(&mut Statement<'a, '_>) -> Parsed<T>,
    ) -> Parsed<T> {
        let mut statement = Statement { tokens: *tokens, names: &mut self.out.names };
        read(&mut statement).inspect(|_| *tokens = statement.tokens)
    }

    pub fn constant(&mut self, tokens: &mut Tokens) -> Parsed<i64> {
        self.parse(tokens, |it| it.constant())
    }

    /// A constant that must convert to `T`.
    pub fn number<T: TryFrom<i64>>(&mut self, tokens: &mut Tokens) -> Parsed<T> {
        let start = *tokens;
        T::try_from(self.constant(tokens)?).map_err(|_| start.fault("this number is out of range"))
    }

    pub fn run(&mut self) -> &mut Run {
        &mut self.out.runs[self.sections.current]
    }

    pub fn here(&self) -> Place {
        self.out.end_of(self.sections.current)
    }

    pub fn add_gap(&mut self, kind: GapKind, column: u32) {
        let (offset, spot) = (self.here().offset, self.spot(column));
        self.run().gaps.push(Gap { offset, size: 0, total: 0, kind, spot });
    }

    pub fn require_alignment(&mut self, boundary: u64) {
        let part = &mut self.out.parts[self.out.runs[self.sections.current].part];
        part.alignment = part.alignment.max(boundary);
    }

    /// Says that code or data comes next.
    pub fn mark(&mut self, kind: EntryKind) {
        if self.out.language.dialect.has_mapping_symbols
            && self.is_in_code()
            && self.run().marks.last().is_none_or(|&(_, last)| last != kind)
        {
            let here = self.here();
            self.run().marks.push((here, kind));
        }
    }
}

pub fn is_at_label(tokens: &Tokens) -> bool {
    matches!(tokens.peek(), Token::Name(_) | Token::String(_) | Token::Integer(_))
        && tokens.peek_second() == Token::Mark(b':')
}
