//! From stack slots to values: scalar replacement of aggregates, and the one construction of SSA form.

mod demote;
mod placement;
mod promote;
mod split;
mod survey;

pub use demote::Demoter;
pub use promote::Promoter;

use super::measure::returns_twice;
use super::setting::Setting;
use crate::ir::analysis::ControlFlow;
use crate::ir::debug::RecordOperand;
use crate::ir::{Function, Opcode, Type};

#[derive(Default)]
pub struct Slots {
    survey: survey::Survey,
    splitter: split::Splitter,
    pub promoter: Promoter,
    pub demoter: Demoter,
}

impl Slots {
    /// Whether some slot could live in registers.
    pub fn finds_variables(&mut self, setting: &Setting, function: &Function, flow: &mut ControlFlow) -> bool {
        if function.slots.iter().all(|slot| slot.size == 0) || returns_twice(function) {
            return false;
        }
        flow.require_dominators(function);
        self.survey.run(setting, function, &flow.graph)
    }

    /// Follows `finds_variables`. Returns how many slots it has replaced.
    pub fn replace(&mut self, setting: &Setting, function: &mut Function, flow: &mut ControlFlow) -> usize {
        self.promoter.begin(function);
        self.splitter.run(setting, function, &flow.graph, &self.survey, &mut self.promoter);
        self.promoter.run(function, flow);
        self.survey.usages.iter().filter(|usage| usage.is_mentioned && usage.is_replaceable()).count()
    }

    /// Promotes a builder's variables, but for those that a debugger is to find in the frame.
    pub fn promote_variables(&mut self, function: &mut Function, flow: &mut ControlFlow) {
        if !function.slots.iter().any(|slot| slot.is_variable) || returns_twice(function) {
            return;
        }
        self.promoter.begin(function);
        for (slot, data) in function.slots.entries().filter(|(_, data)| data.is_variable) {
            self.promoter.types[slot] = data.ty;
        }
        for operand in &function.debug.operands {
            if let RecordOperand::Value(address) = *operand
                && function[address].opcode == Opcode::SlotAddress
            {
                self.promoter.types[function[address].slot()] = Type::VOID;
            }
        }
        self.promoter.run(function, flow);
    }
}
