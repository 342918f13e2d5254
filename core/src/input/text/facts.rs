//! Reads the promises that only the optimiser uses.

use smallvec::SmallVec;

use super::Source;
use super::lexer::Lexer;
use super::metadata::Operand;
use crate::error::Result;
use crate::ir::{AliasTag, FunctionFlags, MetadataId};

/// No front end's tree of types is deeper.
const LONGEST_TYPE_PATH: usize = 16;

impl Lexer<'_> {
    /// Reads the parentheses after `memory`.
    pub(super) fn memory_effects(&mut self) -> Result<FunctionFlags> {
        let mut flags = FunctionFlags::NO_READ | FunctionFlags::NO_WRITE | FunctionFlags::ARGUMENT_MEMORY;
        self.expect(b'(')?;
        loop {
            let (mut place, mut access): (&[u8], &[u8]) = (b"", self.word());
            if self.eat(b':') {
                (place, access) = (access, self.word());
            }
            flags -= match access {
                b"none" => FunctionFlags::empty(),
                b"read" => FunctionFlags::NO_READ,
                b"write" => FunctionFlags::NO_WRITE,
                _ => FunctionFlags::NO_READ | FunctionFlags::NO_WRITE,
            };
            if access != b"none" && !matches!(place, b"argmem" | b"inaccessiblemem") {
                flags -= FunctionFlags::ARGUMENT_MEMORY;
            }
            if !self.eat(b',') {
                return self.expect(b')').map(|()| flags);
            }
        }
    }
}

impl<'t> Source<'t> {
    /// The tag of a `!tbaa` node, which holds a base type and then the type of the access.
    pub(super) fn alias_tag(&self, tag: MetadataId) -> Option<AliasTag> {
        let [_, Operand::Node(mut ty)] = self.first_two_operands(tag)? else { return None };
        let mut names: SmallVec<[&[u8]; 4]> = SmallVec::new();
        while names.len() < LONGEST_TYPE_PATH {
            let [Operand::String(name), parent] = self.first_two_operands(ty)? else { return None };
            names.push(name);
            match parent {
                Operand::Node(parent) => ty = parent,
                _ => return Some(AliasTag::of_path(&names)),
            }
        }
        None
    }

    fn first_two_operands(&self, tuple: MetadataId) -> Option<[Operand<'t>; 2]> {
        let mut operands = [Operand::Other; 2];
        let mut places = operands.iter_mut();
        self.visit_tuple(tuple, |operand| places.next().into_iter().for_each(|place| *place = operand)).ok()?;
        Some(operands)
    }
}
