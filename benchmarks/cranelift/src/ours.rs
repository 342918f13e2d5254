//! Programs through objwright's builder.

use std::num::NonZeroUsize;

use objwright::build::{Binary, Block, Comparison, FunctionBuilder, Linkage, Module, Signature};
use objwright::build::{Symbol, Type, Value, Variable};
use objwright::jit::{Jit, ModuleId};
use objwright::{Architecture, OptLevel, Options};

use crate::Entry;
use crate::syntax::{Expression, Less, Operator, Program, Statement};

fn options(level: OptLevel) -> Options {
    let mut options = Options::default();
    (options.level, options.threads) = (level, NonZeroUsize::new(1));
    options
}

pub fn object(program: &Program, level: OptLevel, has_lines: bool) -> Vec<u8> {
    objwright::compile_module(&build(program, has_lines), &options(level)).unwrap().object
}

pub fn jit(level: OptLevel) -> Jit {
    Jit::new(&options(level)).unwrap()
}

pub fn load(jit: &Jit, program: &Program) -> (Entry, ModuleId) {
    // SAFETY: programs have no constructors, and their last function has this signature.
    unsafe {
        let module = jit.add_module(&build(program, false)).unwrap();
        let address = jit.lookup(&program[program.len() - 1].name).unwrap();
        (std::mem::transmute::<*mut std::ffi::c_void, Entry>(address), module)
    }
}

fn build(program: &Program, has_lines: bool) -> Module {
    let mut module = Module::new(Architecture::host().unwrap());
    if has_lines {
        module.set_source("/", "program");
    }
    let (mut symbols, mut line): (Vec<Symbol>, Option<u32>) = (Vec::new(), has_lines.then_some(0));
    for function in program {
        let mut parameters = vec![Type::I64; 1 + function.parameters];
        parameters[0] = Type::POINTER;
        let signature = Signature::new(&parameters, Type::I64);
        let symbol = module.declare_function(&function.name, Linkage::External, signature).unwrap();
        symbols.push(symbol);

        let mut f = module.define_function(symbol).unwrap();
        let variables: Vec<Variable> = (0..function.variables).map(|_| f.variable(Type::I64)).collect();
        for (index, &variable) in variables.iter().enumerate().take(function.parameters) {
            let value = f.parameter(1 + index);
            f.set(variable, value);
        }
        let mut lowering = Lowering { array: f.parameter(0), f, symbols: &symbols, variables, line: &mut line };
        lowering.statements(&function.body);
        let result = lowering.value(&function.result);
        lowering.f.ret(result);
        lowering.f.finish().unwrap();
    }
    module
}

struct Lowering<'a> {
    f: FunctionBuilder<'a>,
    symbols: &'a [Symbol],
    variables: Vec<Variable>,
    array: Value,
    line: &'a mut Option<u32>,
}

impl Lowering<'_> {
    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            if let Some(line) = self.line {
                *line += 1;
                self.f.set_line(*line, 1);
            }
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(variable, value) => {
                let value = self.value(value);
                self.f.set(self.variables[*variable], value);
            }
            Statement::Store { index, value } => {
                let (address, value) = (self.address(index), self.value(value));
                self.f.store(value, address);
            }
            Statement::If(test, when_true, when_false) => {
                let [yes, no, end] = [(); 3].map(|()| self.f.block());
                self.branch(test, yes, no);
                self.arm(yes, when_true, end);
                self.arm(no, when_false, end);
                self.f.switch_to(end);
            }
            Statement::While(test, body) => {
                let [head, inside, end] = [(); 3].map(|()| self.f.block());
                self.f.jump(head);
                self.f.switch_to(head);
                self.branch(test, inside, end);
                self.arm(inside, body, head);
                self.f.switch_to(end);
            }
        }
    }

    fn arm(&mut self, block: Block, statements: &[Statement], next: Block) {
        self.f.switch_to(block);
        self.statements(statements);
        self.f.jump(next);
    }

    fn branch(&mut self, Less(left, right): &Less, yes: Block, no: Block) {
        let (left, right) = (self.value(left), self.value(right));
        let is_less = self.f.compare(Comparison::SignedLess, left, right);
        self.f.branch(is_less, yes, no);
    }

    fn address(&mut self, index: &Expression) -> Value {
        let index = self.value(index);
        self.f.element(Type::I64, self.array, index)
    }

    fn value(&mut self, expression: &Expression) -> Value {
        match expression {
            Expression::Number(number) => self.f.integer(Type::I64, (*number).into()),
            Expression::Variable(variable) => self.f.get(self.variables[*variable]),
            Expression::Binary(operator, operands) => {
                let (left, right) = (self.value(&operands[0]), self.value(&operands[1]));
                let operation = match operator {
                    Operator::Add => Binary::Add,
                    Operator::Subtract => Binary::Subtract,
                    Operator::Multiply => Binary::Multiply,
                    Operator::And => Binary::And,
                    Operator::Xor => Binary::Xor,
                    Operator::ShiftRight => Binary::ShiftRightLogical,
                };
                self.f.binary(operation, left, right)
            }
            Expression::Load(index) => {
                let address = self.address(index);
                self.f.load(Type::I64, address)
            }
            Expression::Call(callee, arguments) => {
                let mut values = vec![self.array];
                values.extend(arguments.iter().map(|argument| self.value(argument)));
                self.f.call(self.symbols[*callee], &values)
            }
        }
    }
}
