//! The intrinsics that belong to one machine: their names and types. Selection knows them by their place here.
//!
//! Those of the vector units are in each architecture's `vector`, which expands them.

pub use crate::input::construct::IntrinsicSignature as Signature;
use crate::ir::Type;
use crate::options::Architecture;

/// Declares an enum of a machine's intrinsics, each with its name after `llvm.` and its signature.
macro_rules! intrinsics {
    ($name:ident {
        $($variant:ident = $text:literal ($($parameter:expr),*) -> $result:expr $(, constant $($immediate:literal)*)?;)*
    }) => {
        $crate::byte_enum! {
            /// What `immediate(2)` of a `TargetIntrinsic` stands for.
            pub enum $name { $($variant,)* }
        }

        impl $name {
            const TABLE: &[(&str, Signature)] = &[$(($text, Signature {
                result: $result,
                parameters: &[$($parameter),*],
                immediates: &[$($($immediate),*)?],
            }),)*];
        }
    };
}

intrinsics!(X86Intrinsic {
    Pause = "x86.sse2.pause" () -> Type::VOID;
    TimeStamp = "x86.rdtsc" () -> Type::I64;
    ControlRegister = "x86.xgetbv" (Type::I32) -> Type::I64;
    SetRounding = "set.rounding" (Type::I32) -> Type::VOID;
});

intrinsics!(AArch64Intrinsic {
    SetRounding = "set.rounding" (Type::I32) -> Type::VOID;
    Isb = "aarch64.isb" (Type::I32) -> Type::VOID, constant 0;
    Hint = "aarch64.hint" (Type::I32) -> Type::VOID, constant 0;
    Dmb = "aarch64.dmb" (Type::I32) -> Type::VOID, constant 0;
    Dsb = "aarch64.dsb" (Type::I32) -> Type::VOID, constant 0;
});

fn table(architecture: Architecture) -> &'static [(&'static str, Signature)] {
    match architecture {
        Architecture::X86_64 => X86Intrinsic::TABLE,
        Architecture::AArch64 => AArch64Intrinsic::TABLE,
    }
}

pub fn name(architecture: Architecture, index: usize) -> &'static str {
    table(architecture)[index].0
}

/// `name` is what follows `llvm.`, type suffixes included.
pub fn find(architecture: Architecture, name: &str) -> Option<(u32, Signature)> {
    let table = table(architecture);
    table.iter().position(|entry| entry.0 == name).map(|index| (index as u32, table[index].1))
}

/// The immediate of the `Opcode::Builtin` for an intrinsic of the vector unit.
pub fn find_builtin(architecture: Architecture, name: &str) -> Option<u32> {
    super::backend_of(architecture).vectors.find_builtin(name).map(|index| index as u32)
}
