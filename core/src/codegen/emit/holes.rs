//! A function with inline assembly is left with holes, for the assembler to fill once the whole module is compiled.

use std::fmt::Write;
use std::sync::Arc;

use super::relax::GapKind;
use super::{Assembler, Conditional, Emitter};
use crate::codegen::assemble::{Bound, Language, Operand, SideRegister, Template, name_of_label, name_of_symbol};
use crate::codegen::machine::{Anchor, Argument, InlineAssembly, Instruction, Register};
use crate::error::Result;
use crate::image::{BranchForm, Filling, Hole};

/// Keeps the numbers of one function's templates apart from the next's.
const NUMBERS_PER_FUNCTION: u64 = 1_000_000_000;

#[derive(Debug)]
struct Branch {
    test: Option<(Instruction, u8, Register)>,
    size: fn(Option<Conditional>, i64) -> Option<u32>,
    write: fn(&mut Vec<u8>, Option<Conditional>, i64, u32),
}

impl Branch {
    fn conditional(&self) -> Option<Conditional<'_>> {
        self.test.as_ref().map(|&(ref instruction, condition, register)| Conditional {
            instruction,
            condition,
            register,
        })
    }
}

impl BranchForm for Branch {
    fn size(&self, distance: i64) -> Option<u32> {
        (self.size)(self.conditional(), distance)
    }

    fn write(&self, code: &mut Vec<u8>, distance: i64, size: u32) {
        (self.write)(code, self.conditional(), distance, size);
    }
}

impl Emitter<'_> {
    #[cold]
    pub(super) fn inline_assembly<A: Assembler>(&mut self, assembly: &InlineAssembly) -> Result<()> {
        let number = (u64::from(self.context.header.symbol.0) + 1) * NUMBERS_PER_FUNCTION + self.out.holes.len() as u64;
        let (intel_syntax, source) = (assembly.intel_syntax, assembly.source);
        let template = Template { text: &assembly.template, intel_syntax, number, position: source.position };
        let text = template.expand(|out, index, modifier| {
            let &(argument, bytes) = assembly.arguments.get(index).ok_or("there is no operand of this number")?;
            let mut name = String::new();
            // A label is never an immediate.
            let modifier = if matches!(argument, Argument::Exit(_)) { modifier.or(Some('l')) } else { modifier };
            let bound = self.bound(argument, number, &mut name).ok_or("this operand cannot be named")?;
            (A::LANGUAGE.print_operand)(out, &Operand { bound, bytes, modifier, intel_syntax })
        })?;
        let after = assembly.exits.map(|exits| leave_by_labels(A::LANGUAGE, number, exits)).unwrap_or_default()
            + &assembly.after;
        let pieces = [(assembly.before.clone(), false), (text, intel_syntax), (after, false)];
        for (text, intel_syntax) in pieces.into_iter().filter(|(text, _)| !text.is_empty()) {
            let offset = self.offset();
            self.out.holes.push(Hole {
                offset,
                room: A::UNIT,
                filling: Filling::Assembly { text, intel_syntax, source },
            });
            self.code().resize((offset + A::UNIT) as usize, 0);
        }
        Ok(())
    }

    /// A symbol's name goes in `name`.
    fn bound<'n>(&self, argument: Argument, number: u64, name: &'n mut String) -> Option<Bound<'n>> {
        *name = match argument {
            Argument::AtSymbol(symbol, _) | Argument::Symbol(symbol, _) => {
                name_of_symbol(&self.context.module.symbols[symbol])
            }
            Argument::Label(label) => name_of_label(label),
            Argument::Exit(exit) => name_of_exit(number, exit),
            _ => String::new(),
        };
        Some(match argument {
            Argument::Register(register) => Bound::Register(register),
            Argument::Side(number) => Bound::Side(SideRegister(number)),
            Argument::FloatStack(depth) => Bound::FloatStack(depth),
            Argument::AtRegister(base) => Bound::Memory(base, 0),
            Argument::AtSlot(slot, further) => {
                let (base, offset) = self.locate(Anchor::Slot(slot));
                Bound::Memory(base, offset + further)
            }
            Argument::AtSymbol(_, offset) => Bound::MemoryAt(name, offset),
            Argument::Constant(value) => Bound::Constant(value),
            Argument::Symbol(_, offset) => Bound::Symbol(name, offset),
            Argument::Label(_) | Argument::Exit(_) => Bound::Symbol(name, 0),
            Argument::Unusable => return None,
        })
    }

    /// In place of relaxation: every gap becomes a hole, and nothing moves yet.
    #[cold]
    pub(super) fn leave_holes<A: Assembler>(&mut self) {
        for gap in &self.scratch.gaps {
            let filling = match gap.kind {
                GapKind::Padding => Filling::Padding(self.context.machine().loop_alignment),
                GapKind::Branch { target, test } => {
                    let test = self.conditional::<A>(test).map(|it| (*it.instruction, it.condition, it.register));
                    let form = Arc::new(Branch { test, size: A::branch_size, write: A::write_branch });
                    Filling::Branch { target: self.scratch.address(target), form }
                }
            };
            self.out.holes.push(Hole { offset: gap.offset, room: gap.room.into(), filling });
        }
        self.out.holes.sort_by_key(|hole| hole.offset);
        self.out.code.clone_from(&self.scratch.code);
    }
}

/// Exit 0 is the end of them all.
fn name_of_exit(number: u64, exit: u32) -> String {
    format!(".Lexit.{number}.{exit}")
}

/// The labels of an `asm goto`. Each puts its own number in the register, on which the compiled code then branches.
fn leave_by_labels(language: &Language, number: u64, (count, register): (u32, Register)) -> String {
    let (mut text, end) = (String::new(), name_of_exit(number, 0));
    (language.set_register)(&mut text, register, 0);
    for exit in 1..=count {
        let _ = writeln!(text, "{} {end}\n{}:", language.jump, name_of_exit(number, exit));
        (language.set_register)(&mut text, register, exit);
    }
    text + &end + ":\n"
}
