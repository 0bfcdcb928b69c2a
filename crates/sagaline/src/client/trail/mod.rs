//! A journal as people and programs read it.

mod build;
mod text;

use std::time::SystemTime;

use crate::journal::{Ending, Failure, Join, Json, Leftover, Outcome, RunId};
use crate::store::RunInfo;

/// All that has happened in a run, in order. `Display` gives it as text, without its values.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trail {
    /// The run.
    pub run: RunInfo,
    /// One for each record.
    pub entries: Vec<TrailEntry>,
    /// How it ended, if it has.
    pub ending: Option<Ending>,
    /// What may still stand of an ended run, after any repair.
    pub standing: Vec<Leftover>,
    /// The reason of a cancel that the run has yet to act on, as when it is stuck.
    pub pending_cancel: Option<String>,
    /// What is wrong with the journal, if it could be read only in part.
    pub damage: Option<String>,
}

/// One thing that happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrailEntry {
    /// When it was recorded.
    pub at: SystemTime,
    /// The names from the run's scope down to what this is about. It is empty for the run itself.
    pub path: Vec<String>,
    /// What that is: `run`, or the verb that made it, such as `step`, `sleep`, `fork`, `branch`, `join` or `receive`.
    pub kind: &'static str,
    /// What happened to it.
    pub happened: Happened,
    /// The number of the attempt, for a step or an undo.
    pub attempt: Option<u32>,
    /// The end of a sleep, a back-off or a wait, or the deadline of a fork.
    pub until: Option<SystemTime>,
    /// The input, output, payload or recorded value. It is null if there is none.
    pub value: Json,
    /// The error, or the cause of unwinding.
    pub failure: Option<Failure>,
    /// For a fork's start and a join's end.
    pub fork: Option<Box<ForkSummary>>,
    /// The run that a child is.
    pub child: Option<RunId>,
    /// For the start of a wait for messages, each thing that would end it.
    pub awaited: Vec<Awaited>,
}

/// Something from outside that a run waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// A message or a request.
    Message {
        /// The channel's name.
        channel: String,
        /// Which of a family of channels it is.
        key: Option<String>,
    },
    /// The report of an outside branch.
    Report {
        /// The round's key.
        round: String,
        /// The branch's name.
        branch: String,
    },
}

/// A fork, as it was at one point of a trail.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ForkSummary {
    /// The rule that ends the wait for it.
    pub join: Join,
    /// Whether a failure stops the other branches.
    pub abort_on_failure: bool,
    /// How many branches may run at a time.
    pub limit: Option<u32>,
    /// Each branch, with its outcome if it had one by then. A wait for the next outcome lists only that branch.
    pub branches: Vec<(String, Option<Outcome<()>>)>,
}

/// What a [`TrailEntry`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Happened {
    /// It began, or another attempt of it did.
    Started,
    /// It succeeded.
    Succeeded,
    /// A value or an event was recorded.
    Recorded,
    /// One attempt failed.
    AttemptFailed,
    /// It failed for good.
    Failed,
    /// The body let go of it before it had ended.
    Dropped,
    /// A deploy gave the step an undo.
    UndoAdded,
    /// An attempt of its undo began.
    UndoStarted,
    /// That attempt failed.
    UndoFailed,
    /// Its undo succeeded.
    Undone,
    /// The child's run exists.
    ChildOpened,
    /// A message came from outside. Its path is its channel.
    Arrived,
    /// It was decided that the scope unwinds.
    Unwinding,
    /// The run ended.
    Closed,
    /// A repair began.
    RepairStarted,
    /// The repair is over.
    RepairEnded,
}
