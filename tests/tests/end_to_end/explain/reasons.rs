//! Every spill has a reason, and the listings say what is true.

use std::path::Path;

use objwright_tests::{Run, Target};
use serde_json::Value;

use super::{BACK_END, explain, functions, list, number, sample};

const ALLOCATORS: [&str; 2] = ["--regalloc=coloring", "--regalloc=linear-scan"];

/// The steps account for every spilled value and for each instruction that the figures count.
#[track_caller]
pub fn assert_all_explained(function: &Value) {
    let (name, steps) = (&function["name"], list(&function["spill_steps"]));
    let with = |action: &'static str| steps.iter().filter(move |step| step["action"] == action);
    for (action, figure) in [("spill", "spills"), ("reload", "reloads"), ("recompute", "recomputed")] {
        assert_eq!(with(action).count() as i64, number(&function["allocation"][figure]), "{figure} of {name}");
    }
    for (index, value) in list(&function["values"]).iter().enumerate().filter(|(_, value)| value["spilled"] == true) {
        assert!(steps.iter().any(|step| step["value"] == index), "{value} of {name} has no step");
    }
    for step in with("spill").chain(with("reload")).filter(|step| step["cause"] != "cycle") {
        let split = &steps[step["split"].as_u64().unwrap_or_else(|| panic!("{step} of {name} has no split")) as usize];
        assert_eq!(
            (&split["action"], &split["value"], &split["cause"]),
            (&"split".into(), &step["value"], &step["cause"])
        );
    }
}

#[test]
fn every_spill_of_a_real_program_has_a_step() {
    for allocator in ALLOCATORS {
        let json =
            explain(&super::lua_interpreter(), Target::X86_64, &[allocator, BACK_END, "--json"]).succeeds_quietly();
        list(&serde_json::from_str::<Value>(&json).unwrap()["functions"]).iter().for_each(assert_all_explained);
    }
}

#[test]
fn a_split_names_its_call_its_rivals_and_its_costs() {
    for (target, allocator) in Target::ALL.into_iter().flat_map(|target| ALLOCATORS.map(|it| (target, it))) {
        let flags = [allocator, BACK_END, "--function=walk"];
        let walk = &functions(target, &flags)[0];
        assert_all_explained(walk);
        let steps = list(&walk["spill_steps"]);
        let splits =
            |cause: &'static str| steps.iter().filter(move |it| it["action"] == "split" && it["cause"] == cause);
        // AArch64's calls preserve enough of the four registers.
        assert!(splits("call").count() > 0 || target == Target::AArch64, "{allocator}");
        assert!(splits("pressure").count() > 0, "{target:?} {allocator}");
        for step in splits("call") {
            assert!(step["reason"].as_str().unwrap().contains("the call to @consume on line 14"), "{step}");
        }
        for step in splits("pressure") {
            assert!(!list(&step["rivals"]).is_empty() && !list(&step["costs"]).is_empty(), "{step}");
            assert!(list(&step["live"]).len() >= 3 && !list(&step["live"]).contains(&step["value"]), "{step}");
        }
        let table = explain(&sample(), target, &flags).succeeds_quietly();
        let remarks = list(&walk["passes"]).iter().flat_map(|pass| list(&pass["remarks"])).map(|it| &it["text"]);
        let remarks: Vec<&Value> = remarks.collect();
        assert!(remarks.iter().any(|text| text.as_str().unwrap().contains("integer values live, for 4 registers")));
        for text in steps.iter().map(|step| &step["reason"]).chain(remarks) {
            assert!(table.contains(text.as_str().unwrap()), "{text} is missing from\n{table}");
        }
    }
}

/// What the page has of its first function.
fn page_data(input: &Path, target: Target, flags: &[&str]) -> Value {
    let page = explain(input, target, flags).arg("--html").succeeds_quietly();
    let (_, data) = page.split_once(r#"id="function0">"#).unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn listings_show_constants_operands_and_targets() {
    for (target, expected) in
        [(Target::X86_64, ["call @consume", "  shr =v"]), (Target::AArch64, ["bl @consume", "  umulh =v"])]
    {
        let walk = page_data(&sample(), target, &[BACK_END]);
        let allocated = list(&walk["passes"]).iter().find(|pass| pass["name"] == "allocate").unwrap();
        let lines = list(&allocated["listing"]).iter().chain(list(&walk["code"]).iter().map(|it| &it["line"]));
        let lines: Vec<(&str, &Value)> = lines.map(|line| (line[0].as_str().unwrap(), &line[3])).collect();
        assert!(expected.iter().all(|start| lines.iter().any(|(text, _)| text.starts_with(start))), "{lines:#?}");
        assert!(lines.iter().all(|(text, _)| !text.contains("x0, x0") && !text.contains(['$', '`'])), "{lines:#?}");

        let (text, mentions) = lines.iter().find(|(text, _)| text.contains("StoreRecipe")).unwrap();
        assert!(text.contains("], Constant #0x0 ; for v"), "{text}");
        assert_eq!(walk["values"][number(&mentions[0][0]) as usize]["name"], "%total");
    }
}

#[test]
fn explaining_shows_the_code_that_compiling_makes() {
    let object = tempfile::NamedTempFile::new().unwrap();
    for (target, allocator) in Target::ALL.into_iter().flat_map(|target| ALLOCATORS.map(|it| (target, it))) {
        let flags = ["compile", allocator, "--registers=4", "--target", &target.triple(), "-o"];
        objwright_tests::objwright().args(flags).args([object.path(), &sample()]).succeeds_quietly();
        let disassembly = objwright_tests::objwright().arg("disasm").arg(object.path()).succeeds_quietly();
        let mut rest = disassembly.lines();
        for line in list(&page_data(&sample(), target, &[allocator])["code"]) {
            let (offset, text) = (format!("{:x} ", number(&line["offset"])), line["line"][0].as_str().unwrap());
            let text = text.split('@').next().unwrap();
            assert!(
                rest.any(|it| it.trim_start().starts_with(&offset) && it.contains(text)),
                "{text} in\n{disassembly}"
            );
        }
    }
}
