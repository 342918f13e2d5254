//! Reads as much of a gcc command line as decides who does what. clang gets the rest as it stands.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::host;

/// The last step that the command asks for. An earlier step wins over a later one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// Something that needs no code generator: preprocessing, checking, a question about the compiler.
    FrontEndOnly,
    Assembly,
    Objects,
    #[default]
    Link,
}

pub enum Word {
    Option(OsString),
    Input(Input),
}

pub struct Input {
    pub path: PathBuf,
    /// The `-x` in force, unless it is `none`.
    pub language: Option<OsString>,
}

#[derive(Default)]
pub struct CommandLine {
    /// In their order, which matters to the linker, and without `-c`, `-S`, `-x` and `-o`.
    pub words: Vec<Word>,
    pub goal: Goal,
    pub output: Option<PathBuf>,
    /// The level and what `-Wobjwright,` passes, as options of `objwright compile`.
    pub back_end_flags: Vec<OsString>,
    pub asks_for_lto: bool,
    pub optimizes: bool,
    pub forbids_fallback: bool,
    writes_dependencies: bool,
    names_dependency_file: bool,
    names_dependency_target: bool,
}

/// Options whose value is the next word, which therefore is no input.
const WITH_SEPARATE_VALUE: &str = "-A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -Tbss -Tdata -Ttext -U -Xanalyzer -Xassembler \
    -Xclang -Xlinker -Xpreprocessor -arch -aux-info -cxx-isystem -dependency-file -dumpbase -dumpdir -e \
    -fdebug-compilation-dir -idirafter -imacros -imultilib -include -include-pch -iprefix -iquote -isysroot -isystem \
    -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l -mllvm -resource-dir -rpath -specs \
    -target -u -working-directory -z --config --define-macro --for-linker --imacros --include --include-directory \
    --library-directory --param --prefix --rtlib --serialize-diagnostics --std --stdlib --sysroot --undefine-macro";

/// Passes options on to `objwright compile`, as `-Wl,` does to the linker.
const BACK_END_PREFIX: &str = "-Wobjwright,";

impl CommandLine {
    /// Also returns the arguments less those that are ours alone, for when clang can do the whole job.
    pub fn parse(arguments: Vec<OsString>) -> Result<(CommandLine, Vec<OsString>), String> {
        let is_ours = |word: &OsString| word.as_encoded_bytes().starts_with(BACK_END_PREFIX.as_bytes());
        let (ours, mut for_clang): (Vec<OsString>, Vec<OsString>) = arguments.into_iter().partition(is_ours);

        let forbids_fallback = for_clang.extract_if(.., |word| word == crate::fallback::FLAG).count() > 0;
        let mut line = CommandLine { forbids_fallback, ..CommandLine::default() };
        let mut language: Option<OsString> = None;
        let mut options_ended = false;
        let mut words = for_clang.iter();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            let mut value_after = |option: &str| match &word.as_encoded_bytes()[option.len()..] {
                [] => words.next().cloned().ok_or(format!("{option} needs a value")),
                joined => Ok(host::os_str(joined).to_owned()),
            };
            match &*text {
                _ if options_ended || text == "-" || !text.starts_with('-') => {
                    line.words.push(Word::Input(Input { path: word.into(), language: language.clone() }))
                }
                "--" => options_ended = true,
                "-c" | "--compile" => line.goal = line.goal.min(Goal::Objects),
                "-S" | "--assemble" => line.goal = line.goal.min(Goal::Assembly),
                "--output" => line.output = Some(value_after("--output")?.into()),
                _ if text.starts_with("--output=") => line.output = Some(value_after("--output=")?.into()),
                _ if text.starts_with("-o") => line.output = Some(value_after("-o")?.into()),
                _ if text.starts_with("-x") => language = Some(value_after("-x")?).filter(|name| name != "none"),
                _ if text == "-flto" || text.starts_with("-flto=") => line.asks_for_lto = true,
                option => {
                    line.note(option);
                    line.words.push(Word::Option(word.clone()));
                    if WITH_SEPARATE_VALUE.split(' ').any(|name| name == option) {
                        line.words.push(Word::Option(value_after(option)?));
                    }
                }
            }
        }
        for word in ours {
            let flags = word.to_string_lossy()[BACK_END_PREFIX.len()..].to_owned();
            line.back_end_flags.extend(flags.split(',').map(OsString::from));
        }
        Ok((line, for_clang))
    }

    /// Takes note of an option that clang also gets.
    fn note(&mut self, option: &str) {
        match option {
            "-E" | "-M" | "-MM" | "-###" | "-emit-ast" | "-emit-llvm" | "-fsyntax-only" | "--analyze" | "--help"
            | "--precompile" | "--preprocess" | "--version" | "-dumpmachine" | "-dumpversion" => {
                self.goal = Goal::FrontEndOnly
            }
            _ if option.trim_start_matches('-').starts_with("print-") => self.goal = Goal::FrontEndOnly,
            "-MD" | "-MMD" => self.writes_dependencies = true,
            _ if option.starts_with("-MF") => self.names_dependency_file = true,
            _ if option.starts_with("-MT") || option.starts_with("-MQ") => self.names_dependency_target = true,
            _ if option.starts_with("-Wp,-MD,") || option.starts_with("-Wp,-MMD,") => {
                (self.writes_dependencies, self.names_dependency_file) = (true, true)
            }
            _ if option.starts_with("-O") => self.optimizes = option != "-O0",
            _ => {}
        }
    }

    pub fn options(&self) -> impl Iterator<Item = &OsString> {
        self.words.iter().filter_map(|word| if let Word::Option(option) = word { Some(option) } else { None })
    }

    /// Whether the result is preprocessed source with line markers.
    pub fn preprocesses(&self) -> bool {
        let has_any = |names: &[&str]| self.options().any(|option| names.iter().any(|name| option == name));
        has_any(&["-E", "--preprocess"])
            && !has_any(&["-P", "-Wp,-P", "--no-line-commands", "-dM", "-M", "-MM", "-###", "--version", "--help"])
    }

    /// The files that `-MF` names.
    pub fn dependency_files(&self) -> impl Iterator<Item = &Path> {
        let next = self.options().skip(1).map(Some).chain([None]);
        self.options().zip(next).filter_map(|(option, next)| match option.as_encoded_bytes().strip_prefix(b"-MF")? {
            [] => next.map(Path::new),
            joined => Some(Path::new(host::os_str(joined))),
        })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.words.iter().filter_map(|word| if let Word::Input(input) = word { Some(input) } else { None })
    }

    /// The file that the user knows the result by: `-o`'s, else the input's name in the current folder.
    pub fn result_of(&self, input: &Input) -> PathBuf {
        let name = Path::new(input.path.file_name().unwrap_or_default());
        self.output.clone().unwrap_or_else(|| name.with_extension(if self.goal == Goal::Assembly { "s" } else { "o" }))
    }

    /// clang would name the dependency file and its target after the IR that it writes, so it is told both.
    pub fn dependency_options(&self, input: &Input) -> Vec<OsString> {
        let mut options: Vec<OsString> = Vec::new();
        if self.writes_dependencies && !self.names_dependency_file {
            options.extend(["-MF".into(), self.result_of(input).with_extension("d").into()]);
        }
        if self.writes_dependencies && !self.names_dependency_target {
            options.extend(["-MQ".into(), self.result_of(input).into()]);
        }
        options
    }
}

impl Input {
    /// Whether making an object of it takes a code generator. Assembly, headers and the linker's inputs do not.
    pub fn is_source(&self) -> bool {
        const EXTENSIONS: &str = "c i C cc CC cp cpp CPP cxx CXX c++ C++ ii cppm ccm cxxm c++m pcm m mi mm M mii ll bc";
        match self.language.as_deref().map(OsStr::to_string_lossy) {
            Some(language) => !language.starts_with("assembler") && !language.contains("-header"),
            None => EXTENSIONS.split(' ').any(|extension| self.path.extension() == Some(extension.as_ref())),
        }
    }

    /// The input as clang's arguments, whatever `-x` came before.
    pub fn arguments(&self) -> [OsString; 3] {
        let looks_like_option =
            self.path.as_os_str().len() > 1 && self.path.as_os_str().as_encoded_bytes().starts_with(b"-");
        let path = if looks_like_option { Path::new(".").join(&self.path) } else { self.path.clone() };
        ["-x".into(), self.language.clone().unwrap_or("none".into()), path.into()]
    }
}
