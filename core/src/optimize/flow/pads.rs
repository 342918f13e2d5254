//! Turns an `invoke` into a call when its callee never unwinds, or its landing pad only unwinds on.

use smallvec::SmallVec;

use crate::id::Span;
use crate::ir::analysis::ControlFlow;
use crate::ir::edit::{refresh_graph, reopen, retain};
use crate::ir::{Block, CallFlags, Cursor, Function, HandlerId, Instruction, Opcode, Type, Value};
use crate::optimize::measure::{body, is_needed};

/// How many instructions of a pad are looked through.
const MOST_STEPS: usize = 48;

pub fn drop_needless_invokes(function: &mut Function, flow: &mut ControlFlow) -> bool {
    if !function.opcodes.contains(Opcode::Invoke) {
        return false;
    }
    flow.require_dominators(function);
    let mut has_changed = false;
    for &block in &flow.graph.order {
        let terminator = function[function.terminator(block)];
        if terminator.opcode == Opcode::Invoke {
            let call = &function.calls[terminator.call()];
            let only_cleans = function.exceptions.handlers[call.handler].clauses.is_empty();
            if call.flags.contains(CallFlags::NO_UNWIND)
                || only_cleans && only_resumes(function, function.edges(block)[1].target)
            {
                turn_into_call(function, block);
                has_changed = true;
            }
        }
    }
    if has_changed {
        function.resolve_aliases();
        refresh_graph(function, flow);
    }
    has_changed
}

/// Whether the pad does nothing but resume the exception that it caught.
fn only_resumes(function: &Function, mut block: Block) -> bool {
    // The values that are, or whose first member is, the exception.
    let mut carriers: SmallVec<[Value; 8]> = SmallVec::new();
    let mut steps: usize = 0;
    loop {
        for value in body(function, block) {
            let instruction = &function[value];
            let carries = match instruction.opcode {
                Opcode::Caught => true,
                Opcode::ExtractMember => instruction.member() == 0 && carriers.contains(&instruction.operand()),
                Opcode::InsertMember => carriers.contains(&instruction.pair()[usize::from(instruction.member() == 0)]),
                Opcode::LifetimeEnd => false,
                _ if is_needed(function, value) => return false,
                _ => false,
            };
            carriers.extend(carries.then_some(value));
            steps += 1;
            if steps > MOST_STEPS {
                return false;
            }
        }
        let terminator = &function[function.terminator(block)];
        match terminator.opcode {
            Opcode::Resume => return carriers.contains(&terminator.operand()),
            Opcode::Jump if steps < MOST_STEPS => steps += 1,
            _ => return false,
        }
        let edge = &function.edges(block)[0];
        for (argument, &parameter) in function.edge_arguments(edge).iter().zip(function.parameters(edge.target)) {
            carriers.extend(carriers.contains(argument).then_some(parameter));
        }
        block = edge.target;
    }
}

fn turn_into_call(function: &mut Function, block: Block) {
    let normal = function.edges(block)[0];
    let opening = function.instructions(normal.target)[0];
    let mut cursor = Cursor::new(function);
    let invoke = reopen(&mut cursor, block);
    let mut call = cursor.function[invoke].with_type(cursor.type_of(opening));
    call.opcode = Opcode::Call;
    cursor.function.calls[call.call()].handler = HandlerId::NONE;
    let result = cursor.add(call);
    cursor.terminate(Instruction::bare(Opcode::Jump), [crate::ir::Edge { arguments: Span::default(), ..normal }]);
    if call.ty != Type::VOID {
        function.replace(opening, result);
    }
    retain(function, normal.target, |_, value| value != opening);
}
