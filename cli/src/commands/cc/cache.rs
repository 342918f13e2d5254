//! Makes preprocessed output say which clang made it.
//!
//! A compiler cache knows the compiler by our file alone, and would answer with an earlier clang's object.

use std::fs::{self, File};
use std::io::{self, Write};

use std::path::Path;
use std::time::UNIX_EPOCH;

/// ccache skips preprocessing when no file that an earlier run included has changed, so it would never see the mark.
/// It does not skip it once such a file holds this name, and under ccache we name our own file as one.
static DEFEATS_DIRECT_MODE: &str = " __TIME__ ";

/// Appends line markers, which no later step reads anything from, to `output` or else to standard output.
pub fn mark(clang: &Path, output: Option<&Path>) -> io::Result<()> {
    let program = fs::canonicalize(clang)?;
    let file = program.metadata()?;
    let mut marks = marker(&format!(
        "<{} {} {}>",
        program.display(),
        file.len(),
        file.modified()?.duration_since(UNIX_EPOCH).map_or(0, |age| age.as_secs())
    ));
    // ccache sets this for the compilers that it runs.
    if std::env::var_os("CCACHE_DISABLE").is_some() {
        std::hint::black_box(DEFEATS_DIRECT_MODE);
        marks += &marker(&std::env::current_exe()?.to_string_lossy());
    }
    match output.filter(|&path| path != "-") {
        Some(path) => File::options().append(true).open(path)?.write_all(marks.as_bytes()),
        None => io::stdout().write_all(marks.as_bytes()),
    }
}

fn marker(name: &str) -> String {
    format!("# 1 \"{}\"\n", name.replace(['"', '\\', '\n'], "?"))
}
