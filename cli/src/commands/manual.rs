//! `objwright completions` and `objwright man`: the command line's own definition, in other forms.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Command, Outcome};

pub fn print_completions(shell: Shell) -> Outcome {
    let mut script: Vec<u8> = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "objwright", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for all the commands, so that a single file installs the manual.
pub fn print_page() -> Outcome {
    let mut root = Command::command().disable_help_subcommand(true);
    root.build();
    let mut page: Vec<u8> = Vec::new();
    let man = Man::new(root.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_extra_section(&mut page)?;
    for command in root.get_subcommands() {
        let man = Man::new(command.clone());
        let mut sections: Vec<u8> = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        man.render_extra_section(&mut sections)?;
        let subsections = String::from_utf8(sections)?.replace(".SH EXTRA\n", ".PP\n").replace("\n.SH ", "\n.SS ");
        write!(page, ".SH \"OBJWRIGHT {}\"\n{subsections}", command.get_name().to_uppercase())?;
    }
    io::stdout().write_all(String::from_utf8(page)?.replace(".SH EXTRA\n", ".PP\n").as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
