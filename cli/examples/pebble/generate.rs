//! Turns Pebble's syntax tree into calls to the builder.

use std::error::Error;

use objwright::build::{
    Binary, Block, Comparison, Conversion, FunctionBuilder, Linkage, Module, Signature, Symbol, Type, Value, Variable,
};

use super::syntax::{Action, Expression, Function, Statement};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub fn program(module: &mut Module, functions: &[Function]) -> Result<()> {
    let printf =
        module.declare_function("printf", Linkage::External, Signature::new(&[Type::POINTER], Type::I32).variadic())?;
    // Declaring them all first lets a function call one that comes later.
    let mut symbols: Vec<Symbol> = Vec::new();
    for function in functions {
        let signature = Signature::new(&vec![Type::I64; function.parameters.len()], Type::I64);
        let symbol = module.declare_function(function.name, Linkage::External, signature);
        symbols.push(symbol.map_err(|error| format!("{}: {error}", function.line))?);
    }
    for (function, symbol) in functions.iter().zip(symbols) {
        let Some(body) = &function.body else { continue };
        let mut generator = Generator { f: module.define_function(symbol)?, printf, scope: Vec::new() };
        generator.f.set_line(function.line, 0);
        for (index, &name) in function.parameters.iter().enumerate() {
            generator.scope.push((name, generator.f.named_parameter(name, index)));
        }
        generator.statements(body)?;
        let zero = generator.f.integer(Type::I64, 0);
        generator.f.ret(zero);
        generator.f.finish().map_err(|error| format!("{}: {error}", function.line))?;
    }
    Ok(())
}

struct Generator<'m, 's> {
    f: FunctionBuilder<'m>,
    printf: Symbol,
    scope: Vec<(&'s str, Variable)>,
}

impl<'s> Generator<'_, 's> {
    fn statements(&mut self, statements: &[Statement<'s>]) -> Result<()> {
        let outer = self.scope.len();
        for statement in statements {
            self.f.set_line(statement.line, 0);
            self.statement(&statement.action, statement.line)?;
        }
        self.scope.truncate(outer);
        Ok(())
    }

    fn statement(&mut self, action: &Action<'s>, line: u32) -> Result<()> {
        match action {
            Action::Let(name, expression) => {
                let (value, variable) = (self.expression(expression, line)?, self.f.named_variable(name, Type::I64));
                self.f.set(variable, value);
                self.scope.push((name, variable));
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
                // Whatever follows goes in a block that nothing reaches.
                let rest = self.f.block();
                self.f.switch_to(rest);
            }
            Action::Print(items) => {
                let format = |item: &Expression| if matches!(item, Expression::Text(_)) { "%s" } else { "%ld" };
                let mut arguments = vec![self.string(&items.iter().map(format).collect::<String>())?];
                arguments.extend(self.expressions(items, line)?);
                self.f.call(self.printf, &arguments);
            }
            Action::Evaluate(expression) => drop(self.expression(expression, line)?),
        }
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

    fn expression(&mut self, expression: &Expression, line: u32) -> Result<Value> {
        Ok(match expression {
            Expression::Number(number) => self.f.integer(Type::I64, (*number).into()),
            Expression::Text(text) => {
                self.string(text).map(|address| self.f.convert(Conversion::Bitcast, address, Type::I64))?
            }
            Expression::Name(name) => self.f.get(self.variable(name, line)?),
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
