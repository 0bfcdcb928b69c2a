//! Works out a batch's replies and changes, with no I/O, from the rows that it touches.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::take;

use uuid::Uuid;

use super::run_row::RunRow;
use super::values::args;
use super::{Changes, Table, events, stale};
use crate::journal::{Json, RunId, Timestamp};
use crate::store::{
    Batch, Change, Guard, NewEvent, NewRun, NewSignal, Reply, RunWrite, StoreError, StoreResult, Write,
};

pub type Key<'a> = [&'a str; 3];

/// What a plan rests on, besides the rows of runs.
#[derive(Default)]
pub struct Facts<'a> {
    /// Otherwise the rows are as this worker last saw them, and it is taken that no key is held. A plan that would
    /// give any reply but `Done` on that basis is stale.
    pub are_locked: bool,
    /// By key, saga and tenant.
    pub holders: HashMap<Key<'a>, RunId>,
    pub signal_ids: HashSet<String>,
    /// Of events of no run, each with its tenant.
    pub event_ids: HashSet<[&'a str; 2]>,
    pub open_guards: HashSet<GuardId<'a>>,
}

pub struct Plan<'a, 'r> {
    batch: &'a Batch,
    now: Timestamp,
    rows: &'r mut HashMap<RunId, RunRow>,
    facts: Facts<'a>,
    /// All runs whose rows it has used.
    pub touched: Vec<RunId>,
    pub opened: Vec<(RunId, &'a NewRun)>,
    /// Each with the run that its write was for.
    pub passed_guards: Vec<(&'a Guard, Option<RunId>)>,
    journal: Table<'a, 5>,
    events: Table<'a, 8>,
    dispatches: Table<'a, 6>,
    routes: Option<i64>,
    signals: Table<'a, 5>,
    published: BTreeMap<(i64, &'a str), &'a str>,
}

impl NewRun {
    pub(super) fn full_key(&self) -> Option<Key<'_>> {
        Some([self.key.as_deref()?, &self.saga, &self.tenant])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum GuardId<'a> {
    Submission(i64),
    Dispatch(i64),
    Tick(&'a str, i64),
}

impl Guard {
    pub(super) fn id(&self) -> GuardId<'_> {
        match self {
            Self::Submission { number, .. } => GuardId::Submission(*number),
            Self::Dispatch(number) => GuardId::Dispatch(*number),
            Self::Tick { schedule, at } => GuardId::Tick(schedule, Timestamp::from(*at).millis()),
        }
    }
}

impl NewSignal {
    /// Short, and unique among those of all runs.
    pub(super) fn stored_id(&self) -> Option<String> {
        self.id.as_ref().map(|id| Uuid::new_v5(&self.run.0, id.as_bytes()).simple().to_string())
    }
}

impl<'a, 'r> Plan<'a, 'r> {
    pub fn new(batch: &'a Batch, rows: &'r mut HashMap<RunId, RunRow>, facts: Facts<'a>) -> Self {
        let (touched, journal) = (Vec::with_capacity(batch.writes.len()), Vec::with_capacity(batch.writes.len()));
        let (opened, passed_guards, events, dispatches, signals, published) = Default::default();
        Self {
            batch,
            now: batch.at.into(),
            rows,
            facts,
            touched,
            opened,
            passed_guards,
            journal,
            events,
            dispatches,
            routes: None,
            signals,
            published,
        }
    }

    pub fn add(&mut self, write: &'a Write) -> StoreResult<Reply> {
        let now = self.now;
        let reply = match write {
            Write::Run(write) => self.write_run(write)?,
            Write::Signal(signal) => self.signal(signal),
            Write::Publish { run, name, value } => {
                let number = self.rows.get(run).map(|row| row.number);
                self.published.extend(number.map(|number| ((number, name.as_str()), value.as_str())));
                Reply::Done
            }
            Write::Event(new) if !self.facts.event_ids.insert([&new.event.id, &new.event.tenant]) => Reply::Repeated,
            Write::Event(new) => self.append_event(None, new).map(|()| Reply::Done)?,
            Write::Resume(run) => self.change(*run, |row| row.resume(now)),
            Write::Repair(run) => self.change(*run, |row| row.repair(now)),
            Write::Dismiss { run, note } => self.change(*run, |row| row.dismiss(note)),
            Write::Acquit(run) => self.change(*run, RunRow::acquit),
            Write::Guarded(guard, write) => self.guarded(guard, write.as_deref())?,
            // These take statements of their own.
            Write::Claim(_)
            | Write::RetryStuck { .. }
            | Write::Suspect(_)
            | Write::Prune(_)
            | Write::Deliver(_)
            | Write::Intervene(_)
            | Write::PruneEvents { .. }
            | Write::Count(_)
            | Write::Submit(_)
            | Write::Describe(_) => Reply::Done,
        };
        if reply == Reply::Done || self.facts.are_locked { Ok(reply) } else { Err(stale()) }
    }

    pub fn changes(&mut self, replies: String) -> Changes<'a> {
        let opened = self.opened.iter().map(|&(id, run)| {
            // A label starts a line of its own, where no text inside another can, so a list can search for it.
            let metadata = serde_json::to_string_pretty(&run.metadata).ok().filter(|_| !run.metadata.is_empty());
            #[rustfmt::skip]
            let fixed = args![
                id, &*run.saga, &*run.tenant, run.key.as_deref(), run.actor.as_deref(), metadata, run.rerun_of, run.parent,
                run.flow_key.as_ref().map(|key| Json::of(&(&run.tenant, key)).text().to_owned()), i64::from(run.priority),
                self.now,
            ];
            self.rows[&id].state(fixed)
        });
        let (opened, mut changed) = (opened.collect(), Vec::new());
        for id in &self.touched {
            let Some(row) = self.rows.get_mut(id) else { continue };
            if take(&mut row.is_changed) && row.number > 0 {
                changed.push(row.state(args![row.number, row.version]));
                row.version += 1;
            }
        }
        let Batch { worker, number, lease, .. } = *self.batch;
        let published = self.published.iter().map(|(&(run, name), &value)| args![run, name, value]).collect();
        let (journal, events, signals) = (take(&mut self.journal), take(&mut self.events), take(&mut self.signals));
        let (routes, dispatches) = (self.routes, take(&mut self.dispatches));
        Changes {
            worker,
            number,
            lease,
            replies,
            changed,
            opened,
            journal,
            signals,
            published,
            routes,
            events,
            dispatches,
        }
    }

    fn write_run(&mut self, write: &'a RunWrite) -> StoreResult<Reply> {
        if let Some(holder) = write.open.as_deref().and_then(|run| self.open(write, run)) {
            return Ok(Reply::Duplicate(holder));
        }
        let Some(row) = self.rows.get_mut(&write.run).filter(|row| row.owner == Some(self.batch.worker)) else {
            return Err(StoreError::Refused("the worker does not own the run".into()));
        };
        if write.if_signals.is_some_and(|seen| seen != row.signals) {
            return Ok(Reply::Signalled);
        }
        // The row is written even so, to find out whether it still is as we remember it.
        row.is_changed |= write.if_signals.is_some();
        write.change.iter().for_each(|change| row.let_go(change, self.now));
        // Memory counts on the unique index to find a key's holder, and a run that has released its key meets none.
        if row.number < 0 && !row.holds_key() && !self.facts.are_locked {
            return Err(stale());
        }
        let number = row.number;
        self.touched.push(write.run);
        for row in &write.rows {
            let records = str::from_utf8(&row.records).map_err(|error| StoreError::Refused(error.to_string()))?;
            self.journal.push(args![number, row.number, row.at, row.checksum, records]);
        }
        write.events.iter().try_for_each(|event| self.append_event(Some(write.run), event))?;
        write.then.iter().try_for_each(|follow_up| self.add(follow_up).map(drop))?;
        Ok(Reply::Done)
    }

    /// Gives the run that is in the way, if one is.
    fn open(&mut self, write: &RunWrite, run: &'a NewRun) -> Option<RunId> {
        let holder = run.full_key().and_then(|key| self.facts.holders.get(&key).copied());
        let holder = holder.filter(|holder| self.rows.get(holder).is_none_or(RunRow::holds_key));
        let in_the_way = self.rows.contains_key(&write.run).then_some(write.run).or(holder);
        if in_the_way.is_none() {
            self.facts.holders.extend(run.full_key().map(|key| (key, write.run)));
            self.opened.push((write.run, run));
            let fresh = matches!(write.change, Some(Change::Queue(_)));
            self.rows.insert(write.run, RunRow::new(-(self.opened.len() as i64), self.batch.worker, fresh));
        }
        in_the_way
    }

    fn signal(&mut self, signal: &'a NewSignal) -> Reply {
        let (id, now) = (signal.stored_id(), self.now);
        if id.as_ref().is_some_and(|id| self.facts.signal_ids.contains(id)) {
            return Reply::Duplicate(signal.run);
        }
        let reply = self.change(signal.run, |row| row.signal(signal, now));
        if let Some(row) = self.rows.get(&signal.run).filter(|_| reply == Reply::Done) {
            self.facts.signal_ids.extend(id.clone());
            self.signals.push(args![row.number, row.signals, now, id, &*signal.body]);
        }
        reply
    }

    fn guarded(&mut self, guard: &'a Guard, write: Option<&'a Write>) -> StoreResult<Reply> {
        if !self.facts.open_guards.contains(&guard.id()) {
            return Ok(Reply::Settled);
        }
        let reply = write.map_or(Ok(Reply::Done), |write| self.add(write))?;
        if reply == Reply::Done {
            self.facts.open_guards.remove(&guard.id());
            self.passed_guards.push((guard, write.and_then(Write::run)));
        }
        Ok(reply)
    }

    fn change(&mut self, run: RunId, change: impl FnOnce(&mut RunRow) -> Reply) -> Reply {
        self.touched.push(run);
        self.rows.get_mut(&run).map_or(Reply::NoRun, change)
    }

    fn append_event(
        &mut self,
        run: Option<RunId>,
        NewEvent { event, dispatches, routes }: &'a NewEvent,
    ) -> StoreResult<()> {
        if self.routes.get_or_insert(*routes) != routes {
            return Err(stale());
        }
        let payload = event.payload.text();
        #[rustfmt::skip]
        self.events.push(args![
            events::of_run(run), event.time, &*event.tenant, &*event.id, &*event.event_type, event.actor.as_deref(),
            event.traceparent.as_deref(), payload,
        ]);
        let nth = -(self.events.len() as i64);
        self.dispatches.extend(dispatches.iter().map(|new| {
            args![nth, &*new.destination, &*new.policy, new.order_key.as_deref(), payload.len(), new.due_at(self.now)]
        }));
        Ok(())
    }
}
