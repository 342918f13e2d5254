//! Turns values into the parts that cross a call, and back.

use super::casts::Extension;
use super::layout::PartTypes;
use super::{Legalizer, Values};
use crate::codegen::context::Capabilities;
use crate::codegen::parts::{Passing, held_parts, image_of_leaf, is_legal_type, parts_of_leaf, passed_parts};
use crate::ir::{
    Assembly, CallFlags, ConventionNumber, Instruction, MAX_INTEGER_BITS, Opcode, Parameter, ParameterFlags, Type,
    Value,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Direct,
    /// A result that is returned through memory, each leaf as its [`image_of_leaf`].
    Memory,
}

impl Route {
    fn carrier(self, leaf: Type) -> Type {
        if self == Route::Memory { image_of_leaf(leaf) } else { leaf }
    }
}

impl Legalizer<'_> {
    pub(super) fn passed_types(&self, ty: Type, route: Route) -> PartTypes {
        let mut parts = PartTypes::new();
        self.types.for_each_leaf(ty, 0, &mut |leaf: Type, _| {
            let (part, count) = passed_parts(route.carrier(leaf), self.context.vector_bits());
            parts.extend(std::iter::repeat_n(part, count as usize));
        });
        parts
    }

    /// Is `Direct` wherever the route makes no difference. An unknown convention is refused later.
    fn route(&mut self, number: ConventionNumber, result: Parameter) -> Route {
        let mut widest_image: u32 = 0;
        self.types.for_each_leaf(result.ty, 0, &mut |leaf: Type, _| {
            if image_of_leaf(leaf) != leaf {
                widest_image = widest_image.max(leaf.total_bits());
            }
        });
        let convention = || self.context.machine().convention(number, self.context.abi);
        if widest_image == 0
            || !convention().is_ok_and(|it| it.returns_in_memory(self.types, result, self.context.vector_bits()))
        {
            return Route::Direct;
        }
        if widest_image > MAX_INTEGER_BITS {
            let limit = format!("the limit of {MAX_INTEGER_BITS} bits");
            self.refuse(Type::VOID, format!("a returned vector whose lanes have an odd width passes {limit}"));
            return Route::Direct;
        }
        Route::Memory
    }

    /// Refuses a wide vector in a function that must leave the wide registers alone, though its features have them.
    pub(super) fn check_passing(&mut self, ty: Type) {
        if !self.context.can(Capabilities::WIDE_VECTOR_ARGUMENTS) || self.context.can(Capabilities::WIDE_VECTORS) {
            return;
        }
        if let Some((leaf, _)) =
            self.leaves(ty).into_iter().find(|(leaf, _)| passed_parts(*leaf, 256) != parts_of_leaf(*leaf))
        {
            let number = self.context.convention.number;
            self.refuse(Type::VOID, format!("passing `{leaf:?}` is not supported in a function under `{number}`"));
        }
    }

    /// The type in which a short vector is passed.
    fn spread(&self, vector: Type) -> Type {
        let spreads = self.context.machine().spreads_short_vectors && !vector.is_float() && vector.lanes() > 1;
        if spreads { vector.with_lane(Type::integer(64 / vector.lanes().next_power_of_two())) } else { vector }
    }

    /// Appends the parts in which `value` travels.
    fn send(&mut self, value: Value, flags: ParameterFlags, route: Route, parts: &mut Values) {
        for mut leaf in self.leaf_values(value) {
            let (own, ty) = (self.type_of(leaf), route.carrier(self.type_of(leaf)));
            if own != ty {
                let bits = self.bitcast(leaf, Type::integer(own.total_bits()));
                leaf = self.resize(Extension::Zero, bits, ty);
            }
            match ty.is_vector().then(|| Passing::of(ty)) {
                Some(Passing::Short) => {
                    let spread = self.resize(Extension::Any, leaf, self.spread(ty));
                    let register = self.parts(spread)[0];
                    leaf = self.register_lane(register, Type::DOUBLE, 0);
                }
                Some(Passing::Lanes) => {
                    parts.extend(self.lanes(leaf));
                    continue;
                }
                None if !is_legal_type(ty) => {
                    let (part, count) = parts_of_leaf(ty);
                    let extension = match flags {
                        _ if flags.contains(ParameterFlags::SIGN_EXTEND) => Extension::Sign,
                        _ if flags.contains(ParameterFlags::ZERO_EXTEND) => Extension::Zero,
                        _ => Extension::Any,
                    };
                    leaf = self.resize(extension, leaf, Type::integer(part.bits() * count));
                }
                Some(Passing::Whole) => {
                    let (own, (register, _)) = (self.parts(leaf), passed_parts(ty, self.context.vector_bits()));
                    parts.extend(self.join_wholes(&own, register));
                    continue;
                }
                None => {}
            }
            parts.extend(self.parts(leaf));
        }
    }

    /// The value that arrived as `parts`.
    pub(super) fn receive(&mut self, ty: Type, route: Route, mut parts: &[Value]) -> Value {
        let mut leaves = Values::new();
        for (leaf, _) in self.leaves(ty) {
            let carrier = route.carrier(leaf);
            let arrived;
            (arrived, parts) = parts.split_at(passed_parts(carrier, self.context.vector_bits()).1 as usize);
            let own: &[Value] = &self.split_wholes(arrived, held_parts(carrier).0);
            leaves.push(match leaf.is_vector().then(|| Passing::of(leaf)) {
                _ if carrier != leaf => {
                    let image = self.assemble(carrier, own);
                    let bits = self.resize(Extension::Any, image, Type::integer(leaf.total_bits()));
                    self.bitcast(bits, leaf)
                }
                Some(Passing::Short) => {
                    let register = self.register_from(own[0]);
                    let spread = self.reinterpret(self.spread(leaf), &[register]);
                    self.resize(Extension::Any, spread, leaf)
                }
                Some(Passing::Lanes) => self.build_vector(leaf, own),
                // Only the lowest bit of each lane is defined.
                Some(Passing::Whole) if leaf.bits() == 1 => {
                    let lanes = self.assemble(leaf.with_lane(self.type_of(own[0]).lane()), own);
                    self.cast(Opcode::Truncate, lanes, leaf)
                }
                Some(Passing::Whole) | None => self.assemble(leaf, own),
            });
        }
        self.join(ty, &leaves)
    }

    /// Adds an instruction whose results come from a callee, and returns their parts.
    fn add_with_results(&mut self, instruction: Instruction, route: Route) -> Values {
        let value = match *self.passed_types(instruction.ty, route) {
            [] => self.cursor.add(instruction.with_type(Type::VOID)),
            [ty] => self.cursor.add(instruction.with_type(ty)),
            ref types => self.cursor.add_tuple(instruction, types),
        };
        self.function().results(value).collect()
    }

    pub(super) fn add_receiving(&mut self, instruction: Instruction, route: Route) -> Value {
        let results = self.add_with_results(instruction, route);
        if instruction.ty == Type::VOID { Value::NONE } else { self.receive(instruction.ty, route, &results) }
    }

    pub(super) fn lower_invoke_result(&mut self, instruction: Instruction) -> Value {
        let call = self.function().calls[instruction.call()];
        let route = self.route(call.convention, call.result);
        self.add_receiving(instruction, route)
    }

    pub(super) fn lower_call(&mut self, instruction: Instruction) -> Value {
        let call = self.function().calls[instruction.call()];
        let operands = self.operands(&instruction);
        // Inline assembly gathers a wide vector's parts itself.
        let follows_convention = self.function()[operands[0]].opcode != Opcode::Assembly;
        if follows_convention {
            self.check_passing(call.result.ty);
        }
        let mut parts = Values::from_slice(&operands[..1]);
        for (&argument, index) in operands[1..].iter().zip(call.arguments.range()) {
            if follows_convention {
                self.check_passing(self.type_of(argument));
            }
            self.send(argument, self.function().arguments[index].flags, Route::Direct, &mut parts);
        }
        let split = self.cursor.function.pooled(instruction.opcode, instruction.ty, &parts);
        let split = split.with_call(instruction.call()).with_flags(instruction.flags);
        let route = self.route(call.convention, call.result);
        if call.flags.contains(CallFlags::MUST_TAIL) && !is_legal_type(instruction.ty) {
            self.tail_results = Some(self.add_with_results(split, route));
            return self.cursor.undefined(instruction.ty);
        }
        self.add_receiving(split, route)
    }

    pub(super) fn lower_return(&mut self, instruction: Instruction) -> Value {
        let parts = self.tail_results.take().unwrap_or_else(|| {
            let mut parts = Values::new();
            for result in self.operands(&instruction) {
                self.check_passing(self.type_of(result));
                let signature = &self.context.header.signature;
                let route = self.route(signature.convention, signature.result);
                self.send(result, signature.result.flags, route, &mut parts);
            }
            parts
        });
        let split = self.cursor.function.pooled(Opcode::Return, Type::VOID, &parts);
        self.cursor.add(split)
    }

    /// Runs inline assembly, and gives each of its outputs.
    pub fn run_assembly(&mut self, assembly: Assembly, outputs: &[Type], inputs: &[Value]) -> Option<Values> {
        let result = match *outputs {
            [] => Type::VOID,
            [only] => only,
            _ => self.types.intern(crate::ir::Shape::Struct { fields: outputs.into(), packed: false }).ok()?,
        };
        let callee =
            Instruction::new(Opcode::Assembly, Type::POINTER, &[]).with_entry(self.function().assemblies.len());
        self.cursor.function.assemblies.push(assembly);
        let parameters: Vec<Parameter> = inputs.iter().map(|&input| Parameter::new(self.type_of(input))).collect();
        let call = self.cursor.plain_call(callee, Parameter::new(result), parameters, inputs);
        let value = self.emit(call);
        Some(if outputs.is_empty() { Values::new() } else { self.leaf_values(value) })
    }

    /// Calls a function of libc, libm, libgcc or libatomic.
    pub(super) fn call(&mut self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let is_wide = |&argument: &Value| self.type_of(argument) == Type::I128;
        if self.context.platform().runtime_takes_vectors && (result == Type::I128 || arguments.iter().any(is_wide)) {
            let passed = |ty: Type| if ty == Type::I128 { Type::I64.vector(2) } else { ty };
            let arguments: Values = arguments.iter().map(|&it| self.bitcast(it, passed(self.type_of(it)))).collect();
            let returned = self.call(name, passed(result), &arguments);
            return if result == Type::I128 { self.bitcast(returned, result) } else { returned };
        }
        let parameters: smallvec::SmallVec<[Parameter; 4]> =
            arguments.iter().map(|&argument| Parameter::new(self.type_of(argument))).collect();
        let callee = self.context.runtime_function(name);
        let call = self.cursor.runtime_call(callee, Parameter::new(result), parameters, arguments);
        self.emit(call)
    }
}
