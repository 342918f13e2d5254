//! What a damaged module may itself ask for that the checker objects to.
//!
//! Each rule reads the definition that the finding names, and holds only if that definition has the very fault.

use objwright::check::{Finding, Kind};
use objwright::{Error, Options};
use objwright_core::driver::{Bodies, read};
use objwright_core::ir::{
    Block, Definition, Function, FunctionFlags, FunctionId, Instruction, Module, Opcode, ParameterFlags, Symbol, Value,
};

pub fn asks_for(finding: &Finding, text: &[u8], options: &Options, warnings: &[Error]) -> bool {
    let (module, source) = read(text, options).expect("it was compiled");
    let body = |id: FunctionId| {
        let mut function = Function::default();
        source.load(&module, id, &mut function, &mut Default::default()).expect("it was compiled");
        function
    };
    let is_named = |name: &[u8]| finding.symbol.as_deref() == Some(&*String::from_utf8_lossy(name));
    if finding.kind == Kind::BadSection {
        return holds_part_of_a_pointer(&module, finding.section.as_deref().unwrap_or_default());
    }
    if finding.kind == Kind::DuplicateSymbol {
        let statements = module.assembly.iter().flat_map(|(_, text)| text.split(|byte| b"\n;".contains(byte)));
        let versions = statements.filter(|it| it.trim_ascii().starts_with(b".symver"));
        let names = versions.filter_map(|it| it.split(|&byte| byte == b',').nth(1));
        return names.filter(|name| is_named(name.trim_ascii())).count() > 1;
    }
    let Some(symbol) = module.symbols.declared.iter().find(|symbol| is_named(&symbol.name)) else { return false };
    let id = match symbol.definition {
        Definition::Alias { .. } if finding.kind == Kind::BadSymbol => return is_misplaced(&module, symbol),
        Definition::Alias { target, .. } => module.symbols[target].definition,
        own => own,
    };
    let Definition::Function(id) = id else { return false };
    let (header, function) = (&module.functions[id], body(id));
    let is_about_frame = matches!(
        finding.kind,
        Kind::RegisterNotRestored | Kind::WrongUnwindRow | Kind::UnbalancedStack | Kind::MisalignedCall
    );
    let is_nosplit = |id: FunctionId| module.functions[id].attributes.flags.contains(FunctionFlags::NO_SPLIT);
    match finding.kind {
        // The bytes run as the function's first instructions, whatever they are.
        _ if header.prologue.is_some() && (is_about_frame || finding.kind == Kind::WrongRelocation) => true,
        // The bytes of the next function's prefix are in this one's section, and no symbol says that they are data.
        Kind::WrongRelocation => module
            .functions
            .get(id.index() + 1)
            .is_some_and(|next| next.prefix.as_ref().is_some_and(|prefix| !prefix.relocations.is_empty())),
        Kind::MisalignedTarget => callees(&module, &function).any(|it| matches!(it, Definition::Variable(_))),
        Kind::NosplitOverflow => is_nosplit(id),
        Kind::NosplitRecursion => {
            let mut reached: Vec<FunctionId> = Vec::new();
            let mut pending = vec![id];
            while let Some(caller) = pending.pop() {
                for callee in callees(&module, &body(caller)) {
                    if let Definition::Function(callee) = callee
                        && is_nosplit(callee)
                        && !reached.contains(&callee)
                    {
                        reached.push(callee);
                        pending.push(callee);
                    }
                }
            }
            reached.contains(&id)
        }
        _ if is_about_frame => {
            instructions(&function).any(|it| writes_out_of_bounds(&module, &function, it))
                || (finding.kind == Kind::UnbalancedStack && jumps_nowhere(&function))
                || warnings.iter().any(|warning| contradicts_callee_in(&module, id, warning))
        }
        _ => false,
    }
}

fn instructions(function: &Function) -> impl Iterator<Item = &Instruction> {
    function.blocks.ids().flat_map(|block| function.instructions(block)).map(|&value| &function[value])
}

fn callees<'a>(module: &'a Module, function: &'a Function) -> impl Iterator<Item = Definition> + 'a {
    let calls = instructions(function).filter(|it| matches!(it.opcode, Opcode::Call | Opcode::Invoke));
    let callees = calls.map(|call| &function[function.resolved(function.operands_of(call)[0])]);
    callees.filter(|it| it.opcode == Opcode::Symbol).map(|it| module.symbols[it.symbol()].definition)
}

/// An alias that lies outside what it is an alias of, or in the middle of an instruction.
fn is_misplaced(module: &Module, alias: &Symbol) -> bool {
    let Definition::Alias { target, offset, size } = alias.definition else { return false };
    match module.symbols[target].definition {
        Definition::Variable(id) => offset < 0 || (offset as u64).saturating_add(size) > module.variables[id].data.size,
        _ => offset != 0 || !alias.is_function,
    }
}

fn holds_part_of_a_pointer(module: &Module, section: &str) -> bool {
    let is_there = |symbol: &Symbol| symbol.section.as_deref() == Some(section.as_bytes());
    [".init_array", ".fini_array", ".preinit_array"].iter().any(|name| section.starts_with(name))
        && module.variables.iter().any(|it| is_there(&module.symbols[it.symbol]) && it.data.size % 8 != 0)
}

fn jumps_nowhere(function: &Function) -> bool {
    let mut jumps = instructions(function).filter(|it| it.opcode == Opcode::IndirectBranch);
    jumps.any(|jump| function[jump.operand()].is_constant() && function[jump.operand()].opcode != Opcode::LabelAddress)
}

/// The warning about such a call is the only one with a note. The call may leave the stack anywhere.
fn contradicts_callee_in(module: &Module, id: FunctionId, warning: &Error) -> bool {
    if warning.offset().is_none() {
        // In bitcode the message has the place, and the note is gone.
        let name = module.symbols[module.functions[id].symbol].display_name();
        return warning.message().starts_with(&format!("in `@{name}`, at instruction"));
    }
    let start = |id: FunctionId| module.symbols[module.functions[id].symbol].position as usize;
    let before = module.functions.ids().filter(|&other| Some(start(other)) <= warning.offset());
    warning.note().is_some() && before.max_by_key(|&other| start(other)) == Some(id)
}

fn writes_out_of_bounds(module: &Module, function: &Function, write: &Instruction) -> bool {
    let size = match write.opcode {
        Opcode::Store | Opcode::AtomicUpdate | Opcode::CompareExchange => {
            Some(module.types.size(function[write.stored()].ty))
        }
        Opcode::MemoryCopy | Opcode::MemoryMove | Opcode::MemorySet => function.constant(write.length()),
        Opcode::VariadicStart | Opcode::VariadicCopy => {
            Some(if module.target.architecture == objwright::Architecture::X86_64 { 24 } else { 32 })
        }
        _ => None,
    };
    let place = size.and_then(|_| stack_object(module, function, write.address()));
    size.zip(place).is_some_and(|(size, (offset, room))| offset < 0 || (offset as u64).saturating_add(size) > room)
}

/// If `address` is a constant distance from an `alloca` or a `byval` parameter: the distance, and that object's size.
fn stack_object(module: &Module, function: &Function, address: Value) -> Option<(i64, u64)> {
    let address = function.resolved(address);
    let instruction = &function[address];
    let distance = match instruction.opcode {
        Opcode::SlotAddress => return Some((instruction.offset(), function.slots[instruction.slot()].size)),
        Opcode::Offset => instruction.offset(),
        Opcode::Index => (function.signed_constant(instruction.right())? << instruction.shift())
            .wrapping_add(instruction.displacement().into()),
        _ => {
            let index = function.parameters(Block::ENTRY).iter().position(|&parameter| parameter == address)?;
            let parameter = module.functions[function.id].signature.parameters[index];
            return parameter
                .flags
                .contains(ParameterFlags::BY_VALUE)
                .then(|| (0, module.types.size(parameter.pointee)));
        }
    };
    stack_object(module, function, instruction.operand()).map(|(offset, room)| (offset.wrapping_add(distance), room))
}

#[test]
fn a_slot_excuses_only_the_function_that_writes_past_it() {
    let function = |name: &str, offset: u32| {
        format!(
            "define void @{name}() {{ %slot = alloca i64\n %at = getelementptr i8, ptr %slot, i64 {offset}\n store volatile i64 0, ptr %at\n ret void }}\n"
        )
    };
    let (text, options) = (function("within", 0) + &function("past", 1), Options::default());
    // Only the checker makes findings, so one is borrowed.
    let mut checker = objwright::check::Checker::new();
    checker.add("empty", b"");
    let mut finding = checker.finish().findings.remove(0);
    finding.kind = Kind::RegisterNotRestored;
    for (name, is_excused) in [("within", false), ("past", true)] {
        finding.symbol = Some(name.into());
        assert_eq!(asks_for(&finding, text.as_bytes(), &options, &[]), is_excused, "{name}");
    }
}
