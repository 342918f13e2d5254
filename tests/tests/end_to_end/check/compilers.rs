//! Right code gives no error, and is followed.

use objwright_tests::{Run, Target};

use super::producers::{PRODUCERS, clang, with_driver};
use super::{assert_findings, check, findings, text};

#[test]
fn system_archives_have_no_errors_and_are_followed() {
    for target in Target::ALL {
        for name in ["libc.a", "libstdc++.a"] {
            let path = target.tool("g++").arg(format!("-print-file-name={name}")).succeeds();
            let report = check([path.trim()]);
            let errors: Vec<_> = findings(&report).iter().filter(|finding| finding["severity"] == "error").collect();
            assert!(errors.is_empty(), "{errors:#?}");
            let [followed, functions] = ["followed", "functions"].map(|field| report[field].as_u64().unwrap());
            assert!(
                functions > 2000 && followed * 100 >= functions * 95,
                "{target:?} {name}: {followed} of {functions}"
            );
        }
    }
}

#[test]
fn every_kind_of_frame_is_followed() {
    let builds: [&[&str]; 5] = [
        &["-O0", "-fPIC"],
        &["-O2", "-fPIC", "-g"],
        &["-O2", "-fno-pic", "-fomit-frame-pointer", "-ffunction-sections"],
        &["-Os", "-fPIE", "-fno-omit-frame-pointer", "-fno-plt"],
        &["-O2", "-fPIE", "-fstack-clash-protection", "-fstack-protector-strong"],
    ];
    for target in Target::ALL {
        for producer in PRODUCERS {
            for flags in builds {
                let report = check([(producer.compile)(target, flags)]);
                let is_deserved = |kind: &str| {
                    producer.warnings.contains(&kind)
                        || (kind == "not-position-independent" && flags.contains(&"-fno-pic"))
                };
                let is_clean = findings(&report).iter().all(|finding| is_deserved(text(finding, "kind")));
                assert!(
                    is_clean && report["followed"] == report["functions"],
                    "{} {target:?} {flags:?}: {report:#}",
                    producer.name
                );
                assert!(report["functions"].as_u64() >= Some(18));
            }
        }
    }
}

#[test]
fn synchronous_tables_are_judged_at_calls() {
    let flags = ["-O2", "-fPIC", "-fno-asynchronous-unwind-tables", "-funwind-tables"];
    let report = check([with_driver(clang("clang-19", Target::AArch64), &flags)]);
    assert_findings(&report, &[("synchronous-unwind-table", "exact at calls only")]);
    assert_eq!(report["followed"], report["functions"]);
}

#[test]
fn frames_signed_with_the_second_key_are_followed() {
    for producer in &PRODUCERS[1..] {
        let report =
            check([(producer.compile)(Target::AArch64, &["-O2", "-fPIC", "-mbranch-protection=pac-ret+b-key"])]);
        assert_findings(&report, &[]);
        assert!(report["functions"] == report["followed"] && report["followed"] != 0, "{report:#}");
    }
}
