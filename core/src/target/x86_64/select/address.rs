//! Addressing modes: base, scaled index and displacement.

use iced_x86::Code;

use super::super::forms::{Form, instruction, plain};
use super::super::opcodes::{ADD, SHIFT_LEFT, by_width};
use super::X86;
use super::operands::Source;
use crate::codegen::machine::{Anchor, Class, Operand, VReg};
use crate::ir::{Opcode, SymbolId, Value};

#[derive(Clone, Copy)]
pub struct Address {
    /// An anchor in the frame may have an index; any other stands alone.
    pub anchor: Anchor,
    pub base: VReg,
    pub index: VReg,
    pub shift: u8,
    pub displacement: i32,
}

impl Address {
    pub fn at(base: VReg, displacement: i32) -> Address {
        Address { anchor: Anchor::None, base, index: VReg::NONE, shift: 0, displacement }
    }

    pub fn anchored(anchor: Anchor, displacement: i32) -> Address {
        Address { anchor, ..Address::at(VReg::NONE, displacement) }
    }

    pub fn indexed(self, index: VReg, shift: u32) -> Address {
        Address { index, shift: shift as u8, ..self }
    }

    /// A few bytes further on, for which `fits` leaves room.
    pub fn plus(self, bytes: i32) -> Address {
        Address { displacement: self.displacement + bytes, ..self }
    }
}

fn fits(offset: i64) -> bool {
    (-(1 << 30)..1 << 30).contains(&offset)
}

impl X86<'_, '_> {
    pub fn address(&mut self, pointer: Value) -> Address {
        let (pointer, offset) = self.peel_offsets(pointer, 0, fits);
        let instruction = self.at(pointer);
        if instruction.opcode == Opcode::Index
            && instruction.shift() <= 3
            && self.should_fold_address(pointer)
            && fits(offset + i64::from(instruction.displacement()))
        {
            return self.indexed_address(pointer, offset);
        }
        match self.anchor(pointer, offset) {
            Some((anchor, displacement)) => Address::anchored(anchor, displacement),
            None => Address::at(self.register(pointer), offset as i32),
        }
    }

    fn indexed_address(&mut self, pointer: Value, mut offset: i64) -> Address {
        let instruction = self.at(pointer);
        let ([base, mut index], mut shift) = (instruction.pair(), instruction.shift());
        offset += i64::from(instruction.displacement());
        for _ in 0..2 {
            let inner = self.at(index);
            let is_foldable = matches!(inner.opcode, Opcode::Add | Opcode::ShiftLeft) && self.uses(index) == 1;
            match (inner.opcode, is_foldable.then(|| self.function.signed_constant(inner.right())).flatten()) {
                (Opcode::Add, Some(addend)) if fits(addend) && fits(offset + (addend << shift)) => {
                    offset += addend << shift
                }
                (Opcode::ShiftLeft, Some(amount @ 0..=3)) if shift + amount as u32 <= 3 => shift += amount as u32,
                _ => break,
            }
            index = inner.operand();
        }
        let (base, offset) = self.peel_offsets(base, offset, fits);
        let index = self.register(index);
        match self.anchor(base, offset) {
            Some((anchor @ Anchor::Slot(_), displacement)) => Address::anchored(anchor, displacement),
            _ => Address::at(self.register(base), offset as i32),
        }
        .indexed(index, shift)
    }

    /// An `Offset` or `Index` whose value is needed.
    pub fn address_value(&mut self, value: Value) {
        let (instruction, destination) = (self.at(value), self.destination(value));
        let [base, index] = instruction.pair();
        let address = match instruction.opcode {
            Opcode::Offset if fits(instruction.offset()) => match self.fold(base, Opcode::Index) {
                Some(inner) if inner.shift() <= 3 && fits(instruction.offset() + i64::from(inner.displacement())) => {
                    self.indexed_address(base, instruction.offset())
                }
                _ => Address::at(self.register(base), instruction.offset() as i32),
            },
            Opcode::Offset => {
                Address::at(self.register(base), 0).indexed(self.integer_constant(8, instruction.bits()), 0)
            }
            _ if instruction.shift() <= 3 && fits(instruction.displacement().into()) => self.indexed_address(value, 0),
            _ => {
                let (scaled, index) = (self.temporary(Class::Integer, 8), self.register(index));
                self.shift_by(&SHIFT_LEFT, 8, scaled, index, instruction.shift() as u8);
                Address::at(self.register(base), instruction.displacement()).indexed(scaled, 0)
            }
        };
        self.compute_address(8, destination, address);
    }

    /// `lea`, or an addition where that may be shorter.
    pub fn compute_address(&mut self, width: u8, destination: VReg, address: Address) {
        match address {
            Address { anchor: Anchor::None, base, index: VReg::NONE, displacement, .. } => {
                self.arithmetic(&ADD, width, destination, base, Source::Immediate(displacement));
            }
            Address { anchor: Anchor::None, base, index, shift: 0, displacement: 0 } => {
                self.arithmetic(&ADD, width, destination, base, Source::Register(index));
            }
            _ => self.load_address(width, destination, address),
        }
    }

    pub fn load_address(&mut self, width: u8, destination: VReg, address: Address) {
        let lea = plain(by_width(width, Code::Lea_r32_m, Code::Lea_r64_m));
        self.emit_with_address(lea, &[Operand::write(destination, width)], address);
    }

    pub fn far_address(&mut self, symbol: SymbolId) -> VReg {
        let registers = [(); 2].map(|()| self.temporary(Class::Integer, 8));
        let sequence = instruction(Form::FarAddress, Code::INVALID).anchored(self.symbol_anchor(symbol), 0);
        self.emit(sequence, &registers.map(|it| Operand::write(it, 8)));
        registers[0]
    }

    pub fn add_offset(&mut self, base: VReg, offset: i64) -> VReg {
        let address = match i32::try_from(offset) {
            Ok(displacement) => Address::at(base, displacement),
            Err(_) => Address::at(base, 0).indexed(self.integer_constant(8, offset as u64), 0),
        };
        let sum = self.temporary(Class::Integer, 8);
        self.load_address(8, sum, address);
        sum
    }
}
