//! Brings a run into memory, new or from its journal, and sees it out again.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tracing::{Instrument, Span};

use super::trials::POISON_REASON;
use super::{Word, Worker};
use crate::committer::Unwritten;
use crate::journal::{Json, RunId, State, Status};
use crate::run::{Driver, Exit, Run, Stage};
use crate::store::{Change, Claim, Loaded, NewRun, RunWrite, StoreError, StoreResult, WorkerId};

impl Worker {
    /// Executes a new run here. It goes on whether or not anybody waits for the reply.
    pub fn open(
        self: &Arc<Self>,
        id: RunId,
        about: Arc<NewRun>,
        input: Json,
        slot: OwnedSemaphorePermit,
    ) -> oneshot::Receiver<Exit> {
        let (tell, told) = oneshot::channel();
        let (worker, span) = (self.clone(), span(id, &about));
        let task = async move {
            let run = Run::open(worker.env.clone(), id, about, input);
            worker.live.lock().insert(id, run.clone());
            let exit = worker.drive(&run, 0, None).await;
            drop(slot);
            let _ = tell.send(exit);
        };
        self.env.host.spawn(task.instrument(span).boxed());
        told
    }

    /// Reads the claimed runs at one go, and gives each its task.
    pub(super) async fn resume_all(
        self: Arc<Self>,
        claims: Vec<Claim>,
        owner: WorkerId,
        slots: Vec<OwnedSemaphorePermit>,
    ) {
        let ids = || claims.iter().map(|claim| claim.run).collect();
        let signals_missed = self.signals_missed.load(SeqCst);
        let loaded = match self.env.committer.persist(|| self.env.store.load(ids())).await {
            Ok(loaded) => loaded,
            // The engine is stopping.
            Err(StoreError::Unavailable(_)) => return,
            Err(error) => claims.iter().map(|_| Err(error.clone())).collect(),
        };
        for ((claim, loaded), slot) in claims.into_iter().zip(loaded).zip(slots) {
            let worker = self.clone();
            self.env.host.spawn(Box::pin(async move {
                match worker.revive(&claim, owner, loaded) {
                    Ok((run, rows_written)) => worker.resume(run, rows_written, claim, signals_missed).await,
                    Err(reason) => worker.stick(claim.run, owner, reason).await,
                }
                drop(slot);
            }));
        }
    }

    /// The error is why the run is stuck.
    fn revive(&self, claim: &Claim, owner: WorkerId, loaded: StoreResult<Loaded>) -> Result<(Arc<Run>, u32), String> {
        if claim.is_poison() {
            return Err(POISON_REASON.to_owned());
        }
        let Loaded { info, rows, signals } =
            loaded.map_err(|error| format!("it cannot be read: {error}; mend the store, then resume the run"))?;
        let damaged = |problem: &str| format!("the journal is damaged: {problem}; restore it, then resume the run");
        let state = State::fold(&rows).map_err(|problem| damaged(&problem))?;
        // Only a repair brings back a run that has ended.
        if state.ending.as_ref().map(|ending| ending.status) != info.status.is_ended().then_some(Status::Failed) {
            return Err(damaged("it does not agree with the run's status"));
        }
        let run = Run::resume(self.env.clone(), claim.run, Arc::new(info.into()), owner, state);
        run.take_signals(&signals);
        Ok((run, rows.len() as u32))
    }

    async fn stick(&self, id: RunId, owner: WorkerId, reason: String) {
        tracing::error!(run = %id, "the run is stuck; its `reason` says why");
        let write = RunWrite { change: Some(Change::Stick(reason)), ..RunWrite::new(id) };
        // Until this is stored, the run is ours and nobody else can take it up.
        while let Err(Unwritten::Refused(why)) = self.env.committer.write_as(owner, write.clone().into()).await
            && self.env.stage() == Stage::Open
        {
            tracing::warn!(run = %id, why, "cannot mark the run stuck");
            self.env.host.sleep(Duration::from_secs(1)).await;
        }
        self.watchers.tell(id, Word::Look);
    }

    async fn resume(&self, run: Arc<Run>, rows_written: u32, claim: Claim, signals_missed: u64) {
        self.live.lock().insert(run.id, run.clone());
        if self.signals_missed.load(SeqCst) != signals_missed {
            // One of them may have been for this run, while it was being read.
            run.read_signals().boxed().await;
        }
        let drive = |progress| self.drive(&run, rows_written, progress).instrument(span(run.id, &run.about));
        if claim.crashes == 0 {
            drive(None).await;
        } else {
            let (progress, progressed) = oneshot::channel();
            let trial = self.begin_trial(&claim, run.owner).boxed().await;
            join(drive(Some(progress)), self.see_trial_out(&claim, run.owner, trial, progressed)).boxed().await;
        }
    }

    async fn drive(&self, run: &Arc<Run>, rows_written: u32, progress: Option<oneshot::Sender<()>>) -> Exit {
        let exit = Driver::new(run.clone(), rows_written, progress).drive().await;
        {
            let mut live = self.live.lock();
            // It may have been claimed again already.
            if live.get(&run.id).is_some_and(|current| Arc::ptr_eq(current, run)) {
                live.remove(&run.id);
            }
        }
        if self.env.sagas.flow(&run.about.saga).bounds_concurrency() {
            self.due.by(self.env.now());
        }
        match &exit {
            Exit::Ended(ending) => {
                if ending.status == Status::Failed {
                    tracing::error!("the run failed, and something may still stand");
                }
                self.watchers.tell(run.id, Word::Ended(ending.clone()));
            }
            Exit::AtRest => self.watchers.tell(run.id, Word::Look),
            Exit::Parked(Some(until)) => self.due.by(*until),
            Exit::Refused(why) => {
                let reason = format!("the store refused its records: {why}; mend the store, then resume the run");
                self.stick(run.id, run.owner, reason).boxed().await;
            }
            Exit::Parked(None) | Exit::Requeued | Exit::Duplicate(_) | Exit::Unwritten(_) => {}
        }
        exit
    }
}

/// Values, keys and error texts may hold anything, so they stay out of traces.
fn span(id: RunId, about: &NewRun) -> Span {
    tracing::info_span!("run", %id, saga = ?about.saga, tenant = ?about.tenant)
}
