#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod client;
mod committer;
mod engine;
mod host;
mod journal;
mod limits;
mod run;
mod saga;
pub mod store;
mod worker;

pub use client::{CallError, CallErrorKind, Client, Happened, RunCall, RunHandle, StartCall, Trail, TrailEntry};
pub use engine::{Builder, Engine};
pub use host::Host;
pub use journal::{Ending, Failure, FailureKind, Invalid, Json, Leftover, RunId, Status};
pub use limits::Limits;
pub use saga::{Action, Attempt, Cx, Error, Result, Retry, Saga, Step, Value};
pub use store::{Cursor, Event, Filter, Page, Resolution, RunInfo};
pub use uuid::Uuid;

#[cfg(doctest)]
#[doc = include_str!("../docs/sagas.md")]
#[doc = include_str!("../docs/running.md")]
struct CodeInTheDocs;
