//! The functions of an image, decoded once, with what can be known of them before any path is followed.

use std::borrow::Cow;
use std::ops::Range;

use objwright_core::target::decode::{Decoder, Effect, Flow, Instruction, Machine, Operand, Operation, RegisterSet};

use super::image::{Convention, FunctionSymbol, Helper, Image, find};
use super::landing_pads::{self, CallSite};
use super::unwind_table::UnwindTable;
use super::value::{Table, Value, extend};

pub struct Function {
    pub range: Range<u64>,
    pub is_part: bool,
    pub convention: Convention,
    pub instructions: Vec<Instruction>,
    calls_out: bool,
    /// The places inside it whose address is taken.
    pub labels: Vec<u64>,
    /// `None` if its exception table cannot be read.
    pub call_sites: Option<Vec<CallSite>>,
}

impl Function {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn landing_pad(&self, address: u64) -> Option<u64> {
        let sites = self.call_sites.as_ref()?;
        find(sites, address, |site| &site.range).map(|index| sites[index].landing_pad)
    }
}

/// What a call or tail call may assume.
pub struct Callee {
    pub address: Option<u64>,
    /// `None` if the callee is elsewhere and nothing describes it.
    pub convention: Option<Convention>,
    pub helper: Option<Helper>,
    pub is_defined_here: bool,
    /// It is defined here and calls nothing that is not, so its compiler may know that any stack will do.
    pub is_self_contained: bool,
}

pub struct Program<'a> {
    pub image: &'a Image,
    pub table: &'a UnwindTable,
    pub machine: Machine,
    /// Sorted and disjoint.
    pub functions: Vec<Function>,
}

impl<'a> Program<'a> {
    pub fn new(image: &'a Image, table: &'a UnwindTable) -> Program<'a> {
        let mut decoder = Decoder::new(image.machine);
        let functions = extents(image, table).into_iter().map(|symbol| function(symbol, image, table, &mut decoder));
        Program { image, table, machine: image.machine, functions: functions.collect() }
    }

    pub fn function_at(&self, address: u64) -> Option<usize> {
        find(&self.functions, address, |function| &function.range)
    }

    /// The instructions from `address` to the end of its function.
    pub fn instructions_from(&self, mut address: u64) -> impl Iterator<Item = Cow<'_, Instruction>> {
        let function = self.function_at(address).map(|index| &self.functions[index]);
        let mut rest: &[Instruction] = function.map_or(&[], |function| &function.instructions);
        std::iter::from_fn(move || {
            let end = function.map(|function| function.range.end).filter(|&end| address < end)?;
            if rest.first().is_some_and(|next| next.address < address) {
                rest = &rest[rest.partition_point(|instruction| instruction.address < address)..];
            }
            // A jump may land inside an instruction, as when it skips a lock prefix, or after data.
            let instruction = match rest.split_off_first().filter(|next| next.address == address) {
                Some(next) => Cow::Borrowed(next),
                None => {
                    rest = &function?.instructions;
                    Cow::Owned(Decoder::new(self.machine).decode(self.image.bytes(&(address..end)), address))
                }
            };
            address = instruction.end();
            Some(instruction)
        })
    }

    pub fn callee(&self, target: Value, instruction: &Instruction) -> Callee {
        let address = if let Value::Constant(address) = target { Some(address) } else { None };
        let defined = address.and_then(|address| self.function_at(address)).map(|index| &self.functions[index]);
        let of_site =
            self.image.call_conventions.get(&instruction.end()).filter(|_| matches!(instruction.flow, Flow::Call(_)));
        let noted = of_site.or_else(|| self.image.conventions.get(&address?));
        Callee {
            address,
            convention: noted.copied().or(defined.map(|function| function.convention)),
            helper: address.and_then(|address| self.image.helpers.get(&address).copied()),
            is_defined_here: defined.is_some(),
            is_self_contained: defined.is_some_and(|function| !function.calls_out),
        }
    }

    /// The `plausible` addresses in a table, and its length. That is not recorded, so the table is taken to end
    /// at the bound on its index or at the next landmark.
    pub fn table_targets(&self, table: Table, plausible: impl Fn(u64) -> bool) -> (Vec<u64>, u64) {
        let (start, size) = (u64::from(table.address), u64::from(table.entry_size));
        let room = self.image.landmarks_after(start).first().map_or(0, |next| (next - start) / size);
        let count = if table.last == u16::MAX { room } else { room.min(u64::from(table.last) + 1) };
        let entries = (0..count).map_while(|index| self.image.read(start + index * size, table.entry_size));
        let targets = entries.map(|entry| {
            u64::from(table.origin).wrapping_add(extend(entry, table.entry_size, table.signed) << table.shift)
        });
        let mut targets: Vec<u64> = targets.filter(|&target| plausible(target)).collect();
        targets.sort_unstable();
        targets.dedup();
        (targets, count)
    }
}

/// Functions are known by their symbols, and by their unwind entries where they have none.
fn extents(image: &Image, table: &UnwindTable) -> Vec<FunctionSymbol> {
    let mut extents = image.functions.clone();
    for extent in extents.iter_mut().filter(|extent| !extent.is_sized) {
        extent.range.end = table.entry_at(extent.range.start).map_or(extent.range.end, |entry| entry.range.end);
    }
    let tidy = |extents: &mut Vec<FunctionSymbol>| {
        extents.retain(|extent| !image.bytes(&extent.range).is_empty());
        extents.sort_by_key(|extent| {
            (extent.range.start, !extent.is_sized, extent.is_local, std::cmp::Reverse(extent.range.end))
        });
        extents.dedup_by_key(|extent| extent.range.start);
        for index in 1..extents.len() {
            extents[index - 1].range.end = extents[index - 1].range.end.min(extents[index].range.start);
        }
    };
    tidy(&mut extents);
    let unnamed = table.entries.iter().filter(|entry| !entry.is_signal_frame);
    let unnamed = unnamed.filter(|entry| find(&extents, entry.range.start, |extent| &extent.range).is_none());
    let unnamed: Vec<FunctionSymbol> = unnamed
        .map(|entry| FunctionSymbol { range: entry.range.clone(), is_sized: true, is_local: true, is_part: true })
        .collect();
    extents.extend(unnamed);
    tidy(&mut extents);
    extents
}

fn function(symbol: FunctionSymbol, image: &Image, table: &UnwindTable, decoder: &mut Decoder) -> Function {
    let FunctionSymbol { range, is_part, is_local, .. } = symbol;
    let mut instructions: Vec<Instruction> = Vec::new();
    let mut address = range.start;
    while address < range.end {
        let mut instruction = decoder.decode(image.bytes(&(address..range.end)), address);
        if let Flow::Call(target) | Flow::Jump(target) = &mut instruction.flow
            && matches!(*target, Operand::Constant(address) if image.helpers.get(&address) == Some(&Helper::Thunk))
        {
            *target = Operand::Unknown;
        }
        address = instruction.end();
        instructions.push(instruction);
    }

    let constant = |effect: &Effect| match *effect {
        Effect::Copy { from: Operand::Constant(address), .. } => Some(address),
        Effect::Compute {
            operation: Operation::Add,
            left: Operand::Constant(0),
            right: Operand::Constant(address),
            ..
        } => Some(address),
        _ => None,
    };
    let first_label = range.start + u64::from(!is_part);
    let relocated = image.landmarks_after(first_label - 1).iter().copied().take_while(|&address| address < range.end);
    let taken = instructions.iter().flat_map(|instruction| {
        let addresses = instruction.effects.iter().filter_map(constant);
        // The page of a nearby symbol is a constant too, and no label.
        addresses.filter(|address| (first_label..range.end).contains(address) && !is_adrp(image, instruction))
    });
    let labels: Vec<u64> = relocated.chain(taken).collect();

    let popped_bytes = instructions.iter().find_map(|instruction| match instruction.flow {
        Flow::Return { pops: pops @ 1.., .. } => Some(u32::from(pops)),
        _ => None,
    });
    let mut convention =
        image.conventions.get(&range.start).copied().unwrap_or(Convention { popped_bytes, ..Convention::c(image) });
    convention.preserved = RegisterSet(convention.preserved.0 & image.machine.data_registers().0);

    let is_private = is_local && !is_part && image.landmarks.binary_search(&range.start).is_err();
    if is_private && !image.conventions.contains_key(&range.start) {
        convention.preserved.0 &= !never_saved(&instructions).0;
    }

    let exception_table = table.entry_at(range.start).and_then(|entry| Some((entry.exception_table?, &entry.range)));
    let call_sites =
        exception_table.map_or(Some(Vec::new()), |(address, range)| landing_pads::read(image, address, range));
    let calls_out = instructions.iter().any(
        |instruction| matches!(instruction.flow, Flow::Call(Operand::Constant(target)) if !image.contains(target)),
    );
    Function { range, is_part, convention, instructions, calls_out, labels, call_sites }
}

fn is_adrp(image: &Image, instruction: &Instruction) -> bool {
    image.machine == Machine::AArch64
        && image.bytes_from(instruction.address).get(3).is_some_and(|top| top & 0x9f == 0x90)
}

/// The registers that a function overwrites and never copies. Assembly leaves those to the callers of a private
/// function, which are then judged by what it really preserves.
fn never_saved(instructions: &[Instruction]) -> RegisterSet {
    let (mut written, mut copied) = (RegisterSet::default(), RegisterSet::default());
    for &effect in instructions.iter().flat_map(|instruction| &instruction.effects) {
        written = effect.written_register().map_or(written, |register| written.with(register));
        if let Effect::Copy { from: Operand::Register(from), .. }
        | Effect::Store { from: Operand::Register(from), .. } = effect
        {
            copied = copied.with(from);
        }
    }
    let returns = instructions.iter().any(|instruction| matches!(instruction.flow, Flow::Return { .. }));
    RegisterSet(if returns { written.0 & !copied.0 } else { 0 })
}
