//! The ways from a module to a running program.

use std::fmt::{self, Display};

use fastrand::Rng;

use crate::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Object,
    /// The module comes as bitcode.
    Bitcode,
    /// It is printed as IR and read again.
    PrintedIr,
    /// GNU as makes the object of our assembly.
    PrintedAssembly,
    /// Our assembler does.
    OwnAssembler,
    /// Our assembler makes it of the reference's assembly, which llc wrote.
    LlcAssembly,
    Jit,
}

#[derive(Clone)]
pub struct Configuration {
    pub route: Route,
    pub flags: String,
}

impl Display for Configuration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} with {}", self.route, self.flags)
    }
}

fn route(target: Target, random: &mut Rng) -> Route {
    use Route::*;
    match random.choice([Object, Object, Bitcode, Bitcode, PrintedIr, PrintedAssembly, OwnAssembler, Jit]).unwrap() {
        Jit if !target.is_host() => Object,
        route => route,
    }
}

fn features(target: Target) -> &'static [&'static str] {
    match target {
        Target::X86_64 | Target::Windows => &[
            "+sse2",
            "+sse4.2,+popcnt,+lzcnt,+bmi,+bmi2",
            "+avx",
            "+avx2,+fma,+f16c,+popcnt,+lzcnt,+bmi,+bmi2",
            "+avx2",
        ],
        Target::AArch64 => &["+neon", "+neon,+lse"],
    }
}

/// The default, then each level with other settings, and each allocator short of registers.
pub fn configurations(target: Target, random: &mut Rng) -> Vec<Configuration> {
    let mut configurations = vec![Configuration { route: Route::Object, flags: "-O2".into() }];
    let (unoptimized, is_small) = (random.choice(["coloring", "linear-scan"]).filter(|_| random.bool()), random.bool());
    for (level, allocator) in [
        ("-O2", None),
        (if is_small { "-Os" } else { "-O2" }, Some("coloring")),
        ("-O2", Some("linear-scan")),
        ("-O1", Some("coloring")),
        ("-O0", unoptimized),
    ] {
        let mut flags = format!("{level} --features={}", random.choice(features(target)).unwrap());
        if let Some(allocator) = allocator {
            let registers = random.choice([4, 4, 5, 6, 8, 11]).unwrap();
            let frame = random.choice(["all", "non-leaf", "none"]).unwrap();
            flags += &format!(" --regalloc {allocator} --registers {registers} --frame-pointer {frame}");
        }
        configurations.push(Configuration { route: route(target, random), flags });
    }
    if target != Target::Windows {
        configurations.push(Configuration { route: Route::LlcAssembly, flags: "-O0".into() });
    }
    configurations
}
