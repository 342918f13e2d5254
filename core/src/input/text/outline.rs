//! The first pass: finds where each top-level definition lies and gives each name its number.
//!
//! This is the serial part of reading, so it looks inside as little as it can. It relies on no line structure.

use memchr::memmem::Finder;

use super::lexer::Lexer;
use super::names::{Name, NameTable};
use super::{Global, Source};
use crate::error::{Error, Position, Result};
use crate::id::Span;
use crate::input::construct::{self, Setting};
use crate::ir::{Comdat, Module, Symbol};

#[derive(Default)]
pub struct Outline<'t> {
    pub triple: Option<Setting<'t>>,
    pub layout: Option<Setting<'t>>,
    pub assembly: Vec<Setting<'t>>,
    /// For each named type, the text after `type`.
    pub types: Vec<Span>,
    /// In step with `Source::globals`.
    pub items: Vec<Item<'t>>,
    /// The bodies and initializers that may hold a `blockaddress`, found while their text is in the cache.
    pub label_users: Vec<Span>,
}

/// A function, variable, alias or ifunc.
pub struct Item<'t> {
    pub name: Name<'t>,
    pub name_span: Span,
    /// From after the `=`, `declare` or `define` to the body or the next definition.
    pub header: Span,
    pub is_function: bool,
    /// From the opening brace to the closing one.
    pub body: Option<Span>,
}

struct Outliner<'a, 't> {
    lexer: Lexer<'t>,
    source: &'a mut Source<'t>,
    module: &'a mut Module,
    outline: Outline<'t>,
    block_address: Finder<'static>,
}

pub fn outline<'t>(source: &mut Source<'t>, module: &mut Module) -> Result<Outline<'t>> {
    let start = if source.text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let (lexer, block_address) = (Lexer::new(source.text, start), Finder::new("blockaddress"));
    let mut outliner = Outliner { lexer, source, module, outline: Outline::default(), block_address };
    let first = outliner.lexer.at;
    while !outliner.lexer.is_at_end() {
        outliner.definition(outliner.lexer.at == first)?;
    }
    outliner.source.metadata.check_references(&outliner.lexer)?;
    Ok(outliner.outline)
}

impl<'t> Outliner<'_, 't> {
    fn definition(&mut self, is_first: bool) -> Result<()> {
        let position = self.lexer.position();
        match self.lexer.peek() {
            b'!' => self.source.metadata.add_definition(&mut self.lexer),
            b'%' => {
                define(&mut self.lexer, &mut self.source.type_names)?;
                self.lexer.expect_word("type")?;
                let text = self.rest_of_definition()?;
                self.outline.types.push(text);
                Ok(())
            }
            b'$' => self.comdat(),
            b'@' => {
                let name = self.lexer.name()?;
                let name_span = Span { start: position, end: self.lexer.position() };
                self.lexer.expect(b'=')?;
                let header = self.rest_of_definition()?;
                self.add(Item { name, name_span, header, is_function: false, body: None })
            }
            // An entry of the summary for link-time optimization.
            b'^' => {
                self.lexer.skip_token()?;
                self.lexer.expect(b'=')?;
                self.lexer.word();
                self.rest_of_definition().map(drop)
            }
            _ => self.statement(position, is_first),
        }
    }

    fn statement(&mut self, position: Position, is_first: bool) -> Result<()> {
        let lexer = &mut self.lexer;
        match lexer.word() {
            b"define" => self.function(true)?,
            b"declare" => self.function(false)?,
            b"attributes" => {
                if lexer.peek() != b'#' {
                    return Err(lexer.expected("an attribute group such as `#0`"));
                }
                let number = lexer.number_after_sigil()?;
                lexer.expect(b'=')?;
                if !self.source.attribute_groups.insert(number, lexer.attribute_group()?) {
                    return Err(Error::at(position, format!("`#{number}` is defined twice")));
                }
            }
            b"source_filename" => {
                lexer.expect(b'=')?;
                self.module.source_filename = Some(lexer.string()?.into());
            }
            b"target" => {
                let is_triple = lexer.eat_word("triple");
                if !is_triple {
                    lexer.expect_word("datalayout")?;
                }
                lexer.expect(b'=')?;
                let setting = Some((position, lexer.string()?)).filter(|(_, value)| !value.is_empty());
                *(if is_triple { &mut self.outline.triple } else { &mut self.outline.layout }) = setting;
            }
            b"module" => {
                lexer.expect_word("asm")?;
                self.outline.assembly.push((position, lexer.string()?));
            }
            b"uselistorder" | b"uselistorder_bb" => drop(self.rest_of_definition()?),
            _ if is_first => {
                let advice = "does not begin LLVM IR: compile C or C++ source with `objwright cc` or `objwright c++`";
                return Err(lexer.token_error(position, advice));
            }
            _ => return Err(Lexer::new(lexer.text, position).expected("a definition or a declaration")),
        }
        Ok(())
    }

    fn comdat(&mut self) -> Result<()> {
        let name = define(&mut self.lexer, &mut self.source.comdat_names)?;
        self.lexer.expect_word("comdat")?;
        let position = self.lexer.position();
        let selection = construct::comdat_selection(self.lexer.word()).map_err(|error| error.or_at(position))?;
        self.module.comdats.push(Comdat { name: object_name(&name), selection });
        Ok(())
    }

    fn function(&mut self, has_body: bool) -> Result<()> {
        let (lexer, start) = (&mut self.lexer.clone(), self.lexer.position());
        while lexer.peek() != b'@' {
            if lexer.is_at_end() || lexer.peek() == b'=' {
                return Err(Error::at(start.saturating_sub(1), "this function has no name such as `@f`"));
            }
            lexer.skip_term()?;
        }
        let (name_start, name) = (lexer.position(), lexer.name()?);
        let name_span = Span { start: name_start, end: lexer.position() };
        self.lexer = *lexer;
        let (end, body) = if has_body {
            let open = self.find_body()?;
            (open, Some(Span { start: open, end: self.lexer.skip_group()? as u32 }))
        } else {
            (self.rest_of_definition()?.end, None)
        };
        self.add(Item { name, name_span, header: Span { start, end }, is_function: true, body })
    }

    fn find_body(&mut self) -> Result<Position> {
        let lexer = &mut self.lexer;
        while lexer.peek() != b'{' {
            if starts_definition(lexer) {
                return Err(lexer.expected("the function's body"));
            }
            // The braces of these constants and their types do not open the body.
            if lexer.eat_word("prefix") || lexer.eat_word("prologue") {
                for _ in 0..2 {
                    lexer.eat(b'<');
                    lexer.skip_term()?;
                    lexer.eat(b'>');
                }
            } else {
                lexer.skip_term()?;
            }
        }
        Ok(lexer.position())
    }

    fn rest_of_definition(&mut self) -> Result<Span> {
        let start = self.lexer.at;
        while !starts_definition(&self.lexer) {
            self.lexer.skip_term()?;
        }
        Ok(Span::new(start, self.lexer.at))
    }

    fn add(&mut self, item: Item<'t>) -> Result<()> {
        let position = item.name_span.start;
        if let (earlier, false) = self.source.global_names.intern(&item.name) {
            let error = self.lexer.token_error(position, "is defined twice");
            return Err(error.with_note(self.outline.items[earlier].name_span.start, "the first is here"));
        }
        self.source.globals.push(match &item.name {
            Name::Text(name) if name.starts_with(b"llvm.") => Global::Directive,
            name => {
                let (name, is_function) = (object_name(name), item.is_function);
                Global::Symbol(self.module.symbols.declared.push(Symbol {
                    name,
                    is_function,
                    position,
                    ..Symbol::default()
                }))
            }
        });
        let text = if item.is_function { item.body } else { Some(item.header) };
        let has_labels = |text: &Span| self.block_address.find(&self.lexer.text[text.range()]).is_some();
        self.outline.label_users.extend(text.filter(has_labels));
        self.outline.items.push(item);
        Ok(())
    }
}

/// Reads `name =` and enters the name, which must be new.
fn define<'t>(lexer: &mut Lexer<'t>, table: &mut NameTable) -> Result<Name<'t>> {
    let (position, name) = (lexer.position(), lexer.name()?);
    if !table.intern(&name).1 {
        return Err(lexer.token_error(position, "is defined twice"));
    }
    lexer.expect(b'=')?;
    Ok(name)
}

fn starts_definition(lexer: &Lexer) -> bool {
    match lexer.peek() {
        b'@' | b'%' | b'$' | b'!' | b'^' => {
            let mut ahead = *lexer;
            ahead.skip_token().is_ok() && ahead.peek() == b'='
        }
        b'd' => lexer.is_at_word("define") || lexer.is_at_word("declare"),
        b'a' => lexer.is_at_word("attributes"),
        b'm' => lexer.is_at_word("module"),
        b's' => lexer.is_at_word("source_filename"),
        b't' => lexer.is_at_word("target") && lexer.byte(lexer.at + "target".len()) != b'(',
        b'u' => lexer.peek_word().starts_with(b"uselistorder"),
        _ => lexer.is_at_end(),
    }
}

fn object_name(name: &Name) -> Box<[u8]> {
    match name {
        Name::Text(text) => construct::object_name(text),
        Name::Number(number) => construct::numbered_name(*number),
    }
}
