//! What a store is asked to read, and what it shows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Departure, NewRun, Row, WorkerId};
use crate::journal::{RunId, Status, words};

pub(crate) const DEFAULT_TENANT: &str = "default";

/// A run as lists show it, without its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunInfo {
    /// Its id.
    pub id: RunId,
    /// The saga's name.
    pub saga: String,
    /// Whose run it is: `default`, unless the caller named a tenant.
    pub tenant: String,
    /// The key that it was started with, even if it has released it.
    pub key: Option<String>,
    /// Who asked for it.
    pub actor: Option<String>,
    /// The caller's labels.
    pub metadata: BTreeMap<String, String>,
    /// The ended run that this one repeats.
    pub rerun_of: Option<RunId>,
    /// The run that started this one as its child.
    pub parent: Option<RunId>,
    /// Higher ones leave the queue first.
    pub priority: i32,
    /// A hash of what the saga's bound per key counts it under.
    pub flow_key: Option<String>,
    /// Where it is.
    pub status: Status,
    /// Why it, or its last repair, is stuck; or the note that it was dismissed with.
    pub reason: Option<String>,
    /// What has been done about it, if it failed.
    pub resolution: Option<Resolution>,
    /// When it was opened.
    pub created_at: SystemTime,
    /// When it is due, if no worker holds it.
    pub wake_at: Option<SystemTime>,
    /// When it was closed.
    pub ended_at: Option<SystemTime>,
}

words! {
    /// What has been done about a failed run, or a dispatch that has ended.
    Resolution {
        /// A repair of the run is queued or under way.
        Repairing = "repairing",
        /// A repair left nothing standing.
        Repaired = "repaired",
        /// A new dispatch repeats it.
        Retried = "retried",
        /// A person said that nothing more is to be done.
        Dismissed = "dismissed",
    }
}

impl RunInfo {
    /// Whether no worker will take it up again unless it is asked to.
    pub(crate) fn is_over(&self) -> bool {
        self.status.is_ended() && self.resolution != Some(Resolution::Repairing)
    }
}

/// Which runs to list. Every field that is set must match.
///
/// ```
/// use sagaline::{Filter, Status};
/// let trouble = Filter { statuses: vec![Status::Stuck, Status::Failed], unresolved: true, ..Filter::default() };
/// ```
#[derive(Clone, Debug)]
pub struct Filter {
    /// Runs of this saga.
    pub saga: Option<String>,
    /// Runs with any of these statuses. If it is empty, all match.
    pub statuses: Vec<Status>,
    /// Runs of this tenant. A scoped client sees no other than its own.
    pub tenant: Option<String>,
    /// Runs started with this key.
    pub key: Option<String>,
    /// Runs that this actor asked for.
    pub actor: Option<String>,
    /// The children of this run.
    pub parent: Option<RunId>,
    /// Runs that have all of these labels.
    pub metadata: BTreeMap<String, String>,
    /// Runs opened at or after this time.
    pub created_from: Option<SystemTime>,
    /// Runs opened before this time.
    pub created_before: Option<SystemTime>,
    /// Leaves out failed runs that were repaired or dismissed.
    pub unresolved: bool,
    /// Goes on from [`Page::next`].
    pub after: Option<Cursor>,
    /// The size of a page, from 1 to 1,000. It is 100 by default.
    pub limit: usize,
    /// As [`Paging::quick`](super::Paging::quick).
    pub quick: bool,
}

impl Default for Filter {
    fn default() -> Self {
        Self {
            saga: None,
            statuses: Vec::new(),
            tenant: None,
            key: None,
            actor: None,
            parent: None,
            metadata: BTreeMap::new(),
            created_from: None,
            created_before: None,
            unresolved: false,
            after: None,
            limit: 100,
            quick: false,
        }
    }
}

/// Some of the runs that match a [`Filter`], newest first.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// The runs.
    pub runs: Vec<RunInfo>,
    /// Where the next page starts, if there is one.
    pub next: Option<Cursor>,
    /// The sagas that unfinished runs on this page wait for, and that no live worker serves.
    pub unserved: BTreeSet<String>,
}

/// A place in a list. Only the store that gave it knows what the text means.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor(pub String);

impl Cursor {
    /// Why a store refuses a cursor. That is the caller's mistake, and no trouble of the store's.
    pub(crate) const FOREIGN: &str = "the cursor is not one that this store gave";
}

/// Which rows of a journal to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// Every row.
    All,
    /// The row that holds the input.
    First,
    /// The newest row.
    Last,
}

/// A run with all that belongs to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loaded {
    /// The run.
    pub info: RunInfo,
    /// Its whole journal.
    pub rows: Vec<Row>,
    /// The bodies of all its signals.
    pub signals: Vec<Vec<u8>>,
}

/// A row of the inbox: a start, a message or an event that an application wrote in its own transaction. Its text is
/// as it was written, and has not been checked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the manual describes the columns")]
pub struct Submission {
    pub number: i64,
    pub kind: Option<Vec<u8>>,
    pub tenant: Option<Vec<u8>>,
    pub saga: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
    pub run: Option<Vec<u8>>,
    pub name: Option<Vec<u8>>,
    pub payload: Option<Vec<u8>>,
    pub options: Option<Vec<u8>>,
    pub is_done: bool,
    pub error: Option<String>,
    pub field: Option<String>,
    pub deduplicated: bool,
}

/// What a worker has to attend to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// How long until it can claim a run, if any has a wake time.
    pub due_in: Option<Duration>,
    /// Its runs that were signalled since it took them, each with its number of signals.
    pub signalled: Vec<(RunId, u32)>,
    /// Whether [`Store::inbox`](super::Store::inbox) has any for it.
    pub has_submissions: bool,
    /// The version of the routes.
    pub routes: i64,
    /// The destinations that are not paused and have a dispatch waiting, each with how long until that is due.
    pub destinations: Vec<(String, Duration)>,
    /// How many live workers serve some saga that it does.
    pub peers: usize,
    /// All other workers.
    pub others: Vec<WorkerId>,
    /// Those of them that died or whose leases ran out.
    pub gone: Vec<(WorkerId, Departure)>,
}

impl From<RunInfo> for NewRun {
    fn from(RunInfo { saga, tenant, key, actor, metadata, rerun_of, parent, priority, flow_key, .. }: RunInfo) -> Self {
        Self { saga, tenant, key, actor, metadata, rerun_of, parent, priority, flow_key }
    }
}
