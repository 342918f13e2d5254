//! Completes a function once all its names are known: gives edges their targets, and turns phis into block
//! parameters and edge arguments. Linear in the edges and the phis' operands.

use rustc_hash::FxHashMap;

use super::Constructor;
use super::locals::Local;
use crate::error::{Error, Position, Result};
use crate::id::{IdVec, Span};
use crate::ir::{Block, CallId, Handler, HandlerId, Opcode, Origin, Type, Value};

#[derive(Default)]
pub struct Links {
    pub blocks: IdVec<Block, BlockLinks>,
    pub references: Vec<Reference>,
    pub phis: Vec<Phi>,
    pub incoming: Vec<Incoming>,
    /// For each `invoke`, the exception that it passes to its pad.
    pub caught: IdVec<CallId, Value>,
    pub handlers: FxHashMap<Handler, HandlerId>,
    /// For each local, a guess at the last of `references` that names it. Never cleared, so always checked.
    pub last_reference: Vec<u32>,
    /// Where the body opens.
    pub opening: Origin,
    /// `{ ptr, i32 }`, once something has needed it. Kept from function to function.
    pub exception_type: Type,
}

#[derive(Clone, Copy)]
pub struct BlockLinks {
    pub phis: Span,
    pub pad: Option<Pad>,
    /// The head of the list of references to this block.
    first_reference: u32,
    /// The successor whose phis are being linked, and where this block's arguments for them start.
    passes: (Block, u32),
}

#[derive(Clone, Copy)]
pub struct Pad {
    pub value: Value,
    pub handler: HandlerId,
}

/// A mention of a block.
#[derive(Clone, Copy)]
pub struct Label {
    pub local: Local,
    pub position: Position,
}

/// A label that a terminator names.
#[derive(Clone, Copy)]
pub struct Reference {
    pub edge: u32,
    /// The block that phis know the edge by.
    pub from: Block,
    pub target: Label,
    /// The `invoke` whose unwind label this is, or none.
    pub unwinds: CallId,
    pub next: u32,
}

#[derive(Clone, Copy)]
pub struct Phi {
    pub value: Value,
    pub incoming: Span,
}

/// An entry of a phi.
#[derive(Clone, Copy)]
pub struct Incoming {
    /// None for a constant.
    pub local: Local,
    pub constant: Value,
    pub position: Position,
    pub from: Label,
}

impl Links {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.references.clear();
        self.phis.clear();
        self.incoming.clear();
        self.caught.clear();
        self.handlers.clear();
    }

    pub fn add_block(&mut self) {
        let phis = Span::new(self.phis.len(), self.phis.len());
        self.blocks.push(BlockLinks { phis, pad: None, first_reference: u32::MAX, passes: (Block::NONE, 0) });
    }
}

impl Constructor<'_> {
    pub(super) fn link(&mut self) -> Result<()> {
        if let Some(&unknown) =
            self.scratch.locals.stand_ins.iter().find(|&&value| self.value(value).operand() == Value::NONE)
        {
            return Err(self.name_error(self.position_of(unknown), "is not defined"));
        }
        self.link_edges()?;
        if !self.scratch.links.phis.is_empty() || !self.scratch.links.handlers.is_empty() {
            for block in self.scratch.links.blocks.ids() {
                self.link_parameters(block)?;
            }
        }

        if !self.scratch.hoisted.is_empty() {
            let old = self.cursor.restart(Block::ENTRY);
            for &value in &self.scratch.hoisted {
                self.cursor.function[value].origin = self.scratch.links.opening;
                self.cursor.place(value);
            }
            old.range().for_each(|index| _ = self.cursor.place(self.cursor.function.order[index]));
        }
        if self.scratch.has_stray_lifetime {
            self.drop_lifetimes();
        }
        if !self.scratch.locals.stand_ins.is_empty() {
            self.cursor.function.resolve_aliases();
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn target(&self, Label { local, position }: Label) -> Result<Block> {
        match self.scratch.locals.block(local) {
            Some(Block::ENTRY) => Err(self.name_error(position, "is the entry block, which nothing may branch to")),
            Some(block) => Ok(block),
            None => Err(self.name_error(position, "is not defined as a block")),
        }
    }

    fn link_edges(&mut self) -> Result<()> {
        for index in 0..self.scratch.links.references.len() {
            let Reference { edge, target, unwinds, .. } = self.scratch.links.references[index];
            let (position, target) = (target.position, self.target(target)?);
            self.cursor.function.edges[edge as usize].target = target;
            let links = &mut self.scratch.links;
            links.references[index].next = std::mem::replace(&mut links.blocks[target].first_reference, index as u32);
            match (links.blocks[target].pad, unwinds.get()) {
                (None, None) => {}
                (Some(pad), Some(call)) => self.cursor.function.calls[call].handler = pad.handler,
                (Some(_), None) => {
                    return Err(self.name_error(position, "is a landing pad, which only unwinding may reach"));
                }
                (None, Some(_)) => return Err(self.name_error(position, "does not begin with a `landingpad`")),
            }
        }
        Ok(())
    }

    fn link_parameters(&mut self, block: Block) -> Result<()> {
        let (links, function) = (&mut self.scratch.links, &mut *self.cursor.function);
        let BlockLinks { phis, pad, first_reference, .. } = links.blocks[block];
        if phis.is_empty() && pad.is_none() {
            return Ok(());
        }
        let parameters = links.phis[phis.range()].iter().map(|phi| phi.value).chain(pad.map(|pad| pad.value));
        function.blocks[block].parameters = Span::append(&mut function.lists, parameters);
        let count = function.blocks[block].parameters.len();
        let shortest = links.phis[phis.range()].iter().min_by_key(|phi| phi.incoming.len());

        let (mut next, mut predecessors) = (first_reference, 0);
        while let Some(reference) = links.references.get(next as usize) {
            let passes = &mut links.blocks[reference.from].passes;
            if passes.0 != block {
                predecessors += 1;
                // Checked as the lists are made, so that their memory stays in proportion to the input.
                if let Some(phi) = shortest.filter(|phi| phi.incoming.len() < predecessors) {
                    return Err(lacks_entry(function[phi.value].origin));
                }
                *passes = (block, function.lists.len() as u32);
                function.lists.extend(std::iter::repeat_n(Value::NONE, phis.len()));
                function.lists.extend(reference.unwinds.get().map(|call| links.caught[call]));
            }
            function.edges[reference.edge as usize].arguments = Span::new(passes.1 as usize, passes.1 as usize + count);
            next = reference.next;
        }
        phis.range()
            .enumerate()
            .try_for_each(|(index, phi)| self.link_phi(block, self.scratch.links.phis[phi], index, predecessors))
    }

    fn link_phi(&mut self, block: Block, phi: Phi, index: usize, mut predecessors: usize) -> Result<()> {
        let (ty, locals, links) = (self.type_of(phi.value), &self.scratch.locals, &self.scratch.links);
        for incoming in &links.incoming[phi.incoming.range()] {
            let value = incoming
                .constant
                .get()
                .or_else(|| locals.value(incoming.local).filter(|&value| self.type_of(value) == ty));
            let value = value.ok_or_else(|| self.not_a_value(incoming.local, ty, incoming.position))?;
            let passes = locals.block(incoming.from.local).map(|from| links.blocks[from].passes);
            let Some((_, start)) = passes.filter(|passes| passes.0 == block) else {
                return Err(self.name_error(incoming.from.position, "is not a block that branches to this `phi`"));
            };
            let earlier = std::mem::replace(&mut self.cursor.function.lists[start as usize + index], value);
            if earlier == Value::NONE {
                predecessors -= 1;
            } else if earlier != value && !(incoming.local == Local::NONE && self.may_be_equal(earlier, value)) {
                return Err(self.name_error(incoming.from.position, "gives this `phi` two different values"));
            }
        }
        if predecessors == 0 { Ok(()) } else { Err(lacks_entry(self.value(phi.value).origin)) }
    }

    /// Compares the kinds of constant that hold their whole value in themselves.
    fn may_be_equal(&self, first: Value, second: Value) -> bool {
        let (first, second) = (self.value(first), self.value(second));
        first.opcode == second.opcode
            && (!matches!(first.opcode, Opcode::Constant | Opcode::Symbol) || first.triple() == second.triple())
    }

    fn drop_lifetimes(&mut self) {
        for block in self.cursor.function.blocks.ids() {
            for index in self.cursor.restart(block).range() {
                let value = self.cursor.function.order[index];
                if !matches!(self.value(value).opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd) {
                    self.cursor.place(value);
                }
            }
        }
    }
}

#[cold]
fn lacks_entry(phi: Origin) -> Error {
    Error::at(phi, "this `phi` lacks an entry for a block that branches to it")
}
