use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::committer::Unwritten;
use crate::journal::{Ending, Failure, Invalid, Leftover, RunId, Status};
use crate::store::StoreError;

/// How many steps an error's text names. [`Ending::standing`] has them all.
const STEPS_NAMED: usize = 5;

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
    /// The key is held by a run with other input, which is untouched.
    KeyConflict,
    /// There is no such run, or it is another tenant's.
    NotFound,
    /// This engine does not know the saga, or knows it with other types.
    UnknownSaga,
    /// The run's status does not allow it.
    WrongStatus,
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
        Self(Box::new(Inner { kind, message, run: None, status: None, ending: None, invalid: None }))
    }

    pub(crate) fn invalid(problem: String) -> Self {
        Self::new(CallErrorKind::Invalid, problem)
    }

    pub(super) fn bad_input(saga: impl fmt::Display, problem: Invalid) -> Self {
        let mut error = Self::invalid(format!("the input of `{saga}` is invalid: {problem}"));
        error.0.invalid = Some(problem);
        error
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
            Status::Failed => format!("failed{cause}; {}", still_standing(&ending.standing)),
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

    /// For a step that passes this on: whether it would be wrong to say that nothing happened.
    pub(crate) fn may_have_left_effects(&self) -> bool {
        use CallErrorKind::{Ended, ShutDown, Store, Stuck};
        matches!((self.kind(), self.status()), (Stuck | ShutDown | Store, _) | (Ended, Some(Status::Failed)))
    }
}

pub(super) fn still_standing(steps: &[Leftover]) -> String {
    let named: Vec<_> = steps.iter().take(STEPS_NAMED).map(ToString::to_string).collect();
    let more =
        if steps.len() > named.len() { format!(" and {} more", steps.len() - named.len()) } else { String::new() };
    format!("may still stand: {}{more}", named.join(", "))
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        Self::new(CallErrorKind::Store, error.to_string())
    }
}

impl From<Unwritten> for CallError {
    fn from(unwritten: Unwritten) -> Self {
        match unwritten {
            Unwritten::Refused(why) => Self::new(CallErrorKind::Store, format!("the store refused the write: {why}")),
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

impl std::error::Error for CallError {}
