//! Reads the attributes of functions, calls and parameters, and calling conventions.

use smallvec::SmallVec;

use super::lexer::Lexer;
use super::parser::Parser;
use crate::error::{Error, ErrorKind, Result};
use crate::input::construct::{
    AttributeSet, MemoryAccess, ParameterAttribute, ParameterAttributes, checked_alignment, checked_stack_alignment,
};
use crate::ir::{ConventionNumber, FunctionFlags, Parameter, PointerFacts, Type};

impl Lexer<'_> {
    /// The number after `align` or `alignstack`, in any of its spellings.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<u64> {
        let is_enclosed = !self.peek().is_ascii_digit() && !self.eat(b'=') && self.eat(b'(');
        let (position, alignment) = (self.position(), self.unsigned()?);
        checked_alignment(alignment).map_err(|error| error.or_at(position))?;
        if is_enclosed {
            self.expect(b')')?;
        }
        Ok(alignment)
    }

    /// Reads the parentheses after `memory`.
    fn memory_accesses(&mut self) -> Result<SmallVec<[MemoryAccess; 4]>> {
        let mut accesses = SmallVec::new();
        self.expect(b'(')?;
        while accesses.is_empty() || self.eat(b',') {
            let (mut place, mut access): (&[u8], &[u8]) = (b"", self.word());
            if self.eat(b':') {
                (place, access) = (access, self.word());
            }
            accesses.push(MemoryAccess {
                reads: !matches!(access, b"none" | b"write"),
                writes: !matches!(access, b"none" | b"read"),
                is_confined: matches!(place, b"argmem" | b"inaccessiblemem"),
            });
        }
        self.expect(b')').map(|()| accesses)
    }

    pub(super) fn attribute_group(&mut self) -> Result<AttributeSet> {
        let mut set = AttributeSet::default();
        self.expect(b'{')?;
        while self.function_attribute(&mut set)? {}
        if self.eat(b'}') { Ok(set) } else { Err(self.expected("a function attribute or `}`")) }
    }

    /// Adds the attribute that is here, if one is.
    fn function_attribute(&mut self, set: &mut AttributeSet) -> Result<bool> {
        let position = self.position();
        if self.peek() == b'"' {
            let key = self.string()?;
            let value = if self.eat(b'=') { self.string()? } else { Default::default() };
            return set.add_string(position, &key, &value).map(|()| true);
        }
        let word = self.word();
        match word {
            b"align" => set.alignment = Some(self.alignment()?),
            b"memory" => set.add_memory(self.memory_accesses()?),
            b"allocsize" => {
                self.expect(b'(')?;
                let narrow = |place: u64| place.try_into().unwrap_or(u32::MAX);
                let (bytes, count) = (self.unsigned()?, if self.eat(b',') { Some(self.unsigned()?) } else { None });
                set.add_allocation_size(narrow(bytes), count.map(narrow));
                self.expect(b')')?;
            }
            b"alignstack" => {
                set.attributes.stack_alignment =
                    checked_stack_alignment(self.alignment()?).map_err(|error| error.or_at(position))?;
            }
            _ if set.add_keyword(position, word) => self.skip_optional_parentheses()?,
            _ => {
                self.at = position as usize;
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl<'a> Parser<'a> {
    /// The group that `#N` names, if that is here.
    #[inline]
    pub(super) fn group_reference(&mut self) -> Result<Option<&'a AttributeSet>> {
        if self.peek() != b'#' || !self.peek_second().is_ascii_digit() {
            return Ok(None);
        }
        let (position, number) = (self.position(), self.number_after_sigil()?);
        self.source.attribute_groups.get(number).map(Some).ok_or_else(|| self.token_error(position, "is not defined"))
    }

    /// Adds the attribute or group that is here, if one is.
    pub(super) fn attribute_or_group(&mut self, set: &mut AttributeSet) -> Result<bool> {
        match self.group_reference()? {
            Some(group) => set.merge(group),
            None => return self.lexer.function_attribute(set),
        }
        Ok(true)
    }

    /// The flags among a call's attributes.
    #[inline]
    pub(super) fn call_attributes(&mut self) -> Result<FunctionFlags> {
        let mut flags = FunctionFlags::empty();
        while let Some(group) = self.group_reference()? {
            flags |= group.attributes.flags;
        }
        // What follows is nearly always the next instruction.
        if !matches!((self.peek(), self.peek_second()), (b'%' | b',', _) | (b'b', b'r') | (b's', b't'))
            || self.is_at_word("strictfp")
        {
            let mut set = AttributeSet::default();
            while self.attribute_or_group(&mut set)? {}
            flags |= set.attributes.flags;
        }
        Ok(flags)
    }

    /// Reads the attributes of a parameter or result, and returns its `align`, or 1.
    #[inline(always)]
    pub(super) fn parameter_attributes(&mut self, parameter: &mut Parameter) -> Result<u64> {
        self.eat_word("noundef");
        if self.eat_word("nonnull") {
            parameter.facts |= PointerFacts::NON_NULL;
        }
        if self.peek().is_ascii_lowercase() || self.peek() == b'"' {
            self.more_parameter_attributes(parameter)
        } else {
            Ok(1)
        }
    }

    fn more_parameter_attributes(&mut self, parameter: &mut Parameter) -> Result<u64> {
        let mut attributes = ParameterAttributes { parameter: *parameter, alignment: None };
        while self.peek().is_ascii_lowercase() || self.peek() == b'"' {
            let position = self.position();
            let attribute = match if self.eat_word("align") { b"align" } else { self.word() } {
                b"" => {
                    self.raw_string()?;
                    if self.eat(b'=') {
                        self.raw_string()?;
                    }
                    continue;
                }
                b"align" => ParameterAttribute::Alignment(self.alignment()?),
                b"alignstack" => ParameterAttribute::StackAlignment(self.alignment()?),
                b"captures" if self.eat_word("(none)") => ParameterAttribute::Keyword(b"nocapture"),
                b"dereferenceable" => ParameterAttribute::Dereferenceable(self.enclosed(|parser| parser.unsigned())?),
                b"byval" => ParameterAttribute::ByValue(self.enclosed(Self::sized_type)?),
                b"elementtype" => ParameterAttribute::ElementType(self.enclosed(Self::any_type)?),
                word => ParameterAttribute::Keyword(word),
            };
            if !attributes.add(attribute).map_err(|error| error.or_at(position))? {
                self.at = position as usize;
                break;
            }
            self.skip_optional_parentheses()?;
        }
        let alignment;
        (*parameter, alignment) = attributes.finish();
        Ok(alignment)
    }

    fn enclosed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let inside = read(self)?;
        self.expect(b')').map(|()| inside)
    }

    pub(super) fn convention(&mut self) -> Result<ConventionNumber> {
        let word = self.peek_word();
        if matches!(word, [b'c', b'c'] | [b'c', b'c', b'0'..=b'9', ..]) {
            self.advance(2);
            return self.unsigned32().map(ConventionNumber);
        }
        if !word.ends_with(b"cc") && !word.starts_with(b"aarch64_") {
            return Ok(ConventionNumber::C);
        }
        let Some(&(_, number)) = ConventionNumber::KEYWORDS.iter().find(|entry| entry.0.as_bytes() == word) else {
            return Err(self
                .token_error(self.position(), "is not a supported calling convention")
                .of_kind(ErrorKind::Unsupported));
        };
        self.advance(word.len());
        Ok(ConventionNumber(number))
    }

    /// A parameter in a function's header, up to its name.
    pub(super) fn parameter(&mut self) -> Result<Parameter> {
        let position = self.position();
        let mut parameter = Parameter::new(self.any_type()?);
        if parameter.ty == Type::VOID {
            return Err(Error::at(position, "a parameter cannot be `void`"));
        }
        self.parameter_attributes(&mut parameter)?;
        Ok(parameter)
    }
}
