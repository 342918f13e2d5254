//! Reads `.eh_frame` into rows.

use std::ops::Range;

use gimli::{BaseAddresses, CfaRule, CieOrFde, EhFrame, EndianSlice, LittleEndian, RegisterRule, UnwindSection};
use objwright_core::target::decode::{Machine, Operation, Register};

use super::image::{Image, find};
use super::{Fault, Problem};

pub(super) type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Every entry runs its CIE's instructions and every row copies its expressions, so long ones are not followed.
const LONGEST_CIE: usize = 4096;
const LONGEST_EXPRESSION: usize = 16;

/// One step of a DWARF expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Register(Register),
    Constant(u64),
    Apply(Operation),
    Dereference,
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    Undefined,
    /// In memory, at this offset from the canonical frame address (CFA).
    Saved(i64),
    /// A register plus an offset.
    Relative(Register, i64),
    SavedAt(Vec<Operator>),
    Computed(Vec<Operator>),
}

#[derive(Clone, Debug)]
pub struct Row {
    pub range: Range<u64>,
    /// It starts a frame description entry.
    pub is_first: bool,
    pub(super) cfa: Rule,
    /// Sorted by register. A register that has no rule keeps its value.
    pub(super) rules: Vec<(Register, Rule)>,
    /// Pushed arguments, which the unwinder pops before it enters a landing pad.
    pub(super) argument_bytes: u64,
}

/// What one frame description entry says besides its rows.
pub(super) struct Entry {
    pub range: Range<u64>,
    pub exception_table: Option<u64>,
    pub is_signal_frame: bool,
    pub return_column: Register,
    /// The table undoes a step of the prologue somewhere, so it means to be exact at every instruction.
    pub describes_epilogue: bool,
}

pub struct UnwindTable {
    /// Sorted by address.
    pub rows: Vec<Row>,
    pub(super) entries: Vec<Entry>,
}

impl UnwindTable {
    pub fn read(image: &Image, problems: &mut Vec<Problem>) -> UnwindTable {
        let mut table = UnwindTable { rows: Vec::new(), entries: Vec::new() };
        let mut damaged =
            |address: u64, cause: String| problems.push(Problem { fault: Fault::DamagedTable, address, cause });
        for section in &image.eh_frames {
            if let Err(error) = table.read_section(image, section, &mut damaged) {
                damaged(section.start, format!("the unwind table cannot be read: {error}"));
            }
        }
        super::function_table::read(image, &mut table, &mut damaged);
        table.rows.sort_by_key(|row| row.range.start);
        table.entries.sort_by_key(|entry| entry.range.start);
        for pair in table.entries.windows(2).filter(|pair| pair[0].range.end > pair[1].range.start) {
            damaged(pair[1].range.start, "two unwind entries cover this address".into());
        }
        table
    }

    fn read_section(
        &mut self,
        image: &Image,
        range: &Range<u64>,
        damaged: &mut impl FnMut(u64, String),
    ) -> gimli::Result<()> {
        let bytes = without_markers(image.bytes(range));
        let mut section = EhFrame::new(&bytes, LittleEndian);
        section.set_address_size(8);
        section.set_vendor(if image.machine == Machine::AArch64 {
            gimli::Vendor::AArch64
        } else {
            gimli::Vendor::Default
        });
        let bases = BaseAddresses::default().set_eh_frame(range.start);
        let mut context = gimli::UnwindContext::new();
        let mut entries = section.entries(&bases);
        while let Some(entry) = entries.next()? {
            let partial = match entry {
                CieOrFde::Cie(cie) if cie.entry_len() > LONGEST_CIE => {
                    damaged(
                        range.start + cie.offset() as u64,
                        format!("a CIE is longer than the limit of {LONGEST_CIE} bytes"),
                    );
                    break;
                }
                CieOrFde::Cie(_) => continue,
                CieOrFde::Fde(partial) => partial,
            };
            let entry = partial.parse(EhFrame::cie_from_offset)?;
            let covered = entry.initial_address()..entry.end_address();
            let code = find(&image.code, covered.start, |code| code).map(|index| &image.code[index]);
            if entry.len() == 0 && (covered.start == 0 || image.is_symbol_address(covered.start)) {
                continue;
            }
            // A signal trampoline's entry starts a byte early, which can be before its section.
            if !entry.is_signal_trampoline() && (covered.is_empty() || code.is_none_or(|code| covered.end > code.end)) {
                damaged(
                    range.start + entry.offset() as u64,
                    "an unwind entry covers addresses that are not code".into(),
                );
                continue;
            }
            // A relative pointer of zero is null, and reads as its own address.
            let pointee = |pointer: Option<gimli::Pointer>| {
                pointer.map(|pointer| pointer.pointer()).filter(|address| *address != 0 && !range.contains(address))
            };
            for (name, pointer) in [("exception table", entry.lsda()), ("personality routine", entry.personality())] {
                if pointee(pointer).is_some_and(|address| !image.is_symbol_address(address)) {
                    damaged(covered.start, format!("the unwind entry's pointer to its {name} leads nowhere"));
                }
            }
            let first_row = self.rows.len();
            let mut rows = entry.rows(&section, &bases, &mut context)?;
            while let Some(row) = rows.next_row()? {
                let range = row.start_address()..row.end_address().min(covered.end);
                if !range.is_empty() {
                    let is_first = self.rows.len() == first_row;
                    self.rows.push(Row { is_first, ..convert(row, range, &section, entry.cie().encoding()) });
                }
            }
            self.entries.push(Entry {
                range: covered,
                exception_table: pointee(entry.lsda()).filter(|&address| image.contains(address)),
                is_signal_frame: entry.is_signal_trampoline(),
                return_column: register(entry.cie().return_address_register()),
                describes_epilogue: self.rows[first_row..]
                    .windows(2)
                    .any(|pair| undoes(&pair[0], &pair[1], image.machine)),
            });
        }
        Ok(())
    }

    pub fn row_at(&self, address: u64) -> Option<&Row> {
        find(&self.rows, address, |row| &row.range).map(|index| &self.rows[index])
    }

    pub(super) fn entry_at(&self, address: u64) -> Option<&Entry> {
        find(&self.entries, address, |entry| &entry.range).map(|index| &self.entries[index])
    }
}

/// gimli refuses the augmentations `B` and `G`, which name AArch64's signing key and mark tagged frames. They have no
/// data and change no row, so they go, and the number that follows is written with more bytes to fill their place.
fn without_markers(section: &[u8]) -> Vec<u8> {
    let (mut bytes, mut start) = (section.to_vec(), 0);
    while let Some((&mut length, rest)) = bytes.get_mut(start..).and_then(<[u8]>::split_first_chunk_mut::<4>) {
        let length = u32::from_le_bytes(length) as usize;
        if let Some([0, 0, 0, 0, _version, body @ ..]) = rest.get_mut(..length)
            && let Some(end) = body.iter().position(|&letter| letter == 0)
            && let Some(&code_alignment @ ..0x80) = body.get(end + 1)
            && body[..end].iter().any(|letter| b"BG".contains(letter))
        {
            let mut plain: Vec<u8> = body[..=end].iter().copied().filter(|letter| !b"BG".contains(letter)).collect();
            plain.push(code_alignment | 0x80);
            plain.resize(end + 1, 0x80);
            plain.push(0);
            body[..end + 2].copy_from_slice(&plain);
        }
        start += 4 + length;
    }
    bytes
}

fn undoes(before: &Row, after: &Row, machine: Machine) -> bool {
    after.cfa == Rule::Relative(machine.stack_pointer(), machine.call_size()) && before.cfa != after.cfa
}

fn register(register: gimli::Register) -> Register {
    Register(register.0.min(Register::SCRATCH.0.into()) as u8)
}

fn convert(
    row: &gimli::UnwindTableRow<usize>,
    range: Range<u64>,
    section: &EhFrame<Bytes>,
    encoding: gimli::Encoding,
) -> Row {
    let steps = |expression: &gimli::UnwindExpression<usize>| {
        let steps = expression.get(section).ok().and_then(|expression| steps(expression, encoding));
        steps.unwrap_or_else(|| vec![Operator::Unsupported])
    };
    let cfa = match row.cfa() {
        CfaRule::RegisterAndOffset { register: base, offset } => Rule::Relative(register(*base), *offset),
        CfaRule::Expression(expression) => Rule::Computed(steps(expression)),
    };
    let rules = row.registers().filter_map(|(column, rule)| {
        let rule = match rule {
            RegisterRule::SameValue | RegisterRule::Constant(_) | RegisterRule::Architectural => return None,
            RegisterRule::Undefined => Rule::Undefined,
            RegisterRule::Offset(offset) => Rule::Saved(*offset),
            RegisterRule::ValOffset(offset) => {
                Rule::Computed(vec![Operator::Constant(*offset as u64), Operator::Apply(Operation::Add)])
            }
            RegisterRule::Register(other) => Rule::Relative(register(*other), 0),
            RegisterRule::Expression(expression) => Rule::SavedAt(steps(expression)),
            RegisterRule::ValExpression(expression) => Rule::Computed(steps(expression)),
        };
        Some((register(*column), rule))
    });
    let mut rules: Vec<(Register, Rule)> = rules.collect();
    rules.sort_by_key(|(register, _)| register.0);
    Row { range, is_first: false, cfa, rules, argument_bytes: row.saved_args_size() }
}

fn steps(expression: gimli::Expression<Bytes>, encoding: gimli::Encoding) -> Option<Vec<Operator>> {
    use gimli::Operation as Raw;
    let mut steps: Vec<Operator> = Vec::new();
    let mut operations = expression.operations(encoding);
    let plus = |value: u64| [Operator::Constant(value), Operator::Apply(Operation::Add)];
    while let Some(operation) = operations.next().ok()? {
        match operation {
            _ if steps.len() > LONGEST_EXPRESSION => return None,
            Raw::RegisterOffset { register: base, offset, .. } => {
                steps.push(Operator::Register(register(base)));
                steps.extend(plus(offset as u64));
            }
            Raw::PlusConstant { value } => steps.extend(plus(value)),
            Raw::UnsignedConstant { value } => steps.push(Operator::Constant(value)),
            Raw::SignedConstant { value } => steps.push(Operator::Constant(value as u64)),
            Raw::Plus => steps.push(Operator::Apply(Operation::Add)),
            Raw::Minus => steps.push(Operator::Apply(Operation::Subtract)),
            Raw::Deref { size: 8, .. } => steps.push(Operator::Dereference),
            _ => return None,
        }
    }
    Some(steps)
}
