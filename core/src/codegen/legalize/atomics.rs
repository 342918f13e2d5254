//! Atomic operations that are not one instruction: loops round a compare-and-exchange, or library calls.

use super::Legalizer;
use crate::codegen::context::{Capabilities, Context};
use crate::ir::{AtomicOperation, Instruction, MathFunction, Opcode, Ordering, Predicate, Type, Value};

/// The name of libgcc's routine that picks the processor's best instructions.
fn outlined(context: &Context, operation: &str, ty: Type, ordering: Ordering) -> String {
    let model = match (ordering.acquires(), ordering.releases()) {
        (false, false) => "relax",
        (true, false) => "acq",
        (false, true) => "rel",
        (true, true) => "acq_rel",
    };
    format!("{}{operation}{}_{model}", context.machine().outlined_atomics_prefix, ty.bytes())
}

impl Legalizer<'_> {
    pub(super) fn lower_atomic(&mut self, instruction: Instruction) -> Value {
        let [address, operand, new] = instruction.triple();
        let ty = if instruction.opcode == Opcode::Load { instruction.ty } else { self.type_of(operand) };
        if ty.is_aggregate() || !matches!(ty.total_bits(), 8 | 16 | 32 | 64 | 128) {
            return self.refuse(instruction.ty, format!("atomic access to `{}` is not supported", self.types.name(ty)));
        }
        let integer = if ty.is_integer_like() && !ty.is_vector() { ty } else { Type::integer(ty.total_bits()) };
        match instruction.opcode {
            Opcode::CompareExchange => {
                let members = self.compare_exchange(&instruction, operand, new);
                self.join(instruction.ty, &members)
            }
            Opcode::AtomicUpdate => self.atomic_update(instruction, integer),
            _ if self.needs_libatomic(&instruction, ty) => {
                let (size, slot) = (self.number(Type::I64, ty.bytes().into()), self.staging(16));
                // Sequential consistency serves every ordering.
                let arguments = [size, address, slot, self.sequential()];
                if instruction.opcode == Opcode::Load {
                    self.call("__atomic_load", Type::VOID, &arguments);
                    return self.load(ty, slot, 0);
                }
                self.store(operand, slot, 0);
                self.call("__atomic_store", Type::VOID, &arguments)
            }
            Opcode::Load if integer == Type::I128 && self.context.can(Capabilities::ATOMIC_VECTOR_LOADS) => {
                let words = self.emit_like(&instruction, super::selectable::WORD_PAIR, &[]);
                self.bitcast(words, ty)
            }
            Opcode::Load if integer == Type::I128 => {
                let zero = self.number(integer, 0);
                let [old, _] = self.compare_exchange(&instruction, zero, zero);
                self.bitcast(old, ty)
            }
            Opcode::Load => {
                let bits = self.emit_like(&instruction, integer, &[]);
                self.bitcast(bits, ty)
            }
            _ if integer == Type::I128 => self.update_in_loop(&instruction, AtomicOperation::Exchange, integer),
            _ => {
                let bits = self.bitcast(operand, integer);
                self.emit_like(&instruction, Type::VOID, &[address, bits])
            }
        }
    }

    fn needs_libatomic(&self, access: &Instruction, ty: Type) -> bool {
        let has_pairs = self.context.can(Capabilities::ATOMIC_PAIRS);
        access.alignment() < u64::from(ty.bytes()) || ty.bytes() == 16 && !has_pairs
    }

    /// C's `memory_order_seq_cst`.
    fn sequential(&mut self) -> Value {
        self.number(Type::I32, 5)
    }

    /// The old value and whether it was replaced, at the address and with the ordering of `access`.
    fn compare_exchange(&mut self, access: &Instruction, expected: Value, new: Value) -> [Value; 2] {
        let (address, ty) = (access.operand(), self.type_of(expected));
        if self.needs_libatomic(access, ty) {
            let (size, slot, order) = (self.number(Type::I64, ty.bytes().into()), self.staging(32), self.sequential());
            self.store(expected, slot, 0);
            self.store(new, slot, 16);
            let arguments = [size, address, slot, self.cursor.offset(slot, 16), order, order];
            let succeeded = self.call("__atomic_compare_exchange", Type::I1, &arguments);
            return [self.load(ty, slot, 0), succeeded];
        }
        if self.context.can(Capabilities::OUTLINED_ATOMICS) {
            let old = self.call(&outlined(self.context, "cas", ty, access.ordering()), ty, &[expected, new, address]);
            return [old, self.compare(Predicate::Equal, old, expected)];
        }
        let operands = self.all_parts(&[address, expected, new]);
        let exchange = match ty {
            Type::I128 => self.cursor.function.pooled(Opcode::CompareExchangePair, Type::TUPLE, &operands),
            _ => Instruction::new(Opcode::CompareExchange, Type::TUPLE, &operands),
        };
        let mut types = self.part_types(ty);
        types.push(Type::I1);
        let exchange =
            exchange.with_flags(access.flags).with_ordering(access.ordering()).with_alignment(ty.bytes().into());
        let tuple = self.cursor.add_tuple(exchange, &types);
        let results: super::Values = self.function().results(tuple).collect();
        [self.assemble(ty, &results[..results.len() - 1]), results[results.len() - 1]]
    }

    fn atomic_update(&mut self, instruction: Instruction, integer: Type) -> Value {
        use AtomicOperation::*;
        let [address, operand] = instruction.pair();
        let operation = instruction.atomic_operation();
        if integer == Type::I128 || self.needs_libatomic(&instruction, integer) {
            return self.update_in_loop(&instruction, operation, integer);
        }
        if operation == Exchange && instruction.ty != integer {
            let bits = self.bitcast(operand, integer);
            let old = self.emit_like(&instruction, integer, &[address, bits]);
            return self.bitcast(old, instruction.ty);
        }
        let (name, operand) = match operation {
            _ if !self.context.can(Capabilities::OUTLINED_ATOMICS) || instruction.ty != integer => {
                return self.update_in_loop(&instruction, operation, integer);
            }
            Exchange => ("swp", operand),
            Add => ("ldadd", operand),
            Subtract => ("ldadd", self.negate(operand)),
            And => ("ldclr", self.not(operand)),
            Or => ("ldset", operand),
            Xor => ("ldeor", operand),
            _ => return self.update_in_loop(&instruction, operation, integer),
        };
        self.call(&outlined(self.context, name, integer, instruction.ordering()), integer, &[operand, address])
    }

    fn update_in_loop(&mut self, access: &Instruction, operation: AtomicOperation, integer: Type) -> Value {
        let [address, operand] = access.pair();
        let ty = self.type_of(operand);
        // Only a guess, so it may tear.
        let guess = self.load(integer, address, 0);
        let [old] = self.repeat([guess], |this, [expected]| {
            let old = this.bitcast(expected, ty);
            let new = this.updated(operation, old, operand);
            let new = this.bitcast(new, integer);
            let [found, succeeded] = this.compare_exchange(access, expected, new);
            ([found], this.not(succeeded))
        });
        self.bitcast(old, ty)
    }

    fn updated(&mut self, operation: AtomicOperation, old: Value, operand: Value) -> Value {
        use AtomicOperation::*;
        let ty = self.type_of(old);
        let math =
            |function: MathFunction| Instruction::new(Opcode::Math, ty, &[old, operand]).with_detail(function as u8);
        let opcode = match operation {
            Exchange => return operand,
            Add => Opcode::Add,
            Subtract => Opcode::Subtract,
            And => Opcode::And,
            Or => Opcode::Or,
            Xor => Opcode::Xor,
            SignedMax => Opcode::SignedMax,
            SignedMin => Opcode::SignedMin,
            UnsignedMax => Opcode::UnsignedMax,
            UnsignedMin => Opcode::UnsignedMin,
            FloatAdd => Opcode::FloatAdd,
            FloatSubtract => Opcode::FloatSubtract,
            SubtractSaturating => Opcode::UnsignedSubtractSaturating,
            FloatMax => return self.emit(math(MathFunction::Maxnum)),
            FloatMin => return self.emit(math(MathFunction::Minnum)),
            FloatMaximum => return self.emit(math(MathFunction::Maximum)),
            FloatMinimum => return self.emit(math(MathFunction::Minimum)),
            Nand => {
                let both = self.binary(Opcode::And, old, operand);
                return self.not(both);
            }
            IncrementWrap => {
                let (next, zero) = (self.binary_with(Opcode::Add, old, 1u8), self.number(ty, 0));
                let wraps = self.compare(Predicate::UnsignedGreaterEqual, old, operand);
                return self.select(wraps, zero, next);
            }
            DecrementWrap => {
                let next = self.binary_with(Opcode::Subtract, old, 1u8);
                return self.binary(Opcode::UnsignedMin, next, operand);
            }
            SubtractConditional => {
                let next = self.binary(Opcode::Subtract, old, operand);
                return self.binary(Opcode::UnsignedMin, next, old);
            }
        };
        self.binary(opcode, old, operand)
    }
}
