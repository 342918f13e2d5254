//! Compiles a module, which may fail in any way but an internal error.
//!
//! Such a fault is written to `faults` and the run goes on, so that one run finds many. Each place in the source keeps
//! the shortest module that reached it.

use std::fs;
use std::panic::{catch_unwind, set_hook};
use std::sync::Mutex;

use objwright::{Architecture, Emit, ErrorKind, OptLevel, Options};

static LATEST_PANIC: Mutex<Option<String>> = Mutex::new(None);

pub fn watch_panics() {
    set_hook(Box::new(|panic| *LATEST_PANIC.lock().unwrap() = panic.location().map(ToString::to_string)));
}

pub fn try_module(module: &[u8]) {
    // Each of these is tried only if the one before took the module, since most fail in the reader.
    let later = [Emit::Object, Emit::Object, Emit::Assembly, Emit::Ir][module.len() / 2 % 4];
    for (level, emit) in [(OptLevel::O0, Emit::Object), (OptLevel::O2, later)] {
        let mut options = Options::default();
        (options.level, options.emit, options.verify, options.threads) = (level, emit, true, 1.try_into().ok());
        if !module.starts_with(b"BC") && !module.windows(6).any(|word| word == b"triple") {
            options.target = Some([Architecture::X86_64, Architecture::AArch64][module.len() % 2]);
        }
        let fault = match catch_unwind(|| objwright::compile(module, &options)) {
            Ok(Ok(_)) => continue,
            Ok(Err(error)) if error.kind() == ErrorKind::Internal => error.to_string(),
            Ok(Err(error)) if error.offset().is_some_and(|it| it > module.len()) => "a place past the end".into(),
            Ok(Err(_)) => return,
            Err(_) => "a panic that reaches the caller".into(),
        };
        return keep(module, &fault, &options);
    }
}

fn keep(module: &[u8], fault: &str, options: &Options) {
    // Without a panic to say where it arose, a fault is known by its last words.
    let last_words = || fault.rsplit(": ").next().unwrap().replace(|it: char| it.is_ascii_digit(), "");
    let place = LATEST_PANIC.lock().unwrap().take().unwrap_or_else(last_words);
    let name: String = place.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).take(120).collect();
    let path = format!("faults/{name}");
    if fs::metadata(&path).is_ok_and(|known| known.len() <= module.len() as u64) {
        return;
    }
    fs::write(&path, module).unwrap();
    let Options { target, level, emit, .. } = options;
    fs::write(format!("{path}.txt"), format!("{target:?} {level:?} {emit:?}: {fault}\n")).unwrap();
}
