//! Attributes of functions, calls and parameters, and calling conventions.
//!
//! An attribute either goes into the IR, says nothing that a back end must obey, or is refused by name.

use std::sync::Arc;

use super::lexer::Lexer;
use super::parser::Parser;
use crate::error::{Error, Position, Result};
use crate::ir::{Attributes, ConventionNumber, FunctionFlags, Parameter, ParameterFlags, PointerFacts, Type};
use crate::options::FramePointer;

/// The attributes of a group, or all those of a function or call.
#[derive(Clone, Default)]
pub struct AttributeSet {
    pub attributes: Attributes,
    /// The flags that it sets or expressly clears, which override the module's.
    pub stated: FunctionFlags,
    pub alignment: Option<u64>,
    /// An attribute that we cannot honour in a function that we compile.
    pub refused: Option<Position>,
}

/// Prefixes of string attributes that change the code in ways that the IR cannot carry.
const REFUSED: &[&str] = &[
    "aarch64_",
    "branch-protection-pauth-lr",
    "bss-section",
    "data-section",
    "fentry-call",
    "function-instrument",
    "guarded-control-stack",
    "implicit-section-name",
    "indirect-tls-seg-refs",
    "instrument-function-",
    "interrupt",
    "no_callee_saved_registers",
    "no_caller_saved_registers",
    "patchable-function",
    "ptrauth-",
    "relro-section",
    "rodata-section",
    "use-soft-float",
    "xray-instruction-threshold",
    "zero-call-used-regs",
];

impl AttributeSet {
    fn merge(&mut self, other: &AttributeSet) {
        let (mine, theirs) = (&mut self.attributes, &other.attributes);
        mine.flags |= theirs.flags;
        if theirs.frame_pointer != FramePointer::None {
            mine.frame_pointer = theirs.frame_pointer;
        }
        mine.stack_alignment = mine.stack_alignment.max(theirs.stack_alignment);
        mine.probe_interval = theirs.probe_interval.or(mine.probe_interval);
        mine.protected_buffer_size = theirs.protected_buffer_size.or(mine.protected_buffer_size);
        mine.cpu = theirs.cpu.clone().or(mine.cpu.take());
        mine.features = theirs.features.clone().or(mine.features.take());
        self.stated |= other.stated;
        self.alignment = other.alignment.or(self.alignment);
        self.refused = self.refused.or(other.refused);
    }

    fn state(&mut self, flags: FunctionFlags, value: bool) {
        self.stated |= flags;
        self.attributes.flags.set(flags, value);
    }

    fn add_string(&mut self, position: Position, key: &[u8], value: &[u8]) -> Result<()> {
        let text = || String::from_utf8_lossy(value);
        let invalid = || Error::at(position, "this attribute does not take that value");
        let is_on = !matches!(value, b"false" | b"0" | b"none" | b"skip" | b"xray-never");
        match key {
            b"frame-pointer" => {
                self.attributes.frame_pointer = match value {
                    b"all" => FramePointer::All,
                    b"non-leaf" | b"non-leaf-no-reserve" | b"reserved" => FramePointer::NonLeaf,
                    b"none" => FramePointer::None,
                    _ => return Err(invalid()),
                }
            }
            b"target-cpu" => self.attributes.cpu = Some(Arc::from(text())),
            b"target-features" => self.attributes.features = Some(Arc::from(text())),
            b"stack-probe-size" => self.attributes.probe_interval = Some(text().parse().map_err(|_| invalid())?),
            b"stack-protector-buffer-size" => {
                self.attributes.protected_buffer_size = Some(text().parse().map_err(|_| invalid())?);
            }
            // A named probe function does what inline probes do.
            b"probe-stack" => self.state(FunctionFlags::PROBE_STACK, true),
            b"no-builtins" => self.state(FunctionFlags::NO_BUILTIN, is_on),
            _ if key.starts_with(b"no-builtin-") => self.state(FunctionFlags::SOME_NO_BUILTIN, true),
            b"no-jump-tables" => self.state(FunctionFlags::NO_JUMP_TABLES, is_on),
            b"disable-tail-calls" => self.state(FunctionFlags::NO_TAIL_CALLS, is_on),
            b"stackrealign" => self.state(FunctionFlags::REALIGN_STACK, is_on),
            b"split-stack" => self.state(FunctionFlags::SPLIT_STACK, is_on),
            b"nosplit" => self.state(FunctionFlags::NO_SPLIT, is_on),
            b"branch-target-enforcement" => self.state(FunctionFlags::BRANCH_TARGETS, is_on),
            b"sign-return-address" => {
                self.state(FunctionFlags::SIGN_RETURN_ADDRESS, is_on);
                self.state(FunctionFlags::SIGN_LEAF_RETURN_ADDRESS, value == b"all");
            }
            b"sign-return-address-key" => self.state(FunctionFlags::SIGN_WITH_B_KEY, value == b"b_key"),
            _ if is_on && REFUSED.iter().any(|prefix| key.starts_with(prefix.as_bytes())) => {
                self.refused = Some(position);
            }
            _ => {}
        }
        Ok(())
    }
}

#[rustfmt::skip]
fn is_function_hint(word: &[u8]) -> bool {
    matches!(word,
        b"allockind" | b"allocsize" |  b"coro_elide_safe" | b"coro_only_destroy_when_complete" | b"denormal_fpenv"
        | b"disable_sanitizer_instrumentation" | b"hot" |  b"jumptable"  | b"nocallback" | b"nocreateundeforpoison"
        | b"nodivergencesource" |  b"nofree" |  b"nomerge" | b"nooutline" | b"noprofile"
        | b"norecurse" | b"nosanitize_bounds" | b"nosanitize_coverage" | b"nosync" |  b"optdebug" | b"optforfuzzing" | b"presplitcoroutine" | b"sanitize_address"
        | b"sanitize_alloc_token" | b"sanitize_hwaddress" | b"sanitize_memory" | b"sanitize_numerical_stability"
        | b"sanitize_realtime" | b"sanitize_realtime_blocking" | b"sanitize_thread" | b"sanitize_type"
        | b"skipprofile" | b"speculatable" | b"uwtable" | b"vscale_range")
}

#[rustfmt::skip]
fn is_parameter_hint(word: &[u8]) -> bool {
    matches!(word,
        b"allocalign" | b"allocptr" | b"byref" |  b"dead_on_return" | b"dead_on_unwind"
        | b"dereferenceable_or_null" | b"immarg" | b"initializes" | b"inreg" |  b"noext" | b"nofpclass" | b"nofree" | b"noundef" | b"range" | b"returned" | b"writable" | b"writeonly")
}

fn function_flag(word: &[u8]) -> Option<FunctionFlags> {
    Some(match word {
        b"nounwind" => FunctionFlags::NO_UNWIND,
        b"noreturn" => FunctionFlags::NO_RETURN,
        b"returns_twice" => FunctionFlags::RETURNS_TWICE,
        b"cold" => FunctionFlags::COLD,
        b"optnone" => FunctionFlags::OPTIMIZE_NONE,
        b"optsize" | b"minsize" => FunctionFlags::OPTIMIZE_SIZE,
        b"noredzone" => FunctionFlags::NO_RED_ZONE,
        b"naked" => FunctionFlags::NAKED,
        b"nonlazybind" => FunctionFlags::NON_LAZY_BIND,
        b"nobuiltin" => FunctionFlags::NO_BUILTIN,
        b"noimplicitfloat" => FunctionFlags::NO_IMPLICIT_FLOAT,
        b"ssp" => FunctionFlags::PROTECT_STACK,
        b"sspstrong" => FunctionFlags::PROTECT_STACK_STRONG,
        b"sspreq" => FunctionFlags::PROTECT_STACK_ALWAYS,
        b"nocf_check" => FunctionFlags::NO_CONTROL_FLOW_CHECK,
        b"noinline" => FunctionFlags::NO_INLINE,
        b"alwaysinline" => FunctionFlags::ALWAYS_INLINE,
        b"inlinehint" => FunctionFlags::INLINE_HINT,
        b"noduplicate" | b"convergent" => FunctionFlags::NO_DUPLICATE,
        b"strictfp" => FunctionFlags::STRICT_FLOAT,
        b"willreturn" => FunctionFlags::WILL_RETURN,
        b"mustprogress" => FunctionFlags::MUST_PROGRESS,
        b"readnone" => FunctionFlags::NO_READ | FunctionFlags::NO_WRITE,
        b"readonly" => FunctionFlags::NO_WRITE,
        b"writeonly" => FunctionFlags::NO_READ,
        b"argmemonly" | b"inaccessiblememonly" | b"inaccessiblemem_or_argmemonly" => FunctionFlags::ARGUMENT_MEMORY,
        b"null_pointer_is_valid" => FunctionFlags::NULL_IS_VALID,
        b"builtin" => FunctionFlags::BUILTIN,
        _ => return is_function_hint(word).then_some(FunctionFlags::empty()),
    })
}

impl Lexer<'_> {
    /// The number after `align` or `alignstack`, in any of its spellings.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<u64> {
        let is_enclosed = !self.peek().is_ascii_digit() && !self.eat(b'=') && self.eat(b'(');
        let (position, alignment) = (self.position(), self.unsigned()?);
        if !alignment.is_power_of_two() || alignment > 1 << 32 {
            return Err(Error::at(position, "an alignment must be a power of two, and at most 2^32"));
        }
        if is_enclosed {
            self.expect(b')')?;
        }
        Ok(alignment)
    }

    fn stack_alignment(&mut self) -> Result<u64> {
        match (self.position(), self.alignment()?) {
            (position, 257..) => Err(Error::at(position, "`alignstack` is at most 256")),
            (_, alignment) => Ok(alignment),
        }
    }

    pub(super) fn attribute_group(&mut self) -> Result<AttributeSet> {
        let mut set = AttributeSet::default();
        self.expect(b'{')?;
        while self.function_attribute(&mut set)? {}
        if self.eat(b'}') { Ok(set) } else { Err(self.expected("a function attribute or `}`")) }
    }

    /// Adds the attribute that is here, if one is.
    fn function_attribute(&mut self, set: &mut AttributeSet) -> Result<bool> {
        let position = self.position();
        if self.peek() == b'"' {
            let key = self.string()?;
            let value = if self.eat(b'=') { self.string()? } else { Default::default() };
            return set.add_string(position, &key, &value).map(|()| true);
        }
        let word = self.word();
        match word {
            b"align" => set.alignment = Some(self.alignment()?),
            b"memory" => set.attributes.flags |= self.memory_effects()?,
            b"alignstack" => set.attributes.stack_alignment = self.stack_alignment()? as u32,
            b"safestack"
            | b"shadowcallstack"
            | b"speculative_load_hardening"
            | b"fn_ret_thunk_extern"
            | b"sanitize_memtag"
            | b"hybrid_patchable" => set.refused = Some(position),
            _ => {
                let Some(flag) = function_flag(word) else {
                    self.at = position as usize;
                    return Ok(false);
                };
                set.attributes.flags |= flag;
                self.skip_optional_parentheses()?;
            }
        }
        Ok(true)
    }
}

impl<'a> Parser<'a> {
    /// The group that `#N` names, if that is here.
    #[inline]
    pub(super) fn group_reference(&mut self) -> Result<Option<&'a AttributeSet>> {
        if self.peek() != b'#' || !self.peek_second().is_ascii_digit() {
            return Ok(None);
        }
        let (position, number) = (self.position(), self.number_after_sigil()?);
        self.source.attribute_groups.get(number).map(Some).ok_or_else(|| self.token_error(position, "is not defined"))
    }

    /// Adds the attribute or group that is here, if one is.
    pub(super) fn attribute_or_group(&mut self, set: &mut AttributeSet) -> Result<bool> {
        match self.group_reference()? {
            Some(group) => set.merge(group),
            None => return self.lexer.function_attribute(set),
        }
        Ok(true)
    }

    /// The flags among a call's attributes.
    #[inline]
    pub(super) fn call_attributes(&mut self) -> Result<FunctionFlags> {
        let mut flags = FunctionFlags::empty();
        while let Some(group) = self.group_reference()? {
            flags |= group.attributes.flags;
        }
        // What follows is nearly always the next instruction.
        if !matches!((self.peek(), self.peek_second()), (b'%' | b',', _) | (b'b', b'r') | (b's', b't'))
            || self.is_at_word("strictfp")
        {
            let mut set = AttributeSet::default();
            while self.attribute_or_group(&mut set)? {}
            flags |= set.attributes.flags;
        }
        Ok(flags)
    }

    /// Reads the attributes of a parameter or result, and returns its `align`, or 1.
    #[inline(always)]
    pub(super) fn parameter_attributes(&mut self, parameter: &mut Parameter) -> Result<u64> {
        self.eat_word("noundef");
        if self.eat_word("nonnull") {
            parameter.facts |= PointerFacts::NON_NULL;
        }
        if self.peek().is_ascii_lowercase() || self.peek() == b'"' {
            self.more_parameter_attributes(parameter)
        } else {
            Ok(1)
        }
    }

    fn more_parameter_attributes(&mut self, parameter: &mut Parameter) -> Result<u64> {
        let mut alignment = None;
        while self.peek().is_ascii_lowercase() || self.peek() == b'"' {
            let position = self.position();
            if self.eat_word("align") {
                alignment = Some(self.alignment()?);
                continue;
            }
            match self.word() {
                b"" => {
                    self.raw_string()?;
                    if self.eat(b'=') {
                        self.raw_string()?;
                    }
                }
                b"zeroext" => parameter.flags |= ParameterFlags::ZERO_EXTEND,
                b"signext" => parameter.flags |= ParameterFlags::SIGN_EXTEND,
                b"noalias" => parameter.facts |= PointerFacts::NO_ALIAS,
                b"nonnull" => parameter.facts |= PointerFacts::NON_NULL,
                b"nocapture" => parameter.facts |= PointerFacts::NO_CAPTURE,
                b"readonly" | b"readnone" => parameter.facts |= PointerFacts::READ_ONLY,
                b"captures" if self.eat_word("(none)") => parameter.facts |= PointerFacts::NO_CAPTURE,
                b"captures" => self.skip_optional_parentheses()?,
                b"dereferenceable" => {
                    self.expect(b'(')?;
                    parameter.dereferenceable = self.unsigned()?.try_into().unwrap_or(u16::MAX);
                    self.expect(b')')?;
                }
                b"nest" => parameter.flags |= ParameterFlags::NEST,
                b"swiftself" => parameter.flags |= ParameterFlags::SWIFT_SELF,
                b"swifterror" => parameter.flags |= ParameterFlags::SWIFT_ERROR,
                b"swiftasync" => parameter.flags |= ParameterFlags::SWIFT_ASYNC,
                b"alignstack" => parameter.stack_alignment = Some(self.stack_alignment()?.trailing_zeros() as u8),
                b"sret" => {
                    parameter.flags |= ParameterFlags::STRUCT_RETURN;
                    self.skip_optional_parentheses()?;
                }
                word @ (b"byval" | b"elementtype") => {
                    self.expect(b'(')?;
                    let is_by_value = word == b"byval";
                    parameter.pointee = if is_by_value { self.sized_type()? } else { self.any_type()? };
                    parameter.flags.extend(is_by_value.then_some(ParameterFlags::BY_VALUE));
                    self.expect(b')')?;
                }
                b"inalloca" | b"preallocated" => return Err(self.unsupported(position)),
                word if is_parameter_hint(word) => self.skip_optional_parentheses()?,
                _ => {
                    self.at = position as usize;
                    break;
                }
            }
        }
        if parameter.flags.contains(ParameterFlags::BY_VALUE) && parameter.stack_alignment.is_none() {
            parameter.stack_alignment = alignment.map(|alignment| alignment.trailing_zeros() as u8);
        }
        Ok(alignment.unwrap_or(1))
    }

    pub(super) fn convention(&mut self) -> Result<ConventionNumber> {
        let word = self.peek_word();
        if matches!(word, [b'c', b'c'] | [b'c', b'c', b'0'..=b'9', ..]) {
            self.advance(2);
            return self.unsigned32().map(ConventionNumber);
        }
        if !word.ends_with(b"cc") && !word.starts_with(b"aarch64_") {
            return Ok(ConventionNumber::C);
        }
        let Some(&(_, number)) = ConventionNumber::KEYWORDS.iter().find(|entry| entry.0.as_bytes() == word) else {
            return Err(self.token_error(self.position(), "is not a supported calling convention"));
        };
        self.advance(word.len());
        Ok(ConventionNumber(number))
    }

    /// A parameter in a function's header, up to its name.
    pub(super) fn parameter(&mut self) -> Result<Parameter> {
        let position = self.position();
        let mut parameter = Parameter::new(self.any_type()?);
        if parameter.ty == Type::VOID {
            return Err(Error::at(position, "a parameter cannot be `void`"));
        }
        self.parameter_attributes(&mut parameter)?;
        Ok(parameter)
    }
}
