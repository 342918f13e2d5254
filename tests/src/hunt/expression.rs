//! Expression trees of any type. None gives poison, traps, or shows which NaN it holds.

use super::routine::Routine;
use super::statement::fits_memory;
use crate::operations::case::{Case, Type, Value};

impl Routine<'_> {
    /// Favours the numbers that instructions hold as immediates, and their neighbours.
    pub fn number(&mut self, bits: u32) -> i64 {
        let random = &mut self.case.random;
        let power = 1i64 << random.u32(..bits.min(64));
        let edge = 1i64 << random.choice([7, 8, 12, 15, 16, 31, 32, bits.min(64) - 1]).unwrap();
        match random.u32(..10) {
            0 | 1 => random.i64(-1..2),
            2 | 3 => random.i64(-10..34),
            4 => power,
            5 => power.wrapping_sub(1) << random.choice([0, 0, 1, 4, 8]).unwrap(),
            6 => power.wrapping_neg(),
            7 | 8 => edge.wrapping_mul(random.choice([1, 1, -1]).unwrap()).wrapping_add(random.i64(-1..2)),
            _ => random.i64(..) >> random.u32(..64),
        }
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        if ty.is_float() {
            let numbers = ["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "3.0", "-7.25", "1024.0", "0x7FF0000000000000"];
            let written = if matches!(ty.bits, 32 | 64) { ty } else { Type::FLOAT.vector(ty.lanes) };
            let value = Case::constant_from(written, || self.case.pick(&numbers).to_owned());
            return self.case.convert_float(&value, ty);
        }
        let same = (!self.case.one_in(3)).then(|| self.number(ty.bits));
        Case::constant_from(ty, || Case::constant(ty.lane(), same.unwrap_or_else(|| self.number(ty.bits))).name)
    }

    pub fn without_nan(&mut self, value: &Value) -> Value {
        if !value.ty.is_float() {
            return value.clone();
        }
        let is_nan = self.case.binary("fcmp uno", value, value);
        self.case.select(&is_nan, &Case::zero(value.ty), value)
    }

    /// As one integer.
    pub fn bits(&mut self, value: &Value) -> Value {
        let value = self.without_nan(value);
        self.case.cast("bitcast", &value, Type::integer(value.ty.total_bits()))
    }

    pub fn resize(&mut self, value: &Value, to: Type) -> Value {
        let operation = if to.bits < value.ty.bits { "trunc" } else { self.case.pick(&["zext", "sext"]) };
        self.case.cast(operation, value, to)
    }

    fn lane_index(&mut self, lanes: u32) -> Value {
        let ty = Type::integer(32);
        if !self.case.one_in(5) {
            return Case::constant(ty, self.case.random.i64(0..lanes.into()));
        }
        let any = self.expression(ty, 0);
        self.case.binary("urem", &any, &Case::constant(ty, lanes.into()))
    }

    /// From any type to any other.
    pub fn convert(&mut self, value: &Value, to: Type) -> Value {
        let from = value.ty;
        if from.lanes != to.lanes && from.lanes > 0 && self.case.random.bool() {
            let index = self.lane_index(from.lanes);
            let lane = self.case.emit(from.lane(), format!("extractelement {value}, {index}"));
            let scalar = self.convert(&lane, to.lane());
            return self.case.splat(&scalar, to.lanes);
        }
        if from.lanes != to.lanes {
            let bits = self.bits(value);
            let bits = self.resize(&bits, Type::integer(to.total_bits()));
            return self.case.cast("bitcast", &bits, to);
        }
        match (from.is_float(), to.is_float()) {
            (false, false) => self.resize(value, to),
            (true, true) => self.case.convert_float(value, to),
            (false, true) => {
                let narrow = self.resize(value, Type::integer(from.bits.clamp(8, 64)).vector(from.lanes));
                let operation = self.case.pick(&["sitofp", "uitofp"]);
                self.case.cast(operation, &narrow, to)
            }
            (true, false) => {
                let whole = Type::integer(self.case.pick(&[32, 64])).vector(to.lanes);
                let fitting = self.case.bounded(value, whole.bits - 1);
                let number = self.case.cast("fptosi", &fitting, whole);
                self.resize(&number, to)
            }
        }
    }

    fn operand(&mut self, ty: Type) -> Value {
        if let Some(lane) = self.case.random.choice(&self.lanes).cloned().filter(|_| !self.case.one_in(5)) {
            return self.convert(&lane, ty);
        }
        let earlier = self.recent.iter().filter(|value| value.ty == ty).cloned().collect::<Vec<Value>>();
        let found = match self.case.random.u32(..12) {
            0 => Some(self.constant(ty)),
            1 | 2 if fits_memory(ty) && self.lanes.is_empty() => {
                let place = self.place();
                Some(self.case.emit(ty, format!("load {ty}, {place}")))
            }
            3 | 4 => self.case.random.choice(earlier),
            5 => None,
            _ => self.read(|other| other == ty),
        };
        found.unwrap_or_else(|| match self.read(|_| true) {
            Some(value) => self.convert(&value, ty),
            None => self.constant(ty),
        })
    }

    pub fn expression(&mut self, ty: Type, depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.operand(ty) };
        let value = match self.case.random.u32(..16) {
            0 | 1 => self.choice(ty, depth),
            2..=4 => {
                let other = if self.case.random.bool() { self.case.pick(self.types) } else { self.neighbour(ty) };
                let value = self.expression(other, depth + 1);
                self.convert(&value, ty)
            }
            5..=7 if ty.lanes > 0 => self.rearranged(ty, depth),
            _ if ty.is_float() => self.float_operation(ty, depth),
            _ if ty.bits == 1 && self.case.random.bool() => self.comparison(ty.lanes, depth),
            8 | 9 if ty.bits > 3 => self.intrinsic(ty, depth),
            10 | 11 if ty.bits > 3 && ty.bits <= 64 && ty.total_bits() <= 128 => self.promised(ty, depth),
            _ => self.integer_operation(ty, depth),
        };
        self.recent.push(value.clone());
        value
    }

    /// An integer type of as many lanes.
    fn neighbour(&mut self, ty: Type) -> Type {
        Type::integer(self.case.pick(&[1, 8, 16, 32, 64]).min(512 / ty.lanes.max(1)).next_power_of_two())
            .vector(ty.lanes)
    }

    pub fn second(&mut self, ty: Type, depth: u32) -> Value {
        match self.case.random.u32(..5) {
            0 | 1 => self.constant(ty),
            2 => self.operand(ty),
            _ => self.expression(ty, depth),
        }
    }

    pub fn condition(&mut self, depth: u32) -> Value {
        match self.case.random.u32(..8) {
            0 => self.operand(Type::integer(1)),
            1 | 2 if depth > 0 => {
                let (left, right) = (self.condition(depth - 1), self.condition(depth - 1));
                match self.case.pick(&["and", "or", "xor", "both", "either"]) {
                    "both" => self.case.select(&left, &right, &Case::zero(left.ty)),
                    "either" => self.case.select(&left, &Case::constant(left.ty, 1), &right),
                    operation => self.case.binary(operation, &left, &right),
                }
            }
            _ => self.comparison(0, depth.min(1)),
        }
    }

    fn comparison(&mut self, lanes: u32, depth: u32) -> Value {
        let fitting: Vec<Type> = self.types.iter().copied().filter(|ty| ty.lanes == lanes).collect();
        let ty = self.case.random.choice(fitting).unwrap_or(Type::integer(8).vector(lanes));
        let left = self.expression(ty, depth);
        let right = if self.case.one_in(4) { Case::zero(ty) } else { self.second(ty, 0) };
        self.compare(&left, &right)
    }

    pub fn compare(&mut self, left: &Value, right: &Value) -> Value {
        let (operation, predicates) = match left.ty.is_float() {
            true => ("fcmp", "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une"),
            false => ("icmp", "eq ne eq ne slt sle sgt sge ult ule ugt uge"),
        };
        let predicate = self.case.pick(&predicates.split(' ').collect::<Vec<&str>>());
        let mask = self.case.binary(&format!("{operation} {predicate}"), left, right);
        self.recent.push(mask.clone());
        mask
    }

    fn choice(&mut self, ty: Type, depth: u32) -> Value {
        let mut sides = [self.second(ty, depth), self.second(ty, 0)];
        let condition = match self.case.random.u32(..4) {
            0 => self.compare(&sides[0], &sides[1]),
            1 => self.comparison(ty.lanes, depth),
            _ => self.condition(depth),
        };
        self.case.random.shuffle(&mut sides);
        self.case.select(&condition, &sides[0], &sides[1])
    }

    fn rearranged(&mut self, ty: Type, depth: u32) -> Value {
        let first = self.expression(ty, depth);
        if self.case.random.bool() {
            let (scalar, index) = (self.expression(ty.lane(), depth), self.lane_index(ty.lanes));
            return self.case.emit(ty, format!("insertelement {first}, {scalar}, {index}"));
        }
        let second = self.second(ty, 0);
        let mask = Case::constant_from(Type::integer(32).vector(ty.lanes), || {
            self.case.random.u32(..2 * ty.lanes).to_string()
        });
        self.case.emit(ty, format!("shufflevector {first}, {second}, {mask}"))
    }

    fn float_operation(&mut self, ty: Type, depth: u32) -> Value {
        let left = self.expression(ty, depth);
        match self.case.pick(&["fadd", "fadd", "fsub", "fmul", "fmul", "fdiv", "fneg", "fabs"]) {
            "fneg" => self.case.emit(ty, format!("fneg {left}")),
            "fabs" => self.case.call("fabs", &[&left]),
            operation => {
                let right = self.second(ty, depth);
                self.case.binary(operation, &left, &right)
            }
        }
    }

    pub fn shift_amount(&mut self, ty: Type) -> Value {
        if !self.case.one_in(3) {
            let any = self.case.random.u32(..ty.bits);
            return Case::constant(ty, self.case.pick(&[1, 2, 3, ty.bits / 2, ty.bits - 1, any, any, any]).into());
        }
        let any = self.operand(ty);
        self.case.binary("and", &any, &Case::constant(ty, (1 << ty.bits.ilog2()) - 1))
    }

    fn integer_operation(&mut self, ty: Type, depth: u32) -> Value {
        let operations =
            ["add", "add", "sub", "sub", "mul", "and", "and", "or", "xor", "shl", "shl", "lshr", "ashr", "/"];
        let operation = self.case.pick(&operations[..if ty.bits < 4 { 9 } else { operations.len() }]);
        let left = self.expression(ty, depth);
        if operation.contains("sh") {
            let amount = self.shift_amount(ty);
            return self.case.binary(operation, &left, &amount);
        }
        let mut right = self.second(ty, depth);
        if operation != "/" {
            let is_swapped = self.case.one_in(4);
            return if is_swapped {
                self.case.binary(operation, &right, &left)
            } else {
                self.case.binary(operation, &left, &right)
            };
        }
        if !right.name.parse::<i64>().is_ok_and(|divisor| !(-1..=0).contains(&divisor)) {
            let next = self.case.binary("add", &right, &Case::constant(ty, 1));
            let traps = self.case.binary("icmp ult", &next, &Case::constant(ty, 2));
            right = self.case.select(&traps, &Case::constant(ty, 3), &right);
        }
        let operation = self.case.pick(&["udiv", "sdiv", "urem", "srem"]);
        self.case.binary(operation, &left, &right)
    }

    fn intrinsic(&mut self, ty: Type, depth: u32) -> Value {
        let value = self.expression(ty, depth);
        match self.case.random.u32(..7) {
            0 => {
                let name = self.case.pick(&["abs", "ctlz", "cttz"]);
                self.case.call(name, &[&value, &Case::zero(Type::integer(1))])
            }
            1 => self.case.call(if ty.bits.is_multiple_of(16) { "bswap" } else { "ctpop" }, &[&value]),
            2 => {
                let low = if self.case.random.bool() { value.clone() } else { self.operand(ty) };
                let (name, amount) = (self.case.pick(&["fshl", "fshr"]), self.second(ty, 0));
                self.case.call(name, &[&value, &low, &amount])
            }
            3 | 4 if ty.lanes == 0 && ty.bits <= 128 => {
                let (name, right) =
                    (self.case.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]), self.second(ty, 0));
                let pair = format!("{{ {ty}, i1 }}");
                let call =
                    self.case.intrinsic(&pair, &format!("{name}.with.overflow.{}", ty.suffix()), &[&value, &right]);
                let both = self.untyped(call);
                let result = self.case.emit(ty, format!("extractvalue {pair} {both}, 0"));
                let overflows = self.case.emit(ty.mask(), format!("extractvalue {pair} {both}, 1"));
                self.recent.extend([result.clone(), overflows.clone()]);
                let other = self.second(ty, 0);
                self.case.select(&overflows, &other, &result)
            }
            _ => {
                let names = ["umin", "umax", "smin", "smax", "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat"];
                let (name, right) = (self.case.pick(&names), self.second(ty, depth));
                self.case.call(name, &[&value, &right])
            }
        }
    }
}
