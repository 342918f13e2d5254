//! Puts a loop of vectors before a counted loop, or a call of `memset` or `memcpy` where that is all it does.
//!
//! The new code takes only trips that surely go round again, and the old loop does the rest. So every exit, and every
//! value that is used after the loop, stays as it was.

use rustc_hash::FxHashMap;

use super::affine::Trip;
use super::plan::{Exit, Plan, moved_type};
use super::shape::{Nest, Shape};
use crate::ir::edit::reopen;
use crate::ir::{
    Block, Cursor, Edge, Flags, Function, FunctionFlags, Instruction, Opcode, Predicate, Reduction, Subject, Type,
    Value,
};
use crate::optimize::alias::Aliasing;
use crate::optimize::setting::Setting;

/// A loop that is known to run less often is not worth it.
const LEAST_TRIPS: u64 = 12;

/// If it returns true, the graph is stale.
pub fn vectorize(
    setting: &Setting,
    function: &mut Function,
    nest: &Nest,
    aliasing: &Aliasing,
    is_hot: impl Fn(Block) -> bool,
) -> bool {
    let mut has_changed = false;
    for shape in nest.loops.iter().filter(|shape| shape.is_innermost) {
        let verdict = Plan::new(setting, function, nest, shape, aliasing).and_then(|mut plan| {
            if is_brief(function, nest, shape) {
                return Err("it runs too few times");
            } else if !is_hot(shape.preheader) {
                return Err("it seldom runs");
            } else if let Some(bulk) = bulk_operation(setting, function, nest, shape, &plan) {
                plan.lanes = 1;
                return Ok((plan, Some(bulk)));
            }
            plan.weigh(setting, function, nest, shape).map(|()| (plan, None))
        });
        setting.remark(Subject::Block(shape.header), || match &verdict {
            Ok((_, Some(Bulk::Fill { .. }))) => "this loop becomes a `memset`".into(),
            Ok((_, Some(Bulk::Copy { .. }))) => "this loop becomes a `memcpy`".into(),
            Ok((plan, None)) => format!(
                "this loop is vectorised with {} lanes, behind {} checks of overlap",
                plan.lanes,
                plan.checks.len()
            ),
            Err(reason) => format!("this loop is not vectorised: {reason}"),
        });
        if let Some((plan, bulk)) = verdict.ok().filter(|_| setting.permits()) {
            let cursor = Cursor::new(function);
            Writer {
                cursor,
                nest,
                shape,
                plan: &plan,
                first: Trip::default(),
                vectors: FxHashMap::default(),
                splats: FxHashMap::default(),
            }
            .write(bulk);
            has_changed = true;
        }
    }
    has_changed
}

fn is_brief(function: &Function, nest: &Nest, shape: &Shape) -> bool {
    let trips = shape.latch_test(function, nest).and_then(|(counter, _, _, bound)| {
        Some(
            function.signed_constant(bound)?.abs_diff(function.signed_constant(counter.start)?)
                / counter.step.unsigned_abs(),
        )
    });
    trips.is_some_and(|trips| trips < LEAST_TRIPS)
}

#[derive(Clone, Copy)]
enum Bulk {
    Fill { store: Value, byte: Value },
    Copy { store: Value, load: Value },
}

fn bulk_operation(setting: &Setting, function: &Function, nest: &Nest, shape: &Shape, plan: &Plan) -> Option<Bulk> {
    let own_name = &*setting.module.symbols[setting.header.symbol].name;
    let is_barred = setting.has(FunctionFlags::NO_BUILTIN | FunctionFlags::SOME_NO_BUILTIN)
        || own_name.starts_with(b"mem")
        || own_name == b"bzero";
    (!is_barred && plan.direction > 0 && plan.checks.is_empty() && plan.accumulators.is_empty()).then_some(())?;
    match plan.operations[..] {
        [store] => {
            let (byte, ty) = (function[store].stored(), moved_type(function, store));
            let repeats = |bits: u64| bits == ((bits & 0xff) * (u64::MAX / 255)) & ty.mask();
            (nest.is_invariant(shape, byte) && (ty == Type::I8 || function.constant(byte).is_some_and(repeats)))
                .then_some(Bulk::Fill { store, byte })
        }
        [load, store] if function[load].opcode == Opcode::Load && function[store].stored() == load => {
            Some(Bulk::Copy { store, load })
        }
        _ => None,
    }
}

struct Writer<'a> {
    cursor: Cursor<'a>,
    nest: &'a Nest<'a>,
    shape: &'a Shape<'a>,
    plan: &'a Plan,
    /// The affine values on the loop's first trip.
    first: Trip,
    vectors: FxHashMap<Value, Value>,
    /// What never changes, in each type of lane that it is wanted in.
    splats: FxHashMap<(Value, Type), Value>,
}

impl Writer<'_> {
    fn write(mut self, bulk: Option<Bulk>) {
        let entry = self.cursor.function.edges(self.shape.preheader)[0];
        reopen(&mut self.cursor, self.shape.preheader);
        self.first.0.extend(self.plan.counters.iter().map(|(_, counter)| (counter.parameter, counter.start)));
        let sure = self.plan.exits.iter().map(|exit| self.sure_trips(exit)).collect::<Vec<Value>>();
        let least = sure.into_iter().reduce(|one, other| self.cursor.binary(Opcode::UnsignedMin, one, other));
        let trips = self.cursor.binary_with(
            Opcode::And,
            least.expect("a plan has an exit"),
            u64::from(self.plan.lanes).wrapping_neg(),
        );
        let is_worthwhile = self.cursor.compare_with(Predicate::NotEqual, trips, 0);
        self.go_on_if(is_worthwhile, entry);
        let guards = self.plan.guards.iter().map(|&(condition, truth)| {
            let condition = self.on_first_trip(condition);
            self.cursor.binary_with(Opcode::Xor, condition, (!truth).into())
        });
        let mut conditions: Vec<Value> = guards.collect();
        conditions.extend(self.plan.checks.iter().map(|&pair| self.are_apart(pair, trips)));
        if let Some(all) = conditions.into_iter().reduce(|one, other| self.cursor.binary(Opcode::And, one, other)) {
            self.go_on_if(all, entry);
        }

        let mut resumed = self.cursor.function.edge_arguments(&entry).to_vec();
        match bulk {
            Some(bulk) => self.write_bulk(bulk, trips),
            None => self.write_loop(trips, &mut resumed),
        }
        for &(place, counter) in &self.plan.counters {
            resumed[place] = self.advanced(counter.start, trips, counter.step);
        }
        let arguments = self.cursor.function.list(&resumed);
        self.cursor.jump(Edge { arguments, ..entry });
    }

    fn go_on_if(&mut self, condition: Value, otherwise: Edge) {
        let next = self.cursor.function.new_block();
        self.cursor.branch(condition, Edge { weight: 8, ..Edge::to(next) }, Edge { weight: 1, ..otherwise });
        self.cursor.restart(next);
    }

    fn on_first_trip(&mut self, value: Value) -> Value {
        self.first.value(&mut self.cursor, self.nest, self.shape, value)
    }

    fn stride(&self, value: Value) -> i64 {
        self.plan.strides.of(self.nest, self.shape, value).expect("the plan has found it affine")
    }

    /// An affine value on the first trip, as an integer.
    fn first_number(&mut self, value: Value) -> Value {
        let first = self.on_first_trip(value);
        match self.cursor.type_of(first) {
            Type::POINTER => self.cursor.cast(Opcode::Bitcast, first, Type::I64),
            // The loop makes no call, so nothing moves while the number is in use.
            Type::REFERENCE => self.cursor.cast(Opcode::ReferenceCast, first, Type::I64),
            _ => first,
        }
    }

    /// `start + trips * step`.
    fn advanced(&mut self, start: Value, trips: Value, step: i64) -> Value {
        let (distance, ty) =
            (self.cursor.binary_with(Opcode::Multiply, trips, step as u64), self.cursor.type_of(start));
        if ty.is_address() {
            return self.cursor.add(Instruction::indexed_address(start, distance, 0, 0).with_type(ty));
        }
        let distance = self.cursor.resize(Opcode::ZeroExtend, distance, ty);
        self.cursor.binary(Opcode::Add, start, distance)
    }

    /// How many trips surely get past the exit.
    fn sure_trips(&mut self, exit: &Exit) -> Value {
        let (step, [moving, bound]) =
            (self.stride(exit.moving), [exit.moving, exit.bound].map(|it| self.first_number(it)));
        let (high, low) = if step > 0 { (bound, moving) } else { (moving, bound) };
        let mut distance = self.cursor.binary(Opcode::Subtract, high, low);
        if exit.predicate != Predicate::NotEqual {
            let (passes, zero) = (
                self.cursor.compare(exit.predicate, moving, bound),
                self.cursor.constant(self.cursor.type_of(distance), 0),
            );
            distance = self.cursor.select(passes, distance, zero);
        }
        let distance = self.cursor.resize(Opcode::ZeroExtend, distance, Type::I64);
        self.cursor.binary_with(Opcode::UnsignedDivide, distance, step.unsigned_abs())
    }

    /// Whether doing several trips of the earlier access before the later one changes nothing.
    fn are_apart(&mut self, accesses: [Value; 2], trips: Value) -> Value {
        let addresses = accesses.map(|access| self.cursor.function[access].address());
        let (strides, starts) = (addresses.map(|it| self.stride(it)), addresses.map(|it| self.first_number(it)));
        if strides[0] == strides[1] {
            let [behind, ahead] = if strides[0] > 0 { starts } else { [starts[1], starts[0]] };
            let distance = self.cursor.binary(Opcode::Subtract, ahead, behind);
            let beyond_zero = self.cursor.binary_with(Opcode::Add, distance, u64::MAX);
            return self.cursor.compare_with(
                Predicate::UnsignedGreaterEqual,
                beyond_zero,
                strides[0].unsigned_abs() * u64::from(self.plan.lanes) - 1,
            );
        }
        let bounds = [0, 1].map(|side| {
            let size = moved_type(self.cursor.function, accesses[side]).bytes();
            let (start, last) = (starts[side], self.advanced(starts[side], trips, strides[side]));
            if strides[side] > 0 {
                [start, last]
            } else {
                [last, self.cursor.binary_with(Opcode::Add, start, size.into())]
            }
        });
        let [below, above] =
            [0, 1].map(|side| self.cursor.compare(Predicate::UnsignedLessEqual, bounds[side][1], bounds[1 - side][0]));
        self.cursor.binary(Opcode::Or, below, above)
    }

    fn write_bulk(&mut self, bulk: Bulk, trips: Value) {
        let (opcode, store, source) = match bulk {
            Bulk::Fill { store, byte } => (
                Opcode::MemorySet,
                store,
                self.cursor.function.constant(byte).map_or(byte, |bits| self.cursor.constant(Type::I8, bits)),
            ),
            Bulk::Copy { store, load } => {
                (Opcode::MemoryMove, store, self.on_first_trip(self.cursor.function[load].address()))
            }
        };
        let destination = self.on_first_trip(self.cursor.function[store].address());
        let length =
            self.cursor.binary_with(Opcode::Multiply, trips, moved_type(self.cursor.function, store).bytes().into());
        self.cursor.add(Instruction::new(opcode, Type::VOID, &[destination, source, length]));
    }

    fn splat(&mut self, scalar: Value) -> Value {
        let ty = self.cursor.type_of(scalar).vector(self.plan.lanes);
        if self.cursor.function[scalar].opcode != Opcode::Constant {
            return self.cursor.cast(Opcode::Splat, scalar, ty);
        }
        let composite = self.cursor.function.pooled(Opcode::Composite, ty, &vec![scalar; self.plan.lanes as usize]);
        self.cursor.function.create(composite)
    }

    /// Makes, before the loop, the vectors of what never changes and the starts of what moves.
    fn prepare_operands(&mut self) {
        for &value in &self.plan.operations {
            let is_access = matches!(self.cursor.function[value].opcode, Opcode::Load | Opcode::Store);
            for place in 0..self.cursor.function.operands(value).len() {
                let operand = self.cursor.function.operands(value)[place];
                let Some(stride) = self.plan.strides.of(self.nest, self.shape, operand) else { continue };
                let first = self.on_first_trip(operand);
                let lane = self.plan.widths.operand_lane(self.cursor.function, value, place);
                if stride == 0 && !(is_access && place == 0) && !self.splats.contains_key(&(operand, lane)) {
                    let scalar = match self.cursor.function.constant(first) {
                        _ if lane == self.cursor.type_of(first) => first,
                        Some(bits) => self.cursor.constant(lane, bits),
                        None => self.cursor.cast(Opcode::Truncate, first, lane),
                    };
                    let vector = self.splat(scalar);
                    self.splats.insert((operand, lane), vector);
                }
            }
        }
    }

    /// Leaves the cursor after the loop, and the totals in `resumed`.
    fn write_loop(&mut self, trips: Value, resumed: &mut [Value]) {
        let (plan, header) = (self.plan, self.shape.header);
        self.prepare_operands();
        // The counter is a number of elements, in the direction of the accesses.
        let end = self.cursor.binary_with(Opcode::Multiply, trips, plan.direction as u64);
        let [body, after] = [(); 2].map(|()| self.cursor.function.new_block());
        let done = self.cursor.function.add_parameter(body, Type::I64);
        let mut starts: Vec<Value> = vec![self.cursor.constant(Type::I64, 0)];
        for accumulator in &plan.accumulators {
            let (start, ty) = (resumed[accumulator.place], self.cursor.type_of(resumed[accumulator.place]));
            let neutral = match accumulator.operation {
                Opcode::Add | Opcode::Xor => self.cursor.constant(ty, 0),
                Opcode::FloatAdd => self.cursor.constant(ty, 1 << (ty.bits() - 1)),
                _ => start,
            };
            starts.push(self.splat(neutral));
            let total = self.cursor.function.add_parameter(body, ty.vector(plan.lanes));
            self.vectors.insert(self.cursor.function.parameters(header)[accumulator.place], total);
        }
        let arguments = self.cursor.function.list(&starts);
        self.cursor.jump(Edge { arguments, ..Edge::to(body) });

        self.cursor.restart(body);
        plan.operations.iter().for_each(|&value| self.write_operation(value, done));
        let mut nexts: Vec<Value> =
            vec![self.cursor.binary_with(Opcode::Add, done, (plan.direction * i64::from(plan.lanes)) as u64)];
        let lasts = plan.accumulators.iter().filter_map(|it| self.shape.next(self.cursor.function, it.place));
        nexts.extend(lasts.map(|last| self.vectors[&last]));
        let (has_more, arguments) =
            (self.cursor.compare(Predicate::NotEqual, nexts[0], end), self.cursor.function.list(&nexts));
        self.cursor.branch(has_more, Edge { arguments, ..Edge::to(body) }, Edge::to(after));

        self.cursor.restart(after);
        for (accumulator, &totals) in plan.accumulators.iter().zip(&nexts[1..]) {
            let (start, ty) = (resumed[accumulator.place], self.cursor.type_of(resumed[accumulator.place]));
            let reduce = |operands: &[Value]| {
                Instruction::new(Opcode::Reduce, ty, operands).with_detail(accumulator.reduction as u8)
            };
            resumed[accumulator.place] = if accumulator.reduction == Reduction::FloatAdd {
                self.cursor.add(reduce(&[start, totals]).with_flags(Flags::REASSOCIATE))
            } else {
                let total = self.cursor.add(reduce(&[totals]));
                self.cursor.binary(accumulator.operation, start, total)
            };
        }
    }

    fn write_operation(&mut self, value: Value, done: Value) {
        let scalar = self.cursor.function[value];
        self.cursor.origin = scalar.origin;
        let lane = self.plan.widths.lane(self.cursor.function, value);
        let mut vector =
            scalar.without_flags().with_type(if lane == Type::VOID { lane } else { lane.vector(self.plan.lanes) });
        for (place, operand) in vector.inline_operands_mut().iter_mut().enumerate() {
            *operand = if place == 0 && matches!(scalar.opcode, Opcode::Load | Opcode::Store) {
                let (start, stride) = (self.on_first_trip(*operand), self.stride(*operand));
                let lowest = stride.min(0) as i32 * (self.plan.lanes as i32 - 1);
                self.cursor.add(Instruction::indexed_address(start, done, stride.unsigned_abs().ilog2(), lowest))
            } else {
                self.vector_of(*operand, self.plan.widths.operand_lane(self.cursor.function, value, place), done)
            };
        }
        if matches!(scalar.opcode, Opcode::Truncate | Opcode::ZeroExtend | Opcode::SignExtend) {
            let extend = if scalar.opcode == Opcode::SignExtend { scalar.opcode } else { Opcode::ZeroExtend };
            let resized = self.cursor.resize(extend, vector.operand(), vector.ty);
            self.vectors.insert(value, resized);
            return;
        } else if scalar.opcode == Opcode::Load {
            vector = vector.with_loaded_range(Default::default());
        }
        if matches!(scalar.opcode, Opcode::Load | Opcode::Store) {
            vector =
                vector.with_alignment(scalar.alignment().min(moved_type(self.cursor.function, value).bytes().into()));
        }
        let vector = self.cursor.add(vector);
        self.vectors.insert(value, vector);
    }

    fn vector_of(&mut self, value: Value, lane: Type, done: Value) -> Value {
        if let Some(&splat) = self.splats.get(&(value, lane)) {
            return splat;
        }
        let vector = self.vectors.get(&value).copied().unwrap_or_else(|| self.sequence(value, done));
        self.cursor.resize(Opcode::ZeroExtend, vector, lane.vector(self.plan.lanes))
    }

    /// An affine value that is used as data.
    fn sequence(&mut self, value: Value, done: Value) -> Value {
        let (start, stride) = (self.first_number(value), self.stride(value));
        let (lowest, lane) =
            (self.advanced(start, done, stride.wrapping_mul(self.plan.direction)), self.cursor.type_of(start));
        let step = |index: u32| self.cursor.constant(lane, stride.wrapping_mul(index.into()) as u64);
        let mut steps: Vec<Value> = (0..self.plan.lanes).map(step).collect();
        if self.plan.direction < 0 {
            steps.reverse();
        }
        let steps = self.cursor.function.pooled(Opcode::Composite, lane.vector(self.plan.lanes), &steps);
        let (steps, lowest) = (self.cursor.function.create(steps), self.splat(lowest));
        let mut vector = self.cursor.binary(Opcode::Add, lowest, steps);
        if self.cursor.type_of(value) != lane {
            vector = self.cursor.cast(Opcode::Bitcast, vector, Type::POINTER.vector(self.plan.lanes));
        }
        self.vectors.insert(value, vector);
        vector
    }
}
