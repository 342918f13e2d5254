//! The header in the repository is the one that the sources give.

#![cfg(target_os = "linux")]

#[test]
fn the_header_is_current() {
    let (path, header) = (concat!(env!("CARGO_MANIFEST_DIR"), "/include/objwright.h"), objwright_capi::header());
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(path, &header).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == header, "run this test again with UPDATE_HEADER=1");
}
