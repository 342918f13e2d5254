//! Prints the functions, with the instructions that a builder can make.

use std::fmt::{self, Formatter};

use super::{Printer, joined};
use crate::id::IdVec;
use crate::input::build::debug::{Record, Scope};
use crate::input::build::symbols::Declaration;
use crate::ir::{Block, CallFlags, Function, FunctionFlags, FunctionId, Kind, Opcode, Type, Value};

impl Printer<'_> {
    pub(super) fn function(&mut self, output: &mut Formatter<'_>, id: FunctionId) -> fmt::Result {
        let (header, function) = (&self.module.ir.functions[id], &self.module.bodies.0[id]);
        let Declaration::Function { signature, .. } = &self.module.declarations[header.symbol] else { return Ok(()) };
        let scope = self.metadata.scope(id, signature.result);
        let debug = scope.as_ref().map(|scope| format!(" !dbg !{}", scope.subprogram)).unwrap_or_default();
        let stack = [(FunctionFlags::NO_SPLIT, " \"nosplit\""), (FunctionFlags::SPLIT_STACK, " \"split-stack\"")];
        let stack: String = stack.iter().filter(|it| header.attributes.flags.contains(it.0)).map(|it| it.1).collect();
        let header = self.header(header.symbol, &header.signature, function.parameters(Block::ENTRY));
        writeln!(output, "\ndefine {header} uwtable{stack}{debug} {{")?;

        let incoming = incoming_edges(function);
        let mut records: Vec<Record> = self.module.debug.functions[id].records.clone();
        records.sort_by_key(|record| (record.block, record.position));
        let mut records = records.into_iter().peekable();
        let is_placed = placed_values(function);
        for block in function.blocks.ids().filter(|&block| block == Block::ENTRY || !incoming[block].is_empty()) {
            writeln!(output, "b{}:", block.0)?;
            if block == Block::ENTRY {
                for (slot, data) in function.slots.entries() {
                    writeln!(output, "  %s{} = alloca {}, align {}", slot.0, self.type_name(data.ty), data.alignment)?;
                }
                if let Some(scope) = scope.as_ref().filter(|_| self.keeps_variables) {
                    self.variable_homes(output, id, scope)?;
                }
            } else {
                self.phis(output, function, block, &incoming[block])?;
            }
            for &value in function.instructions(block) {
                let position = function.origins.position(function[value].origin);
                while let Some(record) = records.next_if(|record| (record.block, record.position) < (block, position)) {
                    let is_known = function[record.value].is_constant() || is_placed[record.value];
                    if let Some(scope) = scope.as_ref().filter(|_| record.block == block && is_known) {
                        if self.keeps_variables && !record.is_address {
                            self.keep(output, function, scope, record)?;
                        } else {
                            self.record(output, function, scope, Record { position, ..record })?;
                        }
                    }
                }
                let name = if function[value].ty == Type::VOID { String::new() } else { format!("%v{} = ", value.0) };
                let location = scope
                    .as_ref()
                    .map(|scope| format!(", !dbg !{} ; {position}", self.metadata.location(scope, position)));
                writeln!(
                    output,
                    "  {name}{}{}",
                    self.instruction(function, block, value),
                    location.unwrap_or_default()
                )?;
            }
        }
        writeln!(output, "}}")
    }

    fn phis(
        &self,
        output: &mut Formatter<'_>,
        function: &Function,
        block: Block,
        edges: &[(Block, usize)],
    ) -> fmt::Result {
        for (index, &parameter) in function.parameters(block).iter().enumerate() {
            let entry = |&(from, edge): &(Block, usize)| {
                let argument = function.edge_arguments(&function.edges(from)[edge])[index];
                format!("[ {}, %b{} ]", self.operand(function, argument), from.0)
            };
            let (ty, entries) = (self.type_name(function[parameter].ty), joined(edges.iter().map(entry)));
            writeln!(output, "  %v{} = phi {ty} {entries}", parameter.0)?;
        }
        Ok(())
    }

    fn record(
        &mut self,
        output: &mut Formatter<'_>,
        function: &Function,
        scope: &Scope,
        record: Record,
    ) -> fmt::Result {
        let (kind, value) = (if record.is_address { "declare" } else { "value" }, self.typed(function, record.value));
        let (local, location) = (scope.locals[record.local], self.metadata.location(scope, record.position));
        writeln!(output, "    #dbg_{kind}({value}, !{local}, !DIExpression(), !{location})")
    }

    fn variable_homes(&mut self, output: &mut Formatter<'_>, id: FunctionId, scope: &Scope) -> fmt::Result {
        let position = self.module.ir.symbols[self.module.ir.functions[id].symbol].position;
        let location = self.metadata.location(scope, position);
        for (local, ty) in self.module.debug.functions[id].variables() {
            let (ty, node) = (self.type_name(ty), scope.locals[local]);
            writeln!(output, "  %l{local} = alloca {ty}\n  store {ty} zeroinitializer, ptr %l{local}")?;
            writeln!(output, "    #dbg_declare(ptr %l{local}, !{node}, !DIExpression(), !{location})")?;
        }
        Ok(())
    }

    fn keep(&mut self, output: &mut Formatter<'_>, function: &Function, scope: &Scope, record: Record) -> fmt::Result {
        let Record { position, value, local, .. } = record;
        let store = format!("store {}, ptr %l{local}", self.typed(function, value));
        match position {
            // Where paths join, each has stored its own value.
            0 => Ok(()),
            // With no line, this is part of the prologue.
            _ if self.module.steps[position as usize].method == "named_parameter" => writeln!(output, "  {store}"),
            _ => writeln!(output, "  {store}, !dbg !{} ; {position}", self.metadata.location(scope, position)),
        }
    }

    fn typed(&self, function: &Function, value: Value) -> String {
        format!("{} {}", self.type_name(function[value].ty), self.operand(function, value))
    }

    fn operand(&self, function: &Function, value: Value) -> String {
        let instruction = &function[value];
        match instruction.opcode {
            Opcode::Constant | Opcode::WideConstant => {
                number(instruction.ty, function.constant_bits(value).unwrap_or(0))
            }
            Opcode::Composite => {
                format!("<{}>", joined(function.operands(value).iter().map(|&lane| self.typed(function, lane))))
            }
            Opcode::Symbol => self.address(instruction.symbol(), instruction.offset()),
            Opcode::SlotAddress => format!("%s{}", instruction.slot().0),
            _ => format!("%v{}", value.0),
        }
    }

    fn instruction(&mut self, function: &Function, block: Block, value: Value) -> String {
        use Opcode::*;
        let (instruction, operands) = (&function[value], function.operands(value));
        let (keyword, ty) = (instruction.opcode.keyword(), self.type_name(instruction.ty));
        let typed: Vec<String> = operands.iter().map(|&operand| self.typed(function, operand)).collect();
        let label = |edge: u32| format!("label %b{}", function.edges(block)[edge as usize].target.0);
        let pair = || format!("{}, {}", typed[0], self.operand(function, operands[1]));
        match instruction.opcode {
            Compare => format!("icmp {} {}", instruction.predicate().keyword(), pair()),
            FloatCompare => format!("fcmp {} {}", instruction.float_predicate().keyword(), pair()),
            Bitcast if instruction.ty == Type::POINTER => format!("inttoptr {} to ptr", typed[0]),
            Bitcast if function[operands[0]].ty == Type::POINTER => format!("ptrtoint {} to {ty}", typed[0]),
            Offset => format!("getelementptr i8, {}, i64 {}", typed[0], instruction.offset()),
            Index => format!("getelementptr [{} x i8], {}", 1u64 << instruction.shift(), typed.join(", ")),
            ExtractMember => format!("{keyword} {}, {}", typed[0], instruction.immediate(1)),
            Load => format!("load {ty}, {}, align {}", typed[0], instruction.alignment()),
            Store => format!("store {}, {}, align {}", typed[1], typed[0], instruction.alignment()),
            VariadicArgument => format!("{keyword} {}, {ty}", typed[0]),
            Call => self.call(function, value),
            Jump => format!("br {}", label(0)),
            Branch => format!("br {}, {}, {}", typed[0], label(0), label(1)),
            Switch => {
                let case =
                    |case: &crate::ir::Case| format!(" {}, {}", self.typed(function, case.value), label(case.edge));
                format!(
                    "switch {}, {} [{} ]",
                    typed[0],
                    label(0),
                    function.cases(value).iter().map(case).collect::<String>()
                )
            }
            Return if typed.is_empty() => "ret void".into(),
            Unreachable => keyword.into(),
            Return | Copy | FloatNegate | Select | ExtractLane | InsertLane => {
                format!("{keyword} {}", typed.join(", "))
            }
            _ if keyword.is_empty() => self.intrinsic(function, value, typed),
            opcode if opcode.is_conversion() => format!("{keyword} {} to {ty}", typed[0]),
            _ => format!("{keyword} {}", pair()),
        }
    }

    fn call(&self, function: &Function, value: Value) -> String {
        let (call, operands) = (&function.calls[function[value].call()], function.operands(value));
        let described = &function.arguments[call.arguments.range()];
        let argument = |(parameter, &operand)| self.parameter(parameter, &self.operand(function, operand));
        let arguments = joined(described.iter().zip(&operands[1..]).map(argument));
        let mut result = self.result(call.convention, &call.result);
        if call.flags.contains(CallFlags::VARIADIC) {
            let named = described[..call.named as usize].iter().map(|parameter| self.type_name(parameter.ty));
            result += &format!(" ({})", joined(named.chain(["...".into()])));
        }
        let tail = if call.flags.contains(CallFlags::MUST_TAIL) { "musttail " } else { "" };
        format!("{tail}call {result} {}({arguments})", self.operand(function, operands[0]))
    }

    fn intrinsic(&mut self, function: &Function, value: Value, mut arguments: Vec<String>) -> String {
        use Opcode::*;
        let (instruction, mut name) = (&function[value], function[value].opcode.intrinsic());
        let mut types: Vec<Type> = function.operands(value).iter().map(|&operand| function[operand].ty).collect();
        let overloads: Vec<Type> = match instruction.opcode {
            ThreadLocalAddress => {
                (name, types) = ("threadlocal.address", vec![Type::POINTER]);
                arguments.push(format!("ptr {}", self.name(instruction.symbol())));
                types.clone()
            }
            FloatToSignedSaturating | FloatToUnsignedSaturating => vec![instruction.ty, types[0]],
            MemoryCopy => types.clone(),
            _ => types.first().copied().into_iter().collect(),
        };
        if matches!(instruction.opcode, Absolute | CountLeadingZeros | CountTrailingZeros | MemoryCopy) {
            types.push(Type::I1);
            arguments.push("i1 false".into());
        }
        let suffixes: String = overloads.into_iter().map(suffix).collect();
        let callee = format!("{} @llvm.{name}{suffixes}", self.type_name(instruction.ty));
        self.intrinsics.insert(format!("declare {callee}({})", joined(types.iter().map(|&ty| self.type_name(ty)))));
        format!("call {callee}({})", arguments.join(", "))
    }
}

/// For each block, its predecessors and their edges, once for each label that names it.
fn incoming_edges(function: &Function) -> IdVec<Block, Vec<(Block, usize)>> {
    let mut incoming: IdVec<Block, Vec<(Block, usize)>> = IdVec::default();
    incoming.reset(function.blocks.len(), Vec::new());
    for block in function.blocks.ids() {
        let (edges, terminator) = (function.edges(block), function.terminator(block));
        let mut note = |edge: usize| incoming[edges[edge].target].push((block, edge));
        if function[terminator].opcode == Opcode::Switch {
            [0].into_iter().chain(function.cases(terminator).iter().map(|case| case.edge as usize)).for_each(&mut note);
        } else {
            (0..edges.len()).for_each(&mut note);
        }
    }
    incoming
}

fn placed_values(function: &Function) -> IdVec<Value, bool> {
    let mut is_placed: IdVec<Value, bool> = IdVec::default();
    is_placed.reset(function.values.len(), false);
    for block in function.blocks.ids() {
        function
            .parameters(block)
            .iter()
            .chain(function.instructions(block))
            .for_each(|&value| is_placed[value] = true);
    }
    is_placed
}

fn suffix(ty: Type) -> String {
    let lanes = if ty.is_vector() { format!("v{}", ty.lanes()) } else { String::new() };
    match ty.kind() {
        Kind::Pointer => ".p0".into(),
        Kind::Integer => format!(".{lanes}i{}", ty.bits()),
        _ => format!(".{lanes}f{}", ty.bits()),
    }
}

fn number(ty: Type, bits: u128) -> String {
    match ty.kind() {
        Kind::Pointer if bits == 0 => "null".into(),
        Kind::Pointer => format!("inttoptr (i64 {} to ptr)", bits as i64),
        Kind::Half => format!("0xH{bits:04X}"),
        // Converting a NaN would change its payload.
        Kind::Float if f32::from_bits(bits as u32).is_nan() => {
            format!("0x{:016X}", bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
        }
        Kind::Float => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
        Kind::Double => format!("0x{bits:016X}"),
        Kind::X87 => format!("0xK{bits:020X}"),
        Kind::Quad => format!("0xL{:032X}", bits.rotate_left(64)),
        _ if ty == Type::I1 => (bits != 0).to_string(),
        _ => ((bits << (128 - ty.bits())) as i128 >> (128 - ty.bits())).to_string(),
    }
}
