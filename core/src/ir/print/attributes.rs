//! The attributes of functions, calls and parameters.

use super::{Printer, quoted, word_if, words};
use crate::ir::{
    Attributes, CallFlags, ConventionNumber, FunctionFlags, Kind, Parameter, ParameterFlags, PointerFacts, Request,
    Type,
};
use crate::options::FramePointer;

const FUNCTION_FLAGS: &[(FunctionFlags, &str)] = &[
    (FunctionFlags::NO_UNWIND, "nounwind"),
    (FunctionFlags::NO_RETURN, "noreturn"),
    (FunctionFlags::RETURNS_TWICE, "returns_twice"),
    (FunctionFlags::COLD, "cold"),
    (FunctionFlags::OPTIMIZE_NONE, "optnone"),
    (FunctionFlags::OPTIMIZE_SIZE, "optsize"),
    (FunctionFlags::NO_RED_ZONE, "noredzone"),
    (FunctionFlags::NAKED, "naked"),
    (FunctionFlags::NON_LAZY_BIND, "nonlazybind"),
    (FunctionFlags::NO_BUILTIN, "nobuiltin \"no-builtins\""),
    (FunctionFlags::UNGUARDED, "\"guard_nocf\""),
    (FunctionFlags::NO_JUMP_TABLES, "\"no-jump-tables\"=\"true\""),
    (FunctionFlags::NO_TAIL_CALLS, "\"disable-tail-calls\"=\"true\""),
    (FunctionFlags::REALIGN_STACK, "\"stackrealign\""),
    (FunctionFlags::NO_IMPLICIT_FLOAT, "noimplicitfloat"),
    (FunctionFlags::PROTECT_STACK, "ssp"),
    (FunctionFlags::PROTECT_STACK_STRONG, "sspstrong"),
    (FunctionFlags::PROTECT_STACK_ALWAYS, "sspreq"),
    (FunctionFlags::PROBE_STACK, "\"probe-stack\"=\"inline-asm\""),
    (FunctionFlags::NO_CONTROL_FLOW_CHECK, "nocf_check"),
    (FunctionFlags::BRANCH_TARGETS, "\"branch-target-enforcement\""),
    (FunctionFlags::SIGN_RETURN_ADDRESS, "\"sign-return-address\"=\"non-leaf\""),
    (FunctionFlags::SIGN_LEAF_RETURN_ADDRESS, "\"sign-return-address\"=\"all\""),
    (FunctionFlags::SIGN_WITH_B_KEY, "\"sign-return-address-key\"=\"b_key\""),
    (FunctionFlags::SPLIT_STACK, "\"split-stack\""),
    (FunctionFlags::NO_SPLIT, "\"nosplit\""),
    (FunctionFlags::ENTRY_CALL, "\"fentry-call\"=\"true\""),
    (FunctionFlags::RETURN_THUNK, "fn_ret_thunk_extern"),
    (FunctionFlags::SHADOW_CALL_STACK, "shadowcallstack"),
    (FunctionFlags::UNCALLABLE, "\"no_callee_saved_registers\""),
    (FunctionFlags::NO_INLINE, "noinline"),
    (FunctionFlags::ALWAYS_INLINE, "alwaysinline"),
    (FunctionFlags::INLINE_HINT, "inlinehint"),
    (FunctionFlags::NO_DUPLICATE, "noduplicate"),
    (FunctionFlags::STRICT_FLOAT, "strictfp"),
    (FunctionFlags::WILL_RETURN, "willreturn"),
    (FunctionFlags::MUST_PROGRESS, "mustprogress"),
    (FunctionFlags::NULL_IS_VALID, "null_pointer_is_valid"),
    // Which one is not kept.
    (FunctionFlags::SOME_NO_BUILTIN, "\"no-builtin-some\""),
];

const CALL_FLAGS: &[(CallFlags, &str)] = &[
    (CallFlags::NO_RETURN, "noreturn"),
    (CallFlags::NO_UNWIND, "nounwind"),
    (CallFlags::RETURNS_TWICE, "returns_twice"),
    (CallFlags::COLD, "cold"),
    (CallFlags::UNGUARDED, "\"guard_nocf\""),
    (CallFlags::NO_BUILTIN, "nobuiltin"),
    (CallFlags::NO_INLINE, "noinline"),
    (CallFlags::ALWAYS_INLINE, "alwaysinline"),
    (CallFlags::WILL_RETURN, "willreturn"),
    (CallFlags::BUILTIN, "builtin"),
    (CallFlags::NO_DUPLICATE, "noduplicate"),
];

/// Those that take no type.
const PARAMETER_FLAGS: &[(ParameterFlags, &str)] = &[
    (ParameterFlags::ZERO_EXTEND, "zeroext"),
    (ParameterFlags::SIGN_EXTEND, "signext"),
    (ParameterFlags::NEST, "nest"),
    (ParameterFlags::SWIFT_SELF, "swiftself"),
    (ParameterFlags::SWIFT_ERROR, "swifterror"),
    (ParameterFlags::SWIFT_ASYNC, "swiftasync"),
];

const POINTER_FACTS: &[(PointerFacts, &str)] = &[
    (PointerFacts::NO_ALIAS, "noalias"),
    (PointerFacts::NON_NULL, "nonnull"),
    (PointerFacts::NO_CAPTURE, "nocapture"),
    (PointerFacts::READ_ONLY, "readonly"),
];

fn spell<F: bitflags::Flags + Copy>(flags: F, table: &[(F, &str)]) -> String {
    words(table.iter().filter(|(flag, _)| flags.contains(*flag)).map(|(_, word)| word))
}

pub(super) fn function_flags(mut flags: FunctionFlags) -> String {
    if flags.contains(FunctionFlags::SIGN_LEAF_RETURN_ADDRESS) {
        flags -= FunctionFlags::SIGN_RETURN_ADDRESS;
    }
    if flags.contains(FunctionFlags::OPTIMIZE_NONE) {
        flags = (flags - FunctionFlags::OPTIMIZE_SIZE - FunctionFlags::ALWAYS_INLINE) | FunctionFlags::NO_INLINE;
    }
    words([spell(flags, FUNCTION_FLAGS), memory(CallFlags::implied_by(flags)), cleared_registers(flags)])
}

fn cleared_registers(flags: FunctionFlags) -> String {
    if !flags.contains(FunctionFlags::CLEAR_REGISTERS) {
        return String::new();
    }
    let part = |flag: FunctionFlags, word: &'static str| if flags.contains(flag) { word } else { "" };
    let which = if flags.contains(FunctionFlags::CLEAR_ONLY_USED) { "used" } else { "all" };
    let (class, role) =
        (part(FunctionFlags::CLEAR_ONLY_INTEGERS, "-gpr"), part(FunctionFlags::CLEAR_ONLY_ARGUMENTS, "-arg"));
    format!("\"zero-call-used-regs\"=\"{which}{class}{role}\"")
}

fn memory(flags: CallFlags) -> String {
    let access = match (flags.contains(CallFlags::NO_READ), flags.contains(CallFlags::NO_WRITE)) {
        (true, true) => return "memory(none)".into(),
        (true, false) => "write",
        (false, true) => "read",
        (false, false) => "readwrite",
    };
    match flags.contains(CallFlags::ARGUMENT_MEMORY) {
        true => format!("memory(argmem: {access}, inaccessiblemem: {access})"),
        false if access == "readwrite" => String::new(),
        false => format!("memory({access})"),
    }
}

pub(super) fn call_flags(mut flags: CallFlags) -> String {
    if flags.contains(CallFlags::NO_INLINE) {
        flags -= CallFlags::ALWAYS_INLINE;
    }
    words([spell(flags, CALL_FLAGS), memory(flags)])
}

pub(super) fn convention(number: ConventionNumber) -> String {
    match number.0 {
        0 => String::new(),
        // LLVM 19 has dropped this one's keyword.
        12 => "cc 12".into(),
        _ => number.to_string(),
    }
}

impl Printer<'_> {
    pub(super) fn function_attributes(&self, attributes: &Attributes) -> String {
        let (module, lacks) = (&self.module.flags, |flag: FunctionFlags| !attributes.flags.contains(flag));
        let pair = |key: &str, value: &str| format!("\"{key}\"={}", quoted(value));
        // Every function gets an unwind table from us.
        let mut all: Vec<String> = vec!["uwtable".into(), function_flags(attributes.flags)];
        if module.branch_targets && lacks(FunctionFlags::BRANCH_TARGETS) {
            all.push(pair("branch-target-enforcement", "false"));
        }
        if module.sign_return_address && lacks(FunctionFlags::SIGN_RETURN_ADDRESS) {
            all.push(pair("sign-return-address", "none"));
        }
        match attributes.frame_pointer {
            FramePointer::All => all.push(pair("frame-pointer", "all")),
            FramePointer::NonLeaf => all.push(pair("frame-pointer", "non-leaf")),
            FramePointer::None => {}
        }
        if attributes.stack_alignment != 0 {
            all.push(format!("alignstack({})", attributes.stack_alignment));
        }
        all.extend(attributes.probe_interval.map(|bytes| pair("stack-probe-size", &bytes.to_string())));
        all.extend(
            attributes.protected_buffer_size.map(|bytes| pair("stack-protector-buffer-size", &bytes.to_string())),
        );
        // The calls to these hooks are in the body by now.
        let open = attributes
            .requests
            .iter()
            .filter(|(request, _)| !matches!(request, Request::EntryHook | Request::ExitHook));
        all.extend(open.map(|(request, value)| pair(request.name(), value)));
        all.extend(attributes.cpu.as_deref().map(|cpu| pair("target-cpu", cpu)));
        all.extend(attributes.features.as_deref().map(|features| pair("target-features", features)));
        words(all)
    }

    fn parameter_attributes(&mut self, parameter: &Parameter) -> String {
        let is_by_value = parameter.flags.contains(ParameterFlags::BY_VALUE);
        let is_result = parameter.flags.contains(ParameterFlags::STRUCT_RETURN);
        let has_pointee = !matches!(parameter.pointee, Type::VOID | Type::OPAQUE);
        let pointee = if has_pointee { self.type_name(parameter.pointee) } else { "[0 x i8]".into() };
        let mut all = vec![spell(parameter.flags, PARAMETER_FLAGS)];
        if parameter.ty.kind() == Kind::Pointer && !parameter.ty.is_vector() {
            all.push(spell(parameter.facts, POINTER_FACTS));
            all.extend(
                (parameter.dereferenceable != 0).then(|| format!("dereferenceable({})", parameter.dereferenceable)),
            );
        }
        let is_element = parameter.pointee != Type::VOID && !is_by_value && !is_result;
        let takers = [word_if(is_by_value, "byval"), word_if(is_result, "sret"), word_if(is_element, "elementtype")];
        all.extend(takers.iter().filter(|word| !word.is_empty()).map(|word| format!("{word}({pointee})")));
        match parameter.stack_alignment.map(|logarithm| 1u64 << logarithm) {
            Some(bytes) if is_by_value => all.push(format!("align {bytes}")),
            Some(bytes) => all.push(format!("alignstack({bytes})")),
            None => {}
        }
        words(all)
    }

    /// A parameter or argument; `value` may be empty.
    pub(super) fn parameter(&mut self, parameter: &Parameter, value: &str) -> String {
        words([&self.type_name(parameter.ty), &self.parameter_attributes(parameter), value])
    }

    pub(super) fn result(&mut self, number: ConventionNumber, result: &Parameter) -> String {
        words([convention(number), self.parameter_attributes(result), self.type_name(result.ty)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_flag_has_a_spelling() {
        let spelled = FUNCTION_FLAGS.iter().fold(FunctionFlags::empty(), |all, (flag, _)| all | *flag);
        let of_memory = FunctionFlags::NO_READ | FunctionFlags::NO_WRITE | FunctionFlags::ARGUMENT_MEMORY;
        let of_clearing = FunctionFlags::CLEAR_REGISTERS
            | FunctionFlags::CLEAR_ONLY_USED
            | FunctionFlags::CLEAR_ONLY_INTEGERS
            | FunctionFlags::CLEAR_ONLY_ARGUMENTS;
        assert_eq!(FunctionFlags::all() - spelled, of_memory | of_clearing | FunctionFlags::BUILTIN);
    }
}
