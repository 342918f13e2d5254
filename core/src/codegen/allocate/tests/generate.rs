//! Random machine functions, with every kind of constraint that selection may impose.

use fastrand::Rng;

use crate::codegen::machine::*;
use crate::id::Span;
use crate::ir::Block;
use crate::ir::analysis::{Dominators, Graph, Loops};

const COUNT: u8 = 14;

fn register(class: Class, number: u8) -> Register {
    Register(32 * class as u8 + number)
}

fn both_classes(numbers: std::ops::Range<u8>) -> RegisterSet {
    numbers.flat_map(|number| Class::ALL.map(|class| register(class, number))).collect()
}

/// The first `limit` of twelve registers in each class, of which those from 7 up are preserved.
pub fn allocatable(limit: u8) -> Allocatable {
    Allocatable {
        set: both_classes(0..limit),
        order: Class::ALL.map(|class| (0..limit).map(|number| register(class, number)).collect()),
        preserved: both_classes(7..12),
        reserve: both_classes(0..12),
    }
}

pub fn call_clobbers() -> Clobbers {
    let upper_half = both_classes(7..12) & Class::Float.registers();
    Clobbers { whole: both_classes(0..7) | both_classes(12..COUNT), upper_half }
}

/// A function of empty blocks with these edges, numbered as selection would number them.
pub fn skeleton(successors: &[Vec<usize>]) -> MachineFunction {
    let (mut graph, mut dominators, mut loops) = (Graph::default(), Dominators::default(), Loops::default());
    graph.compute(successors.len(), |block| successors[block.index()].iter().map(|&to| Block::new(to)));
    dominators.compute(&graph);
    loops.compute(&graph, &dominators);
    let renumber = |block: Block| block.get().map_or(Block::NONE, |block| Block(loops.place[block]));
    let mut function = MachineFunction::default();
    function.clear();
    function
        .loops
        .extend(loops.loops.iter().map(|it| crate::ir::analysis::Loop { header: renumber(it.header), ..*it }));
    for &block in &loops.order {
        let targets = graph.successors(block);
        let probability = 1.0 / targets.len() as f32;
        let edge = |&to: &Block| MachineEdge { target: renumber(to), arguments: Span::default(), probability };
        function.blocks.push(MachineBlock {
            edges: Span::append(&mut function.edges, targets.iter().map(edge)),
            frequency: 10f32.powi(loops.depth(block).min(8) as i32),
            innermost_loop: loops.innermost[block],
            dominator: renumber(dominators.parent(block)),
            ..MachineBlock::default()
        });
    }
    function
}

pub fn push(function: &mut MachineFunction, instruction: Instruction, operands: &[Operand]) {
    let instruction = function.with_operands(instruction, operands);
    function.instructions.push(instruction);
}

struct Generator {
    random: Rng,
    function: MachineFunction,
    /// The values that dominate the next instruction.
    available: Vec<VReg>,
    /// One value in this many is a float.
    float_rarity: u8,
}

pub fn function(seed: u64) -> MachineFunction {
    let mut random = Rng::with_seed(seed);
    let count = random.usize(1..16);
    let mut target = |from: usize| {
        if random.u8(..4) == 0 { random.usize(1..count) } else { (from + random.usize(1..4)).min(count - 1) }
    };
    let degree = |block: usize| if block + 1 == count { 0 } else { [1, 2, 2, 1, 2, 3][(block + seed as usize) % 6] };
    let successors: Vec<Vec<usize>> =
        (0..count).map(|from| (0..degree(from)).map(|_| target(from)).collect()).collect();
    let float_rarity = random.u8(2..20);
    let mut generator = Generator { random, function: skeleton(&successors), available: Vec::new(), float_rarity };
    generator.fill();
    generator.function
}

impl Generator {
    fn fill(&mut self) {
        let blocks = self.function.blocks.ids();
        let mut predecessors = vec![0; blocks.len()];
        self.function.edges.iter().for_each(|edge| predecessors[edge.target.index()] += 1);
        self.function.needs.returns_twice = self.random.u8(..10) == 0;
        let mut receives = vec![false; blocks.len()];
        receives[0] = true;
        let mut invokes = vec![false; blocks.len()];
        for block in blocks {
            if let [first, second] = self.function.edges(block)
                && [first, second].iter().all(|edge| predecessors[edge.target.index()] == 1)
                && self.random.bool()
            {
                (receives[first.target.index()], receives[second.target.index()]) = (true, true);
                invokes[block.index()] = true;
            }
            let most = if receives[block.index()] { 0 } else { [0, 2, 5, 30][self.random.usize(..4)] };
            let parameters: Vec<VReg> = (0..self.random.usize(..=most)).map(|_| self.new_value()).collect();
            self.function.blocks[block].parameters = Span::append(&mut self.function.lists, parameters);
            self.function.blocks[block].frequency *= [1.0, 1.0, 0.3, 0.001][self.random.usize(..4)];
        }
        let mut at_exit: Vec<Vec<VReg>> = Vec::new();
        for block in self.function.blocks.ids() {
            let start = self.function.instructions.len();
            self.available = at_exit.get(self.function.blocks[block].dominator.index()).cloned().unwrap_or_default();
            self.available.extend(self.function.parameters(block));
            if receives[block.index()] {
                let most = if block == Block::ENTRY { 12 } else { 3 };
                let results = self.fixed_definitions(most);
                self.emit(Instruction::new(Operation::Receive, 0), results);
            }
            for _ in 0..self.random.usize(..10) {
                self.instruction();
            }
            self.terminate(block, invokes[block.index()]);
            self.function.blocks[block].instructions = Span::new(start, self.function.instructions.len());
            at_exit.push(std::mem::take(&mut self.available));
        }
    }

    fn new_value(&mut self) -> VReg {
        match self.random.u8(..self.float_rarity) {
            0 => self.function.new_register(Class::Float, [4, 8, 16][self.random.usize(..3)]),
            _ => self.function.new_register(Class::Integer, [4, 8][self.random.usize(..2)]),
        }
    }

    fn recipe_value(&mut self, class: Class, width: u8, is_floating: bool) -> VReg {
        let recipe = self.function.recipes.push(Instruction::constant(width, self.random.u64(..)));
        self.function.registers.push(VRegInfo { class, width, is_floating, recipe })
    }

    fn old_value(&mut self) -> Option<VReg> {
        let reach = if self.random.bool() { 4 } else { self.available.len() };
        self.random.choice(self.available.iter().rev().take(reach)).copied()
    }

    fn operand(&self, value: VReg) -> Operand {
        Operand::read(value, self.function.registers[value].width)
    }

    /// Gives each operand a register of its own.
    fn fix(&mut self, operands: Vec<Operand>) -> Vec<Operand> {
        let mut numbers: Vec<u8> = (0..COUNT).collect();
        self.random.shuffle(&mut numbers[..(operands.len() + 3).min(COUNT.into())]);
        if self.random.u8(..8) == 0 {
            numbers.reverse();
        }
        let class = |operand: &Operand| self.function.registers[operand.register].class;
        operands.iter().zip(numbers).map(|(it, number)| it.in_register(register(class(it), number))).collect()
    }

    fn definitions(&mut self, most: usize) -> Vec<Operand> {
        let values: Vec<VReg> = (0..self.random.usize(..=most)).map(|_| self.new_value()).collect();
        values.into_iter().map(|value| self.operand(value).with(Role::DEFINITION)).collect()
    }

    fn fixed_definitions(&mut self, most: usize) -> Vec<Operand> {
        let operands = self.definitions(most);
        self.fix(operands)
    }

    fn fixed_uses(&mut self, most: usize) -> Vec<Operand> {
        let mut operands = Vec::new();
        for _ in 0..self.random.usize(..=most) {
            let value = self.old_value().filter(|_| self.random.u8(..5) != 0);
            let value = value.unwrap_or_else(|| self.recipe_value(Class::Integer, 8, true));
            operands.push(self.operand(value));
        }
        self.fix(operands)
    }

    fn free_uses(&mut self, most: usize) -> Vec<Operand> {
        let roles = [Role::empty(), Role::empty(), Role::TIED, Role::MAY_BE_MEMORY, Role::OVERLAPS];
        let values: Vec<VReg> = (0..self.random.usize(..=most)).filter_map(|_| self.old_value()).collect();
        values.into_iter().map(|value| self.operand(value).with(roles[self.random.usize(..5)])).collect()
    }

    fn emit(&mut self, instruction: Instruction, operands: Vec<Operand>) {
        push(&mut self.function, instruction, &operands);
        self.available.extend(operands.iter().filter(|it| it.is_definition()).map(|it| it.register));
    }

    fn call(&mut self, results: usize) {
        let everything = Clobbers { whole: RegisterSet::ALL, ..Clobbers::default() };
        let clobbers = if self.random.u8(..8) == 0 { everything } else { call_clobbers() };
        let call =
            Instruction { clobbers: self.function.intern_clobbers(clobbers), ..Instruction::new(Operation::Call, 0) };
        let callee = self.old_value().filter(|_| self.random.u8(..4) == 0).map(|value| self.operand(value));
        let most = if callee.is_none() && self.random.u8(..4) == 0 { COUNT.into() } else { 5 };
        let operands = [Vec::from_iter(callee), self.fixed_uses(most), self.fixed_definitions(results)].concat();
        self.emit(call, operands);
    }

    fn instruction(&mut self) {
        let mut instruction = Instruction::new(Operation::Target, 8);
        match self.random.u8(..12) {
            0 => self.call(3),
            1 => {
                let value = self.recipe_value(Class::Integer, 8, false);
                let recipe = self.function.recipes[self.function.registers[value].recipe];
                self.emit(recipe, vec![Operand::write(value, 8)]);
            }
            2 => {
                let Some(from) = self.old_value() else { return };
                let VRegInfo { class, width, .. } = self.function.registers[from];
                let to = self.function.new_register(class, width);
                self.emit(
                    Instruction::new(Operation::Move, width),
                    vec![Operand::write(to, width), self.operand(from)],
                );
            }
            kind => {
                let mut operands = self.definitions(2);
                if let Some(last) = operands.last_mut().filter(|_| self.random.u8(..4) == 0) {
                    *last = last.overlapping();
                }
                operands.extend(self.free_uses(4 - operands.len()));
                if kind == 3 {
                    operands.extend([self.fixed_uses(2), self.fixed_definitions(2)].concat());
                }
                if kind <= 4 && self.random.bool() {
                    let whole = both_classes(1..self.random.u8(2..4));
                    instruction.clobbers = self.function.intern_clobbers(Clobbers { whole, ..Clobbers::default() });
                }
                self.emit(instruction, operands);
            }
        }
    }

    fn terminate(&mut self, block: Block, is_invoke: bool) {
        let edges = self.function.blocks[block].edges;
        let (operation, operands) = match edges.len() {
            _ if is_invoke => return self.call(0),
            0 => (Operation::Return, self.fixed_uses(8)),
            1 => (Operation::Jump, Vec::new()),
            2 => (Operation::Branch, self.free_uses(1)),
            _ => {
                let temporaries = self.definitions(2).into_iter().map(Operand::overlapping).collect();
                (Operation::JumpTable, [temporaries, self.free_uses(2)].concat())
            }
        };
        push(&mut self.function, Instruction::new(operation, 8), &operands);
        for edge in edges.range() {
            let parameters = self.function.parameters(self.function.edges[edge].target).to_vec();
            let arguments: Vec<VReg> = parameters.iter().map(|&parameter| self.argument(parameter)).collect();
            self.function.edges[edge].arguments = Span::append(&mut self.function.lists, arguments);
        }
    }

    fn argument(&mut self, parameter: VReg) -> VReg {
        let VRegInfo { class, width, .. } = self.function.registers[parameter];
        for _ in 0..4 {
            let fits = |info: VRegInfo| info.class == class && info.width >= width;
            if let Some(value) = self.old_value().filter(|&value| fits(self.function.registers[value])) {
                return value;
            }
        }
        if self.random.u8(..4) == 0 { VReg::NONE } else { self.recipe_value(class, width, true) }
    }
}
