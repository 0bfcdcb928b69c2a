use std::any::Any;
use std::fmt;
use std::ops::Not;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Json, Plain};

/// Longer messages are cut, so that an error that quotes a large value can always be stored.
const MESSAGE_BYTES: usize = 16 * 1024;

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
        let mut message = message.to_string();
        if message.len() > MESSAGE_BYTES {
            message = format!("{}…", &message[..message.floor_char_boundary(MESSAGE_BYTES)]);
        }
        Self { kind, message, step: None, unsure: false, details: Json::default() }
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

    /// What a body is told when this cause stops it.
    pub(crate) fn as_stop(&self) -> Self {
        match self.kind {
            FailureKind::Cancelled => self.clone(),
            _ => Self::new(FailureKind::Cancelled, format_args!("stopped, because {self}")),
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

    /// The value given to [`Error::with_details`](crate::Error::with_details), if it decodes as an `E`.
    pub fn details<E: DeserializeOwned>(&self) -> Option<E> {
        if self.details.is_null() { None } else { self.details.decode().ok() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(step) = &self.step {
            write!(f, "step `{}` failed: ", Plain(step))?;
        }
        write!(f, "{}", Plain(&self.message))
    }
}

impl std::error::Error for Failure {}
