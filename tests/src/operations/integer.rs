//! Cases on integers and vectors of them.

use super::case::{Case, Type, Value};

impl Case {
    /// An input, an input in every lane, a constant, or one constant in every lane; below `limit` if there is one.
    fn second_operand(&mut self, ty: Type, limit: Option<u32>) -> Value {
        let mut random = self.random.fork();
        let mut number = || match limit {
            Some(limit) => random.i64(0..limit.into()),
            None => random.i64(..) >> random.u32(..64),
        };
        match self.random.u32(..6) {
            0 => Case::constant_from(ty, || Case::constant(ty.lane(), number()).name),
            1 | 2 => Case::constant(ty, number()),
            kind => {
                let mut value = self.input(if kind == 3 { ty.lane() } else { ty });
                if let Some(limit) = limit {
                    value = self.binary("urem", &value, &Case::constant(value.ty, limit.into()));
                }
                if kind == 3 { self.splat(&value, ty.lanes) } else { value }
            }
        }
    }

    /// Uses a comparison in one of the ways that depend on how masks are held.
    pub fn use_mask(&mut self, mask: &Value) {
        let ty = self.integer_like(mask.ty);
        let result = match self.random.u32(..5) {
            0 => mask.clone(),
            1 => self.cast("zext", mask, ty),
            2 => self.cast("sext", mask, ty),
            3 => {
                let value = self.input(ty);
                let other = self.binary("add", &value, &Case::constant(ty, 77));
                let other = if self.one_in(3) { Case::zero(ty) } else { other };
                if self.random.bool() { self.select(mask, &value, &other) } else { self.select(mask, &other, &value) }
            }
            _ => {
                let value = self.input(ty);
                let other = self.binary("icmp sgt", &value, &Case::zero(ty));
                match self.pick(&["and", "or", "xor", "select"]) {
                    "select" => self.select(mask, &other, &Case::constant(mask.ty, 1)),
                    operation => self.binary(operation, mask, &other),
                }
            }
        };
        self.output(&result);
    }
}

pub fn arithmetic(case: &mut Case) {
    let ty = case.any_integer();
    let operations =
        ["add", "sub", "mul", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem"];
    let operation = case.pick(&operations[..if ty.bits < 4 { 7 } else { 14 }]);
    let is_shift = operation.contains("sh");
    let (left, mut right) = if !is_shift && ty.bits >= 16 && case.one_in(3) {
        // Extended operands have instructions of their own.
        let (narrow, extension) = (Type::integer(ty.bits / 2).vector(ty.lanes), case.pick(&["zext", "sext"]));
        let (left, right) = (if case.one_in(3) { case.input(ty) } else { case.input(narrow) }, case.input(narrow));
        (case.cast(extension, &left, ty), case.cast(extension, &right, ty))
    } else {
        (case.input(ty), case.second_operand(ty, is_shift.then_some(ty.bits)))
    };
    if operation.ends_with("div") || operation.ends_with("rem") {
        let next = case.binary("add", &right, &Case::constant(ty, 1));
        let traps = case.binary("icmp ult", &next, &Case::constant(ty, 2));
        right = case.select(&traps, &Case::constant(ty, 3), &right);
    }
    let result = case.binary(operation, &left, &right);
    case.output(&result);
}

pub fn intrinsic(case: &mut Case) {
    let mut ty = case.any_integer();
    ty.bits = ty.bits.max(3);
    let narrow = Type::integer(ty.bits / 2).vector(ty.lanes);
    let value = if case.one_in(4) { case.input(narrow) } else { case.input(ty) };
    let value = case.cast("zext", &value, ty);
    let result = match case.random.u32(..9) {
        0 => {
            let name = case.pick(&["abs", "ctlz", "cttz"]);
            case.call(name, &[&value, &Case::constant(Type::integer(1), 0)])
        }
        1 => {
            let name = case.pick(&["ctpop", "bitreverse", if ty.bits.is_multiple_of(16) { "bswap" } else { "ctpop" }]);
            case.call(name, &[&value])
        }
        2 => {
            let (name, amount) = (case.pick(&["ushl.sat", "sshl.sat"]), case.second_operand(ty, Some(ty.bits)));
            case.call(name, &[&value, &amount])
        }
        // llc cannot take the amount modulo other widths.
        3 if ty.bits <= 128 || ty.bits.is_power_of_two() => {
            let low = if case.random.bool() { value.clone() } else { case.input(ty) };
            let (name, amount) = (case.pick(&["fshl", "fshr"]), case.second_operand(ty, None));
            case.call(name, &[&value, &low, &amount])
        }
        4 => {
            let (name, right) =
                (case.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]), case.second_operand(ty, None));
            let pair = format!("{{ {ty}, {} }}", ty.mask());
            let call = case.intrinsic(&pair, &format!("{name}.with.overflow.{}", ty.suffix()), &[&value, &right]);
            let both = case.emit(ty, call).name;
            let overflows = case.emit(ty.mask(), format!("extractvalue {pair} {both}, 1"));
            // On AArch64, llc miscompiles a bitcast of these flags.
            let overflows = case.cast("zext", &overflows, Type::integer(8).vector(ty.lanes));
            case.output(&overflows);
            case.emit(ty, format!("extractvalue {pair} {both}, 0"))
        }
        5 if ty.lanes == 0 => {
            let (name, right, order) = (case.pick(&["ucmp", "scmp"]), case.input(ty), Type::integer(8));
            let call = case.intrinsic(order, &format!("{name}.i8.{}", ty.suffix()), &[&value, &right]);
            case.emit(order, call)
        }
        _ => {
            let name = case.pick(&["umin", "umax", "smin", "smax", "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat"]);
            let right = case.second_operand(ty, None);
            case.call(name, &[&value, &right])
        }
    };
    case.output(&result);
}

/// Groups of operations that have a shorter way, and near misses of them.
pub fn idiom(case: &mut Case) {
    let (bits, lanes) = (case.pick(&[8, 8, 16, 16, 32]), case.pick(super::LANE_COUNTS));
    let [narrow, wide] = [bits, (bits * case.pick(&[2, 4])).min(64)].map(|bits| Type::integer(bits).vector(lanes));
    let (extension, slip) = (case.pick(&["zext", "zext", "sext"]), i64::from(case.one_in(5)));
    let [left, right] = [(); 2].map(|()| {
        let input = case.input(narrow);
        case.cast(extension, &input, wide)
    });
    let result = match case.random.u32(..7) {
        0 => {
            let mut terms = [left, right, Case::constant(wide, 1 + slip)];
            case.random.shuffle(&mut terms);
            let partial = case.binary("add", &terms[0], &terms[1]);
            let sum = case.binary("add", &partial, &terms[2]);
            case.binary("lshr", &sum, &Case::constant(wide, 1))
        }
        1 => {
            let difference = case.binary("sub", &left, &right);
            case.call("abs", &[&difference, &Case::constant(Type::integer(1), 0)])
        }
        2 => case.binary("mul", &left, &right),
        3 => {
            let (value, factor) = (case.input(wide), case.random.i64(-20..40));
            case.binary("mul", &value, &Case::constant(wide, factor))
        }
        4 => {
            let (value, operation) = (case.input(narrow), case.pick(&["udiv", "urem", "sdiv", "srem"]));
            let divisor = (case.random.i64(0..1 << (bits - 1)) >> case.random.u32(..bits)).max(1);
            case.binary(operation, &value, &Case::constant(narrow, divisor))
        }
        _ => {
            let least = if case.random.bool() { 0 } else { -1 << (bits - 1) };
            let mut bounds = [("smax", least), (case.pick(&["smin", "smin", "umin"]), least + (1 << bits) - 1 - slip)];
            case.random.shuffle(&mut bounds);
            let value = case.input(wide);
            let clamped = bounds
                .iter()
                .fold(value, |value, &(name, bound)| case.call(name, &[&value, &Case::constant(wide, bound)]));
            case.cast("trunc", &clamped, narrow)
        }
    };
    case.output(&result);
}

pub fn resize(case: &mut Case) {
    let ty = case.any_integer();
    let mut value = case.input(ty);
    for _ in 0..case.random.u32(1..3) {
        let to = case.integer_like(ty);
        let operation = if to.bits < value.ty.bits { "trunc" } else { case.pick(&["zext", "sext"]) };
        value = case.cast(operation, &value, to);
    }
    case.output(&value);
}

pub fn comparison(case: &mut Case) {
    let ty = case.any_integer();
    let predicate = case.pick(&["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]);
    let left = case.input(ty);
    let right = if case.one_in(5) { Case::constant(ty, case.pick(&[0, 0, -1])) } else { case.second_operand(ty, None) };
    let mask = case.binary(&format!("icmp {predicate}"), &left, &right);
    case.use_mask(&mask);
}

pub fn atomic(case: &mut Case) {
    let ty =
        if case.one_in(6) { case.pick(&[Type::FLOAT, Type::DOUBLE]) } else { Type::integer(8 << case.random.u32(..5)) };
    let (initial, operand, address) = (case.input(ty), case.input(ty), case.reserve(ty));
    let (place, ending) = (format!("ptr {address}"), format!("seq_cst, align {}", ty.bits / 8));
    case.line(format!("store atomic {initial}, {place} {ending}"));
    let operations = ["add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "uinc_wrap", "udec_wrap"];
    let old = match case.random.u32(..8) {
        0 => case.emit(ty, format!("load atomic {ty}, {place} {ending}")),
        1 => case.emit(ty, format!("atomicrmw xchg {place}, {operand} {ending}")),
        _ if ty.is_float() => {
            let old = case.emit(ty, format!("atomicrmw fsub {place}, {operand} {ending}"));
            let new = case.emit(ty, format!("load {ty}, {place}"));
            case.output(&new);
            case.line(format!("store {initial}, {place}"));
            old
        }
        2 => {
            let new = case.input(ty);
            let both = case.emit(ty, format!("cmpxchg {place}, {operand}, {new} seq_cst {ending}")).name;
            let succeeded = case.emit(ty.mask(), format!("extractvalue {{ {ty}, i1 }} {both}, 1"));
            case.output(&succeeded);
            case.emit(ty, format!("extractvalue {{ {ty}, i1 }} {both}, 0"))
        }
        _ => {
            let operation = case.pick(&operations);
            case.emit(ty, format!("atomicrmw {operation} {place}, {operand} {ending}"))
        }
    };
    case.output_bits(&old);
}
