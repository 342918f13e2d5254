//! The manual leads where it says, and speaks of what is there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use objwright_tests::{Run, objwright, workspace_root};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

fn pages() -> Vec<PathBuf> {
    let entries = [workspace_root(), &workspace_root().join("docs")].map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension() == Some("md".as_ref())).collect()
}

fn events(page: &Path) -> Vec<Event<'static>> {
    Parser::new_ext(&fs::read_to_string(page).unwrap(), Options::ENABLE_TABLES).map(Event::into_static).collect()
}

/// The names that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let (mut anchors, mut heading): (Vec<String>, String) = Default::default();
    for event in events(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text.to_lowercase().replace(' ', "-"),
            Event::End(TagEnd::Heading(_)) => {
                anchors.push(heading.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), ""));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn links_and_paths_resolve() {
    let (mut count, mut broken): (usize, Vec<String>) = Default::default();
    for page in pages() {
        for event in events(&page) {
            let (target, resolves) = match event {
                Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. })
                    if !link.contains("://") =>
                {
                    let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
                    let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
                    let resolves = file.exists() && (anchor.is_empty() || anchors(&file).contains(&anchor.into()));
                    (link, resolves)
                }
                Event::Code(code) if is_path_in_project(&code) => {
                    let resolves = workspace_root().join(&*code).exists();
                    (code, resolves)
                }
                _ => continue,
            };
            count += 1;
            broken.extend((!resolves).then(|| format!("{}: {target}", page.display())));
        }
    }
    assert!(count > 50 && broken.is_empty(), "of {count}, these lead nowhere:\n{}", broken.join("\n"));
}

fn is_path_in_project(code: &str) -> bool {
    let folders =
        ["capi/", "cli/", "coff/", "core/", "corpus/", "docs/", "dwarf/", "elf/", "jit/", "scripts/", "tests/"];
    folders.iter().any(|folder| code.starts_with(folder)) && !code.contains([' ', '*', '{'])
}

#[test]
fn every_option_is_documented() {
    for (command, page) in [
        ("compile", "commands"),
        ("run", "jit"),
        ("relink", "relinking"),
        ("check", "checking"),
        ("disasm", "checking"),
        ("explain", "explain"),
    ] {
        let read = |name: &str| fs::read_to_string(workspace_root().join(format!("docs/{name}.md"))).unwrap();
        let (help, text) = (objwright().args([command, "--help"]).succeeds(), read(page) + &read("commands"));
        let options: Vec<&str> = help.lines().map(str::trim_start).filter(|line| line.starts_with('-')).collect();
        assert!(options.len() > 2, "{help}");
        for line in options {
            let mut spellings =
                line.split([' ', ',']).filter(|word| !word.is_empty()).take_while(|it| it.starts_with('-'));
            let is_known = |name: &str| ["--help", "--version", "-"].contains(&name) || text.contains(name);
            assert!(spellings.any(is_known), "docs/{page}.md lacks `{command} {line}`");
        }
    }
}

/// The README's code blocks under one heading, each with its language.
fn readme_blocks(heading: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(workspace_root().join("README.md")).unwrap();
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let blocks = section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.map(|(language, code)| (language.to_owned(), code.to_owned())).collect()
}

#[test]
fn the_first_command_of_the_readme_runs_the_example() {
    let (_, command) = &readme_blocks("Try it")[0];
    let mut shell = Command::new("sh");
    shell.args(["-ec", command]).current_dir(workspace_root()).env("OBJWRIGHT", objwright().get_program());
    assert_eq!(shell.succeeds_quietly(), "primes: 2 3 5 7 11 13 17 19 23 29 31 37 41 43 47\n");
}

#[test]
fn the_commands_of_the_readme_do_what_it_shows() {
    run_readme_examples(Path::new(objwright().get_program()).parent().unwrap());
}

/// With the `objwright` that is in `binaries`, outside the checkout.
pub fn run_readme_examples(binaries: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let run =
        |script: &str| Command::new("sh").args(["-ec", script]).current_dir(&folder).env("PATH", &path).succeeds();
    for (language, code) in readme_blocks("Use it") {
        match language.as_str() {
            "llvm" => fs::write(folder.path().join("square.ll"), code).unwrap(),
            "console" => {
                let (commands, output): (Vec<&str>, Vec<&str>) = code.lines().partition(|line| line.starts_with("$ "));
                assert_eq!(run(&commands.join("\n").replace("$ ", "")).trim_end(), output.join("\n"));
            }
            _ => assert!(run(&code).contains("two machines in one link")),
        }
    }
    assert!(folder.path().join("libsquare.a").exists());

    let readme = fs::read_to_string(workspace_root().join("README.md")).unwrap();
    let command_for = |user: &str| readme.lines().find(|line| line.contains(user)).unwrap().split('`').nth(1).unwrap();
    let c = "echo 'int main(void) { return 0; }' > m.c; echo 'm: m.o' > Makefile";
    assert!(run(&format!("{c}; {}; ./m", command_for("A C or C++ project"))).contains("objwright cc"));
    let rust = "unset CARGO_TARGET_DIR; cargo new -q --vcs none new; cd new";
    let script = format!("{rust}; {}; target/objwright/release/new", command_for("A Rust project"));
    assert_eq!(run(&script), "Hello, world!\n");
}

#[test]
fn the_readme_names_the_rust_that_the_packages_ask_for() {
    let readme = fs::read_to_string(workspace_root().join("README.md")).unwrap();
    assert!(readme.contains(concat!("With Rust ", env!("CARGO_PKG_RUST_VERSION"), ",")));
}
