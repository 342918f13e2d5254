//! Prints a built module as LLVM IR, in the syntax of version 19.

mod body;

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::Module;
use super::debug::{Metadata, list};
use super::symbols::Declaration;
use crate::ir::{
    self, ConventionNumber, Definition, Linkage, Parameter, ParameterFlags, Referent, SymbolId, Visibility,
};

struct Printer<'m> {
    module: &'m Module,
    metadata: Metadata<'m>,
    /// The declarations of the intrinsics that have been called.
    intrinsics: BTreeSet<String>,
    /// Whether each named variable is copied to the frame, where a debugger finds it after its last use too.
    keeps_variables: bool,
}

impl Display for Module {
    fn fmt(&self, output: &mut Formatter<'_>) -> fmt::Result {
        self.print(output, false)
    }
}

/// A module as it is compiled without optimisation.
pub(super) struct KeepingVariables<'m>(pub &'m Module);

impl Display for KeepingVariables<'_> {
    fn fmt(&self, output: &mut Formatter<'_>) -> fmt::Result {
        self.0.print(output, true)
    }
}

impl Module {
    fn print(&self, output: &mut Formatter<'_>, keeps_variables: bool) -> fmt::Result {
        let (metadata, intrinsics) = (Metadata::new(self), BTreeSet::new());
        let mut printer = Printer { module: self, metadata, intrinsics, keeps_variables };
        writeln!(output, "target triple = \"{}\"\n", self.ir.target.triple())?;
        for (id, declaration) in self.declarations.entries() {
            match (declaration, self.ir.symbols[id].definition) {
                (&Declaration::Variable(ty), _) => printer.variable(output, id, ty)?,
                (Declaration::Function { lowered, .. }, Definition::Elsewhere) => {
                    writeln!(output, "declare {}", printer.header(id, &lowered.signature, &[]))?;
                }
                _ => {}
            }
        }
        for id in self.ir.functions.ids() {
            printer.function(output, id)?;
        }
        writeln!(output)?;
        printer.intrinsics.iter().try_for_each(|declaration| writeln!(output, "{declaration}"))?;
        let metadata = &mut printer.metadata;
        let literal = |(name, value): &(String, i64)| metadata.add(format!("!{{!{}, i32 {value}}}", quoted(name)));
        let literals: Vec<usize> = self.ir.flags.hipe_literals.iter().map(literal).collect();
        let literals = (!literals.is_empty()).then(|| format!("!hipe.literals = {}", list(&literals)));
        literals.into_iter().chain(metadata.finish_unit()).try_for_each(|line| writeln!(output, "{line}"))?;
        metadata.nodes.iter().enumerate().try_for_each(|(number, node)| writeln!(output, "!{number} = {node}"))
    }
}

pub(super) fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    for &byte in bytes.as_ref() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text += &format!("\\{byte:02X}"),
        }
    }
    text + "\""
}

fn joined(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<String>>().join(", ")
}

fn convention(number: ConventionNumber) -> String {
    // LLVM 19 has dropped the keyword of number 12.
    match number.0 {
        0 => String::new(),
        12 => "cc 12 ".into(),
        _ => format!("{number} "),
    }
}

impl Printer<'_> {
    fn type_name(&self, ty: ir::Type) -> String {
        self.module.ir.types.name_within(ty, usize::MAX)
    }

    fn name(&self, id: SymbolId) -> String {
        let name = &self.module.ir.symbols[id].name;
        let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(byte));
        if is_plain && !name[0].is_ascii_digit() {
            format!("@{}", String::from_utf8_lossy(name))
        } else {
            format!("@{}", quoted(name))
        }
    }

    fn address(&self, id: SymbolId, offset: i64) -> String {
        if offset == 0 { self.name(id) } else { format!("getelementptr (i8, ptr {}, i64 {offset})", self.name(id)) }
    }

    fn linkage(&self, id: SymbolId) -> String {
        let symbol = &self.module.ir.symbols[id];
        let linkage = match (symbol.linkage, symbol.is_defined()) {
            (Linkage::Private, _) => "private ",
            (Linkage::Internal, true) => "internal ",
            (Linkage::Weak, true) => "weak ",
            (Linkage::Weak, false) => "extern_weak ",
            (_, false) if !symbol.is_function => "external ",
            _ => "",
        };
        format!("{linkage}{}", if symbol.visibility == Visibility::Hidden { "hidden " } else { "" })
    }

    fn variable(&mut self, output: &mut Formatter<'_>, id: SymbolId, ty: super::Type) -> fmt::Result {
        let symbol = &self.module.ir.symbols[id];
        let thread_local = if symbol.thread_local.is_some() { "thread_local " } else { "" };
        let unnamed = if symbol.has_unnamed_address { "unnamed_addr " } else { "" };
        write!(output, "{} = {}{thread_local}{unnamed}", self.name(id), self.linkage(id))?;
        let Definition::Variable(variable) = symbol.definition else {
            return writeln!(
                output,
                "global [{} x i8], align {}",
                self.module.size_of(ty).unwrap_or(0),
                symbol.alignment
            );
        };
        let variable = &self.module.ir.variables[variable];
        let kind = if variable.is_constant { "constant" } else { "global" };
        let debug = self.metadata.global(id, ty).map(|node| format!(", !dbg !{node}")).unwrap_or_default();
        writeln!(output, "{kind} {}, align {}{debug}", self.data(&variable.data), symbol.alignment)
    }

    fn data(&self, data: &ir::Data) -> String {
        let bytes = |bytes: &[u8]| (format!("[{} x i8]", bytes.len()), format!("c{}", quoted(bytes)));
        let (mut pieces, mut end): (Vec<(String, String)>, usize) = (Vec::new(), 0);
        for relocation in &data.relocations {
            let (Referent::Symbol(target), offset) = (relocation.target, relocation.offset as usize) else { continue };
            pieces.extend((end < offset).then(|| bytes(&data.bytes[end..offset])));
            pieces.push(("ptr".into(), self.address(target, relocation.addend)));
            end = offset + 8;
        }
        let (mut rest, mut zeros) = (data.bytes[end..].to_vec(), data.size - data.bytes.len() as u64);
        // A string keeps its terminator.
        if zeros == 1 {
            rest.push(0);
            zeros = 0;
        }
        pieces.extend((!rest.is_empty()).then(|| bytes(&rest)));
        pieces.extend((zeros > 0).then(|| (format!("[{zeros} x i8]"), "zeroinitializer".into())));
        let values = joined(pieces.iter().map(|(ty, value)| format!("{ty} {value}")));
        if pieces.len() == 1 {
            values
        } else {
            format!("<{{ {} }}> <{{ {values} }}>", joined(pieces.into_iter().map(|piece| piece.0)))
        }
    }

    /// Each attribute is followed by a space.
    fn attributes(&self, parameter: &Parameter) -> String {
        let mut text: String = (parameter.flags.iter())
            .map(|flag| match flag {
                ParameterFlags::ZERO_EXTEND => "zeroext ".into(),
                ParameterFlags::SIGN_EXTEND => "signext ".into(),
                ParameterFlags::STRUCT_RETURN => format!("sret({}) ", self.type_name(parameter.pointee)),
                ParameterFlags::BY_VALUE => format!("byval({}) ", self.type_name(parameter.pointee)),
                ParameterFlags::NEST => "nest ".into(),
                ParameterFlags::SWIFT_SELF => "swiftself ".into(),
                _ => "swiftasync ".into(),
            })
            .collect();
        match parameter.stack_alignment.map(|logarithm| 1u64 << logarithm) {
            Some(bytes) if parameter.flags.contains(ParameterFlags::BY_VALUE) => text += &format!("align {bytes} "),
            Some(bytes) => text += &format!("alignstack({bytes}) "),
            None => {}
        }
        text
    }

    fn parameter(&self, parameter: &Parameter, value: &str) -> String {
        format!("{} {}{value}", self.type_name(parameter.ty), self.attributes(parameter)).trim_end().into()
    }

    fn result(&self, number: ConventionNumber, result: &Parameter) -> String {
        format!("{}{}{}", convention(number), self.attributes(result), self.type_name(result.ty))
    }

    fn header(&self, id: SymbolId, signature: &ir::Signature, values: &[ir::Value]) -> String {
        let name = |index: usize| values.get(index).map(|value| format!("%v{}", value.0)).unwrap_or_default();
        let parameters =
            signature.parameters.iter().enumerate().map(|(index, parameter)| self.parameter(parameter, &name(index)));
        let parameters = joined(parameters.chain(signature.variadic.then(|| "...".into())));
        format!(
            "{}{} {}({parameters})",
            self.linkage(id),
            self.result(signature.convention, &signature.result),
            self.name(id)
        )
    }
}
