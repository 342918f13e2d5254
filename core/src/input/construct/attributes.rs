//! What the attributes of functions, calls and parameters mean. They go by their names in the text.
//!
//! An attribute either goes into the IR, says nothing that a back end must obey, or is refused by name.

use std::sync::Arc;

use super::refusal;
use crate::error::{Error, Position, Result};
use crate::ir::{Attributes, FunctionFlags, Parameter, ParameterFlags, PointerFacts, Request, Type};
use crate::options::FramePointer;

/// The attributes of a group, or all those of a function or call.
#[derive(Clone, Default)]
pub struct AttributeSet {
    pub attributes: Attributes,
    /// The flags that it sets or expressly clears, which override the module's.
    pub stated: FunctionFlags,
    pub alignment: Option<u64>,
    pub size_arguments: [Option<u8>; 2],
    /// An attribute that we cannot honour in a function that we compile.
    pub refused: Option<Error>,
}

/// Prefixes of string attributes that change the code in ways that the IR cannot carry.
const REFUSED: &[&str] = &[
    "aarch64-jump-table-hardening",
    "aarch64_",
    "branch-protection-pauth-lr",
    "bss-section",
    "data-section",
    "function-instrument",
    "implicit-section-name",
    "interrupt",
    "marked_for_windows_hot_patching",
    "mnop-mcount",
    "mrecord-mcount",
    "no_callee_saved_registers",
    "no_caller_saved_registers",
    "patchable-function",
    "ptrauth-",
    "relro-section",
    "rodata-section",
    "stack-protector-guard",
    "xray-instruction-threshold",
];

/// The values of `"probe-stack"` that name only what inline probes do.
const PLAIN_PROBES: [&[u8]; 3] = [b"inline-asm", b"__rust_probestack", b"__zig_probe_stack"];

impl AttributeSet {
    pub fn merge(&mut self, other: &AttributeSet) {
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
        mine.requests.extend_from_slice(&theirs.requests);
        self.stated |= other.stated;
        self.size_arguments = self.size_arguments.max(other.size_arguments);
        self.alignment = other.alignment.or(self.alignment);
        self.refused = self.refused.take().or_else(|| other.refused.clone());
    }

    fn state(&mut self, flags: FunctionFlags, value: bool) {
        self.stated |= flags;
        self.attributes.flags.set(flags, value);
    }

    /// Returns whether `word` is an attribute of functions. Whatever follows it in parentheses says nothing to us.
    pub fn add_keyword(&mut self, position: Position, word: &[u8]) -> bool {
        match word {
            b"safestack" | b"speculative_load_hardening" | b"sanitize_memtag" | b"hybrid_patchable" => {
                self.refused = Some(refusal(word).or_at(position))
            }
            _ => match function_flag(word) {
                Some(flag) => self.attributes.flags |= flag,
                None => return false,
            },
        }
        true
    }

    /// Applies `allocsize(…)`.
    pub fn add_allocation_size(&mut self, bytes: u32, count: Option<u32>) {
        if let (Ok(bytes), Ok(count)) = (u8::try_from(bytes), count.map(u8::try_from).transpose()) {
            self.size_arguments = [Some(bytes), count];
        }
    }

    /// Applies `memory(…)`, which allows these accesses.
    pub fn add_memory(&mut self, accesses: impl IntoIterator<Item = MemoryAccess>) {
        let mut flags = FunctionFlags::NO_READ | FunctionFlags::NO_WRITE | FunctionFlags::ARGUMENT_MEMORY;
        for MemoryAccess { reads, writes, is_confined } in accesses {
            flags.remove(if reads { FunctionFlags::NO_READ } else { FunctionFlags::empty() });
            flags.remove(if writes { FunctionFlags::NO_WRITE } else { FunctionFlags::empty() });
            if (reads || writes) && !is_confined {
                flags.remove(FunctionFlags::ARGUMENT_MEMORY);
            }
        }
        self.attributes.flags |= flags;
    }

    pub fn add_string(&mut self, position: Position, key: &[u8], value: &[u8]) -> Result<()> {
        let text = || String::from_utf8_lossy(value);
        let invalid = || Error::at(position, "this attribute does not take that value");
        let is_on = !matches!(value, b"false" | b"0" | b"none" | b"skip" | b"xray-never");
        if let Some(&(request, _)) = Request::NAMES.iter().find(|(_, name)| name.as_bytes() == key) {
            match request {
                Request::EntryPadding | Request::PrefixPadding => _ = text().parse::<u16>().map_err(|_| invalid())?,
                Request::FrameLimit => _ = text().parse::<u32>().map_err(|_| invalid())?,
                _ => {}
            }
            self.attributes.requests.push((request, Arc::from(text())));
            return Ok(());
        }
        if matches!(key, b"no_callee_saved_registers" | b"aarch64_pstate_sm_enabled") {
            self.attributes.flags |= FunctionFlags::UNCALLABLE;
        }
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
            b"probe-stack" if PLAIN_PROBES.contains(&value) => self.state(FunctionFlags::PROBE_STACK, true),
            b"probe-stack" => {
                self.refused = Some(refusal(&[b"\"probe-stack\"=\"", value, b"\""].concat()).or_at(position))
            }
            b"no-frame-pointer-elim" if is_on => self.attributes.frame_pointer = FramePointer::All,
            b"null-pointer-is-valid" => self.state(FunctionFlags::NULL_IS_VALID, is_on),
            b"fentry-call" => self.state(FunctionFlags::ENTRY_CALL, is_on),
            b"zero-call-used-regs" => self.attributes.flags |= registers_to_clear(&text()).ok_or_else(invalid)?,

            b"no-builtins" => self.state(FunctionFlags::NO_BUILTIN, is_on),
            _ if key.starts_with(b"no-builtin-") => self.state(FunctionFlags::SOME_NO_BUILTIN, true),
            b"no-jump-tables" => self.state(FunctionFlags::NO_JUMP_TABLES, is_on),
            b"disable-tail-calls" => self.state(FunctionFlags::NO_TAIL_CALLS, is_on),
            b"stackrealign" => self.state(FunctionFlags::REALIGN_STACK, is_on),
            b"split-stack" => self.state(FunctionFlags::SPLIT_STACK, is_on),
            b"guard_nocf" => self.state(FunctionFlags::UNGUARDED, true),
            b"nosplit" => self.state(FunctionFlags::NO_SPLIT, is_on),
            b"branch-target-enforcement" => self.state(FunctionFlags::BRANCH_TARGETS, is_on),
            b"sign-return-address" => {
                self.state(FunctionFlags::SIGN_RETURN_ADDRESS, is_on);
                self.state(FunctionFlags::SIGN_LEAF_RETURN_ADDRESS, value == b"all");
            }
            b"sign-return-address-key" => self.state(FunctionFlags::SIGN_WITH_B_KEY, value == b"b_key"),
            _ if is_on && REFUSED.iter().any(|prefix| key.starts_with(prefix.as_bytes())) => {
                self.refused = Some(refusal(&[b"\"", key, b"\""].concat()).or_at(position));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Reads a choice such as `used-gpr-arg`.
fn registers_to_clear(choice: &str) -> Option<FunctionFlags> {
    let flag = |(place, word): (usize, &str)| match (place, word) {
        (0, "skip") => Some(FunctionFlags::empty()),
        (0, "all") => Some(FunctionFlags::CLEAR_REGISTERS),
        (0, "used") => Some(FunctionFlags::CLEAR_REGISTERS | FunctionFlags::CLEAR_ONLY_USED),
        (1, "gpr") => Some(FunctionFlags::CLEAR_ONLY_INTEGERS),
        (1 | 2, "arg") => Some(FunctionFlags::CLEAR_ONLY_ARGUMENTS),
        _ => None,
    };
    choice.split('-').enumerate().map(flag).collect()
}

#[rustfmt::skip]
fn is_function_hint(word: &[u8]) -> bool {
    matches!(word,
        b"allockind" |   b"coro_elide_safe" | b"coro_only_destroy_when_complete" | b"denormal_fpenv"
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
        b"allocalign" | b"allocptr" | b"byref" | b"captures" |  b"dead_on_return" | b"dead_on_unwind"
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
        b"shadowcallstack" => FunctionFlags::SHADOW_CALL_STACK,
        b"fn_ret_thunk_extern" => FunctionFlags::RETURN_THUNK,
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

/// What a function may do to one kind of memory.
#[derive(Clone, Copy)]
pub struct MemoryAccess {
    pub reads: bool,
    pub writes: bool,
    /// The memory is what its arguments point to, or what the module cannot reach.
    pub is_confined: bool,
}

pub fn checked_alignment(alignment: u64) -> Result<u64> {
    if !alignment.is_power_of_two() || alignment > 1 << 32 {
        return Err(Error::new("an alignment must be a power of two, and at most 2^32"));
    }
    Ok(alignment)
}

pub fn checked_stack_alignment(alignment: u64) -> Result<u32> {
    match checked_alignment(alignment)? {
        257.. => Err(Error::new("`alignstack` is at most 256")),
        alignment => Ok(alignment as u32),
    }
}

/// An attribute of a parameter, argument or result.
#[derive(Clone, Copy)]
pub enum ParameterAttribute<'a> {
    /// Whatever follows it in parentheses says nothing to us.
    Keyword(&'a [u8]),
    Alignment(u64),
    StackAlignment(u64),
    Dereferenceable(u64),
    ByValue(Type),
    ElementType(Type),
}

/// Gathers the attributes of one parameter, argument or result.
#[derive(Clone, Copy, Default)]
pub struct ParameterAttributes {
    pub parameter: Parameter,
    pub alignment: Option<u64>,
}

impl ParameterAttributes {
    /// Returns false for a keyword that is no such attribute.
    #[inline]
    pub fn add(&mut self, attribute: ParameterAttribute) -> Result<bool> {
        let parameter = &mut self.parameter;
        match attribute {
            ParameterAttribute::Keyword(word) => return add_parameter_keyword(parameter, word),
            ParameterAttribute::Alignment(alignment) => self.alignment = Some(checked_alignment(alignment)?),
            ParameterAttribute::StackAlignment(alignment) => {
                parameter.stack_alignment = Some(checked_stack_alignment(alignment)?.trailing_zeros() as u8);
            }
            ParameterAttribute::Dereferenceable(bytes) => {
                parameter.dereferenceable = bytes.try_into().unwrap_or(u16::MAX)
            }
            ParameterAttribute::ByValue(ty) => {
                parameter.pointee = ty;
                parameter.flags |= ParameterFlags::BY_VALUE;
            }
            ParameterAttribute::ElementType(ty) => parameter.pointee = ty,
        }
        Ok(true)
    }

    /// The parameter, and its `align` or 1.
    #[inline]
    pub fn finish(self) -> (Parameter, u64) {
        let mut parameter = self.parameter;
        if parameter.flags.contains(ParameterFlags::BY_VALUE) && parameter.stack_alignment.is_none() {
            parameter.stack_alignment = self.alignment.map(|alignment| alignment.trailing_zeros() as u8);
        }
        (parameter, self.alignment.unwrap_or(1))
    }
}

#[inline]
fn add_parameter_keyword(parameter: &mut Parameter, word: &[u8]) -> Result<bool> {
    match word {
        b"zeroext" => parameter.flags |= ParameterFlags::ZERO_EXTEND,
        b"signext" => parameter.flags |= ParameterFlags::SIGN_EXTEND,
        b"sret" => parameter.flags |= ParameterFlags::STRUCT_RETURN,
        b"nest" => parameter.flags |= ParameterFlags::NEST,
        b"swiftself" => parameter.flags |= ParameterFlags::SWIFT_SELF,
        b"swifterror" => parameter.flags |= ParameterFlags::SWIFT_ERROR,
        b"swiftasync" => parameter.flags |= ParameterFlags::SWIFT_ASYNC,
        b"noalias" => parameter.facts |= PointerFacts::NO_ALIAS,
        b"nonnull" => parameter.facts |= PointerFacts::NON_NULL,
        b"nocapture" => parameter.facts |= PointerFacts::NO_CAPTURE,
        b"readonly" | b"readnone" => parameter.facts |= PointerFacts::READ_ONLY,
        b"inalloca" | b"preallocated" => return Err(refusal(word)),
        _ => return Ok(is_parameter_hint(word)),
    }
    Ok(true)
}
