//! Lays initializers out as bytes and relocations, folding their constant expressions on the way.

use super::{Addend, step_into};
use crate::error::{Error, Result};
use crate::ir::{Data, DataRelocation, Opcode, Referent, SymbolId, Type, Types};

/// How many bytes a module's initializers may take beyond the size of its file. Only zeros before other data can.
pub const MAX_DATA_BYTES: u64 = (1 << 29) / crate::error::LIMIT_DIVISOR;

/// `plus - minus + addend`: all that a relocation can express.
#[derive(Clone, Copy, Default)]
pub struct Scalar {
    pub plus: Option<Referent>,
    pub minus: Option<Referent>,
    pub addend: i64,
}

impl Scalar {
    pub fn address(referent: Referent) -> Scalar {
        Scalar { plus: Some(referent), ..Scalar::default() }
    }

    pub fn of(addend: i64) -> Scalar {
        Scalar { addend, ..Scalar::default() }
    }

    fn number(self) -> Option<i64> {
        (self.plus == self.minus).then_some(self.addend)
    }

    fn negated(self) -> Scalar {
        Scalar { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }

    fn sum(self, other: Scalar) -> Option<Scalar> {
        let either = |a: Option<Referent>, b: Option<Referent>| a.and(b).is_none().then_some(a.or(b));
        let (plus, minus) = (either(self.plus, other.plus)?, either(self.minus, other.minus)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if plus == minus { Scalar::of(addend) } else { Scalar { plus, minus, addend } })
    }

    pub fn symbol(self) -> Option<(SymbolId, i64)> {
        match self {
            Scalar { plus: Some(Referent::Symbol(symbol)), minus: None, addend } => Some((symbol, addend)),
            _ => None,
        }
    }
}

/// The address that a constant `getelementptr` has come to, if a relocation can express it.
pub struct ConstantAddress {
    pub scalar: Option<Scalar>,
    ty: Type,
    has_index: bool,
}

impl ConstantAddress {
    /// `ty` is what the first index counts.
    pub fn new(ty: Type, base: Scalar) -> ConstantAddress {
        ConstantAddress { scalar: Some(base), ty, has_index: false }
    }

    pub fn add_index(&mut self, types: &Types, index: Scalar) -> Result<()> {
        let mut step = Addend::Stride(types.size(self.ty));
        if std::mem::replace(&mut self.has_index, true) {
            (self.ty, step) = step_into(types, self.ty, index.number())?;
        }
        let offset = match step {
            Addend::Field(offset) => Some(Scalar::of(offset as i64)),
            Addend::Stride(1) => Some(index),
            Addend::Stride(size) => index.number().map(|index| Scalar::of(index.wrapping_mul(size as i64))),
        };
        self.scalar = self.scalar.zip(offset).and_then(|(address, offset)| address.sum(offset));
        Ok(())
    }
}

/// Fills one initializer. Offsets in bits are for the lanes of vectors, which are packed.
pub struct DataWriter {
    pub data: Data,
    limit: u64,
}

impl DataWriter {
    pub fn new(size: u64, file_size: usize) -> DataWriter {
        DataWriter { data: Data { size, ..Data::default() }, limit: MAX_DATA_BYTES + file_size as u64 }
    }

    fn room(&mut self, offset: u64, length: usize) -> Result<&mut [u8]> {
        if offset > self.limit {
            return Err(too_much_data());
        }
        let range = offset as usize..offset as usize + length;
        if self.data.bytes.len() < range.end {
            self.data.bytes.resize(range.end, 0);
        }
        Ok(&mut self.data.bytes[range])
    }

    pub fn write_bytes(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.iter().any(|&byte| byte != 0) {
            self.room(offset, bytes.len())?.copy_from_slice(bytes);
        }
        Ok(())
    }

    /// `ty` is a scalar of at most 64 bits.
    pub fn write_scalar(&mut self, bit: u64, ty: Type, scalar: Scalar) -> Result<()> {
        match scalar {
            Scalar { plus: None, minus: None, addend } => self.write_bits(bit, ty.bits(), &[addend as u64 & ty.mask()]),
            Scalar { plus: Some(target), minus: relative_to, addend } if matches!(ty.bits(), 8 | 16 | 32 | 64) => {
                let (offset, size) = (bit / 8, ty.bytes() as u8);
                self.data.relocations.push(DataRelocation { offset, size, target, relative_to, addend });
                self.room(offset, size.into()).map(drop)
            }
            _ => Err(Error::new("no relocation can express this constant")),
        }
    }

    pub fn write_bits(&mut self, bit: u64, width: u32, words: &[u64]) -> Result<()> {
        if words.iter().all(|&word| word == 0) {
            return Ok(());
        }
        let (skipped, width) = (bit as usize % 8, width as usize);
        let room = self.room(bit / 8, (skipped + width).div_ceil(8))?;
        if skipped == 0 {
            room.iter_mut().enumerate().for_each(|(index, byte)| *byte = (words[index / 8] >> (index % 8 * 8)) as u8);
        } else {
            for (from, to) in (0..width).zip(skipped..) {
                room[to / 8] |= (words[from / 64] >> (from % 64) & 1).to_le_bytes()[0] << (to % 8);
            }
        }
        Ok(())
    }
}

/// Refuses a type that no [`Scalar`] can have.
pub fn check_scalar_type(types: &Types, ty: Type) -> Result<()> {
    if ty.is_aggregate() || ty.is_vector() || ty.bits() > 64 {
        return Err(Error::unsupported(format!("a constant expression on {} is not supported here", types.name(ty))));
    }
    Ok(())
}

/// `opcode` is an integer's conversion, or `Bitcast`. A cast between an integer and a pointer is a `ZeroExtend`.
pub fn fold_cast(opcode: Opcode, scalar: Scalar, from: Type, to: Type) -> Option<Scalar> {
    let folded = match (opcode, scalar.number()) {
        _ if to.is_aggregate() => return None,
        (Opcode::Bitcast, _) if from.bits() != to.bits() => return None,
        (Opcode::SignExtend, Some(_)) => scalar,
        (Opcode::Bitcast | Opcode::Truncate | Opcode::ZeroExtend, Some(number)) => {
            Scalar::of((number as u64 & from.mask()) as i64)
        }
        (Opcode::Bitcast | Opcode::Truncate | Opcode::ZeroExtend | Opcode::SignExtend, None)
            if to.bits() <= from.bits() =>
        {
            scalar
        }
        _ => return None,
    };
    Some(Scalar { addend: to.sign_extend(folded.addend as u64), ..folded })
}

pub fn fold_binary(opcode: Opcode, ty: Type, left: Scalar, right: Scalar) -> Option<Scalar> {
    fold(opcode, ty, left, right).map(|folded| Scalar { addend: ty.sign_extend(folded.addend as u64), ..folded })
}

fn fold(opcode: Opcode, ty: Type, left: Scalar, right: Scalar) -> Option<Scalar> {
    match opcode {
        _ if ty.is_float() => return None,
        Opcode::Add => return left.sum(right),
        Opcode::Subtract => return left.sum(right.negated()),
        _ => {}
    }
    let (left, right) = (left.number()?, right.number()?);
    Some(Scalar::of(match opcode {
        Opcode::Multiply => left.wrapping_mul(right),
        Opcode::And => left & right,
        Opcode::Or => left | right,
        Opcode::Xor => left ^ right,
        Opcode::ShiftLeft => left.wrapping_shl(right as u32),
        Opcode::ShiftRightLogical => (left as u64 & ty.mask()).wrapping_shr(right as u32) as i64,
        Opcode::ShiftRightArithmetic => left.wrapping_shr(right as u32),
        _ => return None,
    }))
}

#[cold]
pub(super) fn too_much_data() -> Error {
    Error::limit(format!("the initialized data is larger than the limit of {} MiB", MAX_DATA_BYTES >> 20))
}
