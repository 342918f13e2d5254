//! The names and linkage of symbols, and the definitions of all but functions.

use super::attributes::function_flags;
use super::{Printer, identifier, joined, lines, quoted, word_if, words};

use crate::ir::{
    Definition, DllStorage, Initializer, Linkage, Signature, Symbol, SymbolId, ThreadLocalModel, VariableId, Visibility,
};

impl Printer<'_> {
    /// A private symbol's name does not reach the object, so it is the one to give way.
    pub(super) fn name_symbols(&mut self) {
        for (id, symbol) in self.module.symbols.declared.entries() {
            if symbol.linkage != Linkage::Private {
                self.name(id);
            }
        }
    }

    pub(super) fn name(&mut self, id: SymbolId) -> String {
        if let Some(known) = self.names.get(&id) {
            return known.clone();
        }
        let symbol = &self.module.symbols[id];
        let mut name = symbol.name.to_vec();
        while symbol.linkage == Linkage::Private && self.taken.contains(&name) {
            name.extend(format!(".{}", id.0).bytes());
        }
        if self.taken.contains(&name) || name.starts_with(b"llvm.") {
            // Another name in the text, and the same in the object.
            name.insert(0, 1);
        }
        let spelling = format!("@{}", identifier(&name));
        self.taken.insert(name);
        self.names.insert(id, spelling.clone());
        spelling
    }

    pub(super) fn address(&mut self, id: SymbolId, offset: i64) -> String {
        displaced(self.name(id), offset)
    }

    /// What follows `define` or `declare`, up to the attributes. `names` are those of the parameters.
    pub(super) fn function_header(&mut self, id: SymbolId, signature: &Signature, names: &[String]) -> String {
        let symbol = &self.module.symbols[id];
        let mut parameters: Vec<String> = Vec::new();
        for (index, parameter) in signature.parameters.iter().enumerate() {
            parameters.push(self.parameter(parameter, names.get(index).map_or("", String::as_str)));
        }
        parameters.extend(signature.variadic.then(|| "...".into()));
        words([
            linkage(symbol),
            self.result(signature.convention, &signature.result),
            format!("{}({})", self.name(id), joined(parameters)),
            word_if(symbol.has_unnamed_address, "unnamed_addr").into(),
        ])
    }

    /// The section, comdat and alignment, as far as it has them.
    pub(super) fn placement(&self, symbol: &Symbol) -> Vec<String> {
        let section = symbol.section.as_ref().map(|name| format!("section {}", quoted(name)));
        let comdat = symbol.comdat.filter(|_| symbol.is_defined());
        let comdat = comdat.map(|id| format!("comdat(${})", identifier(&self.module.comdats[id].name)));
        let alignment = (symbol.alignment != 0).then(|| format!("align {}", symbol.alignment));
        let model = symbol.code_model.map(|model| format!("code_model \"{}\"", model.name()));
        [section, model, comdat, alignment].into_iter().flatten().collect()
    }

    /// The module's own symbols, then the runtime's in an order that threads do not change.
    fn symbol_ids(&self) -> Vec<SymbolId> {
        let symbols = &self.module.symbols;
        let mut ids: Vec<SymbolId> = (0..symbols.count()).map(SymbolId::new).collect();
        ids[symbols.declared.len()..].sort_by_key(|&id| &symbols[id].name);
        ids
    }

    /// Call after the functions, whose calls give the types.
    pub(super) fn declarations(&mut self) -> String {
        let mut all: Vec<String> = Vec::new();
        for id in self.symbol_ids() {
            let symbol = &self.module.symbols[id];
            if symbol.is_function && !symbol.is_defined() {
                let called = self.signatures.remove(&id).unwrap_or_default();
                let header = self.function_header(id, &Signature { convention: symbol.convention, ..called }, &[]);
                let forbidden = self.module.forbidden_callees.get(&id);
                let forbidden = forbidden.map(|(request, text)| format!("\"{}\"={}", request.name(), quoted(&**text)));
                all.push(words([
                    "declare",
                    &header,
                    &function_flags(symbol.function_flags),
                    &forbidden.unwrap_or_default(),
                ]));
            }
        }
        lines(all)
    }

    /// Variables, aliases, and the lists that instruct the compiler.
    pub(super) fn variables(&mut self, contents: &dyn super::Contents) -> String {
        let (module, mut all) = (self.module, Vec::<String>::new());
        for id in self.symbol_ids() {
            let symbol = &module.symbols[id];
            let definition = match symbol.definition {
                _ if contents.is_unused(id) => continue,
                Definition::Function(_) => continue,
                Definition::Elsewhere if symbol.is_function => continue,
                Definition::Elsewhere => joined(
                    [vec!["global [0 x i8]".into()], self.placement(symbol), self.symbol_attachments(symbol)].concat(),
                ),
                Definition::Variable(variable) => self.variable(symbol, variable),
                Definition::Alias { target, offset, size } => {
                    let ty = if symbol.is_function { "void ()".into() } else { format!("[{size} x i8]") };
                    // A constant expression has no type before it here.
                    words([format!("alias {ty},").as_str(), word_if(offset == 0, "ptr"), &self.address(target, offset)])
                }
                Definition::IndirectFunction { resolver } => format!("ifunc void (), ptr {}", self.name(resolver)),
            };
            let is_external = !symbol.is_defined() && symbol.linkage != Linkage::Weak;
            all.push(words([
                self.name(id).as_str(),
                "=",
                word_if(is_external, "external"),
                &linkage(symbol),
                symbol.thread_local.map_or("", thread_local),
                word_if(symbol.has_unnamed_address, "unnamed_addr"),
                &definition,
            ]));
        }
        for (list, is_retained) in [("llvm.used", true), ("llvm.compiler.used", false)] {
            let is_listed = |it: &Symbol| (it.is_retained || it.has_unseen_uses) && it.is_retained == is_retained;
            let listed = module.symbols.declared.entries().filter(|(_, symbol)| is_listed(symbol));
            let names: Vec<String> = listed.map(|(id, _)| self.name(id)).collect();
            all.extend(appending(list, "ptr", names).map(|list| list + ", section \"llvm.metadata\""));
        }
        all.extend(self.initializers("llvm.global_ctors", &module.constructors));
        all.extend(self.initializers("llvm.global_dtors", &module.destructors));
        lines(all)
    }

    fn variable(&mut self, symbol: &Symbol, id: VariableId) -> String {
        let variable = &self.module.variables[id];
        let kind = if variable.is_constant { "constant" } else { "global" };
        let mut parts = vec![format!("{kind} {}", self.data(&variable.data, variable.character_size))];
        parts.extend(self.placement(symbol));
        parts.extend(self.variable_attachments(variable));
        parts.extend(self.symbol_attachments(symbol));
        joined(parts)
    }

    fn initializers(&mut self, name: &str, list: &[Initializer]) -> Option<String> {
        let entry = |initializer: &Initializer| {
            let associated = initializer.associated.map_or("null".into(), |symbol| self.name(symbol));
            let function = self.name(initializer.function);
            format!("{{ i32 {}, ptr {function}, ptr {associated} }}", initializer.priority)
        };
        appending(name, "{ i32, ptr, ptr }", list.iter().map(entry).collect())
    }
}

pub(super) fn displaced(address: String, offset: i64) -> String {
    if offset == 0 { address } else { format!("getelementptr (i8, ptr {address}, i64 {offset})") }
}

fn appending(name: &str, ty: &str, entries: Vec<String>) -> Option<String> {
    let (count, entries) = (entries.len(), joined(entries.iter().map(|entry| format!("{ty} {entry}"))));
    (count != 0).then(|| format!("@{name} = appending global [{count} x {ty}] [{entries}]"))
}

fn linkage(symbol: &Symbol) -> String {
    let linkage = match symbol.linkage {
        Linkage::Weak if !symbol.is_defined() => "extern_weak",
        _ if !symbol.is_defined() => "",
        Linkage::Private => "private",
        Linkage::Internal => "internal",
        Linkage::External => "",
        Linkage::Weak => match (symbol.is_discardable, symbol.is_odr) {
            (true, true) => "linkonce_odr",
            (true, false) => "linkonce",
            (false, true) => "weak_odr",
            (false, false) => "weak",
        },
        Linkage::Common => "common",
    };
    let visibility = match symbol.visibility {
        Visibility::Default => word_if(symbol.is_dso_local && !symbol.is_local(), "dso_local"),
        Visibility::Hidden => "hidden",
        Visibility::Protected => "protected",
    };
    let storage = match symbol.dll_storage {
        DllStorage::Neither => "",
        DllStorage::Import => "dllimport",
        DllStorage::Export => "dllexport",
    };
    words([linkage, visibility, storage])
}

fn thread_local(model: ThreadLocalModel) -> &'static str {
    match model {
        ThreadLocalModel::GeneralDynamic => "thread_local",
        ThreadLocalModel::LocalDynamic => "thread_local(localdynamic)",
        ThreadLocalModel::InitialExec => "thread_local(initialexec)",
        ThreadLocalModel::LocalExec => "thread_local(localexec)",
    }
}
