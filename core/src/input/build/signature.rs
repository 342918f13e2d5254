//! What a function takes and returns, and by which convention.

use super::Type;
use crate::ir::{ConventionNumber, FunctionFlags, ParameterFlags, PointerFacts};

/// A calling convention. One that the target lacks is refused when the module is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convention(pub(super) ConventionNumber);

impl Convention {
    /// The platform's: System V or AAPCS64.
    pub const C: Convention = Convention::from_number(0);
    /// `fastcc`, for calls that stay within code that one compiler makes.
    pub const FAST: Convention = Convention::from_number(8);
    /// `coldcc`, for a function that is seldom called.
    pub const COLD: Convention = Convention::from_number(9);
    /// `ghccc`: the Haskell machine's registers, none of them preserved.
    pub const GHC: Convention = Convention::from_number(10);
    /// Erlang's native code; see [`Module::set_hipe_literal`](super::Module::set_hipe_literal).
    pub const HIPE: Convention = Convention::from_number(11);
    /// `webkit_jscc`: the first argument in a register, and the rest on the stack.
    pub const WEBKIT_JS: Convention = Convention::from_number(12);
    /// `anyregcc`: a function that takes and returns nothing, and saves every register.
    pub const ANY_REGISTER: Convention = Convention::from_number(13);
    /// `preserve_mostcc`: the callee saves nearly all general registers.
    pub const PRESERVE_MOST: Convention = Convention::from_number(14);
    /// `preserve_allcc`: the vector registers too.
    pub const PRESERVE_ALL: Convention = Convention::from_number(15);
    /// `swiftcc`; see [`Role`].
    pub const SWIFT: Convention = Convention::from_number(16);
    /// `cxx_fast_tlscc`, for the accessors of thread-local variables.
    pub const CXX_FAST_TLS: Convention = Convention::from_number(17);
    /// Tail calls work between any two signatures.
    pub const TAIL: Convention = Convention::from_number(18);
    /// `cfguard_checkcc`, for the check before an indirect call under Control Flow Guard.
    pub const CFGUARD_CHECK: Convention = Convention::from_number(19);
    /// `swifttailcc`: Swift's, with tail calls as under [`TAIL`](Self::TAIL).
    pub const SWIFT_TAIL: Convention = Convention::from_number(20);
    /// `preserve_nonecc`: the callee saves no general register but the frame pointer.
    pub const PRESERVE_NONE: Convention = Convention::from_number(21);
    /// `x86_64_sysvcc`: System V by name.
    pub const X86_64_SYSV: Convention = Convention::from_number(78);
    /// `win64cc`: Microsoft's, which UEFI uses too.
    pub const WIN64: Convention = Convention::from_number(79);
    /// Microsoft's `__vectorcall`, on Windows.
    pub const VECTORCALL: Convention = Convention::from_number(80);
    /// `aarch64_vector_pcs`: the callee saves all of `q8` to `q23`.
    pub const AARCH64_VECTOR: Convention = Convention::from_number(97);
    /// Go's `ABIInternal`.
    pub const GO: Convention = Convention::from_number(900);
    /// Go's convention for assembly, with everything on the stack.
    pub const GO_ABI0: Convention = Convention::from_number(901);

    /// The convention that LLVM IR writes as `cc number`.
    pub const fn from_number(number: u32) -> Convention {
        Convention(ConventionNumber(number))
    }

    pub(super) fn is_go(self) -> bool {
        matches!(self, Convention::GO | Convention::GO_ABI0)
    }

    /// Whether it belongs to a language other than C, and deals out a struct's fields by rules of its own.
    pub(super) fn takes_fields(self) -> bool {
        use Convention as Is;
        matches!(self, Is::GHC | Is::HIPE | Is::WEBKIT_JS | Is::SWIFT | Is::SWIFT_TAIL | Is::GO | Is::GO_ABI0)
    }
}

/// A purpose for which a convention keeps a register of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A nested function's static chain, or a Go closure.
    Closure,
    /// The context of a Swift method or closure.
    SwiftSelf,
    /// The context of a Swift `async` function.
    SwiftAsync,
}

impl Role {
    pub(super) fn flag(self) -> ParameterFlags {
        match self {
            Role::Closure => ParameterFlags::NEST,
            Role::SwiftSelf => ParameterFlags::SWIFT_SELF,
            Role::SwiftAsync => ParameterFlags::SWIFT_ASYNC,
        }
    }
}

/// A promise about a function, or a wish for how it is compiled. A promise that is not kept makes the program
/// undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attribute {
    /// No exception leaves it.
    NoUnwind,
    /// It never returns.
    NoReturn,
    /// It never loops for ever or ends the program.
    WillReturn,
    /// It may return more than once, as `setjmp` does. That, `sigsetjmp`, `vfork` and `getcontext` are known by name.
    ReturnsTwice,
    /// It writes no memory that its caller can see.
    ReadOnly,
    /// It neither reads nor writes such memory.
    NoMemory,
    /// It reaches only the memory that its arguments point to.
    ArgumentMemory,
    /// It is seldom called.
    Cold,
    /// Inline it more readily.
    Inline,
    /// Inline it wherever the optimiser can.
    AlwaysInline,
    /// Never inline it.
    NoInline,
    /// Prefer small code to fast code.
    OptimizeSize,
    /// Check a canary between its arrays and its return address, as `-fstack-protector-strong` does.
    ProtectStack,
    /// Do not touch each page of a large frame in turn, which is what makes an overflow hit the stack's guard page.
    NoStackProbes,
}

impl Attribute {
    fn flags(self) -> FunctionFlags {
        match self {
            Attribute::NoUnwind => FunctionFlags::NO_UNWIND,
            Attribute::NoReturn => FunctionFlags::NO_RETURN,
            Attribute::WillReturn => FunctionFlags::WILL_RETURN,
            Attribute::ReturnsTwice => FunctionFlags::RETURNS_TWICE,
            Attribute::ReadOnly => FunctionFlags::NO_WRITE,
            Attribute::NoMemory => FunctionFlags::NO_READ | FunctionFlags::NO_WRITE,
            Attribute::ArgumentMemory => FunctionFlags::ARGUMENT_MEMORY,
            Attribute::Cold => FunctionFlags::COLD,
            Attribute::Inline => FunctionFlags::INLINE_HINT,
            Attribute::AlwaysInline => FunctionFlags::ALWAYS_INLINE,
            Attribute::NoInline => FunctionFlags::NO_INLINE,
            Attribute::OptimizeSize => FunctionFlags::OPTIMIZE_SIZE,
            Attribute::ProtectStack => FunctionFlags::PROTECT_STACK_STRONG,
            Attribute::NoStackProbes => FunctionFlags::empty(),
        }
    }
}

/// A promise about a pointer that a function takes or returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fact {
    /// During the call, what is written through it is reached in no other way, as with C's `restrict`.
    /// Of a result: it points to fresh memory, as `malloc`'s does.
    NoAlias,
    /// It is not null.
    NonNull,
    /// The function keeps no copy of it, and does not return it.
    NoCapture,
    /// The function does not write through it.
    ReadOnly,
}

impl Fact {
    fn flag(self) -> PointerFacts {
        match self {
            Fact::NoAlias => PointerFacts::NO_ALIAS,
            Fact::NonNull => PointerFacts::NON_NULL,
            Fact::NoCapture => PointerFacts::NO_CAPTURE,
            Fact::ReadOnly => PointerFacts::READ_ONLY,
        }
    }
}

/// A function's type. Structs, unions and arrays in it are passed and returned by value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub(super) parameters: Vec<Type>,
    pub(super) result: Type,
    pub(super) convention: Convention,
    /// The types after the `...`, as far as they are stated.
    pub(super) variadic: Option<Vec<Type>>,
    pub(super) roles: Vec<(usize, Role)>,
    pub(super) flags: FunctionFlags,
    pub(super) probes_stack: bool,
    pub(super) facts: Vec<(usize, PointerFacts)>,
    pub(super) result_facts: PointerFacts,
}

impl Signature {
    /// A signature with the C convention.
    pub fn new(parameters: &[Type], result: Type) -> Signature {
        Signature {
            parameters: parameters.into(),
            result,
            convention: Convention::C,
            variadic: None,
            roles: Vec::new(),
            flags: FunctionFlags::empty(),
            probes_stack: true,
            facts: Vec::new(),
            result_facts: PointerFacts::empty(),
        }
    }

    /// The same with another convention.
    pub fn convention(self, convention: Convention) -> Signature {
        Signature { convention, ..self }
    }

    /// Ends the parameters with `...`. A call may add any scalars that C would not promote.
    pub fn variadic(self) -> Signature {
        self.variadic_with(&[])
    }

    /// As [`variadic`](Self::variadic), and states the types of a call's first extra arguments. This is how
    /// [`call_indirect`](super::FunctionBuilder::call_indirect) passes a struct after the `...`.
    pub fn variadic_with(self, arguments: &[Type]) -> Signature {
        Signature { variadic: Some(arguments.into()), ..self }
    }

    /// Gives a pointer parameter, counted from 0, a special register.
    pub fn role(mut self, parameter: usize, role: Role) -> Signature {
        self.roles.push((parameter, role));
        self
    }

    /// Adds an attribute, which holds for the function's definition and for every call.
    pub fn attribute(mut self, attribute: Attribute) -> Signature {
        self.flags |= attribute.flags();
        self.probes_stack &= attribute != Attribute::NoStackProbes;
        self
    }

    /// Adds a fact about a pointer parameter, counted from 0.
    pub fn fact(mut self, parameter: usize, fact: Fact) -> Signature {
        self.facts.push((parameter, fact.flag()));
        self
    }

    /// Adds `NoAlias` or `NonNull` to a pointer result.
    pub fn result_fact(mut self, fact: Fact) -> Signature {
        self.result_facts |= fact.flag();
        self
    }
}
