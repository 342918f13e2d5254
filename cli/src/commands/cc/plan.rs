//! The commands that clang's driver makes of a command line, as `-###` prints them.
//!
//! Only there can we see what the line asks of a back end, whatever spelling, default or configuration file asked it.

use std::ffi::{OsStr, OsString};

use crate::{host, response_files};

/// One run of `clang -cc1`, the program included.
#[derive(Clone)]
pub struct Step(pub Vec<OsString>);

pub struct Plan {
    /// The last one generates the code. `-save-temps` puts others before it.
    pub steps: Vec<Step>,
    /// What the driver printed first: its version, and any warnings and errors.
    preamble: String,
}

impl Plan {
    pub fn parse(text: &[u8]) -> Plan {
        // Each command opens a line with a space and a quote. A quote within a word is escaped.
        let mut starts: Vec<usize> = memchr::memmem::find_iter(text, b"\n \"").collect();
        starts.push(text.len());
        let step = |span: &[usize]| {
            let line = &text[span[0]..span[1]];
            Step(response_files::split(&line[..memchr::memrchr(b'"', line).map_or(0, |quote| quote + 1)]))
        };
        let steps = starts.windows(2).map(step).filter(|step| step.0.get(1).is_some_and(|word| word == "-cc1"));
        Plan { steps: steps.collect(), preamble: String::from_utf8_lossy(&text[..starts[0]]).into_owned() }
    }

    pub fn messages(&self) -> impl Iterator<Item = &str> {
        self.preamble.lines().filter(|line| ["warning: ", "error: ", "note: "].iter().any(|kind| line.contains(kind)))
    }

    pub fn clang_version(&self) -> Option<u32> {
        self.preamble.split_once("clang version ")?.1.split('.').next()?.parse().ok()
    }
}

impl Step {
    /// The value of each `name`, which follows it as the next word or after `=`.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a OsStr> {
        self.0.windows(2).filter_map(move |pair| match pair[0].as_encoded_bytes().strip_prefix(name.as_bytes())? {
            [] => Some(&*pair[1]),
            [b'=', value @ ..] => Some(host::os_str(value)),
            _ => None,
        })
    }

    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a OsStr> {
        self.values(name).last()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|word| word == name)
    }

    /// The same step, but that it stops at the IR and prints it.
    pub fn printing_ir(&self) -> Step {
        let words = self.0.iter().filter(|word| *word != "-emit-obj" && *word != "-S").cloned();
        Step(words.chain(["-emit-llvm", "-o", "-"].map(OsString::from)).collect())
    }
}
