//! Operands and constants.
//!
//! Passes let `ptr` and `i64` stand for each other, and LLVM does not. Each value is printed with the type that its
//! operation has in LLVM, and each use that wants the other gets a cast.

use super::function::{Body, slot_name, value_name};
use super::{braced, joined};
use crate::ir::{Instruction, Kind, Opcode, OpcodeClass, Shape, Type, Value};

/// The same shape with integers in place of pointers.
pub(super) fn as_integer(ty: Type) -> Type {
    if ty.kind() == Kind::Pointer { ty.with_lane(Type::I64) } else { ty }
}

impl Body<'_, '_> {
    /// The type that the text gives the value.
    pub(super) fn type_of(&self, value: Value) -> Type {
        use Opcode::*;
        let instruction = &self.function[self.function.resolved(value)];
        match instruction.opcode {
            Offset | Index if self.is_managed(value) => Type::REFERENCE,
            Symbol | SlotAddress | LabelAddress | Assembly | Offset | Index | ThreadLocalAddress | DynamicAllocate
            | StackSave | ReturnAddress | FrameAddress => Type::POINTER,
            Call | InvokeResult => self.function.calls[instruction.call()].result.ty,
            ExtractLane => self.function[instruction.operand()].ty.lane(),
            ExtractMember => self.member_type(self.function[instruction.operand()].ty, instruction.member()),
            Copy | Expect | Select | Bitcast | InsertLane | Splat | Shuffle => instruction.ty,
            opcode if opcode.class() == OpcodeClass::Pure => as_integer(instruction.ty),
            _ => instruction.ty,
        }
    }

    /// Whether it is an address within an object that may move.
    fn is_managed(&self, mut value: Value) -> bool {
        if !self.printer.module.types.has_references() {
            return false;
        }
        loop {
            match self.function[self.function.resolved(value)] {
                step if matches!(step.opcode, Opcode::Offset | Opcode::Index) && step.ty != Type::REFERENCE => {
                    value = step.address()
                }
                base => return base.ty == Type::REFERENCE,
            }
        }
    }

    /// The type of an aggregate's member, or a vector's lane.
    pub(super) fn member_type(&self, whole: Type, index: u32) -> Type {
        self.printer.module.types.member(whole, index.into()).map_or(whole.lane(), |(member, _)| member)
    }

    /// The operand with its own type before it.
    pub(super) fn typed(&mut self, value: Value) -> String {
        self.typed_as(value, self.type_of(value))
    }

    pub(super) fn typed_as(&mut self, value: Value, wanted: Type) -> String {
        format!("{} {}", self.printer.type_name(wanted), self.operand(value, wanted))
    }

    pub(super) fn pointer(&mut self, value: Value) -> String {
        self.typed_as(value, self.address_type(value))
    }

    pub(super) fn address_type(&self, value: Value) -> Type {
        if self.type_of(value) == Type::REFERENCE { Type::REFERENCE } else { Type::POINTER }
    }

    pub(super) fn integer(&mut self, value: Value) -> String {
        self.typed_as(value, as_integer(self.type_of(value)))
    }

    /// Adds whatever instructions it takes to have the value as `wanted`.
    pub(super) fn operand(&mut self, value: Value, wanted: Type) -> String {
        let value = self.function.resolved(value);
        let instruction = self.function[value];
        let address = |text: String| match wanted {
            Type::POINTER => text,
            Type::REFERENCE => format!("addrspacecast (ptr {text} to {wanted:?})"),
            _ => format!("ptrtoint (ptr {text} to i64)"),
        };
        let own = match instruction.opcode {
            Opcode::Constant => return number(wanted, &[instruction.bits()]),
            Opcode::WideConstant => return number(wanted, &self.function.words[instruction.span().range()]),
            Opcode::Zero => return "zeroinitializer".into(),
            // Unlike `poison`, it does not spread through an operation that ignores it.
            Opcode::Undefined => return "undef".into(),
            Opcode::Composite => return self.composite(value, wanted),
            Opcode::Symbol => return address(self.printer.address(instruction.symbol(), instruction.offset())),
            Opcode::LabelAddress => return address(self.printer.label_address(instruction.label())),
            Opcode::SlotAddress => self.slot_address(&instruction),
            _ => value_name(value),
        };
        match self.type_of(value) {
            ty if ty == wanted => own,
            ty => {
                let cast = self.reinterpret(own, ty, wanted);
                self.temporary(&cast)
            }
        }
    }

    fn slot_address(&mut self, address: &Instruction) -> String {
        match (slot_name(address.slot()), address.offset()) {
            (slot, 0) => slot,
            (slot, offset) => self.temporary(&format!("getelementptr i8, ptr {slot}, i64 {offset}")),
        }
    }

    /// The last of the instructions that give the same bits another type.
    pub(super) fn reinterpret(&mut self, value: String, from: Type, to: Type) -> String {
        let keyword = match (from.kind() == Kind::Pointer, to.kind() == Kind::Pointer) {
            _ if from == to => "bitcast",
            (false, false) => "bitcast",
            (true, true) if from.lanes() == to.lanes() => "addrspacecast",
            (true, _) if as_integer(from) == to => "ptrtoint",
            (_, true) if from == as_integer(to) => "inttoptr",
            (is_from_pointer, _) => {
                let middle = as_integer(if is_from_pointer { from } else { to });
                let first = self.reinterpret(value, from, middle);
                let first = self.temporary(&first);
                return self.reinterpret(first, middle, to);
            }
        };
        format!("{keyword} {from:?} {value} to {to:?}")
    }

    fn composite(&mut self, value: Value, ty: Type) -> String {
        let (members, mut texts) = (self.function.operands(value), Vec::<String>::new());
        let mut is_constant = true;
        for (index, &member) in (0..).zip(members) {
            let member_type = self.member_type(ty, index);
            let text = self.operand(member, member_type);
            is_constant &= !text.starts_with('%');
            texts.push(format!("{} {text}", self.printer.type_name(member_type)));
        }
        if is_constant {
            return match ty.is_aggregate().then(|| &self.printer.module.types.aggregate(ty).shape) {
                None => format!("<{}>", joined(texts)),
                Some(Shape::Array { .. }) => format!("[{}]", joined(texts)),
                Some(Shape::Struct { packed, .. }) => braced(&joined(texts), *packed),
            };
        }
        // A slot's address is a constant to us alone.
        let name = self.printer.type_name(ty);
        texts.iter().enumerate().fold("undef".into(), |whole, (index, member)| match ty.is_vector() {
            true => self.temporary(&format!("insertelement {name} {whole}, {member}, i64 {index}")),
            false => self.temporary(&format!("insertvalue {name} {whole}, {member}, {index}")),
        })
    }
}

/// A scalar, from its words with the least significant first.
pub(super) fn number(ty: Type, words: &[u64]) -> String {
    let bits = words.iter().take(2).rev().fold(0u128, |high, &low| high << 64 | u128::from(low));
    match ty.kind() {
        Kind::Pointer if bits == 0 => "null".into(),
        Kind::Pointer => format!("inttoptr (i64 {} to {ty:?})", bits as i64),
        Kind::Half => format!("0xH{bits:04X}"),
        Kind::BFloat => format!("0xR{bits:04X}"),
        // Converting a NaN would change its payload.
        Kind::Float if f32::from_bits(bits as u32).is_nan() => {
            format!("0x{:016X}", bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
        }
        Kind::Float => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
        Kind::Double => format!("0x{bits:016X}"),
        Kind::X87 => format!("0xK{bits:020X}"),
        Kind::Quad => format!("0xL{:032X}", bits.rotate_left(64)),
        Kind::Integer if ty == Type::I1 => (bits != 0).to_string(),
        Kind::Integer if ty.bits() <= 128 => ((bits << (128 - ty.bits())) as i128 >> (128 - ty.bits())).to_string(),
        Kind::Integer => format!("u0x{}", words.iter().rev().map(|word| format!("{word:016X}")).collect::<String>()),
        Kind::Void | Kind::Aggregate | Kind::Tuple | Kind::Opaque => "undef".into(),
    }
}
