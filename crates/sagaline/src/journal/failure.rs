use std::any::Any;
use std::fmt;
use std::ops::Not;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Json, Outcome, Plain};

/// Longer messages are cut, so that an error that quotes a large value can always be stored.
const MESSAGE_BYTES: usize = 16 * 1024;
/// The reason for a stop is recorded once for each branch that it stops.
const STOP_BYTES: usize = 256;

type NamedOutcome = (String, Outcome<()>);

/// An error as it is recorded: the same to a body, to its replay, to an undo and to a caller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub(crate) kind: FailureKind,
    pub(crate) message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) step: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) unsure: bool,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub(crate) details: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) branches: Option<Arc<[NamedOutcome]>>,
}

/// How a [`Failure`] came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// Another attempt might succeed.
    Retryable,
    /// Another attempt would not help.
    Permanent,
    /// The attempt ran past its timeout.
    TimedOut,
    /// The code panicked.
    Panicked,
    /// The run was cancelled, or the scope was stopped from outside.
    Cancelled,
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, message: impl fmt::Display) -> Self {
        let message = shortened(message.to_string(), MESSAGE_BYTES);
        Self { kind, message, step: None, unsure: false, details: Json::default(), branches: None }
    }

    pub(crate) fn stop(reason: impl fmt::Display) -> Self {
        Self::new(FailureKind::Cancelled, shortened(reason.to_string(), STOP_BYTES))
    }

    pub(crate) fn permanent(message: impl fmt::Display) -> Self {
        Self::new(FailureKind::Permanent, message)
    }

    pub(crate) fn panicked(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::new(FailureKind::Panicked, format_args!("panicked: {}", text.unwrap_or("no message")))
    }

    pub(crate) fn in_doubt(self) -> Self {
        Self { unsure: true, ..self }
    }

    /// Only the engine says that a scope was cancelled, so a cancellation that is passed on becomes a plain error.
    pub(crate) fn not_as_a_stop(self) -> Self {
        if self.is_cancelled() { Self { kind: FailureKind::Permanent, ..self } } else { self }
    }

    /// What a body is told when this cause stops it.
    pub(crate) fn as_stop(&self) -> Self {
        match self.kind {
            FailureKind::Cancelled => Self::stop(&self.message),
            _ => Self::stop(format_args!("stopped, because {self}")),
        }
    }

    /// How it came about.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The text as it was given. `Display` adds the step and escapes control characters.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The step that failed, shown as `scope / step`, if it was a step.
    pub fn step(&self) -> Option<&str> {
        self.step.as_deref()
    }

    /// Whether the effect may have happened in spite of the failure.
    pub fn is_unsure(&self) -> bool {
        self.unsure
    }

    /// Whether the run was cancelled or the scope stopped from outside.
    pub fn is_cancelled(&self) -> bool {
        self.kind == FailureKind::Cancelled
    }

    /// If a join failed, each branch's name and how it had ended, in the order of their declaration. Those that
    /// succeeded have been undone since.
    pub fn branches(&self) -> &[(String, Outcome<()>)] {
        self.branches.as_deref().unwrap_or_default()
    }

    /// The value given to [`Error::with_details`](crate::Error::with_details), if it decodes as an `E`.
    pub fn details<E: DeserializeOwned>(&self) -> Option<E> {
        if self.details.is_null() { None } else { self.details.decode().ok() }
    }
}

fn shortened(text: String, bytes: usize) -> String {
    if text.len() > bytes { format!("{}…", &text[..text.floor_char_boundary(bytes)]) } else { text }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(step) = &self.step {
            write!(f, "step `{}` failed: ", Plain(step))?;
        }
        write!(f, "{}", Plain(&self.message))
    }
}

impl std::error::Error for Failure {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.unsure.then_some(&Caveat::Doubt)
    }
}

/// The source of an error that a step must not pass on as "nothing happened". Wrappers such as `anyhow` hide an
/// error's type, but not its source.
#[derive(Debug, PartialEq)]
pub(crate) enum Caveat {
    Doubt,
    ShutDown,
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Doubt => "its effect may have happened",
            Self::ShutDown => "it may go on in the next worker",
        })
    }
}

impl std::error::Error for Caveat {}
