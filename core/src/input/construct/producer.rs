//! Tells which version of LLVM wrote a module, since versions differ in how they pass some arguments.

/// For front ends that give their own minor version: the first of those with each version of LLVM from 18 on.
const FRONT_ENDS: [(&str, [u32; 5]); 2] =
    [("rustc version 1.", [78, 81, 87, 91, 95]), ("zig 0.", [13, 14, 15, 16, 17])];

/// What only some versions print, with one of them.
const SPELLINGS: [(&str, u32); 4] =
    [(" captures(", 21), (" dead_on_return", 21), (" nocreateundeforpoison", 22), ("declare void @llvm.dbg.", 19)];

/// Reads a string of `!llvm.ident`, or the one that opens bitcode.
pub fn version_in_ident(ident: &str) -> Option<u32> {
    let number_after =
        |start: &str| -> Option<u32> { ident.split_once(start)?.1.split(['.', ' ', '-']).next()?.parse().ok() };
    let by_table = |(start, firsts): &(&str, [u32; 5])| {
        let own = number_after(start)?;
        Some(17 + firsts.iter().filter(|&&first| first <= own).count() as u32)
    };
    let own = ["clang version ", "flang version ", "flang-new version ", "LLVM version ", "LLVM"]
        .into_iter()
        .find_map(number_after);
    own.or_else(|| FRONT_ENDS.iter().find_map(by_table))
}

pub fn version_by_syntax(text: &[u8]) -> Option<u32> {
    SPELLINGS.iter().find(|(spelling, _)| memchr::memmem::find(text, spelling.as_bytes()).is_some()).map(|it| it.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idents() {
        for (ident, version) in [
            ("Debian clang version 19.1.7 (3~deb12u1)", Some(19)),
            ("rustc version 1.77.2 (25ef9e3d8 2024-04-09)", Some(17)),
            ("rustc version 1.86.0-nightly", Some(19)),
            ("rustc version 1.95.0 (59807616e 2026-04-14)", Some(22)),
            ("GCC: (GNU) 12.2.0", None),
        ] {
            assert_eq!(version_in_ident(ident), version, "{ident}");
        }
    }
}
