//! What the assembler asks of a target.

use super::expression::{Expression, Meaning, Name, Names, Specifier, Term};
use super::fault::Parsed;
use super::statement::Statement;
use super::tokens::Tokens;
use crate::image::{Class, FixupKind};

/// A target's instructions and directives. One is made for each assembly, so it may keep state.
pub trait Syntax {
    /// Assembles an instruction. `mnemonic` is in lower case, and has been taken from the tokens; it is empty if the
    /// statement does not start with a name. The caller checks that no token is left.
    fn instruction(&mut self, mnemonic: &str, statement: &mut Statement, out: &mut Encoded) -> Parsed<()>;

    /// Handles a directive of the target's own, and says whether `name` (with its dot, in lower case) is one.
    fn directive(&mut self, name: &str, statement: &mut Statement, out: &mut Encoded) -> Parsed<bool>;

    /// Called before each template, for a target that has two syntaxes.
    fn set_intel_syntax(&mut self, _: bool) {}

    /// Reads a register's name in a `.cfi` directive, and gives its DWARF number.
    fn dwarf_register(&self, tokens: &mut Tokens) -> Parsed<u16>;

    /// Reads a register's name in a `.seh` directive, and gives its distance from the first of `class`.
    fn register_number(&self, _: &mut Tokens, _: Class) -> Option<u8> {
        None
    }

    /// Fills `bytes` with instructions that do nothing.
    fn fill_with_nops(&self, bytes: &mut [u8]);

    /// The relocation of `size` bytes of data that hold `symbol@specifier`, perhaps less their own address.
    fn data_relocation(&self, specifier: Specifier, size: u8, is_relative: bool) -> Option<FixupKind>;
}

/// Where the targets' assemblers differ in what they share.
#[derive(Debug)]
pub struct Dialect {
    /// `#` starts a comment anywhere. Otherwise it does only at the start of a statement. `//` and `/*` always do.
    pub hash_starts_comment: bool,
    /// The bytes of a `.word`.
    pub word_size: u8,
    /// `.align` takes a power of two, as `.p2align` does.
    pub align_takes_power: bool,
    pub instruction_alignment: u32,
    /// Symbols `$x` and `$d` mark where code and data start.
    pub has_mapping_symbols: bool,
    /// Wherever a memory operand can stand, so can a register plus any offset, or a symbol.
    pub has_rich_addresses: bool,
}

/// Stores a value in the bytes that start at a fixup's offset, or says why it does not fit. The last argument is
/// the field's `detail`.
pub type Patch = fn(&mut [u8], i64, u32) -> Result<(), &'static str>;

/// How a value that is not known yet gets into an instruction.
///
/// After layout, `patch` is called if the value is a number by then: a constant in an absolute field, or the
/// distance to a label of the same section, which no other module can replace, in a relative one. Otherwise the
/// linker gets `relocation`. If the one that is needed is missing, that is an error.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The value counts from the fixup's own offset.
    pub is_relative: bool,
    pub patch: Option<Patch>,
    pub detail: u32,
    pub relocation: Option<FixupKind>,
    /// For an absolute field: the relocation for a symbol less a label of this section.
    pub difference: Option<FixupKind>,
}

impl Field {
    /// A number of `size` bytes, signed or not.
    pub fn data(size: u8) -> Field {
        let (relocation, difference) = (Some(FixupKind::Absolute(size)), Some(FixupKind::Relative(size)));
        Field { is_relative: false, patch: Some(store::<false>), detail: size.into(), relocation, difference }
    }

    pub fn signed(size: u8) -> Field {
        Field { patch: Some(store::<true>), ..Field::data(size) }
    }

    /// A signed distance of `size` bytes.
    pub fn distance(size: u8, relocation: FixupKind) -> Field {
        Field { is_relative: true, relocation: Some(relocation), difference: None, ..Field::signed(size) }
    }

    /// One that only the linker can fill in.
    pub fn for_linker(relocation: FixupKind, is_relative: bool) -> Field {
        Field { is_relative, patch: None, detail: 0, relocation: Some(relocation), difference: None }
    }
}

fn store<const IS_SIGNED: bool>(bytes: &mut [u8], value: i64, size: u32) -> Result<(), &'static str> {
    let half = 1i128 << (8 * size - 1);
    if !(-half..if IS_SIGNED { half } else { 2 * half }).contains(&value.into()) {
        return Err("this value does not fit in its field");
    }
    bytes[..size as usize].copy_from_slice(&value.to_le_bytes()[..size as usize]);
    Ok(())
}

#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    /// In `Encoded::bytes`.
    pub offset: u32,
    /// Its specifier is not looked at: the target has chosen the field by it.
    pub value: Expression,
    pub field: Field,
    /// Where an error points.
    pub column: u32,
}

/// A constant that waits for the next literal pool.
#[derive(Clone, Copy, Debug)]
pub struct Literal {
    pub label: Name,
    pub value: Expression,
    pub size: u8,
}

/// What one statement assembles to. It starts empty.
#[derive(Debug, Default)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    /// For a branch with one fixup: the bytes of a shorter form, to be followed by one signed byte that counts from
    /// its end. The fixup is then the last 4 bytes, and its value allows for them.
    pub short_form: Vec<u8>,
    pub literals: Vec<Literal>,
}

impl Encoded {
    /// Puts `value` in the next literal pool (`.ltorg`, or the end of the section), and gives its address.
    pub fn literal(&mut self, names: &mut Names, value: Expression, size: u8) -> Expression {
        let label = names.unnamed(Meaning::Undefined);
        self.literals.push(Literal { label, value, size });
        Term::Symbol(label, 0).into()
    }
}
