//! Signatures, call sites and what an `invoke` catches.
//!
//! Signatures keep the types that the front end wrote, even after legalization has split the values: a convention
//! needs to know which parts belong together.

use super::{FunctionFlags, PointerFacts, SymbolId, Type};
use crate::id::Span;

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConventionNumber(pub u32);

impl ConventionNumber {
    pub const C: ConventionNumber = ConventionNumber(0);
    pub const FAST: ConventionNumber = ConventionNumber(8);
    pub const GHC: ConventionNumber = ConventionNumber(10);
    pub const HIPE: ConventionNumber = ConventionNumber(11);
    pub const ANY_REGISTER: ConventionNumber = ConventionNumber(13);
    pub const TAIL: ConventionNumber = ConventionNumber(18);
    pub const GUARD_CHECK: ConventionNumber = ConventionNumber(19);
    pub const VECTORCALL: ConventionNumber = ConventionNumber(80);
    pub const SWIFT_TAIL: ConventionNumber = ConventionNumber(20);
    pub const PRESERVE_NONE: ConventionNumber = ConventionNumber(21);

    /// Whether it only says how to pass values, so that code means the same under any such convention.
    pub fn is_plain(self) -> bool {
        matches!(self.0, 0 | 8 | 9 | 14 | 15 | 78 | 79)
    }

    /// The conventions that LLVM's text spells with a keyword.
    pub const KEYWORDS: &[(&str, u32)] = &[
        ("ccc", 0),
        ("fastcc", 8),
        ("coldcc", 9),
        ("ghccc", 10),
        ("webkit_jscc", 12),
        ("anyregcc", 13),
        ("preserve_mostcc", 14),
        ("preserve_allcc", 15),
        ("swiftcc", 16),
        ("cxx_fast_tlscc", 17),
        ("tailcc", 18),
        ("cfguard_checkcc", 19),
        ("swifttailcc", 20),
        ("preserve_nonecc", 21),
        ("x86_64_sysvcc", 78),
        ("win64cc", 79),
        ("x86_vectorcallcc", 80),
        ("aarch64_vector_pcs", 97),
    ];
}

impl std::fmt::Display for ConventionNumber {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match Self::KEYWORDS.iter().find(|&&(_, number)| number == self.0) {
            Some((keyword, _)) => formatter.write_str(keyword),
            None => write!(formatter, "cc {}", self.0),
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ParameterFlags: u16 {
        const ZERO_EXTEND = 1;
        const SIGN_EXTEND = 1 << 1;
        const STRUCT_RETURN = 1 << 2;
        const BY_VALUE = 1 << 3;
        const NEST = 1 << 4;
        const SWIFT_SELF = 1 << 5;
        const SWIFT_ERROR = 1 << 6;
        const SWIFT_ASYNC = 1 << 7;
    }
}

/// A parameter, argument or result, with the attributes that decide how it travels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    pub ty: Type,
    /// The type in `byval(…)` or `elementtype(…)`, else void.
    pub pointee: Type,
    pub flags: ParameterFlags,
    /// The logarithm of `alignstack`, or of a `byval` pointer's `align`.
    pub stack_alignment: Option<u8>,
    pub facts: PointerFacts,
    /// How many bytes at a pointer may be read at any time, saturating.
    pub dereferenceable: u16,
}

impl Parameter {
    pub const fn new(ty: Type) -> Parameter {
        Parameter {
            ty,
            pointee: Type::VOID,
            flags: ParameterFlags::empty(),
            stack_alignment: None,
            facts: PointerFacts::empty(),
            dereferenceable: 0,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub convention: ConventionNumber,
    pub result: Parameter,
    pub parameters: Vec<Parameter>,
    pub variadic: bool,
}

bitflags::bitflags! {
    /// From the call's own markers and attributes, and from a direct callee's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct CallFlags: u32 {
        const VARIADIC = 1;
        /// `tail` or `musttail`: the callee reaches none of the caller's stack.
        const TAIL = 1 << 1;
        const MUST_TAIL = 1 << 2;
        const NO_RETURN = 1 << 3;
        const NO_UNWIND = 1 << 4;
        const RETURNS_TWICE = 1 << 5;
        const COLD = 1 << 6;
        const NO_BUILTIN = 1 << 7;
        /// `llvm.experimental.stackmap`, whose callee is null.
        const STACK_MAP = 1 << 8;
        /// `llvm.experimental.patchpoint`, whose callee is null.
        const PATCH_POINT = 1 << 9;
        /// With `STACK_MAP`, the record of a `gc.statepoint`: after the count of values to record and those, it takes
        /// the slots of bases and derived pointers. Alone, the call that follows, whose return address the record gets.
        const STATEPOINT = 1 << 14;

        /// `"guard_nocf"`: the callee is not verified.
        const UNGUARDED = 1 << 18;
        /// It goes through the platform's dispatcher, which verifies the callee.
        const DISPATCHED = 1 << 19;

        // The rest are for the optimiser, and mean what the `FunctionFlags` of their names do.
        const NO_INLINE = 1 << 20;
        const ALWAYS_INLINE = 1 << 21;
        const WILL_RETURN = 1 << 22;
        const NO_READ = 1 << 23;
        const NO_WRITE = 1 << 24;
        const ARGUMENT_MEMORY = 1 << 25;
        const BUILTIN = 1 << 26;
        const NO_DUPLICATE = 1 << 27;
        /// `notail`.
        const NEVER_TAIL = 1 << 28;
        /// Of the memory that the module can see, it reaches only `errno` and what its arguments point to.
        const ERRNO_ONLY = 1 << 29;
        /// It came with an inlined body, so its callee may have more calls than were counted.
        const COPIED = 1 << 30;
        /// The inliner has turned it down, and has learnt nothing new of its arguments since.
        const DECLINED = 1 << 31;
    }
}

impl CallFlags {
    /// What the attributes of a call, or of its callee, say about the call.
    #[inline]
    pub fn implied_by(attributes: FunctionFlags) -> CallFlags {
        const PAIRS: [(FunctionFlags, CallFlags); 14] = [
            (FunctionFlags::UNGUARDED, CallFlags::UNGUARDED),
            (FunctionFlags::NO_RETURN, CallFlags::NO_RETURN),
            (FunctionFlags::NO_UNWIND, CallFlags::NO_UNWIND),
            (FunctionFlags::RETURNS_TWICE, CallFlags::RETURNS_TWICE),
            (FunctionFlags::COLD, CallFlags::COLD),
            (FunctionFlags::NO_BUILTIN, CallFlags::NO_BUILTIN),
            (FunctionFlags::NO_INLINE, CallFlags::NO_INLINE),
            (FunctionFlags::ALWAYS_INLINE, CallFlags::ALWAYS_INLINE),
            (FunctionFlags::WILL_RETURN, CallFlags::WILL_RETURN),
            (FunctionFlags::NO_READ, CallFlags::NO_READ),
            (FunctionFlags::NO_WRITE, CallFlags::NO_WRITE),
            (FunctionFlags::ARGUMENT_MEMORY, CallFlags::ARGUMENT_MEMORY),
            (FunctionFlags::BUILTIN, CallFlags::BUILTIN),
            (FunctionFlags::NO_DUPLICATE, CallFlags::NO_DUPLICATE),
        ];
        let mut flags = CallFlags::empty();
        for (attribute, flag) in PAIRS {
            flags.set(flag, attributes.contains(attribute));
        }
        flags
    }
}

crate::id! {
    pub struct CallId = "call";
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    pub convention: ConventionNumber,
    pub flags: CallFlags,
    pub result: Parameter,
    /// In `Function::arguments`, one per argument written, the variadic ones included.
    pub arguments: Span,
    /// How many of the arguments are named in the callee's type.
    pub named: u32,
    /// For an `Invoke`, its landing pad's clauses.
    pub handler: HandlerId,
    /// None unless the frame holds references during the call.
    pub safepoint: super::SafepointId,
}

crate::id! {
    pub struct HandlerId = "handler";
}

/// The clauses of one `landingpad`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Handler {
    pub cleanup: bool,
    pub clauses: Vec<Clause>,
}

/// A selector is a place in [`Exceptions::type_infos`], counted from 1; `llvm.eh.typeid.for` gives the same number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    Catch(u32),
    Filter(Vec<u32>),
}

/// What a function's exception table is made from.
#[derive(Clone, Debug, Default)]
pub struct Exceptions {
    pub handlers: crate::id::IdVec<HandlerId, Handler>,
    /// `None` catches everything.
    pub type_infos: Vec<Option<SymbolId>>,
    /// The routine that the optimiser found the function to need, since it may have taken in another's handlers.
    pub personality: Option<SymbolId>,
}

impl Exceptions {
    pub fn selector(&mut self, type_info: Option<SymbolId>) -> u32 {
        let place = self.type_infos.iter().position(|&known| known == type_info).unwrap_or_else(|| {
            self.type_infos.push(type_info);
            self.type_infos.len() - 1
        });
        place as u32 + 1
    }

    pub fn intern(&mut self, handler: Handler) -> HandlerId {
        let known = self.handlers.iter().rposition(|known| *known == handler);
        known.map_or_else(|| self.handlers.push(handler), HandlerId::new)
    }
}

/// `asm goto` has `!` in its constraints. It is a call too, whose result is a pair: its outputs, and the number of the
/// label that it took, from 1, or else 0. A switch on that follows it.
#[derive(Clone, Debug, Default)]
pub struct Assembly {
    pub template: String,
    pub constraints: String,
    pub intel_syntax: bool,
    /// It may call, or use the stack below the stack pointer.
    pub aligns_stack: bool,
}

impl Call {
    /// Whether it passes on its caller's variadic arguments.
    pub fn forwards_unnamed(&self) -> bool {
        self.flags.contains(CallFlags::MUST_TAIL | CallFlags::VARIADIC)
    }
}
