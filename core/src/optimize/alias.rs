//! Which accesses to memory may overlap.
//!
//! An address is a constant distance from a base, within some object. Accesses from one base are compared by their
//! offsets. Others are told apart by their objects: distinct slots, variables and allocations never overlap, and
//! nothing else reaches an object of the function's own before its address has escaped. Type tags decide the rest.

use super::measure::{may_stop, returns_twice};
use super::setting::Setting;
use crate::id::IdVec;
use crate::ir::analysis::{ControlFlow, Incoming};
use crate::ir::{
    AliasTag, Block, CallFlags, Definition, Function, Instruction, Opcode, OpcodeClass, Ordering, ParameterFlags,
    PointerFacts, Slot, SymbolId, Type, Value,
};

/// How many steps of address arithmetic are followed to an object.
const MOST_STEPS: usize = 24;
const MOST_ARRIVALS: usize = 4;
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Slot(Slot),
    Global(SymbolId),
    /// A new allocation, or what a `noalias` or `byval` parameter points to.
    Own(Value),
    /// What a parameter that is both `noalias` and `readonly` points to, which nothing changes.
    Frozen(Value),
    /// What any other parameter of the function points to.
    Argument(Value),
    /// What a pointer that was loaded, returned or chosen points to.
    Other(Value),
    /// The search gave up.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub object: Object,
    /// None when `offset` counts from the start of a slot or a global.
    pub base: Value,
    pub offset: i64,
    /// `UNBOUNDED` for an access that may lie anywhere in its object.
    pub size: u32,
    pub tag: AliasTag,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    Never,
    /// Only if the memory changes its type in between.
    NotByType,
    May,
}

impl Location {
    pub const UNBOUNDED: u32 = u32::MAX;

    /// How far into this `inner` starts, if it lies wholly within.
    #[inline]
    pub fn holds(&self, inner: &Location) -> Option<i64> {
        let distance = inner.offset.wrapping_sub(self.offset);
        let fits = (0..=i64::from(self.size) - i64::from(inner.size)).contains(&distance);
        (self.base == inner.base && self.object == inner.object && fits && self.size != Location::UNBOUNDED)
            .then_some(distance)
    }

    #[inline]
    pub fn is_same(&self, other: &Location) -> bool {
        (self.base, self.offset, self.size, self.object) == (other.base, other.offset, other.size, other.object)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    Own,
    /// The function's own while it runs, and then the caller's again.
    Borrowed,
    Frozen,
    Argument,
    /// A block parameter that always points into the same object as this value.
    Follows(Value),
}

#[derive(Default)]
pub struct Aliasing {
    roles: IdVec<Value, Role>,
    /// The place in `Loops::order` from which others may know each object's address.
    slot_escapes: IdVec<Slot, u32>,
    value_escapes: IdVec<Value, u32>,
    /// For each parameter of the function, the bytes that may be read at any time.
    dereferenceable: Vec<(Value, u64)>,
}

/// What an address is computed from.
fn root(function: &Function, mut address: Value) -> Option<Value> {
    for _ in 0..MOST_STEPS {
        match function[address].opcode {
            Opcode::Offset | Opcode::Index | Opcode::Alias => address = function[address].operand(),
            _ => return Some(address),
        }
    }
    None
}

pub fn size_of(setting: &Setting, ty: Type) -> u64 {
    if ty.is_aggregate() { setting.module.types.size(ty) } else { ty.bytes().into() }
}

impl Aliasing {
    /// Requires the loops.
    pub fn compute(&mut self, setting: &Setting, function: &Function, flow: &ControlFlow, incoming: &Incoming) {
        self.roles.reset(function.values.len(), Role::Plain);
        self.slot_escapes.reset(function.slots.len(), NEVER);
        self.value_escapes.reset(function.values.len(), NEVER);
        self.dereferenceable.clear();
        for (&value, parameter) in function.parameters(Block::ENTRY).iter().zip(&setting.header.signature.parameters) {
            let is_by_value = parameter.flags.contains(ParameterFlags::BY_VALUE);
            self.roles[value] = match parameter.facts {
                facts if facts.contains(PointerFacts::NO_ALIAS | PointerFacts::READ_ONLY) => Role::Frozen,
                _ if is_by_value => Role::Own,
                facts if facts.contains(PointerFacts::NO_ALIAS) => Role::Borrowed,
                _ => Role::Argument,
            };
            let bytes =
                if is_by_value { size_of(setting, parameter.pointee) } else { parameter.dereferenceable.into() };
            self.dereferenceable.extend((bytes != 0).then_some((value, bytes)));
        }
        let loops = &flow.loops;
        let (mut is_orderly, mut outermost_end, mut place) = (true, 0, 0);
        for &block in &loops.order[1..] {
            self.follow_parameters(function, incoming, block);
        }
        for (index, &block) in loops.order.iter().enumerate() {
            // What escapes in a loop has escaped from the loop's start.
            if index as u32 >= outermost_end {
                place = index as u32;
                outermost_end = loops.headed_by(block).map_or(0, |id| loops.loops[id].blocks.end);
            }
            let mut is_traced = true;
            for &value in function.instructions(block) {
                is_traced &= self.visit(function, value, place);
            }
            for edge in function.edges(block) {
                is_orderly &=
                    loops.place[edge.target] as usize > index || flow.dominators.dominates(edge.target, block);
                for (&argument, &parameter) in
                    function.edge_arguments(edge).iter().zip(function.parameters(edge.target))
                {
                    is_traced &= self.roles[parameter] != Role::Plain || self.escape(function, argument, place);
                }
            }
            if !is_traced {
                return self.let_all_escape();
            }
        }
        if returns_twice(function) {
            self.let_all_escape();
        } else if !is_orderly {
            let escapes = self.slot_escapes.iter_mut().chain(self.value_escapes.iter_mut());
            escapes.filter(|place| **place != NEVER).for_each(|place| *place = 0);
        }
    }

    fn let_all_escape(&mut self) {
        self.slot_escapes.fill(0);
        self.value_escapes.fill(0);
    }

    fn follow_parameters(&mut self, function: &Function, incoming: &Incoming, block: Block) {
        if incoming.of(block).len() > MOST_ARRIVALS {
            return;
        }
        for (place, &parameter) in function.parameters(block).iter().enumerate() {
            if function[parameter].ty.is_address() {
                let roots = incoming.arguments(function, block, place).map(|argument| root(function, argument));
                let mut others = roots.filter(|&root| root != Some(parameter));
                if let Some(Some(first)) = others.next()
                    && others.all(|other| other == Some(first))
                {
                    self.roles[parameter] = Role::Follows(first);
                }
            }
        }
    }

    /// Returns false if it cannot tell what escapes, as does `visit`.
    #[inline]
    fn escape(&mut self, function: &Function, value: Value, place: u32) -> bool {
        if !function[value].ty.is_address() {
            return true;
        }
        let escapes = match self.object_of(function, value) {
            Object::Slot(slot) => &mut self.slot_escapes[slot],
            Object::Own(value) | Object::Frozen(value) | Object::Argument(value) => &mut self.value_escapes[value],
            other => return other != Object::Unknown,
        };
        *escapes = place.min(*escapes);
        true
    }

    #[inline]
    fn visit(&mut self, function: &Function, value: Value, place: u32) -> bool {
        use Opcode::*;
        let instruction = &function[value];
        if matches!(instruction.opcode, Call | InvokeResult)
            && function.calls[instruction.call()].result.facts.contains(PointerFacts::NO_ALIAS)
            || instruction.opcode == DynamicAllocate
        {
            self.roles[value] = Role::Own;
        }
        let mut is_traced = true;
        match instruction.opcode {
            Offset | Index | Compare | ObjectSize | Prefetch => {}
            Load | MemoryCopy | MemoryMove | MemorySet if !instruction.is_ordered() => {}
            Store if !instruction.is_ordered() => is_traced = self.escape(function, instruction.stored(), place),
            Call | Invoke => {
                let described = &function.arguments[function.calls[instruction.call()].arguments.range()];
                for (&argument, parameter) in function.operands(value)[1..].iter().zip(described) {
                    is_traced &= parameter.facts.contains(PointerFacts::NO_CAPTURE)
                        || parameter.flags.contains(ParameterFlags::BY_VALUE)
                        || self.escape(function, argument, place);
                }
            }
            _ => {
                function.operands(value).iter().for_each(|&operand| is_traced &= self.escape(function, operand, place))
            }
        }
        is_traced
    }

    pub fn object_of(&self, function: &Function, mut address: Value) -> Object {
        for _ in 0..MOST_STEPS {
            let instruction = &function[address];
            address = match instruction.opcode {
                Opcode::Offset | Opcode::Index | Opcode::Alias => instruction.operand(),
                Opcode::SlotAddress => return Object::Slot(instruction.slot()),
                Opcode::Symbol | Opcode::ThreadLocalAddress => return Object::Global(instruction.symbol()),
                _ => match self.roles.get(address.index()).copied().unwrap_or(Role::Plain) {
                    Role::Follows(leader) => leader,
                    Role::Own | Role::Borrowed => return Object::Own(address),
                    Role::Frozen => return Object::Frozen(address),
                    Role::Argument => return Object::Argument(address),
                    Role::Plain => return Object::Other(address),
                },
            };
        }
        Object::Unknown
    }

    pub fn locate(&self, function: &Function, address: Value, size: u64, tag: AliasTag) -> Location {
        let (mut base, mut offset): (Value, i64) = (function.resolved(address), 0);
        if function[base].opcode == Opcode::Offset {
            (base, offset) = (function.resolved(function[base].operand()), function[base].offset());
        }
        let object = self.object_of(function, base);
        if matches!(function[base].opcode, Opcode::SlotAddress | Opcode::Symbol) {
            (base, offset) = (Value::NONE, offset.wrapping_add(function[base].offset()));
        }
        Location { object, base, offset, size: size.try_into().unwrap_or(Location::UNBOUNDED), tag }
    }

    /// A place that includes `location` whatever its index is, if that has only a few bits.
    pub fn hull(&self, function: &Function, location: &Location) -> Option<Location> {
        let indexed = Some(&function[location.base.get()?]).filter(|it| it.opcode == Opcode::Index)?;
        let index = &function[indexed.right()];
        let greatest = match index.opcode {
            Opcode::ZeroExtend => function[index.operand()].ty.mask(),
            Opcode::And => function.constant(index.right())?,
            _ => return None,
        };
        let size = (u64::from(u16::try_from(greatest).ok()?) << indexed.shift()) + u64::from(location.size);
        let hull = self.locate(function, indexed.operand(), size, location.tag);
        Some(Location {
            offset: hull.offset.wrapping_add(location.offset).wrapping_add(indexed.displacement().into()),
            ..hull
        })
    }

    /// Anywhere in the object that `address` points into.
    pub fn locate_object(&self, function: &Function, address: Value) -> Location {
        self.locate(function, address, u64::MAX, AliasTag::ANY)
    }

    /// What a `Load` reads, or what a `Store` or a copy or fill writes.
    pub fn accessed(&self, setting: &Setting, function: &Function, access: &Instruction) -> Location {
        let (size, tag) = match access.opcode {
            Opcode::Load => (size_of(setting, access.ty), access.alias_tag()),
            Opcode::Store => (size_of(setting, function[access.stored()].ty), access.alias_tag()),
            _ => (function.constant(access.length()).unwrap_or(u64::MAX), AliasTag::ANY),
        };
        self.locate(function, access.address(), size, tag)
    }

    /// What a copy reads.
    pub fn copied(&self, function: &Function, copy: &Instruction) -> Location {
        self.locate(function, copy.right(), function.constant(copy.length()).unwrap_or(u64::MAX), AliasTag::ANY)
    }

    /// Whether only addresses that are plainly computed from the object reach it, in the block at `place`.
    #[inline]
    pub fn is_private(&self, object: Object, place: u32) -> bool {
        match object {
            Object::Slot(slot) => self.slot_escapes.get(slot.index()).is_some_and(|&escape| place < escape),
            Object::Own(value) => place < self.value_escapes[value],
            _ => false,
        }
    }

    pub fn never_escapes(&self, object: Object) -> bool {
        match object {
            Object::Frozen(value) | Object::Argument(value) => self.value_escapes[value] == NEVER,
            _ => self.is_private(object, NEVER - 1),
        }
    }

    #[inline]
    pub fn overlap(&self, setting: &Setting, first: &Location, second: &Location, place: u32) -> Overlap {
        use Object::*;
        let is_alias = |id: SymbolId| matches!(setting.module.symbols[id].definition, Definition::Alias { .. });
        let is_apart = match (first.object, second.object) {
            (one, other) if one == other && first.base == second.base => {
                let ends_before = |low: &Location, high: &Location| {
                    high.offset.checked_sub(low.offset).is_some_and(|distance| distance >= low.size.into())
                };
                let is_bounded = first.size.max(second.size) != Location::UNBOUNDED;
                let is_apart = is_bounded && (ends_before(first, second) || ends_before(second, first));
                return if is_apart { Overlap::Never } else { Overlap::May };
            }
            (one, other) if one == other => false,
            (Unknown, _) | (_, Unknown) => false,
            (Global(one), Global(other)) => !is_alias(one) && !is_alias(other),
            (Other(_), object) | (object, Other(_)) => self.is_private(object, place),
            (Argument(_), Argument(_) | Global(_)) | (Global(_), Argument(_)) => false,
            _ => true,
        };
        match is_apart {
            true => Overlap::Never,
            false if first.tag.excludes(second.tag) => Overlap::NotByType,
            false => Overlap::May,
        }
    }

    pub fn is_immutable(&self, setting: &Setting, object: Object) -> bool {
        matches!(object, Object::Frozen(_))
            || matches!(object, Object::Global(id) if setting.constant_variable(id).is_some())
    }

    /// Whether reading the location can never fault.
    pub fn is_dereferenceable(&self, setting: &Setting, function: &Function, location: &Location) -> bool {
        let size = match location.object {
            Object::Slot(slot) if location.base == Value::NONE => function.slots[slot].size,
            Object::Global(id) if location.base == Value::NONE => match setting.module.symbols[id].definition {
                Definition::Variable(variable) => setting.module.variables[variable].data.size,
                _ => 0,
            },
            _ => self.dereferenceable.iter().find(|known| known.0 == location.base).map_or(0, |known| known.1),
        };
        u64::try_from(location.offset).is_ok_and(|offset| offset + u64::from(location.size) <= size)
    }

    /// Describes what an instruction writes, once, so that it can be set against many locations.
    pub fn writes(&self, setting: &Setting, function: &Function, value: Value) -> Reach {
        use Opcode::*;
        let instruction = &function[value];
        let mut reach = Reach::default();
        match instruction.opcode {
            _ if instruction.ordering() > Ordering::Relaxed => reach.is_open = true,
            Store | MemoryCopy | MemoryMove | MemorySet => reach.add(self.accessed(setting, function, instruction)),
            LifetimeStart | LifetimeEnd => reach.add(whole_slot(function, instruction.slot())),
            Call | Invoke => return self.reach_of_call(function, value, true),
            Note | Prefetch | InvokeResult | Caught | StackSave | DynamicAllocate | Load => {}
            StackRestore => reach.is_total = true,
            opcode => {
                reach.is_open =
                    opcode.class() == OpcodeClass::Effect || instruction.is_pooled() && instruction.has_effect()
            }
        }
        reach
    }

    /// The same for what it reads, or lets others read by leaving the function.
    pub fn reads(&self, setting: &Setting, function: &Function, value: Value) -> Reach {
        use Opcode::*;
        let instruction = &function[value];
        let mut reach = Reach { may_leave: may_stop(function, value), ..Reach::default() };
        match instruction.opcode {
            _ if instruction.is_ordered() => reach.is_open = true,
            Load => reach.add(self.accessed(setting, function, instruction)),
            MemoryCopy | MemoryMove => reach.add(self.copied(function, instruction)),
            Call | Invoke => return self.reach_of_call(function, value, false),
            Store | MemorySet | LifetimeStart | LifetimeEnd | Note | Prefetch | InvokeResult | Caught => {}
            Jump | Branch | Switch => {}
            _ => reach.is_open = instruction.has_effect(),
        }
        reach
    }

    fn reach_of_call(&self, function: &Function, value: Value, is_writing: bool) -> Reach {
        let call = &function.calls[function[value].call()];
        let mut reach = Reach { may_leave: !is_writing && may_stop(function, value), ..Reach::default() };
        if call.flags.contains(if is_writing { CallFlags::NO_WRITE } else { CallFlags::NO_READ }) {
            reach.is_open = reach.may_leave;
        } else {
            reach.sets_errno = call.flags.contains(CallFlags::ERRNO_ONLY);
            reach.is_open = !call.flags.contains(CallFlags::ARGUMENT_MEMORY) && !reach.sets_errno || reach.may_leave;
        }
        let is_skipped = is_writing && call.flags.contains(CallFlags::NO_WRITE);
        for (&argument, parameter) in
            function.operands(value)[1..].iter().zip(&function.arguments[call.arguments.range()])
        {
            let only_reads =
                parameter.facts.contains(PointerFacts::READ_ONLY) || parameter.flags.contains(ParameterFlags::BY_VALUE);
            if parameter.ty.kind() == crate::ir::Kind::Pointer && !is_skipped && !(is_writing && only_reads) {
                reach.add(self.locate_object(function, argument));
            }
        }
        reach
    }

    /// Whether what an instruction reaches may include `location`.
    #[inline]
    pub fn reaches(&self, setting: &Setting, reach: &Reach, location: &Location, place: u32) -> Overlap {
        let may_be_errno = reach.sets_errno && !(5..=16).contains(&location.size);
        let is_handed_back =
            reach.may_leave && matches!(location.object, Object::Own(value) if self.roles[value] == Role::Borrowed);
        if reach.is_total
            || is_handed_back
            || (reach.is_open || may_be_errno) && !self.is_private(location.object, place)
        {
            return Overlap::May;
        }
        reach.locations.iter().map(|own| self.overlap(setting, own, location, place)).max().unwrap_or(Overlap::Never)
    }
}

pub fn whole_slot(function: &Function, slot: Slot) -> Location {
    let size = function.slots[slot].size.try_into().unwrap_or(Location::UNBOUNDED);
    Location { object: Object::Slot(slot), base: Value::NONE, offset: 0, size, tag: AliasTag::ANY }
}

/// The memory that an instruction may read, or may write.
#[derive(Default)]
pub struct Reach {
    pub locations: smallvec::SmallVec<[Location; 3]>,
    /// Also all memory whose address has escaped.
    pub is_open: bool,
    /// All memory.
    pub is_total: bool,
    pub sets_errno: bool,
    /// Control may leave the function here, after which the caller can read what it lent.
    pub may_leave: bool,
}

impl Reach {
    fn add(&mut self, location: Location) {
        self.locations.push(location);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.is_open && !self.is_total && !self.sets_errno && self.locations.is_empty()
    }
}
