//! Turns the types and operations that the target lacks into ones that it has.
//!
//! A value of an illegal type becomes an `Opcode::Parts` that lists legal values (see `layout`). Every instruction
//! that an expansion emits is itself legalized on the spot, so an expansion is written once, for any width and for
//! vectors too, and only a few primitive operations look at parts.
//!
//! Requires a valid function. Leaves only what `selectable` accepts, and no alias in use; may add blocks. A legal
//! function costs one scan of its values, and a legal block is not rewritten.

mod atomics;
mod calls;
mod casts;
mod conversions;
mod emit;
mod float;
mod half;
mod integer;
mod layout;
mod lower;
mod math;
mod memory;
mod reciprocal;
mod selectable;
mod sweep;
mod variadic;
mod vector;
mod wide;

use calls::Route;
pub use casts::Extension;
pub use float::Format;
pub use layout::MAX_PARTS;
pub use reciprocal::reciprocal;
pub use selectable::is_selectable;
pub use vector::{Picks, VectorUnit, WHOLE, WideUnit, fits, follows, is_computable, register};

use crate::codegen::context::{Capabilities, Context};
use crate::codegen::parts::{held_parts, is_legal_type};
use crate::error::{Error, ErrorKind, Result};
use crate::id::Span;
use crate::ir::analysis::ControlFlow;
use crate::ir::{Block, Cursor, Flags, Function, Instruction, Opcode, OpcodeClass, Type, Types, Value};

pub type Values = smallvec::SmallVec<[Value; 4]>;

/// Memory that is reused from function to function.
#[derive(Default)]
pub struct Scratch {
    /// The integers that became one wider value.
    promoted: Vec<Value>,
    vectors: vector::Facts,
    pairs: vector::Pairs,
}

pub struct Legalizer<'a> {
    pub context: &'a Context<'a>,
    unit: &'static dyn VectorUnit,
    pub types: &'a Types,
    pub cursor: Cursor<'a>,
    scratch: &'a mut Scratch,
    /// `Flags::VOLATILE` while a constrained float operation is expanded.
    strict: Flags,
    /// What the `musttail` call just lowered gives, for the return that follows it.
    tail_results: Option<Values>,
    /// The size and address of the stack slot through which values are taken apart.
    staging: Option<(u64, Value)>,
    /// The first refusal. Lowering goes on with undefined values to the end of the block.
    error: Option<Error>,
}

pub fn legalize(
    context: &Context,
    unit: &'static dyn VectorUnit,
    function: &mut Function,
    flow: &mut ControlFlow,
    scratch: &mut Scratch,
) -> Result<()> {
    if function.values.iter().all(|instruction| is_selectable(context, function, instruction)) {
        return Ok(());
    }
    flow.require_dominators(function);
    let block_count = function.blocks.len();
    scratch.promoted.clear();
    scratch.vectors.clear();
    scratch.pairs.clear();
    let mut legalizer = Legalizer {
        context,
        unit,
        types: &context.module.types,
        cursor: Cursor::new(function),
        scratch,
        strict: Flags::empty(),
        tail_results: None,
        staging: None,
        error: None,
    };
    // Reverse postorder meets each definition before its uses.
    for &block in &flow.graph.order {
        legalizer.legalize_block(block)?;
    }
    for block in (0..block_count).map(Block::new).filter(|&block| !flow.graph.is_reachable(block)) {
        legalizer.cursor.restart(block);
        legalizer.cursor.function.blocks[block].parameters = Span::default();
        legalizer.cursor.terminate(Instruction::new(Opcode::Unreachable, Type::VOID, &[]), []);
    }
    for &value in &scratch.promoted {
        function.replace(value, function.operands(value)[0]);
    }
    if context.can(Capabilities::WIDE_VECTORS) {
        sweep::sweep(function);
    }
    if function.blocks.len() != block_count {
        flow.invalidate();
    }
    Ok(())
}

impl Legalizer<'_> {
    fn legalize_block(&mut self, block: Block) -> Result<()> {
        let old = self.cursor.function.blocks[block];
        self.scratch.pairs.start_block();
        let mut is_rewriting = !self.function().parameters(block).iter().all(|&parameter| self.is_ready(parameter));
        if is_rewriting {
            self.cursor.origin = self.function()[self.function().instructions(block)[0]].origin;
            self.cursor.restart(block);
            self.split_parameters(block)?;
        }
        for index in old.instructions.range() {
            let value = self.function().order[index];
            let has_legal_edges = index + 1 != old.instructions.end as usize || self.resolve_edges(old.edges);
            let is_legal = self.resolve_operands(value) && self.is_selectable(&self.function()[value]);
            if !is_rewriting {
                if is_legal && has_legal_edges {
                    continue;
                }
                is_rewriting = true;
                self.cursor.restart(block);
                for kept in old.instructions.start as usize..index {
                    self.cursor.place(self.function().order[kept]);
                }
            }
            self.cursor.origin = self.function()[value].origin;
            if !has_legal_edges {
                self.split_edges(old.edges)?;
            }
            if is_legal {
                self.cursor.place(value);
            } else {
                self.rewrite(value)?;
            }
        }
        if is_rewriting {
            // An expansion with a loop has moved the terminator to a new block.
            self.cursor.function.blocks[self.cursor.block].edges = old.edges;
        }
        self.error.take().map_or(Ok(()), Err)
    }

    /// Whether a selector can take `value` as an operand.
    #[inline]
    fn is_ready(&self, value: Value) -> bool {
        let instruction = &self.function()[value];
        selectable::has_type(self.context, instruction.ty)
            && (instruction.opcode != Opcode::Composite || self.is_selectable(instruction))
    }

    /// Looks through aliases, and returns whether all operands are ready.
    #[inline]
    fn resolve_operands(&mut self, value: Value) -> bool {
        self.cursor.function.resolve_operands(value);
        self.function().operands(value).iter().all(|&operand| self.is_ready(operand))
    }

    fn resolve_edges(&mut self, edges: Span) -> bool {
        let mut are_ready = true;
        for edge in edges.range() {
            for index in self.function().edges[edge].arguments.range() {
                let argument = self.function().resolved(self.function().lists[index]);
                self.cursor.function.lists[index] = argument;
                are_ready &= self.is_ready(argument);
            }
        }
        are_ready
    }

    fn split_edges(&mut self, edges: Span) -> Result<()> {
        for index in edges.range() {
            let edge = self.function().edges[index];
            let arguments = Values::from_slice(self.function().edge_arguments(&edge));
            arguments.iter().try_for_each(|&argument| self.check_type(self.type_of(argument)))?;
            let mut carried = Values::new();
            for argument in arguments {
                let parts = self.parts(argument);
                carried.extend(if self.is_held_whole(self.type_of(argument)) {
                    self.join_wholes(&parts, WHOLE)
                } else {
                    parts
                });
            }
            self.cursor.function.edges[index].arguments = self.cursor.function.list(&carried);
        }
        Ok(())
    }

    fn split_parameters(&mut self, block: Block) -> Result<()> {
        let mut parameters = Values::new();
        for old in Values::from_slice(self.function().parameters(block)) {
            let ty = self.type_of(old);
            self.check_type(ty)?;
            if is_legal_type(ty) {
                parameters.push(old);
                continue;
            }
            let new = if block == Block::ENTRY {
                self.check_passing(ty);
                let parts = self.new_parameters(&self.passed_types(ty, Route::Direct));
                parameters.extend_from_slice(&parts);
                self.receive(ty, Route::Direct, &parts)
            } else if self.is_held_whole(ty) {
                let (part, count) = held_parts(ty);
                let wholes = self.new_parameters(&vec![WHOLE; count as usize / 2]);
                parameters.extend_from_slice(&wholes);
                let parts = self.split_wholes(&wholes, part);
                self.assemble(ty, &parts)
            } else {
                let parts = self.new_parameters(&self.part_types(ty));
                parameters.extend_from_slice(&parts);
                self.assemble(ty, &parts)
            };
            self.redefine(old, new);
        }
        self.cursor.function.blocks[block].parameters = self.cursor.function.list(&parameters);
        Ok(())
    }

    fn rewrite(&mut self, value: Value) -> Result<()> {
        self.check_type(self.type_of(value))?;
        for index in 0..self.function().operands(value).len() {
            let operand = self.function().operands(value)[index];
            self.check_type(self.type_of(operand))?;
            if is_legal_type(self.type_of(operand)) && !self.is_ready(operand) {
                self.cursor.function.operands_mut(value)[index] = self.parts(operand)[0];
            }
        }
        let instruction = self.function()[value];
        let is_pure = instruction.opcode.class() == OpcodeClass::Pure;
        self.strict = if is_pure { instruction.flags & Flags::VOLATILE } else { Flags::empty() };
        self.scratch.pairs.first_new = self.function().values.next_id();
        let mut new = self.emit(instruction);
        if instruction.ty.is_vector() && self.context.can(Capabilities::WIDE_VECTORS) {
            new = self.with_fused_parts(new);
        }
        self.scratch.pairs.first_new = Value::NONE;
        if instruction.ty != Type::VOID {
            self.redefine(value, new);
        }
        Ok(())
    }

    fn redefine(&mut self, old: Value, new: Value) {
        let ty = self.type_of(old);
        if is_legal_type(ty) {
            return self.cursor.function.replace(old, new);
        }
        // No alias yet, since the users need the old type.
        let definition = self.function()[new];
        self.cursor.function.set(old, definition);
        self.scratch.vectors.copy_origin(new, old);
        if definition.opcode == Opcode::Parts && ty.is_integer_like() && ty.bits() < 64 {
            self.scratch.promoted.push(old);
        }
    }

    fn check_type(&self, ty: Type) -> Result<()> {
        if selectable::has_type(self.context, ty) {
            return Ok(());
        }
        let refuse = |kind: ErrorKind, reason: String| Err(Error::at(self.cursor.origin, reason).of_kind(kind));
        if self.types.leaves(ty) > MAX_PARTS as u64 || self.part_count(ty) > MAX_PARTS {
            let name = self.types.name(ty);
            return refuse(
                ErrorKind::Limit,
                format!("a value of type `{name}` needs more than the limit of {MAX_PARTS} registers"),
            );
        }
        if !self.part_types(ty).iter().all(|&part| selectable::has_type(self.context, part)) {
            return refuse(ErrorKind::Unsupported, "`x86_fp80` is not supported on this target".to_owned());
        }
        Ok(())
    }

    /// Records that the instruction is not supported, and gives a stand-in for its value.
    #[cold]
    fn refuse(&mut self, ty: Type, message: String) -> Value {
        self.error.get_or_insert(Error::unsupported(message).or_at(self.cursor.origin));
        self.cursor.undefined(ty)
    }
}
