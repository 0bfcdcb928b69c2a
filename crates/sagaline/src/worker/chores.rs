//! What a worker does besides executing runs: the inbox, retention and schedules.

use std::sync::Arc;
use std::time::Duration;

use super::Worker;
use crate::client::Client;
use crate::host::Task;
use crate::journal::Status;
use crate::limits::Limits;
use crate::saga::Registry;
use crate::store::{Prune, Reply, Write};

const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(600);

#[derive(Clone, Default)]
pub(crate) struct Chores {
    pub retention: Vec<(Status, Duration)>,
    #[cfg(feature = "cron")]
    pub schedules: Vec<super::schedule::Scheduled>,
}

impl Chores {
    #[cfg_attr(not(feature = "cron"), expect(unused_variables, reason = "only schedules need them"))]
    pub fn check(&self, sagas: &Registry, limits: &Limits) -> Result<(), String> {
        #[cfg(feature = "cron")]
        super::schedule::check(&self.schedules, sagas, limits)?;
        match self.retention.iter().find(|(status, _)| !status.is_ended()) {
            Some((status, _)) => {
                Err(format!("only ended runs can be given a period of retention, and `{status}` is no ending"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn tasks(self, worker: &Arc<Worker>) -> Vec<Task> {
        let mut tasks: Vec<Task> = Vec::new();
        if !worker.sagas.is_empty() {
            tasks.push(Box::pin(worker.clone().keep_inbox_empty()));
        }
        if !self.retention.is_empty() {
            tasks.push(Box::pin(worker.clone().prune_regularly(self.retention)));
        }
        #[cfg(feature = "cron")]
        tasks.extend(self.schedules.into_iter().map(|schedule| Box::pin(schedule.keep(worker.clone())) as Task));
        tasks
    }
}

impl Worker {
    async fn keep_inbox_empty(self: Arc<Self>) {
        loop {
            match Client::empty_inbox(&self).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!(%error, "cannot empty the inbox"),
            }
            self.inbox_filled.notified().await;
        }
    }

    /// Each page is one write among those of live runs.
    async fn prune_regularly(self: Arc<Self>, retention: Vec<(Status, Duration)>) {
        let host = &self.env.host;
        let shortest = retention.iter().map(|(_, period)| *period).min().unwrap_or_default();
        let (mut after, mut time_in_vain) = (None, Duration::ZERO);
        loop {
            let (now, start) = (host.now(), host.instant());
            let ended_before =
                retention.iter().filter_map(|(status, period)| Some((*status, now.checked_sub(*period)?))).collect();
            let reply = self.env.committer.write(Write::Prune(Prune { ended_before, after: after.take() })).await;
            if let Ok(Reply::Pruned { runs, next }) = reply {
                time_in_vain += if runs == 0 { host.instant() - start } else { Duration::ZERO };
                after = next;
            }
            if after.is_none() {
                // Old runs that are kept are passed over in every sweep, which must take a small share of the time.
                host.sleep((shortest / 10).clamp(SHORTEST_REST, LONGEST_REST) + 20 * std::mem::take(&mut time_in_vain))
                    .await;
            }
        }
    }
}
