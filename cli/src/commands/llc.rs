//! `objwright llc`: `compile` under the flags that build systems give llc.

use std::ffi::OsString;
use std::path::PathBuf;

use objwright::{Abi, Architecture, Emit, OptLevel};

use super::flags::CompileFlags;
use super::{Outcome, compile};
use crate::host;

/// llc's own default is assembly, so a command line that relies on it must not get an object. GHC's ends in the last.
const ASSEMBLY_ENDINGS: &[&str] = &["s", "S", "asm", "lm_s"];

#[derive(clap::Args)]
#[command(after_help = "\
Any option may start with one dash or two. -mtriple, -mcpu and -mattr mean --target, --cpu and --features.

Example:
  objwright llc -O2 -filetype=obj -relocation-model=pic -mtriple=aarch64-linux-gnu primes.ll -o primes.o")]
pub struct Arguments {
    /// LLVM IR as text or bitcode, or - for standard input
    #[arg(value_name = "IN.ll|IN.bc", default_value = "-")]
    input: PathBuf,
    /// The file to write, or - for standard output [default: IN.o or IN.s]
    #[arg(short, value_name = "OUT.o")]
    output: Option<PathBuf>,
    /// obj, asm, or null to write nothing [default: asm if OUT ends in .s, and else obj]
    #[arg(long, value_name = "TYPE", value_parser = file_type)]
    filetype: Option<FileType>,
    /// Assembly is written in AT&T syntax only
    #[arg(long, value_name = "SYNTAX", value_parser = ["att", "intel"], hide = true)]
    x86_asm_syntax: Option<String>,
    /// x86-64 or aarch64, in place of a triple
    #[arg(long, value_name = "ARCH", value_parser = |name: &str| Architecture::from_triple(&name.replace('-', "_")))]
    march: Option<Architecture>,
    /// Run objwright's optimiser first, at any level but 0
    #[arg(long)]
    optimize: bool,
    #[command(flatten)]
    flags: CompileFlags,
}

#[derive(Clone, Copy, PartialEq)]
enum FileType {
    Object,
    Assembly,
    Null,
}

fn file_type(name: &str) -> Result<FileType, &'static str> {
    match name {
        "obj" => Ok(FileType::Object),
        "null" => Ok(FileType::Null),
        "asm" => Ok(FileType::Assembly),
        _ => Err("the file types are obj, asm and null"),
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { input, mut output, filetype, x86_asm_syntax, march, optimize, flags } = arguments;
    let ending = output.as_ref().and_then(|path| path.extension()?.to_str());
    let is_assembly =
        filetype.map_or(ending.is_some_and(|it| ASSEMBLY_ENDINGS.contains(&it)), |it| it == FileType::Assembly);
    if is_assembly && x86_asm_syntax.is_some_and(|syntax| syntax == "intel") {
        return Err(super::usage_error("objwright writes assembly in AT&T syntax only"));
    }
    if filetype == Some(FileType::Null) {
        output = Some(host::NULL_DEVICE.into());
    }
    let mut options = flags.options();
    options.target = options.target.or(march);
    if is_assembly {
        options.emit = Emit::Assembly;
    }
    if options.level != OptLevel::O0 {
        options.level = if optimize { OptLevel::O2 } else { OptLevel::O1 };
    }
    // It stands in for llc, so its objects must link with those of the llc that the IR was meant for.
    options.abi = flags.abi.unwrap_or(Abi::Producer);
    compile::compile_file(&input, output, options, &flags.side_files)
}

/// llc's names for our options.
const RENAMED: &[(&str, &str)] = &[
    ("mtriple", "target"),
    ("mcpu", "cpu"),
    ("mattr", "features"),
    ("disable-red-zone", "no-red-zone"),
    ("noredzone", "no-red-zone"),
    ("nozero-initialized-in-bss", "no-bss"),
    ("time-passes", "stats"),
    ("trap-func", "trap-function"),
    ("verify-machineinstrs", "verify"),
    ("verify-regalloc", "verify"),
];

/// Options that llc also takes as `-flag=true` or `-flag=0`.
const SWITCHES: &[&str] = &[
    "addrsig",
    "data-sections",
    "emulated-tls",
    "function-sections",
    "no-bss",
    "no-red-zone",
    "stats",
    "trap-unreachable",
    "verify",
];

/// Switches that only tune the code or permit an optimisation, and so cannot change what a program does.
const IGNORED_SWITCHES: &[&str] = &[
    "asm-verbose",
    "disable-verify",
    "enable-machine-outliner",
    "enable-no-infs-fp-math",
    "enable-no-nans-fp-math",
    "enable-no-signed-zeros-fp-math",
    "enable-no-trapping-fp-math",
    "enable-tbaa",
    "enable-tlsdesc",
    "enable-unsafe-fp-math",
    "fast-isel",
    "global-isel",
    "opaque-pointers",
    "relax-elf-relocations",
    "split-machine-functions",
    "unique-section-names",
    "x86-branches-within-32B-boundaries",
    "x86-relax-relocations",
];

/// Options with the values that ask for what we do anyway. Any other value is left for the parser to refuse.
const IGNORED_VALUES: &[(&str, &[&str])] = &[
    ("debugger-tune", &["gdb", "lldb"]),
    ("exception-model", &["default", "dwarf"]),
    ("float-abi", &["default", "hard"]),
    ("fp-contract", &["fast", "on"]),
    ("regalloc", &["default"]),
    ("thread-model", &["posix", "single"]),
    ("x", &["ir"]),
];

/// Rewrites llc's command line in the spellings that clap parses.
pub fn respell(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = arguments.peekable();
    let mut respelled: Vec<OsString> = Vec::new();
    while let Some(argument) = arguments.next() {
        if argument == "--" {
            respelled.extend([argument].into_iter().chain(arguments));
            break;
        }
        let option = argument.to_str().and_then(|text| text.strip_prefix("--").or(text.strip_prefix('-')));
        let Some(option) = option.filter(|option| !option.is_empty()) else {
            respelled.push(argument);
            continue;
        };
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let name = RENAMED.iter().find(|(theirs, _)| *theirs == name).map_or(name, |(_, ours)| ours);
        if let Some((_, harmless)) = IGNORED_VALUES.iter().find(|(ignored, _)| *ignored == name) {
            let is_harmless = |next: &OsString| harmless.iter().any(|value| next == value);
            if value.map_or_else(|| arguments.next_if(is_harmless).is_some(), |value| harmless.contains(&value)) {
                continue;
            }
        }
        let is_off = matches!(value, Some("0" | "false" | "False" | "FALSE"));
        let is_short =
            name.len() == 1 || name.starts_with(['O', 'I']) || name.trim_end_matches(char::is_numeric) == "j";
        match value {
            _ if IGNORED_SWITCHES.contains(&name) => {}
            _ if name == "aarch64-fix-cortex-a53-835769" => {
                respelled.push(format!("--features={}fix-cortex-a53-835769", if is_off { '-' } else { '+' }).into())
            }
            _ if SWITCHES.contains(&name) => respelled.extend((!is_off).then(|| format!("--{name}").into())),
            _ if is_short => respelled.push(format!("-{option}").into()),
            Some(value) => respelled.push(format!("--{name}={value}").into()),
            // A list of features may itself start with a dash.
            None if name == "features" => respelled.extend(["--features".into()].into_iter().chain(arguments.next())),
            None => respelled.push(format!("--{name}").into()),
        }
    }
    respelled
}
