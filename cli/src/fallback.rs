//! When `cc` and `cargo` hand a unit to the LLVM that made it, and how they say so.

use std::fmt::Display;

use objwright::{Error, ErrorKind};

use crate::diagnostics::{self, Severity};

pub const FLAG: &str = "--no-fallback";
pub const VARIABLE: &str = "OBJWRIGHT_NO_FALLBACK";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fallback {
    Allowed,
    Forbidden,
}

impl Fallback {
    pub fn new(has_flag: bool) -> Fallback {
        let has_variable = std::env::var_os(VARIABLE).is_some_and(|value| !value.is_empty() && value != "0");
        if has_flag || has_variable { Fallback::Forbidden } else { Fallback::Allowed }
    }

    /// Whether the unit goes to LLVM after this error. A front end's IR is valid, so whatever we call wrong in it is
    /// something that we lack, or something that LLVM will report in its turn. A fault of our own is never covered up.
    pub fn covers(self, error: &Error) -> bool {
        self == Fallback::Allowed
            && matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit | ErrorKind::Input)
    }
}

pub fn announce(unit: impl Display, cause: impl Display) {
    diagnostics::print(Severity::Warning, format_args!("{unit} falls back to LLVM: {cause}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_internal_error_never_falls_back() {
        assert!(Fallback::Allowed.covers(&Error::unsupported("this")));
        assert!(!Fallback::Forbidden.covers(&Error::unsupported("this")));
        assert!(!Fallback::Allowed.covers(&Error::internal("while testing", "this")));
    }
}
