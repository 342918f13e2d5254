//! Pebble, a small language of 64-bit integers, collected lists and exceptions, compiled through objwright's builder.
//!
//! ```sh
//! cargo run --example pebble    # a REPL
//! cargo run --example pebble -- cli/examples/pebble/collatz.pebble collatz.o [TRIPLE]
//! cc collatz.o -o collatz && gdb -ex 'break steps' -ex run ./collatz
//! ```

mod generate;
#[cfg(target_os = "linux")]
mod heap;
#[cfg(target_os = "linux")]
mod repl;
mod runtime;
mod syntax;

use std::error::Error;
use std::process::ExitCode;

use objwright::build::Module;
use objwright::{OptLevel, Options, Target};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        #[cfg(target_os = "linux")]
        [] => repl::run(),
        [source, object] => compile(source, object, std::env::consts::ARCH),
        [source, object, triple] => compile(source, object, triple),
        _ => Err("usage: pebble [SOURCE OBJECT [TRIPLE]]; an OBJECT that ends in .ll gets LLVM IR".into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn compile(source: &str, output: &str, triple: &str) -> Result<(), Box<dyn Error>> {
    let text = std::fs::read_to_string(source).map_err(|error| format!("{source}: {error}"))?;
    let mut module = Module::new(Target::from_triple(triple)?);
    module.set_source(&std::env::current_dir()?.to_string_lossy(), source);
    let program = syntax::parse(&text).map_err(|error| format!("{source}:{error}"))?;
    // The builder's own errors name the file already.
    let located =
        |error: Box<dyn Error>| if error.is::<objwright::Error>() { error } else { format!("{source}:{error}").into() };
    generate::program(&mut module, &program).map_err(located)?;

    let mut options = Options::default();
    options.level = OptLevel::O0;
    let bytes = match output.ends_with(".ll") {
        true => module.to_string().into_bytes(),
        false => objwright::compile_module(&module, &options)?.object,
    };
    Ok(std::fs::write(output, bytes)?)
}
