use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use rusqlite::ErrorCode;
use serde::Serialize;

use crate::journal::{Caveat, Failure, FailureKind, Json};

/// What bodies, steps and undos return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of a body, a step or an undo. It dereferences to the [`Failure`] that is recorded.
///
/// `?` turns any other error, `anyhow`'s too, into a retryable one. **A step's error is its word that nothing
/// happened.** If it cannot know, as when a reply is lost, it must say [`unsure`](Self::unsure).
///
/// ```
/// # use sagaline::Error;
/// # use std::time::Duration;
/// #[derive(serde::Serialize, serde::Deserialize, PartialEq, Debug)]
/// enum Declined { Expired, Funds { short_cents: u32 } }
///
/// let declined = Error::permanent("card declined").with_details(&Declined::Expired);
/// assert_eq!(declined.details(), Some(Declined::Expired));
/// let throttled = Error::retryable("too many requests").retry_after(Duration::from_secs(30));
/// let no_reply = Error::retryable("connection reset").unsure();
/// ```
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    failure: Failure,
    retry_after: Option<Duration>,
    /// It comes from a call to an engine that is shutting down.
    by_shutdown: bool,
    /// It is known that no attempt so far has had its effect.
    is_certain: bool,
    /// It says that SQLite's disk or memory has failed or is full.
    by_sqlite: bool,
}

impl Error {
    /// An error that the step's retry policy applies to.
    pub fn retryable(message: impl fmt::Display) -> Self {
        Self::of(Failure::new(FailureKind::Retryable, message))
    }

    /// An error that no further attempt would mend.
    pub fn permanent(message: impl fmt::Display) -> Self {
        Self::of(Failure::permanent(message))
    }

    /// Says that the effect may have happened. The step is in doubt until an attempt succeeds.
    #[must_use]
    pub fn unsure(mut self) -> Self {
        (self.0.failure.unsure, self.0.is_certain) = (true, false);
        self
    }

    /// Replaces the policy's next delay. It grants no attempt that the policy does not.
    #[must_use]
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.0.retry_after = Some(delay);
        self
    }

    /// Attaches a value of your own type. It is recorded, and [`Failure::details`] gives it back.
    #[must_use]
    pub fn with_details(mut self, details: &impl Serialize) -> Self {
        match Json::encode(details, usize::MAX) {
            Ok(details) => self.0.failure.details = details,
            Err(problem) => self.lose_details(problem),
        }
        self
    }

    pub(crate) fn of(failure: Failure) -> Self {
        Self(Box::new(Inner { failure, retry_after: None, by_shutdown: false, is_certain: false, by_sqlite: false }))
    }

    pub(crate) fn certain(mut self) -> Self {
        (self.0.failure.unsure, self.0.is_certain) = (false, true);
        self
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.0.is_certain
    }

    pub(crate) fn by_shutdown(mut self) -> Self {
        self.0.by_shutdown = true;
        self
    }

    pub(crate) fn is_by_shutdown(&self) -> bool {
        self.0.by_shutdown
    }

    pub(super) fn is_by_sqlite(&self) -> bool {
        self.0.by_sqlite
    }

    pub(crate) fn into_failure(self) -> Failure {
        self.0.failure
    }

    /// The failure within the limits, and the delay that was asked for.
    pub(crate) fn into_recorded(mut self, limit_bytes: usize) -> (Failure, Option<Duration>) {
        if let Err(problem) = Json::check_size(self.details.text(), limit_bytes) {
            self.lose_details(problem);
        }
        (self.0.failure, self.0.retry_after)
    }

    fn lose_details(&mut self, problem: impl fmt::Display) {
        let failure = &mut self.0.failure;
        failure.details = Json::default();
        failure.message = format!("{} (its details cannot be stored: {problem})", failure.message);
    }
}

/// This is why `Error` cannot itself implement `std::error::Error`.
impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        if let Some(failure) = error.downcast_ref::<Failure>() {
            return Self::of(failure.clone());
        }
        let (mut message, mut caveat) = (error.to_string(), None);
        let mut by_sqlite = false;
        for source in std::iter::successors(error.source(), |error| error.source()).take(64) {
            by_sqlite |= source.downcast_ref::<rusqlite::ffi::Error>().is_some_and(|error| {
                matches!(error.code, ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::OutOfMemory)
            });
            let text = source.to_string();
            match source.downcast_ref::<Caveat>() {
                Some(found) => caveat = Some(found),
                // Many errors quote their source themselves.
                None if message.contains(&text) => {}
                None => message = format!("{message}: {text}"),
            }
        }
        let mut converted = Self::retryable(message);
        (converted.0.failure.unsure, converted.0.by_shutdown) = (caveat.is_some(), caveat == Some(&Caveat::ShutDown));
        converted.0.by_sqlite = by_sqlite;
        converted
    }
}

impl Deref for Error {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0.failure
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}
