//! Files that other compilers make for us, kept between runs. Nothing that objwright writes is ever cached.

use std::collections::HashMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use crate::{Run, workspace_root};

/// The file `name`, which `make` writes to the path it is given unless a file made under the same `key` exists.
pub fn cached(name: &str, key: impl Hash, make: impl FnOnce(&Path)) -> PathBuf {
    static MADE: LazyLock<Mutex<HashMap<PathBuf, Arc<OnceLock<()>>>>> = LazyLock::new(Mutex::default);
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let folder = workspace_root().join(format!("target/test-cache/{name}-{:016x}", hasher.finish()));
    let path = folder.join(name);
    let made = MADE.lock().unwrap().entry(path.clone()).or_default().clone();
    made.get_or_init(|| {
        if !path.exists() {
            fs::create_dir_all(&folder).unwrap();
            let scratch = tempfile::tempdir_in(&folder).unwrap();
            make(&scratch.path().join(name));
            fs::rename(scratch.path().join(name), &path).unwrap();
        }
    });
    path
}

/// Stands for a cached file in the key of one that is made from it.
pub fn identity(cached_file: &Path) -> String {
    cached_file.parent().and_then(Path::file_name).unwrap().display().to_string()
}

/// The first line of a tool's `--version`, for cache keys and reports.
pub fn version(tool: &Command) -> String {
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, String>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let ask = || Command::new(tool.get_program()).arg("--version").succeeds().lines().next().unwrap_or("").to_owned();
    known.entry(tool.get_program().into()).or_insert_with(ask).clone()
}

/// What `compiler` makes of the source `text`, saved as `source_name`; the result is called `name`.
pub fn cached_compile(name: &str, mut compiler: Command, source_name: &str, text: &str) -> PathBuf {
    cached(name, (version(&compiler), format!("{compiler:?}"), source_name, text), |output| {
        let folder = output.parent().unwrap();
        fs::write(folder.join(source_name), text).unwrap();
        compiler.current_dir(folder).arg(source_name).arg("-o").arg(output).succeeds();
    })
}
