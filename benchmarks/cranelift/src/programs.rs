//! The programs that are compiled and run.

use fastrand::Rng;

use crate::syntax::Expression::{self, Call, Number, Variable};
use crate::syntax::Statement::{self, Assign, If, Store, While};
use crate::syntax::{Function, Less, Program};

/// The length of the array that programs are given.
pub const WORDS: usize = 1 << 20;

const VARIABLES: usize = 8;

/// Only the first functions are called by others, and they call none, which bounds the run time.
const LEAVES: usize = 100;

fn load(index: Expression) -> Expression {
    Expression::Load(Box::new(index))
}

/// Repeats `body` with the variable going from 0 up to `end`.
fn count(variable: usize, end: Expression, mut body: Vec<Statement>) -> Statement {
    body.push(Assign(variable, Variable(variable) + Number(1)));
    While(Less(Variable(variable), end), body)
}

fn function(name: &str, parameters: usize, body: Vec<Statement>, result: Expression) -> Function {
    Function { name: name.into(), parameters, variables: VARIABLES, body, result }
}

struct Generator {
    random: Rng,
    callees: usize,
}

impl Generator {
    /// The last variable is left for loops to count with.
    fn variable(&mut self) -> usize {
        self.random.usize(..VARIABLES - 1)
    }

    fn index(&mut self) -> Expression {
        Variable(self.variable()) & Number(1023)
    }

    fn expression(&mut self, depth: u32) -> Expression {
        if depth == 0 {
            return if self.random.u8(..8) == 0 { load(self.index()) } else { Variable(self.variable()) };
        }
        let left = self.expression(depth - 1);
        match self.random.u8(..8) {
            0 => left >> Number(self.random.i64(1..8)),
            1 => left * Number(self.random.i64(1..500) * 2 + 1),
            2 => left + Number(self.random.i64(1..1000)),
            3 => left * self.expression(depth - 1),
            4 => left - self.expression(depth - 1),
            5 => left ^ self.expression(depth - 1),
            _ => left + self.expression(depth - 1),
        }
    }

    fn assignment(&mut self) -> Statement {
        Assign(self.variable(), self.expression(2))
    }

    /// Nested statements count too.
    fn statements(&mut self, wanted: usize) -> Vec<Statement> {
        let (mut body, mut made) = (Vec::new(), 0);
        while made < wanted {
            let has_room = made + 4 <= wanted;
            let (statement, size) = match self.random.u8(..16) {
                0 | 1 if has_room => {
                    let test = Less(self.expression(1), self.expression(0));
                    (If(test, vec![self.assignment()], vec![self.assignment()]), 3)
                }
                2 if has_room => {
                    body.push(Assign(VARIABLES - 1, Number(0)));
                    let end = Variable(self.variable()) & Number(7);
                    (count(VARIABLES - 1, end, vec![self.assignment()]), 4)
                }
                3 | 4 => (Store { index: self.index(), value: self.expression(1) }, 1),
                5 if self.callees > 0 => {
                    let call = Call(self.random.usize(..self.callees), vec![self.expression(1), self.expression(0)]);
                    (Assign(self.variable(), call), 1)
                }
                _ => (self.assignment(), 1),
            };
            body.push(statement);
            made += size;
        }
        body
    }
}

/// Seeded functions of two parameters. Every variable starts from a parameter and goes into the result, so that an
/// optimiser cannot throw most of the work away.
pub fn generated(functions: usize, statements: usize) -> Program {
    let mut generator = Generator { random: Rng::with_seed(1), callees: 0 };
    let generate = |index: usize| {
        generator.callees = if index < LEAVES { 0 } else { LEAVES };
        let first_values = (2..VARIABLES - 1).map(|it| Assign(it, Variable(it % 2) + Number(it as i64)));
        let body = first_values.chain(generator.statements(statements)).collect();
        let result = (1..VARIABLES - 1).fold(Variable(0), |sum, it| sum + Variable(it));
        function(&format!("f{index}"), 2, body, result)
    };
    (0..functions).map(generate).collect()
}

/// Adds a function that calls each of the others, as many times as its argument says.
pub fn with_driver(mut program: Program) -> Program {
    let calls = (0..program.len()).map(|index| Assign(2, Variable(2) ^ Call(index, vec![Variable(2), Variable(1)])));
    let body = vec![count(1, Variable(0), calls.collect())];
    program.push(function("main", 1, body, Variable(2)));
    program
}

/// Four constants, five operations and a return.
pub fn ten_instructions(index: usize) -> Program {
    let result = (((Variable(0) + Number(index as i64)) * Number(7)) ^ (Variable(0) >> Number(3))) - Number(5);
    vec![Function { name: format!("f{index}"), parameters: 1, variables: 1, body: Vec::new(), result }]
}

pub fn fibonacci() -> Program {
    let sum = Call(0, vec![Variable(0) - Number(1)]) + Call(0, vec![Variable(0) - Number(2)]);
    let body = vec![If(Less(Number(1), Variable(0)), vec![Assign(0, sum)], Vec::new())];
    vec![function("main", 1, body, Variable(0))]
}

/// Counts the primes below 100,000, as many times as its argument says.
pub fn sieve() -> Program {
    let (round, number, multiple, primes, end) = (1, 2, 3, 4, || Number(100_000));
    let strike = vec![
        Store { index: Variable(multiple), value: Number(1) },
        Assign(multiple, Variable(multiple) + Variable(number)),
    ];
    let found = vec![
        Assign(primes, Variable(primes) + Number(1)),
        Assign(multiple, Variable(number) + Variable(number)),
        While(Less(Variable(multiple), end()), strike),
    ];
    let once = vec![
        Assign(number, Number(0)),
        count(number, end(), vec![Store { index: Variable(number), value: Number(0) }]),
        Assign(number, Number(2)),
        count(number, end(), vec![If(Less(load(Variable(number)), Number(1)), found, Vec::new())]),
    ];
    vec![function("main", 1, vec![count(round, Variable(0), once)], Variable(primes))]
}

/// Multiplies two square matrices whose side is its argument.
pub fn matrix_product() -> Program {
    let (side, row, column, step, sum) = (0, 1, 2, 3, 4);
    let index = |matrix: i64, row: usize, column: usize| {
        Number(matrix * WORDS as i64 / 4) + Variable(row) * Variable(side) + Variable(column)
    };
    let term = load(index(0, row, step)) * load(index(1, step, column));
    let cell = vec![
        Assign(sum, Number(0)),
        Assign(step, Number(0)),
        count(step, Variable(side), vec![Assign(sum, Variable(sum) + term)]),
        Store { index: index(2, row, column), value: Variable(sum) },
    ];
    let rows = count(row, Variable(side), vec![Assign(column, Number(0)), count(column, Variable(side), cell)]);
    vec![function("main", 1, vec![rows], Variable(sum))]
}

/// A loop that reads two fields of a record and writes a third, each through a function.
pub fn accessors() -> Program {
    let field = |offset: i64| Variable(0) * Number(4) + Number(offset);
    let record = || Variable(1) & Number(255);
    let sum = Call(0, vec![record()]) + Call(1, vec![record()]);
    let step = Assign(2, Variable(2) + Call(2, vec![record(), sum]));
    vec![
        function("x", 1, Vec::new(), load(field(0))),
        function("y", 1, Vec::new(), load(field(1))),
        function("set_z", 2, vec![Store { index: field(2), value: Variable(1) }], Variable(1)),
        function("main", 1, vec![count(1, Variable(0), vec![step])], Variable(2)),
    ]
}
