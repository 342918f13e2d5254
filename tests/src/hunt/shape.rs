//! The types of a program's variables.

use crate::operations::case::{Case, Type};

/// A scalar, a vector or an aggregate of them.
#[derive(Clone, PartialEq)]
pub struct Shape {
    pub text: String,
    /// Each with its indices as `extractvalue` takes them, which are empty unless this is an aggregate.
    pub leaves: Vec<(String, Type)>,
}

/// The few types that a program works in. Half of all programs keep to those that the selectors have patterns for.
pub fn palette(case: &mut Case) -> Vec<Type> {
    let mut types: Vec<Type> = [64, 32, case.pick(&[8, 16, 32]), case.pick(&[1, 8, 16, 64])].map(Type::integer).into();
    for _ in 0..case.pick(&[0, 0, 0, 1, 2, 3]) {
        let ty = match case.random.u32(..8) {
            0 => case.scalar_integer(),
            1 => Type::integer(case.random.u32(2..130)),
            2 => case.scalar_float(),
            3 | 4 => case.pick(&[Type::FLOAT, Type::DOUBLE]),
            _ => case.any_vector(),
        };
        if ty.total_bits() <= 256 && ty.lanes <= 16 {
            types.extend([ty, ty]);
        }
    }
    types
}

impl Shape {
    pub fn plain(ty: Type) -> Shape {
        Shape { text: ty.to_string(), leaves: vec![(String::new(), ty)] }
    }

    pub fn pointer() -> Shape {
        Shape { text: "ptr".to_owned(), leaves: Vec::new() }
    }

    pub fn is_pointer(&self) -> bool {
        self.leaves.is_empty()
    }

    pub fn generate(case: &mut Case, types: &[Type], aggregate_odds: u32) -> Shape {
        if !case.one_in(aggregate_odds) {
            return Shape::plain(case.pick(types));
        }
        let count = case.random.usize(1..5);
        let mut fields: Vec<Shape> = (0..count).map(|_| Shape::generate(case, types, aggregate_odds * 4)).collect();
        let list = fields.iter().map(|field| field.text.as_str()).collect::<Vec<&str>>().join(", ");
        let text = match case.random.u32(..5) {
            0 => {
                fields = vec![fields[0].clone(); count];
                format!("[{count} x {}]", fields[0].text)
            }
            1 => format!("<{{ {list} }}>"),
            _ => format!("{{ {list} }}"),
        };
        let nest = |(index, field): (usize, Shape)| {
            field.leaves.into_iter().map(move |(path, ty)| (format!(", {index}{path}"), ty))
        };
        Shape { text, leaves: fields.into_iter().enumerate().flat_map(nest).collect() }
    }
}
