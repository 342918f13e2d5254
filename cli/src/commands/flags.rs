//! The options that every compiling command takes.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, FromArgMatches};
use objwright::{Abi, Allocator, CodeModel, FramePointer, OptLevel, Options, RelocationModel, Target};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct CompileFlags {
    /// 0 compiles fastest; 1 is the back end alone; 2 optimises first, as 3 does; s and z do so for size
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = one_of(LEVELS))]
    level: (OptLevel, bool),
    /// x86_64-linux-gnu or aarch64-linux-gnu [default: the module's, else the host's]
    #[arg(long, value_name = "TRIPLE", value_parser = Target::from_triple)]
    target: Option<Target>,
    /// The most threads to use [default: the free job slots under make or cargo, else one per core]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The register allocator [default: coloring, linear-scan at -O0]
    #[arg(long, value_name = "ALLOCATOR", value_parser = one_of(ALLOCATORS))]
    regalloc: Option<Allocator>,
    /// Let the allocator choose among only N registers of each class, at least 4
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(4..))]
    registers: Option<u8>,
    /// Which functions keep a frame pointer [default: those whose attributes ask]
    #[arg(long, value_name = "WHICH", value_parser = one_of(FRAME_POINTERS))]
    frame_pointer: Option<FramePointer>,
    /// Keep nothing below the stack pointer
    #[arg(long)]
    no_red_zone: bool,
    /// What the object can be linked into: a fixed-address executable, anything, or any executable
    #[arg(long, value_name = "MODEL", default_value = "pic", value_parser = one_of(RELOCATION_MODELS))]
    relocation_model: RelocationModel,
    /// How far apart code and static data may lie [default: the module's, else small]
    #[arg(long, value_name = "MODEL", value_parser = one_of(CODE_MODELS))]
    code_model: Option<CodeModel>,
    /// Whose C ABI to follow where LLVM departs from the platform's [default: platform; for `llc`, producer]
    #[arg(long, value_parser = one_of(ABIS))]
    pub abi: Option<Abi>,
    /// The processor, for functions that name none
    #[arg(long)]
    cpu: Option<String>,
    /// Processor features to add or remove, such as +popcnt,-bmi
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    features: Vec<String>,
    /// Give each function its own section
    #[arg(long)]
    function_sections: bool,
    /// Give each variable its own section
    #[arg(long)]
    data_sections: bool,
    /// Put variables that are zero in .data, not .bss
    #[arg(long)]
    no_bss: bool,
    /// List the symbols whose addresses matter, for the linker's --icf=safe
    #[arg(long)]
    addrsig: bool,
    /// Reach thread-local variables through __emutls_get_address
    #[arg(long)]
    emulated_tls: bool,
    /// Call this function in place of a trap instruction
    #[arg(long, value_name = "NAME")]
    trap_function: Option<String>,
    /// Trap at each `unreachable`
    #[arg(long)]
    trap_unreachable: bool,
    /// Look here too for the files of the assembler's .include and .incbin
    #[arg(short = 'I', value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
    /// Split the debug information, and record this name for the part that is not linked
    #[arg(long, value_name = "NAME")]
    split_dwarf_file: Option<PathBuf>,
    #[command(flatten)]
    pub side_files: SideFiles,
    /// Validate the IR after every pass, and prove every register allocation with the symbolic checker
    #[arg(long)]
    verify: bool,
    /// Print time per pass and allocation figures on standard error
    #[arg(long)]
    stats: bool,
}

/// What is written beside the object.
#[derive(clap::Args)]
pub struct SideFiles {
    /// Write that part here [default: keep it in the object, in sections that linkers leave out]
    #[arg(long, value_name = "FILE", requires = "split_dwarf_file")]
    pub split_dwarf_output: Option<PathBuf>,
    /// Write the size of each function's frame here
    #[arg(long, value_name = "FILE")]
    pub stack_usage_file: Option<PathBuf>,
}

/// A value's spellings, the documented one first.
pub type Choices<T> = &'static [(&'static [&'static str], T)];

/// Each with whether it is for size.
const LEVELS: Choices<(OptLevel, bool)> = &[
    (&["0"], (OptLevel::O0, false)),
    (&["1"], (OptLevel::O1, false)),
    (&["2", "3"], (OptLevel::O2, false)),
    (&["s", "z"], (OptLevel::O2, true)),
];
const ALLOCATORS: Choices<Allocator> = &[
    (&["coloring", "greedy", "basic", "pbqp"], Allocator::Coloring),
    (&["linear-scan", "fast"], Allocator::LinearScan),
];
const ABIS: Choices<Abi> = &[
    (&["platform"], Abi::Platform),
    (&["producer"], Abi::Producer),
    (&["llvm-17"], Abi::Llvm17),
    (&["llvm-19"], Abi::Llvm19),
    (&["llvm-21"], Abi::Llvm21),
];
const CODE_MODELS: Choices<CodeModel> = &[
    (&["tiny"], CodeModel::Tiny),
    (&["small", "default"], CodeModel::Small),
    (&["kernel"], CodeModel::Kernel),
    (&["medium"], CodeModel::Medium),
    (&["large"], CodeModel::Large),
];
const FRAME_POINTERS: Choices<FramePointer> =
    &[(&["all"], FramePointer::All), (&["non-leaf"], FramePointer::NonLeaf), (&["none"], FramePointer::None)];
const RELOCATION_MODELS: Choices<RelocationModel> =
    &[(&["static"], RelocationModel::Static), (&["pic"], RelocationModel::Pic), (&["pie"], RelocationModel::Pie)];

pub fn one_of<T: Copy + Send + Sync>(choices: Choices<T>) -> impl TypedValueParser<Value = T> {
    let values = choices.iter().map(|(names, _)| PossibleValue::new(names[0]).aliases(&names[1..]));
    PossibleValuesParser::new(values).map(move |name| {
        choices.iter().find(|(names, _)| names.contains(&name.as_str())).expect("clap has checked the name").1
    })
}

impl CompileFlags {
    /// Parses options that came from elsewhere than the command line. `source` names that place in messages.
    pub fn parse(source: &'static str, words: &[impl AsRef<OsStr>]) -> Result<CompileFlags, clap::Error> {
        let parser = CompileFlags::augment_args(clap::Command::new(source).no_binary_name(true));
        CompileFlags::from_arg_matches(&parser.try_get_matches_from(words.iter().map(AsRef::as_ref))?)
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        (options.level, options.for_size) = self.level;
        options.code_model = self.code_model;
        if let Some(target) = self.target {
            options.set_target(target);
        }
        options.threads = self.threads;
        options.allocator = self.regalloc;
        options.registers = self.registers;
        options.frame_pointer = self.frame_pointer;
        options.no_red_zone = self.no_red_zone;
        options.relocation_model = self.relocation_model;
        options.abi = self.abi.unwrap_or_default();
        options.cpu = self.cpu.clone().filter(|cpu| !cpu.is_empty());
        options.features = Some(self.features.join(",")).filter(|list| !list.is_empty());
        options.function_sections = self.function_sections;
        options.data_sections = self.data_sections;
        options.no_bss = self.no_bss;
        options.address_significance = self.addrsig;
        options.emulated_tls = self.emulated_tls;
        options.trap_function = self.trap_function.clone().filter(|name| !name.is_empty());
        options.trap_unreachable = self.trap_unreachable;
        options.stack_usage = self.side_files.stack_usage_file.is_some();
        options.split_dwarf_name = self.split_dwarf_file.clone();
        options.split_dwarf_in_object = self.side_files.split_dwarf_output.is_none();
        options.include_folders = self.include_folders.clone();
        options.verify = self.verify;
        options.time_passes = self.stats;
        options
    }
}
