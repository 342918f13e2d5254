//! Checks that a function is well formed, so that later passes may rely on it: types, dominance, edges and calls.
//!
//! It serves the reader and the builder alike. Blocks that the entry cannot reach are not looked at. One walk in
//! reverse postorder meets every definition before the uses that it dominates, so the cost is linear.

mod calls;
mod operations;

use crate::error::{Error, Place, Result};
use crate::id::IdVec;
use crate::ir::Origin;
use crate::ir::analysis::ControlFlow;
use crate::ir::{
    Block, Function, FunctionHeader, Instruction, MAX_AGGREGATE_LEAVES, MAX_ALIGNMENT, MAX_FRAME_SIZE, Module, Opcode,
    OpcodeClass, Type, Value,
};

/// A thread's working memory, kept from function to function.
#[derive(Default)]
pub struct Scratch {
    /// Grows with each function until the caller takes it.
    pub warnings: Vec<Error>,
    /// The block of each value met so far, and the type of every value.
    homes: IdVec<Value, (Block, Type)>,
    cases: Vec<u64>,
}

struct Validator<'a> {
    module: &'a Module,
    header: &'a FunctionHeader,
    function: &'a Function,
    flow: &'a ControlFlow,
    scratch: &'a mut Scratch,
    checks_types: bool,
}

/// Checks dominance, terminators and edges alone: what still holds once the back end has put in operations of its own.
pub fn validate_structure(
    module: &Module,
    function: &Function,
    flow: &mut ControlFlow,
    scratch: &mut Scratch,
) -> Result<()> {
    flow.invalidate();
    flow.require_dominators(function);
    Validator { module, header: &module.functions[function.id], function, flow, scratch, checks_types: false }.check()
}

/// Leaves the graph and dominators in `flow` up to date.
pub fn validate(module: &Module, function: &Function, flow: &mut ControlFlow, scratch: &mut Scratch) -> Result<()> {
    validate_with_header(module, &module.functions[function.id], function, flow, scratch)
}

/// For a function that the module does not have yet.
pub fn validate_with_header(
    module: &Module,
    header: &FunctionHeader,
    function: &Function,
    flow: &mut ControlFlow,
    scratch: &mut Scratch,
) -> Result<()> {
    flow.invalidate();
    flow.require_dominators(function);
    let known_warnings = scratch.warnings.len();
    let outcome = Validator { module, header, function, flow, scratch, checks_types: true }.check();
    for warning in &mut scratch.warnings[known_warnings..] {
        *warning = function.origins.locate(warning.clone());
    }
    outcome.map_err(|error| function.origins.locate(error))
}

impl Validator<'_> {
    fn check(&mut self) -> Result<()> {
        self.check_limits()?;
        self.check_header()?;
        self.flow.graph.order.iter().try_for_each(|&block| self.check_block(block))
    }

    /// Also makes the entry block the home of each constant.
    fn check_limits(&mut self) -> Result<()> {
        let mut has_aggregates = false;
        self.scratch.homes.clear();
        self.scratch.homes.extend(self.function.values.iter().map(|instruction| {
            has_aggregates |= instruction.ty.is_aggregate();
            (if instruction.is_constant() { Block::ENTRY } else { Block::NONE }, instruction.ty)
        }));
        if has_aggregates {
            self.function
                .values
                .iter()
                .try_for_each(|instruction| self.check_size(instruction.ty, instruction.origin))?;
        }
        let mut frame_size: u64 = 0;
        for (slot, data) in self.function.slots.entries() {
            frame_size += data.size + data.alignment;
            if frame_size > MAX_FRAME_SIZE || data.alignment > MAX_ALIGNMENT {
                let is_it = |value: &&Instruction| value.opcode == Opcode::SlotAddress && value.slot() == slot;
                return Err(frame_too_large(
                    self.function.values.iter().find(is_it).map_or(Origin::UNKNOWN, |value| value.origin),
                ));
            }
        }
        Ok(())
    }

    fn check_size(&self, ty: Type, position: impl Into<Place>) -> Result<()> {
        if ty.is_aggregate() && self.module.types.leaves(ty) > MAX_AGGREGATE_LEAVES {
            let limit = format!("the limit of {MAX_AGGREGATE_LEAVES} scalars: keep it in memory");
            return Err(Error::at(position, format!("this struct or array value holds more than {limit}")));
        }
        Ok(())
    }

    fn check_block(&mut self, block: Block) -> Result<()> {
        let function = self.function;
        for &parameter in function.parameters(block) {
            self.scratch.homes[parameter].0 = block;
        }
        let instructions = function.instructions(block);
        for (index, &value) in instructions.iter().enumerate() {
            let instruction = &function[value];
            let operands = function.operands_of(instruction);
            let check = |operand: Value| self.check_use(operand, block, instruction.origin);
            let types = match *operands {
                [] => [Type::VOID; 3],
                [a] => [check(a)?, Type::VOID, Type::VOID],
                [a, b] => [check(a)?, check(b)?, Type::VOID],
                [a, b, c, ref others @ ..] => {
                    others.iter().try_for_each(|&other| check(other).map(drop))?;
                    [check(a)?, check(b)?, check(c)?]
                }
            };
            match instruction.opcode {
                _ if !self.checks_types => {
                    function.results(value).for_each(|result| self.scratch.homes[result].0 = block)
                }
                Opcode::Call | Opcode::Invoke => self.check_call(value, &instructions[index + 1..])?,
                _ if self.is_well_typed(value, instruction, types) => {}
                _ => return Err(self.ill_typed(instruction)),
            }
            if instruction.is_atomic() && self.checks_types {
                self.check_atomic(instruction, types)?;
            }
            self.scratch.homes[value].0 = block;
        }
        self.check_edges(block)
    }

    /// Returns the value's type.
    #[inline(always)]
    fn check_use(&self, value: Value, block: Block, position: Origin) -> Result<Type> {
        let (home, ty) = self.scratch.homes[value];
        // Asked of every use, since a test for the common cases would be mispredicted.
        if home != Block::NONE && self.flow.dominators.dominates(home, block) {
            Ok(ty)
        } else {
            Err(self.not_dominated(value, position))
        }
    }

    #[cold]
    fn not_dominated(&self, value: Value, position: Origin) -> Error {
        let error = Error::at(position, "this uses a value that is not defined on every path that leads here");
        error.with_note(self.function[value].origin, "the value is defined here")
    }

    #[cold]
    fn ill_typed(&self, instruction: &Instruction) -> Error {
        let name = |ty: Type| self.module.types.name(ty);
        let operands = self.function.operands_of(instruction).iter().map(|&operand| name(self.function[operand].ty));
        let operands = operands.collect::<Vec<String>>().join(", ");
        let result =
            if instruction.ty == Type::VOID { String::new() } else { format!(" and give {}", name(instruction.ty)) };
        Error::at(instruction.origin, format!("`{}` cannot take ({operands}){result} here", instruction.spelling()))
    }

    fn check_edges(&mut self, block: Block) -> Result<()> {
        let function = self.function;
        let last = function.instructions(block).last().copied();
        let position = last.map_or(Origin::UNKNOWN, |last| function[last].origin);
        let Some(terminator) = last.filter(|&last| function[last].opcode.class() == OpcodeClass::Terminator) else {
            return Err(Error::at(position, "a block does not end with a terminator"));
        };
        for edge in function.edges(block) {
            let (arguments, parameters) = (function.edge_arguments(edge), function.parameters(edge.target));
            if edge.target == Block::ENTRY || arguments.len() != parameters.len() {
                return Err(Error::at(position, "this leads to the entry block, or passes the wrong number of values"));
            }
            for (&argument, &parameter) in arguments.iter().zip(parameters) {
                let (passed, taken) =
                    (self.check_use(argument, block, function[parameter].origin)?, function[parameter].ty);
                if passed != taken && (self.checks_types || passed.total_bits() != taken.total_bits()) {
                    return Err(Error::at(position, "this branch passes a value of the wrong type"));
                }
            }
        }
        if function[terminator].opcode == Opcode::Switch { self.check_cases(terminator) } else { Ok(()) }
    }

    fn check_cases(&mut self, switch: Value) -> Result<()> {
        let (function, narrow) = (self.function, &mut self.scratch.cases);
        let invalid = |problem: &str| Err(Error::at(function[switch].origin, format!("this `switch` has {problem}")));
        let mut wide: Vec<&[u64]> = Vec::new();
        narrow.clear();
        for case in function.cases(switch) {
            match function[case.value] {
                value if value.ty != function[function[switch].operand()].ty => {
                    return invalid("a case of another type");
                }
                value if value.opcode == Opcode::Constant => narrow.push(value.bits()),
                value if value.opcode == Opcode::WideConstant => wide.push(&function.words[value.span().range()]),
                _ => return invalid("a case that is not a number"),
            }
        }
        if has_duplicates(narrow) || has_duplicates(&mut wide) { invalid("the same case twice") } else { Ok(()) }
    }
}

fn has_duplicates<T: Ord>(items: &mut [T]) -> bool {
    items.sort_unstable();
    items.windows(2).any(|pair| pair[0] == pair[1])
}

#[cold]
fn frame_too_large(position: Origin) -> Error {
    let limit = format!("{MAX_FRAME_SIZE} bytes, aligned to at most {MAX_ALIGNMENT}");
    Error::at(position, format!("this takes the stack frame past the limit of {limit}"))
}
