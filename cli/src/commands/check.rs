//! `objwright check`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use objwright::check::{Checker, Kind, Report, Severity};
use serde_json::json;

use super::Outcome;
use crate::files;

const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  objwright check main.o libutil.a\n\nThe exit status is 1 if there is an error, and 0 if there are only warnings and notes."
)]
pub struct Arguments {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Check each file by itself, and not as inputs of one link
    #[arg(long)]
    separately: bool,
    /// Exit with status 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Leave out findings of this kind, named as in the brackets that end each finding
    #[arg(long, value_name = "KIND", value_delimiter = ',', hide_possible_values = true, value_parser = kind_parser())]
    allow: Vec<Kind>,
    /// ELF or COFF objects and archives, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

fn kind_parser() -> impl TypedValueParser<Value = Kind> {
    let names = PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.name()));
    names.try_map(|name| Kind::ALL.iter().copied().find(|kind| kind.name() == name).ok_or("no such kind"))
}

pub fn run(arguments: Arguments) -> Outcome {
    let mut total = Report::default();
    for link in arguments.files.chunks(if arguments.separately { 1 } else { usize::MAX }) {
        let mut checker = Checker::new();
        for path in link {
            checker.add(&path.to_string_lossy(), &files::read(path)?);
        }
        let report = checker.finish();
        total.findings.extend(report.findings.into_iter().filter(|finding| !arguments.allow.contains(&finding.kind)));
        total.objects += report.objects;
        total.functions += report.functions;
        total.followed += report.followed;
    }
    files::check_unchanged()?;
    let mut output = BufWriter::new(io::stdout().lock());
    let write = if arguments.json { write_json } else { write_text };
    write(&total, &mut output)?;
    output.flush()?;
    let has_failed = total.count(Severity::Error) > 0 || (arguments.strict && total.count(Severity::Warning) > 0);
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn write_text(report: &Report, output: &mut dyn Write) -> io::Result<()> {
    for finding in &report.findings {
        writeln!(output, "{finding}")?;
    }
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (errors, warnings) =
        (counted(report.count(Severity::Error), "error"), counted(report.count(Severity::Warning), "warning"));
    write!(output, "{}: {errors}, {warnings}", counted(report.objects, "object"))?;
    // Rounded down, so that 100% means all.
    if let Some(share) = (report.followed * 1000).checked_div(report.functions) {
        write!(
            output,
            "; followed {} of {} ({}.{}%)",
            report.followed,
            counted(report.functions, "function"),
            share / 10,
            share % 10
        )?;
    }
    writeln!(output)
}

fn write_json(report: &Report, output: &mut dyn Write) -> io::Result<()> {
    let findings = report.findings.iter().map(|finding| {
        json!({
            "kind": finding.kind.name(),
            "severity": finding.kind.severity().to_string(),
            "file": finding.file,
            "symbol": finding.symbol,
            "section": finding.section,
            "offset": finding.offset,
            "cause": finding.cause,
            "cure": finding.kind.cure(),
        })
    });
    let document = json!({
        "version": JSON_VERSION,
        "objects": report.objects,
        "functions": report.functions,
        "followed": report.followed,
        "errors": report.count(Severity::Error),
        "warnings": report.count(Severity::Warning),
        "findings": Vec::from_iter(findings),
    });
    writeln!(output, "{document:#}")
}
