//! Calls a profiler's functions where a function is entered and where it returns.

use crate::ir::{
    Block, CallFlags, Cursor, Function, FunctionFlags, Instruction, Module, Opcode, Parameter, Request, Type,
};

/// Adds the calls that the two attributes ask for. The graph stays as it is.
pub fn add_hooks(module: &Module, function: &mut Function, [entry, exit]: [Request; 2]) {
    // A built function has no place in the module yet, and cannot ask for hooks.
    let Some(id) = function.id.get() else { return };
    let attributes = &module.functions[id].attributes;
    if attributes.requests.is_empty() || attributes.flags.contains(FunctionFlags::NAKED) {
        return;
    }
    if let Some(hook) = attributes.request(entry) {
        insert_call(module, function, (Block::ENTRY, 0), hook);
    }
    let Some(hook) = attributes.request(exit) else { return };
    for block in function.blocks.ids() {
        let Some((&last, body)) = function.instructions(block).split_last() else { continue };
        if function[last].opcode == Opcode::Return {
            let must_end = |it: &Instruction| {
                it.opcode == Opcode::Call && function.calls[it.call()].flags.contains(CallFlags::MUST_TAIL)
            };
            let place = body.iter().rposition(|&value| must_end(&function[value])).unwrap_or(body.len());
            insert_call(module, function, (block, place), hook);
        }
    }
}

fn insert_call(module: &Module, function: &mut Function, (block, place): (Block, usize), hook: &str) {
    let own = module.functions[function.id].symbol;
    let mut cursor = Cursor::new(function);
    for (index, old) in cursor.restart(block).range().enumerate() {
        let value = cursor.function.order[old];
        if index == place {
            cursor.origin = cursor.function[value].origin;
            let caller = cursor.add(Instruction::new(Opcode::ReturnAddress, Type::POINTER, &[]).with_frames_up(0));
            let both = [cursor.function.create(Instruction::symbol_address(own, 0)), caller];
            // AArch64's `_mcount` takes the caller too, and the hooks that take nothing do not mind it.
            let arguments =
                &both[usize::from(!matches!(hook, "__cyg_profile_func_enter" | "__cyg_profile_func_exit"))..];
            let callee = module.symbols.runtime(hook.trim_start_matches('\u{1}'), true);
            let described = arguments.iter().map(|_| Parameter::new(Type::POINTER));
            let call = cursor.runtime_call(callee, Parameter::default(), described, arguments);
            cursor.add(call);
        }
        cursor.place(value);
    }
}
