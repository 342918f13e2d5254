//! What is known of callees: those of the module from their bodies, and those of the C library by name.

use super::Simplifier;
use crate::ir::{CallFlags, FunctionFlags, Instruction, Opcode, PointerFacts, Type, Value};
use crate::optimize::setting::direct_callee;

const RETURNS: CallFlags = CallFlags::NO_UNWIND.union(CallFlags::WILL_RETURN);
const READS_ARGUMENTS: CallFlags = RETURNS.union(CallFlags::NO_WRITE).union(CallFlags::ARGUMENT_MEMORY);
const ONLY_READ: PointerFacts = PointerFacts::READ_ONLY.union(PointerFacts::NO_CAPTURE);

/// What a call does, and what it does with its pointers.
fn library_effects(name: &[u8]) -> Option<(CallFlags, PointerFacts)> {
    Some(match name {
        b"strlen" | b"strnlen" | b"strcmp" | b"strncmp" | b"memcmp" | b"bcmp" | b"strspn" | b"strcspn" => {
            (READS_ARGUMENTS, ONLY_READ)
        }
        b"strchr" | b"strrchr" | b"memchr" | b"strstr" | b"strpbrk" => (READS_ARGUMENTS, PointerFacts::READ_ONLY),
        b"strcpy" | b"strncpy" | b"strcat" | b"memcpy" | b"memmove" | b"memset" => {
            (RETURNS | CallFlags::ARGUMENT_MEMORY, PointerFacts::empty())
        }
        b"malloc" | b"calloc" | b"free" => (RETURNS | CallFlags::ERRNO_ONLY, PointerFacts::NO_CAPTURE),
        _ => match name.strip_suffix(b"f").unwrap_or(name) {
            b"sqrt" | b"sin" | b"cos" | b"tan" | b"asin" | b"acos" | b"atan" | b"atan2" | b"exp" | b"exp2" | b"log"
            | b"log2" | b"log10" | b"pow" | b"fmod" | b"sinh" | b"cosh" | b"tanh" | b"hypot" => {
                (RETURNS | CallFlags::ERRNO_ONLY, PointerFacts::empty())
            }
            _ => return None,
        },
    })
}

impl<'a> Simplifier<'a> {
    /// The callee's name, if it may be taken for the library function of that name.
    fn library_name(&self, call: Value) -> Option<&'a [u8]> {
        let symbol = &self.setting.module.symbols[direct_callee(self.function(), call)?];
        let flags = self.function().calls[self.at(call).call()].flags;
        let is_barred = self.setting.has(FunctionFlags::NO_BUILTIN | FunctionFlags::SOME_NO_BUILTIN)
            || flags.intersects(CallFlags::NO_BUILTIN | CallFlags::MUST_TAIL);
        (!symbol.is_defined() && !is_barred).then_some(&symbol.name)
    }

    /// Writes into the call what its callee is known to do.
    pub(super) fn learn_of_callee(&mut self, call: Value) {
        let (id, Some(callee)) = (self.at(call).call(), direct_callee(self.function(), call)) else { return };
        let (symbol, library) =
            (&self.setting.module.symbols[callee], self.library_name(call).and_then(library_effects));
        let function = &mut *self.cursor.function;
        let described = &mut function.calls[id];
        let arguments = &mut function.arguments[described.arguments.range()];
        // A call that was indirect does not have these yet.
        described.flags |= CallFlags::implied_by(symbol.function_flags) - CallFlags::NO_BUILTIN;
        if let Some((effects, facts)) = library {
            described.flags |= effects;
            arguments.iter_mut().for_each(|argument| argument.facts |= facts);
        // Another object's copy of an inline function may be optimised less, and do what ours was found not to.
        } else if !symbol.is_odr
            && symbol.local_copy.is_none()
            && let Some((_, finished)) = self.setting.finished(callee)
        {
            described.flags |= finished.summary.effects;
            arguments
                .iter_mut()
                .zip(&finished.summary.parameters)
                .for_each(|(argument, &facts)| argument.facts |= facts);
        }
    }

    /// The bytes from `address` to the end of a constant's stated data.
    fn constant_bytes(&self, address: Value) -> Option<(&'a [u8], u64)> {
        let address = Some(self.at(address)).filter(|it| it.opcode == Opcode::Symbol)?;
        let data =
            Some(&self.setting.constant_variable(address.symbol())?.data).filter(|data| data.relocations.is_empty())?;
        let start = u64::try_from(address.offset()).ok().filter(|&start| start < data.size)?;
        Some((data.bytes.get(start as usize..).unwrap_or_default(), data.size - start))
    }

    fn string_length(&self, address: Value) -> Option<u64> {
        let (bytes, size) = self.constant_bytes(address)?;
        Some(memchr::memchr(0, bytes).unwrap_or(bytes.len()) as u64).filter(|&length| length < size)
    }

    /// Returns whether the call has been replaced.
    pub(super) fn replace_library_call(&mut self, call: Value) -> bool {
        let Some(result) = self.library_name(call).and_then(|name| self.library_result(call, name)) else {
            return false;
        };
        self.has_changed = true;
        if result != Value::NONE {
            self.replace(call, result);
        }
        true
    }

    fn library_result(&mut self, call: Value, name: &[u8]) -> Option<Value> {
        const POINTER: Type = Type::POINTER;
        let arguments: smallvec::SmallVec<[Value; 4]> =
            Some(&self.function().operands(call)[1..]).filter(|it| it.len() <= 4)?.into();
        let types: smallvec::SmallVec<[Type; 4]> = arguments.iter().map(|&argument| self.ty(argument)).collect();
        let ty = self.ty(call);
        match (name, ty, &types[..]) {
            (b"strlen", Type::I64, [POINTER]) => {
                self.string_length(arguments[0]).map(|length| self.constant(ty, length.into()))
            }
            (b"free", Type::VOID, [POINTER]) => (self.known(arguments[0]) == Some(0)).then_some(Value::NONE),
            (b"abs", Type::I32, [Type::I32]) | (b"labs" | b"llabs", Type::I64, [Type::I64]) => {
                Some(self.emit(Instruction::new(Opcode::Absolute, ty, &arguments)))
            }
            (b"memcmp" | b"bcmp", Type::I32, [POINTER, POINTER, Type::I64]) if self.known(arguments[2]) == Some(0) => {
                Some(self.constant(ty, 0))
            }
            (b"strcpy", POINTER, [POINTER, POINTER]) => {
                let length = self.string_length(arguments[1])? + 1;
                let length = self.constant(Type::I64, length.into());
                self.copy_or_fill(
                    Instruction::new(Opcode::MemoryCopy, Type::VOID, &[arguments[0], arguments[1], length]),
                    Value::NONE,
                );
                Some(arguments[0])
            }
            (_, POINTER, [POINTER, second, Type::I64, rest @ ..]) => {
                let unchecked = name.strip_prefix(b"__").and_then(|name| name.strip_suffix(b"_chk"));
                let opcode = match (unchecked.unwrap_or(name), *second) {
                    (b"memcpy", POINTER) => Opcode::MemoryCopy,
                    (b"memmove", POINTER) => Opcode::MemoryMove,
                    (b"memset", Type::I32) => Opcode::MemorySet,
                    _ => return None,
                };
                // A fortified call keeps its check unless that is sure to pass.
                let passes = |room: u128| {
                    room == u64::MAX.into() || self.known(arguments[2]).is_some_and(|length| length <= room)
                };
                match rest {
                    [] if unchecked.is_none() => {}
                    [Type::I64]
                        if unchecked.is_some()
                            && (arguments[2] == arguments[3] || passes(self.known(arguments[3])?)) => {}
                    _ => return None,
                }
                let source = if opcode == Opcode::MemorySet {
                    self.cast(Opcode::Truncate, arguments[1], Type::I8)
                } else {
                    arguments[1]
                };
                self.copy_or_fill(
                    Instruction::new(opcode, Type::VOID, &[arguments[0], source, arguments[2]]),
                    Value::NONE,
                );
                Some(arguments[0])
            }
            _ => None,
        }
    }
}
