//! IR text to an object in one call.

use objwright_core::error::Error;
use objwright_core::options::Options;
use objwright_core::statistics::Statistics;

/// What a compilation made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// A relocatable ELF object.
    pub object: Vec<u8>,
    pub warnings: Vec<Error>,
    pub statistics: Statistics,
}

/// Compiles a module of LLVM's textual IR.
pub fn compile(text: &[u8], options: &Options) -> Result<Compiled, Error> {
    let _ = (text, options);
    Err(Error::new("code generation is not available"))
}
