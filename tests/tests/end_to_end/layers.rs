//! The core's imports point one way, and its shared passes name no target.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use objwright_tests::workspace_root;

/// Each may import those before it. What is not listed lies beside the first.
const LAYERS: [&str; 7] = ["ir", "input", "optimize", "image", "codegen", "target", "driver"];

struct Source {
    /// Its module's path within the crate.
    module: Vec<String>,
    /// Without comments and tests.
    code: String,
}

fn gather(folder: &Path, module: &[String], sources: &mut Vec<Source>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let inner = if name == "mod" { module.to_vec() } else { [module, std::slice::from_ref(&name)].concat() };
        if name == "tests" || name == "lib" {
            continue;
        } else if path.is_dir() {
            gather(&path, &inner, sources);
        } else if path.extension() == Some("rs".as_ref()) {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            sources.push(Source {
                module: inner,
                code: lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"),
            });
        }
    }
}

fn sources() -> Vec<Source> {
    let mut sources = Vec::new();
    gather(&workspace_root().join("core/src"), &[], &mut sources);
    assert!(sources.len() > 200);
    sources
}

impl Source {
    /// The paths that start with `crate` or `super`, from the crate's root. A list in braces gives one for each item.
    fn imports(&self) -> Vec<Vec<String>> {
        let is_in_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
        let starts = ["crate::", "super::"].into_iter().flat_map(|root| self.code.match_indices(root));
        let mut imports = Vec::new();
        for (start, _) in starts.filter(|&(start, _)| !self.code[..start].ends_with(is_in_path)) {
            let rest = &self.code[start..];
            let (written, after) = rest.split_at(rest.find(|letter| !is_in_path(letter)).unwrap_or(rest.len()));
            let items = after.strip_prefix('{').map_or("", |list| list.split('}').next().unwrap());
            for item in items.split(',') {
                let mut path = self.module.clone();
                for part in format!("{written}{}", item.trim()).split("::") {
                    match part {
                        "crate" => path.clear(),
                        "super" => _ = path.pop(),
                        name => path.push(name.into()),
                    }
                }
                imports.push(path);
            }
        }
        imports
    }
}

#[test]
fn layers_import_only_those_before_them() {
    let rank = |path: &[String]| LAYERS.iter().position(|layer| *layer == path[0]);
    let mut faults = Vec::new();
    for source in sources() {
        let upward = source.imports().into_iter().filter(|import| rank(import) > rank(&source.module));
        faults.extend(upward.map(|import| format!("{} imports {}", source.module.join("::"), import.join("::"))));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_modules_of_a_layer_form_no_circle() {
    let sources = sources();
    let mut imports: BTreeMap<&[String], BTreeSet<Vec<String>>> = BTreeMap::new();
    for source in sources.iter().filter(|source| source.module.len() >= 2) {
        let own = &source.module[..2];
        let others = source.imports().into_iter().filter_map(|import| Some(import.get(..2)?.to_vec()));
        imports.entry(own).or_default().extend(others.filter(|other| other[0] == own[0] && other != own));
    }
    // What imports nothing that is left, or is imported by nothing that is left, is in no circle.
    loop {
        let before = imports.clone();
        imports.retain(|module, used| {
            used.iter().any(|it| before.contains_key(&it[..])) && before.values().any(|others| others.contains(*module))
        });
        if imports.len() == before.len() {
            break;
        }
    }
    assert!(imports.is_empty(), "these import each other: {:?}", imports.keys());
}

#[test]
fn shared_passes_name_no_architecture_or_platform() {
    const NAMES: [&str; 7] =
        ["Architecture", "Platform::", ".architecture", "target.platform", "X86_64", "AArch64", "iced_x86"];
    let mut faults = Vec::new();
    for source in sources().iter().filter(|source| ["optimize", "codegen"].contains(&&*source.module[0])) {
        let named = NAMES.iter().filter(|name| source.code.contains(**name));
        faults.extend(named.map(|name| format!("{} has `{name}`", source.module.join("::"))));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
