use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::committer::Unwritten;
use crate::journal::{Caveat, Ending, Failure, Invalid, Leftover, Plain, RunId, Status};
use crate::store::{Cursor, StoreError};

/// Why a call did not give what was asked. If the run ended, it says how.
#[derive(Clone)]
pub struct CallError(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: CallErrorKind,
    message: String,
    run: Option<RunId>,
    status: Option<Status>,
    ending: Option<Arc<Ending>>,
    invalid: Option<Invalid>,
    trouble: Option<StoreError>,
}

/// What kind of [`CallError`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallErrorKind {
    /// The run ended without completing, or a repair left something standing.
    Ended,
    /// The run has not ended, and will not until a person or a deploy fixes something.
    Stuck,
    /// An input, name or setting is wrong. Nothing was stored.
    Invalid,
    /// The key is held by a run with other input, or the id by another event. That one is untouched.
    KeyConflict,
    /// There is no such run, event or dispatch, or it is another tenant's.
    NotFound,
    /// This engine does not know the saga, or knows it with other types.
    UnknownSaga,
    /// The run's status does not allow it.
    WrongStatus,
    /// The outside branch has been reported or has ended already.
    AlreadyReported,
    /// The engine is shutting down. A run that was stored goes on in the next worker.
    ShutDown,
    /// The store could not be opened, read or written, or what it holds does not decode.
    Store,
}

impl CallError {
    /// What kind of error it is.
    pub fn kind(&self) -> CallErrorKind {
        self.0.kind
    }

    /// The run's status, for the kinds `Ended`, `Stuck` and `WrongStatus`.
    pub fn status(&self) -> Option<Status> {
        self.0.status
    }

    /// The run that it is about. For a key conflict, that is the one which holds the key.
    pub fn run_id(&self) -> Option<RunId> {
        self.0.run
    }

    /// How the run ended, with what may still stand.
    pub fn ending(&self) -> Option<&Ending> {
        self.0.ending.as_deref()
    }

    /// Why the run was unwound.
    pub fn failure(&self) -> Option<&Failure> {
        self.ending()?.cause.as_ref()
    }

    /// The value that the [`failure`](Self::failure) carries, if it decodes as an `E`.
    pub fn details<E: DeserializeOwned>(&self) -> Option<E> {
        self.failure()?.details()
    }

    /// What is wrong with the input, and in which field.
    pub fn invalid_input(&self) -> Option<&Invalid> {
        self.0.invalid.as_ref()
    }

    pub(crate) fn new(kind: CallErrorKind, message: String) -> Self {
        Self(Box::new(Inner { kind, message, run: None, status: None, ending: None, invalid: None, trouble: None }))
    }

    pub(crate) fn invalid(problem: String) -> Self {
        Self::new(CallErrorKind::Invalid, problem)
    }

    pub(super) fn bad_value(what: impl fmt::Display, problem: Invalid) -> Self {
        Self::invalid(format!("{} is invalid: {problem}", Plain(&what.to_string()))).of_input(Some(problem))
    }

    pub(super) fn of_input(mut self, problem: Option<Invalid>) -> Self {
        self.0.invalid = problem;
        self
    }

    pub(super) fn not_found(id: RunId) -> Self {
        Self::new(CallErrorKind::NotFound, format!("there is no run {id}"))
    }

    pub(super) fn shut_down() -> Self {
        Self::new(CallErrorKind::ShutDown, "the engine is shutting down, and started nothing".into())
    }

    pub(super) fn of_run(kind: CallErrorKind, id: RunId, status: Option<Status>, what: impl fmt::Display) -> Self {
        let mut error = Self::new(kind, format!("run {id} {what}"));
        (error.0.run, error.0.status) = (Some(id), status);
        error
    }

    pub(super) fn ended(id: RunId, ending: Arc<Ending>) -> Self {
        let cause = ending.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        let what = match ending.status {
            Status::Failed => format!("failed{cause}; {}", Leftover::summary(&ending.standing)),
            status => format!("was {status}{cause}"),
        };
        let mut error = Self::of_run(CallErrorKind::Ended, id, Some(ending.status), what);
        error.0.ending = Some(ending);
        error
    }

    pub(super) fn about(mut self, id: RunId) -> Self {
        self.0.run = Some(id);
        self
    }

    /// What is wrong, if it is the engine or its store and not the call.
    pub(crate) fn engine_trouble(&self) -> Option<StoreError> {
        self.0.trouble.clone().or((self.kind() == CallErrorKind::ShutDown).then_some(StoreError::Fenced))
    }
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        if matches!(&error, StoreError::Refused(why) if why == Cursor::FOREIGN) {
            return Self::invalid(Cursor::FOREIGN.into());
        }
        let mut call_error = Self::new(CallErrorKind::Store, error.to_string());
        call_error.0.trouble = Some(error);
        call_error
    }
}

impl From<Unwritten> for CallError {
    fn from(unwritten: Unwritten) -> Self {
        match unwritten {
            Unwritten::Refused(why) => StoreError::Refused(format!("the store refused the write: {why}")).into(),
            Unwritten::Invalid(problem) => Self::bad_value("the event's payload", problem),
            Unwritten::Unroutable(why) => StoreError::Unavailable(why).into(),
            Unwritten::Lost => StoreError::Fenced.into(),
            Unwritten::Closed => {
                Self::new(CallErrorKind::ShutDown, "the engine shut down before the store confirmed the write".into())
            }
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// `main` prints this, so it reads like the message.
impl fmt::Debug for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for CallError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        use CallErrorKind::{Ended, ShutDown, Store, Stuck};
        match (self.kind(), self.status()) {
            (ShutDown, _) => Some(&Caveat::ShutDown),
            (Stuck | Store, _) | (Ended, Some(Status::Failed)) => Some(&Caveat::Doubt),
            _ => None,
        }
    }
}
