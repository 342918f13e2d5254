//! The names of system registers and operations. A number is `op0`, `op1`, `CRn`, `CRm` and `op2`, highest first.

use rustc_hash::FxHashMap;
use std::sync::LazyLock;

const WIDTHS: [u32; 5] = [2, 3, 4, 4, 3];
/// An operation's `op0` is 1, and is no part of its field.
const OPERATION: u32 = 1 << 14;

pub static NUMBERS: LazyLock<FxHashMap<&str, u32>> = LazyLock::new(|| {
    let mut numbers = FxHashMap::default();
    for line in include_str!("tables/system.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split(' ');
        let first = join(words.by_ref().take(4).chain(["0"])).expect("a line starts with four numbers");
        for (names, number) in words.zip(first..).filter(|&(names, _)| names != "-") {
            numbers.extend(names.split('/').map(|name| (name, number)));
        }
    }
    numbers
});

fn join<'a>(mut fields: impl Iterator<Item = &'a str>) -> Option<u32> {
    let add = |number: u32, width: u32| {
        let field: u32 = fields.next()?.trim_start_matches('c').parse().ok()?;
        (field >> width == 0).then_some(number << width | field)
    };
    WIDTHS.into_iter().try_fold(0, add).filter(|_| fields.next().is_none())
}

pub fn register(name: &str) -> Option<u32> {
    let generic = name.strip_prefix('s').and_then(|fields| join(fields.split('_')));
    generic.or_else(|| NUMBERS.get(name).copied().filter(|&number| number >= 2 * OPERATION))
}

/// Assemblers differ in which names they know and which registers they let be written, so most go by their numbers.
pub fn portable_register_name(number: u32) -> Option<String> {
    let known = ["tpidr_el0", "nzcv", "fpcr", "fpsr"].into_iter().find(|name| NUMBERS[name] == number);
    let (op0, op1, n, m, op2) = (number >> 14, number >> 11 & 7, number >> 7 & 15, number >> 3 & 15, number & 7);
    (op0 >= 2).then(|| known.map_or_else(|| format!("s{op0}_{op1}_c{n}_c{m}_{op2}"), str::to_owned))
}

pub fn operation(mnemonic: &str, name: &str, takes_register: bool) -> Option<u32> {
    // The twin of an invalidation that does not wait for slow memory has the next `CRn`.
    if let Some(plain) = name.strip_suffix("nxs").filter(|plain| mnemonic == "tlbi" && !plain.ends_with("nxs")) {
        return operation(mnemonic, plain, takes_register).map(|number| number | 1 << 7);
    }
    let key = format!("{mnemonic}.{name}{}", if takes_register { "" } else { "!" });
    NUMBERS.get(key.as_str()).map(|number| number - OPERATION)
}

pub fn operation_name(mnemonic: &str, field: u32, takes_register: bool) -> Option<&'static str> {
    let (key, _) = NUMBERS.iter().find(|&(_, &number)| number == field | OPERATION)?;
    let name = key.strip_prefix(mnemonic)?.strip_prefix('.')?;
    (name.ends_with('!') != takes_register).then(|| name.trim_end_matches('!'))
}
