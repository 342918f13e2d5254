//! Errors and warnings about the input.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Divides the limits on what a short input may ask for. A fuzzer would spend its time and memory just under them.
pub const LIMIT_DIVISOR: u64 = if cfg!(fuzzing) { 128 } else { 1 };

/// A byte offset in the input; in a built function, the number of the step.
pub type Position = u32;

/// What an error points at. Passes name an `Origin`, which becomes a position before the error leaves its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Place {
    Position(Position),
    Origin(u32),
}

impl From<Position> for Place {
    fn from(position: Position) -> Place {
        Place::Position(position)
    }
}

impl Place {
    fn offset(self) -> Option<usize> {
        if let Place::Position(position) = self { Some(position as usize) } else { None }
    }
}

/// What is wrong with the input, and where.
// Boxed so that a `Result` of a small value stays in registers on the reader's hot paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    offset: Option<Place>,
    note: Option<(String, Place)>,
}

/// Why something could not be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is wrong.
    Input,
    /// The input is valid, and asks for something that objwright does not do.
    Unsupported,
    /// The input is past a stated limit, or memory ran out.
    Limit,
    /// A fault of objwright's own.
    Internal,
    /// The system refused to read, write or map something.
    Io,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    #[doc(hidden)]
    pub fn new(message: impl Into<String>) -> Error {
        Error(Box::new(Details { kind: ErrorKind::Input, message: message.into(), offset: None, note: None }))
    }

    #[cold]
    #[doc(hidden)]
    pub fn at(position: impl Into<Place>, message: impl Into<String>) -> Error {
        Error::new(message).or_at(position)
    }

    #[cold]
    #[doc(hidden)]
    pub fn unsupported(message: impl Into<String>) -> Error {
        Error::new(message).of_kind(ErrorKind::Unsupported)
    }

    #[cold]
    #[doc(hidden)]
    pub fn limit(message: impl Into<String>) -> Error {
        Error::new(message).of_kind(ErrorKind::Limit)
    }

    #[doc(hidden)]
    pub fn of_kind(mut self, kind: ErrorKind) -> Error {
        self.0.kind = kind;
        self
    }

    /// A fault of objwright's own, met while `doing` something.
    #[cold]
    #[doc(hidden)]
    pub fn internal(doing: impl fmt::Display, cause: impl fmt::Display) -> Error {
        Error::new(format!("internal error {doing}: {cause}")).of_kind(ErrorKind::Internal)
    }

    /// Gives the error a position unless it has one.
    #[doc(hidden)]
    pub fn or_at(mut self, position: impl Into<Place>) -> Error {
        self.0.offset.get_or_insert(position.into());
        self
    }

    /// Replaces each origin with its position, or drops it if it has none.
    #[doc(hidden)]
    pub fn with_origins_at(mut self, position_of: impl Fn(u32) -> Option<Position>) -> Error {
        let locate = |place: Place| match place {
            Place::Origin(origin) => position_of(origin).map(Place::Position),
            known => Some(known),
        };
        self.0.offset = self.0.offset.and_then(locate);
        self.0.note = self.0.note.take().and_then(|(note, place)| Some((note, locate(place)?)));
        self
    }

    #[doc(hidden)]
    pub fn with_note(mut self, position: impl Into<Place>, note: impl Into<String>) -> Error {
        self.0.note = Some((note.into(), position.into()));
        self
    }

    /// Why it could not be done.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The text without its place, which is what `Display` prints too. It is for people, and may change.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The byte offset in the IR text at which the fault lies, if it has a place.
    /// An error in bitcode has none: its message names the function and the instruction.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset.and_then(Place::offset)
    }

    /// A second place that bears on the fault: what to say of it, and its byte offset.
    pub fn note(&self) -> Option<(&str, usize)> {
        self.0.note.as_ref().and_then(|(note, place)| Some((note.as_str(), place.offset()?)))
    }
}

/// Runs `work`, and gives the message of its panic if it has one. Whatever it was changing must then be thrown away.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> std::result::Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("no message").to_owned()
    })
}

/// Runs `work`, and turns its panic into an internal error met while `doing` it.
pub fn guarded<T>(doing: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).unwrap_or_else(|cause| Err(Error::internal(doing, cause)))
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl std::error::Error for Error {}
