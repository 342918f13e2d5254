//! What clang would ask of its own back end by flags, which never reach the IR.
//!
//! Each is honoured, refused, or among those that `docs/requests.md` lists as unable to change what a program does.

use std::ffi::OsString;

use super::plan::Step;

/// `clang -cc1`'s switches and ours.
const SWITCHES: &[(&str, &str)] = &[
    ("-faddrsig", "--addrsig"),
    ("-fdata-sections", "--data-sections"),
    ("-femulated-tls", "--emulated-tls"),
    ("-ffunction-sections", "--function-sections"),
    ("-fno-zero-initialized-in-bss", "--no-bss"),
];

/// The same for options that name a file.
const FILES: &[(&str, &str)] = &[
    ("-split-dwarf-file", "--split-dwarf-file="),
    ("-split-dwarf-output", "--split-dwarf-output="),
    ("-stack-usage-file", "--stack-usage-file="),
];

/// The beginnings of flags that we cannot honour.
const REFUSED: &str = "--gsframe -exception-model=seh -exception-model=sjlj -exception-model=wasm -fbasic-block-address-map \
    -fbasic-block-sections=all -fbasic-block-sections=labels -fbasic-block-sections=list -fcall-graph-section \
    -fembed-bitcode=all -fembed-bitcode=bitcode -fembed-bitcode=marker -fexperimental-call-graph-section \
    -fforce-dwarf-frame -fjmc -fno-use-init-array -fseparate-named-sections -fstack-size-section -mtls-size=32 \
    -mtls-size=48";

/// Those of them that ask for what we do on Windows anyway.
const USUAL_ON_WINDOWS: &str = "-exception-model=seh -fno-use-init-array";

/// The beginnings of `-mllvm` options for the passes that clang runs on the IR.
const FOR_CLANG: &str = "asan- attributor- crash-diagnostics-dir debug-info-correlate dfsan- disable-loop-idiom disable-vp enable-dfa- \
    enable-gvn enable-loop enable-matrix enable-name-compression enable-newgvn enable-npm enable-partial-inlining \
    enable-unroll enable-value-profiling extra-vectorizer force-vector gvn- hot-cold-split hwasan- import- inline \
    instcombine- instrprof- interleave- licm- loop- memprof- msan- no-pgo- pass-remarks pgo- polly prefer-predicate print- profile- \
    runtime-counter- sample-profile- sanitizer-coverage- scalable-vectorization simplifycfg- slp- sve-tail-folding \
    treat-scalable-fixed tsan- unroll- vectorize- vectorizer- vp-counters-";

/// The beginnings of `-mllvm` options that only tune the code, its listing, or the indexes of its debug information.
const TUNING: &str = "aarch64-enable-global-merge aarch64-neon-syntax align-all- emit-dwarf-unwind enable-machine-outliner \
    enable-misched enable-post-misched fast-isel generate-arange-section generate-type-units global-isel regalloc \
    x86-align-branch x86-asm-syntax x86-branches-within-32B-boundaries x86-cmov-converter x86-pad-max-prefix-size \
    x86-use-vzeroupper";

fn begins_any(word: &str, beginnings: &str) -> bool {
    beginnings.split(' ').any(|beginning| word.starts_with(beginning))
}

/// The step's requests, as options of `objwright compile`.
pub fn translate(step: &Step) -> Result<Vec<OsString>, String> {
    let refusal = |flag: &str| format!("clang's `{flag}` is not supported");
    let is_for_windows = step.value("-triple").is_some_and(|triple| triple.to_string_lossy().contains("-windows"));
    let is_refused = |word: &&str| begins_any(word, REFUSED) && !(is_for_windows && begins_any(word, USUAL_ON_WINDOWS));
    if let Some(flag) = step.0.iter().filter_map(|word| word.to_str()).find(is_refused) {
        return Err(refusal(flag));
    }
    if let Some(abi) = step.value("-target-abi").filter(|&abi| abi != "aapcs") {
        return Err(refusal(&format!("-mabi={}", abi.display())));
    }
    let model = match step.value("-mrelocation-model").is_some_and(|model| model == "static") {
        true => "--relocation-model=static",
        false if step.has("-pic-is-pie") => "--relocation-model=pie",
        false => "--relocation-model=pic",
    };
    let mut flags: Vec<OsString> = vec![model.into()];
    flags.extend(SWITCHES.iter().filter(|(theirs, _)| step.has(theirs)).map(|(_, ours)| ours.into()));
    // clang gives the processor to each function that it makes, but IR from a file may name none.
    if step.value("-x").is_some_and(|language| language == "ir") {
        for (theirs, ours) in [("-target-cpu", "--cpu="), ("-target-feature", "--features=")] {
            flags.extend(step.values(theirs).map(|value| OsString::from_iter([ours.as_ref(), value])));
        }
    }
    for folder in ["-I", "-iquote"].into_iter().flat_map(|name| step.values(name)) {
        flags.push(OsString::from_iter(["-I=".as_ref(), folder]));
    }
    for (theirs, ours) in FILES {
        flags.extend(step.value(theirs).map(|path| OsString::from_iter([ours.as_ref(), path])));
    }
    for option in step.values("-mllvm") {
        let option = option.to_string_lossy();
        match option.trim_start_matches('-') {
            "aarch64-fix-cortex-a53-835769=0" => {}
            "aarch64-fix-cortex-a53-835769" | "aarch64-fix-cortex-a53-835769=1" => {
                flags.push("--features=+fix-cortex-a53-835769".into())
            }
            "trap-unreachable" => flags.push("--trap-unreachable".into()),
            name if begins_any(name, FOR_CLANG) || begins_any(name, TUNING) => {}
            _ => return Err(refusal(&format!("-mllvm {option}"))),
        }
    }
    Ok(flags)
}
