//! Numbers metadata nodes as the text comes to name them, and writes the named metadata.

use rustc_hash::FxHashMap;

use super::{Printer, joined, lines, quoted};
use crate::error::Result;
use crate::ir::debug::{Location, Node, NodeId, NodeKind, Nodes};
use crate::ir::{InlinedCall, Origins, Source, Symbol, Variable};

/// A debug location, with the call of our own inlining that continues its chain.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Inlined {
    location: NodeId,
    call: InlinedCall,
    /// Something was inlined here. Two calls on one line must stay two.
    site: Option<InlinedCall>,
}

#[derive(Default)]
pub(super) struct Metadata<'m> {
    pub nodes: Option<Nodes<'m>>,
    texts: Vec<String>,
    by_text: FxHashMap<String, usize>,
    by_node: FxHashMap<NodeId, usize>,
    /// Of the function in hand.
    by_location: FxHashMap<Inlined, usize>,
    /// Numbered, and yet to be spelled. Nodes form long chains and cycles, so nothing recurses.
    pending: Vec<NodeId>,
    pending_locations: Vec<Inlined>,
}

impl Metadata<'_> {
    pub fn intern(&mut self, text: String) -> String {
        let number = self.by_text.entry(text).or_insert_with_key(|text| {
            self.texts.push(text.clone());
            self.texts.len() - 1
        });
        format!("!{number}")
    }

    pub fn kind(&self, id: NodeId) -> NodeKind {
        self.nodes.map_or(NodeKind::Other, |nodes| nodes.kind(id))
    }

    pub fn reference(&mut self, id: NodeId) -> String {
        if self.kind(id) == NodeKind::Other {
            return "null".into();
        }
        let number = self.by_node.entry(id).or_insert_with(|| {
            self.pending.push(id);
            self.texts.push(String::new());
            self.texts.len() - 1
        });
        format!("!{number}")
    }

    pub fn location(&mut self, location: NodeId, call: InlinedCall) -> String {
        self.inlined(Inlined { location, call, site: None })
    }

    fn inlined(&mut self, key: Inlined) -> String {
        let number = self.by_location.entry(key).or_insert_with(|| {
            self.pending_locations.push(key);
            self.texts.push(String::new());
            self.texts.len() - 1
        });
        format!("!{number}")
    }

    /// Spells the locations that a function has named.
    pub fn finish_function(&mut self, origins: &Origins, subprogram: NodeId) -> Result<()> {
        while let Some(key) = self.pending_locations.pop() {
            let location = match (self.nodes, key.location.get()) {
                (Some(nodes), Some(id)) => nodes.location(id)?,
                _ => Location { scope: subprogram, ..Location::default() },
            };
            let outer = match (location.inlined_at.get(), key.call.get()) {
                (Some(location), _) => Some(Inlined { location, call: key.call, site: Some(InlinedCall::NONE) }),
                (None, Some(site)) if key.location != NodeId::NONE => {
                    let Source { location, inlined_at: call, .. } = origins.inlined_calls[site];
                    Some(Inlined { location, call, site: Some(site) })
                }
                (None, _) => None,
            };
            let outer = outer.map(|outer| self.inlined(outer));
            let text = self.spell_location(&location, outer);
            self.texts[self.by_location[&key]] = if key.site.is_some() { format!("distinct {text}") } else { text };
        }
        self.by_location.clear();
        Ok(())
    }

    fn spell_pending(&mut self, nodes: Nodes) -> Result<()> {
        while let Some(id) = self.pending.pop() {
            let node = if nodes.kind(id) == NodeKind::List { Node::List(nodes.list(id)?) } else { nodes.read(id)? };
            let text = self.spell(&node);
            self.texts[self.by_node[&id]] = text;
        }
        Ok(())
    }
}

impl Printer<'_> {
    pub(super) fn subprogram(&self, function: &crate::ir::Function) -> Option<NodeId> {
        function.debug.subprogram.get().filter(|_| self.metadata.nodes.is_some())
    }

    pub(super) fn variable_attachments(&mut self, variable: &Variable) -> Vec<String> {
        let attached = variable.debug.iter().filter(|_| self.metadata.nodes.is_some());
        attached
            .copied()
            .collect::<Vec<NodeId>>()
            .into_iter()
            .map(|id| format!("!dbg {}", self.metadata.reference(id)))
            .collect()
    }

    /// What a function or variable asks of the linker.
    pub(super) fn symbol_attachments(&mut self, symbol: &Symbol) -> Vec<String> {
        let associated = symbol.associated.map(|leader| ("associated", format!("!{{ptr {}}}", self.name(leader))));
        let excluded = symbol.is_excluded.then(|| ("exclude", "!{}".into()));
        let absolute = symbol.is_absolute.then(|| ("absolute_symbol", "!{i64 -1, i64 -1}".into()));
        let all = [associated, excluded, absolute].into_iter().flatten();
        all.map(|(kind, node)| format!("!{kind} {}", self.metadata.intern(node))).collect()
    }

    pub(super) fn finish_metadata(&mut self) -> Result<String> {
        let (flags, metadata) = (self.module_flags(), &mut self.metadata);
        let flags: Vec<String> = flags.into_iter().map(|flag| metadata.intern(flag)).collect();
        let literal = |(name, value): &(String, i64)| metadata.intern(format!("!{{!{}, i32 {value}}}", quoted(name)));
        let literals: Vec<String> = self.module.flags.hipe_literals.iter().map(literal).collect();
        let mut strings = |list: &[Box<[u8]>]| -> Vec<String> {
            list.iter().map(|text| metadata.intern(format!("!{{!{}}}", quoted(text)))).collect()
        };
        let own = &self.module.flags;
        let ident = own.llvm_version.map(|version| format!("LLVM version {version}").into_bytes().into());
        let [options, libraries, command_lines, ident] =
            [&own.linker_options[..], &own.libraries, &own.command_lines, ident.as_slice()].map(&mut strings);
        let mut units: Vec<String> = Vec::new();
        if let Some(nodes) = metadata.nodes {
            units.extend(nodes.units().iter().map(|&unit| metadata.reference(unit)));
            metadata.spell_pending(nodes)?;
        }
        let named = [
            ("llvm.dbg.cu", units),
            ("llvm.module.flags", flags),
            ("hipe.literals", literals),
            ("llvm.linker.options", options),
            ("llvm.dependent-libraries", libraries),
            ("llvm.commandline", command_lines),
            ("llvm.ident", ident),
        ];
        let named = named.into_iter().filter(|(_, list)| !list.is_empty());
        let named = named.map(|(name, list)| format!("!{name} = !{{{}}}", joined(list)));
        Ok(lines(named.chain(metadata.texts.iter().enumerate().map(|(number, text)| format!("!{number} = {text}")))))
    }

    fn module_flags(&self) -> Vec<String> {
        // How a linker of modules merges each.
        const WARNING: u32 = 2;
        const GREATEST: u32 = 7;
        const LEAST: u32 = 8;
        let flags = &self.module.flags;
        let values: [(u32, &str, u32); 13] = [
            (LEAST, "guarded-control-stack", flags.guarded_stack.into()),
            (GREATEST, "indirect_branch_cs_prefix", flags.pads_thunk_branches.into()),
            (WARNING, "override-stack-alignment", flags.stack_alignment.unwrap_or(0)),
            (WARNING, "cfguard", u32::from(flags.lists_call_targets) + u32::from(flags.guards_calls)),
            (WARNING, "ehcontguard", flags.guards_continuations.into()),
            (GREATEST, "PIE Level", 2 * u32::from(flags.executable)),
            (GREATEST, "RtLibUseGOT", flags.runtime_through_got.into()),
            (LEAST, "cf-protection-branch", flags.protect_branches.into()),
            (LEAST, "cf-protection-return", flags.protect_returns.into()),
            (LEAST, "branch-target-enforcement", flags.branch_targets.into()),
            (LEAST, "sign-return-address", flags.sign_return_address.into()),
            (GREATEST, "Dwarf Version", flags.dwarf_version.unwrap_or(0).into()),
            (WARNING, "Debug Info Version", 3 * u32::from(self.metadata.nodes.is_some())),
        ];
        let set = values.into_iter().filter(|&(_, _, value)| value != 0);
        let (guard, text) = (&flags.stack_guard, |text: &String| format!("!{}", quoted(text.as_bytes())));
        let others = [
            (
                "Code Model",
                (flags.code_model != Default::default()).then(|| format!("i32 {}", flags.code_model as u32)),
            ),
            ("Large Data Threshold", flags.large_data_threshold.map(|bytes| format!("i64 {bytes}"))),
            ("stack-protector-guard", guard.kind.as_ref().map(text)),
            ("stack-protector-guard-reg", guard.register.as_ref().map(text)),
            ("stack-protector-guard-offset", guard.offset.map(|offset| format!("i32 {offset}"))),
            ("stack-protector-guard-symbol", guard.symbol.as_ref().map(text)),
        ];
        let others = others.into_iter().filter_map(|(name, value)| Some((WARNING, name, value?)));
        let all = set.map(|(merge, name, value)| (merge, name, format!("i32 {value}"))).chain(others);
        all.map(|(merge, name, value)| format!("!{{i32 {merge}, !\"{name}\", {value}}}")).collect()
    }
}
