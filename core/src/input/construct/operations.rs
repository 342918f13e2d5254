//! The instructions that only compute.

use smallvec::SmallVec;

use super::Constructor;
use crate::error::{Error, Result};
use crate::ir::{ANY_LANE, Flags, Instruction, Kind, Opcode, Type, Value};

/// The casts that keep a value's bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reinterpretation {
    Bitcast,
    PointerToInteger,
    IntegerToPointer,
    AddressSpace,
}

impl Reinterpretation {
    pub fn from_keyword(word: &[u8]) -> Option<Reinterpretation> {
        match word {
            // Every address space that is accepted has the same pointers.
            b"bitcast" => Some(Reinterpretation::Bitcast),
            b"ptrtoint" | b"ptrtoaddr" => Some(Reinterpretation::PointerToInteger),
            b"inttoptr" => Some(Reinterpretation::IntegerToPointer),
            b"addrspacecast" => Some(Reinterpretation::AddressSpace),
            _ => None,
        }
    }

    fn keyword(self) -> &'static str {
        ["bitcast", "ptrtoint", "inttoptr", "addrspacecast"][self as usize]
    }
}

impl Constructor<'_> {
    /// What `reassoc` or `fast` gives to an operation. The other flags for fast floating point only permit, and are
    /// dropped.
    pub fn reassociation(&self, opcode: Opcode) -> Flags {
        match opcode {
            Opcode::Call => Flags::REASSOCIATE,
            Opcode::FloatAdd | Opcode::FloatMultiply if self.module.keeps_facts => Flags::REASSOCIATE,
            _ => Flags::empty(),
        }
    }

    /// Arithmetic or a comparison. `detail` is a predicate, or `frem`'s function.
    #[inline(always)]
    pub fn binary(&mut self, opcode: Opcode, flags: Flags, detail: u8, left: Value, right: Value) -> Value {
        let mut ty = self.type_of(left);
        if matches!(opcode, Opcode::Compare | Opcode::FloatCompare) {
            ty = if ty.is_vector() { ty.with_lane(Type::I1) } else { Type::I1 };
        }
        self.cursor.add(Instruction::new(opcode, ty, &[left, right]).with_flags(flags).with_detail(detail))
    }

    #[inline(always)]
    pub fn convert(&mut self, opcode: Opcode, flags: Flags, operand: Value, ty: Type) -> Value {
        self.cursor.add(Instruction::new(opcode, ty, &[operand]).with_flags(flags))
    }

    pub fn reinterpret(&mut self, cast: Reinterpretation, operand: Value, to: Type) -> Result<Value> {
        let from = self.type_of(operand);
        let is_valid = match (from.kind(), to.kind()) {
            (Kind::Integer, Kind::Pointer) => cast == Reinterpretation::IntegerToPointer && from.lanes() == to.lanes(),
            (Kind::Pointer, Kind::Integer) => cast == Reinterpretation::PointerToInteger && from.lanes() == to.lanes(),
            (Kind::Pointer, Kind::Pointer) if from.lane() != to.lane() || cast == Reinterpretation::AddressSpace => {
                cast == Reinterpretation::AddressSpace && from.lanes() == to.lanes()
            }
            (from, to) => cast == Reinterpretation::Bitcast && (from == Kind::Pointer) == (to == Kind::Pointer),
        };
        if !is_valid {
            let (from, to) = (self.module.types.name(from), self.module.types.name(to));
            return Err(Error::new(format!("`{}` cannot turn {from} into {to}", cast.keyword())));
        }
        Ok(match self.cursor.function.constant(operand) {
            _ if from == to => operand,
            _ if cast == Reinterpretation::Bitcast => self.emit(Opcode::Bitcast, to, &[operand]),
            Some(bits) if to.bits() <= 64 => self.cursor.constant(to, bits),
            _ if to == Type::REFERENCE => {
                let address = self.cursor.resize(Opcode::ZeroExtend, operand, Type::I64);
                self.emit(Opcode::ReferenceCast, to, &[address])
            }
            _ if from == Type::REFERENCE => {
                let address =
                    self.emit(Opcode::ReferenceCast, if to.is_address() { to } else { Type::I64 }, &[operand]);
                self.cursor.resize(Opcode::ZeroExtend, address, to)
            }
            _ if to.kind() == Kind::Pointer => {
                let address = self.cursor.resize(Opcode::ZeroExtend, operand, to.with_lane(Type::I64));
                self.emit(Opcode::Bitcast, to, &[address])
            }
            _ => {
                let address = self.emit(Opcode::Bitcast, to.with_lane(Type::I64), &[operand]);
                self.cursor.resize(Opcode::ZeroExtend, address, to)
            }
        })
    }

    fn member_type(&self, ty: Type, index: u32) -> Result<Type> {
        let missing = || Error::new(format!("{} has no member {index}", self.module.types.name(ty)));
        self.module.types.member(ty, index.into()).map(|(member, _)| member).ok_or_else(missing)
    }

    pub fn extract_member(&mut self, whole: Value, path: &[u32]) -> Result<Value> {
        path.iter().try_fold(whole, |whole, &index| {
            let ty = self.member_type(self.type_of(whole), index)?;
            Ok(self.cursor.add(Instruction::extract_member(ty, whole, index)))
        })
    }

    pub fn insert_member(&mut self, whole: Value, member: Value, path: &[u32]) -> Result<Value> {
        let (&last, before) = path.split_last().ok_or_else(|| Error::new("`insertvalue` needs an index"))?;
        let mut holders: SmallVec<[Value; 4]> = SmallVec::from_slice(&[whole]);
        for (depth, &index) in before.iter().enumerate() {
            holders.push(self.extract_member(holders[depth], &[index])?);
        }
        self.member_type(self.type_of(holders[before.len()]), last)?;
        Ok(holders.iter().zip(path).rev().fold(member, |member, (&holder, &index)| {
            self.cursor.add(Instruction::insert_member(self.type_of(holder), holder, member, index))
        }))
    }

    fn vector_operand(&self, opcode: Opcode, vector: Value) -> Result<Type> {
        let ty = self.type_of(vector);
        if ty.is_vector() { Ok(ty) } else { Err(Error::new(format!("`{}` needs a vector", opcode.keyword()))) }
    }

    pub fn extract_lane(&mut self, vector: Value, index: Value) -> Result<Value> {
        let ty = self.vector_operand(Opcode::ExtractLane, vector)?;
        Ok(self.emit(Opcode::ExtractLane, ty.lane(), &[vector, index]))
    }

    pub fn insert_lane(&mut self, vector: Value, lane: Value, index: Value) -> Result<Value> {
        let ty = self.vector_operand(Opcode::InsertLane, vector)?;
        Ok(self.emit(Opcode::InsertLane, ty, &[vector, lane, index]))
    }

    pub fn shuffle(&mut self, first: Value, second: Value, mask: Value) -> Result<Value> {
        self.vector_operand(Opcode::Shuffle, first)?;
        let (function, mask_type) = (&*self.cursor.function, self.type_of(mask));
        let lane = |index: usize| match function[mask].opcode {
            Opcode::Zero => Some(0),
            Opcode::Undefined => Some(ANY_LANE),
            Opcode::Composite => match function.operands(mask)[index] {
                lane if function[lane].opcode == Opcode::Undefined => Some(ANY_LANE),
                lane => function.constant(lane).map(|bits| bits as u32),
            },
            _ => None,
        };
        let lanes = (mask_type.is_vector() && mask_type.lane() == Type::I32).then(|| mask_type.lanes() as usize);
        let lanes: Option<SmallVec<[u32; 32]>> = lanes.and_then(|count| (0..count).map(lane).collect());
        let lanes = lanes.ok_or_else(|| Error::new("a shuffle's mask must be a constant vector of i32"))?;
        Ok(self.shuffle_lanes(first, second, &lanes))
    }

    pub fn shuffle_lanes(&mut self, first: Value, second: Value, lanes: &[u32]) -> Value {
        let (ty, start) = (self.type_of(first).lane().vector(lanes.len() as u32), self.cursor.function.indices.len());
        self.cursor.function.indices.extend_from_slice(lanes);
        self.cursor.add(Instruction::new(Opcode::Shuffle, ty, &[first, second]).with_mask_at(start))
    }
}
