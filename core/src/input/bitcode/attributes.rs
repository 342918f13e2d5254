//! The lists of attributes that functions, calls and variables refer to. A list that we refuse is refused where it is
//! used.

use rustc_hash::FxHashMap;

use super::stream::{Block, Record, malformed, too_short, unknown};
use super::types::TypeTable;
use crate::error::{Error, Position, Result};
use crate::input::construct::{
    AttributeSet, MemoryAccess, ParameterAttribute, ParameterAttributes, checked_alignment, checked_stack_alignment,
    refusal,
};
use crate::ir::{Parameter, Type};

/// Each attribute's keyword, in the order of their numbers from 1.
const KEYWORDS: &str = "align alwaysinline byval inlinehint inreg minsize naked nest noalias nobuiltin \
    nocapture noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn nounwind optsize readnone \
    readonly returned returns_twice signext alignstack ssp sspreq sspstrong sret sanitize_address \
    sanitize_thread sanitize_memory uwtable zeroext builtin cold optnone inalloca nonnull jumptable \
    dereferenceable dereferenceable_or_null convergent safestack argmemonly swiftself swifterror norecurse \
    inaccessiblememonly inaccessiblemem_or_argmemonly \
    allocsize writeonly speculatable strictfp sanitize_hwaddress nocf_check optforfuzzing shadowcallstack \
    speculative_load_hardening immarg \
    willreturn nofree nosync sanitize_memtag preallocated nomerge null_pointer_is_valid noundef byref mustprogress \
    nocallback hot noprofile vscale_range swiftasync nosanitize_coverage elementtype \
    disable_sanitizer_instrumentation nosanitize_bounds allocalign \
    allocptr allockind presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug writable \
    coro_only_destroy_when_complete \
    dead_on_unwind range sanitize_numerical_stability initializes hybrid_patchable sanitize_realtime \
    sanitize_realtime_blocking coro_elide_safe noext nodivergencesource \
    sanitize_type captures dead_on_return sanitize_alloc_token nocreateundeforpoison";

/// The place of the function's own group. The result's is 0, and the parameters follow.
const FUNCTION_PLACE: u64 = u32::MAX as u64;

#[derive(Default)]
pub struct List {
    pub function: AttributeSet,
    /// By rising place, each with its `align` or 1.
    places: Vec<(u32, Parameter, u64)>,
    /// The result of the function, not variadic, that an `elementtype` names: what a statepoint calls.
    pub callee_result: Option<Type>,
}

/// Takes a list's result and parameters in order.
pub struct Places<'a> {
    left: &'a [(u32, Parameter, u64)],
    next: u32,
}

impl List {
    #[inline]
    pub fn places(&self) -> Places<'_> {
        Places { left: &self.places, next: 0 }
    }
}

impl Places<'_> {
    #[inline(always)]
    pub fn take(&mut self, ty: Type) -> (Parameter, u64) {
        self.next += 1;
        match *self.left {
            [(place, parameter, alignment), ref rest @ ..] if place + 1 == self.next => {
                self.left = rest;
                (Parameter { ty, ..parameter }, alignment)
            }
            _ => (Parameter::new(ty), 1),
        }
    }
}

#[derive(Default)]
pub struct Lists {
    empty: List,
    lists: Vec<Result<List>>,
}

enum Group {
    Function(AttributeSet),
    /// Also with what it gives to `List::callee_result`.
    Place(u32, Parameter, u64, Option<Type>),
}

enum Attribute {
    Keyword(&'static [u8], u64),
    String(Vec<u8>, Vec<u8>),
}

impl Lists {
    pub fn read(mut groups: Block, mut lists: Block, types: &TypeTable) -> Result<Lists> {
        let keywords: Vec<&[u8]> = KEYWORDS.split_ascii_whitespace().map(str::as_bytes).collect();
        let (mut record, mut by_number) = (Record::default(), FxHashMap::default());
        while groups.next_record(&mut record)? {
            let [number, place] = record.first()?;
            let fields = Fields { left: &record.fields[2..], position: record.position, keywords: &keywords };
            by_number.insert(
                number,
                if place == FUNCTION_PLACE { fields.function_group() } else { fields.group(place, types) },
            );
        }
        let mut read = Lists::default();
        while lists.next_record(&mut record)? {
            read.lists.push(join(&record, &by_number));
        }
        Ok(read)
    }

    /// `field` counts from 1, and is 0 for none.
    #[inline]
    pub fn get(&self, field: u64) -> Result<&List> {
        match field.checked_sub(1).map(|index| self.lists.get(index as usize)) {
            None => Ok(&self.empty),
            Some(Some(list)) => list.as_ref().map_err(Error::clone),
            Some(None) => Err(Error::new("the bitcode is damaged: a list of attributes is not defined")),
        }
    }
}

fn join(record: &Record, groups: &FxHashMap<u64, Result<Group>>) -> Result<List> {
    let mut list = List::default();
    for number in &record.fields {
        match groups.get(number).ok_or_else(|| malformed(record.position, "a group of attributes is not defined"))? {
            Ok(Group::Function(set)) => list.function = set.clone(),
            &Ok(Group::Place(place, parameter, alignment, callee_result)) => {
                list.places.push((place, parameter, alignment));
                list.callee_result = list.callee_result.or(callee_result);
            }
            // Without the group's position, the error takes that of whatever uses the list.
            Err(error) => return Err(Error::new(error.message()).of_kind(error.kind())),
        }
    }
    list.places.sort_by_key(|place| place.0);
    if list.places.windows(2).any(|pair| pair[0].0 == pair[1].0) {
        return Err(malformed(record.position, "a parameter has two groups of attributes"));
    }
    Ok(list)
}

/// What is left of a group's record.
struct Fields<'a> {
    left: &'a [u64],
    position: Position,
    keywords: &'a [&'static [u8]],
}

impl Fields<'_> {
    fn function_group(mut self) -> Result<Group> {
        let mut set = AttributeSet::default();
        while !self.left.is_empty() {
            match self.attribute()? {
                Attribute::String(key, value) => set.add_string(self.position, &key, &value)?,
                Attribute::Keyword(b"align", bytes) => set.alignment = Some(checked_alignment(bytes)?),
                Attribute::Keyword(b"alignstack", bytes) => {
                    set.attributes.stack_alignment = checked_stack_alignment(bytes)?
                }
                Attribute::Keyword(b"allocsize", places) => set
                    .add_allocation_size((places >> 32) as u32, Some(places as u32).filter(|&count| count != u32::MAX)),
                // Two bits for each kind of memory, of which the confined come first. The highest byte is a version.
                Attribute::Keyword(b"memory", bits) => set.add_memory((0..28).map(|kind| MemoryAccess {
                    reads: bits >> (2 * kind) & 1 != 0,
                    writes: bits >> (2 * kind) & 2 != 0,
                    is_confined: kind < 2,
                })),
                Attribute::Keyword(word, _) if set.add_keyword(self.position, word) => {}
                Attribute::Keyword(word, _) => return Err(refusal(word)),
            }
        }
        Ok(Group::Function(set))
    }

    fn group(mut self, place: u64, types: &TypeTable) -> Result<Group> {
        let (mut attributes, mut callee_result) = (ParameterAttributes::default(), None);
        while !self.left.is_empty() {
            let Attribute::Keyword(word, value) = self.attribute()? else { continue };
            let attribute = match word {
                b"align" => ParameterAttribute::Alignment(value),
                b"alignstack" => ParameterAttribute::StackAlignment(value),
                b"dereferenceable" => ParameterAttribute::Dereferenceable(value),
                b"byval" => ParameterAttribute::ByValue(types.sized(value)?),
                b"elementtype" => {
                    callee_result = types.function(value).ok().filter(|ty| !ty.variadic).map(|ty| ty.result);
                    ParameterAttribute::ElementType(types.any(value)?)
                }
                b"captures" if value == 0 => ParameterAttribute::Keyword(b"nocapture"),
                _ => ParameterAttribute::Keyword(word),
            };
            if !attributes.add(attribute)? {
                return Err(refusal(word));
            }
        }
        let (parameter, alignment) = attributes.finish();
        Ok(Group::Place(place.min(FUNCTION_PLACE - 1) as u32, parameter, alignment, callee_result))
    }

    fn next(&mut self) -> Result<u64> {
        self.left.split_off_first().copied().ok_or_else(|| too_short(self.position))
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        let string: Vec<u8> = self.left.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8).collect();
        self.left = &self.left[string.len()..];
        self.next().map(|_| string)
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let form = self.next()?;
        if matches!(form, 3 | 4) {
            return Ok(Attribute::String(self.string()?, if form == 4 { self.string()? } else { Vec::new() }));
        }
        let number = self.next()?;
        let keyword = self.keywords.get((number as usize).wrapping_sub(1));
        let keyword = *keyword.ok_or_else(|| unknown(self.position, "the attribute", number))?;
        let value = match form {
            // Bare, or a type attribute without its type.
            0 | 5 => u64::MAX,
            // A number, or a type.
            1 | 6 => self.next()?,
            // A range, or a list of them.
            7 | 8 => {
                let (count, bits) = (if form == 7 { 1 } else { self.next()? }, self.next()?);
                for _ in 0..count {
                    self.left = after_range(self.left, bits).ok_or_else(|| too_short(self.position))?;
                }
                u64::MAX
            }
            _ => return Err(unknown(self.position, "the form of attribute", form)),
        };
        Ok(Attribute::Keyword(keyword, value))
    }
}

/// The fields that follow a range of integers of this width.
pub fn after_range(fields: &[u64], bits: u64) -> Option<&[u64]> {
    // Wide bounds start with how many words each has.
    let length = if bits <= 64 { 2 } else { fields.first().map(|words| 1 + (words & 0xffff_ffff) + (words >> 32))? };
    fields.get(length as usize..)
}
