//! Which definitions are needed, how each is used, and the order in which functions take their turns.

use std::sync::OnceLock;

use crate::id::IdVec;
use crate::ir::{
    Block, ComdatId, Data, Definition, DllStorage, Function, FunctionId, Instruction, Module, Opcode, Referent,
    SymbolId, Value,
};
use crate::optimize::program::{Program, Uses};
use crate::optimize::setting::direct_callee;

/// The back end may call these where the code did not.
const RUNTIME_NAMES: [&[u8]; 5] = [b"memcpy", b"memmove", b"memset", b"memcmp", b"bcmp"];

/// Whether something that we cannot see may use the symbol.
fn is_root(module: &Module, id: SymbolId) -> bool {
    let symbol = &module.symbols[id];
    !symbol.is_local() && !symbol.is_discardable
        || symbol.is_retained
        || symbol.has_unseen_uses
        || symbol.dll_storage == DllStorage::Export
        || RUNTIME_NAMES.contains(&&*symbol.name)
}

fn named_by_module(module: &Module) -> impl Iterator<Item = SymbolId> {
    let initializers = module.constructors.iter().chain(&module.destructors);
    initializers.flat_map(|it| [Some(it.function), it.associated]).flatten()
}

fn named_by_data<'a>(module: &'a Module, data: &'a Data) -> impl Iterator<Item = SymbolId> + 'a {
    data.relocations.iter().flat_map(|it| [Some(it.target), it.relative_to]).flatten().map(|referent| match referent {
        Referent::Symbol(symbol) => symbol,
        Referent::Label(label) => module.functions[module.labels[label]].symbol,
    })
}

/// The symbols that a definition names, apart from those in its body.
fn named_by_definition(module: &Module, id: SymbolId) -> Vec<SymbolId> {
    match module.symbols[id].definition {
        Definition::Elsewhere => Vec::new(),
        Definition::Variable(variable) => {
            named_by_data(module, &module.variables[variable].data).chain(module.symbols[id].associated).collect()
        }
        Definition::Alias { target, .. } | Definition::IndirectFunction { resolver: target } => vec![target],
        Definition::Function(function) => {
            let header = &module.functions[function];
            header.prefix.iter().chain(&header.prologue).flat_map(|data| named_by_data(module, data)).collect()
        }
    }
}

/// The symbols that a compacted body names.
fn named_by_body<'a>(module: &'a Module, body: &'a Function) -> impl Iterator<Item = SymbolId> + 'a {
    let named = body.values.iter().filter_map(|instruction| match instruction.opcode {
        Opcode::Symbol | Opcode::ThreadLocalAddress | Opcode::TypeSelector => instruction.symbol().get(),
        Opcode::LabelAddress => Some(module.functions[module.labels[instruction.label()]].symbol),
        _ => None,
    });
    let all = named.chain(body.exceptions.type_infos.iter().flatten().copied()).chain(body.exceptions.personality);
    all.filter(|&symbol| !module.symbols.is_runtime(symbol))
}

/// A search from the roots, which is given each function's body when it has reached that function.
pub struct Reacher<'a> {
    module: &'a Module,
    pub is_reached: IdVec<SymbolId, bool>,
    /// Reached functions whose bodies are yet to be given.
    pub waiting: Vec<FunctionId>,
    members: IdVec<ComdatId, Vec<SymbolId>>,
    /// Whether a use of an `available_externally` function reaches our copy, which may yet be inlined.
    reaches_copies: bool,
}

impl<'a> Reacher<'a> {
    pub fn new(module: &'a Module, reaches_copies: bool) -> Reacher<'a> {
        let mut reacher = Reacher {
            module,
            is_reached: IdVec::default(),
            waiting: Vec::new(),
            members: IdVec::default(),
            reaches_copies,
        };
        reacher.is_reached.reset(module.symbols.declared.len(), false);
        reacher.members.reset(module.comdats.len(), Vec::new());
        for (id, symbol) in module.symbols.declared.entries() {
            symbol.comdat.into_iter().for_each(|comdat| reacher.members[comdat].push(id));
        }
        let is_defined_root = |&id: &SymbolId| module.symbols[id].is_defined() && is_root(module, id);
        reacher.reach(module.symbols.declared.ids().filter(is_defined_root).chain(named_by_module(module)).collect());
        reacher
    }

    pub fn add_body(&mut self, body: &Function) {
        self.reach(named_by_body(self.module, body).filter(|&symbol| !self.is_reached[symbol]).collect());
    }

    fn reach(&mut self, mut work: Vec<SymbolId>) {
        while let Some(id) = work.pop() {
            if std::mem::replace(&mut self.is_reached[id], true) {
                continue;
            }
            let symbol = &self.module.symbols[id];
            work.extend(named_by_definition(self.module, id));
            work.extend(symbol.local_copy.filter(|_| self.reaches_copies));
            // The linker takes a group whole, from one object.
            work.extend(symbol.comdat.map(|comdat| std::mem::take(&mut self.members[comdat])).unwrap_or_default());
            if let Definition::Function(function) = symbol.definition {
                self.waiting.push(function);
            }
        }
    }
}

/// Given the bodies that were reached, returns what is known of the program and its functions in turn.
pub fn plan(
    module: &Module,
    is_reached: &IdVec<SymbolId, bool>,
    bodies: &IdVec<FunctionId, Option<Function>>,
) -> (Program, Vec<FunctionId>) {
    let mut program = Program::default();
    program.uses.reset(module.symbols.declared.len(), Uses::default());
    for id in module.symbols.declared.ids().filter(|&id| is_reached[id]) {
        let symbol = &module.symbols[id];
        // A variable in a section of its own may be found through the section's bounds.
        program.uses[id].is_exposed |=
            !symbol.is_local() || is_root(module, id) || !symbol.is_function && symbol.section.is_some();
        named_by_definition(module, id)
            .into_iter()
            .chain(symbol.local_copy)
            .for_each(|named| program.uses[named].is_exposed = true);
    }
    named_by_module(module).for_each(|named| program.uses[named].is_exposed = true);
    bodies.iter().flatten().for_each(|body| note_uses(module, body, &mut program.uses));
    program.finished.resize_with(module.functions.len(), OnceLock::new);
    let order = take_turns(module, bodies, &mut program);
    (program, order)
}

fn note_uses(module: &Module, body: &Function, uses: &mut IdVec<SymbolId, Uses>) {
    let expose = |uses: &mut IdVec<SymbolId, Uses>, mut value: Value| {
        while matches!(body[value].opcode, Opcode::Offset | Opcode::Index) {
            value = body[value].operand();
        }
        if matches!(body[value].opcode, Opcode::Symbol | Opcode::ThreadLocalAddress)
            && !module.symbols.is_runtime(body[value].symbol())
        {
            uses[body[value].symbol()].is_exposed = true;
        }
    };
    for (user, instruction) in body.values.entries() {
        let operands = body.operands_of(instruction);
        let harmless = match instruction.opcode {
            Opcode::Offset | Opcode::Index => 0,
            Opcode::Load if !instruction.is_ordered() => 0,
            Opcode::MemoryCopy | Opcode::MemoryMove if !instruction.is_ordered() => 1,
            Opcode::Call | Opcode::Invoke => {
                match direct_callee(body, user).filter(|&it| !module.symbols.is_runtime(it)) {
                    Some(callee) if module.symbols[callee].is_function => {
                        note_call(body, &operands[1..], &mut uses[callee]);
                        0
                    }
                    _ => usize::MAX,
                }
            }
            _ => usize::MAX,
        };
        let others = operands.iter().enumerate().filter(|&(place, _)| place != harmless);
        others.for_each(|(_, &operand)| expose(uses, operand));
    }
    body.blocks
        .ids()
        .flat_map(|block: Block| body.edges(block))
        .flat_map(|edge| body.edge_arguments(edge))
        .for_each(|&it| expose(uses, it));
    body.exceptions.personality.into_iter().for_each(|personality| uses[personality].is_exposed = true);
}

fn note_call(body: &Function, arguments: &[Value], uses: &mut Uses) {
    let constant =
        |&argument: &Value| Some(body[argument]).filter(|it| matches!(it.opcode, Opcode::Constant | Opcode::Symbol));
    uses.calls += 1;
    if uses.is_exposed {
        return;
    } else if uses.calls == 1 {
        uses.arguments = arguments.iter().map(constant).collect();
    }
    let identity = |it: Instruction| (it.opcode, it.ty, it.triple());
    for (place, known) in uses.arguments.iter_mut().enumerate() {
        *known = known.filter(|&known| arguments.get(place).and_then(constant).map(identity) == Some(identity(known)));
    }
}

/// Orders the functions by how far they are from the leaves, so that threads seldom wait for each other.
fn take_turns(module: &Module, bodies: &IdVec<FunctionId, Option<Function>>, program: &mut Program) -> Vec<FunctionId> {
    const OPEN: u32 = u32::MAX;
    let callees_of = |id: FunctionId| -> Vec<FunctionId> {
        let named = bodies[id].iter().flat_map(|body| named_by_body(module, body));
        let defined =
            named.map(|symbol| match module.symbols[module.symbols[symbol].local_copy.unwrap_or(symbol)].definition {
                Definition::Alias { target, .. } => module.symbols[target].definition,
                definition => definition,
            });
        defined.filter_map(|it| if let Definition::Function(callee) = it { Some(callee) } else { None }).collect()
    };
    let size = |id: FunctionId| bodies[id].as_ref().map_or(0, |body| body.blocks.len());
    let mut order: Vec<FunctionId> = bodies.entries().filter(|(_, body)| body.is_some()).map(|(id, _)| id).collect();
    // A cycle is cut at the function by which it is entered, which should be its largest.
    order.sort_by_key(|&id| std::cmp::Reverse(size(id)));
    let mut levels: IdVec<FunctionId, u32> = IdVec::default();
    levels.reset(bodies.len(), 0);
    program.is_recursive.reset(bodies.len(), false);
    // Each open function, the callees that it has left, its level so far, and the shallowest open one that it leads to.
    let mut stack: Vec<(FunctionId, Vec<FunctionId>, u32, usize)> = Vec::new();
    let mut depths: IdVec<FunctionId, usize> = IdVec::default();
    depths.reset(bodies.len(), 0);
    for &start in &order {
        let mut next = Some(start).filter(|&start| levels[start] == 0);
        loop {
            if let Some(id) = next.take() {
                (levels[id], depths[id]) = (OPEN, stack.len());
                stack.push((id, callees_of(id), 1, usize::MAX));
            }
            let Some((_, callees, level, lowest)) = stack.last_mut() else { break };
            match callees.last().map(|&callee| (callee, levels[callee])) {
                Some((callee, 0)) => next = Some(callee),
                Some((callee, OPEN)) => (_, *lowest) = (callees.pop(), depths[callee].min(*lowest)),
                Some((_, below)) => (_, *level) = (callees.pop(), (below + 1).max(*level)),
                None => {
                    let Some((id, _, level, lowest)) = stack.pop() else { break };
                    (levels[id], program.is_recursive[id]) = (level, lowest <= stack.len());
                    if let Some(caller) = stack.last_mut().filter(|_| lowest < depths[id]) {
                        caller.3 = caller.3.min(lowest);
                    }
                }
            }
        }
    }
    order.sort_by_key(|&id| levels[id]);
    program.turns.reset(bodies.len(), u32::MAX);
    order.iter().zip(0..).for_each(|(&id, turn)| program.turns[id] = turn);
    order
}
