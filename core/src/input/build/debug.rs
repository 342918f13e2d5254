//! Source lines and variables, and the metadata that describes them.

use rustc_hash::FxHashMap;

use super::print::quoted;
use super::types::Shape;
use super::variables::VariableId;
use super::{FunctionBuilder, Module, Symbol, Type, Value, Variable};
use crate::error::{Error, Position, Result};
use crate::id::IdVec;
use crate::ir::{self, Block, FunctionId, SymbolId};

#[derive(Default)]
pub(super) struct Description {
    /// The directory and the file.
    source: Option<(String, String)>,
    pub functions: IdVec<FunctionId, FunctionDescription>,
    globals: FxHashMap<SymbolId, (String, u32)>,
}

impl Description {
    pub fn is_enabled(&self) -> bool {
        self.source.is_some()
    }
}

#[derive(Default)]
pub(super) struct FunctionDescription {
    line: u32,
    locals: Vec<Local>,
    local_of: FxHashMap<VariableId, usize>,
    pub records: Vec<Record>,
}

struct Local {
    name: String,
    ty: Type,
    line: u32,
    /// Counted from 1, or 0.
    parameter: usize,
}

/// From `position` on, or from the top of the block if that is 0, a local is `value` or lies at that address.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub block: Block,
    pub position: Position,
    pub value: ir::Value,
    pub local: usize,
    pub is_address: bool,
}

impl FunctionDescription {
    /// The locals that are variables and not memory, with their types.
    pub fn variables(&self) -> Vec<(usize, ir::Type)> {
        let mut locals: Vec<usize> = self.local_of.values().copied().collect();
        locals.sort_unstable();
        locals.into_iter().map(|local| (local, self.locals[local].ty.ir)).collect()
    }

    pub fn note_assignment(&mut self, variable: VariableId, block: Block, position: Position, value: ir::Value) {
        if let Some(&local) = self.local_of.get(&variable) {
            self.records.push(Record { block, position, value, local, is_address: false });
        }
    }
}

impl Module {
    /// Names the source file, and so turns debug information on. A relative `file` is found from `directory`.
    pub fn set_source(&mut self, directory: &str, file: &str) {
        self.debug.source = Some((directory.into(), file.into()));
    }

    /// Shows a global variable in the debugger under `name`, as declared on `line`.
    pub fn name_global(&mut self, global: Symbol, name: &str, line: u32) -> Result<()> {
        let id = self.symbol_id(global)?;
        if self.ir.symbols[id].is_function {
            return Err(Error::new(format!("`{name}` is a function, not a variable")));
        }
        self.debug.globals.insert(id, (name.into(), line));
        Ok(())
    }
}

impl FunctionBuilder<'_> {
    /// The place in the source of the instructions that follow, counted from 1; a column of 0 is unknown.
    /// The first line given is the function's own.
    pub fn set_line(&mut self, line: u32, column: u16) {
        (self.step.line, self.step.column) = (line, column.into());
        if self.description.line == 0 {
            self.description.line = line;
        }
    }

    /// As [`variable`](Self::variable), and shown in the debugger.
    ///
    /// At `O0`, in a module that has a source file, each assignment also copies it to the frame, so it is always shown.
    pub fn named_variable(&mut self, name: &str, ty: Type) -> Variable {
        let id = self.attempt("named_variable", |builder| builder.described_variable(name, ty, 0));
        self.variable_handle(id)
    }

    /// A variable that is assigned a parameter here, and that the debugger shows as that parameter.
    /// For a struct, union or array, it holds the address.
    pub fn named_parameter(&mut self, name: &str, index: usize) -> Variable {
        let id = self.effect("named_parameter", |builder| {
            let (value, ty) = builder.typed_parameter(index)?;
            if builder.description.locals.iter().any(|local| local.parameter == index + 1) {
                return Err(Error::new(format!("parameter {index} has a name already")));
            }
            let id = if ty.is_in_memory() {
                builder.describe_memory(name, ty, value, index + 1);
                builder.new_variable(Type::POINTER)?
            } else {
                builder.described_variable(name, ty, index + 1)?
            };
            builder.assign(id, value);
            Ok(id)
        });
        self.variable_handle(id)
    }

    /// As [`allocate`](Self::allocate), and shown in the debugger. Unlike a variable, it can be changed from there.
    pub fn named_allocation(&mut self, name: &str, ty: Type) -> Value {
        self.compute("named_allocation", |builder| {
            builder.room_for(ty, 0).inspect(|&address| builder.describe_memory(name, ty, address, 0))
        })
    }

    fn add_local(&mut self, name: &str, ty: Type, parameter: usize) -> usize {
        self.description.locals.push(Local { name: name.into(), ty, line: self.step.line, parameter });
        self.description.locals.len() - 1
    }

    fn described_variable(&mut self, name: &str, ty: Type, parameter: usize) -> Result<VariableId> {
        let (id, local) = (self.new_variable(ty)?, self.add_local(name, ty, parameter));
        self.description.local_of.insert(id, local);
        Ok(id)
    }

    fn describe_memory(&mut self, name: &str, ty: Type, value: ir::Value, parameter: usize) {
        let local = self.add_local(name, ty, parameter);
        self.description.records.push(Record {
            block: self.block,
            position: self.position,
            value,
            local,
            is_address: true,
        });
    }
}

/// Numbers metadata nodes as the printer asks for them.
pub(super) struct Metadata<'m> {
    module: &'m Module,
    pub nodes: Vec<String>,
    types: FxHashMap<Type, usize>,
    locations: FxHashMap<(u32, u32, usize), usize>,
    globals: Vec<usize>,
}

const UNIT: usize = 0;
const FILE: usize = 1;

/// The nodes of one function: its subprogram, and its locals.
pub(super) struct Scope {
    pub subprogram: usize,
    pub locals: Vec<usize>,
    line: u32,
}

pub(super) fn list(nodes: &[usize]) -> String {
    format!("!{{{}}}", nodes.iter().map(|node| format!("!{node}")).collect::<Vec<String>>().join(", "))
}

impl<'m> Metadata<'m> {
    pub fn new(module: &'m Module) -> Metadata<'m> {
        let mut nodes: Vec<String> = Vec::new();
        if let Some((directory, file)) = &module.debug.source {
            nodes =
                vec![String::new(), format!("!DIFile(filename: {}, directory: {})", quoted(file), quoted(directory))];
        }
        Metadata { module, nodes, types: FxHashMap::default(), locations: FxHashMap::default(), globals: Vec::new() }
    }

    pub fn add(&mut self, node: String) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn add_list(&mut self, nodes: &[usize]) -> usize {
        self.add(list(nodes))
    }

    /// Completes the compile unit, and returns the named metadata that leads to it.
    pub fn finish_unit(&mut self) -> Option<String> {
        self.module.debug.source.as_ref()?;
        let globals = self.add(list(&self.globals));
        self.nodes[UNIT] = format!(
            "distinct !DICompileUnit(language: DW_LANG_C11, file: !{FILE}, producer: \"objwright\", \
             emissionKind: FullDebug, globals: !{globals})"
        );
        let flags = [(7, "Dwarf Version", 5), (2, "Debug Info Version", 3)];
        let flags = flags.map(|(kind, name, value)| self.add(format!("!{{i32 {kind}, !\"{name}\", i32 {value}}}")));
        Some(format!("!llvm.dbg.cu = !{{!{UNIT}}}\n!llvm.module.flags = {}", list(&flags)))
    }

    pub fn global(&mut self, id: SymbolId, ty: Type) -> Option<usize> {
        let (name, line) = self.module.debug.globals.get(&id).filter(|_| self.module.debug.is_enabled())?;
        let (name, ty, is_local) = (quoted(name), self.type_node(ty), self.module.ir.symbols[id].is_local());
        let variable = self.add(format!(
            "distinct !DIGlobalVariable(name: {name}, scope: !{UNIT}, file: !{FILE}, line: {line}, type: !{ty}, \
             isLocal: {is_local}, isDefinition: true)"
        ));
        let expression = self.add(format!("!DIGlobalVariableExpression(var: !{variable}, expr: !DIExpression())"));
        self.globals.push(expression);
        Some(expression)
    }

    pub fn scope(&mut self, id: FunctionId, result: Type) -> Option<Scope> {
        self.module.debug.source.as_ref()?;
        let FunctionDescription { line, locals, .. } = &self.module.debug.functions[id];
        let symbol = &self.module.ir.symbols[self.module.ir.functions[id].symbol];
        let subprogram = self.add(String::new());
        let local_node = |Local { name, ty, line, parameter }: &Local| {
            let (name, ty) = (quoted(name), self.type_node(*ty));
            let number = if *parameter == 0 { String::new() } else { format!("arg: {parameter}, ") };
            self.add(format!(
                "!DILocalVariable(name: {name}, {number}scope: !{subprogram}, file: !{FILE}, line: {line}, type: !{ty})"
            ))
        };
        let locals: Vec<usize> = locals.iter().map(local_node).collect();
        let result = if result == Type::VOID { "null".into() } else { format!("!{}", self.type_node(result)) };
        let (types, retained) = (self.add(format!("!{{{result}}}")), self.add_list(&locals));
        let ty = self.add(format!("!DISubroutineType(types: !{types})"));
        let (name, local) = (quoted(&symbol.name), if symbol.is_local() { "DISPFlagLocalToUnit | " } else { "" });
        self.nodes[subprogram] = format!(
            "distinct !DISubprogram(name: {name}, scope: !{FILE}, file: !{FILE}, line: {line}, type: !{ty}, \
             scopeLine: {line}, flags: DIFlagPrototyped, spFlags: {local}DISPFlagDefinition, unit: !{UNIT}, \
             retainedNodes: !{retained})"
        );
        Some(Scope { subprogram, locals, line: *line })
    }

    pub fn location(&mut self, scope: &Scope, position: Position) -> usize {
        let step = &self.module.steps[position as usize];
        let (line, column, scope) =
            (if step.line == 0 { scope.line } else { step.line }, step.column, scope.subprogram);
        *self.locations.entry((line, column, scope)).or_insert_with(|| {
            self.nodes.push(format!("!DILocation(line: {line}, column: {column}, scope: !{scope})"));
            self.nodes.len() - 1
        })
    }

    fn type_node(&mut self, ty: Type) -> usize {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let size = 8 * self.module.size_of(ty).unwrap_or(0);
        let basic = |name: &str, encoding: &str| {
            format!("!DIBasicType(name: \"{name}\", size: {size}, encoding: DW_ATE_{encoding})")
        };
        let node = match self.module.layout(ty).map(|layout| &layout.shape) {
            Some(Shape::Record { name, fields, is_union }) => {
                let member = |field: &super::types::Field| {
                    let (name, base, offset) = (quoted(&field.name), self.type_node(field.ty), field.bit_offset);
                    let size = match field.bits {
                        Some(bits) => format!("{bits}, flags: DIFlagBitField, extraData: i64 {}", offset / 8 * 8),
                        None => (8 * self.module.size_of(field.ty).unwrap_or(0)).to_string(),
                    };
                    self.add(format!("!DIDerivedType(tag: DW_TAG_member, name: {name}, baseType: !{base}, offset: {offset}, size: {size})"))
                };
                let members: Vec<usize> = fields.iter().map(member).collect();
                let (tag, name, members) =
                    (if *is_union { "union" } else { "structure" }, quoted(name), self.add_list(&members));
                format!(
                    "distinct !DICompositeType(tag: DW_TAG_{tag}_type, name: {name}, size: {size}, elements: !{members})"
                )
            }
            Some(&Shape::Array { element, length }) => self.array_node(element, length, size, ""),
            Some(Shape::Complex { .. }) => basic("complex", "complex_float"),
            None if ty.ir.is_vector() => {
                self.array_node(ty.lane(), ty.ir.lanes().into(), size, ", flags: DIFlagVector")
            }
            None if ty == Type::POINTER => "!DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, size: 64)".into(),
            None if ty == Type::BOOL => basic("bool", "boolean"),
            None if ty == Type::F128 => basic("_Float128", "float"),
            None if ty.ir.is_float() => basic(&format!("f{}", ty.ir.bits()), "float"),
            None if ty.is_signed => basic(&format!("i{size}"), "signed"),
            None => basic(&format!("u{size}"), "unsigned"),
        };
        let node = self.add(node);
        self.types.insert(ty, node);
        node
    }

    fn array_node(&mut self, element: Type, length: u64, size: u64, flags: &str) -> String {
        let (base, range) =
            (self.type_node(element), self.add(format!("!DISubrange(count: {})", length.min(i64::MAX as u64))));
        let ranges = self.add_list(&[range]);
        format!("!DICompositeType(tag: DW_TAG_array_type, baseType: !{base}, size: {size}{flags}, elements: !{ranges})")
    }
}
