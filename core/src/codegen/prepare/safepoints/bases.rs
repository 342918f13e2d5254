//! Finds the pointers that point into objects which may move, and for each the reference to its object.
//!
//! Only a pointer's history tells: its type may be `ptr`, or even `i64`. Where a select or a block parameter chooses
//! between pointers into different objects, a new one beside it chooses between their bases.

use crate::id::{IdVec, Span};
use crate::ir::analysis::Graph;
use crate::ir::edit::rewrite;
use crate::ir::{Block, Function, Instruction, Opcode, Type, Types, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Plain,
    /// A reference, or a struct, array or vector that holds some.
    Base,
    Interior,
}

/// A pointer that is made from others.
struct Derivation {
    value: Value,
    block: Block,
    /// It is one of its inputs, and not an offset from its only one.
    is_choice: bool,
    /// In `Search::inputs`.
    inputs: Span,
}

pub struct Bases {
    /// None for a value that the collector has no business with. A base is its own.
    of: IdVec<Value, Value>,
}

struct Search {
    derivations: Vec<Derivation>,
    inputs: Vec<Value>,
    classes: IdVec<Value, Class>,
}

impl Bases {
    pub fn find(types: &Types, function: &mut Function, graph: &Graph) -> Bases {
        let mut search = Search::new(types, function, graph);
        search.classify(function);
        let mut bases = Bases { of: IdVec::default() };
        let own = |(value, &class): (Value, &Class)| if class == Class::Base { value } else { Value::NONE };
        bases.of.extend(search.classes.entries().map(own));
        let null = function.create(Instruction::constant(Type::REFERENCE, 0));
        let choices = bases.propagate(function, &search, null);
        bases.of.resize(function.values.len(), Value::NONE);
        bases.add_choices(function, graph, &choices, null);
        bases
    }

    pub fn of(&self, value: Value) -> Option<Value> {
        self.of.get(value.index())?.get()
    }

    /// Gives each interior pointer a base, and returns the choices that need one of their own. That is yet unplaced.
    fn propagate(&mut self, function: &mut Function, search: &Search, null: Value) -> Vec<(Value, Block)> {
        let (mut choices, mut has_own): (Vec<(Value, Block)>, IdVec<Value, bool>) = Default::default();
        has_own.reset(function.values.len(), false);
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for &Derivation { value, block, inputs, .. } in &search.derivations {
                if search.classes[value] != Class::Interior || has_own[value] {
                    continue;
                }
                let base_of =
                    |&input: &Value| if search.classes[input] == Class::Plain { Some(null) } else { self.of(input) };
                let mut known = search.inputs[inputs.range()].iter().filter_map(base_of);
                let Some(mut base) = known.next() else { continue };
                if known.any(|other| other != base) {
                    base = function.create(Instruction::parameter(Type::REFERENCE).at(function[value].origin));
                    has_own[value] = true;
                    choices.push((value, block));
                }
                is_settled &= std::mem::replace(&mut self.of[value], base) == base;
            }
        }
        choices
    }

    fn add_choices(&mut self, function: &mut Function, graph: &Graph, choices: &[(Value, Block)], null: Value) {
        // The places, among each block's parameters, of those whose bases follow the old parameters.
        let mut places: IdVec<Block, Vec<usize>> = IdVec::default();
        places.resize_with(function.blocks.len(), Vec::new);
        let mut is_chosen: IdVec<Value, bool> = IdVec::default();
        is_chosen.reset(function.values.len(), false);
        for &(choice, _) in choices {
            let base = self.of[choice];
            (is_chosen[choice], self.of[base]) = (true, base);
        }
        let base_or_null = |value: Value| self.of(value).unwrap_or(null);
        for &block in &graph.order {
            let mut parameters = function.parameters(block).to_vec();
            places[block] = (0..parameters.len()).filter(|&place| is_chosen[parameters[place]]).collect();
            if !places[block].is_empty() {
                places[block].iter().for_each(|&place| parameters.push(self.of[parameters[place]]));
                function.blocks[block].parameters = function.list(&parameters);
            }
            rewrite(
                function,
                block,
                |_, value| is_chosen[value],
                |cursor, select| {
                    let [condition, if_true, if_false] = cursor.function[select].triple();
                    let operands = [condition, base_or_null(if_true), base_or_null(if_false)];
                    cursor.function.set(self.of[select], Instruction::new(Opcode::Select, Type::REFERENCE, &operands));
                    cursor.place(self.of[select]);
                    cursor.place(select);
                },
            );
        }
        for &block in &graph.order {
            for index in function.blocks[block].edges.range() {
                let edge = function.edges[index];
                let mut arguments = function.edge_arguments(&edge).to_vec();
                places[edge.target].iter().for_each(|&place| arguments.push(base_or_null(arguments[place])));
                // The collector must not meet what an undefined reference happens to hold.
                for (argument, &parameter) in arguments.iter_mut().zip(function.parameters(edge.target)) {
                    if function[*argument].opcode == Opcode::Undefined
                        && self.of(parameter).is_some()
                        && !function[parameter].ty.is_aggregate()
                        && !function[parameter].ty.is_vector()
                    {
                        *argument = null;
                    }
                }
                function.edges[index].arguments = function.list(&arguments);
            }
        }
    }
}

impl Search {
    fn new(types: &Types, function: &mut Function, graph: &Graph) -> Search {
        let mut search = Search { derivations: Vec::new(), inputs: Vec::new(), classes: IdVec::default() };
        search.classes.reset(function.values.len(), Class::Plain);
        let mut incoming: IdVec<Block, Vec<Span>> = IdVec::default();
        incoming.resize_with(function.blocks.len(), Vec::new);
        for edge in graph.order.iter().flat_map(|&block| function.edges(block)) {
            incoming[edge.target].push(edge.arguments);
        }
        let is_word = |value: Value| function[value].ty.is_integer_like() && function[value].ty.bits() == 64;
        for &block in &graph.order {
            for (place, &value) in function.parameters(block).iter().enumerate() {
                search.note_type(types, function, value);
                if block != Block::ENTRY && is_word(value) {
                    let arguments = incoming[block].iter().map(|list| function.lists[list.start as usize + place]);
                    search.derive(value, block, true, arguments);
                }
            }
            for &value in function.instructions(block) {
                let instruction = &function[value];
                match instruction.opcode {
                    Opcode::Offset | Opcode::Index => search.derive(value, block, false, [instruction.address()]),
                    Opcode::Copy | Opcode::Bitcast if is_word(value) => {
                        search.derive(value, block, true, [instruction.operand()])
                    }
                    Opcode::Select if is_word(value) => {
                        let [_, choices @ ..] = instruction.triple();
                        search.note_type(types, function, value);
                        search.derive(value, block, true, choices);
                    }
                    _ => search.note_type(types, function, value),
                }
            }
        }
        // As a part of a larger value or a choice of a select, an undefined reference would reach a root.
        for value in function.values.ids() {
            let Instruction { opcode, ty, .. } = function[value];
            if opcode == Opcode::Undefined && types.holds_references(ty) {
                let is_scalar = ty == Type::REFERENCE;
                function.set(
                    value,
                    if is_scalar { Instruction::constant(ty, 0) } else { Instruction::new(Opcode::Zero, ty, &[]) },
                );
            }
        }
        search
    }

    fn note_type(&mut self, types: &Types, function: &Function, value: Value) {
        if types.holds_references(function[value].ty) {
            self.classes[value] = Class::Base;
        }
    }

    fn derive(&mut self, value: Value, block: Block, is_choice: bool, inputs: impl IntoIterator<Item = Value>) {
        let inputs = Span::append(&mut self.inputs, inputs);
        self.derivations.push(Derivation { value, block, is_choice, inputs });
    }

    fn classify(&mut self, function: &Function) {
        self.settle(|_| false);
        // Only now is it known which inputs stay plain. A choice that may be one of those is no reference itself.
        self.settle(|input| {
            let input = &function[input];
            input.ty != Type::REFERENCE
                && input.opcode != Opcode::Undefined
                && (input.opcode != Opcode::Constant || input.bits() != 0)
        });
    }

    /// Raises each pointer's class to its inputs'. Each round carries a class back over one more loop.
    fn settle(&mut self, is_stranger: impl Fn(Value) -> bool) {
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for &Derivation { value, is_choice, inputs, .. } in &self.derivations {
                let (inputs, classes) = (&self.inputs[inputs.range()], &self.classes);
                let mut class = inputs.iter().map(|&input| classes[input]).max().unwrap_or(Class::Plain);
                let has_stranger = || inputs.iter().any(|&input| classes[input] == Class::Plain && is_stranger(input));
                if class == Class::Base && (!is_choice || has_stranger()) {
                    class = Class::Interior;
                }
                if class > self.classes[value] {
                    (self.classes[value], is_settled) = (class, false);
                }
            }
        }
    }
}
