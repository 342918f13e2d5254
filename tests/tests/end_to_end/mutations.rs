//! Damages the file tests' IR, token by token, and compiles it: the outcome must be an object or an ordinary error.
//!
//! `MUTATIONS` sets how many are tried and `MUTATION_SEED` where they start.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use objwright::{Architecture, OptLevel, Options};
use objwright_tests::workspace_root;

const ODD_TOKENS: &str = "0|-1|255|4294967296|18446744073709551616|1.0e999|0x7FF8000000000000|undef|poison|null|\
    zeroinitializer|void|label|metadata|token|i1|i7|i128|i129|half|fp128|x86_fp80|ptr|\"\"|\"|\\|@|%|!|#9|!9|%99|...|\
    {}|<{ i8, i64 }>|[0 x i8]|<1 x i1>|<3 x i24>|<2 x ptr>|*|(|)|{|}|<|>|[|]|,|;|volatile|musttail|unreachable";

fn collect_modules(folder: &Path, modules: &mut Vec<String>) {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() {
            collect_modules(&path, modules);
        } else if path.extension().is_some_and(|extension| extension == "ll") {
            let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
            let code = |module: &str| {
                module.lines().filter(|line| !line.trim().starts_with(';')).collect::<Vec<_>>().join("\n")
            };
            modules.extend(text.split("\n; ---").map(|module| code(module.trim_start_matches('-'))));
        }
    }
}

fn tokens(text: &str) -> Vec<&str> {
    let is_word = |character: char| character.is_alphanumeric() || "%@!#._-$+".contains(character);
    let pieces = text.split_inclusive(|character| !is_word(character));
    let split =
        pieces.flat_map(|piece| <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(|last| !is_word(last)).len())));
    split.filter(|token| !token.is_empty()).collect()
}

/// A token of the same kind mostly gets past the parser, to the checks and passes behind it.
fn kind(token: &str) -> u8 {
    match token.as_bytes() {
        [b'i', b'0'..=b'9', ..] | b"ptr" | b"float" | b"double" => b'i',
        [b'a'..=b'z', ..] => b'a',
        [b'0'..=b'9' | b'-', ..] => b'0',
        bytes => bytes.first().copied().unwrap_or(0),
    }
}

fn mutate(text: &str, random: &mut Rng) -> String {
    let (mut tokens, odd): (_, Vec<&str>) = (tokens(text), ODD_TOKENS.split('|').collect());
    let words: Vec<usize> = (0..tokens.len()).filter(|&index| !tokens[index].trim().is_empty()).collect();
    for _ in 0..random.choice([1, 1, 1, 2, 4]).unwrap() {
        let Some(&at) = random.choice(&words) else { break };
        let old = tokens[at];
        let alike: Vec<&str> =
            words.iter().map(|&index| tokens[index]).filter(|token| kind(token) == kind(old)).collect();
        let new = match random.u32(..8) {
            0 => "",
            1 => tokens[words[random.usize(..words.len())]],
            2 | 3 => odd[random.usize(..odd.len())],
            _ => random.choice(alike).unwrap(),
        };
        // Changing every mention of a type or name keeps much of a module valid.
        let everywhere = random.u32(..4) == 0;
        for (index, token) in tokens.iter_mut().enumerate() {
            if index == at || everywhere && *token == old {
                *token = new;
            }
        }
    }
    tokens.concat()
}

#[test]
fn mutated_modules_never_crash() {
    let setting =
        |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().expect("a number"));
    let (first, count) = (setting("MUTATION_SEED", 0), setting("MUTATIONS", 5000));
    let mut modules: Vec<String> = Vec::new();
    collect_modules(&workspace_root().join("tests/files"), &mut modules);
    let (mut compiled, mut faults): (u64, Vec<String>) = (0, Vec::new());
    for seed in first..first + count {
        let mut random = Rng::with_seed(seed);
        let text = mutate(&modules[random.usize(..modules.len())], &mut random);
        let mut options = Options::default();
        options.target = random.choice([Architecture::X86_64, Architecture::AArch64]);
        (options.level, options.verify) = (random.choice([OptLevel::O0, OptLevel::O2]).unwrap(), true);
        let fault = match std::panic::catch_unwind(|| objwright::compile(text.as_bytes(), &options)) {
            Ok(Ok(_)) => {
                compiled += 1;
                continue;
            }
            Ok(Err(error)) if error.offset().is_some_and(|offset| offset > text.len()) => "a place past the end".into(),
            Ok(Err(error)) if !error.message().contains("internal error") => continue,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "a panic".into(),
        };
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mutation-{seed}.ll"));
        fs::write(&path, text).unwrap();
        faults.push(format!("{} {:?} {:?}: {fault}", path.display(), options.target.unwrap(), options.level));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(compiled * 20 > count, "only {compiled} of {count} got past the checks");
}
