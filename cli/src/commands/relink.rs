//! `objwright relink`: merge, hide, rename, trim and patch objects.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use objwright::relink::{Input, Options, Relinker};

use super::{Command, Outcome, usage_error};
use crate::diagnostics::{self, Severity};
use crate::{files, host, response_files};

const EXAMPLES: &str = "\
Examples:
  Ship a library that exports only its interface, without its dead code:
    objwright relink -o libwidget.a --keep 'widget_*' --gc-sections widget.o libhelpers.a

  Let a second version of a library live in the same program:
    objwright relink -o libz_v2.a --prefix v2_ --whole-archive libz.a";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Arguments {
    /// Where to write the result; a name that ends in `.a` gives an indexed archive
    #[arg(short, long, value_name = "OUT.o|OUT.a", default_value = "relinked.o")]
    output: PathBuf,

    /// Pull these symbols from archives, and make every other definition local
    #[arg(long, value_name = "GLOB")]
    keep: Vec<String>,

    /// Make hidden definitions local
    #[arg(long)]
    localize_hidden: bool,

    /// Put P before every global name that the inputs define
    #[arg(long, value_name = "P")]
    prefix: Option<String>,

    /// Rename a global symbol, in definitions and references
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_rename)]
    rename: Vec<(String, String)>,

    /// Drop the sections that no global symbol, constructor or retained section reaches
    #[arg(long)]
    gc_sections: bool,

    /// Take every member of every archive
    #[arg(long)]
    whole_archive: bool,

    /// Use this object's definitions in place of the inputs'
    #[arg(long, value_name = "PATCH.o")]
    replace: Vec<PathBuf>,

    /// Only warn where a patch cannot reach every use of what it replaces
    #[arg(long)]
    allow_old_copies: bool,
    /// Write where each section came from, what was dropped, and why the rest was kept
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,

    /// Objects, archives, Rust libraries, and @files of further arguments
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

fn parse_rename(text: &str) -> Result<(String, String), &'static str> {
    let names = text.split_once('=').filter(|(old, new)| !old.is_empty() && !new.is_empty());
    names.map(|(old, new)| (old.into(), new.into())).ok_or("expected OLD=NEW")
}

pub fn run(mut arguments: Arguments) -> Outcome {
    host::prefer_small_pages();
    if arguments.inputs.iter().any(|input| input.as_os_str().as_encoded_bytes().starts_with(b"@")) {
        // A response file may hold options, so the whole line is read again.
        if let Command::Relink(expanded) = Command::parse_from(response_files::expand(std::env::args_os().collect())?) {
            arguments = expanded;
        }
    }

    if let Some(map) = &arguments.map {
        if *map == arguments.output || files::would_replace(map, &arguments.output) {
            return Err(usage_error("--map and --output name the same file"));
        }
        arguments.inputs.iter().chain(&arguments.replace).try_for_each(|input| files::refuse_overwrite(input, map))?;
    }

    let mut options = Options::default();
    options.keep = arguments.keep;
    options.localize_hidden = arguments.localize_hidden;
    options.prefix = arguments.prefix.unwrap_or_default();
    options.rename = arguments.rename;
    options.gc_sections = arguments.gc_sections;
    options.whole_archive = arguments.whole_archive;
    options.allow_old_copies = arguments.allow_old_copies;
    let is_trimming = !options.keep.is_empty();
    let mut relinker = Relinker::new(options);
    for path in &arguments.inputs {
        relinker.add(input(path)?);
    }
    for path in &arguments.replace {
        relinker.add_patch(input(path)?);
    }

    let output = relinker.run()?;
    // An archive gives only the members that are needed, and replacing it would lose the others for good.
    let replaced = arguments
        .inputs
        .iter()
        .chain(&arguments.replace)
        .filter(|input| files::would_replace(&arguments.output, input));
    if let Some(member) = replaced.flat_map(|input| output.members_left_out(input)).next().filter(|_| !is_trimming) {
        let advice = "write to another file, keep every object with --whole-archive, or say what to keep with --keep";
        return Err(format!("the output would overwrite an archive and lose {member}; {advice}").into());
    }
    output.warnings().for_each(|warning| diagnostics::print(Severity::Warning, warning));
    let is_archive = arguments.output.extension().is_some_and(|extension| extension == "a");
    files::write(&arguments.output, |out| {
        if is_archive { output.write_archive(out) } else { output.write_object(out) }?;
        // Before the result takes its name, so that a map that cannot be written leaves no output.
        let write_map = |path| files::write(path, |out| output.write_map(out));
        arguments.map.as_deref().map_or(Ok(()), write_map).map_err(std::io::Error::other)
    })?;
    Ok(ExitCode::SUCCESS)
}

fn input(path: &Path) -> Result<Input, String> {
    let input = Input::new(path, files::read(path)?);
    input.member_files().iter().for_each(|member| files::protect(member));
    Ok(input)
}
