//! Files that no LLVM of today writes: from a later version, or small and asking for a great deal.

use std::fs;
use std::process::Command;

use objwright_tests::{Run, objwright};

const MODULE: u64 = 8;
const CONSTANTS: u64 = 11;
const FUNCTION: u64 = 12;
const TYPES: u64 = 17;
const STRINGS: u64 = 23;
/// Of the number that opens each entry of a block.
const WIDTH: u32 = 4;

#[derive(Default)]
struct Writer {
    bits: Vec<bool>,
}

impl Writer {
    fn fixed(&mut self, value: u64, width: u32) {
        self.bits.extend((0..width).map(|bit| value >> bit & 1 == 1));
    }

    fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value % more + more, width);
            value /= more;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.bits.resize(self.bits.len().next_multiple_of(32), false);
    }

    /// The code, then the fields.
    fn record(&mut self, record: &[u64]) {
        self.record_claiming(record, record.len() as u64 - 1);
    }

    fn record_claiming(&mut self, record: &[u64], count: u64) {
        self.fixed(3, WIDTH);
        [record[0], count].iter().chain(&record[1..]).for_each(|&field| self.variable(field, 6));
    }

    fn block_within(&mut self, width: u32, id: u64, fill: impl FnOnce(&mut Writer)) {
        let mut inner = Writer::default();
        fill(&mut inner);
        inner.fixed(0, WIDTH);
        inner.align();
        self.fixed(1, width);
        self.variable(id, 8);
        self.variable(WIDTH.into(), 4);
        self.align();
        self.fixed(inner.bits.len() as u64 / 32, 32);
        self.bits.extend(inner.bits);
    }

    fn block(&mut self, id: u64, records: &[Vec<u64>]) {
        self.block_within(WIDTH, id, |block| records.iter().for_each(|record| block.record(record)));
    }
}

/// A file whose one name is `f`.
fn file(fill: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut file = Writer::default();
    file.fixed(0xdec0_4342, 32);
    file.block_within(2, MODULE, |module| {
        module.record(&[1, 2]);
        fill(module);
    });
    file.block_within(2, STRINGS, |strings| {
        // An abbreviation of the literal 1 and a blob, then its one use.
        for (value, width) in [(2, WIDTH), (2, 5), (1, 1), (1, 8), (0, 1), (5, 3), (4, WIDTH), (1, 6)] {
            strings.fixed(value, width);
        }
        strings.align();
        strings.fixed(b'f'.into(), 32);
    });
    file.bits.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit))).collect()
}

/// `i64 @f()`, with these constants of that type. Value 0 is `@f`.
fn function(constants: Vec<Vec<u64>>, instructions: &[&[u64]]) -> Vec<u8> {
    file(|module| {
        module.block(TYPES, &[vec![1, u64::MAX], vec![7, 64], vec![21, 0, 0]]);
        module.record(&[8, 0, 1, 1, 0, 0, 0]);
        module.block(CONSTANTS, &[vec![vec![1, 0]], constants].concat());
        module.block_within(WIDTH, FUNCTION, |body| {
            body.record(&[1, u64::MAX]);
            instructions.iter().for_each(|record| body.record(record));
        });
    })
}

/// A variable of the last type, whose initializer is the last constant. Value 0 is the variable.
fn variable(types: Vec<Vec<u64>>, constants: Vec<Vec<u64>>) -> Vec<u8> {
    let last = constants.iter().filter(|record| record[0] != 1).count() as u64;
    file(|module| {
        module.block(TYPES, &types);
        module.record(&[7, 0, 1, types.len() as u64 - 1, 2, last + 1, 0, 0, 0]);
        module.block(CONSTANTS, &constants);
    })
}

/// Ends quickly and within 1 GiB. `refusal` is a part of the message, or empty if the module must compile.
#[track_caller]
fn expect(bytes: Vec<u8>, refusal: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.bc"), bytes).unwrap();
    let mut limited = Command::new("prlimit");
    limited.current_dir(&folder).args(["--cpu=20", "--as=1073741824", "--core=0"]).arg(objwright().get_program());
    let message = limited.args(["compile", "in.bc"]).fails_with(i32::from(!refusal.is_empty()));
    assert!(message.contains(refusal) && !message.contains("internal"), "{message}");
    assert_eq!(folder.path().join("in.o").exists(), refusal.is_empty());
}

const RETURN_LAST: &[u64] = &[10, 1];
const SEVEN: [u64; 2] = [4, 14];

#[test]
fn what_a_later_version_adds_is_refused_by_its_number() {
    expect(function(vec![SEVEN.into()], &[&[99], RETURN_LAST]), "in `@f`: the instruction record 99 is not one that");
    expect(function(vec![vec![77]], &[RETURN_LAST]), "at instruction 1 (`ret`): the constant record 77");
    expect(function(vec![SEVEN.into()], &[&[2, 1, 1, 40], RETURN_LAST]), "the binary operator 40");
    expect(variable(vec![vec![55]], vec![]), "the type record 55");
    expect(file(|module| module.record(&[44])), "the module's record 44");
    expect(file(|module| module.block(60, &[])), "the module's block 60");
}

#[test]
fn no_count_is_believed() {
    // It claims endless types and blocks.
    expect(function(vec![SEVEN.into()], &[RETURN_LAST]), "");
    expect(file(|module| module.record_claiming(&[2], 1 << 40)), "a length in it is wrong");
    expect(function(vec![], &[&[10, 1 << 31, 0]]), "is not defined");
    expect(function(vec![], &[&[11, 1 << 31]]), "block 2147483648 is not defined");
    expect(variable(vec![vec![7, 8], vec![11, 1 << 40, 0]], vec![vec![1, 1], vec![22, 1]]), "does not fit its type");
}

#[test]
fn what_contains_itself_is_refused() {
    expect(variable(vec![vec![18, 0, 0]], vec![]), "a type contains itself");
    expect(function(vec![vec![10, 0, 1, 1]], &[RETURN_LAST]), "limit of 256 levels");
    expect(variable(vec![vec![7, 64]], vec![vec![1, 0], vec![10, 0, 1, 1]]), "limit of 256 levels");
}

#[test]
fn constants_that_double_are_never_written_out_in_full() {
    let sums = || [SEVEN.into()].into_iter().chain((1..60).map(|value| vec![10, 0, value, value]));
    expect(function(sums().collect(), &[RETURN_LAST]), "for each byte of bitcode");
    expect(variable(vec![vec![7, 64]], [vec![1, 0]].into_iter().chain(sums()).collect()), "for each byte of bitcode");

    let types = [vec![18, 0]].into_iter().chain((0..100).map(|inner| vec![18, 0, inner, inner]));
    let pairs = (1..=100).flat_map(|level| [vec![1, level], vec![7, level, level]]);
    expect(variable(types.collect(), [vec![1, 0], vec![2]].into_iter().chain(pairs).collect()), "");
}
