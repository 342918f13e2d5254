//! Files that no LLVM of today writes: from a later version, or small and asking for a great deal.

use std::fs;
use std::process::Command;

use objwright_tests::bitstream::Writer;
use objwright_tests::{Run, objwright};

const MODULE: u64 = 8;
const CONSTANTS: u64 = 11;
const FUNCTION: u64 = 12;
const TYPES: u64 = 17;
const STRINGS: u64 = 23;

/// A file whose one name is `f`.
fn file(fill: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut file = Writer::file();
    file.block_with(MODULE, |module| {
        module.record(&[1, 2]);
        fill(module);
    });
    file.block_with(STRINGS, |strings| strings.record_with_blob(&[1], b"f"));
    file.bytes
}

/// `i64 @f()`, with these constants of that type. Value 0 is `@f`.
fn function(constants: Vec<Vec<u64>>, instructions: &[&[u64]]) -> Vec<u8> {
    file(|module| {
        module.block(TYPES, &[vec![1, u64::MAX], vec![7, 64], vec![21, 0, 0]]);
        module.record(&[8, 0, 1, 1, 0, 0, 0]);
        module.block(CONSTANTS, &[vec![vec![1, 0]], constants].concat());
        module.block_with(FUNCTION, |body| {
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
