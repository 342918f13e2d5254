//! The numbers of DWARF's constants, which the metadata gives by name.

use std::sync::LazyLock;

use gimli::{DwAte, DwCc, DwLang, DwTag};
use objwright_core::codegen::debug::Field;
use rustc_hash::FxHashMap;

static NUMBERS: LazyLock<FxHashMap<&[u8], u16>> = LazyLock::new(|| {
    let named = |number: u16| {
        let byte = u8::try_from(number).ok();
        let names = [
            DwTag(number).static_string(),
            DwLang(number).static_string(),
            byte.and_then(|byte| DwAte(byte).static_string()),
            byte.and_then(|byte| DwCc(byte).static_string()),
        ];
        names.into_iter().flatten().map(move |name| (name.as_bytes(), number))
    };
    // The standard's numbers, GNU's tags, and the assembler's language.
    (1..0x80).chain(0x4100..0x4110).chain([0x8001]).flat_map(named).collect()
});

pub fn number_of(field: Field) -> Option<u16> {
    match field {
        Field::Word(name) => NUMBERS.get(name).copied(),
        _ => u16::try_from(field.number()).ok().filter(|&number| number != 0),
    }
}
