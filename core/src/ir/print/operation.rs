//! One arm for each opcode, and the operations that only compute or access memory.

use super::function::{Body, slot_name};
use super::operand::as_integer;
use super::{joined, word_if, words};
use crate::error::{Error, Result};
use crate::ir::{
    ANY_LANE, CallFlags, Flags, Instruction, MachineState, MathFunction, Opcode, OpcodeClass, Ordering, TrapKind, Type,
    Value,
};

/// Whether it is one of the `llvm.experimental.constrained` operations.
pub(super) fn is_constrained(instruction: &Instruction) -> bool {
    instruction.opcode.class() == OpcodeClass::Pure && instruction.flags.contains(Flags::VOLATILE)
}

fn ordering(ordering: Ordering) -> &'static str {
    match ordering {
        Ordering::NotAtomic => "",
        Ordering::Relaxed => "monotonic",
        Ordering::Acquire => "acquire",
        Ordering::Release => "release",
        Ordering::AcquireRelease => "acq_rel",
        Ordering::Sequential => "seq_cst",
    }
}

/// What a comparison that fails keeps of its ordering.
fn without_release(ordering: Ordering) -> Ordering {
    match ordering {
        Ordering::Release => Ordering::Relaxed,
        Ordering::AcquireRelease => Ordering::Acquire,
        other => other,
    }
}

impl Body<'_, '_> {
    /// What follows the `=`, or `None` if the instruction needs no further line.
    pub(super) fn instruction(&mut self, value: Value) -> Result<Option<String>> {
        use Opcode::*;
        let (instruction, ty) = (&self.function[value], self.type_of(value));
        let (keyword, intrinsic) = (instruction.opcode.keyword(), instruction.opcode.intrinsic());
        let [first, second, third] = instruction.triple();
        Ok(Some(match instruction.opcode {
            _ if is_constrained(instruction) => self.constrained(value),
            Add | Subtract | Multiply | UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder | And
            | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic | FloatAdd | FloatSubtract
            | FloatMultiply | FloatDivide => words([keyword, &self.promises(value), &self.pair(first, second, ty)]),
            Math if instruction.math() == MathFunction::Fmod => format!("frem {}", self.pair(first, second, ty)),
            Math => self.numeric_intrinsic(value, &instruction.math().intrinsic(), &[]),
            Copy | FloatNegate => format!("{keyword} {}", self.typed_as(first, ty)),
            FunnelShiftLeft
            | FunnelShiftRight
            | UnsignedMin
            | UnsignedMax
            | SignedMin
            | SignedMax
            | CountOnes
            | SwapBytes
            | ReverseBits
            | UnsignedAddSaturating
            | SignedAddSaturating
            | UnsignedSubtractSaturating
            | SignedSubtractSaturating
            | UnsignedShiftSaturating
            | SignedShiftSaturating
            | UnsignedAddOverflow
            | SignedAddOverflow
            | UnsignedSubtractOverflow
            | SignedSubtractOverflow
            | UnsignedMultiplyOverflow
            | SignedMultiplyOverflow
            | UnsignedThreeWay
            | SignedThreeWay
            | FloatAbsolute
            | CopySign
            | SquareRoot
            | MultiplyAdd
            | FloatToUnsignedSaturating
            | FloatToSignedSaturating => self.numeric_intrinsic(value, intrinsic, &[]),
            Absolute => self.numeric_intrinsic(value, intrinsic, &["i1 false"]),
            CountLeadingZeros | CountTrailingZeros => {
                self.numeric_intrinsic(value, intrinsic, &[&format!("i1 {}", instruction.zero_is_poison())])
            }
            FloatClass => self.numeric_intrinsic(value, intrinsic, &[&format!("i32 {}", instruction.float_classes())]),
            Reduce => {
                let name = format!("vector.reduce.{}", instruction.reduction().keyword());
                let call = self.numeric_intrinsic(value, &name, &[]);
                let may_reorder = ty.is_float() && self.has(value, Flags::REASSOCIATE);
                if may_reorder { call.replacen("call", "call reassoc", 1) } else { call }
            }
            Compare => {
                let (left, right) = (self.type_of(first), self.type_of(second));
                let compared = if left == right { left } else { as_integer(left) };
                format!("icmp {} {}", instruction.predicate().keyword(), self.pair(first, second, compared))
            }
            FloatCompare => {
                let operands = self.pair(first, second, self.type_of(first));
                format!("fcmp {} {operands}", instruction.float_predicate().keyword())
            }
            Select => {
                format!("select {}, {}, {}", self.typed(first), self.typed_as(second, ty), self.typed_as(third, ty))
            }
            Truncate | ZeroExtend | SignExtend | FloatTruncate | FloatExtend | FloatToUnsigned | FloatToSigned
            | UnsignedToFloat | SignedToFloat => {
                words([keyword, &self.promises(value), &self.integer(first), &format!("to {ty:?}")])
            }
            Bitcast | ReferenceCast => {
                let from = self.type_of(first);
                let operand = self.operand(first, from);
                self.reinterpret(operand, from, ty)
            }
            Offset => {
                let operands = format!("i8, {}, i64 {}", self.pointer(first), instruction.offset());
                words(["getelementptr", word_if(self.has(value, Flags::NO_SIGNED_WRAP), "inbounds"), &operands])
            }
            Index => self.index(instruction),
            ThreadLocalAddress => {
                let symbol = format!("ptr {}", self.printer.name(instruction.symbol()));
                self.intrinsic(ty, "threadlocal.address", [symbol])
            }
            ExtractMember => format!("{keyword} {}, {}", self.typed(first), instruction.member()),
            InsertMember => {
                let index = instruction.member();
                format!(
                    "{keyword} {}, {}, {index}",
                    self.typed(first),
                    self.typed_as(second, self.member_type(ty, index))
                )
            }
            ExtractLane => {
                format!("{keyword} {}, {}", self.typed_as(first, self.function[first].ty), self.integer(second))
            }
            InsertLane => {
                let (vector, lane) = (self.typed_as(first, ty), self.typed_as(second, ty.lane()));
                format!("{keyword} {vector}, {lane}, {}", self.integer(third))
            }
            Splat => {
                let lane = self.typed_as(first, ty.lane());
                let vector = self.temporary(&format!("insertelement {ty:?} poison, {lane}, i64 0"));
                format!("shufflevector {ty:?} {vector}, {ty:?} poison, <{} x i32> zeroinitializer", ty.lanes())
            }
            Shuffle => self.shuffle(value),
            Load | Store | AtomicUpdate | CompareExchange => self.access(value),
            Fence => {
                let scope = word_if(instruction.detail == 1, "syncscope(\"singlethread\")");
                words([keyword, scope, ordering(instruction.ordering())])
            }
            MemoryCopy | MemoryMove | MemorySet => self.memory_operation(value),
            Prefetch => {
                let (locality, is_write, is_code) =
                    (instruction.detail & 3, instruction.detail >> 2 & 1, instruction.detail >> 3);
                let operands = [self.pointer(first), format!("i32 {is_write}, i32 {locality}, i32 {}", 1 - is_code)];
                self.intrinsic(ty, intrinsic, operands)
            }
            DynamicAllocate => format!("alloca i8, {}, align {}", self.integer(first), instruction.alignment()),
            StackSave | StackRestore | VariadicStart | VariadicCopy => {
                let operands: Vec<String> = self.function.operands(value).iter().map(|&it| self.pointer(it)).collect();
                self.intrinsic(ty, intrinsic, operands)
            }
            LifetimeStart | LifetimeEnd => {
                let name = if instruction.opcode == LifetimeStart { "lifetime.start" } else { "lifetime.end" };
                self.intrinsic(ty, name, [format!("i64 -1, ptr {}", slot_name(instruction.slot()))])
            }
            VariadicArgument => format!("{keyword} {}, {}", self.pointer(first), self.printer.type_name(ty)),
            ReturnAddress | FrameAddress => self.intrinsic(ty, intrinsic, [format!("i32 {}", instruction.frames_up())]),
            ReadState => self.read_state(instruction),
            Trap => match TrapKind::from_byte(instruction.detail) {
                TrapKind::Abort => self.intrinsic(ty, "trap", []),
                TrapKind::Debug => self.intrinsic(ty, "debugtrap", []),
                TrapKind::Sanitizer => {
                    self.intrinsic(ty, "ubsantrap", [format!("i8 {}", instruction.sanitizer_code())])
                }
            },
            TargetIntrinsic | Builtin => {
                let operands: Vec<String> = self.function.operands(value).iter().map(|&it| self.typed(it)).collect();
                self.intrinsic(ty, &self.contents.intrinsic_name(instruction), operands)
            }
            Expect => self.numeric_intrinsic(value, "expect", &[]),
            IsConstant => {
                let operand = self.typed(first);
                self.intrinsic(ty, "is.constant", [operand])
            }
            ObjectSize => {
                let operands = [
                    self.pointer(first),
                    format!("i1 {}, i1 true, i1 {}", instruction.wants_least(), instruction.takes_variables()),
                ];
                self.intrinsic(ty, "objectsize", operands)
            }
            TypeSelector => {
                let type_info = instruction.symbol().get().map_or("null".into(), |symbol| self.printer.name(symbol));
                self.intrinsic(ty, "eh.typeid.for", [format!("ptr {type_info}")])
            }
            Call if self.function.calls[instruction.call()].flags.contains(CallFlags::STATEPOINT) => {
                return Err(Error::unsupported("a `gc.statepoint` cannot be printed")
                    .or_at(self.function.origins.position(instruction.origin)));
            }
            Call => self.call(value),
            Caught => self.landing_pad(value),
            Jump | Branch | Switch | JumpTable | IndirectBranch | Invoke | Return | Resume | Unreachable => {
                self.terminator(value);
                return Ok(None);
            }
            // The `invoke` has given the first its value, uses look through the second, and records go by their
            // origins.
            InvokeResult | Alias | Note => return Ok(None),
            // These lie in no block, or come from legalization.
            Constant | WideConstant | Zero | Undefined | Composite | Symbol | SlotAddress | LabelAddress | Assembly
            | Parameter | Result | Parts | UnsignedMultiplyFull | SignedMultiplyFull | AddPair | SubtractPair
            | Native | CompareExchangePair => {
                return Err(Error::internal("while printing", format!("LLVM has no {:?}", instruction.opcode)));
            }
        }))
    }

    /// The words that make the result poison when they do not hold.
    fn promises(&self, value: Value) -> String {
        use Opcode::*;
        let word = |flag: Flags, word: &'static str| word_if(self.has(value, flag), word);
        match self.function[value].opcode {
            Add | Subtract | Multiply | ShiftLeft | Truncate => {
                words([word(Flags::NO_UNSIGNED_WRAP, "nuw"), word(Flags::NO_SIGNED_WRAP, "nsw")])
            }
            UnsignedDivide | SignedDivide | ShiftRightLogical | ShiftRightArithmetic => {
                word(Flags::EXACT, "exact").into()
            }
            FloatAdd | FloatMultiply => word(Flags::REASSOCIATE, "reassoc").into(),
            Or => word(Flags::DISJOINT, "disjoint").into(),
            ZeroExtend | UnsignedToFloat => word(Flags::NON_NEGATIVE, "nneg").into(),
            _ => String::new(),
        }
    }

    fn pair(&mut self, left: Value, right: Value, ty: Type) -> String {
        format!("{}, {}", self.typed_as(left, ty), self.operand(right, ty))
    }

    pub(super) fn intrinsic(&mut self, ty: Type, name: &str, operands: impl IntoIterator<Item = String>) -> String {
        format!("call {} @llvm.{name}({})", self.printer.type_name(ty), joined(operands))
    }

    /// A call that takes the instruction's operands, none of them a pointer, and then `more`.
    fn numeric_intrinsic(&mut self, value: Value, name: &str, more: &[&str]) -> String {
        let mut operands: Vec<String> = self.function.operands(value).iter().map(|&it| self.integer(it)).collect();
        operands.extend(more.iter().map(|&operand| operand.into()));
        self.intrinsic(self.type_of(value), name, operands)
    }

    fn constrained(&mut self, value: Value) -> String {
        use MathFunction::*;
        const ROUNDING: &str = "metadata !\"round.dynamic\"";
        let instruction = &self.function[value];
        let predicate;
        let (name, first): (String, &str) = match instruction.opcode {
            Opcode::FloatCompare => {
                predicate = format!("metadata !\"{}\"", instruction.float_predicate().keyword());
                (if instruction.is_signaling() { "fcmps" } else { "fcmp" }.into(), &predicate)
            }
            Opcode::Math => match instruction.math() {
                Fmod => ("frem".into(), ROUNDING),
                exact @ (Floor | Ceil | Trunc | Round | Roundeven | Lround | Llround | Minnum | Maxnum | Minimum
                | Maximum) => (exact.intrinsic(), ""),
                rounded => (rounded.intrinsic(), ROUNDING),
            },
            opcode @ (Opcode::SquareRoot | Opcode::MultiplyAdd) => (opcode.intrinsic().into(), ROUNDING),
            opcode @ (Opcode::FloatExtend | Opcode::FloatToSigned | Opcode::FloatToUnsigned) => {
                (opcode.keyword().into(), "")
            }
            opcode => (opcode.keyword().into(), ROUNDING),
        };
        let more = [first, "metadata !\"fpexcept.strict\""];
        let more = &more[usize::from(first.is_empty())..];
        self.numeric_intrinsic(value, &format!("experimental.constrained.{name}"), more) + " strictfp"
    }

    fn index(&mut self, instruction: &Instruction) -> String {
        let (base, index) = (self.pointer(instruction.address()), self.integer(instruction.right()));
        // With a displacement, only the sum is known to lie within the object.
        let is_inside = instruction.flags.contains(Flags::NO_SIGNED_WRAP) && instruction.displacement() == 0;
        let operands = format!("[{} x i8], {base}, {index}", 1u64 << instruction.shift());
        let scaled = words(["getelementptr", word_if(is_inside, "inbounds"), &operands]);
        match instruction.displacement() {
            0 => scaled,
            displacement => format!(
                "getelementptr i8, {:?} {}, i64 {displacement}",
                self.address_type(instruction.address()),
                self.temporary(&scaled)
            ),
        }
    }

    fn shuffle(&mut self, value: Value) -> String {
        let ([first, second, _], mask) = (self.function[value].triple(), self.function.shuffle_mask(value));
        let ty = self.function[first].ty.with_lane(self.function[value].ty.lane());
        let lane = |&lane: &u32| if lane == ANY_LANE { "i32 poison".into() } else { format!("i32 {lane}") };
        let (first, second) = (self.typed_as(first, ty), self.typed_as(second, ty));
        format!("shufflevector {first}, {second}, <{} x i32> <{}>", mask.len(), joined(mask.iter().map(lane)))
    }

    fn access(&mut self, value: Value) -> String {
        let instruction = &self.function[value];
        let ([address, second, third], order) = (instruction.triple(), instruction.ordering());
        let volatile = word_if(self.has(value, Flags::VOLATILE), "volatile");
        let atomic = word_if(order != Ordering::NotAtomic, "atomic");
        let address = self.pointer(address);
        let access = match instruction.opcode {
            Opcode::Load => {
                let operands = format!("{}, {address}", self.printer.type_name(instruction.ty));
                words(["load", atomic, volatile, &operands, ordering(order)])
            }
            Opcode::Store => {
                words(["store", atomic, volatile, &format!("{}, {address}", self.typed(second)), ordering(order)])
            }
            Opcode::AtomicUpdate => {
                let operands = format!("{address}, {}", self.typed_as(second, instruction.ty));
                words(["atomicrmw", volatile, instruction.atomic_operation().keyword(), &operands, ordering(order)])
            }
            _ => {
                let ty = self.member_type(instruction.ty, 0);
                let operands = format!("{address}, {}, {}", self.typed_as(second, ty), self.typed_as(third, ty));
                words(["cmpxchg", volatile, &operands, ordering(order), ordering(without_release(order))])
            }
        };
        format!("{access}, align {}", instruction.alignment())
    }

    fn memory_operation(&mut self, value: Value) -> String {
        let instruction = &self.function[value];
        let [destination, source, length] = instruction.triple();
        let mut aligned = |it: Value| {
            let ty = self.address_type(it);
            format!("{ty:?} align {} {}", instruction.alignment(), self.operand(it, ty))
        };
        let destination = aligned(destination);
        let source = if instruction.opcode == Opcode::MemorySet { self.typed(source) } else { aligned(source) };
        let operands = [destination, source, self.integer(length), format!("i1 {}", self.has(value, Flags::VOLATILE))];
        let is_inline = instruction.opcode != Opcode::MemoryMove && self.has(value, Flags::ALWAYS_INLINE);
        self.intrinsic(Type::VOID, &[instruction.opcode.intrinsic(), word_if(is_inline, ".inline")].concat(), operands)
    }

    fn read_state(&mut self, instruction: &Instruction) -> String {
        let (name, operand) = match MachineState::from_byte(instruction.detail) {
            MachineState::ThreadPointer => ("thread.pointer", None),
            MachineState::CycleCounter => ("readcyclecounter", None),
            MachineState::RoundingMode => ("get.rounding", None),
            MachineState::AddressOfReturnAddress => ("addressofreturnaddress", None),
            MachineState::CallerStackPointer => ("eh.dwarf.cfa", Some("i32 0".into())),
            MachineState::StackGuard => ("stackguard", None),
        };
        self.intrinsic(instruction.ty, name, operand)
    }
}
