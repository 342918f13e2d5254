//! The inline assembly that stands for what the IR cannot say.

use crate::input::construct::{Expansion, Intrinsic, Template};
use crate::ir::Type;

/// `name` is what follows `llvm.aarch64.`.
pub fn intrinsic(name: &str) -> Option<Intrinsic> {
    let (text, constraints) = match name {
        "clrex" => ("clrex", "~{memory}"),
        "get.fpcr" => ("mrs $0, fpcr", "=r"),
        "set.fpcr" => ("msr fpcr, $0", "r"),
        "get.fpsr" => ("mrs $0, fpsr", "=r"),
        "set.fpsr" => ("msr fpsr, $0", "r"),
        // The result comes with whether it failed.
        "rndr" => ("mrs $0, rndr; cset ${1:w}, eq", "=r,=r,~{cc}"),
        "rndrrs" => ("mrs $0, rndrrs; cset ${1:w}, eq", "=r,=r,~{cc}"),
        // After the address: whether it is for a write, the level, whether it streams, and whether it is data.
        "prefetch" => ("prfm #(($1 << 4) | ((1 - $4) << 3) | ($2 << 1) | $3), [$0]", "r,n,n,n,n"),
        _ => return None,
    };
    Some(Intrinsic::Assembled(text, constraints))
}

pub fn template(request: Expansion) -> Option<Template> {
    let Expansion::Register { name, writes, ty, features } = request else { return None };
    let name = name.to_ascii_lowercase();
    let (mnemonic, name, operand) = match name.split_at_checked(1)? {
        (bank @ ("x" | "w"), number) if number.parse::<u8>().is_ok() => {
            // x18 is never allocated.
            let reserving = format!("+reserve-x{number}");
            let is_reserved =
                number == "18" || features.into_iter().flatten().any(|list| list.split(',').any(|it| it == reserving));
            (is_reserved && (bank == "x") == (ty == Type::I64))
                .then(|| ("mov", name.clone(), format!("${{0:{bank}}}")))?
        }
        _ => {
            // ACLE's other spelling is the five numbers with colons between. The first is 0 or 1, for 2 or 3.
            let name = match name.split(':').collect::<Vec<&str>>()[..] {
                [op0, op1, n, m, op2] => format!("s{}_{op1}_c{n}_c{m}_{op2}", op0.parse::<u8>().ok()? | 2),
                _ => name.clone(),
            };
            if writes && super::assembly::word_of("msr", &format!("{name}, #0")).is_some() {
                // A field of the processor's state takes a constant.
                return Some((format!("msr {name}, $0"), "rn,~{memory}".to_owned()));
            }
            super::assembly::word_of("mrs", &format!("x0, {name}"))?;
            (if writes { "msr" } else { "mrs" }, name, "${0:x}".to_owned())
        }
    };
    Some(match writes {
        true => (format!("{mnemonic} {name}, {operand}"), "r,~{memory}".to_owned()),
        false => (format!("{mnemonic} {operand}, {name}"), "=r".to_owned()),
    })
}
