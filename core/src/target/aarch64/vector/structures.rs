//! The builtins that load or store two to four vectors at once.
//!
//! Their instructions need consecutive registers, so they become plain accesses and shuffles.

use crate::codegen::legalize::{Legalizer, Values};
use crate::codegen::parts::is_packed;
use crate::ir::{Type, Value};

/// How the vectors lie in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spread {
    InTurn,
    Interleaved,
    /// One element for each vector, and a constant operand names its lane.
    OneLane,
    /// One element for each vector, and it fills every lane.
    Repeated,
}

/// The one type of `count` vectors that each fit a register.
fn common_type(types: &[Type], count: usize) -> Option<Type> {
    let vector = *types.first()?;
    let fits = vector.is_vector() && is_packed(vector) && vector.total_bits() <= 128;
    (fits && types.len() == count && types.iter().all(|&ty| ty == vector)).then_some(vector)
}

fn common_type_of(code: &Legalizer, vectors: &[Value], count: usize) -> Option<Type> {
    common_type(&vectors.iter().map(|&vector| code.type_of(vector)).collect::<Vec<Type>>(), count)
}

fn is_lane_of(code: &Legalizer, index: Value, vector: Type) -> bool {
    code.type_of(index) == Type::I64 && code.function().constant(index).is_some_and(|lane| lane < vector.lanes().into())
}

pub(super) fn load(code: &mut Legalizer, count: usize, spread: Spread, ty: Type, operands: &[Value]) -> Option<Value> {
    let vector = common_type(&code.leaves(ty).iter().map(|leaf| leaf.0).collect::<Vec<Type>>(), count)?;
    let (lanes, step) = (vector.lanes(), u64::from(vector.lane().bytes()));
    let members: Values = match (spread, operands) {
        (Spread::OneLane, &[ref earlier @ .., index, address]) => {
            if common_type_of(code, earlier, count)? != vector || !is_lane_of(code, index, vector) {
                return None;
            }
            let member = |(&earlier, number): (&Value, u64)| {
                let element = code.load(vector.lane(), address, number * step);
                code.insert_lane(earlier, element, index)
            };
            earlier.iter().zip(0..).map(member).collect()
        }
        (Spread::Repeated, &[address]) => {
            let member = |number: u64| {
                let element = code.load(vector.lane(), address, number * step);
                code.build_vector(vector, &vec![element; lanes as usize])
            };
            (0..count as u64).map(member).collect()
        }
        (Spread::InTurn | Spread::Interleaved, &[address]) => {
            let count = count as u32;
            let whole = code.load(vector.lane().vector(count * lanes), address, 0);
            let member = |number: u32| {
                let [first, stride] = if spread == Spread::InTurn { [number * lanes, 1] } else { [number, count] };
                code.shuffle(whole, whole, &(0..lanes).map(|lane| first + lane * stride).collect::<Vec<u32>>())
            };
            (0..count).map(member).collect()
        }
        _ => return None,
    };
    Some(code.join(ty, &members))
}

pub(super) fn store(code: &mut Legalizer, count: usize, spread: Spread, operands: &[Value]) -> Option<Value> {
    let (vectors, rest) = operands.split_at_checked(count)?;
    let vector = common_type_of(code, vectors, count)?;
    match (spread, rest) {
        (Spread::OneLane, &[index, address]) if is_lane_of(code, index, vector) => {
            for (&source, number) in vectors.iter().zip(0..) {
                let element = code.extract_lane(source, index);
                code.store(element, address, number * u64::from(vector.lane().bytes()));
            }
        }
        (Spread::InTurn | Spread::Interleaved, &[address]) => {
            let (count, lanes) = (count as u32, vector.lanes());
            let both: Vec<u32> = (0..2 * lanes).collect();
            let pairs: Values =
                vectors.chunks(2).map(|pair| code.shuffle(pair[0], pair[pair.len() - 1], &both)).collect();
            let source = |at: u32| if spread == Spread::InTurn { at } else { at % count * lanes + at / count };
            let mask: Vec<u32> = (0..count * lanes).map(source).collect();
            let whole = code.shuffle(pairs[0], pairs[pairs.len() - 1], &mask);
            code.store(whole, address, 0);
        }
        _ => return None,
    }
    Some(Value::NONE)
}
