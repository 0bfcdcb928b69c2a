//! Where runs are kept. Applications need this module only to tune a store or to write an adapter.
//!
//! A store holds no policy: it applies prepared [`Batch`]es and answers reads. An adapter implements [`Store`]
//! and passes [`conformance::check`].

pub mod conformance;
mod dispatch;
mod event;
mod flow;
#[cfg(feature = "postgres")]
mod postgres;
mod profile;
mod read;
pub(crate) mod sql;
mod sqlite;
mod stats;
mod write;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use async_trait::async_trait;

pub use crate::journal::Row;
use crate::journal::{Json, RunId};
pub use dispatch::{
    AttemptResult, DestinationState, Dispatch, DispatchAttempt, DispatchFilter, DispatchStatus, Exchange, Finished,
    Health, Intervention, Parcel, Taken,
};
pub use event::{Event, EventFilter, EventInfo, Listed, NewDispatch, NewEvent, Paging, StoredRoutes};
pub use flow::{Flow, Quota};
#[cfg(feature = "postgres")]
pub use postgres::{Postgres, PostgresOptions};
pub use profile::{Profile, ScheduleInfo, WorkerInfo};
pub(crate) use read::DEFAULT_TENANT;
pub use read::{Cursor, Filter, Loaded, Page, Resolution, Rows, RunInfo, Submission, Survey};
pub use sqlite::{Sqlite, SqliteOptions};
pub(crate) use sqlite::{SqliteStatements, execute as execute_sqlite, query_sqlite};
pub use stats::{Count, Stats};
pub use write::{Batch, Change, Claim, Guard, NewRun, NewSignal, Prune, Reply, RunWrite, Wanted, Write};

/// Names one registration of a worker. It is random, and never used twice.
pub type WorkerId = i64;

/// The result of a store's operation.
pub type StoreResult<T> = Result<T, StoreError>;

/// A database of runs.
///
/// Whatever a method returns or shows must be durable: a power cut after it loses nothing. A crash during a
/// write leaves all of it or none. Leases and wake times are judged by the store's clock.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Adds a worker, whose first batch will be number 1. Repeating it is harmless.
    async fn register(&self, worker: WorkerId, lease: Duration, profile: Arc<Profile>) -> StoreResult<()>;

    /// Applies the writes in order, atomically, renews the worker's lease, and gives a reply for each write.
    ///
    /// If the worker's last batch had this number, its reply was lost: nothing is applied, and the same replies
    /// are given again. Any other number but the next, or a worker that was removed, is [`StoreError::Fenced`].
    async fn commit(&self, batch: Arc<Batch>) -> StoreResult<Vec<Reply>>;

    /// Removes a worker, makes its runs claimable and records its attempts at dispatches as lost, atomically.
    /// Repeating it is harmless.
    async fn remove(&self, worker: WorkerId, why: Departure) -> StoreResult<()>;

    /// Says what a worker that knows `sagas` has to attend to. It writes nothing.
    async fn survey(&self, worker: WorkerId, sagas: Arc<[String]>) -> StoreResult<Survey>;

    /// Ends when another worker may have written something. It only makes polling quicker, and need never end.
    async fn changed(&self) -> StoreResult<()> {
        std::future::pending().await
    }

    /// The time by the store's clock.
    async fn now(&self) -> StoreResult<SystemTime>;

    /// Those of the runs that exist, in any order.
    async fn runs(&self, ids: Vec<RunId>) -> StoreResult<Vec<RunInfo>>;

    /// All that it takes to resume each of these runs, in their order. One that is damaged or missing gets a
    /// [`StoreError::Refused`] of its own.
    async fn load(&self, ids: Vec<RunId>) -> StoreResult<Vec<StoreResult<Loaded>>>;

    /// The runs that match, newest first.
    async fn list(&self, filter: Filter) -> StoreResult<Page>;

    /// Rows of a run's journal, in order.
    async fn journal(&self, run: RunId, which: Rows) -> StoreResult<Vec<Row>>;

    /// For each run and number, the bodies of the run's signals, in order, without that many first ones.
    async fn signals(&self, wanted: Vec<(RunId, u32)>) -> StoreResult<Vec<Vec<Vec<u8>>>>;

    /// The value that a run last published under this name.
    async fn published(&self, run: RunId, name: String) -> StoreResult<Option<Vec<u8>>>;

    /// The events that match.
    async fn events(&self, filter: EventFilter) -> StoreResult<Listed<EventInfo>>;

    /// The payloads of those of the events that exist, each with its number.
    async fn payloads(&self, events: Vec<i64>) -> StoreResult<Vec<(i64, Json)>>;

    /// The dispatches that match.
    async fn dispatches(&self, filter: DispatchFilter) -> StoreResult<Listed<Dispatch>>;

    /// The last 1,000 attempts at a dispatch that have ended, in order.
    async fn attempts(&self, dispatch: i64) -> StoreResult<Vec<DispatchAttempt>>;

    /// What it takes to deliver these dispatches, in the order of their numbers.
    async fn parcels(&self, dispatches: Vec<i64>) -> StoreResult<Vec<Parcel>>;

    /// The destinations that are paused, are down or have a backlog, by name.
    async fn destinations(&self) -> StoreResult<Vec<DestinationState>>;

    /// The routes.
    async fn routes(&self) -> StoreResult<StoredRoutes>;

    /// Replaces the routes. Repeating it is harmless.
    async fn set_routes(&self, document: String) -> StoreResult<()>;

    /// How the store is doing, with the minutes from `since` on.
    async fn stats(&self, since: SystemTime) -> StoreResult<Stats>;

    /// All workers that are registered.
    async fn workers(&self) -> StoreResult<Vec<WorkerInfo>>;

    /// The oldest submissions that are not done, and that name one of `sagas` or none. A store that applications
    /// cannot write to has none.
    async fn inbox(&self, _sagas: Arc<[String]>) -> StoreResult<Vec<Submission>> {
        Ok(Vec::new())
    }

    /// One submission, done or not.
    async fn submission(&self, _number: i64) -> StoreResult<Option<Submission>> {
        Ok(None)
    }

    /// The latest instant of a schedule that a [`Guard::Tick`] has passed.
    async fn last_tick(&self, schedule: String) -> StoreResult<Option<SystemTime>>;

    /// The built-in store that this is or wraps, for transactional steps.
    fn database(&self) -> Option<Box<dyn Any + Send + Sync>> {
        None
    }
}

/// A version of the tables that this code knows, or else why it does not.
fn check_version(version: i64, known: usize) -> Result<usize, String> {
    usize::try_from(version).ok().filter(|&version| version <= known).ok_or_else(|| {
        format!(
            "a newer Sagaline wrote it (storage format {version}, and this one knows up to {known}); upgrade Sagaline"
        )
    })
}

/// Why tables of this version will not do, if they may not be migrated.
fn not_migrated(version: usize) -> String {
    let problem = if version == 0 { "it has no Sagaline tables" } else { "its tables are of an older version" };
    format!("{problem}; check its name, or run `sagaline migrate`")
}

/// Why a worker is removed. All but `Left` count as a crash of each run that it held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// It shut down.
    Left,
    /// Its process is known to be gone.
    Died,
    /// Its lease ran out. If it has renewed the lease since, it stays.
    Expired,
}

/// Why a store did not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreError {
    /// Trouble that may pass. A write may or may not have been applied, and the engine repeats it.
    Unavailable(String),
    /// Repeating it would not help, and nothing was applied.
    Refused(String),
    /// Another's transaction holds a row that some write of the batch needs, and nothing was applied. Only
    /// [`Store::commit`] gives this.
    Blocked,
    /// Some event of the batch was routed by another version of the routes, and nothing was applied. Only
    /// [`Store::commit`] gives this.
    Outdated,
    /// The worker has been replaced, and nothing was applied.
    Fenced,
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable(why) => write!(f, "the store is unavailable: {why}"),
            Self::Refused(why) => f.write_str(why),
            Self::Blocked => f.write_str("another transaction holds a lock"),
            Self::Outdated => f.write_str("the routes have changed"),
            Self::Fenced => f.write_str("this worker lost its lease"),
        }
    }
}

impl std::error::Error for StoreError {}
