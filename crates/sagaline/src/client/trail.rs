//! A journal as people and programs read it.

use std::fmt;
use std::time::SystemTime;

use crate::journal::{Ending, EntryId, Failure, Json, Kind, Leftover, Plain, ROOT, Record, Row, State, Timestamp};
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
    /// What that is: `run`, `scope`, `step`, `sleep`, `event`, `now`, `uuid`, `random` or `version`.
    pub kind: &'static str,
    /// What happened to it.
    pub happened: Happened,
    /// The number of the attempt, for a step or an undo.
    pub attempt: Option<u32>,
    /// The end of a sleep or a back-off.
    pub until: Option<SystemTime>,
    /// The input, output, payload or recorded value. It is null if there is none.
    pub value: Json,
    /// The error, or the cause of unwinding.
    pub failure: Option<Failure>,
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
    /// It was decided that the scope unwinds.
    Unwinding,
    /// The run ended.
    Closed,
    /// A repair began.
    RepairStarted,
    /// The repair is over.
    RepairEnded,
}

impl Trail {
    pub(super) fn new(run: RunInfo, rows: &[Row]) -> Self {
        let mut entries = Vec::new();
        let mut about = Vec::new();
        let (state, damage) = State::fold_readable(rows, |state, row, record| {
            let (id, entry) = TrailEntry::of(state, row, record);
            about.push(id);
            entries.push(entry);
        });
        // The last may be the record that the fold refused.
        entries.truncate(state.len as usize);
        for (entry, id) in entries.iter_mut().zip(about).filter(|(_, id)| *id != ROOT) {
            (entry.path, entry.kind) = (state.path(id), state[id].kind.word());
        }
        let standing = if state.ending.is_some() { state.standing() } else { Vec::new() };
        Self { run, entries, ending: state.ending.as_deref().cloned(), standing, damage }
    }
}

impl TrailEntry {
    /// `state` is as it was before the record. The path and kind are filled in later.
    fn of(state: &State, row: &Row, record: &Record) -> (EntryId, Self) {
        let plain = |happened| Self {
            at: row.at,
            path: Vec::new(),
            kind: "run",
            happened,
            attempt: None,
            until: None,
            value: Json::default(),
            failure: None,
        };
        let valued = |happened, value: &Json| Self { value: value.clone(), ..plain(happened) };
        let failed = |happened, failure: &Failure| Self { failure: Some(failure.clone()), ..plain(happened) };
        let step = |id: EntryId| state.entries.get(id as usize).map(|entry| &entry.step);
        let tries = |id, more| step(id).map(|step| step.effect.started + more).filter(|&number| number > 0);
        let undos = |id, more| step(id).map(|step| step.undo.started + more);
        match record {
            Record::Opened { input } => (ROOT, valued(Happened::Started, input)),
            Record::Began { kind, .. } => {
                let (attempt, until) = (matches!(kind, Kind::Step(_)).then_some(1), kind.deadline().map(Into::into));
                (state.next_entry(), Self { attempt, until, ..plain(Happened::Started) })
            }
            Record::Noted { value, .. } => (state.next_entry(), valued(Happened::Recorded, value)),
            &Record::Succeeded { entry, ref value, .. } => {
                (entry, Self { attempt: tries(entry, 0), ..valued(Happened::Succeeded, value) })
            }
            Record::Failed { entry, failure } => (*entry, failed(Happened::Failed, failure)),
            Record::Dropped { entry, failure } => (*entry, failed(Happened::Dropped, failure)),
            &Record::AttemptStarted { entry } => (entry, Self { attempt: tries(entry, 1), ..plain(Happened::Started) }),
            &Record::AttemptFailed { entry, ref failure, retry_at } => {
                let (attempt, until) = (tries(entry, 0), retry_at.map(Into::into));
                (entry, Self { attempt, until, ..failed(Happened::AttemptFailed, failure) })
            }
            &Record::UndosAdded { entry, .. } => (entry, plain(Happened::UndoAdded)),
            &Record::UndoStarted { entry } => {
                (entry, Self { attempt: undos(entry, 1), ..plain(Happened::UndoStarted) })
            }
            &Record::UndoFailed { entry, ref failure, retry_at } => {
                let (attempt, until) = (undos(entry, 0), retry_at.map(Into::into));
                (entry, Self { attempt, until, ..failed(Happened::UndoFailed, failure) })
            }
            &Record::Undone { entry, .. } => (entry, Self { attempt: undos(entry, 0), ..plain(Happened::Undone) }),
            Record::Unwinding { scope, cause } => (*scope, failed(Happened::Unwinding, cause)),
            Record::Closed(ending) => (ROOT, valued(Happened::Closed, &ending.output)),
            Record::RepairStarted {} => (ROOT, plain(Happened::RepairStarted)),
            Record::RepairEnded {} => (ROOT, plain(Happened::RepairEnded)),
        }
    }
}

impl fmt::Display for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = &self.run;
        write!(f, "{} {}: {}", Plain(&run.saga), run.id, run.status)?;
        run.resolution.iter().try_for_each(|resolution| write!(f, ", {}", format!("{resolution:?}").to_lowercase()))?;
        run.key.iter().try_for_each(|key| write!(f, " (key {})", Plain(key)))?;
        for entry in &self.entries {
            let since_start = Timestamp::from(entry.at).since(self.entries[0].at.into());
            write!(f, "\n{:>9.3}s  {entry}", since_start.as_secs_f64())?;
        }
        self.standing.iter().try_for_each(|step| write!(f, "\n  may still stand: {step}"))?;
        let without_undo = self.ending.iter().flat_map(|ending| &ending.without_undo);
        without_undo.into_iter().try_for_each(|step| write!(f, "\n  has no undo: {step}"))?;
        run.reason.iter().try_for_each(|reason| write!(f, "\n  reason: {}", Plain(reason)))?;
        self.damage.iter().try_for_each(|damage| write!(f, "\n  the journal is damaged: {}", Plain(damage)))
    }
}

impl fmt::Display for TrailEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)?;
        if !self.path.is_empty() {
            write!(f, " `{}`", Plain(&self.path.join(" / ")))?;
        }
        f.write_str(match self.happened {
            Happened::Started => " started",
            Happened::Succeeded => " succeeded",
            Happened::Recorded => " recorded",
            Happened::AttemptFailed => " attempt failed",
            Happened::Failed => " failed",
            Happened::Dropped => " dropped",
            Happened::UndoAdded => " was given an undo",
            Happened::UndoStarted => " undo started",
            Happened::UndoFailed => " undo failed",
            Happened::Undone => " undone",
            Happened::Unwinding => " unwinding",
            Happened::Closed => " closed",
            Happened::RepairStarted => " repair started",
            Happened::RepairEnded => " repair ended",
        })?;
        self.attempt.filter(|&number| number > 1).iter().try_for_each(|number| write!(f, " (attempt {number})"))?;
        match &self.failure {
            Some(failure) if self.kind == "step" => write!(f, ": {}", Plain(failure.message()))?,
            Some(failure) => write!(f, ": {failure}")?,
            None => {}
        }
        self.until.iter().try_for_each(|&until| write!(f, "; waits until {}", Timestamp::from(until)))
    }
}
