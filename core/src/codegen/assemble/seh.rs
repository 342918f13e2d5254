//! The `.seh` directives, which describe a prologue to Windows' unwinder. They are assembled into data: an
//! `UNWIND_INFO` in `.xdata`, and the function's range in `.pdata`.

use super::assembly::{Filler, Home, NamedSection, SectionKey};
use super::expression::{Expression, Meaning, Name, Operator, RunId, Specifier, Term};
use super::fault::{Fault, Parsed};
use super::reader::Reader;
use super::source::Spot;
use super::symbols::type_word;
use super::tokens::Tokens;
use crate::image::{Class, Contents, UnwindCode};

/// From `.seh_proc` to `.seh_endproc`.
pub struct Procedure {
    pub spot: Spot,
    run: RunId,
    /// The section of its code.
    section: NamedSection,
    start: Name,
    prologue_end: Option<Name>,
    /// Each with the end of its instruction.
    codes: Vec<(Name, UnwindCode)>,
    /// The frame register, with its offset in the upper half.
    frame: u8,
    /// With the flags that say when it is called.
    handler: Option<(Name, u8)>,
    /// Where its `UNWIND_INFO` has been written.
    description: Option<Name>,
}

impl Reader {
    pub fn seh_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        let Some(what) = name.strip_prefix(".seh_") else { return Ok(false) };
        let Some(mut procedure) = self.procedure.take() else {
            if what != "proc" {
                return Err(Fault::new(0, format!("`{name}` has no `.seh_proc`")));
            }
            self.symbol(tokens)?;
            self.procedure = Some(self.open_procedure()?);
            return Ok(true);
        };
        match what {
            "proc" => return Err(Fault::new(0, "the last `.seh_proc` has no `.seh_endproc`")),
            "endproc" => return self.close_procedure(procedure).map(|()| true),
            // The unwinder knows an epilogue by its instructions.
            "startepilogue" | "endepilogue" => {}
            _ if procedure.description.is_some() => {
                return Err(Fault::new(0, format!("`{name}` must come before `.seh_handlerdata`")));
            }
            "handler" => procedure.handler = Some(self.handler(tokens)?),
            "handlerdata" => {
                let part = self.part_for(table_for(&procedure.section, ".xdata"));
                self.switch_to(part, 0);
                procedure.description = Some(self.describe(&procedure)?);
            }
            _ if procedure.prologue_end.is_some() || self.sections.current != procedure.run => {
                return Err(Fault::new(0, format!("`{name}` must lie in the prologue")));
            }
            "endprologue" => procedure.prologue_end = Some(self.label_here()),
            _ => {
                let Some(code) = self.unwind_code(what, tokens, &mut procedure)? else { return Ok(false) };
                procedure.codes.push((self.label_here(), code));
            }
        }
        self.procedure = Some(procedure);
        Ok(true)
    }

    fn label_here(&mut self) -> Name {
        let here = self.here();
        self.out.names.unnamed(Meaning::Label(here))
    }

    fn open_procedure(&mut self) -> Parsed<Procedure> {
        let run = self.sections.current;
        let Home::Section(section) = self.out.parts[self.out.runs[run].part].home.clone() else {
            return Err(Fault::new(0, "`.seh_proc` is not supported within a compiled function"));
        };
        Ok(Procedure {
            spot: self.spot(0),
            run,
            section,
            start: self.label_here(),
            prologue_end: None,
            codes: Vec::new(),
            frame: 0,
            handler: None,
            description: None,
        })
    }

    fn close_procedure(&mut self, mut procedure: Procedure) -> Parsed<()> {
        let end = self.out.names.unnamed(Meaning::Label(self.out.end_of(procedure.run)));
        if procedure.description.is_none() {
            self.aside_in(table_for(&procedure.section, ".xdata"), |reader| {
                procedure.description = Some(reader.describe(&procedure)?);
                Ok(())
            })?;
        }
        self.aside_in(table_for(&procedure.section, ".pdata"), |reader| {
            reader.align(4, u64::MAX, Filler::ZEROS);
            let mut fields = [procedure.start, end].into_iter().chain(procedure.description);
            fields.try_for_each(|label| reader.put_image_offset(label))
        })
    }

    /// `symbol, @unwind, @except`.
    fn handler(&mut self, tokens: &mut Tokens) -> Parsed<(Name, u8)> {
        let (symbol, mut flags) = (self.symbol(tokens)?, 0);
        while flags == 0 || tokens.is_at(b',') {
            tokens.expect(b',')?;
            let start = *tokens;
            flags |= match type_word(tokens)?.as_str() {
                "except" => UnwindCode::HANDLER_CATCHES,
                "unwind" => UnwindCode::HANDLER_CLEANS_UP,
                _ => return Err(start.fault("expected `@unwind` or `@except`")),
            };
        }
        Ok((symbol, flags))
    }

    fn unwind_code(
        &mut self,
        what: &str,
        tokens: &mut Tokens,
        procedure: &mut Procedure,
    ) -> Parsed<Option<UnwindCode>> {
        let mut register_and_offset = |class: Class, unit: u32| {
            let register = self.unwind_register(tokens, class)?;
            tokens.expect(b',')?;
            Ok((register, self.multiple_of(tokens, unit)?))
        };
        Ok(Some(match what {
            "savereg" => register_and_offset(Class::Integer, 8).map(|(it, at)| UnwindCode::SaveInteger(it, at))?,
            "savexmm" => register_and_offset(Class::Float, 16).map(|(it, at)| UnwindCode::SaveVector(it, at))?,
            "setframe" => {
                let (register, offset) = register_and_offset(Class::Integer, 16)?;
                let offset = u8::try_from(offset).map_err(|_| Fault::new(0, "this offset may be at most 240"))?;
                procedure.frame = register | offset;
                UnwindCode::SetFramePointer
            }
            "pushreg" => UnwindCode::Push(self.unwind_register(tokens, Class::Integer)?),
            "stackalloc" => match self.multiple_of(tokens, 8)? {
                0 => return Err(Fault::new(0, "this size must not be zero")),
                bytes => UnwindCode::Allocate(bytes),
            },
            "pushframe" => {
                tokens.eat(b'@');
                UnwindCode::PushMachineFrame { has_error_code: tokens.eat_word("code") }
            }
            _ => return Ok(None),
        }))
    }

    fn unwind_register(&mut self, tokens: &mut Tokens, class: Class) -> Parsed<u8> {
        let start = *tokens;
        let number = match self.syntax.register_number(tokens, class) {
            Some(number) => Some(number),
            None => {
                *tokens = start;
                self.number(tokens).ok()
            }
        };
        number.filter(|&number| number < 16).ok_or_else(|| start.fault("this is not a register that can stand here"))
    }

    fn multiple_of(&mut self, tokens: &mut Tokens, unit: u32) -> Parsed<u32> {
        let (start, number) = (*tokens, self.number::<u32>(tokens)?);
        number
            .is_multiple_of(unit)
            .then_some(number)
            .ok_or_else(|| start.fault(format!("expected a multiple of {unit}")))
    }

    /// Appends the `UNWIND_INFO`, and gives its label.
    fn describe(&mut self, procedure: &Procedure) -> Parsed<Name> {
        let codes: Vec<(Name, Vec<u8>)> =
            procedure.codes.iter().rev().map(|(end, code)| (*end, code.bytes())).collect();
        let slots: usize = codes.iter().map(|(_, bytes)| bytes.len().div_ceil(2)).sum();
        let slots = u8::try_from(slots).map_err(|_| Fault::new(0, "this prologue has too many steps for Windows"))?;
        let prologue_end = procedure.prologue_end.or(codes.first().map(|(end, _)| *end)).unwrap_or(procedure.start);

        self.align(4, u64::MAX, Filler::ZEROS);
        let description = self.label_here();
        self.run().bytes.push(UnwindCode::VERSION | procedure.handler.map_or(0, |(_, flags)| flags));
        self.put_distance(procedure.start, prologue_end)?;
        self.run().bytes.extend([slots, procedure.frame]);
        for (end, bytes) in codes {
            self.put_distance(procedure.start, end)?;
            self.run().bytes.extend(bytes);
        }
        self.align(4, u64::MAX, Filler::ZEROS);
        match procedure.handler {
            Some((handler, _)) => self.put_image_offset(handler)?,
            // The unwinder may read this much.
            None if slots == 0 => self.run().bytes.extend([0; 4]),
            None => {}
        }
        Ok(description)
    }

    fn put_distance(&mut self, from: Name, to: Name) -> Parsed<()> {
        let [from, to] = [from, to].map(|label| Expression::from(Term::Symbol(label, 0)));
        let distance = self.out.names.combine(Operator::Subtract, to, from, 0)?;
        self.put(distance, 1, 0)
    }

    fn put_image_offset(&mut self, label: Name) -> Parsed<()> {
        self.put(Expression { term: Term::Symbol(label, 0), specifier: Some(Specifier::ImageRel) }, 4, 0)
    }
}

/// The section for a table about `code`. GNU's linker ties the two by what follows a `$` in their names, and other
/// linkers by their group.
fn table_for(code: &NamedSection, table: &str) -> NamedSection {
    let name = &code.key.name;
    let suffix = name.iter().position(|&byte| byte == b'$').map_or(&[][..], |start| &name[start..]);
    let is_link_once = !suffix.is_empty() && (code.is_link_once || code.deduplicate);
    let group = code.key.group.clone().filter(|_| !is_link_once);
    NamedSection {
        key: SectionKey { name: [table.as_bytes(), suffix].concat(), group, ..SectionKey::default() },
        kind: Contents::ReadOnly.kind(),
        is_kind_stated: true,
        deduplicate: code.deduplicate,
        is_link_once,
    }
}
