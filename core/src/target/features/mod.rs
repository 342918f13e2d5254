//! The optional instructions that a function may use, from `-mcpu`, `-mattr` and its attributes.
//!
//! Each architecture has one table of processors, features and implications. A name that it lacks is refused: an
//! unknown feature may restrict the code, and an unknown processor may pass vectors in other registers.

mod aarch64;
mod x86_64;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::codegen::context::Features;
use crate::error::{Error, Result};
use crate::ir::Attributes;
use crate::options::{Architecture, Options};

impl Features {
    pub const POPCNT: Features = Features::from_bits_retain(1);
    pub const LZCNT: Features = Features::from_bits_retain(1 << 1);
    pub const BMI: Features = Features::from_bits_retain(1 << 2);
    pub const BMI2: Features = Features::from_bits_retain(1 << 3);
    pub const MOVBE: Features = Features::from_bits_retain(1 << 4);
    pub const CX16: Features = Features::from_bits_retain(1 << 5);
    pub const SSE3: Features = Features::from_bits_retain(1 << 6);
    pub const SSSE3: Features = Features::from_bits_retain(1 << 7);
    pub const SSE4_1: Features = Features::from_bits_retain(1 << 8);
    pub const SSE4_2: Features = Features::from_bits_retain(1 << 9);
    /// Changes how 256-bit vectors are passed, and makes aligned 16-byte accesses atomic.
    pub const AVX: Features = Features::from_bits_retain(1 << 10);
    pub const AVX2: Features = Features::from_bits_retain(1 << 11);
    pub const FMA: Features = Features::from_bits_retain(1 << 12);
    pub const F16C: Features = Features::from_bits_retain(1 << 13);
    /// Changes how 512-bit vectors are passed.
    pub const AVX512F: Features = Features::from_bits_retain(1 << 14);

    /// Indirect calls go through a retpoline.
    pub const THUNKED_CALLS: Features = Features::from_bits_retain(1 << 24);
    pub const THUNKED_JUMPS: Features = Features::from_bits_retain(1 << 25);
    /// The program supplies the thunks.
    pub const EXTERNAL_THUNKS: Features = Features::from_bits_retain(1 << 26);
    /// A barrier follows each return, so that nothing runs on past it speculatively.
    pub const FENCED_RETURNS: Features = Features::from_bits_retain(1 << 27);
    /// The same for indirect jumps.
    pub const FENCED_JUMPS: Features = Features::from_bits_retain(1 << 28);

    pub const LSE: Features = Features::from_bits_retain(1 << 32);
    /// An aligned `ldp` or `stp` of 16 bytes is atomic.
    pub const LSE2: Features = Features::from_bits_retain(1 << 33);
    pub const FULL_FP16: Features = Features::from_bits_retain(1 << 34);
    pub const OUTLINE_ATOMICS: Features = Features::from_bits_retain(1 << 35);
    /// Erratum 835769: a 64-bit multiply-accumulate must not directly follow a memory access.
    pub const FIX_CORTEX_A53: Features = Features::from_bits_retain(1 << 36);
    /// The thread pointer is in this system register, and not in `tpidr_el0`.
    pub const THREAD_POINTER_EL1: Features = Features::from_bits_retain(1 << 56);
    pub const THREAD_POINTER_EL2: Features = Features::from_bits_retain(1 << 57);
    pub const THREAD_POINTER_EL3: Features = Features::from_bits_retain(1 << 58);
    pub const THREAD_POINTER_READ_ONLY: Features = Features::from_bits_retain(1 << 59);

    /// The code must leave the float and vector registers alone.
    pub const NO_VECTOR_REGISTERS: Features = Features::from_bits_retain(1 << 60);
    pub const NO_FLOAT_STACK: Features = Features::from_bits_retain(1 << 61);
    pub const SOFT_FLOAT: Features = Features::from_bits_retain(1 << 62);
    /// The list has a `reserve-` or a `call-saved-`, which name registers.
    pub const NAMES_REGISTERS: Features = Features::from_bits_retain(1 << 63);
}

const NONE: Features = Features::empty();

const fn all(list: &[Features]) -> Features {
    match list {
        [first, rest @ ..] => first.union(all(rest)),
        [] => NONE,
    }
}

/// Lists of names are separated by spaces. No entry needs to repeat what its features imply.
struct Table {
    processors: &'static [(Features, &'static str)],
    /// The features that change our code, each with those that it implies, which come before it.
    features: &'static [(&'static str, Features, Features)],
    /// Features that matter only for what they imply.
    implying: &'static [(Features, &'static str)],
    /// These restrict or harden the code in ways that we do not implement.
    refused: &'static str,
    /// Features that are there unless they are turned off, which sets this flag.
    withdrawn: &'static [(Features, &'static str)],
    /// These cannot be turned off.
    required: &'static str,
    /// These tune the code, permit instructions that we never choose, or reserve a register that we never allocate.
    harmless: &'static str,
    /// What the running processor has, if it is of this architecture.
    detect: fn() -> Option<Features>,
}

/// What `+name` sets and what `-name` clears. `None` is a refusal.
#[derive(Clone, Copy)]
struct Effect {
    on: Option<Features>,
    off: Option<Features>,
    /// What `-name` sets and `+name` clears.
    absence: Features,
}

/// The features by name, since a list may have a hundred.
type Index = FxHashMap<&'static str, Effect>;

impl Table {
    fn with_implied(&self, features: Features) -> Features {
        let add = |all: Features, &(_, flag, implied)| if all.contains(flag) { all | implied } else { all };
        self.features.iter().rev().fold(features, add)
    }

    fn with_implying(&self, features: Features) -> Features {
        let add = |all: Features, &(_, flag, implied)| if all.intersects(implied) { all | flag } else { all };
        self.features.iter().fold(features, add)
    }

    fn index(&self) -> Index {
        let mut index = Index::with_capacity_and_hasher(400, Default::default());
        let mut add = |names: &'static str, on: Option<Features>, off: Option<Features>| {
            index.extend(names.split(' ').map(|name| (name, Effect { on, off, absence: NONE })))
        };
        for &(name, flag, _) in self.features {
            add(name, Some(self.with_implied(flag)), Some(self.with_implying(flag)));
        }
        for &(implied, names) in self.implying {
            add(names, Some(self.with_implied(implied)), Some(NONE));
        }
        add(self.refused, None, Some(NONE));
        add(self.required, Some(NONE), None);
        add(self.harmless, Some(NONE), Some(NONE));
        for &(absence, names) in self.withdrawn {
            let effect = Effect { on: Some(NONE), off: Some(NONE), absence };
            index.extend(names.split(' ').map(|name| (name, effect)));
        }
        index
    }
}

fn table(architecture: Architecture) -> &'static Table {
    match architecture {
        Architecture::X86_64 => &x86_64::TABLE,
        Architecture::AArch64 => &aarch64::TABLE,
    }
}

fn index(architecture: Architecture) -> &'static Index {
    static INDEXES: [OnceLock<Index>; 2] = [const { OnceLock::new() }; 2];
    INDEXES[architecture as usize].get_or_init(|| table(architecture).index())
}

impl Features {
    /// What a function may use: its processor's, then its own list, then that of the options.
    pub fn of_function(architecture: Architecture, attributes: &Attributes, options: &Options) -> Result<Features> {
        let cpu = attributes.cpu.as_deref().or(options.cpu.as_deref());
        let mut lists = [attributes.features.as_deref(), options.features.as_deref()].into_iter().flatten();
        lists.try_fold(Features::of_cpu(architecture, cpu.unwrap_or_default())?, |features, list| {
            features.apply(architecture, list)
        })
    }

    /// What a processor has. `native` is the one that is running.
    pub fn of_cpu(architecture: Architecture, cpu: &str) -> Result<Features> {
        let table = table(architecture);
        let found = match cpu {
            "" => Some(NONE),
            "native" => (table.detect)(),
            _ => {
                let row = table.processors.iter().find(|(_, names)| names.split(' ').any(|name| name == cpu));
                row.map(|&(features, _)| table.with_implied(features))
            }
        };
        found.ok_or_else(|| Error::unsupported(format!("`{cpu}` is not a known processor of this target")))
    }

    /// Applies a list such as `+popcnt,-bmi`.
    pub fn apply(mut self, architecture: Architecture, list: &str) -> Result<Features> {
        for item in list.split(',').filter(|item| !item.is_empty()) {
            let name = item.trim_start_matches(['+', '-']);
            let effect = index(architecture).get(name);
            // IR that serves both targets names the other's features too, which ask nothing of this one.
            let is_known_to = |other: Architecture| index(other).contains_key(name);
            if effect.is_none() && [Architecture::X86_64, Architecture::AArch64].into_iter().any(is_known_to) {
                continue;
            }
            let effect = effect.ok_or_else(|| Error::unsupported(format!("unknown target feature `{item}`")))?;
            let applied = match item.starts_with('-') {
                true => effect.off.map(|cleared| (self - cleared) | effect.absence),
                false => effect.on.map(|set| (self - effect.absence) | set),
            };
            self = applied.ok_or_else(|| Error::unsupported(format!("unsupported target feature `{item}`")))?;
        }
        Ok(self)
    }

    /// LLVM's names for these features.
    pub fn names(self, architecture: Architecture) -> impl Iterator<Item = &'static str> {
        table(architecture).features.iter().filter(move |entry| self.contains(entry.1)).map(|entry| entry.0)
    }
}
