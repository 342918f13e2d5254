//! Errors as values.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use objwright::ErrorKind;

use crate::choices::{Choice, Kind};
use crate::raw::{Handle, List, Named};
use crate::registry;

#[derive(Clone)]
pub struct Failure {
    kind: Kind,
    message: CString,
    offset: Option<usize>,
}

pub type Result<T> = std::result::Result<T, Failure>;
pub type Status = Handle<Failure>;

impl Named for Failure {
    const NAME: &str = "ow_error";
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

impl Failure {
    pub fn misuse(message: impl AsRef<str>) -> Failure {
        Failure { kind: Kind::Misuse, message: c_string(message.as_ref()), offset: None }
    }

    pub fn within(self, function: &str) -> Failure {
        Failure { message: c_string(&format!("{function}: {}", self.message.to_string_lossy())), ..self }
    }
}

impl From<objwright::Error> for Failure {
    fn from(error: objwright::Error) -> Failure {
        let kind = match error.kind() {
            ErrorKind::Input => Kind::Input,
            ErrorKind::Unsupported => Kind::Unsupported,
            ErrorKind::Limit => Kind::Limit,
            ErrorKind::Io => Kind::Io,
            _ => Kind::Internal,
        };
        Failure { kind, message: c_string(error.message()), offset: error.offset() }
    }
}

pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = c_string(&format!("internal error: {}", cause.unwrap_or("no message")));
        Err(Failure { kind: Kind::Internal, message, offset: None })
    })
}

/// How a function's outcome is given to C.
pub trait Returned {
    type Success;

    fn of(outcome: Result<Self::Success>) -> Self;
}

impl Returned for Status {
    type Success = ();

    fn of(outcome: Result<()>) -> Status {
        outcome.err().map(registry::insert).unwrap_or_default()
    }
}

/// Functions that only read something have a value that stands for failure.
macro_rules! or_else {
    ($($ty:ty = $failed:expr,)*) => {
        $(impl Returned for $ty {
            type Success = $ty;

            fn of(outcome: Result<$ty>) -> $ty {
                outcome.unwrap_or($failed)
            }
        })*
    };
}

or_else! {
    bool = false,
    i64 = -1,
    *const c_char = c"the handle is null or stale".as_ptr(),
    List<u8> = List::default(),
    Choice<Kind> = Choice::of(Kind::Misuse),
}

functions! {
    /// Valid until the error is freed. It is for people, and may change.
    fn ow_error_message(error: Status) -> *const c_char { Ok(registry::get(error)?.message.as_ptr()) }
    fn ow_error_kind(error: Status) -> Choice<Kind> { Ok(Choice::of(registry::get(error)?.kind)) }
    /// The byte of the IR text at which the fault lies, or -1.
    fn ow_error_offset(error: Status) -> i64 { Ok(registry::get(error)?.offset.map_or(-1, |offset| offset as i64)) }
    /// Like the other functions that free, it does nothing for a null handle, and gives false for a stale one.
    fn ow_error_free(error: Status) -> bool { registry::remove(error).map(|()| true) }
}
