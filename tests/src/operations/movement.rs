//! Cases that move lanes and whole values about.

use super::case::{Case, Type, Value};
use crate::Target;

pub fn shuffle(case: &mut Case) {
    let ty = case.any_vector();
    let first = case.input(ty);
    let second = if case.one_in(6) { Case::zero(ty) } else { case.input(ty) };
    let (count, length) = (ty.lanes, if case.one_in(4) { case.pick(super::LANE_COUNTS) } else { ty.lanes });
    let range = if case.one_in(3) { count } else { 2 * count };
    let (start, small, pattern) = (case.random.u32(..range), case.random.u32(..8), case.random.u32(..12));
    let mut random = case.random.fork();
    let mut lanes = (0..length).map(|lane| match pattern {
        0 => start,
        1 => lane + start,
        2 => lane ^ small,
        3 => small % 2 * (count / 2) + lane / 2 + lane % 2 * count,
        4 => lane * (2 + small / 6) + small % 2,
        5 => (lane & !1) + small % 2 + lane % 2 * count,
        6 => lane + random.u32(..2) * count,
        7 if lane != start % length => lane,
        8 => (lane & !3) + random.u32(..4),
        9 => (start + lane / 2 * 3) * 2 + lane % 2,
        _ => random.u32(..range),
    });
    let mask = Case::constant_from(Type::integer(32).vector(length), || (lanes.next().unwrap() % range).to_string());
    let result = case.emit(ty.vector(length), format!("shufflevector {first}, {second}, {mask}"));
    case.output_bits(&result);
}

pub fn lanes(case: &mut Case) {
    let ty = case.any_vector();
    let (vector, scalar) = (case.input(ty), case.input(ty.lane()));
    let constant = |index: u32| Case::constant(Type::integer(32), index.into());
    let index = if case.one_in(4) {
        let any = case.input(Type::integer(32));
        case.binary("urem", &any, &constant(ty.lanes))
    } else {
        constant(case.random.u32(..ty.lanes))
    };
    let result = match case.random.u32(..4) {
        0 => case.emit(ty.lane(), format!("extractelement {vector}, {index}")),
        1 => {
            let base = if case.one_in(3) { Case::zero(ty) } else { vector };
            case.emit(ty, format!("insertelement {base}, {scalar}, {index}"))
        }
        _ => (0..ty.lanes).fold(Value { ty, name: "poison".to_owned() }, |built, lane| {
            let value = match case.random.u32(..4) {
                0 => scalar.clone(),
                1 => Case::zero(ty.lane()),
                _ => case.emit(ty.lane(), format!("extractelement {vector}, i32 {}", ty.lanes - 1 - lane)),
            };
            case.emit(ty, format!("insertelement {built}, {value}, i32 {lane}"))
        }),
    };
    case.output_bits(&result);
}

pub fn bitcast(case: &mut Case) {
    let from = if case.one_in(4) { case.scalar_float() } else { case.any_vector() };
    let total = from.total_bits();
    let floats = [Type::HALF, Type::FLOAT, Type::DOUBLE, Type::QUAD];
    let lanes = [1, 4, 8, 16, 32, 64, total].map(Type::integer).into_iter().chain(floats);
    let fitting: Vec<Type> = lanes.filter(|lane| total.is_multiple_of(lane.bits) && total / lane.bits <= 64).collect();
    let lane = case.pick(&fitting);
    let mut types = [from, if lane.bits == total { lane } else { lane.vector(total / lane.bits) }];
    if from != Type::X87 && case.random.bool() {
        types.reverse();
    }
    let value = case.input(types[0]);
    let mut result = case.cast("bitcast", &value, types[1]);
    if !result.ty.is_float() {
        result = case.binary("add", &result, &Case::constant(result.ty, 1));
    }
    case.output_bits(&result);
}

pub fn reduction(case: &mut Case) {
    let mut ty = case.any_vector();
    if ty.is_float() && !matches!(ty.bits, 32 | 64) {
        ty = Type::FLOAT.vector(ty.lanes);
    }
    let mut vector = case.input(ty);
    if !ty.is_float() && case.one_in(5) {
        vector = case.binary("icmp ne", &vector, &Case::zero(ty));
    }
    let name = match ty.is_float() {
        true => case.pick(&["fadd", "fmul", "fmax", "fmin", "fmaximum", "fminimum"]),
        false => case.pick(&["add", "add", "mul", "and", "or", "xor", "smax", "smin", "umax", "umin"]),
    };
    let lane = vector.ty.lane();
    let start = matches!(name, "fadd" | "fmul").then(|| case.input(lane));
    let arguments: Vec<&Value> = start.iter().chain([&vector]).collect();
    let call = case.intrinsic(lane, &format!("vector.reduce.{name}.{}", vector.ty.suffix()), &arguments);
    let mut result = case.emit(lane, call);
    if matches!(name, "fmax" | "fmin") {
        result = case.binary("fadd", &result, &Case::zero(lane));
    }
    case.output(&result);
}

/// Whether clang or rustc passes the type as it is, so that the two builds must agree on how.
fn crosses_calls(ty: Type, target: Target) -> bool {
    let fills = matches!(ty.total_bits(), 64 | 128) && ty.lanes > 1 || ty.lanes == 3 && ty.bits == 32;
    match ty.lanes {
        0 => ty.bits <= 128,
        _ if !matches!(ty.bits, 8 | 16 | 32 | 64) => false,
        lanes => fills || target == Target::AArch64 && (ty.total_bits() == 64 || lanes == 4 && ty.bits == 8),
    }
}

/// Sends two values through a struct, a phi, a call and its result.
pub fn passing(case: &mut Case) {
    let ty = if case.random.bool() { case.any_integer() } else { case.any_float() };
    let (first, second, condition) = (case.input(ty), case.input(ty), case.input(Type::integer(1)));
    let (pair, callee) = (format!("{{ i8, {ty} }}"), format!("_second{}", case.number));
    let [one, other] =
        [&first, &second].map(|value| case.emit(ty, format!("insertvalue {pair} poison, {value}, 1")).name);
    case.line(format!("br {condition}, label %other, label %join\nother:\n  br label %join\njoin:"));
    let chosen = case.emit(ty, format!("phi {pair} [{one}, %entry], [{other}, %other]")).name;
    let chosen = case.emit(ty, format!("extractvalue {pair} {chosen}, 1"));

    let extension =
        if ty.lanes == 0 && !ty.is_float() && ty.bits > 1 { case.pick(&["", "zeroext", "signext"]) } else { "" };
    let parameter = format!("{ty} {extension}");
    case.helpers =
        format!("define {extension} {ty} @SIDE{callee}({parameter} %a, {parameter} %b) {{\n  ret {ty} %b\n}}\n");
    case.declarations.push(format!("declare {extension} {ty} @OTHER{callee}({parameter}, {parameter})"));
    let side = if crosses_calls(ty, case.target) { "OTHER" } else { "SIDE" };
    let arguments = format!("{parameter} {}, {parameter} {}", first.name, chosen.name);
    let result = case.emit(ty, format!("call {extension} {ty} @{side}{callee}({arguments})"));
    case.output_bits(&result);
    // Both builds would go wrong alike if they disagreed, so the value is also checked against itself.
    let bits = Type::integer(ty.total_bits());
    let [sent, received] = [chosen, result].map(|value| case.cast("bitcast", &value, bits));
    let is_same = case.binary("icmp eq", &sent, &received);
    case.line(format!("br {is_same}, label %same, label %differs\ndiffers:\n  store ptr @SIDE{callee}, ptr %out"));
    case.line("br label %same\nsame:");
}
