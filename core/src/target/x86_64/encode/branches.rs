//! Direct branches in their short and long forms, and padding.

use super::super::forms::Condition;
use crate::codegen::emit::Conditional;

/// The no-operation of each length that Intel's manual recommends.
const PADDING: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

#[inline]
pub fn condition_of(branch: Option<Conditional>) -> Option<Condition> {
    branch.map(|branch| Condition::from_byte(branch.condition))
}

#[inline]
pub fn size(condition: Option<Condition>, distance: i64) -> Option<u32> {
    let (short, long) = match condition {
        None => (2, 5),
        Some(Condition::EqualAndOrdered) => (4, 8),
        Some(Condition::NotEqualOrUnordered) => (4, 12),
        Some(_) => (2, 6),
    };
    let is_near = distance - 2 <= 127 && distance - i64::from(short) >= -128;
    if is_near { Some(short) } else { i32::try_from(distance - 12).is_ok().then_some(long) }
}

#[inline]
pub fn write(code: &mut Vec<u8>, condition: Option<Condition>, distance: i64, size: u32) {
    let relative = (distance - i64::from(size)) as i32;
    let [a, b, c, d] = relative.to_le_bytes();
    match (condition, size) {
        (Some(Condition::EqualAndOrdered), _) => {
            write(code, Some(Condition::Parity), size.into(), 2);
            write(code, Some(Condition::Equal), distance - 2, size - 2);
        }
        (Some(Condition::NotEqualOrUnordered), _) => {
            write(code, Some(Condition::NotEqual), distance, size / 2);
            write(code, Some(Condition::Parity), distance - i64::from(size / 2), size / 2);
        }
        (None, 2) => code.extend_from_slice(&[0xeb, a]),
        (None, _) => code.extend_from_slice(&[0xe9, a, b, c, d]),
        (Some(condition), 2) => code.extend_from_slice(&[0x70 | condition as u8, a]),
        (Some(condition), _) => code.extend_from_slice(&[0x0f, 0x80 | condition as u8, a, b, c, d]),
    }
}

pub fn pad(code: &mut Vec<u8>, mut size: u32) {
    while size != 0 {
        let padding = PADDING[(size as usize).min(PADDING.len()) - 1];
        code.extend_from_slice(padding);
        size -= padding.len() as u32;
    }
}
