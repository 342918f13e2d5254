//! Merges stores of constants, and of the pieces of one value. The merged store stands where the last one stood.

use super::{Base, split};
use crate::codegen::context::Context;
use crate::ir::edit::rewrite;
use crate::ir::{Block, Cursor, Function, Opcode, Type, Value};

/// How many stores may wait to be merged.
const LONGEST_RUN: usize = 32;

#[derive(Clone, Copy)]
enum Data {
    Number(u64),
    /// The bits of `source` from `shift` on.
    Part {
        source: Value,
        shift: u64,
        is_swapped: bool,
    },
}

#[derive(Clone, Copy)]
struct Store {
    value: Value,
    /// Within the block.
    place: usize,
    address: Value,
    offset: i128,
    size: u32,
    data: Data,
}

#[derive(Default)]
pub struct Merger {
    /// Stores from one base that overlap nothing since the first of them.
    run: Vec<Store>,
    /// The stores to drop, and with a size other than 0, to replace.
    changes: Vec<Store>,
}

impl Merger {
    pub fn run(&mut self, context: &Context, function: &mut Function, block: Block) {
        let mut current = Base::Pointer(Value::NONE);
        for (place, &value) in function.instructions(block).iter().enumerate() {
            let instruction = &function[value];
            let ([address, stored], is_store) = (instruction.pair(), instruction.opcode == Opcode::Store);
            let data = if is_store { data_of(function, stored) } else { None };
            if self.run.is_empty() && data.is_none() || instruction.opcode != Opcode::Load && !instruction.has_effect()
            {
                continue;
            }
            let ty = if is_store { function[stored].ty } else { instruction.ty };
            let is_plain = (is_store || instruction.opcode == Opcode::Load) && !instruction.is_ordered();
            if !is_plain || ty.is_aggregate() {
                self.end_run(context);
                continue;
            }
            let ((base, offset), size) = (split(function, address), ty.bytes());
            let overlaps =
                |it: &Store| it.offset < offset + i128::from(size) && offset < it.offset + i128::from(it.size);
            if base != current || self.run.len() == LONGEST_RUN || self.run.iter().any(overlaps) {
                self.end_run(context);
            }
            current = base;
            self.run.extend(data.map(|data| Store { value, place, address, offset, size, data }));
        }
        self.end_run(context);
        if self.changes.is_empty() {
            return;
        }
        self.changes.sort_unstable_by_key(|change| change.place);
        let mut changes = self.changes.drain(..).peekable();
        rewrite(
            function,
            block,
            |function, value| function[value].opcode == Opcode::Store,
            |cursor, value| match changes.next_if(|change| change.value == value) {
                Some(change) if change.size != 0 => add_store(cursor, change),
                Some(_) => {}
                None => drop(cursor.place(value)),
            },
        );
    }

    fn end_run(&mut self, context: &Context) {
        self.run.sort_unstable_by_key(|store| store.offset);
        let mut rest: &[Store] = &self.run;
        while rest.len() > 1 {
            let merged = (2..=rest.len().min(8)).rev().find_map(|count| Some((count, join(context, &rest[..count])?)));
            let count = merged.map_or(1, |(count, _)| count);
            if let Some((_, merged)) = merged {
                let change =
                    |&store: &Store| if store.place == merged.place { merged } else { Store { size: 0, ..store } };
                self.changes.extend(rest[..count].iter().map(change));
            }
            rest = &rest[count..];
        }
        self.run.clear();
    }
}

#[inline]
fn data_of(function: &Function, value: Value) -> Option<Data> {
    let instruction = &function[value];
    if !matches!(instruction.ty, Type::I8 | Type::I16 | Type::I32) {
        return None;
    }
    if instruction.opcode != Opcode::Truncate {
        return function.constant(value).map(Data::Number);
    }
    let whole = instruction.operand();
    let shifts = (function[whole].opcode == Opcode::ShiftRightLogical).then_some(function[whole].triple());
    let shifted = shifts.and_then(|[source, amount, _]| Some((source, function.constant(amount)?)));
    let (source, shift) = shifted.unwrap_or((whole, 0));
    (function[source].ty.bits() <= 64 && shift < 64).then_some(Data::Part { source, shift, is_swapped: false })
}

/// The one store that does the work of these, which are in the order of their addresses, if it is any cheaper.
fn join(context: &Context, stores: &[Store]) -> Option<Store> {
    let size: u32 = stores.iter().map(|store| store.size).sum();
    if !matches!(size, 2 | 4 | 8) || stores.windows(2).any(|it| it[0].offset + i128::from(it[0].size) != it[1].offset) {
        return None;
    }
    let bit = |store: &Store| 8 * (store.offset - stores[0].offset) as u64;
    let data = match (stores[0].data, stores[stores.len() - 1].data) {
        (Data::Part { source, shift: first, .. }, Data::Part { shift: last, .. }) => {
            let is_swapped = last < first;
            let follows = |store: &Store| {
                let expected = if is_swapped { first.wrapping_sub(bit(store)) } else { first + bit(store) };
                matches!(store.data, Data::Part { source: own, shift, .. } if (own, shift) == (source, expected))
            };
            let can_swap = size >= 4 && size as usize == stores.len();
            (stores.iter().all(follows) && (can_swap || !is_swapped)).then_some(())?;
            Data::Part { source, shift: first.min(last), is_swapped }
        }
        _ => {
            let add = |bits: u64, store: &Store| match store.data {
                Data::Number(number) => Some(bits | number << bit(store)),
                Data::Part { .. } => None,
            };
            Data::Number(stores.iter().try_fold(0, add).filter(|&bits| stores.len() > 2 || is_cheap(context, bits))?)
        }
    };
    let last = stores.iter().max_by_key(|store| store.place)?;
    Some(Store { value: last.value, place: last.place, size, data, ..stores[0] })
}

fn is_cheap(context: &Context, bits: u64) -> bool {
    (context.machine().costs.is_cheap_constant)(bits)
}

fn add_store(cursor: &mut Cursor, store: Store) {
    let ty = Type::integer(8 * store.size);
    let stored = match store.data {
        Data::Number(bits) => cursor.constant(ty, bits),
        Data::Part { source, shift, is_swapped } => {
            let shifted =
                if shift == 0 { source } else { cursor.binary_with(Opcode::ShiftRightLogical, source, shift) };
            let part = cursor.resize(Opcode::ZeroExtend, shifted, ty);
            if is_swapped { cursor.unary(Opcode::SwapBytes, part) } else { part }
        }
    };
    cursor.store(stored, store.address, 0);
}
