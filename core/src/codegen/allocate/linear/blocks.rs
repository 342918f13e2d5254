//! What the registers hold at the ends of each block, and the transfers that connect those states.

use super::Scan;
use crate::codegen::allocate::plan::{HOME, Phase, Point, Transfer};
use crate::codegen::allocate::trace::Cause;
use crate::codegen::machine::{MachineFunction, Register, RegisterSet, VReg};
use crate::id::{IdVec, Span};
use crate::ir::Block;

const NO_ARRIVAL: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Boundary {
    /// In `held`. The entry state leaves out the parameters.
    entry: Span,
    exit: Span,
    /// The head of its list in `arrivals`.
    last_arrival: u32,
}

/// An edge from a block that has been scanned.
#[derive(Clone, Copy)]
struct Arrival {
    from: Block,
    edge: u32,
    previous: u32,
}

#[derive(Default)]
pub struct Boundaries {
    blocks: IdVec<Block, Boundary>,
    held: Vec<(VReg, Register)>,
    arrivals: Vec<Arrival>,
}

impl Boundaries {
    pub fn reset(&mut self, function: &MachineFunction) {
        let empty = Boundary { entry: Span::default(), exit: Span::default(), last_arrival: NO_ARRIVAL };
        self.blocks.reset(function.blocks.len(), empty);
        self.held.clear();
        self.arrivals.clear();
    }

    /// Starts from the latest predecessor's registers, keeping the values that the earlier ones hold too.
    #[inline]
    pub fn enter(&mut self, scan: &mut Scan, block: Block) {
        let Some(&latest) = self.arrivals.get(self.blocks[block].last_arrival as usize) else { return };
        let data = scan.function.blocks[block];
        let exit = self.blocks[latest.from].exit;
        if !exit.is_empty() {
            // A value that was defined later than this may not exist on every path.
            let defined_by = 2 * scan.function.blocks[data.dominator].instructions.end;
            for &(value, register) in &self.held[exit.range()] {
                if scan.value(value).end >= 2 * data.instructions.start && scan.value(value).start < defined_by {
                    scan.hold(register, value);
                }
            }
            let mut earlier = latest.previous;
            while let Some(arrival) = self.arrivals.get(earlier as usize).filter(|_| !scan.occupied.is_empty()) {
                let held = self.held[self.blocks[arrival.from].exit.range()].iter();
                let common: RegisterSet = held.filter_map(|&(value, _)| scan.value(value).location.get()).collect();
                let point = Point::new(data.instructions.start as usize, Phase::Entry);
                scan.trace_all(scan.occupied - common, point, Cause::MissingOnEdge);
                scan.release_all(scan.occupied - common);
                earlier = arrival.previous;
            }
        }
        if !data.parameters.is_empty() {
            self.place_parameters(scan, block, latest);
        }
        let carried = scan.occupied.iter().map(|register| (scan.holder(register), register));
        let is_carried = |&(value, _): &(VReg, Register)| scan.value(value).start < 2 * data.instructions.start;
        self.blocks[block].entry = Span::append(&mut self.held, carried.filter(is_carried));
    }

    fn place_parameters(&mut self, scan: &mut Scan, block: Block, latest: Arrival) {
        let exit = &self.held[self.blocks[latest.from].exit.range()];
        let arguments = scan.function.edges[latest.edge as usize].arguments;
        let start = scan.function.blocks[block].instructions.start as usize;
        let mut taken = RegisterSet::EMPTY;
        for (number, argument) in scan.function.blocks[block].parameters.range().zip(arguments.range()) {
            let (parameter, argument) = (scan.function.lists[number], scan.function.lists[argument]);
            if scan.value(parameter).end == 0 {
                continue;
            }
            let class = scan.registers.set & scan.value(parameter).class.registers();
            let wish = exit.iter().find(|&&(value, _)| value == argument).map_or(Register::NONE, |it| it.1);
            let register = match scan.find_free(parameter, wish, RegisterSet::EMPTY) {
                Some(register) => register,
                None if 2 * (taken & class).len() < class.len() => scan.evict(start, parameter, taken),
                None => HOME,
            };
            if register == HOME {
                scan.trace(|scan| scan.none_free(parameter, Point::new(start, Phase::Entry)));
                scan.plan.homes.require(scan.function, parameter);
            } else {
                scan.hold(register, parameter);
                taken.insert(register);
            }
            scan.values[parameter.index()].origin = register;
            scan.plan.parameters[number] = register;
        }
    }

    #[inline]
    pub fn leave(&mut self, scan: &mut Scan, block: Block) {
        let held = scan.occupied.iter().map(|register| (scan.holder(register), register));
        self.blocks[block].exit = Span::append(&mut self.held, held);
        scan.release_all(scan.occupied);
        for edge in scan.function.blocks[block].edges.range() {
            let last = &mut self.blocks[scan.function.edges[edge].target].last_arrival;
            let previous = std::mem::replace(last, self.arrivals.len() as u32);
            self.arrivals.push(Arrival { from: block, edge: edge as u32, previous });
        }
    }

    pub fn connect(&self, scan: &mut Scan, predecessors: &IdVec<Block, u32>) {
        let function = &*scan.function;
        for arrival in &self.arrivals {
            let edge = &function.edges[arrival.edge as usize];
            let entry = self.blocks[edge.target].entry;
            if edge.arguments.is_empty() && (entry.is_empty() || predecessors[edge.target] == 1) {
                continue;
            }
            let exit = &self.held[self.blocks[arrival.from].exit.range()];
            exit.iter().for_each(|&(value, register)| scan.values[value.index()].location = register);
            for &(value, to) in &self.held[entry.range()] {
                let from = scan.values[value.index()].location;
                scan.plan.transfer_on_edge(function, Transfer { source: value, destination: value, from, to });
            }
            let parameters = function.blocks[edge.target].parameters.range();
            for (number, &source) in parameters.zip(function.edge_arguments(edge)) {
                let (destination, to) = (function.lists[number], scan.plan.parameters[number]);
                if source != VReg::NONE && to != Register::NONE {
                    let from = scan.values[source.index()].location;
                    scan.plan.transfer_on_edge(function, Transfer { source, destination, from, to });
                }
            }
            scan.plan.finish_edge(arrival.from, arrival.edge as usize, exit.iter().map(|it| it.1).collect());
            exit.iter().for_each(|&(value, _)| scan.values[value.index()].location = HOME);
        }
    }
}
