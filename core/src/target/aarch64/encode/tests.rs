//! Every way of making a word is checked against yaxpeax-arm.

use super::super::instruction::{Condition, Op, Shift, Writeback, disassemble};
use super::super::opcodes::*;
use super::super::{ZERO, immediates};
use crate::codegen::emit::Conditional;
use crate::codegen::machine::{Class, Instruction, Operation, Register};

fn text(op: Op) -> String {
    let numbers: &[u8] = if op.form.is_in_place() { &[1, 1, 2, 3] } else { &[1, 2, 3, 4] };
    let registers: Vec<Register> = numbers.iter().take(op.form.fields().len()).map(|&it| Register(it)).collect();
    disassemble(op.on(&registers))
}

pub fn assert_decodes(cases: &[(Op, &str)]) {
    let wrong: Vec<_> = cases.iter().map(|&(op, expected)| (text(op), expected)).filter(|(a, b)| a != b).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn operand_forms() {
    let arithmetic = |op, value| immediates::signed_arithmetic(op, value).unwrap();
    assert_decodes(&[
        (arithmetic(ADD, 4095), "add w1, w2, #0xfff"),
        (arithmetic(ADDS.wide(true), -0x5000), "subs x1, x2, #0x5, lsl #12"),
        (SUB.wide(true).shifted(Shift::RightSigned, 63), "sub x1, x2, x3, asr #63"),
        (AND.inverting().shifted(Shift::Right, 3), "bic w1, w2, w3, lsr #3"),
        (ADD.wide(true).extended(32, true, 4), "add x1, x2, w3, sxtw #4"),
        (ADD.extended(8, false, 0), "add w1, w2, w3, uxtb"),
        (UBFM.field(true, 40, 9, 0), "ubfx x1, x2, #0x28, #0x9"),
        (SBFM.field(true, 0, 32, 3), "sbfiz x1, x2, #0x3, #0x20"),
        (BFM.field(false, 0, 4, 8), "bfi w1, w2, #0x8, #0x4"),
        (CSEL.wide(true).when(Condition::LessOrEqual), "csel x1, x2, x3, le"),
        (CCMP_IMMEDIATE.negated().when(Condition::Lower).with(31 << 16 | 4), "ccmn w1, #0x1f, #0x4, lo"),
        (FADD.double(true), "fadd d1, d2, d3"),
        (FCVT_TO_HALF.double(true), "fcvt h1, d2"),
        (FCVTZU.wide(true).double(true), "fcvtzu x1, d2"),
        (FMOV_FROM_INTEGER.doubly_wide(true), "fmov d1, x2"),
    ]);
}

#[test]
fn addressing_modes() {
    let quad = access(LDR, Class::Float, 16);
    assert_decodes(&[
        (quad.with(2 << 10), "ldr q1, [x2, #0x20]"),
        (access(STR, Class::Float, 2), "str h1, [x2]"),
        (LDR.sized(8).unscaled(-256, Writeback::None), "ldur x1, [x2, #-0x100]"),
        (STR.sized(4).unscaled(255, Writeback::Before), "str w1, [x2, #0xff]!"),
        (LDRS_64.sized(2).unscaled(-2, Writeback::After), "ldrsh x1, [x2], #-0x2"),
        (LDR.sized(4).indexed(32, true, true), "ldr w1, [x2, w3, sxtw #2]"),
        (STR.sized(8).indexed(64, false, true), "str x1, [x2, x3, lsl #3]"),
        (quad.indexed(32, false, false), "ldr q1, [x2, w3, uxtw]"),
        (STR.sized(8).paired(-64, Writeback::Before), "stp x1, x2, [x3, #-0x200]!"),
        (LDR.sized(4).paired(63, Writeback::None), "ldp w1, w2, [x3, #0xfc]"),
        (LDRS_64.sized(4).paired(1, Writeback::None), "ldpsw x1, x2, [x3, #0x4]"),
        (access(LDR, Class::Float, 8).paired(2, Writeback::After), "ldp d1, d2, [x3], #0x10"),
        (access(STR, Class::Float, 4).paired(2, Writeback::None), "stp s1, s2, [x3, #0x8]"),
        (quad.paired(-1, Writeback::None), "ldp q1, q2, [x3, #-0x10]"),
    ]);
}

#[test]
fn float_immediates() {
    let float = |width, bits| immediates::float(width, bits).unwrap();
    assert_decodes(&[
        (float(4, (-1.5f32).to_bits().into()), "fmov s1, #-1.5"),
        (float(8, 31f64.to_bits()), "fmov d1, #31.0"),
        (float(8, 0), "movi v1.2d, #0x0"),
        (float(16, 0xff00_0000_00ff_ff00), "movi v1.2d, #0xff00000000ffff00"),
        (float(16, 0x8383_8383_8383_8383), "movi v1.16b, #0x83"),
        (float(16, 0x1200_1200_1200_1200), "movi v1.8h, #0x12, lsl #8"),
        (float(4, 0x8000_0000), "movi v1.4s, #0x80, lsl #24"),
        (float(16, 0xffff_fffe_ffff_fffe), "mvni v1.4s, #0x1"),
        (float(16, 0x3f80_0000_3f80_0000), "fmov v1.4s, #1.0"),
        (float(16, 0.5f64.to_bits()), "fmov v1.2d, #0.5"),
    ]);
    assert_eq!(immediates::float(8, 0.1f64.to_bits()), None);
}

#[test]
fn every_logical_immediate() {
    for size in [2u32, 4, 8, 16, 32, 64] {
        for (ones, rotation) in (1..size).flat_map(|ones| (0..size).map(move |rotation| (ones, rotation))) {
            let value = ((1u64 << ones) - 1).wrapping_mul(u64::MAX / (u64::MAX >> (64 - size))).rotate_left(rotation);
            let op = EOR.wide(true).logical_immediate(immediates::logical(value, true).unwrap());
            assert_eq!(text(op), format!("eor x1, x2, #{value:#x}"));
            if size < 64 {
                let op = EOR.logical_immediate(immediates::logical(value, false).unwrap());
                assert_eq!(text(op), format!("eor w1, w2, #{:#x}", value as u32));
            }
        }
    }
    for value in [0, u64::MAX, 5, 0x0f0f_0f0f, 0x0001_0003_0001_0003] {
        assert_eq!(immediates::logical(value, true), None);
    }
}

/// Runs the disassembly of a constant's instructions.
fn evaluate(ops: &[Op]) -> u64 {
    ops.iter().map(|&op| text(op)).fold(0, |held, text| {
        let mut numbers = text.split('#').skip(1).map(|number| number.split(',').next().unwrap());
        let value = u64::from_str_radix(&numbers.next().unwrap()[2..], 16).unwrap();
        let shift: u32 = numbers.next().map_or(0, |shift| shift.parse().unwrap());
        if text.starts_with("movk") { held & !(0xffff << shift) | value << shift } else { value << shift }
    })
}

#[test]
fn integer_constants() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let piece = |_| [0, 0xffff, 0x5555, 0xff00, random.u64(..0x10000)][random.usize(..5)];
        let value = [0; 4].map(piece).iter().fold(0, |value, piece| value << 16 | piece);
        assert_eq!(evaluate(&immediates::integer(value, true)), value);
        assert_eq!(evaluate(&immediates::integer(value, false)), value & 0xffff_ffff);
    }
    assert_eq!(immediates::integer(0xcccc_cccc_cccc_cccd, true).len(), 2);
}

#[test]
fn branches_grow_at_the_end_of_their_reach() {
    let listing = |op: Op, condition, register, distance| {
        let instruction = &Instruction::new(Operation::Branch, 0).with_immediate(op.word as i32);
        let (branch, mut code) = (Some(Conditional { instruction, condition, register }), Vec::new());
        super::branch::write(&mut code, branch, distance, super::branch::size(branch, distance).unwrap());
        code.chunks(4).map(|word| disassemble(u32::from_le_bytes(word.try_into().unwrap()))).collect::<Vec<_>>()
    };
    assert_eq!(listing(TBZ, 1, Register(3), -0x8000), ["tbnz w3, #0x0, $-0x8000"]);
    assert_eq!(listing(TBZ, 1, Register(3), 0x8000), ["tbz w3, #0x0, $+0x8", "b $+0x7ffc"]);
    assert_eq!(listing(CBZ.wide(true), 0, ZERO, 0xf_fffc), ["cbz xzr, $+0xffffc"]);
    assert_eq!(listing(B_IF, 11, Register::NONE, -0x10_0004), ["b.ge $+0x8", "b $-0x100008"]);
    assert_eq!(super::branch::size(None, 1 << 27), None);
}
