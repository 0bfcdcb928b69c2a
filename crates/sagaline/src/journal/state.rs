//! The fold. Live runs, replays and trails all learn a run's state by applying its records here.

use std::collections::HashMap;
use std::iter;
use std::mem::take;
use std::sync::Arc;

use super::fork::Tally;
use super::mail::Mailbox;
use super::step::{Phase, Step};
use super::{
    Address, Emitted, Ending, EntryId, Failure, Json, Kind, Letter, Name, Plain, Position, ROOT, Record, Row, RunId,
};

/// So many entries are quicker to compare than to hash, and most scopes have no more.
const FEW: usize = 8;

pub(super) type Applied = Result<(), &'static str>;

/// A tree of entries. A parent's id is always lower than its children's.
#[derive(Debug, Default)]
pub(crate) struct State {
    pub entries: Vec<Entry>,
    pub input: Json,
    pub awaited_by: Option<EntryId>,
    pub ending: Option<Arc<Ending>>,
    pub repairing: bool,
    /// How many records were applied.
    pub len: Position,
    pub mailboxes: HashMap<Address, Mailbox>,
    /// The number of the last signal that was recorded as a message.
    pub last_arrival: u32,
    /// The entry of each round, by its key.
    pub rounds: HashMap<Name, EntryId>,
    /// The run of each child that has been opened.
    pub children: HashMap<EntryId, RunId>,
    pub(super) tallies: HashMap<EntryId, Tally>,
    pub(super) unpublished: Vec<Unpublished>,
    /// Counts the entries of each scope that follow its first `FEW`.
    occurrences: HashMap<(EntryId, &'static str, Name), u32>,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub scope: EntryId,
    pub kind: Kind,
    pub name: Name,
    /// Counts the entries of this kind and name in its scope, from 1.
    pub occurrence: u32,
    pub began_at: Position,
    pub outcome: Option<(Position, Settled)>,
    pub children: Vec<EntryId>,
    pub unwinding: Option<(Position, Box<Failure>)>,
    /// Stays at its default unless the entry is a step.
    pub step: Step,
}

#[derive(Debug)]
pub(crate) enum Settled {
    Succeeded(Json),
    Failed(Box<Failure>),
    Dropped(Box<Failure>),
}

#[derive(Debug)]
pub(super) struct Unpublished {
    pub position: Position,
    /// The scope that must succeed for it to go out. An undo's events have none.
    pub scope: Option<EntryId>,
    pub event: Emitted,
}

impl State {
    /// Folds a whole journal. The error says how it is damaged.
    pub fn fold(rows: &[Row]) -> Result<Self, String> {
        let (state, damage) = Self::fold_readable(rows, |_, _, _| {});
        damage.map_or(Ok(state), Err)
    }

    /// Folds a journal up to any damage, showing each record and the state before it to `visit`.
    pub fn fold_readable(rows: &[Row], mut visit: impl FnMut(&Self, &Row, &Record)) -> (Self, Option<String>) {
        let mut state = Self::default();
        let folded = iter::zip(0.., rows).try_for_each(|(number, row)| {
            if row.number != number {
                return Err(format!("row {number} is missing"));
            }
            row.decode()?.into_iter().try_for_each(|record| {
                visit(&state, row, &record);
                state.apply(record).map_err(|problem| format!("in row {number}, {problem}"))
            })
        });
        let damage = folded.err().or_else(|| state.entries.is_empty().then(|| "it has no records".to_owned()));
        (state, damage)
    }

    pub fn apply(&mut self, record: Record) -> Applied {
        if self.entries.is_empty() != matches!(record, Record::Opened { .. }) {
            return Err("the run is not opened exactly once, by the first record");
        }
        match record {
            Record::Opened { input, awaited_by } => {
                (self.input, self.awaited_by) = (input, awaited_by);
                self.push(ROOT, Kind::Scope, Name::default(), 1);
            }
            Record::Began { scope, kind, name } => self.begin(scope, kind, name)?,
            Record::Noted { scope, kind, name, value } => self.note(scope, kind, name, value)?,
            Record::Succeeded { entry, value, events } => {
                self.check_success(entry, &value)?;
                self.settle(entry, Settled::Succeeded(value))?;
                self.emit(Some(self[entry].scope), events);
            }
            Record::Failed { entry, failure } => self.settle(entry, Settled::Failed(Box::new(failure)))?,
            Record::Dropped { entry, failure } => self.settle(entry, Settled::Dropped(Box::new(failure)))?,
            Record::AttemptStarted { entry } => self.step(entry)?.effect.start()?,
            Record::AttemptFailed { entry, failure, retry_at, ends_doubt } => {
                let effect = &mut self.step(entry)?.effect;
                effect.in_doubt &= !ends_doubt;
                effect.fail(failure, retry_at)?;
            }
            Record::UndosAdded { entry, undos } => self.step(entry)?.undos = undos,
            Record::UndoStarted { entry } => self.step(entry)?.undo.start()?,
            Record::UndoFailed { entry, failure, retry_at } => self.step(entry)?.undo.fail(failure, retry_at)?,
            Record::Undone { entry, events } => {
                self.step(entry)?.undo.succeed()?;
                self.emit(None, events);
            }
            Record::ChildStarted { entry, run } => {
                self.step(entry)?;
                self.children.insert(entry, run);
            }
            Record::Arrived { signal, letter } => {
                self.last_arrival = signal;
                self.post(letter);
            }
            Record::Received { entry, channel, count } => self.receive(entry, channel, count)?,
            Record::Unwinding { scope, cause } => {
                let position = self.len;
                if self.scope(scope)?.unwinding.replace((position, Box::new(cause))).is_some() {
                    return Err("a scope unwinds twice");
                } else if self[scope].kind == Kind::Branch {
                    self.count_loss(scope);
                }
            }
            Record::Closed(ending) => {
                self.unpublished.clear();
                if self.ending.replace(ending).is_some() {
                    return Err("the run is closed twice");
                }
            }
            Record::RepairStarted {} => {
                self.repairing = true;
                self.entries.iter_mut().for_each(|entry| entry.step.undo.renew());
            }
            Record::RepairEnded {} => {
                self.repairing = false;
                self.unpublished.clear();
            }
        }
        self.len += 1;
        Ok(())
    }

    pub fn next_entry(&self) -> EntryId {
        self.entries.len() as EntryId
    }

    /// The entry, then the scopes around it, ending with the run's own.
    pub fn ancestry(&self, entry: EntryId) -> impl Iterator<Item = EntryId> {
        iter::successors(Some(entry), |&id| (id != ROOT).then(|| self[id].scope))
    }

    pub fn lineage(&self, entry: EntryId) -> impl Iterator<Item = &Entry> {
        self.ancestry(entry).map(|id| &self[id])
    }

    /// The first decision to unwind that covers this entry.
    pub fn doom(&self, entry: EntryId) -> Option<(Position, &Failure)> {
        let decisions = self.lineage(entry).filter_map(|entry| entry.unwinding.as_ref());
        decisions.min_by_key(|(position, _)| *position).map(|(position, cause)| (*position, &**cause))
    }

    /// The entry and all below it, in no order.
    pub fn subtree(&self, top: EntryId) -> Vec<EntryId> {
        let mut found = vec![top];
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            found.extend(&self[id].children);
            next += 1;
        }
        found
    }

    /// The names from the run's scope down to the entry. A repeat has its number, as in `reserve#2`.
    pub fn path(&self, entry: EntryId) -> Vec<String> {
        let mut path: Vec<String> = self.lineage(entry).map(Entry::label).collect();
        path.pop();
        path.reverse();
        path
    }

    pub fn shown_path(&self, entry: EntryId) -> String {
        self.path(entry).join(" / ")
    }

    /// Names an entry in a sentence.
    pub fn describe(&self, entry: EntryId) -> String {
        match entry {
            ROOT => "the body".to_owned(),
            _ => format!("{} `{}`", self[entry].kind.word(), Plain(&self.shown_path(entry))),
        }
    }

    fn begin(&mut self, scope: EntryId, kind: Kind, name: Name) -> Applied {
        let entry = self.next_entry();
        if matches!(kind, Kind::Join { fork, .. } if self.entries.get(fork as usize).is_none()) {
            return Err("an unknown fork is joined");
        }
        self.scope(scope)?;
        let occurrence = self.count_occurrence(scope, &kind, &name);
        self[scope].children.push(entry);
        self.push(scope, kind, name, occurrence);
        self.start_listening(entry);
        if let Some(undos) = self[entry].kind.undos() {
            self[entry].step.is_child = matches!(self[entry].kind, Kind::Child { .. });
            self[entry].step.undos = undos;
            self[entry].step.effect.start()?;
        }
        Ok(())
    }

    fn note(&mut self, scope: EntryId, kind: Kind, name: Name, mut value: Json) -> Applied {
        let entry = self.next_entry();
        match &kind {
            Kind::Emit => self.emit(Some(scope), vec![Emitted { event_type: name.clone(), payload: take(&mut value) }]),
            Kind::Send { to, if_waiting } => {
                self.post(Letter {
                    to: (**to).clone(),
                    value: take(&mut value),
                    sent_at: None,
                    if_waiting: *if_waiting,
                });
            }
            Kind::Round => drop(self.rounds.insert(name.clone(), entry)),
            _ => {}
        }
        self.begin(scope, kind, name)?;
        self.settle(entry, Settled::Succeeded(value))
    }

    fn count_occurrence(&mut self, scope: EntryId, kind: &Kind, name: &Name) -> u32 {
        // A fork refuses two branches of one name.
        if *kind == Kind::Branch {
            return 1;
        }
        let (siblings, word) = (&self[scope].children, kind.word());
        let is_same = |&&id: &&EntryId| self[id].name == *name && self[id].kind.word() == word;
        let early = siblings.iter().take(FEW).filter(is_same).count() as u32;
        if siblings.len() < FEW {
            return early + 1;
        }
        early + *self.occurrences.entry((scope, word, name.clone())).and_modify(|later| *later += 1).or_insert(1)
    }

    fn push(&mut self, scope: EntryId, kind: Kind, name: Name, occurrence: u32) {
        let (began_at, children, step) = (self.len, Vec::new(), Step::default());
        self.entries.push(Entry {
            scope,
            kind,
            name,
            occurrence,
            began_at,
            outcome: None,
            children,
            unwinding: None,
            step,
        });
    }

    pub(super) fn settle(&mut self, id: EntryId, outcome: Settled) -> Applied {
        let entry = self.entries.get_mut(id as usize).filter(|_| id != ROOT).ok_or("an unknown entry ends")?;
        if entry.outcome.is_some() {
            return Err("an entry ends twice");
        }
        match (entry.kind.undos(), &outcome) {
            (Some(_), Settled::Succeeded(_)) => entry.step.effect.succeed()?,
            (Some(_), Settled::Failed(failure)) => {
                entry.step.effect.give_up(failure, entry.step.is_child && failure.unsure)
            }
            (Some(_), Settled::Dropped(failure)) => {
                entry.step.effect.give_up(failure, entry.step.effect.phase == Phase::Open)
            }
            (None, _) => {}
        }
        let succeeded = matches!(outcome, Settled::Succeeded(_));
        entry.outcome = Some((self.len, outcome));
        match entry.kind {
            Kind::Branch => self.count_end(id, succeeded),
            _ => self.stop_listening(id),
        }
        Ok(())
    }

    /// A body takes these values on trust.
    fn check_success(&self, entry: EntryId, value: &Json) -> Applied {
        let is_sound = match self.entries.get(entry as usize).map(|entry| &entry.kind) {
            Some(Kind::Receive { until, .. }) => value.is_null() && until.is_some(),
            Some(&Kind::Join { fork, gather, .. }) => {
                value.decode().is_ok_and(|ended| self.is_met(fork, gather, ended))
            }
            _ => true,
        };
        if is_sound { Ok(()) } else { Err("a wait ends with what it did not wait for") }
    }

    fn emit(&mut self, scope: Option<EntryId>, events: Vec<Emitted>) {
        let position = self.len;
        self.unpublished.extend(events.into_iter().map(|event| Unpublished { position, scope, event }));
    }

    fn scope(&mut self, id: EntryId) -> Result<&mut Entry, &'static str> {
        self.entries.get_mut(id as usize).filter(|entry| entry.kind.is_scope()).ok_or("an unknown scope is named")
    }

    fn step(&mut self, id: EntryId) -> Result<&mut Step, &'static str> {
        let entry = self.entries.get_mut(id as usize).filter(|entry| entry.kind.undos().is_some());
        entry.map(|entry| &mut entry.step).ok_or("an unknown step is named")
    }
}

impl Entry {
    fn label(&self) -> String {
        match self.occurrence {
            1 => self.name.to_string(),
            occurrence => format!("{}#{occurrence}", self.name),
        }
    }
}

impl std::ops::Index<EntryId> for State {
    type Output = Entry;

    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id as usize]
    }
}

impl std::ops::IndexMut<EntryId> for State {
    fn index_mut(&mut self, id: EntryId) -> &mut Entry {
        &mut self.entries[id as usize]
    }
}
