//! The attachments that change the code, or tell the optimiser something.

use smallvec::SmallVec;

use super::{Constructor, refusal};
use crate::error::{Position, Result};
use crate::ir::debug::NodeId;
use crate::ir::{AliasTag, Block, Case, FunctionHeader, LoadedRange, Opcode, Origin, Symbol, SymbolId, Value};

/// No front end's tree of types is deeper.
const LONGEST_TYPE_PATH: usize = 16;

/// An operand of a tuple.
#[derive(Clone, Copy, PartialEq)]
pub enum MetadataOperand<'t> {
    Integer(i64),
    /// From text, with its escapes still in it.
    String(&'t [u8]),
    Node(NodeId),
    Other,
}

impl<'t> MetadataOperand<'t> {
    pub fn string(self) -> Option<&'t [u8]> {
        if let MetadataOperand::String(string) = self { Some(string) } else { None }
    }
}

pub type Tuple<'t> = SmallVec<[MetadataOperand<'t>; 4]>;

/// A reader's metadata.
pub trait Tuples<'t> {
    /// The operands of a tuple, and where it is.
    fn tuple(&self, id: NodeId) -> Result<(Tuple<'t>, Position)>;

    /// The bytes that a string operand stands for.
    fn unescape(&self, string: &'t [u8]) -> std::borrow::Cow<'t, [u8]> {
        string.into()
    }
}

/// The kinds of attachment that mean something to us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attachment {
    Debug,
    Assignment,
    Weights,
    AliasTag,
    Range,
    NonNull,
    SanitizerPrefix,
    Associated,
    Excluded,
    Absolute,
    Other,
}

impl Attachment {
    #[inline]
    pub fn named(name: &[u8]) -> Result<Attachment> {
        Ok(match name {
            b"dbg" => Attachment::Debug,
            b"DIAssignID" => Attachment::Assignment,
            b"prof" => Attachment::Weights,
            b"tbaa" => Attachment::AliasTag,
            b"range" => Attachment::Range,
            b"nonnull" => Attachment::NonNull,
            b"func_sanitize" => Attachment::SanitizerPrefix,
            b"associated" => Attachment::Associated,
            b"exclude" => Attachment::Excluded,
            b"absolute_symbol" => Attachment::Absolute,
            b"kcfi_type" | b"pcsections" => return Err(refusal(&[b"!", name].concat())),
            _ => Attachment::Other,
        })
    }
}

/// What one instruction of the input became.
#[derive(Clone, Copy)]
pub struct Site {
    pub origin: Origin,
    /// The last value made, by it or before it.
    last: Value,
    /// The block that it ends, or none.
    ends: Block,
}

/// Applies an attachment of a function or variable. `named` finds the symbol that its node holds, if any.
pub fn attach_to_symbol(
    symbol: &mut Symbol,
    kind: Attachment,
    named: impl FnOnce() -> Result<Option<SymbolId>>,
) -> Result<()> {
    match kind {
        Attachment::Associated => symbol.associated = named()?,
        Attachment::Excluded => symbol.is_excluded = true,
        Attachment::Absolute => symbol.is_absolute = true,
        _ => {}
    }
    Ok(())
}

/// Applies `!func_sanitize`: the sanitizer's signature and type hash, which its checks read from before the function.
pub fn add_sanitizer_prefix(header: &mut FunctionHeader, tuple: &[MetadataOperand]) {
    let prefix = header.prefix.get_or_insert_default();
    prefix.bytes.resize(prefix.size as usize, 0);
    for operand in tuple {
        if let MetadataOperand::Integer(word) = *operand {
            prefix.bytes.extend((word as u32).to_le_bytes());
            prefix.size += 4;
        }
    }
}

impl Constructor<'_> {
    /// The site of the instruction that was constructed last.
    #[inline(always)]
    pub fn site(&self) -> Site {
        let last = Value::new(self.cursor.function.values.len().wrapping_sub(1));
        Site {
            origin: self.cursor.origin,
            last,
            ends: if self.block == Block::NONE { self.cursor.block } else { Block::NONE },
        }
    }

    #[inline(always)]
    pub fn set_location(&mut self, origin: Origin, location: NodeId) {
        self.cursor.function.origins.sources[origin].location = location;
    }

    /// May come at any time before [`finish`](Self::finish).
    #[inline(always)]
    pub fn attach<'t>(&mut self, site: Site, kind: Attachment, node: NodeId, tuples: &impl Tuples<'t>) -> Result<()> {
        match kind {
            Attachment::Debug => self.set_location(site.origin, node),
            Attachment::Assignment => self.cursor.function.debug.linked_stores.push((node, site.origin)),
            Attachment::Weights if site.ends != Block::NONE => self.weigh_edges(site.ends, &tuples.tuple(node)?.0),
            Attachment::AliasTag | Attachment::Range | Attachment::NonNull if self.module.keeps_facts => {
                return self.add_access_fact(site, kind, node, tuples);
            }
            _ => {}
        }
        Ok(())
    }

    fn add_access_fact<'t>(
        &mut self,
        site: Site,
        kind: Attachment,
        node: NodeId,
        tuples: &impl Tuples<'t>,
    ) -> Result<()> {
        let access = self.cursor.function.values.get_mut(site.last.index());
        let Some(access) = access.filter(|access| access.origin == site.origin) else { return Ok(()) };
        let is_narrow = access.ty.is_integer_like() && access.ty.bits() <= 64;
        *access = match (kind, access.opcode) {
            (Attachment::AliasTag, Opcode::Load | Opcode::Store) => {
                let tag =
                    self.scratch.alias_tags.entry(node).or_insert_with(|| alias_tag(node, tuples).unwrap_or_default());
                access.with_alias_tag(*tag)
            }
            (Attachment::NonNull, Opcode::Load) if is_narrow => access.with_loaded_range(LoadedRange::NON_ZERO),
            (Attachment::Range, Opcode::Load) if is_narrow => match tuples.tuple(node)?.0[..] {
                [MetadataOperand::Integer(low), MetadataOperand::Integer(high)] => {
                    access.with_loaded_range(LoadedRange::between(low, high))
                }
                _ => *access,
            },
            _ => *access,
        };
        Ok(())
    }

    fn weigh_edges(&mut self, block: Block, profile: &[MetadataOperand]) {
        let [MetadataOperand::String(b"branch_weights"), operands @ ..] = profile else { return };
        let weights = operands.iter().filter_map(|operand| match *operand {
            MetadataOperand::Integer(weight) => Some(weight as u32),
            _ => None,
        });
        let function = &mut *self.cursor.function;
        let (terminator, edges) = (function[function.terminator(block)], function.blocks[block].edges);
        let cases = match terminator.opcode {
            Opcode::Branch => &[Case { value: Value::NONE, edge: 1 }],
            Opcode::Switch => &function.cases[terminator.span().range()],
            _ => return,
        };
        if weights.clone().count() == cases.len() + 1 {
            for (edge, weight) in [0].into_iter().chain(cases.iter().map(|case| case.edge)).zip(weights) {
                let total = &mut function.edges[(edges.start + edge) as usize].weight;
                *total = total.saturating_add(weight).max(1);
            }
        }
    }
}

/// The tag of a `!tbaa` node, which holds a base type and then the type of the access.
fn alias_tag<'t>(tag: NodeId, tuples: &impl Tuples<'t>) -> Option<AliasTag> {
    let [_, MetadataOperand::Node(mut ty), ..] = tuples.tuple(tag).ok()?.0[..] else { return None };
    let mut names: SmallVec<[&[u8]; 4]> = SmallVec::new();
    while names.len() < LONGEST_TYPE_PATH {
        let (operands, _) = tuples.tuple(ty).ok()?;
        let MetadataOperand::String(name) = *operands.first()? else { return None };
        names.push(name);
        match operands.get(1) {
            Some(&MetadataOperand::Node(parent)) => ty = parent,
            _ => return Some(AliasTag::of_path(&names)),
        }
    }
    None
}
