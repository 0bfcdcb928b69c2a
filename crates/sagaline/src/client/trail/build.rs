//! From records to a trail's entries.

use super::{Awaited, ForkSummary, Happened, Trail, TrailEntry};
use crate::journal::{Address, EntryId, Failure, Gather, Json, Kind, Outcome, ROOT, Record, Row, State};
use crate::store::RunInfo;

impl Trail {
    pub(crate) fn new(run: RunInfo, rows: &[Row], cancel: Option<String>) -> Self {
        let mut entries = Vec::new();
        let mut about = Vec::new();
        let (state, damage) = State::fold_readable(rows, |state, row, record| {
            let (id, mut entry) = TrailEntry::of(state, row, record);
            entry.fork = ForkSummary::at_join(state, id, record).map(Box::new);
            about.push(id);
            entries.push(entry);
        });
        // The last may be the record that the fold refused.
        entries.truncate(state.len as usize);
        for (entry, id) in entries.iter_mut().zip(about).filter(|(_, id)| *id != ROOT) {
            (entry.path, entry.kind) = (state.path(id), state[id].kind.word());
            if entry.happened == Happened::Started {
                entry.awaited = state.addresses(id).iter().map(Awaited::at).collect();
            }
            if let Some(policy) = state[id].kind.policy().filter(|_| entry.happened == Happened::Recorded) {
                let declared = state[id].children.iter().take(policy.branches as usize);
                let branches = declared.map(|&branch| (state[branch].name.to_string(), None)).collect();
                (entry.happened, entry.until) = (Happened::Started, policy.deadline.map(Into::into));
                entry.fork = ForkSummary::new(&state, id, branches).map(Box::new);
            }
        }
        let standing = if state.ending.is_some() { state.standing() } else { Vec::new() };
        let pending_cancel = cancel.filter(|_| state.entries.first().is_none_or(|root| root.unwinding.is_none()));
        Self { run, entries, ending: state.ending.as_deref().cloned(), standing, pending_cancel, damage }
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
            fork: None,
            child: None,
            awaited: Vec::new(),
        };
        let valued = |happened, value: &Json| Self { value: value.clone(), ..plain(happened) };
        let failed = |happened, failure: &Failure| Self { failure: Some(failure.clone()), ..plain(happened) };
        let step = |id: EntryId| state.entries.get(id as usize).map(|entry| &entry.step);
        let tries = |id, more| {
            step(id).map(|step| step.effect.started + more).filter(|&number| number > 0 && !state[id].step.is_child)
        };
        let undos = |id, more| step(id).map(|step| step.undo.started + more);
        match record {
            Record::Opened { input, .. } => (ROOT, valued(Happened::Started, input)),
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
            &Record::AttemptFailed { entry, ref failure, retry_at, .. } => {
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
            &Record::ChildStarted { entry, run } => (entry, Self { child: Some(run), ..plain(Happened::ChildOpened) }),
            Record::Arrived { letter, .. } => (
                ROOT,
                Self { path: vec![letter.to.to_string()], kind: "message", ..valued(Happened::Arrived, &letter.value) },
            ),
            &Record::Received { entry, channel, count } => {
                (entry, valued(Happened::Succeeded, &Json::of(&state.first_messages(entry, channel, count))))
            }
            Record::Unwinding { scope, cause } => (*scope, failed(Happened::Unwinding, cause)),
            Record::Closed(ending) => (ROOT, valued(Happened::Closed, &ending.output)),
            Record::RepairStarted {} => (ROOT, plain(Happened::RepairStarted)),
            Record::RepairEnded {} => (ROOT, plain(Happened::RepairEnded)),
        }
    }
}

impl Awaited {
    fn at(address: &Address) -> Self {
        match address {
            Address::Channel(name) => Self::Message { channel: name.to_string(), key: None },
            Address::Keyed(name, key) => Self::Message { channel: name.to_string(), key: Some(key.to_string()) },
            Address::Report { round, branch } => Self::Report { round: round.to_string(), branch: branch.to_string() },
        }
    }
}

impl ForkSummary {
    fn new(state: &State, fork: EntryId, branches: Vec<(String, Option<Outcome<()>>)>) -> Option<Self> {
        let policy = state[fork].kind.policy()?;
        Some(Self { join: policy.join, abort_on_failure: policy.abort, limit: policy.limit, branches })
    }

    /// If the record ends a join.
    fn at_join(state: &State, entry: EntryId, record: &Record) -> Option<Self> {
        let Kind::Join { fork, gather, .. } = state.entries.get(entry as usize)?.kind else { return None };
        let branches = match (record, gather) {
            (Record::Succeeded { value, .. }, Gather::Next(_)) => state.gathered(fork, gather, value.decode().ok()?),
            (Record::Succeeded { .. } | Record::Failed { .. }, _) => state[fork].children.clone(),
            _ => return None,
        };
        Self::new(
            state,
            fork,
            branches.into_iter().map(|id| (state[id].name.to_string(), state.branch_outcome(id))).collect(),
        )
    }
}
