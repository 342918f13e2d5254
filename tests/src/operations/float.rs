//! Cases on floats and vectors of them.

use super::case::{Case, Type, Value};
use crate::Target;

impl Case {
    pub(crate) fn convert_float(&mut self, value: &Value, to: Type) -> Value {
        self.cast(if to.bits < value.ty.bits { "fptrunc" } else { "fpext" }, value, to)
    }

    /// `value` where its magnitude is below two to the `exponent`, else zero.
    pub(crate) fn bounded(&mut self, value: &Value, exponent: u32) -> Value {
        let limit = Case::constant_from(Type::DOUBLE.vector(value.ty.lanes), || {
            format!("0x{:X}", u64::from(1023 + exponent) << 52)
        });
        let (limit, magnitude) = (self.convert_float(&limit, value.ty), self.call("fabs", &[value]));
        let fits = self.binary("fcmp olt", &magnitude, &limit);
        self.select(&fits, value, &Case::zero(value.ty))
    }
}

pub fn arithmetic(case: &mut Case) {
    let ty = case.any_float();
    let (left, right) = (case.input(ty), case.input(ty));
    // For `fp128` on x86-64, llc calls libm's functions for `x86_fp80`.
    let has_libm = ty.bits != 128 || case.target != Target::X86_64;
    let is_common = matches!(ty.bits, 32 | 64);
    let result = match case.random.u32(..9) {
        0 => case.emit(ty, format!("fneg {left}")),
        1 if case.random.bool() => case.call("fabs", &[&left]),
        1 => case.call("copysign", &[&left, &right]),
        2 | 3 if has_libm => {
            let name = case.pick(&[
                "sqrt",
                "floor",
                "ceil",
                "trunc",
                "rint",
                "nearbyint",
                "round",
                "roundeven",
                "sin",
                "exp2",
            ]);
            case.call(name, &[&left])
        }
        4 if has_libm => {
            let name = case.pick(&["minnum", "maxnum", "pow"]);
            let result = case.call(name, &[&left, &right]);
            // Either zero may be the lesser.
            case.binary("fadd", &result, &Case::zero(ty))
        }
        5 if is_common => {
            let name = case.pick(&["minimum", "maximum"]);
            case.call(name, &[&left, &right])
        }
        6 if is_common => {
            let (name, addend) = (case.pick(&["fma", "fmuladd"]), case.input(ty));
            case.call(name, &[&left, &right, &addend])
        }
        _ => {
            let operation = case.pick(&["fadd", "fsub", "fmul", "fdiv", if has_libm { "frem" } else { "fadd" }]);
            case.binary(operation, &left, &right)
        }
    };
    case.output(&result);
}

pub fn conversion(case: &mut Case) {
    let float = case.any_float();
    let mut integer = case.integer_like(float);
    // llc's own expansions for wider integers are missing or unreliable, so file tests cover those.
    integer.bits = integer.bits.clamp(2, if float.bits == 16 { 64 } else { 128 });
    let is_signed = case.random.bool();
    let to_integer = if is_signed { "fptosi" } else { "fptoui" };
    let result = match case.random.u32(..7) {
        0 => {
            let to = if float.lanes == 0 { case.scalar_float() } else { case.lane_float().vector(float.lanes) };
            let value = case.input(float);
            case.convert_float(&value, to)
        }
        1 | 2 => {
            // On AArch64, llc rounds twice on the way from a vector of `i64` to one of `float`.
            if case.target == Target::AArch64 && float.lanes != 0 && (integer.bits, float.bits) == (64, 32) {
                integer.bits = 32;
            }
            let value = case.input(integer);
            case.cast(if is_signed { "sitofp" } else { "uitofp" }, &value, float)
        }
        // llc crashes on this where it has to take the vector apart.
        3 if float.lanes == 0 || float.lanes > 1 && float.bits <= 64 => {
            let value = case.input(float);
            let call = case.intrinsic(
                integer,
                &format!("{to_integer}.sat.{}.{}", integer.suffix(), float.suffix()),
                &[&value],
            );
            case.emit(integer, call)
        }
        _ => {
            let value = case.input(float);
            let value = if is_signed { value } else { case.call("fabs", &[&value]) };
            let value = case.bounded(&value, integer.bits - u32::from(is_signed));
            case.cast(to_integer, &value, integer)
        }
    };
    case.output(&result);
}

pub fn comparison(case: &mut Case) {
    let ty = case.any_float();
    let left = case.input(ty);
    let mask = if case.one_in(4) {
        let classes = Case::constant(Type::integer(32), case.random.i64(1..1023));
        let call = case.intrinsic(ty.mask(), &format!("is.fpclass.{}", ty.suffix()), &[&left, &classes]);
        case.emit(ty.mask(), call)
    } else {
        let predicates = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split(' ');
        let (predicate, right) = (case.pick(&predicates.collect::<Vec<&str>>()), case.input(ty));
        case.binary(&format!("fcmp {predicate}"), &left, &right)
    };
    case.use_mask(&mask);
}
