//! The page, used in Chromium as a person would use it.

use std::fs;
use std::path::Path;

use objwright_tests::{Run, Target, objwright};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::browser::Browser;
use super::{ODD_NAME, list, lua_interpreter, sample};

fn open(input: &Path, flags: &[&str]) -> (Browser, NamedTempFile) {
    let page = tempfile::Builder::new().suffix(".html").tempfile().unwrap();
    let mut command = objwright();
    command.args(["explain", "--html", "--target", &Target::X86_64.triple()]).args(flags).arg(input);
    command.arg("-o").arg(page.path()).succeeds_quietly();
    (Browser::open(page.path()), page)
}

/// The back end alone, so that the sample keeps its shape.
fn open_sample() -> (Browser, NamedTempFile) {
    open(&sample(), &["--registers=4", super::BACK_END])
}

#[track_caller]
fn assert_has(texts: &[String], expected: &str) {
    assert!(texts.iter().any(|text| text.contains(expected)), "`{expected}` is missing from {texts:#?}");
}

fn choice(browser: &mut Browser) -> String {
    browser.text("see.text('#choice')")
}

#[track_caller]
fn assert_in_sight_everywhere(browser: &mut Browser) {
    let lacking = "see.titles().filter((it) => !/^0 /.test(see.pane(it).querySelector('output').value))
        .filter((it) => see.inSight(it, it === 'Code' ? '.lit' : '.chosen').length === 0)";
    assert_eq!(browser.texts(lacking), [""; 0]);
}

#[track_caller]
fn assert_nothing_is_cut_off(browser: &mut Browser) {
    let rows = "['Frame', 'Reasons'].flatMap((it) => see.inSight(it, '.row')).concat(see.inSight('Code', '.row:has(.unwind)'))";
    assert_eq!(browser.texts(&format!("{rows}.filter(see.isCutOff).map((it) => it.textContent)")), [""; 0]);
}

#[test]
fn values_slots_and_instructions_are_followed() {
    let (mut browser, _page) = open_sample();
    browser.click("see.toggle('colouring')");
    browser.click("see.link('Input', '%items')");
    assert_in_sight_everywhere(&mut browser);
    assert_eq!(
        browser.texts("see.all('section output').map((it) => it.value).filter((it) => !/^[1-9]/.test(it))"),
        [""; 0]
    );
    let heading = choice(&mut browser);
    assert!(
        heading.starts_with("%items in the input, %0 in the IR, v") && heading.contains(", spill slot slot"),
        "{heading}"
    );
    let marks = browser.texts("see.everywhere('After allocate', '.lit', (row) => row.dataset.marks[0])");
    ["D", "S", "R"].into_iter().for_each(|mark| assert_has(&marks, mark));
    let wrapped = browser.texts("see.everywhere('Reasons', '.row')").join(" ");
    let reasons = [wrapped.split_whitespace().collect::<Vec<_>>().join(" ")];
    ["Remarks of allocate", "this loop has", "split %items", "@consume", "costs:", "also live:"]
        .into_iter()
        .for_each(|text| assert_has(&reasons, text));

    let count = browser.text("see.text('#places output')");
    browser.press(&["n", "n"]);
    assert_eq!(browser.text("see.text('#places output')"), format!("3 of {count}"));
    browser.click("document.querySelector('#places button')");
    assert_eq!(browser.text("see.text('#places output')"), format!("2 of {count}"));

    browser.click("see.all('span.link', see.window('Frame')).find((it) => /^slot/.test(it.textContent))");
    assert!(choice(&mut browser).starts_with("Spill slot slot"));
    assert_in_sight_everywhere(&mut browser);
    assert_has(&browser.texts("see.everywhere('Code', '.lit')"), "[rsp+");

    // The return has no value of its own.
    browser.enter("/", "ret i64");
    browser.press(&["Enter"]);
    assert!(choice(&mut browser).starts_with("The instructions that come from line"));
    assert_has(&browser.texts("see.texts('After select', '.lit')"), "Return");
    assert_has(&browser.texts("see.everywhere('Code', '.lit')"), "ret");

    assert_has(&browser.texts("see.everywhere('After division', '.removed')"), "Divide");
    assert_has(&browser.texts("see.everywhere('After allocate', '.added')"), "Store");
    assert_has(&browser.texts("see.everywhere('After allocate', '.changed')"), "shr");
    assert!(!browser.texts("see.titles()").contains(&"After switches".to_owned()));
    browser.click("document.querySelector('summary')");
    assert!(browser.text("document.querySelector('details').innerText").contains("switches"));

    browser.enter("f", "leaf");
    browser.click("see.link('Input', '%wide')");
    assert!(choice(&mut browser).contains("split into 2 parts: in "));
    assert!(browser.texts("see.texts('Code', '.lit')").len() >= 2);

    browser.enter("f", "onerror");
    for name in [r#"%"<!--<script>""#, r#"%"\C3\A9t\C3\A9""#] {
        browser.click(&format!("see.link('Input', {})", json!(name)));
        browser.reload();
        assert_eq!(browser.text("document.title"), format!("{name} · {ODD_NAME} · objwright explain"));
        assert_has(&browser.texts("see.texts('Code', '.lit')"), "imul");
    }
    assert_eq!(browser.number("see.all('img').length"), 0.0);
}

#[test]
fn the_page_can_be_read_on_any_screen_and_by_keyboard() {
    let (mut browser, _page) = open_sample();
    for _ in 0..100 {
        if browser.get("document.activeElement === see.window('Input')") == true {
            break;
        }
        browser.press(&["Tab"]);
    }
    browser.press(&["ArrowDown", "ArrowRight", "ArrowRight", "Enter"]);
    assert!(choice(&mut browser).starts_with("%count in the input"));
    assert_nothing_is_cut_off(&mut browser);

    browser.enter("/", "slot");
    for theme in ["light", "dark"] {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": theme }] });
        browser.send("Emulation.setEmulatedMedia", features);
        let lowest = browser.get("see.lowestContrast()");
        assert!(lowest[0].as_f64().unwrap() >= 4.5, "{theme}: {lowest}");
    }
    browser.press(&["Escape"]);
    assert_eq!(browser.number("see.all('.chosen').length"), 0.0);

    let width = |browser: &mut Browser, title: &str| browser.number(&format!("see.pane('{title}').offsetWidth"));
    let before = width(&mut browser, "Input");
    browser.get("see.window('Input').focus()");
    browser.press(&["Tab", "ArrowRight"]);
    browser.drag("see.pane('Input').querySelector('.grip')", 100.0);
    assert_eq!(width(&mut browser, "Input"), before + 140.0);

    let before = width(&mut browser, "Code");
    browser.click("see.pane('Live ranges').querySelector('button')");
    assert!(width(&mut browser, "Live ranges") == 0.0 && width(&mut browser, "Code") > before);
    browser.press(&["Enter"]);
    assert_eq!(width(&mut browser, "Code"), before);

    browser.resize(2560, 1400);
    assert!(width(&mut browser, "Code") > 1.5 * before);
    browser.resize(420, 800);
    assert_eq!(browser.number("new Set(see.titles().map((it) => see.pane(it).offsetLeft)).size"), 1.0);
    assert!(browser.number("document.documentElement.scrollWidth") <= 420.0);
    assert_nothing_is_cut_off(&mut browser);
}

#[test]
fn an_interpreter_s_loop_can_be_explored() {
    let (input, flags) = (lua_interpreter(), ["--function=luaV_execute"]);
    let json = objwright().args(["explain", "--json"]).args(flags).arg(&input).succeeds_quietly();
    let function = &serde_json::from_str::<Value>(&json).unwrap()["functions"][0];
    super::reasons::assert_all_explained(function);
    let (mut browser, _page) = open(&input, &flags);
    assert_nothing_is_cut_off(&mut browser);

    // The last spill is far from the rows that are drawn.
    let steps = list(&function["spill_steps"]);
    let number = steps.iter().rposition(|step| step["action"] == "spill").unwrap();
    let name = function["values"][steps[number]["value"].as_u64().unwrap() as usize]["name"].as_str().unwrap();
    browser.enter("/", &format!("{} spill {name}:", number + 1));
    assert_eq!(browser.text("see.text('#matches output')"), "1 of 1 match");
    browser.press(&["Enter"]);
    assert!(browser.text("document.title").starts_with(&format!("{name} · luaV_execute")));
    assert_in_sight_everywhere(&mut browser);
    browser.press(&["p"]);
    assert_eq!(browser.number("see.titles().flatMap((it) => see.inSight(it, '.cursor.lit')).length"), 1.0);
    assert!(browser.number("see.all('.row').length") < 40.0 * browser.number("see.titles().length"));

    browser.get("see.window('After select').scrollTop = 30000");
    let [selected, allocated] =
        ["select", "allocate"].map(|pass| browser.texts(&format!("see.texts('After {pass}', '.number')")));
    assert!(
        selected.iter().any(|line| !line.trim().is_empty() && allocated.contains(line)),
        "{selected:?} {allocated:?}"
    );

    browser.drag("see.inSight('Input', 'span.link:not(.number)')[0]", 120.0);
    let selection = browser.text("getSelection().toString()");
    assert!(!selection.is_empty());
    browser.get("see.window('Input').scrollLeft = 200");
    for distance in [50, 5000, -9000] {
        browser.get(&format!("see.window('Input').scrollTop += {distance}"));
        assert_eq!(browser.text("getSelection().toString()"), selection);
        assert_eq!(browser.number("see.window('Input').scrollLeft"), 200.0);
    }
}

#[test]
fn a_function_is_found_among_hundreds_and_the_address_keeps_it() {
    let parameters: String = (0..30).map(|index| format!("i64 %unused{index}, ")).collect();
    let function = |index: usize| {
        let name = format!("area{}", index * 7 % 400);
        format!(
            "define i64 @_ZN6shapes{}{name}Ev({parameters}i64 %side) {{\n  %area = mul i64 %side, {index}\n  ret i64 %area\n}}\n",
            name.len()
        )
    };
    let input = NamedTempFile::new().unwrap();
    fs::write(&input, (0..400).map(function).collect::<String>()).unwrap();
    let (mut browser, _page) = open(input.path(), &[]);

    let offered = "see.all('option:not([hidden])').map((it) => it.textContent)";
    assert_eq!(browser.texts(offered), (0..400).map(|index| format!("shapes::area{index}()")).collect::<Vec<_>>());
    browser.enter("f", "SHAPES area39");
    assert_eq!(browser.texts(offered).len(), 11);
    browser.click("see.link('Input', '%area')");
    browser.enter("f", "area123");
    browser.click("see.link('After validate', '%30')");
    // It is far to the right in the input.
    assert!(browser.number("see.window('Input').scrollLeft") > 1000.0);
    assert_in_sight_everywhere(&mut browser);

    let assert_shows = |browser: &mut Browser, function: &str, value: Option<&str>| {
        let readable = format!("shapes::{function}()");
        let title: Vec<&str> = value.into_iter().chain([&readable, "objwright explain"]).collect();
        assert_eq!(browser.text("document.title"), title.join(" · "));
        assert_eq!(browser.text("document.querySelector('select').selectedOptions[0].textContent"), readable);
        assert_has(&browser.texts("see.texts('Input', '.row')"), &format!("{function}Ev("));
        assert_eq!(browser.get("see.texts('Input', '.chosen')[0] ?? null"), json!(value));
    };
    assert_eq!(browser.text("location.hash"), "#function=_ZN6shapes7area123Ev&value=%25side");
    browser.reload();
    assert_shows(&mut browser, "area123", Some("%side"));
    browser.back();
    assert_shows(&mut browser, "area123", None);
    browser.back();
    assert_shows(&mut browser, "area39", Some("%area"));
}
