//! The store as a whole: who works on it, how it is doing, and deleting what is old.

use std::time::{Duration, SystemTime};

use super::{CallError, Client};
use crate::journal::Status;
use crate::limits::Limits;
use crate::store::{Cursor, Prune, Reply, Stats, WorkerInfo, Write};
use crate::worker::ago;

impl Client {
    /// Every engine that is open on the store, and those that died and have not been taken over.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>, CallError> {
        self.check_unconfined("workers")?;
        Ok(self.worker().env.store.workers().await?)
    }

    /// How the store is doing, with the minutes of this last `period`.
    pub async fn stats(&self, period: Duration) -> Result<Stats, CallError> {
        self.check_unconfined("statistics")?;
        let env = &self.worker().env;
        Ok(env.store.stats(ago(env.host.now(), period)).await?)
    }

    /// This engine's limits.
    pub fn limits(&self) -> &Limits {
        &self.worker().env.limits
    }

    /// Succeeds if the engine is open and its store answers.
    pub async fn ready(&self) -> Result<(), CallError> {
        let env = &self.worker().env;
        if env.stage() != crate::run::Stage::Open {
            return Err(CallError::shut_down());
        }
        Ok(env.store.runs(Vec::new()).await.map(drop)?)
    }

    /// Deletes, once, what [`Builder::retain`](crate::Builder::retain) would: runs that came to one of these endings
    /// before a time. `progress` is told how many each write has deleted.
    pub async fn prune_runs(
        &self,
        endings: &[Status],
        before: SystemTime,
        progress: impl FnMut(u32),
    ) -> Result<(), CallError> {
        let ended_before: Vec<_> = endings.iter().map(|ending| (*ending, before)).collect();
        self.sweep(|after| Write::Prune(Prune { ended_before: ended_before.clone(), after }), progress).await
    }

    /// The same for [`Builder::retain_events`](crate::Builder::retain_events).
    pub async fn prune_events(&self, before: SystemTime, progress: impl FnMut(u32)) -> Result<(), CallError> {
        self.sweep(|after| Write::PruneEvents { before, after }, progress).await
    }

    async fn sweep(
        &self,
        page: impl Fn(Option<Cursor>) -> Write,
        mut progress: impl FnMut(u32),
    ) -> Result<(), CallError> {
        self.check_unconfined("retention")?;
        let mut after = None;
        while let Reply::Pruned { deleted, next } = self.write(page(after)).await? {
            progress(deleted);
            let Some(next) = next else { break };
            after = Some(next);
        }
        Ok(())
    }
}
