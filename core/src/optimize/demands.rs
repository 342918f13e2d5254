//! What a body asks of its frame. Some demands cannot be met together, so inlining must not join them.

use super::Setting;
use crate::ir::{Function, Opcode};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Demands: u8 {
        /// After an exception from a callee that pops its arguments, the frame pointer must give the stack pointer.
        const CALLEE_POPS = 1;
        const CALLEE_TAKES_FRAME_REGISTERS = 1 << 1;
        const VARIABLE_SIZE = 1 << 2;
        const REALIGNED = 1 << 3;
    }
}

const STACK_ALIGNMENT: u64 = 16;

impl Demands {
    pub fn of(setting: &Setting, function: &Function) -> Demands {
        let mut demands: Demands = function.calls.iter().map(|call| (setting.demands_of)(call.convention)).collect();
        demands.set(Demands::VARIABLE_SIZE, function.opcodes.contains(Opcode::DynamicAllocate));
        demands.set(Demands::REALIGNED, function.slots.iter().any(|slot| slot.alignment > STACK_ALIGNMENT));
        demands
    }

    /// Whether the back end may refuse a caller with these demands once it has taken in the callee.
    pub fn clash_with(self, callee: Demands) -> bool {
        let both = self | callee;
        let clashes = both.contains(Demands::CALLEE_POPS | Demands::VARIABLE_SIZE)
            || both.contains(Demands::CALLEE_TAKES_FRAME_REGISTERS) && both.iter().count() > 1;
        clashes && !callee.is_empty()
    }
}
