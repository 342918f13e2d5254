//! Directives that decide what text is read: conditions, macros, repetitions and included files.

use std::rc::Rc;

use super::expression::Meaning;
use super::fault::{Fault, Parsed};
use super::reader::{Reader, is_at_label};
use super::source::{Spot, statement_at, without_comments};
use super::tokens::{Token, Tokens, is_blank, is_name_part, string_length};

/// What an expansion costs besides its text, so that empty ones cannot go on for long.
const EXPANSION_COST: usize = 64;

pub struct Condition {
    pub spot: Spot,
    is_active: bool,
    /// No later branch may be taken.
    is_settled: bool,
}

pub struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<u8>,
}

#[derive(Default)]
struct Parameter {
    name: Vec<u8>,
    default: Vec<u8>,
    is_required: bool,
    takes_rest: bool,
}

impl Reader {
    pub fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|condition| !condition.is_active)
    }

    /// These are followed even where statements are skipped.
    pub fn conditional(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        let (test, is_opening) = match name {
            ".else" | ".endif" | ".endc" => (None, false),
            ".elseif" => (Some(""), false),
            _ if name.starts_with(".if") => (Some(&name[3..]), true),
            _ => return Ok(false),
        };
        if is_opening {
            self.conditions.push(Condition { spot: self.spot(0), is_active: false, is_settled: self.is_skipping() });
        }
        let mut condition = self.conditions.pop().ok_or_else(|| Fault::new(0, format!("`{name}` has no `.if`")))?;
        if name.starts_with(".end") {
            return Ok(true);
        }
        condition.is_active = !condition.is_settled && test.map_or(Ok(true), |test| self.holds(test, tokens))?;
        if std::mem::replace(&mut condition.is_settled, true) {
            tokens.skip_rest();
        } else {
            condition.is_settled = condition.is_active;
        }
        self.conditions.push(condition);
        Ok(true)
    }

    fn holds(&mut self, test: &str, tokens: &mut Tokens) -> Parsed<bool> {
        Ok(match test {
            "" | "ne" => self.constant(tokens)? != 0,
            "eq" => self.constant(tokens)? == 0,
            "lt" => self.constant(tokens)? < 0,
            "le" => self.constant(tokens)? <= 0,
            "gt" => self.constant(tokens)? > 0,
            "ge" => self.constant(tokens)? >= 0,
            "def" | "ndef" | "notdef" => {
                let text = self.parse(tokens, |it| it.symbol_name())?;
                let names = &self.out.names;
                names.find(&text).is_some_and(|it| names.entries[it].meaning != Meaning::Undefined) == (test == "def")
            }
            "b" | "nb" => take_rest(tokens).is_empty() == (test == "b"),
            "c" | "nc" => {
                let text = take_rest(tokens);
                let comma = text.iter().position(|&byte| byte == b',').ok_or_else(|| tokens.fault("expected `,`"))?;
                (text[..comma].trim_ascii() == text[comma + 1..].trim_ascii()) == (test == "c")
            }
            "eqs" | "nes" => {
                let first = tokens.string()?;
                tokens.expect(b',')?;
                (first == tokens.string()?) == (test == "eqs")
            }
            _ => return Err(Fault::new(0, format!("the directive `.if{test}` is not supported"))),
        })
    }

    pub fn macro_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        match name {
            ".macro" => self.define_macro(tokens)?,
            ".purgem" => {
                let missing = tokens.fault("there is no such macro");
                self.macros.remove(&tokens.name()?.to_ascii_lowercase()).ok_or(missing)?;
            }
            ".exitm" => {
                let call = self.inputs.iter().rposition(|input| input.is_macro);
                let call = call.ok_or_else(|| Fault::new(0, "`.exitm` is outside any macro"))?;
                self.conditions.truncate(self.inputs[call].conditions);
                // The first input stays, since it is no macro.
                self.inputs.truncate(call);
            }
            ".rept" | ".rep" => {
                let count: usize = self.number(tokens)?;
                let body = self.take_body(&[".rept", ".rep", ".irp", ".irpc"], &[".endr"])?;
                self.repeat(&body, b"", std::iter::repeat_n(&b""[..], count))?;
            }
            ".irp" | ".irpc" => {
                let parameter = tokens.name()?;
                tokens.eat(b',');
                let mut values: Vec<&[u8]> = split_arguments(take_rest(tokens)).into_iter().map(|it| it.1).collect();
                values = match name {
                    ".irp" => values.into_iter().map(unquoted).collect(),
                    _ => values.into_iter().flat_map(|value| unquoted(value).chunks(1)).collect(),
                };
                if values.is_empty() {
                    values.push(b"");
                }
                let body = self.take_body(&[".rept", ".rep", ".irp", ".irpc"], &[".endr"])?;
                self.repeat(&body, parameter.as_bytes(), values.into_iter())?;
            }
            ".include" => {
                let text = self.read_file(tokens)?;
                self.charge(text.len() + EXPANSION_COST)?;
                let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
                self.expand(without_comments(text, self.out.language.dialect.hash_starts_comment), false)?;
            }
            ".end" => self.inputs.clear(),
            ".error" | ".err" | ".warning" | ".print" => {
                let text = if tokens.at_end() { Vec::new() } else { tokens.string()? };
                let message = format!("`{name}`: {}", String::from_utf8_lossy(&text).replace(char::is_control, " "));
                if name.starts_with(".err") {
                    return Err(Fault::new(0, message));
                }
                self.warnings.push(self.out.error(self.spot(0), message));
            }
            ".endm" | ".endmacro" | ".endr" => return Err(Fault::new(0, format!("`{name}` has nothing to end"))),
            // Listings are not made.
            ".noaltmacro" | ".list" | ".nolist" | ".title" | ".sbttl" | ".psize" | ".eject" => tokens.skip_rest(),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Takes the statements up to the one that closes the block.
    fn take_body(&mut self, openers: &[&str], closers: &[&str]) -> Parsed<Vec<u8>> {
        let unclosed = || Fault::new(0, format!("this block has no `{}`", closers[0]));
        let input = self.inputs.last_mut().ok_or_else(unclosed)?;
        let (start, mut depth) = (input.next, 1usize);
        while input.next < input.text.len() {
            let range = statement_at(&input.text, input.next);
            input.next = range.end + 1;
            let mut tokens = Tokens::new(&input.text[range.clone()]);
            while is_at_label(&tokens) {
                tokens.advance();
                tokens.advance();
            }
            let end = range.start + tokens.column() as usize;
            depth += usize::from(openers.iter().any(|word| tokens.eat_word(word)));
            depth -= usize::from(closers.iter().any(|word| tokens.eat_word(word)));
            if depth == 0 {
                return Ok([&input.text[start..end], b"\n"].concat());
            }
        }
        Err(unclosed())
    }

    fn repeat<'v>(
        &mut self,
        body: &[u8],
        parameter: &[u8],
        values: impl ExactSizeIterator<Item = &'v [u8]>,
    ) -> Parsed<()> {
        self.charge(values.len().saturating_mul(body.len()).saturating_add(EXPANSION_COST))?;
        let mut text = Vec::new();
        for (round, value) in values.enumerate() {
            if parameter.is_empty() && !body.contains(&b'\\') {
                text.extend(body);
            } else {
                self.substitute(body, &[(parameter, value), (b"+", round.to_string().as_bytes())], &mut text)?;
            }
        }
        self.expand(text, false)
    }

    fn define_macro(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        let (duplicate, name) = (tokens.fault("this macro is already defined"), tokens.name()?.to_ascii_lowercase());
        tokens.eat(b',');
        let mut parameters = Vec::new();
        for (_, text) in split_arguments(take_rest(tokens)).into_iter().filter(|(_, text)| !text.is_empty()) {
            let mut tokens = Tokens::new(text);
            let malformed = |_| Fault::new(0, "a parameter is a name, then perhaps `:req`, `:vararg` or a default");
            let mut parameter = Parameter { name: tokens.name().map_err(malformed)?.into(), ..Parameter::default() };
            if tokens.eat(b':') {
                (parameter.is_required, parameter.takes_rest) = (tokens.eat_word("req"), tokens.eat_word("vararg"));
            }
            if tokens.eat(b'=') {
                parameter.default = unquoted(take_rest(&mut tokens)).to_vec();
            }
            tokens.expect_end().map_err(malformed)?;
            parameters.push(parameter);
        }
        let body = self.take_body(&[".macro"], &[".endm", ".endmacro"])?;
        self.macros.insert(name, Rc::new(Macro { parameters, body })).map_or(Ok(()), |_| Err(duplicate))
    }

    pub fn call_macro(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<()> {
        let (called, text) = (Rc::clone(&self.macros[name]), take_rest(tokens));
        let parameters = &called.parameters;
        let mut values: Vec<(&[u8], &[u8])> = parameters.iter().map(|it| (&it.name[..], &it.default[..])).collect();
        for (mut index, (start, mut argument)) in split_arguments(text).into_iter().enumerate() {
            let mut ahead = Tokens::new(argument);
            if let (Token::Name(key), true, false) = (ahead.advance(), ahead.eat(b'='), ahead.is_at(b'='))
                && let Some(named) = parameters.iter().position(|it| it.name == key.as_bytes())
            {
                (index, argument) = (named, ahead.rest());
            } else if parameters.get(index).is_some_and(|it| it.takes_rest) {
                values[index].1 = &text[start..];
                break;
            }
            if !argument.is_empty() {
                let too_many = || Fault::new(0, format!("the macro `{name}` is given too many arguments"));
                values.get_mut(index).ok_or_else(too_many)?.1 = unquoted(argument);
            }
        }
        if let Some((missing, _)) =
            parameters.iter().zip(&values).find(|(it, value)| it.is_required && value.1.is_empty())
        {
            let parameter = String::from_utf8_lossy(&missing.name);
            return Err(Fault::new(0, format!("the macro `{name}` needs a value for `{parameter}`")));
        }
        let (number, mut expansion) = (self.expansions.to_string(), Vec::new());
        self.expansions += 1;
        values.push((b"@", number.as_bytes()));
        self.charge(called.body.len() + EXPANSION_COST)?;
        self.substitute(&called.body, &values, &mut expansion)?;
        self.expand(expansion, true)
    }

    /// Replaces each `\name`, and removes the `\()` that ends one.
    fn substitute(&mut self, mut body: &[u8], values: &[(&[u8], &[u8])], out: &mut Vec<u8>) -> Parsed<()> {
        let mut follows_value = false;
        while let Some(backslash) = memchr::memchr(b'\\', body) {
            out.extend(&body[..backslash]);
            body = &body[backslash + 1..];
            let length = body.iter().take_while(|&&byte| is_name_part(byte)).count().max(1).min(body.len());
            let found = values.iter().find(|(name, _)| !name.is_empty() && *name == &body[..length]);
            // One that follows a parameter of an inner block is left for that block.
            let ends_name = body.starts_with(b"()") && !(backslash > 0 && follows_value);
            follows_value = false;
            if let Some((_, value)) = found {
                self.charge(value.len())?;
                out.extend(*value);
                body = &body[length..];
            } else if ends_name {
                body = &body[2..];
            } else {
                out.push(b'\\');
                follows_value = body[length..].starts_with(b"\\()");
            }
        }
        out.extend(body);
        Ok(())
    }
}

pub fn take_rest<'a>(tokens: &mut Tokens<'a>) -> &'a [u8] {
    let rest = tokens.rest().trim_ascii();
    tokens.skip_rest();
    rest
}

fn unquoted(text: &[u8]) -> &[u8] {
    match text {
        [b'"', inside @ .., b'"'] if string_length(text) == Some(text.len()) => inside,
        _ => text,
    }
}

/// Each argument with its offset. Commas part them, and so do spaces that stand beside no operator.
fn split_arguments(text: &[u8]) -> Vec<(usize, &[u8])> {
    let after_blanks = |index: usize| index + text[index..].iter().take_while(|&&byte| is_blank(byte)).count();
    let is_operator = |byte: u8| b"+-*/|&^<>=!:".contains(&byte);
    let (mut arguments, mut start, mut index, mut depth) = (Vec::new(), 0, 0, 0usize);
    while index < text.len() {
        let mut next = index + 1;
        let is_end = match text[index] {
            b'"' => {
                next = index + string_length(&text[index..]).unwrap_or(1);
                false
            }
            b'(' | b'[' => {
                depth += 1;
                false
            }
            b')' | b']' => {
                depth = depth.saturating_sub(1);
                false
            }
            b',' => depth == 0,
            byte if is_blank(byte) && depth == 0 => {
                next = after_blanks(index);
                // A sign or a star that touches what follows starts a new argument.
                let continues = match text[next..] {
                    [b',', ..] | [] => true,
                    [b'-' | b'+' | b'*' | b'!' | b':', following, ..] => is_blank(following) || following == b'=',
                    [first, ..] => is_operator(first),
                };
                !continues && !text[..index].last().is_some_and(|&last| is_operator(last))
            }
            _ => false,
        };
        if is_end {
            arguments.push((start, text[start..index].trim_ascii()));
            next = after_blanks(next);
            start = next;
        }
        index = next;
    }
    if !text.is_empty() {
        arguments.push((start, text[start..].trim_ascii()));
    }
    arguments
}
