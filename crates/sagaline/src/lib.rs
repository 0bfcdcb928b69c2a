#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod backlog;
mod client;
mod committer;
mod engine;
mod group_read;
mod host;
mod hub;
mod journal;
mod limits;
mod run;
mod saga;
pub mod store;
mod store_clock;
mod tally;
pub mod testing;
mod worker;

pub use client::{
    AskCall, Awaited, CallError, CallErrorKind, Client, ForkSummary, Happened, PublishCall, RoundHandle, RunCall,
    RunHandle, SendCall, StartCall, Submitted, Trail, TrailEntry,
};
pub use engine::{Builder, Engine};
pub use host::{Host, Task};
pub use hub::{
    Condition, Delivery, Destination, DestinationInfo, Difference, Handled, Match, Mistake, Route, Routes,
    RoutesBuilder, RoutesError,
};
pub use journal::{
    Ending, Failure, FailureKind, Invalid, Join, Json, Leftover, Message, Outcome, Plain, RunId, Status, Unread,
};
pub use limits::Limits;
pub use rusqlite;
#[cfg(feature = "postgres")]
pub use saga::PgTransaction;
pub use saga::{
    Action, Asked, Attempt, Branch, ByName, Channel, Child, Cx, Error, Fork, List, OpenFork, Race, Recv, Report,
    Request, Result, Retry, Round, Saga, Select, State, Step, Value,
};
#[cfg(feature = "postgres")]
pub use sqlx;
pub use store::{
    AttemptResult, Cursor, DestinationState, Dispatch, DispatchAttempt, DispatchFilter, DispatchStatus, Event,
    EventFilter, EventInfo, Filter, Listed, Page, Paging, Profile, Resolution, RunInfo, ScheduleInfo, Stats,
    WorkerInfo,
};
pub use uuid::Uuid;
#[cfg(feature = "cron")]
pub use worker::{CatchUp, Schedule};

#[cfg(doctest)]
#[doc = include_str!("../docs/sagas.md")]
#[doc = include_str!("../docs/forks.md")]
#[doc = include_str!("../docs/messages.md")]
#[doc = include_str!("../docs/events.md")]
#[doc = include_str!("../docs/versioning.md")]
#[doc = include_str!("../docs/running.md")]
#[doc = include_str!("../docs/testing.md")]
#[doc = include_str!("../docs/transactions.md")]
#[doc = include_str!("../docs/flow.md")]
#[doc = include_str!("../docs/deploying.md")]
struct CodeInTheDocs;
