//! Brings a run into memory, new or from its journal, and sees it out again.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tracing::{Instrument, Span};

use super::Worker;
use super::trials::POISON_REASON;
use crate::committer::Unwritten;
use crate::journal::{Json, RunId, State, Status};
use crate::run::{Driver, Exit, Run};
use crate::store::{Change, Claim, NewRun, Rows, RunWrite, StoreError, WorkerId, Write};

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

    pub(super) async fn resume(self: Arc<Self>, claim: Claim, owner: WorkerId, _slot: OwnedSemaphorePermit) {
        let id = claim.run;
        let loaded = if claim.is_poison() { Err(Some(POISON_REASON.to_owned())) } else { self.load(id, owner).await };
        let (run, rows_written) = match loaded {
            Ok(loaded) => loaded,
            Err(None) => return,
            Err(Some(reason)) => {
                tracing::error!(run = %id, "the run is stuck; its `reason` says why");
                let write = RunWrite { change: Some(Change::Stick(reason)), ..RunWrite::new(id) };
                let _ = self.env.committer.write_as(owner, Write::Run(write)).await;
                return self.watchers.tell(id, None);
            }
        };
        let trial = self.begin_trial(&claim, owner).await;
        let (progress, progressed) = (claim.crashes > 0).then(oneshot::channel).unzip();
        // In this order, no signal can fall between the two.
        self.live.lock().insert(id, run.clone());
        run.read_signals().await;
        let driven = self.drive(&run, rows_written, progress).instrument(span(id, &run.about));
        join(driven, self.see_trial_out(&claim, owner, trial, progressed)).await;
    }

    /// The error is why the run is stuck, or `None` if the engine is stopping.
    async fn load(&self, id: RunId, owner: WorkerId) -> Result<(Arc<Run>, u32), Option<String>> {
        let (committer, store) = (&self.env.committer, &self.env.store);
        let unreadable = |error| match error {
            StoreError::Refused(why) => Some(format!("it cannot be read: {why}; mend the store, then resume the run")),
            _ => None,
        };
        let info = committer.persist(|| store.runs(vec![id])).await.map_err(unreadable)?.pop().ok_or(None)?;
        let rows = committer.persist(|| store.journal(id, Rows::All)).await.map_err(unreadable)?;
        let state = State::fold(&rows).and_then(|state| match &state.ending {
            ending
                if ending.as_ref().map(|ending| ending.status) == info.status.is_ended().then_some(Status::Failed) =>
            {
                Ok(state)
            }
            _ => Err(format!("it does not agree with the status `{}`", info.status)),
        });
        let state =
            state.map_err(|problem| format!("the journal is damaged: {problem}; restore it, then resume the run"))?;
        Ok((Run::resume(self.env.clone(), id, Arc::new(info.into()), owner, state), rows.len() as u32))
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
        match &exit {
            Exit::Ended(ending) => {
                if ending.status == Status::Failed {
                    tracing::error!("the run failed, and something may still stand");
                }
                self.watchers.tell(run.id, Some(ending));
            }
            Exit::AtRest => self.watchers.tell(run.id, None),
            Exit::Parked(Some(until)) => self.due.by(*until),
            Exit::Unwritten(Unwritten::Refused(why)) => tracing::error!(why, "the store refused a write of the run"),
            Exit::Parked(None) | Exit::Requeued | Exit::Duplicate(_) | Exit::Unwritten(_) => {}
        }
        exit
    }
}

/// Values, keys and error texts may hold anything, so they stay out of traces.
fn span(id: RunId, about: &NewRun) -> Span {
    tracing::info_span!("run", %id, saga = ?about.saga, tenant = ?about.tenant)
}
