//! One walk in reverse postorder that folds instructions, gives equal values one name, and forwards loads.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::fold::{Folded, fold};
use super::incoming::Incoming;
use super::loads::Loads;
use crate::id::IdVec;
use crate::ir::analysis::ControlFlow;
use crate::ir::{Block, Function, Instruction, Module, Opcode, OpcodeClass, Type, Value};

const MOST_FOLDS: usize = 4;

#[derive(Default)]
pub struct Scratch {
    /// An open hash table of values, each with its block.
    table: Vec<(Value, Block)>,
    /// How many more values it takes. What it holds must not depend on the hashes, as some ids depend on timing.
    room: usize,
    /// The one name of each constant that has been met.
    names: IdVec<Value, Value>,
    loads: Loads,
}

impl Scratch {
    /// Resolves all aliases. Returns whether it removed an edge; `flow` is then stale.
    pub fn run(&mut self, module: &Module, function: &mut Function, flow: &ControlFlow, incoming: &Incoming) -> bool {
        self.table.clear();
        self.table.resize(function.values.len().next_power_of_two(), (Value::NONE, Block::NONE));
        self.room = self.table.len() * 3 / 4;
        self.names.reset(function.values.len(), Value::NONE);
        self.loads.reset(function.blocks.len());
        for &block in &flow.graph.order {
            self.drop_needless_parameters(function, flow, incoming, block);
            self.loads.enter(flow.graph.predecessors(block));
            for index in function.blocks[block].instructions.range() {
                let value = function.order[index];
                if let Some(equal) = self.simplify(module, function, flow, block, value) {
                    function.replace(value, equal);
                }
            }
            self.loads.leave(block);
        }
        function.resolve_aliases();
        flow.graph.order.iter().fold(false, |has_changed, &block| fold_terminator(function, block) | has_changed)
    }

    /// A parameter that receives one value only, besides itself, is that value.
    fn drop_needless_parameters(
        &mut self,
        function: &mut Function,
        flow: &ControlFlow,
        incoming: &Incoming,
        block: Block,
    ) {
        for place in 0..function.parameters(block).len() {
            let parameter = function.parameters(block)[place];
            let only = {
                let arguments =
                    incoming.arguments(function, block, place).map(|argument| self.name(function, flow, argument));
                let mut others = arguments.filter(|&argument| argument != parameter);
                others.next().filter(|&first| others.all(|other| other == first))
            };
            if let Some(only) = only {
                function.replace(parameter, only);
            }
        }
    }

    /// What `value` is known to equal, with one name for equal constants.
    #[inline]
    fn name(&mut self, function: &Function, flow: &ControlFlow, value: Value) -> Value {
        let value = function.resolved(value);
        if !matches!(function[value].opcode, Opcode::Constant | Opcode::Symbol | Opcode::SlotAddress) {
            return value;
        }
        if value.index() >= self.names.len() {
            self.names.resize(function.values.len(), Value::NONE);
        }
        if self.names[value] == Value::NONE {
            self.names[value] = self.number(function, flow, Block::ENTRY, value).unwrap_or(value);
        }
        self.names[value]
    }

    fn name_operands(&mut self, function: &mut Function, flow: &ControlFlow, value: Value) {
        for place in 0..function.operands(value).len() {
            function.operands_mut(value)[place] = self.name(function, flow, function.operands(value)[place]);
        }
    }

    /// Improves the instruction in place, or returns a value that can stand for it.
    fn simplify(
        &mut self,
        module: &Module,
        function: &mut Function,
        flow: &ControlFlow,
        block: Block,
        value: Value,
    ) -> Option<Value> {
        self.name_operands(function, flow, value);
        let instruction = &function[value];
        if instruction.opcode.class() != OpcodeClass::Pure || instruction.has_effect() {
            return self.loads.visit(module, function, value);
        }
        for _ in 0..MOST_FOLDS {
            match fold(function, function[value]) {
                Some(Folded::Value(equal)) => return Some(equal),
                Some(Folded::Instruction(constant)) if constant.is_constant() => {
                    return Some(function.create(constant));
                }
                Some(Folded::Instruction(better)) => function.set(value, better),
                None => break,
            }
            self.name_operands(function, flow, value);
        }
        if function[value].ty == Type::TUPLE {
            return None;
        }
        let earlier = self.number(function, flow, block, value)?;
        // The earlier one now serves both, so it may promise only what both did.
        function[earlier].flags = function[earlier].flags & function[value].flags;
        Some(earlier)
    }

    /// An equal value that dominates `block`. Failing that, records this one.
    fn number(&mut self, function: &Function, flow: &ControlFlow, block: Block, value: Value) -> Option<Value> {
        let key = |instruction: &Instruction| {
            (instruction.opcode as u8, instruction.detail, instruction.ty, instruction.fields)
        };
        let wanted = key(&function[value]);
        let (mut place, mask) = (FxBuildHasher.hash_one(wanted) as usize, self.table.len() - 1);
        loop {
            match self.table[place & mask] {
                (Value::NONE, _) => break self.room = self.room.checked_sub(1)?,
                (known, _) if key(&function[known]) != wanted => place = place.wrapping_add(1),
                (known, home) if flow.dominators.dominates(home, block) => return Some(known),
                _ => break,
            }
        }
        self.table[place & mask] = (value, block);
        None
    }
}

/// Turns a branch whose outcome is known into a jump, and says whether it did.
fn fold_terminator(function: &mut Function, block: Block) -> bool {
    let terminator = function.terminator(block);
    let Instruction { opcode, fields: [tested, ..], .. } = function[terminator];
    if !matches!(opcode, Opcode::Branch | Opcode::Switch) {
        return false;
    }
    let Some(bits) = function.constant(tested) else { return false };
    let taken = match opcode {
        Opcode::Branch => u32::from(bits == 0),
        _ => function
            .cases(terminator)
            .iter()
            .find(|case| function[case.value].bits() == bits)
            .map_or(0, |case| case.edge),
    };
    function.set(terminator, Instruction::new(Opcode::Jump, Type::VOID, &[]));
    function.set_edges(block, [function.edges(block)[taken as usize]]);
    true
}
