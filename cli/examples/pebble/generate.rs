//! Turns Pebble's syntax tree into calls to the builder.

use std::error::Error;

use objwright::build::{
    Binary, Block, Comparison, Conversion, FunctionBuilder, Linkage, Module, Signature, Symbol, Type, Value, Variable,
};

use super::runtime::{FIRST, REST, Runtime};
use super::syntax::{Action, Expression, Function, Kind, Statement};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::Number => Type::I64,
        Kind::List => Type::REFERENCE,
    }
}

pub fn program(module: &mut Module, functions: &[Function]) -> Result<()> {
    let runtime = Runtime::declare(module)?;
    // Declaring them all first lets a function call one that comes later.
    let mut symbols: Vec<Symbol> = Vec::new();
    for function in functions {
        let parameters: Vec<Type> = function.parameters.iter().map(|&(_, kind)| type_of(kind)).collect();
        let signature = Signature::new(&parameters, type_of(function.result));
        let symbol = module.declare_function(function.name, Linkage::External, signature);
        symbols.push(symbol.map_err(|error| format!("{}: {error}", function.line))?);
    }
    for (function, symbol) in functions.iter().zip(symbols) {
        let Some(body) = &function.body else { continue };
        let mut generator = Generator { f: module.define_function(symbol)?, runtime, scope: Vec::new() };
        generator.f.set_line(function.line, 0);
        for (index, &(name, _)) in function.parameters.iter().enumerate() {
            generator.scope.push((name, generator.f.named_parameter(name, index)));
        }
        generator.statements(body)?;
        let zero = generator.f.constant(type_of(function.result), 0);
        generator.f.ret(zero);
        // The builder checks the types, and its errors name their lines.
        generator.f.finish()?;
    }
    Ok(())
}

struct Generator<'m, 's> {
    f: FunctionBuilder<'m>,
    runtime: Runtime,
    scope: Vec<(&'s str, Variable)>,
}

impl<'s> Generator<'_, 's> {
    fn statements(&mut self, statements: &[Statement<'s>]) -> Result<()> {
        let outer = self.scope.len();
        self.f.enter_scope();
        for statement in statements {
            self.f.set_line(statement.line, 0);
            self.statement(&statement.action, statement.line)?;
        }
        self.f.leave_scope();
        self.scope.truncate(outer);
        Ok(())
    }

    fn statement(&mut self, action: &Action<'s>, line: u32) -> Result<()> {
        match action {
            Action::Let(name, expression) => {
                let value = self.expression(expression, line)?;
                self.bind(name, value);
            }
            Action::Assign(name, expression) => {
                let value = self.expression(expression, line)?;
                self.f.set(self.variable(name, line)?, value);
            }
            Action::If(condition, then, otherwise) => {
                let (then_block, else_block, after) = (self.f.block(), self.f.block(), self.f.block());
                self.branch(condition, line, then_block, else_block)?;
                self.fill(then_block, then, after)?;
                self.fill(else_block, otherwise, after)?;
                self.f.switch_to(after);
            }
            Action::While(condition, body) => {
                let (head, body_block, after) = (self.f.block(), self.f.block(), self.f.block());
                self.f.jump(head);
                self.f.switch_to(head);
                self.branch(condition, line, body_block, after)?;
                self.fill(body_block, body, head)?;
                self.f.switch_to(after);
            }
            Action::Return(expression) => {
                let value = self.expression(expression, line)?;
                self.f.ret(value);
                self.go_nowhere();
            }
            Action::Throw(expression) => {
                let value = self.expression_of(Type::I64, expression, line)?;
                self.runtime.throw(&mut self.f, value);
                self.go_nowhere();
            }
            Action::Try(body, name, handler) => self.try_and_catch(body, name, handler)?,
            Action::Print(items) => {
                let format = |item: &Expression| if matches!(item, Expression::Text(_)) { "%s" } else { "%ld" };
                let mut arguments = vec![self.string(&items.iter().map(format).collect::<String>())?];
                arguments.extend(self.expressions(items, line)?);
                self.f.call(self.runtime.printf, &arguments);
            }
            Action::Evaluate(expression) => drop(self.expression(expression, line)?),
        }
        Ok(())
    }

    fn bind(&mut self, name: &'s str, value: Value) {
        let variable = self.f.named_variable(name, self.f.type_of(value));
        self.f.set(variable, value);
        self.scope.push((name, variable));
    }

    /// Whatever follows goes in a block that nothing reaches.
    fn go_nowhere(&mut self) {
        let rest = self.f.block();
        self.f.switch_to(rest);
    }

    fn try_and_catch(&mut self, body: &[Statement<'s>], name: &'s str, handler: &[Statement<'s>]) -> Result<()> {
        let (pad, after) = (self.f.block(), self.f.block());
        let outer = self.f.unwind_to(Some(pad));
        self.statements(body)?;
        self.f.jump(after);
        self.f.unwind_to(outer);

        self.f.enter_scope();
        let thrown = self.runtime.catch(&mut self.f, pad);
        self.bind(name, thrown);
        self.statements(handler)?;
        self.scope.pop();
        self.f.leave_scope();
        self.f.jump(after);
        self.f.switch_to(after);
        Ok(())
    }

    fn fill(&mut self, block: Block, statements: &[Statement<'s>], next: Block) -> Result<()> {
        self.f.switch_to(block);
        self.statements(statements)?;
        self.f.jump(next);
        Ok(())
    }

    fn branch(&mut self, condition: &Expression, line: u32, if_true: Block, if_false: Block) -> Result<()> {
        let (value, zero) = (self.expression(condition, line)?, self.f.integer(Type::I64, 0));
        let is_true = self.f.compare(Comparison::NotEqual, value, zero);
        self.f.branch(is_true, if_true, if_false);
        Ok(())
    }

    fn variable(&self, name: &str, line: u32) -> Result<Variable> {
        let found = self.scope.iter().rev().find(|entry| entry.0 == name);
        Ok(found.ok_or_else(|| format!("{line}: no variable is named `{name}`"))?.1)
    }

    fn string(&mut self, text: &str) -> Result<Value> {
        let symbol = self.f.module().add_string(text)?;
        Ok(self.f.address(symbol))
    }

    fn expressions(&mut self, expressions: &[Expression], line: u32) -> Result<Vec<Value>> {
        expressions.iter().map(|expression| self.expression(expression, line)).collect()
    }

    fn expression_of(&mut self, ty: Type, expression: &Expression, line: u32) -> Result<Value> {
        let (value, wanted) = (self.expression(expression, line)?, if ty == Type::I64 { "number" } else { "list" });
        if self.f.type_of(value) == ty { Ok(value) } else { Err(format!("{line}: this needs a {wanted}").into()) }
    }

    fn list(&mut self, items: &[Expression], rest: Option<&Expression>, line: u32) -> Result<Value> {
        let numbers: Vec<Value> =
            items.iter().map(|item| self.expression_of(Type::I64, item, line)).collect::<Result<_>>()?;
        let rest = match rest {
            Some(rest) => self.expression_of(Type::REFERENCE, rest, line)?,
            None => self.f.constant(Type::REFERENCE, 0),
        };
        Ok(numbers.into_iter().rev().fold(rest, |rest, first| self.runtime.cell(&mut self.f, first, rest)))
    }

    fn expression(&mut self, expression: &Expression, line: u32) -> Result<Value> {
        Ok(match expression {
            Expression::Number(number) => self.f.integer(Type::I64, (*number).into()),
            Expression::Text(text) => {
                self.string(text).map(|address| self.f.convert(Conversion::Bitcast, address, Type::I64))?
            }
            Expression::Name(name) => self.f.get(self.variable(name, line)?),
            Expression::List(items, rest) => self.list(items, rest.as_deref(), line)?,
            Expression::Call(name @ ("first" | "rest"), arguments) if arguments.len() == 1 => {
                let (ty, offset) = if *name == "first" { (Type::I64, FIRST) } else { (Type::REFERENCE, REST) };
                let cell = self.expression_of(Type::REFERENCE, &arguments[0], line)?;
                let field = self.f.offset(cell, offset);
                self.f.load(ty, field)
            }
            Expression::Call(name, arguments) => {
                let callee =
                    self.f.module().symbol(name).ok_or_else(|| format!("{line}: no function is named `{name}`"))?;
                let arguments = self.expressions(arguments, line)?;
                self.f.call(callee, &arguments)
            }
            Expression::Operator(operator, operands) => {
                let (left, right) = (self.expression(&operands[0], line)?, self.expression(&operands[1], line)?);
                self.operator(operator, left, right)
            }
        })
    }

    fn operator(&mut self, operator: &str, left: Value, right: Value) -> Value {
        let comparison = match operator {
            "+" => return self.f.binary(Binary::Add, left, right),
            "-" => return self.f.binary(Binary::Subtract, left, right),
            "*" => return self.f.binary(Binary::Multiply, left, right),
            "/" => return self.f.binary(Binary::SignedDivide, left, right),
            "%" => return self.f.binary(Binary::SignedRemainder, left, right),
            "==" => Comparison::Equal,
            "!=" => Comparison::NotEqual,
            "<" => Comparison::SignedLess,
            "<=" => Comparison::SignedLessEqual,
            ">" => Comparison::SignedGreater,
            _ => Comparison::SignedGreaterEqual,
        };
        let holds = self.f.compare(comparison, left, right);
        self.f.convert(Conversion::ZeroExtend, holds, Type::I64)
    }
}
