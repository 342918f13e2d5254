//! Pebble's syntax tree and parser. Every error starts with its line.

pub struct Function<'s> {
    pub line: u32,
    pub name: &'s str,
    pub parameters: Vec<(&'s str, Kind)>,
    pub result: Kind,
    /// `None` for a function of the C library.
    pub body: Option<Vec<Statement<'s>>>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Number,
    /// Lives on the collected heap.
    List,
}

pub struct Statement<'s> {
    pub line: u32,
    pub action: Action<'s>,
}

pub enum Action<'s> {
    Let(&'s str, Expression<'s>),
    Assign(&'s str, Expression<'s>),
    If(Expression<'s>, Vec<Statement<'s>>, Vec<Statement<'s>>),
    While(Expression<'s>, Vec<Statement<'s>>),
    Return(Expression<'s>),
    Throw(Expression<'s>),
    /// The body, and the name and the body of the `catch`.
    Try(Vec<Statement<'s>>, &'s str, Vec<Statement<'s>>),
    Print(Vec<Expression<'s>>),
    Evaluate(Expression<'s>),
}

pub enum Expression<'s> {
    Number(i64),
    /// Its value is its address.
    Text(&'s str),
    Name(&'s str),
    /// Numbers, and after a `|` the list that follows them.
    List(Vec<Expression<'s>>, Option<Box<Expression<'s>>>),
    Call(&'s str, Vec<Expression<'s>>),
    Operator(&'s str, Box<[Expression<'s>; 2]>),
}

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

pub fn parse(text: &str) -> Result<Vec<Function<'_>>, String> {
    let mut parser = Parser { tokens: tokens(text), next: 0 };
    let mut functions: Vec<Function> = Vec::new();
    while !parser.peek(0).is_empty() {
        functions.push(parser.function()?);
    }
    Ok(functions)
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn tokens(text: &str) -> Vec<(u32, &str)> {
    let mut tokens: Vec<(u32, &str)> = Vec::new();
    for (line, mut rest) in (1..).zip(text.lines().map(str::trim)) {
        while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
            let length = match first {
                '"' => rest[1..].find('"').map_or(1, |end| end + 2),
                '=' | '!' | '<' | '>' if rest[1..].starts_with('=') => 2,
                _ if is_word(first) => rest.find(|character| !is_word(character)).unwrap_or(rest.len()),
                _ => first.len_utf8(),
            };
            tokens.push((line, &rest[..length]));
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

struct Parser<'s> {
    tokens: Vec<(u32, &'s str)>,
    next: usize,
}

impl<'s> Parser<'s> {
    fn peek(&self, ahead: usize) -> &'s str {
        self.tokens.get(self.next + ahead).map_or("", |token| token.1)
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |token| token.0)
    }

    fn take(&mut self) -> &'s str {
        self.next += 1;
        self.tokens[self.next - 1].1
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek(0) == token;
        self.next += usize::from(found);
        found
    }

    fn expected<T>(&self, what: &str) -> Result<T, String> {
        Err(format!("{}: expected {what}, found `{}`", self.line(), self.peek(0)))
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    fn name(&mut self) -> Result<&'s str, String> {
        if self.peek(0).starts_with(char::is_alphabetic) { Ok(self.take()) } else { self.expected("a name") }
    }

    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items: Vec<T> = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn kind(&mut self) -> Result<Kind, String> {
        if self.eat(":") { self.expect("list").map(|()| Kind::List) } else { Ok(Kind::Number) }
    }

    fn function(&mut self) -> Result<Function<'s>, String> {
        let (line, is_extern) = (self.line(), self.eat("extern"));
        if !is_extern {
            self.expect("fn")?;
        }
        let name = self.name()?;
        self.expect("(")?;
        let parameters = self.list(")", |parser| Ok((parser.name()?, parser.kind()?)))?;
        let result = self.kind()?;
        let body = if is_extern { self.expect(";").map(|()| None)? } else { Some(self.block()?) };
        Ok(Function { line, name, parameters, result, body })
    }

    fn block(&mut self) -> Result<Vec<Statement<'s>>, String> {
        self.expect("{")?;
        let mut statements: Vec<Statement> = Vec::new();
        while !self.eat("}") {
            statements.push(Statement { line: self.line(), action: self.action()? });
        }
        Ok(statements)
    }

    fn action(&mut self) -> Result<Action<'s>, String> {
        if self.eat("if") {
            let (condition, then) = (self.expression()?, self.block()?);
            return Ok(Action::If(condition, then, if self.eat("else") { self.block()? } else { Vec::new() }));
        } else if self.eat("while") {
            return Ok(Action::While(self.expression()?, self.block()?));
        } else if self.eat("try") {
            let body = self.block()?;
            self.expect("catch")?;
            return Ok(Action::Try(body, self.name()?, self.block()?));
        } else if self.eat("print") {
            return self.list(";", Self::expression).map(Action::Print);
        }
        let is_new = self.eat("let");
        let action = if is_new || self.peek(1) == "=" {
            let name = self.name()?;
            self.expect("=")?;
            (if is_new { Action::Let } else { Action::Assign })(name, self.expression()?)
        } else if self.eat("return") {
            Action::Return(self.expression()?)
        } else if self.eat("throw") {
            Action::Throw(self.expression()?)
        } else {
            Action::Evaluate(self.expression()?)
        };
        self.expect(";").map(|()| action)
    }

    fn expression(&mut self) -> Result<Expression<'s>, String> {
        self.operation(0)
    }

    fn operation(&mut self, level: usize) -> Result<Expression<'s>, String> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.operation(level + 1)?;
        while operators.contains(&self.peek(0)) {
            left = Expression::Operator(self.take(), Box::new([left, self.operation(level + 1)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'s>, String> {
        if let Ok(number) = self.peek(0).parse() {
            self.take();
            Ok(Expression::Number(number))
        } else if self.peek(0).len() > 1 && self.peek(0).starts_with('"') {
            Ok(Expression::Text(self.take().trim_matches('"')))
        } else if self.eat("[") {
            let mut items: Vec<Expression> = Vec::new();
            while !matches!(self.peek(0), "|" | "]") {
                if !items.is_empty() {
                    self.expect(",")?;
                }
                items.push(self.expression()?);
            }
            let rest = if self.eat("|") { Some(Box::new(self.expression()?)) } else { None };
            self.expect("]").map(|()| Expression::List(items, rest))
        } else if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")").map(|()| inner)
        } else {
            let name = self.name()?;
            Ok(if self.eat("(") {
                Expression::Call(name, self.list(")", Self::expression)?)
            } else {
                Expression::Name(name)
            })
        }
    }
}
