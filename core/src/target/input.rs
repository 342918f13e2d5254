//! What the readers and the builder are told of each architecture.

use super::intrinsics;
use crate::input::construct::{Intrinsic, TargetTable};
use crate::triple::{Architecture, Target};

pub fn input_table(target: Target) -> TargetTable {
    match target.architecture {
        Architecture::X86_64 => TargetTable {
            data_layout: if target.platform.is_windows() {
                &["e", "m:w", "i64:64", "f80:128", "n8:16:32:64", "S128"]
            } else {
                &["e", "m:e", "i64:64", "f80:128", "n8:16:32:64", "S128"]
            },
            find_intrinsic: |name| is_own(name, "x86.").then(|| find_intrinsic(Architecture::X86_64, name)),
            // An address scales by up to eight.
            free_shift: 3,
            has_coherent_caches: true,
            template: super::x86_64::expansions::template,
        },
        Architecture::AArch64 => TargetTable {
            data_layout: &["e", "m:e", "i8:8:32", "i16:16:32", "i64:64", "i128:128", "n32:64", "S128"],
            find_intrinsic: |name| {
                let assembled = name.strip_prefix("aarch64.").and_then(super::aarch64::expansions::intrinsic);
                assembled.or_else(|| is_own(name, "aarch64.").then(|| find_intrinsic(Architecture::AArch64, name)))
            },
            // One instruction multiplies and adds.
            free_shift: 0,
            has_coherent_caches: false,
            template: super::aarch64::expansions::template,
        },
    }
}

fn find_intrinsic(architecture: Architecture, name: &str) -> Intrinsic {
    match intrinsics::find(architecture, name) {
        Some((index, signature)) => Intrinsic::Target(index, signature),
        None => intrinsics::find_builtin(architecture, name).map_or(Intrinsic::Unknown, Intrinsic::Builtin),
    }
}

/// Whether the target's table decides on the intrinsic.
fn is_own(name: &str, prefix: &str) -> bool {
    name.starts_with(prefix) || name == "set.rounding"
}
