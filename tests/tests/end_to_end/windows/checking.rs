use std::fs;

use objwright::check::{Checker, Kind};
use objwright_tests::Run;

use super::{Folder, GNU};

fn kinds_in(object: &[u8]) -> Vec<Kind> {
    let mut checker = Checker::new();
    checker.add("a.o", object);
    checker.finish().findings.iter().map(|finding| finding.kind).collect()
}

/// An object whose one function pushes, allocates and saves a vector, and where its `.xdata` starts.
fn subject() -> (Vec<u8>, usize) {
    let text = "declare void @g()
        define double @f(ptr %p, double %x) { call void @g()\n store i8 0, ptr %p\n ret double %x }";
    let folder = Folder::with(&[("a.ll", text)]);
    folder.compile("a.ll", GNU);
    let object = folder.read("a.o");
    let header = object.windows(8).position(|name| name == b".xdata\0\0").unwrap();
    let start = u32::from_le_bytes(object[header + 20..][..4].try_into().unwrap());
    (object, start as usize)
}

#[test]
fn damage_in_xdata_is_found() {
    let (object, start) = subject();
    assert_eq!(object[start..][..12], [1, 10, 4, 0, 10, 0x68, 2, 0, 5, 0x52, 1, 0x60]);
    for (offset, byte, kind) in [
        (0, 5, Kind::BadUnwindTable),
        (1, 4, Kind::BadUnwindTable),
        (3, 5, Kind::BadUnwindTable),
        (5, 0x6b, Kind::BadUnwindTable),
        (5, 0x78, Kind::WrongUnwindRow),
        (6, 1, Kind::WrongUnwindRow),
        (9, 0x62, Kind::WrongUnwindRow),
        (10, 4, Kind::LateUnwindRow),
        (11, 0x70, Kind::WrongUnwindRow),
    ] {
        let mut damaged = object.clone();
        damaged[start + offset] = byte;
        assert!(kinds_in(&damaged).contains(&kind), "{offset} = {byte:#x}: {:?}", kinds_in(&damaged));
    }
}

#[test]
fn no_damage_is_a_crash() {
    let (object, _) = subject();
    for offset in 0..object.len() {
        assert!(!kinds_in(&object[..offset]).is_empty());
        for byte in [0, 1, 0x7f, 0xff] {
            let mut damaged = object.clone();
            damaged[offset] = byte;
            kinds_in(&damaged);
            let _ = objwright::check::disassemble("a.o", &damaged, None, &mut std::io::sink());
        }
    }
}

#[test]
fn mingws_own_library_is_sound() {
    let folder = Folder::with(&[]);
    let library = folder.run("g++ -print-file-name=libstdc++.a");
    let members = "eh_personality.o ios_init.o fstream-inst.o";
    folder.run(&format!("ar x {} {members}", library.trim()));
    let report = folder.run(&format!("objwright check --strict {members}"));
    assert!(report.starts_with("3 objects: 0 errors, 0 warnings") && report.contains("100.0%"), "{report}");
}

#[test]
fn faults_of_a_whole_link_are_found() {
    let folder = Folder::with(&[("a.ll", "@x = global i32 1")]);
    folder.compile("a.ll", GNU);
    fs::write(folder.0.path().join("b.o"), folder.read("a.o")).unwrap();
    folder.run("objwright compile --target=x86_64-linux-gnu a.ll -o elf.o");
    let report = String::from_utf8(folder.command("objwright check a.o b.o elf.o").finish().stdout).unwrap();
    assert!(report.contains("[duplicate-symbol]") && report.contains("[mixed-targets]"), "{report}");
}
