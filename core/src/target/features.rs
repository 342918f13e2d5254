//! The optional instructions that a function may use, from `-mcpu`, `-mattr` and its attributes.

use crate::options::Architecture;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Features: u32 {
        const POPCNT = 1;
        const LZCNT = 1 << 1;
        const BMI = 1 << 2;
        const BMI2 = 1 << 3;
        const SSSE3 = 1 << 4;
        const SSE4_1 = 1 << 5;
        const SSE4_2 = 1 << 6;
        const CX16 = 1 << 7;
        /// Changes how wide vectors are passed.
        const AVX = 1 << 8;
        const LSE = 1 << 9;
        const OUTLINE_ATOMICS = 1 << 10;
    }
}

const V2: Features = Features::POPCNT.union(SSE4_2).union(Features::CX16);
const V3: Features = V2.union(Features::LZCNT).union(Features::BMI).union(Features::BMI2).union(Features::AVX);
const SSE4_1: Features = Features::SSE4_1.union(Features::SSSE3);
const SSE4_2: Features = Features::SSE4_2.union(SSE4_1);

/// A feature's name, the flag that `-name` clears, and the flags that `+name` sets.
const NAMES: &[(&str, Features, Features)] = &[
    ("popcnt", Features::POPCNT, Features::POPCNT),
    ("lzcnt", Features::LZCNT, Features::LZCNT),
    ("bmi", Features::BMI, Features::BMI),
    ("bmi2", Features::BMI2, Features::BMI2),
    ("cx16", Features::CX16, Features::CX16),
    ("ssse3", SSE4_2.union(Features::AVX), Features::SSSE3),
    ("sse4.1", Features::SSE4_1.union(Features::SSE4_2).union(Features::AVX), SSE4_1),
    ("sse4.2", Features::SSE4_2.union(Features::AVX), SSE4_2),
    ("avx", Features::AVX, SSE4_2.union(Features::AVX)),
    ("avx2", Features::empty(), SSE4_2.union(Features::AVX)),
    ("lse", Features::LSE, Features::LSE),
    ("outline-atomics", Features::OUTLINE_ATOMICS, Features::OUTLINE_ATOMICS),
];

/// Turning one of these off forbids registers that our code needs.
const REQUIRED: &[&str] = &["sse", "sse2", "x87", "neon", "fp-armv8"];
/// Prefixes of features that restrict or harden the code in ways that we do not implement.
const UNSUPPORTED: &[&str] =
    &["soft-float", "strict-align", "reserve-", "retpoline", "lvi-", "seses", "harden-sls", "execute-only"];

impl Features {
    /// What a processor has. An unknown one has only the baseline, which is always safe.
    pub fn of_cpu(architecture: Architecture, cpu: &str) -> Features {
        let is_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| cpu.starts_with(prefix));
        match architecture {
            Architecture::X86_64 if is_any(&["x86-64-v2", "nehalem", "westmere", "silvermont", "goldmont"]) => V2,
            Architecture::X86_64 if is_any(&["sandybridge", "ivybridge"]) => V2 | Features::AVX,
            Architecture::X86_64
                if is_any(&["x86-64-v3", "x86-64-v4", "haswell", "broadwell", "znver", "sapphirerapids"])
                    || cpu.contains("lake") =>
            {
                V3
            }
            Architecture::AArch64 if is_any(&["neoverse-", "cortex-x", "cortex-a55", "cortex-a76", "cortex-a78"]) => {
                Features::LSE
            }
            _ => Features::empty(),
        }
    }

    /// Applies a list such as `+popcnt,-bmi`. Features that only permit instructions we never use are ignored;
    /// the error is one that we cannot honour.
    pub fn apply(mut self, list: &str) -> Result<Features, &str> {
        for item in list.split(',') {
            let (enabled, name) = (!item.starts_with('-'), item.trim_start_matches(['+', '-']));
            if let Some(&(_, cleared, set)) = NAMES.iter().find(|entry| entry.0 == name) {
                self = if enabled { self | set } else { self - cleared };
            } else if enabled && name != "reserve-x18" && UNSUPPORTED.iter().any(|prefix| name.starts_with(prefix))
                || !enabled && REQUIRED.contains(&name)
            {
                return Err(item);
            }
        }
        Ok(self)
    }
}
