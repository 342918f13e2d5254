//! Calls, and the landing pads of those that unwind.

use super::attributes::call_flags;
use super::function::Body;
use super::{joined, quoted, word_if, words};
use crate::ir::{Call, CallFlags, Clause, Opcode, Parameter, Signature, Type, Value};

impl Body<'_, '_> {
    pub(super) fn call(&mut self, value: Value) -> String {
        let flags = self.function.calls[self.function[value].call()].flags;
        let marker = if flags.contains(CallFlags::MUST_TAIL) {
            "musttail"
        } else {
            word_if(flags.contains(CallFlags::TAIL), "tail")
        };
        let marker = if marker.is_empty() { word_if(flags.contains(CallFlags::NEVER_TAIL), "notail") } else { marker };
        words([marker, "call", &self.call_site(value)])
    }

    /// What follows `call` or `invoke`.
    pub(super) fn call_site(&mut self, value: Value) -> String {
        let function = self.function;
        let (call, operands) = (&function.calls[function[value].call()], function.operands(value));
        let described = &function.arguments[call.arguments.range()];
        let named = &described[..call.named as usize];
        let callee = self.callee(call, operands[0], named);
        let mut arguments: Vec<String> = Vec::new();
        for (parameter, &argument) in described.iter().zip(&operands[1..]) {
            let argument = self.operand(argument, parameter.ty);
            arguments.push(self.printer.parameter(parameter, &argument));
        }
        if call.forwards_unnamed() {
            arguments.push("...".into());
        }
        let mut result = self.printer.result(call.convention, &call.result);
        if call.flags.intersects(CallFlags::VARIADIC | CallFlags::STACK_MAP | CallFlags::PATCH_POINT) {
            let types = named.iter().map(|parameter| self.printer.type_name(parameter.ty));
            result += &format!(" ({})", joined(types.chain(["...".into()])));
        }
        words([result, format!("{callee}({})", joined(arguments)), call_flags(call.flags)])
    }

    fn callee(&mut self, call: &Call, callee: Value, named: &[Parameter]) -> String {
        let instruction = &self.function[self.function.resolved(callee)];
        if call.flags.contains(CallFlags::STACK_MAP) {
            return "@llvm.experimental.stackmap".into();
        } else if call.flags.contains(CallFlags::PATCH_POINT) {
            return ["@llvm.experimental.patchpoint", word_if(call.result.ty == Type::VOID, ".void")].concat();
        } else if instruction.opcode == Opcode::Assembly {
            let assembly = &self.function.assemblies[instruction.entry()];
            let strings = format!("{}, {}", quoted(&assembly.template), quoted(&assembly.constraints));
            let stack = word_if(assembly.aligns_stack, "alignstack");
            return words(["asm sideeffect", stack, word_if(assembly.intel_syntax, "inteldialect"), &strings]);
        } else if instruction.opcode == Opcode::Symbol {
            // Attributes would bind the other calls too.
            let plain = |parameter: &Parameter| Parameter::new(parameter.ty);
            self.printer.signatures.entry(instruction.symbol()).or_insert_with(|| Signature {
                convention: call.convention,
                result: plain(&call.result),
                parameters: named.iter().map(plain).collect(),
                variadic: call.flags.contains(CallFlags::VARIADIC),
            });
        }
        self.operand(callee, Type::POINTER)
    }

    /// Whoever reads the text will number the types anew. Where the code compares selectors with our numbers, the pad
    /// translates its selector back.
    pub(super) fn landing_pad(&mut self, value: Value) -> String {
        let handler = &self.function.exceptions.handlers[self.blocks[self.block].handler];
        let ty = self.printer.type_name(self.function[value].ty);
        let mut parts: Vec<String> = vec!["landingpad".into(), ty.clone(), word_if(handler.cleanup, "cleanup").into()];
        let mut caught: Vec<u32> = Vec::new();
        for clause in &handler.clauses {
            parts.push(match clause {
                &Clause::Catch(selector) => {
                    caught.push(selector);
                    format!("catch {}", self.type_info(selector))
                }
                Clause::Filter(selectors) => {
                    let types = joined(selectors.iter().map(|&selector| self.type_info(selector)));
                    let types = if selectors.is_empty() { "zeroinitializer".into() } else { format!("[{types}]") };
                    format!("filter [{} x ptr] {types}", selectors.len())
                }
            });
        }
        if caught.is_empty() || !self.numbers_selectors {
            return words(parts);
        }
        let pad = self.temporary(&words(parts));
        let theirs = self.temporary(&format!("extractvalue {ty} {pad}, 1"));
        let mut ours = theirs.clone();
        for selector in caught {
            let type_info = self.type_info(selector);
            let number = self.temporary(&format!("call i32 @llvm.eh.typeid.for({type_info})"));
            let is_it = self.temporary(&format!("icmp eq i32 {theirs}, {number}"));
            ours = self.temporary(&format!("select i1 {is_it}, i32 {selector}, i32 {ours}"));
        }
        format!("insertvalue {ty} {pad}, i32 {ours}, 1")
    }

    fn type_info(&mut self, selector: u32) -> String {
        let symbol = self.function.exceptions.type_infos[selector as usize - 1];
        format!("ptr {}", symbol.map_or("null".into(), |symbol| self.printer.name(symbol)))
    }
}
