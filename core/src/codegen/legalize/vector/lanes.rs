//! Takes vectors apart and builds them, lane by lane: the fallback that serves every type and operation.

use crate::codegen::legalize::casts::Extension;
use crate::codegen::legalize::{Legalizer, Values};
use crate::codegen::parts::{VectorLayout, is_packed, parts_of_scalar, parts_of_vector};
use crate::ir::{Instruction, Opcode, Predicate, Type, Value};

impl Legalizer<'_> {
    pub(super) fn lane_by_lane(&mut self, instruction: Instruction) -> Value {
        let operands = self.operands(&instruction);
        let mut lanes = Values::new();
        for index in 0..instruction.ty.lanes() {
            let scalar = |&value: &Value| if self.type_of(value).is_vector() { self.lane(value, index) } else { value };
            let scalars: Values = operands.iter().map(scalar).collect();
            lanes.push(self.emit_like(&instruction, instruction.ty.lane(), &scalars));
        }
        self.build_vector(instruction.ty, &lanes)
    }

    pub fn lanes(&mut self, vector: Value) -> Values {
        (0..self.type_of(vector).lanes()).map(|index| self.lane(vector, index)).collect()
    }

    pub fn lane(&mut self, vector: Value, index: u32) -> Value {
        let Instruction { opcode, ty, .. } = self.function()[vector];
        let operand = |this: &Self, index: u32| this.function().operands(vector)[index as usize];
        let (register, index) = match opcode {
            Opcode::Undefined => return self.cursor.undefined(ty.lane()),
            Opcode::Zero => return self.number(ty.lane(), 0),
            Opcode::Composite => return operand(self, index),
            Opcode::Parts if VectorLayout::of(ty) == VectorLayout::Scalars => {
                let count = parts_of_scalar(ty.lane()).1;
                let parts: Values = (0..count).map(|part| operand(self, index * count + part)).collect();
                return self.assemble(ty.lane(), &parts);
            }
            Opcode::Parts => {
                let count = self.type_of(operand(self, 0)).lanes();
                (operand(self, index / count), index % count)
            }
            _ => (vector, index),
        };
        let held = self.register_lane(register, self.type_of(register).lane(), index);
        if ty.bits() == 1 { self.resize(Extension::Any, held, Type::I1) } else { self.bitcast(held, ty.lane()) }
    }

    /// A scalar as a register's lane holds it.
    fn held_lane(&mut self, scalar: Value, held: Type) -> Value {
        match self.type_of(scalar) {
            Type::I1 if self.is_undefined(scalar) => self.number(held, 0),
            _ if self.is_undefined(scalar) => self.cursor.undefined(held),
            Type::I1 => self.resize(Extension::Sign, scalar, held),
            Type::HALF | Type::BFLOAT => self.bitcast(scalar, held),
            _ => scalar,
        }
    }

    pub fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let parts = self.pack_lanes(ty, lanes);
        self.assemble(ty, &parts)
    }

    /// The parts of the vector that has these lanes.
    pub(in crate::codegen::legalize) fn pack_lanes(&mut self, ty: Type, lanes: &[Value]) -> Values {
        if VectorLayout::of(ty) == VectorLayout::Scalars {
            return self.all_parts(lanes);
        }
        let register = parts_of_vector(ty).0;
        let pack = |lanes: &[Value]| {
            let mut held: Values = lanes.iter().map(|&lane| self.held_lane(lane, register.lane())).collect();
            held.resize(register.lanes() as usize, self.cursor.undefined(register.lane()));
            self.build_register(register, &held)
        };
        lanes.chunks(register.lanes() as usize).map(pack).collect()
    }

    /// Stores a packed vector on the stack, and returns its address and that of the lane.
    fn stage_lane(&mut self, vector: Value, index: Value) -> [Value; 2] {
        let ty = self.type_of(vector);
        let count = ty.lanes().next_power_of_two();
        let slot = self.staging(u64::from(count * ty.lane().bytes()));
        self.store(vector, slot, 0);
        // An index out of range gives poison, but must stay within the slot.
        let index = self.binary_with(Opcode::And, index, count - 1);
        [slot, self.element(slot, index, ty.lane().bytes())]
    }

    pub fn extract_lane(&mut self, vector: Value, index: Value) -> Value {
        let ty = self.type_of(vector);
        let index = self.resize(Extension::Zero, index, Type::I64);
        match self.function().constant(index) {
            Some(index) if index < ty.lanes().into() => self.lane(vector, index as u32),
            Some(_) => self.cursor.undefined(ty.lane()),
            None if is_packed(ty) => {
                let [_, address] = self.stage_lane(vector, index);
                self.load(ty.lane(), address, 0)
            }
            None => (1..ty.lanes()).fold(self.lane(vector, 0), |found, other| {
                let (is_it, lane) =
                    (self.compare_with(Predicate::Equal, index, other.into()), self.lane(vector, other));
                self.select(is_it, lane, found)
            }),
        }
    }

    pub fn insert_lane(&mut self, vector: Value, scalar: Value, index: Value) -> Value {
        let ty = self.type_of(vector);
        let index = self.resize(Extension::Zero, index, Type::I64);
        match self.function().constant(index) {
            Some(index) if index < ty.lanes().into() => {
                let (mut parts, index) = (self.parts(vector), index as usize);
                if VectorLayout::of(ty) == VectorLayout::Scalars {
                    let own = self.parts(scalar);
                    parts[index * own.len()..][..own.len()].copy_from_slice(&own);
                } else {
                    let register = parts_of_vector(ty).0;
                    let (held, count) = (self.held_lane(scalar, register.lane()), register.lanes() as usize);
                    let used = (ty.lanes() as usize - index / count * count).min(count);
                    parts[index / count] = self.insert_among(parts[index / count], held, index % count, used);
                }
                self.assemble(ty, &parts)
            }
            Some(_) => self.cursor.undefined(ty),
            None if is_packed(ty) => {
                let [slot, address] = self.stage_lane(vector, index);
                self.store(scalar, address, 0);
                self.load(ty, slot, 0)
            }
            None => {
                let mut lanes = self.lanes(vector);
                for (lane, other) in lanes.iter_mut().zip(0..) {
                    let is_it = self.compare_with(Predicate::Equal, index, other);
                    *lane = self.select(is_it, scalar, *lane);
                }
                self.build_vector(ty, &lanes)
            }
        }
    }
}
