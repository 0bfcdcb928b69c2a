//! What a store is asked to write, and how it replies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Count, Cursor, Exchange, Flow, Intervention, NewEvent, Profile, Row, Submission, Taken, WorkerId};
use crate::journal::{Record, RowBuffer, RunId, Status, Timestamp};

/// One transaction of one worker.
#[derive(Clone, Debug)]
pub struct Batch {
    /// Who writes.
    pub worker: WorkerId,
    /// One more than the worker's last batch.
    pub number: i64,
    /// How long from now the worker's lease is to last.
    pub lease: Duration,
    /// The worker's idea of the store's time. What the batch writes is dated by it; leases and claims are not.
    pub at: SystemTime,
    /// Each sees the effects of those before it, except that those which find their own rows, such as claims, come
    /// after all others.
    pub writes: Vec<Write>,
}

/// One write. Unless it says otherwise, its reply is [`Reply::Done`].
///
/// A write that names a run gets [`Reply::NoRun`] if there is none, and [`Reply::WrongStatus`] if the run is not
/// as the write requires.
#[derive(Clone, Debug)]
pub enum Write {
    /// Opens, appends to or lets go of a run.
    Run(RunWrite),
    /// Takes runs that have no owner and are due. Replies [`Reply::Claimed`].
    Claim(Wanted),
    /// Leaves word for a run that has not ended, and makes it due unless it is stuck.
    Signal(NewSignal),
    /// Sets a value that callers can read. Only [`RunWrite::then`] holds these.
    Publish {
        /// Whose value it is.
        run: RunId,
        /// Its name within the run.
        name: String,
        /// JSON that means nothing to the store.
        value: String,
    },
    /// Appends an event of no run. If its tenant has such an event with that id, the reply is [`Reply::Repeated`].
    Event(Box<NewEvent>),
    /// Finishes attempts at dispatches, and starts others. Replies [`Reply::Taken`].
    Deliver(Exchange),
    /// Replies [`Reply::Counted`].
    Intervene(Intervention),
    /// Deletes some old events with their dispatches, but none that has one which is ongoing, or failed or
    /// misconfigured and not resolved. Replies [`Reply::Pruned`].
    PruneEvents {
        /// Only those published before this time.
        before: SystemTime,
        /// Where the last part left off.
        after: Option<Cursor>,
    },
    /// Adds to the counts.
    Count(Vec<Count>),
    /// Appends to the inbox, under a number of the store's choice. Replies [`Reply::Submitted`].
    Submit(Box<Submission>),
    /// Replaces the worker's profile.
    Describe(Arc<Profile>),
    /// Applies the write, if any, unless the guard has been passed, which is answered with [`Reply::Settled`]. The
    /// guard is passed if the reply is `Done`.
    Guarded(Guard, Option<Box<Write>>),
    /// Deletes some ended runs. Replies [`Reply::Pruned`].
    Prune(Prune),
    /// Queues a stuck run, and forgets its crashes.
    Resume(RunId),
    /// Queues stuck runs, and keeps their crashes.
    RetryStuck {
        /// Only runs of these.
        sagas: Arc<[String]>,
        /// Only those that were marked stuck by a worker which has since been removed.
        of_the_departed: bool,
    },
    /// Marks a failed run as being repaired, makes it due, and forgets its crashes. It must not be resolved.
    Repair(RunId),
    /// Resolves a failed run that is not resolved or being repaired.
    Dismiss {
        /// Which run.
        run: RunId,
        /// Why that is right.
        note: String,
    },
    /// Names the run to blame if this worker crashes.
    Suspect(Option<RunId>),
    /// Forgets a run's crashes. If it is this worker's suspect, it is so no longer.
    Acquit(RunId),
}

/// What a worker asks for in a claim.
///
/// Sagas take turns, and so do the tenants of a saga. Within a tenant, runs that have been taken up before come
/// first, then those of higher priority, then those that have been due for longest.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// The sagas that it knows, in the order of their names.
    pub sagas: Arc<[String]>,
    /// The bounds of each.
    pub flows: Arc<[Flow]>,
    /// How many runs it has room for.
    pub limit: usize,
    /// It takes one in so many of the runs that are due, and leaves the rest to other workers.
    pub sharers: usize,
}

/// Something that only one of all workers may act on.
#[derive(Clone, Debug)]
pub enum Guard {
    /// Passing it marks the submission done.
    Submission {
        /// Which.
        number: i64,
        /// The run that it came to, if that is not the one which the write names.
        run: Option<RunId>,
        /// Why it was rejected.
        error: Option<String>,
        /// The path in its payload that is at fault, if that is why.
        field: Option<String>,
        /// It repeated an earlier call, and so changed nothing.
        deduplicated: bool,
    },
    /// It has been passed if the dispatch with this number has come to a run, or has ended.
    Dispatch(i64),
    /// It has been passed if this or a later instant of its schedule has.
    Tick {
        /// The schedule's name.
        schedule: String,
        /// The instant.
        at: SystemTime,
    },
}

/// A small part of a sweep over all runs. It spares failed runs that are not resolved, the children of runs that
/// have not ended or are such failures, and events.
#[derive(Clone, Debug)]
pub struct Prune {
    /// The endings to delete, each if it was before its time.
    pub ended_before: Vec<(Status, SystemTime)>,
    /// Where the last part left off.
    pub after: Option<Cursor>,
}

/// All that one run writes in one batch. It is applied whole or not at all.
///
/// The worker must own the run, or be opening it. Otherwise the batch is refused.
#[derive(Clone, Debug)]
pub struct RunWrite {
    /// Which run.
    pub run: RunId,
    /// Creates the run, owned by the worker. If its id or key is taken, the reply is [`Reply::Duplicate`].
    pub open: Option<Arc<NewRun>>,
    /// Appends to the journal. A number that is taken refuses the batch.
    pub rows: Vec<Row>,
    /// Appends events of this run.
    pub events: Vec<NewEvent>,
    /// Lets go of the run.
    pub change: Option<Change>,
    /// If the run has another number of signals than this, the reply is [`Reply::Signalled`].
    pub if_signals: Option<u32>,
    /// Applied after all that, and only if it was. Their replies are dropped.
    pub then: Vec<Write>,
}

/// Word for a run from outside it.
#[derive(Clone, Debug)]
pub struct NewSignal {
    /// Whom it is for.
    pub run: RunId,
    /// If the run has had a signal with this id, the reply is [`Reply::Duplicate`], even after its end.
    pub id: Option<String>,
    /// JSON that means nothing to the store.
    pub body: String,
    /// If it is set, this is a mere message: a queued run stays due when it was, and a run that has had this many
    /// messages gets no more, with the reply [`Reply::Full`].
    pub limit: Option<u32>,
}

/// What is fixed about a run when it opens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NewRun {
    /// The saga's name.
    pub saga: String,
    /// Whose run it is.
    pub tenant: String,
    /// Unique per tenant and saga among the runs that completed or have not ended.
    pub key: Option<String>,
    /// Who asked for it.
    pub actor: Option<String>,
    /// The caller's labels.
    pub metadata: BTreeMap<String, String>,
    /// The ended run that this one repeats.
    pub rerun_of: Option<RunId>,
    /// The run that started this one as its child.
    pub parent: Option<RunId>,
    /// Higher ones are claimed first.
    pub priority: i32,
    /// What [`Flow::per_key`] counts it under.
    pub flow_key: Option<String>,
}

/// How an owner lets go of a run. A run that has ended keeps its status through all of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It is `queued`, and due at this time.
    Queue(SystemTime),
    /// It is `parked`, and due at this time or when it is signalled.
    Park(Option<SystemTime>),
    /// It is `stuck`, for this reason. This also ends a repair.
    Stick(String),
    /// It has ended. Any ending but `completed` releases its key.
    Close(Status),
    /// Its repair is over.
    EndRepair {
        /// Whether nothing stands, which resolves the run.
        repaired: bool,
    },
}

/// What became of one write. Any reply after `Counted` means that the write changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// It was applied.
    Done,
    /// The worker now owns these runs.
    Claimed(Vec<Claim>),
    /// The worker now owns these dispatches.
    Taken(Taken),
    /// So many runs or events were deleted, and the sweep goes on from `next` unless it is over.
    Pruned {
        /// How many.
        deleted: u32,
        /// For [`Prune::after`].
        next: Option<Cursor>,
    },
    /// The row of the inbox has this number.
    Submitted(i64),
    /// It applied to so many.
    Counted(u32),
    /// The event's id is taken.
    Repeated,
    /// The guard had been passed.
    Settled,
    /// This run has the id or holds the key, or has had the signal.
    Duplicate(RunId),
    /// The run has signals that its owner has not seen.
    Signalled,
    /// The run takes no more messages.
    Full,
    /// There is no such run.
    NoRun,
    /// The run has this status, and the write does not apply to it.
    WrongStatus(Status),
}

/// A run that a worker has taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// Which run.
    pub run: RunId,
    /// How many workers crashed while they held it.
    pub crashes: u32,
    /// How many of those had named it as their suspect.
    pub crashes_alone: u32,
}

impl Write {
    /// The run that it names.
    pub(crate) fn run(&self) -> Option<RunId> {
        match self {
            Self::Run(RunWrite { run, .. })
            | Self::Signal(NewSignal { run, .. })
            | Self::Resume(run)
            | Self::Repair(run)
            | Self::Dismiss { run, .. }
            | Self::Acquit(run) => Some(*run),
            Self::Guarded(_, write) => write.as_ref()?.run(),
            _ => None,
        }
    }

    /// The events that it appends.
    pub(crate) fn events(&self) -> &[NewEvent] {
        match self {
            Self::Run(write) => &write.events,
            Self::Event(event) => std::slice::from_ref(event),
            Self::Guarded(_, Some(write)) => write.events(),
            _ => &[],
        }
    }

    pub(crate) fn events_mut(&mut self) -> &mut [NewEvent] {
        match self {
            Self::Run(write) => &mut write.events,
            Self::Event(event) => std::slice::from_mut(event),
            Self::Guarded(_, Some(write)) => write.events_mut(),
            _ => &mut [],
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Run(RunWrite { rows, events, then, .. }) => {
                rows.iter().map(|row| row.records.len()).sum::<usize>()
                    + events.iter().map(|new| new.event.payload.text().len()).sum::<usize>()
                    + then.iter().map(Self::bytes).sum::<usize>()
            }
            Self::Signal(NewSignal { body: text, .. }) | Self::Publish { value: text, .. } => text.len(),
            Self::Event(new) => new.event.payload.text().len(),
            Self::Guarded(_, Some(write)) => write.bytes(),
            Self::Submit(row) => row.payload.as_ref().map_or(0, Vec::len),
            _ => 0,
        }
    }
}

impl RunWrite {
    pub(crate) fn queued(run: RunId, about: Arc<NewRun>, opened: &Record, now: Timestamp, due: Timestamp) -> Self {
        let mut records = RowBuffer::default();
        records.push(opened);
        let (rows, change) = (records.into_rows(0, now.into()), Some(Change::Queue(due.into())));
        Self { open: Some(about), rows, change, ..Self::new(run) }
    }

    /// A write that does nothing yet.
    pub fn new(run: RunId) -> Self {
        Self { run, open: None, rows: Vec::new(), events: Vec::new(), change: None, if_signals: None, then: Vec::new() }
    }
}

impl From<RunWrite> for Write {
    fn from(write: RunWrite) -> Self {
        Self::Run(write)
    }
}

impl From<NewSignal> for Write {
    fn from(signal: NewSignal) -> Self {
        Self::Signal(signal)
    }
}
