//! Loads, stores and their addressing modes.

use super::super::immediates::{is_in_reach, is_pair_offset};
use super::super::instruction::{Field, Form, Kind, Op, Writeback};
use super::super::opcodes::*;
use super::{Lowering, ZERO};
use crate::codegen::machine::{Anchor, Class, Instruction, InstructionFlags, VReg};
use crate::codegen::parts::class_of;
use crate::ir::{Opcode, Type, Value};

const PAGE_SIZE: u64 = 4096;

enum Address {
    /// As for [`Kind::Access`]; the base may be `VReg::NONE`.
    Displaced { base: VReg, anchor: Anchor, displacement: i32 },
    /// As for [`Op::indexed`].
    Indexed { base: VReg, index: VReg, bits: u32, signed: bool, scaled: bool },
}

impl Address {
    fn based(base: VReg, displacement: i64) -> Address {
        Address::Displaced { base, anchor: Anchor::None, displacement: displacement as i32 }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn load_value(&mut self, value: Value) {
        let (load, destination) = (self.at(value), self.destination(value));
        let (address, bytes) = (load.address(), load.ty.bytes() as u8);
        if load.is_atomic() && bytes == 16 {
            return self.atomic_vector_load(destination, address);
        } else if load.ordering().acquires() {
            return self.define(value, LDAR.sized(bytes), [address]);
        }
        self.put_access(
            access(LDR, class_of(load.ty), bytes).with_flags(self.volatility()),
            bytes,
            destination,
            address,
        );
    }

    /// Loads the narrow `value` with its sign, if it is a load that may be folded.
    pub(super) fn load_signed(&mut self, destination: VReg, value: Value, wide: bool) -> bool {
        let Some(address) = self.foldable_load(value).filter(|_| self.bits(value) >= 8) else { return false };
        let bytes = self.at(value).ty.bytes() as u8;
        self.put_access(if wide { LDRS_64 } else { LDRS_32 }.sized(bytes), bytes, destination, address);
        true
    }

    pub(super) fn store_value(&mut self, store: Value) {
        let [address, value] = self.at(store).pair();
        let ty = self.at(value).ty;
        let bytes = ty.bytes() as u8;
        if self.at(value).opcode == Opcode::Zero && self.uses(value) <= 2 && self.volatility().is_empty() {
            return self.clear_sixteen_bytes(address);
        }
        let data = match self.function.constant(value) {
            Some(0) => ZERO,
            Some(bits) => self.integer_constant(bytes.max(4), bits),
            None if ty == Type::I1 => self.extended(value, false),
            None if self.at(value).opcode == Opcode::Undefined && bytes < 16 => ZERO,
            None => {
                let is_cast = self.at(value).opcode == Opcode::Bitcast && !self.at(store).ordering().releases();
                let original = if is_cast { self.at(value).operand() } else { value };
                self.register(original)
            }
        };
        if self.at(store).ordering().releases() {
            let base = self.register(address);
            return self.put(STLR.sized(bytes), &[data, base]);
        }
        let class = data.get().map_or(Class::Integer, |data| self.out.registers[data].class);
        self.put_access(access(STR, class, bytes).with_flags(self.volatility()), bytes, data, address);
    }

    fn clear_sixteen_bytes(&mut self, address: Value) {
        match self.address(address, 16) {
            place @ Address::Displaced { anchor, displacement, .. }
                if is_pair_offset(displacement.into(), 8) && !matches!(anchor, Anchor::Symbol(_)) =>
            {
                let op = STR.sized(8).paired(0, Writeback::None).with(Field::A.place(super::super::ZERO));
                self.put_at(Kind::AccessPair.instruction(8), Op { form: Form::Stores, ..op }, ZERO, place);
            }
            place => {
                let zeros = self.float_constant(16, 0);
                self.put_at(Kind::Access.instruction(16), access(STR, Class::Float, 16), zeros, place);
            }
        }
    }

    fn volatility(&self) -> InstructionFlags {
        let is_volatile = self.at(self.root).is_ordered();
        if is_volatile { InstructionFlags::VOLATILE } else { InstructionFlags::empty() }
    }

    pub(super) fn put_access(&mut self, op: Op, bytes: u8, data: VReg, address: Value) {
        let place = self.address(address, bytes);
        self.put_at(Kind::Access.instruction(bytes), op, data, place);
    }

    fn put_at(&mut self, access: Instruction, op: Op, data: VReg, place: Address) {
        match place {
            Address::Displaced { base, anchor, displacement } => {
                let has_base = base != VReg::NONE;
                let access = Instruction { scale: has_base.into(), ..access };
                self.put_as(access.anchored(anchor, displacement), op, &[data, base][..1 + usize::from(has_base)]);
            }
            Address::Indexed { base, index, bits, signed, scaled } => {
                self.put_as(
                    Kind::AccessIndexed.instruction(access.width),
                    op.indexed(bits, signed, scaled),
                    &[data, base, index],
                );
            }
        }
    }

    fn address(&mut self, address: Value, bytes: u8) -> Address {
        let fits = |offset: i64| is_in_reach(offset, bytes);
        let (mut pointer, mut offset) = self.peel_offsets(address, 0, fits);
        // The encoder reaches further with one more instruction, where an addition might take two.
        if let Some(far) = self.fold(pointer, Opcode::Offset).filter(|it| it.offset().unsigned_abs() < 1 << 23) {
            (pointer, offset) = (far.operand(), offset + far.offset());
        }
        if let Some((anchor, displacement)) = self.anchor(pointer, offset) {
            return self.anchored_address(anchor, displacement, bytes);
        }
        let instruction = self.at(pointer);
        match instruction.opcode {
            Opcode::Index if self.should_fold_address(pointer) => {
                if let Some(address) = self.indexed_address(pointer, offset, bytes) {
                    return address;
                }
            }
            Opcode::Symbol if fits(offset.wrapping_add(instruction.offset())) => {
                let anchor = self.symbol_anchor(instruction.symbol());
                return Address::based(self.address_of(anchor, 0), offset + instruction.offset());
            }
            _ => {}
        }
        Address::based(self.register(pointer), offset)
    }

    fn anchored_address(&mut self, anchor: Anchor, displacement: i32, bytes: u8) -> Address {
        let Anchor::Symbol(symbol) = anchor else {
            return Address::Displaced { base: VReg::NONE, anchor, displacement };
        };
        // The low bits of the address are scaled, so the linker needs them aligned.
        let alignment = self.context.module.symbols[symbol].alignment.clamp(1, PAGE_SIZE) as i32;
        let is_aligned = alignment >= bytes.into() && displacement % i32::from(bytes) == 0;
        // What lies in one aligned piece of the symbol lies in one page.
        let page = Kind::Page.instruction(8).anchored(anchor, displacement & -alignment);
        if is_in_reach(displacement.into(), bytes)
            && (!is_aligned || self.has_computed(|other| other.anchor == anchor && !other.is_like(&page)))
        {
            return Address::based(self.address_of(anchor, 0), displacement.into());
        }
        if !is_aligned {
            return Address::based(self.address_of(anchor, displacement), 0);
        }
        if !self.context.optimize {
            return Address::Displaced { base: VReg::NONE, anchor, displacement };
        }
        Address::Displaced { base: self.compute(Class::Integer, page), anchor, displacement }
    }

    fn indexed_address(&mut self, sum: Value, offset: i64, bytes: u8) -> Option<Address> {
        let instruction = self.at(sum);
        let ([pointer, index], shift) = (instruction.pair(), instruction.shift());
        let offset = offset + i64::from(instruction.displacement());
        let is_scale = |shift: u32| shift == 0 || shift == bytes.trailing_zeros();
        let field = self.field(index).shifted_left(shift).filter(|field| field.from == 0 && is_scale(field.to));
        let mode = match field {
            Some(field) if field.to + field.length == 64 || self.is_bare(field) => {
                Some((field.source, 64, false, field.to))
            }
            Some(field) if field.length == 32 => Some((field.source, 32, field.signed, field.to)),
            _ => is_scale(shift).then_some((index, 64, false, shift)),
        };
        let is_product = shift == 0 && self.is_foldable_product(index);
        if let Some((index, bits, signed, shift)) = mode
            && !(is_product && self.uses(sum) > 1)
            && (offset == 0 || self.anchor(pointer, offset).is_some())
        {
            let (base, index) = (self.base_with_offset(pointer, offset).0, self.register(index));
            return Some(Address::Indexed { base, index, bits, signed, scaled: shift != 0 });
        }
        if instruction.displacement() == 0 || self.uses(sum) != 1 || i32::try_from(offset).is_err() {
            return None;
        }
        let (base, partial) = (self.register(pointer), self.integer(true));
        self.add_index(partial, base, index, shift);
        Some(Address::based(partial, offset))
    }
}
