//! Calling conventions as data. Callers, callees and the frame all read the same entry of a target's table.

mod assign;

mod go;

mod windows;

pub use assign::{Assignment, Part, Place, Via};

use crate::codegen::machine::{Clobbers, GoRules, Register, RegisterSet};
use crate::error::{Error, Result};
use crate::ir::{ConventionNumber, ParameterFlags, Type};

/// The rules by which arguments are dealt to the registers and the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Each part takes the next register of its class.
    SystemV,
    /// As System V, but an array goes whole into registers or whole on the stack, and a class that has overflowed
    /// once takes no more registers.
    Aapcs,
    /// Both classes share the positions, and what is wider than a word goes by reference.
    Windows,
    /// As `Windows`, but floats and vectors have six positions, and aggregates of them take the registers left over.
    Vectorcall,
    /// Each argument and each result goes whole into registers, one for each scalar, or whole on the stack.
    Go,
}

/// How the two halves of an `i128` are dealt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WideIntegers {
    /// Both in registers or both on the stack. A later argument may take a register that they passed over.
    Together,
    /// As `Together`, but a register that they passed over stays unused.
    InOrder,
    /// As `InOrder`, starting at an even register.
    EvenPair,
    /// Like two `i64`s, but that on the stack the first is aligned to 16 bytes.
    Apart,
    /// Just like two `i64`s.
    Words,
}

/// What a `va_list` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariadicList {
    SystemV,
    Aapcs,
    /// The address of the next argument. The callee stores its register arguments just below those on the stack.
    Pointer,
}

#[derive(Clone, Copy, Debug)]
pub enum Variadics {
    Refused,
    Allowed(VariadicList),
    /// A variadic function follows this entry instead.
    As(&'static Convention),
}

#[derive(Clone, Copy, Debug)]
pub struct Convention {
    pub number: ConventionNumber,
    /// It passes in C's registers and preserves what C does, so that a call survives lazy binding and no checker
    /// needs to be told of it.
    pub is_ordinary: bool,
    pub style: Style,
    /// By class.
    pub arguments: [&'static [Register]; 2],
    /// Types that take the first free register of a list of their own.
    pub arguments_by_type: &'static [(Type, &'static [Register])],
    /// The attributes that give an argument a register of its own. Without an entry, it is dealt like any other.
    pub special: &'static [(ParameterFlags, Register)],
    pub wide_integers: WideIntegers,
    pub floats_travel_as_integers: bool,
    /// `signext` and `zeroext` promise all 64 bits.
    pub extends_to_word: bool,
    /// The least room that a stack argument takes; 0 if there are none.
    pub stack_unit: u32,
    /// The bytes at the stack pointer that come before the arguments.
    pub stack_start: u32,
    pub results: [&'static [Register]; 2],
    /// How many of the float result registers scalars may take; vectors may take all.
    pub scalar_float_results: usize,
    /// A wider scalar float is returned through memory.
    pub widest_float_result: u32,
    /// How many more floats return on the float stack, where an 80-bit float always does.
    pub float_stack_results: usize,
    /// Those that carry a function's results are exempt.
    pub preserved: RegisterSet,
    /// Float registers of which only the low eight bytes are preserved.
    pub preserved_low_half: RegisterSet,
    /// Where the callee gives the `sret` pointer back.
    pub struct_return_result: Option<Register>,
    pub variadics: Variadics,
    /// Tells a variadic callee how many float registers hold arguments.
    pub float_count: Option<Register>,
    pub stack_alignment: u32,
    pub has_red_zone: bool,
    /// The callee removes its stack arguments, so a tail call may have more of them than its caller.
    pub callee_pops: bool,
    /// A `tail` call in tail position, from and to this convention, must be a jump.
    pub guarantees_tail_calls: bool,
    pub go: Option<&'static GoRules>,
}

impl Convention {
    pub fn clobbers(&self) -> Clobbers {
        Clobbers {
            whole: RegisterSet::ALL - self.preserved - self.preserved_low_half,
            upper_half: self.preserved_low_half,
        }
    }

    /// Go's runtime knows no wide registers, and the callers of a function that preserves every float register may
    /// count on the upper halves, which frames do not save.
    pub fn allows_wide_vectors(&self) -> bool {
        self.go.is_none() && !self.preserved.contains(Register::float(0))
    }

    /// The entry for a function that may be variadic.
    #[inline]
    pub fn for_function(&'static self, is_variadic: bool) -> Result<&'static Convention> {
        match self.variadics {
            Variadics::Refused if is_variadic => {
                Err(Error::new(format!("the calling convention `{}` cannot be variadic", self.number)))
            }
            Variadics::As(other) if is_variadic => Ok(other),
            _ => Ok(self),
        }
    }

    /// The bytes that the callee removes. They keep the stack aligned however a tail call changes their number.
    #[inline]
    pub fn popped_bytes(&self, arguments: &Assignment, return_address_size: u32) -> Option<u32> {
        self.callee_pops
            .then(|| (arguments.stack_size + return_address_size).next_multiple_of(16) - return_address_size)
    }

    /// Whether a function of the convention `caller` may end by jumping to one of this.
    pub fn can_take_over_from(&self, caller: &Convention) -> bool {
        let returns_alike = self.results == caller.results && self.scalar_float_results == caller.scalar_float_results;
        let owed = caller.preserved | caller.preserved_low_half;
        returns_alike
            && !(self.callee_pops || caller.callee_pops || self.go.is_some() || caller.go.is_some())
            && (caller.preserved - self.preserved).is_empty()
            && (owed - self.preserved - self.preserved_low_half).is_empty()
    }
}
