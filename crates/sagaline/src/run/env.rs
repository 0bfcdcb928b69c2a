use std::collections::HashMap;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use super::Probe;
use crate::committer::Committer;
use crate::group_read::GroupRead;
use crate::host::Host;
use crate::journal::{Json, Record, RunId, Timestamp};
use crate::limits::Limits;
use crate::saga::Registry;
use crate::store::{Rows, RunInfo, Store, StoreError, StoreResult};
use crate::worker::Worker;

/// What all runs of one engine share.
pub(crate) struct Env {
    pub host: Arc<dyn Host>,
    pub store: Arc<dyn Store>,
    pub committer: Committer,
    pub limits: Limits,
    pub sagas: Registry,
    pub probe: Option<Arc<dyn Probe>>,
    pub stage: AtomicU8,
    pub worker: Weak<Worker>,
    pub reads: Reads,
}

/// The reads that every caller or run makes, and so are worth grouping.
pub(crate) struct Reads {
    runs: GroupRead<RunId, Option<RunInfo>>,
    signals: GroupRead<(RunId, u32), Vec<Vec<u8>>>,
}

impl Reads {
    pub fn of(store: &Arc<dyn Store>) -> Self {
        let (for_runs, for_signals) = (store.clone(), store.clone());
        let runs = GroupRead::new(move |ids: Vec<RunId>| {
            let store = for_runs.clone();
            Box::pin(async move {
                let found: HashMap<_, _> =
                    store.runs(ids.clone()).await?.into_iter().map(|run| (run.id, run)).collect();
                Ok(ids.iter().map(|id| found.get(id).cloned()).collect())
            })
        });
        let signals = GroupRead::new(move |wanted| {
            let store = for_signals.clone();
            Box::pin(async move { store.signals(wanted).await })
        });
        Self { runs, signals }
    }
}

/// How far a shutdown has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    Open,
    /// Attempts in flight may finish. Nothing new starts.
    Draining,
    /// The grace period is over.
    Stopped,
}

impl Env {
    pub fn now(&self) -> Timestamp {
        self.host.now().into()
    }

    pub fn worker(&self) -> Option<Arc<Worker>> {
        self.worker.upgrade()
    }

    pub async fn info(&self, run: RunId) -> StoreResult<Option<RunInfo>> {
        self.reads.runs.read(&*self.host, run).await
    }

    /// The bodies of a run's signals, without the first `skip`.
    pub async fn signals(&self, run: RunId, skip: u32) -> StoreResult<Vec<Vec<u8>>> {
        self.reads.signals.read(&*self.host, (run, skip)).await
    }

    /// The store, if it is an `S`.
    pub fn database<S: 'static>(&self) -> Option<S> {
        self.store.database()?.downcast().ok().map(|store| *store)
    }

    /// Lets a run hear soon of a signal that was stored for it.
    pub fn signalled(&self, run: RunId) {
        if let Some(worker) = self.worker() {
            self.host.spawn(Box::pin(async move { worker.signalled(run).await }));
        }
    }

    /// Finds the newest record of a kind in some rows of a run's journal.
    pub async fn find_record<T>(&self, run: RunId, rows: Rows, pick: impl Fn(Record) -> Option<T>) -> StoreResult<T> {
        let damaged = |problem: &str| StoreError::Refused(format!("the journal of run {run} is damaged: {problem}"));
        for row in self.store.journal(run, rows).await?.iter().rev() {
            if let Some(found) = row.decode().map_err(|problem| damaged(&problem))?.into_iter().rev().find_map(&pick) {
                return Ok(found);
            }
        }
        Err(damaged("a record is missing"))
    }

    pub async fn input_of(&self, run: RunId) -> StoreResult<Json> {
        self.find_record(
            run,
            Rows::First,
            |record| if let Record::Opened { input, .. } = record { Some(input) } else { None },
        )
        .await
    }

    pub async fn has_input(&self, run: RunId, saga: &str, input: &Json) -> StoreResult<bool> {
        let stored = self.input_of(run).await?;
        // A deploy may have given the type a field with a default, so the stored input is read as today's type.
        let as_of_today =
            |input: &Json| self.sagas.admit_text(saga, input.text(), &self.limits).ok().map(|admitted| admitted.input);
        Ok(stored.same_value(input)
            || as_of_today(&stored).zip(as_of_today(input)).is_some_and(|(stored, input)| stored.same_value(&input)))
    }

    pub fn stage(&self) -> Stage {
        [Stage::Open, Stage::Draining, Stage::Stopped][usize::from(self.stage.load(SeqCst))]
    }

    pub fn advance_to(&self, stage: Stage) {
        self.stage.fetch_max(stage as u8, SeqCst);
    }
}
