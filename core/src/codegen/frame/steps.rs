//! The abstract steps of a prologue and an epilogue, and what each does to the unwind state.

use super::Frame;
use crate::codegen::context::{Context, Machine, SaveLayout};
use crate::codegen::machine::{Class, FrameNeeds, Register, RegisterSet};
use crate::image::{FrameStep, Transfer, UnwindRow};
use crate::ir::FunctionFlags;

const DEFAULT_PROBE_INTERVAL: u32 = 4096;
/// The platform register of the one machine that has a shadow call stack.
const SHADOW_STACK_POINTER: Register = Register::integer(18);
const MOST_UNROLLED_PROBES: u32 = 4;
/// The most that a paired access can move the stack pointer by, or be offset by.
const MOST_PAIR_OFFSET: u32 = 496;
const MOST_LONE_OFFSET: u32 = 240;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub row: UnwindRow,
    /// From the CFA down to the stack pointer, but for realignment and dynamic allocation.
    pub depth: u32,
}

impl State {
    pub fn at_entry(machine: &Machine) -> State {
        let depth = machine.return_address_size();
        let (cfa_register, saved) = (machine.stack_pointer, RegisterSet::EMPTY);
        State {
            row: UnwindRow {
                cfa_register,
                cfa_offset: depth as i32,
                saved,
                return_address_signed: false,
                shadow_stack: None,
            },
            depth,
        }
    }

    pub fn after(mut self, step: FrameStep, machine: &Machine) -> State {
        let registers =
            |transfer: Transfer| [transfer.first].into_iter().chain(transfer.second).collect::<RegisterSet>();
        let row = &mut self.row;
        match step {
            FrameStep::SignReturnAddress | FrameStep::AuthenticateReturnAddress => row.return_address_signed ^= true,
            FrameStep::PushShadowStack(pointer) => row.shadow_stack = Some(pointer),
            FrameStep::PopShadowStack(_) => row.shadow_stack = None,
            FrameStep::Save(transfer) => {
                self.depth += transfer.moves_by;
                row.saved |= registers(transfer);
            }
            FrameStep::Restore(transfer) => {
                self.depth -= transfer.moves_by;
                row.saved -= registers(transfer);
                if registers(transfer).contains(row.cfa_register) {
                    row.cfa_register = machine.stack_pointer;
                }
            }
            FrameStep::Allocate(bytes) => self.depth += bytes,
            FrameStep::Release(bytes) => self.depth -= bytes,
            FrameStep::SetFramePointer => {
                (row.cfa_register, row.cfa_offset) = (machine.frame_pointer, self.depth as i32)
            }
            FrameStep::RecoverStackPointer(below) => self.depth = row.cfa_offset as u32 + below,
            FrameStep::SetProbeLimit(total) if row.cfa_register == machine.stack_pointer => {
                (row.cfa_register, row.cfa_offset) = (machine.probe_register, (self.depth + total) as i32);
            }
            FrameStep::ProbeLoop { total, .. } => {
                self.depth += total;
                if row.cfa_register == machine.probe_register {
                    row.cfa_register = machine.stack_pointer;
                }
            }
            FrameStep::SetBasePointer | FrameStep::Realign(_) | FrameStep::Probe | FrameStep::SetProbeLimit(_) => {}
            FrameStep::ProbeAhead(_)
            | FrameStep::SetLowFramePointer
            | FrameStep::LoadGoroutine(_)
            | FrameStep::Zero(_) => {}
        }
        if row.cfa_register == machine.stack_pointer {
            row.cfa_offset = self.depth as i32;
        }
        self
    }
}

/// The distance between stack probes, if the function asks for them.
pub fn probe_interval(context: &Context) -> Option<u32> {
    let interval = context.header.attributes.probe_interval.unwrap_or(DEFAULT_PROBE_INTERVAL);
    (context.has(FunctionFlags::PROBE_STACK) || context.platform().probe_routine.is_some())
        .then_some((interval & !15).clamp(16, 1 << 20))
}

impl Frame {
    /// Starts the prologue with the saves. Leaves `depth` at the bottom of the save area.
    /// If that area also takes `slots`, a size and an alignment, returns their offset in it.
    pub(super) fn lay_out_saves(&mut self, context: &Context, headroom: u32, slots: Option<(u64, u64)>) -> Option<u32> {
        let machine = context.machine();
        self.prologue.clear();
        self.saves.clear();
        self.depth = machine.return_address_size();
        match machine.saves {
            SaveLayout::Paired => return self.save_in_pairs(context, headroom, slots),
            SaveLayout::PushedFirst => unreachable!("such a frame is laid out whole"),
            SaveLayout::Pushed => self.save_by_pushing(machine, headroom),
        }
        None
    }

    /// The whole prologue and epilogue of a Go frame of `size` bytes.
    pub(super) fn save_for_go(&mut self, machine: &Machine, link: Register, size: u32) {
        self.prologue.clear();
        self.epilogue.clear();
        self.saves.clear();
        self.depth = 0;
        if size != 0 {
            let moves_by = if size <= MOST_LONE_OFFSET { size } else { 0 };
            let return_address = Transfer { first: link, second: None, width: 8, offset: 0, moves_by };
            self.allocate(size - moves_by);
            self.save(return_address);
            self.save(Transfer { first: machine.frame_pointer, offset: -8i32 as u32, moves_by: 0, ..return_address });
            self.prologue.push(FrameStep::SetLowFramePointer);
            self.saved = RegisterSet::of(&[link, machine.frame_pointer]);
            self.undo_saves();
        }
    }

    pub(super) fn save(&mut self, transfer: Transfer) {
        self.depth += transfer.moves_by;
        let offset = transfer.offset as i32 - self.depth as i32;
        self.saves.push((transfer.first, offset));
        self.saves.extend(transfer.second.map(|second| (second, offset + i32::from(transfer.width))));
        self.prologue.push(FrameStep::Save(transfer));
    }

    pub(super) fn set_frame_pointer(&mut self) {
        self.prologue.push(FrameStep::SetFramePointer);
        self.frame_pointer_depth = self.depth;
    }

    pub(super) fn allocate(&mut self, bytes: u32) {
        self.prologue.extend((bytes != 0).then_some(FrameStep::Allocate(bytes)));
        self.depth += bytes;
    }

    fn save_by_pushing(&mut self, machine: &Machine, headroom: u32) {
        self.allocate(headroom);
        let push = |first: Register| Transfer { first, second: None, width: 8, offset: 0, moves_by: 8 };
        let mut rest = self.saved;
        if self.plan.frame_pointer {
            self.save(push(machine.frame_pointer));
            self.set_frame_pointer();
            rest.remove(machine.frame_pointer);
        }
        for register in (rest & Class::Integer.registers()).iter() {
            self.save(push(register));
        }
        let floats = rest & Class::Float.registers();
        self.allocate(16 * floats.len() as u32);
        for (index, first) in floats.iter().enumerate() {
            self.save(Transfer { first, second: None, width: 16, offset: 16 * index as u32, moves_by: 0 });
        }
    }

    /// The frame record lies lowest, where the first save, which also moves the stack pointer, puts it.
    fn save_in_pairs(&mut self, context: &Context, headroom: u32, slots: Option<(u64, u64)>) -> Option<u32> {
        let link = context.machine().link_register.expect("a frame record holds the link register");
        let low_halves = context.convention.preserved_low_half;
        let is_signed = context.has(FunctionFlags::SIGN_LEAF_RETURN_ADDRESS)
            || context.has(FunctionFlags::SIGN_RETURN_ADDRESS) && self.saved.contains(link);
        self.prologue.extend(is_signed.then_some(FrameStep::SignReturnAddress));
        self.allocate(headroom);

        if context.has(FunctionFlags::SHADOW_CALL_STACK) && self.saved.contains(link) {
            self.prologue.push(FrameStep::PushShadowStack(SHADOW_STACK_POINTER));
        }
        let record = self.saved & RegisterSet::of(&[context.machine().frame_pointer, link]);
        let (integers, floats) = (self.saved & Class::Integer.registers(), self.saved & Class::Float.registers());
        let groups = [
            (record, integers - record, 8),
            (floats & low_halves, RegisterSet::EMPTY, 8),
            (floats - low_halves, RegisterSet::EMPTY, 16),
        ];
        let mut transfers: smallvec::SmallVec<[Transfer; 12]> = smallvec::SmallVec::new();
        let mut size: u32 = 0;
        for (leading, trailing, width) in groups {
            let mut registers = leading.iter().chain(trailing.iter());
            while let Some(first) = registers.next() {
                let (second, offset) = (registers.next(), size.next_multiple_of(width.into()));
                transfers.push(Transfer { first, second, width, offset, moves_by: 0 });
                size = offset + u32::from(width) * if second.is_some() { 2 } else { 1 };
            }
        }
        let reach =
            transfers.first().map_or(0, |it| if it.second.is_some() { MOST_PAIR_OFFSET } else { MOST_LONE_OFFSET });
        let risen = slots.and_then(|(bytes, alignment)| {
            let start = u64::from(size).next_multiple_of(alignment);
            (start + bytes <= reach.into()).then_some((start as u32, (start + bytes) as u32))
        });
        size = risen.map_or(size, |(_, end)| end).next_multiple_of(16);
        match transfers.first_mut() {
            Some(first) if size <= reach => first.moves_by = size,
            _ => self.allocate(size),
        }
        for transfer in transfers {
            self.save(transfer);
        }
        if self.plan.frame_pointer {
            self.set_frame_pointer();
        }
        risen.map(|(start, _)| start)
    }

    /// Ends the prologue with `locals` bytes more, and derives the epilogue.
    pub(super) fn finish_steps(&mut self, context: &Context, locals: u32, needs: &FrameNeeds) {
        self.epilogue.clear();
        if needs.dynamic_stack || self.plan.realign.is_some() {
            self.epilogue.push(FrameStep::RecoverStackPointer(self.depth - self.frame_pointer_depth));
        } else if locals != 0 {
            self.epilogue.push(FrameStep::Release(locals));
        }
        self.undo_saves();

        match probe_interval(context) {
            Some(interval) => {
                let may_loop = !(needs.arguments | self.preserved).contains(context.machine().probe_register);
                self.allocate_with_probes(locals, interval, may_loop);
            }
            None => {
                self.allocate(locals);
                self.prologue.extend(self.plan.realign.map(FrameStep::Realign));
            }
        }
        self.prologue.extend(self.plan.base_pointer.then_some(FrameStep::SetBasePointer));
    }

    fn undo_saves(&mut self) {
        self.epilogue.extend(self.prologue.iter().rev().filter_map(|&step| match step {
            FrameStep::Save(transfer) => Some(FrameStep::Restore(transfer)),
            FrameStep::Allocate(bytes) => Some(FrameStep::Release(bytes)),
            FrameStep::PushShadowStack(pointer) => Some(FrameStep::PopShadowStack(pointer)),
            FrameStep::SignReturnAddress => Some(FrameStep::AuthenticateReturnAddress),
            _ => None,
        }));
    }

    fn allocate_with_probes(&mut self, locals: u32, interval: u32, may_loop: bool) {
        // Realigning skips an unknown distance, so the most that it can skip is probed first and given back.
        let slack = self.plan.realign.unwrap_or(0);
        let (pages, rest) = ((locals + slack) / interval, (locals + slack) % interval);
        if pages > MOST_UNROLLED_PROBES && may_loop {
            let total = pages * interval;
            self.prologue.extend([FrameStep::SetProbeLimit(total), FrameStep::ProbeLoop { interval, total }]);
            self.depth += total;
        } else {
            for _ in 0..pages {
                self.allocate(interval);
                self.prologue.push(FrameStep::Probe);
            }
        }
        self.allocate(rest);
        // A callee counts on a probe within a quarter of the interval above its own frame.
        self.prologue.extend((rest > interval / 4).then_some(FrameStep::Probe));
        if slack != 0 {
            self.prologue.extend([FrameStep::Release(slack), FrameStep::Realign(slack)]);
            self.depth -= slack;
        }
    }
}
