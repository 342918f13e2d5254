//! Single legal vectors: native instructions, moving lanes in and out, and what is known of the values made so far.

use rustc_hash::FxHashMap;

use crate::codegen::legalize::{Legalizer, Values};
use crate::codegen::machine::NativeForm;
use crate::codegen::parts::VECTOR_BITS;
use crate::id::Span;
use crate::ir::{Instruction, Opcode, Type, Value};

/// Each fact names values that dominate its register, so it holds wherever the register is used.
#[derive(Default)]
pub struct Facts {
    /// The scalar in each lane, in `Function::lists`.
    lanes: FxHashMap<Value, Span>,
    /// The register that has every bit flipped.
    pub(super) inverses: FxHashMap<Value, Value>,
    /// The operation that gave a vector of any type.
    pub(super) origins: FxHashMap<Value, Instruction>,
}

impl Facts {
    pub fn clear(&mut self) {
        self.lanes.clear();
        self.inverses.clear();
        self.origins.clear();
    }

    /// Has what is known of `new` hold for `old`, which now has the same parts.
    pub fn copy_origin(&mut self, new: Value, old: Value) {
        if let Some(&origin) = self.origins.get(&new) {
            self.origins.insert(old, origin);
        }
    }
}

/// The legal vector whose lanes are `lane`.
pub fn register(lane: Type) -> Type {
    lane.vector(VECTOR_BITS / lane.bits())
}

impl Legalizer<'_> {
    pub fn native(&mut self, ty: Type, form: NativeForm, word: u32, operands: &[Value]) -> Value {
        let instruction = self.cursor.function.pooled(Opcode::Native, ty, operands);
        self.cursor.add(instruction.with_detail(form.bits()).with_native_word(word))
    }

    /// The word and operands of the native instruction that gives `value`.
    pub fn native_definition(&self, value: Value) -> Option<(u32, &[Value])> {
        let instruction = &self.function()[self.described(value)];
        (instruction.opcode == Opcode::Native)
            .then(|| (instruction.native_word(), self.function().operands_of(instruction)))
    }

    /// A float as the first lane of a vector, or the reverse.
    pub fn same_register(&mut self, value: Value, ty: Type) -> Value {
        self.native(ty, NativeForm::MOVE, 0, &[value])
    }

    /// The value under which facts about `register` are kept.
    fn described(&self, register: Value) -> Value {
        self.scratch.pairs.described(self.without_casts(register))
    }

    pub(super) fn remembered_lanes(&self, register: Value) -> Option<&[Value]> {
        self.scratch.vectors.lanes.get(&self.described(register)).map(|span| &self.function().lists[span.range()])
    }

    pub fn without_casts(&self, mut register: Value) -> Value {
        while self.function()[register].opcode == Opcode::Bitcast {
            register = self.function()[register].operand();
        }
        register
    }

    /// The scalars that were put into a register, if they are of `lane`'s width and class.
    pub fn known_lanes(&mut self, register: Value, lane: Type) -> Option<Values> {
        let count = (VECTOR_BITS / lane.bits()) as usize;
        let is_alike = |ty: Type| ty.bits() == lane.bits() && ty.is_float() == lane.is_float();
        let Instruction { opcode, ty, .. } = self.function()[register];
        match opcode {
            Opcode::Undefined => Some(Values::from_elem(self.cursor.undefined(lane), count)),
            Opcode::Composite if is_alike(ty) => Some(Values::from_slice(self.function().operands(register))),
            Opcode::Zero | Opcode::Composite => {
                let bits = self.function().constant_bits(register)?;
                Some((0..count as u32).map(|index| self.number(lane, bits >> (index * lane.bits()))).collect())
            }
            _ => {
                let lanes = self.remembered_lanes(register)?;
                is_alike(self.type_of(lanes[0])).then(|| Values::from_slice(lanes))
            }
        }
    }

    /// The one scalar that all the defined lanes hold.
    pub fn common_lane(&self, lanes: &[Value]) -> Option<Value> {
        let mut defined = lanes.iter().copied().filter(|&lane| !self.is_undefined(lane));
        defined.next().filter(|&first| defined.all(|lane| lane == first))
    }

    fn remember_lanes(&mut self, register: Value, lanes: &[Value]) -> Value {
        let span = self.cursor.function.list(lanes);
        self.scratch.vectors.lanes.insert(self.without_casts(register), span);
        register
    }

    pub fn is_number(&self, scalar: Value) -> bool {
        matches!(self.function()[scalar].opcode, Opcode::Constant | Opcode::Undefined)
    }

    pub fn build_register(&mut self, ty: Type, lanes: &[Value]) -> Value {
        if lanes.iter().all(|&lane| self.is_undefined(lane)) {
            return self.cursor.undefined(ty);
        } else if lanes.iter().all(|&lane| self.is_number(lane)) {
            return self.composite(ty, lanes);
        }
        let built = match self.common_lane(lanes) {
            Some(scalar) if !lanes[1..].iter().all(|&lane| self.is_undefined(lane)) => {
                self.unit.splat(self, ty, scalar)
            }
            _ => self.unit.build(self, ty, lanes),
        };
        let built = self.bitcast(built, ty);
        self.remember_lanes(built, lanes)
    }

    /// Starts from the constant lanes and inserts the others.
    pub fn build_by_insertion(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let undefined = self.cursor.undefined(ty.lane());
        let constants: Values = lanes.iter().map(|&lane| if self.is_number(lane) { lane } else { undefined }).collect();
        let mut built = self.build_register(ty, &constants);
        for (&lane, index) in lanes.iter().zip(0..) {
            if !self.is_number(lane) {
                built = self.unit.insert(self, built, lane, index);
            }
        }
        built
    }

    /// Lane `index` of a legal vector, read as lanes of type `lane`.
    pub fn register_lane(&mut self, vector: Value, lane: Type, index: u32) -> Value {
        match self.known_lanes(vector, lane) {
            Some(lanes) => lanes[index as usize],
            None => self.unit.extract(self, vector, lane, index as u8),
        }
    }

    /// A legal vector, read as lanes of `scalar`'s type, with one lane replaced.
    pub fn with_register_lane(&mut self, vector: Value, scalar: Value, index: u32) -> Value {
        let ty = register(self.type_of(scalar));
        let vector = self.bitcast(vector, ty);
        self.insert_among(vector, scalar, index as usize, ty.lanes() as usize)
    }

    /// Replaces one of the `used` first lanes. The insertion that completes a chain builds the register afresh,
    /// which is often shorter, and leaves the chain unused.
    pub(super) fn insert_among(&mut self, vector: Value, scalar: Value, index: usize, used: usize) -> Value {
        let ty = self.type_of(vector);
        let known = self.known_lanes(vector, ty.lane());
        let Some(mut lanes) = known else {
            let changed = self.unit.insert(self, vector, scalar, index as u8);
            return self.bitcast(changed, ty);
        };
        let replaced = std::mem::replace(&mut lanes[index], scalar);
        let completes = self.is_undefined(replaced) && !lanes[..used].iter().any(|&lane| self.is_undefined(lane));
        if completes || self.function()[vector].is_constant() {
            return self.build_register(ty, &lanes);
        }
        let changed = self.unit.insert(self, vector, scalar, index as u8);
        let changed = self.bitcast(changed, ty);
        self.remember_lanes(changed, &lanes)
    }

    /// A legal vector whose first lane is `scalar`.
    pub fn register_from(&mut self, scalar: Value) -> Value {
        let undefined = self.cursor.undefined(register(self.type_of(scalar)));
        self.with_register_lane(undefined, scalar, 0)
    }

    pub fn is_all_ones(&self, register: Value) -> bool {
        self.uniform_constant(register) == Some(self.type_of(register).mask())
    }

    pub(super) fn inverse_of(&self, register: Value) -> Option<Value> {
        self.scratch.vectors.inverses.get(&self.described(register)).copied()
    }

    /// `And`, `Or` or `Xor`. An inversion is folded into its users where it can be.
    pub(super) fn register_logic(&mut self, instruction: Instruction) -> Value {
        let [left, right] = instruction.pair();
        let inverts = instruction.opcode == Opcode::Xor && self.is_all_ones(right);
        let result = match (instruction.opcode, self.inverse_of(left), self.inverse_of(right)) {
            (_, Some(original), _) if inverts => original,
            (Opcode::And, Some(cleared), _) => self.unit.and_not(self, right, cleared),
            (Opcode::And, _, Some(cleared)) => self.unit.and_not(self, left, cleared),
            _ => {
                let result = self.unit.operation(self, &instruction).expect("both targets have bitwise operations");
                if inverts {
                    self.scratch.vectors.inverses.insert(result, left);
                }
                result
            }
        };
        self.bitcast(result, instruction.ty)
    }

    pub fn blend(&mut self, mask: Value, if_set: Value, if_clear: Value) -> Value {
        if let Some(inverse) = self.inverse_of(mask) {
            return self.blend(inverse, if_clear, if_set);
        }
        let ty = self.type_of(if_set);
        let blended = if self.is_zero(if_clear) {
            self.binary(Opcode::And, mask, if_set)
        } else if self.is_zero(if_set) {
            self.unit.and_not(self, if_clear, mask)
        } else {
            self.unit.blend(self, mask, if_set, if_clear)
        };
        self.bitcast(blended, ty)
    }
}
