//! Integer operations at a width that the target lacks, and those that it lacks at every width.

use super::Legalizer;
use super::casts::Extension;
use crate::codegen::parts::parts_of_scalar;
use crate::ir::{Instruction, Opcode, Predicate, Type, Value};

impl Legalizer<'_> {
    pub(super) fn lower_integer(&mut self, instruction: Instruction) -> Value {
        let ty = self.type_of(instruction.operand());
        let (part, count) = parts_of_scalar(ty);
        let roomier = Type::integer(part.bits().max(32) * count);
        let lowered = match ty.bits() {
            bits if bits < roomier.bits() => self.widen(instruction, roomier),
            65.. => self.lower_wide(instruction),
            _ => None,
        };
        lowered.or_else(|| self.expand_integer(instruction)).unwrap_or_else(|| self.unsupported(&instruction))
    }

    /// Does the operation at the larger width of `wide`, if that is simple.
    pub(super) fn widen(&mut self, instruction: Instruction, wide: Type) -> Option<Value> {
        use Extension::{Any, Sign, Zero};
        use Opcode::*;
        let opcode = instruction.opcode;
        let extensions = match opcode {
            Add | Subtract | Multiply | And | Or | Xor | CountTrailingZeros | SwapBytes | ReverseBits => [Any, Any],
            UnsignedDivide | UnsignedRemainder | UnsignedMin | UnsignedMax | ShiftRightLogical => [Zero, Zero],
            CountOnes | CountLeadingZeros => [Zero, Zero],
            SignedDivide | SignedRemainder | SignedMin | SignedMax | Absolute => [Sign, Sign],
            ShiftLeft => [Any, Zero],
            ShiftRightArithmetic => [Sign, Zero],
            Compare => [Extension::signed_if(instruction.predicate().is_signed()); 2],
            _ => return None,
        };
        let bits = self.type_of(instruction.operand()).bits();
        let mut operands = self.operands(&instruction);
        for (operand, extension) in operands.iter_mut().zip(extensions) {
            *operand = self.resize(extension, *operand, wide);
        }
        match opcode {
            Compare => return Some(self.compare(instruction.predicate(), operands[0], operands[1])),
            CountTrailingZeros if !instruction.zero_is_poison() => {
                let stop = self.single_bit(wide, bits);
                operands[0] = self.binary(Or, operands[0], stop);
            }
            _ => {}
        }
        let is_never_zero = opcode == CountTrailingZeros || opcode == CountLeadingZeros && instruction.zero_is_poison();
        let result = self.emit(Instruction::new(opcode, wide, &operands).with_zero_as_poison(is_never_zero));
        let result = match opcode {
            CountLeadingZeros => self.binary_with(Subtract, result, wide.bits() - bits),
            SwapBytes | ReverseBits => self.binary_with(ShiftRightLogical, result, wide.bits() - bits),
            _ => result,
        };
        Some(self.resize(Any, result, instruction.ty))
    }

    /// Says the operation with simpler ones of the same type, scalar or vector.
    pub(super) fn expand_integer(&mut self, instruction: Instruction) -> Option<Value> {
        use Opcode::*;
        let ty = instruction.ty;
        let [left, right] = instruction.pair();
        let mut choose = |predicate: Predicate| {
            let is_left = self.compare(predicate, left, right);
            self.select(is_left, left, right)
        };
        Some(match instruction.opcode {
            UnsignedMin => choose(Predicate::UnsignedLess),
            UnsignedMax => choose(Predicate::UnsignedGreater),
            SignedMin => choose(Predicate::SignedLess),
            SignedMax => choose(Predicate::SignedGreater),
            Absolute => {
                let sign = self.sign_of(left);
                self.negate_if(sign, left)
            }
            UnsignedAddSaturating => {
                let room = self.not(right);
                let limited = self.binary(UnsignedMin, left, room);
                self.binary(Add, limited, right)
            }
            UnsignedSubtractSaturating => {
                let (difference, zero) = (self.binary(Subtract, left, right), self.number(ty, 0));
                let fits = self.compare(Predicate::UnsignedGreater, left, right);
                self.select(fits, difference, zero)
            }
            SignedAddSaturating | SignedSubtractSaturating => {
                let adds = instruction.opcode == SignedAddSaturating;
                let checked = if adds { SignedAddOverflow } else { SignedSubtractOverflow };
                let limit = self.limit_toward(left);
                let [result, overflows] = self.with_overflow(checked, left, right);
                self.select(overflows, limit, result)
            }
            UnsignedShiftSaturating | SignedShiftSaturating => {
                let (back, limit) = match instruction.opcode {
                    SignedShiftSaturating => (ShiftRightArithmetic, self.limit_toward(left)),
                    _ => (ShiftRightLogical, self.ones(ty)),
                };
                let shifted = self.binary(ShiftLeft, left, right);
                let restored = self.binary(back, shifted, right);
                let fits = self.compare(Predicate::Equal, restored, left);
                self.select(fits, shifted, limit)
            }
            UnsignedThreeWay | SignedThreeWay => {
                let is_signed = instruction.opcode == SignedThreeWay;
                let greater = if is_signed { Predicate::SignedGreater } else { Predicate::UnsignedGreater };
                let [above, below] = [greater, greater.swapped()].map(|predicate| {
                    let holds = self.compare(predicate, left, right);
                    self.resize(Extension::Zero, holds, ty)
                });
                self.binary(Subtract, above, below)
            }
            FunnelShiftLeft | FunnelShiftRight => self.funnel_shift(instruction),
            CountOnes => self.count_ones(left),
            ReverseBits => {
                let mut value = if ty.bits() > 8 { self.unary(SwapBytes, left) } else { left };
                for (distance, pattern) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
                    let [low, high] = self.alternate_fields(value, distance, pattern);
                    let raised = self.binary_with(ShiftLeft, low, distance);
                    value = self.binary(Or, raised, high);
                }
                value
            }
            _ => return None,
        })
    }

    /// `-value` where `mask` is all ones, and `value` where it is zero.
    pub fn negate_if(&mut self, mask: Value, value: Value) -> Value {
        let flipped = self.binary(Opcode::Xor, value, mask);
        self.binary(Opcode::Subtract, flipped, mask)
    }

    /// The signed limit on `value`'s side of zero.
    fn limit_toward(&mut self, value: Value) -> Value {
        let (sign, maximum) = (self.sign_of(value), self.signed_maximum(self.type_of(value)));
        self.binary(Opcode::Xor, sign, maximum)
    }

    /// The even and the odd fields of `width` bits, both moved to the even places, which `pattern` marks.
    fn alternate_fields(&mut self, value: Value, width: u32, pattern: u8) -> [Value; 2] {
        let mask = self.repeated_byte(self.type_of(value), pattern);
        let lowered = self.binary_with(Opcode::ShiftRightLogical, value, width);
        [value, lowered].map(|fields| self.binary(Opcode::And, fields, mask))
    }

    fn count_ones(&mut self, value: Value) -> Value {
        use Opcode::*;
        let ty = self.type_of(value);
        let [_, odd_bits] = self.alternate_fields(value, 1, 0x55);
        let pairs = self.binary(Subtract, value, odd_bits);
        let [even, odd] = self.alternate_fields(pairs, 2, 0x33);
        let nibbles = self.binary(Add, even, odd);
        let (lowered, mask) = (self.binary_with(ShiftRightLogical, nibbles, 4u8), self.repeated_byte(ty, 0x0f));
        let sums = self.binary(Add, nibbles, lowered);
        let bytes = self.binary(And, sums, mask);
        if ty.bits() == 8 {
            return bytes;
        }
        let each_byte = self.repeated_byte(ty, 1);
        let total = self.binary(Multiply, bytes, each_byte);
        self.binary_with(ShiftRightLogical, total, ty.bits() - 8)
    }

    fn funnel_shift(&mut self, instruction: Instruction) -> Value {
        use Opcode::*;
        let [mut high, mut low, amount] = instruction.triple();
        let (ty, bits) = (instruction.ty, instruction.ty.bits());
        let is_left = instruction.opcode == FunnelShiftLeft;
        let (near, far) = match self.uniform_constant(amount).map(|amount| amount % u64::from(bits)) {
            Some(0) => return if is_left { high } else { low },
            Some(amount) => (self.number(ty, amount.into()), self.number(ty, (u64::from(bits) - amount).into())),
            None => {
                let near = match bits.is_power_of_two() {
                    true => self.binary_with(And, amount, bits - 1),
                    false => self.binary_with(UnsignedRemainder, amount, bits),
                };
                // The far side moves in two steps, since one step of the whole width would be poison.
                if is_left {
                    low = self.binary_with(ShiftRightLogical, low, 1u8);
                } else {
                    high = self.binary_with(ShiftLeft, high, 1u8);
                }
                let most = self.number(ty, (bits - 1).into());
                (near, self.binary(Subtract, most, near))
            }
        };
        let (up, down) = if is_left { (near, far) } else { (far, near) };
        let (high, low) = (self.binary(ShiftLeft, high, up), self.binary(ShiftRightLogical, low, down));
        self.binary(Or, high, low)
    }

    /// The result of one of the six overflow operations, and whether it overflowed.
    pub fn with_overflow(&mut self, opcode: Opcode, left: Value, right: Value) -> [Value; 2] {
        use Opcode::*;
        let ty = self.type_of(left);
        if self.is_native(&Instruction::new(opcode, Type::TUPLE, &[left, right])) {
            return self.cursor.add_pair(opcode, &[left, right], [ty, Type::I1]);
        }
        if matches!(opcode, UnsignedMultiplyOverflow | SignedMultiplyOverflow) {
            let extension = Extension::signed_if(opcode == SignedMultiplyOverflow);
            let wide = ty.with_lane(Type::integer(2 * ty.bits().max(8).next_power_of_two()));
            let [left, right] = [left, right].map(|operand| self.resize(extension, operand, wide));
            let product = self.binary(Multiply, left, right);
            let result = self.resize(extension, product, ty);
            let restored = self.resize(extension, result, wide);
            return [result, self.compare(Predicate::NotEqual, restored, product)];
        }
        let adds = matches!(opcode, UnsignedAddOverflow | SignedAddOverflow);
        let result = self.binary(if adds { Add } else { Subtract }, left, right);
        let overflows = match opcode {
            UnsignedAddOverflow => self.compare(Predicate::UnsignedLess, result, left),
            UnsignedSubtractOverflow => self.compare(Predicate::UnsignedLess, left, right),
            _ => {
                let changed = self.binary(Xor, result, left);
                let other = self.binary(Xor, if adds { result } else { left }, right);
                let both = self.binary(And, changed, other);
                self.compare_with(Predicate::SignedLess, both, 0)
            }
        };
        [result, overflows]
    }
}
