//! Terminators, and the values that their edges pass.

use super::function::{Body, Incoming, value_name};
use super::joined;
use crate::ir::{Block, Edge, Opcode, Type, Value};

fn label(block: Block) -> String {
    format!("label %b{}", block.0)
}

impl Body<'_, '_> {
    pub(super) fn terminator(&mut self, value: Value) {
        let (function, block) = (self.function, self.block);
        let (operands, edges) = (function.operands(value), function.edges(block));
        let text = match (function[value].opcode, operands) {
            (Opcode::Branch, &[condition]) if edges[0].target == edges[1].target => {
                return self.branch_twice(condition, edges);
            }
            (Opcode::Branch, &[condition]) => {
                let labels = self.labels(&[0, 1]);
                format!("br {}, {}{}", self.typed(condition), joined(labels), self.weights(&[0, 1]))
            }
            (Opcode::Switch, &[selector]) => {
                let ty = super::operand::as_integer(self.type_of(selector));
                let cases =
                    function.cases(value).iter().map(|case| (self.typed_as(case.value, ty), case.edge)).collect();
                self.switch(selector, 0, cases)
            }
            (Opcode::JumpTable, &[index]) => {
                let entries = function.table_entries(value);
                let cases = entries.iter().enumerate().skip(1).map(|(index, &edge)| (format!("i64 {index}"), edge));
                self.switch(index, entries[0], cases.collect())
            }
            (Opcode::IndirectBranch, &[address]) => {
                let labels = self.labels(&(0..edges.len() as u32).collect::<Vec<u32>>());
                format!("indirectbr {}, [{}]", self.pointer(address), joined(labels))
            }
            (Opcode::Invoke, _) => self.invoke(value, edges),
            (Opcode::Return, &[result]) => {
                let ty = self.printer.module.functions[function.id].signature.result.ty;
                format!("ret {}", self.typed_as(result, ty))
            }
            (Opcode::Return, _) => "ret void".into(),
            (Opcode::Resume, &[exception]) => format!("resume {}", self.typed(exception)),
            (Opcode::Jump, _) => format!("br {}", joined(self.labels(&[0]))),
            _ => "unreachable".into(),
        };
        self.line(&text);
    }

    fn arguments(&mut self, edge: &Edge) -> Vec<String> {
        let function = self.function;
        let pairs = function.edge_arguments(edge).iter().zip(function.parameters(edge.target));
        pairs.map(|(&argument, &parameter)| self.operand(argument, function[parameter].ty)).collect()
    }

    /// Names these edges of the block. A phi needs an entry for each mention.
    fn labels(&mut self, mentions: &[u32]) -> Vec<String> {
        let edges = self.function.edges(self.block);
        let arguments: Vec<Vec<String>> = edges.iter().map(|edge| self.arguments(edge)).collect();
        let mention = |&index: &u32| {
            let (target, from) = (edges[index as usize].target, format!("%b{}", self.block.0));
            self.blocks[target].incoming.push(Incoming { from, arguments: arguments[index as usize].clone() });
            label(target)
        };
        mentions.iter().map(mention).collect()
    }

    /// A phi cannot tell two edges from one block apart, so the second goes through a block of its own.
    fn branch_twice(&mut self, condition: Value, edges: &[Edge]) {
        let (target, detour) = (edges[1].target, format!("b{}.false", self.block.0));
        let arguments = self.arguments(&edges[1]);
        self.blocks[target].incoming.push(Incoming { from: format!("%{detour}"), arguments });
        let (first, condition) = (joined(self.labels(&[0])), self.typed(condition));
        let weights = self.weights(&[0, 1]);
        self.line(&format!("br {condition}, {first}, label %{detour}{weights}"));
        self.raw_line(&format!("{detour}:"));
        self.line(&format!("br {}", label(target)));
    }

    fn switch(&mut self, selector: Value, default: u32, cases: Vec<(String, u32)>) -> String {
        let mentions: Vec<u32> = [default].into_iter().chain(cases.iter().map(|case| case.1)).collect();
        let labels = self.labels(&mentions);
        let cases: String =
            cases.iter().zip(&labels[1..]).map(|(case, label)| format!("    {}, {label}\n", case.0)).collect();
        format!("switch {}, {} [\n{cases}  ]{}", self.integer(selector), labels[0], self.weights(&mentions))
    }

    /// An edge's whole weight goes to its first mention.
    fn weights(&mut self, mentions: &[u32]) -> String {
        let mut weights: Vec<u32> = self.function.edges(self.block).iter().map(|edge| edge.weight).collect();
        if weights.iter().all(|&weight| weight == 0) {
            return String::new();
        }
        let weights =
            joined(mentions.iter().map(|&edge| format!("i32 {}", std::mem::take(&mut weights[edge as usize]))));
        format!(", !prof {}", self.printer.metadata.intern(format!("!{{!\"branch_weights\", {weights}}}")))
    }

    fn invoke(&mut self, value: Value, edges: &[Edge]) -> String {
        let function = self.function;
        let gives_result =
            |&&next: &&Value| function[next].opcode == Opcode::InvokeResult && function[next].ty != Type::VOID;
        let result = function.instructions(edges[0].target).iter().find(gives_result);
        let name = result.map(|&result| format!("{} = ", value_name(result))).unwrap_or_default();
        format!(
            "{name}invoke {} to {} unwind {}",
            self.call_site(value),
            label(edges[0].target),
            label(edges[1].target)
        )
    }
}
